//! Against a server that speaks all three APIs, such as llama-server. See docs/reference/providers.md.

use homing_agent::model::{Message, Stop};
use homing_testkit::Api;

use crate::support::*;

#[tokio::test]
#[ignore = "needs a model server at HOMING_TEST_MODEL_URL"]
async fn a_real_model_talks_and_calls_a_tool_over_each_api() {
    let url = std::env::var("HOMING_TEST_MODEL_URL").expect("set HOMING_TEST_MODEL_URL");
    for api in Api::ALL {
        let name = api.name();
        let config =
            format!("[providers.real]\napi = '{name}'\nbase_url = '{url}'\nmax_output_tokens = 60");
        let client = Client::of(&providers(&config, &[]), "real/model");

        let talker = Client { tools: Vec::new(), ..client.clone() };
        let mut history = vec![user("Hello."), user("What is the capital of France?")];
        let reply = talker.turn(&mut history).await;
        println!("{name}: {reply:?}");
        assert!(text(&reply).contains("Paris") && text(&reply) == talker.shown());
        assert!(reply.usage.input_tokens > 0 && reply.usage.output_tokens > 0);

        history.pop();
        history.push(user("What is the weather in Paris?"));
        let reply = client.send(&history).await.unwrap();
        println!("{name}: {reply:?}");
        let call = calls(&reply).first().copied().expect("a tool call").clone();
        assert_eq!((call.name.as_str(), &reply.stop), ("get_weather", &Stop::End));
        assert!(call.arguments.contains("Paris"));

        let results: Vec<_> = calls(&reply).iter().map(|c| result(&c.id, "Sunny, 23 C")).collect();
        history.push(Message::Assistant(reply.blocks));
        history.extend(results);
        let reply = client.send(&history).await.unwrap();
        println!("{name}: {reply:?}");
        assert!(!reply.blocks.is_empty() && reply.usage.cached_tokens > 0);

        let too_long = client.send(&[user(&"word ".repeat(300_000))]).await;
        assert_error(too_long, "Overflow", "too long");
    }
}
