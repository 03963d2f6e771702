use super::Machine;

#[test]
fn a_bare_workspace_passes_says_how_to_get_a_model_and_is_left_untouched() {
    let machine = Machine::new();
    machine.homing(&["check"]).exits(0).says("set ANTHROPIC_API_KEY or OPENAI_API_KEY");
    let keyed = machine.homing_with(&[("ANTHROPIC_API_KEY", "secret")], &["check"]);
    keyed.exits(0).says("model      anthropic/").omits("secret");
    assert!(!machine.path("home").exists());
    assert_eq!(machine.path("work").read_dir().unwrap().count(), 0);
}

#[test]
fn every_problem_is_named_and_nothing_is_run() {
    let machine = Machine::with_config(
        "model = 'lcoal/m'\n\
         providers.local = { base_url = 'http://127.0.0.1:1', api_key_env = 'LOCAL_KEY' }\n\
         agents.gone.command = ['no-such-program']\n\
         tools.lost = { description = 'T', command = ['no-such-tool'] }\n\
         tools.near = { description = 'T', command = ['touch', 'ran'] }\n\
         agents.here.command = ['touch', 'ran']",
    );
    machine.write("work/.claude/agents/open.md", "---\nname: open\n");
    machine.homing(&["trust"]).exits(0);

    let report = machine.homing(&["check", "--json"]).exits(1).json();
    assert_eq!(report["problems"].as_array().unwrap().len(), 5, "{report}");
    (machine.homing(&["check"]).exits(1))
        .says("homing.toml:1:9: model: ")
        .says("LOCAL_KEY")
        .says("no-such-program")
        .says("no-such-tool")
        .says("open.md: skipped");
    assert!(!machine.path("work/ran").exists());
}

#[test]
fn each_workspace_has_a_store_of_its_own_unless_one_is_named() {
    let machine = Machine::new();
    machine.write("other/work/file", "");
    let store = |env: &[_], args: &[_]| {
        let stdout = machine.homing_with(env, args).exits(0).stdout;
        stdout.lines().find_map(|line| line.strip_prefix("store")).unwrap().trim().to_owned()
    };
    let own = store(&[], &["check"]);
    assert!(own.contains("home/.local/state/homing/stores/work-"));
    assert_eq!(store(&[("XDG_STATE_HOME", "relative")], &["check", "-C", "../work/."]), own);
    assert_ne!(store(&[], &["-C", "../other/work", "check"]), own);
    assert!(store(&[("HOMING_STORE", "../a")], &["check"]).ends_with("work/../a"));
    assert!(store(&[("HOMING_STORE", "../a")], &["check", "--store", "../b"]).ends_with("/../b"));
}

#[test]
fn execute_runs_one_tool_in_a_session_of_its_own_once_it_is_trusted() {
    let machine = Machine::with_config(
        "[tool_sessions.s]\n\
         start.command = ['sh', '-c', 'echo start >> log; echo ready; exec sleep 600']\n\
         stop.command = ['sh', '-c', 'echo stop >> log']\n\
         [tools]\n\
         greet = { description = 'T', command = ['echo', 'hello', '{who}'], session = 's' }\n\
         fail = { description = 'T', command = ['false'] }",
    );
    let greet = ["check", "--execute", "greet", "--arguments", r#"{"who": "you"}"#];
    machine.homing(&greet).exits(2).says("need your trust");
    assert!(!machine.path("work/log").exists());

    machine.homing(&["trust"]).exits(0);
    assert_eq!(machine.homing(&greet).exits(0).stdout, "hello you\n");
    assert_eq!(machine.text("work/log"), "start\nstop\n");
    assert_eq!(
        machine.homing(&["check", "--execute", "fail", "--json"]).exits(1).json()["ok"],
        false
    );
    machine.homing(&["check", "--execute", "gret"]).exits(1).says("gret");
    machine.homing(&["check", "--execute", "greet", "--arguments", "[]"]).exits(2);
}

#[test]
fn mcp_servers_are_started_only_when_asked() {
    let machine = Machine::new();
    machine.write(
        "work/.mcp.json",
        r#"{"mcpServers": {"mute": {"command": "touch", "args": ["ran"]}}}"#,
    );
    machine.homing(&["trust"]).exits(0);
    machine.homing(&["check"]).exits(0);
    assert!(!machine.path("work/ran").exists());
    machine.homing(&["check", "--mcp"]).exits(1).says("mute");
    assert!(machine.path("work/ran").exists());
}

#[test]
fn what_was_loaded_is_listed_and_so_is_what_is_not_used() {
    let machine = Machine::new();
    let skill = "---\ndescription: Ships\nallowed-tools: Bash\ncontext: fork\n---\nShip it.";
    let settings = r#"{"hooks": {"Stop": []}, "enabledPlugins": {"a@b": true}, "model": "opus"}"#;
    (machine.write("work/AGENTS.md", "See @GEMINI.md").write("work/GEMINI.md", "More."))
        .write("work/CLAUDE.md", "A copy.")
        .write("work/.claude/skills/ship/SKILL.md", skill)
        .write("work/.claude/agents/scout.md", "---\ndescription: Looks\n---\n")
        .write("work/.claude/commands/fix.md", "Fix it.")
        .write("work/.claude/settings.json", settings)
        .write("home/.claude/CLAUDE.md", "Mine.")
        .write("work/.mcp.json", r#"{"mcpServers": {"logs": {"command": "true"}}}"#);
    machine.homing(&["trust"]).exits(0);

    let report = machine.homing(&["check", "--json"]).exits(0).json();
    let ends = |value: &serde_json::Value, end| value.as_str().unwrap().ends_with(end);
    assert!(ends(&report["instructions"][1]["source"], "work/GEMINI.md"));
    assert!(ends(&report["instructions"][1]["imported_by"], "work/AGENTS.md"));
    assert!(ends(&report["agent_files"][0], "scout.md"));
    assert_eq!(report["skills"][0]["name"], "ship");
    assert_eq!(report["mcp_servers"][0], "logs");
    assert_eq!(report["unused"].as_array().unwrap().len(), 8, "{report}");
    (machine.homing(&["check"]).exits(0))
        .says("Instructions:\n  AGENTS.md (14 bytes)\n  GEMINI.md (5 bytes; imported by AGENTS.md)")
        .says("Skills:\n  ship (.claude/skills/ship/SKILL.md)")
        .says("Agent files:\n  .claude/agents/scout.md")
        .says("MCP servers:\n  logs")
        .says("CLAUDE.md: AGENTS.md is read instead")
        .says("SKILL.md: `allowed-tools` grants nothing")
        .says("SKILL.md: the key `context` is ignored")
        .says(".claude/settings.json: its hooks are not run")
        .says(".claude/settings.json: its plugins are not loaded")
        .says(".claude/settings.json: these settings are ignored: `model`")
        .says(".claude/commands: commands are not offered")
        .says("home/.claude/CLAUDE.md: instructions are read from the repository alone");
}
