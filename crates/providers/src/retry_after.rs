//! How long a server asks to be left alone.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::Value;

/// The longest wait for anything but a usage limit. A server that meant more will say so again.
pub(crate) const LONGEST: Duration = Duration::from_hours(1);
/// A nearer reset counts as a retry, or a server that kept giving one would be called for ever.
pub(crate) const SHORTEST_RESET: Duration = Duration::from_mins(1);
/// Allowances are by the month at most, so a later reset is a mistake.
pub(crate) const LONGEST_RESET: Duration = Duration::from_hours(31 * 24);

pub(crate) fn from_headers(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let number = |name| header(name)?.parse::<f64>().ok().filter(|n| n.is_finite() && *n >= 0.0);
    let date = |name| httpdate::parse_http_date(header(name)?).ok();
    let seconds =
        number("retry-after-ms").map(|ms| ms / 1e3).or(number("retry-after")).or_else(|| {
            // By the server's clock where it gives one, since ours may differ.
            let now = date("date").unwrap_or_else(SystemTime::now);
            Some(date("retry-after")?.duration_since(now).unwrap_or_default().as_secs_f64())
        })?;
    Some(duration(seconds))
}

/// Reads when a usage limit resets from the fields of an error.
pub(crate) fn from_reset(error: &Value) -> Option<Duration> {
    let field = |name: &str| error[name].as_f64().filter(|seconds| *seconds >= 0.0).map(duration);
    // The relative one first, since our clock may differ from the server's.
    field("resets_in_seconds")
        .or_else(|| field("resets_at")?.checked_sub(SystemTime::UNIX_EPOCH.elapsed().ok()?))
}

fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
}

/// Reads "Please try again in 1.5s", which is all that an error in mid-stream has.
pub(crate) fn from_message(message: &str) -> Option<Duration> {
    let (_, rest) = message.split_once("again in ").or_else(|| message.split_once("retry in "))?;
    let mut words = rest.split_whitespace().map(|word| word.trim_end_matches(['.', ',']));
    let first = words.next()?;
    let wait = humantime::parse_duration(first)
        .or_else(|_| humantime::parse_duration(&format!("{first}{}", words.next().unwrap_or(""))));
    wait.ok()
}
