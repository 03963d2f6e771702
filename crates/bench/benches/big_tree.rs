//! Reading a little of a tree of 200 MB: 20,000 children that each answer with 9 KB.

use std::fs::File;
use std::io::Read;
use std::time::Instant;

use homing::{Envelope, FileStore, Homing, Observer, Run, RunError, Runner, Until, async_trait};
use serde_json::json;

use crate::workload::{self, Failure};
use crate::{Measured, process};

const CHILDREN: usize = 20_000;
const ANSWER_BYTES: usize = 9000;
/// The pages that the HTTP API gives by default.
const EVENTS: usize = 1000;
const ENTRIES: usize = 100;
const READS: usize = 21;

struct Wide;

#[async_trait]
impl Runner for Wide {
    type Item = ();

    fn admit(&self, _: Envelope) {}

    async fn run(&self, run: &mut Run<()>) -> Result<(), RunError> {
        while run.safe_point().await? {
            let is_new_root = run.session().parent().is_none() && run.turns() == 0;
            let mut step = run.step(());
            if is_new_root {
                for _ in 0..process::scaled(CHILDREN) {
                    step.spawn("worker", "work");
                }
                step.wait(Until::All);
            } else {
                step.answer("x".repeat(ANSWER_BYTES));
            }
            step.commit().await?;
        }
        Ok(())
    }
}

pub(crate) async fn grow() -> Measured {
    let mut limits = workload::limits();
    limits.max_admit_bytes = u32::MAX;
    let homing = Homing::builder(Wide).limits(limits).open(FileStore::open("store").await?).await?;
    homing.start("big", "work").await?.outcome().await?;
    homing.shutdown().await;
    Ok(json!({}))
}

async fn median_ms(read: impl AsyncFn() -> Result<(), Failure>) -> Result<f64, Failure> {
    let mut times = Vec::new();
    for _ in 0..READS {
        let began = Instant::now();
        read().await?;
        times.push(began.elapsed());
    }
    times.sort();
    Ok(times[READS / 2].as_secs_f64() * 1e3)
}

pub(crate) async fn read() -> Measured {
    let store = FileStore::open("store").await?;
    let observer = Observer::new(&store);
    let middle = process::scaled(CHILDREN) / 2;
    let child = format!("big.worker-{middle}");
    let mut events = observer.events(&child, None).await?;
    let mut cursor = None;
    while let Some(event) = events.next().await? {
        cursor = Some(event.cursor);
    }

    let session = async |observer: &Observer| -> Result<(), Failure> {
        let mut tree = observer.snapshot(&child).await?;
        tree.task(&child).await?;
        tree.outcome(&child).await?.ok_or("the child has no outcome")?;
        Ok(())
    };
    let page_of_events = async || {
        let mut events = observer.events("big", cursor.as_deref()).await?;
        for _ in 0..EVENTS {
            events.next().await?.ok_or("the page is short")?;
        }
        Ok(())
    };
    let page_of_transcript = async || {
        observer.snapshot("big").await?.transcript("big", middle..middle + ENTRIES).await?;
        Ok(())
    };
    let journal = "store/trees/big.jsonl";
    let bare_read = async || {
        let mut file = File::open(journal)?;
        let mut buffer = vec![0; 2 << 20];
        while file.read(&mut buffer)? > 0 {}
        Ok(())
    };
    Ok(json!({
        "journal_mb": std::fs::metadata(journal)?.len() as f64 / 1e6,
        "session_ms": median_ms(async || session(&observer).await).await?,
        "events_ms": median_ms(page_of_events).await?,
        "transcript_ms": median_ms(page_of_transcript).await?,
        "cold_session_ms": median_ms(async || session(&Observer::new(&store)).await).await?,
        "bare_read_of_journal_ms": median_ms(bare_read).await?,
    }))
}

pub(crate) fn row() -> Measured {
    let folder = process::scratch()?;
    process::run(folder.path(), &[], &["grow-big-tree"])?;
    process::run(folder.path(), &[], &["read-big-tree"])
}
