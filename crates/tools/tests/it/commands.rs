use homing_agent::tool::{Access, Toolbox};
use homing_tools::{Config, expand_env};
use serde_json::json;

use crate::support::{World, has, scope};

#[tokio::test]
async fn plain_arguments_reach_argv_and_stdin_and_no_shell() {
    let world = World::new(
        r#"[tools.show]
        description = "Shows"
        command = ["sh", "-c", 'printf "<%s>" "$@" "${0}"; cat', "sh", "{word}", "{{word}}"]
        stdin = "in:{text}"
        read_only = true"#,
    );
    let tool = world.tools.tools().await.pop().unwrap();
    assert_eq!(
        (tool.access, &tool.spec.parameters["required"]),
        (Access::Read, &json!(["text", "word"]))
    );
    let agent = world.agent().await;
    let output = agent.ok("show", json!({"word": "$(touch a); b {text}", "text": "é"})).await;
    assert_eq!(output, "<$(touch a); b {text}><{word}><sh>in:é");
    agent.fails("show", json!({"word": "a"}), "\"text\" is a required").await;
    agent.fails("show", json!({"word": 1, "text": ""}), "/word").await;
    agent.fails("show", json!({"word": "--force", "text": ""}), "would be an option").await;
}

#[tokio::test]
async fn an_argument_in_the_script_of_a_shell_stays_data() {
    let world = World::new(
        r#"[tools.show]
        description = "Shows"
        command = ["bash", "-c", "printf '<%s>' {word} '{word}' \"{more}\" {{word}} $(( {n} + 1 ))"]
        parameters.properties = { word = {}, more = {}, n = {} }
        [tools.run]
        description = "Runs"
        command = ["sh", "-c", "{code}"]"#,
    );
    let agent = world.agent().await;
    let word = "-$(echo ran); ' \" *";
    let output = agent.ok("show", json!({"word": word, "n": 2})).await;
    assert_eq!(output, format!("<{word}><{word}><><{{word}}><3>"));
    agent.fails("show", json!({"n": "a[$(echo ran)]"}), "{n} is in shell arithmetic").await;
    assert_eq!(agent.ok("run", json!({"code": "echo a; echo b"})).await, "a\nb\n");
}

#[tokio::test]
async fn absent_arguments_are_left_out_and_lists_are_spread() {
    let world = World::new(
        r#"[tools.show]
        description = "Shows"
        command = ["echo", "--n={n}", "--", "{files}"]
        parameters.properties = { n = { type = "integer" }, files = { type = "array" } }"#,
    );
    let agent = world.agent().await;
    assert_eq!(agent.ok("show", json!({"files": ["a", "-b"]})).await, "-- a -b\n");
    assert_eq!(agent.ok("show", json!({"n": 2})).await, "--n=2 --\n");
}

#[tokio::test]
async fn the_json_protocol_tells_results_from_errors() {
    let world = World::new(
        "[tools.mirror]\ndescription = ''\ncommand = ['cat']\nprotocol = 'json'\nparameters = {}",
    );
    let agent = world.agent().await;
    assert_eq!(agent.ok("mirror", json!({"output": "text"})).await, "text");
    assert_eq!(agent.ok("mirror", json!({"output": [1]})).await, "[1]");
    assert_eq!(agent.call(1, "mirror", json!({"error": "no"})).await.unwrap_err(), "no");
    agent.fails("mirror", json!({"other": 1}), "expected a JSON object with `output`").await;
}

#[tokio::test]
async fn closing_gives_the_hashes_of_scripts_as_they_ran() {
    let config = "[tools.t]\ndescription = ''\ncommand = ['true']\nscripts = ['./t.py']";
    let world = World::new(config);
    world.write("t.py", "abc");
    world.agent().await.ok("t", json!({})).await;
    let hashes =
        json!({"t.py": "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"});
    assert_eq!(json!(world.tools.script_hashes(["t", "shell"]).unwrap()), hashes);
    world.write("t.py", "changed");
    assert_eq!(world.reopen(config).close(&scope("root")).await.details["scripts"], hashes);
}

#[test]
fn mistakes_in_the_config_come_with_their_place() {
    let tool =
        |rest: &str| format!("[tools.t]\ndescription = ''\ncommand = ['true', '{{a}}']\n{rest}");
    for (text, at, message) in [
        (tool("session = 'browsr'"), "'browsr'", "no tool session browsr"),
        (tool("parameters = { type = 'array' }"), "{ type = 'array' }", "of an object"),
        (tool("parameters = { required = 1 }"), "{ required = 1 }", "not a valid JSON Schema"),
        (tool("parameters = {}"), "{}", "{a} is not among"),
        ("tools.shell = { description = '', command = ['a'] }".into(), "['a']", "Homing's own"),
        ("tool_sessions.s.start.command = []".into(), "[]", "give the program"),
    ] {
        let problems = toml::from_str::<Config>(&text).unwrap().validate();
        assert_eq!(&text[problems[0].span.clone()], at);
        has(&problems[0].message, message);
    }
    let unknown = "[tool_sessions.s]\nstart = { command = ['a'], retries = 1 }";
    let error = toml::from_str::<Config>(unknown).unwrap_err().to_string();
    assert!(error.contains("line 2") && error.contains("retries"), "{error}");
}

#[test]
fn checking_names_what_is_missing_and_runs_nothing() {
    let text = "tools.a = { description = '', command = ['touch', 'ran'], scripts = ['a.py'] }
        tool_sessions.s.start.command = ['no-such-program']";
    let world = World::new(text);
    let problems = toml::from_str::<Config>(text).unwrap().check(&world.path(""));
    let [program, script] = &problems[..] else { panic!("{problems:?}") };
    has(&program.to_string(), "tool_sessions.s.start.command: the program no-such-program");
    has(&script.to_string(), "tools.a.scripts: the script a.py is missing");
    assert!(!world.path("ran").exists() && !world.top.join("state").exists());
}

#[test]
fn variables_are_expanded_with_defaults() {
    let expanded = expand_env("${CARGO_PKG_NAME}/${HOMING_UNSET:-a b}/$PLAIN/${").unwrap();
    assert_eq!(expanded, "homing-tools/a b/$PLAIN/${");
    has(&expand_env("${HOMING_UNSET}").unwrap_err().to_string(), "HOMING_UNSET is not set");
}
