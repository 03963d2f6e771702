//! When a limit resets, where an agent says so only in prose.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use regex::Regex;

const DAY: i64 = 24 * 3600;
/// A time that is at most this far behind has just passed, and does not mean tomorrow.
const JUST_PASSED: i64 = 15 * 60;

/// "resets 7:23pm (UTC)", or "try again at 6:18 PM". A date is passed over, so a limit that lasts
/// for days is tried once a day.
static CLOCK_TIME: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"(?i)(?:resets|try again at) .{0,30}?\b([0-9]{1,2})(?::([0-9]{2}))? ?([ap])m\b( \(UTC\))?";
    Regex::new(pattern).expect("a valid pattern")
});

pub(crate) fn in_text(text: &str, now: SystemTime) -> Option<Duration> {
    let found = CLOCK_TIME.captures(text)?;
    let number = |group| found.get(group).and_then(|it| it.as_str().parse::<i64>().ok());
    let hour = number(1)? % 12 + if found[3].eq_ignore_ascii_case("p") { 12 } else { 0 };
    // The seconds are cut off, so the reset is within the minute that follows.
    let reset = hour * 3600 + (number(2).unwrap_or(0) + 1) * 60;
    let now = i64::try_from(now.duration_since(UNIX_EPOCH).ok()?.as_secs()).ok()?;
    let offset = if found.get(4).is_some() { 0 } else { local_offset(now)? };
    let ahead = (reset - now - offset).rem_euclid(DAY);
    (ahead < DAY - JUST_PASSED).then(|| Duration::from_secs(ahead.unsigned_abs()))
}

/// Seconds east of UTC. The agent runs on this machine, and prints its time.
#[allow(unsafe_code)]
fn local_offset(now: i64) -> Option<i64> {
    // SAFETY: all zeros is a valid `tm`, and `localtime_r` writes only to the one that it is given.
    unsafe {
        let mut local: libc::tm = std::mem::zeroed();
        (!libc::localtime_r(&now, &mut local).is_null()).then_some(local.tm_gmtoff)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_of_day_is_the_next_one_unless_it_has_just_passed() {
        let six_pm = UNIX_EPOCH + Duration::from_hours(24 * 20_000 + 18);
        let minutes = |text| in_text(text, six_pm).map(|wait| wait.as_secs() / 60);
        assert_eq!(minutes("You've hit your limit · resets 7:23pm (UTC)"), Some(84));
        assert_eq!(minutes("resets Dec 28, 12am (UTC)"), Some(361));
        assert_eq!(minutes("resets 5pm (UTC)"), Some(23 * 60 + 1));
        assert_eq!(minutes("resets 5:55pm (UTC)"), None);
        assert_eq!(minutes("try again later"), None);
    }
}
