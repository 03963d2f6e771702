//! Trouble with the machine makes work wait or pause, and fails none that never started.

use std::fs::{self, File};
use std::process::Command;

use homing_testkit::{Gate, MockModel, Reply, json};

use super::echo;
use crate::support::{Machine, Started};

const STATE: &str = "home/.local/state/homing";

#[test]
fn more_jobs_than_there_are_descriptors_for_wait_their_turn() {
    let machine = Machine::new();
    let items: String = (0..60).map(|item| format!("{item}\n")).collect();
    machine.write("items", items);
    let script = "ulimit -n 128 && exec \"$0\" each --jobs 60 -- sh -c 'sleep 0.3; echo {} >> ran'";
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, env!("CARGO_BIN_EXE_homing")]).current_dir(machine.path("work"));
    command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", machine.path("home"));
    Started::new(command.stdin(File::open(machine.path("items")).unwrap())).wait().exits(0);
    assert_eq!(machine.text("work/ran").lines().count(), 60);
}

#[cfg(target_os = "linux")]
#[test]
fn a_call_waits_for_room_in_the_state_folder_and_then_runs_once() {
    use super::{shell, write};

    let gate = Gate::new();
    let held = gate.clone();
    let mock = MockModel::start(move |request| match request.turn() {
        0 => write("a", ""),
        1 => shell("echo >> ran; echo fine").held(&held),
        _ => echo(request),
    });
    let machine = Machine::with_model(&mock, "");
    let run = machine.start(&["run", "go", "--id", "t", "--allow", "write,shell"]);
    mock.wait_for(|request| request.turn() == 1);
    let mut kept = machine.files(&format!("{STATE}/trees")).into_keys();
    let log = kept.find(|path| path.ends_with("edits.jsonl")).unwrap();
    fs::remove_file(&log).unwrap();
    std::os::unix::fs::symlink("/dev/full", &log).unwrap();
    gate.open();
    crate::support::eventually("it waits", || {
        machine.session("t").to_string().contains("No space left").then_some(())
    });
    assert!(!machine.path("work/ran").exists());
    fs::remove_file(&log).unwrap();
    assert_eq!(run.wait().exits(0).stdout.trim().lines().last(), Some("fine"));
    assert_eq!(machine.text("work/ran"), "\n");
}

#[test]
fn a_program_that_cannot_be_recorded_pauses_unstarted_and_runs_once_on_resume() {
    let agents = r#"
        [agents]
        command.command = ['sh', '-c', 'echo >> ran']
        program.program = ['sh', '-c', 'echo >> ran; echo "{\"text\": \"Done.\"}"']
    "#;
    for agent in ["command", "program"] {
        let machine = Machine::with_agents(agents);
        let obstacle = format!("{STATE}/processes");
        machine.write(&obstacle, "");
        let run = machine.homing(&["run", "go", "--id", "t", "--agent", agent]);
        run.exits(3).says("cannot write a process record");
        assert!(!machine.path("work/ran").exists());
        fs::remove_file(machine.path(&obstacle)).unwrap();
        machine.homing(&["resume", "t"]).exits(0);
        assert_eq!(machine.text("work/ran"), "\n");
    }
}

#[test]
fn a_check_that_cannot_start_pauses_and_its_command_is_not_run_again() {
    let machine = Machine::new();
    let records = machine.path(&format!("{STATE}/processes"));
    let script = format!("echo >> ran; mv {0} {0}.aside; touch {0}", records.display());
    let each = ["each", "--id", "t", "--verify", "echo >> checked", "--", "sh", "-c", &script];
    machine.homing_reading("a", &each).exits(3);
    fs::remove_file(&records).unwrap();
    machine.homing(&["resume", "t"]).exits(0);
    assert_eq!([machine.text("work/ran"), machine.text("work/checked")], ["\n", "\n"]);
}

fn with_setup(script: &str) -> Machine {
    let setup = json!(["sh", "-c", format!("cd $HOMING_WORKSPACE/..; {script}")]);
    let machine =
        Machine::with_agents(&format!("sandbox.enabled = false\nworktree.setup.command = {setup}"));
    machine.commit();
    machine
}

#[test]
fn a_set_up_that_fails_once_is_tried_again() {
    let machine = with_setup("echo >> tries; test $(wc -l < tries) -gt 1");
    machine.homing_reading("a", &["each", "--worktree", "--", "true"]).exits(0);
    assert_eq!(machine.text("tries"), "\n\n");
}

#[test]
fn a_set_up_that_is_broken_pauses_its_item_until_it_is_mended() {
    let machine = with_setup("test -e mended || no-such-program");
    machine.homing_reading("a", &["each", "--id", "t", "--worktree", "--", "true"]).exits(3);
    machine.homing(&["tree", "t", "--json"]).says("no-such-program").says("then resume");
    machine.write("mended", "").homing(&["resume", "t"]).exits(0);
}

#[test]
fn a_replaced_workspace_pauses_the_work_and_a_new_process_goes_on_in_the_new_folder() {
    let gate = Gate::new();
    let calls = Reply::call("read_file", json!({"path": "a"}))
        .and_call("write_file", json!({"path": "b", "content": "written"}))
        .and_call("shell", json!({"command": "cat a b"}))
        .held(&gate);
    let mock = MockModel::start(move |request| match request.turn() {
        0 => calls.clone(),
        _ => echo(request),
    });
    let machine = Machine::with_model(&mock, "");
    let run =
        machine.write("work/a", "old").start(&["run", "go", "--id", "t", "--allow", "write,shell"]);
    mock.wait_for(|request| request.turn() == 0);
    fs::rename(machine.path("work"), machine.path("former")).unwrap();
    machine.write("work/a", "new ");
    gate.open();
    run.wait().exits(3).says("was moved or replaced");
    machine.homing(&["resume", "t"]).exits(0).says("1\tnew").says("new written");
    assert!(!machine.path("former/b").exists());
}
