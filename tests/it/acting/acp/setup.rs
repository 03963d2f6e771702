//! Declaring an ACP agent, and trying it.

use homing_testkit::{AcpAgent, json};

use super::{RUN, making};
use crate::support::Machine;

const CHECK: [&str; 3] = ["check", "--execute", "coder"];

#[test]
fn a_workspace_needs_trust_to_start_one() {
    let mock = making(vec![]);
    let config = AcpAgent::Claude.config("coder", &mock);
    let (_, keys) = config.split_once('\n').unwrap();
    for (path, text) in [("work/homing.toml", &*config), ("work/.homing/agents/coder.toml", keys)] {
        let machine = Machine::new();
        machine.write(path, text).homing(&RUN).exits(2).says("homing trust");
        machine.homing(&CHECK).exits(2).says("homing trust");
        assert_eq!(machine.logged("start"), 0);
        machine.homing(&["trust"]).exits(0);
        machine.homing(&RUN).exits(0);
    }
}

#[test]
fn a_check_starts_it_and_says_what_it_can_do() {
    let mock = making(vec![]);
    let machine = Machine::with_coder(AcpAgent::Codex, &mock, "");
    machine.homing(&CHECK).exits(0).says("(Codex)").says("`read-only`").says("dollar cap");
    machine.assert_no_process();

    let machine = Machine::with_coder(AcpAgent::Forgetful, &mock, "");
    let agent = json!({
        "name": "forgetful", "version": "1.0.0", "known_as": null, "asks_first": false,
        "mode": null, "can_load": false, "reports_cost": null,
    });
    let report = machine.homing(&["check", "--execute", "coder", "--json"]).exits(0).json();
    assert_eq!(report, json!({"ok": true, "agent": agent, "error": null}));
    assert_eq!(mock.requests().len(), 0);
}

#[test]
fn one_behind_a_script_is_known_by_the_name_that_it_gives() {
    let mock = making(vec![super::shell("touch made")]);
    let machine = Machine::with_agents("[agents.coder]\nacp = ['sh', 'start.sh']");
    machine.write("work/start.sh", AcpAgent::Opencode.command(&mock).join(" "));
    machine.homing(&RUN).exits(3);
    assert!(!machine.path("work/made").exists());
}

#[test]
fn a_program_that_is_missing_or_is_no_agent_is_named() {
    for (command, words) in [
        ("['no-such-agent']", "no-such-agent"),
        ("['sh', '-c', 'echo $WORDS >&2; exit 2']\nenv.WORDS = 'Unknown flag'", "Unknown flag"),
    ] {
        let machine = Machine::with_agents(&format!("[agents.coder]\nacp = {command}"));
        machine.homing(&CHECK).exits(1).says(words);
        assert_ne!(machine.homing(&RUN).says(words).code, 0);
    }
}

#[test]
fn a_mistake_in_its_config_is_named() {
    for (config, words) in [
        ("[agents.coder]\nacp = []", "agents.coder.acp"),
        ("[agents.coder]\nacp = ['a']\ncommand = ['b']", "has no `command`"),
        ("[agents.coder]\nacp = ['a']\nrepeatable = true", "repeatable"),
        ("[acp]\nmax_running = 0", "acp.max_running"),
        ("[acp]\nstall_timeout = '0s'", "more than zero"),
    ] {
        Machine::with_agents(config).homing(&["check"]).exits(2).says(words);
    }
    let mock = making(vec![]);
    let machine = Machine::with_coder(AcpAgent::Codex, &mock, "env.CODEX_CONFIG = '{'");
    machine.homing(&CHECK).exits(1).says("CODEX_CONFIG must be a JSON object");
}

#[test]
fn its_tree_is_kept_from_the_first_release() {
    let mock = making(vec![]);
    let machine = Machine::with_coder(AcpAgent::Claude, &mock, "");
    machine.homing(&super::run_with(&["--store", "../store"])).exits(0);
    assert!(machine.text("store/trees/t.jsonl").contains("{\"format\":2}\n"));
}
