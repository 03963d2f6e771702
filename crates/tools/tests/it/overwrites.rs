//! `write_file` does not wipe what its session has not seen.

use std::fs;

use homing_agent::tool::Toolbox;
use serde_json::{Value, json};

use crate::support::{Agent, World, has, isolated, limited, list, scope};

const CHANGED: &str = "Read it again with read_file";

fn rewrite(content: &str) -> Value {
    json!({"path": "a", "content": content})
}

async fn read(agent: &Agent) -> String {
    agent.ok("read_file", json!({"path": "a"})).await
}

#[tokio::test]
async fn a_save_after_the_read_is_refused_in_a_later_process_and_by_another_name() {
    let world = World::new("");
    world.write("a", "one\n");
    std::os::unix::fs::symlink("a", world.path("alias")).unwrap();
    read(&world.agent().await).await;
    world.write("a", "two\n");

    let agent = Agent(world.reopen("").open(scope("root")).await.unwrap());
    agent.fails("write_file", rewrite("two\nmine\n"), CHANGED).await;
    agent.fails("write_file", json!({"path": "alias", "content": ""}), CHANGED).await;
    assert_eq!(world.read("a"), "two\n");
    read(&agent).await;
    agent.write(1, "a", "two\nmine\n").await;
}

#[tokio::test]
async fn a_file_that_the_session_never_read_or_that_is_gone_is_written() {
    let world = World::new("");
    world.write("a", "one\n");
    let reader = world.open(scope("root.reader")).await;
    read(&reader).await;
    world.write("a", "two\n");
    world.agent().await.write(1, "a", "three\n").await;
    fs::remove_file(world.path("a")).unwrap();
    reader.write(2, "a", "four\n").await;
    assert_eq!(world.read("a"), "four\n");
}

#[tokio::test]
async fn a_sessions_own_edits_and_a_save_of_the_same_bytes_are_no_change() {
    let world = World::new("");
    world.write("a", "one\n");
    let agent = world.agent().await;
    read(&agent).await;
    let edited = agent.ok("edit_file", json!({"path": "a", "old": "one", "new": "two"})).await;
    assert_eq!(edited, "Edited a in 1 place.");
    agent.write(1, "a", "three\n").await;
    world.write("a", "three\n");
    agent.write(1, "a", "four\n").await;
    assert_eq!(world.read("a"), "four\n");
}

#[tokio::test]
async fn a_save_of_a_file_that_the_session_made_is_kept() {
    let world = World::new("");
    let agent = world.agent().await;
    agent.write(1, "a", "plan\n").await;
    world.write("a", "plan\nremark\n");
    agent.fails("write_file", rewrite("plan\nmore\n"), CHANGED).await;
}

#[tokio::test]
async fn an_edit_keeps_an_unseen_change_and_does_not_count_as_seeing_it() {
    let world = World::new("");
    world.write("a", "one\n");
    let agent = world.agent().await;
    read(&agent).await;
    world.write("a", "one\ntheirs\n");
    let edited = agent.ok("edit_file", json!({"path": "a", "old": "one", "new": "two"})).await;
    has(&edited, "changes that you have not seen");
    agent.fails("write_file", rewrite("three\n"), CHANGED).await;
    assert_eq!(world.read("a"), "two\ntheirs\n");
}

#[tokio::test]
async fn what_a_command_changed_has_to_be_read_in_a_worktree_too() {
    let world = World::new("");
    world.write("a", "one\n");
    world.commit();
    let agent = world.open(isolated("root.a")).await;
    read(&agent).await;
    agent.shell("echo formatted >> a").await.unwrap();
    agent.fails("write_file", rewrite("two\n"), "by a command").await;
    read(&agent).await;
    agent.shell("touch a").await.unwrap();
    agent.write(1, "a", "two\n").await;
}

#[tokio::test]
async fn a_file_that_was_read_in_part_is_rewritten_only_once_the_rest_is_read() {
    let world = World::new("");
    world.write("a", "line\n".repeat(4500));
    let agent = world.agent().await;
    read(&agent).await;
    agent.fails("write_file", rewrite("short\n"), "from line 2001").await;
    agent.ok("read_file", json!({"path": "a", "offset": 4001})).await;
    agent.fails("write_file", rewrite("short\n"), "from line 2001").await;
    agent.ok("read_file", json!({"path": "a", "offset": 2001})).await;
    agent.write(1, "a", "short\n").await;
}

#[tokio::test]
async fn a_file_with_a_cut_line_can_only_be_edited() {
    let world = World::new("");
    let long = "x".repeat(9000);
    world.write("a", format!("one\n{long}\n"));
    let agent = world.agent().await;
    has(&read(&agent).await, "[cut]");
    let without_the_mark = format!("two\n{}\n", &long[..8192]);
    agent.fails("write_file", rewrite(&without_the_mark), "from line 2").await;
    agent.ok("edit_file", json!({"path": "a", "old": "one", "new": "two"})).await;
    agent.fails("write_file", rewrite(&without_the_mark), "only part").await;
    assert_eq!(world.read("a"), format!("two\n{long}\n"));
}

#[tokio::test]
async fn no_stand_in_takes_the_place_of_the_real_thing() {
    let world = World::new("");
    let agent = world.agent().await;
    let cases = [
        ("key", b"KEY=sk-0123456789abcdef".to_vec(), "KEY=[API key hidden]"),
        ("latin", b"caf\xe9".to_vec(), "caf\u{fffd}"),
        ("wide", vec![b'x'; 9000], "xx… [cut]"),
        ("tall", b"x\n".repeat(30_000), "x\n[10848 bytes left out]\nx"),
    ];
    for (path, real, shown) in cases {
        let before = [b"top\n", &real[..]].concat();
        world.write(path, &before);
        let refusal = "only what you are shown";
        agent.fails("write_file", json!({"path": path, "content": shown}), refusal).await;
        agent.fails("edit_file", json!({"path": path, "old": "top", "new": shown}), refusal).await;
        let around = json!({"path": path, "old": shown, "new": format!("{shown}!")});
        agent.fails("edit_file", around, refusal).await;
        assert_eq!(fs::read(world.path(path)).unwrap(), before);
        let copy = json!({"path": format!("{path}.copy"), "content": shown});
        has(&agent.ok("write_file", copy).await, "not a true copy");
    }
}

#[tokio::test]
async fn text_that_only_looks_like_a_stand_in_is_written() {
    let world = World::new("");
    world.write("a", "It says [API key hidden].\n");
    let content = "It shows [API key hidden], \u{fffd} or … [cut].\n";
    world.agent().await.write(1, "a", content).await;
    assert_eq!(world.read("a"), content);
}

#[tokio::test]
async fn a_reader_leaves_no_record_and_reading_needs_no_state_folder() {
    let world = World::new("");
    world.write("a", "one\n");
    read(&world.open(limited("root", &[])).await).await;
    assert!(list(&world.top.join("state")).is_empty());
    world.write("../state/trees", "not a folder");
    assert_eq!(read(&world.agent().await).await, "1\tone\n");
}
