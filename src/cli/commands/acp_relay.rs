//! `homing acp-relay`: the MCP server that an ACP agent starts to reach its session's tools.

use std::path::PathBuf;

use clap::Args;

use crate::cli::Failure;

#[derive(Args)]
pub(super) struct AcpRelay {
    socket: PathBuf,
}

impl AcpRelay {
    pub(super) fn run(self) -> Result<(), Failure> {
        homing_acp::relay(&self.socket).map_err(|error| {
            Failure::failed(format_args!("cannot relay to {}: {error}", self.socket.display()))
        })
    }
}
