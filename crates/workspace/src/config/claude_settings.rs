//! Claude Code's settings. Their `deny` and `ask` rules only narrow, so they need no trust.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use homing_agent::definitions::{Repository, read_text};
use homing_agent::permissions::{InvalidRule, Rule};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{ConfigError, Mistake, Paths};

const MAX_BYTES: usize = 1024 * 1024;

/// What was taken from one settings file, and what was not.
#[derive(Clone, Debug, Default)]
pub struct ClaudeSettings {
    /// The file.
    pub file: PathBuf,
    /// Its `deny` rules, in Homing's spelling and with paths from the workspace.
    pub deny: Vec<Rule>,
    /// Its `ask` rules, in Homing's spelling and with paths from the workspace.
    pub ask: Vec<Rule>,
    /// Its `deny` and `ask` rules for tools that Homing lacks, as written.
    pub unused_rules: Vec<String>,
    /// Its keys that have no effect here, such as `hooks` and `permissions.allow`.
    pub unused_keys: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object of settings")]
struct Document {
    permissions: Option<Lists>,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object with the lists `deny` and `ask`")]
struct Lists {
    deny: Option<Vec<String>>,
    ask: Option<Vec<String>>,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

/// The folder that a file's paths start at.
#[derive(Clone, Copy, PartialEq)]
struct Base<'a> {
    folder: &'a Path,
    /// How far it is above the workspace.
    levels: usize,
}

impl ClaudeSettings {
    /// The user's own file, and the two of each folder from the repository's root down to the
    /// workspace. One that cannot be read is an error, since its denials would be lost.
    pub(super) fn load(paths: &Paths) -> Result<Vec<Self>, ConfigError> {
        let mut files = Vec::new();
        let repository = Repository::find(&paths.workspace, paths.home(), &[]);
        for (levels, folder) in repository.folders().enumerate() {
            for name in [".claude/settings.local.json", ".claude/settings.json"] {
                files.push((folder.join(name), Base { folder, levels }));
            }
        }
        if let Some(home) = paths.home() {
            let base = Base { folder: &paths.workspace, levels: 0 };
            files.push((home.join(".claude/settings.json"), base));
        }
        files.dedup();
        files.retain(|(file, _)| !is_absent(file));
        files.iter().rev().map(|(file, base)| Self::read(file, *base)).collect()
    }

    fn read(file: &Path, base: Base<'_>) -> Result<Self, ConfigError> {
        let text = read_text(file, MAX_BYTES).map_err(ConfigError::io("read", file))?;
        let mut settings = Self { file: file.to_owned(), ..Self::default() };
        if text.trim().is_empty() {
            return Ok(settings);
        }
        let document: Document = serde_json::from_str(&text).map_err(|error| {
            ConfigError::Other(format!(
                "{}: {error}; mend the file, since Homing follows its `deny` and `ask` rules",
                file.display()
            ))
        })?;
        let lists = document.permissions.unwrap_or_default();
        settings.deny = settings.translate("deny", lists.deny.unwrap_or_default(), &text, base)?;
        settings.ask = settings.translate("ask", lists.ask.unwrap_or_default(), &text, base)?;
        settings.unused_keys.extend(document.others.into_keys().filter(|key| key != "$schema"));
        settings.unused_keys.extend(lists.others.keys().map(|key| format!("permissions.{key}")));
        Ok(settings)
    }

    /// `text` is the file's, to say where a mistake is.
    fn translate(
        &mut self,
        key: &str,
        list: Vec<String>,
        text: &str,
        base: Base<'_>,
    ) -> Result<Vec<Rule>, ConfigError> {
        let mut rules = Vec::new();
        for written in list {
            let mistake = |error: InvalidRule| {
                let offset = text.find(&format!("\"{written}\"")).unwrap_or_default();
                let message = format!("permissions.{key}: {error}");
                ConfigError::Mistake(Mistake::new(&self.file, text, offset, message))
            };
            let meant = Rule::from_claude_code(&written).map_err(mistake)?;
            if meant.is_empty() {
                self.unused_rules.push(written);
                continue;
            }
            for rule in meant {
                rules.extend(rule.rebased(base.folder, base.levels).map_err(mistake)?);
            }
        }
        Ok(rules)
    }
}

fn is_absent(file: &Path) -> bool {
    match file.symlink_metadata() {
        Ok(_) => false,
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            // A service often runs with a home folder that is not its own, and cannot look inside.
            file.parent().is_none_or(|folder| folder.symlink_metadata().is_err())
        }
        Err(_) => true,
    }
}
