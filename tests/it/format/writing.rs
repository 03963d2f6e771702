//! Checking in what a machine has stored. A released store is never written again, so this refuses to.

use std::fs;

use homing_testkit::json;

use super::{STATE, checked_in, copy, view};
use crate::support::Machine;

/// Saves the state folder, and what the command shows of every session and for `commands`.
pub fn save_state(format: u32, machine: &Machine, commands: &[&str]) {
    assert!(!checked_in(format, "state").exists());
    let mut commands: Vec<String> = commands.iter().map(|it| (*it).to_owned()).collect();
    let ids = |command: &str| -> Vec<String> {
        let sessions = view(machine, command)[0]["sessions"].take();
        sessions.as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap().into()).collect()
    };
    for root in ids("ls") {
        commands.extend([
            format!("tree {root}"),
            format!("events {root}"),
            format!("inbox {root}"),
        ]);
        commands.extend(ids(&format!("tree {root}")).iter().map(|id| format!("show {id}")));
    }
    for folder in ["stores", "trees"].iter().filter(|it| machine.path(STATE).join(it).exists()) {
        copy(&machine.path(STATE).join(folder), &checked_in(format, "state").join(folder));
    }
    let line = |command: &String| format!("{}\n", json!([command, view(machine, command)]));
    fs::write(checked_in(format, "views.jsonl"), commands.iter().map(line).collect::<String>())
        .unwrap();
}

#[cfg(feature = "postgres")]
pub fn save_database(format: u32, url: &str) {
    assert!(!checked_in(format, "postgres.sql").exists());
    let dump = std::process::Command::new("pg_dump")
        .args(["--inserts", "--no-owner", url])
        .output()
        .unwrap();
    assert!(dump.status.success());
    // Comments, settings and psql's own commands vary with the version of PostgreSQL.
    let is_noise = |line: &&str| ["--", "\\", "SET "].iter().any(|start| line.starts_with(start));
    let text = String::from_utf8(dump.stdout).unwrap();
    let lines = text.lines().filter(|line| !line.is_empty() && !is_noise(line));
    fs::create_dir_all(checked_in(format, "")).unwrap();
    fs::write(
        checked_in(format, "postgres.sql"),
        lines.map(|line| format!("{line}\n")).collect::<String>(),
    )
    .unwrap();
}
