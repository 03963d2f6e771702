//! The guides, followed in a shell from an empty folder.
//!
//! A block marked `file=NAME` is saved. In a `console` block, each `$` line is run, and the lines
//! after it must be among what it prints, in order. An `…` stands for any text.

use std::fs;
use std::io::{PipeWriter, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use homing_testkit::{AcpAgent, MockModel, Reply, json};

use crate::support::{Machine, Started, eventually, python_program};

/// Commands that a reader repeats until the work has come that far.
const LOOKS: [&str; 4] = ["homing tree", "homing results", "homing approvals", "cat "];

struct Shell<'m> {
    machine: &'m Machine,
    input: PipeWriter,
    _process: Started,
}

impl<'m> Shell<'m> {
    fn open(machine: &'m Machine) -> Self {
        fs::create_dir_all(machine.path("bin")).unwrap();
        symlink(env!("CARGO_BIN_EXE_homing"), machine.path("bin/homing")).unwrap();
        let (stdin, input) = std::io::pipe().unwrap();
        let mut bash = Command::new("bash");
        bash.current_dir(machine.path("work")).stdin(stdin).env_clear();
        bash.env("PATH", format!("{}:/usr/bin:/bin", machine.path("bin").display()));
        bash.env("HOME", machine.path("home")).env("HOMING_ENGINE", machine.path("bin/homing"));
        bash.env("PYTHONPATH", concat!(env!("CARGO_MANIFEST_DIR"), "/python"));
        Self { machine, input, _process: Started::new(&mut bash) }
    }

    /// What it printed, and whether it succeeded.
    fn run(&mut self, command: &str) -> (String, bool) {
        self.machine.write("code", "");
        writeln!(self.input, "{{ {command}\n}} >../printed 2>&1 </dev/null; echo $? >../code")
            .unwrap();
        let code =
            eventually(command, || Some(self.machine.text("code")).filter(|it| !it.is_empty()));
        (self.machine.text("printed"), code == "0\n")
    }
}

impl Drop for Shell<'_> {
    fn drop(&mut self) {
        self.run("kill -9 $(jobs -p)");
    }
}

/// Columns are as wide as their widest cell, so runs of spaces count as one.
fn fits(pattern: &str, line: &str) -> bool {
    let [pattern, line] =
        [pattern, line].map(|it| it.split_whitespace().collect::<Vec<_>>().join(" "));
    let Some((start, parts)) = pattern.split_once('…') else { return pattern == line };
    let rest = parts
        .split('…')
        .try_fold(line.strip_prefix(start), |rest, part| Some(Some(rest?.split_once(part)?.1)));
    rest.flatten().is_some_and(|rest| rest.is_empty() || pattern.ends_with('…'))
}

fn has_lines(printed: &str, wanted: &str) -> bool {
    let mut lines = printed.lines();
    wanted.lines().all(|pattern| lines.any(|line| fits(pattern, line)))
}

fn follow(machine: &Machine, guide: &str) {
    let mut shell = Shell::open(machine);
    let mut commands = 0;
    for (kind, body) in guide.split("```").skip(1).step_by(2).filter_map(|it| it.split_once('\n')) {
        if let Some((_, name)) = kind.split_once("file=") {
            machine.write(&format!("work/{name}"), body);
        }
        for step in format!("\n{body}").split("\n$ ").skip(1).filter(|_| kind == "console") {
            let (command, wanted) = step.split_once('\n').unwrap_or((step, ""));
            let must_succeed = !wanted.contains("left out");
            let is_a_look = LOOKS.iter().any(|look| command.starts_with(look));
            let mut last = String::new();
            eventually(&format!("`{command}` prints:\n{wanted}"), || {
                let (printed, succeeded) = shell.run(command);
                let is_right = succeeded == must_succeed && has_lines(&printed, wanted);
                assert!(
                    is_right || is_a_look,
                    "`{command}` printed:\n{printed}\nand not:\n{wanted}"
                );
                if printed != last {
                    println!("$ {command}\n{printed}");
                }
                last = printed;
                is_right.then_some(())
            });
            commands += 1;
        }
    }
    assert!(commands > 5);
}

/// Puts a command on the reader's path.
fn install(machine: &Machine, name: &str, command: &str) {
    let path = format!("bin/{name}");
    machine.write(&path, format!("#!/bin/sh\nexec {command} \"$@\""));
    fs::set_permissions(machine.path(&path), PermissionsExt::from_mode(0o755)).unwrap();
}

#[test]
fn a_first_supervisor() {
    follow(&Machine::new(), include_str!("../../docs/guides/first-supervisor.md"));
}

#[test]
fn durable_children_for_python() {
    let Some(python) = python_program() else { return };
    let machine = Machine::new();
    install(&machine, "python3", &python.to_string_lossy());
    follow(&machine, include_str!("../../docs/guides/python.md"));
}

#[test]
fn an_overnight_migration() {
    follow(&Machine::new(), include_str!("../../docs/guides/migration.md"));
}

/// With the test kit's agent in the place of Claude Code.
#[test]
fn a_coding_agent() {
    let mock =
        MockModel::start(|request| match request.calls().any(|call| call.result != "aborted") {
            true => Reply::text("Done."),
            false => Reply::call("write", json!({"path": "hello.txt", "content": "Hello\n"})),
        });
    let machine = Machine::new();
    install(&machine, "claude-agent-acp", &AcpAgent::Claude.command(&mock).join(" "));
    follow(&machine, include_str!("../../docs/guides/coding-agent.md"));
}

#[test]
fn a_service_for_a_team() {
    let free = format!("127.0.0.1:{}", homing_testdb::free_port());
    let guide = include_str!("../../docs/guides/team-service.md").replace("127.0.0.1:7411", &free);
    follow(&Machine::new(), &guide);
}
