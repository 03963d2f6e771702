//! The real command, with 1,000 children streaming from a mock model at once.

use std::fs;
use std::io::Read;
use std::process::Stdio;

use homing_testkit::{Api, Gate, MockModel, Reply};
use serde_json::json;

use crate::Measured;
use crate::process::{self, Running};

const CHILDREN: usize = 1000;

pub(crate) fn row() -> Measured {
    let (children, last_turn) = (Gate::new(), Gate::new());
    let gates = (children.clone(), last_turn.clone());
    let mock = MockModel::start(move |request| match (request.task.as_str(), request.turn()) {
        ("root", 0) => {
            let spawn = |reply: Reply, n| {
                reply.and_call("spawn_agent", json!({"task": format!("child {n}")}))
            };
            (0..CHILDREN).fold(Reply::text("Starting."), spawn).and_call("wait_agents", json!({}))
        }
        ("root", _) => Reply::text(request.heard("<homing:outcome").to_string()).held(&gates.1),
        _ => Reply::text("word ".repeat(200)).paused(&gates.0),
    });
    let folder = process::scratch()?;
    let limits = "[limits]\nmax_running = 1024\nmax_sessions = 1024\nmax_admit_bytes = 4_000_000";
    fs::write(folder.path().join("homing.toml"), format!("{}\n{limits}", mock.config(Api::Chat)))?;
    let mut command = process::homing(folder.path())?;
    let mut homing = Running(
        command.args(["run", "root"]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?,
    );

    mock.wait_for_in_flight(CHILDREN);
    children.open();
    mock.wait_for(|request| request.task == "root" && request.turn() == 1);
    let peak = process::mebibytes(homing.0.id(), "VmHWM")?;
    last_turn.open();
    let mut answer = String::new();
    homing.0.stdout.take().ok_or("no stdout")?.read_to_string(&mut answer)?;
    if answer.trim() != CHILDREN.to_string() {
        return Err(format!("the root heard {answer:?} outcomes").into());
    }
    Ok(json!({"streams": mock.most_in_flight(), "peak_mib": peak}))
}
