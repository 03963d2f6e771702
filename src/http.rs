//! The HTTP API, the MCP endpoint and the web page, for any runner. It needs the feature `http`.
//!
//! `docs/reference/library-http.md` is the guide.

use std::io;
use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::time::Duration;

use homing_runtime::{JobConfig, Jobs};
use homing_server::{AgentInfo, Listening, ServeError, Service, Token};

use crate::Homing;

/// A server that has its address, and answers once it is given a runtime.
#[derive(Debug)]
#[must_use = "it answers nothing until `serve` is awaited"]
pub struct Server {
    listening: Listening,
    agents: Vec<AgentInfo>,
    jobs: JobConfig,
}

impl Server {
    /// Takes the address. Requests must carry `token` as `Authorization: Bearer TOKEN`.
    ///
    /// A token that is not at least 16 ASCII characters without a space is refused, as
    /// [`io::ErrorKind::InvalidInput`].
    pub async fn bind(address: impl Into<SocketAddr>, token: &str) -> io::Result<Self> {
        let token = Token::given(token).map_err(to_io_error)?;
        let listening =
            homing_server::Server::new(token).bind(address.into()).map_err(to_io_error)?;
        Ok(Self { listening, agents: Vec::new(), jobs: JobConfig::default() })
    }

    /// The address, with the port that was picked if 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.listening.address()
    }

    /// Accepts a DNS name, with no scheme or port, by which clients reach the server. Otherwise only
    /// `localhost` and IP addresses are accepted.
    pub fn allow_host(mut self, name: impl Into<String>) -> Self {
        self.listening.allow_host(name.into());
        self
    }

    /// Shows clients an agent that a job can name. The runner alone decides which names it accepts.
    pub fn list_agent(mut self, name: impl Into<String>, description: impl Into<String>) -> Self {
        self.agents.push(AgentInfo {
            name: name.into(),
            description: description.into(),
            source: "built-in".to_owned(),
            ..AgentInfo::default()
        });
        self
    }

    /// The jobs in progress at which a caller who stays for the answer has to wait: 64 by default.
    pub fn max_concurrent_jobs(mut self, jobs: NonZeroU32) -> Self {
        self.jobs.max_concurrent_jobs = jobs;
        self
    }

    /// Deletes each job this long after it has finished. By default jobs are kept.
    pub fn retain_completed(mut self, age: Duration) -> Self {
        self.jobs.retain_completed = Some(age);
        self
    }

    /// Offers the trees of the runtime's scope until `stop` resolves. It then ends every wait and
    /// stream, answers the requests in progress, and returns. The runtime is not shut down.
    pub async fn serve(self, homing: Homing, stop: impl Future<Output = ()>) {
        let service = Service::new(Jobs::new(homing, self.jobs), self.agents);
        self.listening.serve(service, stop).await;
    }
}

fn to_io_error(error: ServeError) -> io::Error {
    match error {
        // Its own words name a flag of the command.
        ServeError::Listen { address, source } => {
            io::Error::new(source.kind(), format!("cannot listen on {address}: {source}"))
        }
        error => io::Error::new(io::ErrorKind::InvalidInput, error.to_string()),
    }
}
