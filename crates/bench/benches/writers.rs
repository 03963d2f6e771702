//! 20,000 queued children that all write to one path, beside as many that write nowhere.

use std::time::Instant;

use homing::{Agent, Envelope, FileStore, Homing, Run, RunError, Runner, Task, Until, async_trait};
use serde_json::json;

use crate::process::{self, number, run_afresh};
use crate::{Measured, workload};

const CHILDREN: usize = 20_000;

/// The root's task is its children's agent: `writer` or `other`.
struct Queued;

#[async_trait]
impl Runner for Queued {
    type Item = String;

    fn admit(&self, envelope: Envelope) -> String {
        envelope.text().to_owned()
    }

    fn define(&self, task: &Task, _: Option<&Agent>) -> Result<Agent, String> {
        let name = task.agent().unwrap_or("root");
        Ok(Agent::new(name).with_write_paths((name == "writer").then_some("out")))
    }

    async fn run(&self, run: &mut Run<String>) -> Result<(), RunError> {
        while run.safe_point().await? {
            let is_new_root = run.agent().name() == "root" && run.turns() == 0;
            let agent = run.history()[0].clone();
            let mut step = run.step(String::new());
            if is_new_root {
                for _ in 0..process::scaled(CHILDREN) {
                    step.spawn(&agent, "work");
                }
                step.wait(Until::All);
            } else {
                step.answer("done");
            }
            step.commit().await?;
        }
        Ok(())
    }
}

/// The writers take turns. With one slot the others do too, so both make the same commits.
pub(crate) async fn run(agent: &str, slots: u32) -> Measured {
    let mut limits = workload::limits();
    limits.max_running = slots;
    let store = FileStore::open("store").await?;
    let homing = Homing::builder(Queued).limits(limits).open(store).await?;
    let began = Instant::now();
    homing.submit(agent).await?.outcome().await?.output.ok_or("the root has no answer")?;
    let micros = began.elapsed().as_secs_f64() * 1e6 / process::scaled(CHILDREN) as f64;
    homing.shutdown().await;
    Ok(json!({"us_per_child": micros}))
}

pub(crate) fn row() -> Measured {
    let writers = run_afresh(&[], &["queued", "writer", "16"])?;
    let others = run_afresh(&[], &["queued", "other", "1"])?;
    let ratio = number(&writers, "us_per_child") / number(&others, "us_per_child");
    Ok(json!({"writers": writers, "others": others, "ratio": ratio}))
}
