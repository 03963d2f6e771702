//! Worktrees of repositories that have more than tracked files.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use homing_agent::tool::{Caller, Closed, Toolbox};
use homing_tools::Program;
use serde_json::json;

use crate::support::{World, has, isolated, say_skipped, scope, skip};
use crate::worktrees::{detail, worktrees};

const GIT: &str = "git -c user.name=A -c user.email=a@localhost -c commit.gpgSign=false";

fn repository(config: &str) -> World {
    let world = World::new(config);
    world.write("docs/a", "base\n");
    world.write("src/a", "base\n");
    world.write(".gitignore", "*.log\nout/\ntarget/\n__pycache__/\n");
    world.commit();
    world
}

/// Has the submodule `lib`, which has the submodule `deep`. Where they came from is gone.
fn with_submodules(config: &str) -> World {
    let world = repository(config);
    let git = |folder: &str, arguments: &str| {
        world.git(&format!("-C {folder} -c protocol.file.allow=always {arguments}"))
    };
    let add = |folder: &str, name: &str| {
        git(folder, &format!("submodule add -q {} {name}", world.top.join(name).display()))
    };
    for folder in ["../deep", "../lib"] {
        world.write(&format!("{folder}/old"), folder);
        world.write(&format!("{folder}/.gitignore"), "*.log\n");
        git(folder, "init -q");
        if folder == "../lib" {
            add(folder, "deep");
        }
        git(folder, "add -A");
        git(folder, "commit -q --no-gpg-sign -m test");
    }
    add(".", "lib");
    git(".", "submodule update -q --init --recursive");
    world.commit();
    for name in ["deep", "lib"] {
        fs::remove_dir_all(world.top.join(name)).unwrap();
    }
    world
}

/// Runs a command in a new worktree, and closes that.
async fn after(world: &World, caller: Caller, command: &str) -> Closed {
    world.open(caller.clone()).await.shell(command).await.unwrap();
    let closed = world.tools.close(&caller).await;
    assert_eq!(closed.failure, None);
    closed
}

fn in_docs(session: &str) -> Caller {
    Caller { write_paths: Some(vec!["docs".into()]), ..isolated(session) }
}

fn file_in(closed: &Closed, folder: &str, path: &str) -> String {
    fs::read_to_string(Path::new(detail(closed, folder)).join(path)).unwrap()
}

fn on_branch(world: &World, closed: &Closed, path: &str) -> String {
    world.git(&format!("show {}:{path}", detail(closed, "branch")))
}

#[tokio::test]
async fn submodules_are_there_to_read_and_keep_no_worktree() {
    let setup = "worktree.setup.command = ['git', 'submodule', 'update', '--init', '--recursive']";
    for config in ["", setup] {
        let world = with_submodules(config);
        let agent = world.open(isolated("root.a")).await;
        assert_eq!(agent.ok("read_file", json!({"path": "lib/deep/old"})).await, "1\t../deep\n");
        assert_eq!(agent.shell("cat lib/old; git status --short").await.unwrap(), "../lib");
        assert_eq!(detail(&world.tools.close(&isolated("root.a")).await, "diffstat"), "no changes");
        assert!(worktrees(&world).is_empty());
        assert_eq!(world.git("status --short"), "");
    }
}

#[tokio::test]
async fn work_in_a_submodule_keeps_the_worktree() {
    let world = with_submodules("");
    world.git("config -f .gitmodules submodule.lib.ignore all");
    world.commit();
    world.open(isolated("root.tool")).await.write(1, "lib/new", "work").await;
    let closed = world.tools.close(&isolated("root.tool")).await;
    has(detail(&closed, "worktree_kept"), "the submodule lib");
    assert_eq!(detail(&closed, "diffstat"), "nothing committed");
    assert_eq!(file_in(&closed, "worktree", "lib/new"), "work");

    for (session, command) in [
        ("root.deep", "echo work > lib/deep/old".to_owned()),
        ("root.commit", format!("cd lib; echo work > old; {GIT} commit -qam work")),
        ("root.stash", format!("cd lib; echo work > old; {GIT} stash -q")),
    ] {
        let closed = after(&world, isolated(session), &command).await;
        assert!(Path::new(detail(&closed, "worktree")).is_dir(), "{session}");
    }
    let closed = after(&world, isolated("root.log"), "echo work > lib/deep/a.log").await;
    assert_eq!(file_in(&closed, "ignored_saved_in", "lib/deep/a.log"), "work\n");
}

#[tokio::test]
async fn work_in_a_submodule_that_is_not_checked_out_keeps_the_worktree() {
    let world = with_submodules("");
    world.git("submodule deinit -q -f lib");
    assert_eq!(detail(&after(&world, isolated("root.a"), "true").await, "diffstat"), "no changes");
    let closed = after(&world, isolated("root.b"), "echo work > lib/new").await;
    assert_eq!(file_in(&closed, "worktree", "lib/new"), "work\n");
}

#[tokio::test]
async fn a_submodule_that_lacks_its_commit_is_left_empty() {
    let world = with_submodules("");
    world.git(&format!("update-index --cacheinfo 160000,{},lib", "1".repeat(40)));
    world.git("commit -q --no-gpg-sign -m ahead");
    let closed = after(&world, isolated("root.a"), "test -z \"$(ls -A lib)\"").await;
    assert_eq!(detail(&closed, "diffstat"), "no changes");
}

#[tokio::test]
async fn an_ignored_file_from_a_file_tool_keeps_the_worktree_until_it_is_deleted() {
    let world = repository("");
    let agent = world.open(isolated("root.a")).await;
    agent.write(1, "out/résumé \"1\".md", "work").await;
    agent.write(1, "__pycache__/note", "work").await;
    agent.write(1, "docs/a", "changed\n").await;
    let closed = world.reopen("").close(&isolated("root.a")).await;
    has(detail(&closed, "worktree_kept"), "git ignores: __pycache__/note, out/résumé \"1\".md");
    assert_eq!(file_in(&closed, "worktree", "__pycache__/note"), "work");
    assert_eq!(on_branch(&world, &closed, "docs/a"), "changed\n");

    after(&world, Caller { assignment: 2, ..isolated("root.a") }, "rm -r out __pycache__").await;
    assert!(worktrees(&world).is_empty());
}

#[tokio::test]
async fn ignored_files_from_a_command_are_saved_until_the_tree_is_deleted() {
    let world = repository("worktree.setup.command = ['touch', 'same.log', 'changed.log']");
    let command = r#"mkdir -p out/deep; echo 1 > out/deep/report; echo 2 > changed.log
        echo 3 > "$(printf 'é\t"\\.log')""#;
    let closed = after(&world, isolated("root.a"), command).await;
    assert_eq!(detail(&closed, "diffstat"), "nothing committed");
    assert_eq!(detail(&closed, "ignored_saved"), "changed.log, out, é\t\"\\.log");
    for (path, text) in [("out/deep/report", "1\n"), ("changed.log", "2\n"), ("é\t\"\\.log", "3\n")]
    {
        assert_eq!(file_in(&closed, "ignored_saved_in", path), text);
    }
    assert!(worktrees(&world).is_empty());
    assert_eq!(world.reopen("").close(&isolated("root.a")).await, closed);
    assert_eq!(world.tools.forget("one").await.unwrap(), Vec::<PathBuf>::new());
    assert!(!Path::new(detail(&closed, "ignored_saved_in")).exists());
}

#[tokio::test]
async fn build_products_are_deleted_and_named() {
    let world = repository("");
    let build = "mkdir target src/__pycache__; touch target/CACHEDIR.TAG src/__pycache__/a.pyc";
    let closed = after(&world, isolated("root.cache"), build).await;
    assert_eq!(detail(&closed, "ignored_deleted"), "src/__pycache__, target");
    assert_eq!(detail(&closed, "diffstat"), "no changes");

    let large = "mkdir out; dd if=/dev/null of=out/large bs=1048576 seek=65; echo 1 > a.log";
    let closed = after(&world, isolated("root.fix"), &format!("{large}; echo fix > src/a")).await;
    assert_eq!(detail(&closed, "ignored_deleted"), "out");
    assert_eq!(detail(&closed, "ignored_saved"), "a.log");
    assert!(worktrees(&world).is_empty());

    let closed = after(&world, isolated("root.only"), large).await;
    has(detail(&closed, "worktree_kept"), "too large to save: out");
}

#[tokio::test]
async fn a_repository_in_an_ignored_or_a_tracked_folder_keeps_the_worktree() {
    let world = repository("");
    for (session, folder) in [("root.ignored", "out/inner"), ("root.tracked", "src")] {
        let nest =
            format!("git init -q {folder}; {GIT} -C {folder} commit -q --allow-empty -m work");
        let closed = after(&world, isolated(session), &nest).await;
        has(detail(&closed, "worktree_kept"), "another repository");
    }
}

#[tokio::test]
async fn a_change_to_a_file_that_git_does_not_watch_is_saved() {
    let world = repository("");
    for (session, flag) in [("root.a", "assume-unchanged"), ("root.b", "skip-worktree")] {
        let command = format!("git update-index --{flag} src/a; echo work > src/a");
        let closed = after(&world, isolated(session), &command).await;
        assert_eq!(file_in(&closed, "ignored_saved_in", "src/a"), "work\n");
    }
}

#[tokio::test]
async fn work_outside_a_sparse_checkout_is_committed() {
    let world = repository("");
    world.write("src/untouched", "base\n");
    world.commit();
    world.git("sparse-checkout set docs");
    let agent = world.open(isolated("root.a")).await;
    agent.shell("test ! -e src").await.unwrap();
    agent.write(1, "src/new", "tool\n").await;
    let closed = after(&world, isolated("root.a"), "echo shell > src/a").await;
    for (path, text) in [("src/new", "tool\n"), ("src/a", "shell\n"), ("src/untouched", "base\n")] {
        assert_eq!(on_branch(&world, &closed, path), text);
    }
    assert!(worktrees(&world).is_empty());
}

#[tokio::test]
async fn git_crypt_decrypts_in_a_worktree_and_its_branch_stays_encrypted() {
    let world = repository("");
    if Command::new("git-crypt").arg("init").current_dir(world.path("")).output().is_err() {
        return skip("git-crypt is not installed");
    }
    world.write(".gitattributes", "*.conf filter=git-crypt diff=git-crypt\n");
    world.write("docs/a.conf", "first\n");
    world.commit();
    let command =
        format!("grep first docs/a.conf && echo second >> docs/a.conf && {GIT} commit -qam a");
    let closed =
        after(&world, in_docs("root.a"), &format!("{command} && echo third > docs/b.conf")).await;
    let branch = detail(&closed, "branch");
    assert_eq!(world.git(&format!("grep -l -a GITCRYPT {branch}")).lines().count(), 2);
    world.git(&format!("merge -q {branch}"));
    assert_eq!(world.read("docs/a.conf"), "first\nsecond\n");
    assert_eq!(world.read("docs/b.conf"), "third\n");
    assert!(worktrees(&world).is_empty());
}

#[tokio::test]
async fn a_branch_named_homing_moves_the_branches_to_another_folder() {
    let world = repository("");
    world.git("branch homing");
    let commit = format!("echo work > docs/a && {GIT} commit -qam mine");
    let closed = after(&world, in_docs("root.a"), &commit).await;
    has(detail(&closed, "branch"), "homing-agents/root.a-");

    // A branch keeps its name, and new ones have the usual name once it is free.
    world.git("branch -q -D homing");
    has(&world.tools.diff("one", &isolated("root.a").session).await.unwrap().patch, "+work");
    assert_eq!(after(&world, in_docs("root.a"), "grep work docs/a").await, closed);
    has(detail(&after(&world, isolated("root.b"), "true").await, "branch"), "homing/root.b-");
}

#[tokio::test]
async fn an_agent_with_write_paths_commits_in_a_reftable_repository() {
    let world = World::new("");
    let mut init = Command::new("git");
    init.args(["init", "--ref-format=reftable"]).current_dir(world.path(""));
    if !init.output().unwrap().status.success() {
        return say_skipped("reftable needs git 2.45");
    }
    world.write("docs/a", "base\n");
    world.commit();
    let commit = format!("echo work > docs/a && {GIT} commit -qam mine");
    let closed = after(&world, in_docs("root.a"), &commit).await;
    assert_eq!(world.git(&format!("log -1 --format=%s {}", detail(&closed, "branch"))), "mine\n");
}

#[tokio::test]
async fn an_agent_with_write_paths_commits_after_the_user_has_packed_the_branches() {
    let world = repository("");
    let caller = in_docs("root.a");
    let agent = world.open(caller.clone()).await;
    world.git("pack-refs --all");
    agent.shell(&format!("echo work > docs/a && {GIT} commit -qam mine")).await.unwrap();
    let closed = world.tools.close(&caller).await;
    assert_eq!(world.git(&format!("log -1 --format=%s {}", detail(&closed, "branch"))), "mine\n");
}

#[tokio::test]
async fn a_commit_starts_no_upkeep_that_would_be_stopped_with_the_command() {
    let world = repository("");
    // Two packs make upkeep due, and the hook keeps it alive until the command has ended.
    world.git("repack -q");
    world.write("docs/b", "");
    world.commit();
    world.git("repack -q");
    world.git("config gc.autoPackLimit 1");
    world.write(".git/hooks/pre-auto-gc", "#!/bin/sh\ntouch upkeep; exec sleep 10\n");
    let agent = world.agent().await;
    agent.shell("chmod +x .git/hooks/pre-auto-gc").await.unwrap();

    let output = agent.shell(&format!("{GIT} commit -q --allow-empty -m mine")).await;
    assert_eq!(output.unwrap(), "[no output]");
    assert!(!world.path("upkeep").exists());

    // Upkeep that is asked for stays in the foreground, and still works.
    let packs = agent.shell("git gc --quiet && ls .git/objects/pack/*.pack | wc -l").await;
    assert_eq!(packs.unwrap().trim(), "1");
}

#[tokio::test]
async fn git_settings_in_a_programs_environment_are_kept_and_win() {
    let world = repository("");
    let read = "git config gc.auto; git config maintenance.auto; git config user.name";
    let mut program = Program::new(["sh", "-c", read]);
    let settings = "'gc.auto=7' 'user.name=A B'";
    program.env.push(("GIT_CONFIG_PARAMETERS".to_owned(), settings.to_owned()));
    let output = world.tools.run(&scope("root"), program).await.unwrap();
    assert_eq!(output.stdout, "7\nfalse\nA B\n");
}
