//! Whether a reply ends the work: reports, checks and reviews.

use homing_runtime::{RunError, Step, Task, Verdict};
use serde_json::{Value, json};

use super::item::{Item, requests, strikes, text_of};
use super::spec::Spec;
use super::turns::Loop;
use super::{Work, clip};
use crate::definitions::Report;
use crate::model::{Reply, Stop};
use crate::tool::ToolSpec;

/// How many times a cut, empty or malformed answer is handed back.
const REPAIRS: u32 = 2;

// The history holds these openings, and the tries are counted by them.
const CUT: &str = "Your reply was cut off by the output limit.";
const EMPTY: &str = "Your reply was empty.";
const MALFORMED: &str = "Your report was not accepted";
const UNVERIFIED: &str = "The check of your work failed";

/// What a reply or report comes to.
pub(super) enum Conclusion {
    /// The answer stands, unless a guardian is named to review it.
    Answer {
        text: String,
        malformed: Option<bool>,
        guardian: Option<(Task, u32)>,
    },
    Verdict(Verdict, String),
    /// The agent is asked to try again.
    Again(String),
    Fail(String, Option<String>),
}

impl Conclusion {
    fn plain(text: String) -> Self {
        Self::Answer { text, malformed: None, guardian: None }
    }

    /// Adds it to a step. `call` is the `submit_report` that it answers, if there was one.
    pub(super) fn record(self, step: &mut Step<'_, Item>, call: Option<&str>) {
        if let Some(call) = call {
            let result = match &self {
                Self::Again(why) | Self::Fail(why, _) => Err(why.clone()),
                _ => Ok("Your report is recorded.".to_owned()),
            };
            step.result(call, Item::result(call, result));
        }
        match self {
            Self::Answer { text, malformed, guardian } => {
                if let Some(malformed) = malformed {
                    step.detail("report_malformed", malformed.then_some(true));
                }
                match guardian {
                    Some((task, max_reviews)) => step.answer_for_review(text, task, max_reviews),
                    None => step.answer(text),
                }
            }
            Self::Verdict(verdict, findings) => step.verdict(verdict, findings),
            Self::Again(_) if call.is_some() => step,
            Self::Again(why) => step.append(Item::reminder(&why)),
            Self::Fail(cause, output) => step.fail(cause, output),
        };
    }
}

impl Spec {
    fn report(&self) -> Option<Report> {
        let verdict = || {
            let properties = json!({
                "verdict": {"type": "string", "enum": ["approve", "reject"]},
                "findings": {"type": "string", "description": "Each fault, its evidence and what would mend it"},
            });
            Report::Schema(
                json!({"type": "object", "properties": properties, "required": ["verdict"]}),
            )
        };
        self.reviews.then(verdict).or_else(|| self.definition.report.clone())
    }

    pub(super) fn report_tool(&self) -> Option<ToolSpec> {
        let description = "Hand in your result. Call it once, when you have finished.".to_owned();
        Some(ToolSpec {
            name: "submit_report".to_owned(),
            description,
            parameters: self.report()?.schema(),
        })
    }
}

impl Loop<'_> {
    /// Judges a reply that makes no call.
    pub(super) async fn judge_prose(&mut self, reply: &Reply) -> Result<Conclusion, RunError> {
        let text = text_of(&reply.blocks);
        let may_repair = |opening| strikes(self.work.run.history(), opening) < REPAIRS;
        let (spec, is_empty) = (&self.work.spec, text.trim().is_empty());
        let is_checked = is_empty || spec.report().is_some() || spec.verify.is_some();
        Ok(match &reply.stop {
            Stop::Refusal(reason) => {
                Conclusion::Fail(format!("the model declined: {reason}"), None)
            }
            Stop::Length if may_repair(CUT) => {
                Conclusion::Again(format!("{CUT} Give it again, more briefly."))
            }
            Stop::Length => Conclusion::Fail(
                "its replies kept reaching the output limit".to_owned(),
                Some(text),
            ),
            // It will be woken and answer again, so there is nothing to check yet.
            Stop::End if is_checked && self.has_live_children().await? => Conclusion::plain(text),
            Stop::End if is_empty && may_repair(EMPTY) => {
                Conclusion::Again(format!("{EMPTY} Give your whole answer."))
            }
            Stop::End if is_empty => {
                Conclusion::Fail("the model kept giving empty replies".to_owned(), None)
            }
            Stop::End if spec.report().is_some() => {
                let report = serde_json::from_str(text.trim()).ok().filter(Value::is_object);
                self.judge_report(report.ok_or_else(|| "it was prose".to_owned()), &text).await?
            }
            Stop::End => self.work.conclude(text, None).await?,
        })
    }

    /// Judges a report. `written` is what is kept of it if it cannot be repaired.
    pub(super) async fn judge_report(
        &mut self,
        report: Result<Value, String>,
        written: &str,
    ) -> Result<Conclusion, RunError> {
        let schema = self.work.spec.report();
        let report = report
            .and_then(|report| schema.map_or(Ok(()), |s| s.validate(&report)).map(|()| report));
        match report {
            Ok(report) if self.work.spec.reviews => {
                let verdict =
                    if report["verdict"] == "approve" { Verdict::Approve } else { Verdict::Reject };
                let word = if verdict == Verdict::Approve { "approved" } else { "rejected" };
                let findings = report["findings"].as_str().unwrap_or_default();
                Ok(Conclusion::Verdict(
                    verdict,
                    format!("The guardian {word} the answer. {findings}").trim().to_owned(),
                ))
            }
            Ok(report) => self.work.conclude(report.to_string(), Some(false)).await,
            Err(fault) if strikes(self.work.run.history(), MALFORMED) < REPAIRS => {
                Ok(Conclusion::Again(format!(
                    "{MALFORMED}: {fault}. Call submit_report with arguments that fit its schema."
                )))
            }
            Err(_) => self.work.conclude(written.to_owned(), Some(true)).await,
        }
    }

    async fn has_live_children(&self) -> Result<bool, RunError> {
        Ok(self.work.run.children().await?.iter().any(|child| !child.status.is_finished()))
    }
}

impl Work<'_> {
    /// Puts an answer through the session's check, and names its guardian.
    pub(super) async fn conclude(
        &mut self,
        text: String,
        malformed: Option<bool>,
    ) -> Result<Conclusion, RunError> {
        if let Some(verify) = self.spec.verify.clone() {
            self.run
                .reporter()
                .report(homing_runtime::Activity::Tool(format!("verify {}", verify.command)));
            let argv = vec!["/bin/sh".to_owned(), "-c".to_owned(), verify.command.clone()];
            let finished = self.launch(argv, None, true).await?;
            if let Some(failure) = finished.failure {
                let output =
                    clip(format!("{}{}", finished.stdout, finished.stderr).trim(), 3 << 10);
                let what = format!("`{}` {failure}\n{output}", verify.command);
                return Ok(match strikes(self.run.history(), UNVERIFIED) < verify.retries {
                    true => Conclusion::Again(format!(
                        "{UNVERIFIED}. Put it right, then answer again. {what}"
                    )),
                    false => Conclusion::Fail(
                        format!("the check failed: {}", what.trim_end()),
                        Some(text),
                    ),
                });
            }
        }
        let guardian = self.spec.definition.guardian.as_ref().map(|guardian| {
            let (task, answer) = (clip(&requests(self.run.history()), 32 << 10), clip(&text, 64 << 10));
            let (task, answer) = (homing_runtime::Envelope::escape(&task), homing_runtime::Envelope::escape(&answer));
            let review = format!(
                "Review this answer to this task.\n\n<homing:task>\n{task}\n</homing:task>\n\n<homing:answer>\n{answer}\n</homing:answer>"
            );
            (Task::new(review).with_agent(&guardian.agent).with_option("reviews", true), guardian.max_reviews)
        });
        Ok(Conclusion::Answer { text, malformed, guardian })
    }
}
