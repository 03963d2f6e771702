//! The real runtime, in three simulated workers that lease trees from one database.
//!
//! Each worker has a tokio runtime of its own, with a paused clock, and they take turns to run for
//! a moment. So a worker is frozen by leaving it out, and killed by dropping its runtime. One thread
//! and one seed decide everything, so a failure replays.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::AddAssign;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use homing_runtime::{Homing, Timestamp};
use homing_storage::sim::{Network, SimDatabase, SimWorker};
use tokio::runtime::Runtime;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{Instant, advance, sleep, sleep_until};

use crate::Failure;
use crate::sim::{START, paused_runtime};
use crate::workload::{self, Agents, Client, Fact, Witness, lock};

const WORKERS: usize = 3;

/// Faults in one simulation.
const ROUNDS: u32 = 8;

/// Short, so that many leases run out before the journals grow long and slow to replay.
const LEASE: Duration = Duration::from_millis(80);

/// How long a worker runs at a turn, which is also how far apart two workers' clocks can be.
const TURN: Duration = Duration::from_millis(2);

/// Longer than the longest delay before a retry.
const PATIENCE: Duration = Duration::from_secs(400);

const HEALTHY: Network =
    Network { latency: 1, lost_requests: 0.0, lost_replies: 0.0, lost_notifications: 0.0 };

/// What one simulation went through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Simulated {
    /// Workers that died, with no word to the database.
    pub deaths: u64,
    /// Workers that were cut off from the database for a while, and ran on.
    pub partitions: u64,
    /// Workers that stood still for a while.
    pub freezes: u64,
    /// Of those, the ones that held leases, and woke to find all of them taken.
    pub woke_after_takeover: u64,
    /// Trees that were taken after their lease had run out.
    pub takeovers: u64,
    /// Owners that learned from their own clock that they had lost a lease.
    pub leases_lost: u64,
    /// Commits that the database refused for their old epoch.
    pub fenced_commits: u64,
    /// Commits that landed, and whose worker was told that they had failed.
    pub lost_replies: u64,
    /// Things that were acknowledged or shown, and checked afterwards.
    pub facts: u64,
    /// A fingerprint of all that happened.
    pub trace: u64,
}

impl AddAssign for Simulated {
    fn add_assign(&mut self, other: Self) {
        self.deaths += other.deaths;
        self.partitions += other.partitions;
        self.freezes += other.freezes;
        self.woke_after_takeover += other.woke_after_takeover;
        self.takeovers += other.takeovers;
        self.leases_lost += other.leases_lost;
        self.fenced_commits += other.fenced_commits;
        self.lost_replies += other.lost_replies;
        self.facts += other.facts;
        self.trace ^= other.trace;
    }
}

/// Runs one seed. With `checks_epochs` off, a former owner can still write, which the checks must
/// notice.
pub fn simulate(seed: u64, checks_epochs: bool) -> Result<Simulated, Failure> {
    let cluster = Cluster::new(seed);
    if !checks_epochs {
        cluster.database.ignore_epochs();
    }
    cluster.simulate().map_err(|failure| Failure::InSeed(seed, Box::new(failure)))
}

struct Worker {
    homing: Homing,
    store: SimWorker,
    clients: JoinSet<()>,
    /// When it started, by its own clock and by `Cluster::elapsed`.
    started: (Instant, Duration),
    pace: Pace,
    runtime: Runtime,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pace {
    Running,
    Frozen,
    /// It runs, but its clock stood still while it was frozen, as a suspended machine's can.
    Behind,
}

impl Worker {
    /// Runs it until the cluster has been going for `elapsed`.
    fn take_turn(&self, elapsed: Duration) {
        let (instant, elapsed_then) = self.started;
        let end = instant + (elapsed - elapsed_then);
        match self.pace {
            Pace::Frozen => {}
            Pace::Behind => self.runtime.block_on(async { sleep(TURN).await }),
            Pace::Running => self.runtime.block_on(async {
                // One jump, since no task ran in the time that it missed.
                let missed = end.saturating_duration_since(Instant::now() + TURN);
                if !missed.is_zero() {
                    advance(missed).await;
                }
                sleep_until(end).await;
            }),
        }
    }
}

struct Cluster {
    database: SimDatabase,
    rng: Rng,
    /// Whether the workers are on two hosts, so that trees get pinned.
    has_hosts: bool,
    elapsed: Duration,
    workers: [Option<Worker>; WORKERS],
    facts: Arc<Mutex<Vec<Fact>>>,
    done: Simulated,
}

impl Cluster {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(!seed);
        Self {
            database: SimDatabase::new(seed, LEASE),
            has_hosts: rng.u8(..3) == 0,
            rng,
            elapsed: Duration::ZERO,
            workers: Default::default(),
            facts: Arc::default(),
            done: Simulated::default(),
        }
    }

    fn simulate(mut self) -> Result<Simulated, Failure> {
        for _ in 0..ROUNDS {
            self.round()?;
        }
        self.finish()
    }

    /// Restarts whatever is dead, works for a while, and has one fault strike one worker.
    fn round(&mut self) -> Result<(), Failure> {
        self.boot()?;
        let loss = [0.0, 0.005, 0.03][self.rng.usize(..3)];
        self.database.set_network(Network {
            latency: self.rng.u64(1..=2),
            lost_requests: loss / 2.0,
            lost_replies: loss,
            lost_notifications: [0.0, 0.3, 1.0][self.rng.usize(..3)],
        });
        self.run_up_to(LEASE * 2);
        let victim = self.choose_victim();
        match self.rng.u8(..8) {
            0 | 1 => {
                self.workers[victim] = None;
                self.done.deaths += 1;
                self.run_up_to(LEASE * 2);
            }
            2 | 3 => self.partition(victim),
            4 => self.shut_down(victim)?,
            _ => self.freeze(victim),
        }
        Ok(())
    }

    /// A worker that holds a lease, if any does.
    fn choose_victim(&mut self) -> usize {
        let owners: Vec<usize> = (0..WORKERS).filter(|index| self.has_leases(*index)).collect();
        self.rng.choice(owners).unwrap_or_else(|| self.rng.usize(..WORKERS))
    }

    fn has_leases(&self, index: usize) -> bool {
        self.workers[index].as_ref().is_some_and(|worker| self.database.has_leases(&worker.store))
    }

    fn partition(&mut self, victim: usize) {
        let Some(store) = self.workers[victim].as_ref().map(|worker| worker.store.clone()) else {
            return;
        };
        self.done.partitions += 1;
        store.set_cut_off(true);
        self.run_up_to(LEASE * 3);
        store.set_cut_off(false);
    }

    fn freeze(&mut self, victim: usize) {
        let had_leases = self.has_leases(victim);
        self.done.freezes += 1;
        self.set_pace(victim, Pace::Frozen);
        self.run_up_to(LEASE * 4);
        self.done.woke_after_takeover += u64::from(had_leases && !self.has_leases(victim));
        if self.rng.bool() {
            // It believes that its leases hold, so only their epochs can stop it.
            self.set_pace(victim, Pace::Behind);
            self.run_up_to(LEASE);
        }
        self.set_pace(victim, Pace::Running);
        self.run_for(TURN);
    }

    fn set_pace(&mut self, index: usize, pace: Pace) {
        if let Some(worker) = &mut self.workers[index] {
            worker.pace = pace;
        }
    }

    fn shut_down(&mut self, victim: usize) -> Result<(), Failure> {
        let Some(worker) = &self.workers[victim] else { return Ok(()) };
        let homing = worker.homing.clone();
        let shutdown = worker.runtime.spawn(async move { homing.shutdown().await });
        self.run_until(shutdown)?.ok_or(Failure::NeverIdle)?;
        self.workers[victim] = None;
        Ok(())
    }

    fn run_up_to(&mut self, longest: Duration) {
        let time = longest.mul_f64(self.rng.f64());
        self.run_for(time);
    }

    fn run_for(&mut self, time: Duration) {
        let end = self.elapsed + time;
        while self.elapsed < end {
            self.elapsed += TURN;
            let first = self.rng.usize(..WORKERS);
            let (before, from_first) = self.workers.split_at(first);
            for worker in from_first.iter().chain(before).flatten() {
                worker.take_turn(self.elapsed);
            }
        }
    }

    /// Runs the workers until a task of one of them ends. `None` if it does not.
    fn run_until<T>(&mut self, task: JoinHandle<T>) -> Result<Option<T>, Failure> {
        let deadline = self.elapsed + PATIENCE;
        while !task.is_finished() {
            if self.elapsed > deadline {
                return Ok(None);
            }
            self.run_for(TURN);
        }
        Ok(Some(paused_runtime()?.block_on(task).map_err(std::io::Error::from)?))
    }

    fn now(&self) -> Timestamp {
        START.after(self.elapsed)
    }

    fn boot(&mut self) -> Result<(), Failure> {
        for index in 0..WORKERS {
            if self.workers[index].is_none() {
                let host = if index == 0 { "a" } else { "b" };
                self.workers[index] = Some(self.start(self.has_hosts.then_some(host))?);
            }
        }
        Ok(())
    }

    fn start(&mut self, host: Option<&str>) -> Result<Worker, Failure> {
        let runtime = paused_runtime()?;
        let builder = Homing::builder(Agents::new(self.rng.fork(), Witness::keeping(&self.facts)))
            .limits(workload::limits(&mut self.rng))
            .max_trees(self.rng.u32(1..=3))
            .start_time(self.now());
        let (instant, store, homing) = runtime.block_on(async {
            let store = self.database.connect(self.now(), host);
            (Instant::now(), store.clone(), builder.open(store).await)
        });
        let homing = homing?;
        let mut clients = JoinSet::new();
        for _ in 0..2 {
            clients.spawn_on(self.client(&homing).work(), runtime.handle());
        }
        let started = (instant, self.elapsed);
        Ok(Worker { homing, store, clients, started, pace: Pace::Running, runtime })
    }

    fn client(&mut self, homing: &Homing) -> Client {
        let witness = Witness::keeping(&self.facts);
        Client { homing: homing.clone(), rng: self.rng.fork(), witness }
    }

    /// Lets the trees finish with no further fault, and judges what is left.
    fn finish(mut self) -> Result<Simulated, Failure> {
        // A worker that starts scans the store, which would cover up a tree that the others forgot.
        if self.has_hosts {
            self.boot()?;
        }
        self.database.set_network(Network { lost_notifications: 1.0, ..HEALTHY });
        let mut live = Vec::new();
        for worker in self.workers.iter_mut().flatten() {
            worker.clients.abort_all();
            live.push((worker.homing.clone(), worker.runtime.handle().clone()));
        }
        // What the clients had already asked for still arrives.
        self.run_for(LEASE * 4);
        let (homing, runtime) = live.first().ok_or(Failure::NoProcess)?;
        let finished = runtime.spawn(workload::finish_all(self.client(homing), PATIENCE / 2));
        self.run_until(finished)?.ok_or(Failure::Hang)??;
        for (homing, runtime) in live {
            let idle = runtime.spawn(async move { homing.idle().await });
            self.run_until(idle)?.ok_or(Failure::NeverIdle)?;
        }
        self.workers = Default::default();
        self.judge()
    }

    fn judge(self) -> Result<Simulated, Failure> {
        let counts = self.database.counts();
        let facts = std::mem::take(&mut *lock(&self.facts));
        self.database.set_network(Network::default());
        paused_runtime()?.block_on(async {
            workload::judge_database(&self.database.connect(self.now(), None), &facts).await
        })?;
        let mut hasher = DefaultHasher::new();
        workload::hash_facts(&facts, &mut hasher);
        counts.hash(&mut hasher);
        Ok(Simulated {
            takeovers: counts.takeovers,
            leases_lost: counts.leases_lost,
            fenced_commits: counts.fenced_commits,
            lost_replies: counts.lost_commit_replies,
            facts: facts.len() as u64,
            trace: hasher.finish(),
            ..self.done
        })
    }
}
