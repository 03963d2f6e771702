//! One process of an agent.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use homing_acp::{
    AgentInfo, Client, Error, Habits, PermissionRequest, ToolServer, Trouble, TroubleKind,
};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::AcpHost;
use super::meter::Meter;
use crate::connect::{Connection, Invocation};
use crate::definitions::Definition;
use crate::model::ToolCall;
use crate::runner::clip::clip;
use crate::tool::{Caller, ToolError, ToolSpec};
use crate::variables;

/// How long an agent has to save its session and exit, once its input is closed.
const EXIT_TIME: Duration = Duration::from_secs(3);

/// No socket's name is used twice, so that nothing of an earlier process can reach a later one's.
static SOCKETS: AtomicU32 = AtomicU32::new(0);

/// A turn in progress.
#[derive(Default)]
pub(super) struct Turn {
    /// What the agent has said since the last entry.
    pub(super) text: String,
    pub(super) meter: Meter,
    /// Calls of our tools that are made when the turn has ended.
    pub(super) deferred: Vec<ToolCall>,
    /// The request that a person has to decide.
    pub(super) parked: Option<PermissionRequest>,
    /// Whether we have cancelled it. How it then ends says nothing of the work.
    pub(super) is_interrupted: bool,
    /// When it was asked to end, or cancelled.
    pub(super) ending_since: Option<Instant>,
}

/// Dropping it ends the process, with all that it has started.
pub(super) struct Agent {
    /// What it is called in messages.
    pub(super) name: String,
    pub(super) habits: &'static Habits,
    pub(super) info: AgentInfo,
    pub(super) client: Client,
    pub(super) server: Option<ToolServer>,
    pub(super) folder: PathBuf,
    /// The prompts that it has replayed, and the markers of those that it has been sent since.
    pub(super) prompts: String,
    pub(super) turn: Turn,
    socket: PathBuf,
    stop: oneshot::Sender<()>,
    ended: JoinHandle<String>,
}

impl Agent {
    /// Starts it and shakes hands. Whatever an earlier process of the session left is ended first.
    pub(super) async fn start(
        host: &AcpHost,
        caller: &Caller,
        definition: &Definition,
    ) -> Result<Self, ToolError> {
        let argv = definition.kind.argv().unwrap_or_default();
        let agent = Self::launch(host, caller, definition, host.habits(argv)).await?;
        match Habits::of_name(&agent.info.name) {
            // It is behind a script of the user's, and so was started without its settings.
            Some(habits) if !std::ptr::eq(habits, agent.habits) => {
                host.learn(argv, habits);
                agent.close().await;
                Self::launch(host, caller, definition, habits).await
            }
            _ => Ok(agent),
        }
    }

    async fn launch(
        host: &AcpHost,
        caller: &Caller,
        definition: &Definition,
        habits: &'static Habits,
    ) -> Result<Self, ToolError> {
        let site = host.connector.clear_site(caller).await?;
        let permit = host.permit().await;
        let socket = site.private.join(SOCKETS.fetch_add(1, Ordering::Relaxed).to_string());
        let inherited = |name: &str| std::env::var(name).ok();
        let own = |name: &str| match definition.env.get(name) {
            // One that cannot be expanded is reported when the program is started.
            Some(text) => variables::expand(text, inherited).ok(),
            None => inherited(name),
        };
        let env = habits.environment(own, &socket);
        let mut env = env.map_err(|error| ToolError::Model(error.to_string()))?;
        env.push(("HOMING_SESSION".to_owned(), caller.session.to_string()));
        let argv = definition.kind.argv().unwrap_or_default();
        let invocation = Invocation { argv, configured: &definition.env, env };
        let Connection { input, output, stop, ended } =
            host.connector.connect(caller, invocation).await?;
        let ended = tokio::spawn(async move {
            let _permit = permit;
            ended.await.unwrap_or_default()
        });
        let mut agent = Self {
            name: match habits.asks_first {
                true => habits.title.to_owned(),
                false => format!("`{}`", argv.join(" ")),
            },
            habits,
            info: AgentInfo::default(),
            client: Client::new(habits, input, output, host.config.stall_timeout),
            server: None,
            folder: site.folder,
            prompts: String::new(),
            turn: Turn::default(),
            socket,
            stop,
            ended,
        };
        match agent.client.initialize().await {
            Ok(info) => Ok(Self { info, ..agent }),
            Err(error) => Err(agent.abandon(error).await),
        }
    }

    /// Offers it these tools. With none, the server still hides any of the user's with its name,
    /// whose calls would otherwise count as approved.
    pub(super) fn serve(&mut self, tools: &[ToolSpec]) -> Result<(), ToolError> {
        let tools = tools.iter().map(|it| (&*it.name, &*it.description, &it.parameters));
        let server = ToolServer::start(&self.socket, tools).map_err(|error| {
            ToolError::NeedsOperator(format!(
                "cannot listen on {}: {error}; if that path is too long for a socket, set \
                 XDG_STATE_HOME to a shorter one",
                self.socket.display()
            ))
        })?;
        self.server = Some(server);
        Ok(())
    }

    pub(super) async fn new_session(&mut self) -> Result<(), Error> {
        self.client.new_session(&self.folder, &self.socket).await?;
        self.client.set_mode().await
    }

    pub(super) async fn load_session(&mut self, id: &str) -> Result<(), Error> {
        self.prompts = self.client.load_session(id, &self.folder, &self.socket).await?;
        Ok(())
    }

    pub(super) fn prompt(&mut self, marker: &str, text: &str) {
        self.prompts.push_str(marker);
        self.turn = Turn::default();
        // The marker comes first, so that a text that starts with `/` is not taken for a command.
        self.client.prompt(&format!("<homing:prompt id=\"{marker}\"/>\n\n{text}"));
    }

    pub(super) fn is_running(&self) -> bool {
        !self.ended.is_finished() && !self.client.is_closed()
    }

    /// Asks it to exit, ends whatever is left, and says how it ended.
    pub(super) async fn close(self) -> String {
        let Self { client, server, stop, mut ended, .. } = self;
        drop((client, server));
        if let Ok(how) = tokio::time::timeout(EXIT_TIME, &mut ended).await {
            return how.unwrap_or_default();
        }
        drop(stop);
        ended.await.unwrap_or_default()
    }

    /// Gives up on an agent that could not be set up.
    pub(super) async fn abandon(self, error: Error) -> ToolError {
        let name = self.name.clone();
        let how = self.close().await;
        match error {
            Error::Closed => ToolError::Model(format!("before it took a prompt, {name} {how}")),
            Error::Silent(_) => ToolError::Transient(format!("{name} did not start: {error}")),
            Error::Refused(trouble) => explain(&name, &trouble),
            error => ToolError::Model(format!("{name} cannot be used: {error}")),
        }
    }
}

pub(super) fn explain(agent: &str, trouble: &Trouble) -> ToolError {
    let message = clip(&trouble.message, 3 << 10);
    match trouble.kind {
        TroubleKind::Passing => ToolError::Transient(format!("{agent} has to wait: {message}")),
        TroubleKind::Account => ToolError::NeedsOperator(format!(
            "{agent} cannot use its account; log in with its own command, or name its key in \
             `env`, and resume: {message}"
        )),
        TroubleKind::Failure => ToolError::Model(format!("{agent} failed: {message}")),
    }
}
