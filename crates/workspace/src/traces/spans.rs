//! From a tree's events to spans, named as the GenAI conventions have it.

use std::collections::HashMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use homing_domain::sha256;
use homing_runtime::{EventView, SessionId, Snapshot, TraceParent};
use opentelemetry::trace::{
    Event, SpanContext, SpanId, SpanKind, Status, TraceFlags, TraceId, TraceState,
};
use opentelemetry::{InstrumentationScope, KeyValue};
use opentelemetry_sdk::trace::SpanData;
use serde_json::{Value, json};

/// Bytes of one captured text.
const MAX_CONTENT: usize = 16 << 10;
/// Events on one span, which is the SDKs' default too.
const MAX_EVENTS: usize = 128;

pub(super) struct Spans {
    trace: TraceId,
    caller: Option<SpanId>,
    captures_content: bool,
    /// The root's output, if content is captured.
    pub(super) output: Option<String>,
    open: HashMap<SessionId, OpenAgent>,
    pub(super) ended: Vec<SpanData>,
}

/// An assignment that has not ended.
struct OpenAgent {
    span: SpanData,
    /// As `provider/model`.
    model: Option<String>,
    /// When its next model call can have begun, at the earliest.
    ready: SystemTime,
    calls: HashMap<String, SpanData>,
}

fn time(event: &EventView) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(event.at.as_millis())
}

fn field<'e>(event: &'e EventView, name: &str) -> &'e Value {
    event.data.get(name).unwrap_or(&Value::Null)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn clipped(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_CONTENT)].to_owned()
}

fn message(role: &str, text: &str) -> Value {
    json!({"role": role, "parts": [{"type": "text", "content": clipped(text)}]})
}

fn fail(span: &mut SpanData, kind: String) {
    span.status = Status::error(kind.clone());
    span.attributes.push(KeyValue::new("error.type", kind));
}

impl Spans {
    /// `None` if whoever began the tree does not record its trace.
    pub(super) fn of(tree: &Snapshot, captures_content: bool) -> Option<Self> {
        let label = tree.assignment(tree.root().id).ok()?.label::<String>(TraceParent::LABEL);
        let parent = label.ok().flatten().as_deref().and_then(TraceParent::parse);
        if parent.is_some_and(|parent| !parent.is_sampled) {
            return None;
        }
        let own = TraceId::from_hex(&sha256(tree.incarnation())[..32]).ok()?;
        Some(Self {
            trace: parent.map_or(own, |parent| parent.trace.into()),
            caller: parent.map(|parent| parent.span.into()),
            captures_content,
            output: None,
            open: HashMap::new(),
            ended: Vec::new(),
        })
    }

    pub(super) fn add(&mut self, tree: &Snapshot, event: &EventView) {
        match event.kind.as_str() {
            "spawned" | "assigned" => self.begin_agent(tree, event),
            "published" => self.end_agent(event),
            _ => {
                let Some(mut agent) = self.open.remove(&event.session) else { return };
                self.add_to(&mut agent, event);
                self.open.insert(event.session.clone(), agent);
            }
        }
    }

    /// A span that begins and ends at this event. `part` tells it from the event's other spans.
    fn span(
        &self,
        event: &EventView,
        part: &str,
        operation: &'static str,
        subject: &str,
    ) -> SpanData {
        let id = SpanId::from_hex(&sha256(format!("{} {part}", event.cursor))[..16]);
        let id = id.unwrap_or(SpanId::INVALID);
        let scope = InstrumentationScope::builder("homing").with_version(env!("CARGO_PKG_VERSION"));
        SpanData {
            span_context: SpanContext::new(
                self.trace,
                id,
                TraceFlags::SAMPLED,
                false,
                TraceState::NONE,
            ),
            parent_span_id: SpanId::INVALID,
            parent_span_is_remote: false,
            span_kind: SpanKind::Internal,
            name: format!("{operation} {subject}").trim_end().to_owned().into(),
            start_time: time(event),
            end_time: time(event),
            attributes: vec![
                KeyValue::new("gen_ai.operation.name", operation),
                KeyValue::new("gen_ai.conversation.id", event.session.to_string()),
            ],
            dropped_attributes_count: 0,
            events: Default::default(),
            links: Default::default(),
            status: Status::Unset,
            instrumentation_scope: scope.build(),
        }
    }

    fn begin_agent(&mut self, tree: &Snapshot, event: &EventView) {
        let Ok(assignment) = tree.assignment(&event.session) else { return };
        let agent = assignment.agent();
        let mut span = self.span(event, "", "invoke_agent", agent.name());
        span.attributes.push(KeyValue::new("gen_ai.agent.name", agent.name().to_owned()));
        match event.session.parent().and_then(|parent| self.open.get(&parent)) {
            Some(parent) => span.parent_span_id = parent.span.span_context.span_id(),
            None => {
                span.parent_span_id = self.caller.unwrap_or(SpanId::INVALID);
                span.parent_span_is_remote = self.caller.is_some();
            }
        }
        let definition: Value = agent.definition().unwrap_or_default();
        // Any other kind of agent has a model only to hand it on to its children.
        let model = definition["model"].as_str().filter(|_| definition["kind"].is_null());
        let model = model.map(str::to_owned);
        let open = OpenAgent { span, model, ready: time(event), calls: HashMap::new() };
        self.open.insert(event.session.clone(), open);
    }

    fn end_agent(&mut self, event: &EventView) {
        let Some(OpenAgent { mut span, .. }) = self.open.remove(&event.session) else { return };
        span.end_time = time(event);
        let status = text(field(event, "status"));
        if status != "completed" {
            // Not the cause's message, which may quote an output.
            fail(&mut span, text(&field(event, "causes")[0]["category"]));
        }
        span.attributes.push(KeyValue::new("homing.status", status));
        if let Some(output) = self.output.take_if(|_| event.session.parent().is_none()) {
            let mut answer = message("assistant", &output);
            answer["finish_reason"] = "stop".into();
            span.attributes
                .push(KeyValue::new("gen_ai.output.messages", json!([answer]).to_string()));
        }
        self.ended.push(span);
    }

    fn add_to(&mut self, agent: &mut OpenAgent, event: &EventView) {
        let call = text(field(event, "call"));
        match event.kind.as_str() {
            "delivered" if self.captures_content && field(event, "kind") == "task" => {
                let task = json!([message("user", &text(field(event, "text")))]);
                agent
                    .span
                    .attributes
                    .push(KeyValue::new("gen_ai.input.messages", task.to_string()));
            }
            "replied" => self.begin_calls(agent, event),
            "spent" => self.add_model_call(agent, event),
            "call_started" => {
                agent.calls.entry(call).and_modify(|span| span.start_time = time(event));
            }
            "returned" | "call_lost" => {
                if let Some(span) = agent.calls.remove(&call) {
                    self.end_call(span, event);
                }
            }
            "run_ended" if field(event, "end") == "interrupted" => note(agent, "crashed", event),
            "requested" | "resolved" | "paused" | "slept" | "timer_set" => {
                note(agent, &event.kind, event);
            }
            _ => {}
        }
        if matches!(event.kind.as_str(), "run_started" | "admitted" | "returned" | "spent") {
            agent.ready = time(event);
        }
    }

    fn add_model_call(&mut self, agent: &OpenAgent, event: &EventView) {
        let named = agent.model.as_deref().and_then(|model| model.split_once('/'));
        let mut span = self.span(event, "", "chat", named.map_or("", |(_, model)| model));
        span.parent_span_id = agent.span.span_context.span_id();
        span.span_kind = SpanKind::Client;
        span.start_time = agent.ready;
        if let Some((provider, model)) = named {
            span.attributes.push(KeyValue::new("gen_ai.provider.name", provider.to_owned()));
            span.attributes.push(KeyValue::new("gen_ai.request.model", model.to_owned()));
        }
        let usage = field(event, "usage");
        for (attribute, count) in [
            ("gen_ai.usage.input_tokens", &usage["input_tokens"]),
            ("gen_ai.usage.cache_read.input_tokens", &usage["cached_tokens"]),
            ("gen_ai.usage.output_tokens", &usage["output_tokens"]),
        ] {
            span.attributes.extend(count.as_i64().map(|count| KeyValue::new(attribute, count)));
        }
        let cost = usage["cost_usd"].as_f64();
        span.attributes.extend(cost.map(|usd| KeyValue::new("homing.cost_usd", usd)));
        self.ended.push(span);
    }

    fn begin_calls(&self, agent: &mut OpenAgent, event: &EventView) {
        let blocks = field(event, "item")["assistant"].as_array().into_iter().flatten();
        for call in blocks.filter_map(|block| block.get("call")) {
            let id = text(&call["id"]);
            let tool = text(&call["name"]);
            let mut span = self.span(event, &id, "execute_tool", &tool);
            span.parent_span_id = agent.span.span_context.span_id();
            span.attributes.push(KeyValue::new("gen_ai.tool.name", tool));
            span.attributes.push(KeyValue::new("gen_ai.tool.call.id", id.clone()));
            if self.captures_content {
                let arguments = clipped(&text(&call["arguments"]));
                span.attributes.push(KeyValue::new("gen_ai.tool.call.arguments", arguments));
            }
            agent.calls.insert(id, span);
        }
    }

    fn end_call(&mut self, mut span: SpanData, event: &EventView) {
        span.end_time = time(event);
        let result = &field(event, "item")["result"];
        if event.kind == "call_lost" {
            let has_started = field(event, "started") == true;
            fail(&mut span, if has_started { "outcome_unknown" } else { "not_run" }.to_owned());
        } else if result["is_error"] == true {
            fail(&mut span, "tool_error".to_owned());
        }
        if let Some(text) = result["text"].as_str().filter(|_| self.captures_content) {
            span.attributes.push(KeyValue::new("gen_ai.tool.call.result", clipped(text)));
        }
        self.ended.push(span);
    }
}

fn note(agent: &mut OpenAgent, name: &str, event: &EventView) {
    let events = &mut agent.span.events;
    if events.events.len() < MAX_EVENTS {
        events.events.push(Event::new(format!("homing.{name}"), time(event), Vec::new(), 0));
    } else {
        events.dropped_count += 1;
    }
}
