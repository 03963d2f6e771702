//! A terminal that closes, and logs that cannot be written.

use std::io;
use std::process::{Command, Stdio};

use homing_testkit::{MockModel, Reply};
use rustix::process::{Pid, Signal, test_kill_process};
use tokio::signal::unix::{SignalKind, signal};

use crate::support::{Machine, Started, USER_CONFIG, eventually};

/// An agent and a tool that each note their process, and then wait for the file `go`.
const WAITERS: &str = r#"
[agents.waiter]
command = ["sh", "-c", "echo $$ > pid; until [ -e go ]; do sleep 0.02; done; echo went"]

[tools.wait]
description = "Waits"
command = ["sh", "-c", "echo $$ > pid; until [ -e go ]; do sleep 0.02; done"]
"#;

const RUN: &[&str] = &["run", "t", "--agent", "waiter", "--id", "p"];

/// Keeps commands from inheriting an ignored SIGHUP, as they would if the tests ran under `nohup`.
/// A signal that has a handler gets its default action back in a new program.
fn handle_hangups() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _entered = runtime.enter();
    drop(signal(SignalKind::hangup()).unwrap());
}

fn with_waiters() -> Machine {
    handle_hangups();
    let machine = Machine::new();
    machine.write(USER_CONFIG, WAITERS);
    machine
}

fn waiter(machine: &Machine) -> Pid {
    eventually("it has started", || Pid::from_raw(machine.text("work/pid").trim().parse().ok()?))
}

/// As `Machine::command`, with SIGHUP ignored from the start.
fn under_nohup(machine: &Machine, args: &[&str]) -> Command {
    let plain = machine.command(args);
    let mut nohup = Command::new("nohup");
    nohup.arg(plain.get_program()).args(args).current_dir(machine.path("work")).env_clear();
    nohup.envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
    nohup.stdin(Stdio::null());
    nohup
}

/// Hangs up on a command whose waiter has started, and checks that it took the waiter along.
#[track_caller]
fn hang_up(machine: &Machine, command: Started, code: i32) {
    let waiter = waiter(machine);
    // A shell passes the signal on, and the kernel sends it too.
    command.signal(Signal::HUP);
    command.signal(Signal::HUP);
    command.wait().exits(code);
    assert!(test_kill_process(waiter).is_err(), "its process is left running");
}

#[test]
fn a_closed_terminal_stops_the_work_as_ctrl_c_does() {
    let list = ["each", "--agent", "waiter"];
    for args in [RUN, &list, &["check", "--execute", "wait"]] {
        let machine = with_waiters();
        hang_up(&machine, machine.start_reading("item\n", args), 130);
    }
}

#[test]
fn a_closed_terminal_ends_a_chat_and_its_processes() {
    let mock = MockModel::start(|request| match request.turn() {
        0 => Reply::call("wait", homing_testkit::json!({})),
        _ => Reply::text("done"),
    });
    handle_hangups();
    let machine = Machine::with_model(&mock, WAITERS);
    hang_up(&machine, machine.start_reading("go\n", &["chat", "--allow", "wait"]), 130);
}

#[cfg(feature = "server")]
#[test]
fn a_closed_terminal_drains_a_server() {
    let machine = with_waiters();
    let server = machine.start(&["serve", "--listen", "127.0.0.1:0"]);
    eventually("it listens", || server.stdout().contains("Serving").then_some(()));
    // `homing send` leaves the work to whoever stays.
    machine.write("work/go", "");
    machine.homing(RUN).exits(0);
    for file in ["work/go", "work/pid"] {
        std::fs::remove_file(machine.path(file)).unwrap();
    }
    machine.homing(&["send", "p", "again"]).exits(0);
    hang_up(&machine, server, 0);
}

#[cfg(feature = "server")]
#[test]
fn a_closed_terminal_ends_the_mcp_server_in_order() {
    use std::io::Write;

    let machine = with_waiters();
    let (input, mut client) = io::pipe().unwrap();
    let server = Started::new(machine.command(&["mcp"]).stdin(input));
    writeln!(client, r#"{{"jsonrpc": "2.0", "id": 1, "method": "ping"}}"#).unwrap();
    eventually("it answers", || (!server.stdout().is_empty()).then_some(()));
    server.signal(Signal::HUP);
    server.wait().exits(0);
}

#[test]
fn under_nohup_the_work_outlives_the_terminal() {
    let machine = with_waiters();
    let run = Started::new(&mut under_nohup(&machine, RUN));
    waiter(&machine);
    run.signal(Signal::HUP);
    machine.write("work/go", "");
    run.wait().exits(0).says("went");
}

/// Places for stderr that fail every write: a pipe with no reader, and a full disk.
fn broken_logs() -> Vec<Stdio> {
    let (_, closed_pipe) = io::pipe().unwrap();
    let mut logs = vec![closed_pipe.into()];
    if cfg!(target_os = "linux") {
        logs.push(std::fs::File::options().write(true).open("/dev/full").unwrap().into());
    }
    logs
}

#[test]
fn a_log_line_that_cannot_be_written_fails_no_session() {
    let mock = MockModel::replying([Reply::text("done")]);
    let machine = Machine::with_model(&mock, "");
    // A server that cannot start is logged from inside the run.
    machine.write("work/.mcp.json", r#"{"mcpServers": {"broken": {"command": "false"}}}"#);
    machine.homing(&["trust"]).exits(0);
    machine.homing(&["run", "t"]).exits(0).says("WARN");
    for log in broken_logs() {
        let ran = machine.command(&["run", "t"]).stderr(log).output().unwrap();
        assert_eq!((ran.status.code(), ran.stdout), (Some(0), b"done\n".to_vec()));
    }
}

#[cfg(feature = "server")]
#[test]
fn a_server_whose_log_cannot_be_written_serves_and_drains() {
    use std::io::BufRead;

    let machine = with_waiters();
    for log in broken_logs() {
        let mut serve = machine.command(&["serve", "--listen", "127.0.0.1:0"]);
        let mut server = serve.stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let announced = io::BufReader::new(server.stdout.take().unwrap()).lines().next();
        rustix::process::kill_process(Pid::from_child(&server), Signal::TERM).unwrap();
        assert_eq!(server.wait().unwrap().code(), Some(0));
        assert!(announced.unwrap().unwrap().starts_with("Serving on"));
    }
}

#[test]
fn a_background_process_works_without_its_log() {
    let machine = with_waiters();
    machine.write("work/go", "").write("home/.local/state/homing/background.log/in-the-way", "");
    machine.homing(&[RUN, &["--detach"]].concat()).exits(0).says("nothing is logged");
    machine.wait_until("p", "completed");
}

#[test]
fn a_retry_that_cannot_happen_says_why_and_fails() {
    let mock = MockModel::start(|request| match (request.task.as_str(), request.turn()) {
        ("p", 0) => super::delegating(&["c"]),
        _ => Reply::error(400, "refused"),
    });
    let machine = Machine::with_model(&mock, "");
    machine.homing(&["run", "p", "--id", "p"]).exits(1);
    for more in [&[][..], &["--detach"]] {
        let retry = machine.homing(&[&["resume", "p.c", "--retry-failed"], more].concat());
        retry.exits(2).says("its ancestor `p` has ended as failed");
    }
    // The advice names the session at which a retry works.
    machine.homing(&["resume", "p.c"]).exits(1).says("`homing resume p --retry-failed`");
    assert_eq!(mock.requests_for("c").len(), 1);
    machine.homing(&["resume", "p", "--retry-failed"]).exits(1);
    assert_eq!(mock.requests_for("c").len(), 2);
}
