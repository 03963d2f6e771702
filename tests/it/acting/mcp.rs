//! The tools of MCP servers, as rules and models meet them.

use homing_testkit::{Api, MockModel, Reply, json};
use serde_json::Value;

use crate::support::Machine;

const SERVER: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/crates/tools/tests/it/mcp/scripted_server.py");
const RAN: &str = "ran files.delete";

/// Gives the machine a server `s` with tools of these names.
fn serve(machine: &Machine, names: &[impl AsRef<str>]) {
    let tools: Value = names.iter().map(|name| json!({"name": name.as_ref()})).collect();
    let servers = json!({"mcpServers": {"s": {"command": "python3", "args": [SERVER]}}});
    machine.write("work/tools.json", tools.to_string());
    machine.write("work/.mcp.json", servers.to_string()).homing(&["trust"]).exits(0);
}

/// Calls the first MCP tool on offer, and answers with its result.
fn calling_the_tool() -> MockModel {
    MockModel::start(|request| {
        let tool = request.tools.iter().find(|name| name.starts_with("mcp__"));
        match (request.last_calls().first(), tool) {
            (Some(call), _) => Reply::text(&call.result),
            (None, Some(tool)) => Reply::call(tool, json!({})),
            (None, None) => Reply::text("not offered"),
        }
    })
}

#[test]
fn rules_match_a_renamed_tool_by_the_common_name_and_by_its_own() {
    let mock = calling_the_tool();
    let long = format!("files.delete_{}", "x".repeat(60));
    for (tool, rule) in [
        ("files.delete", "mcp__s__files_delete"),
        ("files.delete", "mcp__s__files.delete"),
        (&long, "mcp__s__files.*x"),
    ] {
        let machine = Machine::with_model(&mock, "");
        for (agent, key) in [("without", "disallowedTools"), ("with", "tools")] {
            let file = format!("---\nname: {agent}\ndescription: d\n{key}: {rule}\n---\nWork.\n");
            machine.write(&format!("work/.claude/agents/{agent}.md"), file);
        }
        serve(&machine, &[tool]);
        let run = |more: &[&str]| machine.homing(&[&["run", "go"], more].concat());
        run(&["--allow", rule]).exits(0).says(RAN).omits("matches no");
        run(&["--allow", "shell", "--agent", "with"]).exits(0).says(RAN);
        run(&["--allow", "shell", "--agent", "without"]).exits(0).says("not offered");

        machine.use_model(&mock, Api::Chat, &format!("[permissions]\ndeny = [{rule:?}]"));
        run(&["--allow", "shell"]).exits(0).says("not offered");
        machine.homing(&["check", "--mcp"]).exits(0).omits("matches no");

        // Each of these is a new process, which has yet to learn the tool's names.
        machine.use_model(&mock, Api::Chat, &format!("[permissions]\nask = [{rule:?}]"));
        run(&["--allow", "shell", "--id", "t"]).exits(3);
        machine.homing(&["resume", "t", "--allow", "shell"]).exits(3);
        machine.homing(&["resume", "t", "--allow", rule]).exits(0).says(RAN);
    }
}

#[test]
fn a_rule_that_matches_no_tool_is_a_warning() {
    let mock = calling_the_tool();
    let rules = "[permissions]\ndeny = ['mcp__s__delte', 'mcp__gone']\nallow = ['mcp__s']";
    let machine = Machine::with_model(&mock, rules);
    let agent = "---\nname: careful\ndescription: d\ndisallowedTools: mcp__s__drop\n---\nWork.\n";
    machine.write("work/.claude/agents/careful.md", agent);
    serve(&machine, &["delete"]);
    for command in [&["check", "--mcp"][..], &["run", "go", "--agent", "careful"]] {
        machine
            .homing(command)
            .exits(0)
            .says("`mcp__s__delte` matches no MCP tool; did you mean `mcp__s__delete`?")
            .says("`mcp__gone` matches no MCP tool")
            .says("`mcp__s__drop` of the agent careful matches no MCP tool")
            .omits("`mcp__s` matches");
    }
}

#[test]
fn more_tools_than_an_api_takes_are_left_out_with_a_warning() {
    let names: Vec<String> = (0..150).map(|at| format!("t{at:03}")).collect();
    let warning = "takes at most 128 tools";
    let mock = MockModel::start(|_| Reply::text("done"));
    let last_request = || mock.requests().pop().unwrap();
    let machine = Machine::with_model(&mock, "");
    serve(&machine, &names);
    let server = json!({"command": "python3", "args": [SERVER]});
    let small = json!({"command": "python3", "args": [SERVER], "cwd": "small"});
    machine.write("work/small/tools.json", r#"[{"name": "last"}]"#);
    machine.write("work/.mcp.json", json!({"mcpServers": {"s": server, "z": small}}).to_string());
    machine.homing(&["trust"]).exits(0);

    machine.homing(&["check", "--mcp"]).exits(0).says(warning).says("mcp__s__t149");
    machine.homing(&["run", "go"]).exits(0).says(warning).says("mcp__s__t149");
    let request = last_request();
    assert_eq!(request.tools.len(), 128);
    assert!(request.offers("shell") && request.offers("mcp__z__last"));

    machine.use_model(&mock, Api::Chat, "[permissions]\ndeny = ['mcp__s__t0*']");
    machine.homing(&["check", "--mcp"]).exits(0).omits(warning);
    machine.homing(&["run", "go"]).exits(0).omits(warning);
    assert!(last_request().offers("mcp__s__t149"));

    machine.use_model(&mock, Api::Anthropic, "");
    machine.homing(&["run", "go"]).exits(0).omits(warning);
    assert!(last_request().tools.len() > 150);
}

#[test]
fn a_tool_that_a_call_adds_is_offered_on_the_next_turn() {
    let mock = MockModel::start(|request| match request.last_calls().first() {
        None => Reply::call("mcp__s__unlock", json!({"tools": [{"name": "new"}]})),
        Some(_) if request.turn() == 1 => Reply::call("mcp__s__new", json!({})),
        Some(call) => Reply::text(&call.result),
    });
    let machine = Machine::with_model(&mock, "");
    serve(&machine, &["unlock"]);
    machine.homing(&["run", "go", "--allow", "mcp__s"]).exits(0).says("ran new");
    assert!(!mock.requests()[1].offers("mcp__s__unlock"));
}

#[test]
fn check_and_a_run_name_a_tool_that_is_left_out_and_an_entry_that_is_wrong() {
    let mock = calling_the_tool();
    let machine = Machine::with_model(&mock, "");
    serve(&machine, &["good"]);
    machine.write("work/tools.json", r#"[{"name": "odd", "inputSchema": {"type": "array"}}]"#);
    let warning = "\"odd\" of the MCP server s is left out";
    machine.homing(&["check", "--mcp"]).exits(0).says(warning);
    machine.homing(&["run", "go"]).exits(0).says(warning).says("not offered");

    machine.write("work/.mcp.json", "{\"mcpServers\": {\"s\": {\n\"timeout\": \"5\"}}}");
    machine.homing(&["trust"]).exits(0);
    machine.homing(&["check"]).exits(0).says(".mcp.json:2: `s.timeout` must be");
    machine.homing(&["check", "--mcp"]).exits(1).says(".mcp.json:2: `s.timeout` must be");
    machine.write("work/.mcp.json", "{\"mcpServers\":\n[]}");
    machine.homing(&["check"]).exits(2).says(".mcp.json:2:").says("`mcpServers`: found");
}
