use std::fs;
use std::path::{Path, PathBuf};

use homing_agent::tool::{Caller, Closed, ToolError, Toolbox};
use serde_json::json;

use crate::support::{World, has, isolated, list, scope, until};

fn repository(config: &str) -> World {
    let world = World::new(config);
    world.write("a", "base\n");
    world.write(".gitignore", "built\n");
    world.commit();
    world
}

pub fn detail<'a>(closed: &'a Closed, key: &str) -> &'a str {
    closed.details[key].as_str().unwrap()
}

pub fn worktrees(world: &World) -> Vec<PathBuf> {
    list(&world.top.join("state/worktrees/one")).into_iter().filter(|it| it.is_dir()).collect()
}

#[tokio::test]
async fn a_child_works_on_a_branch_from_the_base_commit_and_a_follow_up_goes_on_there() {
    let world = repository("worktree.setup.command = ['touch', 'built']");
    let base = world.tools.head().await.unwrap();
    world.write("a", "later\n");
    world.commit();

    let child = Caller { base, ..isolated("root.lock") };
    let agent = world.open(child.clone()).await;
    assert_eq!(agent.shell("cat a built").await.unwrap(), "base\n");
    agent.write(1, "b", "new\n").await;
    let closed = world.tools.close(&child).await;
    assert_eq!(detail(&closed, "diffstat"), "1 file changed, 1 insertion(+)");
    assert_eq!(world.git(&format!("show {}:b", detail(&closed, "branch"))), "new\n");
    assert!(worktrees(&world).is_empty() && !world.path("b").exists());
    assert_eq!(world.reopen("").close(&child).await, closed);
    has(&world.tools.diff("one", &child.session).await.unwrap().patch, "+new");

    let again = world.open(Caller { assignment: 2, ..child }).await;
    assert_eq!(again.ok("read_file", json!({"path": "b"})).await, "1\tnew\n");
}

#[tokio::test]
async fn a_tree_with_one_base_for_all_its_worktrees_keeps_it() {
    let world = repository("");
    let base = world.tools.head().await.unwrap().unwrap();
    fs::create_dir_all(world.top.join("state/trees/one")).unwrap();
    fs::write(world.top.join("state/trees/one/base"), &base).unwrap();
    world.write("a", "later\n");
    world.commit();
    assert_eq!(world.open(isolated("root.a")).await.shell("cat a").await.unwrap(), "base\n");
    assert_eq!(detail(&world.tools.close(&isolated("root.a")).await, "base"), base);

    // Its branch goes on from there, even for a caller that names another base.
    fs::remove_dir_all(world.top.join("state/trees/one/bases")).unwrap();
    let caller = Caller { base: world.tools.head().await.unwrap(), ..isolated("root.a") };
    world.open(caller.clone()).await;
    assert_eq!(detail(&world.tools.close(&caller).await, "diffstat"), "no changes");
}

#[tokio::test]
async fn a_base_that_the_repository_lacks_is_for_the_operator_to_fetch() {
    let world = repository("");
    let caller = Caller { base: Some("1".repeat(40)), ..isolated("root.a") };
    let Err(ToolError::NeedsOperator(reason)) = world.tools.open(caller).await else { panic!() };
    has(&reason, "fetch it, then resume");
}

#[tokio::test]
async fn a_grandchild_shares_the_worktree_and_does_not_remove_it() {
    let world = repository("");
    let agent = world.open(isolated("root.a")).await;
    let grandchild = Caller { worktree: isolated("root.a").worktree, ..scope("root.a.b") };
    world.open(grandchild.clone()).await.write(1, "b", "shared").await;
    assert_eq!(world.tools.close(&grandchild).await, Closed::default());
    assert_eq!(agent.shell("cat b").await.unwrap(), "shared");
}

#[tokio::test]
async fn a_worktree_is_kept_and_reported_when_git_fails() {
    let world = repository("");
    world.open(isolated("root.a")).await.write(1, "b", "work").await;
    fs::write(list(&world.path(".git/worktrees"))[0].join("index"), "damaged").unwrap();
    let closed = world.tools.close(&isolated("root.a")).await;
    let kept = Path::new(detail(&closed, "worktree"));
    has(closed.failure.as_ref().unwrap(), detail(&closed, "worktree"));
    assert_eq!(world.tools.forget("one").await.unwrap(), [kept]);
    assert_eq!(fs::read(kept.join("b")).unwrap(), b"work");
}

#[tokio::test]
async fn a_worktree_is_kept_when_its_branch_would_not_hold_the_work() {
    let world = repository("");
    let commit =
        "-c user.name=A -c user.email=a@localhost commit -q --allow-empty --no-gpg-sign -m a";
    let nest = format!("git init -q inner && git -C inner {commit}");
    for (session, command, reason) in [
        ("root.a", "git checkout -q --detach && touch b", "left its branch"),
        ("root.b", &*nest, "another repository"),
    ] {
        world.open(isolated(session)).await.shell(command).await.unwrap();
        let closed = world.tools.close(&isolated(session)).await;
        has(detail(&closed, "worktree_kept"), reason);
        assert!(Path::new(detail(&closed, "worktree")).is_dir() && closed.failure.is_none());
    }
}

#[tokio::test]
async fn work_outlives_a_crash_and_the_locks_of_a_killed_git() {
    let world = repository("");
    world.open(isolated("root.a")).await.write(1, "b", "work").await;
    let lock = list(&world.path(".git/worktrees"))[0].join("index.lock");
    fs::write(&lock, "").unwrap();
    world.tools.sweep("one", false).await;
    world.open(isolated("root.a")).await.shell("git add b").await.unwrap();
    fs::write(&lock, "").unwrap();
    has(detail(&world.tools.close(&isolated("root.a")).await, "diffstat"), "1 file");
}

#[tokio::test]
async fn a_half_written_entry_of_another_worktree_blocks_nothing() {
    let world = repository("");
    for (file, content) in [("locked", "initializing"), ("gitdir", "/gone/.git"), ("commondir", "")]
    {
        world.write(&format!(".git/worktrees/homing-torn/{file}"), content);
    }
    world.open(isolated("root.a")).await;
    assert_eq!(detail(&world.tools.close(&isolated("root.a")).await, "diffstat"), "no changes");
}

#[tokio::test]
async fn a_failed_set_up_is_transient_at_first_and_leaves_no_worktree() {
    let world = repository("worktree.setup.command = ['sh', '-c', 'echo offline; exit 2']");
    let open = async || world.tools.open(isolated("root.a")).await.err().unwrap();
    for _ in 0..3 {
        assert!(matches!(open().await, ToolError::Transient(_)));
    }
    let ToolError::NeedsOperator(reason) = open().await else { panic!() };
    has(&reason, "`worktree.setup` exited with code 2\noffline");
    assert_eq!(world.tools.close(&isolated("root.a")).await.failure, None);
    assert!(worktrees(&world).is_empty());
}

#[tokio::test]
async fn a_workspace_inside_a_repository_has_the_same_place_in_the_worktree() {
    let world = World::with("", |options| {
        options.workspace.push("part");
        fs::create_dir(&options.workspace).unwrap();
    });
    world.write("part/a", "inner");
    world.commit();
    assert_eq!(world.open(isolated("root.a")).await.shell("cat a").await.unwrap(), "inner");
}

#[tokio::test]
async fn a_worktree_needs_a_commit() {
    let world = World::new("");
    world.git("init -q");
    assert_eq!(world.tools.head().await.unwrap(), None);
    has(
        &world.tools.open(isolated("root.a")).await.err().unwrap().to_string(),
        "repository with a commit",
    );
    assert_eq!(world.tools.close(&isolated("root.a")).await, Closed::default());
}

#[tokio::test]
async fn a_staged_copy_that_has_lost_its_record_is_not_committed() {
    let world = repository("");
    let child = isolated("root.a");
    let agent = world.open(child.clone()).await;
    agent.shell("mkdir new; touch .homing-1.tmp new/.homing-2.tmp new/own.tmp").await.unwrap();
    let closed = world.tools.close(&child).await;
    let changed = world.git(&format!("diff --name-only HEAD {}", detail(&closed, "branch")));
    assert_eq!(changed, "new/own.tmp\n");
    assert!(worktrees(&world).is_empty());
}

#[tokio::test]
async fn a_parent_that_is_stopped_in_a_merge_leaves_no_scratch_worktree() {
    let world = repository("");
    let (parent, child) = (isolated("root.p"), isolated("root.p.c"));
    let agent = world.open(parent.clone()).await;
    world.open(child.clone()).await.write(1, "b", "new\n").await;
    world.tools.close(&child).await;
    let merge = json!({"child": "c", "message": "Add b", "verify": "touch checking; sleep 600"});
    let all_worktrees =
        || list(&world.top.join("state/worktrees")).into_iter().flat_map(|it| list(&it));
    tokio::select! {
        ended = agent.call(1, "merge_child", merge) => panic!("{ended:?}"),
        () = until(|| all_worktrees().any(|it| it.join("checking").exists())) => {}
    }
    assert_eq!(world.tools.close(&parent).await.failure, None);
    assert_eq!(world.git("worktree list").lines().count(), 1);
    assert_eq!(all_worktrees().count(), 0);
}
