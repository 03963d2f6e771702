//! `{name}` in a command tool's arguments and input.

use std::collections::{BTreeMap, BTreeSet};

use homing_agent::fill::{Part, Script, script_positions};
use serde_json::Value;

use super::error::CommandError;

enum Piece<'a> {
    Text(&'a str),
    Name(&'a str),
}

/// The name in a leading `{name}`.
fn leading_name(text: &str) -> Option<&str> {
    let (name, _) = text.strip_prefix('{')?.split_once('}')?;
    let valid = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    valid.then_some(name)
}

/// `{{name}}` gives a literal `{name}`. `${name}` and all other braces are plain text.
fn pieces(mut rest: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    while let Some(at) = rest.find('{') {
        let (before, from) = rest.split_at(at);
        let escaped = leading_name(&from[1..]).filter(|it| from[it.len() + 3..].starts_with('}'));
        let (piece, length) = match (escaped, leading_name(from)) {
            (Some(name), _) => (Piece::Text(&from[1..name.len() + 3]), name.len() + 4),
            (_, Some(name)) if !before.ends_with('$') => (Piece::Name(name), name.len() + 2),
            _ => (Piece::Text("{"), 1),
        };
        pieces.extend([Piece::Text(before), piece]);
        rest = &from[length..];
    }
    pieces.push(Piece::Text(rest));
    pieces.retain(|piece| !matches!(piece, Piece::Text("")));
    pieces
}

pub(super) fn names<'a>(templates: impl Iterator<Item = &'a String>) -> BTreeSet<&'a str> {
    let name = |piece| if let Piece::Name(name) = piece { Some(name) } else { None };
    templates.flat_map(|template| pieces(template)).filter_map(name).collect()
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn value<'a>(arguments: &'a Value, name: &str) -> Option<&'a Value> {
    arguments.get(name).filter(|value| !value.is_null())
}

/// Fills in a template. An absent argument gives no text.
pub(super) fn fill(template: &str, arguments: &Value) -> String {
    let text = |piece| match piece {
        Piece::Text(text) => text.to_owned(),
        Piece::Name(name) => value(arguments, name).map(plain).unwrap_or_default(),
    };
    pieces(template).into_iter().map(text).collect()
}

/// Fills in the script of an `sh -c`, so that the shell reads no argument as code.
fn fill_script(template: &str, arguments: &Value) -> Result<String, CommandError> {
    let pieces = pieces(template);
    let spell = |name: &str| (format!("{{{name}}}"), format!("HOMING_ARG_{name}"));
    let mut spellings = BTreeMap::new();
    let mut values = Vec::new();
    for piece in &pieces {
        if let Piece::Name(name) = *piece
            && spellings.insert(name, spell(name)).is_none()
        {
            values.push((name, value(arguments, name).map(plain).unwrap_or_default()));
        }
    }
    let parts = pieces.iter().map(|piece| match *piece {
        Piece::Text(text) => Part::Text(text),
        Piece::Name(name) => {
            let (written, variable) = &spellings[name];
            Part::Mark { written, variable }
        }
    });
    let values: Vec<(&str, &str)> =
        values.iter().map(|(name, text)| (spellings[name].1.as_str(), text.as_str())).collect();
    Script::parse(parts).fill(&values).map_err(CommandError::Unfillable)
}

/// Fills in all but the program. A word that names an absent argument is left out, and a word that
/// is only the name of a list becomes one word for each item.
pub(super) fn argv(command: &[String], arguments: &Value) -> Result<Vec<String>, CommandError> {
    let mut argv: Vec<_> = command.iter().take(1).cloned().collect();
    let scripts = script_positions(command);
    for (index, template) in command.iter().enumerate().skip(1) {
        // A script that is one argument and nothing else is a tool for running the model's code.
        if scripts.contains(&index) && !matches!(pieces(template)[..], [Piece::Name(_)]) {
            argv.push(fill_script(template, arguments)?);
            continue;
        }
        if names([template].into_iter()).iter().any(|name| value(arguments, name).is_none()) {
            continue;
        }
        let words = match pieces(template)[..] {
            [Piece::Name(name)] if let Some(items) = arguments[name].as_array() => {
                items.iter().map(plain).collect()
            }
            _ => vec![fill(template, arguments)],
        };
        let takes_options = !command[..index].iter().any(|word| word == "--");
        for word in words {
            let is_option = word.starts_with('-') && word.parse::<f64>().is_err();
            if is_option && takes_options && !template.starts_with('-') {
                return Err(CommandError::WouldBeOption(template.clone()));
            }
            argv.push(word);
        }
    }
    Ok(argv)
}
