//! Limits that go with one tree: from flags, from a named config, and from a list.

use homing_testkit::{Api, MockModel, Reply, json};

use crate::support::{Machine, Ran, eventually};

/// With this, each of `spender`'s replies costs ten cents.
const PRICE: &str = "price = { input = 100, output = 100 }\n";

/// A model that spends 1,000 tokens a turn, and never finishes.
fn spender() -> MockModel {
    MockModel::replying([Reply::call("list_agents", json!({})).usage(900, 100)])
}

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

/// The arguments of the last command that it advised.
#[track_caller]
fn advised(ran: &Ran) -> Vec<&str> {
    let (_, command) = ran.stderr.rsplit_once("`homing ").expect(&ran.stderr);
    words(command.split('`').next().unwrap())
}

#[test]
fn a_flag_is_stored_with_the_tree_and_replaces_the_config_up_or_down() {
    let cases = [
        ("max_tokens = 4000", "--max-tokens", ["2000", "6000"]),
        ("max_cost_usd = 0.35", "--max-cost", ["0.15", "0.55"]),
    ];
    for (config, flag, [low, high]) in cases {
        let mock = spender();
        let machine = Machine::with_model(&mock, &format!("{PRICE}[limits]\n{config}"));
        machine.homing(&["run", "t", "--id", "p", flag, low]).exits(3);
        machine.homing(&["resume", "p"]).exits(3);
        assert_eq!(mock.requests().len(), 2);
        machine.homing(&["run", "other work", "--id", "p", flag, high]).exits(2);
        machine.homing(&["resume"]).exits(3);
        assert_eq!(mock.requests().len(), 2);
        machine.homing(&["run", "t", "--id", "p", flag, high]).exits(3);
        assert_eq!(mock.requests().len(), 6);
    }
}

#[test]
fn a_lower_cap_holds_from_the_first_call_of_an_interrupted_tree() {
    for again in ["run t --id p --max-tokens 1000", "resume p --max-tokens 1000"] {
        let first = Reply::call("list_agents", json!({})).usage(900, 100);
        let mock = MockModel::replying([first, Reply::silence(), Reply::text("too late")]);
        let machine = Machine::with_model(&mock, "");
        let run = machine.start(&words("run t --id p"));
        mock.wait_for(|request| request.turn() == 1);
        run.kill();
        machine.homing(&words(again)).exits(3);
        assert_eq!(mock.requests().len(), 2);
    }
}

#[test]
fn every_advice_after_a_spent_budget_lets_the_tree_go_on() {
    for flag in ["--max-tokens 1000", "--max-cost 0.05"] {
        for start in ["run t --id p", "each --task t{} --id p"] {
            let mock = spender();
            let machine = Machine::with_model(&mock, PRICE);
            let paused = machine.homing_reading("a", &words(&format!("{start} {flag}"))).exits(3);
            for reader in ["tree p", "show p"] {
                assert_eq!(advised(&machine.homing(&words(reader))), advised(&paused));
            }
            assert_eq!(advised(&paused)[..3], ["resume", "p", words(flag)[0]]);
            machine.homing(&advised(&paused)).exits(3);
            assert_eq!(mock.requests().len(), 2);
        }
    }
}

#[test]
fn a_chat_that_has_spent_its_budget_is_told_how_to_raise_it() {
    let mock = spender();
    let machine = Machine::with_model(&mock, "[limits]\nmax_tokens = 1000");
    let paused = machine.homing_reading("go\n", &["chat"]).exits(3).says("--max-tokens 2000");
    machine.homing(&advised(&paused)).exits(3);
    assert_eq!(mock.requests().len(), 2);
}

#[test]
fn a_timeout_ends_a_new_tree_or_one_that_is_continued() {
    let mock = MockModel::replying([Reply::silence()]);
    let machine = Machine::with_model(&mock, "");
    let run = machine.start(&words("run t --id p --timeout 10h"));
    mock.wait_for(|request| request.turn() == 0);
    run.kill();
    for command in ["resume p", "run t", "each --task t{}"] {
        let ran = machine.homing_reading("a", &words(&format!("{command} --timeout 50ms --json")));
        assert_eq!(ran.exits(1).json()["status"], "timed_out");
    }
}

#[test]
fn limits_that_cannot_work_are_refused_before_anything_starts() {
    let mock = spender();
    let machine = Machine::with_model(&mock, "");
    for (flag, values, advice) in [
        ("--max-cost", &["0", "-1", "NaN", "inf", "$5"][..], "an amount above 0"),
        ("--max-tokens", &["0", "-1", "1.5", "5k"], "a whole number above 0"),
        ("--timeout", &["0s", "30", "soon"], "with its unit"),
    ] {
        for value in values {
            machine.homing(&["run", "t", flag, value]).exits(2).says(advice);
        }
    }
    for command in ["run t --max-cost 5", "each --task t{} --max-cost 5"] {
        machine.homing_reading("a", &words(command)).exits(2).says("has no price");
    }
    assert!(mock.requests().is_empty());
}

#[test]
fn the_caps_of_a_named_config_stay_with_the_tree_until_a_config_changes_them() {
    let mock = spender();
    let machine = Machine::with_model(&mock, "[limits]\nmax_tokens = 9000");
    let cap = |file: &str, tokens: u32| {
        machine.write(&format!("work/{file}"), format!("[limits]\nmax_tokens = {tokens}"));
    };
    let calls_after = |command: &str| {
        machine.homing(&words(command)).exits(3);
        mock.requests().len()
    };
    cap("a.toml", 1000);
    machine.write("work/none.toml", "");
    assert_eq!(calls_after("--config a.toml run t --id p"), 1);
    assert_eq!(calls_after("resume p"), 1);
    assert_eq!(calls_after("--config none.toml resume p"), 1);

    cap("a.toml", 2000);
    assert_eq!(calls_after("resume p"), 1);
    assert_eq!(calls_after("--config ../work/a.toml resume p"), 2);
    cap("b.toml", 3000);
    assert_eq!(calls_after("--config b.toml run t --id p"), 3);
    assert_eq!(calls_after("resume p"), 3);
    let events = machine.homing(&words("events p --json")).exits(0);
    events.omits(r#""type":"format""#);

    // Taking the cap out of the same file lifts it.
    machine.write("work/b.toml", "");
    assert_eq!(calls_after("--config b.toml resume p"), 9);
    // A flag outranks any file.
    assert_eq!(calls_after("--config a.toml resume p --max-tokens 10000"), 10);
}

#[test]
fn advice_names_the_config_that_the_tree_began_with() {
    let mock = spender();
    let machine = Machine::new();
    machine
        .write("work/own.toml", format!("{}\n[limits]\nmax_tokens = 1000", mock.config(Api::Chat)));
    machine.homing(&words("--config own.toml run t --id p")).exits(3);
    // Only that file has the provider.
    let tree = machine.homing(&words("tree p")).exits(0);
    machine.homing(&advised(&tree)).exits(3);
    assert_eq!(mock.requests().len(), 2);
}

/// Starts a list whose children each make a file in `folder`, and end when it holds `go`.
fn start_list(machine: &Machine, folder: &str, jobs: &str) -> crate::support::Started {
    machine.write(&format!("work/{folder}/.keep"), "");
    let script = format!("cd {folder}; touch item-{{}}; until [ -e go ]; do sleep 0.02; done");
    let args = ["each", "--id", folder, "--jobs", jobs, "--repeatable", "--", "sh", "-c", &script];
    machine.start_reading("a\nb\nc\nd\ne\n", &args)
}

/// Waits for `count` of the list's children to start, and checks that the rest are held back.
#[track_caller]
fn runs_at_once(machine: &Machine, list: &str, count: usize) {
    let started = || machine.files(&format!("work/{list}")).len() - 1;
    eventually("they have started", || (started() >= count).then_some(()));
    let tree = machine.homing(&["tree", list, "--json"]).exits(0).json();
    let children = &tree["sessions"].as_array().unwrap()[1..];
    let running = children.iter().filter(|child| child["status"] == "running");
    assert_eq!((running.count(), started()), (count, count), "{tree}");
}

fn interrupt(machine: &Machine, list: &str, process: crate::support::Started) {
    process.signal(rustix::process::Signal::INT);
    process.wait().exits(130);
    for file in machine.files(&format!("work/{list}")).keys().filter(|it| !it.ends_with(".keep")) {
        std::fs::remove_file(file).unwrap();
    }
}

#[test]
fn lists_keep_their_own_jobs_when_they_are_resumed_together() {
    let machine = Machine::with_config("[limits]\nmax_running = 2\nmax_sessions = 2");
    // The second `narrow` lowers the number of a list that has runs to continue.
    for (list, jobs) in [("wide", 4), ("narrow", 3), ("narrow", 1)] {
        let each = start_list(&machine, list, &jobs.to_string());
        runs_at_once(&machine, list, jobs);
        interrupt(&machine, list, each);
    }
    let resume = machine.start(&["resume"]);
    runs_at_once(&machine, "wide", 4);
    runs_at_once(&machine, "narrow", 1);
    machine.write("work/wide/go", "").write("work/narrow/go", "");
    resume.wait().exits(0);
}

#[cfg(feature = "server")]
#[test]
fn a_server_keeps_a_lists_limits_and_reads_a_named_config_anew() {
    let spend = Reply::call("list_agents", json!({})).usage(900, 100);
    let mock = MockModel::replying([Reply::silence(), spend]);
    let machine = Machine::with_model(&mock, "[limits]\nmax_sessions = 2");
    machine.write("work/a.toml", "[limits]\nmax_tokens = 1000");
    let run = machine.start(&words("--config a.toml run t --id p"));
    mock.wait_for(|request| request.turn() == 0);
    run.kill();
    let each = start_list(&machine, "list", "1");
    runs_at_once(&machine, "list", 1);
    interrupt(&machine, "list", each);

    machine.write("work/a.toml", "[limits]\nmax_tokens = 3000");
    let _server = machine.start(&words("--config a.toml serve --listen 127.0.0.1:0"));
    runs_at_once(&machine, "list", 1);
    machine.write("work/list/go", "");
    machine.wait_until("list", "completed");
    machine.wait_until("p", "paused");
    assert_eq!(machine.session("p")["turns"], 3);
}

#[test]
#[cfg(feature = "server")]
fn a_cap_that_was_added_to_a_servers_config_since_it_started_holds_for_new_trees() {
    let mock = spender();
    let machine = Machine::with_model(&mock, "[limits]\nmax_tokens = 9000");
    machine.write("work/a.toml", "");
    let server = crate::service::Served::with(&machine, &["--config", "a.toml"]);

    machine.write("work/a.toml", "[limits]\nmax_tokens = 1000");
    machine.homing(&words("--config a.toml run t --id p")).exits(3);
    server.post("/v1/sessions/p/resume", json!({}));
    assert_eq!(server.get("/v1/jobs/p?wait_seconds=30")["blocked"], true);
    assert_eq!(mock.requests().len(), 1);
}
