use std::fs;

use homing_agent::tool::{Invocation, Toolbox};
use homing_tools::landlock_warning;
use serde_json::json;

use crate::support::{Agent, World, has, isolated, limited, scope, skip};

fn sandboxed(world: &World) -> bool {
    let absent = world.tools.warnings().iter().any(|it| it.contains("no sandbox"));
    if absent {
        skip("this kernel has no Landlock");
    }
    !absent
}

#[tokio::test]
async fn the_shell_writes_only_where_it_may_and_cannot_read_the_store() {
    let world = World::new("sandbox.writable = ['../extra']");
    if !sandboxed(&world) {
        return;
    }
    let of_kernel = landlock_warning(2).unwrap();
    assert!(world.tools.warnings().iter().all(|warning| *warning == of_kernel));
    for file in ["../store/journal", "../extra/a", "../beside"] {
        world.write(file, "text");
    }
    std::os::unix::fs::symlink("store", world.top.join("link")).unwrap();
    let agent = world.agent().await;
    agent
        .shell("mkdir d && touch a $TMPDIR/b ../extra/c && mv a d && cat ../beside")
        .await
        .unwrap();
    for command in [
        "cat ../store/journal",
        "cat ../link/journal",
        "touch ../store/new",
        "rm ../store/journal",
        "echo > ../beside",
        "cat ../state/processes/one/*",
    ] {
        has(&agent.shell(command).await.unwrap_err(), "a sandbox allows writing only in");
    }
}

#[tokio::test]
async fn the_shell_keeps_to_write_paths() {
    let world = World::new("");
    if !sandboxed(&world) {
        return;
    }
    world.write("file.txt", "");
    let agent = world.open(limited("root", &["new/out", "unused", "file.txt"])).await;
    agent.shell("touch new/out/a && echo x > file.txt").await.unwrap();
    has(&agent.shell("touch other").await.unwrap_err(), "new/out, unused, file.txt");
    assert!(!world.path("unused").exists());
    let reader = world.open(limited("root.reader", &[])).await;
    has(&reader.shell("cat file.txt && rm file.txt").await.unwrap_err(), "x\nrm: ");
}

#[tokio::test]
async fn a_missing_write_path_stays_until_the_last_program_that_may_write_there_has_ended() {
    let world = World::new("");
    if !sandboxed(&world) {
        return;
    }
    let a = world.open(limited("root.a", &["new/out"])).await;
    let b = world.open(limited("root.b", &["new/out"])).await;
    for (command, is_left) in [("true", false), ("touch new/out/file", true)] {
        let first = a.0.prepare(shell_call("true")).await.unwrap();
        let second = b.0.prepare(shell_call(command)).await.unwrap();
        first.start().await.unwrap();
        second.start().await.unwrap();
        assert_eq!(world.path("new").exists(), is_left);
    }
}

fn shell_call(command: &str) -> Invocation<'static> {
    let arguments = json!({"command": command});
    Invocation { tool: "shell", arguments, turn: 1, paths: Default::default() }
}

#[tokio::test]
async fn the_shell_cannot_read_the_environment_of_its_owner() {
    let world = World::new("");
    if sandboxed(&world) {
        let command = "wc -c < /proc/$$/environ && echo own && wc -c < /proc/$PPID/environ";
        let error = world.agent().await.shell(command).await.unwrap_err();
        assert!(error.contains("own") && error.contains("Permission denied"), "{error}");
    }
}

#[tokio::test]
async fn an_exposed_store_and_a_missing_sandbox_are_warned_of() {
    has(&World::new("sandbox.enabled = false").tools.warnings()[0], "turned off");
    let world = World::with("", |options| options.store = Some(options.workspace.join("store")));
    if sandboxed(&world) {
        has(&world.tools.warnings()[0], "could approve its own calls");
        world.agent().await.shell("echo a > a && cat a").await.unwrap();
    }
}

#[tokio::test]
async fn cargo_and_npm_work_in_the_sandbox() {
    let world = World::new("sandbox.caches = true");
    world.write("Cargo.toml", "[package]\nname = 'hello'\nedition = '2021'\n[workspace]");
    world.write("src/main.rs", r#"fn main() { println!("built") }"#);
    world.write("dep/package.json", r#"{"name": "dep", "version": "1.0.0"}"#);
    world.write("package.json", "{}");
    let agent = world.agent().await;
    assert_eq!(agent.shell("cargo run --quiet --offline").await.unwrap(), "built\n");
    if agent.shell("command -v npm").await.is_err() {
        return skip("npm is not installed");
    }
    let install = "npm pack ./dep && npm install --offline --no-audit ./dep-1.0.0.tgz";
    agent.shell(&format!("export npm_config_update_notifier=false; {install}")).await.unwrap();
    has(&world.read("node_modules/dep/package.json"), "1.0.0");
}

#[tokio::test]
async fn git_commits_in_a_worktree_and_cannot_touch_the_main_one() {
    let world = World::new("");
    if !sandboxed(&world) {
        return;
    }
    world.write("docs/a", "");
    world.commit();
    let git = "git -c user.name=A -c user.email=a@localhost -c commit.gpgSign=false";
    let commit = format!("echo b > docs/b && git add -A && {git} commit -qm mine");
    let agent = world.open(isolated("root.free")).await;
    assert_eq!(agent.shell(&commit).await.unwrap(), "[no output]");
    let main = world.path("docs/a");
    has(&agent.shell(&format!("echo x > {}", main.display())).await.unwrap_err(), "denied");

    let mut narrow = isolated("root.narrow");
    narrow.write_paths = Some(vec!["docs".into()]);
    world.open(narrow.clone()).await.shell(&commit).await.unwrap();
    let branch = world.tools.close(&narrow).await.details["branch"].clone();
    assert_eq!(world.git(&format!("log -1 --format=%s {}", branch.as_str().unwrap())), "mine\n");
    assert_eq!(fs::read(main).unwrap(), b"");
}

#[tokio::test]
async fn a_writable_folder_that_becomes_a_link_grants_nothing() {
    let config = "sandbox.writable = ['build']";
    let world = World::new(config);
    if !sandboxed(&world) {
        return;
    }
    world.agent().await.shell("ln -s ../store build").await.unwrap();
    for tools in [world.tools.clone(), world.reopen(config)] {
        let agent = Agent(tools.open(scope("root")).await.unwrap());
        has(&agent.shell("touch build/new").await.unwrap_err(), "Permission denied");
    }
}

#[test]
fn each_version_of_landlock_is_warned_of_for_what_it_lacks() {
    for version in [0, 1] {
        has(&landlock_warning(version).unwrap(), "there is no sandbox");
    }
    has(&landlock_warning(2).unwrap(), "does not stop truncation (that needs Linux 6.2");
    for version in 3..10 {
        assert_eq!(landlock_warning(version), None);
    }
}

#[tokio::test]
async fn a_workspace_inside_a_repository_commits_only_if_its_git_folder_is_writable() {
    for (config, commits) in [("", false), ("sandbox.writable = ['../../.git']", true)] {
        let world = World::with(config, |options| {
            options.workspace.push("packages/api");
            fs::create_dir_all(&options.workspace).unwrap();
        });
        if !sandboxed(&world) {
            return;
        }
        world.commit();
        let git = "git -c user.name=A -c user.email=a@localhost -c commit.gpgSign=false";
        let commit = format!("touch a && git add a && {git} commit -qm mine");
        let result = world.agent().await.shell(&commit).await;
        if commits {
            assert_eq!(result.unwrap(), "[no output]");
            assert_eq!(world.git("log -1 --format=%s"), "mine\n");
        } else {
            has(&result.unwrap_err(), "index.lock': Permission denied");
        }
    }
}
