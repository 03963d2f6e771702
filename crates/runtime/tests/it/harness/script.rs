//! A runner that does nothing but what the test tells each of its runs to do.

use std::pin::Pin;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use homing_runtime::*;
use tokio::sync::{Notify, mpsc, oneshot, watch};

use super::{secs, soon};

type Work<'r, T> = Pin<Box<dyn Future<Output = T> + Send + 'r>>;
type Job = Box<dyn for<'r> FnOnce(&'r mut Run<String>) -> Work<'r, ()> + Send>;

enum Order {
    Do(Job),
    Return(Result<(), RunError>),
}

/// Its sessions take the options `timeout` (seconds), `max_turns` and `writes` (a path).
#[derive(Clone, Default)]
pub struct Script(Arc<State>);

#[derive(Default)]
struct State {
    launched: Mutex<Vec<Puppet>>,
    news: Notify,
    hooks: Mutex<Vec<String>>,
    holding: watch::Sender<bool>,
    cleanup: Mutex<Cleanup>,
}

/// An envelope in one line.
pub fn brief(envelope: &Envelope) -> String {
    let (from, text) = (envelope.sender().map_or("", SessionId::name), envelope.text());
    match (envelope.kind(), envelope.outcome(), envelope.call()) {
        (_, Some(outcome), _) if outcome.output.as_ref().is_none_or(String::is_empty) => {
            format!("{from} {}", outcome.status)
        }
        (_, Some(outcome), _) => format!("{from} {}: {text}", outcome.status),
        (.., Some(call)) => format!("lost {call}: {text}"),
        (EnvelopeKind::Message, ..) => format!("{from} says: {text}"),
        (EnvelopeKind::Question, ..) => format!("{from} asks: {text}"),
        (EnvelopeKind::Notice, ..) => format!("notice: {text}"),
        _ => text.to_owned(),
    }
}

impl Script {
    pub async fn next(&self, wanted: impl Fn(&str) -> bool) -> Puppet {
        loop {
            let news = self.0.news.notified();
            if let Some(run) = self.take(&wanted) {
                return run;
            }
            news.await;
        }
    }

    fn take(&self, wanted: impl Fn(&str) -> bool) -> Option<Puppet> {
        let mut launched = self.0.launched.lock().unwrap();
        launched.iter().position(|run| wanted(&run.id)).map(|index| launched.remove(index))
    }

    /// The sessions of the runs that the test has not taken.
    pub fn untaken(&self) -> Vec<String> {
        self.0.launched.lock().unwrap().iter().map(|run| run.id.clone()).collect()
    }

    /// Each call of `close`, `sweep` and `forget` so far.
    pub fn hooks(&self) -> Vec<String> {
        self.0.hooks.lock().unwrap().clone()
    }

    /// Whether `close`, `sweep` and `forget` wait before they return.
    pub fn hold_hooks(&self, hold: bool) {
        self.0.holding.send_replace(hold);
    }

    pub fn close_with(&self, cleanup: Cleanup) {
        *self.0.cleanup.lock().unwrap() = cleanup;
    }

    async fn hook(&self, call: String) {
        self.0.hooks.lock().unwrap().push(call);
        self.0.holding.subscribe().wait_for(|holding| !holding).await.unwrap();
    }
}

#[async_trait]
impl Runner for Script {
    type Item = String;

    fn admit(&self, envelope: Envelope) -> String {
        brief(&envelope)
    }

    async fn run(&self, run: &mut Run<String>) -> Result<(), RunError> {
        if run.open_calls().is_empty() {
            run.safe_point().await?;
        }
        let (orders, mut taken) = mpsc::unbounded_channel();
        let (id, history) = (run.session().to_string(), run.history().to_vec());
        let (calls, seen) = (run.open_calls().to_vec(), 0);
        let puppet = Puppet { id, history, calls, over: false, seen, orders };
        self.0.launched.lock().unwrap().push(puppet);
        self.0.news.notify_waiters();
        while !run.is_over() {
            match taken.recv().await {
                Some(Order::Do(work)) => work(run).await,
                Some(Order::Return(result)) => return result,
                // A run that the test lets go of is in a model call that never ends.
                None => std::future::pending().await,
            }
        }
        Ok(())
    }

    fn define(&self, task: &Task, _: Option<&Agent>) -> Result<Agent, String> {
        let mut agent = Agent::new(task.agent().unwrap_or("worker"));
        for (name, value) in task.options() {
            agent = match name.as_str() {
                "timeout" => agent.with_timeout(secs(value.as_u64().unwrap())),
                "max_turns" => agent.with_max_turns(value.as_u64().unwrap() as u32),
                "writes" => agent.with_write_paths(value.as_str()),
                _ => return Err(format!("there is no option `{name}`")),
            };
        }
        Ok(agent)
    }

    async fn close(&self, assignment: &Assignment, resources: &[String]) -> Cleanup {
        self.hook(format!("close {} {}", assignment.session(), resources.join(" "))).await;
        self.0.cleanup.lock().unwrap().clone()
    }

    async fn sweep(&self, _: &homing_runtime::Sweep) {
        self.hook("sweep".into()).await;
    }

    async fn forget(&self, incarnation: &str) {
        self.hook(format!("forget {incarnation}")).await;
    }
}

/// A live run, as it was after the last thing that the test had it do.
pub struct Puppet {
    pub id: String,
    pub history: Vec<String>,
    pub calls: Vec<Call>,
    pub over: bool,
    seen: usize,
    orders: mpsc::UnboundedSender<Order>,
}

impl Puppet {
    /// Runs `work` on the run's own task. `None` if that task is gone.
    pub async fn with<T: Send + 'static>(
        &mut self,
        work: impl for<'r> FnOnce(&'r mut Run<String>) -> Work<'r, T> + Send + 'static,
    ) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        let _ = self.orders.send(Order::Do(Box::new(|run| {
            Box::pin(async move {
                let value = work(run).await;
                let state = (run.history().to_vec(), run.open_calls().to_vec(), run.is_over());
                let _ = reply.send((value, state));
            })
        })));
        let (value, state) = soon(answer).await.ok()?;
        (self.history, self.calls, self.over) = state;
        Some(value)
    }

    /// Commits a step: a turn if there is a `reply`. `None` if the run's task is gone.
    pub async fn commit(
        &mut self,
        reply: Option<&'static str>,
        fill: impl for<'s, 'r> FnOnce(&'s mut Step<'r, String>) -> &'s mut Step<'r, String>
        + Send
        + 'static,
    ) -> Option<Result<Vec<Result<Effect>>>> {
        self.with(move |run| {
            Box::pin(async move {
                let mut step = match reply {
                    Some(reply) => run.step(reply.to_owned()),
                    None => run.record(),
                };
                fill(&mut step).commit().await
            })
        })
        .await
    }

    /// Takes a turn, whose reply is `-`.
    pub async fn turn(
        &mut self,
        fill: impl for<'s, 'r> FnOnce(&'s mut Step<'r, String>) -> &'s mut Step<'r, String>
        + Send
        + 'static,
    ) -> Vec<Result<Effect>> {
        self.commit(Some("-"), fill).await.expect("the run is gone").unwrap()
    }

    pub async fn record(
        &mut self,
        fill: impl for<'s, 'r> FnOnce(&'s mut Step<'r, String>) -> &'s mut Step<'r, String>
        + Send
        + 'static,
    ) -> Vec<Result<Effect>> {
        self.commit(None, fill).await.expect("the run is gone").unwrap()
    }

    pub async fn act(&mut self, action: Action) -> Result<Effect> {
        self.turn(|step| step.act(action)).await.remove(0)
    }

    pub async fn spawn(&mut self, tasks: impl IntoIterator<Item = Task>) -> Vec<Effect> {
        let actions: Vec<Action> = tasks.into_iter().map(Action::Spawn).collect();
        let effects = self.turn(|step| actions.into_iter().fold(step, Step::act)).await;
        effects.into_iter().map(Result::unwrap).collect()
    }

    pub async fn wait(&mut self, wait: impl Into<Wait>) -> Effect {
        self.act(Action::Wait(wait.into())).await.unwrap()
    }

    pub async fn answer(&mut self, text: impl Into<String>) {
        let text = text.into();
        self.turn(|step| step.answer(text)).await;
    }

    /// Gives the call `slow` its result.
    pub async fn finish_slow_call(&mut self) {
        self.record(|step| step.result("slow", "-".into())).await;
    }

    /// What has entered the history since this was last asked, without the replies `-`.
    pub fn news(&mut self) -> Vec<String> {
        let seen = std::mem::replace(&mut self.seen, self.history.len());
        self.history.iter().skip(seen).filter(|item| *item != "-").cloned().collect()
    }

    /// The envelopes that end the history, after the last reply `-`.
    pub fn woken_by(&self) -> &[String] {
        self.history.rsplit(|item| item == "-").next().unwrap()
    }

    /// Passes a safe point, and returns what it admitted.
    pub async fn safe_point(&mut self) -> Vec<String> {
        self.news();
        self.with(|run| Box::pin(run.safe_point())).await.expect("the run is gone").unwrap();
        self.news()
    }

    /// Has the runner return, and waits until it has.
    pub async fn exit(self, result: Result<(), RunError>) {
        let _ = self.orders.send(Order::Return(result));
        soon(self.orders.closed()).await;
    }

    pub async fn panic(mut self) {
        self.with::<()>(|_| panic!("scripted")).await;
    }

    /// Whether the runner has returned or been dropped.
    pub fn is_gone(&self) -> bool {
        self.orders.is_closed()
    }
}
