//! Searches the processes that are younger than a child, without reading every process there is.
//!
//! Linux hands out pids in rising order, and starts again from the bottom at `pid_max`. Until it
//! has come round, whatever a child started has a pid between the child's and the latest.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

use super::os::{self, ProcessInfo};
use crate::error::lock;

/// A fork that fails can use up a pid without being counted, so the count is trusted only this
/// long. Beside a longer program, reading every process costs little.
const TRUSTED_FOR: Duration = Duration::from_secs(10);
/// Past this many pids it is quicker to read every process.
const MOST_PIDS: i32 = 20_000;
/// The pids below this are not handed out twice.
const RESERVED_PIDS: u64 = 300;
/// A thread keeps its own pid in use, and those of its group and its session.
const PIDS_PER_THREAD: u64 = 3;
/// How often to go on with the processes that were started during the search.
const ROUNDS: usize = 8;

/// This process's children that have not been waited for. Each leads a family of its own.
static CHILDREN: Mutex<BTreeSet<i32>> = Mutex::new(BTreeSet::new());

/// While it exists, a child is not looked at when the family of another is searched for.
pub(super) struct KnownChild(i32);

impl KnownChild {
    pub(super) fn new(pid: i32) -> Self {
        lock(&CHILDREN).insert(pid);
        Self(pid)
    }
}

impl Drop for KnownChild {
    fn drop(&mut self) {
        lock(&CHILDREN).remove(&self.0);
    }
}

/// The machine's counts from just before a child was made.
#[derive(Clone, Copy)]
pub(super) struct Baseline {
    taken: Instant,
    forks: u64,
    threads: u64,
}

impl Baseline {
    /// `None` where the system does not tell.
    pub(super) fn take() -> Option<Self> {
        Some(Self { taken: Instant::now(), forks: os::forks()?, threads: os::threads()? })
    }

    /// Whether it is sure that no process that came after `child` is `wanted`. The families of
    /// other children are not asked about.
    pub(super) fn has_none_younger(
        &self,
        child: i32,
        wanted: impl Fn(&ProcessInfo) -> bool,
    ) -> bool {
        let mut searched_to = child;
        // A daemon may fork and exit during the search. Its child then has a later pid, so the
        // search is whole only when no pid has been handed out since the last round began.
        for _ in 0..ROUNDS {
            let Some(latest) = os::latest_pid() else { return false };
            if latest == searched_to {
                return self.cannot_have_come_round() == Some(true);
            }
            if latest < searched_to || latest - child > MOST_PIDS {
                return false;
            }
            for pid in
                (searched_to + 1..=latest).filter(|pid| !is_known_child(*pid) && exists(*pid))
            {
                match os::process(pid) {
                    // A session cannot be joined, so what is in another child's descends from that.
                    Ok(Some(process)) if is_known_child(process.leader) => {}
                    Ok(Some(process)) if wanted(&process) => return false,
                    Ok(_) => {}
                    Err(_) => return false,
                }
            }
            searched_to = latest;
        }
        false
    }

    fn cannot_have_come_round(&self) -> Option<bool> {
        // The child itself is one. A system that counts none only imitates Linux.
        let forks = os::forks()?.checked_sub(self.forks).filter(|forks| *forks > 0)?;
        let passed_over = RESERVED_PIDS + self.threads * PIDS_PER_THREAD;
        Some(self.taken.elapsed() < TRUSTED_FOR && forks + passed_over < os::pid_max()?)
    }
}

fn is_known_child(pid: i32) -> bool {
    lock(&CHILDREN).contains(&pid)
}

/// Far quicker than to look for it in `/proc`.
fn exists(pid: i32) -> bool {
    Pid::from_raw(pid).is_some_and(|pid| test_kill_process(pid) != Err(Errno::SRCH))
}
