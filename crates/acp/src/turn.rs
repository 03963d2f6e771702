//! One prompt's turn: from the agent's updates to events.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;

use crate::call::has_ended;
use crate::rpc::RpcError;
use crate::{Call, Habits, Trouble, TroubleKind};

/// How long a request for permission waits for its call's arguments, which may come after it.
const DESCRIPTION_TIME: Duration = Duration::from_secs(2);
/// Bytes of the latest message that are kept, in case it turns out to be an error.
const MAX_LAST_WORDS: usize = 4 << 10;

/// Something that happened in a turn.
#[derive(Debug)]
pub enum Event {
    /// More of the model's text.
    Text(String),
    /// A call has begun, or has a new title, which this is.
    Working(String),
    /// A call has ended.
    Called(Box<Call>),
    /// The agent asks whether it may make a call.
    Permission(Box<PermissionRequest>),
    /// What the agent has used.
    Usage {
        /// The size of its context, in tokens.
        context: u64,
        /// The session's running total.
        cost_usd: Option<f64>,
    },
    /// The turn is over.
    Ended(Result<StopReason, Trouble>, Tokens),
    /// Nothing but a sign of life.
    Alive,
}

/// A question that the agent waits for the answer to.
#[derive(Debug)]
pub struct PermissionRequest {
    /// The call that it is about.
    pub call: Call,
    pub(crate) id: Value,
    pub(crate) call_id: String,
    pub(crate) options: Value,
}

/// Why a turn ended, in the protocol's words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the names are the protocol's")]
pub enum StopReason {
    EndTurn,
    MaxTokens,
    Refusal,
    Cancelled,
}

/// The tokens that an agent reports for a turn.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tokens {
    /// All of them.
    pub total: u64,
    /// Those read from a cache.
    pub cached: u64,
    /// Those generated.
    pub output: u64,
}

#[derive(Default)]
pub(crate) struct Turn {
    calls: HashMap<String, Call>,
    /// The calls that we refused. How they then fail is no news.
    refused: HashSet<String>,
    /// Requests that have not been passed on, each with the time when it has waited long enough.
    requests: VecDeque<(PermissionRequest, Instant)>,
    message_id: Option<String>,
    last_words: String,
    is_marked_failed: bool,
    resets_at: Option<SystemTime>,
}

impl Turn {
    pub(crate) fn update(&mut self, habits: &Habits, update: &Value) -> Event {
        if let Some((place, mark)) = habits.failure_mark {
            self.is_marked_failed |= update.pointer(place).is_some_and(|value| value == mark);
        }
        if let Some(limit) = habits.limit_report.and_then(|place| update.pointer(place)) {
            let seconds = limit["resetsAt"].as_u64().filter(|_| limit["status"] == "rejected");
            self.resets_at = seconds.and_then(|it| UNIX_EPOCH.checked_add(Duration::from_secs(it)));
        }
        match update["sessionUpdate"].as_str().unwrap_or_default() {
            "agent_message_chunk" => self.text(habits, update),
            "tool_call" | "tool_call_update" => self.call(update),
            "usage_update" => {
                let cost = &update["cost"];
                let dollars = cost["amount"].as_f64().filter(|_| cost["currency"] == "USD");
                let context = update["used"].as_u64().unwrap_or(0);
                Event::Usage { context, cost_usd: dollars.filter(|usd| *usd >= 0.0) }
            }
            _ => Event::Alive,
        }
    }

    fn text(&mut self, habits: &Habits, update: &Value) -> Event {
        let text = update["content"]["text"].as_str().unwrap_or_default();
        let id = update["messageId"].as_str();
        let is_new_message = id != self.message_id.as_deref();
        let follows_another = is_new_message && self.message_id.is_some();
        if is_new_message {
            self.message_id = id.map(str::to_owned);
            self.last_words.clear();
        }
        let room = MAX_LAST_WORDS.saturating_sub(self.last_words.len());
        self.last_words.push_str(&text[..text.floor_char_boundary(room)]);
        if id.is_none() && habits.warns_in_text {
            tracing::info!("{} says: {}", habits.title, text.trim());
            return Event::Alive;
        }
        Event::Text(if follows_another { format!("\n\n{text}") } else { text.to_owned() })
    }

    fn call(&mut self, update: &Value) -> Event {
        let id = update["toolCallId"].as_str().unwrap_or_default();
        // An update that comes after a call's end must not bring it back.
        let is_known = self.calls.contains_key(id) || update["sessionUpdate"] == "tool_call";
        if self.refused.contains(id) || !is_known {
            return Event::Alive;
        }
        let call = self.calls.entry(id.to_owned()).or_default();
        call.update(update);
        if has_ended(update) {
            return self.calls.remove(id).map_or(Event::Alive, |call| Event::Called(call.into()));
        }
        if update["title"].is_string() { Event::Working(call.title.clone()) } else { Event::Alive }
    }

    pub(crate) fn ask(&mut self, id: Value, mut params: Value) {
        let call_id = params["toolCall"]["toolCallId"].as_str().unwrap_or_default().to_owned();
        let call = self.calls.entry(call_id.clone()).or_default();
        call.update(&params["toolCall"]);
        let options = params.get_mut("options").map(Value::take).unwrap_or_default();
        let request = PermissionRequest { call: call.clone(), id, call_id, options };
        self.requests.push_back((request, Instant::now() + DESCRIPTION_TIME));
    }

    /// When the oldest request is passed on, whatever is known of it.
    pub(crate) fn request_due(&self) -> Option<Instant> {
        self.requests.front().map(|(_, due)| *due)
    }

    /// The oldest request, if it is ready to be judged.
    pub(crate) fn take_request(&mut self) -> Option<PermissionRequest> {
        let (request, due) = self.requests.front_mut()?;
        if !request.call.is_described()
            && let Some(latest) = self.calls.get(&request.call_id)
        {
            request.call = latest.clone();
        }
        if !request.call.is_described() && Instant::now() < *due {
            return None;
        }
        self.requests.pop_front().map(|(request, _)| request)
    }

    pub(crate) fn take_all_requests(&mut self) -> Vec<PermissionRequest> {
        self.requests.drain(..).map(|(request, _)| request).collect()
    }

    pub(crate) fn refuse(&mut self, request: &PermissionRequest) {
        self.refused.insert(request.call_id.clone());
    }

    pub(crate) fn end(&self, habits: &Habits, response: Result<Value, RpcError>) -> Event {
        let response = match response {
            Ok(response) => response,
            Err(error) => return self.fail(error.into(), Tokens::default()),
        };
        let count = |key: &str| response["usage"][key].as_u64().unwrap_or(0);
        let tokens = Tokens {
            total: count("totalTokens"),
            cached: count("cachedReadTokens"),
            output: count("outputTokens"),
        };
        let words = self.last_words.trim();
        let reads_as_error = habits.error_openings.iter().any(|it| words.starts_with(it));
        if self.is_marked_failed || reads_as_error {
            // The error is the last paragraph, after any warnings.
            let error = words.rsplit("\n\n").next().filter(|it| !it.is_empty());
            let error = error.unwrap_or("the turn failed, and no reason was given");
            return self.fail(Trouble::of_text(error.to_owned()), tokens);
        }
        match StopReason::deserialize(&response["stopReason"]) {
            Ok(reason) => Event::Ended(Ok(reason), tokens),
            Err(_) => {
                let message = format!("the turn stopped early: {}", response["stopReason"]);
                self.fail(Trouble::of_text(message), tokens)
            }
        }
    }

    fn fail(&self, mut trouble: Trouble, tokens: Tokens) -> Event {
        if let Some(at) = self.resets_at.filter(|_| trouble.kind != TroubleKind::Account) {
            trouble.kind = TroubleKind::Passing;
            trouble.resets_in = at.duration_since(SystemTime::now()).ok();
        }
        Event::Ended(Err(trouble), tokens)
    }
}
