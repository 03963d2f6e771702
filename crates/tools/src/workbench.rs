//! The tools as one run holds them.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use homing_agent::tool::{CallResult, Invocation, Prepared, ToolError, Workbench};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use crate::error::{Context, blocking, lock};
use crate::files::edit::{Change, Edit, Write};
use crate::files::{Root, read, search};
use crate::program::Place;
use crate::workspace::checkpoint::Log;
use crate::workspace::claims::Claimant;
use crate::{Tools, Writer, command, shell, text};

type Reader<A> = fn(&Root, A, &CancellationToken) -> Result<String, String>;

pub(crate) struct Bench(Arc<Run>);

/// An edit under way keeps it alive, and with it the claims and the workspace lock.
struct Run {
    tools: Tools,
    place: Place,
    claimant: Arc<Claimant>,
    writer: OnceCell<Writer>,
    /// Claims keep other runs away; this orders the run's own edits.
    editing: Mutex<()>,
}

impl Bench {
    pub(crate) fn new(tools: Tools, place: Place) -> Self {
        let claimant = Claimant::new(tools.0.claims.clone(), &place.caller);
        Self(Arc::new(Run {
            tools,
            place,
            claimant,
            writer: OnceCell::new(),
            editing: Mutex::new(()),
        }))
    }

    async fn read<A>(&self, arguments: Value, reader: Reader<A>) -> Result<String, String>
    where
        A: DeserializeOwned + Send + 'static,
    {
        let (root, arguments) = (self.0.place.root.clone(), text::arguments(arguments)?);
        let abandoned = CancellationToken::new();
        let _guard = abandoned.clone().drop_guard();
        blocking(move || reader(&root, arguments, &abandoned)).await
    }

    /// Prepares for a call with side effects. `unrecorded` names one that checkpoints cannot follow.
    async fn will_write(&self, turn: u64, unrecorded: Option<&str>) -> Result<(), String> {
        let Run { tools, place: Place { caller, .. }, writer, .. } = &*self.0;
        let what = if caller.worktree.is_some() {
            Some("a worktree, whose changes are on its branch")
        } else {
            writer
                .get_or_try_init(|| tools.register_writer())
                .await
                .map_err(|it| it.to_string())?;
            unrecorded
        };
        let Some(what) = what.map(str::to_owned) else { return Ok(()) };
        let (log, session) = (Log::of(tools, &caller.incarnation), caller.session.clone());
        blocking(move || log.unrecorded(session, turn, what)).await
    }

    async fn change(&self, turn: u64, change: impl Change) -> Result<String, String> {
        self.will_write(turn, None).await?;
        let run = self.0.clone();
        blocking(move || run.change(turn, &change)).await
    }

    #[cfg(feature = "mcp")]
    async fn other(&self, turn: u64, tool: &str, arguments: Value) -> Result<String, String> {
        let call = self.0.tools.0.mcp.find(&self.0.tools, tool).await?;
        self.will_write(turn, Some(tool)).await?;
        call.run(arguments).await
    }

    #[cfg(not(feature = "mcp"))]
    async fn other(&self, _: u64, tool: &str, _: Value) -> Result<String, String> {
        Err(format!("there is no tool named {tool}"))
    }
}

impl Run {
    fn change(&self, turn: u64, change: &impl Change) -> Result<String, String> {
        let Place { caller, root, .. } = &self.place;
        let _editing = lock(&self.editing);
        let path = root.locate_writable(change.path(), caller.write_paths.as_deref())?;
        let absolute = root.path().join(&path);
        let is_new_claim = self.claimant.claim(&absolute).map_err(|holder| {
            format!(
                "{} is being edited by {holder}: leave that file to it, or try again when it has finished",
                path.display()
            )
        })?;
        let write = || {
            let before = root.content(&path).cannot("change", &path)?;
            let (after, report) = change.apply(before.as_ref().map(|it| &it.bytes[..]))?;
            if caller.worktree.is_some() {
                root.replace(&path, &after, before.map(|it| it.mode)).cannot("write", &path)?;
            } else {
                let log = Log::of(&self.tools, &caller.incarnation);
                log.edit((&caller.session, turn), root, &path, before.as_ref(), &after)?;
            }
            Ok(report)
        };
        write().inspect_err(|_| {
            if is_new_claim {
                self.claimant.release(&absolute);
            }
        })
    }
}

#[async_trait]
impl Workbench for Bench {
    async fn prepare(&self, invocation: Invocation<'_>) -> Result<Prepared<CallResult>, ToolError> {
        let Invocation { tool, arguments, turn } = invocation;
        let bench = Self(self.0.clone());
        let tool = tool.to_owned();
        Ok(Prepared::new(async move {
            bench.run(Invocation { tool: &tool, arguments, turn }).await.map_err(ToolError::Model)
        }))
    }
}

impl Bench {
    async fn run(&self, invocation: Invocation<'_>) -> Result<String, String> {
        let Invocation { tool, arguments, turn } = invocation;
        let Run { tools, place, .. } = &*self.0;
        match tool {
            "read_file" => self.read(arguments, read::read_file).await,
            "glob" => self.read(arguments, search::glob).await,
            "grep" => self.read(arguments, search::grep).await,
            "write_file" => self.change(turn, text::arguments::<Write>(arguments)?).await,
            "edit_file" => self.change(turn, text::arguments::<Edit>(arguments)?).await,
            shell::NAME => {
                let arguments = text::arguments(arguments)?;
                self.will_write(turn, Some(tool)).await?;
                shell::call(tools, place, arguments).await
            }
            _ if let Some(config) = tools.0.config.tools.get(tool) => {
                if !config.read_only {
                    self.will_write(turn, Some(tool)).await?;
                }
                command::call(tools, place, tool, config, &arguments).await
            }
            _ => self.other(turn, tool, arguments).await,
        }
    }
}
