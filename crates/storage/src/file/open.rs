//! The asynchronous face of a cursor or an owner: one trip to a blocking thread for each call.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use bytes::Bytes;
use homing_domain::Timestamp;

use super::cursor::Cursor;
use super::folder::Folder;
use super::mail;
use super::owner::Owner;
use crate::format::BATCH;
use crate::{Bookmark, Commit, Journal, Mail, Position, Reader, Rest, Result, StoreError, lock};

pub(super) struct Open<S> {
    folder: Folder,
    /// Shared with the blocking thread, so that a lock outlasts a write whose caller has gone.
    state: Arc<Mutex<Option<S>>>,
}

impl<S: Send + 'static> Open<S> {
    pub(super) fn new(folder: &Folder, state: S) -> Self {
        Self { folder: folder.clone(), state: Arc::new(Mutex::new(Some(state))) }
    }

    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut S) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let state = self.state.clone();
        self.folder.run(move |_| work(lock(&state).as_mut().ok_or_else(given_up)?)).await
    }

    async fn finish<T: Send + 'static>(
        self,
        work: impl FnOnce(S) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let Self { folder, state } = self;
        folder.run(move |_| work(lock(&state).take().ok_or_else(given_up)?)).await
    }
}

fn given_up() -> StoreError {
    StoreError::Refused("a call on a journal that was given up".into())
}

/// What differs between reading as a follower and as the owner.
pub(super) trait Source: Send + 'static {
    fn cursor(&mut self) -> &mut Cursor;

    /// Whether it is known, without the disk, that nothing is left to read.
    fn is_exhausted(&self) -> bool;

    /// Makes more commits ready. `false` if the journal is gone.
    fn advance(&mut self) -> Result<bool>;
}

impl Source for Cursor {
    fn cursor(&mut self) -> &mut Cursor {
        self
    }

    fn is_exhausted(&self) -> bool {
        false
    }

    fn advance(&mut self) -> Result<bool> {
        let is_there = self.poll(BATCH)?;
        if !is_there {
            self.folder.check_present()?;
        }
        Ok(is_there)
    }
}

impl Source for Owner {
    fn cursor(&mut self) -> &mut Cursor {
        &mut self.cursor
    }

    fn is_exhausted(&self) -> bool {
        self.is_at_end()
    }

    fn advance(&mut self) -> Result<bool> {
        self.read().map(|()| true)
    }
}

#[async_trait]
impl<S: Source> Reader for Open<S> {
    async fn next(&mut self) -> Result<Option<Vec<Commit>>> {
        let is_known = |source: &mut S| source.is_exhausted() || !source.cursor().ready.is_empty();
        let known =
            self.state.try_lock().is_ok_and(|mut state| state.as_mut().is_some_and(is_known));
        if !known && !self.with(move |source| Ok(is_known(source) || source.advance()?)).await? {
            return Ok(None);
        }
        // Commits wait in the cursor until here, which is what makes this cancel safe.
        Ok(lock(&self.state).as_mut().map(|source| std::mem::take(&mut source.cursor().ready)))
    }

    async fn events(&mut self, at: &[Position]) -> Result<Vec<Bytes>> {
        if at.is_empty() {
            return Ok(Vec::new());
        }
        let at = at.to_vec();
        self.with(move |source| source.cursor().events(&at)).await
    }

    fn bookmark(&self) -> Option<Bookmark> {
        lock(&self.state).as_mut()?.cursor().place_reached().map(Bookmark::new)
    }
}

#[async_trait]
impl Journal for Open<Owner> {
    async fn append(&mut self, at: Timestamp, events: &[Bytes]) -> Result<()> {
        let events = events.to_vec();
        self.with(move |owner| owner.append(at, &events)).await
    }

    async fn mail(&mut self) -> Result<Vec<Mail>> {
        self.with(|owner| mail::read(&owner.cursor.folder, &owner.cursor.tree)).await
    }

    async fn remove_mail(&mut self, keys: &[String]) -> Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        let keys = keys.to_vec();
        self.with(move |owner| mail::remove(&owner.cursor.folder, &owner.cursor.tree, &keys)).await
    }

    async fn release(self: Box<Self>, rest: Rest) -> Result<()> {
        self.finish(move |owner| owner.release(rest)).await
    }

    async fn delete(self: Box<Self>) -> Result<bool> {
        self.finish(Owner::delete).await
    }
}
