//! Sending each finished assignment of a root to an OpenTelemetry collector.
//!
//! The spans are made from stored events, and their ids from those events' places. So a tree is one
//! trace whichever processes ran it, and one that is sent twice has the same spans.

mod spans;

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use homing_runtime::feed::{EntryKind, Feed, FeedEntry, Sink, Undelivered};
use opentelemetry::{Key, KeyValue};
use opentelemetry_otlp::WithHttpConfig;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SpanExporter as _;
use reqwest::Url;
use tokio::sync::OnceCell;

use self::spans::Spans;
use crate::notify::webhook::connect;

/// Spans in one request.
const BATCH: usize = 512;
/// Trees whose place is remembered.
const REMEMBERED: usize = 1000;

pub(crate) struct Collector {
    url: Url,
    captures_content: bool,
    exporter: OnceCell<opentelemetry_otlp::SpanExporter>,
    /// By incarnation, the last assignment that was sent and its last event, so that the turns of a
    /// long conversation do not each read all that came before.
    sent: Mutex<HashMap<String, (u32, String)>>,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty())
}

fn is_on(name: &str) -> bool {
    variable(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

/// The setting for traces, or else that for all signals.
fn setting(name: &str) -> Option<String> {
    let own = variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"));
    own.or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

impl Collector {
    /// `None` unless the variables name a collector that can be used.
    pub(crate) fn from_environment() -> Option<Self> {
        let exporters = variable("OTEL_TRACES_EXPORTER");
        if is_on("OTEL_SDK_DISABLED") || exporters.is_some_and(|names| !names.contains("otlp")) {
            return None;
        }
        let Some(url) = Url::parse(&setting("ENDPOINT")?).ok().filter(Url::has_host) else {
            tracing::warn!(
                "no traces are sent: the OTLP endpoint must begin with https:// or http://"
            );
            return None;
        };
        if let Some(protocol) = setting("PROTOCOL").filter(|it| it != "http/protobuf") {
            tracing::warn!(
                "no traces are sent: Homing speaks http/protobuf, usually on port 4318, and not {protocol}"
            );
            return None;
        }
        let captures_content = is_on("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT");
        Some(Self { url, captures_content, exporter: OnceCell::new(), sent: Mutex::default() })
    }

    /// The exporter reads the address, the headers and the resource from the variables itself.
    async fn build_exporter(&self) -> Result<opentelemetry_otlp::SpanExporter, Undelivered> {
        let builder = opentelemetry_otlp::SpanExporter::builder().with_http();
        let mut exporter = builder.with_http_client(connect(&self.url).await?).build()?;
        let name = Key::from_static_str("service.name");
        let given = Resource::builder().build().get(&name);
        let given = given.filter(|name| !name.as_str().starts_with("unknown_service"));
        let named = KeyValue::new(name, given.unwrap_or_else(|| "homing".into()));
        exporter.set_resource(&Resource::builder().with_attribute(named).build());
        Ok(exporter)
    }

    fn sent(&self) -> MutexGuard<'_, HashMap<String, (u32, String)>> {
        self.sent.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Sink for Collector {
    fn identity(&self) -> String {
        format!("traces\0{}", self.url)
    }

    fn label(&self) -> String {
        format!("the collector at {}", self.url.origin().ascii_serialization())
    }

    fn wants(&self, entry: &FeedEntry) -> bool {
        matches!(entry.kind, EntryKind::Outcome { .. })
    }

    async fn deliver(&self, feed: &Feed, entry: &FeedEntry) -> Result<(), Undelivered> {
        let EntryKind::Outcome { assignment, .. } = entry.kind else { return Ok(()) };
        let Some(mut tree) = feed.open(entry).await? else { return Ok(()) };
        let incarnation = tree.incarnation();
        let Some(mut spans) = Spans::of(&tree, self.captures_content) else { return Ok(()) };
        if self.captures_content {
            spans.output = feed.outcome(entry, &mut tree).await?.and_then(|it| it.output);
        }
        let earlier = self.sent().get(&incarnation).filter(|(last, _)| *last < assignment).cloned();
        let (mut finished, cursor) = earlier.map_or((0, None), |(last, at)| (last, Some(at)));
        let Some(mut events) = feed.events(entry, cursor.as_deref()).await? else { return Ok(()) };
        let exporter = self.exporter.get_or_try_init(|| self.build_exporter()).await?;
        while let Some(event) = events.next().await? {
            // A root ends after all its descendants, so no span reaches into another assignment.
            if finished + 1 == assignment {
                spans.add(&tree, &event);
            }
            finished += u32::from(event.kind == "published" && event.session == entry.root);
            let is_last = finished == assignment;
            if is_last || spans.ended.len() >= BATCH {
                exporter.export(std::mem::take(&mut spans.ended)).await?;
            }
            if is_last {
                let mut sent = self.sent();
                if sent.len() >= REMEMBERED {
                    sent.clear();
                }
                sent.insert(incarnation, (assignment, event.cursor));
                break;
            }
        }
        Ok(())
    }
}
