//! The long forms of the checks.

use std::num::ParseIntError;
use std::process::ExitCode;

use homing_proof::model::Scenario;
use homing_proof::{Failure, kills, leased, sim};

const USAGE: &str = "usage: prove model UPSETS
       prove sim CRASHES [FIRST_SEED] | seed SEED
       prove leased TAKEOVERS [FIRST_SEED] | leased-seed SEED
       prove kills KILLS";

/// A store's journals are replayed at each takeover, so it is replaced before they grow long.
const KILLS_PER_STORE: usize = 50;

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("{USAGE}")]
    Usage,
    #[error("an argument is not a count or a seed: {0}\n{USAGE}")]
    Number(#[from] ParseIntError),
    #[error(transparent)]
    Failed(#[from] Failure),
    #[error("{failure}\nreplay: cargo run -p homing-proof -- {command} {seed}")]
    Replayable { failure: Failure, command: &'static str, seed: u64 },
}

type Done = Result<(), Error>;

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match run(&args.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(fault) => {
            eprintln!("{fault}");
            ExitCode::FAILURE
        }
    }
}

fn run(args: &[&str]) -> Done {
    match *args {
        ["model", upsets] => model(upsets.parse()?),
        ["sim", crashes] => simulate(crashes.parse()?, 0),
        ["sim", crashes, first] => simulate(crashes.parse()?, first.parse()?),
        ["seed", seed] => {
            println!("{:?}", sim::simulate(seed.parse()?, true)?);
            Ok(())
        }
        ["leased", takeovers] => simulate_leases(takeovers.parse()?, 0),
        ["leased", takeovers, first] => simulate_leases(takeovers.parse()?, first.parse()?),
        ["leased-seed", seed] => {
            println!("{:?}", leased::simulate(seed.parse()?, true)?);
            Ok(())
        }
        ["kills", count] => kill(count.parse()?),
        ["worker", store, seed] => Ok(kills::work(store.as_ref(), seed.parse()?)?),
        _ => Err(Error::Usage),
    }
}

fn model(upsets: u8) -> Done {
    let mut states = 0;
    let mut commits = 0;
    for (slots, narrow) in [(3, false), (2, false), (2, true), (1, false), (1, true)] {
        let scenario = Scenario { slots, narrow, grandchild: true, reviews: 2, upsets };
        let searched = scenario.search()?;
        println!("{scenario}: {} states, {} commits", searched.states, searched.commits);
        states += searched.states;
        commits += searched.commits;
    }
    println!(
        "{states} states and {commits} commits in all; no promise broken, no deadlock, no loop"
    );
    Ok(())
}

fn simulate(crashes: u64, first: u64) -> Done {
    let mut sum = sim::Simulated::default();
    let mut seed = first;
    while sum.power_cuts + sum.deaths < crashes {
        let replayable = |failure| Error::Replayable { failure, command: "seed", seed };
        sum += sim::simulate(seed, true).map_err(replayable)?;
        seed += 1;
    }
    let sim::Simulated { power_cuts, deaths, in_recovery, disk_faults, facts, .. } = sum;
    println!(
        "{} seeds: {power_cuts} power cuts and {deaths} process deaths ({in_recovery} during recovery), {disk_faults} disk faults planned, {facts} facts checked; nothing lost or doubled",
        seed - first
    );
    Ok(())
}

fn simulate_leases(takeovers: u64, first: u64) -> Done {
    let mut sum = leased::Simulated::default();
    let mut seed = first;
    while sum.takeovers < takeovers {
        let replayable = |failure| Error::Replayable { failure, command: "leased-seed", seed };
        sum += leased::simulate(seed, true).map_err(replayable)?;
        seed += 1;
    }
    let leased::Simulated { deaths, partitions, freezes, woke_after_takeover, .. } = sum;
    println!(
        "{} seeds: {deaths} deaths, {partitions} partitions and {freezes} freezes ({woke_after_takeover} woke after a takeover)",
        seed - first
    );
    let leased::Simulated { takeovers, leases_lost, fenced_commits, lost_replies, facts, .. } = sum;
    println!(
        "{takeovers} expired leases taken over, {leases_lost} given up by their owners, {fenced_commits} commits refused for an old epoch, {lost_replies} lost replies to commits that landed"
    );
    println!("{facts} facts checked; nothing lost or doubled");
    Ok(())
}

fn kill(count: usize) -> Done {
    let program = std::env::current_exe().map_err(Failure::from)?;
    let mut facts = 0;
    for done in (0..count).step_by(KILLS_PER_STORE) {
        facts += kills::kill_workers(&program, done as u64, KILLS_PER_STORE.min(count - done))?;
    }
    println!("{count} kills, {facts} facts checked; nothing lost or doubled");
    Ok(())
}
