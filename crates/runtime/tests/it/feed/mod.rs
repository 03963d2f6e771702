//! The feed, through the jobs that read it.

mod cost;
mod crashes;
mod cursors;
mod stores;

use async_trait::async_trait;
use homing_runtime::feed::Topic;
use serde_json::json;

use crate::harness::*;

/// Asks for approval if its last message is `ask`, pauses if that is `pause`, or else repeats it.
struct Echo;

#[async_trait]
impl Runner for Echo {
    type Item = String;

    fn admit(&self, envelope: Envelope) -> String {
        envelope.text().to_owned()
    }

    async fn run(&self, run: &mut Run<String>) -> Result<(), RunError> {
        if !run.open_calls().is_empty() {
            run.record().result("call", "approved".to_owned()).commit().await?;
        }
        while run.safe_point().await? {
            let last = run.history().last().cloned().unwrap_or_default();
            let mut step = run.step("-".to_owned());
            match last.as_str() {
                "ask" => step.call("call").request("call", RequestKind::Approval, "rm", &json!({})),
                "pause" => return Err(RunError::pause("the key was refused")),
                text => step.answer(text),
            };
            step.commit().await?;
        }
        Ok(())
    }
}

async fn open(store: &impl SessionStore) -> Result<Jobs> {
    let homing = Homing::builder(Echo).start_time(START).open(store.backend()).await?;
    Ok(Jobs::new(homing, JobConfig::default()))
}

async fn worker(store: &impl SessionStore) -> Jobs {
    open(store).await.unwrap()
}

/// Runs a job until it has settled and been given up.
async fn settle(jobs: &Jobs, id: &str, task: &str) {
    assert!(jobs.run(Task::new(task).with_name(id)).await.unwrap().is_settled());
    jobs.homing().idle().await;
}

/// Runs jobs whose outputs are their ids.
async fn finish(jobs: &Jobs, ids: &[&str]) {
    for id in ids {
        settle(jobs, id, id).await;
    }
}

async fn follow_up(jobs: &Jobs, id: &str, text: &str) {
    let session = jobs.session(id).await.unwrap();
    session.send(text).await.unwrap();
    session.settled().await.unwrap();
    jobs.homing().idle().await;
}

/// A caller that keeps its cursor.
#[derive(Clone, Default)]
struct Client {
    cursor: Option<String>,
}

impl Client {
    async fn try_page(&mut self, jobs: &Jobs, limit: usize) -> Result<Vec<String>> {
        let page = jobs.collect(self.cursor.as_deref(), limit).await?;
        self.cursor = Some(page.cursor);
        Ok(page.outcomes.into_iter().map(|outcome| outcome.output.unwrap_or_default()).collect())
    }

    async fn page(&mut self, jobs: &Jobs, limit: usize) -> Vec<String> {
        self.try_page(jobs, limit).await.unwrap()
    }

    /// Every output that it has not had, sorted.
    async fn rest(&mut self, jobs: &Jobs) -> Vec<String> {
        let mut outputs = Vec::new();
        loop {
            let page = self.page(jobs, 3).await;
            if page.is_empty() {
                outputs.sort();
                return outputs;
            }
            outputs.extend(page);
        }
    }
}

async fn entry_ids(jobs: &Jobs) -> Vec<String> {
    let page = jobs.feed().read(Topic::All, None, usize::MAX).await.unwrap();
    let mut ids: Vec<String> = page.entries.into_iter().map(|entry| entry.id).collect();
    ids.sort();
    ids
}

const NOTHING: [&str; 0] = [];
