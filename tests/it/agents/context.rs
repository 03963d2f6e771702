use homing_testkit::{Api, Gate, MockModel, Reply, Request, Violation, json};

use super::{RESUME, RUN};
use crate::run::{delegating, spawning};
use crate::support::{Machine, eventually};

fn is_summary(request: &Request) -> bool {
    request.task.starts_with("Summarise")
}

/// Takes twelve turns of 4 KB each, whatever is left of the history.
fn rambling() -> MockModel {
    let mut turns = 0;
    MockModel::start(move |request| {
        if is_summary(request) {
            return Reply::text("the gist");
        }
        turns += 1;
        let reply =
            Reply::reasoning("hm").and_text(format!("mark-{turns}. {}", "word ".repeat(800)));
        if turns > 12 { Reply::text("done") } else { reply.and_call("list_agents", json!({})) }
    })
}

#[test]
fn the_history_is_compacted_before_the_window_fills_or_on_overflow_and_stays_on_disk() {
    for api in Api::ALL {
        for config in ["context_window = 8000", ""] {
            let mock = rambling().with_window(8000);
            let machine = Machine::with_api(&mock, api, config);
            machine.homing(&["run", "keep these words", "--id", "p"]).exits(0).says("done");
            mock.assert_well_formed();
            let overflowed =
                mock.violations().iter().any(|v| matches!(v, Violation::OverWindow(_)));
            assert_eq!(overflowed, config.is_empty(), "{api:?}");
            let last = mock.requests().pop().unwrap();
            assert!(last.task.starts_with("keep these words") && last.heard("the gist") == 1);
            assert!(!last.body().contains("mark-1."));
            (1..=12).fold(machine.homing(&["show", "p"]), |ran, n| ran.says(&format!("mark-{n}.")));
        }
    }
}

#[test]
fn the_providers_token_count_is_remembered_by_the_next_process() {
    let mock = MockModel::start(|request| match request.turn() {
        _ if is_summary(request) => Reply::text("the gist"),
        _ if request.heard("the gist") > 0 => Reply::text("compacted"),
        0 => Reply::call("list_agents", json!({})),
        _ => Reply::text("dense").usage(90_000, 1),
    });
    let machine = Machine::with_model(&mock, "context_window = 100000");
    machine.homing(RUN).exits(0);
    for _ in 0..2 {
        machine.homing(&["send", "p", "more", "--wait"]).exits(0).says("compacted");
    }
    assert_eq!(mock.requests().iter().filter(|request| is_summary(request)).count(), 1);
}

#[test]
fn a_task_that_does_not_fit_fails_rather_than_losing_its_middle() {
    let mock = MockModel::replying([Reply::text("done")]).with_window(4000);
    let ran = Machine::with_model(&mock, "").homing_reading("word ".repeat(9000), &["run", "-"]);
    ran.exits(1).says("the task does not fit");
    assert!(mock.requests().is_empty());
}

#[test]
fn one_result_larger_than_the_window_is_never_sent_whole() {
    let mock = MockModel::start(|request| match request.heard("the gist") {
        _ if is_summary(request) => Reply::text("the gist"),
        0 => Reply::call("read_file", json!({"path": "big"})),
        _ => Reply::text("done"),
    });
    let mock = mock.with_window(5000);
    let machine = Machine::with_model(&mock, "context_window = 5000");
    machine.write("work/big", format!("{}\n", "word ".repeat(20)).repeat(400));
    machine.homing(RUN).exits(0);
    mock.assert_no_violations();
}

#[test]
fn outcomes_arrive_during_and_after_a_compaction_and_live_children_are_remembered() {
    let [during, after, summary] = [(); 3].map(|()| Gate::new());
    let gates = (during.clone(), after.clone(), summary.clone());
    let mock = MockModel::start(move |request| match (request.task.as_str(), request.turn()) {
        ("during", _) => Reply::text("from during").held(&gates.0),
        ("after", _) => Reply::text("from after").held(&gates.1),
        _ if is_summary(request) => Reply::text("the gist").held(&gates.2),
        ("p", 0) => spawning(&["during", "after"]),
        ("p", _) => Reply::call("glob", json!({"pattern": "*"})).usage(90_000, 1),
        _ if request.heard("from after") == 0 => Reply::call("wait_agents", json!({})),
        _ => Reply::text(format!("heard {}", request.heard("from during"))),
    });
    let machine = Machine::with_model(&mock, "context_window = 100000");
    let run = machine.start(RUN);
    mock.wait_for(is_summary);
    during.open();
    machine.wait_until("p.during", "completed");
    summary.open();
    let woken = mock.wait_for(|request| request.heard("the gist") > 0);
    assert!(woken.task.contains(r#""name":"after","status":"running""#), "{}", woken.task);
    after.open();
    run.wait().exits(0).says("heard 1");
    mock.assert_no_violations();
}

#[test]
fn seven_long_outcomes_keep_to_the_budgets_and_every_byte_can_be_paged() {
    const NAMES: [&str; 7] = ["a", "b", "c", "d", "e", "f", "g"];
    let text = |name: &str| (0..3500).map(|n| format!("{name}é{n:06} ")).collect::<String>() + ".";
    let mock = MockModel::start(move |request| {
        let page = request.results_of("read_result").pop();
        let next = page.map(|page| page.split_once("next offset is ").map(|(_, rest)| rest));
        match (request.task.as_str(), request.turn(), next) {
            ("p", 0, _) => delegating(&NAMES),
            ("p", _, None) => Reply::call("read_result", json!({"child": "g"})),
            ("p", _, Some(Some(rest))) => {
                let offset: usize = rest.split(']').next().unwrap().parse().unwrap();
                Reply::call("read_result", json!({"child": "g", "offset": offset}))
            }
            ("p", ..) => Reply::text("done"),
            (name, ..) => Reply::text(text(name)),
        }
    });
    Machine::with_model(&mock, "[limits]\nmax_admit_bytes = 50000").homing(RUN).exits(0);
    let asked = mock.requests_for("p");
    for request in &asked {
        assert!(request.new_texts.iter().all(|text| text.len() < (16 << 10) + 300));
        assert!(request.new_texts.concat().len() < 51_000);
    }
    let last = asked.last().unwrap();
    assert!(NAMES.iter().all(|name| last.heard(&format!("{name}é000000")) == 1));
    let pages = last.results_of("read_result");
    assert_eq!(pages.iter().map(|p| p.split_once('\n').unwrap().1).collect::<String>(), text("g"));
}

#[test]
fn reasoning_and_the_whole_prefix_go_back_unchanged_also_after_a_kill() {
    for api in Api::ALL {
        let gate = Gate::new();
        let held = gate.clone();
        let mock = MockModel::start(move |request| match (request.task.as_str(), request.turn()) {
            ("p", 0) => Reply::reasoning("one \u{2028}é")
                .and_call("spawn_agent", json!({"task": "c"}))
                .and_reasoning("two")
                .and_call("wait_agents", json!({})),
            ("p", _) => Reply::text("done"),
            _ => Reply::text("from c").held(&held),
        });
        let machine = Machine::with_api(&mock, api, "");
        let run = machine.start(RUN);
        eventually("the child runs", || mock.requests_for("c").pop());
        run.kill();
        gate.open();
        machine.homing(RESUME).exits(0);
        let [first, second] = &mock.requests_for("p")[..] else { panic!("{:?}", mock.requests()) };
        assert_eq!(second.turns[0].reasoning.concat(), "one \u{2028}étwo");
        assert_eq!(
            (&first.system, &first.json()["tools"]),
            (&second.system, &second.json()["tools"])
        );
        assert!(second.user_texts.starts_with(&first.user_texts));
        mock.assert_no_violations();
    }
}

#[test]
fn the_prompt_has_the_workspaces_instructions_and_is_not_swamped_by_two_hundred_agents() {
    let mock = MockModel::start(|request| match (request.task.as_str(), request.turn()) {
        ("p", 0) => Reply::call("list_agents", json!({"query": "topic137x"})),
        ("p", 1) => super::hiring("agent-137"),
        _ => Reply::text("done"),
    });
    let machine = Machine::with_model(&mock, "");
    machine.write("work/AGENTS.md", "\u{feff}Use tabs.\r\n").write("work/CLAUDE.md", "Use spaces.");
    for n in 0..200 {
        let about = format!("Knows topic{n}x. {}", "It is very thorough. ".repeat(50));
        let file = format!("---\nname: agent-{n}\ndescription: {about}\n---\nYou are number {n}.");
        machine.write(&format!("work/.claude/agents/{n}.md"), file);
    }
    machine.homing(RUN).exits(0);
    let (root, child) = (&mock.requests_for("p")[1], &mock.requests_for("c")[0]);
    assert!(root.system.len() < 9 << 10 && root.news().contains("agent-137"));
    assert!(child.system.starts_with("You are number 137."));
    assert!(
        [root, child]
            .iter()
            .all(|r| r.system.contains("tabs.") && !r.system.contains("Use spaces"))
    );
}

#[test]
fn a_window_that_the_prompt_and_tools_fill_is_a_warning_and_not_a_summary_each_turn() {
    // The overhead shows in the provider's count alone, or in the size of the prompt as well.
    for (instructions, summaries) in [(0, 1), (30_000, 0)] {
        let mut turns = 0;
        let mock = MockModel::start(move |request| {
            if is_summary(request) {
                return Reply::text("the gist");
            }
            turns += 1;
            let reply = Reply::call("glob", json!({"pattern": "*.none"})).usage(8400 + turns, 1);
            if turns > 12 { Reply::text("done") } else { reply }
        });
        let config = format!(
            "context_window = 10000\n[agents.big]\nprompt = '{}.'",
            "x".repeat(instructions)
        );
        let machine = Machine::with_model(&mock, &config);
        let ran = machine.homing(&["run", "p", "--agent", "big"]).exits(0);
        assert_eq!(ran.stderr.matches("raise `context_window`").count(), 1, "{}", ran.stderr);
        assert_eq!(mock.requests().iter().filter(|it| is_summary(it)).count(), summaries);
    }
}
