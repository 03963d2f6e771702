//! A runtime with a runner that the test drives step by step.

mod log;
mod script;
mod tap;

use std::ops::Deref;
use std::time::Duration;

pub use homing_runtime::*;
pub use homing_storage::{FileStore, MemoryStore, SessionStore};
pub use {
    log::logs,
    script::{Puppet, Script},
    tap::{Point, Tap},
};

pub const START: Timestamp = Timestamp::from_millis(1_800_000_000_000);
pub const POLICIES: [Until; 3] = [Until::All, Until::Any, Until::FirstError];

pub fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// Fails the test if `future` hangs.
pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(secs(60), future).await.expect("it never happened")
}

/// On a paused clock, returns once every other task has done all it can.
pub async fn quiet() {
    tokio::time::sleep(Duration::from_millis(1)).await;
}

/// On a paused clock, lets this many seconds go by.
pub async fn pass(seconds: u64) {
    tokio::time::sleep(secs(seconds)).await;
}

/// A stand-in for a process, on a paused clock. It stands still outside `block_on`, and dropping it
/// is a crash.
pub fn process() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap()
}

/// Runs `life` in a process that then crashes.
pub fn until_crash<T>(life: impl Future<Output = T>) -> T {
    process().block_on(life)
}

/// A file store in a new folder, which lasts as long as the first value.
pub async fn files() -> (tempfile::TempDir, FileStore) {
    let folder = tempfile::tempdir().unwrap();
    let store = FileStore::open(folder.path()).await.unwrap();
    (folder, store)
}

pub fn limits(change: impl FnOnce(&mut Limits)) -> Limits {
    let mut limits = Limits::default();
    change(&mut limits);
    limits
}

/// The task of a child with this name.
pub fn named(name: &str) -> Task {
    Task::new(format!("task of {name}")).with_name(name)
}

pub fn message(to: &str, text: &str) -> Action {
    Action::Send { to: to.into(), text: text.into() }
}

pub fn categories(outcome: &Outcome) -> Vec<&str> {
    outcome.causes.iter().map(|cause| cause.category.as_str()).collect()
}

/// A runtime and its scripted runner.
pub struct World {
    pub homing: Homing,
    pub script: Script,
}

impl Deref for World {
    type Target = Homing;

    fn deref(&self) -> &Homing {
        &self.homing
    }
}

impl World {
    pub async fn new() -> Self {
        Self::on(&MemoryStore::new()).await
    }

    pub async fn limited(change: impl FnOnce(&mut Limits)) -> Self {
        Self::with(&MemoryStore::new(), |builder| builder.limits(limits(change))).await
    }

    pub async fn on(store: &impl SessionStore) -> Self {
        Self::with(store, |builder| builder).await
    }

    pub async fn with(store: &impl SessionStore, set: impl FnOnce(Builder) -> Builder) -> Self {
        log::install();
        let script = Script::default();
        let builder = set(Homing::builder(script.clone()).start_time(START));
        Self { homing: builder.open(store.backend()).await.unwrap(), script }
    }

    pub fn at(&self, id: &str) -> Session {
        self.session(id).unwrap()
    }

    /// Starts a tree, and returns its root's first run.
    pub async fn root(&self, id: &str) -> Puppet {
        self.start(id, named(id)).await.unwrap();
        self.run(id).await
    }

    /// Starts the tree `p`, and returns the first runs of its root and of these children.
    pub async fn family<const N: usize>(&self, names: [&str; N]) -> (Puppet, [Puppet; N]) {
        let mut parent = self.root("p").await;
        let children = self.children(&mut parent, names).await;
        (parent, children)
    }

    /// Has `parent` spawn these children, and returns their first runs.
    pub async fn children<const N: usize>(
        &self,
        parent: &mut Puppet,
        names: [&str; N],
    ) -> [Puppet; N] {
        parent.spawn(names.map(named)).await;
        let mut children = Vec::new();
        for name in names {
            children.push(self.run(&format!("{}.{name}", parent.id)).await);
        }
        children.try_into().ok().unwrap()
    }

    /// The session's next run, once it has been launched.
    pub async fn run(&self, id: &str) -> Puppet {
        let run = tokio::time::timeout(secs(60), self.script.next(|session| session == id));
        run.await.unwrap_or_else(|_| panic!("no run of {id} was launched"))
    }

    /// The next run of any session.
    pub async fn any_run(&self) -> Puppet {
        soon(self.script.next(|_| true)).await
    }

    /// Has the run open a resource and answer, and holds its cleanup.
    pub async fn begin_cleanup(&self, run: &mut Puppet) {
        self.script.hold_hooks(true);
        run.record(|step| step.open_resource("server")).await;
        run.turn(|step| step.open_resource("server").answer("done")).await;
        quiet().await;
    }

    /// Checks that every run launched so far has been handed to the test.
    pub async fn assert_no_new_run(&self) {
        quiet().await;
        assert_eq!(self.script.untaken(), [""; 0]);
    }

    pub async fn snapshot(&self, id: &str) -> Snapshot {
        self.at(id).snapshot().await.unwrap()
    }

    pub async fn view(&self, id: &str) -> SessionView {
        self.snapshot(id).await.session(id).unwrap()
    }

    pub async fn status(&self, id: &str) -> Status {
        self.view(id).await.status
    }

    pub async fn outcome(&self, id: &str) -> Outcome {
        soon(self.at(id).outcome()).await.unwrap()
    }

    /// The output of a session that completes.
    pub async fn output(&self, id: &str) -> String {
        let outcome = self.outcome(id).await;
        assert_eq!(outcome.status, Status::Completed, "{outcome:?}");
        outcome.output.unwrap()
    }

    pub async fn inbox(&self, id: &str) -> Vec<InboxItem> {
        self.snapshot(id).await.inbox(id, 0..u64::MAX).await.unwrap().envelopes
    }

    /// Each envelope that is not yet admitted, with the run that it is fenced to.
    pub async fn pending(&self, id: &str) -> Vec<(String, Option<u32>)> {
        let pending = self.inbox(id).await.into_iter().filter(|item| !item.admitted);
        pending.map(|item| (script::brief(&item.envelope), item.fenced_to)).collect()
    }

    /// The stored transcript, written as the runner sees it.
    pub async fn transcript(&self, id: &str) -> Vec<String> {
        let entries = self.snapshot(id).await.transcript(id, 0..usize::MAX).await.unwrap();
        let line = |entry| match entry {
            Entry::Envelope(envelope) => script::brief(&envelope),
            Entry::Item(item) => item.as_str().unwrap().to_owned(),
            other => panic!("{other:?}"),
        };
        entries.into_iter().map(line).collect()
    }

    /// The events of the session and its descendants.
    pub async fn events(&self, id: &str) -> Vec<EventView> {
        let (mut events, mut all) = (self.observer().events(id, None).await.unwrap(), Vec::new());
        while let Some(event) = events.next().await.unwrap() {
            all.push(event);
        }
        all
    }

    /// How many events of this type the session itself has had.
    pub async fn count(&self, id: &str, kind: &str) -> usize {
        let events = self.events(id).await;
        events.iter().filter(|event| event.session.as_str() == id && event.kind == kind).count()
    }
}
