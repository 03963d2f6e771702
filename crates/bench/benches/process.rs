//! Running a part in a process of its own, and reading what a process uses.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use crate::Measured;
use crate::workload::Failure;

/// Runs of which a quick row reports the median.
const RUNS: usize = 7;

/// A row's size, divided by `HOMING_BENCH_SHRINK` for a quick try.
pub(crate) fn scaled(size: usize) -> usize {
    let divisor = std::env::var("HOMING_BENCH_SHRINK").ok().and_then(|it| it.parse().ok());
    size / divisor.unwrap_or(1).max(1)
}

/// An empty folder on the disk that is being measured: the current directory's.
pub(crate) fn scratch() -> Result<TempDir, Failure> {
    // What earlier rows wrote or deleted must not be flushed on this one's time.
    rustix::fs::sync();
    Ok(TempDir::with_prefix_in("bench-", ".")?)
}

/// This program's `part`, started through `wrapper` if that is not empty.
pub(crate) fn command(folder: &Path, wrapper: &[&str], part: &[&str]) -> Result<Command, Failure> {
    let program = std::env::current_exe()?;
    let mut command = Command::new(wrapper.first().map_or(program.as_path(), Path::new));
    if let [_, flags @ ..] = wrapper {
        command.args(flags).arg(&program);
    }
    command.arg("--part").args(part).current_dir(folder).stderr(Stdio::inherit());
    Ok(command)
}

pub(crate) fn run(folder: &Path, wrapper: &[&str], part: &[&str]) -> Measured {
    output_of(&mut command(folder, wrapper, part)?)
}

/// The line of JSON that a command prints.
pub(crate) fn output_of(command: &mut Command) -> Measured {
    let output = command.stderr(Stdio::inherit()).output()?;
    if !output.status.success() {
        return Err(format!("{command:?} ended with {}", output.status).into());
    }
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// Runs a part on an empty store.
pub(crate) fn run_afresh(wrapper: &[&str], part: &[&str]) -> Measured {
    run(scratch()?.path(), wrapper, part)
}

/// The run with the median `field`, with the least and the greatest added as `range`.
pub(crate) fn median(field: &str, mut run: impl FnMut() -> Measured) -> Measured {
    let mut lines = (0..RUNS).map(|_| run()).collect::<Result<Vec<Value>, _>>()?;
    lines.sort_by(|a, b| number(a, field).total_cmp(&number(b, field)));
    let range = [number(&lines[0], field), number(&lines[RUNS - 1], field)];
    let mut line = lines.swap_remove(RUNS / 2);
    line["range"] = range.as_slice().into();
    Ok(line)
}

pub(crate) fn number(line: &Value, field: &str) -> f64 {
    line[field].as_f64().unwrap_or(f64::NAN)
}

/// A size from the process's status, such as `VmRSS`.
pub(crate) fn mebibytes(pid: u32, field: &str) -> Result<f64, Failure> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let kib = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1));
    Ok(kib.ok_or("no such field")?.parse::<f64>()? / 1024.0)
}

/// The processor time that this process has used.
pub(crate) fn cpu_seconds() -> f64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

pub(crate) fn descriptors() -> Result<usize, Failure> {
    Ok(fs::read_dir("/proc/self/fd")?.count())
}

/// The `homing` binary of the same build, with `folder` as its home and workspace.
pub(crate) fn homing(folder: &Path) -> Result<Command, Failure> {
    let mut command = Command::new(std::env::current_exe()?.with_file_name("../homing"));
    command
        .current_dir(folder)
        .env_clear()
        .env("HOME", folder.canonicalize()?)
        .args(["--store", "store"]);
    Ok(command)
}

/// A process that is killed on drop.
pub(crate) struct Running(pub(crate) std::process::Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
