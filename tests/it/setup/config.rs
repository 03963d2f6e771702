use serde_json::json;

use super::{Machine, USER_CONFIG};

#[test]
fn a_mistake_shows_its_file_line_and_key() {
    for (config, message) in [
        ("modle = 'a/b'", ":2:1: modle: unknown key `modle`; did you mean `model`?"),
        ("[limits]\nmax_runing = 4", ":3:1: limits.max_runing: unknown key `max_runing`; did you"),
        (
            "[limits]\nmax_running = '4'",
            ":3:15: limits.max_running: found string \"4\", expected a whole",
        ),
        ("[limits]\nmax_running = 0", ":3:15: limits.max_running: must be at least 1"),
        (
            "[server]\nreply_deadline = 45",
            ":3:18: server.reply_deadline: found integer `45`, expected a duration with",
        ),
        (
            "[providers.p]\napi = 'openai-caht'",
            ":3:7: providers.p.api: unknown value `openai-caht`; did you mean `openai-chat`?",
        ),
        (
            "[agents.a]\ntools = 'grep'",
            ":3:9: agents.a.tools: found string \"grep\", expected a list",
        ),
        (
            "[agents.A]\nguardian = 'nobody'",
            ":3:12: agents.A.guardian: there is no agent \"nobody\"",
        ),
        (
            "[permissions]\ndeny = ['shel']",
            ":3:8: permissions.deny: there is no tool `shel`; did you mean `shell`?",
        ),
        ("[tools.t]", ":2:1: tools.t: missing key `description`"),
        (
            "[tool_sessions.s]\nstart = { command = ['a'], cwd = 'b' }",
            ":3:28: tool_sessions.s.start.cwd: unknown key",
        ),
        (
            "[tools.t]\ndescription = 'T'\ncommand = ['a']\nsession = 'web'",
            ":5:11: tools.t.session: there is no tool session",
        ),
        (
            "tools.spawn_agent = { description = 'T', command = ['a'] }",
            "tools.spawn_agent: a built-in tool has",
        ),
        ("model = “a/b”", "replace the curly quotes"),
        ("model = 'a'\nmodel = 'b'", ":3:1: not valid TOML: duplicate key"),
    ] {
        let machine = Machine::with_config(format!("# Größe\n{config}\n"));
        machine.write(USER_CONFIG, "# The lines of another file\n\n\nlimits.max_depth = 2\n");
        let quoted = format!(" | {}\n", config.lines().last().unwrap());
        machine.homing(&["check"]).exits(2).says("work/homing.toml:").says(message).says(&quoted);
    }
}

#[test]
fn a_mistake_in_the_users_config_is_laid_at_its_door() {
    let machine = Machine::with_config("[limits]\nmax_depth = 2");
    machine.write(USER_CONFIG, "[limits]\nmax_turns = -1");
    machine.homing(&["agents"]).exits(2).says("config.toml:2:13: limits.max_turns");
}

#[test]
fn a_mistake_in_mcp_json_shows_its_line_and_an_empty_one_is_none() {
    let check = |text| Machine::new().write("work/.mcp.json", text).homing(&["check"]);
    check("{\n  \"mcpServers\": {,}\n}").exits(2).says(".mcp.json:2:18: not valid JSON");
    check("{\n  \"mcpServers\": []\n}").exits(2).says(".mcp.json:2:").says("expected a table");
    check("\u{feff}{}\r\n").exits(0);
    check("").exits(0);
}

#[test]
fn a_key_pasted_into_the_config_is_not_repeated() {
    for line in ["api_key = 'sk-hunter2'", "api_key_env = 'sk-hunter2'", "api_key = sk-hunter2"] {
        let machine = Machine::with_config(format!("[providers.p]\n{line}"));
        machine.homing(&["check"]).exits(2).says("homing.toml:2:").omits("hunter2");
    }
}

#[test]
fn the_workspaces_config_lies_over_the_users_key_by_key() {
    let machine = Machine::with_config("permissions.deny = []\nagents.a.description = 'Ours'");
    machine.write("home/.config/homing/a.json", "{}").write(
        USER_CONFIG,
        "permissions.deny = ['shell']\n[agents.a]\ndescription = 'Mine'\nmodel = 'p/m'\n\
         tools = ['grep', 'shell']\nreport = 'a.json'",
    );
    let agent = machine.agent("a");
    assert_eq!((&agent["description"], &agent["model"]), (&json!("Ours"), &json!("p/m")));
    assert_eq!(agent["tools"], json!(["submit_report", "grep"]));
}

#[test]
fn a_named_config_replaces_the_workspaces_and_must_exist() {
    let machine = Machine::with_config("not even TOML");
    machine.write("other.toml", "agents.named.description = 'Named'");
    machine.homing(&["agents", "--config", "../other.toml"]).exits(0).says("named: Named");
    machine
        .homing(&["agents", "--config", "typo.toml"])
        .exits(2)
        .says("cannot read")
        .says("typo.toml");
    machine.homing(&["agents", "-C", "nowhere"]).exits(2).says("cannot open the workspace nowhere");
}

#[test]
fn a_config_reads_the_same_however_it_was_saved() {
    let text = "[agents.a]\ndescription = \"\"\"Prüft\n审查\"\"\"\nmodel = 'p/m'\n\
                isolation = 'worktree'\ncommand = ['echo', ' kept ']\n";
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for bytes in [
        text.into(),
        text.replace("= '", "= ' ").replace("'echo'", "'echo '").into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.into_bytes(),
    ] {
        let agent = Machine::with_config(bytes).agent("a");
        let read = json!([agent["description"], agent["model"], agent["command"]]);
        assert_eq!(read, json!(["Prüft\n审查", "p/m", ["echo", " kept "]]));
    }
}

#[test]
fn a_config_past_its_bounds_is_refused() {
    Machine::with_config("#".repeat(2 << 20))
        .homing(&["check"])
        .exits(2)
        .says("larger than 1024 KiB");
    let deep = format!("a = {}", "[".repeat(100_000));
    assert!(Machine::with_config(deep).homing(&["check"]).exits(2).stderr.len() < 1000);
}

#[test]
fn the_examples_in_the_docs_are_valid() {
    let page = include_str!("../../../docs/reference/config.md");
    let examples: Vec<_> = page.split("```toml\n").skip(1).collect();
    assert!(!examples.is_empty());
    for example in examples {
        Machine::with_config(example.split("```").next().unwrap()).homing(&["agents"]).exits(0);
    }
}
