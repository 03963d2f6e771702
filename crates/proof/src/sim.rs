//! The real runtime and file store, in two simulated processes on a disk that fails.
//!
//! One thread, a paused clock and one seed decide everything, so a failure replays.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::ops::AddAssign;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use homing_runtime::{Homing, Timestamp};
use homing_storage::FileStore;
use homing_storage::sim::{Crash, SimDisk};
use tokio::runtime::Runtime;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::Failure;
use crate::workload::{self, Agents, Client, Fact, Witness, lock};

/// Faults planned in one simulation.
const ROUNDS: u32 = 12;

/// A loop that never sleeps keeps the paused clock still, so a crash after this many calls ends it.
const SPIN: u64 = 1_000_000;

/// When every simulation begins.
pub(crate) const START: Timestamp = Timestamp::from_millis(1_800_000_000_000);

/// What one simulation went through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Simulated {
    /// Power cuts, which end both processes and lose or tear what was not synced.
    pub power_cuts: u64,
    /// Deaths of one process.
    pub deaths: u64,
    /// Of both kinds, those that struck within the first calls after a restart.
    pub in_recovery: u64,
    /// Failed syncs, failed calls and spells of a full disk.
    pub disk_faults: u64,
    /// Things that were acknowledged or shown, and checked afterwards.
    pub facts: u64,
    /// A fingerprint of all that happened.
    pub trace: u64,
}

impl AddAssign for Simulated {
    fn add_assign(&mut self, other: Self) {
        self.power_cuts += other.power_cuts;
        self.deaths += other.deaths;
        self.in_recovery += other.in_recovery;
        self.disk_faults += other.disk_faults;
        self.facts += other.facts;
        self.trace ^= other.trace;
    }
}

/// One simulated process.
struct Node {
    homing: Homing,
    /// Dropping the node ends them.
    clients: JoinSet<()>,
}

struct Machine {
    disk: SimDisk,
    rng: Rng,
    began: Instant,
    facts: Arc<Mutex<Vec<Fact>>>,
    nodes: [Option<Node>; 2],
    done: Simulated,
}

/// Runs one seed. With `honest_disk` off, syncs do nothing, which the checks must notice.
pub fn simulate(seed: u64, honest_disk: bool) -> Result<Simulated, Failure> {
    let simulated = paused_runtime()?.block_on(async {
        let disk = SimDisk::new(seed);
        let mut rng = Rng::with_seed(!seed);
        disk.set_sync_time(Duration::from_millis(rng.u64(..3)));
        let mut machine = Machine {
            disk,
            rng,
            began: Instant::now(),
            facts: Arc::default(),
            nodes: Default::default(),
            done: Simulated::default(),
        };
        for _ in 0..ROUNDS {
            if !honest_disk {
                machine.disk.ignore_syncs();
            }
            machine.round().await?;
        }
        machine.finish().await
    });
    simulated.map_err(|failure| Failure::InSeed(seed, Box::new(failure)))
}

pub(crate) fn paused_runtime() -> io::Result<Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build()
}

impl Machine {
    /// Plans one fault, restarts whatever is dead, and works until the fault has had its time.
    async fn round(&mut self) -> Result<(), Failure> {
        let recovering = self.nodes.iter().any(Option::is_none) && self.rng.u8(..3) == 0;
        let crash = if self.rng.bool() { Crash::Power } else { Crash::Process };
        let calls = self.rng.u64(..if recovering { 80 } else { 700 });
        let crashes = recovering || self.rng.u8(..5) > 0;
        self.disk.crash_after(if crashes { calls } else { SPIN }, crash);
        if !crashes || self.rng.u8(..4) == 0 {
            self.plan_disk_fault(calls);
        }
        let before = self.disk.counts().crashes;
        let crashed = self.disk.next_crash();
        self.boot().await;
        tokio::select! {
            biased;
            () = crashed => if !crashes { return Err(Failure::Spins) },
            () = sleep(Duration::from_millis(if crashes { 1000 } else { 100 })) => {}
        }
        self.disk.heal();
        if self.disk.counts().crashes > before {
            match crash {
                Crash::Power => self.done.power_cuts += 1,
                Crash::Process => self.done.deaths += 1,
            }
            self.done.in_recovery += u64::from(recovering);
        }
        self.bury().await;
        Ok(())
    }

    fn plan_disk_fault(&mut self, calls: u64) {
        self.done.disk_faults += 1;
        match self.rng.u8(..4) {
            0 => self.disk.set_capacity(Some(self.disk.stored_bytes() + self.rng.u64(..4000))),
            1 => self.disk.fail_after(self.rng.u64(..=calls)),
            _ => self.disk.fail_sync_after(self.rng.u64(..=calls / 16)),
        }
    }

    /// Drops the processes that have died, and now and then shuts one down in order.
    async fn bury(&mut self) {
        for slot in &mut self.nodes {
            let Some(node) = slot else { continue };
            if node.homing.observer().unfinished().await.is_err() {
                *slot = None;
            } else if self.rng.u8(..8) == 0 {
                node.homing.shutdown().await;
                *slot = None;
            }
        }
    }

    async fn boot(&mut self) {
        for index in 0..self.nodes.len() {
            if self.nodes[index].is_none()
                && let Ok(store) = self.disk.open().await
            {
                self.nodes[index] = self.start(store).await;
            }
        }
    }

    async fn start(&mut self, store: FileStore) -> Option<Node> {
        let now = START.after(self.began.elapsed());
        let builder = Homing::builder(Agents::new(self.rng.fork(), Witness::keeping(&self.facts)))
            .limits(workload::limits(&mut self.rng))
            .max_trees(self.rng.u32(1..=4))
            .start_time(now);
        let mut node = Node { homing: builder.open(store).await.ok()?, clients: JoinSet::new() };
        for _ in 0..2 {
            node.clients.spawn(self.client(&node.homing).work());
        }
        Some(node)
    }

    fn client(&mut self, homing: &Homing) -> Client {
        Client {
            homing: homing.clone(),
            rng: self.rng.fork(),
            witness: Witness::keeping(&self.facts),
        }
    }

    /// Lets the trees finish with no further fault, cuts the power, and judges what is left.
    async fn finish(mut self) -> Result<Simulated, Failure> {
        self.boot().await;
        let mut nodes: Vec<Node> = self.nodes.iter_mut().filter_map(Option::take).collect();
        for node in &mut nodes {
            node.clients.abort_all();
        }
        let helper = self.client(&nodes.first().ok_or(Failure::NoProcess)?.homing);
        // What the clients had already asked for still arrives.
        let finished = async {
            sleep(Duration::from_secs(1)).await;
            workload::finish_all(helper, Duration::from_secs(120)).await
        };
        self.disk.crash_after(SPIN, Crash::Power);
        tokio::select! {
            biased;
            () = self.disk.next_crash() => return Err(Failure::Spins),
            finished = finished => finished?,
        }
        self.disk.crash(Crash::Power);
        drop(nodes);
        let store = self.disk.open().await?;
        let facts = std::mem::take(&mut *lock(&self.facts));
        workload::judge_files(&store, &facts).await?;
        Ok(Simulated { facts: facts.len() as u64, trace: self.trace(&facts), ..self.done })
    }

    fn trace(&self, facts: &[Fact]) -> u64 {
        let mut hasher = DefaultHasher::new();
        workload::hash_facts(facts, &mut hasher);
        (self.disk.counts().calls, self.disk.counts().written).hash(&mut hasher);
        hasher.finish()
    }
}
