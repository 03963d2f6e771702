//! Putting values into a shell script, where they must stay data.
//!
//! A value goes into a variable, since a shell does not parse what one expands to. Where that is
//! not so, or no variable can stand, only a value that has no syntax in it is written out.

mod place;
mod shells;

use self::place::{Place, Source, line_at};

pub use self::shells::script_positions;

/// Stands for each mark while a script is parsed. It is one word wherever a mark can be.
const STAND_IN: &str = "HOMING_MARK";

/// A part of a script as its author wrote it.
#[derive(Clone, Copy, Debug)]
pub enum Part<'a> {
    /// Shell code.
    Text(&'a str),
    /// Where a value goes.
    Mark {
        /// Such as `{}`.
        written: &'a str,
        /// The variable that is to hold the value.
        variable: &'a str,
    },
}

/// Why a value cannot go where a script has its mark.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The shell would evaluate it.
    #[error("{0} is in shell arithmetic, where anything but a whole number could run as code")]
    NotANumber(String),
    /// It cannot be quoted there.
    #[error(
        "{mark} is {place}, where it cannot be quoted, so it can stand only for a word of \
         letters, digits and `_./:@+-`"
    )]
    NotPlain {
        /// As it is written.
        mark: String,
        /// Such as "in a quoted here-document".
        place: &'static str,
    },
    /// The rest of the here-document would run as commands.
    #[error("{0} would end its here-document")]
    EndsHeredoc(String),
    /// No value can.
    #[error("{0} follows a `$`, so the shell would read it as the name of a variable")]
    AfterDollar(String),
}

/// A script whose marks have been placed, ready for any number of values.
#[derive(Debug)]
pub struct Script {
    slots: Vec<Slot>,
    /// What follows the last mark.
    end: String,
    /// The words that may end a here-document.
    delimiters: Vec<String>,
}

#[derive(Debug)]
struct Slot {
    /// The text since the mark before.
    before: String,
    written: String,
    variable: String,
    place: Place,
}

impl Script {
    /// Finds out how the shell will read each mark.
    pub fn parse<'a>(parts: impl IntoIterator<Item = Part<'a>>) -> Self {
        let mut text = String::new();
        let mut marks = Vec::new();
        for part in parts {
            match part {
                Part::Text(code) => text += code,
                Part::Mark { written, variable } => {
                    marks.push((text.len(), written, variable));
                    text += STAND_IN;
                }
            }
        }
        let source = Source::parse(&text);
        let mut slots = Vec::new();
        let mut taken = 0;
        for (at, written, variable) in marks {
            slots.push(Slot {
                before: text[taken..at].to_owned(),
                written: written.to_owned(),
                variable: variable.to_owned(),
                place: source.place(at..at + STAND_IN.len()),
            });
            taken = at + STAND_IN.len();
        }
        let delimiters = text.split("<<").skip(1).map(delimiter).collect();
        Self { slots, end: text[taken..].to_owned(), delimiters }
    }

    /// The script with a value, given by its variable's name, for each mark. It begins by exporting
    /// each of these variables that it mentions.
    pub fn fill(&self, values: &[(&str, &str)]) -> Result<String, Refusal> {
        let mut filled = String::new();
        let mut written_out = Vec::new();
        for slot in &self.slots {
            filled += &slot.before;
            if let Place::Plain(_) | Place::Arithmetic = slot.place {
                written_out.push((filled.len(), slot));
            }
            let value = values.iter().find(|(variable, _)| *variable == slot.variable);
            filled += &slot.spell(value.map_or("", |(_, value)| value))?;
        }
        filled += &self.end;
        for (at, slot) in written_out {
            let line = line_at(&filled, at).trim();
            if self.delimiters.iter().any(|delimiter| delimiter == line) {
                return Err(Refusal::EndsHeredoc(slot.written.clone()));
            }
        }
        let mut exports = String::new();
        for (variable, value) in values.iter().filter(|(variable, _)| filled.contains(variable)) {
            exports += &format!("export {variable}='{}'; ", value.replace('\'', r"'\''"));
        }
        Ok(exports + &filled)
    }
}

impl Slot {
    fn spell(&self, value: &str) -> Result<String, Refusal> {
        let variable = &self.variable;
        let mark = self.written.clone();
        match self.place {
            Place::Unquoted => Ok(format!("\"${variable}\"")),
            Place::DoubleQuoted => Ok(format!("${{{variable}}}")),
            Place::SingleQuoted => Ok(format!("'\"${variable}\"'")),
            Place::Arithmetic if is_integer(value) => Ok(value.to_owned()),
            Place::Arithmetic => Err(Refusal::NotANumber(mark)),
            Place::Plain(_) if ends_with_variable(&self.before) => Err(Refusal::AfterDollar(mark)),
            Place::Plain(_) if is_plain(value) => Ok(value.to_owned()),
            Place::Plain(place) => Err(Refusal::NotPlain { mark, place }),
            // `${task}` is the script's own variable, whereas `${}` can only be a mistake.
            Place::AfterDollar if mark == "{}" => Err(Refusal::AfterDollar(mark)),
            Place::AfterDollar | Place::Inert => Ok(mark),
        }
    }
}

fn is_integer(value: &str) -> bool {
    let digits = value.strip_prefix('-').unwrap_or(value);
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether it reads the same within any quotes or none.
fn is_plain(value: &str) -> bool {
    !value.is_empty() && value.chars().all(|c| c.is_alphanumeric() || "_./:@+-".contains(c))
}

/// As `$name` does, which a word after it would lengthen.
fn ends_with_variable(code: &str) -> bool {
    code.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '_').ends_with('$')
}

/// The word after a `<<`. This reads the text, as it is needed most where the parser gave up.
fn delimiter(after: &str) -> String {
    let word = after.strip_prefix('-').unwrap_or(after).trim_start();
    let end = word.find(|c: char| c.is_whitespace() || ";&|<>()".contains(c));
    word[..end.unwrap_or(word.len())].replace(['\'', '"', '\\'], "")
}
