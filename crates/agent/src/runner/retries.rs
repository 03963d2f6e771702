//! Counting how often an answer has been handed back, and why.

use homing_runtime::EnvelopeKind;

use super::item::{Item, RetryReason, Source, calls_of};
use crate::model::Message;

/// The tool with which an agent gives an answer that must fit a schema.
pub(super) const SUBMIT_REPORT: &str = "submit_report";

/// How many times a cut, empty or malformed answer is handed back.
pub(super) const MAX_RETRIES: u32 = 2;

/// Release 0.1 stored no reason, only a text with one of these openings. They must never change.
const OLD_OPENINGS: [(&str, RetryReason); 4] = [
    ("Your reply was cut off by the output limit.", RetryReason::CutOff),
    ("Your reply was empty.", RetryReason::Empty),
    ("Your report was not accepted", RetryReason::MalformedReport),
    ("The check of your work failed", RetryReason::FailedCheck),
];

/// How many answers have been handed back for this reason since the latest request or notice.
pub(super) fn count(history: &[Item], reason: RetryReason) -> u32 {
    let starts_afresh = |item: &Item| match &item.source {
        Source::Mail(mail) => mail.is_request || mail.kind == EnvelopeKind::Notice,
        _ => false,
    };
    let start = history.iter().rposition(starts_afresh).unwrap_or(0);
    let reason_at = |at: usize| history[at].retry_reason.or_else(|| old_reason(&history[..=at]));
    (start..history.len()).filter(|at| reason_at(*at) == Some(reason)).count() as u32
}

/// The reason of the last entry, if release 0.1 wrote it to hand an answer back.
fn old_reason(history: &[Item]) -> Option<RetryReason> {
    let (item, earlier) = history.split_last()?;
    let text = match (&item.source, &item.message) {
        (Source::Reminder(text), _) => text,
        (_, Message::Result(result)) if result.is_error => {
            // Any other tool's error is a stranger's text, and may open with anything.
            let reply = earlier.iter().rev().find_map(Item::blocks)?;
            calls_of(reply).find(|call| call.id == result.call && call.name == SUBMIT_REPORT)?;
            &result.text
        }
        _ => return None,
    };
    OLD_OPENINGS.iter().find(|(opening, _)| text.starts_with(opening)).map(|(_, reason)| *reason)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn counted(stored: Value, reason: RetryReason) -> u32 {
        count(&serde_json::from_value::<Vec<Item>>(stored).unwrap(), reason)
    }

    #[test]
    fn the_stored_reason_counts_whatever_the_text_says() {
        let stored = json!([
            {"reminder": "Once more.", "retry_reason": "empty"},
            {"reminder": "Your reply was empty.", "retry_reason": "cut_off"},
            {"reminder": "Your reply was empty.", "retry_reason": "from_a_later_release"},
        ]);
        assert_eq!(counted(stored, RetryReason::Empty), 1);
    }

    #[test]
    fn what_the_first_release_stored_counts_but_another_tools_error_does_not() {
        let call = |id, name| json!({"call": {"id": id, "name": name, "arguments": "{}"}});
        let text = "The check of your work failed. Put it right, then answer again.";
        let stored = json!([
            {"reminder": text},
            {"assistant": [call("1", "shell"), call("2", "submit_report")]},
            {"result": {"call": "1", "text": text, "is_error": true}},
            {"result": {"call": "2", "text": text, "is_error": true}},
        ]);
        assert_eq!(counted(stored, RetryReason::FailedCheck), 2);
    }
}
