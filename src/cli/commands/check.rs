//! `homing check`

use std::path::Path;

use clap::Args;
use homing_agent::Abilities;
use homing_agent::definitions::{BUILT_IN_TOOLS, Definition};
use homing_agent::model::Models;
use homing_tools::Tools;
use homing_workspace::{ConfigError, Inventory, ModelCheck, Setup, printable};
use serde_json::{Value, json};

use crate::cli::terminal::{inventory, note, print, warn};
use crate::cli::{Exit, Explain, Failure, Global, block_on, os};

#[derive(Args)]
pub(super) struct Check {
    /// Also start or contact each MCP server
    #[arg(long, conflicts_with = "execute")]
    mcp: bool,
    /// Also make one small call with a tool, to this model or the default one
    #[arg(long, value_name = "MODEL", conflicts_with = "execute")]
    model: Option<Option<String>>,
    /// Run this one tool, with no model, and print its result. For an ACP agent, start it and say
    /// what it can do
    #[arg(long, value_name = "TOOL")]
    execute: Option<String>,
    /// The tool's arguments, as a JSON object
    #[arg(long, value_name = "JSON", requires = "execute", value_parser = object)]
    arguments: Option<Value>,
}

fn object(text: &str) -> Result<Value, serde_json::Error> {
    serde_json::from_str(text).map(Value::Object)
}

/// A problem fails the check; a warning does not.
struct Findings {
    problems: Vec<String>,
    warnings: Vec<String>,
    model: Option<ModelCheck>,
}

impl Check {
    pub(super) fn run(self, global: &Global) -> Result<(), Failure> {
        let setup = match global.location().setup() {
            Ok(setup) => setup,
            Err(error) if global.json => {
                print(json!({"ok": false, "problems": [error.to_string()], "warnings": []}))?;
                return Err(error.into());
            }
            Err(error) => return Err(error.into()),
        };
        let store = global.location().store_address().explain(global)?;
        let tools = setup.build_tools(&store).explain(global)?;
        if let Some(tool) = &self.execute {
            if let Some(agent) = setup.acp_agent(tool).filter(|_| !is_tool(&setup, tool)) {
                if self.arguments.is_some() {
                    return Err(Failure::usage(format!(
                        "`{tool}` is an agent, and takes no --arguments"
                    )));
                }
                return start_agent(&setup, &tools, agent, global.json);
            }
            return execute(&tools, tool, self.arguments.unwrap_or(json!({})), global.json);
        }

        let mut findings =
            Findings { problems: Vec::new(), warnings: tools.warnings(), model: None };
        findings.models(&setup);
        findings.agents(&setup, &tools);
        let guidance = setup.guidance(&store);
        findings.warnings.extend_from_slice(&guidance.warnings);
        let found = setup.inventory(&guidance);
        let of_tools = setup.tools.check(&setup.paths.workspace);
        findings.problems.extend(of_tools.iter().map(ToString::to_string));
        if self.mcp {
            with_processes(&tools, async {
                findings.problems.extend(tools.check_mcp().await);
                findings.warnings.extend(setup.mcp_warnings(&tools).await);
            })?;
        } else {
            findings.warnings.extend(tools.mcp_mistakes());
        }
        if let Some(name) = &self.model {
            findings.call_model(&setup, name.as_deref())?;
        }
        if !global.json {
            print(summary(&setup, store.folder()))?;
            for section in inventory::sections(&found, &guidance.repository) {
                print(section)?;
            }
        }
        findings.report(&found, global.json)
    }
}

fn execute(tools: &Tools, tool: &str, arguments: Value, json: bool) -> Result<(), Failure> {
    let result = with_processes(tools, tools.execute(tool, arguments))?;
    if json {
        let error = result.as_ref().err().map(ToString::to_string);
        print(json!({"ok": result.is_ok(), "output": result.as_ref().ok(), "error": error}))?;
    }
    match result {
        Ok(_) if json => Ok(()),
        Ok(output) => print(output.strip_suffix('\n').unwrap_or(&output)),
        Err(error) => Err(Failure::failed(error)),
    }
}

fn is_tool(setup: &Setup, name: &str) -> bool {
    setup.tools.tools.contains_key(name) || BUILT_IN_TOOLS.iter().any(|(tool, _)| *tool == name)
}

fn start_agent(
    setup: &Setup,
    tools: &Tools,
    agent: &Definition,
    json: bool,
) -> Result<(), Failure> {
    let result = with_processes(tools, setup.check_acp_agent(tools, agent))?.map_err(|error| {
        let mut text = error.to_string();
        setup.providers.hide_keys(&mut text);
        text
    });
    if json {
        let error = result.as_ref().err();
        print(json!({"ok": result.is_ok(), "agent": result.as_ref().ok(), "error": error}))?;
    }
    match result {
        Ok(_) if json => Ok(()),
        Ok(abilities) => print(describe(&abilities)),
        Err(error) => Err(Failure::failed(error)),
    }
}

fn describe(agent: &Abilities) -> String {
    let known_as = agent.known_as.unwrap_or("not one that Homing knows");
    let asks = match (agent.asks_first, agent.mode) {
        (true, Some(mode)) => format!("yes, in its mode `{mode}`"),
        (true, None) => "yes".to_owned(),
        (false, _) => "unknown, so giving it a task takes the shell's permission".to_owned(),
    };
    let loads = match agent.can_load {
        true => "yes, so it survives a crash and can be a parent",
        false => "no, so it cannot survive a crash, take a follow-up or be a parent",
    };
    let cost = match agent.reports_cost {
        Some(true) => "reported",
        Some(false) => "not reported, so it cannot run under a dollar cap",
        None => "unknown until it has taken a turn",
    };
    let lines = [
        format!("agent      {} {} ({known_as})", agent.name, agent.version),
        format!("asks       {asks}"),
        format!("loads      {loads}"),
        format!("cost       {cost}"),
    ];
    lines.map(|line| printable(&line)).join("\n")
}

/// Does work that starts processes, and leaves none behind, also after Ctrl-C.
fn with_processes<T>(tools: &Tools, work: impl Future<Output = T>) -> Result<T, Failure> {
    block_on(async {
        tools.recover().await;
        let result = tokio::select! {
            biased;
            () = os::interrupted() => Err(Failure { exit: Exit::Interrupted, message: "interrupted".into() }),
            done = work => Ok(done),
        };
        tools.shutdown().await;
        result
    })
}

impl Findings {
    fn report(self, found: &Inventory, json: bool) -> Result<(), Failure> {
        let Self { problems, warnings, model } = self;
        if json {
            let mut report = json!(found);
            report["ok"] = json!(problems.is_empty());
            report["problems"] = json!(problems);
            report["warnings"] = json!(warnings);
            if let Some(model) = model {
                report["model"] = json!(model);
            }
            print(report)?;
        } else {
            if let Some(ModelCheck { name, api, url, problem, .. }) = model {
                let result = if problem.is_none() { "called a tool" } else { "failed" };
                print(printable(&format!("call       {name} {result} ({api} at {url})")))?;
            }
            warn(&warnings);
            for problem in &problems {
                let lines: Vec<String> = problem.lines().map(printable).collect();
                note(format_args!("error: {}", lines.join("\n")));
            }
        }
        if problems.is_empty() { Ok(()) } else { Err(Failure::silent(Exit::Failed)) }
    }

    fn models(&mut self, setup: &Setup) {
        self.problems.extend(setup.providers.problems());
        match &setup.model {
            Ok(_) => {}
            Err(mistake @ ConfigError::Mistake(_)) => self.problems.push(mistake.to_string()),
            // Command and program agents need no model.
            Err(missing) => self.warnings.push(missing.to_string()),
        }
        let mut models: Vec<_> =
            setup.agents.iter().filter_map(|a| a.definition.model.as_ref()).collect();
        // The config has a warning of its own for an alias.
        models.retain(|name| name.contains('/'));
        models.sort();
        models.dedup();
        let unavailable = models.into_iter().filter_map(|name| setup.providers.resolve(name).err());
        self.warnings
            .extend(unavailable.map(|why| format!("an agent's model is not available: {why}")));
    }

    fn call_model(&mut self, setup: &Setup, name: Option<&str>) -> Result<(), Failure> {
        let problem = match block_on(async { Ok(setup.check_model(name).await) })? {
            Ok(check) => self.model.insert(check).problem.clone(),
            Err(unavailable) => Some(unavailable.to_string()),
        };
        // Reading the config may have found the same thing.
        if let Some(problem) = problem.filter(|problem| !self.problems.contains(problem)) {
            self.warnings.retain(|warning| *warning != problem);
            self.problems.push(problem);
        }
        Ok(())
    }

    fn agents(&mut self, setup: &Setup, tools: &Tools) {
        let skipped = setup.agents.warnings().iter().filter(|warning| warning.skipped);
        let skipped: Vec<String> = skipped.map(ToString::to_string).collect();
        self.warnings.extend(setup.warnings.iter().filter(|w| !skipped.contains(w)).cloned());
        self.problems.extend(skipped);
        for agent in setup.agents.iter().map(|agent| &agent.definition) {
            let program = agent.kind.argv().and_then(<[_]>::first);
            if let Some(Err(why)) = program.map(|program| tools.check_program(program, &agent.env))
            {
                self.problems.push(format!("agent `{}`: {why}", agent.name));
            }
        }
    }
}

fn summary(setup: &Setup, store: Option<&Path>) -> String {
    let files: Vec<_> = setup.files.iter().map(|file| file.to_string_lossy()).collect();
    // A database's URL may hold its password.
    let store = store.map_or("postgres".into(), Path::to_string_lossy);
    let lines = [
        format!("workspace  {}", setup.paths.workspace.display()),
        format!("config     {}", if files.is_empty() { "none".into() } else { files.join(", ") }),
        format!("store      {store}"),
        format!("model      {}", setup.model.as_deref().unwrap_or("none")),
        format!("agents     {}", setup.agents.iter().count()),
        format!(
            "limits     {} runs and {} jobs at once, {} tokens a tree",
            setup.limits.max_running, setup.server.max_concurrent_jobs, setup.limits.max_tokens
        ),
    ];
    lines.map(|line| printable(&line)).join("\n")
}
