//! `homing cancel`

use clap::Args;
use homing::{Session, Status};
use homing_workspace::Runtime;

use crate::cli::then::Then;
use crate::cli::views::Effect;
use crate::cli::{Failure, Global};

#[derive(Args)]
pub(super) struct Cancel {
    /// The session to stop, with its descendants
    session: String,
}

impl Cancel {
    pub(super) async fn run(self, global: &Global) -> Result<(), Failure> {
        let cancel = async |_: &Runtime, session: &Session| {
            session.cancel().await?;
            let status = session.snapshot().await?.session(session.id())?.status;
            let sentence = match status {
                Status::Cancelled => format!("{} is cancelled.", session.id()),
                status => format!("{} had already ended; it is {status}.", session.id()),
            };
            Ok((sentence, Effect::Cancelled { status }))
        };
        let id = global.find(&self.session).await?;
        Then::default().command(global, id.as_str(), cancel).await
    }
}
