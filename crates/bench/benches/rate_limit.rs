//! The real command, with two waves of 200 children and a provider that takes 10 calls at once.

use std::fs;
use std::process::Stdio;
use std::time::{Duration, Instant};

use homing_testkit::{Api, Gate, MockModel, Reply};
use serde_json::json;

use crate::Measured;
use crate::process::{self, Running};

const CHILDREN: usize = 200;
const AT_ONCE: usize = 10;
const CALL: Duration = Duration::from_millis(200);

fn spawn_wave(wave: usize) -> Reply {
    let mut reply = Reply::text("Starting.");
    for n in 0..CHILDREN {
        reply = reply.and_call("spawn_agent", json!({"task": format!("wave {wave}, child {n}")}));
    }
    reply.and_call("wait_agents", json!({}))
}

pub(crate) fn row() -> Measured {
    let started = Gate::new();
    let first_turn = started.clone();
    let mock = MockModel::start(move |request| match (request.task.as_str(), request.turn()) {
        ("root", 0) => spawn_wave(1).held(&first_turn),
        ("root", 1) => spawn_wave(2),
        ("root", _) => Reply::text("Done."),
        _ => Reply::text("ok").after(CALL),
    });
    let mock = mock.taking_at_once(AT_ONCE);
    let folder = process::scratch()?;
    let limits = "[limits]\nmax_running = 256\nmax_sessions = 512\nmax_admit_bytes = 4_000_000";
    fs::write(folder.path().join("homing.toml"), format!("{}\n{limits}", mock.config(Api::Chat)))?;
    let mut command = process::homing(folder.path())?;
    command.args(["run", "root"]).stdout(Stdio::null()).stderr(Stdio::null());
    let _homing = Running(command.spawn()?);
    mock.wait_for(|request| request.task == "root");
    started.open();

    let ideal = CALL * (CHILDREN / AT_ONCE) as u32;
    let mut line = json!({"ideal": {"requests": CHILDREN, "seconds": ideal.as_secs_f64()}});
    for (wave, name) in [(1, "first_wave"), (2, "second_wave")] {
        let began = Instant::now();
        let next_turn = mock.wait_for(|request| request.task == "root" && request.turn() == wave);
        let seconds = began.elapsed().as_secs_f64();
        if next_turn.heard("<homing:outcome") != wave * CHILDREN {
            return Err(format!("the root did not hear every outcome of its {name}").into());
        }
        let task = format!("wave {wave},");
        let requests = mock.requests().iter().filter(|it| it.task.starts_with(&task)).count();
        line[name] = json!({"requests": requests, "seconds": seconds});
    }
    Ok(line)
}
