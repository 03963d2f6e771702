//! Tools declared in `homing.toml`.

pub(crate) mod check;
pub(crate) mod scripts;
pub(crate) mod session;
mod template;

use std::collections::BTreeSet;
use std::time::Duration;

use homing_agent::tool::{Access, Tool};
use serde_json::{Map, Value, json};

use crate::env::expand_all;
use crate::process::Output;
use crate::program::Place;
use crate::text::{self, MAX_RESULT};
use crate::{Program, Protocol, ToolConfig, Tools};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

impl ToolConfig {
    fn placeholders(&self) -> BTreeSet<&str> {
        template::names(self.command.get_ref().iter().skip(1).chain(&self.stdin))
    }

    fn schema(&self) -> Value {
        let Some(declared) = &self.parameters else {
            let names: Vec<_> = self.placeholders().into_iter().collect();
            let strings = names.iter().map(|name| ((*name).to_owned(), json!({"type": "string"})));
            return text::object_schema(strings.collect::<Map<_, _>>().into(), &names);
        };
        let mut schema = declared.get_ref().clone();
        if let Some(object) = schema.as_object_mut() {
            object.entry("type").or_insert("object".into());
        }
        schema
    }

    pub(crate) fn tool(&self, name: &str) -> Tool {
        let access = if self.read_only { Access::Read } else { Access::Execute };
        text::tool(name, access, &self.description, self.schema())
    }

    fn check_arguments(&self, arguments: &Value) -> Result<(), String> {
        let validator = jsonschema::validator_for(&self.schema()).map_err(|it| it.to_string())?;
        let errors = validator.iter_errors(arguments).take(5);
        let errors =
            errors.map(|it| format!("{} {}", it.instance_path(), text::clip(&it.to_string(), 300)));
        match errors.collect::<Vec<_>>().join(";") {
            errors if errors.is_empty() => Ok(()),
            errors => Err(format!("invalid arguments: {}", errors.trim())),
        }
    }

    fn program(&self, place: &Place, arguments: &Value) -> Result<Program, String> {
        self.check_arguments(arguments)?;
        let mut program = Program::new(template::argv(self.command.get_ref(), arguments)?);
        program.timeout = Some(self.timeout.unwrap_or(DEFAULT_TIMEOUT));
        program.sandboxed = self.sandbox.unwrap_or(place.caller.write_paths.is_some());
        program.env = expand_all(&self.env)?;
        if self.protocol == Protocol::Json {
            program.stdin = Some(format!("{arguments}\n").into());
        } else {
            program.stdin = self.stdin.as_ref().map(|it| template::fill(it, arguments).into());
            program.max_output = MAX_RESULT;
        }
        Ok(program)
    }
}

pub(crate) async fn call(
    tools: &Tools,
    place: &Place,
    name: &str,
    config: &ToolConfig,
    arguments: &Value,
) -> Result<String, String> {
    let mut program = config.program(place, arguments)?;
    scripts::record(tools, place, config).await?;
    let mut folder = None;
    if let Some(session) = &config.session {
        let ready = session::ready(tools, place, session.get_ref()).await?;
        program.env.splice(..0, ready.env);
        folder = Some(ready.folder);
    }
    let output = tools.prepare_in(place, program, folder)?.start().await;
    match config.protocol {
        Protocol::Json => read_json(name, &output),
        Protocol::Plain if !output.success() => Err(output.describe(name)),
        Protocol::Plain if output.stdout.is_empty() => Ok("[no output]".to_owned()),
        Protocol::Plain => Ok(output.stdout),
    }
}

fn read_json(name: &str, output: &Output) -> Result<String, String> {
    let reply: Value = serde_json::from_str(&output.stdout).unwrap_or_default();
    let show = |value: &Value| {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        text::clip(&text::lossy(text.as_bytes()), MAX_RESULT)
    };
    let described = || text::clip(&output.describe(name), MAX_RESULT);
    match (reply.get("error").filter(|error| !error.is_null()), reply.get("output")) {
        (Some(error), _) => Err(show(error)),
        _ if !output.success() => Err(described()),
        (None, Some(result)) => Ok(show(result)),
        _ if output.truncated => Err(format!("{name} printed more than the limit of 1 MiB")),
        _ => Err(format!("expected a JSON object with `output` or `error`, but {}", described())),
    }
}
