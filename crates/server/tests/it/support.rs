//! A real server on loopback, and a client that holds every answer to the OpenAPI document.

use std::net::SocketAddr;
use std::time::Duration;

use homing_runtime::{Homing, JobConfig, Jobs};
use homing_server::{AgentInfo, Server, Service, Token};
use homing_storage::{MemoryStore, SessionStore};
use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::script::Script;

pub const TOKEN: &str = "a-token-for-the-tests";

pub struct Worker {
    pub address: SocketAddr,
    pub homing: Homing,
    pub jobs: Jobs,
    pub http: Client,
    document: Value,
    stop: oneshot::Sender<()>,
    served: JoinHandle<()>,
}

pub fn server() -> Server {
    Server::new(Token::given(TOKEN).unwrap())
}

impl Worker {
    pub async fn start() -> Self {
        Self::on(MemoryStore::new()).await
    }

    pub async fn on(store: impl SessionStore) -> Self {
        Self::with(store, server(), json!({})).await
    }

    pub async fn with(store: impl SessionStore, server: Server, config: Value) -> Self {
        let homing = Homing::builder(Script).scope("here").open(store).await.unwrap();
        Self::serving(homing, server, config).await
    }

    pub async fn serving(homing: Homing, server: Server, config: Value) -> Self {
        #[allow(deprecated, reason = "reqwest wants a provider, though nothing here uses TLS")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let config: JobConfig = serde_json::from_value(config).unwrap();
        let (name, tools) = ("worker".to_owned(), vec!["shell".to_owned()]);
        let agents = vec![AgentInfo { name, tools, ..AgentInfo::default() }];
        let jobs = Jobs::new(homing.clone(), config);
        let service = Service::new(jobs.clone(), agents);
        let listening = server.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let (address, (stop, stopped)) = (listening.address(), oneshot::channel());
        let served = tokio::spawn(listening.serve(service, async { stopped.await.unwrap_or(()) }));
        let http = Client::builder().no_proxy().build().unwrap();
        let document = http.get(format!("http://{address}/v1/openapi.json")).send().await.unwrap();
        let mut document = document.json().await.unwrap();
        refuse_unknown_fields(&mut document);
        Self { address, homing, jobs, http, document, stop, served }
    }

    pub async fn stop(self) {
        self.stop.send(()).unwrap();
        self.served.await.unwrap();
        self.homing.shutdown().await;
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, self.url(path)).bearer_auth(TOKEN)
    }

    /// The body of a `GET` that must succeed.
    pub async fn get(&self, path: &str) -> Value {
        let (status, body) = self.send(self.request(Method::GET, path)).await;
        assert_eq!(status, 200, "{path}: {body}");
        body
    }

    pub async fn post(&self, path: &str, body: Value) -> (u16, Value) {
        self.send(self.request(Method::POST, path).json(&body)).await
    }

    pub async fn post_once(&self, key: &str, path: &str, body: Value) -> (u16, Value) {
        self.send(self.request(Method::POST, path).header("idempotency-key", key).json(&body)).await
    }

    /// Submits a job and stays until it has settled.
    pub async fn run(&self, id: &str, task: &str) -> Value {
        self.post("/v1/jobs", json!({"id": id, "task": task})).await.1
    }

    pub async fn launch(&self, id: &str, task: &str) {
        let job = json!({"id": id, "task": task, "background": true});
        assert!(self.post("/v1/jobs", job).await.0 < 300);
    }

    pub async fn settled(&self, id: &str) -> Value {
        self.get(&format!("/v1/jobs/{id}?wait_seconds=40")).await
    }

    pub async fn send(&self, request: RequestBuilder) -> (u16, Value) {
        let request = request.build().unwrap();
        let (method, path) =
            (request.method().as_str().to_lowercase(), request.url().path().to_owned());
        let response = self.http.execute(request).await.unwrap();
        let status = response.status().as_u16();
        let media_type = response.headers()["content-type"].to_str().unwrap().to_owned();
        let body = response.json().await.unwrap();
        let mut schema = if status >= 400 {
            assert_eq!(media_type, "application/problem+json");
            json!({"$ref": "#/components/schemas/Problem", "unevaluatedProperties": false})
        } else {
            let mut parts: Vec<&str> = path.split('/').collect();
            parts.iter_mut().skip(3).take(1).for_each(|part| *part = "{id}");
            let responses = &self.document["paths"][parts.join("/")][method]["responses"];
            responses[status.to_string()]["content"][media_type]["schema"].clone()
        };
        assert!(schema.is_object(), "{status} from {path} is not in the document");
        schema["components"] = self.document["components"].clone();
        if let Err(error) = jsonschema::validate(&schema, &body) {
            panic!("{path} breaks its schema at {}: {error}", error.instance_path());
        }
        (status, body)
    }
}

fn refuse_unknown_fields(schema: &mut Value) {
    match schema {
        Value::Object(object) => {
            let inner = object.iter_mut().filter(|(key, _)| *key != "allOf");
            inner.for_each(|(_, value)| refuse_unknown_fields(value));
            if object.contains_key("$ref") {
                object.insert("unevaluatedProperties".to_owned(), false.into());
            }
        }
        Value::Array(items) => items.iter_mut().for_each(refuse_unknown_fields),
        _ => {}
    }
}

pub async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), poll).await.unwrap();
}

/// One field of each element.
pub fn column(items: &Value, field: &str) -> Vec<Value> {
    items.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}
