//! What an agent's error means. The protocol has a code for a failed login alone, so the rest is
//! told by the words that agents and their providers use.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use regex::Regex;

use crate::reset;
use crate::rpc::RpcError;

const AUTHENTICATION_REQUIRED: i64 = -32000;
pub(crate) const NOT_FOUND: i64 = -32002;

/// The first that matches holds.
static SIGNS: LazyLock<[(TroubleKind, Regex); 3]> = LazyLock::new(|| {
    let words = |pattern: &str| Regex::new(&format!("(?i){pattern}")).expect("a valid pattern");
    [
        (TroubleKind::Account, words("credit balance|insufficient.quota|billing.error")),
        (
            TroubleKind::Passing,
            words(
                r"(rate|usage).?limit|hit your limit|too many requests|overloaded|high demand|server.?error|(status|error|http)\W{0,3}(code\W{0,3})?(429|50[0234]|529)\b|service unavailable|(cannot|unable to) connect|connection (error|refused|reset)|stream disconnected|timed out|active.writer",
            ),
        ),
        (
            TroubleKind::Account,
            words(r"\b401\b|unauthori[sz]ed|authenticat|api.key|not logged in|/login"),
        ),
    ]
});

/// Who can put an agent's error right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TroubleKind {
    /// It should pass, as a rate limit or a usage limit does.
    Passing,
    /// A person has to log in, or pay.
    Account,
    /// Nobody, as far as is known.
    Failure,
}

/// An error that an agent reported.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Trouble {
    /// Who can put it right.
    pub kind: TroubleKind,
    /// The agent's words.
    pub message: String,
    /// How long until a limit resets, if the agent said.
    pub resets_in: Option<Duration>,
    pub(crate) code: i64,
}

impl Trouble {
    pub(crate) fn of_text(message: String) -> Self {
        let sign = SIGNS.iter().find(|(_, words)| words.is_match(&message));
        let kind = sign.map_or(TroubleKind::Failure, |(kind, _)| *kind);
        let resets_in = reset::in_text(&message, SystemTime::now());
        Self { kind, message, resets_in, code: 0 }
    }
}

impl From<RpcError> for Trouble {
    fn from(RpcError { code, mut message, data }: RpcError) -> Self {
        if !data.is_null() {
            message = format!("{message} {data}");
        }
        let mut trouble = Self { code, ..Self::of_text(message) };
        if code == AUTHENTICATION_REQUIRED {
            trouble.kind = TroubleKind::Account;
        }
        trouble
    }
}

#[cfg(test)]
mod tests {
    use super::TroubleKind::{Account, Failure, Passing};
    use super::*;

    #[test]
    fn errors_are_told_apart_by_their_words() {
        for (text, kind) in [
            (r#"Internal error {"errorKind":"rate_limit"}"#, Passing),
            (r#"Internal error {"codexErrorInfo":"usageLimitExceeded"}"#, Passing),
            ("exceeded retry limit, last status: 429", Passing),
            ("Rate limit reached for this API key", Passing),
            ("API Error: 503", Passing),
            ("status 429: insufficient_quota", Account),
            ("Incorrect API key provided", Account),
            ("Internal error: the prompt has 500 tokens too many", Failure),
        ] {
            assert_eq!(Trouble::of_text(text.to_owned()).kind, kind, "{text}");
        }
    }
}
