//! Extra headers and bearer tokens, which are kept as keys are.

use homing_agent::model::Models;
use homing_testkit::{Api, MockModel, Reply};

use crate::support::*;

const PASS: &str = "pass-Hc72kPq9Wd41xLm5";
const WRITTEN: &str = "written-Tb6Rr02nYv8s";

#[tokio::test]
async fn headers_are_filled_in_and_go_to_their_own_provider_alone() {
    for api in Api::ALL {
        let mock = MockModel::replying([]);
        let headers = "headers = { X-Pass = 'v1 ${PASS}', x-team = '${TEAM:-core}' }\n";
        let config = mock.provider("a", api) + headers + &mock.provider("b", api);
        let all = providers(&config, &[("PASS", PASS)]);
        Client::of(&all, "a/m").ask().await.unwrap();
        Client::of(&all, "b/m").ask().await.unwrap();
        let sent = mock.requests();
        assert_eq!(sent[0].header("x-pass").unwrap(), format!("v1 {PASS}"));
        assert_eq!(sent[0].header("x-team"), Some("core"));
        assert_eq!(sent[1].header("x-pass"), None);
        assert!(all.key_variables().contains(&"PASS".to_owned()));
    }
}

#[tokio::test]
async fn a_header_replaces_the_key_and_joins_the_betas_that_homing_needs() {
    let mock = MockModel::replying([]).with_key(PASS);
    let settings = format!("headers = {{ x-api-key = '{PASS}', anthropic-beta = 'mine' }}");
    Client::with(&mock, Api::Anthropic, "claude-sonnet-5-6", &settings).ask().await.unwrap();
    assert!(mock.requests()[0].header("anthropic-beta").unwrap().starts_with("mine,thinking-"));
}

#[tokio::test]
async fn a_header_that_cannot_be_sent_is_named_and_nothing_is_sent() {
    let mock = MockModel::replying([]);
    let config = mock.config(Api::Chat) + "headers.x-pass = '${PASS}'";
    for (value, words) in [("", "x-pass: set PASS"), ("a\r\nx-more: b", "one line of ASCII")] {
        let all = providers(&config, &[("PASS", value)]);
        assert!(all.problems()[0].contains(words));
        assert_error(Client::of(&all, "mock/m").ask().await, "NeedsOperator", words);
    }
    assert_eq!(mock.requests().len(), 0);
    let lines = [("ANTHROPIC_API_KEY", KEY), ("ANTHROPIC_CUSTOM_HEADERS", PASS)];
    assert_eq!(
        providers("", &lines).problems(),
        ["ANTHROPIC_CUSTOM_HEADERS: each line must be written as Name: value"]
    );
}

#[tokio::test]
async fn header_values_are_hidden_from_errors_transcripts_and_debug_output() {
    let mock = MockModel::replying([Reply::error(403, format!("not {PASS}, nor {WRITTEN}"))]);
    let site = "https://example.org/project";
    let headers =
        format!("headers = {{ a = '${{PASS}}', b = 'Bearer {WRITTEN}', http-referer = '{site}' }}");
    let all = providers(&(mock.config(Api::Chat) + &headers), &[("PASS", PASS)]);
    let words = "not [key], nor [key]): check the headers in [providers.mock]";
    assert_error(Client::of(&all, "mock/m").ask().await, "NeedsOperator", words);
    let mut text = format!("{PASS} {WRITTEN} {site}");
    all.hide_keys(&mut text);
    assert_eq!(text, format!("[API key hidden] [API key hidden] {site}"));
    let debug = format!("{all:?}");
    assert!(!debug.contains(PASS) && !debug.contains(WRITTEN), "{debug}");
}

#[tokio::test]
async fn anthropics_token_and_headers_go_to_the_address_in_the_environment_and_no_other() {
    let gateway = MockModel::replying([]);
    let other = MockModel::replying([]);
    let url = gateway.url();
    let lines = format!("X-Pass: {PASS}\r\n\nx-time: 12:30");
    let mut env = vec![
        ("ANTHROPIC_BASE_URL", url.as_str()),
        ("ANTHROPIC_AUTH_TOKEN", WRITTEN),
        ("ANTHROPIC_CUSTOM_HEADERS", &lines),
    ];
    let ask = async |config: &str, env: &[(&str, &str)], mock: &MockModel| {
        let all = providers(config, env);
        // Before anything is sent, so that a fault here cannot reach the vendor.
        assert!(all.route("sonnet").unwrap().url.starts_with(&mock.url()));
        Client::of(&all, "sonnet").ask().await.unwrap();
        let mut text = format!("{PASS}{WRITTEN}");
        all.hide_keys(&mut text);
        assert_eq!(text, "[API key hidden]".repeat(2));
        let request = mock.requests().pop().unwrap();
        ["authorization", "x-api-key", "x-pass", "x-time"]
            .map(|name| request.header(name).unwrap_or_default().to_owned())
    };
    let bearer = format!("Bearer {WRITTEN}");
    assert_eq!(ask("", &env, &gateway).await, [bearer.as_str(), "", PASS, "12:30"]);
    assert_eq!(ask(&other.provider("anthropic", Api::Anthropic), &env, &other).await, [""; 4]);

    let direct = providers("[providers.direct]\nbase_url = 'https://api.anthropic.com'", &env);
    assert_eq!(direct.problems(), ["provider direct has no key: set ANTHROPIC_API_KEY"]);

    env.push(("ANTHROPIC_API_KEY", KEY));
    assert_eq!(ask("", &env, &gateway).await, ["", KEY, PASS, "12:30"]);
}

#[tokio::test]
async fn a_refusal_points_to_the_headers_and_to_a_variable_without_braces() {
    for (status, kind, value, words) in [
        (400, "Refused", "${TEAM}", "x-team): check `headers` in [providers.mock]"),
        (400, "Refused", "$TEAM", "x-team needs braces, as in ${TEAM}"),
        (403, "NeedsOperator", "team $TEAM", "x-team needs braces, as in ${TEAM}"),
        (403, "NeedsOperator", "pa$sword", "x-team needs braces, as in ${NAME}"),
    ] {
        let mock = MockModel::replying([Reply::error(status, "missing header x-team")]);
        let config = mock.config(Api::Chat) + &format!("headers.x-team = '{value}'");
        let all = providers(&config, &[("TEAM", "core")]);
        assert_error(Client::of(&all, "mock/m").ask().await, kind, words);
    }
}

#[tokio::test]
async fn a_refusal_that_gives_no_cause_names_the_settings_to_check() {
    let mock = MockModel::replying([Reply::error(400, "bad request")]);
    let words = "`api`, `headers` and `max_output_tokens` in [providers.mock]";
    assert_error(Client::with(&mock, Api::Chat, "m", "").ask().await, "Refused", words);
}
