//! One small real call, to learn whether agents can work with a model.

use homing_agent::model::{Block, Message, Models, Reply, Request, Stop, Unavailable};
use homing_agent::tool::ToolSpec;
use homing_domain::Usage;
use serde::Serialize;
use serde_json::{Value, json};

use crate::Setup;

const TOOL: &str = "get_weather";
const QUESTION: &str = "What is the weather in Paris? Call the get_weather tool.";
/// How many characters of a wrong reply are repeated.
const MAX_QUOTE: usize = 200;

/// What came of a trial call.
#[derive(Debug, Serialize)]
pub struct ModelCheck {
    /// As `provider/model`.
    pub name: String,
    /// The API that was spoken, by its name in the config.
    pub api: &'static str,
    /// Where the call went, without its query.
    pub url: String,
    /// What the call spent.
    pub usage: Usage,
    /// Why agents cannot work with this model, and what to try. `None` if they can.
    pub problem: Option<String>,
}

impl Setup {
    /// Asks the named model, or else the default one, to call a tool. It tries once and stores nothing.
    pub async fn check_model(&self, name: Option<&str>) -> Result<ModelCheck, Unavailable> {
        let name = match (name, &self.model) {
            (Some(name), _) => self.providers.resolve(name)?,
            (None, Ok(default)) => default.clone(),
            (None, Err(why)) => return Err(Unavailable::Misconfigured(why.to_string())),
        };
        let model = self.providers.get(&name)?;
        let route = self.providers.route(&name)?;
        let request = Request {
            system: "",
            messages: &[&Message::User(QUESTION.to_owned())],
            tools: &[tool()],
            cache_key: "",
            effort: None,
        };
        let (usage, problem) = match model.complete(request, &|_| {}).await {
            Ok(reply) => (reply.usage, judge(&name, &reply, &*self.providers)),
            Err(failed) => (failed.usage, Some(failed.error.to_string())),
        };
        Ok(ModelCheck { name, api: route.api, url: route.url, usage, problem })
    }
}

fn tool() -> ToolSpec {
    ToolSpec {
        name: TOOL.to_owned(),
        description: "Get the current weather in a city".to_owned(),
        parameters: json!({
            "type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"],
        }),
    }
}

/// What is wrong with a reply, unless it holds the call that was asked for.
fn judge(name: &str, reply: &Reply, models: &dyn Models) -> Option<String> {
    let mut written = String::new();
    for block in &reply.blocks {
        match block {
            Block::Call(call) if call.name == TOOL && names_a_city(&call.arguments) => return None,
            Block::Call(call) => written += &format!("{}({})", call.name, call.arguments),
            Block::Text(text) => written += text,
            Block::Opaque { .. } => {}
        }
    }
    // Before the cut, which could leave half of a key.
    models.hide_keys(&mut written);
    let written: String = written.trim().chars().take(MAX_QUOTE).collect();
    Some(match &reply.stop {
        Stop::Refusal(reason) => format!("{name} declined a harmless request: {reason}"),
        Stop::Length => format!(
            "{name} reached its output limit before it had called the tool: raise \
             max_output_tokens, or the server's context size"
        ),
        Stop::End => format!(
            "{name} answered, but did not call the tool as asked (it wrote {written:?}): choose a \
             model that supports tools, and check that its server has tool calls turned on"
        ),
    })
}

fn names_a_city(arguments: &str) -> bool {
    serde_json::from_str::<Value>(arguments).is_ok_and(|arguments| arguments["city"].is_string())
}
