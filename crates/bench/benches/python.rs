//! The fan-out written in Python, on this build's engine. It needs `python3`, and no package.

use std::process::{Command, Stdio};

use serde_json::json;

use crate::fanout::RATE;
use crate::process::{self, median};
use crate::{Measured, peers};

const CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

fn fanout(size: [&str; 3]) -> Measured {
    let folder = process::scratch()?;
    let output = Command::new("python3")
        .arg(format!("{CHECKOUT}/examples/python/fanout.py"))
        .args(size)
        .current_dir(folder.path())
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap_or_default())
        .env("HOME", folder.path().canonicalize()?)
        .env("PYTHONPATH", format!("{CHECKOUT}/python"))
        .env("HOMING_ENGINE", std::env::current_exe()?.with_file_name("../homing"))
        .stderr(Stdio::inherit())
        .output()?;
    if !output.status.success() {
        return Err(format!("the Python fan-out ended with {}", output.status).into());
    }
    Ok(serde_json::from_slice(&output.stdout)?)
}

fn beside(peer: &str, size: [&str; 3], field: &str) -> Measured {
    let homing = median(field, || fanout(size))?;
    Ok(json!({"homing": homing, peer: peers::measure(peer, size, field)?}))
}

pub(crate) fn row() -> Measured {
    let start = median("engine_start_ms", || fanout(["1", "1", "1"]))?;
    Ok(json!({
        "throughput": beside("dbos", ["20", "50", "1"], RATE)?,
        "latency": beside("langgraph", ["1", "1", "100"], "p50_ms")?,
        "engine_start": {"ms": start["engine_start_ms"], "range": start["range"]},
    }))
}
