use homing_testkit::{Api, MockModel, Reply};
use serde_json::json;

use super::Machine;

#[test]
fn agents_are_listed_with_their_source_and_the_tools_that_they_really_get() {
    let machine = Machine::with_config(
        "permissions.deny = ['edit_file']\n\
         tools.deploy = { description = 'Deploys', command = ['true'] }\n\
         tools.status = { description = 'Looks', command = ['true'], read_only = true }",
    );
    let file = "---\nname: Log Detective\ndescription: Reads logs\nmodel: sonnet\n\
                tools: Read, Edit, Bash(git:*), deploy, Grep(), mcp__logs\n---\n";
    machine.write("work/.claude/agents/logs.md", file);
    machine.write(
        "work/.mcp.json",
        r#"{"mcpServers": {"logs": {"command": "a"}, "db": {"command": "b"}}}"#,
    );
    machine.write("home/.opencode/agent/plan.md", "---\npermission:\n  edit: deny\n---\n");

    let detective = machine.agent("log-detective");
    assert_eq!(detective["tools"], json!(["read_file", "shell(git *)", "deploy", "mcp__logs__*"]));
    assert_eq!(
        (&detective["description"], &detective["model"]),
        (&json!("Reads logs"), &json!("sonnet"))
    );
    assert!(detective["source"].as_str().unwrap().ends_with("work/.claude/agents/logs.md"));
    let has =
        |agent, tool| machine.agent(agent)["tools"].as_array().unwrap().contains(&json!(tool));
    assert!(has("plan", "status") && !has("plan", "deploy") && !has("plan", "shell"));
    assert!(has("worker", "deploy") && has("worker", "shell") && !has("worker", "submit_report"));

    let listed = machine.homing(&["agents", "logs"]).exits(0).omits("worker");
    assert!(
        listed.stdout.starts_with("- log-detective: Reads logs\n    from   .claude/agents/logs.md")
    );
    assert!(
        listed.stderr.contains("\"Grep()\" has nothing in its parentheses")
            && listed.stderr.contains("need trust")
    );
}

#[test]
fn a_strangers_text_cannot_drive_the_terminal() {
    let machine = Machine::with_config(
        "[agents.a]\ndescription = \"\\u001b[2J\"\nmodel = \"\\u001b[2J\"\ncommand = [\"\\u202ex\"]",
    );
    for (command, code) in [("agents", 0), ("check", 2), ("trust", 0), ("check", 1)] {
        let ran = machine.homing(&[command]).exits(code).says("\\u{");
        ran.omits("\u{1b}").omits("\u{202e}");
    }
}

#[test]
fn an_agent_never_runs_on_another_model_in_silence() {
    let mock = MockModel::replying([Reply::text("done")]);
    let machine = Machine::with_model(&mock, "");
    for (alias, runs_on, warning) in [
        ("fable", "test", "the default model, and not on `fable`"),
        ("opusplan", "test", "the default model, and not on `opusplan`"),
        ("opus[1m]", "test", "the default model, and not on `opus`"),
        ("mock/large[1M]", "large", "`[1m]` is ignored: `mock/large` has the context"),
    ] {
        machine.write("work/.claude/agents/big.md", format!("---\nmodel: {alias}\n---\nThink."));
        machine.homing(&["run", alias, "--agent", "big"]).exits(0).says(warning);
        assert_eq!(mock.requests_for(alias)[0].model, runs_on);
        machine.homing(&["check"]).exits(0).says(warning);
    }
}

#[test]
fn claude_codes_aliases_name_anthropics_models() {
    let mock = MockModel::replying([Reply::text("done")]);
    let machine = Machine::with_model(&mock, &mock.provider("anthropic", Api::Anthropic));
    for (alias, family) in [("fable", "claude-fable-"), ("opus[1m]", "claude-opus-")] {
        machine.write("work/.claude/agents/big.md", format!("---\nmodel: {alias}\n---\nThink."));
        machine.homing(&["run", alias, "--agent", "big"]).exits(0).omits("default model");
        let model = &mock.requests_for(alias)[0].model;
        assert!(model.starts_with(family) && !model.contains('['), "{model}");
    }
}
