//! Every hint is a command that does the right thing.

use homing_testkit::{MockModel, Reply, json};

use crate::support::Machine;

/// With this, each of `spender`'s replies costs ten cents.
const PRICE: &str = "price = { input = 100, output = 100 }\n";

fn spend() -> Reply {
    Reply::call("list_agents", json!({})).usage(900, 100)
}

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

/// The arguments of each command that a text advises.
fn advised(text: &str) -> Vec<Vec<&str>> {
    text.split("`homing ").skip(1).map(|rest| words(rest.split('`').next().unwrap())).collect()
}

/// Answers only once it has been told to continue.
fn slow() -> MockModel {
    MockModel::start(|request| match request.news().contains("continue") {
        true => Reply::text("done"),
        false => Reply::silence(),
    })
}

#[test]
fn a_tree_that_timed_out_is_given_longer_and_then_a_message() {
    let mock = slow();
    let machine = Machine::with_model(&mock, "");
    let ended = machine.homing(&words("run t --id p --timeout 50ms")).exits(1);
    let commands = advised(&ended.stderr);
    assert_eq!(commands, [words("resume p --timeout 1m"), words("send p continue --wait")]);
    let refused = machine.homing(&words("resume p --retry-failed")).exits(2);
    assert_eq!(advised(&refused.stderr), commands);

    let stored = machine.homing(&commands[0]).exits(1).says("The new limit is stored");
    assert_eq!(advised(&stored.stderr), commands[1..]);
    assert_eq!(machine.homing(&commands[1]).exits(0).stdout, "done\n");
}

#[test]
fn a_list_that_timed_out_is_told_to_run_again_for_longer() {
    let mock = slow();
    let machine = Machine::with_model(&mock, "");
    let each = machine.homing_reading("a", &words("each --task t{} --id p --timeout 50ms"));
    each.exits(1).says("with `--timeout 1m`");
    let resumed = machine.homing(&words("resume p")).exits(1);
    resumed.says("the same `each` command again, with `--timeout 1m`").omits("homing send");
}

#[test]
fn a_cancelled_tree_is_continued_with_a_message() {
    let mock = slow();
    let machine = Machine::with_model(&mock, "");
    let run = machine.start(&words("run t --id p"));
    mock.wait_for(|request| request.turn() == 0);
    machine.homing(&words("cancel p")).exits(0);
    let ended = run.wait().exits(1);
    let refused = machine.homing(&words("resume p --retry-failed")).exits(2);
    assert_eq!(advised(&refused.stderr), advised(&ended.stderr));
    assert_eq!(machine.homing(&advised(&ended.stderr)[0]).exits(0).stdout, "done\n");
}

#[test]
fn both_caps_are_raised_if_both_are_spent_and_a_timeout_is_said_to_run_on() {
    let cases = [
        ("", "run t --id p --max-tokens 1000 --max-cost 0.05 --timeout 10h"),
        ("[limits]\nmax_tokens = 1000\nmax_cost_usd = 0.05\ntimeout = '10h'", "run t --id p"),
    ];
    for (config, start) in cases {
        let mock = MockModel::replying([spend()]);
        let machine = Machine::with_model(&mock, &format!("{PRICE}{config}"));
        let paused = machine.homing(&words(start)).exits(3).says("timeout runs on");
        let tree = machine.homing(&words("tree p")).exits(0).says("timeout runs on");
        let commands = advised(&paused.stderr);
        assert_eq!(commands, [words("resume p --max-tokens 2000 --max-cost 0.20")]);
        assert_eq!(advised(&tree.stderr), commands);
        machine.homing(&commands[0]).exits(3);
        assert_eq!(mock.requests().len(), 2);
    }
}

#[test]
fn a_cause_that_pauses_many_items_is_said_once_and_listed_whole() {
    let mock = MockModel::replying([spend()]);
    let machine = Machine::with_model(&mock, PRICE);
    let each = words("each --task t{} --id p --max-cost 0.05");
    let paused = machine.homing_reading("a\nb\nc\nd\n", &each).exits(3).omits("timeout");
    let paused = paused.says("and 3 more are paused");
    assert_eq!(format!("{}{}", paused.stdout, paused.stderr).matches("has spent").count(), 1);
    // Once as it happens, and once with the advice.
    let again = machine.homing(&words("resume p")).exits(3);
    assert_eq!(again.stderr.matches("has spent").count(), 2, "{}", again.stderr);
    machine.homing(&["ls"]).exits(0).says("and resume]");
}

#[cfg(feature = "server")]
mod served {
    use homing_testkit::Api;

    use super::*;
    use crate::service::{Editor, Served};

    /// A tree that has spent 1,000 tokens, whose provider is only in `own.toml`.
    fn paused_under_its_own_config(mock: &MockModel) -> Machine {
        let machine = Machine::new();
        machine.write("work/own.toml", mock.config(Api::Chat));
        machine.homing(&words("--config own.toml run t --id p --max-tokens 1000")).exits(3);
        machine
    }

    #[test]
    fn a_server_with_another_config_leaves_a_tree_to_the_command_that_continues_it() {
        let mock = MockModel::replying([spend()]);
        let machine = paused_under_its_own_config(&mock);
        let served = Served::with(&machine, &[]);
        for (calls, detach) in [(2, ""), (3, " --detach"), (4, ""), (5, " --detach")] {
            let resume = format!("--config own.toml resume p --max-tokens {calls}000{detach}");
            machine.homing(&words(&resume)).exits(if detach.is_empty() { 3 } else { 0 });
            let job = served.get("/v1/jobs/p?wait_seconds=30");
            assert_eq!(mock.requests().len(), calls, "{job}");
        }
    }

    #[test]
    fn it_runs_the_tree_if_it_is_asked_or_nobody_else_does_and_says_that_its_config_differs() {
        let mock = MockModel::replying([spend()]);
        let machine = paused_under_its_own_config(&mock);
        let served = Served::with(&machine, &[]);
        let reason = || served.get("/v1/jobs/p?wait_seconds=60")["blocked_reason"].to_string();
        served.post("/v1/sessions/p/resume", json!({"max_tokens": 2000}));
        assert!(reason().contains("another config than the tree's"), "{}", reason());
        let tree = machine.homing(&words("tree p")).exits(0);
        machine.homing(&advised(&tree.stderr)[0]).exits(3).says("spent 2000 tokens");

        // This leaves a tree with work, and no process for it.
        machine.homing(&words("cancel p")).exits(0);
        machine.homing(&words("resume p --max-tokens 3000")).exits(1);
        machine.homing(&words("send p more")).exits(0);
        machine.wait_until("p", "paused");
        assert!(reason().contains("own.toml"), "{}", reason());
    }

    #[test]
    fn the_next_step_over_mcp_names_the_config() {
        let mock = MockModel::replying([spend()]);
        let machine = paused_under_its_own_config(&mock);
        let mut editor = Editor::open(&machine);
        let run = editor.tool("check_run", json!({"id": "p"}));
        machine.homing(&advised(run["next_step"].as_str().unwrap())[0]).exits(0);
        editor.tool("check_run", json!({"id": "p", "wait_seconds": 45}));
        assert_eq!(mock.requests().len(), 2);
    }

    #[test]
    fn a_blocked_list_shows_why_its_children_are_paused() {
        let mock = MockModel::replying([spend()]);
        let machine = Machine::with_model(&mock, "");
        machine.homing_reading("a\nb", &words("each --task t{} --id p --max-tokens 1")).exits(3);
        let job = Served::with(&machine, &[]).get("/v1/jobs/p");
        assert_eq!(job["reason"], "for 2 children");
        assert!(job["blocked_reason"].as_str().unwrap().contains("max_tokens"), "{job}");
    }

    #[test]
    fn a_call_of_an_external_tool_names_the_route_for_its_result() {
        let mock = MockModel::replying([Reply::call("ask", json!({})), Reply::text("done")]);
        let machine = Machine::with_model(&mock, "");
        let served = Served::with(&machine, &[]);
        let tool = json!({"name": "ask", "description": "Asks", "parameters": {"type": "object"}});
        served.post("/v1/jobs", json!({"id": "h", "task": "t", "external_tools": [tool]}));
        let route = "`POST /v1/sessions/h/result`";
        for (command, code) in [("resume h", 3), ("tree h", 0), ("show h", 0), ("send h more", 0)] {
            let ran = machine.homing(&words(command)).exits(code);
            ran.says(route).says("/v1/sessions/h/deny").omits("homing resume");
        }
        let run = Editor::open(&machine).tool("check_run", json!({"id": "h"}));
        assert!(run["next_step"].as_str().unwrap().contains(route), "{run}");
        served.post("/v1/sessions/h/result", json!({"request": 1, "result": "yes"}));
        assert_eq!(served.finished("h")["output"], "done");
    }
}
