//! The tools as one run holds them.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use homing_agent::tool::{
    CallResult, Folder, Invocation, Prepared, Tool, ToolError, Workbench, parse_arguments,
};
use homing_domain::SessionId;
use serde_json::Value;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use crate::built_in::{BuiltIn, PreparedCall};
use crate::error::{Context, Result, blocking, for_model, lock};
use crate::files::{Change, Content, EditFile, Glob, Grep, Guard, ReadFile, Reader, WriteFile};
use crate::program::Place;
use crate::shell::Shell;
use crate::workspace::checkpoint::Log;
use crate::workspace::claims::Claimant;
use crate::workspace::seen::{Seen, Shown};
use crate::workspace::worktree::{MergeChild, record_write};
use crate::{Tools, Writer, command};

#[derive(Debug, thiserror::Error)]
enum CallError {
    #[error("there is no tool named {0}")]
    UnknownTool(String),
    #[error("`path` must be a string")]
    PathIsNotText,
    #[error(
        "{} is being edited by {}: leave that file to it, or try again when it has finished",
        .0.display(), .1
    )]
    Claimed(PathBuf, SessionId),
}

/// The built-in tools, each of which has its arm in `Bench::dispatch`.
pub(crate) fn built_in_tools() -> Vec<Tool> {
    vec![
        ReadFile::tool(),
        Glob::tool(),
        Grep::tool(),
        WriteFile::tool(),
        EditFile::tool(),
        Shell::tool(),
    ]
}

pub(crate) struct Bench(Arc<Run>);

/// An edit under way keeps it alive, and with it the claims and the workspace lock.
struct Run {
    tools: Tools,
    place: Place,
    claimant: Arc<Claimant>,
    seen: Seen,
    writer: OnceCell<Writer>,
    /// Claims keep other runs away; this orders the run's own edits.
    editing: Mutex<()>,
}

/// What a change would make of a file as it is now.
struct Draft {
    before: Option<Content>,
    after: Vec<u8>,
    report: String,
}

#[async_trait]
impl Workbench for Bench {
    fn folder(&self) -> &dyn Folder {
        &*self.0.place.root
    }

    async fn prepare(&self, invocation: Invocation<'_>) -> PreparedCall {
        let Invocation { tool, arguments, turn, paths } = invocation;
        let Run { tools, place, .. } = &*self.0;
        tools.check_place(place)?;
        let guard = Arc::new(Guard::new(place.root.clone(), paths));
        if !guard.has_rules() {
            return self.dispatch(tool, arguments, turn, guard).await;
        }
        let path = match &arguments["path"] {
            Value::String(path) => path.clone(),
            Value::Null => String::new(),
            _ => return Err(for_model(CallError::PathIsNotText)),
        };
        guard.clone().check_async(path.clone()).await?;
        let call = self.dispatch(tool, arguments, turn, guard.clone()).await?;
        Ok(Prepared::new(async move {
            // Again, since a link may have changed while the call's start was committed.
            guard.check_async(path).await?;
            call.start().await
        }))
    }
}

impl Bench {
    pub(crate) fn new(tools: Tools, place: Place) -> Self {
        let claimant = Claimant::new(tools.0.claims.clone(), &place.caller);
        let seen = Seen::of(&tools, &place.caller);
        Self(Arc::new(Run {
            tools,
            place,
            claimant,
            seen,
            writer: OnceCell::new(),
            editing: Mutex::new(()),
        }))
    }

    async fn dispatch(
        &self,
        tool: &str,
        arguments: Value,
        turn: u64,
        guard: Arc<Guard>,
    ) -> PreparedCall {
        let Run { tools, place, .. } = &*self.0;
        match tool {
            ReadFile::NAME => self.read_file(arguments),
            Glob::NAME => self.read::<Glob>(arguments, guard),
            Grep::NAME => self.read::<Grep>(arguments, guard),
            WriteFile::NAME => self.change::<WriteFile>(turn, arguments).await,
            EditFile::NAME => self.change::<EditFile>(turn, arguments).await,
            Shell::NAME => {
                let shell: Shell = parse_arguments(arguments)?;
                self.will_write(turn, Some(tool)).await?;
                shell.prepare(tools, place).await
            }
            _ if let Some(config) = tools.0.config.tools.get(tool) => {
                if !config.read_only {
                    self.will_write(turn, Some(tool)).await?;
                }
                command::prepare(tools, place, tool, config, &arguments).await
            }
            MergeChild::NAME => {
                let merge: MergeChild = parse_arguments(arguments)?;
                self.will_write(turn, Some(tool)).await?;
                Ok(Prepared::new(merge.run(tools.clone(), place.caller.clone())))
            }
            #[cfg(feature = "mcp")]
            _ if let Some(call) = tools.0.mcp.find(tools, place, tool).await? => {
                self.will_write(turn, Some(tool)).await?;
                Ok(Prepared::new(call.run(arguments)))
            }
            _ => Err(for_model(CallError::UnknownTool(tool.to_owned()))),
        }
    }

    fn read<R: Reader>(&self, arguments: Value, guard: Arc<Guard>) -> PreparedCall {
        let reader: R = parse_arguments(arguments)?;
        Ok(Prepared::new(async move {
            let abandoned = CancellationToken::new();
            let _cancel_on_drop = abandoned.clone().drop_guard();
            blocking(move || reader.read(&guard, &abandoned)).await
        }))
    }

    fn read_file(&self, arguments: Value) -> PreparedCall {
        let reader: ReadFile = parse_arguments(arguments)?;
        let run = self.0.clone();
        Ok(Prepared::new(async move {
            let abandoned = CancellationToken::new();
            let _guard = abandoned.clone().drop_guard();
            let root = run.place.root.clone();
            let (page, shown) = blocking(move || reader.read(&root, &abandoned)).await?;
            let Some(shown) = shown else { return Ok(page) };
            match run.record_read(shown).await {
                Ok(()) => {}
                Err(error) if error.is_transient() => return Err(error.into()),
                // Reading needs no state folder, and without one nothing can be written.
                Err(error) => tracing::debug!(%error, "a read was not recorded"),
            }
            Ok(page)
        }))
    }

    async fn change<C: Change>(&self, turn: u64, arguments: Value) -> PreparedCall {
        let change: C = parse_arguments(arguments)?;
        self.will_write(turn, None).await?;
        let run = self.0.clone();
        let change = blocking(move || match run.save_contents(&change) {
            // The change itself says what is wrong with it, and may by then be right.
            Ok(()) | Err(ToolError::Model(_)) => Ok(change),
            Err(error) => Err(error),
        })
        .await?;
        let run = self.0.clone();
        Ok(Prepared::new(blocking(move || run.change(turn, &change))))
    }

    /// Prepares for a call with side effects. `unrecorded` names one that checkpoints cannot follow.
    async fn will_write(&self, turn: u64, unrecorded: Option<&str>) -> Result<()> {
        let Run { tools, place: Place { caller, .. }, writer, .. } = &*self.0;
        let what = if caller.worktree.is_some() {
            Some(crate::USED_WORKTREE)
        } else {
            writer.get_or_try_init(|| tools.register_writer()).await?;
            unrecorded
        };
        tools.record_store(caller).await?;
        let Some(what) = what.map(str::to_owned) else { return Ok(()) };
        let log = Log::of(tools, &caller.incarnation);
        let session = caller.session.clone();
        blocking(move || log.unrecorded(session, turn, what)).await
    }
}

impl Run {
    fn locate(&self, change: &impl Change) -> Result<PathBuf> {
        self.place.root.locate_writable(change.path(), self.place.caller.write_paths.as_deref())
    }

    async fn record_read(self: Arc<Self>, shown: Shown) -> Result<()> {
        if self.place.caller.write_paths.as_ref().is_some_and(Vec::is_empty) {
            return Ok(());
        }
        self.tools.record_store(&self.place.caller).await?;
        blocking(move || self.seen.record_read(shown)).await
    }

    fn draft<C: Change>(&self, path: &Path, change: &C) -> Result<Draft, ToolError> {
        let before = self.place.root.content(path).cannot("change", path)?;
        let (after, report) = change.apply(before.as_ref().map(|it| &it.bytes[..]))?;
        if C::OVERWRITES
            && let Some(before) = &before
        {
            self.seen.check_overwrite(path, &before.bytes, &after)?;
        }
        Ok(Draft { before, after, report })
    }

    /// Edits in a worktree have no checkpoints, since its branch has them.
    fn log(&self) -> Option<Log> {
        let caller = &self.place.caller;
        caller.worktree.is_none().then(|| Log::of(&self.tools, &caller.incarnation))
    }

    /// Takes the room that the change's checkpoint needs, while the call can still wait for it.
    fn save_contents(&self, change: &impl Change) -> Result<(), ToolError> {
        let draft = self.draft(&self.locate(change)?, change)?;
        let Some(log) = self.log() else { return Ok(()) };
        if let Some(before) = &draft.before {
            log.keep(&before.bytes)?;
        }
        log.keep(&draft.after)?;
        Ok(())
    }

    fn change(&self, turn: u64, change: &impl Change) -> CallResult {
        let _editing = lock(&self.editing);
        let path = self.locate(change)?;
        let absolute = self.place.root.path().join(&path);
        let claimed = self.claimant.claim(&absolute);
        let is_new_claim =
            claimed.map_err(|holder| for_model(CallError::Claimed(path.clone(), holder)))?;
        let written = self.write(turn, &path, change);
        if written.is_err() && is_new_claim {
            self.claimant.release(&absolute);
        }
        written
    }

    fn write<C: Change>(&self, turn: u64, path: &Path, change: &C) -> CallResult {
        let Place { caller, root, .. } = &self.place;
        // The file is read again, as someone may have saved it since the call was prepared.
        let Draft { before, after, mut report } = self.draft(path, change)?;
        let staged = self.tools.0.processes.stage(&self.place.holder(), &root.path().join(path))?;
        let losses = match self.log() {
            Some(log) => log.edit(
                (&caller.session, turn),
                root,
                path,
                &staged.name,
                before.as_ref(),
                &after,
            )?,
            None => {
                record_write(&self.place, path)?;
                root.replace(path, &staged.name, &after).cannot("write", path)?
            }
        };
        if let Some(losses) = losses.sentence() {
            report.extend([" ", &losses]);
        }
        let had_changed = match before {
            Some(before) if !C::OVERWRITES => self.seen.record_edit(path, &before.bytes, &after),
            _ => self.seen.record_overwrite(path, &after).map(|()| false),
        };
        match had_changed {
            Ok(true) => {
                report.push_str(" It has other changes that you have not seen: read it again.")
            }
            Ok(false) => {}
            // The write is made. At worst the model is asked to read the file before the next.
            Err(error) => tracing::debug!(%error, "a write was not recorded as seen"),
        }
        Ok(report)
    }
}
