//! One configured server, through its starts, failures and changes of tools.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::changed::refuse_changed_files;
use super::config::ServerConfig;
use super::connection::{Connection, START_TIMEOUT, Site};
use super::error::McpError;
use super::listing::Listing;
use crate::Tools;
use crate::error::{Error, Result};
use crate::fixed_by::FixedBy;
use crate::process::Holder;

/// A failed start is remembered for this many times what it took, so that a broken server takes
/// only a small part of anybody's time.
const RETRY_FACTOR: u32 = 10;
const LONGEST_RETRY_DELAY: Duration = Duration::from_secs(300);
/// An HTTP server that fails sooner than this may just be restarting, and is cheap to ask again.
const QUICK_FAILURE: Duration = Duration::from_secs(2);
/// How long a run waits for a new list before it makes do with the last.
const RELIST_TIMEOUT: Duration = Duration::from_secs(5);
/// How long the last list then stands.
const RELIST_DELAY: Duration = Duration::from_secs(60);
const SHORTAGE_TRIES: u32 = 30;
const SHORTAGE_PAUSE: Duration = Duration::from_secs(2);

pub(super) struct Server {
    pub(super) name: String,
    entry: Result<Arc<ServerConfig>, Arc<Error>>,
    /// Where it runs, unless that is the workspace.
    worktree: Option<Site>,
    state: Mutex<State>,
    shut_down: CancellationToken,
}

#[derive(Default)]
struct State {
    connection: Option<Arc<Connection>>,
    /// It outlives the connection, so that an agent can try a server that is down again.
    listing: Arc<Listing>,
    /// Whoever asked by this time may have `listing`.
    fresh_until: Option<Instant>,
    failure: Option<Failure>,
}

struct Failure {
    error: Arc<Error>,
    /// Whoever asked by this time is given `error`, with no new try.
    until: Instant,
}

impl Server {
    pub(super) fn shared(name: String, entry: Result<ServerConfig>) -> Self {
        Self {
            name,
            entry: entry.map(Arc::new).map_err(Arc::new),
            worktree: None,
            state: Mutex::default(),
            shut_down: CancellationToken::new(),
        }
    }

    /// The same server, to be started in another folder. Shutting this one down ends that too.
    pub(super) fn copy_in(&self, folder: PathBuf, holder: Holder) -> Self {
        Self {
            name: self.name.clone(),
            entry: self.entry.clone(),
            worktree: Some(Site { folder, holder }),
            state: Mutex::default(),
            shut_down: self.shut_down.child_token(),
        }
    }

    pub(super) fn entry(&self) -> Option<&ServerConfig> {
        self.entry.as_deref().ok()
    }

    pub(super) fn mistake(&self) -> Option<String> {
        let cause = Error::Remembered(self.entry.as_ref().err()?.clone());
        Some(self.unavailable(cause).to_string())
    }

    fn unavailable(&self, cause: Error) -> Error {
        McpError::Unavailable { server: self.name.clone(), cause: cause.into() }.into()
    }

    /// The connection, made anew if the server has gone, and the tools that it last listed.
    pub(super) async fn connect(&self, tools: &Tools) -> Result<(Arc<Connection>, Arc<Listing>)> {
        let asked = Instant::now();
        let mut state = self.state.lock().await;
        let connection = self.ensure_connected(tools, &mut state, asked).await?;
        Ok((connection, state.listing.clone()))
    }

    /// The same for a call. A call is never sent twice, so a forgotten session is found out first.
    pub(super) async fn connect_for_call(
        &self,
        tools: &Tools,
    ) -> Result<(Arc<Connection>, Arc<Listing>)> {
        let (connection, _) = self.connect(tools).await?;
        connection.probe().await;
        self.connect(tools).await
    }

    /// Its tools as they are now or, if it does not say, as they last were.
    ///
    /// The server is asked each time, because many announce no change, or only to some clients.
    /// Those who wait here together share one answer.
    pub(super) async fn listing(&self, tools: &Tools) -> Arc<Listing> {
        let asked = Instant::now();
        let mut state = self.state.lock().await;
        if let Some(connection) = state.connection.clone().filter(|it| it.is_alive()) {
            let was_called = connection.take_was_called();
            if was_called || state.fresh_until.is_none_or(|until| until < asked) {
                let listed = timeout(RELIST_TIMEOUT, self.list(&connection, &mut state)).await;
                if !matches!(listed, Ok(Ok(()))) {
                    state.fresh_until = Some(Instant::now() + RELIST_DELAY);
                    connection.probe().await;
                }
            }
        }
        let mut connected = self.ensure_connected(tools, &mut state, asked).await;
        // A run might never be offered its tools again, so a shortage is waited out here.
        for _ in 0..SHORTAGE_TRIES {
            if !connected.as_ref().is_err_and(Error::is_transient) {
                break;
            }
            drop(state);
            tokio::time::sleep(SHORTAGE_PAUSE).await;
            state = self.state.lock().await;
            connected = self.ensure_connected(tools, &mut state, Instant::now()).await;
        }
        state.listing.clone()
    }

    async fn list(&self, connection: &Connection, state: &mut State) -> Result<(), McpError> {
        let began = Instant::now();
        let (declared, lifetime) = connection.list_tools().await?;
        if !state.listing.is_made_from(&declared) {
            state.listing = Arc::new(Listing::new(&self.name, declared));
        }
        state.fresh_until = began.checked_add(lifetime);
        Ok(())
    }

    async fn ensure_connected(
        &self,
        tools: &Tools,
        state: &mut State,
        asked: Instant,
    ) -> Result<Arc<Connection>> {
        if let Some(connection) = state.connection.as_ref().filter(|it| it.is_alive()) {
            return Ok(connection.clone());
        }
        state.connection = None;
        if let Some(failure) = state.failure.as_ref().filter(|it| asked <= it.until) {
            return Err(Error::Remembered(failure.error.clone()));
        }
        let began = Instant::now();
        let opened = self.shut_down.run_until_cancelled(self.open(tools, state)).await;
        match opened.unwrap_or_else(|| Err(McpError::ShutDown.into())) {
            Ok(connection) => {
                state.failure = None;
                Ok(state.connection.insert(Arc::new(connection)).clone())
            }
            Err(cause) => Err(self.remember(cause, began.elapsed(), state)),
        }
    }

    async fn open(&self, tools: &Tools, state: &mut State) -> Result<Connection> {
        let entry = self.entry.as_ref().map_err(|fault| Error::Remembered(fault.clone()))?;
        if let Some(site) = &self.worktree {
            refuse_changed_files(entry, &site.folder, tools.0.root.path()).await?;
        }
        let site = self.worktree.clone().unwrap_or_else(|| Site {
            folder: tools.0.root.path().to_owned(),
            holder: Holder::unattached(),
        });
        let connection = Connection::open(tools, entry, &site).await?;
        let listed = timeout(START_TIMEOUT, self.list(&connection, state)).await;
        match listed.unwrap_or(Err(McpError::Silent(START_TIMEOUT))) {
            Ok(()) => Ok(connection),
            Err(cause) => Err(connection.abandon(cause).await.into()),
        }
    }

    fn remember(&self, cause: Error, took: Duration, state: &mut State) -> Error {
        let error = Arc::new(self.unavailable(cause));
        // A copy in a worktree has the shared server to fall back on, with a warning of its own.
        if self.worktree.is_none() && state.failure.is_none() {
            tracing::warn!("{error}");
        }
        let is_http = self.entry().is_some_and(|entry| !entry.is_stdio());
        // Trouble with this machine says nothing about the server.
        let delay = if error.fixed_by() != FixedBy::Model || (is_http && took < QUICK_FAILURE) {
            Duration::ZERO
        } else {
            (took * RETRY_FACTOR).min(LONGEST_RETRY_DELAY)
        };
        state.failure = Some(Failure { error: error.clone(), until: Instant::now() + delay });
        Error::Remembered(error)
    }

    pub(super) async fn shutdown(&self) {
        self.shut_down.cancel();
        let connection = self.state.lock().await.connection.take();
        if let Some(connection) = connection {
            connection.close().await;
        }
    }
}
