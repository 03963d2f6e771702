//! The habits of real services.

use std::time::{Duration, SystemTime};

use homing_agent::model::{Block, ModelError, Stop};
use homing_testkit::{Api, MockModel, Reply, Service, json};
use serde_json::Value;

use crate::support::*;

fn error(status: u16, error: Value) -> Reply {
    Reply::raw(status, "application/json", json!({"error": error}).to_string())
}

fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

fn finish(reason: &str) -> Value {
    json!({"choices": [{"delta": {}, "finish_reason": reason}]})
}

/// Every service that takes tools over chat completions.
fn chat_services() -> impl Iterator<Item = Service> {
    Service::ALL.into_iter().filter(|service| *service != Service::OpenAi)
}

#[tokio::test]
async fn each_service_gets_its_reasoning_back_and_has_all_its_tokens_counted() {
    for service in chat_services() {
        let mock = MockModel::start(|request| {
            let reply = match request.turn() {
                1 => Reply::reasoning("think it over").and_call("get_weather", "{}"),
                2 => Reply::default(),
                _ => Reply::call("get_weather", "{}"),
            };
            reply.usage(100, 90_000)
        });
        let mock = mock.playing(service);
        let client = Client::new(&mock, Api::Chat);
        let mut history = vec![user("task")];
        for _ in 0..5 {
            let usage = client.turn(&mut history).await.usage;
            assert_eq!((usage.input_tokens, usage.output_tokens), (100, 90_000), "{service:?}");
        }
        assert_eq!(mock.requests()[4].turns[1].reasoning, ["think it over"], "{service:?}");
        mock.assert_no_violations();
    }
}

#[tokio::test]
async fn reasoning_details_go_back_whole_in_order_and_apart() {
    let text =
        |text: &str| json!({"type": "reasoning.text", "index": 0, "text": text, "signature": ""});
    let signature = |it: &str| json!({"type": "reasoning.text", "index": 0, "signature": it});
    let summary = |it: &str| json!({"type": "reasoning.summary", "index": 0, "summary": it});
    let encrypted = |it: &str| json!({"type": "reasoning.encrypted", "index": 0, "data": it});
    let pieces = [
        text("a"),
        text("b"),
        signature("one"),
        text("c"),
        signature("two"),
        summary("d"),
        summary("e"),
        encrypted("x"),
        encrypted("y"),
    ];
    let mut stream = pieces.map(|piece| delta(json!({"reasoning_details": [piece]}))).to_vec();
    stream.extend([delta(json!({"content": "so"})), finish("stop")]);
    let mock = MockModel::replying([events(&stream)]);
    let mut history = vec![user("task")];
    let reply = Client::new(&mock, Api::Chat).turn(&mut history).await;

    let Block::Opaque { data, .. } = &reply.blocks[0] else { panic!("{reply:?}") };
    let signed = |text: &str, signature: &str| json!({"type": "reasoning.text", "index": 0, "text": text, "signature": signature});
    let whole =
        [signed("ab", "one"), signed("c", "two"), summary("de"), encrypted("x"), encrypted("y")];
    assert_eq!(serde_json::from_str::<Value>(data).unwrap(), json!({"reasoning_details": whole}));
}

#[tokio::test]
async fn claude_behind_a_router_gets_cache_marks_and_other_models_none() {
    for (model, marked) in [("anthropic/claude-sonnet-5.6", vec![0, 5, 7]), ("qwen/qwen3", vec![])]
    {
        let mock = MockModel::start(|_| Reply::call("a", "{}")).playing(Service::OpenRouter);
        let client = Client::with(&mock, Api::Chat, model, "");
        let mut history = vec![user("task")];
        for _ in 0..4 {
            client.turn(&mut history).await;
        }
        let body = mock.requests()[3].json();
        let is_marked =
            |at: &usize| body["messages"][at]["content"][0]["cache_control"].is_object();
        assert_eq!((0..8).filter(is_marked).collect::<Vec<_>>(), marked);
    }
}

#[tokio::test]
async fn each_service_has_its_overflow_recognised() {
    for service in chat_services() {
        let mock = MockModel::replying([]).with_window(10).playing(service);
        assert_error(Client::new(&mock, Api::Chat).ask().await, "Overflow", "too long");
    }
}

#[tokio::test]
async fn the_cause_that_a_router_wraps_is_shown_and_sorted() {
    let wrapped = |status: u16, metadata: Value| json!({"code": status, "message": "Provider returned error", "metadata": metadata});
    let cases = [
        (400, json!({"raw": "no thought signature"}), "Refused", "no thought signature"),
        (
            400,
            json!({"raw": {"error": {"message": "prompt is too long"}}}),
            "Overflow",
            "prompt is",
        ),
        (400, json!({"error_type": "context_length_exceeded"}), "Overflow", "too long"),
        (429, json!({"raw": format!("slow down, {KEY}")}), "Transient", "slow down, [key]"),
    ];
    for (status, metadata, kind, words) in cases {
        let wrapped = wrapped(status, metadata);
        let in_a_choice = json!({"choices": [{"error": wrapped, "finish_reason": "error"}]});
        let in_a_stream = json!({"error": wrapped});
        for reply in [events(&[in_a_choice]), events(&[in_a_stream]), error(status, wrapped)] {
            assert_error(receive(Api::Chat, reply).await, kind, words);
        }
    }
}

#[tokio::test]
async fn a_window_that_fills_during_a_reply_is_an_overflow_and_is_paid_for() {
    for api in [Api::Chat, Api::Anthropic] {
        let mock = MockModel::replying([Reply::text("ha").usage(900, 100).cut_by_window()]);
        let failed = Client::new(&mock, api).complete(&[user("task")]).await.unwrap_err();
        assert!(matches!(failed.error, ModelError::Overflow(_)), "{failed:?}");
        assert_eq!(failed.usage.total_tokens(), 1000);
    }
}

#[tokio::test]
async fn a_reply_that_a_service_stopped_is_never_taken_for_a_whole_one() {
    let after_text = |end: Value| events(&[delta(json!({"content": "ha"})), end, finish("")]);
    for reason in ["sensitive", "content_filter: RECITATION"] {
        let reply = receive(Api::Chat, after_text(finish(reason))).await.unwrap();
        assert!(matches!(reply.stop, Stop::Refusal(_)), "{reason}");
    }
    let cases = [
        (finish("network_error"), "Transient", "gave up"),
        (json!({"x_groq": {"error": "over_capacity"}}), "Transient", "over_capacity"),
        (finish("function_call_filter: MALFORMED_FUNCTION_CALL"), "RejectedCall", "malformed"),
    ];
    for (end, kind, words) in cases {
        assert_error(receive(Api::Chat, after_text(end)).await, kind, words);
    }
}

#[tokio::test]
async fn a_rejected_call_is_known_whatever_its_message_quotes() {
    let rejection = json!({
        "code": "tool_use_failed", "message": "no tool named `credit balance` or `context window`",
        "failed_generation": "<function=pay>",
    });
    assert_error(receive(Api::Chat, error(400, rejection)).await, "RejectedCall", "<function=pay>");
    let ollama = error(500, json!("error parsing tool call: raw='{'"));
    assert_error(receive(Api::Chat, ollama).await, "RejectedCall", "raw='{'");
}

#[tokio::test]
async fn a_usage_limit_holds_the_provider_until_it_resets() {
    let in_five_hours = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 18_000;
    let in_a_stream =
        json!({"error": {"type": "usage_limit_reached", "resets_in_seconds": 18_000}});
    let limits = [
        Reply::usage_limit(18_000),
        error(429, json!({"message": "Check your usage limits", "resets_at": in_five_hours})),
        events(&[in_a_stream]),
        Reply::rate_limited(18_000),
        Reply::error(429, "Limit on tokens per day. Please try again in 4h59m59.5s."),
    ];
    for limit in limits {
        let mock = MockModel::replying([limit]);
        let client = Client::new(&mock, Api::Chat);
        for _ in 0..2 {
            let result = client.ask().await;
            let Err(ModelError::CoolingDown { reason, remaining }) = result else {
                panic!("{result:?}")
            };
            assert!(reason.contains("usage limit"), "{reason}");
            assert!((17_000..=18_000).contains(&remaining.as_secs()), "{remaining:?}");
        }
        assert_eq!(mock.requests().len(), 1);
    }
}

#[tokio::test]
async fn a_reset_that_is_near_or_not_credible_counts_as_a_retry() {
    for (seconds, wait) in [(0, 0), (5, 5), (u64::MAX, 3600)] {
        let result = receive(Api::Chat, Reply::usage_limit(seconds)).await;
        let Err(ModelError::Transient { retry_after, .. }) = result else { panic!("{result:?}") };
        assert_eq!(retry_after, Some(Duration::from_secs(wait)));
    }
}

#[test]
fn openais_regions_and_azure_get_responses_where_they_serve_it() {
    let cases = [
        ("https://eu.api.openai.com/v1", "openai-responses"),
        ("https://team.openai.azure.com/openai/v1/", "openai-responses"),
        ("https://team.cognitiveservices.azure.com/openai/v1", "openai-responses"),
        ("https://gateway.example/v1/responses", "openai-responses"),
        ("https://team.openai.azure.com/openai/deployments/d?api-version=1", "openai-chat"),
        ("https://eu.api.openai.com/v1/chat/completions", "openai-chat"),
        ("https://notapi.openai.com/v1", "openai-chat"),
        ("https://gateway.example/v1", "openai-chat"),
    ];
    for (url, api) in cases {
        let all = providers("", &[("OPENAI_API_KEY", KEY), ("OPENAI_BASE_URL", url)]);
        assert_eq!(all.route("gpt-x").unwrap().api, api, "{url}");
    }
}

#[tokio::test]
async fn a_stream_of_another_api_is_not_retried() {
    let streams = [
        (Api::Chat, include_str!("../streams/chat-tool.sse")),
        (Api::Anthropic, include_str!("../streams/messages-tool.sse")),
        (Api::Responses, include_str!("../streams/responses-tool.sse")),
    ];
    for (spoken, stream) in streams {
        for api in Api::ALL.into_iter().filter(|api| *api != spoken) {
            let result = receive(api, Reply::events(stream)).await;
            assert_error(result, "NeedsOperator", "another API's format");
        }
    }
}

#[tokio::test]
async fn a_server_without_tools_or_a_key_without_a_workspace_says_what_to_change() {
    let cases = [
        (400, "gemma does not support tools", "Refused", "takes no tools"),
        (404, "No endpoints found that support tool use", "Refused", "takes no tools"),
        (500, "tools param requires --jinja flag", "Refused", "takes no tools"),
        (400, "anthropic-workspace-id is required", "NeedsOperator", "set headers = {"),
    ];
    for (status, message, kind, words) in cases {
        assert_error(receive(Api::Chat, Reply::error(status, message)).await, kind, words);
    }
}
