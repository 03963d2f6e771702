use std::ops::Index;
use std::time::Duration;

use homing_domain::*;
use serde_json::Value;

pub const ROOT: Key = Key::ROOT;

/// A tree named `t` whose every commit is audited, and replayed from its stored form.
pub struct World {
    pub tree: Tree,
    pub limits: Limits,
    pub now: Timestamp,
    pub journal: Vec<Event>,
    /// The events of the latest commit.
    pub last: Vec<Event>,
    pub audit: Audit,
    replayed: Tree,
}

impl Index<Key> for World {
    type Output = Session;

    fn index(&self, key: Key) -> &Session {
        &self.tree[key]
    }
}

pub fn task(name: &str) -> NewSession {
    let agent = Agent { name: "worker".into(), ..Agent::default() };
    NewSession { name: Some(name.into()), title: None, agent, task: "work".into() }
}

pub fn task_of(name: &str, change: impl FnOnce(&mut Agent)) -> NewSession {
    let mut task = task(name);
    change(&mut task.agent);
    task
}

pub fn json(value: impl Into<Value>) -> Json {
    Json::from(&value.into())
}

pub fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

#[track_caller]
pub fn refused<T: std::fmt::Debug>(result: Result<T, Refusal>, kind: RefusalKind, words: &str) {
    let refusal = result.unwrap_err();
    assert!(refusal.kind() == kind && refusal.to_string().contains(words), "{refusal:?}");
}

impl World {
    pub fn empty() -> Self {
        let tree = Tree::new("t".parse().unwrap());
        let (limits, now, journal, last, audit) = Default::default();
        Self { replayed: tree.clone(), tree, limits, now, journal, last, audit }
    }

    /// The root is running.
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with(change: impl FnOnce(&mut Limits)) -> Self {
        let mut world = Self::empty();
        change(&mut world.limits);
        assert!(world.commit(|d| d.create(Origin::default(), task("t"))).unwrap());
        world.start(ROOT);
        world
    }

    /// The root and its children `c0`, `c1` and so on are running.
    pub fn family<const N: usize>() -> (Self, [Key; N]) {
        let mut world = Self::new();
        let children = std::array::from_fn(|n| world.spawn(ROOT, task(&format!("c{n}"))));
        (world, children)
    }

    #[track_caller]
    pub fn commit<T>(&mut self, decide: impl FnOnce(&mut Decider<'_>) -> T) -> T {
        let mut decider = Decider::new(&mut self.tree, &self.limits, self.now);
        let result = decide(&mut decider);
        self.last = decider.finish().unwrap();
        self.audit.commit(&self.last).unwrap();
        for event in &self.last {
            let stored = serde_json::from_str(&serde_json::to_string(event).unwrap()).unwrap();
            self.replayed.apply(self.now, &stored).unwrap();
            self.journal.push(stored);
        }
        assert_eq!(self.replayed, self.tree);
        result
    }

    /// A step of the session's latest run.
    #[track_caller]
    pub fn step<T>(&mut self, key: Key, step: impl FnOnce(&mut Decider<'_>, RunId) -> T) -> T {
        let run = RunId { session: key, number: self[key].runs };
        self.commit(|d| step(d, run))
    }

    #[track_caller]
    pub fn start(&mut self, key: Key) -> RunId {
        self.commit(|d| d.start_run(key)).unwrap()
    }

    /// Spawns a child, and starts it if it runs here.
    pub fn spawn(&mut self, parent: Key, child: NewSession) -> Key {
        let key = self.step(parent, |d, run| d.spawn(run, child)).unwrap();
        self.commit(|d| d.start_run(key));
        key
    }

    pub fn answer(&mut self, key: Key) {
        self.step(key, |d, run| d.answer(run, "done".into(), None)).unwrap();
    }

    pub fn exit(&mut self, key: Key, exit: Exit) {
        self.step(key, |d, run| d.run_exited(run, exit));
    }

    pub fn fail(&mut self, key: Key) {
        self.exit(key, Exit::Failed("broke".into()));
    }

    pub fn admit(&mut self, key: Key) {
        self.step(key, |d, run| d.safe_point(run)).unwrap();
    }

    pub fn wait(&mut self, key: Key, on: &[Key], until: Until) -> Waited {
        let names: Vec<String> = on.iter().map(|child| self[*child].id.name().into()).collect();
        self.step(key, |d, run| d.wait(run, Some(&names), until, None)).unwrap()
    }

    /// Begins a turn that makes these calls, which keep the run live until they have results.
    pub fn call(&mut self, key: Key, calls: &[&str]) {
        let calls = calls.iter().map(|call| call.to_string()).collect();
        self.step(key, |d, run| d.reply(run, json("reply"), calls)).unwrap();
    }

    pub fn result(&mut self, key: Key, call: &str) {
        self.step(key, |d, run| d.finish_call(run, call.into(), json("result"))).unwrap();
    }

    pub fn open(&mut self, key: Key) {
        self.step(key, |d, run| d.open(run, "server".into())).unwrap();
    }

    pub fn clean(&mut self, key: Key, failed: bool) {
        self.commit(|d| d.cleaned(key, Default::default(), failed));
    }

    pub fn command(&mut self, id: Option<&str>, key: Key, op: Op) -> Result<Receipt, Refusal> {
        let (id, session) = (id.map(Into::into), self[key].id.clone());
        self.commit(|d| d.command(Command { id, incarnation: None, session, op, by: None }))
    }

    pub fn send(&mut self, key: Key) -> Result<Receipt, Refusal> {
        self.command(None, key, Op::Send("more".into()))
    }

    pub fn cancel(&mut self, key: Key) {
        self.command(None, key, Op::Cancel("enough".into())).unwrap();
    }

    pub fn pass(&mut self, time: Duration) {
        self.now = self.now.after(time);
        self.commit(|d| d.tick());
    }

    /// The kinds of the latest commit's events.
    pub fn did(&self) -> String {
        let kind = |event| serde_json::to_string(event).unwrap().split('"').nth(1).unwrap().into();
        self.last.iter().map(kind).collect::<Vec<String>>().join(" ")
    }

    pub fn status(&self, key: Key) -> Status {
        self[key].status()
    }

    pub fn text(&self, text: TextRef) -> String {
        text.read(&self.journal[text.at as usize]).unwrap()
    }

    pub fn output(&self, key: Key) -> Option<String> {
        self[key].latest.unwrap().output.map(|text| self.text(text))
    }

    /// The categories of the causes in the session's latest outcome, and their messages.
    pub fn causes(&self, key: Key) -> String {
        let Event::Published { causes, .. } = &self.journal[self[key].latest.unwrap().at as usize]
        else {
            panic!("not an outcome")
        };
        causes.iter().map(|c| format!("{}: {c}", c.category)).collect::<Vec<_>>().join("; ")
    }

    /// The children whose outcomes are in the transcript, in order.
    pub fn heard(&self, key: Key) -> Vec<Key> {
        let outcome = |entry: &TranscriptEntry| match entry {
            TranscriptEntry::Envelope(e) if e.kind == EnvelopeKind::Outcome => e.from,
            _ => None,
        };
        self[key].transcript.iter().filter_map(outcome).collect()
    }

    pub fn fences(&self, key: Key) -> Vec<Option<u32>> {
        self[key].inbox.iter().map(|pending| pending.fence).collect()
    }

    pub fn last_mail(&self, key: Key) -> String {
        self.text(self[key].inbox.last().unwrap().envelope.text.unwrap())
    }
}
