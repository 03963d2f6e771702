//! Every process that Homing starts, from its record to its end.

#[cfg_attr(
    not(all(
        target_os = "linux",
        target_pointer_width = "64",
        any(target_arch = "x86_64", target_arch = "aarch64")
    )),
    path = "direct/none.rs"
)]
mod direct;
mod environment;
mod error;
mod exit;
mod family;
mod gate;
mod launch;
mod os;
mod output;
mod recent;
mod record;

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use rustix::process::{Resource as Limit, getrlimit};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio_util::sync::CancellationToken;

pub use self::error::ProgramError;
pub use self::exit::{Exit, Output};
use self::family::{Family, Identity};
pub(crate) use self::gate::find_program;
use self::gate::{Child, Spawned};
use self::launch::GRACE;
pub(crate) use self::launch::{Holder, Launch};
pub(crate) use self::output::{Capture, drain};
use self::recent::{Baseline, KnownChild};
pub(crate) use self::record::staged_name;
use self::record::{Resource, Select, Staged};
use crate::error::{Context, Error, Result, blocking, lock};
use crate::state::{self, State};

/// The time between SIGTERM and SIGKILL for what a process leaves running when it exits.
const LEFTOVER_GRACE: Duration = Duration::from_millis(100);

/// What a process holds of ours: three pipes, and the means to wait for it.
const DESCRIPTORS_EACH: u64 = 4;

pub(crate) struct Process {
    pub(crate) stdin: ChildStdin,
    pub(crate) stdout: ChildStdout,
    pub(crate) stderr: ChildStderr,
    pub(crate) handle: Handle,
}

/// A process that is on record and waits at its gate. If this is dropped, the program never runs.
pub(crate) struct Gated(Process);

impl Gated {
    pub(crate) fn open_gate(self) -> Process {
        // The pipe is empty, so this fails only if the gate was killed, which its exit will show.
        let _ = rustix::io::write(&self.0.stdin, b"\n");
        self.0
    }
}

/// Dropping it begins to stop the process.
pub(crate) struct Handle(Remote);

#[derive(Clone)]
struct Remote {
    stop: CancellationToken,
    exit: watch::Receiver<Option<Exit>>,
    /// Set before `exit`, if the process exited and left others running.
    had_leftovers: Arc<AtomicBool>,
}

const KILLED: Exit = Exit::Signal(libc::SIGKILL);

impl Remote {
    async fn ended(mut self) -> Exit {
        self.exit.wait_for(Option::is_some).await.ok().and_then(|exit| *exit).unwrap_or(KILLED)
    }
}

impl Handle {
    /// Set once the process and its family are gone.
    pub(crate) fn exit(&self) -> Option<Exit> {
        *self.0.exit.borrow()
    }

    pub(crate) async fn ended(&self) -> Exit {
        self.0.clone().ended().await
    }

    pub(crate) fn had_leftovers(&self) -> bool {
        self.0.had_leftovers.load(Ordering::SeqCst)
    }

    pub(crate) async fn stop(&self) -> Exit {
        self.0.stop.cancel();
        self.ended().await
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.0.stop.cancel();
    }
}

struct Live {
    holder: Holder,
    lasting: bool,
    remote: Remote,
}

pub(crate) struct Processes {
    state: State,
    secrets: Vec<String>,
    live: Mutex<Vec<Live>>,
    /// Sized at first use, by when the process has raised its limit.
    room: OnceLock<Arc<Semaphore>>,
}

impl Processes {
    pub(crate) fn new(state: State, secrets: Vec<String>) -> Self {
        Self { state, secrets, live: Mutex::default(), room: OnceLock::new() }
    }

    /// Waits until one more program fits in the limit on open files. A quarter of that limit is
    /// left to the rest of Homing: a store that ran short would cut off every program that runs.
    pub(crate) async fn wait_for_room(&self) -> Option<OwnedSemaphorePermit> {
        let room = self.room.get_or_init(|| {
            let limit = getrlimit(Limit::Nofile).current.unwrap_or(u64::MAX);
            let programs = (limit / 4 * 3 / DESCRIPTORS_EACH).clamp(1, 1 << 20);
            Arc::new(Semaphore::new(programs as usize))
        });
        room.clone().acquire_owned().await.ok()
    }

    pub(crate) fn spawn(&self, launch: &Launch) -> Result<Process> {
        Ok(self.prepare(launch)?.open_gate())
    }

    /// Makes and records a process. Nothing here awaits, so no cancellation can come between.
    pub(crate) fn prepare(&self, launch: &Launch) -> Result<Gated> {
        let mark = format!("HOMING_MARK_{}", state::unique());
        let baseline = Baseline::take();
        let Spawned { pid, child, stdin, stdout, stderr } =
            gate::spawn(launch, &self.secrets, &mark)?;
        let known = KnownChild::new(pid.cast_signed());
        let leader = Identity::of(pid)?;
        let resource = Resource::Process { leader: leader.clone(), mark: mark.clone() };
        let record = self.record(&launch.holder, resource)?;

        let (sender, exit) = watch::channel(None);
        let remote = Remote { stop: CancellationToken::new(), exit, had_leftovers: Arc::default() };
        let watched = Watched { child, known: Some(known), baseline, leader, mark, record };
        tokio::spawn(watched.supervise(remote.clone(), sender));
        let handle = Handle(remote.clone());
        let mut live = lock(&self.live);
        live.retain(|it| it.remote.exit.borrow().is_none());
        live.push(Live { holder: launch.holder.clone(), lasting: launch.lasting, remote });
        Ok(Gated(Process { stdin, stdout, stderr, handle }))
    }

    fn record(&self, holder: &Holder, resource: Resource) -> Result<PathBuf> {
        record::write(&self.state, holder, Identity::own()?, resource)
    }

    /// The holder's temporary folder for this purpose, which is on record before it is made.
    pub(crate) fn folder(&self, holder: &Holder, purpose: &str) -> Result<PathBuf> {
        // With the owner in the name, sweeping up after a dead one never takes its successor's.
        let Identity { pid, start, .. } = Identity::own()?;
        let name =
            state::key(&[&holder.incarnation, &holder.key, purpose, &format!("{pid} {start}")]);
        let path = self.state.temp().join(&name);
        if !path.is_dir() {
            self.record(holder, Resource::Folder(name))?;
            state::make_folder(&path).state_cannot("make", &path)?;
        }
        Ok(path)
    }

    /// Names a temporary file beside `file`, to hold its new content. The name is on record before
    /// that file is made, so that a sweep can remove it from the user's folder after a kill.
    pub(crate) fn stage(&self, holder: &Holder, file: &Path) -> Result<Staged> {
        let name = staged_name(&state::unique());
        let record = self.record(holder, Resource::Staged(file.with_file_name(&name).into()))?;
        Ok(Staged { name, record })
    }

    async fn stop(&self, select: impl Fn(&Live) -> bool) {
        let chosen: Vec<_> =
            lock(&self.live).iter().filter(|it| select(it)).map(|it| it.remote.clone()).collect();
        for remote in &chosen {
            remote.stop.cancel();
        }
        for remote in chosen {
            remote.ended().await;
        }
    }

    /// Ends the selected holders' processes, except the lasting ones.
    pub(crate) async fn stop_calls(&self, select: impl Fn(&Holder) -> bool) {
        self.stop(|it| !it.lasting && select(&it.holder)).await;
    }

    /// Ends all of a holder's processes and removes its folders, whoever made them. Gives the faults.
    pub(crate) async fn release(&self, holder: &Holder) -> Vec<Error> {
        self.stop(|it| it.holder == *holder).await;
        self.sweep(self.state.records(&holder.incarnation), Select::Held(holder.key.clone())).await
    }

    /// The same for a whole tree, or for `only_own`: what this process made for it.
    pub(crate) async fn release_tree(&self, incarnation: &str, only_own: bool) -> Vec<Error> {
        self.stop(|it| it.holder.incarnation == incarnation).await;
        let records = self.state.records(incarnation);
        if !records.exists() {
            return Vec::new();
        }
        if only_own {
            return self.sweep(records, Select::Own).await;
        }
        let faults = self.sweep(records, Select::All).await;
        self.remove_empty_records(incarnation);
        faults
    }

    /// The same for what dead owners left of a tree.
    pub(crate) async fn release_dead(&self, incarnation: &str) -> Vec<Error> {
        self.sweep(self.state.records(incarnation), Select::Orphans).await
    }

    /// Only for a tree in which nothing runs. A session that has just found the folder there would
    /// fail to write its record.
    pub(crate) fn remove_empty_records(&self, incarnation: &str) {
        let _ = std::fs::remove_dir(self.state.records(incarnation));
    }

    /// Whether a live owner has a process, a folder or a staged file for the tree.
    pub(crate) fn is_in_use(&self, incarnation: &str) -> Result<bool> {
        record::has_live_owner(&self.state.records(incarnation))
    }

    /// The same for everything whose owner is dead.
    pub(crate) async fn release_orphans(&self) -> Vec<Error> {
        let state = self.state.clone();
        let swept = blocking(move || {
            let all = state.all_records();
            Ok(record::sweep(
                &state,
                &state::list(&all).state_cannot("list", &all)?,
                &Select::Orphans,
            ))
        });
        swept.await.unwrap_or_else(|fault: Error| vec![fault])
    }

    async fn sweep(&self, records: PathBuf, select: Select) -> Vec<Error> {
        let state = self.state.clone();
        let swept = blocking(move || Ok(record::sweep(&state, &[records], &select)));
        swept.await.unwrap_or_else(|fault: Error| vec![fault])
    }
}

struct Watched {
    child: Child,
    known: Option<KnownChild>,
    baseline: Option<Baseline>,
    leader: Identity,
    mark: String,
    record: PathBuf,
}

impl Watched {
    async fn supervise(mut self, remote: Remote, exit: watch::Sender<Option<Exit>>) {
        let has_exited = tokio::select! {
            waited = self.child.wait() => waited.is_ok(),
            () = remote.stop.cancelled() => false,
        };
        self.known = None;
        let family = Family::of_child(self.leader.clone(), self.mark.clone());
        let baseline = self.baseline.filter(|_| has_exited);
        let grace = if has_exited { LEFTOVER_GRACE } else { GRACE };
        let record = self.record.clone();
        let ended = blocking(move || {
            if !baseline.is_some_and(|baseline| family.left_nothing(&baseline)) {
                let had_members = family::end(&mut [family], grace)?;
                remote.had_leftovers.store(has_exited && had_members, Ordering::SeqCst);
            }
            record::delete(&record)
        });
        // The record stays, so that closing the assignment tries again and reports it.
        if let Err(fault) = ended.await {
            tracing::warn!(%fault, "a process was not cleaned up");
        }
        let status = tokio::time::timeout(GRACE, self.child.wait()).await.ok().and_then(Result::ok);
        let status =
            status.and_then(|it| it.code().map(Exit::Code).or(it.signal().map(Exit::Signal)));
        drop(self);
        exit.send_replace(Some(status.unwrap_or(KILLED)));
    }
}

impl Drop for Watched {
    /// Covers a runtime that shuts down, and a member that forked while the others were listed.
    fn drop(&mut self) {
        self.leader.kill_group();
    }
}
