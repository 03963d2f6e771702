//! The workspace's outcomes, requests and pauses, as one stream.

use std::collections::VecDeque;
use std::convert::Infallible;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::{StreamExt, stream};
use homing_runtime::feed::{Feed, FeedEntry, Topic};
use serde::Deserialize;
use utoipa::IntoParams;

use super::events::{OUTAGE_POLL, last_seen};
use super::extract::Params;
use crate::Service;
use crate::problem::{Problem, Result};

const PAGE: usize = 100;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct Following {
    /// The id of the last message seen. `Last-Event-ID` wins over it. The default is now.
    cursor: Option<String>,
}

/// Follow the outcomes, requests and pauses of all jobs
///
/// Server-sent events. The first message is `ready`. Each unnamed one is a notification, as a
/// webhook gets it. Every message has a cursor as its id. If the stream closes, connect again with
/// `Last-Event-ID`.
#[utoipa::path(get, path = "/v1/stream",
    params(Following, ("Last-Event-ID" = Option<String>, Header, nullable = false, description = "The id of the last message seen")),
    responses((status = 200, description = "The stream", body = String, content_type = "text/event-stream")),
)]
pub(super) async fn stream_feed(
    State(service): State<Service>,
    Params(following): Params<Following>,
    headers: HeaderMap,
) -> Result<impl IntoResponse> {
    let feed = service.jobs.feed().clone();
    let cursor = match last_seen(&headers).or(following.cursor) {
        Some(cursor) => feed.read(Topic::All, Some(&cursor), 0).await?.cursor,
        None => feed.end(Topic::All).await?,
    };
    let ready = Event::default().event("ready").id(&cursor).data("{}");
    let follower = Follower { feed, cursor, unsent: VecDeque::new() };
    let later = stream::unfold(Some(follower), |follower| async {
        let mut follower = follower?;
        loop {
            match follower.next().await {
                Ok(message) => return Some((message, Some(follower))),
                Err(error) if error.is_retryable() => tokio::time::sleep(OUTAGE_POLL).await,
                Err(error) => {
                    let problem = Event::default().event("problem").json_data(Problem::from(error));
                    return Some((problem.ok()?, None));
                }
            }
        }
    });
    let messages = stream::iter([ready]).chain(later).map(Ok::<_, Infallible>);
    let messages = messages.take_until(async move { service.jobs.draining().await });
    Ok(([("x-accel-buffering", "no")], Sse::new(messages).keep_alive(KeepAlive::default())))
}

struct Follower {
    feed: Feed,
    /// After the last of `unsent`.
    cursor: String,
    unsent: VecDeque<FeedEntry>,
}

impl Follower {
    /// After an error, the next call goes on from the same entry.
    async fn next(&mut self) -> homing_runtime::Result<Event> {
        loop {
            let Some(entry) = self.unsent.front() else {
                let page = self.feed.wait(Topic::All, Some(&self.cursor), PAGE).await?;
                self.cursor = page.cursor;
                self.unsent = page.entries.into();
                continue;
            };
            let notification = self.feed.notification(entry).await?;
            let message = Event::default().id(&entry.cursor);
            self.unsent.pop_front();
            if let Some(message) = notification.and_then(|it| message.json_data(it).ok()) {
                return Ok(message);
            }
        }
    }
}
