//! An agent in Homing's own keys: `[agents.NAME]`, or a file in `.homing/agents`.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::num::NonZeroU32;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::catalog::{GUARDIAN, built_in};
use super::error::{InvalidAgent, InvalidKey, InvalidReport};
use super::tool_names::{is_foreign, misspelt};
use super::tool_rules::{Limit, ToolRules};
use super::{Definition, Guardian, Isolation, Kind, Report, SKILL_TOOL, read_text, shorten};
use crate::stored::is_default;

const MAX_SCHEMA_BYTES: usize = 256 * 1024;
const DEFAULT_REVIEWS: u32 = 2;

/// One `[agents.NAME]` section.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentConfig {
    description: Option<String>,
    prompt: Option<String>,
    model: Option<String>,
    effort: Option<String>,
    tools: Option<Vec<String>>,
    deny_tools: Option<Vec<String>>,
    skills: Vec<String>,
    read_only: bool,
    orchestration_only: bool,
    max_turns: Option<NonZeroU32>,
    #[serde(with = "humantime_serde")]
    timeout: Option<Duration>,
    write_paths: Option<Vec<PathBuf>>,
    isolation: Option<Isolation>,
    report: Option<Value>,
    guardian: Option<GuardianConfig>,
    max_reviews: Option<NonZeroU32>,
    inputs: Vec<String>,
    command: Option<Vec<String>>,
    repeatable: bool,
    program: Option<Vec<String>>,
    acp: Option<Vec<String>>,
    env: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "expected true, false or an agent's name")]
enum GuardianConfig {
    BuiltIn(bool),
    Named(String),
}

/// Where a definition stands.
pub(super) struct Place<'a> {
    /// A schema's path is relative to this file.
    pub(super) file: &'a Path,
    /// The workspace, if the file is one of its own and so may name nothing outside it.
    pub(super) confine: Option<&'a Path>,
}

impl AgentConfig {
    /// `rules` holds whatever was said of tools in another program's keys.
    pub(super) fn build(
        &self,
        name: &str,
        place: &Place<'_>,
        rules: &mut ToolRules<'_>,
    ) -> Result<Definition, InvalidAgent> {
        self.definition(name, place, rules).map_err(|mistake| mistake.of(name))
    }

    fn definition(
        &self,
        name: &str,
        place: &Place<'_>,
        rules: &mut ToolRules<'_>,
    ) -> Result<Definition, InvalidKey> {
        let name = homing_domain::slug(name.trim());
        // Changing one key of a built-in agent keeps the rest.
        let base = built_in().into_iter().find(|agent| agent.name == name).unwrap_or_default();
        self.read_tools(rules)?;
        let (mut tools, limit) = rules.finish();
        let skills = self.skills();
        // Its skills come with files, and `read_file` reaches none outside the workspace.
        if !skills.is_empty()
            && tools.allows("read_file")
            && let Some(allowed) = &mut tools.allow
            && !allowed.iter().any(|tool| tool == SKILL_TOOL)
        {
            allowed.push(SKILL_TOOL.to_owned());
        }
        let is_read_only = limit == Limit::ReadOnly || self.read_only || base.read_only;
        let names_external = tools.external.iter().any(|name| !is_foreign(name));
        let kind = self.kind()?;
        if self.timeout.is_some_and(|timeout| timeout.is_zero()) {
            return Err(InvalidKey::ZeroTimeout);
        }
        Ok(Definition {
            name,
            description: text(&self.description).unwrap_or(base.description),
            prompt: text(&self.prompt).unwrap_or(base.prompt),
            model: text(&self.model).filter(|model| !model.eq_ignore_ascii_case("inherit")),
            effort: text(&self.effort).map(|e| e.to_lowercase()).filter(|e| e != "inherit"),
            tools: if is_default(&tools) { base.tools } else { tools },
            read_only: is_read_only || limit == Limit::NamesNoWriter,
            external_side_effects: !is_read_only && limit == Limit::NamesNoWriter && names_external,
            orchestration_only: self.orchestration_only,
            max_turns: self.max_turns.map(NonZeroU32::get),
            timeout: self.timeout,
            write_paths: self.write_paths()?,
            isolation: self.isolation,
            report: self.report(place)?,
            guardian: self.guardian()?,
            inputs: self.inputs()?,
            skills,
            kind,
            env: self.env.clone(),
        })
    }

    /// In Homing's own keys, a misspelt tool is a mistake rather than another program's tool.
    fn read_tools(&self, rules: &mut ToolRules<'_>) -> Result<(), InvalidKey> {
        for (key, list) in [("tools", &self.tools), ("deny_tools", &self.deny_tools)] {
            let Some(list) = list else { continue };
            let list = Value::from(list.as_slice());
            if key == "tools" {
                rules.tools(key, &list)
            } else {
                rules.deny_list(key, &list)
            }
            if let Some((name, meant)) = rules.unknown.iter().find_map(|n| Some((n, misspelt(n)?)))
            {
                return Err(InvalidKey::MisspeltTool { key, name: name.clone(), meant });
            }
        }
        Ok(())
    }

    fn skills(&self) -> Vec<String> {
        let names = self.skills.iter().map(|name| shorten(name, 100));
        let mut seen = BTreeSet::new();
        names.filter(|name| !name.is_empty() && seen.insert(name.clone())).collect()
    }

    fn kind(&self) -> Result<Kind, InvalidKey> {
        let argv = |key, argv: &[String]| match argv.first() {
            Some(program) if !program.trim().is_empty() => Ok(argv.to_vec()),
            _ => Err(InvalidKey::NoProgram { key }),
        };
        match (&self.command, &self.program) {
            (Some(_), Some(_)) => Err(InvalidKey::CommandAndProgram),
            (Some(_), _) | (_, Some(_)) if self.acp.is_some() => Err(InvalidKey::AcpAndAnother),
            (Some(command), None) => {
                Ok(Kind::Command { argv: argv("command", command)?, repeatable: self.repeatable })
            }
            _ if self.repeatable => {
                Err(InvalidKey::Alone { key: "repeatable", needs: "`command`" })
            }
            (None, Some(program)) => Ok(Kind::Program { argv: argv("program", program)? }),
            _ if let Some(acp) = &self.acp => Ok(Kind::Acp { argv: argv("acp", acp)? }),
            _ if !self.env.is_empty() => {
                Err(InvalidKey::Alone { key: "env", needs: "`command` or `program`, or `acp`" })
            }
            (None, None) => Ok(Kind::Model),
        }
    }

    fn write_paths(&self) -> Result<Option<Vec<PathBuf>>, InvalidKey> {
        let check = |path: &PathBuf| {
            let text = path.to_string_lossy();
            if text.contains('*') {
                return Err(InvalidKey::WritePathIsPattern(text.into_owned()));
            }
            relative("write_paths", &text).map(PathBuf::from)
        };
        self.write_paths.as_ref().map(|paths| paths.iter().map(check).collect()).transpose()
    }

    fn inputs(&self) -> Result<Vec<String>, InvalidKey> {
        let check = |glob: &String| {
            let glob = relative("inputs", glob)?;
            globset::Glob::new(&glob)?;
            Ok(glob)
        };
        self.inputs.iter().map(check).collect()
    }

    fn report(&self, place: &Place<'_>) -> Result<Option<Report>, InvalidReport> {
        let schema = match &self.report {
            None | Some(Value::Bool(false)) => return Ok(None),
            Some(Value::Bool(true)) => return Ok(Some(Report::Default)),
            Some(Value::String(text)) => match text.trim() {
                "default" => return Ok(Some(Report::Default)),
                json if json.starts_with('{') => {
                    serde_json::from_str(json).map_err(InvalidReport::NotJson)?
                }
                path => schema_file(path, place)?,
            },
            Some(schema @ Value::Object(_)) => schema.clone(),
            Some(_) => return Err(InvalidReport::WrongType),
        };
        Ok(Some(Report::from_schema(schema)?))
    }

    fn guardian(&self) -> Result<Option<Guardian>, InvalidKey> {
        let agent = match &self.guardian {
            None if self.max_reviews.is_some() => {
                return Err(InvalidKey::Alone { key: "max_reviews", needs: "`guardian`" });
            }
            None | Some(GuardianConfig::BuiltIn(false)) => return Ok(None),
            Some(GuardianConfig::BuiltIn(true)) => GUARDIAN,
            Some(GuardianConfig::Named(name)) => name.trim(),
        };
        let max_reviews = self.max_reviews.map_or(DEFAULT_REVIEWS, NonZeroU32::get);
        Ok(Some(Guardian { agent: agent.to_owned(), max_reviews }))
    }
}

fn text(value: &Option<String>) -> Option<String> {
    value.as_deref().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
}

fn relative(key: &'static str, path: &str) -> Result<String, InvalidKey> {
    let path = path.trim();
    let stays = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    if path.is_empty() || !Path::new(path).components().all(stays) {
        return Err(InvalidKey::OutsideWorkspace { key, path: path.to_owned() });
    }
    Ok(path.to_owned())
}

fn schema_file(path: &str, place: &Place<'_>) -> Result<Value, InvalidReport> {
    let file = place.file.with_file_name("").join(path);
    let allowed = match place.confine {
        Some(workspace) => inside(workspace, &file),
        None => Ok(file.clone()),
    };
    match allowed.and_then(|file| read_text(&file, MAX_SCHEMA_BYTES)) {
        Ok(text) => {
            serde_json::from_str(&text).map_err(|error| InvalidReport::FileNotJson { file, error })
        }
        Err(error) => Err(InvalidReport::Unreadable { file, error }),
    }
}

/// Resolves a path whose text goes to a model, so that a stranger's link cannot send it a secret.
fn inside(workspace: &Path, file: &Path) -> io::Result<PathBuf> {
    let file = file.canonicalize()?;
    if file.starts_with(workspace.canonicalize()?) {
        Ok(file)
    } else {
        Err(io::Error::other("it leads outside the workspace"))
    }
}
