//! `homing serve` and `homing mcp`, as their clients see them.

mod editor;
mod hook;
mod load;
mod mcp;
mod python;
mod serve;
mod surface;

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use homing_testdb::PASSWORD;
use reqwest::Client;
use serde_json::Value;

pub use self::editor::Editor;
use crate::support::{Machine, Started, eventually};

/// A running `homing serve`.
pub struct Served {
    pub process: Started,
    pub url: String,
    pub token: String,
}

impl Served {
    fn start(machine: &Machine) -> Self {
        Self::with(machine, &[])
    }

    pub fn with(machine: &Machine, flags: &[&str]) -> Self {
        let process =
            machine.start(&[&["serve", "--json", "--listen", "127.0.0.1:0"], flags].concat());
        let line: Value = eventually("it listens", || process.stdout().parse().ok());
        let token = fs::read_to_string(line["token_file"].as_str().unwrap()).unwrap();
        let url = line["url"].as_str().unwrap().to_owned();
        Self { process, url, token: token.trim().to_owned() }
    }

    /// Sends a request, and reads the response up to its body.
    pub fn open(&self, method: &str, path: &str, body: &str) -> (u16, BufReader<TcpStream>) {
        let mut stream = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        // HTTP/1.0, so that a body simply ends with its connection.
        let request = format!(
            "{method} {path} HTTP/1.0\r\nHost: localhost\r\nAuthorization: Bearer {}\r\n\
             Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            self.token,
            body.len()
        );
        stream.write_all(request.as_bytes()).unwrap();
        let mut response = BufReader::new(stream);
        let lines = response.by_ref().lines().map(Result::unwrap);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        (head[0].split(' ').nth(1).unwrap().parse().unwrap(), response)
    }

    /// Asks again, as a client would, while the answer is that the store is unavailable.
    #[track_caller]
    fn call(&self, method: &str, path: &str, body: &str) -> Value {
        let (status, text) = eventually("the store is available", || {
            let (status, response) = self.open(method, path, body);
            let text = std::io::read_to_string(response).unwrap();
            assert!(!text.contains(PASSWORD), "{text}");
            (status != 503).then_some((status, text))
        });
        assert!(status < 300, "{method} {path}: {status} {text}");
        serde_json::from_str(&text).unwrap()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.call("GET", path, "")
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        self.call("POST", path, &body.to_string())
    }

    /// The job, once it has ended.
    #[track_caller]
    pub fn finished(&self, id: &str) -> Value {
        let job = || self.get(&format!("/v1/jobs/{id}?wait_seconds=30"));
        eventually(&format!("{id} has ended"), || {
            Some(job()).filter(|job| job["finished"].is_u64())
        })
    }
}

pub fn client() -> Client {
    #[allow(deprecated, reason = "reqwest wants a provider, though nothing here uses TLS")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}
