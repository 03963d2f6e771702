//! Homing's own keys, and the stored form of a definition.

use homing_agent::definitions::{Definition, Kind, Report};
use homing_agent::schema::Schema;
use serde_json::json;

use super::{Folders, powers, warnings};

#[test]
fn the_stored_form_of_a_definition_does_not_change() {
    let section = r#"
        description = "Fixes"
        prompt = "Fix it."
        model = "local/m"
        effort = "High"
        tools = ["Read", "shell"]
        deny_tools = ["mcp__db"]
        orchestration_only = true
        max_turns = 9
        timeout = "90s"
        write_paths = ["src"]
        isolation = "worktree"
        report = true
        guardian = true
        inputs = ["src/**"]
        command = ["make", "fix"]
        repeatable = true
    "#;
    let stored = json!({
        "name": "fixer", "description": "Fixes", "prompt": "Fix it.", "model": "local/m",
        "effort": "high", "tools": {"allow": ["read_file", "shell"], "deny": ["mcp__db__*"]},
        "orchestration_only": true, "max_turns": 9, "timeout": "1m 30s", "write_paths": ["src"],
        "isolation": "worktree", "report": "default",
        "guardian": {"agent": "guardian", "max_reviews": 2}, "inputs": ["src/**"],
        "kind": {"command": {"argv": ["make", "fix"], "repeatable": true}}
    });
    let agents = Folders::new().declare("Fixer", section).unwrap();
    let fixer = agents.get("fixer").unwrap();
    assert_eq!(serde_json::to_value(fixer).unwrap(), stored);
    assert_eq!(&serde_json::from_value::<Definition>(stored).unwrap(), fixer);

    let later: Definition = serde_json::from_value(json!({"name": "a", "new": 1})).unwrap();
    assert_eq!(serde_json::to_value(later).unwrap(), json!({"name": "a"}));
}

#[test]
fn a_mistake_in_a_section_names_its_key() {
    let folders = Folders::new();
    folders.write("home/outside.json", "{}");
    for (section, key, words) in [
        ("tools = ['read_fiel']", "tools", "did you mean `read_file`"),
        ("command = []", "command", "give a program"),
        ("command = ['a']\nprogram = ['b']", "program", "not both"),
        ("repeatable = true", "repeatable", "needs `command`"),
        ("write_paths = ['../up']", "write_paths", "inside the workspace"),
        ("write_paths = ['src/**']", "write_paths", "is a pattern"),
        ("inputs = ['src/[a']", "inputs", "src/[a"),
        ("timeout = '0s'", "timeout", "more than zero"),
        ("guardian = 'gaurdian'", "guardian", "did you mean `guardian`"),
        ("guardian = 'a'", "guardian", "a guardian of its own"),
        ("report = {type = 'array'}", "report", "\"object\""),
        ("report = {required = 3}", "report", "not a valid JSON Schema"),
        ("report = 'missing.json'", "report", "missing.json"),
        ("report = '../home/outside.json'", "report", "outside the workspace"),
    ] {
        let error = folders.declare("a", section).unwrap_err();
        assert_eq!(error.key, key, "{error}");
        assert!(error.message.contains(words), "{error}");
    }
}

#[test]
fn changing_one_key_of_a_built_in_agent_keeps_the_rest() {
    let folders = Folders::new();
    let agents = folders.declare("supervisor", "orchestration_only = true").unwrap();
    let supervisor = agents.get("supervisor").unwrap();
    assert!(supervisor.prompt.contains("spawn_agent"));
    assert_eq!(powers(supervisor), ["spawn_agent"]);
    let agents = folders.declare("guardian", "model = 'p/m'").unwrap();
    let guardian = agents.get("guardian").unwrap();
    assert!(powers(guardian).is_empty());
    assert!(guardian.tools.allows("grep") && !guardian.tools.allows("ask_parent"));
}

#[test]
fn only_homings_own_folder_can_name_a_program() {
    let folders = Folders::new();
    folders
        .write("work/.claude/agents/theirs.md", "---\ncommand: [make]\n---\n")
        .write("work/.homing/agents/ours.toml", "program = ['./plan']")
        .write("work/.homing/agents/wrong.md", "---\ncommand: make all\n---\n");
    let agents = folders.load();
    assert_eq!(agents.get("theirs").unwrap().kind, Kind::Model);
    assert_eq!(agents.get("ours").unwrap().kind, Kind::Program { argv: vec!["./plan".into()] });
    assert!(warnings(&agents).contains("wrong.md: skipped: `command`"));
}

#[test]
fn a_report_is_checked_against_the_schema_beside_its_file() {
    let folders = Folders::new();
    folders
        .write("work/.homing/agents/a.md", "---\nreport: a.json\n---\n")
        .write("work/.homing/agents/a.json", r#"{"properties": {"n": {"type": "integer"}}}"#);
    let report = folders.load().get("a").unwrap().report.clone().unwrap();
    assert_eq!(Schema::new(&report.schema()).unwrap().check(&json!({"n": 1})), Ok(()));
    assert!(
        Schema::new(&report.schema())
            .unwrap()
            .check(&json!({"n": "one"}))
            .unwrap_err()
            .to_string()
            .starts_with("at /n: ")
    );
    assert!(
        Schema::new(&report.schema())
            .unwrap()
            .check(&json!("prose ".repeat(9_000)))
            .unwrap_err()
            .to_string()
            .len()
            < 500
    );
}

#[test]
fn the_default_report_needs_an_outcome_and_a_summary() {
    let report = json!({"outcome": "done", "summary": "Fixed", "checks_run": ["make: passed"]});
    assert_eq!(Schema::new(&Report::Default.schema()).unwrap().check(&report), Ok(()));
    let faults = Schema::new(&Report::Default.schema())
        .unwrap()
        .check(&json!({"outcome": "great"}))
        .unwrap_err()
        .to_string();
    assert!(faults.contains("/outcome") && faults.contains("summary"), "{faults}");
}
