//! Asking the person at the terminal about calls that need approval.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::sync::{LazyLock, Mutex};

use homing::{Decision, Homing, RequestKind, RequestView, SessionId, SessionView};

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

/// A call with its exact arguments, safe to print.
pub(crate) fn describe(session: &SessionId, request: &RequestView) -> String {
    let arguments = serde_json::to_string_pretty(&request.arguments).unwrap_or_default();
    format!(
        "{session} wants to use {} (request {}):\n{}",
        request.tool,
        request.id,
        format::block(&arguments)
    )
}

/// Reads `y`, or `n` with any reason after it.
pub(crate) fn parse_answer(line: &str) -> Option<Decision> {
    let (word, reason) = line.trim().split_once([' ', ':', ',']).unwrap_or((line.trim(), ""));
    match word.to_lowercase().as_str() {
        "y" | "yes" if reason.is_empty() => Some(Decision::Approve),
        "n" | "no" => Some(Decision::Deny(reason.trim().to_owned())),
        _ => None,
    }
}

/// One tree's questions. It never blocks, so the other children go on meanwhile.
pub(crate) struct Prompter {
    enabled: bool,
    open: Option<(SessionId, u64, Question)>,
}

impl Prompter {
    pub(crate) fn new() -> Self {
        Self { enabled: io::stdin().is_terminal(), open: None }
    }

    /// Asks, or takes an answer, and says whether a question is still to be answered.
    pub(crate) async fn step(&mut self, homing: &Homing, sessions: &[SessionView]) -> bool {
        let requests =
            sessions.iter().flat_map(|session| session.requests.iter().map(|r| (&session.id, r)));
        let mut requests =
            requests.filter(|(_, request)| request.kind == RequestKind::Approval).peekable();
        let Some(&(session, request)) = requests.peek().filter(|_| self.enabled) else {
            self.withdraw();
            return false;
        };
        match &self.open {
            Some((_, id, _)) if requests.any(|(_, request)| request.id == *id) => {
                self.take_answer(homing).await
            }
            Some(_) => self.withdraw(),
            None => {
                if let Some(question) = Question::open() {
                    // What was typed before the question was shown is no answer to it.
                    os::discard_typed();
                    while typed().is_ok() {}
                    note(describe(session, request));
                    prompt();
                    self.open = Some((session.clone(), request.id, question));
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

    async fn take_answer(&mut self, homing: &Homing) {
        match typed().map(|line| parse_answer(&line)) {
            Err(TryRecvError::Empty) => {}
            Err(TryRecvError::Disconnected) => {
                self.enabled = false;
                self.open = None;
            }
            Ok(None) => prompt(),
            Ok(Some(decision)) => {
                let Some((session, id, _question)) = self.open.take() else { return };
                if let Err(error) =
                    async { homing.session(session)?.decide(Some(id), decision).await }.await
                {
                    note(format_args!("error: {error}"));
                }
            }
        }
    }
}

fn prompt() {
    let _ = write!(io::stderr(), "Allow it? [y, or n and a reason] ");
}
