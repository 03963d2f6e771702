//! A client that collects while processes die, the power fails and the cache is damaged.

use homing_storage::sim::{Crash, SimDisk};

use super::*;

const LIVES: usize = 6;

/// Two processes run jobs and answer the client, until one of them meets the crash.
async fn live(
    disk: &SimDisk,
    random: &mut fastrand::Rng,
    client: &mut Client,
    given: &mut Vec<String>,
) -> Result<()> {
    let workers = [open(&disk.open().await?).await?, open(&disk.open().await?).await?];
    loop {
        let jobs = &workers[random.usize(..2)];
        let id = format!("t{}", random.u8(..12));
        let text = format!("text {}", random.u64(..));
        match random.u8(..4) {
            0 | 1 if jobs.get(&id).await.is_ok() => {
                jobs.session(&id).await?.send(text).await?;
            }
            0 | 1 => drop(jobs.submit(Task::new(text).with_name(id)).await?),
            2 => given.extend(client.try_page(jobs, random.usize(1..4)).await?),
            // Nobody is given this page, so the log gets ahead of the client.
            _ => drop(jobs.collect(None, 1).await?),
        }
    }
}

/// The output of every assignment of every root, from the journals alone.
async fn stored_outputs(jobs: &Jobs) -> Vec<String> {
    let mut outputs = Vec::new();
    for tree in jobs.homing().observer().list(None, 100).await.unwrap().trees {
        let job = jobs.wait(&tree.root, secs(30)).await.unwrap();
        for assignment in 1..=job.assignment {
            let outcome = jobs.outcome(&job, assignment).await.unwrap();
            outputs.extend(outcome.map(|(_, outcome)| outcome.output.unwrap_or_default()));
        }
    }
    outputs.sort();
    outputs
}

/// Returns what the client was given, and what the journals hold in the end.
fn simulate(seed: u64, crashes: &[Crash], damages_cache: bool) -> [Vec<String>; 2] {
    let disk = SimDisk::new(seed);
    let mut random = fastrand::Rng::with_seed(seed);
    let mut client = Client::default();
    let mut given = Vec::new();
    for _ in 0..LIVES {
        let crash = crashes[random.usize(..crashes.len())];
        disk.crash_after(random.u64(..1200), crash);
        until_crash(async {
            tokio::select! {
                biased;
                () = disk.next_crash() => {}
                _ = live(&disk, &mut random, &mut client, &mut given) => {}
            }
            // Before the runtime is dropped, so that nothing is given up in good order.
            disk.crash(crash);
        });
        if let Some(cache) = disk.read("feed.cache").filter(|_| damages_cache && random.bool()) {
            disk.write("feed.cache", &cache[..random.usize(..=cache.len())]).unwrap();
        }
    }
    until_crash(async {
        let jobs = worker(&disk.open().await.unwrap()).await;
        pass(600).await;
        given.extend(client.rest(&jobs).await);
        given.sort();
        [given, stored_outputs(&jobs).await]
    })
}

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("HOMING_SEEDS").map_or(40, |count| count.parse().unwrap())
}

#[test]
fn every_outcome_is_given_once_through_kills_or_power_cuts() {
    let mut outcomes = 0;
    for seed in seeds() {
        let crash = [Crash::Process, Crash::Power][seed as usize % 2];
        let [given, stored] = simulate(seed, &[crash], false);
        assert_eq!(given, stored, "seed {seed}");
        outcomes += stored.len();
    }
    assert!(outcomes > 5 * seeds().count(), "only {outcomes} outcomes were at stake");
}

#[test]
fn no_outcome_is_missed_when_the_cache_is_damaged_too() {
    for seed in seeds() {
        let [mut given, mut stored] = simulate(seed, &[Crash::Process, Crash::Power], true);
        given.dedup();
        stored.dedup();
        assert_eq!(given, stored, "seed {seed}");
    }
}
