//! What a line does: it is a message, an answer to a call, or a command that starts with a slash.

use homing::{Decision, SessionId, Status};
use homing_agent::Interruption;
use homing_tools::Check;
use homing_workspace::{Error, MergeOptions, refuse_if_replaced, within};

use super::input::Line;
use super::record::aside;
use super::talk::{Left, Talk};
use crate::cli::terminal::ask::{self, Answer};
use crate::cli::terminal::{format, merging, note, transcript};
use crate::cli::{Explain, Failure};

const HELP: &str = "\
/tree                        show the sessions, and what each is doing
/show CHILD                  show a child's transcript
/send CHILD TEXT             give a child a message, which it reads after its current step
/interrupt CHILD TEXT        stop that step, and give it the message now
/diff [CHILD]                show the edits and the branches' patches
/merge [CHILD] [-- COMMAND]  land the branches, each if it passes the command
/approve [N], /always [N]    allow a call, or also those like it from now on
/deny [N] [REASON]           refuse a call
/cancel [CHILD]              stop a child, or all the work
/resume                      go on after a pause
/detach                      leave, and let the work go on in the background
/quit                        leave; the work goes on when you return (also Ctrl-D)
Anything else is a message. Start one with // to send a slash. Alt-Enter adds a line.
Esc stops the reply, and leaves the children alone.";

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim())
}

impl Talk<'_> {
    /// Acts on a line, and says so if the user is leaving.
    pub(super) async fn enter(&mut self, line: &Line) -> Result<Option<Left>, Failure> {
        let text = line.text.as_str();
        // A path such as /etc/hosts starts a message.
        let command = text.trim().strip_prefix('/').map(first_word);
        match command.filter(|(name, _)| name.chars().all(char::is_alphabetic)) {
            None if self.answers_call(line).await? => {}
            None => {
                let text = text.strip_prefix('/').filter(|it| it.starts_with('/')).unwrap_or(text);
                self.say(self.session.id(), text).await?
            }
            Some(("quit" | "exit" | "detach", _)) if self.is_finished() => {
                return Ok(Some(Left::Idle));
            }
            Some(("quit" | "exit", _)) => return Ok(Some(Left::Working)),
            Some(("detach", _)) => return Ok(Some(Left::Detached(self.tree.root().id))),
            Some(("help", _)) => note(HELP),
            Some(("tree", _)) => note(format::tree(&self.sessions, &self.doing, true).join("\n")),
            Some(("show", child)) => {
                let child = self.child(child)?;
                transcript::show(&mut self.tree, &child).await?;
            }
            Some((verb @ ("send" | "interrupt"), rest)) => self.send(verb, rest).await?,
            Some(("diff", child)) => self.diff(child).await?,
            Some(("merge", rest)) => self.merge(rest).await?,
            Some(("resume", _)) => self.session.resume().await?,
            Some(("cancel", child)) => self.cancel(child).await?,
            Some((verb @ ("approve" | "always" | "deny"), rest)) => self.decide(verb, rest).await?,
            Some((name, _)) => {
                let name = format::one_line(name, 40);
                let message = format!("there is no command /{name}; /help lists them");
                return Err(Failure::usage(message));
            }
        }
        Ok(None)
    }

    /// The session that a name means. With no name, it is the one that is talked to.
    fn child(&self, name: &str) -> Result<SessionId, Failure> {
        let own = self.session.id();
        if name.is_empty() {
            return Ok(own.clone());
        }
        let mut found = within(&self.tree, own, name);
        match (found.len(), self.tree.session(name)) {
            (_, Ok(session)) => Ok(session.id),
            (1, _) => Ok(found.remove(0)),
            (0, _) => {
                Err(Failure::usage(format!("there is no session {name:?}; /tree lists them")))
            }
            _ => Err(Error::Ambiguous { name: name.to_owned(), found }).explain(self.global),
        }
    }

    async fn say(&self, to: &SessionId, text: &str) -> Result<(), Failure> {
        refuse_if_replaced(&self.tree).explain(self.global)?;
        let session = self.runtime.homing().session(to)?;
        session.in_incarnation(&self.tree.incarnation())?.send(text).await?;
        if self.tree.session(to)?.status == Status::Paused {
            aside("The message is stored, and is read once the pause is over.");
        }
        Ok(())
    }

    async fn send(&self, verb: &str, rest: &str) -> Result<(), Failure> {
        let (name, text) = first_word(rest);
        if text.is_empty() {
            return Err(Failure::usage(format!("give /{verb} a child and a message")));
        }
        let child = self.child(name)?;
        let must_interrupt =
            verb == "interrupt" && self.tree.session(&child)?.status == Status::Running;
        self.say(&child, text).await?;
        if must_interrupt && !self.runtime.interrupt(&self.tree, &child, Interruption::ForMail) {
            aside("It cannot be interrupted from here, and reads the message after its step.");
        }
        aside(&format!("· sent to {}", child.name()));
        Ok(())
    }

    async fn diff(&mut self, child: &str) -> Result<(), Failure> {
        let child = self.child(child)?;
        let changes = self.runtime.workspace().changes(&mut self.tree, &child).await;
        let changes = changes.explain(self.global)?;
        match changes.whole_patch(&self.tree) {
            patch if patch.is_empty() => aside("No edit is on record."),
            patch => note(format::patch(&patch, true)),
        }
        for what in changes.diff.unrecorded.iter().take(10) {
            aside(&format!("Not shown: {}", format::one_line(what, 200)));
        }
        Ok(())
    }

    async fn merge(&self, rest: &str) -> Result<(), Failure> {
        let (child, command) = match first_word(rest) {
            ("--", command) => ("", command),
            (child, "") => (child, ""),
            (child, rest) if first_word(rest).0 == "--" => (child, first_word(rest).1),
            _ => return Err(Failure::usage("write /merge [CHILD] [-- COMMAND]")),
        };
        let check = Check { command: command.to_owned(), timeout: Check::TIMEOUT };
        let check = Some(check).filter(|_| !command.is_empty());
        let options = MergeOptions { check, ..MergeOptions::default() };
        let child = self.child(child)?;
        let mut narrator = merging::narrator(false);
        let merge = tokio::select! {
            merge = self.runtime.merge(&child, &options, &mut narrator) => merge,
            () = self.input.escape.notified() => {
                aside("The merge is stopped. /merge carries on.");
                return Ok(());
            }
        };
        let merge = merge.explain(self.global)?;
        merging::left_out(&merge).into_iter().for_each(note);
        note(merging::summary(&merge));
        Ok(())
    }

    async fn cancel(&self, child: &str) -> Result<(), Failure> {
        let child = self.child(child)?;
        if self.tree.session(&child)?.status.is_finished() {
            aside("It has already ended.");
            return Ok(());
        }
        Ok(self.runtime.homing().session(child)?.request_cancel("the user cancelled it").await?)
    }

    /// Takes `y`, `a` or `n` as `homing run` does, and says whether the line was that. It must have
    /// been begun after the one call that waits was shown, or it was meant for the agent.
    async fn answers_call(&self, line: &Line) -> Result<bool, Failure> {
        let calls = ask::for_person(&self.tree, self.session.id());
        let [call] = &calls[..] else { return Ok(false) };
        let shown = self.shown.get(&call.request.id);
        let is_for_call = shown.zip(line.began).is_some_and(|(shown, began)| *shown < began);
        let Some(answer) = Answer::parse(call, &line.text).filter(|_| is_for_call) else {
            return Ok(false);
        };
        self.answer(call.request.id, answer).await.map(|()| true)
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
        let answer = match verb {
            "approve" => Answer::Once(Decision::Approve),
            "always" => Answer::Always,
            _ => Answer::Once(Decision::Deny(reason.to_owned())),
        };
        self.answer(number, answer).await
    }

    async fn answer(&self, number: u64, answer: Answer) -> Result<(), Failure> {
        let done =
            if matches!(answer, Answer::Once(Decision::Deny(_))) { "denied" } else { "approved" };
        let calls = ask::for_person(&self.tree, self.session.id());
        if let Some(call) = calls.iter().find(|call| call.request.id == number) {
            answer.give(self.runtime, &self.tree, call).await.explain(self.global)?;
            aside(&format!("· request {number} {done}"));
        }
        Ok(())
    }
}
