//! Callers that use a runtime at random, and tell the witness what they are told.

use std::time::Duration;

use fastrand::Rng;
use homing_runtime::{
    Decision, ErrorKind, Homing, RequestKind, Result, Session, SessionView, Status, TreeLimits,
};
use tokio::time::{Instant, sleep, timeout};

use super::{Fact, TREES, Witness, claim, unique};
use crate::Failure;

/// How long a client stays to watch something.
const PATIENCE: Duration = Duration::from_millis(60);

pub(crate) struct Client {
    pub(crate) homing: Homing,
    pub(crate) rng: Rng,
    pub(crate) witness: Witness,
}

impl Client {
    /// Works until it is dropped. Any error may come of a fault, except that the store is damaged.
    pub(crate) async fn work(mut self) {
        loop {
            sleep(Duration::from_millis(self.rng.u64(1..60))).await;
            if let Err(error) = self.visit().await
                && error.kind() == ErrorKind::Damaged
            {
                self.witness.note(Fact::Damaged(error.to_string()));
            }
        }
    }

    async fn visit(&mut self) -> Result<()> {
        let tree = TREES[self.rng.usize(..TREES.len())];
        if tree == "scratch" && self.rng.u8(..4) == 0 {
            return self.homing.delete(tree, Duration::ZERO).await.map(drop);
        }
        let root = match self.rng.u8(..3) {
            0 => self.homing.start(tree, "work").await?,
            _ => self.homing.session(tree)?,
        };
        self.told(&root, claim::EXISTS.to_owned());
        let snapshot = root.snapshot().await?;
        let root = root.in_incarnation(&snapshot.incarnation())?;
        let mut views: Vec<SessionView> = snapshot.sessions().collect();
        drop(snapshot);
        for view in views.iter().filter(|view| view.status.is_finished()) {
            self.told(&root, claim::ended(&view.id, view.assignment, view.status));
        }
        let view = views.swap_remove(self.rng.usize(..views.len()));
        let session = self.homing.session(&view.id)?;
        self.act(&root, &session.in_incarnation(&root.incarnation().unwrap_or_default())?).await?;
        views.push(view);
        if self.rng.bool() {
            self.help(&views).await?;
        }
        Ok(())
    }

    fn told(&self, session: &Session, claim: String) {
        if let Some(incarnation) = session.incarnation() {
            self.witness.told(session.id(), &incarnation, claim);
        }
    }

    async fn act(&mut self, root: &Session, session: &Session) -> Result<()> {
        match self.rng.u8(..17) {
            0..=2 => {
                let text = unique(&mut self.rng);
                self.send(session, text).await?;
            }
            // So few keys that every client repeats the others' messages, before and after crashes.
            3..=5 => {
                let key = format!("key-{}", self.rng.u8(..6));
                self.send(&root.with_key(&key), key).await?;
            }
            6 => timeout(PATIENCE, session.cancel()).await.unwrap_or(Ok(()))?,
            7 => session.retry_failed().await?,
            8 => {
                let name = unique(&mut self.rng);
                root.set_label(&name, true).await?;
                self.told(root, claim::label(&name));
            }
            9 => root.acknowledge(true).await?,
            10..=12 => {
                if let Ok(outcome) = timeout(PATIENCE, session.outcome()).await {
                    self.told(root, claim::outcome(&outcome?));
                }
            }
            13 if root.id().as_str() == "two" && self.rng.bool() => {
                let timeout = Duration::from_millis(self.rng.u64(50..1000));
                root.set_limits(TreeLimits::new().with_timeout(timeout)).await?;
            }
            13 => {
                let room = self.rng.u64(1..100);
                self.cap_tokens(root, room).await?;
            }
            _ => self.follow(root).await?,
        }
        Ok(())
    }

    async fn send(&self, session: &Session, text: String) -> Result<()> {
        let seq = session.send(&text).await?.seq.unwrap_or_default();
        self.told(session, claim::mail(session.id(), seq, &text));
        Ok(())
    }

    /// Lets the tree spend this many more tokens.
    async fn cap_tokens(&self, session: &Session, room: u64) -> Result<()> {
        let cap = session.snapshot().await?.usage().total_tokens() + room;
        session.set_limits(TreeLimits::new().with_max_tokens(cap)).await?;
        self.told(session, claim::cap(cap));
        Ok(())
    }

    /// Resumes a session, with a higher cap if it needs one.
    async fn resume(&self, session: &Session) -> Result<()> {
        if session.snapshot().await?.spent_budget().is_some() {
            self.cap_tokens(session, 100_000).await?;
        }
        session.resume().await
    }

    /// Claims a call that waits for its result, and leaves the result to a later visit.
    async fn claim(&self, session: &Session, request: u64) -> Result<()> {
        let session = session.in_incarnation(&session.snapshot().await?.incarnation())?;
        session.claim(Some(request)).await?;
        self.told(&session, claim::claimed(session.id()));
        Ok(())
    }

    async fn follow(&self, root: &Session) -> Result<()> {
        let cursor = root.snapshot().await?.cursor();
        let mut events = self.homing.observer().events(root.id(), Some(&cursor)).await?;
        let until = Instant::now() + PATIENCE;
        while Instant::now() < until {
            match events.next().await? {
                Some(event) => self.told(root, claim::event(&event)),
                None => drop(timeout(PATIENCE / 4, events.may_have_more()).await),
            }
        }
        Ok(())
    }

    /// Does what only a person or an outside worker can do for these sessions.
    async fn help(&mut self, views: &[SessionView]) -> Result<()> {
        for view in views {
            let session = self.homing.session(&view.id)?;
            let external = view.reason.as_deref() == Some("for work done elsewhere");
            let helped = match (view.requests.first(), &view.parent) {
                (Some(request), _) if request.kind == RequestKind::Result && self.rng.bool() => {
                    self.claim(&session, request.id).await
                }
                (Some(request), _) => {
                    let choices = [
                        Decision::Approve,
                        Decision::Result("42".into()),
                        Decision::Deny("no".into()),
                    ];
                    session.decide(Some(request.id), choices[self.rng.usize(..3)].clone()).await
                }
                (_, Some(parent)) if external => {
                    let parent = self.homing.session(parent)?;
                    parent.complete(&view.id, view.assignment, Ok("done".into())).await.map(drop)
                }
                _ if view.status == Status::Paused => self.resume(&session).await,
                _ => Ok(()),
            };
            // Another client may have been first.
            helped.or_else(|e| if e.kind() == ErrorKind::Damaged { Err(e) } else { Ok(()) })?;
        }
        Ok(())
    }
}

/// Waits until no tree is unfinished. It only reads, but for what needs a person or an outside
/// worker, so that a lost wake-up is not covered up.
pub(crate) async fn finish_all(mut client: Client, limit: Duration) -> Result<(), Failure> {
    let observer = client.homing.observer();
    let deadline = Instant::now() + limit;
    loop {
        let unfinished = observer.unfinished().await?;
        let mut waiting = Vec::new();
        for tree in &unfinished {
            match observer.snapshot(tree).await {
                Ok(snapshot) => waiting.extend(snapshot.sessions()),
                Err(error) if error.kind() == ErrorKind::Damaged => return Err(error.into()),
                Err(_) => {}
            }
        }
        waiting.retain(|view| !view.status.is_finished());
        if unfinished.is_empty() {
            return Ok(());
        }
        if Instant::now() > deadline {
            let sessions = waiting.into_iter().map(|view| (view.id, view.status, view.reason));
            return Err(Failure::Stuck { trees: unfinished, sessions: sessions.collect() });
        }
        client.help(&waiting).await?;
        sleep(Duration::from_millis(200)).await;
    }
}
