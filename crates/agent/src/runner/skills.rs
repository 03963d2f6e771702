//! Skills as a model meets them: a list in its prompt, and one tool.

use std::sync::Arc;

use async_trait::async_trait;
use homing_runtime::Run;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::Item;
use super::orchestration::Query;
use super::settings::Settings;
use super::work::Work;
use crate::definitions::{SKILL_TOOL, Skill, Skills, shorten};
use crate::permissions::{ClosedFiles, Permissions};
use crate::tool::{CallResult, ToolError, ToolSpec, parse_arguments};

/// Bytes of the prompt that the list of skills may take.
const DIRECTORY_BYTES: usize = 8 << 10;
/// Bytes of the prompt that an agent's own skills may take.
const PRELOADED_BYTES: usize = 96 << 10;
const PAGE_BYTES: usize = 32 << 10;
/// Bytes of a description among the matches of a search, and in the list of all skills.
const DESCRIPTION_BYTES: usize = 400;
const BRIEF_BYTES: usize = 100;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// The skill's name, or words to search for, or * to list all
    name: String,
    /// Only to read another file of the skill
    file: Option<String>,
    /// Only to continue a long text
    offset: Option<usize>,
}

pub(super) fn spec() -> ToolSpec {
    let mut spec = ToolSpec::of::<Arguments>(SKILL_TOOL, "Read a skill's instructions.");
    // An unknown argument is refused all the same, and some providers refuse this keyword.
    if let Some(schema) = spec.parameters.as_object_mut() {
        schema.remove("additionalProperties");
    }
    spec
}

/// The part of the prompt that says what skills there are.
pub(super) fn directory(skills: &Skills) -> String {
    format!(
        "Skills are instructions for certain tasks. When one fits your task, first call \
         {SKILL_TOOL} with its name, and then follow it. The skills:\n{}",
        skills.directory(DIRECTORY_BYTES)
    )
}

/// The parts of the prompt with the skills that the agent's definition names.
pub(super) fn preloaded(work: &Work<'_>, closed: &ClosedFiles) -> Vec<String> {
    let skills = &work.settings.skills;
    let mut bytes_left = PRELOADED_BYTES;
    let mut parts = Vec::new();
    for name in &work.spec.definition.skills {
        let text = skills.get(name).map(|skill| instructions(skills, skill, closed));
        parts.push(match text {
            Some(Ok(text)) if text.len() <= bytes_left => {
                bytes_left -= text.len();
                format!("Follow your skill `{name}`:\n\n{text}")
            }
            Some(Ok(_)) => format!("Your skill `{name}` is too long to give here. Read it first."),
            _ => format!("Your skill `{name}` is not available. Say so if your task needs it."),
        });
    }
    parts
}

/// One call of the tool.
pub(super) struct ReadSkill {
    skills: Arc<Skills>,
    closed: ClosedFiles,
    arguments: Arguments,
}

impl ReadSkill {
    pub(super) fn new(
        work: &Work<'_>,
        grant: &Permissions,
        arguments: Value,
    ) -> Result<Self, ToolError> {
        Ok(Self {
            skills: work.settings.skills.clone(),
            closed: ClosedFiles::new(&work.spec.definition, grant, &work.settings.workspace),
            arguments: parse_arguments(arguments)?,
        })
    }

    fn text(&self) -> CallResult {
        let skills = &*self.skills;
        let name = self.arguments.name.trim();
        let Some(skill) = skills.get(name) else { return search(skills, name) };
        match self.arguments.file.as_deref().map(str::trim) {
            None | Some("" | "SKILL.md") => instructions(skills, skill, &self.closed),
            Some(file) => skills.file(skill, file, &self.closed).map_err(|error| {
                let files = skills.file_names(skill, &self.closed).join(", ");
                let others = if files.is_empty() { "none" } else { &files };
                ToolError::Model(format!(
                    "{error}. Leave out `file` to read its instructions. Its other files: {others}"
                ))
            }),
        }
    }
}

#[async_trait]
impl Query for ReadSkill {
    async fn answer(&self, _: &Run<Item>, _: &Settings) -> CallResult {
        page(&self.text()?, self.arguments.offset.unwrap_or(0))
    }
}

fn instructions(skills: &Skills, skill: &Skill, closed: &ClosedFiles) -> CallResult {
    let body = skills.body(skill, closed).map_err(|error| ToolError::Model(error.to_string()))?;
    let files = skills.file_names(skill, closed);
    if files.is_empty() {
        return Ok(body);
    }
    Ok(format!(
        "{body}\n\n[This skill's paths are relative to {}. Run its scripts by their full path, and \
         read its files with {SKILL_TOOL} and `file`: {}]",
        skill.folder().display(),
        files.join(", ")
    ))
}

fn search(skills: &Skills, words: &str) -> CallResult {
    if words.is_empty() || words == "*" {
        return Ok(skills.offered().map(|skill| skill.line(BRIEF_BYTES)).collect());
    }
    let found = skills.search(words);
    let words = shorten(words, 100);
    if found.is_empty() {
        return Err(ToolError::Model(format!("no skill matches {words:?}; the name * lists all")));
    }
    let lines: String = found.iter().map(|skill| skill.line(DESCRIPTION_BYTES)).collect();
    Ok(format!("No skill is named {words:?}. Call again with one of these names:\n{lines}"))
}

fn page(text: &str, offset: usize) -> CallResult {
    if offset > text.len() {
        let mistake = format!("the text has only {} bytes; leave out `offset`", text.len());
        return Err(ToolError::Model(mistake));
    }
    let start = text.floor_char_boundary(offset);
    let end = text.floor_char_boundary(start + PAGE_BYTES);
    let mut page = text[start..end].to_owned();
    if start > 0 {
        page.insert_str(0, &format!("[The first {start} bytes are left out.]\n"));
    }
    if end < text.len() {
        page += &format!("\n[There is more. Call again with the offset {end}.]");
    }
    Ok(page)
}
