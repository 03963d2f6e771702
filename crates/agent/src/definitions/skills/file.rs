//! One `SKILL.md`.

use std::path::Path;

use serde_json::Value;

use crate::definitions::error::InvalidFile;
use crate::definitions::front_matter::{self, Keys};
use crate::definitions::read_text;
use crate::definitions::text::{fold, shorten};

const MAX_BYTES: usize = 512 << 10;
const MAX_NAME_BYTES: usize = 100;
/// The specification allows 1,024 characters, of up to four bytes each.
const MAX_DESCRIPTION_BYTES: usize = 4096;

const DISABLE: &str = "disablemodelinvocation";

/// Folded keys that are read.
const READ: &[&str] = &["name", "description", "whentouse", DISABLE];

/// Folded keys that are for people, or for another program's menus.
const INFORMATIVE: &[&str] = &[
    "argumenthint",
    "author",
    "compatibility",
    "license",
    "metadata",
    "tags",
    "userinvocable",
    "version",
];

/// Folded keys that do something in Claude Code.
const NOT_USED: &[&str] = &[
    "agent",
    "allowedtools",
    "arguments",
    "context",
    "effort",
    "hooks",
    "model",
    "paths",
    "shell",
];

const KEYS: Keys = Keys { is_known, may_restrict: keeps_from_models };

fn is_known(key: &str) -> bool {
    let key = fold(key);
    [READ, INFORMATIVE, NOT_USED].iter().any(|keys| keys.contains(&key.as_str()))
}

/// A misspelling counts too, since the key guards skills such as one that deploys.
fn keeps_from_models(key: &str) -> bool {
    key.len() < 40 && strsim::osa_distance(&fold(key), DISABLE) <= 3
}

/// What a `SKILL.md` says.
#[derive(Default)]
pub(super) struct Page {
    pub(super) name: Option<String>,
    pub(super) description: String,
    pub(super) body: String,
    /// Whether only a person may call on it.
    pub(super) is_for_people: bool,
    /// What is wrong with it, though it can be used.
    pub(super) faults: Vec<String>,
    pub(super) unused: Vec<String>,
}

pub(super) fn read(file: &Path) -> Result<Page, InvalidFile> {
    let text = read_text(file, MAX_BYTES)?;
    let mut page = Page::default();
    match front_matter::parse(&text, KEYS)? {
        Some(document) => {
            if !document.is_yaml {
                page.faults
                    .push("its front matter is not valid YAML, and was read key by key".into());
            }
            page.is_for_people = document.cut_short;
            page.body = document.body;
            page.read_fields(&document.fields);
        }
        // Its keys may be there without their fences, and must not be taken for its text.
        None if text.lines().take(10).any(starts_with_key) => {
            return Err(InvalidFile::UnfencedFrontMatter);
        }
        None => page.body = text.trim().to_owned(),
    }
    if page.description.is_empty() {
        let first_line = page.body.lines().next().ok_or(InvalidFile::EmptySkill)?;
        page.description = shorten(first_line.trim_start_matches('#'), 200);
        page.faults.push("its front matter has no `description`, so its first line is used".into());
    }
    if page.body.starts_with("!`") || [" !`", "\n!`"].iter().any(|it| page.body.contains(it)) {
        page.unused.push("its !`commands` are shown to the model, and not run".to_owned());
    }
    Ok(page)
}

fn starts_with_key(line: &str) -> bool {
    line.split_once(':')
        .is_some_and(|(key, _)| key.trim() == "description" || keeps_from_models(key))
}

impl Page {
    fn read_fields(&mut self, fields: &[(String, Value)]) {
        let mut when = String::new();
        for (key, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
            match fold(key).as_str() {
                "name" => self.name = Some(plain_name(&text(value))).filter(|it| !it.is_empty()),
                "description" => self.description = text(value),
                "whentouse" => when = text(value),
                "allowedtools" => {
                    self.unused.push(format!("`{}` grants nothing", shorten(key, 60)));
                }
                _ if keeps_from_models(key) => self.read_switch(key, value),
                folded if INFORMATIVE.contains(&folded) => {}
                _ => self.unused.push(format!("the key `{}` is ignored", shorten(key, 60))),
            }
        }
        self.description = shorten(&format!("{} {when}", self.description), MAX_DESCRIPTION_BYTES);
    }

    fn read_switch(&mut self, key: &str, value: &Value) {
        match fold(&text(value)).as_str() {
            "false" | "no" | "off" | "0" => {}
            "true" | "yes" | "on" | "1" => self.is_for_people = true,
            _ => {
                self.is_for_people = true;
                self.faults
                    .push(format!("`{key}` is neither true nor false, and is taken as true"));
            }
        }
    }
}

/// YAML takes a name such as `2048`, or a description in brackets, for something else than text.
fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// In lower case, with hyphens between its words.
pub(super) fn plain_name(name: &str) -> String {
    let name = shorten(name, MAX_NAME_BYTES).to_lowercase();
    let words = name.split(|c: char| !c.is_alphanumeric() && !"_.:".contains(c));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
}

/// Codex has its own `disable-model-invocation`, in a file beside `SKILL.md`.
pub(super) fn codex_keeps_from_models(folder: &Path) -> bool {
    let text = read_text(&folder.join("agents/openai.yaml"), MAX_BYTES).unwrap_or_default();
    let settings: Value = serde_saphyr::from_str(&text).unwrap_or_default();
    settings["policy"]["allow_implicit_invocation"] == false
}
