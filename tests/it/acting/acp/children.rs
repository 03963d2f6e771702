//! An ACP agent as a root, as a child and as the agent of a list.

use homing_testkit::{AcpAgent, Gate, MockModel, Reply, json};

use super::{RUN, TASK, making, run_with, shell, spawn, write};
use crate::support::Machine;

#[test]
fn its_text_calls_and_usage_are_stored_and_a_follow_up_continues_its_session() {
    for agent in AcpAgent::KNOWN {
        let mock = MockModel::replying([
            Reply::text("Looking.")
                .and_call("shell", json!({"command": "expr 6 \\* 7"}))
                .usage(900, 100),
            Reply::text("Painted.").usage(1900, 100),
            Reply::text("Twice.").usage(2900, 100),
        ]);
        let machine = Machine::with_coder(agent, &mock, "prompt = 'You are a painter.'");
        let outcome = machine.homing(&run_with(&["--allow", "shell", "--json"])).exits(0).json();
        assert_eq!(outcome["output"], "Painted.");
        machine.homing(&["show", "t"]).says("Looking.").says("expr 6").says("42").omits("Warning");
        machine.assert_no_process();

        let usage = &outcome["usage"];
        let tokens =
            usage["input_tokens"].as_u64().unwrap() + usage["output_tokens"].as_u64().unwrap();
        // opencode reports the last call of a turn alone.
        assert_eq!(tokens, if agent == AcpAgent::Opencode { 2000 } else { 3000 });

        let again = machine.homing(&["send", "t", "Once more", "--wait", "--json"]).exits(0).json();
        assert_eq!(again["output"], "Twice.");
        let last = mock.requests().pop().unwrap();
        assert_eq!([TASK, "You are a painter.", "Once more"].map(|it| last.heard(it)), [1; 3]);
        assert!(!last.offers("subagent"));
        let cents =
            machine.session("t")["usage"]["cost_usd"].as_f64().map(|usd| (usd * 100.0).round());
        assert_eq!(cents, (agent != AcpAgent::Codex).then_some(6.0));
        mock.assert_no_violations();
    }
}

#[test]
fn a_message_in_mid_turn_is_its_next_prompt() {
    let gate = Gate::new();
    let mock = MockModel::replying([Reply::text("Red.").held(&gate), Reply::text("Blue.")]);
    let machine = Machine::with_coder(AcpAgent::Claude, &mock, "");
    let run = machine.start(&RUN);
    mock.wait_for_in_flight(1);
    machine.homing(&["send", "t", "Make it blue"]).exits(0);
    gate.open();
    assert_eq!(run.wait().exits(0).stdout, "Blue.\n");
    assert_eq!(mock.requests()[1].heard("Make it blue"), 1);
    assert_eq!((mock.requests().len(), mock.most_in_flight()), (2, 1));
}

#[test]
fn a_model_hears_from_a_child_that_worked_in_a_worktree() {
    let coding = making(vec![write("shed.txt", "red\n")]);
    let mock = MockModel::start(|request| match request.turn() {
        0 => spawn("coder", "c").and_call("wait_agents", json!({})),
        _ => Reply::text(request.news()),
    });
    let coder = AcpAgent::Codex.config("coder", &coding);
    let machine = Machine::with_model(&mock, &format!("{coder}isolation = 'worktree'"));
    machine.commit();
    machine.homing(&["run", "go", "--id", "t", "--allow", "write"]).exits(0).says("Heard: written");
    let shown = machine.homing(&["show", "t.c", "--json"]).json();
    let branch = shown["outcome"]["details"]["branch"].as_str().unwrap();
    assert_eq!(machine.git(&["show", &format!("{branch}:shed.txt")]), "red\n");
    assert!(!machine.path("work/shed.txt").exists());
}

#[test]
fn no_more_processes_run_than_the_bound_whatever_a_list_asks_for() {
    let gate = Gate::new();
    let mock = MockModel::replying([Reply::text("Done.").held(&gate)]);
    let machine = Machine::with_coder(AcpAgent::Opencode, &mock, "[acp]\nmax_running = 2");
    let list =
        machine.start_reading("a\nb\nc\nd\ne\n", &["each", "--agent", "coder", "--jobs", "5"]);
    mock.wait_for_in_flight(2);
    assert_eq!(machine.logged("start"), 2);
    gate.open();
    list.wait().exits(0);
    assert_eq!((mock.requests().len(), mock.most_in_flight()), (5, 2));
    machine.assert_no_process();
}

#[test]
fn a_failed_check_goes_back_to_it() {
    let mock =
        MockModel::replying([Reply::text("Done."), write("shed", ""), Reply::text("Mended.")]);
    let machine = Machine::with_coder(AcpAgent::Claude, &mock, "");
    let each = ["each", "--agent", "coder", "--allow", "write", "--verify", "test -e shed"];
    machine.homing_reading(TASK, &each).exits(0).says("Mended.");
    assert_eq!(mock.requests()[1].heard("The check of your work failed"), 1);
}

#[test]
fn it_hands_in_a_report() {
    let report = json!({"outcome": "done", "summary": "It is red."});
    let mock = MockModel::replying([Reply::call("submit_report", &report), Reply::text("Bye.")]);
    let machine = Machine::with_coder(AcpAgent::Codex, &mock, "report = true");
    assert_eq!(machine.homing(&RUN).exits(0).json(), report);
}

#[test]
fn a_spent_budget_stops_it_in_mid_turn_and_it_goes_on_under_a_higher_one() {
    let mock = making(vec![shell("echo ran >> log").usage(900, 100); 6]);
    let machine = Machine::with_coder(AcpAgent::Codex, &mock, "");
    machine.homing(&run_with(&["--allow", "shell", "--max-tokens", "500"])).exits(3);
    assert_eq!(machine.text("work/log"), "ran\n");
    machine.assert_no_process();
    machine.homing(&["resume", "t", "--max-tokens", "100000"]).exits(0);
    assert_eq!(mock.requests().pop().unwrap().heard(TASK), 1);
}

#[test]
fn a_dollar_cap_holds_between_turns_and_refuses_an_agent_that_reports_no_cost() {
    let mock = MockModel::replying([Reply::text("Done.").usage(99_000, 1000)]);
    let capped = run_with(&["--max-cost", "0.5"]);
    let machine = Machine::with_coder(AcpAgent::Codex, &mock, "");
    machine.homing(&capped).exits(1).says("Codex reports no cost");
    assert_eq!(mock.requests().len(), 0);

    let machine = Machine::with_coder(AcpAgent::Claude, &mock, "");
    let each = ["each", "--agent", "coder", "--max-cost", "0.5", "--verify", "false"];
    machine.homing_reading(TASK, &each).exits(3).says("--max-cost");
    assert_eq!(mock.requests().len(), 1);
}

#[test]
fn each_of_its_calls_counts_toward_max_turns() {
    let mock = MockModel::replying([shell("echo ran >> log")]);
    let machine = Machine::with_coder(AcpAgent::Claude, &mock, "max_turns = 3");
    machine.homing(&run_with(&["--allow", "shell"])).exits(1).says("turns");
    assert_eq!(machine.text("work/log").lines().count(), 3);
    machine.assert_no_process();
}
