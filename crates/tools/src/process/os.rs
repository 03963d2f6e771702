//! What the system says about its processes: through `/proc` on Linux, and `ps` elsewhere.

use std::io::{self, Read};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;
use std::{fs, thread};

use crate::shortage::if_readable;

const LINUX: bool = cfg!(target_os = "linux");

/// A process as the system lists it.
#[derive(Clone, Copy)]
pub(super) struct ProcessInfo {
    pub(super) pid: i32,
    pub(super) parent: i32,
    /// The pid that leads its session or, where `ps` does not tell, its group.
    pub(super) leader: i32,
    /// With the pid, tells a process from every other of this boot. Later is larger.
    pub(super) start: u64,
    pub(super) zombie: bool,
}

/// Empty where the system does not tell.
pub(super) fn boot_id() -> io::Result<&'static str> {
    static ID: OnceLock<String> = OnceLock::new();
    if let Some(id) = ID.get() {
        return Ok(id);
    }
    let id = if_readable(match LINUX {
        true => fs::read_to_string("/proc/sys/kernel/random/boot_id"),
        false => output("/usr/sbin/sysctl", &["-n", "kern.bootsessionuuid"]),
    })?;
    Ok(ID.get_or_init(|| id.unwrap_or_default().trim().to_owned()))
}

/// `None` if there is no such process. A shortage is an error, lest a live one be taken for dead.
pub(super) fn process(pid: i32) -> io::Result<Option<ProcessInfo>> {
    if !LINUX {
        return Ok(from_ps(&["-p", &pid.to_string()])?.pop());
    }
    let stat = if_readable(read(&format!("/proc/{pid}/stat")))?;
    Ok(stat.and_then(|stat| parse_stat(pid, &stat)))
}

pub(super) fn table() -> io::Result<Vec<ProcessInfo>> {
    if !LINUX {
        return from_ps(&["-A"]);
    }
    let pids = fs::read_dir("/proc")?.filter_map(|it| it.ok()?.file_name().to_str()?.parse().ok());
    pids.filter_map(|pid| process(pid).transpose()).collect()
}

/// How many processes and threads the machine has started since it booted.
pub(super) fn forks() -> Option<u64> {
    let counts = linux_text("/proc/stat")?;
    counts.lines().find_map(|line| line.strip_prefix("processes "))?.parse().ok()
}

/// How many threads the machine has, from a line such as `0.20 0.18 0.12 1/80 11206`.
pub(super) fn threads() -> Option<u64> {
    linux_text("/proc/loadavg")?.split([' ', '/']).nth(4)?.parse().ok()
}

pub(super) fn latest_pid() -> Option<i32> {
    linux_text("/proc/sys/kernel/ns_last_pid")?.trim().parse().ok()
}

pub(super) fn pid_max() -> Option<u64> {
    linux_text("/proc/sys/kernel/pid_max")?.trim().parse().ok()
}

fn linux_text(path: &str) -> Option<String> {
    if !LINUX {
        return None;
    }
    String::from_utf8(read(path).ok()?).ok()
}

/// Files in `/proc` claim to be empty, so `fs::read` would ask for a few bytes at a time.
fn read(path: &str) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(4096);
    fs::File::open(path)?.take(u64::MAX).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Whether a process was started with this environment variable.
pub(super) fn has_variable(process: &ProcessInfo, name: &str) -> bool {
    if !LINUX {
        let listed = output("/bin/ps", &["-Eww", "-o", "command=", "-p", &process.pid.to_string()]);
        return listed.is_ok_and(|listed| listed.contains(name));
    }
    // Kernel threads belong to no session.
    if process.leader == 0 && process.parent <= 2 {
        return false;
    }
    for _ in 0..5 {
        match read(&format!("/proc/{}/environ", process.pid)) {
            // It reads as empty in the middle of an exec.
            Ok(bytes) if bytes.is_empty() => thread::sleep(Duration::from_millis(2)),
            Ok(bytes) => return memchr::memmem::find(&bytes, name.as_bytes()).is_some(),
            Err(_) => break,
        }
    }
    false
}

fn parse_stat(pid: i32, stat: &[u8]) -> Option<ProcessInfo> {
    // The name before the last parenthesis may hold any bytes.
    let after_name = str::from_utf8(&stat[memchr::memrchr(b')', stat)? + 1..]).ok()?;
    let fields: Vec<_> = after_name.split_ascii_whitespace().take(20).collect();
    let [state, parent, _, session, .., threads, _, start] = fields[..] else { return None };
    Some(ProcessInfo {
        pid,
        parent: parent.parse().ok()?,
        leader: session.parse().ok()?,
        start: start.parse().ok()?,
        // A process whose first thread has ended shows as a zombie while the others run.
        zombie: matches!(state, "Z" | "X") && matches!(threads, "0" | "1"),
    })
}

fn from_ps(selection: &[&str]) -> io::Result<Vec<ProcessInfo>> {
    let columns = ["-o", "pid=", "-o", "ppid=", "-o", "pgid=", "-o", "stat=", "-o", "lstart="];
    let listed = output("/bin/ps", &[selection, &columns].concat())?;
    Ok(listed.lines().filter_map(parse_ps).collect())
}

/// Reads a line such as `71 1 71 Ss Mon Jan  5 09:30:00 2026`.
fn parse_ps(line: &str) -> Option<ProcessInfo> {
    let fields: Vec<_> = line.split_ascii_whitespace().collect();
    let [pid, parent, group, state, _, month, day, time, year] = fields[..] else { return None };
    let month = "JanFebMarAprMayJunJulAugSepOctNovDec".find(month)? / 3;
    Some(ProcessInfo {
        pid: pid.parse().ok()?,
        parent: parent.parse().ok()?,
        leader: group.parse().ok()?,
        start: format!("{year}{month:02}{day:0>2}{}", time.replace(':', "")).parse().ok()?,
        zombie: state.starts_with('Z'),
    })
}

fn output(program: &str, arguments: &[&str]) -> io::Result<String> {
    let output =
        Command::new(program).args(arguments).env("LC_ALL", "C").env("TZ", "UTC").output()?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
