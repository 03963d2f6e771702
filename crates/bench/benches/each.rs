//! `homing each` over a command that does nothing, beside GNU parallel and xargs.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::json;

use crate::Measured;
use crate::process::{self, Running, median};
use crate::workload::Failure;

const ITEMS: usize = 1000;
const BYSTANDERS: usize = 2000;

pub(crate) fn row() -> Measured {
    let alone = median("of_parallel", side_by_side)?;
    let sleep = |_| Command::new("sleep").arg("3600").stdout(Stdio::null()).spawn().map(Running);
    let _bystanders = (0..BYSTANDERS).map(sleep).collect::<Result<Vec<_>, _>>()?;
    let crowded = median("of_parallel", side_by_side)?;
    Ok(json!({"alone": alone, "among_2000_processes": crowded}))
}

fn side_by_side() -> Measured {
    let scratch = process::scratch()?;
    let folder = scratch.path();
    fs::write(folder.join("items"), (0..ITEMS).map(|n| format!("{n}\n")).collect::<String>())?;
    let mut each = process::homing(folder)?;
    each.args(["each", "--jobs", "16", "--", "true"]);
    let mut parallel = Command::new("parallel");
    parallel.args(["-j16", "--joblog", "joblog", "true"]);
    let mut xargs = Command::new("xargs");
    xargs.args(["-P16", "-n1", "true"]);

    let each = seconds(each, folder)?;
    let parallel = seconds(parallel, folder)?;
    let xargs = seconds(xargs, folder)?;
    Ok(json!({
        "each_s": each, "parallel_s": parallel, "xargs_s": xargs, "of_parallel": each / parallel,
    }))
}

/// All get the same variables, since a locale alone makes `true` much slower to start.
fn seconds(mut command: Command, folder: &Path) -> Result<f64, Failure> {
    command.env_clear().env("HOME", folder.canonicalize()?).env("PATH", "/usr/bin:/bin");
    command.current_dir(folder).stdin(File::open(folder.join("items"))?);
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let began = Instant::now();
    let status = command.status().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    if !status.success() {
        return Err(format!("{command:?} ended with {status}").into());
    }
    Ok(began.elapsed().as_secs_f64())
}
