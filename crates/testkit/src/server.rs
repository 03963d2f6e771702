//! The HTTP side: admits a request, runs the script and sends its reply.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::JoinHandle;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::response::Response;
use axum::routing::post;
use axum::serve::ListenerExt;
use futures_util::{StreamExt, stream};
use tokio::net::TcpSocket;

use crate::reply::{End, Kind};
use crate::service::Habits;
use crate::shared::{Shared, lock};
use crate::wire::output_tokens;
use crate::{Api, Gate, Reply, Request, Violation, rules};

pub(crate) struct Server {
    pub(crate) address: SocketAddr,
    stop: Gate,
    thread: Option<JoinHandle<()>>,
}

impl Server {
    pub(crate) fn start(shared: Arc<Shared>) -> io::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let address = socket.local_addr()?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = {
            let _inside = runtime.enter();
            socket.listen(4096)?.tap_io(|connection| drop(connection.set_nodelay(true)))
        };
        let routes = Api::ALL.into_iter().fold(Router::new(), |routes, api| {
            let handler = move |State(shared), headers, body| answer(shared, api, headers, body);
            routes.route(api.path(), post(handler))
        });
        let app = routes.layer(DefaultBodyLimit::disable()).with_state(shared);
        runtime.spawn(axum::serve(listener, app).into_future());
        let stop = Gate::new();
        let thread = std::thread::Builder::new().name("mock-model".into()).spawn({
            let stop = stop.clone();
            move || runtime.block_on(stop.opened())
        })?;
        Ok(Self { address, stop, thread: Some(thread) })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop.open();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

async fn answer(shared: Arc<Shared>, api: Api, headers: HeaderMap, body: Bytes) -> Response {
    let habits = shared.state().habits;
    let (request, prefix) = match admit(&shared, api, headers, body) {
        Ok(admitted) => admitted,
        Err((violation, reply)) => {
            shared.change(|state| state.violations.push(violation));
            return respond(api, habits, *reply, None);
        }
    };
    // The server has one thread, and nothing awaits between this look and the flight's beginning.
    let is_full = shared.state().is_full();
    if is_full {
        shared.change(|state| state.requests.push(Arc::new(request)));
        return respond(api, habits, Reply::rate_limited(1), None);
    }
    let script = AssertUnwindSafe(|| lock(&shared.script)(&request));
    let mut reply = catch_unwind(script).unwrap_or_else(|_| {
        let message = format!("the script panicked on {request:?}");
        shared.change(|state| state.violations.push(Violation::Malformed(message.clone())));
        Reply::error(400, message)
    });
    if habits.checks_calls
        && let Some(rejection) = crate::wire::reject_call(&reply, &request.tools)
    {
        reply = rejection;
    }
    shared.state().ledger.issue(api, habits, prefix, &mut reply);
    reply.usage.get_or_insert((request.tokens, output_tokens(&reply.parts)));
    let flight = Flight::begin(shared, request);
    if !reply.delay.is_zero() {
        tokio::time::sleep(reply.delay).await;
    }
    if let Some(gate) = &reply.held {
        gate.opened().await;
    }
    respond(api, habits, reply, Some(flight))
}

fn admit(
    shared: &Shared,
    api: Api,
    headers: HeaderMap,
    body: Bytes,
) -> Result<(Request, u64), (Violation, Box<Reply>)> {
    let state = shared.state();
    let given = api.key(&headers);
    if state.key.as_deref().is_some_and(|key| key != given) {
        let reply = Reply::error(401, format!("Incorrect API key provided: {given}"));
        return Err((Violation::WrongKey, reply.into()));
    }
    if state.is_lenient {
        let prompt = crate::wire::lenient::parse(&body);
        return Ok((Request::new(api, prompt, headers, body), 0));
    }
    let checked = api.parse(state.habits, &headers, &body).and_then(|prompt| {
        rules::check(&prompt)?;
        state.ledger.check(api, &prompt)?;
        Ok(prompt)
    });
    let prompt = checked.map_err(|violation| {
        let reply = Reply::error(400, violation.to_string());
        (violation, reply.into())
    })?;
    let prefix = rules::prefix(&prompt, prompt.items.len());
    let request = Request::new(api, prompt, headers, body);
    if let Some(window) = state.window.filter(|window| request.tokens > *window) {
        let usual = api.overflow(request.tokens, window);
        let reply = Reply::error(400, state.habits.overflow.map_or(usual, str::to_owned));
        return Err((Violation::OverWindow(request.tokens), reply.into()));
    }
    Ok((request, prefix))
}

fn respond(api: Api, habits: Habits, reply: Reply, flight: Option<Flight>) -> Response {
    let (status, content_type, content, closing) = match &reply.kind {
        Kind::Stream => {
            let (content, closing) = api.stream(habits, &reply);
            (200, "text/event-stream", content.into_bytes(), closing.into_bytes())
        }
        Kind::Error { status, code, message } => {
            let (status, mut body) = api.error(*status, code.as_deref(), message);
            if habits.wraps_errors {
                body = crate::wire::wrap_error(status, &body);
            }
            (status, "application/json", Vec::new(), body.to_string().into_bytes())
        }
        Kind::Raw { status, body } => (*status, "text/plain", body.clone(), Vec::new()),
    };
    let Reply { piece, paused, end, headers, .. } = reply;
    let rest = async move {
        if let Some(gate) = paused {
            gate.opened().await;
        }
        // Before the last bytes, so that the client's next call never seems to overlap this one.
        drop(flight);
        if end == End::Dropped {
            // Lets the content be flushed.
            tokio::task::yield_now().await;
            return stream::iter(vec![Err(io::ErrorKind::ConnectionReset.into())]);
        }
        stream::iter(pieces(closing, piece))
    };
    let body = stream::iter(pieces(content, piece)).chain(stream::once(rest).flatten());
    let mut response = Response::new(Body::from_stream(body));
    *response.status_mut() = StatusCode::from_u16(status).expect("a valid status");
    for (name, value) in [("content-type".into(), content_type.into())].into_iter().chain(headers) {
        let name: HeaderName = name.parse().expect("a valid header name");
        response.headers_mut().insert(name, value.parse().expect("a valid header value"));
    }
    response
}

fn pieces(bytes: Vec<u8>, size: Option<usize>) -> Vec<io::Result<Bytes>> {
    let bytes = Bytes::from(bytes);
    bytes.chunks(size.unwrap_or(usize::MAX)).map(|chunk| Ok(bytes.slice_ref(chunk))).collect()
}

/// A call in flight. Dropped when its reply ends or its client goes.
struct Flight {
    shared: Arc<Shared>,
    task: String,
}

impl Flight {
    fn begin(shared: Arc<Shared>, request: Request) -> Self {
        let task = request.task.clone();
        shared.change(|state| {
            state.requests.push(Arc::new(request));
            for gauge in [state.conversations.entry(task.clone()).or_default(), &mut state.total] {
                gauge.now += 1;
                gauge.most = gauge.most.max(gauge.now);
            }
        });
        Self { shared, task }
    }
}

impl Drop for Flight {
    fn drop(&mut self) {
        self.shared.change(|state| {
            state.total.now -= 1;
            if let Some(gauge) = state.conversations.get_mut(&self.task) {
                gauge.now -= 1;
            }
        });
    }
}
