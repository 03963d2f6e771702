//! Config files laid over each other, with every key still traceable to its file and line.

use std::ops::Range;
use std::path::{Path, PathBuf};

use homing_agent::definitions::{Origin, read_text, toml_syntax};
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer, ValueDeserializer};

use super::Paths;
use super::error::{ConfigError, Mistake, reword};

const MAX_BYTES: usize = 1024 * 1024;

/// Keys under which spaces may be meant.
const VERBATIM: [&str; 7] = ["command", "program", "acp", "stdin", "env", "parameters", "report"];

/// One config file.
pub(super) struct Layer {
    pub(super) file: PathBuf,
    pub(super) origin: Origin,
    /// The folder of a named file that is not the workspace's, where its scripts may be.
    home: Option<PathBuf>,
    /// The text, after as many spaces as the layers below it have bytes. So no two layers share an
    /// offset, and a span in the merged table tells its file.
    padded: String,
    start: usize,
}

/// The config files, the lowest first.
#[derive(Default)]
pub(super) struct Layers(Vec<Layer>);

impl Layers {
    pub(super) fn read(paths: &Paths, named: Option<&Path>) -> Result<Self, ConfigError> {
        let mut layers = Self::default();
        if let Some(file) = paths.user_config() {
            layers.add(&file, Origin::User)?;
        }
        match named {
            Some(file) => {
                let file = std::path::absolute(file).map_err(ConfigError::io("read", file))?;
                layers.add(&file, Origin::Named)?;
                let folder = file.parent().and_then(|folder| folder.canonicalize().ok());
                if let Some(layer) = layers.0.last_mut() {
                    layer.home = folder.filter(|folder| *folder != paths.workspace);
                }
            }
            None => layers.add(&paths.workspace.join("homing.toml"), Origin::Workspace)?,
        }
        Ok(layers)
    }

    /// Lays a file on top. Only one that the user named has to exist.
    fn add(&mut self, file: &Path, origin: Origin) -> Result<(), ConfigError> {
        let absent = |e: std::io::Error| e.kind() != std::io::ErrorKind::PermissionDenied;
        if origin != Origin::Named && file.symlink_metadata().is_err_and(absent) {
            return Ok(());
        }
        let text = read_text(file, MAX_BYTES).map_err(ConfigError::io("read", file))?;
        let start = self.0.last().map_or(0, |below| below.padded.len() + 1);
        let padded = " ".repeat(start) + &text;
        self.0.push(Layer { file: file.to_owned(), origin, home: None, padded, start });
        Ok(())
    }

    pub(super) fn files(&self) -> Vec<PathBuf> {
        self.0.iter().map(|layer| layer.file.clone()).collect()
    }

    /// The file that the user named, if there is one.
    pub(super) fn named(&self) -> Option<&Path> {
        self.0.iter().find(|layer| layer.origin == Origin::Named).map(|layer| &*layer.file)
    }

    pub(super) fn merge(&self) -> Result<Merged<'_>, ConfigError> {
        let mut merged = Merged { all: DeTable::new(), layers: Vec::new() };
        for layer in &self.0 {
            let parsed = DeTable::parse(&layer.padded).map_err(|error| layer.syntax(&error))?;
            let mut table = parsed.into_inner();
            trim_table(&mut table, 0);
            if let Some(folder) = &layer.home {
                anchor(&mut table, folder);
            }
            overlay(&mut merged.all, table.clone(), &[]);
            merged.layers.push((layer, table));
        }
        Ok(merged)
    }
}

impl Layer {
    fn mistake(&self, offset: usize, message: String) -> ConfigError {
        let text = &self.padded[self.start..];
        let offset = offset.saturating_sub(self.start);
        ConfigError::Mistake(Mistake::new(&self.file, text, offset, message))
    }

    fn syntax(&self, error: &toml::de::Error) -> ConfigError {
        let offset = error.span().map_or(self.start, |span| span.start);
        self.mistake(offset, toml_syntax(&self.padded, error))
    }

    pub(super) fn line(&self, offset: usize) -> usize {
        self.padded.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
    }
}

/// Every layer's keys in one table.
pub(super) struct Merged<'a> {
    all: DeTable<'a>,
    layers: Vec<(&'a Layer, DeTable<'a>)>,
}

impl<'a> Merged<'a> {
    pub(super) fn deserialize<T: Deserialize<'a>>(&self) -> Result<T, ConfigError> {
        T::deserialize(Deserializer::from(Spanned::new(0..0, self.all.clone())))
            .map_err(|error| self.mistake_in(error.span(), &reword(error.message())))
    }

    /// The highest layer that sets this key, and where.
    pub(super) fn source(&self, path: &[&str]) -> Option<(&'a Layer, usize)> {
        let mut layers = self.layers.iter().rev();
        layers.find_map(|(layer, table)| Some((*layer, get(table, path)?.span().start)))
    }

    /// The key's value once merged.
    pub(super) fn value(&self, path: &[&str]) -> Option<toml::Value> {
        plain(get(&self.all, path)?)
    }

    /// The key's value in one file.
    pub(super) fn value_in(&self, origin: Origin, path: &[&str]) -> Option<toml::Value> {
        let (_, table) = self.layers.iter().find(|(layer, _)| layer.origin == origin)?;
        plain(get(table, path)?)
    }

    /// A mistake at this key, or at the nearest table above it that exists.
    pub(super) fn mistake(&self, path: &[&str], message: &str) -> ConfigError {
        let message = format!("{}: {message}", path.join("."));
        match (1..=path.len()).rev().find_map(|depth| self.source(&path[..depth])) {
            Some((layer, offset)) => layer.mistake(offset, message),
            None => ConfigError::Other(message),
        }
    }

    /// A mistake at a span that came from this table.
    pub(super) fn mistake_in(&self, span: Option<Range<usize>>, message: &str) -> ConfigError {
        let found = span.and_then(|span| {
            let mut layers = self.layers.iter().rev();
            Some((layers.find(|(layer, _)| layer.start <= span.start)?, span.start))
        });
        let Some(((layer, table), offset)) = found else {
            return ConfigError::Other(message.to_owned());
        };
        match key_at(table, offset) {
            Some(key) => layer.mistake(offset, format!("{key}: {message}")),
            None => layer.mistake(offset, message.to_owned()),
        }
    }
}

fn get<'t, 'a>(table: &'t DeTable<'a>, path: &[&str]) -> Option<&'t Spanned<DeValue<'a>>> {
    let (first, rest) = path.split_first()?;
    rest.iter().try_fold(table.get(*first)?, |value, key| value.get_ref().get(*key))
}

fn plain(value: &Spanned<DeValue<'_>>) -> Option<toml::Value> {
    toml::Value::deserialize(ValueDeserializer::from(value.clone())).ok()
}

/// The dotted name of the innermost key that is written at `offset`.
fn key_at(table: &DeTable<'_>, offset: usize) -> Option<String> {
    table.iter().find_map(|(key, value)| {
        let name = key.get_ref();
        let inner = value.get_ref().as_table().and_then(|table| key_at(table, offset));
        let here = key.span().contains(&offset) || value.span().contains(&offset);
        inner.map(|inner| format!("{name}.{inner}")).or_else(|| here.then(|| name.to_string()))
    })
}

fn overlay<'a>(below: &mut DeTable<'a>, above: DeTable<'a>, path: &[&str]) {
    for (key, mut value) in above {
        let name = key.get_ref().to_string();
        // Half of one schema and half of another describes nothing.
        let whole = path.len() == 2 && matches!(name.as_str(), "parameters" | "report");
        match (below.remove(name.as_str()).map(Spanned::into_inner), value.get_mut()) {
            (Some(DeValue::Table(mut old)), DeValue::Table(new)) if !whole => {
                overlay(&mut old, std::mem::take(new), &[path, &[&name]].concat());
                *new = old;
            }
            // A workspace must not be able to drop what the user denies, or asks to be told.
            (Some(DeValue::Array(old)), DeValue::Array(new))
                if path == ["permissions"] || (path.is_empty() && name == "notify") =>
            {
                old.into_iter().for_each(|rule| new.push(rule));
            }
            _ => {}
        }
        below.insert(key, value);
    }
}

/// Makes `./NAME` absolute where it is a program, an interpreter's script or one of `scripts`, and
/// `folder` has such a file. So a config and its scripts work from any workspace.
fn anchor(table: &mut DeTable<'_>, folder: &Path) {
    for (key, value) in table.iter_mut() {
        let key = key.get_ref().as_ref();
        let (words, count) = match value.get_mut() {
            DeValue::Table(inner) if key != "parameters" && key != "report" => {
                anchor(inner, folder);
                continue;
            }
            DeValue::Array(entries) if key == "notify" => {
                for entry in entries.iter_mut() {
                    if let DeValue::Table(inner) = entry.get_mut() {
                        anchor(inner, folder);
                    }
                }
                continue;
            }
            DeValue::Array(words) if matches!(key, "command" | "program" | "acp") => (words, 2),
            DeValue::Array(words) if key == "scripts" => (words, usize::MAX),
            _ => continue,
        };
        let words = words.iter_mut().filter_map(|word| match word.get_mut() {
            DeValue::String(word) if !word.starts_with('-') => Some(word),
            _ => None,
        });
        for word in words.take(count) {
            let file = folder.join(word.trim_start_matches("./"));
            if (word.starts_with("./") || word.starts_with("../")) && file.is_file() {
                *word = file.to_string_lossy().into_owned().into();
            }
        }
    }
}

fn trim_table(table: &mut DeTable<'_>, depth: usize) {
    for (key, value) in table.iter_mut() {
        let value = value.get_mut();
        // Nearer the top, these words are names that the user chose.
        if depth < 2 || !VERBATIM.contains(&key.get_ref().as_ref()) {
            trim(value, depth + 1);
        } else if let DeValue::Array(argv) = value {
            argv.iter_mut().take(1).for_each(|program| trim(program.get_mut(), depth + 1));
        }
    }
}

fn trim(value: &mut DeValue<'_>, depth: usize) {
    match value {
        DeValue::String(text) => *text = text.trim().to_owned().into(),
        DeValue::Array(items) => items.iter_mut().for_each(|item| trim(item.get_mut(), depth + 1)),
        DeValue::Table(table) => trim_table(table, depth),
        _ => {}
    }
}
