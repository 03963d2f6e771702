//! One session of 10,000 turns.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use homing::{Envelope, FileStore, Homing, Run, RunError, Runner, Until, async_trait};
use serde_json::json;

use crate::workload::{self, Failure};
use crate::{Measured, process};

const TURNS: usize = 10_000;
const SAMPLE: usize = 1000;

/// Takes turns of 1 KiB. With the task `waking`, each starts a child and waits for it, so that each
/// is a run of its own.
#[derive(Clone, Default)]
struct Talker {
    /// The time, and the processor time, at the start of each of the root's turns.
    marks: Arc<Mutex<Vec<(Instant, f64)>>>,
}

#[async_trait]
impl Runner for Talker {
    type Item = String;

    fn admit(&self, envelope: Envelope) -> String {
        envelope.text().to_owned()
    }

    async fn run(&self, run: &mut Run<String>) -> Result<(), RunError> {
        while run.safe_point().await? {
            let (task, turns) = (run.history()[0].clone(), run.turns() as usize);
            let is_follow_up = run.assignment().number() > 1;
            if task != "child" {
                let mark = (Instant::now(), process::cpu_seconds());
                self.marks.lock().unwrap_or_else(PoisonError::into_inner).push(mark);
            }
            let mut step = run.step("x".repeat(1024));
            if task == "child" || turns == TURNS || is_follow_up {
                step.answer("done");
            } else if task == "waking" {
                step.spawn("worker", "child").wait(Until::All);
            }
            step.commit().await?;
        }
        Ok(())
    }
}

async fn open(talker: Talker) -> Result<Homing, Failure> {
    let store = FileStore::open("store").await?;
    Ok(Homing::builder(talker).limits(workload::limits()).open(store).await?)
}

pub(crate) async fn take_turns(kind: &str) -> Measured {
    let talker = Talker::default();
    let homing = open(talker.clone()).await?;
    homing.start("long", kind).await?.outcome().await?;
    homing.shutdown().await;
    let marks = talker.marks.lock().unwrap_or_else(PoisonError::into_inner);
    let sample = |from: usize| {
        let ((began, cpu_before), (ended, cpu_after)) = (marks[from], marks[from + SAMPLE]);
        let micros = |seconds: f64| seconds * 1e6 / SAMPLE as f64;
        json!({"us_per_turn": micros((ended - began).as_secs_f64()), "cpu_us_per_turn": micros(cpu_after - cpu_before)})
    };
    Ok(json!({"first": sample(0), "last": sample(TURNS - SAMPLE)}))
}

/// From opening the store to the answer to a follow-up, for which the whole history is loaded.
pub(crate) async fn reopen() -> Measured {
    let began = Instant::now();
    let homing = open(Talker::default()).await?;
    let session = homing.session("long")?;
    session.send("again").await?;
    session.outcome().await?;
    let ms = began.elapsed().as_secs_f64() * 1e3;
    homing.shutdown().await;
    Ok(json!({"ms": ms}))
}

pub(crate) fn row() -> Measured {
    let one = |kind: &str| {
        let folder = process::scratch()?;
        let mut line = process::run(folder.path(), &[], &["long", kind])?;
        line["reopen"] = process::median("ms", || process::run(folder.path(), &[], &["reopen"]))?;
        Ok::<_, Failure>(line)
    };
    Ok(json!({"one_run": one("talking")?, "a_run_per_turn": one("waking")?}))
}
