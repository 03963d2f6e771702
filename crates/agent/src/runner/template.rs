//! Putting a task or an item into a command.

use crate::definitions::shorten;
use crate::fill::{Part, Refusal, Script, script_positions};

/// Where the task goes in the arguments. With none, it goes to standard input.
pub(super) const TASK_PLACEHOLDER: &str = "{task}";

/// The variable that holds the task or the item.
pub(super) const VARIABLE: &str = "HOMING_ITEM";

/// How much of a value is quoted in an error.
const QUOTED_BYTES: usize = 80;

/// A task or an item that cannot go where a script has its mark. The script's author can fix it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{value:?} cannot be put into the script: {refusal}. {}", advice(.refusal))]
pub struct Unfillable {
    value: String,
    refusal: Refusal,
}

fn advice(refusal: &Refusal) -> &'static str {
    match refusal {
        Refusal::NotANumber(_) => {
            "Read \"$HOMING_ITEM\" instead, and check that it is a number before you compute with it"
        }
        _ => "Have the script, or the program that it starts, read \"$HOMING_ITEM\" instead",
    }
}

/// A shell script with marks for one value.
pub(super) struct ScriptTemplate(Script);

impl ScriptTemplate {
    pub(super) fn new(script: &str, mark: &str) -> Self {
        let mut parts = Vec::new();
        for text in script.split(mark) {
            parts.push(Part::Text(text));
            parts.push(Part::Mark { written: mark, variable: VARIABLE });
        }
        parts.pop();
        Self(Script::parse(parts))
    }

    pub(super) fn fill(&self, value: &str) -> Result<String, Unfillable> {
        let filled = self.0.fill(&[(VARIABLE, value)]);
        filled.map_err(|refusal| Unfillable { value: shorten(value, QUOTED_BYTES), refusal })
    }
}

/// A program and its arguments, with marks for one value.
pub(super) struct CommandTemplate<'a> {
    /// Each word, and its parsed form if it is the script of an `sh -c`.
    words: Vec<(&'a str, Option<ScriptTemplate>)>,
    mark: &'a str,
}

impl<'a> CommandTemplate<'a> {
    pub(super) fn new(words: &'a [String], mark: &'a str) -> Self {
        let scripts = script_positions(words);
        let parse = |(at, word): (usize, &'a String)| {
            (word.as_str(), scripts.contains(&at).then(|| ScriptTemplate::new(word, mark)))
        };
        Self { words: words.iter().enumerate().map(parse).collect(), mark }
    }

    pub(super) fn fill(&self, value: &str) -> Result<Vec<String>, Unfillable> {
        let fill = |(word, script): &(&str, Option<ScriptTemplate>)| match script {
            Some(script) => script.fill(value),
            None => Ok(word.replace(self.mark, value)),
        };
        self.words.iter().map(fill).collect()
    }
}
