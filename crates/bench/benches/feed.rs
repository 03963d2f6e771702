//! Reading the feed, in a small store and in a large one.

use std::time::Instant;

use homing::{Envelope, FileStore, Homing, RequestKind, Run, RunError, Runner, async_trait};
use homing_runtime::{JobConfig, Jobs};
use serde_json::json;
use tokio::task::JoinSet;

use crate::workload::Failure;
use crate::{Measured, process};

const SUBMITTERS: usize = 100;
const PAGE: usize = 50;
const READS: usize = 101;
const MEASURES: [&str; 3] = ["outcomes_ms", "approvals_ms", "empty_poll_ms"];

/// Asks for approval if its task is `ask`, and otherwise answers.
struct Asker;

#[async_trait]
impl Runner for Asker {
    type Item = String;

    fn admit(&self, envelope: Envelope) -> String {
        envelope.text().to_owned()
    }

    async fn run(&self, run: &mut Run<String>) -> Result<(), RunError> {
        let asks = run.history()[0] == "ask";
        let mut step = run.step(String::new());
        if asks {
            step.call("call").request("call", RequestKind::Approval, "shell", &json!({}));
        } else {
            step.answer("done");
        }
        Ok(step.commit().await.map(drop)?)
    }
}

async fn open() -> Result<Homing, Failure> {
    let store = FileStore::open("store").await?;
    Ok(Homing::builder(Asker).limits(crate::workload::limits()).open(store).await?)
}

/// Makes the trees, of which a tenth wait for approval, and builds their feed.
pub(crate) async fn fill(trees: usize) -> Measured {
    let homing = open().await?;
    let mut submitters = JoinSet::new();
    for first in 0..SUBMITTERS {
        let homing = homing.clone();
        submitters.spawn(async move {
            for number in (first..trees).step_by(SUBMITTERS) {
                homing.submit(if number % 10 == 0 { "ask" } else { "finish" }).await?;
            }
            Ok::<_, Failure>(())
        });
    }
    for submitted in submitters.join_all().await {
        submitted?;
    }
    homing.idle().await;
    let began = Instant::now();
    Jobs::new(homing.clone(), JobConfig::default()).collect(None, 1).await?;
    let build_ms = millis(began);
    homing.shutdown().await;
    Ok(json!({"build_ms": build_ms}))
}

/// Reads the feed in a new process.
pub(crate) async fn read() -> Measured {
    let jobs = Jobs::new(open().await?, JobConfig::default());
    jobs.homing().idle().await;
    let began = Instant::now();
    jobs.collect(None, 1).await?;
    let first_read_ms = millis(began);
    let end = jobs.collect(Some(&jobs.cursor_since(std::time::Duration::ZERO)), PAGE).await?.cursor;
    let outcomes = async || Ok(jobs.collect(None, PAGE).await?.outcomes.len());
    let approvals = async || Ok(jobs.waiting_calls(None, PAGE).await?.requests.len());
    let empty_poll = async || Ok(jobs.collect(Some(&end), PAGE).await?.outcomes.len());
    Ok(json!({
        "first_read_ms": first_read_ms,
        "outcomes_ms": median_millis(PAGE, outcomes).await?,
        "approvals_ms": median_millis(PAGE, approvals).await?,
        "empty_poll_ms": median_millis(0, empty_poll).await?,
    }))
}

async fn median_millis(
    expected: usize,
    read: impl AsyncFn() -> homing::Result<usize>,
) -> Result<f64, Failure> {
    let mut times = Vec::new();
    for _ in 0..READS {
        let began = Instant::now();
        let count = read().await?;
        times.push(millis(began));
        if count != expected {
            return Err(format!("a page had {count} entries and not {expected}").into());
        }
    }
    times.sort_by(f64::total_cmp);
    Ok(times[READS / 2])
}

fn millis(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1e3
}

fn with_trees(trees: &str) -> Measured {
    let folder = process::scratch()?;
    let filled = process::run(folder.path(), &[], &["fill-feed", trees])?;
    rustix::fs::sync();
    let mut line = process::run(folder.path(), &[], &["read-feed"])?;
    line["build_ms"] = filled["build_ms"].clone();
    Ok(line)
}

pub(crate) fn row() -> Measured {
    let small = with_trees("1000")?;
    let large = with_trees("100000")?;
    let mut ratios = json!({});
    for measure in MEASURES {
        ratios[measure] =
            json!(process::number(&large, measure) / process::number(&small, measure));
    }
    Ok(json!({"1000_trees": small, "100000_trees": large, "ratios": ratios}))
}
