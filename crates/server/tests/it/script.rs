//! A runner that does what its last message says.

use async_trait::async_trait;
use homing_runtime::{
    Activity, Agent, Envelope, RequestKind, Run, RunError, Runner, Task, Until, Usage,
};
use serde_json::{Value, json};

pub struct Script;

#[async_trait]
impl Runner for Script {
    type Item = String;

    fn admit(&self, envelope: Envelope) -> String {
        envelope.text().to_owned()
    }

    fn define(&self, task: &Task, _: Option<&Agent>) -> Result<Agent, String> {
        match task.agent().unwrap_or("supervisor") {
            name @ ("supervisor" | "worker") => Ok(Agent::new(name)),
            name => Err(format!("there is no agent `{name}`")),
        }
    }

    async fn run(&self, run: &mut Run<String>) -> Result<(), RunError> {
        if let Some(call) = run.open_calls().first() {
            let decision = serde_json::to_string(&call.decision)?;
            run.record().result("call", decision).commit().await?;
        }
        while run.safe_point().await? {
            let last = run.history().last().cloned().unwrap_or_default();
            let (runs, reporter) = (run.history().len(), run.reporter());
            let tools: Option<Value> = run.assignment().label("external_tools")?;
            let mut step = run.step("thinking".to_owned());
            step.spend(Usage::new(10, 1));
            match last.split_once(' ').unwrap_or((&last, "")) {
                ("hang", _) => loop {
                    reporter.report(Activity::Tool("hanging".to_owned()));
                    tokio::time::sleep(std::time::Duration::from_millis(20)).await;
                },
                ("fail", _) if runs == 1 => return Err(RunError::fail("it broke")),
                ("spawn", rest) => {
                    let (count, task) = rest.split_once(' ').unwrap();
                    for _ in 0..count.parse()? {
                        step.spawn("worker", task);
                    }
                    step.wait(Until::All)
                }
                ("delegate", _) => {
                    let child = Task::new("elsewhere").with_name("far").external();
                    step.spawn("worker", child).wait(Until::All)
                }
                ("approval", tool) => {
                    step.call("call").request("call", RequestKind::Approval, tool, &json!({"n": 1}))
                }
                ("external", _) => {
                    let tool = tools.unwrap()[0]["name"].as_str().unwrap().to_owned();
                    step.call("call").request("call", RequestKind::Result, tool, &json!({"n": 2}))
                }
                _ => step.answer(last.as_str()),
            };
            step.commit().await?;
        }
        Ok(())
    }
}
