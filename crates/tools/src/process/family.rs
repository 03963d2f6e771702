//! Finds and ends a process with everything that it started.

use std::collections::HashSet;
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{io, thread};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde::{Deserialize, Serialize};

use super::ProgramError;
use super::os::{self, ProcessInfo};
use super::recent::Baseline;
use crate::shortage::is_shortage;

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
    pub(super) fn of(pid: u32) -> Result<Self, ProgramError> {
        let process = os::process(pid.cast_signed()).map_err(ProgramError::Listing)?;
        let process = process.ok_or(ProgramError::Unlisted(pid))?;
        let boot = os::boot_id().map_err(ProgramError::Listing)?.to_owned();
        Ok(Self { pid: process.pid, start: process.start, boot })
    }

    pub(super) fn own() -> Result<Self, ProgramError> {
        static OWN: OnceLock<Identity> = OnceLock::new();
        let pid = std::process::id();
        // A program that embeds Homing may have forked since, to become a daemon.
        if let Some(own) = OWN.get().filter(|own| own.pid.cast_unsigned() == pid) {
            return Ok(own.clone());
        }
        let own = Self::of(pid)?;
        let _ = OWN.set(own.clone());
        Ok(own)
    }

    /// One that cannot be looked up just now counts as alive, so that what it owns is left alone.
    pub(super) fn may_be_alive(&self) -> bool {
        let (Ok(boot), Ok(process)) = (os::boot_id(), os::process(self.pid)) else { return true };
        self.boot == boot && process.is_some_and(|it| it.start == self.start && !it.zombie)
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

    /// For a leader that has exited: whether it is sure, from the processes started since the
    /// baseline, that no member is alive.
    pub(super) fn left_nothing(&self, baseline: &Baseline) -> bool {
        // Every other member descends from one of these.
        baseline.has_none_younger(self.leader.pid, |process| {
            !process.zombie
                && (process.leader == self.leader.pid || os::has_variable(process, &self.mark))
        })
    }

    fn members(&mut self, table: &[ProcessInfo], this_boot: &str) -> Vec<ProcessInfo> {
        let Identity { pid, start, ref boot } = self.leader;
        if boot != this_boot {
            return Vec::new();
        }
        let reused = table.iter().any(|it| it.pid == pid && it.start != start);
        let candidates = table.iter().copied().filter(|it| {
            it.start >= start
                && !(reused && it.leader == pid)
                && it.pid.cast_unsigned() != std::process::id()
        });
        let (mut members, mut others): (Vec<ProcessInfo>, Vec<ProcessInfo>) =
            candidates.partition(|it| {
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

fn all_members(families: &mut [Family]) -> io::Result<Vec<ProcessInfo>> {
    let table = os::table()?;
    let boot = os::boot_id()?;
    Ok(families.iter_mut().flat_map(|family| family.members(&table, boot)).collect())
}

/// Sends SIGTERM, and SIGKILL after `grace`. Blocks until all are dead.
/// Says whether there was any to end.
pub(super) fn end(families: &mut [Family], grace: Duration) -> Result<bool, ProgramError> {
    let began = Instant::now();
    let mut asked = HashSet::new();
    let mut pause = Duration::from_millis(2);
    while !families.is_empty() {
        let members = match all_members(families) {
            Ok(members) => members,
            Err(error) if is_shortage(&error) && began.elapsed() < grace => {
                thread::sleep(pause);
                continue;
            }
            Err(error) => return Err(ProgramError::Listing(error)),
        };
        let alive: Vec<_> = members.iter().map(|it| it.pid).collect();
        if alive.is_empty() {
            break;
        }
        if began.elapsed() > grace + KILL_PATIENCE {
            return Err(ProgramError::OutlivedKill(alive));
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
    Ok(!asked.is_empty())
}
