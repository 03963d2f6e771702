//! `cargo install` with nothing compiled beforehand, and the size of what it installs.

use std::fs;
use std::process::Command;
use std::time::Instant;

use serde_json::json;

use crate::{Measured, process};

const PROJECT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

pub(crate) fn row() -> Measured {
    let folder = process::scratch()?;
    let mut install = Command::new(env!("CARGO"));
    install.args(["install", "--quiet", "--locked", "--path", PROJECT]);
    install.arg("--root").arg(folder.path());
    install.arg("--target-dir").arg(folder.path().join("target"));
    let began = Instant::now();
    let status = install.status()?;
    if !status.success() {
        return Err(format!("cargo install ended with {status}").into());
    }
    let seconds = began.elapsed().as_secs_f64();
    let bytes = fs::metadata(folder.path().join("bin/homing"))?.len();
    Ok(json!({"seconds": seconds, "binary_mb": bytes as f64 / 1e6}))
}
