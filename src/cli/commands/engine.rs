//! `homing engine`: the process that the Python package starts, with a socket as its stdin.

use std::os::unix::net::UnixStream;

use clap::Args;

use crate::cli::{Failure, Global, engine, os};

#[derive(Args)]
pub(super) struct Engine {
    /// The id of the process that started it
    host: i32,
}

impl Engine {
    pub(super) async fn run(self, global: &Global) -> Result<(), Failure> {
        let socket = os::take_stdin()
            .map_err(|error| Failure::failed(format_args!("cannot take stdin: {error}")))?;
        engine::run(global, UnixStream::from(socket), self.host).await
    }
}
