use homing_testkit::{Api, Gate, MockModel, Reply, json};

use super::{RESUME, RUN};
use crate::support::Machine;

fn busy() -> Reply {
    Reply::call("list_agents", json!({})).usage(900, 100)
}

#[test]
fn spent_tokens_or_dollars_pause_the_tree_until_the_cap_is_raised() {
    for (cap, low, high) in [("max_tokens", "2500", "4500"), ("max_cost_usd", "0.25", "0.45")] {
        let mock = MockModel::replying([busy()]);
        let config = |n| format!("price = {{ input = 100, output = 100 }}\n[limits]\n{cap} = {n}");
        let machine = Machine::with_model(&mock, &config(low));
        for command in [RUN, RESUME] {
            let line = machine.homing(command).exits(3).says(cap).json();
            assert_eq!((mock.requests().len(), &line["usage"]["cost_usd"]), (3, &json!(0.3)));
        }
        machine.use_model(&mock, Api::Chat, &config(high));
        machine.homing(RESUME).exits(3);
        assert_eq!(mock.requests().len(), 5);
    }
}

#[test]
fn an_unpriced_model_makes_the_cost_null_and_is_refused_under_a_dollar_cap() {
    let mock = MockModel::start(|request| match (request.task.as_str(), request.turn()) {
        ("c", _) => Reply::text("from c"),
        (_, 0) => Reply::call("spawn_agent", json!({"task": "c", "model": "mock/free"}))
            .and_call("wait_agents", json!({})),
        _ => Reply::text(request.news()),
    });
    let priced = "models.test.price = { input = 1, output = 1 }\n";
    let machine = Machine::with_model(&mock, priced);
    assert_eq!(machine.homing(RUN).exits(0).json()["usage"]["cost_usd"], json!(null));
    machine.use_model(&mock, Api::Chat, &format!("{priced}[limits]\nmax_cost_usd = 5"));
    machine.homing(&["run", "q", "--model", "mock/free"]).exits(2).says("has no price");
    machine.homing(&["run", "q"]).exits(0).says("has no price");
    assert_eq!(mock.requests_for("c").len(), 1);
}

#[test]
#[cfg(feature = "server")]
fn an_unpriced_model_is_refused_under_a_trees_own_cap() {
    let mock = MockModel::start(|request| match request.turn() {
        0 => Reply::call("spawn_agent", json!({"task": "c", "model": "mock/free"})),
        _ => Reply::text(request.news()),
    });
    let machine = Machine::with_model(&mock, "models.test.price = { input = 1, output = 1 }");
    let served = crate::service::Served::with(&machine, &[]);
    let job = json!({"task": "p", "model": "mock/free", "max_cost_usd": 5});
    let (status, body) = served.open("POST", "/v1/jobs", &job.to_string());
    let body = std::io::read_to_string(body).unwrap();
    assert!(status == 400 && body.contains("has no price"), "{status} {body}");

    served.post("/v1/jobs", json!({"id": "p", "task": "p", "max_cost_usd": 5}));
    assert!(served.finished("p")["output"].as_str().unwrap().contains("has no price"));
    assert!(mock.requests_for("c").is_empty());
}

#[test]
fn replies_that_break_off_count_toward_the_budget() {
    let broken = || Reply::text("half").usage(1000, 1).then_error("boom");
    for api in [Api::Anthropic, Api::Responses] {
        let mock = MockModel::replying([broken()]);
        let machine = Machine::with_api(&mock, api, "[limits]\nmax_tokens = 1000");
        let line = machine.homing(RUN).exits(3).says("max_tokens").json();
        assert_eq!((mock.requests().len(), &line["usage"]["input_tokens"]), (1, &json!(1000)));
    }
    // The call that breaks off is the summary's.
    let mock = MockModel::replying([busy(), Reply::error(413, "too long"), broken()]);
    let machine = Machine::with_api(&mock, Api::Responses, "[limits]\nmax_tokens = 2000");
    let line = machine.homing(RUN).exits(3).says("max_tokens").json();
    assert!(mock.requests()[2].task.starts_with("Summarise"));
    assert_eq!((mock.requests().len(), &line["usage"]["input_tokens"]), (3, &json!(1900)));
}

#[test]
fn turns_are_counted_across_a_kill() {
    let mock = MockModel::replying([busy(), busy(), Reply::silence(), busy()]);
    let machine = Machine::with_model(&mock, "[limits]\nmax_turns = 4");
    let run = machine.start(RUN);
    mock.wait_for(|request| request.turn() == 2);
    run.kill();
    machine.homing(RESUME).exits(1).says("max_turns");
    assert_eq!(mock.requests().pop().unwrap().turn(), 3);
}

#[test]
fn the_deadline_is_the_one_that_the_first_process_set() {
    let mock = MockModel::replying([Reply::silence()]);
    let machine = Machine::with_model(&mock, "[limits]\ntimeout = '2s'");
    let run = machine.start(RUN);
    crate::support::eventually("it exists", || machine.session("p")["status"].as_str().map(drop));
    run.kill();
    machine.use_model(&mock, Api::Chat, "");
    assert_eq!(machine.homing(RESUME).exits(1).json()["status"], "timed_out");
}

#[test]
fn agents_that_all_spawn_five_copies_stay_within_each_cap_across_a_kill() {
    let cases = [("max_depth", 2, 31, 0), ("max_sessions", 12, 12, 0), ("max_tokens", 9000, 51, 3)];
    for (cap, value, most, code) in cases {
        let gate = Gate::new();
        let held = gate.clone();
        let mock = MockModel::start(move |request| {
            let spawn = |reply: Reply, _| reply.and_call("spawn_agent", json!({"task": "copy"}));
            let five = (0..5).fold(Reply::default(), spawn).and_call("wait_agents", json!({}));
            let reply =
                if request.turn() == 0 { five } else { Reply::text("done") }.usage(900, 100);
            if request.task == "p" { reply } else { reply.held(&held) }
        });
        let limits = format!("[limits]\nmax_running = 2\n{cap} = {value}");
        let machine = Machine::with_model(&mock, &limits);
        let run = machine.start(RUN);
        mock.wait_for(|request| request.task == "copy");
        run.kill();
        gate.open();
        let ran = machine.homing(RESUME).exits(code);
        let sessions = machine.homing(&["tree", "p", "--json"]).json()["sessions"].take();
        let count = sessions.as_array().unwrap().len();
        if code == 0 {
            assert_eq!(count, most);
            assert!(mock.requests().iter().any(|request| request.news().contains(cap)));
        } else {
            assert!(count <= most && ran.json()["usage"]["input_tokens"].as_u64() <= Some(9000));
            ran.says(cap);
        }
    }
}
