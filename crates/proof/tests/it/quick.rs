//! The quick forms of the long checks.

use std::collections::BTreeSet;

use homing_proof::model::Scenario;
use homing_proof::{Failure, kills, leased, sim};

#[test]
fn the_model_ends_however_often_a_guardian_rejects() {
    for (slots, narrow) in [(1, false), (2, true)] {
        let scenario = Scenario { slots, narrow, grandchild: true, reviews: 2, upsets: 0 };
        let searched = scenario.search().unwrap_or_else(|fault| panic!("{fault}"));
        assert!(searched.seen.contains(&"approved"), "{searched:?}");
    }
}

#[test]
fn the_model_keeps_the_promises_wherever_an_upset_strikes() {
    let mut seen = BTreeSet::new();
    for (slots, narrow) in [(1, false), (2, true)] {
        let scenario = Scenario { slots, narrow, grandchild: true, reviews: 1, upsets: 1 };
        seen.extend(scenario.search().unwrap_or_else(|fault| panic!("{fault}")).seen);
    }
    let corners = [
        "fenced outcome",
        "left behind",
        "no reply",
        "wait timed out",
        "timer",
        "parked",
        "follow-up",
        "interrupted",
        "request decided",
        "cleanup",
        "cancelled",
        "failed",
    ];
    assert!(seen.is_superset(&corners.into()), "{seen:?}");
}

#[test]
fn simulated_crashes_lose_nothing_and_double_nothing() {
    let (mut power_cuts, mut deaths, mut in_recovery) = (0, 0, 0);
    for seed in 0..12 {
        let done = sim::simulate(seed, true).unwrap_or_else(|fault| {
            panic!("{fault}\nreplay: cargo run -p homing-proof -- seed {seed}")
        });
        power_cuts += done.power_cuts;
        deaths += done.deaths;
        in_recovery += done.in_recovery;
    }
    assert!(power_cuts > 30 && deaths > 30 && in_recovery > 15);
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 100..102 {
        assert_eq!(sim::simulate(seed, true).unwrap(), sim::simulate(seed, true).unwrap());
        assert_eq!(leased::simulate(seed, true).unwrap(), leased::simulate(seed, true).unwrap());
    }
}

#[test]
fn the_simulation_notices_a_disk_that_does_not_sync() {
    assert!((0..2).all(|seed| sim::simulate(seed, false).is_err()));
}

#[test]
fn expired_leases_frozen_workers_and_lost_replies_lose_nothing_and_double_nothing() {
    let mut sum = leased::Simulated::default();
    for seed in 0..8 {
        sum += leased::simulate(seed, true).unwrap_or_else(|fault| {
            panic!("{fault}\nreplay: cargo run -p homing-proof -- leased-seed {seed}")
        });
    }
    assert!(sum.deaths > 5 && sum.partitions > 5 && sum.woke_after_takeover > 8, "{sum:?}");
    assert!(sum.takeovers > 30 && sum.leases_lost > 3, "{sum:?}");
    assert!(sum.fenced_commits > 3 && sum.lost_replies > 10, "{sum:?}");
}

/// In this seed the only worker of a tree's host releases it as idle, after others have given it work.
#[test]
fn a_worker_that_was_replaced_unawares_looks_at_its_tree_again() {
    leased::simulate(22348, true).unwrap_or_else(|fault| panic!("{fault}"));
}

#[test]
fn the_simulation_notices_a_database_that_ignores_epochs() {
    let failure = (0..12).find_map(|seed| leased::simulate(seed, false).err());
    let Some(Failure::InSeed(_, failure)) = failure else { panic!("{failure:?}") };
    // Two owners' commits in one journal do not fit together, whoever reads them first.
    let message = failure.to_string();
    assert!(matches!(*failure, Failure::Audit(..)) || message.contains("is stopped"), "{message}");
}

#[test]
fn killed_processes_lose_nothing_and_double_nothing() {
    let facts = kills::kill_workers(env!("CARGO_BIN_EXE_prove").as_ref(), 1, 20);
    assert!(facts.unwrap_or_else(|fault| panic!("{fault}")) > 20);
}
