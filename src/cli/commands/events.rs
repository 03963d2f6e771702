//! `homing events`

use clap::Args;
use homing::ErrorKind;
use homing_workspace::Error;
use serde_json::json;

use crate::cli::terminal::{format, note, print_while_read};
use crate::cli::{Explain, Failure, Global};

#[derive(Args)]
pub(super) struct Events {
    /// The session, whose descendants' events are shown too
    session: String,
    /// Keep printing until the session has its outcome
    #[arg(long, short)]
    follow: bool,
    /// Begin after the event with this cursor
    #[arg(long, value_name = "CURSOR")]
    after: Option<String>,
}

impl Events {
    pub(super) async fn run(self, global: &Global) -> Result<(), Failure> {
        let id = global.find(&self.session).await?;
        let events = global.observer().await?.events(&id, self.after.as_deref()).await;
        let mut events = events.map_err(Error::of_lookup).explain(global)?;
        loop {
            while let Some(event) = self.next(&mut events).await? {
                let line = match global.json {
                    true => json!(event).to_string(),
                    false => {
                        let data = event.data.iter().filter(|(_, value)| !value.is_null());
                        let data: Vec<String> =
                            data.map(|(name, value)| format!("{name}={value}")).collect();
                        format!(
                            "{} {} {} {}",
                            event.at,
                            event.session,
                            event.kind,
                            format::one_line(&data.join(" "), 160)
                        )
                    }
                };
                if !print_while_read(line.trim_end())? {
                    return Ok(());
                }
            }
            if !self.follow || events.is_finished() {
                return Ok(());
            }
            events.may_have_more().await;
        }
    }

    /// A follower waits out trouble with the store.
    async fn next(&self, events: &mut homing::Events) -> homing::Result<Option<homing::EventView>> {
        let mut warned = false;
        loop {
            match events.next().await {
                Err(error) if self.follow && error.kind() == ErrorKind::Unavailable => {
                    if !std::mem::replace(&mut warned, true) {
                        note(format_args!("warning: {error}; waiting for it to come back"));
                    }
                    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
                }
                next => return next,
            }
        }
    }
}
