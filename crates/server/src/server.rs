//! Putting the routes together behind their guards, on an address.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::http::{Method, StatusCode, Uri};
use axum::middleware::from_fn_with_state;
use axum::routing::get;
use axum::{Json, Router};
use tokio::net::{TcpListener, TcpSocket};

use crate::error::ServeError;
use crate::guard::{self, Caller, Guard};
use crate::metrics::{self, Metrics};
use crate::problem::Problem;
use crate::{Service, Token, api, connections, page, probes};

/// The settings of an HTTP server.
#[derive(Debug)]
#[must_use]
pub struct Server {
    tokens: Vec<(Token, Caller)>,
    hosts: Vec<String>,
    max_connections: usize,
}

/// A server that has its address, and has yet to answer.
#[derive(Debug)]
pub struct Listening {
    server: Server,
    listener: TcpListener,
    address: SocketAddr,
}

impl Server {
    /// The default of [`Server::max_connections`].
    pub const MAX_CONNECTIONS: usize = 1024;

    /// A server that answers those who have `token`.
    pub fn new(token: Token) -> Self {
        let server =
            Self { tokens: Vec::new(), hosts: Vec::new(), max_connections: Self::MAX_CONNECTIONS };
        server.add_token("default", token, false)
    }

    /// Also answers those who have this token, and records what they decide under its name.
    pub fn add_token(mut self, name: &str, token: Token, is_read_only: bool) -> Self {
        self.tokens.push((token, Caller { name: name.to_owned(), is_read_only }));
        self
    }

    /// Accepts these names in `Host` and `Origin`, besides `localhost` and IP addresses in `Host`.
    pub fn allow_hosts(self, hosts: Vec<String>) -> Self {
        Self { hosts, ..self }
    }

    /// The most connections at once. Further ones are answered 503.
    pub fn max_connections(self, max_connections: usize) -> Self {
        Self { max_connections, ..self }
    }

    /// Takes the address. One beyond loopback needs a token that the operator gave.
    pub fn bind(self, address: SocketAddr) -> Result<Listening, ServeError> {
        for (place, (token, caller)) in self.tokens.iter().enumerate() {
            let mut earlier = self.tokens[..place].iter();
            if let Some((_, other)) = earlier.find(|(it, _)| it.matches(token.reveal())) {
                return Err(ServeError::SameToken(other.name.clone(), caller.name.clone()));
            }
        }
        if self.tokens.iter().any(|(token, _)| token.generated)
            && !address.ip().to_canonical().is_loopback()
        {
            return Err(ServeError::Exposed(address));
        }
        let listen = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            let listener = socket.listen(1024)?;
            Ok(Listening { address: listener.local_addr()?, listener, server: self })
        };
        listen().map_err(|source| ServeError::Listen { address, source })
    }
}

impl Listening {
    /// The address, with the port that was picked if 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Adds a name to those of [`Server::allow_hosts`].
    pub fn allow_host(&mut self, host: String) {
        self.server.hosts.push(host);
    }

    /// Serves until `stop` resolves. It then ends every wait and stream, answers the requests in
    /// progress, and returns. Shutting the runtime down is left to the caller.
    pub async fn serve(self, service: Service, stop: impl Future<Output = ()>) {
        let Server { tokens, hosts, max_connections } = self.server;
        let jobs = service.jobs.clone();
        let metrics = Arc::new(Metrics::new(&service));
        let router = router(service, Arc::new(Guard { tokens, hosts }), metrics.clone());
        let stop = async {
            stop.await;
            jobs.drain();
        };
        connections::serve(self.listener, router, max_connections, &metrics.connections, stop)
            .await;
    }
}

fn router(service: Service, guard: Arc<Guard>, metrics: Arc<Metrics>) -> Router {
    let probes = probes::routes(service.jobs.clone());
    let (api, document) = api::routes();
    #[cfg(feature = "mcp")]
    let api = api.route_service("/mcp", crate::mcp::over_http(service.clone()));
    let private = (api.with_state(service))
        .route("/metrics", get(metrics::scrape).with_state(metrics.clone()))
        .route_layer(from_fn_with_state(guard.clone(), guard::check_token));
    // What is added here needs no token, so it must show nothing of the workspace.
    let public = page::routes().route("/v1/openapi.json", get(Json(Arc::new(document))));
    (private.merge(public).fallback(no_route))
        .layer(from_fn_with_state(guard, guard::check_site))
        // A load balancer's probe has neither the token nor the server's name.
        .merge(probes)
        .method_not_allowed_fallback(no_method)
        .layer(from_fn_with_state(metrics, metrics::record))
}

async fn no_route(uri: Uri) -> Problem {
    let detail = format!("there is no route {}; /v1/openapi.json lists them", uri.path());
    Problem::new(StatusCode::NOT_FOUND, "no_route", detail)
}

async fn no_method(method: Method, uri: Uri) -> Problem {
    let detail = format!("{} does not take {method}; see the Allow header", uri.path());
    Problem::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", detail)
}
