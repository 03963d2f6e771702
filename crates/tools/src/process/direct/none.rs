//! Systems where every gate is a shell.

use std::io;
use std::path::Path;
use std::process::ExitStatus;

use super::Launch;
use super::environment::Environment;
use super::gate::Spawned;

pub(super) enum Child {}

impl Child {
    pub(super) async fn wait(&mut self) -> io::Result<ExitStatus> {
        match *self {}
    }
}

pub(super) fn spawn(_: &Launch, _: &Path, _: &Environment) -> io::Result<Option<Spawned>> {
    Ok(None)
}
