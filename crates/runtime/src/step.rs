//! A reply and its effects, committed together.

use homing_domain::{ANSWER_STAND_IN, Json, RequestKind, Usage, Verdict};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::run_messages::{Act, Change, Render};
use crate::{Action, Effect, Error, ErrorKind, Result, Run, Task, Wait};

/// The most bytes in one item or answer.
const MAX_ITEM: usize = 64 << 20;

/// Changes to a session and its tree that become durable together, in the order given, or not at
/// all. Nothing happens until [`Step::commit`].
#[must_use = "a step does nothing until it is committed"]
pub struct Step<'r, Item> {
    run: &'r mut Run<Item>,
    changes: Vec<Change>,
    error: Option<Error>,
}

/// A shorter text takes about as much room as a reference to it.
const WORTH_SHARING: usize = 128;

fn check_size(bytes: usize) -> Result<()> {
    if bytes > MAX_ITEM {
        let message =
            format!("{bytes} bytes is over the limit of {} MiB for one item", MAX_ITEM >> 20);
        return Err(Error::new(ErrorKind::Invalid, message));
    }
    Ok(())
}

fn encode<Item: Serialize + DeserializeOwned>(item: &Item) -> Result<Json> {
    let json = Json::of(item).map_err(|error| Error::json("the item", error))?;
    check_size(json.as_str().len())?;
    // Once stored, an item that does not read back, as with an infinite float, would fail every run.
    json.parse::<Item>().map_err(|error| Error::json("the item", error))?;
    Ok(json)
}

impl<'r, Item: Serialize + DeserializeOwned + Send + Sync + 'static> Step<'r, Item> {
    pub(crate) fn new(run: &'r mut Run<Item>, reply: Option<Item>) -> Self {
        run.uncommitted |= reply.is_some();
        let mut step = Self { run, changes: Vec::new(), error: None };
        if let Some(reply) = reply {
            step.push(encode(&reply).map(|item| Change::Reply(item, Vec::new())));
        }
        step
    }

    fn push(&mut self, change: Result<Change>) -> &mut Self {
        match change {
            Ok(change) => self.changes.push(change),
            Err(error) => drop(self.error.get_or_insert(error)),
        }
        self
    }

    /// Counts a model call toward the tree's budget.
    pub fn spend(&mut self, usage: Usage) -> &mut Self {
        self.push(Ok(Change::Spend(usage)))
    }

    /// Starts a child of this agent in the background, whatever agent the task names.
    pub fn spawn(&mut self, agent: &str, task: impl Into<Task>) -> &mut Self {
        self.act(Action::Spawn(task.into().with_agent(agent)))
    }

    /// Waits for children. The run ends with this turn, unless the wait already holds.
    pub fn wait(&mut self, wait: impl Into<Wait>) -> &mut Self {
        self.act(Action::Wait(wait.into()))
    }

    /// Does something to the rest of the tree. If that is refused, as a spawn past a limit is, the
    /// rest of the step stands and the session gets a notice that says why.
    pub fn act(&mut self, action: Action) -> &mut Self {
        let act = self.resolve(action);
        self.push(Ok(Change::Act(act, None)))
    }

    /// Does something for a tool call, whose result `render` makes of what came of it. The action
    /// and the result are one commit, so a crash can never repeat the action.
    pub fn act_for(
        &mut self,
        call: impl Into<String>,
        action: Action,
        render: impl FnOnce(&Result<Effect>) -> Item + Send + 'static,
    ) -> &mut Self {
        let render: Render = Box::new(move |effect| encode(&render(effect)));
        let act = self.resolve(action);
        self.push(Ok(Change::Act(act, Some((call.into(), render)))))
    }

    /// Does something, and adds the item that `render` makes of what came of it, in one commit.
    #[doc(hidden)]
    pub fn act_and_append(
        &mut self,
        action: Action,
        render: impl FnOnce(&Result<Effect>) -> Item + Send + 'static,
    ) -> &mut Self {
        let render: Render = Box::new(move |effect| encode(&render(effect)));
        let act = self.resolve(action);
        self.push(Ok(Change::ActAndAppend(act, render)))
    }

    /// Adds an item that is the result of some work, so that earlier crashes no longer count
    /// toward `max_recoveries`.
    #[doc(hidden)]
    pub fn append_result(&mut self, item: Item) -> &mut Self {
        self.push(encode(&item).map(Change::AppendResult))
    }

    /// Admits all pending envelopes, with none of a safe point's limits.
    #[doc(hidden)]
    pub fn admit_all(&mut self) -> &mut Self {
        self.push(Ok(Change::AdmitAll))
    }

    /// The runner defines a child here, on the run's own task, so that it never holds up the owner.
    fn resolve(&self, action: Action) -> Result<Act> {
        Ok(match action {
            Action::Spawn(task) => {
                Act::Spawn(self.run.runner.resolve(task, Some(self.run.agent()))?)
            }
            Action::Wait(wait) => Act::Wait(wait),
            Action::Send { to, text } => Act::Send(to, text),
            Action::Ask(question) => Act::Ask(question),
            Action::Cancel(child) => Act::Cancel(child),
            Action::SetTimer(timer) => Act::SetTimer(timer),
            Action::CancelTimer(name) => Act::CancelTimer(name),
            Action::Script(action) => Act::Script(action),
        })
    }

    /// Declares a tool call that this turn's reply makes. No envelope is admitted until it has a
    /// result.
    pub fn call(&mut self, id: impl Into<String>) -> &mut Self {
        if let Some(Change::Reply(_, calls)) = self.changes.first_mut() {
            calls.push(id.into());
            return self;
        }
        self.push(Err(Error::new(ErrorKind::Invalid, "only a step with a reply can make calls")))
    }

    /// Records that a call with side effects is about to run. Commit this first: if the run is then
    /// cut off, the call is answered "outcome unknown" and not repeated.
    pub fn start_call(&mut self, call: impl Into<String>) -> &mut Self {
        self.push(Ok(Change::StartCall(call.into())))
    }

    /// Gives a call its result.
    pub fn result(&mut self, call: impl Into<String>, item: Item) -> &mut Self {
        self.push(encode(&item).map(|item| Change::Result(call.into(), item)))
    }

    /// Gives a call the result that `item` makes of `text`, and answers with `text`, which is stored
    /// once. The item must hold it as one string. Release 0.1 sees a stand-in there, so the session
    /// must not need this result in order to go on.
    #[doc(hidden)]
    pub fn result_and_answer(
        &mut self,
        call: impl Into<String>,
        text: String,
        item: impl FnOnce(String) -> Item,
    ) -> &mut Self {
        if text.len() < WORTH_SHARING {
            return self.result(call, item(text.clone())).answer(text);
        }
        let item = check_size(text.len()).and_then(|()| encode(&item(ANSWER_STAND_IN.to_owned())));
        self.push(item.map(|item| Change::ResultWithAnswer(call.into(), item, text)))
    }

    /// Parks a call until someone outside the tree decides it. The run ends with this step and the
    /// session pauses; once every request is decided, a new run finds the decisions in
    /// [`Run::open_calls`]. So make all of a turn's requests in one step, and only when every call
    /// that was started has its result. From format 2, a started call may itself make a request,
    /// which says that it has had no effect yet and can start again.
    pub fn request(
        &mut self,
        call: impl Into<String>,
        kind: RequestKind,
        tool: impl Into<String>,
        arguments: &Value,
    ) -> &mut Self {
        self.push(Ok(Change::Request(call.into(), kind, tool.into(), arguments.into())))
    }

    /// Adds an item that is neither a reply nor a result.
    pub fn append(&mut self, item: Item) -> &mut Self {
        self.push(encode(&item).map(Change::Append))
    }

    /// Makes the history `summary` followed by its last `keep` items, earlier summaries aside. The
    /// whole transcript stays in the store. Choose `keep` so that no result is parted from its call.
    pub fn compact(&mut self, summary: Item, keep: usize) -> &mut Self {
        let keep = u32::try_from(keep).unwrap_or(u32::MAX);
        self.push(encode(&summary).map(|item| Change::Compact(item, keep)))
    }

    /// Records that the assignment is about to open something that
    /// [`Runner::close`](crate::Runner::close) must close. Commit this first. It
    /// [pins the tree](Run::pin_to_host), since only this host could close it.
    pub fn open_resource(&mut self, resource: impl Into<String>) -> &mut Self {
        self.push(Ok(Change::Open(resource.into())))
    }

    /// Says that an item of this step needs this version of the stored format. From this commit on,
    /// a release that does not read it leaves the tree alone.
    #[doc(hidden)]
    pub fn require_format(&mut self, format: u32) -> &mut Self {
        self.push(Ok(Change::RequireFormat(format)))
    }

    /// Adds a fact to the outcome, or removes it with `null`.
    pub fn detail(&mut self, name: impl Into<String>, value: impl Into<Value>) -> &mut Self {
        self.push(Ok(Change::Detail(name.into(), Json::from(&value.into()))))
    }

    /// Answers, which ends the run. The answer becomes the outcome if the session then has no live
    /// child, no wait and no mail. Otherwise the session is woken again and answers anew.
    pub fn answer(&mut self, text: impl Into<String>) -> &mut Self {
        let text = text.into();
        self.push(check_size(text.len()).map(|()| Change::Answer(text, None)))
    }

    /// Answers, subject to a review by a child started for `guardian`.
    ///
    /// A rejection comes back as that child's outcome. Once `max_reviews` are used up in this
    /// assignment, or if the guardian gives no verdict, the answer stands as unverified.
    pub fn answer_for_review(
        &mut self,
        text: impl Into<String>,
        guardian: Task,
        max_reviews: u32,
    ) -> &mut Self {
        let text = text.into();
        let guardian =
            check_size(text.len()).and(self.run.runner.resolve(guardian, Some(self.run.agent())));
        self.push(guardian.map(|guardian| Change::Review(text, guardian, max_reviews)))
    }

    /// Answers as a guardian.
    pub fn verdict(&mut self, verdict: Verdict, findings: impl Into<String>) -> &mut Self {
        let text = findings.into();
        self.push(check_size(text.len()).map(|()| Change::Answer(text, Some(verdict))))
    }

    /// Fails the session, keeping `output` in its outcome.
    pub fn fail(&mut self, cause: impl Into<String>, output: Option<String>) -> &mut Self {
        let size = check_size(output.as_ref().map_or(0, String::len));
        self.push(size.map(|()| Change::Fail(cause.into(), output)))
    }

    /// Fails the session as `max_turns` does, keeping `output` in its outcome.
    #[doc(hidden)]
    pub fn fail_out_of_turns(&mut self, output: Option<String>) -> &mut Self {
        let size = check_size(output.as_ref().map_or(0, String::len));
        self.push(size.map(|()| Change::OutOfTurns(output)))
    }

    /// Makes the step durable, and returns what came of each action, in order.
    ///
    /// A step that breaks the protocol, such as a result for no open call, fails the session.
    ///
    /// Not cancel safe: if the future is dropped, the step may or may not be stored, and all that
    /// is left for the run is to return.
    pub async fn commit(&mut self) -> Result<Vec<Result<Effect>>> {
        self.run.uncommitted = false;
        let changes = std::mem::take(&mut self.changes);
        match self.error.take() {
            Some(error) => Err(error),
            None => self.run.commit(changes).await,
        }
    }
}

impl<Item> std::fmt::Debug for Step<'_, Item> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Step").field("run", self.run).field("changes", &self.changes.len()).finish()
    }
}
