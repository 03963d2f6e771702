//! `tests/format-N`: what the command stored in a release, which every later one must show whole and
//! go on with. Its workspace is `/`, the one path that every machine has.

mod one;
#[cfg(feature = "server")]
mod two;
mod writing;

use std::fs;
use std::path::{Path, PathBuf};

use homing_testkit::{Api, MockModel, Reply};
use serde_json::Value;

use crate::support::{Machine, Ran};

const STATE: &str = "home/.local/state/homing";
const REPORT: &str = r#"{"outcome": "done", "summary": "Read."}"#;

fn checked_in(format: u32, name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/format-{format}/{name}"))
}

fn copy(from: &Path, to: &Path) {
    if from.is_dir() {
        for name in fs::read_dir(from).unwrap().map(|entry| entry.unwrap().file_name()) {
            copy(&from.join(&name), &to.join(name));
        }
    } else {
        fs::create_dir_all(to.parent().unwrap()).unwrap();
        fs::copy(from, to).unwrap();
    }
}

#[track_caller]
fn at_root(machine: &Machine, stdin: &str, args: &[&str]) -> Ran {
    machine.homing_reading(stdin, &[&["-C", "/"], args].concat())
}

/// What a command prints with `--json`, a value for each line.
fn view(machine: &Machine, command: &str) -> Value {
    let args: Vec<&str> = command.split(' ').chain(["--json"]).collect();
    let stdout = at_root(machine, "", &args).exits(0).stdout;
    stdout.lines().map(|line| line.parse::<Value>().unwrap()).collect()
}

/// A machine with the stored state, and none of the agents that wrote it in its config.
fn upgraded(format: u32, mock: &MockModel) -> Machine {
    let machine = Machine::new();
    machine.use_model(mock, Api::Chat, "");
    copy(&checked_in(format, "state"), &machine.path(STATE));
    machine
}

fn going_on() -> MockModel {
    MockModel::start(|request| match request.offers("submit_report") {
        true => Reply::call("submit_report", REPORT),
        false => Reply::text(format!("heard {}", request.news())),
    })
}

/// A later release may add fields, and nothing else.
fn assert_within(old: &Value, new: &Value, place: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (key, old) in old {
                let new = new.get(key).unwrap_or_else(|| panic!("{place}/{key} is gone"));
                assert_within(old, new, &format!("{place}/{key}"));
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                assert_within(old, new, &format!("{place}/{index}"));
            }
        }
        _ => assert_eq!(old, new, "{place}"),
    }
}

fn assert_shown_as_it_was(format: u32, trees: usize) {
    let machine = upgraded(format, &going_on());
    at_root(&machine, "", &["store", "verify"]).exits(0).says(&format!("Checked {trees} trees"));
    let views = fs::read_to_string(checked_in(format, "views.jsonl")).unwrap();
    assert!(views.lines().count() > 4 * trees);
    for line in views.lines() {
        let (command, old): (String, Value) = serde_json::from_str(line).unwrap();
        assert_within(&old, &view(&machine, &command), &command);
    }
}

/// The address of a new database that holds the stored one, where PostgreSQL is installed.
#[cfg(feature = "postgres")]
fn restored_database(format: u32) -> Option<String> {
    let cluster = homing_testdb::Cluster::shared()?;
    let url = cluster.database();
    cluster.sql(&url, &fs::read_to_string(checked_in(format, "postgres.sql")).unwrap());
    Some(url)
}
