//! Each way that a call can fail, and whose trouble it becomes.

use std::io::{Read, Write};
use std::time::Duration;

use homing_agent::model::ModelError;
use homing_testkit::{Api, Gate, MockModel, Reply, Violation, json};

use crate::support::*;

fn body(status: u16, body: &str) -> Reply {
    Reply::raw(status, "application/json", body)
}

#[tokio::test]
async fn a_stream_that_breaks_off_is_never_taken_for_a_reply() {
    let half = || Reply::text("half").and_call("a", "{}");
    for api in Api::ALL {
        assert_error(receive(api, half().then_error("boom")).await, "Transient", "boom");
        assert_error(receive(api, half().then_end_early()).await, "Transient", "early");
        assert_error(receive(api, half().then_drop()).await, "Transient", "lost");
        assert_error(receive(api, Reply::events("")).await, "Transient", "early");
        assert_error(receive(api, Reply::events("data: [DONE]\n\n")).await, "Transient", "early");
        assert_error(receive(api, Reply::events("data: {\"cho")).await, "Transient", "early");
        assert_error(receive(api, Reply::events("data: oops\n\n")).await, "Transient", "not JSON");
    }
}

#[tokio::test]
async fn a_reply_that_breaks_off_gives_what_the_provider_had_counted() {
    let half = || Reply::text("half").usage(900, 100);
    let text = json!({"choices": [{"delta": {"content": "half"}}]});
    let usage = json!({"prompt_tokens": 900, "completion_tokens": 100});
    let cases = [
        // Anthropic counts the prompt, and one token of output, at the start.
        (Api::Anthropic, half().then_error("boom"), (900, 1)),
        (Api::Anthropic, half().then_drop(), (900, 1)),
        (Api::Anthropic, half().then_end_early(), (900, 1)),
        (Api::Responses, half().then_error("boom"), (900, 100)),
        (Api::Chat, events(&[text.clone(), json!({"usage": usage})]), (900, 100)),
        (Api::Chat, events(&[text, json!({"error": "boom", "usage": usage})]), (900, 100)),
        (Api::Chat, half().then_drop(), (0, 0)),
        (Api::Responses, half().then_drop(), (0, 0)),
    ];
    for (api, reply, (input, output)) in cases {
        let mock = MockModel::replying([reply]);
        let client = Client::with(&mock, api, "test", "price = { input = 1e6, output = 1e6 }");
        let usage = client.complete(&[user("task")]).await.unwrap_err().usage;
        assert_eq!((usage.input_tokens, usage.output_tokens), (input, output), "{api:?}");
        assert_eq!(usage.cost_usd(), Some((input + output) as f64), "{api:?}");
    }
}

#[tokio::test]
async fn each_kind_of_silence_has_its_own_timeout() {
    let cases = [
        ("first_token", Reply::silence()),
        ("first_token", Reply::default().then_stall()),
        ("stall", Reply::text("half").then_stall()),
        ("reply", Reply::text("half").then_stall()),
    ];
    for api in Api::ALL {
        for (key, reply) in cases.clone() {
            let mock = MockModel::replying([reply]);
            let client = Client::with(&mock, api, "test", &format!("timeouts.{key} = '5m'"));
            let (result, ()) = tokio::join!(client.ask(), async {
                mock.until(|_| true).await;
                while key != "first_token" && client.shown().is_empty() {
                    tokio::task::yield_now().await;
                }
                // From here the clock jumps to the first timeout.
                tokio::time::pause();
            });
            tokio::time::resume();
            assert_error(result, "Transient", &format!("raise timeouts.{key} "));
            // The connection is closed, so that the server stops working for nobody.
            tokio::task::spawn_blocking(move || mock.wait_for_in_flight(0)).await.unwrap();
        }
    }
}

#[tokio::test]
async fn a_slow_first_token_is_not_a_stall() {
    let gate = Gate::new();
    let mock = MockModel::replying([Reply::text("ok").held(&gate)]);
    let client = Client::with(&mock, Api::Chat, "test", "timeouts.stall = '5m'");
    let (result, ()) = tokio::join!(client.ask(), async {
        mock.until(|_| true).await;
        tokio::time::pause();
        tokio::time::sleep(Duration::from_mins(10)).await;
        tokio::time::resume();
        gate.open();
    });
    result.unwrap();
}

#[tokio::test]
async fn events_and_replies_are_bounded() {
    let endless_line = Reply::events(format!("data: {}", "x".repeat(17 << 20)));
    assert_error(receive(Api::Chat, endless_line).await, "Refused", "16 MiB");
    let call = |n| json!({"index": n, "function": {"name": "a"}});
    let many =
        json!({"choices": [{"delta": {"tool_calls": Vec::from_iter((0..10_001).map(call))}}]});
    assert_error(receive(Api::Chat, events(&[many])).await, "Refused", "10,000 parts");
    let text = "x".repeat(1 << 20);
    let deltas = [
        json!({"choices": [{"delta": {"reasoning": text}}]}),
        json!({"type": "content_block_start", "content_block": {"type": "text", "text": text}}),
        json!({"type": "response.output_text.delta", "delta": text}),
    ];
    for (api, delta) in Api::ALL.into_iter().zip(deltas) {
        let stream = Reply::events(format!("data: {delta}\n\n").repeat(9));
        assert_error(receive(api, stream).await, "Refused", "8 MiB");
    }
}

#[tokio::test]
async fn statuses_are_sorted_by_who_can_fix_them() {
    let cases = [
        (400, "Refused"),
        (401, "NeedsOperator"),
        (402, "NeedsOperator"),
        (403, "NeedsOperator"),
        (408, "Transient"),
        (413, "Overflow"),
        (422, "Refused"),
        (429, "Transient"),
        (500, "Transient"),
        (501, "Refused"),
        (502, "Transient"),
        (529, "Transient"),
    ];
    for api in Api::ALL {
        for (status, kind) in cases {
            assert_error(receive(api, Reply::error(status, "the cause")).await, kind, "the cause");
        }
        assert_error(receive(api, Reply::out_of_credit()).await, "NeedsOperator", "add credit");
    }
    let page = Reply::raw(502, "text/html", "<html>".repeat(100_000));
    assert_error(receive(Api::Chat, page).await, "Transient", "HTTP 502: a web page)");
    let per_minute =
        Reply::error(429, "You exceeded your current quota, check your billing details");
    assert_error(receive(Api::Chat, per_minute).await, "Transient", "rate limited");
}

#[tokio::test]
async fn errors_in_mid_stream_are_sorted_like_those_at_the_start() {
    let failed = |code| json!({"type": "response.failed", "response": {"error": {"code": code, "message": "why"}}});
    let typed = |kind| json!({"type": "error", "error": {"type": kind, "message": "why"}});
    let cases = [
        (Api::Responses, failed("context_length_exceeded"), "Overflow"),
        (Api::Responses, failed("insufficient_quota"), "NeedsOperator"),
        (Api::Responses, failed("invalid_prompt"), "Refused"),
        (Api::Responses, json!({"type": "error", "code": null, "message": "why"}), "Transient"),
        (Api::Anthropic, typed("overloaded_error"), "Transient"),
        (Api::Anthropic, typed("billing_error"), "NeedsOperator"),
        (Api::Anthropic, typed("invalid_request_error"), "Refused"),
        (Api::Chat, json!({"error": "why"}), "Transient"),
        (Api::Chat, json!({"error": {"code": 400, "message": "why"}}), "Refused"),
    ];
    for (api, event, kind) in cases {
        assert_error(receive(api, events(&[event])).await, kind, "why");
    }
    let old_llama = Reply::events("error: {\"code\":500,\"message\":\"why\"}\n\ndata: [DONE]\n\n");
    assert_error(receive(Api::Chat, old_llama).await, "Transient", "why");
    assert_error(receive(Api::Chat, body(200, r#"{"error":"why"}"#)).await, "Transient", "why");
    let aborted = json!({"choices": [{"delta": {"content": "ha"}, "finish_reason": "abort"}]});
    assert_error(receive(Api::Chat, events(&[aborted])).await, "Transient", "gave up");
}

#[tokio::test]
async fn overflow_is_known_in_each_servers_words() {
    for api in Api::ALL {
        let mock = MockModel::replying([]).with_window(10);
        assert_error(Client::new(&mock, api).ask().await, "Overflow", "too long for mock/test");
        assert!(matches!(mock.violations()[..], [Violation::OverWindow(_)]));
    }
    let replies = [
        body(400, include_str!("../streams/chat-context-overflow.json")),
        body(400, r#"{"object":"error","message":"This model's maximum context length is 4096"}"#),
        body(400, r#"{"error":"the input length exceeds the context length"}"#),
        body(400, r#"[{"error":{"message":"The input token count (9) exceeds the maximum"}}]"#),
        Reply::error(400, "The prompt (length 9) is longer than the maximum model length of 8"),
        Reply::error(400, "input length and `max_tokens` exceed context limit: 9 + 1 > 8"),
        Reply::error(500, "Context size has been exceeded."),
        Reply::error(429, "Request too large for m on tokens per min (TPM): Limit 8, Requested 9"),
    ];
    for reply in replies {
        assert_error(receive(Api::Chat, reply).await, "Overflow", "too long");
    }
}

#[tokio::test]
async fn retry_after_is_read_in_all_its_forms() {
    let limited = || Reply::error(429, "slow down");
    let dated = |date| limited().header("date", "Sun, 06 Nov 1994 08:49:00 GMT").retry_after(date);
    let cases = [
        (limited().retry_after(7), Some(7.0)),
        (limited().retry_after("1.5"), Some(1.5)),
        (limited().retry_after(9).header("retry-after-ms", 250), Some(0.25)),
        (dated("Sun, 06 Nov 1994 08:49:37 GMT"), Some(37.0)),
        (dated("Sunday, 06-Nov-94 08:49:37 GMT"), Some(37.0)),
        (dated("Sun Nov  6 08:49:37 1994"), Some(37.0)),
        (dated("Sun, 06 Nov 1994 08:00:00 GMT"), Some(0.0)),
        (limited().retry_after("1e300"), Some(3600.0)),
        (limited().retry_after(-1), None),
        (limited().retry_after("NaN"), None),
        (limited().retry_after("soon"), None),
        (Reply::error(503, "down").retry_after(3), Some(3.0)),
        (Reply::error(429, "Please try again in 1m2.5s. See the docs."), Some(62.5)),
        (Reply::default().then_error("Try again in 20 seconds."), Some(20.0)),
    ];
    for (reply, expected) in cases {
        let Err(ModelError::Transient { retry_after, .. }) = receive(Api::Chat, reply).await else {
            panic!("not transient, where {expected:?} was expected")
        };
        assert_eq!(retry_after.map(|wait| wait.as_secs_f64()), expected);
    }
}

#[tokio::test]
async fn a_cooldown_holds_for_all_of_one_providers_models_until_it_ends() {
    let gate = Gate::new();
    let replies =
        [Reply::rate_limited(1).held(&gate), Reply::rate_limited(3000), Reply::text("ok")];
    let mock = MockModel::replying(replies);
    let all = providers(&(mock.provider("a", Api::Chat) + &mock.provider("b", Api::Chat)), &[]);
    let [one, two, other] = ["a/one", "a/two", "b/one"].map(|name| Client::of(&all, name));
    let (shorter, ()) = tokio::join!(one.ask(), async {
        mock.until(|_| true).await;
        assert_error(one.ask().await, "Transient", "rate limited");
        gate.open();
    });
    assert_error(shorter, "Transient", "rate limited");

    let Err(ModelError::CoolingDown { reason, remaining }) = two.ask().await else { panic!() };
    assert!(reason.contains("Rate limit reached") && remaining > Duration::from_secs(2000));
    assert_eq!(mock.requests().len(), 2);
    other.ask().await.unwrap();

    tokio::time::pause();
    tokio::time::advance(remaining).await;
    tokio::time::resume();
    two.ask().await.unwrap();
}

#[tokio::test]
async fn one_requests_server_error_holds_up_no_other() {
    let mock = MockModel::replying([Reply::error(500, "odd"), Reply::text("ok")]);
    let client = Client::new(&mock, Api::Chat);
    assert_error(client.ask().await, "Transient", "odd");
    client.ask().await.unwrap();
    assert_eq!(mock.requests().len(), 2);
}

#[tokio::test]
async fn a_wrong_url_or_model_says_what_to_check() {
    let mock = MockModel::replying([]);
    let at = |url: String| {
        Client::of(&providers(&format!("[providers.p]\nbase_url = '{url}'"), &[]), "p/m")
    };
    let address = mock.address();
    assert_error(at(format!("http://{address}")).ask().await, "NeedsOperator", "end in /v1");
    let page = Reply::raw(200, "text/html", "<html>");
    assert_error(receive(Api::Chat, page).await, "NeedsOperator", "check the base_url");

    // Bound, so that nothing else has the port, but not listening.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let down = at(format!("http://{}/v1", closed.local_addr().unwrap()));
    assert_error(down.ask().await, "Transient", "check that the server is running");

    for words in ["model: test", "The model `test` does not exist", "model \"test\" not found"] {
        let result = receive(Api::Chat, Reply::error(404, words)).await;
        assert_error(result, "Refused", "check the model's name");
    }
}

#[tokio::test]
async fn a_server_that_takes_one_call_per_connection_fails_none() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let config = format!("[providers.p]\nbase_url = 'http://{}'", listener.local_addr().unwrap());
    let server = std::thread::spawn(move || {
        for mut socket in listener.incoming().take(3).map(Result::unwrap) {
            let (mut request, mut byte) = (Vec::new(), [0]);
            while !request.ends_with(b"\"user\"}]}") && !request.ends_with(b"\"task\"}]}") {
                socket.read_exact(&mut byte).unwrap();
                request.extend(byte);
            }
            let body = r#"data: {"choices":[{"finish_reason":"stop"}]}"#;
            write!(socket, "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len())
                .unwrap();
            // It looks open until the client closes it or sends more.
            let _ = socket.read(&mut byte);
        }
    });
    let client = Client::of(&providers(&config, &[]), "p/m");
    for _ in 0..3 {
        client.ask().await.unwrap();
    }
    tokio::task::spawn_blocking(|| server.join().unwrap()).await.unwrap();
}
