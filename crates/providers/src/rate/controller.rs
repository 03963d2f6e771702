//! Finds how many calls a provider takes at once, and how often. It has no clock and does no I/O.
//!
//! Nothing is held back until the provider refuses a call. From then on there are two controls:
//!
//! - **The limit** on calls at once is what the provider was seen to take. It is held for a while
//!   and then raised, ever faster, until the next refusal. Each refusal stops every call for a
//!   cooldown, so the hold grows when raising the limit gains nothing.
//! - **The pace** is a least time between starts. It is set when calls keep being refused although
//!   as many were taken at once before, which points to an allowance of requests or tokens by the
//!   minute. It is what the provider took between two refusals, and it fades.
//!
//! A provider whose capacity is shared refuses some calls however few it is sent. To slow down for
//! each of those would end in a trickle, so refusals that no limit explains tighten the controls
//! only if they are frequent or ask for a long wait, and otherwise loosen them.

use std::time::{Duration, Instant};

const FIRST_HOLD: Duration = Duration::from_secs(2);
const LONGEST_HOLD: Duration = Duration::from_secs(60);
/// The least time between two raises, in which a refusal can come back.
const RAISE_EVERY: Duration = Duration::from_millis(500);
/// After a cooldown, the calls that fit in the limit are spread over this long.
const RELEASE: Duration = Duration::from_millis(250);
/// Fewer may come of a limit that has fallen, or of a first count that was too high because some
/// calls reached the provider late.
const SURPRISES_TO_PACE: u32 = 3;
/// Refusals are frequent from this share of the recent calls.
const FREQUENT: f64 = 0.35;
const RECENT_CALLS: f64 = 32.0;
/// A provider that asks for a longer wait knows when an allowance is back.
const LONG_COOLDOWN: Duration = Duration::from_secs(2);
/// What is left of the slowest pace after each refusal that seems to come by chance.
const PACE_KEPT: f64 = 0.95;
const HIGHEST_LIMIT: usize = 1 << 16;
const SLOWEST_PACE: Duration = Duration::from_secs(20);
/// A pace has halved after the time of this many calls, within the bounds below.
const CALLS_TO_FADE: u32 = 40;
const QUICKEST_FADE: Duration = Duration::from_secs(2);
const SLOWEST_FADE: Duration = Duration::from_secs(120);
/// After this long with no refusal, nothing is held back any more.
const FORGET_AFTER: Duration = Duration::from_secs(600);

#[derive(Debug)]
pub(super) struct Controller {
    max_concurrent: usize,
    in_flight: usize,
    /// Counts the rounds of refusals. The calls that are out together are refused in one round.
    round: u64,
    /// A moving average over the calls.
    refused_share: f64,
    learned: Option<Learned>,
    jitter: fastrand::Rng,
}

/// A call in flight.
#[derive(Debug)]
pub(super) struct Call {
    round: u64,
    started: Instant,
}

/// Why a call cannot start now. It may ask again at `until`, or when another call has ended.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Wait {
    pub(super) until: Option<Instant>,
}

/// The provider's answer that it is too busy for a call.
#[derive(Clone, Copy, Debug)]
pub(super) struct Refusal {
    /// Whether it is about this client's allowance, and not the server's own trouble.
    pub(super) is_rate_limit: bool,
    pub(super) cooldown: Duration,
}

/// What the latest round of refusals has shown.
#[derive(Debug)]
struct Learned {
    began: Instant,
    /// The calls that were in flight then and have not been refused. It may be none, and it is a
    /// higher guess if the refusal seems to have come by chance.
    taken_at_once: usize,
    /// The same for the round before.
    taken_before: usize,
    /// How long the round before was held.
    hold_before: Duration,
    /// Rises with each round that began within the limit, and falls with each other.
    surprises: u32,
    /// What has been added to the limit since.
    raised_by: usize,
    raise_every: Duration,
    pace: Duration,
    /// The most that the pace may be while refusals seem to come by chance.
    slowest_pace: Duration,
    /// The calls that have started since.
    started_since: u32,
    /// `None` during the cooldown.
    resumed: Option<Resumed>,
}

#[derive(Debug)]
struct Resumed {
    at: Instant,
    next_start: Instant,
    next_raise: Instant,
}

impl Controller {
    pub(super) fn new(max_concurrent: Option<usize>, seed: u64) -> Self {
        Self {
            max_concurrent: max_concurrent.unwrap_or(usize::MAX),
            in_flight: 0,
            round: 0,
            refused_share: 0.0,
            learned: None,
            jitter: fastrand::Rng::with_seed(seed),
        }
    }

    /// Starts a call if one may start. It must not be asked during a cooldown.
    pub(super) fn start(&mut self, now: Instant) -> Result<Call, Wait> {
        if self.in_flight >= self.max_concurrent {
            return Err(Wait { until: None });
        }
        self.learned.take_if(|learned| learned.time_since_resumed(now) >= FORGET_AFTER);
        if let Some(learned) = &mut self.learned {
            let until = |until| Wait { until: Some(until) };
            learned.start(now, self.in_flight, &mut self.jitter).map_err(until)?;
        }
        self.in_flight += 1;
        Ok(Call { round: self.round, started: now })
    }

    /// The call has ended in any way but a refusal.
    pub(super) fn end(&mut self, _: Call) {
        self.in_flight -= 1;
        self.refused_share -= self.refused_share / RECENT_CALLS;
    }

    pub(super) fn refuse(&mut self, call: Call, refusal: Refusal, now: Instant) {
        self.in_flight -= 1;
        self.refused_share += (1.0 - self.refused_share) / RECENT_CALLS;
        let delay = now.duration_since(call.started);
        if call.round == self.round {
            self.round += 1;
            let mut learned = Learned::new(self.in_flight, delay, now);
            if let Some(before) = &self.learned {
                learned.compare(before, refusal, self.refused_share >= FREQUENT);
            }
            self.learned = Some(learned);
        } else if let Some(learned) = &mut self.learned {
            // It was out when this round began, and so was counted as taken.
            learned.taken_at_once = learned.taken_at_once.saturating_sub(1);
            learned.resumed = None;
        }
    }
}

impl Learned {
    fn new(others_in_flight: usize, delay: Duration, now: Instant) -> Self {
        Self {
            began: now,
            taken_at_once: others_in_flight,
            taken_before: 0,
            hold_before: Duration::ZERO,
            surprises: 0,
            raised_by: 0,
            raise_every: (delay * 2).clamp(RAISE_EVERY, FIRST_HOLD),
            pace: Duration::ZERO,
            slowest_pace: Duration::ZERO,
            started_since: 0,
            resumed: None,
        }
    }

    /// Adds what the round before tells about this one.
    fn compare(&mut self, before: &Self, refusal: Refusal, is_frequent: bool) {
        let was_within_limit = before.raised_by == 0 || self.taken_at_once < before.base_limit();
        if was_within_limit {
            self.surprises = (before.surprises + 1).min(SURPRISES_TO_PACE);
        } else {
            self.surprises = before.surprises.saturating_sub(1);
            self.taken_before = before.taken_at_once;
            self.hold_before = before.hold();
        }
        // With nothing else in flight, no limit on calls at once explains a refusal.
        let is_unexplained = self.taken_at_once == 0 || self.surprises >= SURPRISES_TO_PACE;
        let is_paced = before.pace_at(self.began) > before.pace / 8;
        if refusal.is_rate_limit && (is_unexplained || is_paced) {
            self.pace = before.next_pace(refusal.cooldown, self.began);
        }
        if is_frequent || refusal.cooldown > LONG_COOLDOWN {
            self.slowest_pace = self.pace * 2;
            return;
        }
        self.slowest_pace = before.slowest_pace.mul_f64(PACE_KEPT);
        self.pace = self.pace.min(self.slowest_pace);
        if is_unexplained && !is_paced {
            let doubled = (before.base_limit() * 2).min(HIGHEST_LIMIT);
            self.taken_at_once = self.taken_at_once.max(doubled);
        }
    }

    fn base_limit(&self) -> usize {
        self.taken_at_once.max(1)
    }

    /// It doubles each time that raising the limit has only led back to the same one.
    fn hold(&self) -> Duration {
        match self.taken_at_once.abs_diff(self.taken_before) <= self.taken_before / 8 {
            true => (self.hold_before * 2).clamp(FIRST_HOLD, LONGEST_HOLD),
            false => FIRST_HOLD,
        }
    }

    fn next_pace(&self, cooldown: Duration, now: Instant) -> Duration {
        // Less the call that has just been refused.
        let taken = self.started_since.saturating_sub(1);
        let Some(measured) = now.duration_since(self.began).checked_div(taken) else {
            return self.pace;
        };
        // The measure includes any time in which nobody wanted a call.
        measured.min(cooldown.max(self.pace * 2)).min(SLOWEST_PACE)
    }

    /// It fades slowly at first, while the measure is likely still to hold.
    fn pace_at(&self, now: Instant) -> Duration {
        let half_life = (self.pace * CALLS_TO_FADE).clamp(QUICKEST_FADE, SLOWEST_FADE);
        let age = self.time_since_resumed(now).div_duration_f64(half_life);
        self.pace.mul_f64(0.5_f64.powf(age * age))
    }

    fn time_since_resumed(&self, now: Instant) -> Duration {
        self.resumed.as_ref().map_or(Duration::ZERO, |resumed| now.duration_since(resumed.at))
    }

    /// The error is when to ask again.
    fn start(
        &mut self,
        now: Instant,
        in_flight: usize,
        jitter: &mut fastrand::Rng,
    ) -> Result<(), Instant> {
        let base_limit = self.base_limit();
        let hold = self.hold();
        let mut gap = self.pace_at(now);
        let release_gap = RELEASE.div_f64(base_limit as f64);
        let resumed = self.resumed.get_or_insert_with(|| Resumed {
            at: now,
            // So that processes which were refused together do not come back together.
            next_start: now + release_gap.mul_f64(jitter.f64()),
            next_raise: now + hold,
        });
        if now < resumed.next_start {
            return Err(resumed.next_start);
        }
        // Only a limit that holds a call back is raised, since no other has been put to the test.
        if in_flight >= base_limit + self.raised_by && now >= resumed.next_raise {
            self.raised_by = self.raised_by * 2 + 1;
            resumed.next_raise = now + self.raise_every;
        }
        if in_flight >= base_limit + self.raised_by {
            return Err(resumed.next_raise);
        }
        if now < resumed.at + RELEASE {
            gap = gap.max(release_gap);
        }
        resumed.next_start = now + gap.mul_f64(0.75 + jitter.f64() / 2.0);
        self.started_since = self.started_since.saturating_add(1);
        Ok(())
    }
}
