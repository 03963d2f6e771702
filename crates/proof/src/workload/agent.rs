//! Agents that act at random, and tell the witness what they see and do.

use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use fastrand::Rng;
use homing_runtime::{
    Action, Agent, Assignment, Cleanup, Envelope, RequestKind, Run, RunError, Runner, ScriptAction,
    Step, Task, Timer, Until, Usage, Verdict, Wait,
};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use super::{Fact, Witness, claim, lock, unique};

/// After this many turns an agent only answers, so that every tree ends.
const BUSY_TURNS: u32 = 4;

const POLICIES: [Until; 3] = [Until::All, Until::Any, Until::FirstError];

#[derive(Serialize, Deserialize)]
pub(crate) enum Item {
    /// A unique id, and padding so that commits straddle sectors.
    Own(String, String),
    #[serde(skip)]
    Mail(Envelope),
}

fn item(rng: &mut Rng) -> Item {
    let padding = if rng.u8(..8) == 0 { rng.usize(..2000) } else { 0 };
    Item::Own(unique(rng), ".".repeat(padding))
}

fn millis(rng: &mut Rng, most: u64) -> Duration {
    Duration::from_millis(rng.u64(..=most))
}

pub(crate) struct Agents {
    rng: Mutex<Rng>,
    witness: Witness,
}

#[async_trait]
impl Runner for Agents {
    type Item = Item;

    fn admit(&self, envelope: Envelope) -> Item {
        Item::Mail(envelope)
    }

    fn define(&self, task: &Task, _: Option<&Agent>) -> Result<Agent, String> {
        let agent = Agent::new(task.agent().unwrap_or("worker"));
        Ok(match agent.name() {
            "hasty" => agent.with_timeout(Duration::from_millis(40)),
            "writer" => agent.with_write_paths(["src"]),
            _ => agent,
        })
    }

    async fn run(&self, run: &mut Run<Item>) -> Result<(), RunError> {
        let mut rng = lock(&self.rng).fork();
        let mut reported = 0;
        loop {
            self.report(run, &mut reported);
            while let Some(call) = run.open_calls().first().filter(|_| !run.is_over()).cloned() {
                if call.decision.is_none() && rng.u8(..6) == 0 {
                    let kind = if rng.bool() { RequestKind::Approval } else { RequestKind::Result };
                    run.record().request(call.id, kind, "tool", &true.into()).commit().await?;
                } else {
                    self.use_tool(run, call.id, &mut rng).await?;
                }
            }
            let more = run.safe_point().await?;
            self.report(run, &mut reported);
            if !more {
                return Ok(());
            }
            sleep(millis(&mut rng, 10)).await;
            self.turn(run, &mut rng).await?;
        }
    }

    async fn close(&self, _: &Assignment, resources: &[String]) -> Cleanup {
        let mut rng = lock(&self.rng).fork();
        sleep(millis(&mut rng, 10)).await;
        resources.iter().for_each(|resource| self.witness.note(Fact::Closed(resource.clone())));
        let cleanup = Cleanup::default().with_detail("closed", resources.len());
        if rng.u8(..8) == 0 { cleanup.with_failure("stuck") } else { cleanup }
    }
}

impl Agents {
    pub(crate) fn new(rng: Rng, witness: Witness) -> Self {
        Self { rng: Mutex::new(rng), witness }
    }

    fn told(&self, run: &Run<Item>, claim: String) {
        self.witness.told(run.session(), &run.assignment().incarnation(), claim);
    }

    /// Whatever a run has in its history was promised to be durable.
    fn report(&self, run: &Run<Item>, reported: &mut usize) {
        let history = run.history();
        // The end of a long history is what a crash could take.
        let from = (*reported).max(history.len().saturating_sub(8)).min(history.len());
        for entry in &history[from..] {
            let claim = match entry {
                Item::Own(id, _) => Some(claim::item(run.session(), id)),
                Item::Mail(envelope) => claim::envelope(run.session(), envelope),
            };
            claim.into_iter().for_each(|claim| self.told(run, claim));
        }
        *reported = history.len();
    }

    async fn use_tool(
        &self,
        run: &mut Run<Item>,
        call: String,
        rng: &mut Rng,
    ) -> Result<(), RunError> {
        let resource = (rng.u8(..3) == 0).then(|| format!("{}/{call}", run.session().root()));
        let mut step = run.record();
        if let Some(resource) = &resource {
            step.open_resource(resource);
        }
        step.start_call(&call).commit().await?;
        if run.is_over() {
            return Ok(());
        }
        self.witness.note(Fact::Effect(call.clone()));
        self.told(run, claim::started(&call));
        resource.into_iter().for_each(|resource| self.witness.note(Fact::Opened(resource)));
        sleep(millis(rng, 10)).await;
        run.record().result(call, item(rng)).commit().await?;
        Ok(())
    }

    async fn turn(&self, run: &mut Run<Item>, rng: &mut Rng) -> Result<(), RunError> {
        let busy = run.turns() < BUSY_TURNS;
        match rng.u8(..60) {
            _ if !busy => {}
            0 => return Err(RunError::retry("overloaded", Some(millis(rng, 50)))),
            1 => return Err(RunError::sleep("later", millis(rng, 50))),
            2 => return Err(RunError::pause("no key")),
            3 => return Err(RunError::fail("broke")),
            // This panics without the message that the hook would print.
            4 => std::panic::resume_unwind(Box::new("panicked")),
            5 => drop(run.record().append(item(rng)).compact(item(rng), 2).commit().await?),
            _ => {}
        }
        let children = run.children().await?;
        let child = rng.choice(&children).map_or("nobody", |child| child.id.name()).to_owned();
        if let Ok(Some(outcome)) = run.outcome_of(&child).await {
            self.told(run, claim::outcome(&outcome));
        }
        if run.agent().name() == "script" {
            return act_as_script(run, &child, busy, rng).await;
        }
        let (guardian, eager) = (run.agent().name() == "guardian", run.session().depth() == 0);
        let mut step = run.step(item(rng));
        step.spend(Usage::new(10, 1));
        if guardian {
            step.verdict(if rng.bool() { Verdict::Approve } else { Verdict::Reject }, unique(rng));
        } else if busy && (eager || rng.u8(..3) > 0) {
            (0..rng.u8(1..=3)).for_each(|_| act(&mut step, &child, rng));
        } else if rng.u8(..5) == 0 {
            step.answer_for_review(unique(rng), Task::new("review").with_agent("guardian"), 2);
        } else {
            step.answer(unique(rng));
        }
        step.commit().await?;
        Ok(())
    }
}

fn act(step: &mut Step<'_, Item>, child: &str, rng: &mut Rng) {
    let until = POLICIES[rng.usize(..3)];
    let action = match rng.u8(..21) {
        0..=3 => {
            step.call(unique(rng));
            return;
        }
        4..=8 => {
            let agent = ["worker", "worker", "writer", "hasty", "script", "script"][rng.usize(..6)];
            Action::Spawn(Task::new(unique(rng)).with_agent(agent))
        }
        9 => Action::Spawn(Task::new(unique(rng)).external()),
        10 | 11 => Action::Wait(until.into()),
        12 => Action::Wait(Wait::new(until).on([child])),
        13 => Action::Wait(Wait::new(until).with_timeout(millis(rng, 30))),
        14 => Action::Send { to: child.to_owned(), text: unique(rng) },
        15 => Action::Send { to: "parent".to_owned(), text: unique(rng) },
        16 => Action::Ask(unique(rng)),
        17 | 18 => Action::SetTimer(Timer::after(millis(rng, 40), unique(rng))),
        19 => Action::CancelTimer(format!("timer-{}", rng.u8(1..=2))),
        _ => Action::Cancel(child.to_owned()),
    };
    let (call, result) = (unique(rng), item(rng));
    if rng.bool() {
        step.call(&call).act_for(call, action, |_| result);
    } else {
        step.act(action);
    }
}

/// Acts as a Python script's runner does, with the rules that only such a runner uses.
async fn act_as_script(
    run: &mut Run<Item>,
    child: &str,
    busy: bool,
    rng: &mut Rng,
) -> Result<(), RunError> {
    let child = child.to_owned();
    if rng.bool() {
        let (hold, delay) = (run.hold(), millis(rng, 30));
        tokio::spawn(async move {
            sleep(delay).await;
            hold.wake();
            sleep(delay).await;
        });
    }
    // A run has no clock. A deadline is always given, since no message may ever come.
    let latest = run.children().await?.iter().map(|child| child.changed).max();
    let deadline = Some(latest.unwrap_or_default().after(millis(rng, 80)));
    let mut step = run.step(item(rng));
    step.admit_all().append_result(item(rng));
    if !busy {
        step.act(Action::Script(ScriptAction::EndWait)).answer(unique(rng)).commit().await?;
        return Ok(());
    }
    step.act(match rng.u8(..6) {
        0 => Action::Script(ScriptAction::Instruct { child: child.clone(), text: unique(rng) }),
        1 => Action::Script(ScriptAction::Restart { child: child.clone(), task: unique(rng) }),
        2 => {
            let text = rng.bool().then(|| unique(rng));
            Action::Script(ScriptAction::ReplyTo { child: child.clone(), text })
        }
        _ => Action::Spawn(Task::new(unique(rng))),
    });
    let until = POLICIES[rng.usize(..3)];
    step.act(match rng.u8(..6) {
        0 => Action::Ask(unique(rng)),
        1 => Action::Script(ScriptAction::AwaitReply),
        2 => Action::Script(ScriptAction::Park { children: Vec::new(), until, deadline }),
        _ => Action::Script(ScriptAction::Park { children: vec![child], until, deadline }),
    });
    step.commit().await?;
    Ok(())
}
