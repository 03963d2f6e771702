//! Opening a runtime.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use homing_domain::{Json, Limits, Timestamp};
use homing_storage::SessionStore;
use serde_json::Value;
use tokio::sync::{Notify, Semaphore, watch};

use crate::any_runner::AnyRunner;
use crate::changes::Changes;
use crate::clock::Clock;
use crate::labels::{CodeHook, YieldHook};
use crate::limits::{LimitSource, LimitsHook};
use crate::scheduler::{Policy, Scheduler};
use crate::shared::Shared;
use crate::slots::Slots;
use crate::{Agent, Homing, Labels, Result, Runner, dispatch, progress};

/// Each tree that is being worked on holds a descriptor, and 1,024 is the usual limit.
const DEFAULT_MAX_TREES: u32 = 256;

/// The settings of a [`Homing`]. Begin with [`Homing::builder`].
#[must_use]
pub struct Builder {
    runner: Arc<dyn AnyRunner>,
    limits: Limits,
    limits_hook: Option<LimitsHook>,
    yield_hook: Option<YieldHook>,
    code_hook: Option<CodeHook>,
    scope: String,
    labels: BTreeMap<String, Json>,
    adopt: bool,
    max_trees: u32,
    start_time: Option<Timestamp>,
}

impl Builder {
    pub(crate) fn new(runner: impl Runner) -> Self {
        Self {
            runner: Arc::new(runner),
            limits: Limits::default(),
            limits_hook: None,
            yield_hook: None,
            code_hook: None,
            scope: String::new(),
            labels: BTreeMap::new(),
            adopt: true,
            max_trees: DEFAULT_MAX_TREES,
            start_time: None,
        }
    }

    /// Sets the limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Fits a copy of the limits to each tree, by its labels. The tree's stored limits still replace
    /// the result, and `max_running` becomes a bound on the tree within the process's slots.
    /// `max_writers` and `max_outcome_bytes` stay the process's.
    ///
    /// The tree's owner calls it when it takes the tree and when labels change, so it must be quick.
    #[doc(hidden)]
    pub fn derive_limits(
        self,
        hook: impl Fn(Labels<'_>, &mut Limits) + Send + Sync + 'static,
    ) -> Self {
        Self { limits_hook: Some(Arc::new(hook)), ..self }
    }

    /// Picks, by their labels, the trees that another process is better set up for. When one gets
    /// work, this runtime gives others ten seconds to take it, unless it gave the command itself.
    #[doc(hidden)]
    pub fn yield_trees(self, hook: impl Fn(Labels<'_>) -> bool + Send + Sync + 'static) -> Self {
        Self { yield_hook: Some(Arc::new(hook)), ..self }
    }

    /// Picks, by their labels and the agents that may still run, the trees whose code this process
    /// lacks. The hook says what such a tree waits for. It is never run here.
    #[doc(hidden)]
    pub fn find_missing_code(
        self,
        hook: impl Fn(Labels<'_>, &[Agent]) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        Self { code_hook: Some(Arc::new(hook)), ..self }
    }

    /// Says whose work this runtime does, such as a workspace's path. Programs with different
    /// runners can share a store, since each runs only the trees started under its own scope.
    pub fn scope(self, scope: impl Into<String>) -> Self {
        Self { scope: scope.into(), ..self }
    }

    /// Gives every tree that this runtime starts a label, which runs can read.
    pub fn label(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.labels.insert(name.into(), Json::from(&value.into()));
        self
    }

    /// Whether to run every unfinished tree of the scope, including those that other processes
    /// leave. That is the default. Without it, only trees that a caller starts or awaits are run.
    pub fn adopt(self, adopt: bool) -> Self {
        Self { adopt, ..self }
    }

    /// The most trees to work on at once: 256 by default. Others wait their turn in the store,
    /// where another process may take them. With 0, commands are committed and nothing is run.
    pub fn max_trees(self, max_trees: u32) -> Self {
        Self { max_trees, ..self }
    }

    /// For tests: makes it `now`, and has time follow tokio's clock, which can be paused.
    pub fn start_time(self, now: Timestamp) -> Self {
        Self { start_time: Some(now), ..self }
    }

    /// Opens the runtime on a store. Unfinished trees are continued in the background.
    pub async fn open(self, store: impl SessionStore) -> Result<Homing> {
        let store = store.backend();
        let hints = store.watch().await?;
        let policy =
            if store.is_remote() { Policy::leased(self.adopt) } else { Policy::local(self.adopt) };
        let shared = Arc::new(Shared {
            store,
            runner: self.runner,
            slots: Slots::new(&self.limits),
            limit_source: LimitSource { process: self.limits.clone(), hook: self.limits_hook },
            limits: self.limits,
            yield_hook: self.yield_hook,
            code_hook: self.code_hook,
            commit_hook: std::sync::OnceLock::new(),
            scope: self.scope,
            labels: self.labels,
            policy,
            clock: self
                .start_time
                .map_or(Clock::System, |at| Clock::Tokio(at, tokio::time::Instant::now())),
            capacity: Arc::new(Semaphore::new(self.max_trees.min(1 << 24) as usize)),
            progress: progress::channel(),
            signals: Arc::default(),
            tree_cache: Arc::default(),
            stopping: watch::Sender::new(false),
            has_crashed: AtomicBool::new(false),
            stops: Changes::default(),
            wake_dispatcher: Notify::new(),
            became_idle: Notify::new(),
            scheduler: Mutex::new(Scheduler::new(policy)),
        });
        tokio::spawn(dispatch::dispatch(shared.clone(), hints, shared.stopping.subscribe()));
        Ok(Homing::new(shared))
    }
}

impl std::fmt::Debug for Builder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Builder").field("scope", &self.scope).finish_non_exhaustive()
    }
}
