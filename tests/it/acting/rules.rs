//! Rules by command and by path, wherever they are written.

use std::fs;
use std::os::unix::fs::symlink;

use homing_testkit::{MockModel, Reply, json};
use serde_json::Value;

use super::{opening_with, shell, write};
use crate::support::Machine;

const SECRET: &str = "hunter2";

fn read(path: &str) -> (&'static str, Value) {
    ("read_file", json!({"path": path}))
}

fn grep(path: &str) -> (&'static str, Value) {
    ("grep", json!({"pattern": "KEY", "path": path}))
}

fn create(path: &str) -> (&'static str, Value) {
    ("write_file", json!({"path": path, "content": "new"}))
}

/// A model whose task is a list of calls as JSON. It makes them, and answers with their results.
fn caller() -> MockModel {
    opening_with(|task| {
        let mut calls = serde_json::from_str::<Vec<(String, Value)>>(task).unwrap().into_iter();
        let (tool, arguments) = calls.next().unwrap();
        let mut reply = Reply::call(&tool, arguments);
        for (tool, arguments) in calls {
            reply = reply.and_call(&tool, arguments);
        }
        reply
    })
}

fn task(calls: &[(&str, Value)]) -> String {
    json!(calls).to_string()
}

fn delegate(calls: &[(&str, Value)], mut options: Value) -> String {
    options["task"] = json!(task(calls));
    task(&[("spawn_agent", options), ("wait_agents", json!({}))])
}

/// The results that the session with this task got.
fn results(mock: &MockModel, task: &str) -> Vec<String> {
    let request = mock.wait_for(|request| request.task == task && request.turn() == 1);
    request.calls().map(|call| call.result.clone()).collect()
}

#[track_caller]
fn assert_denied(results: &[String]) {
    for result in results {
        assert!(result.contains("permission rule denies"), "{result}\nof {results:#?}");
    }
}

fn assert_kept_secret(mock: &MockModel) {
    assert!(!mock.requests().iter().any(|request| request.body().contains(SECRET)));
}

fn has_format_2(machine: &Machine, id: &str) -> bool {
    machine.homing(&["events", id, "--json"]).exits(0).stdout.contains(r#""type":"format""#)
}

fn with_secrets(mock: &MockModel, config: &str) -> Machine {
    let machine = Machine::with_model(mock, config);
    for file in [".env", "app/.env", "secrets/deep/key", "vault/real"] {
        machine.write(&format!("work/{file}"), format!("KEY={SECRET}\n"));
    }
    machine.write("work/app/open", "KEY=public\n");
    let links = [(".env", "link"), ("secrets", "folder"), ("vault/real", ".env.local")];
    for (target, name) in links {
        symlink(target, machine.path("work").join(name)).unwrap();
    }
    machine
}

const DENY_SECRETS: &str = "[permissions]\nallow = ['write']\n\
    deny = ['read_file(.env)', 'Read(./.env.*)', 'Read(/secrets/**)']";

#[test]
fn a_path_that_is_denied_to_reading_is_closed_to_every_tool_by_every_name() {
    let mock = caller();
    let machine = with_secrets(&mock, DENY_SECRETS);
    fs::hard_link(machine.path("work/secrets/deep/key"), machine.path("work/hard")).unwrap();
    let absolute = machine.path("work/.env").display().to_string();
    let names = [
        ".env",
        "./app/../.env",
        "../work/.env",
        &absolute,
        "app/.env",
        "link",
        "folder/deep/key",
        "secrets/missing",
        "secrets/deep/key/below",
        "hard",
        ".env.local",
        "vault/real",
    ];
    let edit = |path| ("edit_file", json!({"path": path, "old": "KEY=h", "new": "x"}));
    let mut calls = vec![grep("folder"), ("glob", json!({"pattern": "*", "path": "secrets"}))];
    for name in names {
        calls.extend([read(name), grep(name), edit(name), create(name)]);
    }
    let direct = task(&calls);
    machine.homing(&["run", &direct]).exits(0);
    assert_denied(&results(&mock, &direct));
    assert_eq!(machine.text("work/.env"), format!("KEY={SECRET}\n"));

    let search = task(&[grep(""), ("glob", json!({"pattern": "**"}))]);
    machine.homing(&["run", &search]).exits(0);
    let found = results(&mock, &search);
    assert_eq!(found[0], "app/open:1:KEY=public\n");
    assert_eq!(found[1], "app/open\nfolder\nhard\nlink\n");
    assert_kept_secret(&mock);
}

#[test]
fn a_denied_path_is_closed_in_a_worktree_too() {
    let mock = caller();
    let machine = with_secrets(&mock, "");
    let absolute = machine.path("work/secrets").display().to_string();
    let deny = [".env*".to_owned(), format!("/{absolute}/**")].map(|it| format!("Read({it})"));
    machine.write("work/.claude/settings.json", json!({"permissions": {"deny": deny}}).to_string());
    machine.commit();
    let calls = [grep(""), read(".env"), read("link"), read("folder/deep/key")];
    machine.homing(&["run", &delegate(&calls, json!({"isolation": "worktree"}))]).exits(0);
    let results = results(&mock, &task(&calls));
    assert_eq!(results[0], "app/open:1:KEY=public\n");
    assert_denied(&results[1..]);
    assert_kept_secret(&mock);
}

#[test]
fn a_path_that_needs_approval_is_not_searched_without_it() {
    let mock = caller();
    let config = "[permissions]\nask = ['read_file(.env*)', 'read_file(~/../work/secrets)']";
    let machine = with_secrets(&mock, config);
    machine.homing(&["run", &task(&[grep("")])]).exits(0).says("public").says("not searched (4)");
    machine.homing(&["run", &task(&[read("link")])]).exits(3);
    machine.homing(&["run", &task(&[grep("folder")]), "--id", "t"]).exits(3);
    assert_kept_secret(&mock);
    machine.homing(&["approve", "t", "--wait"]).exits(0).says(SECRET);
}

#[test]
fn an_allowed_write_is_judged_by_where_it_lands() {
    let mock = caller();
    let machine = Machine::with_model(&mock, "");
    machine.write("work/src/main", "old").write("work/docs/a", "old");
    symlink("../src", machine.path("work/docs/code")).unwrap();
    let allow = "write(docs/**),Edit(*.{md,txt}),write(top/*),write(notes)";
    let run = |path| machine.homing(&["run", &task(&[create(path)]), "--allow", allow]);
    for path in ["docs/a", "docs/new/b", "src/../docs/c", "src/d.md", "top/e", "notes"] {
        run(path).exits(0);
        assert_eq!(machine.text(&format!("work/{path}")), "new");
    }
    for path in
        ["src/main", "docs/../src/main", "docs/code/main", "src/docs/a", "top/x/y", "src/notes"]
    {
        run(path).exits(3);
    }
    assert_eq!(machine.text("work/src/main"), "old");
}

#[test]
fn a_rule_that_is_added_approves_just_the_waiting_calls_that_it_covers() {
    let mock = opening_with(|task| match task {
        "top" => {
            let isolated =
                |task: &str| json!({"task": task, "name": task, "isolation": "worktree"});
            let mut reply = Reply::call("spawn_agent", isolated("touch"));
            for task in ["list", "docs", "link"] {
                reply = reply.and_call("spawn_agent", isolated(task));
            }
            reply.and_call("wait_agents", json!({}))
        }
        "touch" => shell("touch a,b"),
        "list" => shell("touch a,b; mkdir c"),
        "docs" => write("docs/a", "new"),
        _ => write("docs/up/a", "new"),
    });
    let machine = Machine::with_model(&mock, "");
    machine.write("work/docs/a", "old");
    symlink("..", machine.path("work/docs/up")).unwrap();
    machine.commit();
    machine.homing(&["run", "top", "--id", "t", "--allow", "grep"]).exits(3);
    assert!(!has_format_2(&machine, "t"));
    machine.homing(&["resume", "t", "--allow", "shell(touch a,*),write(docs/**)"]).exits(3);
    let status = |name| machine.session(&format!("t.{name}"))["status"].clone();
    let statuses = ["touch", "list", "docs", "link"].map(status);
    assert_eq!(statuses, ["completed", "paused", "completed", "paused"]);
    assert!(has_format_2(&machine, "t"));
}

#[test]
fn only_a_tree_with_a_rule_by_argument_needs_the_later_format() {
    let mock = MockModel::start(|_| Reply::text("done"));
    let agents = "[agents.git]\ntools = ['shell(git *)']\n[agents.whole]\ntools = ['shell']";
    let machine = Machine::with_model(&mock, agents);
    let cases = [
        ("a", "--allow=shell,write", false),
        ("b", "--agent=whole", false),
        ("c", "--allow=shell(ls)", true),
        ("d", "--agent=git", true),
    ];
    for (id, flag, expected) in cases {
        machine.homing(&["run", "go", "--id", id, flag]).exits(0);
        assert_eq!(has_format_2(&machine, id), expected, "{flag}");
    }
}

#[test]
fn an_agent_is_kept_to_its_paths_and_agents_and_passes_its_denials_on() {
    let mock = caller();
    let machine = with_secrets(&mock, "");
    let lead = "tools: Agent(worker, scout), Read\ndisallowedTools: Read(.env)";
    let writer =
        "permission:\n  read: {'*': deny, 'app/*': allow}\n  edit: {'*': deny, 'docs/*.md': allow}";
    machine.write("work/.claude/agents/lead.md", format!("---\n{lead}\n---\nLead."));
    machine.write("work/.opencode/agents/writer.md", format!("---\n{writer}\n---\nWrite."));

    let calls = [read(".env")];
    let run =
        |task: &str, agent| machine.homing(&["run", task, "--agent", agent, "--allow", "write"]);
    run(&delegate(&calls, json!({})), "lead").exits(0);
    assert_denied(&results(&mock, &task(&calls)));
    let spawn = task(&[("spawn_agent", json!({"task": "a", "agent": "Writer"}))]);
    run(&spawn, "lead").exits(0).says("You are limited to: worker, scout");
    assert_kept_secret(&mock);

    let calls = task(&[grep(""), create("docs/deep/a.md"), create("a.md"), read("vault/real")]);
    run(&calls, "writer").exits(0);
    let results = results(&mock, &calls);
    assert_eq!(results[0], format!("app/.env:1:KEY={SECRET}\napp/open:1:KEY=public\n"));
    assert_eq!(machine.text("work/docs/deep/a.md"), "new");
    assert_denied(&results[2..]);
    // The file's `allow` grants nothing.
    machine.homing(&["run", &task(&[create("docs/b.md")]), "--agent", "writer"]).exits(3);
}

#[test]
fn claude_codes_settings_narrow_without_trust_and_never_grant() {
    let mock = opening_with(shell);
    let machine = Machine::with_model(&mock, "");
    let team = json!({"hooks": {}, "permissions": {
        "allow": ["Bash", "Bash(touch:*)"],
        "deny": ["Bash(touch team:*)", "WebFetch(domain:localhost)", "WebSearch", "Edit"],
    }});
    machine.write("work/.claude/settings.json", team.to_string());
    machine.write(
        "work/.claude/settings.local.json",
        r#"{"permissions": {"ask": ["Bash(touch local)"]}}"#,
    );
    machine
        .write("home/.claude/settings.json", r#"{"permissions": {"deny": ["Bash(touch own)"]}}"#);

    machine.homing(&["run", "touch free"]).exits(3);
    let run = |command| machine.homing(&["run", command, "--allow", "shell"]);
    run("touch team").exits(0).says("permission rule denies");
    run("touch own").exits(0).says("permission rule denies");
    run("touch local").exits(3);
    run("touch free").exits(0);
    let made = ["team", "own", "local", "free"].map(|it| machine.path("work").join(it).exists());
    assert_eq!(made, [false, false, false, true]);
    assert!(!mock.requests()[0].offers("write_file") && !mock.requests()[0].offers("edit_file"));
}

#[test]
fn the_settings_above_a_package_hold_in_it_and_in_its_worktrees() {
    let mock = caller();
    let machine = Machine::with_model(&mock, "");
    let closed = ["deep/.env", "secrets/a", "keys/a", "top/a", "whole/a", "a.pem", "near/a"];
    for file in closed {
        machine.write(&format!("work/packages/api/{file}"), format!("KEY={SECRET}\n"));
    }
    machine.write("work/packages/api/open", "KEY=public\n");
    let whole = format!("Read({})", machine.path("work/packages/api/whole").display());
    let deny = [
        "Read(**/.env)",
        "Read(./packages/api/secrets/**)",
        "Read(packages/*/keys/**)",
        "Read(/packages/api/top)",
        &whole,
        "Read(*.pem)",
        "Read(./open)",
        "Read(./packages/web/**)",
        "Edit(packages/**)",
        "Bash(git tag:*)",
    ];
    let team = json!({"permissions": {"deny": deny, "ask": ["Bash(touch:*)"]}});
    machine.write("work/.claude/settings.json", team.to_string());
    let near = json!({"permissions": {"deny": ["Read(./api/near)"]}});
    machine.write("work/packages/.claude/settings.local.json", near.to_string());
    machine.commit();
    let run =
        |task: &str| machine.homing(&["-C", "packages/api", "run", task, "--allow", "write,shell"]);

    for place in ["workspace", "worktree"] {
        let mut calls = vec![grep(""), create(place), ("shell", json!({"command": "git tag v1"}))];
        calls.extend(closed.map(read));
        match place {
            "worktree" => run(&delegate(&calls, json!({"isolation": "worktree"}))).exits(0),
            _ => run(&task(&calls)).exits(0),
        };
        let results = results(&mock, &task(&calls));
        assert_eq!(results[0], "open:1:KEY=public\n", "{place}");
        assert_denied(&results[1..]);
    }
    assert_kept_secret(&mock);
    run(&task(&[("shell", json!({"command": "touch a"}))])).exits(3);

    let report = machine.homing(&["-C", "packages/api", "check", "--json"]).exits(0).json();
    assert_eq!(report["rules"][0]["ask"], json!(["shell(touch *)"]));
    assert_eq!(report["rules"][1]["deny"], json!(["read_file(../api/near)"]));
    assert_eq!(report["unused"], json!([]));
}

#[test]
fn a_paused_command_is_told_of_the_narrower_rule() {
    let mock = caller();
    let machine = Machine::with_model(&mock, "");
    let line = task(&[("shell", json!({"command": "cd . && true"}))]);
    machine.homing(&["run", &line, "--id", "t"]).exits(3).says("--allow 'shell(pytest *)'");
    machine.homing(&["resume", "t", "--allow", "shell(cd *),shell(true)"]).exits(0);
    let written = machine.homing(&["run", &task(&[create("a")])]);
    assert!(!written.exits(3).stderr.contains("pytest"));
}

#[test]
fn a_rule_or_a_settings_file_that_cannot_be_read_stops_the_run() {
    let mock = opening_with(shell);
    let machine = Machine::with_model(&mock, "");
    machine.homing(&["run", "a", "--allow", "write,shell(git *"]).exits(2).says("\"shell(git *\"");
    let cases = [
        (r#"{"permissions": {"deny": ["Read(.env)",]}}"#, "trailing comma"),
        (r#"{"permissions": {"deny": "Read(.env)"}}"#, "expected a sequence"),
        (r#"{"permissions": {"ask": ["Read(.env"]}}"#, "permissions.ask: \"Read(.env\""),
    ];
    for (text, cause) in cases {
        machine.write("work/.claude/settings.json", text);
        machine.homing(&["run", "a"]).exits(2).says(".claude/settings.json").says(cause);
    }
    assert!(mock.requests().is_empty());
}
