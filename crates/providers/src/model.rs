//! One call: send the request, read the stream, price the reply.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use homing_agent::model::{FailedCall, Model, ModelError, Reply, Request, Stop};
use homing_agent::text::decode_lossy;
use homing_domain::Usage;
use reqwest::header::CONTENT_TYPE;
use reqwest::{RequestBuilder, Response};
use tokio::time::timeout;

use crate::api::{Api, Decoder, Target};
use crate::complaint::Complaint;
use crate::config::Settings;
use crate::draft::{Draft, Tokens};
use crate::endpoint::Endpoint;
use crate::fault::Fault;
use crate::sse::{Event, Events};
use crate::wording::quote;
use crate::{json, retry_after, services};

/// How much of a response that is not a stream is read.
const MAX_ERROR_BODY: usize = 64 << 10;
/// How long to wait for the rest of an error.
const ERROR_PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct HttpModel {
    pub(crate) endpoint: Arc<Endpoint>,
    pub(crate) name: String,
    pub(crate) settings: Settings,
}

#[async_trait]
impl Model for HttpModel {
    async fn complete(
        &self,
        request: Request<'_>,
        on_text: &(dyn for<'t> Fn(&'t str) + Send + Sync),
    ) -> Result<Reply, FailedCall> {
        let http = self.endpoint.request(&self.name).await?;
        // Before the timeouts begin, since the provider is not the one who is slow.
        let turn = self.endpoint.throttle.wait_for_turn().await?;
        let limit = self.endpoint.timeouts.reply.0;
        // It outlives the call, so that its counts survive a failure or the timeout.
        let mut draft = Draft::new(on_text);
        let fault = match timeout(limit, self.call(http, request, &mut draft)).await {
            Ok(Ok((stop, usage))) => {
                return Ok(Reply {
                    blocks: draft.into_blocks(&stop, request.messages),
                    stop,
                    usage,
                });
            }
            Ok(Err(fault)) => fault,
            Err(_) => Fault::TimedOut { what: "had not finished", key: "reply", limit },
        };
        let busy_status = fault.busy_status();
        let error = fault.explain(&self.endpoint, &self.name);
        self.endpoint.count_error(&error, busy_status);
        // A 429 may also be about spent credit, or about one request that is too large.
        let will_pass =
            matches!(error, ModelError::Transient { .. } | ModelError::CoolingDown { .. });
        if let Some(status) = busy_status.filter(|_| will_pass) {
            turn.refused(status == 429);
        }
        if draft.has_counts() {
            return Err(FailedCall { error, usage: self.usage(draft.tokens) });
        }
        Err(error.into())
    }

    fn check_cooldown(&self) -> Result<(), ModelError> {
        self.endpoint.throttle.check_cooldown()
    }

    fn context_window(&self) -> Option<u64> {
        self.settings.context_window
    }

    fn max_tools(&self) -> Option<usize> {
        self.endpoint.api.max_tools()
    }

    fn is_priced(&self) -> bool {
        self.settings.price.is_some()
    }
}

impl HttpModel {
    async fn call(
        &self,
        http: RequestBuilder,
        request: Request<'_>,
        draft: &mut Draft<'_>,
    ) -> Result<(Stop, Usage), Fault> {
        let Endpoint { api, url, .. } = &*self.endpoint;
        let dialect = services::dialect(url, &self.name);
        let target = Target { model: &self.name, dialect, settings: self.settings };
        let body = api.encode(&target, &request).map_err(Fault::Unsendable)?;
        let prompt_bytes = body.len();
        let response = self.patiently(false, http.body(body).send()).await?;
        let response = expect_stream(response).await?;

        let mut decoder = api.decoder(&target);
        let read = self.read(response, &mut *decoder, draft).await;
        // Once the server has said why the reply ended, a lost connection loses only the counts.
        let mut stop = match (read, draft.stop.take()) {
            (Ok(()) | Err(Fault::Connection(_) | Fault::TimedOut { .. }), Some(stop)) => stop,
            (Ok(()), None) => return Err(Fault::Broken("ended its reply early")),
            (Err(fault), _) => return Err(fault),
        };
        decoder.finish(draft)?;
        if let Stop::Refusal(reason) = &mut stop {
            *reason = quote(&self.endpoint, reason);
        }
        Ok((stop, self.usage(draft.tokens_or_estimate(prompt_bytes))))
    }

    async fn read(
        &self,
        mut response: Response,
        decoder: &mut dyn Decoder,
        draft: &mut Draft<'_>,
    ) -> Result<(), Fault> {
        let api = self.endpoint.api;
        let mut events = Events::default();
        while let Some(chunk) = self.patiently(draft.has_begun(), response.chunk()).await? {
            let mut rest = &chunk[..];
            while let Some(event) = events.next(&mut rest)? {
                decode(api, &event, decoder, draft)?;
                if draft.is_closed {
                    return Ok(());
                }
            }
        }
        // Some servers leave out the blank line after the last event. A cut one is not JSON.
        let whole = |event: &Event| event.data == "[DONE]" || json::parse(&event.data).is_some();
        events.finish().filter(whole).map_or(Ok(()), |event| decode(api, &event, decoder, draft))
    }

    async fn patiently<T>(
        &self,
        has_begun: bool,
        step: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T, Fault> {
        let timeouts = &self.endpoint.timeouts;
        let (what, key, limit) = if has_begun {
            ("had stalled", "stall", timeouts.stall.0)
        } else {
            ("had not begun its reply", "first_token", timeouts.first_token.0)
        };
        let result =
            timeout(limit, step).await.map_err(|_| Fault::TimedOut { what, key, limit })?;
        result.map_err(Fault::Connection)
    }

    fn usage(&self, tokens: Tokens) -> Usage {
        let cached = tokens.cached.min(tokens.input);
        let written = tokens.cache_written.min(tokens.input - cached);
        let usage = Usage::new(tokens.input, tokens.output).with_cached(cached);
        let Some(price) = self.settings.price else { return usage };
        // A missing price errs on the high side, since it may feed a spending cap.
        let parts = [
            (tokens.input - cached - written, price.input.0),
            (cached, price.cached.unwrap_or(price.input).0),
            (written, price.cache_write.map_or(price.input.0 * 1.25, |price| price.0)),
            (tokens.output, price.output.0),
        ];
        usage.with_cost_usd(parts.iter().map(|(count, price)| *count as f64 * price / 1e6).sum())
    }
}

fn decode(
    api: Api,
    event: &Event,
    decoder: &mut dyn Decoder,
    draft: &mut Draft<'_>,
) -> Result<(), Fault> {
    let parsed = json::parse(&event.data);
    // First, because the event that ends a reply with an error may also say what it spent.
    if let Some((value, _)) = &parsed {
        decoder.count_tokens(value, draft);
    }
    if event.is_error {
        return Err(Complaint::from_body(None, &event.data).into());
    }
    if event.data == "[DONE]" {
        decoder.done(draft);
        draft.is_closed = true;
        return Ok(());
    }
    let (value, text) = parsed.ok_or(Fault::Broken("sent an event that is not JSON"))?;
    if let Some(complaint) = Complaint::find(&value) {
        return Err(complaint.into());
    }
    if !draft.has_begun() && Api::that_opens_with(&value).is_some_and(|spoken| spoken != api) {
        return Err(Fault::OtherApi);
    }
    decoder.event(&value, &text, draft)
}

async fn expect_stream(mut response: Response) -> Result<Response, Fault> {
    let status = response.status();
    let kind = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let is_document = kind.is_some_and(|kind| kind.contains("/json") || kind.contains("html"));
    if status.is_success() && !is_document {
        return Ok(response);
    }
    let mut body = Vec::new();
    let reading = async {
        while body.len() < MAX_ERROR_BODY
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend_from_slice(&chunk);
        }
    };
    // The status says enough if the body never comes.
    let _ = timeout(ERROR_PATIENCE, reading).await;
    let body = decode_lossy(&body);
    if status.is_success()
        && json::parse(&body).and_then(|(json, _)| Complaint::find(&json)).is_none()
    {
        return Err(Fault::NotAStream);
    }
    let status = (!status.is_success()).then_some(status.as_u16());
    let mut complaint = Complaint::from_body(status, &body);
    complaint.retry_after = retry_after::from_headers(response.headers());
    Err(complaint.into())
}
