//! Tools declared in `homing.toml`.

pub(crate) mod check;
mod error;
pub(crate) mod scripts;
pub(crate) mod session;
mod template;

use std::collections::BTreeSet;
use std::time::Duration;

use homing_agent::tool::{Access, Prepared, Tool, ToolError};
use serde_json::{Map, Value, json};

use self::error::CommandError;
use crate::built_in::PreparedCall;
use crate::env::expand_all;
use crate::error::for_model;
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

    fn check_arguments(&self, arguments: &Value) -> Result<(), CommandError> {
        let validator = jsonschema::validator_for(&self.schema());
        let validator = validator.map_err(|error| CommandError::Schema(Box::new(error)))?;
        let errors = validator.iter_errors(arguments).take(5);
        let errors: Vec<String> = errors
            .map(|it| format!("{} {}", it.instance_path(), text::clip(&it.to_string(), 300)))
            .collect();
        if errors.is_empty() { Ok(()) } else { Err(CommandError::Arguments(errors)) }
    }

    fn program(&self, place: &Place, arguments: &Value) -> Result<Program, ToolError> {
        self.check_arguments(arguments).map_err(for_model)?;
        let argv = template::argv(self.command.get_ref(), arguments).map_err(for_model)?;
        let mut program = Program::new(argv);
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

pub(crate) async fn prepare(
    tools: &Tools,
    place: &Place,
    name: &str,
    config: &ToolConfig,
    arguments: &Value,
) -> PreparedCall {
    let mut program = config.program(place, arguments)?;
    scripts::record(tools, place, config).await?;
    let mut folder = None;
    if let Some(session) = &config.session {
        let ready = session::ready(tools, place, session.get_ref()).await?;
        program.env.splice(..0, ready.env);
        folder = Some(ready.folder);
    }
    let program = tools.prepare_in(place, program, folder).await?;
    let read = match config.protocol {
        Protocol::Plain => read_plain,
        Protocol::Json => read_json,
    };
    let name = name.to_owned();
    Ok(Prepared::new(async move { read(name, program.start().await).map_err(for_model) }))
}

fn read_plain(tool: String, output: Output) -> Result<String, CommandError> {
    if !output.success() {
        return Err(CommandError::Failed { tool, output });
    }
    Ok(if output.stdout.is_empty() { "[no output]".to_owned() } else { output.stdout })
}

fn read_json(tool: String, output: Output) -> Result<String, CommandError> {
    let reply: Value = serde_json::from_str(&output.stdout).unwrap_or_default();
    let show = |value: &Value| {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        text::clip(&text::lossy(text.as_bytes()), MAX_RESULT)
    };
    match (reply.get("error").filter(|error| !error.is_null()), reply.get("output")) {
        (Some(error), _) => Err(CommandError::Reported(show(error))),
        _ if !output.success() => Err(CommandError::FailedInJson { tool, output }),
        (None, Some(result)) => Ok(show(result)),
        _ if output.truncated => Err(CommandError::LongReply(tool)),
        _ => Err(CommandError::NoReply { tool, output }),
    }
}
