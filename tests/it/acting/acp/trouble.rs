//! An ACP agent's limits, errors and silences.

use std::time::{SystemTime, UNIX_EPOCH};

use homing_testkit::{AcpAgent, MockModel, Reply};

use super::{RUN, TASK};
use crate::support::{Machine, USER_CONFIG, eventually};

fn first(trouble: Reply) -> MockModel {
    MockModel::replying([trouble, Reply::text("Painted.")])
}

#[test]
fn a_rate_limit_is_waited_out_and_the_prompt_is_not_doubled() {
    for agent in AcpAgent::KNOWN {
        let mock = first(Reply::rate_limited(1));
        let machine = Machine::with_coder(agent, &mock, "");
        assert_eq!(machine.homing(&RUN).exits(0).stdout, "Painted.\n");
        assert_eq!(mock.requests()[1].heard(TASK), 1);
    }
}

#[test]
fn a_usage_limit_waits_for_its_reset_with_no_process() {
    for agent in [AcpAgent::Claude, AcpAgent::Codex] {
        let mock = first(Reply::usage_limit(3600));
        let machine = Machine::with_coder(agent, &mock, "");
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
        let _owner = machine.start(&RUN);
        let until = eventually("it sleeps", || machine.session("t")["sleep"]["until"].as_u64());
        let minutes = (until / 1000 - now) / 60;
        assert!((59..65).contains(&minutes), "{minutes}");
        assert_eq!(machine.count_processes("acp_agent.py"), 0);
    }
}

#[test]
fn a_silent_agent_is_ended_and_told_to_go_on() {
    let mock = first(Reply::usage_limit(3600));
    let machine = Machine::with_coder(AcpAgent::Opencode, &mock, "[acp]\nstall_timeout = '3s'");
    assert_eq!(machine.homing(&RUN).exits(0).stdout, "Painted.\n");
    machine.homing(&["show", "t"]).says("opencode was silent for 3 s");
    assert_eq!(mock.requests()[1].heard(TASK), 1);
}

#[test]
fn a_failed_login_pauses_until_a_resume() {
    for agent in AcpAgent::KNOWN {
        let mock = first(Reply::error(401, "Incorrect API key provided"));
        let machine = Machine::with_coder(agent, &mock, "");
        machine.homing(&RUN).exits(3).says("log in with its own command");
        machine.assert_no_process();
        assert_eq!(machine.homing(&["resume", "t"]).exits(0).stdout, "Painted.\n");
        assert_eq!(mock.requests()[1].heard(TASK), 1);
    }
}

#[test]
fn a_key_that_is_named_after_the_pause_reaches_the_same_program_only() {
    let mock = MockModel::start(|_| Reply::error(401, "Incorrect API key provided"));
    let agent = AcpAgent::Claude.command(&mock).join(" ");
    let config = |shell: &str, env: &str| {
        format!("[agents.coder]\nacp = ['{shell}', '-c', 'echo $KEY > key; exec {agent}']\n{env}")
    };
    let machine = Machine::with_agents(&config("sh", ""));
    machine.homing(&RUN).exits(3).says("name its key in `env`");

    for (shell, key) in [("bash", "\n"), ("sh", "secret\n")] {
        machine.write(USER_CONFIG, config(shell, "env = { KEY = '${MINE}' }"));
        machine.homing_with(&[("MINE", "secret")], &["resume", "t"]).exits(3);
        assert_eq!(machine.text("work/key"), key);
    }
}

#[test]
fn an_error_is_a_failure_even_if_it_comes_as_an_answer() {
    for agent in AcpAgent::KNOWN {
        let mock = first(Reply::error(400, "No such model"));
        let machine = Machine::with_coder(agent, &mock, "");
        let ran = machine.homing(&RUN).exits(1).says("No such model");
        assert_eq!(ran.stdout, "");
    }
}

#[test]
fn an_answer_that_only_speaks_of_errors_is_an_answer() {
    let answer = "The log says API Error: 429, a rate limit.";
    let mock = MockModel::replying([Reply::text(answer)]);
    let machine = Machine::with_coder(AcpAgent::Claude, &mock, "");
    assert_eq!(machine.homing(&RUN).exits(0).stdout.trim_end(), answer);
}
