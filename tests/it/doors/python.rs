//! A Python program with the package of this checkout, as a door.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::support::{Machine, eventually};

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

/// A running `tests/python/door.py`.
pub struct PythonApp {
    process: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl PythonApp {
    pub fn open(machine: &Machine) -> Self {
        let mut python = machine.python().unwrap();
        python.arg(format!("{CHECKOUT}/tests/python/door.py"));
        python.env("PYTHONPATH", format!("{CHECKOUT}/python"));
        python.env("HOMING_ENGINE", env!("CARGO_BIN_EXE_homing"));
        let mut process = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap()).lines();
        Self { process, answers }
    }

    /// Calls `app.start`, or a method of the session. The keywords are those of the HTTP API.
    pub fn call(&mut self, method: &str, id: &str, mut keywords: Value) -> Result<(), String> {
        if let Some(seconds) = keywords.as_object_mut().unwrap().remove("timeout_seconds") {
            keywords["timeout"] = seconds;
        }
        let stdin = self.process.stdin.as_mut().unwrap();
        writeln!(stdin, "{}", json!([method, id, keywords])).unwrap();
        let answer = self.answers.next().expect("the app has ended").unwrap();
        serde_json::from_str::<Option<String>>(&answer).unwrap().map_or(Ok(()), Err)
    }
}

impl Drop for PythonApp {
    /// Closes the app, since after a kill its engine would outlast the machine's folders.
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        eventually("the app has closed", || self.process.try_wait().unwrap());
    }
}
