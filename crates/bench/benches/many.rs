//! Stores of 100,000 trees.

use std::process::Stdio;
use std::time::{Duration, Instant, SystemTime};

use homing::{
    Action, Envelope, FileStore, Homing, Run, RunError, Runner, Timer, Timestamp, async_trait,
};
use serde_json::json;
use tokio::task::JoinSet;

use crate::Measured;
use crate::process::{self, cpu_seconds, median};
use crate::workload::Failure;

const TREES: usize = 100_000;
const SUBMITTERS: usize = 100;
const WATCHED: Duration = Duration::from_secs(10);

/// Does what its task says.
struct Rester;

#[async_trait]
impl Runner for Rester {
    type Item = String;

    fn admit(&self, envelope: Envelope) -> String {
        envelope.text().to_owned()
    }

    async fn run(&self, run: &mut Run<String>) -> Result<(), RunError> {
        match run.history()[0].as_str() {
            "pause" => Err(RunError::pause("for the benchmark")),
            "sleep" => Err(RunError::sleep("for the benchmark", Duration::from_secs(86_400))),
            "timer" => {
                let timer = Timer::after(Duration::from_secs(86_400), "for the benchmark");
                let mut step = run.step(String::new());
                Ok(step.act(Action::SetTimer(timer)).answer("set").commit().await.map(drop)?)
            }
            _ => Ok(run.step(String::new()).answer("done").commit().await.map(drop)?),
        }
    }
}

async fn open() -> Result<Homing, Failure> {
    let store = FileStore::open("store").await?;
    Ok(Homing::builder(Rester).limits(crate::workload::limits()).open(store).await?)
}

/// Waits until the process has done what it had to, and then measures it doing nothing.
async fn at_rest() -> Measured {
    let (began, mut descriptors) = (Instant::now(), 0);
    let busy_share = async |period: Duration| {
        let before = cpu_seconds();
        tokio::time::sleep(period).await;
        (cpu_seconds() - before) / period.as_secs_f64()
    };
    while busy_share(Duration::from_millis(500)).await > 0.05 && began.elapsed().as_secs() < 300 {
        descriptors = descriptors.max(process::descriptors()?);
    }
    let settled = began.elapsed().as_secs_f64();
    Ok(json!({
        "settled_s": settled,
        "cpu_percent": 100.0 * busy_share(WATCHED).await,
        "resident_mib": process::mebibytes(std::process::id(), "VmRSS")?,
        "descriptors": descriptors.max(process::descriptors()?),
    }))
}

/// Makes the trees: all `finished`, all with `timers`, or else half paused and half asleep.
pub(crate) async fn fill(kind: &str) -> Measured {
    let (homing, began) = (open().await?, Instant::now());
    let tasks = match kind {
        "finished" => ["finish"; 2],
        "timers" => ["timer"; 2],
        _ => ["pause", "sleep"],
    };
    let submitter = |first: usize| {
        let homing = homing.clone();
        async move {
            for number in (first..TREES).step_by(SUBMITTERS) {
                homing.submit(tasks[number % 2]).await?;
            }
            Ok::<_, Failure>(())
        }
    };
    (0..SUBMITTERS)
        .map(submitter)
        .collect::<JoinSet<_>>()
        .join_all()
        .await
        .into_iter()
        .collect::<Result<(), _>>()?;
    let trees_per_s = TREES as f64 / began.elapsed().as_secs_f64();
    let mut line = match kind {
        "finished" => {
            homing.idle().await;
            json!({})
        }
        _ => at_rest().await?,
    };
    homing.shutdown().await;
    line["trees_per_s"] = json!(trees_per_s);
    Ok(line)
}

pub(crate) async fn rest() -> Measured {
    let _homing = open().await?;
    at_rest().await
}

/// Says when, by the time of day, its first work was durable.
pub(crate) async fn accept() -> Measured {
    let homing = open().await?;
    let session = homing.submit("finish").await?;
    let accepted = homing.now();
    session.outcome().await?;
    homing.shutdown().await;
    Ok(json!({"accepted": accepted}))
}

pub(crate) fn idle() -> Measured {
    resting("idle")
}

pub(crate) fn timers() -> Measured {
    resting("timers")
}

fn resting(kind: &str) -> Measured {
    let folder = process::scratch()?;
    let run = |part: &[&str]| process::run(folder.path(), &[], part);
    Ok(json!({"after_making_them": run(&["fill", kind])?, "after_a_restart": run(&["rest"])?}))
}

pub(crate) fn finished() -> Measured {
    let folder = process::scratch()?;
    process::run(folder.path(), &[], &["fill", "finished"])?;
    rustix::fs::sync();
    let first_work = median("ms", || {
        let began = Timestamp::from(SystemTime::now());
        let line = process::run(folder.path(), &[], &["accept"])?;
        Ok(json!({"ms": process::number(&line, "accepted") - began.as_millis() as f64}))
    })?;
    let first_page = median("ms", || {
        let began = Instant::now();
        let output = process::homing(folder.path())?.arg("ls").stderr(Stdio::null()).output()?;
        if String::from_utf8(output.stdout)?.matches("completed").count() != 50 {
            return Err("`homing ls` did not show 50 finished trees".into());
        }
        Ok(json!({"ms": began.elapsed().as_secs_f64() * 1e3}))
    })?;
    Ok(json!({"first_work": first_work, "first_page": first_page}))
}
