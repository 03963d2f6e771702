//! What a line does: it is a message, or a command that starts with a slash.

use std::collections::HashMap;

use homing::{Decision, Session};
use homing_workspace::refuse_if_replaced;

use super::record::aside;
use super::talk::{Left, Talk};
use crate::cli::terminal::{format, note};
use crate::cli::{Explain, Failure};

const HELP: &str = "\
/tree               show the sessions
/approve [N]        allow a call
/deny [N] [REASON]  refuse a call
/cancel [CHILD]     stop a child, or all the work
/resume             go on after a pause
/detach             leave, and let the work go on in the background
/quit               leave; the work goes on when you return (also Ctrl-D)
Anything else is a message. Start one with // to send a slash. Alt-Enter adds a line.";

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim())
}

impl Talk<'_> {
    /// Acts on a line, and says so if the user is leaving.
    pub(super) async fn enter(&mut self, line: &str) -> Result<Option<Left>, Failure> {
        // A path such as /etc/hosts starts a message.
        let command = line.trim().strip_prefix('/').map(first_word);
        match command.filter(|(name, _)| name.chars().all(char::is_alphabetic)) {
            None => {
                self.say(line.strip_prefix('/').filter(|l| l.starts_with('/')).unwrap_or(line))
                    .await?
            }
            Some(("quit" | "exit" | "detach", _)) if self.is_finished() => {
                return Ok(Some(Left::Idle));
            }
            Some(("quit" | "exit", _)) => return Ok(Some(Left::Working)),
            Some(("detach", _)) => return Ok(Some(Left::Detached(self.tree.root().id))),
            Some(("help", _)) => note(HELP),
            Some(("tree", _)) => {
                note(format::tree(&self.sessions, &HashMap::new(), true).join("\n"))
            }
            Some(("resume", _)) => self.session.resume().await?,
            Some(("cancel", child)) => self.cancel(child).await?,
            Some((verb @ ("approve" | "deny"), rest)) => self.decide(verb, rest).await?,
            Some((name, _)) => {
                let name = format::one_line(name, 40);
                let message = format!("there is no command /{name}; /help lists them");
                return Err(Failure::usage(message));
            }
        }
        Ok(None)
    }

    async fn say(&self, text: &str) -> Result<(), Failure> {
        refuse_if_replaced(&self.tree).explain(self.global)?;
        self.session.send(text).await?;
        if self.tree.session(self.session.id())?.status == homing::Status::Paused {
            aside("The message is stored, and is read once the pause is over.");
        }
        Ok(())
    }

    async fn cancel(&self, child: &str) -> Result<(), Failure> {
        let own = self.session.id();
        let target: Session = match child {
            "" => self.session.clone(),
            id if self.tree.session(id).is_ok() => self.homing.session(id)?,
            name => self.homing.session(format!("{own}.{name}"))?,
        };
        if self.tree.session(target.id())?.status.is_finished() {
            aside("It has already ended.");
            return Ok(());
        }
        Ok(target.request_cancel("the user cancelled it").await?)
    }

    /// Only a call that has been shown can be decided, and it is always named by its number.
    async fn decide(&self, verb: &str, rest: &str) -> Result<(), Failure> {
        let open: Vec<u64> = self.approvals().collect();
        let (number, reason) = match first_word(rest).0.parse::<u64>() {
            Ok(number) => (Some(number), first_word(rest).1),
            Err(_) => (open.first().copied().filter(|_| open.len() == 1), rest),
        };
        let is_clear = verb == "deny" || reason.is_empty();
        let Some(number) = number.filter(|number| is_clear && open.contains(number)) else {
            let numbers: Vec<String> = open.iter().take(20).map(u64::to_string).collect();
            return Err(Failure::usage(match numbers.join(", ").as_str() {
                "" => "no call waits for approval".to_owned(),
                numbers => format!("give /{verb} the number of a call that waits: {numbers}"),
            }));
        };
        let (decision, done) = match verb {
            "approve" => (Decision::Approve, "approved"),
            _ => (Decision::Deny(reason.to_owned()), "denied"),
        };
        self.session.decide(Some(number), decision).await?;
        aside(&format!("· request {number} {done}"));
        Ok(())
    }
}
