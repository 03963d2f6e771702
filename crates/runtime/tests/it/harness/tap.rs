//! A store whose operations a test can count, hold up or break.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use bytes::Bytes;
use homing_domain::{Timestamp, TreeId};
use homing_storage::*;
use tokio::sync::watch;

type Result<T> = std::result::Result<T, StoreError>;

/// A moment just before an operation. `Appended` is just after one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Point {
    Take,
    HasMail,
    Append,
    Appended,
    RemoveMail,
    Release,
    Delete,
    Hint,
}

#[derive(Clone, Copy, Default)]
struct Rule {
    arrivals: usize,
    hold_after: Option<usize>,
    hold_one: bool,
    fail: bool,
    panic: bool,
}

#[derive(Clone)]
pub struct Tap {
    store: Arc<dyn Backend>,
    rules: watch::Sender<HashMap<Point, Rule>>,
    bytes_read: Arc<AtomicUsize>,
}

impl Tap {
    pub fn new(store: &impl SessionStore) -> Self {
        Self { store: store.backend(), rules: watch::Sender::default(), bytes_read: Arc::default() }
    }

    pub fn store(&self) -> Arc<dyn Backend> {
        Arc::new(self.clone())
    }

    fn change(&self, point: Point, change: impl FnOnce(&mut Rule)) {
        self.rules.send_modify(|rules| change(rules.entry(point).or_default()));
    }

    fn rule(&self, point: Point) -> Rule {
        self.rules.borrow().get(&point).copied().unwrap_or_default()
    }

    pub fn count(&self, point: Point) -> usize {
        self.rule(point).arrivals
    }

    /// The bytes of the events that readers have been given since this was last asked.
    pub fn take_bytes_read(&self) -> usize {
        self.bytes_read.swap(0, Ordering::Relaxed)
    }

    fn count_read(&self, events: &[Bytes]) {
        self.bytes_read.fetch_add(events.iter().map(Bytes::len).sum(), Ordering::Relaxed);
    }

    /// Lets `more` arrivals pass, and holds the rest.
    pub fn hold_after(&self, point: Point, more: usize) {
        self.change(point, |rule| rule.hold_after = Some(rule.arrivals + more));
    }

    pub fn hold(&self, point: Point) {
        self.hold_after(point, 0);
    }

    /// Holds the next arrival alone.
    pub fn hold_one(&self, point: Point) {
        self.hold(point);
        self.change(point, |rule| rule.hold_one = true);
    }

    /// Resolves when something is being held at the point.
    pub async fn held(&self, point: Point) {
        let is_held = |rule: &Rule| rule.hold_after.is_some_and(|after| rule.arrivals > after);
        let mut rules = self.rules.subscribe();
        rules.wait_for(|rules| rules.get(&point).is_some_and(is_held)).await.unwrap();
    }

    pub fn fail(&self, point: Point) {
        self.change(point, |rule| rule.fail = true);
    }

    pub fn panic(&self, point: Point) {
        self.change(point, |rule| rule.panic = true);
    }

    /// Lets everything pass the point again.
    pub fn open(&self, point: Point) {
        self.change(point, |rule| *rule = Rule { arrivals: rule.arrivals, ..Rule::default() });
    }

    async fn pass(&self, point: Point) -> Result<()> {
        self.change(point, |rule| rule.arrivals += 1);
        let (number, mut rules) = (self.count(point), self.rules.subscribe());
        let holds = |rule: Rule, after| number == after + 1 || (number > after && !rule.hold_one);
        let is_held = |rule: Rule| rule.hold_after.is_some_and(|after| holds(rule, after));
        rules.wait_for(|rules| !is_held(rules[&point])).await.unwrap();
        let rule = self.rule(point);
        assert!(!rule.panic, "scripted");
        if rule.fail {
            let source = std::io::ErrorKind::StorageFull.into();
            return Err(homing_storage::io_error("write", "the tap".into(), source));
        }
        Ok(())
    }
}

#[async_trait]
impl Backend for Tap {
    fn location(&self) -> String {
        self.store.location()
    }

    async fn check(&self) -> Result<()> {
        self.store.check().await
    }

    async fn take(&self, tree: &TreeId, create: bool) -> Result<Take> {
        self.pass(Point::Take).await?;
        Ok(match self.store.take(tree, create).await? {
            Take::Owned(journal) => Take::Owned(Box::new(Tapped(self.clone(), journal))),
            other => other,
        })
    }

    async fn read(&self, tree: &TreeId) -> Result<Option<Box<dyn Reader>>> {
        let reader = self.store.read(tree).await?;
        Ok(reader.map(|reader| Box::new(Tapped(self.clone(), reader)) as _))
    }

    async fn read_from(&self, tree: &TreeId, from: &Bookmark) -> Result<Option<Box<dyn Reader>>> {
        let reader = self.store.read_from(tree, from).await?;
        Ok(reader.map(|reader| Box::new(Tapped(self.clone(), reader)) as _))
    }

    async fn is_owned(&self, tree: &TreeId) -> Result<bool> {
        self.store.is_owned(tree).await
    }

    async fn post(&self, tree: &TreeId, body: Bytes) -> Result<bool> {
        self.store.post(tree, body).await
    }

    async fn has_mail(&self, tree: &TreeId) -> Result<bool> {
        // As on a real disk, other tasks get to run meanwhile.
        for _ in 0..4 {
            tokio::task::yield_now().await;
        }
        self.pass(Point::HasMail).await?;
        self.store.has_mail(tree).await
    }

    async fn unfinished(&self) -> Result<Vec<TreeId>> {
        self.store.unfinished().await
    }

    async fn list(&self, after: Option<&Listed>, limit: usize) -> Result<Vec<Listed>> {
        self.store.list(after, limit).await
    }

    async fn watch(&self) -> Result<Box<dyn Watch>> {
        Ok(Box::new(Tapped(self.clone(), self.store.watch().await?)))
    }

    async fn feed(&self) -> Result<Box<dyn homing_storage::feed::FeedStore>> {
        self.store.feed().await
    }
}

struct Tapped<T>(Tap, T);

#[async_trait]
impl Watch for Tapped<Box<dyn Watch>> {
    async fn next(&mut self) -> Hint {
        loop {
            let hint = self.1.next().await;
            if !self.0.rule(Point::Hint).fail {
                return hint;
            }
        }
    }
}

#[async_trait]
impl Reader for Tapped<Box<dyn Reader>> {
    async fn next(&mut self) -> Result<Option<Vec<Commit>>> {
        let commits = self.1.next().await?;
        for commit in commits.iter().flatten() {
            self.0.count_read(&commit.events);
        }
        Ok(commits)
    }

    async fn events(&mut self, at: &[Position]) -> Result<Vec<Bytes>> {
        self.1.events(at).await.inspect(|events| self.0.count_read(events))
    }

    fn bookmark(&self) -> Option<Bookmark> {
        self.1.bookmark()
    }
}

#[async_trait]
impl Reader for Tapped<Box<dyn Journal>> {
    async fn next(&mut self) -> Result<Option<Vec<Commit>>> {
        self.1.next().await
    }

    async fn events(&mut self, at: &[Position]) -> Result<Vec<Bytes>> {
        self.1.events(at).await
    }
}

#[async_trait]
impl Journal for Tapped<Box<dyn Journal>> {
    async fn append(&mut self, at: Timestamp, events: &[Bytes]) -> Result<()> {
        self.0.pass(Point::Append).await?;
        self.1.append(at, events).await?;
        self.0.pass(Point::Appended).await
    }

    async fn mail(&mut self) -> Result<Vec<Mail>> {
        self.1.mail().await
    }

    async fn remove_mail(&mut self, keys: &[String]) -> Result<()> {
        self.0.pass(Point::RemoveMail).await?;
        self.1.remove_mail(keys).await
    }

    async fn release(self: Box<Self>, rest: Rest) -> Result<()> {
        self.0.pass(Point::Release).await?;
        self.1.release(rest).await
    }

    async fn delete(self: Box<Self>) -> Result<bool> {
        self.0.pass(Point::Delete).await?;
        self.1.delete().await
    }
}
