use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use homing_agent::model::{
    Block, FailedCall, Message, Model, ModelError, Models, Reply, Request, ToolCall, ToolResult,
};
use homing_agent::tool::ToolSpec;
use homing_providers::{ProviderConfig, Providers};
use homing_testkit::{self as kit, Api, MockModel, json};

pub const KEY: &str = "sk-test-Zq81mXv04LwpT7ybRn3c";

pub fn parse(text: &str) -> Result<BTreeMap<String, ProviderConfig>, toml::de::Error> {
    #[derive(serde::Deserialize)]
    struct File {
        #[serde(default)]
        providers: BTreeMap<String, ProviderConfig>,
    }
    toml::from_str::<File>(text).map(|file| file.providers)
}

pub fn providers(text: &str, env: &[(&str, &str)]) -> Providers {
    let lookup = |name: &str| env.iter().find(|pair| pair.0 == name).map(|pair| pair.1.to_owned());
    Providers::new(parse(text).unwrap(), lookup)
}

/// A model, with the parts of a request that tests seldom change.
#[derive(Clone)]
pub struct Client {
    pub model: Arc<dyn Model>,
    pub system: String,
    pub tools: Vec<ToolSpec>,
    pub effort: Option<&'static str>,
    pub cache_key: String,
    pub shown: Arc<Mutex<String>>,
}

impl Client {
    pub fn of(providers: &Providers, model: &str) -> Self {
        let weather = ToolSpec {
            name: "get_weather".into(),
            description: "Get the current weather in a city".into(),
            parameters: json!({
                "type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"],
            }),
        };
        Self {
            model: providers.get(model).unwrap(),
            system: "Be brief.".into(),
            tools: vec![weather],
            effort: None,
            cache_key: "audit.storage".into(),
            shown: Arc::default(),
        }
    }

    pub fn new(mock: &MockModel, api: Api) -> Self {
        Self::with(mock, api, "test", "")
    }

    /// `settings` continues the provider's table.
    pub fn with(mock: &MockModel, api: Api, model: &str, settings: &str) -> Self {
        let providers =
            providers(&(mock.config(api) + settings), &[(MockModel::KEY_VARIABLE, KEY)]);
        Self::of(&providers, &format!("mock/{model}"))
    }

    pub async fn send(&self, messages: &[Message]) -> Result<Reply, ModelError> {
        self.complete(messages).await.map_err(|failed| failed.error)
    }

    pub async fn complete(&self, messages: &[Message]) -> Result<Reply, FailedCall> {
        let messages: Vec<_> = messages.iter().collect();
        let request = Request {
            system: &self.system,
            messages: &messages,
            tools: &self.tools,
            cache_key: &self.cache_key,
            effort: self.effort,
        };
        self.model.complete(request, &|text| self.shown.lock().unwrap().push_str(text)).await
    }

    pub async fn ask(&self) -> Result<Reply, ModelError> {
        self.send(&[user("task")]).await
    }

    /// Takes a turn as the loop would: stores the reply, reads it back and answers it.
    pub async fn turn(&self, history: &mut Vec<Message>) -> Reply {
        let reply = self.send(history).await.unwrap();
        let stored = serde_json::to_string(&Message::Assistant(reply.blocks.clone())).unwrap();
        history.push(serde_json::from_str(&stored).unwrap());
        let calls = calls(&reply);
        history.extend(calls.iter().rev().map(|call| result(&call.id, &call.arguments)));
        if calls.is_empty() {
            history.push(user("go on"));
        }
        reply
    }

    pub fn shown(&self) -> String {
        self.shown.lock().unwrap().clone()
    }
}

/// What a client makes of one reply from the server.
pub async fn receive(api: Api, reply: kit::Reply) -> Result<Reply, ModelError> {
    let mock = MockModel::replying([reply]).with_key(KEY);
    let result = Client::new(&mock, api).ask().await;
    mock.assert_no_violations();
    result
}

pub fn events(events: &[serde_json::Value]) -> kit::Reply {
    kit::Reply::events(events.iter().map(|event| format!("data: {event}\n\n")).collect::<String>())
}

pub fn user(text: &str) -> Message {
    Message::User(text.into())
}

pub fn result(call: &str, text: &str) -> Message {
    Message::Result(ToolResult { call: call.into(), text: text.into(), is_error: false })
}

pub fn call(id: &str, name: &str, arguments: &str) -> Block {
    Block::Call(ToolCall { id: id.into(), name: name.into(), arguments: arguments.into() })
}

pub fn calls(reply: &Reply) -> Vec<&ToolCall> {
    let calls = reply.blocks.iter().filter_map(|block| match block {
        Block::Call(call) => Some(call),
        _ => None,
    });
    calls.collect()
}

pub fn arguments(reply: &Reply) -> Vec<&str> {
    calls(reply).into_iter().map(|call| call.arguments.as_str()).collect()
}

pub fn text(reply: &Reply) -> String {
    let texts = reply.blocks.iter().filter_map(|block| match block {
        Block::Text(text) => Some(text.as_str()),
        _ => None,
    });
    texts.collect()
}

/// Asserts an error's kind, and words in its message.
#[track_caller]
pub fn assert_error(result: Result<Reply, ModelError>, kind: &str, words: &str) {
    let error = result.unwrap_err();
    assert!(format!("{error:?}").starts_with(kind), "expected {kind}, got {error:?}");
    assert!(error.to_string().contains(words), "expected {words:?} in {error:?}");
}
