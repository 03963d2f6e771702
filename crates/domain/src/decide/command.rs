//! Commands from outside the tree.

use crate::hash::digest;
use crate::refusal::refuse;
use crate::{
    Cause, Command, Content, Decider, Decision, Event, Key, MAX_TEXT, Op, Pause, Receipt, Refusal,
    Request, RequestKind, SessionId, State, Tree,
};

const MAX_ID: usize = 256;

impl Tree {
    /// What a command whose id is used up gets in place of being run.
    pub fn repeated(&self, id: &str, digest: &str) -> Option<Result<Receipt, Refusal>> {
        let decided = self.decided.get(id).filter(|decided| decided.is_final())?;
        let conflict = || refuse!(Conflict, "the key `{id}` was already used for something else");
        Some(if decided.digest == digest { decided.result.clone() } else { conflict() })
    }
}

impl Command {
    /// Refuses what no tree would accept, before it is posted anywhere.
    pub fn check(&self) -> Result<(), Refusal> {
        if self.id.as_ref().is_some_and(|id| id.is_empty() || id.len() > MAX_ID) {
            refuse!(Invalid, "an idempotency key has 1 to {MAX_ID} bytes");
        }
        match &self.op {
            Op::Send(text) => super::check_text("message", text),
            Op::SetLimits(limits) => limits.check(),
            Op::RequireFormat(format) => super::check_format(*format),
            Op::Complete { result: Ok(text) | Err(text), .. }
            | Op::Decide { decision: Decision::Deny(text) | Decision::Result(text), .. }
                if text.len() > MAX_TEXT =>
            {
                refuse!(Invalid, "the result is over the limit of {} MiB", MAX_TEXT >> 20)
            }
            _ => Ok(()),
        }
    }
}

impl Decider<'_> {
    /// Runs a command, once if it has an id.
    pub fn command(&mut self, command: Command) -> Result<Receipt, Refusal> {
        command.check()?;
        let Some(id) = command.id.clone() else { return self.execute(command) };
        let digest = command.digest();
        if let Some(result) = self.tree.repeated(&id, &digest) {
            return result;
        }
        let result = self.execute(command);
        self.emit(Event::CommandDone { id, digest, result: result.clone() });
        result
    }

    fn execute(&mut self, command: Command) -> Result<Receipt, Refusal> {
        if command.incarnation.is_some_and(|asked| asked != self.tree.incarnation) {
            refuse!(Stale, "`{}` was deleted and made anew; this names the old one", self.tree.id);
        }
        let key = self.tree.find(&command.session)?.key;
        match command.op {
            Op::Send(text) => {
                return Ok(Receipt { seq: Some(self.post(key, Content::User(text))?) });
            }
            Op::Complete { child, assignment, result } => {
                return self.complete(key, &child, assignment, result);
            }
            Op::Cancel(reason) => self.stop_for(key, Cause::new("cancelled", reason), command.by),
            Op::Resume { retry_failed } => self.resume(key, retry_failed)?,
            Op::Decide { request, decision } => self.resolve(key, request, decision, command.by)?,
            Op::Claim { request } => self.claim(key, request, command.by)?,
            Op::Label(name, value) => self.set_labels([(name, value)]),
            Op::SetLimits(limits) => self.set_limits(limits),
            Op::RequireFormat(format) => self.raise_format(format),
            Op::Acknowledge(delivered) => self.acknowledge(delivered)?,
        }
        Ok(Receipt::default())
    }

    fn resolve(
        &mut self,
        top: Key,
        number: Option<u64>,
        decision: Decision,
        by: Option<String>,
    ) -> Result<(), Refusal> {
        let fits = |kind| match decision {
            Decision::Approve => kind == RequestKind::Approval,
            Decision::Result(_) => kind == RequestKind::Result,
            Decision::Deny(_) => true,
        };
        let (session, call, _) = self.find_request(top, number, fits)?;
        self.emit(Event::Resolved { session, call: call.clone(), decision, by });
        Ok(())
    }

    fn claim(&mut self, top: Key, number: Option<u64>, by: Option<String>) -> Result<(), Refusal> {
        let needs_result = |kind| kind == RequestKind::Result;
        let (session, call, request) = self.find_request(top, number, needs_result)?;
        if let Some(at) = request.claimed {
            refuse!(
                Conflict,
                "request {} was claimed at {at}, and may have taken effect; find out whether it did, then give its result or deny it",
                request.number
            );
        }
        self.emit(Event::Claimed { session, call: call.clone(), by });
        Ok(())
    }

    /// The one undecided request at or under `top` that has this number and a kind that fits.
    fn find_request(
        &self,
        top: Key,
        number: Option<u64>,
        fits: impl Fn(RequestKind) -> bool,
    ) -> Result<(Key, &String, &Request), Refusal> {
        let paused = self.tree.subtree(top).filter(|s| s.state == State::Paused(Pause::Requests));
        let calls = paused.flat_map(|session| session.calls.iter().map(|call| (session.key, call)));
        let open: Vec<_> = calls
            .filter_map(|(session, call)| Some((session, &call.id, call.request.as_deref()?)))
            .filter(|(.., r)| r.decision.is_none() && number.is_none_or(|n| n == r.number))
            .collect();
        let (open, other): (Vec<_>, Vec<_>) = open.into_iter().partition(|(.., r)| fits(r.kind));
        let id = &self.tree[top].id;
        match (open.as_slice(), number) {
            ([found], _) => Ok(*found),
            ([], _) if let [(.., r), ..] = other[..] => {
                let need = if r.kind == RequestKind::Approval { "an approval" } else { "a result" };
                refuse!(Conflict, "request {} waits for {need}; give it that, or deny it", r.number)
            }
            ([], Some(n)) if (1..=self.tree.requests).contains(&n) => refuse!(
                Conflict,
                "request {n} does not wait under `{id}`: it was decided, or ended with its session, or is another session's"
            ),
            ([], Some(n)) => refuse!(NotFound, "`{}` has had no request {n}", self.tree.id),
            ([], None) => refuse!(NotFound, "no call under `{id}` waits for a decision"),
            (several, _) => {
                let numbers: Vec<String> =
                    several.iter().map(|(.., r)| r.number.to_string()).collect();
                refuse!(
                    Invalid,
                    "several calls wait under `{id}`; name one of {}",
                    numbers.join(", ")
                )
            }
        }
    }

    /// Publishes the outcome of an external child. The child and assignment are the envelope's id.
    fn complete(
        &mut self,
        parent: Key,
        child: &SessionId,
        assignment: u32,
        result: Result<String, String>,
    ) -> Result<Receipt, Refusal> {
        let session = self.tree.find(child)?;
        if session.parent != Some(parent) || !session.agent.external {
            refuse!(Invalid, "`{child}` is not an external child of `{}`", self.tree[parent].id);
        }
        // The line break keeps it apart from any key that a header or flag can carry.
        let id = format!("outcome\n{child}/{assignment}");
        let digest = match &result {
            Ok(output) => digest(&["ok", output]),
            Err(error) => digest(&["error", error]),
        };
        match self.tree.repeated(&id, &digest) {
            Some(Ok(receipt)) => return Ok(receipt),
            Some(Err(_)) => refuse!(Conflict, "`{child}` already reported a different result"),
            None if session.assignment != assignment || session.ending().is_some() => {
                refuse!(Stale, "assignment {assignment} of `{child}` is not in progress")
            }
            None => {}
        }
        let key = session.key;
        let receipt = Receipt { seq: Some(self.tree[parent].inbox.next_seq()) };
        match result {
            Ok(output) => self.record_answer(key, output, None),
            Err(error) => self.stop(key, Cause::new("error", error)),
        }
        self.publish(key);
        self.emit(Event::CommandDone { id, digest, result: Ok(receipt) });
        Ok(receipt)
    }

    fn acknowledge(&mut self, delivered: bool) -> Result<(), Refusal> {
        let id = &self.tree.id;
        match self.tree.delivered {
            _ if !self.tree.is_finished() => refuse!(Busy, "`{id}` has no outcome yet"),
            None => self.emit(Event::Acknowledged { delivered }),
            Some(earlier) if earlier == delivered => {}
            Some(_) => {
                refuse!(Conflict, "the delivery of `{id}` was already acknowledged otherwise")
            }
        }
        Ok(())
    }
}
