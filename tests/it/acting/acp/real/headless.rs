//! `claude -p` and `codex exec`, with the flags that the manual gives them.

use std::io::Write;
use std::process::{Command, Stdio};

use homing_testkit::{Reply, json};

use super::agent::Agent;
use super::{installed, model, ran_isolated};
use crate::acting::acp::{RUN, TASK};
use crate::support::{Machine, Started, USER_CONFIG, eventually};

fn program(agent: Agent) -> String {
    let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
    let path = match agent {
        Agent::Claude => format!("@anthropic-ai/claude-agent-sdk-linux-{arch}/claude"),
        _ => ".bin/codex".to_owned(),
    };
    installed(&path).display().to_string()
}

#[test]
#[ignore = "needs the agents in HOMING_TEST_AGENTS"]
fn as_command_agents_they_edit() {
    if ran_isolated() {
        return;
    }
    for (agent, [verb, flag, value]) in [
        (Agent::Claude, ["-p", "--permission-mode", "acceptEdits"]),
        (Agent::Codex, ["exec", "--sandbox", "workspace-write"]),
    ] {
        let mock = model(move |request| match request.calls().count() {
            0 => agent.write("shed"),
            _ => Reply::text("Painted."),
        });
        let machine = Machine::new();
        let command = json!([program(agent), verb, flag, value]);
        let env = agent.set_up(&machine, &mock);
        machine.write(USER_CONFIG, format!("[agents.coder]\ncommand = {command}\n{env}")).commit();
        machine.homing(&RUN).exits(0).says("Painted.");
        assert_eq!(machine.text("work/shed"), "red\n", "{agent:?}");
    }
}

#[test]
#[ignore = "needs the agents in HOMING_TEST_AGENTS"]
fn they_call_homing_mcp_and_it_uses_the_store_that_they_name() {
    if ran_isolated() {
        return;
    }
    let approve = "mcp_servers.homing.default_tools_approval_mode=\"approve\"";
    for (agent, headless) in [
        (Agent::Claude, &["-p", TASK, "--allowedTools", "mcp__homing"][..]),
        (Agent::Codex, &["exec", "-c", approve, "-c", "mcp_servers.homing.required=true", TASK]),
    ] {
        let mock = model(move |request| match request.calls().count() {
            0 => {
                let job = json!({"task": "Hello", "agent": "echo", "id": "job"});
                Reply::call(&agent.name_for("run_agent"), job)
            }
            _ => Reply::text(request.news()),
        });
        let machine = Machine::with_agents("[agents.echo]\ncommand = ['cat']");
        machine.commit();
        let variables = agent.variables(&machine, &mock);
        let run = |args: &[&str]| {
            let mut command = Command::new(program(agent));
            command.args(args).current_dir(machine.path("work")).stdin(Stdio::null());
            command.env_clear().env("HOME", machine.path("home")).envs(variables.clone());
            Started::new(&mut command).wait().exits(0)
        };
        let store = machine.path("store").display().to_string();
        let homing = env!("CARGO_BIN_EXE_homing");
        run(&["mcp", "add", "homing", "--", homing, "--store", &store, "mcp"]);
        run(headless).says("Hello");
        machine.homing(&["--store", &store, "tree", "job"]).exits(0).says("completed");
    }
}

#[test]
#[ignore = "needs the agents in HOMING_TEST_AGENTS"]
fn the_hook_wakes_an_idle_claude_when_its_job_ends() {
    if ran_isolated() {
        return;
    }
    let agent = Agent::Claude;
    let mock = model(move |request| match request.calls().count() {
        0 => {
            let job =
                json!({"task": "Hello", "agent": "slow", "id": "slow-job", "background": true});
            Reply::call(&agent.name_for("run_agent"), job)
        }
        _ if request.turn() == 1 => Reply::text("It is under way."),
        _ => Reply::text(format!("Woken by: {}", request.news())),
    });
    let machine = Machine::with_agents(
        "[agents.slow]\ncommand = ['sh', '-c', 'until test -e go; do sleep 0.05; done']",
    );
    let homing = env!("CARGO_BIN_EXE_homing");
    let hook = json!({"type": "command", "command": format!("{homing} wait --hook"), "asyncRewake": true, "timeout": 86400});
    machine.write(
        "work/.claude/settings.json",
        json!({"hooks": {"Stop": [{"hooks": [hook]}]}}).to_string(),
    );
    let servers = json!({"mcpServers": {"homing": {"command": homing, "args": ["mcp"]}}});
    // Its input stays open, so it is idle between turns as in an editor.
    let (input, mut typed) = std::io::pipe().unwrap();
    let mut command = Command::new(program(agent));
    command.args(["-p", "--verbose", "--input-format=stream-json", "--output-format=stream-json"]);
    command.args(["--allowedTools=mcp__homing", "--mcp-config", &servers.to_string()]);
    command.current_dir(machine.path("work")).stdin(input);
    command.env_clear().env("HOME", machine.path("home")).envs(agent.variables(&machine, &mock));
    let claude = Started::new(&mut command);
    writeln!(typed, "{}", json!({"type": "user", "message": {"role": "user", "content": TASK}}))
        .unwrap();

    eventually("its turn ends", || claude.stdout().contains(r#""type":"result""#).then_some(()));
    let is_waiting = || machine.processes().iter().any(|it| it.contains("wait\0--hook"));
    eventually("the hook waits", || is_waiting().then_some(()));
    assert!(!claude.stdout().contains("Woken by"));
    machine.write("work/go", "");
    let said =
        eventually("it is woken", || Some(claude.stdout().split_once("Woken by")?.1.to_owned()));
    assert!(said.contains("slow-job"), "{said}");
}
