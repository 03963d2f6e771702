//! The `[providers]` tables, the environment, and the names of models.

use homing_agent::model::Models;
use homing_testkit::{Api, MockModel, Reply};

use crate::support::*;

#[test]
fn a_bad_value_is_reported_with_its_line() {
    let cases = [
        ("api = 'openai'", "openai-chat"),
        ("base_url = 'localhost:8080'", "http or https"),
        ("base_url = 'http://me:pw@127.0.0.1'", "api_key_env"),
        ("api_key = 'x'", "api_key_env"),
        ("api_key_env = 'sk-abc'", "name of the environment variable"),
        ("api_key_env = 'gsk_Zq81mXv04LwpT7ybRn3cZq81mXv04Lwp'", "name of the environment"),
        ("api_key_env = ''", "name of the environment variable"),
        ("headers = 'x-team: a'", "table of strings"),
        ("headers = { x-team = 1 }", "table of strings"),
        ("headers = { 'x team' = 'a' }", "letters, digits and hyphens"),
        ("headers = { Host = 'a' }", "cannot be replaced"),
        ("headers = { x-team = 'a', X-Team = 'b' }", "twice"),
        ("context_window = 0", "above zero"),
        ("context_window = '32k'", "number of tokens"),
        ("max_output_tokens = -1", "above zero"),
        ("max_concurrent = 0", "calls above zero"),
        ("max_concurrent = '10'", "number of calls"),
        ("timeouts.stall = 'soon'", "duration"),
        ("timeouts.stall = 30", "duration"),
        ("timeouts.reply = '0s'", "duration"),
        ("timeouts.reply = '9999999999y'", "duration"),
        ("timeouts.total = '1s'", "first_token"),
        ("models.m.price = { input = -1, output = 1 }", "zero or more"),
        ("models.m.price = { input = nan, output = 1 }", "zero or more"),
        ("models.m.price = { input = '$3', output = 1 }", "dollars"),
        ("models.m.price = { input = 1 }", "output"),
        ("models.m.window = 1", "context_window"),
    ];
    for (line, words) in cases {
        let error = parse(&format!("[providers.p]\n\n{line}\n")).unwrap_err();
        assert!(error.to_string().contains("line 3") && error.message().contains(words), "{error}");
    }
}

#[test]
fn a_models_settings_override_its_providers() {
    let config = "[providers.p]\nbase_url = ' http://127.0.0.1:1/v1 '\ncontext_window = 10\n\
        models.'org/big:7b'.context_window = 20";
    let all = providers(config, &[]);
    let window = |name| all.get(name).unwrap().context_window();
    assert_eq!([window("p/small"), window("p/org/big:7b")], [Some(10), Some(20)]);
}

#[test]
fn keys_in_the_environment_are_enough() {
    let default = |env| providers("", env).default_model();
    let both = [("OPENAI_API_KEY", KEY), ("ANTHROPIC_API_KEY", KEY)];
    assert!(default(&both).unwrap().starts_with("anthropic/claude-"));
    assert!(default(&both[..1]).unwrap().starts_with("openai/gpt-"));
    assert!(
        default(&[("OPENAI_API_KEY", " ")])
            .unwrap_err()
            .to_string()
            .contains("set ANTHROPIC_API_KEY")
    );
    let local = providers("[providers.local]\nbase_url = 'http://127.0.0.1:1'", &[]);
    assert!(local.default_model().unwrap_err().to_string().contains("--model local/MODEL"));
}

#[tokio::test]
async fn base_urls_in_the_environment_are_honoured_with_or_without_their_endings() {
    let mock = MockModel::replying([Reply::text("ok")]).with_key(KEY);
    let cases = [
        ("ANTHROPIC", "", Api::Anthropic),
        ("ANTHROPIC", "/v1/", Api::Anthropic),
        ("ANTHROPIC", "/v1/messages", Api::Anthropic),
        ("OPENAI", "/v1", Api::Chat),
        ("OPENAI", "/v1/chat/completions?api-version=1", Api::Chat),
    ];
    for (vendor, path, api) in cases {
        let names = [format!("{vendor}_API_KEY"), format!("{vendor}_BASE_URL")];
        let (key, url) = (format!(" {KEY}\r\n"), format!("http://{}{path}", mock.address()));
        let all = providers("", &[(&names[0], &key), (&names[1], &url)]);
        // Before anything is sent, so that a fault here cannot reach the vendor.
        assert!(format!("{all:?}").contains(&mock.address().to_string()));
        Client::of(&all, &all.default_model().unwrap()).ask().await.unwrap();
        assert_eq!(mock.requests().pop().unwrap().api, api);
    }
}

#[test]
fn aliases_and_vendors_own_names_need_no_provider() {
    let config = "[providers.anthropic.models]\nopus.context_window = 7";
    let all = providers(config, &[("ANTHROPIC_API_KEY", KEY), ("OPENAI_API_KEY", KEY)]);
    for alias in ["sonnet", "opus", "haiku"] {
        let full = all.resolve(alias).unwrap();
        assert!(full.starts_with(&format!("anthropic/claude-{alias}-")));
        assert_eq!(all.resolve(&format!(" anthropic/{}", alias.to_uppercase())).unwrap(), full);
        assert_eq!(all.get(&full).unwrap().context_window(), (alias == "opus").then_some(7));
    }
    assert_eq!(all.resolve("claude-x").unwrap(), "anthropic/claude-x");
    assert_eq!(all.resolve("gpt-x").unwrap(), "openai/gpt-x");
    assert_eq!(all.resolve("openai/sonnet").unwrap(), "openai/sonnet");
}

#[test]
fn a_name_that_leads_nowhere_says_what_to_configure() {
    let config = "[providers.bare]\napi = 'anthropic'\n\
        [providers.local]\nbase_url = 'http://127.0.0.1:1'\napi_key_env = 'LOCAL_KEY'";
    let all = providers(config, &[("OPENAI_API_KEY", KEY), ("OPENAI_BASE_URL", "nonsense")]);
    let cases = [
        ("qwen3", "PROVIDER/MODEL (providers: bare, local, openai)"),
        ("local/", "PROVIDER/MODEL"),
        ("locla/m", "add [providers.locla]"),
        ("sonnet", "ANTHROPIC_API_KEY"),
        ("bare/m", "needs a base_url"),
        ("openai/m", "OPENAI_BASE_URL"),
    ];
    for (name, words) in cases {
        let error = all.get(name).err().unwrap().to_string();
        assert!(error.contains(words), "{error}");
    }
    assert_eq!(all.problems().len(), 3);
    assert_eq!(all.problems()[1], "provider local has no key: set LOCAL_KEY");
    assert_eq!(
        all.key_variables(),
        [
            "ANTHROPIC_API_KEY",
            "ANTHROPIC_AUTH_TOKEN",
            "ANTHROPIC_CUSTOM_HEADERS",
            "LOCAL_KEY",
            "OPENAI_API_KEY"
        ]
    );
}

#[test]
fn only_this_machine_without_a_key_is_keyless_loopback() {
    let is =
        |table: &str| parse(&format!("[providers.p]\n{table}")).unwrap()["p"].is_keyless_loopback();
    for host in
        ["localhost", "LOCALHOST:1", "127.0.0.1", "127.9.9.9", "[::1]", "[::ffff:127.0.0.1]"]
    {
        assert!(is(&format!("base_url = 'http://{host}/v1'")), "{host}");
    }
    for host in ["localhost.example", "127.0.0.1.example", "192.0.2.1", "a.example/@localhost"] {
        assert!(!is(&format!("base_url = 'http://{host}/v1'")), "{host}");
    }
    assert!(!is("base_url = 'http://localhost'\napi_key_env = 'K'"));
    assert!(!is("api = 'anthropic'"));
}
