use homing_testkit::{Api, Gate, MockModel, Reply, json};

use super::{delegating, spawning, staying_open};
use crate::support::{Machine, eventually};

#[test]
fn a_child_reads_the_workspace_and_its_outcome_comes_home_over_each_api() {
    for api in [Api::Chat, Api::Responses, Api::Anthropic] {
        let mock = MockModel::start(|request| match (request.task.as_str(), request.turn()) {
            ("audit", 0) => delegating(&["reader"]).usage(100, 10),
            ("audit", _) => {
                Reply::text(format!("heard {}", request.heard("swordfish"))).usage(100, 10)
            }
            (_, 0) => Reply::call("glob", json!({"pattern": "**/*.txt"}))
                .and_call("grep", json!({"pattern": "word"}))
                .and_call("read_file", json!({"path": "notes/a.txt"}))
                .usage(100, 10),
            _ => Reply::text(request.results_of("read_file")[0]).usage(100, 10),
        });
        let machine = Machine::with_api(&mock, api, "");
        machine.write("work/notes/a.txt", "the word is swordfish\n");

        let ran = machine.homing(&["run", "audit", "--id", "audit"]).exits(0);
        assert_eq!(ran.stdout, "heard 1\n");
        ran.says("audit.reader: started (worker)").says("audit.reader: completed");
        assert!(
            mock.requests_for("reader")[1]
                .calls()
                .all(|call| call.result.contains("a.txt") || call.name == "read_file")
        );

        let line = machine.homing(&["run", "audit", "--id", "audit", "--json"]).exits(0).json();
        assert_eq!(
            (&line["session"], &line["status"], &line["output"]),
            (&json!("audit"), &json!("completed"), &json!("heard 1"))
        );
        assert_eq!(line["error"], json!(null));
        assert_eq!(
            line["usage"],
            json!({"input_tokens": 400, "cached_tokens": 0, "output_tokens": 40, "cost_usd": null})
        );
        assert_eq!(mock.requests().len(), 4, "the stored result calls no model");
        mock.assert_no_violations();
    }
}

#[test]
fn an_outcome_that_arrives_while_the_run_is_open_needs_no_successor() {
    for flags in [&[][..], &["--orchestration-only"]] {
        let (child, parent) = (Gate::new(), Gate::new());
        let mock = staying_open(&child, &parent);
        let machine = Machine::with_model(&mock, "");
        let run = machine.start(&[&["run", "p", "--id", "p"], flags].concat());
        mock.wait_for(|request| request.task == "p" && request.turn() == 1);
        child.open();
        machine.wait_until("p.c", "completed");
        assert_eq!(machine.session("p")["pending"], 1);
        parent.open();

        assert_eq!(run.wait().exits(0).stdout, "heard 1\n");
        assert_eq!(machine.session("p")["runs"], 1);
        assert!(
            mock.requests_for("p")
                .iter()
                .all(|request| request.offers("shell") == flags.is_empty())
        );
        mock.assert_no_violations();
    }
}

#[test]
fn eighteen_outcomes_and_a_message_during_the_last_model_call_get_one_successor() {
    let (children, parent) = (Gate::new(), Gate::new());
    let gates = (children.clone(), parent.clone());
    let mock = MockModel::start(move |request| match (request.task.as_str(), request.turn()) {
        ("p", 0) => {
            let names: Vec<String> = (0..18).map(|n| format!("c{n}")).collect();
            spawning(&names)
        }
        ("p", 1) => Reply::text("too early").held(&gates.1),
        ("p", _) => Reply::text("all in"),
        (task, _) => Reply::text(format!("[{task}]")).held(&gates.0),
    });
    let machine = Machine::with_model(&mock, "");
    let run = machine.start(&["run", "p", "--id", "p"]);
    mock.wait_for(|request| request.task == "p" && request.turn() == 1);
    children.open();
    machine.homing(&["send", "p", "[user]"]).exits(0);
    eventually("all are pending", || (machine.session("p")["pending"] == 19).then_some(()));
    assert_eq!(machine.session("p")["runs"], 1);
    parent.open();

    assert_eq!(run.wait().exits(0).stdout, "all in\n");
    let last = mock.requests_for("p").pop().unwrap();
    assert!((0..18).all(|n| last.heard(&format!("[c{n}]")) == 1) && last.heard("[user]") == 1);
    assert_eq!((machine.session("p")["runs"].as_u64(), last.turn()), (Some(2), 2));
    assert_eq!(mock.most_in_flight_per_conversation(), 1);
}

#[test]
fn waiting_for_fifty_children_wakes_the_parent_once() {
    let mock = MockModel::start(|request| match (request.task.as_str(), request.turn()) {
        ("p", 0) => {
            let names: Vec<String> = (0..50).map(|n| format!("c{n}")).collect();
            delegating(&names)
        }
        ("p", _) => Reply::text(request.heard("status=\"completed\"").to_string()),
        _ => Reply::text("done"),
    });
    let machine = Machine::with_model(&mock, "");
    assert_eq!(machine.homing(&["run", "p", "--id", "p"]).exits(0).stdout, "50\n");
    assert_eq!(mock.requests_for("p").len(), 2);
    assert!(mock.most_in_flight() <= 16);
}

#[test]
fn an_unrelated_outcome_wakes_a_waiting_parent_and_leaves_its_wait() {
    for until in ["all", "any", "first_error"] {
        let slow = Gate::new();
        let gate = slow.clone();
        let mock = MockModel::start(move |request| match (request.task.as_str(), request.turn()) {
            ("p", 0) => spawning(&["slow", "other"])
                .and_call("wait_agents", json!({"children": ["slow"], "until": until})),
            ("p", _) => {
                Reply::text(format!("{} {}", request.heard("[other]"), request.heard("[slow]")))
            }
            ("slow", _) => Reply::text("[slow]").held(&gate),
            _ => Reply::text("[other]"),
        });
        let machine = Machine::with_model(&mock, "");
        let run = machine.start(&["run", "p", "--id", "p"]);
        mock.wait_for(|request| request.heard("[other]") == 1);
        machine.wait_until("p", "waiting");
        assert!(machine.session("p")["reason"].as_str().unwrap().contains("1 child"));
        slow.open();
        assert_eq!(run.wait().exits(0).stdout, "1 1\n");
        assert_eq!(machine.session("p")["runs"], 3);
    }
}

#[test]
fn a_three_level_tree_finishes_on_one_slot_and_each_outcome_goes_to_its_own_parent() {
    let mock = MockModel::start(|request| match (request.task.as_str(), request.turn()) {
        ("p", 0) => delegating(&["c"]),
        ("c", 0) => spawning(&["g"]),
        ("c", 1) => Reply::text("[interim]"),
        ("c", _) => Reply::text(format!("[c heard {}]", request.heard("[g]"))),
        ("g", _) => Reply::text("[g]"),
        _ => Reply::text(request.new_texts.join("|")),
    });
    let machine = Machine::with_model(&mock, "[limits]\nmax_running = 1");
    let ran = machine.homing(&["run", "p", "--id", "p"]).exits(0);
    assert_eq!(
        ran.stdout,
        "<homing:outcome child=\"c\" status=\"completed\">\n[c heard 1]\n</homing:outcome>\n"
    );
    assert_eq!(
        mock.requests_for("p")[1].results_of("spawn_agent"),
        [r#"{"name":"c","status":"queued"}"#]
    );
    assert_eq!(mock.most_in_flight(), 1);
    let sessions = machine.homing(&["tree", "p", "--json"]).exits(0).json()["sessions"].clone();
    assert_eq!(
        (&sessions[2]["id"], &sessions[2]["parent"], &sessions[2]["agent"]),
        (&json!("p.c.g"), &json!("p.c"), &json!("worker"))
    );
}

#[test]
fn the_command_stays_while_a_grandchild_works_though_everyone_above_it_has_answered() {
    let slow = Gate::new();
    let gate = slow.clone();
    let mock = MockModel::start(move |request| match (request.task.as_str(), request.turn()) {
        ("p", 0) => spawning(&["c"]),
        ("c", 0) => spawning(&["g"]),
        ("g", _) => Reply::text("[g]").held(&gate),
        (_, 1) => Reply::text("too early"),
        ("c", _) => Reply::text(format!("[c heard {}]", request.heard("[g]"))),
        _ => Reply::text(format!("{} {}", request.heard("[c heard 1]"), request.heard("[g]"))),
    });
    let machine = Machine::with_model(&mock, "");
    let mut run = machine.start(&["run", "p", "--id", "p"]);
    machine.wait_until("p", "waiting");
    machine.wait_until("p.c", "waiting");
    assert!(run.is_running());
    slow.open();
    assert_eq!(run.wait().exits(0).stdout, "1 0\n");
    assert_eq!(mock.requests_for("p").len(), 3);
}

#[test]
fn waiting_on_listing_and_cancelling_a_finished_child_do_not_repeat_its_text() {
    let mock = MockModel::start(|request| match (request.task.as_str(), request.turn()) {
        ("p", 0) => delegating(&["c"]),
        ("p", 1) => Reply::call("wait_agents", json!({"children": ["c"]}))
            .and_call("list_agents", json!({}))
            .and_call("cancel_agent", json!({"child": "c"})),
        ("p", _) => Reply::text(request.body().matches("[secret]").count().to_string()),
        _ => Reply::text("[secret]"),
    });
    let machine = Machine::with_model(&mock, "");
    assert_eq!(machine.homing(&["run", "p", "--id", "p"]).exits(0).stdout, "1\n");
    assert!(mock.requests_for("p")[2].last_calls().iter().all(|call| !call.is_error));
    assert_eq!(machine.session("p.c")["status"], "completed");
}

#[test]
fn a_wait_that_times_out_gives_a_notice_and_the_child_still_reports() {
    let slow = Gate::new();
    let gate = slow.clone();
    let mock = MockModel::start(move |request| match (request.task.as_str(), request.turn()) {
        ("p", 0) => spawning(&["c"]).and_call("wait_agents", json!({"timeout_seconds": 0.05})),
        ("p", _) => Reply::text(format!("{} {}", request.heard("timed out"), request.heard("[c]"))),
        _ => Reply::text("[c]").held(&gate),
    });
    let machine = Machine::with_model(&mock, "");
    let run = machine.start(&["run", "p"]);
    mock.wait_for(|request| request.heard("timed out") == 1);
    slow.open();
    assert_eq!(run.wait().exits(0).stdout, "1 1\n");
}

#[test]
fn a_question_reaches_the_parent_and_its_reply_the_child() {
    let mock = MockModel::start(|request| match (request.task.as_str(), request.turn()) {
        ("p", 0) => delegating(&["c"]),
        ("p", 1) => Reply::call("send_message", json!({"to": "c", "text": "blue"}))
            .and_call("wait_agents", json!({})),
        ("p", _) => Reply::text(request.heard("it is blue").to_string()),
        (_, 0) => Reply::call("ask_parent", json!({"question": "which colour?"})),
        _ => Reply::text(if request.heard("blue") == 1 { "it is blue" } else { "no idea" }),
    });
    assert_eq!(Machine::with_model(&mock, "").homing(&["run", "p"]).exits(0).stdout, "1\n");
    assert_eq!(mock.requests_for("p")[1].heard("<homing:question from=\"c\">\nwhich colour?"), 1);
    mock.assert_no_violations();
}

#[test]
fn a_parent_and_child_that_answer_every_message_stop_at_the_turn_limit() {
    let mock = MockModel::start(|request| match (request.task.as_str(), request.turn()) {
        ("p", 0) => delegating(&["c"]),
        ("p", _) => Reply::call("send_message", json!({"to": "c", "text": "thanks"}))
            .and_call("wait_agents", json!({})),
        _ => Reply::text("you are welcome"),
    });
    let machine = Machine::with_model(&mock, "[limits]\nmax_turns = 6");
    machine.homing(&["run", "p"]).exits(1).says("max_turns");
    assert_eq!((mock.requests_for("p").len(), mock.requests_for("c").len()), (6, 6));
}

#[test]
fn a_refused_request_is_a_failed_outcome_with_its_cause() {
    let mock = MockModel::start(|request| match (request.task.as_str(), request.turn()) {
        ("p", 0) => delegating(&["c"]),
        ("p", _) => Reply::text(request.news()),
        _ => Reply::error(400, "that is against policy"),
    });
    let machine = Machine::with_model(&mock, "");
    let answer = machine.homing(&["run", "p"]).exits(0).stdout;
    assert!(answer.contains("status=\"failed\"") && answer.contains("against policy"), "{answer}");

    let line = machine.homing(&["run", "c", "--json"]).exits(1).json();
    assert_eq!((&line["status"], &line["output"]), (&json!("failed"), &json!(null)));
    assert!(line["error"].as_str().unwrap().contains("against policy"));
}

#[test]
fn an_outage_fails_nobody_even_across_a_restart() {
    let mock = MockModel::replying([Reply::error(503, "overloaded").retry_after(1)]);
    let machine = Machine::with_model(&mock, "");
    let run = machine.start(&["run", "p", "--id", "p"]);
    let waiting =
        eventually("it waits", || Some(machine.session("p")).filter(|s| s["status"] == "waiting"));
    assert!(waiting["reason"].as_str().unwrap().contains("overloaded"));
    run.kill();
    mock.rescript(|_| Reply::text("back"));
    assert_eq!(machine.homing(&["resume"]).exits(0).stdout, "back\n");
}

#[test]
fn children_caught_in_an_outage_report_no_failure_and_finish_after_a_restart() {
    let over = Gate::new();
    let switch = over.clone();
    let mock = MockModel::start(move |request| match (request.task.as_str(), request.turn()) {
        ("p", 0) => delegating(&["a", "b"]),
        ("p", _) => Reply::text(request.heard("status=\"completed\"").to_string()),
        _ if switch.is_open() => Reply::text("back"),
        _ => Reply::error(503, "overloaded").retry_after(1),
    });
    let machine = Machine::with_model(&mock, "[limits]\nmax_retries = 1000");
    let run = machine.start(&["run", "p", "--id", "p"]);
    ["p.a", "p.b"].iter().for_each(|id| machine.wait_until(id, "waiting"));
    run.kill();
    assert_eq!(machine.inbox("p").len(), 1);
    over.open();
    assert_eq!(machine.homing(&["resume"]).exits(0).stdout, "2\n");
}
