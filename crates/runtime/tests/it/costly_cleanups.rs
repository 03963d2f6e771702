//! Cleanups that are heavy on the machine take turns.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use async_trait::async_trait;
use homing_runtime::{Assignment, Cleanup};

use crate::harness::*;

const CHILDREN: usize = 100;

#[derive(Default)]
struct Counts {
    opened: AtomicUsize,
    closing: AtomicUsize,
    most_at_once: AtomicUsize,
    closed: AtomicUsize,
}

/// Its children open something, and then wait to be cancelled.
struct SlowToClose(Arc<Counts>);

#[async_trait]
impl Runner for SlowToClose {
    type Item = ();

    fn admit(&self, _: Envelope) {}

    async fn run(&self, run: &mut Run<()>) -> Result<(), RunError> {
        if run.session().depth() > 0 {
            run.record().open_resource("checkout").commit().await?;
            self.0.opened.fetch_add(1, SeqCst);
            return Err(RunError::sleep("there is nothing to do", secs(1_000_000)));
        }
        let mut step = run.step(());
        for _ in 0..CHILDREN {
            step.spawn("worker", "task");
        }
        step.answer("started").commit().await?;
        Ok(())
    }

    fn is_costly_to_close(&self, _: &Assignment) -> bool {
        true
    }

    async fn close(&self, _: &Assignment, _: &[String]) -> Cleanup {
        let at_once = self.0.closing.fetch_add(1, SeqCst) + 1;
        self.0.most_at_once.fetch_max(at_once, SeqCst);
        // Within the limit for one, and far beyond it for the whole line.
        tokio::time::sleep(secs(400)).await;
        self.0.closing.fetch_sub(1, SeqCst);
        self.0.closed.fetch_add(1, SeqCst);
        Cleanup::default()
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_tree_is_closed_a_few_at_a_time_and_the_wait_counts_against_none() {
    let counts = Arc::new(Counts::default());
    let homing =
        Homing::builder(SlowToClose(counts.clone())).open(MemoryStore::new()).await.unwrap();
    let session = homing.start("p", "task").await.unwrap();
    tokio::time::sleep(secs(10)).await;
    assert_eq!(counts.opened.load(SeqCst), CHILDREN);
    session.cancel().await.unwrap();
    assert_eq!(session.outcome().await.unwrap().status, Status::Cancelled);
    assert_eq!(counts.closed.load(SeqCst), CHILDREN);
    assert_eq!(counts.most_at_once.load(SeqCst), 8);
}
