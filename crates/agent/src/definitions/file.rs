//! One agent file, in the keys of Claude Code, Codex, opencode or Homing.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::config::Place;
use super::error::InvalidFile;
use super::front_matter::{self, Document, Keys, RESTRICTING};
use super::text::{fold, shorten, toml_syntax};
use super::tool_rules::ToolRules;
use super::{AgentConfig, Definition, read_text};

const MAX_BYTES: usize = 512 * 1024;
const LONG_CONTEXT: &str = "[1m]";

/// Folded keys, and the key of [`AgentConfig`] that each one sets.
const SHARED: &[(&str, &str)] = &[
    ("description", "description"),
    ("prompt", "prompt"),
    ("system", "prompt"),
    ("developerinstructions", "prompt"),
    ("model", "model"),
    ("effort", "effort"),
    ("reasoningeffort", "effort"),
    ("modelreasoningeffort", "effort"),
    ("maxturns", "max_turns"),
    ("steps", "max_turns"),
    ("maxsteps", "max_turns"),
    ("skills", "skills"),
    ("isolation", "isolation"),
    ("readonly", "read_only"),
    ("writepaths", "write_paths"),
    ("orchestrationonly", "orchestration_only"),
];

/// Keys that count only in Homing's own folders, since another program may mean something else.
const OWN: &[&str] = &[
    "timeout",
    "report",
    "guardian",
    "max_reviews",
    "inputs",
    "command",
    "repeatable",
    "program",
    "acp",
    "env",
];

/// Folded keys that are read apart, or that change nothing about what an agent does.
const OTHER: &[&str] =
    &["name", "disable", "disabled", "color", "mode", "hidden", "background", "nicknamecandidates"];

const KEYS: Keys = Keys { is_known: is_known_key, may_restrict };

fn is_known_key(key: &str) -> bool {
    let key = fold(key);
    OTHER.contains(&key.as_str())
        || SHARED.iter().any(|(known, _)| *known == key)
        || OWN.iter().any(|known| fold(known) == key)
}

/// Whether this is a key that takes tools away, or a misspelling of one.
pub(super) fn may_restrict(key: &str) -> bool {
    let key = fold(key);
    let near = |known: &&str| strsim::osa_distance(&key, known) <= 1 + known.len() / 10;
    key.len() < 32 && (RESTRICTING.iter().any(near) || key.ends_with("tools"))
}

/// An agent, and what of its file was not understood.
pub(super) struct Loaded {
    pub(super) definition: Definition,
    pub(super) label: String,
    pub(super) unknown_keys: Vec<String>,
    pub(super) unknown_tools: Vec<String>,
    pub(super) notes: Vec<String>,
}

/// `None` is a file that holds no agent, or a disabled one. `own` is set in Homing's own folders.
pub(super) fn load(
    place: &Place<'_>,
    default_name: &str,
    own: bool,
    custom_tools: &[String],
) -> Result<Option<Loaded>, InvalidFile> {
    let text = read_text(place.file, MAX_BYTES)?;
    let is_toml = place.file.extension().is_some_and(|ext| ext.eq_ignore_ascii_case("toml"));
    let document =
        if is_toml { Some(toml_document(&text)?) } else { front_matter::parse(&text, KEYS)? };
    // A page of notes may have front matter too, with a title and a date.
    let of_agents = |(key, _): &(String, Value)| is_known_key(key) || may_restrict(key);
    let Some(document) = document.filter(|document| document.fields.iter().any(of_agents)) else {
        return Ok(None);
    };

    let mut draft = Draft { own, rules: ToolRules::new(custom_tools), ..Draft::default() };
    for (key, value) in &document.fields {
        draft.field(key.trim(), value)?;
    }
    if draft.disabled {
        return Ok(None);
    }
    if document.cut_short {
        draft.rules.make_read_only("a `---` inside the front matter may hide its tools");
    }
    if !document.body.is_empty() {
        draft.config.insert("prompt".to_owned(), document.body.into());
    }
    draft.finish(place, default_name).map(Some)
}

fn toml_document(text: &str) -> Result<Document, InvalidFile> {
    let table: Map<String, Value> = toml::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        InvalidFile::Toml {
            line: before.matches('\n').count() + 1,
            message: toml_syntax(text, &error),
        }
    })?;
    let fields = table.into_iter().collect();
    Ok(Document { fields, body: String::new(), is_yaml: false, cut_short: false })
}

#[derive(Default)]
struct Draft<'a> {
    own: bool,
    name: Option<String>,
    disabled: bool,
    /// In the keys of [`AgentConfig`].
    config: Map<String, Value>,
    rules: ToolRules<'a>,
    restrictions_seen: Vec<String>,
    unknown_keys: Vec<String>,
}

impl Draft<'_> {
    fn field(&mut self, key: &str, value: &Value) -> Result<(), InvalidFile> {
        let folded = fold(key);
        let word = value.as_str().map_or_else(|| fold(&value.to_string()), fold);
        if RESTRICTING.contains(&folded.as_str()) {
            let meaning = if folded == "allowedtools" { "tools" } else { &folded }.to_owned();
            if self.restrictions_seen.contains(&meaning) {
                self.rules.make_read_only(format_args!("`{key}` is given twice"));
                return Ok(());
            }
            self.restrictions_seen.push(meaning);
        }
        match folded.as_str() {
            "name" if value.is_number() => self.name = Some(value.to_string()),
            "name" => {
                self.name = self.name.take().or(value.as_str().map(|name| shorten(name, 100)))
            }
            "disable" | "disabled" => self.disabled = word == "true",
            "tools" | "allowedtools" => self.rules.tools(key, value),
            "disallowedtools" | "denytools" => self.rules.deny_list(key, value),
            "permission" | "permissions" => self.rules.permissions(value),
            "permissionmode" | "sandboxmode" | "defaultpermissions" => self.mode(key, &word),
            "features" if value["shell_tool"] == false => {
                self.rules.deny_list(key, &"shell".into());
            }
            "hooks" if word.contains("pretooluse") => {
                self.rules.ask_about_side_effects();
                let note = "its hooks are not run, so its writes and commands always need approval";
                self.rules.notes.push(note.to_owned());
            }
            "hooks" => self.unknown_keys.push(key.to_owned()),
            // Codex has a table of this name, which switches skills on and off.
            "skills" if value.is_object() => self.unknown_keys.push(key.to_owned()),
            _ => return self.setting(key, &folded, value),
        }
        Ok(())
    }

    fn mode(&mut self, key: &str, word: &str) {
        match word {
            "plan" | "readonly" => self.rules.read_only = true,
            "default" | "manual" | "workspace" | "workspacewrite" => {}
            "acceptedits" | "auto" | "dontask" | "bypasspermissions" | "dangerfullaccess" => {
                let note = format!("`{key}` grants nothing here; use --allow or [permissions]");
                self.rules.notes.push(note);
            }
            _ => self.rules.make_read_only(format_args!("the value of `{key}` is not known")),
        }
    }

    fn setting(&mut self, key: &str, folded: &str, value: &Value) -> Result<(), InvalidFile> {
        let shared = SHARED.iter().find(|(known, _)| *known == folded).map(|(_, target)| target);
        let own = OWN.iter().find(|known| self.own && fold(known) == folded);
        let Some(&target) = shared.or(own) else {
            if may_restrict(key) {
                self.rules
                    .make_read_only(format_args!("`{}` is not a known key", shorten(key, 60)));
            } else if !OTHER.contains(&folded) {
                self.unknown_keys.push(shorten(key, 60));
            }
            return Ok(());
        };
        if value.is_null() && !may_restrict(key) {
            return Ok(());
        }
        if matches!(folded, "steps" | "maxsteps") {
            // opencode ends such an agent as if it had finished.
            let note = format!("`{key}` is read as `max_turns`, so an agent that runs out fails");
            self.rules.notes.push(note);
        }
        let value = coerce(target, value);
        let alone = Value::Object(Map::from_iter([(target.to_owned(), value.clone())]));
        match AgentConfig::deserialize(alone).map_err(|error| shorten(&error.to_string(), 200)) {
            Ok(_) => drop(self.config.entry(target).or_insert(value)),
            Err(message) if self.own => {
                return Err(InvalidFile::Value { key: key.to_owned(), message });
            }
            Err(error) if may_restrict(key) => {
                self.rules.make_read_only(format_args!("`{key}`: {error}"))
            }
            Err(error) => self.rules.notes.push(format!("`{key}` is ignored: {error}")),
        }
        Ok(())
    }

    fn finish(mut self, place: &Place<'_>, default_name: &str) -> Result<Loaded, InvalidFile> {
        // opencode writes the effort after the model, as `provider/model#high`.
        let model = self.config.get("model").and_then(Value::as_str).map(str::to_owned);
        if let Some((model, effort)) = model.as_deref().and_then(|model| model.split_once('#')) {
            self.config.insert("model".to_owned(), model.into());
            self.config.entry("effort").or_insert(effort.into());
        }
        // Claude Code writes `opus[1m]` to ask for a long context. No provider knows such a name.
        let model = self.config.get("model").and_then(Value::as_str).map(str::to_lowercase);
        if model.is_some_and(|model| model.ends_with(LONG_CONTEXT))
            && let Some(Value::String(model)) = self.config.get_mut("model")
        {
            model.truncate(model.len() - LONG_CONTEXT.len());
            self.rules.notes.push(format!(
                "`{LONG_CONTEXT}` is ignored: `{}` has the context that its provider gives unasked",
                shorten(model, 60)
            ));
        }
        let label = self.name.filter(|name| !name.is_empty()).unwrap_or(default_name.to_owned());
        let config = AgentConfig::deserialize(Value::Object(self.config))?;
        let definition = config.build(&label, place, &mut self.rules)?;
        let ToolRules { unknown: unknown_tools, notes, .. } = self.rules;
        Ok(Loaded { definition, label, unknown_keys: self.unknown_keys, unknown_tools, notes })
    }
}

/// Forgives quotes around a number or a switch, and stray spaces.
fn coerce(target: &str, value: &Value) -> Value {
    let Some(text) = value.as_str().map(str::trim) else { return value.clone() };
    match target {
        "max_turns" | "max_reviews" | "read_only" | "orchestration_only" | "repeatable" => {
            serde_json::from_str(&text.to_lowercase()).unwrap_or_else(|_| text.into())
        }
        "skills" => {
            let names = text.split([',', '\n']).map(|name| name.trim().trim_start_matches("- "));
            names.map(|name| name.trim_matches(['[', ']', '"', '\''])).collect()
        }
        "isolation" => text.to_lowercase().into(),
        _ => text.into(),
    }
}
