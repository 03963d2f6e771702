//! An ACP agent through kills and cancels.

use homing_testkit::{AcpAgent, Gate, MockModel, Reply};

use super::{CUT_OFF, RUN, TASK, making, run_with, shell};
use crate::support::Machine;

const SLEEPER: &str = "echo started >> log; sleep 600";

#[test]
fn after_a_kill_in_a_model_call_it_has_its_prompt_once() {
    for agent in AcpAgent::KNOWN {
        let mock = MockModel::replying([Reply::silence(), Reply::text("Painted.")]);
        let machine = Machine::with_coder(agent, &mock, "");
        let owner = machine.start(&RUN);
        mock.wait_for_in_flight(1);
        owner.kill();
        assert_eq!(machine.homing(&RUN).exits(0).stdout, "Painted.\n");
        let last = mock.requests().pop().unwrap();
        assert_eq!(last.heard(TASK), 1);
        // Claude Code had not stored the prompt, and so was sent it again.
        assert_eq!(last.heard(CUT_OFF), usize::from(agent != AcpAgent::Claude));
        assert_eq!(machine.logged("second process"), 0);
        machine.assert_no_process();
    }
}

#[test]
fn after_a_kill_in_a_command_the_old_processes_end_first_and_it_hears_what_had_started() {
    for agent in AcpAgent::KNOWN {
        let gate = Gate::new();
        let mock = MockModel::start({
            let gate = gate.clone();
            move |request| match request.heard("approved and started") {
                0 => shell(SLEEPER),
                _ => Reply::text("Painted.").held(&gate),
            }
        });
        let machine = Machine::with_coder(agent, &mock, "");
        machine.homing(&RUN).exits(3);
        let owner = machine.start(&["approve", "t", "--wait"]);
        machine.wait_for_lines("work/log", 1);
        owner.kill();
        let owner = machine.start(&RUN);
        let told = mock.wait_for(|request| request.heard("approved and started") == 1);
        assert_eq!((told.heard(TASK), machine.count_processes("sleep 600")), (1, 0));
        gate.open();
        owner.wait().exits(0);
        assert_eq!(machine.text("work/log"), "started\n");
        assert_eq!(machine.logged("second process"), 0);
    }
}

#[test]
fn an_agent_that_cannot_load_fails_with_its_outcome_unknown_and_a_retry_starts_afresh() {
    let mock = MockModel::replying([Reply::silence(), Reply::text("Painted.")]);
    let machine = Machine::with_coder(AcpAgent::Forgetful, &mock, "");
    let owner = machine.start(&RUN);
    assert!(!mock.wait_for(|_| true).offers("spawn_agent"));
    owner.kill();
    machine.homing(&RUN).exits(1).says("outcome unknown");
    assert_eq!(mock.requests().len(), 1);
    machine.homing(&["resume", "t", "--retry-failed"]).exits(0);
    let last = mock.requests().pop().unwrap();
    assert_eq!([TASK, "part of the work may be done"].map(|it| last.heard(it)), [1, 1]);
}

#[test]
fn a_session_that_the_agent_has_lost_is_not_replaced_in_silence() {
    let mock = making(vec![]);
    let machine = Machine::with_coder(AcpAgent::Codex, &mock, "");
    machine.homing(&RUN).exits(0);
    std::fs::remove_dir_all(machine.path("home/.acp-agent")).unwrap();
    machine.homing(&["send", "t", "More", "--wait"]).exits(1).says("cannot load its session");
    assert_eq!(mock.requests().len(), 1);
}

#[test]
fn an_agent_that_dies_is_started_again_but_not_for_ever() {
    let die = shell("kill -9 $PPID");
    let run = run_with(&["--allow", "shell"]);
    let mock = MockModel::replying([die.clone(), Reply::text("Painted.")]);
    let machine = Machine::with_coder(AcpAgent::Codex, &mock, "");
    machine.homing(&run).exits(0);
    assert_eq!([TASK, CUT_OFF].map(|it| mock.requests()[1].heard(it)), [1, 1]);

    let mock = MockModel::replying([die]);
    let machine = Machine::with_coder(AcpAgent::Codex, &mock, "");
    machine.homing(&run).exits(1).says("outcome unknown: 3 times in a row");
}

#[test]
fn a_cancel_leaves_no_process_whether_or_not_the_owner_lives() {
    for owner_lives in [true, false] {
        let mock = making(vec![shell(SLEEPER)]);
        let machine = Machine::with_coder(AcpAgent::Claude, &mock, "");
        let owner = machine.start(&run_with(&["--allow", "shell"]));
        machine.wait_for_lines("work/log", 1);
        let _owner = owner_lives.then_some(owner);
        machine.homing(&["cancel", "t"]).exits(0);
        let left = ["acp_agent.py", "acp-relay", "sleep 600"].map(|it| machine.count_processes(it));
        assert_eq!(left, [0; 3]);
    }
}

#[test]
fn its_timeout_ends_it() {
    let mock = MockModel::replying([Reply::silence()]);
    let machine = Machine::with_coder(AcpAgent::Claude, &mock, "timeout = '1s'");
    assert_eq!(machine.homing(&run_with(&["--json"])).exits(1).json()["status"], "timed_out");
    machine.assert_no_process();
}
