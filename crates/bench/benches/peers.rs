//! Other systems on the same workload, run by a command that `HOMING_BENCH_PEERS` names.
//!
//! The command gets a peer's name, the parents, the children of each and the rounds, and prints a
//! line of JSON with the fields that the workload prints.

use std::process::Command;

use serde_json::Value;

use crate::Measured;
use crate::process::{median, output_of};

const VARIABLE: &str = "HOMING_BENCH_PEERS";

/// The peer's median run, or a note if no command is named.
pub(crate) fn measure(peer: &str, size: [&str; 3], field: &str) -> Measured {
    let Ok(driver) = std::env::var(VARIABLE) else {
        return Ok(Value::from(format!("not run: {VARIABLE} is not set")));
    };
    let mut command = Command::new("sh");
    command.args(["-c", &format!("{driver} \"$@\""), "sh", peer]).args(size);
    median(field, || output_of(&mut command))
}
