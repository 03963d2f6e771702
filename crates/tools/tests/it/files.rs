use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use serde_json::json;

use crate::support::{World, has, limited};

#[tokio::test]
async fn a_file_is_read_in_numbered_pages() {
    let world = World::new("");
    world.write("a", b"one\r\ntw\xffo\nthree");
    let agent = world.agent().await;
    let all = agent.ok("read_file", json!({"path": world.path("a"), "limit": null})).await;
    assert_eq!(all, "1\tone\n2\ttw\u{fffd}o\n3\tthree\n");
    let page = agent.ok("read_file", json!({"path": "a", "offset": 2, "limit": 1})).await;
    assert_eq!(page, "2\ttw\u{fffd}o\n[there is more: continue with offset 3]");
    agent.fails("read_file", json!({"path": "a", "offset": 9}), "past the last line, 3").await;
    agent.fails("read_file", json!({"file": "a"}), "unknown field `file`").await;
    agent.fails("read_file", json!({"path": "."}), "is a folder").await;
    agent.fails("read_file", json!({"path": "b"}), "cannot read b").await;
}

#[tokio::test]
async fn results_are_bounded_and_hold_no_nul() {
    let world = World::new("");
    world.write("wide", format!("{}needle\0{}\n", "é".repeat(99_000), "x".repeat(900)).repeat(20));
    world.write("tall", "needle\n".repeat(5000));
    world.write("binary", b"needle\0");
    let agent = world.agent().await;
    let page = agent.ok("read_file", json!({"path": "wide"})).await;
    assert!(page.len() < 50_000 && page.contains("[cut]") && page.contains("offset 6"));
    let wide = agent.ok("grep", json!({"pattern": "needle", "path": "wide"})).await;
    assert!(wide.len() < 10_000 && wide.matches("needle\u{fffd}").count() == 20);
    let tall = agent.ok("grep", json!({"pattern": "needle"})).await;
    assert!(tall.starts_with("tall:1:needle\n") && tall.lines().count() == 1001);
    agent.fails("read_file", json!({"path": "binary"}), "binary file").await;
}

#[tokio::test]
async fn searches_leave_out_what_git_ignores() {
    let world = World::new("");
    world.write(".gitignore", "target/\n*.log\n");
    world.write("src/.gitignore", "!kept.log\n");
    for file in ["a.rs", "src/b.rs", "src/kept.log", "src/c.log", "target/d.rs", ".git/e.rs"] {
        world.write(file, "Hello\n");
    }
    let agent = world.agent().await;
    assert_eq!(agent.ok("glob", json!({"pattern": "*.rs"})).await, "a.rs\nsrc/b.rs\n");
    assert_eq!(agent.ok("glob", json!({"pattern": "./*.rs"})).await, "a.rs\n");
    assert_eq!(
        agent.ok("glob", json!({"pattern": "*.log", "path": "src"})).await,
        "src/kept.log\n"
    );
    assert_eq!(agent.ok("glob", json!({"pattern": "*", "path": "target"})).await, "target/d.rs\n");
    let found = agent.ok("grep", json!({"pattern": "^h", "ignore_case": true, "glob": "src/*.rs"}));
    assert_eq!(found.await, "src/b.rs:1:Hello\n");
    assert_eq!(agent.ok("grep", json!({"pattern": "^h"})).await, "[no matches]");
    agent.fails("grep", json!({"pattern": "("}), "invalid pattern").await;
    agent.fails("glob", json!({"pattern": "["}), "invalid pattern").await;
}

#[tokio::test]
async fn no_path_or_link_leads_outside() {
    let world = World::new("");
    world.write("../outside/note", "private");
    world.write("real", "public");
    symlink("../outside", world.path("folder")).unwrap();
    symlink(world.path("../outside/note"), world.path("file")).unwrap();
    symlink("../outside/new", world.path("broken")).unwrap();
    symlink(world.path("real"), world.path("alias")).unwrap();
    let agent = world.agent().await;
    let absolute = world.top.join("outside/note");
    for path in ["../outside/note", "folder/note", "file", "x/../file", absolute.to_str().unwrap()]
    {
        agent.fails("read_file", json!({"path": path}), "outside the workspace").await;
        agent.fails("grep", json!({"pattern": "p", "path": path}), "outside the workspace").await;
        agent.fails("write_file", json!({"path": path, "content": ""}), "outside the").await;
    }
    agent.fails("write_file", json!({"path": "broken", "content": ""}), "broken link").await;
    assert_eq!(agent.ok("grep", json!({"pattern": "p"})).await, "real:1:public\n");
    assert_eq!(agent.ok("glob", json!({"pattern": "note"})).await, "[no matches]");
    agent.ok("write_file", json!({"path": "alias", "content": "through"})).await;
    assert_eq!(world.read("real"), "through");
    assert_eq!(world.read("../outside/note"), "private");
}

#[tokio::test]
async fn a_store_inside_the_workspace_is_out_of_reach() {
    let world = World::with("", |options| {
        options.store = Some(options.workspace.join("store"));
        options.state = options.workspace.join("state");
    });
    world.write("store/journal", "private");
    symlink("store", world.path("link")).unwrap();
    let agent = world.agent().await;
    for path in ["store/journal", "link/journal", "state/new"] {
        agent.fails("read_file", json!({"path": path}), "Homing's own state").await;
        agent.fails("write_file", json!({"path": path, "content": ""}), "Homing's own state").await;
    }
    assert_eq!(agent.ok("grep", json!({"pattern": "private"})).await, "[no matches]");
}

#[tokio::test]
async fn a_fifo_hangs_nothing() {
    let world = World::new("");
    assert!(Command::new("mkfifo").arg(world.path(".gitignore")).status().unwrap().success());
    let agent = world.agent().await;
    agent.fails("read_file", json!({"path": ".gitignore"}), "not a regular file").await;
    agent.fails("write_file", json!({"path": ".gitignore", "content": ""}), "not a regular").await;
    assert_eq!(agent.ok("grep", json!({"pattern": "x"})).await, "[no matches]");
}

#[tokio::test]
async fn writes_stay_inside_write_paths_and_out_of_git() {
    let world = World::new("");
    world.write("docs/a", "");
    symlink("..", world.path("docs/up")).unwrap();
    let agent = world.open(limited("root", &["docs", "new/file"])).await;
    for path in ["docs/deep/b", "new/file"] {
        has(&agent.ok("write_file", json!({"path": path, "content": "x"})).await, "Created");
    }
    for path in ["docs2/a", "docs/../a", "docs/up/a", "new/other"] {
        agent.fails("write_file", json!({"path": path, "content": ""}), "only in docs").await;
    }
    agent.fails("write_file", json!({"path": "docs/.GIT/config", "content": ""}), ".git").await;
}

#[tokio::test]
async fn edits_keep_line_ends_mode_and_other_bytes() {
    let world = World::new("");
    world.write("a", b"\xffone\r\ntwo\r\nthree\nfour\r\n");
    fs::set_permissions(world.path("a"), Permissions::from_mode(0o775)).unwrap();
    let agent = world.agent().await;
    agent.ok("edit_file", json!({"path": "a", "old": "one\ntwo", "new": "1\n2"})).await;
    agent.ok("edit_file", json!({"path": "a", "old": "three", "new": "3\n3"})).await;
    assert_eq!(fs::read(world.path("a")).unwrap(), b"\xff1\r\n2\r\n3\n3\nfour\r\n");
    agent.ok("write_file", json!({"path": "a", "content": "x\ny\n"})).await;
    assert_eq!(world.read("a"), "x\r\ny\r\n");
    assert_eq!(fs::metadata(world.path("a")).unwrap().permissions().mode() & 0o777, 0o775);
    assert_eq!(fs::read_dir(world.path("")).unwrap().count(), 1);
}

#[tokio::test]
async fn an_edit_must_name_one_place() {
    let world = World::new("");
    world.write("a", "aaa b b");
    let agent = world.agent().await;
    for (old, error) in [("b", "2 times"), ("aa", "2 times"), ("c", "not occur"), ("", "empty")] {
        agent.fails("edit_file", json!({"path": "a", "old": old, "new": "x"}), error).await;
    }
    agent.ok("edit_file", json!({"path": "a", "old": "b", "new": "c", "replace_all": true})).await;
    assert_eq!(world.read("a"), "aaa c c");
}

#[tokio::test]
async fn overlapping_edits_of_one_file_all_take_effect() {
    let world = World::new("");
    world.write("a", "a b c");
    let agent = world.agent().await;
    let edit = |old: &str| agent.ok("edit_file", json!({"path": "a", "old": old, "new": "x"}));
    tokio::join!(edit("a"), edit("b"), edit("c"));
    assert_eq!(world.read("a"), "x x x");
}

#[tokio::test]
async fn a_derived_schema_is_compact_and_a_wrong_argument_is_named() {
    use homing_agent::tool::Toolbox;
    let world = World::new("");
    let tools = world.tools.tools().await;
    let schema = |name| &tools.iter().find(|it| it.spec.name == name).unwrap().spec.parameters;
    let properties = json!({
        "command": {"type": "string", "description": "A bash command line"},
        "timeout_seconds": {"type": "integer", "description": "300 by default"},
        "background": {
            "type": "boolean",
            "description": "Return at once, and get its output as a message when it ends",
        },
    });
    let expected = json!({
        "type": "object", "properties": properties, "required": ["command"], "additionalProperties": false,
    });
    assert_eq!(*schema("shell"), expected);
    assert_eq!(schema("grep")["required"], json!(["pattern"]));
    let flag = json!({"type": "boolean", "description": "Match letters of either case"});
    assert_eq!(schema("grep")["properties"]["ignore_case"], flag);
    let agent = world.agent().await;
    agent.fails("read_file", json!({"path": "a", "limit": "ten"}), "`limit`: invalid type").await;
    agent.fails("read_file", json!({"path": null}), "missing field `path`").await;
}

#[test]
fn a_coding_agents_patch_is_said_to_create_its_files_only_if_none_had_text() {
    let effect = |second_hunk: &str| {
        let diff = ["--- a", "+++ a", "@@ -0,0 +1 @@", "+a", "--- b", "+++ b", second_hunk, "+b"];
        let call = json!({"paths": ["a", "b"], "diff": diff});
        homing_tools::Preview::of_call("write_file", &call).unwrap().effect
    };
    assert_eq!(effect("@@ -0,0 +1 @@"), "created, or replaced whole");
    assert_eq!(effect("@@ -1,0 +2 @@"), "changed");
}
