//! Real services' habits, gateways and `check --model`, through the command.

use homing_testkit::{Api, MockModel, Reply, Request, Service, json};

use super::providers::assert_nowhere;
use super::{RESUME, RUN};
use crate::support::{Machine, USER_CONFIG, eventually};

const PASS: &str = "pass-Hc72kPq9Wd41xLm5";
const CHECK: &[&str] = &["check", "--model"];

fn weather() -> Reply {
    Reply::call("get_weather", json!({"city": "Paris"}))
}

fn is_summary(request: &Request) -> bool {
    request.task.starts_with("Summarise")
}

#[test]
fn a_call_that_the_provider_rejects_is_handed_back_and_only_a_row_of_them_fails() {
    let bad = || Reply::call("no_such_tool", "{}");
    let good = Reply::call("list_agents", json!({}));
    let replies = [bad(), bad(), bad(), good, bad(), Reply::text("done"), bad()];
    let mock = MockModel::replying(replies).playing(Service::Groq);
    let machine = Machine::with_model(&mock, "");
    assert_eq!(machine.homing(&["run", "first"]).exits(0).stdout, "done\n");
    assert!(mock.requests()[1].news().contains("written as: no_such_tool {}"));

    machine.homing(RUN).exits(1).says("kept writing tool calls that are not valid");
    assert_eq!(mock.requests_for("p").len(), 4);
    mock.rescript(|_| Reply::text("mended"));
    machine.homing(&["resume", "p", "--retry-failed"]).exits(0).says("mended");
    mock.assert_no_violations();
}

#[test]
fn a_usage_limit_is_slept_out_on_a_stored_timer_and_uses_up_no_retry() {
    let replies = [Reply::error(500, "odd").retry_after(0), Reply::usage_limit(18_000)];
    let mock = MockModel::replying(replies);
    let machine = Machine::with_model(&mock, "[limits]\nmax_retries = 1");
    for (command, words) in [(RUN, "p: waiting 5h"), (RESUME, "waiting until")] {
        let run = machine.start(command);
        let is_said = |line: &str| line.contains("usage limit");
        let line = eventually("it sleeps", || {
            run.stderr().lines().find(|it| is_said(it)).map(str::to_owned)
        });
        assert!(line.contains(words), "{line}");
        run.kill();
    }
    assert_eq!(mock.requests().len(), 2);
}

#[test]
fn reasoning_that_is_counted_only_in_the_total_reaches_the_cap() {
    let reply = Reply::call("list_agents", json!({})).usage(100, 90_000);
    let mock = MockModel::replying([reply]).playing(Service::Xai);
    let config = "price = { input = 1, output = 10 }\n[limits]\nmax_cost_usd = 0.5";
    Machine::with_model(&mock, config).homing(RUN).exits(3).says("max_cost_usd");
    assert_eq!(mock.requests().len(), 1);
}

#[test]
fn a_window_that_fills_during_a_reply_is_compacted_and_fails_soon_if_that_does_not_help() {
    for api in [Api::Chat, Api::Anthropic] {
        let mock = MockModel::start(|request| match request.turn() {
            _ if is_summary(request) => Reply::text("the gist"),
            _ if request.heard("the gist") > 0 => Reply::text("whole"),
            0 => Reply::call("list_agents", json!({})),
            _ => Reply::text("half").cut_by_window(),
        });
        let machine = Machine::with_api(&mock, api, "");
        assert_eq!(machine.homing(&["run", "p"]).exits(0).stdout, "whole\n");

        mock.rescript(|request| match (request.turn(), request.heard("the gist")) {
            _ if is_summary(request) => Reply::text("the gist"),
            (0, 0) => Reply::call("list_agents", json!({})),
            _ => Reply::text("half").cut_by_window(),
        });
        let before = mock.requests().len();
        machine.homing(&["run", "q"]).exits(1).says("filled up during its reply");
        assert!(mock.requests().len() - before <= 6);
        mock.assert_no_violations();
    }
}

#[test]
fn a_gateway_that_takes_tools_only_over_responses_pauses_with_the_setting_that_mends_it() {
    let mock = MockModel::replying([Reply::text("done")]).playing(Service::OpenAi);
    let machine = Machine::new();
    let url = mock.url();
    let env = [("OPENAI_API_KEY", PASS), ("OPENAI_BASE_URL", &url)];
    let advice = "set api = \"openai-responses\" in [providers.openai]";
    machine.homing_with(&env, &["run", "p", "--id", "p"]).exits(3).says(advice);
    machine.write(USER_CONFIG, "[providers.openai]\napi = \"openai-responses\"");
    machine.homing_with(&env, RESUME).exits(0).says("done");
}

#[test]
fn headers_and_tokens_reach_no_program_transcript_or_log() {
    const TOKEN: &str = "token-Tb6Rr02nYv8sQe3";
    const CUSTOM: &str = "custom-Jd5Gu7aZk1oN94";
    let mock = MockModel::start(|request| match request.turn() {
        0 => Reply::call("shell", json!({"command": "env; cat secrets"})),
        _ => Reply::text(request.news()),
    });
    let mock = mock.with_key(TOKEN);
    let machine = Machine::new();
    machine.write(USER_CONFIG, "providers.anthropic.headers.x-pass = '${GATE_PASS}'");
    machine.write("work/secrets", format!("<{PASS} {TOKEN} {CUSTOM}>"));
    let url = mock.url();
    let custom = format!("x-custom: {CUSTOM}");
    let secrets = [
        ("GATE_PASS", PASS),
        ("ANTHROPIC_AUTH_TOKEN", TOKEN),
        ("ANTHROPIC_CUSTOM_HEADERS", &custom),
    ];
    let env = [&secrets[..], &[("ANTHROPIC_BASE_URL", &url), ("HOMING_LOG", "trace")]].concat();
    let mut ran = machine.homing_with(&env, &["run", "p", "--allow", "shell"]).exits(0);
    ran = ran.says("<[API key hidden] [API key hidden] [API key hidden]>");
    ran = ran.says("ANTHROPIC_BASE_URL=");
    for ((variable, _), value) in secrets.into_iter().zip([PASS, TOKEN, CUSTOM]) {
        ran = ran.omits(&format!("{variable}=")).omits(value);
        assert_nowhere(value, &machine);
    }
    let request = &mock.requests()[0];
    assert_eq!([request.header("x-pass"), request.header("x-custom")], [Some(PASS), Some(CUSTOM)]);
}

#[test]
fn headers_need_trust_even_on_loopback_and_their_values_are_not_shown() {
    let table = "[providers.p]\nbase_url = 'http://127.0.0.1:1'\n";
    let headers = format!("headers = {{ a = '{PASS}$', b = '{PASS} ${{HOME}} ${{B:-{PASS}}}' }}");
    let machine = Machine::with_config(format!("{table}{headers}"));
    machine.homing(&["check"]).exits(2).says("providers.p names a provider").omits(PASS);
    machine.homing(&["trust"]).exits(0).says("${HOME} ${B}").omits(PASS);
    machine.homing(&["check"]).exits(0);

    let redirecting = Machine::with_config(table);
    redirecting.write(USER_CONFIG, format!("[providers.p]\n{headers}"));
    redirecting.homing(&["check"]).exits(2).says("providers.p names a provider");

    for mistake in ["headers = 'a: @'", "headers.host = '@'", "[providers.p.headers]\na = '@"] {
        let machine = Machine::with_config(format!("{table}{}", mistake.replace('@', PASS)));
        machine.homing(&["check"]).exits(2).says("homing.toml:").omits(PASS);
    }
}

#[test]
fn check_calls_a_model_only_when_asked_and_then_once() {
    for api in Api::ALL {
        let mock = MockModel::replying([weather().usage(70, 9)]);
        let machine = Machine::with_api(&mock, api, "");
        machine.homing(&["check"]).exits(0);
        machine.homing(CHECK).exits(0).says("mock/test called a tool");
        let report = machine.homing(&["check", "--model", "mock/other", "--json"]).exits(0).json();
        assert_eq!(report["ok"], true);
        assert_eq!(report["model"]["api"], api.name());
        assert_eq!(report["model"]["usage"]["input_tokens"], 70);
        let models: Vec<_> = mock.requests().iter().map(|it| it.model.clone()).collect();
        assert_eq!(models, ["test", "other"]);
    }
}

#[test]
fn check_explains_why_a_model_cannot_be_used() {
    let replying = |reply| MockModel::replying([reply]);
    let cases = [
        (replying(weather()).with_key("another"), "check the key in MOCK_MODEL_KEY"),
        (replying(Reply::raw(404, "text/plain", "")), "check the base_url"),
        (replying(weather()).playing(Service::OpenAi), "set api = \"openai-responses\""),
        (replying(Reply::error(400, "it does not support tools")), "takes no tools"),
        (replying(Reply::text("Sunny.")), "did not call the tool as asked (it wrote \"Sunny.\")"),
        (replying(Reply::call("get_weather", "{")), "did not call the tool as asked"),
        (replying(Reply::reasoning("hm").cut_by_length()), "raise max_output_tokens"),
        (replying(Reply::rate_limited(600)), "rate limited"),
    ];
    for (mock, words) in cases {
        let machine = Machine::with_model(&mock, "");
        let env = [(MockModel::KEY_VARIABLE, PASS)];
        machine.homing_with(&env, CHECK).exits(1).says(words).omits(PASS);
        let report = machine.homing_with(&env, &["check", "--model", "--json"]).exits(1).json();
        assert_eq!(report["ok"], false);
        assert!(report["problems"][0].as_str().unwrap().contains(words), "{report}");
    }
    Machine::new().homing(&["check", "--model", "nowhere/m"]).exits(1).says("unknown provider");
}

#[test]
fn the_config_that_is_offered_when_there_is_no_model_loads() {
    for (command, code) in [(&["run", "p"][..], 2), (&["check"], 0), (CHECK, 1)] {
        let machine = Machine::new();
        let said = machine.homing(command).exits(code).says("no model is configured").stderr;
        let sample = &said[said.find("model = ").unwrap()..said.find("Then try").unwrap()];
        machine.write("work/homing.toml", sample);
        machine.homing(&["check"]).exits(0).says("local/qwen3");
    }
}

#[test]
fn every_config_on_the_providers_page_loads_and_names_a_model_that_can_be_called() {
    let page = include_str!("../../../docs/reference/providers.md");
    let samples: Vec<_> =
        page.split("```toml\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    assert!(samples.len() >= 9);
    let variables = ["OPENROUTER", "GEMINI", "DEEPSEEK", "GROQ", "AZURE_OPENAI", "GATEWAY"]
        .map(|service| format!("{service}_API_KEY"));
    let env: Vec<_> = variables.iter().map(|name| (name.as_str(), PASS)).collect();
    for sample in samples {
        let machine = Machine::new();
        machine.write(USER_CONFIG, sample);
        let model = sample.strip_prefix("model = \"").unwrap().split('"').next().unwrap();
        machine.homing_with(&env, &["check"]).exits(0).says(model);
    }
}
