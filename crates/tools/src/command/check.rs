//! What `homing check` asks.

use std::collections::BTreeMap;
use std::path::Path;

use homing_agent::definitions::BUILT_IN_TOOLS;
use homing_agent::tool::{Caller, Invocation, Toolbox};
use serde_json::Value;
use toml::Spanned;

use super::scripts;
use crate::env::expand_all;
use crate::error::Result;
use crate::problem::Problem;
use crate::process::find_program;
use crate::{Config, Error, Protocol, ToolConfig, Tools, state};

type Command = Spanned<Vec<String>>;

impl Config {
    /// The mistakes that show without looking at the machine. [`Tools::new`] refuses a config that
    /// has any.
    pub fn validate(&self) -> Vec<Problem> {
        let empty = self.commands().into_iter().filter(|(_, it, _)| it.get_ref().is_empty());
        let mut problems: Vec<_> = empty
            .map(|(key, at, _)| Problem::new(key, at, "give the program and its arguments"))
            .collect();
        for (name, tool) in &self.tools {
            problems.extend(name_problem(name, tool));
            problems.extend(self.session_problem(name, tool));
            problems.extend(input_problem(name, tool));
        }
        problems
    }

    /// The same, with missing programs, scripts and variables. Runs nothing.
    pub fn check(&self, workspace: &Path) -> Vec<Problem> {
        let mut problems = self.validate();
        for (key, command, env) in self.commands() {
            let Some(program) = command.get_ref().first() else { continue };
            let found = env.and_then(|env| Ok(find_program(program, workspace, &env)?));
            problems.extend(found.err().map(|error| Problem::new(key, command, error.to_string())));
        }
        let tools = self.tools.iter().map(|(name, it)| ("tools", name, &it.scripts, &it.command));
        let sessions = self.tool_sessions.iter();
        let sessions =
            sessions.map(|(name, it)| ("tool_sessions", name, &it.scripts, &it.start.command));
        for (section, name, declared, at) in tools.chain(sessions) {
            let missing =
                declared.iter().filter_map(|script| scripts::hash(workspace, script).err());
            problems.extend(
                missing.map(|it| {
                    Problem::new(format!("{section}.{name}.scripts"), at, it.to_string())
                }),
            );
        }
        problems
    }

    /// Every command, with its key and environment.
    fn commands(&self) -> Vec<(String, &Command, Env)> {
        let mut all = Vec::new();
        for (name, tool) in &self.tools {
            all.push((format!("tools.{name}.command"), &tool.command, expand_all(&tool.env)));
        }
        for (name, session) in &self.tool_sessions {
            for (which, step) in [("start", Some(&session.start)), ("stop", session.stop.as_ref())]
            {
                let key = format!("tool_sessions.{name}.{which}.command");
                all.extend(step.map(|step| (key, &step.command, expand_all(&session.env))));
            }
        }
        let setup = self.worktree.setup.as_ref();
        all.extend(setup.map(|it| ("worktree.setup.command".to_owned(), &it.command, Ok(vec![]))));
        all
    }

    fn session_problem(&self, name: &str, tool: &ToolConfig) -> Option<Problem> {
        let session =
            tool.session.as_ref().filter(|it| !self.tool_sessions.contains_key(it.get_ref()))?;
        let message = format!("there is no tool session {session}: add [tool_sessions.{session}]");
        Some(Problem::new(format!("tools.{name}.session"), session, message))
    }
}

type Env = Result<Vec<(String, String)>>;

fn name_problem(name: &str, tool: &ToolConfig) -> Option<Problem> {
    let valid = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let is_built_in = BUILT_IN_TOOLS.iter().any(|(built_in, _)| *built_in == name);
    let message = if !(1..=64).contains(&name.len()) || !name.chars().all(valid) {
        "a tool's name is 1 to 64 letters, digits, `_` and `-`"
    } else if is_built_in || name == "write" || name.starts_with("mcp__") {
        // `--allow write` would allow a tool of that name, which can do more than write.
        "this name is Homing's own: choose another"
    } else {
        return None;
    };
    Some(Problem::new(format!("tools.{name}"), &tool.command, message))
}

fn input_problem(name: &str, tool: &ToolConfig) -> Option<Problem> {
    if tool.protocol == Protocol::Json && tool.stdin.is_some() {
        let message = "the JSON protocol sends the arguments as input: remove `stdin`";
        return Some(Problem::new(format!("tools.{name}.stdin"), &tool.command, message));
    }
    let declared = tool.parameters.as_ref()?;
    let schema = tool.schema();
    let message = if schema["type"] != "object" {
        "this must be the JSON Schema of an object".to_owned()
    } else if let Err(error) = jsonschema::validator_for(&schema) {
        format!("this is not a valid JSON Schema: {error}")
    } else {
        let unknown =
            tool.placeholders().into_iter().find(|it| schema["properties"].get(it).is_none())?;
        format!(
            "{{{unknown}}} is not among `properties`: add it, or write {{{{{unknown}}}}} for the text"
        )
    };
    Some(Problem::new(format!("tools.{name}.parameters"), declared, message))
}

impl Tools {
    /// Says what would keep a program from starting in the workspace with this configured `env`.
    pub fn check_program(&self, name: &str, env: &BTreeMap<String, String>) -> Result<(), Error> {
        find_program(name, self.0.root.path(), &expand_all(env)?)?;
        Ok(())
    }

    /// A caller that is in no tree.
    pub fn caller_for_check() -> Caller {
        Caller {
            session: "check".parse().expect("this is a valid id"),
            incarnation: state::unique(),
            assignment: 1,
            write_paths: None,
            worktree: None,
            base: None,
        }
    }

    /// Runs one tool with no model, in a tool session of its own, and cleans up after it.
    pub async fn execute(&self, tool: &str, arguments: Value) -> Result<String, Error> {
        let caller = Self::caller_for_check();
        let bench = self.open(caller.clone()).await.map_err(Error::Tool)?;
        let result =
            bench.call(Invocation { tool, arguments, turn: 1, paths: Default::default() }).await;
        drop(bench);
        let closed = self.close(&caller).await;
        self.forget(&caller.incarnation).await?;
        let output = result.map_err(Error::Tool)?;
        match closed.failure {
            Some(failure) => Err(Error::Cleanup(failure)),
            None => Ok(output),
        }
    }
}
