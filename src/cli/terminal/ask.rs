//! Asking the person at the terminal about calls that need approval, and children's questions.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::sync::{LazyLock, Mutex};

use homing::{Decision, RequestKind, SessionId, Snapshot};
use homing_agent::permissions::Rule;
use homing_runtime::ParkedCall;
use homing_tools::Preview;
use homing_workspace::{Runtime, Workspace, is_question, printable};

use super::screen::Question;
use super::{format, note};
use crate::cli::os;

/// Lines typed at the terminal. A thread reads them, since a read of stdin cannot be cancelled.
static TYPED: LazyLock<Mutex<Receiver<String>>> = LazyLock::new(|| {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
    });
    Mutex::new(receiver)
});

fn typed() -> Result<String, TryRecvError> {
    TYPED.lock().map_or(Err(TryRecvError::Disconnected), |lines| lines.try_recv())
}

/// A call with all that it would do, safe to print. An edit is a diff, which with the workspace at
/// hand is against the file as it is now.
pub(crate) async fn describe(
    workspace: Option<&Workspace>,
    tree: &Snapshot,
    call: &ParkedCall,
    for_stderr: bool,
) -> String {
    let ParkedCall { session, request, .. } = call;
    if is_question(request) {
        let question = request.arguments["question"].as_str().unwrap_or_default();
        return format!("{session} asks (request {}):\n{}", request.id, format::indented(question));
    }
    let preview = match workspace {
        Some(workspace) => workspace.preview(tree, call).await,
        None => Preview::of_call(&request.tool, &request.arguments),
    };
    let what = match preview {
        Some(Preview { path, effect, hunks }) => {
            format!("{} is {effect}:\n{}", printable(&path), format::patch(&hunks, for_stderr))
        }
        None => {
            format::block(&serde_json::to_string_pretty(&request.arguments).unwrap_or_default())
        }
    };
    format!("{session} wants to use {} (request {}):\n{what}", printable(&request.tool), request.id)
}

/// What a person says to a call.
pub(crate) enum Answer {
    Once(Decision),
    /// Yes, and to calls like it from now on.
    Always,
}

impl Answer {
    /// Reads `y`, `a`, or `n` with any reason after it. For a question, any text is the answer.
    pub(crate) fn parse(call: &ParkedCall, line: &str) -> Option<Self> {
        let line = line.trim();
        if is_question(&call.request) {
            return (!line.is_empty()).then(|| Self::Once(Decision::Result(line.to_owned())));
        }
        let (word, reason) = line.split_once([' ', ':', ',']).unwrap_or((line, ""));
        match word.to_lowercase().as_str() {
            "y" | "yes" if reason.is_empty() => Some(Self::Once(Decision::Approve)),
            "a" | "always" if reason.is_empty() && rule_for(call).is_some() => Some(Self::Always),
            "n" | "no" => Some(Self::Once(Decision::Deny(reason.trim().to_owned()))),
            _ => None,
        }
    }

    pub(crate) async fn give(
        self,
        runtime: &Runtime,
        tree: &Snapshot,
        call: &ParkedCall,
    ) -> homing_workspace::Result<()> {
        match self {
            Self::Once(decision) => {
                let session = runtime.homing().session(&call.session)?;
                Ok(session.decide(Some(call.request.id), decision).await?)
            }
            Self::Always => runtime.approve_always(tree, call).await.map(drop),
        }
    }
}

fn rule_for(call: &ParkedCall) -> Option<Rule> {
    Rule::for_calls_like(&call.request.tool, &call.request.arguments)
}

/// The line that asks for an [`Answer`].
pub(crate) fn prompt_for(call: &ParkedCall) -> String {
    if is_question(&call.request) {
        return "Your answer:".to_owned();
    }
    match rule_for(call).map(|rule| format::one_line(&rule.to_string(), 60)) {
        Some(rule) => format!("Allow it? [y, a for always {rule}, or n and a reason]"),
        None => "Allow it? [y, or n and a reason]".to_owned(),
    }
}

/// The calls of a session and its descendants that are for a person to answer.
pub(crate) fn for_person(tree: &Snapshot, top: &SessionId) -> Vec<ParkedCall> {
    let mut calls = ParkedCall::under(tree, top).unwrap_or_default();
    calls.retain(|call| call.request.kind == RequestKind::Approval || is_question(&call.request));
    calls
}

/// One tree's questions. It never blocks, so the other children go on meanwhile.
pub(crate) struct Prompter {
    enabled: bool,
    open: Option<(ParkedCall, Question)>,
}

impl Prompter {
    pub(crate) fn new() -> Self {
        Self { enabled: io::stdin().is_terminal(), open: None }
    }

    /// For a command whose stdin was its input, and has ended: it asks at the terminal itself. A
    /// script that reads the output gets the exit code 3 instead.
    pub(crate) fn after_input() -> Self {
        let is_watched = super::screen::is_live() && io::stdout().is_terminal();
        Self { enabled: is_watched && os::read_terminal_as_stdin(), open: None }
    }

    /// Asks, or takes an answer, and says whether a question is still to be answered.
    pub(crate) async fn step(
        &mut self,
        runtime: &Runtime,
        tree: &Snapshot,
        top: &SessionId,
    ) -> bool {
        let calls = if self.enabled { for_person(tree, top) } else { Vec::new() };
        let Some(first) = calls.first() else {
            self.withdraw();
            return false;
        };
        match &self.open {
            Some((asked, _)) if calls.iter().any(|call| call.request.id == asked.request.id) => {
                self.take_answer(runtime, tree).await
            }
            Some(_) => self.withdraw(),
            None => {
                if let Some(question) = Question::open() {
                    let text = describe(Some(runtime.workspace()), tree, first, true).await;
                    // What was typed before the question was shown is no answer to it.
                    os::discard_typed();
                    while typed().is_ok() {}
                    note(text);
                    prompt(first);
                    self.open = Some((first.clone(), question));
                }
            }
        }
        self.enabled
    }

    fn withdraw(&mut self) {
        if self.open.take().is_some() {
            note("\nThat was answered elsewhere.");
        }
    }

    async fn take_answer(&mut self, runtime: &Runtime, tree: &Snapshot) {
        let Some((call, _)) = &self.open else { return };
        match typed().map(|line| Answer::parse(call, &line)) {
            Err(TryRecvError::Empty) => {}
            Err(TryRecvError::Disconnected) => {
                self.enabled = false;
                self.open = None;
            }
            Ok(None) => prompt(call),
            Ok(Some(answer)) => {
                if let Err(error) = answer.give(runtime, tree, call).await {
                    note(format_args!("error: {error}"));
                }
                self.open = None;
            }
        }
    }
}

fn prompt(call: &ParkedCall) {
    let _ = write!(io::stderr(), "{} ", prompt_for(call));
}
