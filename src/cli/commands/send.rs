//! `homing send`

use clap::Args;
use homing::Session;
use homing_workspace::{Runtime, refuse_if_replaced};

use crate::cli::terminal::stdin::text_or_stdin;
use crate::cli::then::Then;
use crate::cli::views::Effect;
use crate::cli::{Explain, Failure, Global};

#[derive(Args)]
pub(super) struct Send {
    /// The session
    session: String,
    /// The message, or `-` to read it from stdin
    text: String,
    /// Makes it safe to repeat: a key is delivered once
    #[arg(long, value_name = "KEY")]
    id: Option<String>,
    #[command(flatten)]
    then: Then,
}

impl Send {
    pub(super) async fn run(self, global: &Global) -> Result<(), Failure> {
        let text = text_or_stdin(self.text, "message")?;
        let (tree, id) = global.read(&self.session).await?;
        refuse_if_replaced(&tree).explain(global)?;
        let send = async |_: &Runtime, session: &Session| {
            let keyed = self.id.map(|key| session.with_key(key));
            let seq = keyed.as_ref().unwrap_or(session).send(text).await?.seq;
            let sentence =
                format!("Delivered to {} as envelope {}.", session.id(), seq.unwrap_or_default());
            Ok((sentence, Effect::Sent { seq }))
        };
        self.then.command(global, id.as_str(), send).await
    }
}
