use std::fs;
use std::os::unix::fs::MetadataExt;

use homing_agent::connect::Connector;
use homing_agent::tool::{Closed, Toolbox};
use homing_tools::{Exit, Program};
use serde_json::json;

use crate::support::{World, alive, has, scope, stubborn, until};

#[tokio::test]
async fn the_shell_gives_its_output_in_order_and_its_exit_code() {
    let world = World::new("");
    let agent = world.agent().await;
    let output = agent.shell(r"echo a; echo b >&2; cat; printf 'c\000\377'").await.unwrap();
    assert_eq!(output, "a\nb\nc\u{fffd}\u{fffd}");
    assert_eq!(
        agent.shell("echo no; exit 3").await.unwrap_err(),
        "the command exited with code 3\nno"
    );
    agent.fails("shell", json!({"command": "true", "timeout_seconds": -1}), "above 0").await;
    agent.fails("shell", json!({"command": "x".repeat(200_000)}), "write a script").await;
    agent.fails("nonesuch", json!({}), "no tool named nonesuch").await;
}

#[tokio::test]
async fn a_flood_of_output_keeps_its_start_and_end() {
    let world = World::new("");
    let output = world.agent().await.shell("seq 1000000").await.unwrap();
    assert!(output.starts_with("1\n2\n") && output.ends_with("\n1000000\n"));
    assert!(output.len() < 50_000 && output.contains("bytes left out"));
}

#[tokio::test]
async fn a_command_past_its_timeout_is_stopped() {
    let world = World::new("");
    let slow = json!({"command": "sleep 600", "timeout_seconds": 0.05});
    world.agent().await.fails("shell", slow, "timed out after 50ms").await;
}

#[tokio::test]
async fn a_silent_command_within_its_timeout_runs_once_to_its_end() {
    let world = World::new("");
    let agent = world.agent().await;
    let call = agent.shell("echo $$ >> pid; until [ -e go ]; do sleep 0.01; done; echo done");
    let (output, ()) = tokio::join!(call, async {
        world.pid("pid").await;
        tokio::time::pause();
        tokio::time::advance(std::time::Duration::from_secs(200)).await;
        tokio::time::resume();
        world.write("go", "");
    });
    assert_eq!(output.unwrap(), "done\n");
    assert_eq!(world.read("pid").lines().count(), 1);
}

#[tokio::test]
async fn closing_after_a_cancel_waits_for_a_grandchild_that_ignores_sigterm() {
    let world = World::new("");
    let agent = world.agent().await;
    let command = format!("trap 'touch asked' TERM; {} & wait; wait", stubborn("pid"));
    let pid = tokio::select! {
        result = agent.shell(&command) => panic!("{result:?}"),
        pid = world.pid("pid") => pid,
    };
    assert_eq!(world.tools.close(&scope("root")).await, Closed::default());
    assert!(!alive(pid));
    assert_eq!(world.read("asked"), "");
    world.assert_nothing_left();
}

#[tokio::test]
async fn a_stopped_command_may_start_programs_to_clean_up() {
    let world = World::new("");
    let agent = world.agent().await;
    let command = "trap 'sleep 0.2 && touch cleaned' TERM; sleep 600 & echo $$ > pid; wait";
    tokio::select! {
        result = agent.shell(command) => panic!("{result:?}"),
        _ = world.pid("pid") => {}
    };
    assert_eq!(world.tools.close(&scope("root")).await, Closed::default());
    assert_eq!(world.read("cleaned"), "");
    world.assert_nothing_left();
}

#[tokio::test]
async fn dropping_a_call_stops_it() {
    let world = World::new("");
    let agent = world.agent().await;
    let pid = tokio::select! {
        result = agent.shell("echo $$ > pid; sleep 600") => panic!("{result:?}"),
        pid = world.pid("pid") => pid,
    };
    until(|| !alive(pid)).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn what_a_command_leaves_running_is_killed_even_in_another_session() {
    let world = World::new("");
    let [a, b] = ["a", "b"].map(stubborn);
    let command = format!("env -i {a} & setsid {b} & until [ -s a -a -s b ]; do sleep 0.01; done");
    world.agent().await.shell(&command).await.unwrap();
    assert!(!alive(world.pid("a").await) && !alive(world.pid("b").await));
}

#[tokio::test]
async fn a_process_is_on_record_before_it_runs() {
    let world = World::new("");
    let script = r#"grep -l "\"leader\":{\"pid\":$$,\"start\":[0-9]*,\"boot\":\"..*\"" ../state/processes/one/*"#;
    let mut program = Program::new(["sh", "-c", script]);
    program.sandboxed = false;
    let output = world.tools.run(&scope("root"), program).await.unwrap();
    assert_eq!((output.exit, output.stdout.lines().count()), (Exit::Code(0), 1));
}

#[tokio::test]
async fn a_process_that_cannot_be_recorded_never_runs() {
    let world = World::new("");
    let agent = world.agent().await;
    agent.shell("true").await.unwrap();
    let (records, aside) = (world.top.join("state/processes"), world.top.join("aside"));
    fs::rename(&records, &aside).unwrap();
    fs::write(&records, "").unwrap();
    has(&agent.shell("touch ran").await.unwrap_err(), "cannot write a process record");
    fs::remove_file(&records).unwrap();
    fs::rename(&aside, &records).unwrap();
    agent.shell("test ! -e ran").await.unwrap();
    assert_eq!(world.tools.close(&scope("root")).await, Closed::default());
    world.assert_nothing_left();
}

/// The open folder stands for a sibling that has found it there, and is about to write its record.
#[tokio::test]
async fn a_coding_agent_that_starts_leaves_the_folder_in_which_its_siblings_are_recorded() {
    let world = World::new("");
    let records = world.top.join("state/processes/one");
    fs::create_dir_all(&records).unwrap();
    let found = fs::File::open(&records).unwrap();
    world.tools.clear_site(&scope("root.a")).await.unwrap();
    assert_eq!(fs::metadata(&records).unwrap().ino(), found.metadata().unwrap().ino());

    assert_eq!(world.tools.close(&scope("root.a")).await, Closed::default());
    world.tools.forget("one").await.unwrap();
    assert!(!records.exists());
}

#[tokio::test]
async fn a_program_gets_its_input_and_variables_and_no_secret() {
    let world = World::with("", |options| options.secrets.push("HOME".to_owned()));
    let mut program =
        Program::new(["sh", "-c", r#"cat; echo "$1 $EXTRA ${HOME-gone}" >&2"#, "sh", "$x"]);
    program.stdin = Some(b"line\n".repeat(100_000));
    program.env.push(("EXTRA".to_owned(), "extra".to_owned()));
    let output = world.tools.run(&scope("root"), program).await.unwrap();
    assert_eq!((output.stdout.len(), &*output.stderr), (500_000, "$x extra gone\n"));
    let missing = world.tools.run(&scope("root"), Program::new(["no-such-program"])).await;
    has(&missing.unwrap_err().to_string(), "no-such-program is not on PATH");
}

#[tokio::test]
async fn the_temporary_folder_lasts_for_the_assignment() {
    let world = World::new("");
    let command = "cd $TMPDIR; mkdir locked; echo kept > locked/a; chmod 500 locked";
    world.agent().await.shell(command).await.unwrap();
    assert_eq!(world.agent().await.shell("cat $TMPDIR/locked/a").await.unwrap(), "kept\n");
    assert_eq!(world.tools.close(&scope("root")).await, Closed::default());
    world.assert_nothing_left();
}
