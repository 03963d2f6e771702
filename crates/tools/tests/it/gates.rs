//! A program starts the same way behind either gate. One in the sandbox always has the shell's.

use std::fs::File;
use std::process::Command;

use homing_agent::tool::{Closed, Programs, Toolbox};
use homing_tools::{Exit, Output, Program};

use crate::support::{World, has, scope, shell_launch, until};

async fn run(world: &World, argv: &[&str], sandboxed: bool) -> Output {
    let mut program = Program::new(argv.iter().copied());
    program.sandboxed = sandboxed;
    world.tools.run(&scope("root"), program).await.unwrap()
}

/// A child writes it. If this process did, another test's fork could keep it open for writing, and
/// it could not be run.
fn script(world: &World, name: &str, text: &str) {
    let mut write = Command::new("sh");
    write.args(["-c", r#"printf %s "$0" > "$1" && chmod 755 "$1""#, text]).arg(world.path(name));
    assert!(write.status().unwrap().success());
}

#[tokio::test]
async fn a_program_has_its_folder_no_input_and_its_own_exit() {
    let world = World::new("");
    let folder = format!("{}\n", world.top.join("work").display());
    for sandboxed in [false, true] {
        assert_eq!(run(&world, &["printenv", "PWD"], sandboxed).await.stdout, folder);
        assert_eq!(run(&world, &["pwd", "-P"], sandboxed).await.stdout, folder);
        let shell = async |script| run(&world, &["sh", "-c", script], sandboxed).await.exit;
        assert_eq!(shell("test -c /dev/stdin && exit 7").await, Exit::Code(7));
        // Rust ignores SIGPIPE, and a program must not inherit that.
        assert_eq!(shell("kill -PIPE $$").await, Exit::Signal(libc::SIGPIPE));
    }
}

#[tokio::test]
async fn a_script_needs_no_first_line_and_a_missing_interpreter_is_reported() {
    let world = World::new("");
    script(&world, "bare", "echo \"ran with $1\"\n");
    script(&world, "orphan", "#!/no/such/interpreter\n");
    for sandboxed in [false, true] {
        assert_eq!(run(&world, &["./bare", "a b"], sandboxed).await.stdout, "ran with a b\n");
        let failed = run(&world, &["./orphan"], sandboxed).await;
        assert!(matches!(failed.exit, Exit::Code(126 | 127)), "{failed:?}");
        has(&failed.stderr, "orphan");
    }
}

#[tokio::test]
async fn arguments_that_the_system_refuses_are_an_error_before_the_start() {
    let world = World::new("");
    for argument in ["x".repeat(8 << 20), "a\0b".to_owned()] {
        let mut program = Program::new(["echo", &argument]);
        program.sandboxed = false;
        let error = world.tools.run(&scope("root"), program).await.unwrap_err();
        has(&error.to_string(), "cannot start echo");
    }
}

#[tokio::test]
async fn a_program_at_its_gate_holds_no_lock_and_never_runs_if_it_is_dropped() {
    let world = World::new("");
    let root = scope("root");
    for sandboxed in [false, true] {
        let lock = File::create(world.path("lock")).unwrap();
        lock.lock().unwrap();
        let gated = world.tools.prepare(&root, shell_launch("touch ran", sandboxed)).await.unwrap();
        drop(lock);
        until(|| File::open(world.path("lock")).unwrap().try_lock().is_ok()).await;
        drop(gated);
    }
    assert_eq!(world.tools.close(&root).await, Closed::default());
    assert!(!world.path("ran").exists());
    world.assert_nothing_left();
}

#[test]
fn a_descriptor_that_homing_was_given_is_passed_on_and_its_own_are_not() {
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"exec "$0" --ignored --exact gates::passing_on 9</dev/null"#]);
    let ran = shell.arg(std::env::current_exe().unwrap()).env("GIVEN", "9").output().unwrap();
    has(&String::from_utf8_lossy(&ran.stdout), " 1 passed");
}

#[tokio::test]
#[ignore = "the process that another test gives a descriptor"]
async fn passing_on() {
    let Ok(given) = std::env::var("GIVEN") else { return };
    let world = World::new("");
    let list = "for n in 3 4 5 6 7 8 9; do if (true <&$n) 2>/dev/null; then echo $n; fi; done";
    let inherited = Command::new("sh").args(["-c", list]).output().unwrap().stdout;
    for sandboxed in [false, true] {
        let open = run(&world, &["sh", "-c", list], sandboxed).await.stdout;
        has(&open, &given);
        assert_eq!(open.as_bytes(), inherited);
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn each_kind_of_leftover_is_ended_alone_and_a_neighbour_is_spared() {
    use crate::support::{alive, stubborn};

    let world = World::new("");
    let leave = async |how: &str, file: &str, sandboxed| {
        let script = format!("{how} {} & until [ -s {file} ]; do sleep 0.01; done", stubborn(file));
        assert!(run(&world, &["sh", "-c", &script], sandboxed).await.success());
        assert!(!alive(world.pid(file).await), "{how}");
    };
    for (n, how) in ["", "env -i", "setsid", "setsid -f setsid -f"].into_iter().enumerate() {
        leave(how, &format!("plain-{n}"), false).await;
        leave(how, &format!("sandboxed-{n}"), true).await;
    }
    let elder = ["sh", "-c", "echo $$ > elder; until [ -s younger ]; do sleep 0.01; done"];
    let younger = ["sh", "-c", "echo $$ > younger; until [ -e go ]; do sleep 0.01; done"];
    let (_, spared) = tokio::join!(
        async {
            run(&world, &elder, false).await;
            world.write("go", "");
        },
        async {
            world.pid("elder").await;
            run(&world, &younger, false).await
        }
    );
    assert!(spared.success());
}
