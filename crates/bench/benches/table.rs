//! The memory of `homing each` over 1,000 outputs of 500 KB, beside the same list with no output.

use std::fs::{self, File};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use serde_json::json;

use crate::workload::Failure;
use crate::{Measured, process};

const ITEMS: usize = 1000;
const OUTPUT_BYTES: usize = 500_000;

/// The kernel keeps the peak, so only what the last millisecond adds can be missed.
fn peak_mib(folder: &Path, flags: &[&str]) -> Result<f64, Failure> {
    let mut command = process::homing(folder)?;
    command.args(["each", "--id", "list"]).args(flags).args(["--", "sh", "-c", "cat output", "{}"]);
    command.env("PATH", "/usr/bin:/bin").stdin(File::open(folder.join("list"))?);
    let mut each = process::Running(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
    let mut peak = 0.0;
    loop {
        match each.0.try_wait()? {
            Some(status) if status.success() => return Ok(peak),
            Some(status) => return Err(format!("`homing each` ended with {status}").into()),
            None => peak = process::mebibytes(each.0.id(), "VmHWM").unwrap_or(peak),
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn with_output(bytes: usize) -> Measured {
    let scratch = process::scratch()?;
    let folder = scratch.path();
    let items = process::scaled(ITEMS);
    fs::write(folder.join("list"), (0..items).map(|item| format!("{item}\n")).collect::<String>())?;
    fs::write(folder.join("output"), format!("{}\n", "x".repeat(99)).repeat(bytes / 100))?;
    // Every item has succeeded by the second time, so that only prints.
    let run = peak_mib(folder, &[])?;
    let table = peak_mib(folder, &[])?;
    let json = peak_mib(folder, &["--json"])?;
    let stored = fs::metadata(folder.join("store/trees/list.jsonl"))?.len() / items as u64;
    Ok(json!({"run_mib": run, "table_mib": table, "json_mib": json, "bytes_per_item": stored}))
}

pub(crate) fn row() -> Measured {
    Ok(json!({"large_outputs": with_output(OUTPUT_BYTES)?, "no_output": with_output(0)?}))
}
