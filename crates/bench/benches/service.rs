//! The fan-out workload over HTTP, and on PostgreSQL.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use homing::FileStore;
use homing_runtime::{JobConfig, Jobs};
use homing_server::{Server, Service, Token};
use homing_testdb::Cluster;
use serde_json::{Value, json};

use crate::fanout::{RATE, open};
use crate::process::{self, Running, median, run_afresh};
use crate::{Measured, workload};

const TOKEN: &str = "a-token-for-the-benchmark-only";

pub(crate) fn on_postgres() -> Measured {
    let cluster = Cluster::start_durable().ok_or("this row needs PostgreSQL; install it")?;
    let fsync = cluster.sql(&cluster.database(), "SHOW fsync");
    if fsync.trim() != "on" {
        return Err("the database does not sync, so its figure would mean nothing".into());
    }
    median(RATE, || run_afresh(&[], &["postgres", &cluster.database(), "20", "50", "1"]))
}

/// Serves the workload's runner, and prints the address.
pub(crate) async fn serve() -> Measured {
    let service = Service::new(
        Jobs::new(open(FileStore::open("store").await?).await?, JobConfig::default()),
        Vec::new(),
    );
    let listening = Server::new(Token::given(TOKEN)?).bind(([127, 0, 0, 1], 0).into())?;
    println!("{}", listening.address());
    listening.serve(service, std::future::pending()).await;
    Ok(json!({}))
}

pub(crate) fn over_http() -> Measured {
    #[allow(deprecated, reason = "reqwest wants a provider, though nothing here uses TLS")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    median(RATE, || {
        let folder = process::scratch()?;
        let mut server = Running(
            process::command(folder.path(), &[], &["serve"])?.stdout(Stdio::piped()).spawn()?,
        );
        let mut address = String::new();
        BufReader::new(server.0.stdout.take().ok_or("no stdout")?).read_line(&mut address)?;
        let client = reqwest::Client::builder().no_proxy().build()?;
        let parent = |task| {
            let request = client.post(format!("http://{}/v1/jobs", address.trim()));
            let request = request.bearer_auth(TOKEN).json(&json!({"task": task}));
            async move {
                let job: Value = request.send().await?.error_for_status()?.json().await?;
                Ok(job["output"].as_str().map(str::to_owned))
            }
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(workload::measure([20, 50, 1], parent))
    })
}
