//! The controller against imagined providers, on a clock that only counts.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::controller::{Call, Controller, Refusal};

const SEEDS: std::ops::Range<u64> = 0..20;
const REFUSAL_DELAY: Duration = Duration::from_millis(50);
const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);
const SHORT_CALL: Duration = Duration::from_millis(200);

/// Given the time and how many calls it is serving, a provider takes a call or refuses it.
trait Provider: FnMut(Duration, usize) -> Option<Refusal> {}
impl<F: FnMut(Duration, usize) -> Option<Refusal>> Provider for F {}

fn rate_limit(cooldown: Duration) -> Refusal {
    Refusal { is_rate_limit: true, cooldown }
}

fn at_once(most: usize) -> impl Provider {
    move |_, serving| (serving >= most).then_some(rate_limit(SECOND))
}

/// An allowance that fills evenly, up to `burst`. Each call spends `cost()` of it.
fn bucket(per_second: f64, burst: f64, mut cost: impl FnMut() -> f64) -> impl Provider {
    let mut left = burst;
    let mut filled_at = Duration::ZERO;
    move |now: Duration, _| {
        left = burst.min(left + (now - filled_at).as_secs_f64() * per_second);
        filled_at = now;
        let cost = cost();
        if left < cost {
            return Some(rate_limit(Duration::from_secs_f64(((cost - left) / per_second).ceil())));
        }
        left -= cost;
        None
    }
}

/// An allowance that starts afresh on each full minute.
fn each_minute(most: u32) -> impl Provider {
    let mut taken = BTreeMap::new();
    move |now: Duration, _| {
        let minute = now.as_secs() as u32 / 60;
        let taken = taken.entry(minute).or_insert(0);
        *taken += 1;
        (*taken > most).then(|| rate_limit(MINUTE * (minute + 1) - now))
    }
}

struct World<P> {
    controller: Controller,
    provider: P,
    origin: Instant,
    now: Duration,
    cooldown_ends: Duration,
    lengths: fastrand::Rng,
}

#[derive(Debug, Default)]
struct Wave {
    refused: usize,
    took: Duration,
    most_at_once: usize,
    starts: Vec<Duration>,
}

impl<P: Provider> World<P> {
    fn new(provider: P, seed: u64) -> Self {
        Self {
            controller: Controller::new(None, seed),
            provider,
            origin: Instant::now(),
            now: Duration::ZERO,
            cooldown_ends: Duration::ZERO,
            lengths: fastrand::Rng::with_seed(seed),
        }
    }

    /// Runs until so many calls, all wanted at once and each about `length` long, are served.
    fn wave(&mut self, mut waiting: usize, length: Duration) -> Wave {
        let began = self.now;
        let mut wave = Wave::default();
        let mut ends: BTreeMap<(Duration, usize), (Call, Option<Refusal>)> = BTreeMap::new();
        let mut serving = 0;
        loop {
            let mut wake =
                (waiting > 0 && self.now < self.cooldown_ends).then_some(self.cooldown_ends);
            while waiting > 0 && self.now >= self.cooldown_ends {
                let call = match self.controller.start(self.origin + self.now) {
                    Ok(call) => call,
                    Err(wait) => {
                        wake = wait.until.map(|until| until - self.origin);
                        break;
                    }
                };
                waiting -= 1;
                let refusal = (self.provider)(self.now, serving);
                let lasts = match refusal {
                    Some(_) => REFUSAL_DELAY,
                    None => length.mul_f64(0.8 + self.lengths.f64() * 0.4),
                };
                serving += usize::from(refusal.is_none());
                wave.most_at_once = wave.most_at_once.max(serving);
                ends.insert((self.now + lasts, wave.starts.len()), (call, refusal));
                wave.starts.push(self.now);
            }
            let next_end = ends.first_key_value().map(|((at, _), _)| *at);
            let Some(next) = next_end.into_iter().chain(wake).min() else { break };
            self.now = next;
            if next_end != Some(next) {
                continue;
            }
            match ends.pop_first().unwrap().1 {
                (call, None) => {
                    serving -= 1;
                    self.controller.end(call);
                }
                (call, Some(refusal)) => {
                    waiting += 1;
                    wave.refused += 1;
                    self.cooldown_ends = self.cooldown_ends.max(self.now + refusal.cooldown);
                    self.controller.refuse(call, refusal, self.origin + self.now);
                }
            }
        }
        assert_eq!(waiting, 0, "calls wait for nothing");
        wave.took = self.now - began;
        wave
    }
}

impl Wave {
    #[track_caller]
    fn assert_within(&self, refused: usize, seconds: f64) {
        let took = self.took.as_secs_f64();
        assert!(self.refused <= refused && took <= seconds, "{} refused in {took} s", self.refused);
    }
}

#[test]
fn a_provider_that_refuses_nothing_gets_every_call_at_once() {
    let wave = World::new(|_, _| None, 0).wave(1000, MINUTE);
    assert_eq!(wave.starts, [Duration::ZERO; 1000]);
}

#[test]
fn max_concurrent_is_never_passed_even_while_the_limit_is_raised() {
    let mut world = World::new(|now, _| (now < SECOND).then_some(rate_limit(SECOND)), 0);
    world.controller = Controller::new(Some(7), 0);
    let wave = world.wave(1000, SECOND);
    assert_eq!((wave.most_at_once, wave.refused), (7, 7));
}

#[test]
fn ten_at_once_is_found_in_one_round_and_kept_for_the_next_wave() {
    for seed in SEEDS {
        let mut world = World::new(at_once(10), seed);
        world.wave(200, SHORT_CALL).assert_within(200, 7.0);
        world.wave(200, SHORT_CALL).assert_within(5, 6.0);
    }
}

#[test]
fn a_first_count_that_is_too_high_is_not_taken_for_a_limit_by_the_minute() {
    for first in [12, 20, 30, 50] {
        for seed in SEEDS {
            let late = |now, serving| at_once(if now < SECOND { first } else { 10 })(now, serving);
            World::new(late, seed).wave(200, SHORT_CALL).assert_within(220, 8.0);
        }
    }
}

#[test]
fn a_lasting_limit_costs_ever_less() {
    for seed in SEEDS {
        let mut world = World::new(at_once(10), seed);
        world.wave(2000, SHORT_CALL);
        // 200 s at best.
        world.wave(10_000, SHORT_CALL).assert_within(20, 210.0);
    }
}

#[test]
fn calls_come_back_one_by_one_after_a_cooldown_and_never_at_the_same_times() {
    let released = |seed| World::new(at_once(10), seed).wave(200, SECOND).starts[200..210].to_vec();
    let first = released(0);
    assert!(first.windows(2).all(|pair| pair[1] - pair[0] > Duration::from_millis(15)));
    assert!(released(1).iter().all(|start| !first.contains(start)));
}

#[test]
fn a_limit_that_falls_or_rises_is_followed() {
    for (before, after) in [(40, 10), (10, 100)] {
        for seed in SEEDS {
            let changing =
                |now, serving| at_once(if now < MINUTE { before } else { after })(now, serving);
            let mut world = World::new(changing, seed);
            world.wave(before * 60, SECOND);
            // 100 s at best.
            world.wave(after * 100, SECOND).assert_within(after * 5, 140.0);
        }
    }
}

#[test]
fn requests_a_minute_are_kept_to_with_few_refusals() {
    for length in [SHORT_CALL, SECOND * 10] {
        for seed in SEEDS {
            // Each takes 600 s at best.
            let mut world = World::new(bucket(1.0, 10.0, || 1.0), seed);
            world.wave(200, length);
            world.wave(600, length).assert_within(150, 630.0);
            let mut world = World::new(each_minute(60), seed);
            world.wave(200, length);
            world.wave(600, length).assert_within(60, 660.0);
        }
    }
}

#[test]
fn tokens_a_minute_are_kept_to_with_few_refusals() {
    for seed in SEEDS {
        let mut sizes = fastrand::Rng::with_seed(seed);
        let tokens = move || f64::from(sizes.u32(500..3500));
        let mut world = World::new(bucket(4000.0, 240_000.0, tokens), seed);
        world.wave(300, SECOND * 5);
        // 500 s at best.
        world.wave(1000, SECOND * 5).assert_within(200, 520.0);
    }
}

#[test]
fn after_an_outage_a_thousand_streams_are_back_within_seconds() {
    for is_rate_limit in [false, true] {
        let down = |now, _| (now < MINUTE).then_some(Refusal { is_rate_limit, cooldown: SECOND });
        let wave = World::new(down, 0).wave(1000, MINUTE);
        assert_eq!(wave.most_at_once, 1000);
        // The first thousand, and then one call for each cooldown.
        wave.assert_within(1060, 60.0 + 10.0 + 72.0);
    }
}

#[test]
fn a_refusal_is_forgotten_in_time() {
    let mut world = World::new(|now, _| (now < SECOND).then_some(rate_limit(SECOND)), 0);
    world.wave(1, SECOND);
    world.now += MINUTE * 10;
    let began = world.now;
    assert_eq!(world.wave(1000, SECOND).starts, [began; 1000]);
}

#[test]
fn refusals_by_chance_do_not_slow_calls_to_a_trickle() {
    for (share, length, seconds) in [(0.05, 1, 130.0), (0.2, 1, 130.0), (0.05, 10, 660.0)] {
        for is_rate_limit in [false, true] {
            for seed in SEEDS {
                let mut dice = fastrand::Rng::with_seed(seed + 100);
                let refusal = Refusal { is_rate_limit, cooldown: SECOND };
                let by_chance = move |_, _| (dice.f64() < share).then_some(refusal);
                let mut world = World::new(by_chance, seed);
                world.controller = Controller::new(Some(32), seed);
                // With no refusal, it takes as long as 63 calls.
                let took = world.wave(2000, SECOND * length).took;
                assert!(took.as_secs_f64() <= seconds, "{took:?} with {share} refused");
            }
        }
    }
}
