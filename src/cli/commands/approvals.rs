//! `homing approvals`, `approve` and `deny`.

use std::collections::HashMap;

use clap::Args;
use homing::{Decision, ErrorKind, RequestView, Session};
use homing_runtime::ParkedCall;
use homing_workspace::waiting_approvals;
use serde_json::json;

use crate::cli::terminal::{ask, note, print};
use crate::cli::then::Then;
use crate::cli::views::{self, Effect};
use crate::cli::{Exit, Failure, Global};

#[derive(Args)]
pub(super) struct Approvals {
    /// Only this session and its descendants [default: every tree]
    session: Option<String>,
}

impl Approvals {
    pub(super) async fn run(self, global: &Global) -> Result<(), Failure> {
        let observer = global.observer().await?;
        let mut requests = Vec::new();
        // For each tree, the flags that an answer needs.
        let mut flags = HashMap::new();
        let mut result = Ok(());
        if let Some(session) = &self.session {
            let (tree, top) = global.read(session).await?;
            requests = waiting_approvals(&tree, &top)?;
            flags.insert(top.root(), global.advising_on(&tree));
        } else {
            for root in observer.unfinished().await? {
                match observer.snapshot(&root).await {
                    Ok(tree) => {
                        requests.extend(waiting_approvals(&tree, &root)?);
                        flags.insert(root, global.advising_on(&tree));
                    }
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    Err(error) => {
                        Failure::from(error).show();
                        result = Err(Failure::silent(Exit::Failed));
                    }
                }
            }
        }
        if global.json {
            print(json!(views::Approvals::of(&requests)))?;
            return result;
        }
        if requests.is_empty() {
            note("No call waits for approval.");
        }
        for ParkedCall { session, request, .. } in &requests {
            let global = flags.get(&session.root()).unwrap_or(global);
            let command = |verb| global.command_line(&format!("{verb} {session} {}", request.id));
            let approve = command("approve");
            let deny = command("deny");
            let call = ask::describe(session, request);
            print(format_args!("{call}\nAnswer with `{approve}` or `{deny}`.\n"))?;
        }
        result
    }
}

#[derive(Args)]
pub(super) struct Approve {
    /// The session that asked, or an ancestor of it
    session: String,
    /// The request's number, where several wait
    id: Option<u64>,
    #[command(flatten)]
    then: Then,
}

impl Approve {
    pub(super) async fn run(self, global: &Global) -> Result<(), Failure> {
        self.decide(global, Decision::Approve, "approved").await
    }

    async fn decide(
        self,
        global: &Global,
        decision: Decision,
        word: &'static str,
    ) -> Result<(), Failure> {
        let (tree, top) = global.read(&self.session).await?;
        let mut requests = waiting_approvals(&tree, &top)?;
        requests.retain(|call| self.id.is_none_or(|id| id == call.request.id));
        let [ParkedCall { session: asker, request, .. }] = requests.as_slice() else {
            let problem = match (requests.len(), self.id) {
                (0, Some(id)) => format!("no request {id} waits for approval under `{top}`"),
                (0, None) => format!("no call waits for approval under `{top}`"),
                (count, _) => {
                    format!("{count} calls wait under `{top}`, so give the number of one")
                }
            };
            let list = global.command_line(&format!("approvals {}", top.root()));
            return Err(Failure::usage(format!("{problem}; `{list}` lists them")));
        };
        let decide = async |session: &Session| {
            // By number, so that a call which took this one's place meanwhile is not answered.
            session.in_incarnation(&tree.incarnation())?.decide(Some(request.id), decision).await?;
            let RequestView { id, tool, .. } = request;
            let sentence = format!("Request {id} of {asker}, to use {tool}, is {word}.");
            Ok((sentence, Effect::Decided { id: *id, tool: tool.clone(), decision: word }))
        };
        self.then.command(global, asker.as_str(), decide).await
    }
}

#[derive(Args)]
pub(super) struct Deny {
    #[command(flatten)]
    request: Approve,
    /// What the agent is told, such as what to do instead
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Deny {
    pub(super) async fn run(self, global: &Global) -> Result<(), Failure> {
        let decision = Decision::Deny(self.reason.unwrap_or_default());
        self.request.decide(global, decision, "denied").await
    }
}
