//! Finds and ends a process with everything that it started.

use std::collections::HashSet;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde::{Deserialize, Serialize};

use super::os::{self, Entry};

/// How long a process may take to die of SIGKILL before it is reported.
const KILL_PATIENCE: Duration = Duration::from_secs(10);

/// One process, never to be confused with a later one that has its pid.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Identity {
    pub(super) pid: i32,
    pub(super) start: u64,
    boot: String,
}

impl Identity {
    pub(super) fn of(pid: u32) -> Result<Self, String> {
        let entry = i32::try_from(pid).ok().and_then(os::entry);
        let entry = entry.ok_or_else(|| format!("cannot read the start time of process {pid}"))?;
        Ok(Self { pid: entry.pid, start: entry.start, boot: os::boot_id().to_owned() })
    }

    pub(super) fn is_alive(&self) -> bool {
        self.boot == os::boot_id()
            && os::entry(self.pid).is_some_and(|it| it.start == self.start && !it.zombie)
    }

    /// For a child of this process, whose pid cannot have been reused yet.
    pub(super) fn kill_group(&self) {
        if let Some(pid) = Pid::from_raw(self.pid) {
            let _ = kill_process_group(pid, Signal::KILL);
        }
    }
}

/// A session's leader, its members, their descendants, and whatever has left the session but still
/// bears the leader's mark in its environment.
pub(super) struct Family {
    leader: Identity,
    mark: String,
    /// Whether the session with the leader's pid is known to be this one. Once all its members are
    /// gone, a stranger can get the same number.
    owns_session: bool,
    known: HashSet<(i32, u64)>,
}

impl Family {
    pub(super) fn of_child(leader: Identity, mark: String) -> Self {
        Self { owns_session: true, ..Self::on_record(leader, mark) }
    }

    pub(super) fn on_record(leader: Identity, mark: String) -> Self {
        let known = HashSet::from([(leader.pid, leader.start)]);
        Self { leader, mark, owns_session: false, known }
    }

    fn members(&mut self, table: &[Entry]) -> Vec<Entry> {
        let Identity { pid, start, ref boot } = self.leader;
        if boot != os::boot_id() {
            return Vec::new();
        }
        let reused = table.iter().any(|it| it.pid == pid && it.start != start);
        let candidates = table.iter().copied().filter(|it| {
            it.start >= start
                && !(reused && it.leader == pid)
                && it.pid.cast_unsigned() != std::process::id()
        });
        let (mut members, mut others): (Vec<Entry>, Vec<Entry>) = candidates.partition(|it| {
            self.known.contains(&(it.pid, it.start))
                || (!it.zombie && os::has_variable(it, &self.mark))
        });
        self.owns_session |= members.iter().any(|it| it.leader == pid);
        loop {
            let related = others.extract_if(.., |it| {
                (self.owns_session && it.leader == pid)
                    || members.iter().any(|member| member.pid == it.parent)
            });
            let related: Vec<_> = related.collect();
            if related.is_empty() {
                break;
            }
            members.extend(related);
        }
        self.known.extend(members.iter().map(|it| (it.pid, it.start)));
        members.retain(|it| !it.zombie);
        members
    }
}

/// Sends SIGTERM, and SIGKILL after `grace`. Blocks until all are dead.
pub(super) fn end(families: &mut [Family], grace: Duration) -> Result<(), String> {
    let (began, mut asked, mut pause) = (Instant::now(), HashSet::new(), Duration::from_millis(2));
    while !families.is_empty() {
        let table = os::table().map_err(|error| format!("cannot list processes: {error}"))?;
        let members: Vec<_> = families.iter_mut().flat_map(|it| it.members(&table)).collect();
        let alive: Vec<_> = members.iter().map(|it| it.pid).collect();
        if alive.is_empty() {
            break;
        }
        if began.elapsed() > grace + KILL_PATIENCE {
            return Err(format!("processes {alive:?} outlived SIGKILL"));
        }
        let is_first_round = asked.is_empty();
        for member in members {
            let Some(pid) = Pid::from_raw(member.pid) else { continue };
            // What a member starts once it has been asked to stop is its way of cleaning up.
            let is_spared = !is_first_round && alive.contains(&member.parent);
            // An error means that it has just gone, or else it is reported above.
            if began.elapsed() >= grace {
                let _ = kill_process(pid, Signal::KILL);
            } else if !is_spared && asked.insert(pid) {
                let _ = kill_process(pid, Signal::TERM);
            }
        }
        thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(50));
    }
    Ok(())
}
