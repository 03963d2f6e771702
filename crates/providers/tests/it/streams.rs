//! Recorded streams, and the ways in which real servers stray from the formats.

use homing_agent::model::{Block, Stop};
use homing_testkit::{Api, MockModel, Reply, json};
use serde_json::Value;

use crate::support::*;

const PARIS: &str = r#"{"city": "Paris"}"#;
const TOKYO: &str = r#"{"city": "Tokyo"}"#;

/// Recorded from llama.cpp: the API, the stream, its calls' arguments and its token counts.
const RECORDED: [(Api, &str, &[&str], [u64; 2]); 6] = [
    (Api::Chat, include_str!("../streams/chat-text.sse"), &[], [24, 10]),
    (Api::Chat, include_str!("../streams/chat-tool.sse"), &[PARIS], [276, 31]),
    (Api::Chat, include_str!("../streams/chat-parallel.sse"), &[PARIS, TOKYO], [279, 50]),
    (Api::Anthropic, include_str!("../streams/messages-tool.sse"), &[PARIS], [276, 31]),
    (Api::Responses, include_str!("../streams/responses-tool.sse"), &[PARIS], [276, 31]),
    (Api::Chat, include_str!("../streams/chat-truncated.sse"), &["{\""], [0, 0]),
];

fn chat(deltas: &[Value]) -> Reply {
    let chunks = deltas.iter().map(|delta| json!({"choices": [{"delta": delta}]}));
    let end = json!({"choices": [{"delta": {}, "finish_reason": "stop"}]});
    events(&chunks.chain([end]).collect::<Vec<_>>())
}

#[tokio::test]
async fn recorded_streams_give_their_text_calls_and_counts() {
    for (api, stream, expected, counts) in RECORDED {
        let reply = receive(api, Reply::events(stream)).await.unwrap();
        assert_eq!(arguments(&reply), expected);
        assert!(calls(&reply).iter().all(|call| call.name == "get_weather" && call.id.len() > 30));
        let said = if expected.is_empty() { "Hello! How can I assist you today?" } else { "" };
        assert_eq!(text(&reply), said);
        if counts == [0, 0] {
            // It has no counts, and budgets need some.
            assert!(reply.usage.input_tokens > 0 && reply.usage.output_tokens > 0);
            assert_eq!(reply.stop, Stop::Length);
        } else {
            assert_eq!([reply.usage.input_tokens, reply.usage.output_tokens], counts);
            assert!(reply.usage.cached_tokens > 0);
            assert_eq!(reply.stop, Stop::End);
        }
    }
}

#[tokio::test]
async fn recorded_streams_read_the_same_however_they_are_split_or_their_lines_end() {
    for (api, stream, ..) in RECORDED {
        let whole = receive(api, Reply::events(stream)).await.unwrap();
        let variants = [
            stream.to_owned(),
            stream.replace('\n', "\r\n"),
            stream.replace('\n', "\r").replace("data: ", "data:"),
            format!("\u{feff}{}", stream.trim_end().replace("\n\n", "\n\n: ping\nid: 1\n\n")),
            stream.replace("data: {", "data: {\r\ndata: "),
        ];
        for variant in variants {
            // Each piece is an HTTP chunk of its own, so the first size splits at every byte.
            for size in [1, 7, 1000] {
                let pieces = Reply::events(variant.clone()).in_pieces(size);
                assert_eq!(receive(api, pieces).await.unwrap(), whole);
            }
        }
    }
}

#[tokio::test]
async fn a_recorded_stream_cut_anywhere_gives_all_of_the_reply_or_an_error() {
    for (api, stream, ..) in RECORDED {
        let whole = receive(api, Reply::events(stream)).await.unwrap();
        let mock = MockModel::start(move |request| {
            Reply::events(&stream[..request.task.parse().unwrap()])
        });
        let client = Client::new(&mock, api);
        let line_ends = stream.match_indices('\n').map(|(at, _)| at);
        for end in line_ends.flat_map(|at| [at - 5, at]) {
            match client.send(&[user(&end.to_string())]).await {
                Ok(reply) => assert_eq!((&reply.blocks, &reply.stop), (&whole.blocks, &whole.stop)),
                broken => assert_error(broken, "Transient", "early"),
            }
        }
    }
}

#[tokio::test]
async fn text_that_is_not_quite_unicode_or_json_is_kept_as_well_as_it_can_be() {
    let odd = b"a\\u0000\0 \xe2\x80\xa8 \\ud83d \\udc00 \\ud83e\\udd80\xf0\x9f\xa6\x80 \xff\xc3 z";
    let streams = [
        r#"data: {"choices":[{"delta":{"content":"@"},"finish_reason":"stop"}]}"#,
        "data: {\"type\":\"content_block_start\",\"content_block\":{\"type\":\"text\",\"text\":\"@\"}}\n\n\
         data: {\"type\":\"message_delta\",\"delta\":{\"stop_reason\":\"end_turn\"}}",
        r#"data: {"type":"response.completed","response":{"output":[{"type":"message","content":[{"text":"@"}]}]}}"#,
    ];
    for (api, stream) in Api::ALL.into_iter().zip(streams) {
        let (before, after) = stream.split_once('@').unwrap();
        let bytes = [before.as_bytes(), odd, after.as_bytes()].concat();
        let reply = receive(api, Reply::events(bytes).in_pieces(1)).await.unwrap();
        assert_eq!(text(&reply), "a\0\0 \u{2028} \u{fffd} \u{fffd} 🦀🦀 \u{fffd}\u{fffd} z");
    }
}

#[tokio::test]
async fn chat_calls_are_told_apart_however_a_server_numbers_them() {
    let delta = |index: Option<u8>, id: Option<&str>, name: Option<&str>, arguments: Value| {
        let function = json!({"name": name, "arguments": arguments});
        json!({"tool_calls": [{"index": index, "id": id, "function": function}]})
    };
    let (a, one, two) = (Some("a"), || json!(r#"{"n":1}"#), || json!(r#"{"n":2}"#));
    let servers = [
        vec![delta(Some(0), Some("x"), a, one()), delta(Some(0), Some("y"), a, two())],
        vec![delta(None, None, a, one()), delta(None, None, a, two())],
        vec![delta(Some(0), None, a, json!({"n": 1})), delta(Some(5), None, a, json!({"n": 2}))],
        // Interleaved, with the id and the name repeated, or a new id on each fragment.
        vec![
            delta(Some(0), Some("x"), a, json!("{\"n\"")),
            delta(Some(1), Some("y"), None, json!("{\"n\"")),
            delta(Some(0), Some("x"), a, json!(":1}")),
            delta(Some(1), None, a, json!(":")),
            delta(Some(1), Some("z"), None, json!("2}")),
        ],
    ];
    for deltas in servers {
        let reply = receive(Api::Chat, chat(&deltas)).await.unwrap();
        assert_eq!(arguments(&reply), [r#"{"n":1}"#, r#"{"n":2}"#]);
        assert!(calls(&reply).iter().all(|call| call.name == "a"));
    }
}

#[tokio::test]
async fn chat_reasoning_goes_back_in_the_field_that_it_came_in() {
    let signed = json!({"google": {"thought_signature": "s"}});
    let call = json!({"id": "x", "function": {"name": "a"}, "extra_content": signed});
    let deltas = [json!({"reasoning": "h"}), json!({"reasoning": "m", "tool_calls": [call]})];
    let mock = MockModel::replying([chat(&deltas)]);
    let (client, mut history) = (Client::new(&mock, Api::Chat), vec![user("task")]);
    client.turn(&mut history).await;
    client.turn(&mut history).await;
    let message = &mock.requests()[1].json()["messages"][2];
    assert_eq!(message["reasoning"], "hm");
    assert_eq!(message["tool_calls"][0]["extra_content"], signed);
}

#[tokio::test]
async fn redacted_thinking_is_kept_and_thinking_that_never_closed_is_not() {
    let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let redacted = json!({"type": "redacted_thinking", "data": "secret"});
    let stream = events(&[
        start(0, redacted.clone()),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "an_event_of_the_future"}),
        start(1, json!({"type": "thinking", "thinking": "so"})),
        json!({"type": "message_delta", "delta": {"stop_reason": "max_tokens"}}),
    ]);
    let reply = receive(Api::Anthropic, stream).await.unwrap();
    let kept = Block::Opaque { api: "anthropic".into(), data: redacted.to_string() };
    assert_eq!((reply.blocks, reply.stop), (vec![kept], Stop::Length));
}

#[tokio::test]
async fn a_reasoning_item_is_kept_byte_for_byte_unless_it_only_refers_to_storage() {
    let item = r#"{"type":"reasoning", "id":"rs_1","encrypted_content":"\u0041","new":1.50}"#;
    let bare = r#"{"type":"reasoning","id":"rs_2","encrypted_content":null,"summary":[]}"#;
    let done =
        |item| format!("data: {{\"type\":\"response.output_item.done\",\"item\":{item}}}\n\n");
    let stream = done(item) + &done(bare) + "data: {\"type\":\"response.completed\"}";
    let reply = receive(Api::Responses, Reply::events(stream)).await.unwrap();
    assert_eq!(reply.blocks, [Block::Opaque { api: "openai-responses".into(), data: item.into() }]);
}

#[tokio::test]
async fn a_content_filter_is_a_refusal() {
    let chat = json!({"choices": [{"delta": {}, "finish_reason": "content_filter"}]});
    let details = json!({"incomplete_details": {"reason": "content_filter"}});
    let responses = json!({"type": "response.incomplete", "response": details});
    for (api, event) in [(Api::Chat, chat), (Api::Responses, responses)] {
        let stop = receive(api, events(&[event])).await.unwrap().stop;
        assert!(matches!(stop, Stop::Refusal(reason) if reason.contains("filter")));
    }
}

#[tokio::test]
async fn a_completed_response_that_used_the_whole_limit_was_cut() {
    let mock = MockModel::replying([17, 18].map(|output| Reply::text("half").usage(9, output)));
    let client = Client::with(&mock, Api::Responses, "test", "max_output_tokens = 18");
    assert_eq!(client.ask().await.unwrap().stop, Stop::End);
    assert_eq!(client.ask().await.unwrap().stop, Stop::Length);
}
