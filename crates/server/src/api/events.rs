//! Events, by the page and as a stream. Each client reads the journal at its own pace, so a slow
//! one holds up nobody and misses nothing.

use std::convert::Infallible;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::{StreamExt, stream};
use homing_runtime::{Activity, ErrorKind, EventView, Events, Progress, ProgressFeed, SessionId};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::sleep;
use utoipa::{IntoParams, ToSchema};

use super::extract::{Id, Params, limit};
use crate::Service;
use crate::problem::{Problem, Result};

const PAGE_BYTES: usize = 8 << 20;

/// How often a stream tries a store that is down.
pub(super) const OUTAGE_POLL: Duration = Duration::from_secs(1);

async fn open(service: &Service, id: &SessionId, after: Option<&str>) -> Result<Events> {
    service.jobs.get(id.root()).await?;
    Ok(service.jobs.homing().observer().events(id, after).await?)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct Paging {
    /// The cursor of the last event seen.
    cursor: Option<String>,
    #[param(minimum = 1, maximum = 10000, default = 1000)]
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct EventPage {
    events: Vec<EventView>,
    /// The cursor of the next page, if there may be one already.
    next: Option<String>,
}

/// Read the events of a session and its descendants
#[utoipa::path(get, path = "/v1/sessions/{id}/events", params(Id, Paging), responses(
    (status = 200, description = "A page, the oldest first", body = EventPage),
))]
pub(super) async fn get_events(
    State(service): State<Service>,
    Id { id }: Id,
    Params(page): Params<Paging>,
) -> Result<Json<EventPage>> {
    let limit = limit(page.limit, 1000, 10_000)?;
    let mut source = open(&service, &id, page.cursor.as_deref()).await?;
    let mut events = Vec::new();
    let mut next = None;
    let mut bytes = 0;
    while next.is_none()
        && let Some(event) = source.next().await?
    {
        bytes += serde_json::to_vec(&event.data).map_or(0, |json| json.len());
        next = (events.len() + 1 == limit || bytes > PAGE_BYTES).then(|| event.cursor.clone());
        events.push(event);
    }
    Ok(Json(EventPage { events, next }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct Following {
    /// The cursor of the last event seen. `Last-Event-ID` wins over it.
    cursor: Option<String>,
    /// Stays open after the session's outcome, for follow-ups.
    stay: Option<bool>,
    /// Adds `progress` messages: what this worker's runs are doing now. They are not stored.
    progress: Option<bool>,
}

/// Follow the events of a session and its descendants
///
/// Server-sent events. Each unnamed message is an `Event`, with its cursor as the id. The last
/// message is `end` once the session has its outcome, or `problem`. If the stream closes without
/// either, connect again with `Last-Event-ID`.
#[utoipa::path(get, path = "/v1/sessions/{id}/stream",
    params(Id, Following, ("Last-Event-ID" = Option<String>, Header, nullable = false, description = "The id of the last message seen")),
    responses((status = 200, description = "The stream", body = String, content_type = "text/event-stream")),
)]
pub(super) async fn stream_events(
    State(service): State<Service>,
    Id { id }: Id,
    Params(following): Params<Following>,
    headers: HeaderMap,
) -> Result<impl IntoResponse> {
    let after = last_seen(&headers).or(following.cursor);
    let follower = Follower {
        progress: (following.progress == Some(true)).then(|| service.jobs.homing().progress()),
        events: open(&service, &id, after.as_deref()).await?,
        stay: following.stay == Some(true),
        ended: false,
        id,
    };
    let messages = stream::unfold(follower, |mut follower| async {
        Some((Ok::<_, Infallible>(follower.next().await?), follower))
    });
    let messages = messages.take_until(async move { service.jobs.draining().await });
    Ok(([("x-accel-buffering", "no")], Sse::new(messages).keep_alive(KeepAlive::default())))
}

pub(super) fn last_seen(headers: &HeaderMap) -> Option<String> {
    let id = headers.get("last-event-id").filter(|id| !id.is_empty())?;
    Some(String::from_utf8_lossy(id.as_bytes()).into_owned())
}

struct Follower {
    id: SessionId,
    events: Events,
    progress: Option<ProgressFeed>,
    stay: bool,
    ended: bool,
}

impl Follower {
    async fn next(&mut self) -> Option<Event> {
        while !self.ended {
            match self.events.next().await {
                Ok(Some(event)) => return Event::default().id(&event.cursor).json_data(event).ok(),
                Ok(None) if self.events.is_finished() && !self.stay => {
                    return self.end("end", json!({}));
                }
                Ok(None) => {}
                Err(error) if error.kind() == ErrorKind::Unavailable => sleep(OUTAGE_POLL).await,
                Err(error) => return self.end("problem", Problem::from(error)),
            }
            tokio::select! {
                () = self.events.may_have_more() => {}
                Some(report) = report(&mut self.progress, &self.id) => return Some(report),
            }
        }
        None
    }

    fn end(&mut self, name: &str, data: impl Serialize) -> Option<Event> {
        self.ended = true;
        Event::default().event(name).json_data(data).ok()
    }
}

/// Cancel safe.
async fn report(feed: &mut Option<ProgressFeed>, top: &SessionId) -> Option<Event> {
    loop {
        let Progress { session, activity, .. } = feed.as_mut()?.next().await?;
        let (kind, text) = match activity {
            _ if !session.is_within(top) => continue,
            Activity::Thinking => ("thinking", None),
            Activity::Text(text) => ("text", Some(text)),
            Activity::Tool(text) => ("tool", Some(text)),
            _ => continue,
        };
        let data = json!({"session": session, "type": kind, "text": text});
        return Event::default().event("progress").json_data(data).ok();
    }
}
