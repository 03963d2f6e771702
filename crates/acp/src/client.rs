//! One connection to an agent, with one session on it.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;
use tokio::time::{timeout, timeout_at};

use crate::rpc::{self, Message, Writer};
use crate::trouble::NOT_FOUND;
use crate::turn::Turn;
use crate::{Event, Habits, PermissionRequest, Trouble};

const VERSION: u64 = 1;

/// Why an agent gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Its output has ended.
    #[error("it closed the connection")]
    Closed,
    /// It has said nothing for this long.
    #[error("it was silent for {} s", .0.as_secs_f64())]
    Silent(Duration),
    /// It speaks this version alone.
    #[error("it speaks version {0} of the Agent Client Protocol, and Homing speaks {VERSION}")]
    Version(Value),
    /// Its answer to `session/new` is of no use.
    #[error("it gave its session no id")]
    NoSessionId,
    /// It has no session with the id that it was to load.
    #[error(transparent)]
    NoSuchSession(Trouble),
    /// It answered with another error.
    #[error(transparent)]
    Refused(Trouble),
}

/// What an agent says of itself.
#[derive(Clone, Debug, Default)]
pub struct AgentInfo {
    /// Its name, which may be empty.
    pub name: String,
    /// Its version, which may be empty.
    pub version: String,
    /// Whether another process of it can go on with a session.
    pub can_load: bool,
}

/// Dropping it closes the agent's input, which asks it to exit.
pub struct Client {
    habits: &'static Habits,
    writer: Writer,
    messages: mpsc::Receiver<Message>,
    /// How long the agent may be silent while a session is set up.
    patience: Duration,
    /// The id of the latest request. Only one is ever open.
    last_request: u64,
    session: String,
    turn: Turn,
}

impl Client {
    /// A client on an agent's standard input and output.
    pub fn new(
        habits: &'static Habits,
        input: impl AsyncWrite + Send + Unpin + 'static,
        output: impl AsyncRead + Send + Unpin + 'static,
        patience: Duration,
    ) -> Self {
        Self {
            habits,
            writer: Writer::new(input),
            messages: rpc::read(output),
            patience,
            last_request: 0,
            session: String::new(),
            turn: Turn::default(),
        }
    }

    /// The handshake. The agent is offered no files or terminals, and so uses its own.
    pub async fn initialize(&mut self) -> Result<AgentInfo, Error> {
        let params = json!({
            "protocolVersion": VERSION,
            "clientCapabilities": {},
            "clientInfo": {"name": "homing", "version": env!("CARGO_PKG_VERSION")},
        });
        let result = self.call("initialize", params, |_| {}).await?;
        if result["protocolVersion"] != VERSION {
            return Err(Error::Version(result["protocolVersion"].clone()));
        }
        let text = |key: &str| result["agentInfo"][key].as_str().unwrap_or_default().to_owned();
        let can_load = result["agentCapabilities"]["loadSession"] == true;
        Ok(AgentInfo { name: text("name"), version: text("version"), can_load })
    }

    /// The agent's id for the session. It is empty until there is one.
    pub fn session(&self) -> &str {
        &self.session
    }

    /// Whether the agent's output has ended.
    pub fn is_closed(&self) -> bool {
        self.messages.is_closed()
    }

    /// Starts a session in `folder`, with the MCP server that listens on `socket`.
    pub async fn new_session(&mut self, folder: &Path, socket: &Path) -> Result<(), Error> {
        let params = self.habits.session_params(folder, socket);
        let result = self.call("session/new", params, |_| {}).await?;
        let id = result["sessionId"].as_str().filter(|id| !id.is_empty());
        self.session = id.ok_or(Error::NoSessionId)?.to_owned();
        Ok(())
    }

    /// Goes on with a session, and gives the text of all the prompts that the agent replays.
    pub async fn load_session(
        &mut self,
        id: &str,
        folder: &Path,
        socket: &Path,
    ) -> Result<String, Error> {
        let mut params = self.habits.session_params(folder, socket);
        params["sessionId"] = id.into();
        let mut prompts = String::new();
        let collect = |update: &Value| {
            if update["sessionUpdate"] == "user_message_chunk" {
                prompts.push_str(update["content"]["text"].as_str().unwrap_or_default());
            }
        };
        match self.call("session/load", params, collect).await {
            Err(Error::Refused(trouble)) if self.is_no_such_session(&trouble) => {
                return Err(Error::NoSuchSession(trouble));
            }
            loaded => loaded?,
        };
        id.clone_into(&mut self.session);
        Ok(prompts)
    }

    fn is_no_such_session(&self, trouble: &Trouble) -> bool {
        trouble.code == NOT_FOUND
            || self.habits.no_such_session.is_some_and(|words| trouble.message.contains(words))
    }

    /// Puts the session in the mode in which the agent asks, if it has one.
    pub async fn set_mode(&mut self) -> Result<(), Error> {
        let Some(mode) = self.habits.mode else { return Ok(()) };
        let params = json!({"sessionId": self.session, "modeId": mode});
        self.call("session/set_mode", params, |_| {}).await.map(drop)
    }

    /// Begins a turn, which [`Client::next`] then follows to its end.
    pub fn prompt(&mut self, text: &str) {
        self.turn = Turn::default();
        let params = json!({"sessionId": self.session, "prompt": [{"type": "text", "text": text}]});
        self.send("session/prompt", params);
    }

    /// The turn's next event, or `None` if the agent has gone. Cancel safe.
    pub async fn next(&mut self) -> Option<Event> {
        if let Some(request) = self.turn.take_request() {
            return Some(Event::Permission(request.into()));
        }
        let message = match self.turn.request_due() {
            Some(due) => match timeout_at(due, self.messages.recv()).await {
                Ok(message) => message,
                Err(_) => return Some(Event::Alive),
            },
            None => self.messages.recv().await,
        };
        Some(match message? {
            Message::Notification { method, params }
                if method == "session/update" && params["sessionId"] == self.session =>
            {
                self.turn.update(self.habits, &params["update"])
            }
            Message::Request { id, method, params } if method == "session/request_permission" => {
                self.turn.ask(id, params);
                Event::Alive
            }
            Message::Response { id, result } if id == self.last_request => {
                self.drop_requests();
                self.turn.end(self.habits, result)
            }
            other => {
                self.decline(other);
                Event::Alive
            }
        })
    }

    /// Lets the call run, this once. False if the agent offers no way to say that.
    #[must_use]
    pub fn allow(&mut self, request: &PermissionRequest) -> bool {
        self.choose(request, "allow_once")
    }

    /// Refuses the call. The protocol has no place for a reason.
    pub fn reject(&mut self, request: &PermissionRequest) {
        self.turn.refuse(request);
        self.choose(request, "reject_once");
    }

    /// An option for always is never chosen, since later calls would then go unseen.
    fn choose(&self, request: &PermissionRequest, kind: &str) -> bool {
        let option = request.options.as_array().into_iter().flatten().find(|it| it["kind"] == kind);
        let Some(option) = option else {
            self.dismiss(&request.id);
            return false;
        };
        let outcome = json!({"outcome": "selected", "optionId": option["optionId"]});
        self.writer.respond(&request.id, json!({"outcome": outcome}));
        true
    }

    fn dismiss(&self, id: &Value) {
        self.writer.respond(id, json!({"outcome": {"outcome": "cancelled"}}));
    }

    fn drop_requests(&mut self) {
        for request in self.turn.take_all_requests() {
            self.dismiss(&request.id);
        }
    }

    /// Asks the agent to end its turn.
    pub fn cancel(&mut self) {
        self.writer.notify("session/cancel", json!({"sessionId": self.session}));
        self.drop_requests();
    }

    fn send(&mut self, method: &str, params: Value) {
        self.last_request += 1;
        self.writer.request(self.last_request, method, params);
    }

    /// Makes a request outside a turn.
    async fn call(
        &mut self,
        method: &str,
        params: Value,
        mut on_update: impl FnMut(&Value),
    ) -> Result<Value, Error> {
        self.send(method, params);
        loop {
            let message = timeout(self.patience, self.messages.recv()).await;
            match message.map_err(|_| Error::Silent(self.patience))?.ok_or(Error::Closed)? {
                Message::Response { id, result } if id == self.last_request => {
                    return result.map_err(|error| Error::Refused(error.into()));
                }
                Message::Notification { method, params } if method == "session/update" => {
                    on_update(&params["update"]);
                }
                other => self.decline(other),
            }
        }
    }

    /// Some agents ask for what they were never offered, and must not be left waiting.
    fn decline(&self, message: Message) {
        match message {
            Message::Request { id, method, .. } if method == "session/request_permission" => {
                self.dismiss(&id);
            }
            Message::Request { id, .. } => self.writer.refuse_method(&id),
            Message::Notification { .. } | Message::Response { .. } => {}
        }
    }
}
