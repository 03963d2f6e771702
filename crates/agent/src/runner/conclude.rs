//! Whether a reply ends the work: reports, checks and reviews.

use homing_runtime::{Activity, Envelope, RunError, Step, Task, Verdict};
use serde_json::{Value, json};

use super::clip::clip;
use super::item::{Item, RetryReason, Source, requests};
use super::last_word;
use super::loop_state::Loop;
use super::retries::{self, MAX_RETRIES, SUBMIT_REPORT};
use super::spec::Spec;
use super::work::Work;
use crate::definitions::{Flavour, Kind, Report};
use crate::model::Stop;
use crate::schema::{Mismatch, Schema, lenient};
use crate::tool::{ToolError, ToolSpec};

const HELD: &str = "That answer was held back and is not your result, because you have children \
    or timers that you have not heard from. You will be woken by them. Only your final answer is \
    delivered, so give it whole, with all that still matters from earlier ones.";

/// Why a report is not accepted. The model can fix each.
#[derive(Debug, thiserror::Error)]
pub(super) enum ReportFault {
    #[error("it was prose")]
    Prose,
    #[error("{0}")]
    Arguments(ToolError),
    #[error(transparent)]
    Mismatch(Mismatch),
}

/// What a reply or report comes to.
pub(super) enum Conclusion {
    /// The answer stands, unless a guardian is named to review it.
    Answer {
        text: String,
        malformed: Option<bool>,
        guardian: Option<(Task, u32)>,
        /// Whether the agent is told that it will have to answer again.
        says_held: bool,
    },
    Verdict(Verdict, String),
    /// The agent is asked to try again.
    Again(RetryReason, String),
    Fail(String, Option<String>),
    /// The agent had no turn left in which to finish, and this is its last word.
    OutOfTurns(Option<String>),
}

impl Conclusion {
    /// Adds it to a step. `call` is the `submit_report` that it answers, if there was one.
    pub(super) fn record(self, step: &mut Step<'_, Item>, call: Option<&str>) {
        if let Some(call) = call {
            let item = match &self {
                Self::Again(reason, why) => Item {
                    retry_reason: Some(*reason),
                    ..Item::result(call, Err(ToolError::Model(why.clone())))
                },
                Self::Answer { says_held: true, .. } => Item {
                    retry_reason: Some(RetryReason::Held),
                    ..Item::result(call, Ok(HELD.to_owned()))
                },
                Self::Fail(why, _) => Item::result(call, Err(ToolError::Model(why.clone()))),
                _ => Item::result(call, Ok("Your report is recorded.".to_owned())),
            };
            step.result(call, item);
        }
        match self {
            Self::Answer { text, malformed, guardian, says_held } => {
                if says_held && call.is_none() {
                    step.append(Item {
                        retry_reason: Some(RetryReason::Held),
                        ..Item::reminder(HELD)
                    });
                }
                if let Some(malformed) = malformed {
                    step.detail("report_malformed", malformed.then_some(true));
                }
                match guardian {
                    Some((task, max_reviews)) => step.answer_for_review(text, task, max_reviews),
                    None => step.answer(text),
                }
            }
            Self::Verdict(verdict, findings) => step.verdict(verdict, findings),
            Self::Again(..) if call.is_some() => step,
            Self::Again(reason, why) => {
                step.append(Item { retry_reason: Some(reason), ..Item::reminder(&why) })
            }
            Self::Fail(cause, output) => step.fail(cause, output),
            Self::OutOfTurns(output) => step.fail_out_of_turns(output),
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

    /// A report that was written as the text of a reply. It is not yet checked.
    fn parse_report(&self, text: &str) -> Option<Value> {
        let schema = self.report()?.schema();
        let mut report = serde_json::from_str(text.trim()).ok().filter(Value::is_object)?;
        lenient::normalize(&schema, &mut report);
        Some(report)
    }

    pub(super) fn report_tool(&self) -> Option<ToolSpec> {
        let description = "Hand in your result. Call it once, when you have finished.".to_owned();
        Some(ToolSpec {
            name: SUBMIT_REPORT.to_owned(),
            description,
            parameters: self.report()?.schema(),
        })
    }
}

impl Loop<'_> {
    /// Judges a reply that makes no call.
    pub(super) async fn judge_prose(
        &mut self,
        mut text: String,
        stop: &Stop,
    ) -> Result<Conclusion, RunError> {
        if self.is_last_word() && !matches!(stop, Stop::Refusal(_)) {
            let can_finish = *stop == Stop::End && !self.work.awaits_more();
            match last_word::finished_answer(&text).filter(|_| can_finish) {
                Some(answer) => text = answer.to_owned(),
                None if text.trim().is_empty() => {
                    return Ok(Conclusion::OutOfTurns(self.latest_text()));
                }
                None => return Ok(Conclusion::OutOfTurns(Some(text))),
            }
        }
        if *stop == Stop::End
            && !self.is_valid_report(&text)
            && let Some(conclusion) = self.judge_printed_call(&text)
        {
            return Ok(conclusion);
        }
        let spec = &self.work.spec;
        let is_empty = text.trim().is_empty();
        let is_checked = is_empty || spec.report().is_some() || spec.verify.is_some();
        Ok(match stop {
            Stop::Refusal(reason) => {
                Conclusion::Fail(format!("the model declined: {reason}"), None)
            }
            Stop::Length if self.may_retry(RetryReason::CutOff) => {
                let why =
                    "Your reply was cut off by the output limit. Give it again, more briefly.";
                Conclusion::Again(RetryReason::CutOff, why.to_owned())
            }
            Stop::Length => Conclusion::Fail(
                "its replies kept reaching the output limit".to_owned(),
                Some(text),
            ),
            // It will be woken and answer again, so there is nothing to check yet.
            Stop::End if is_checked && self.will_be_woken().await? => {
                let says_held = self.work.should_say_held();
                Conclusion::Answer { text, malformed: None, guardian: None, says_held }
            }
            Stop::End if is_empty && self.may_retry(RetryReason::Empty) => {
                let why = "Your reply was empty. Give your whole answer.";
                Conclusion::Again(RetryReason::Empty, why.to_owned())
            }
            Stop::End if is_empty => {
                Conclusion::Fail("the model kept giving empty replies".to_owned(), None)
            }
            Stop::End if spec.report().is_some() => {
                let report = spec.parse_report(&text);
                self.judge_report(report.ok_or(ReportFault::Prose), &text).await?
            }
            Stop::End => self.work.conclude(text, None).await?,
        })
    }

    /// Judges a report. `written` is what is kept of it if it cannot be repaired.
    pub(super) async fn judge_report(
        &mut self,
        mut report: Result<Value, ReportFault>,
        written: &str,
    ) -> Result<Conclusion, RunError> {
        if let (Ok(value), Some(form)) = (&report, self.work.spec.report())
            && let Err(mismatch) = Schema::new(&form.schema())?.check(value)
        {
            report = Err(ReportFault::Mismatch(mismatch));
        }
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
            Err(fault) if self.may_retry(RetryReason::MalformedReport) => {
                let why = format!(
                    "Your report was not accepted: {fault}. Call submit_report with arguments that \
                     fit its schema."
                );
                Ok(Conclusion::Again(RetryReason::MalformedReport, why))
            }
            Err(_) => self.work.conclude(written.to_owned(), Some(true)).await,
        }
    }

    /// A report may have the look of a call, if its schema asks for that.
    fn is_valid_report(&self, text: &str) -> bool {
        let spec = &self.work.spec;
        let Some((form, report)) = spec.report().zip(spec.parse_report(text)) else { return false };
        Schema::new(&form.schema()).is_ok_and(|schema| schema.check(&report).is_ok())
    }

    fn may_retry(&self, reason: RetryReason) -> bool {
        retries::count(self.work.run.history(), reason) < MAX_RETRIES
    }

    async fn will_be_woken(&self) -> Result<bool, RunError> {
        let run = &self.work.run;
        Ok(run.awaits_timers()
            || run.children().await?.iter().any(|child| !child.status.is_finished()))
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
            self.run.reporter().report(Activity::Tool(format!("verify {}", verify.command)));
            let argv = vec!["/bin/sh".to_owned(), "-c".to_owned(), verify.command.clone()];
            let finished = self.launch(argv, None, true).await?;
            if let Some(failure) = finished.failure {
                let output =
                    clip(format!("{}{}", finished.stdout, finished.stderr).trim(), 3 << 10);
                let what = format!("`{}` {failure}\n{output}", verify.command);
                if retries::count(self.run.history(), RetryReason::FailedCheck) >= verify.retries {
                    let cause = format!("the check failed: {}", what.trim_end());
                    return Ok(Conclusion::Fail(cause, Some(text)));
                }
                let why = format!(
                    "The check of your work failed. Put it right, then answer again. {what}"
                );
                return Ok(Conclusion::Again(RetryReason::FailedCheck, why));
            }
        }
        let guardian = self.spec.definition.guardian.as_ref();
        let guardian = guardian.map(|it| (self.review(&it.agent, &text), it.max_reviews));
        Ok(Conclusion::Answer { text, malformed, guardian, says_held: self.should_say_held() })
    }

    /// Whether a child or a timer is still to be heard from.
    fn awaits_more(&self) -> bool {
        self.run.awaits_children() || self.run.awaits_timers()
    }

    /// Whether an answer given now is held, and the model has not been told so for this request.
    fn should_say_held(&self) -> bool {
        let history = self.run.history();
        // In a conversation, the user reads every reply.
        let is_chat = history.first().is_some_and(|it| matches!(it.source, Source::Opening));
        self.awaits_more()
            && matches!(
                self.spec.definition.kind,
                Kind::Model | Kind::Hosted(Flavour::Foreign) | Kind::Acp { .. }
            )
            && !is_chat
            && retries::count(history, RetryReason::Held) == 0
    }

    /// The task of the guardian that is to review this answer.
    fn review(&self, guardian: &str, answer: &str) -> Task {
        let task = Envelope::escape(&clip(&requests(self.run.history()), 32 << 10));
        let answer = Envelope::escape(&clip(answer, 64 << 10));
        let text = format!(
            "Review this answer to this task.\n\n<homing:task>\n{task}\n</homing:task>\n\n\
             <homing:answer>\n{answer}\n</homing:answer>"
        );
        self.under_tree_cap(Task::new(text).with_agent(guardian).with_option("reviews", true))
    }
}
