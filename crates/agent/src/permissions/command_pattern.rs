//! The pattern of a rule such as `shell(git *)`, and the commands that it matches.

use super::matches;
use super::script::{Clarity, Script, Word};
use super::wrappers::program_name;

/// Stands for a space inside a word, so that `"git status"` is not two words. No command has one.
const INNER_SPACE: &str = "\0";

/// The argument of a rule for the shell.
pub(super) struct CommandPattern<'a> {
    text: &'a str,
    /// Without their quotes, if it is one plain command.
    words: Option<Vec<Word>>,
}

impl<'a> CommandPattern<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        // The parser is not to take a wildcard for a pattern of files.
        const WILDCARD: &str = "\u{e000}";
        let mut script = Script::parse(&text.replace('*', WILDCARD));
        let is_plain = script.clarity == Clarity::Plain && script.commands.len() == 1;
        let mut words = script.commands.pop().filter(|_| is_plain);
        for word in words.iter_mut().flatten() {
            word.text = word.text.replace(WILDCARD, "*");
        }
        Self { text, words }
    }

    /// One that is not a plain command allows only a line that is the very same.
    pub(super) fn can_allow(&self) -> bool {
        self.words.is_some() || !self.text.contains('*')
    }

    pub(super) fn allows(&self, command: &[Word]) -> bool {
        let Some(words) = &self.words else { return false };
        let pattern = join(words, INNER_SPACE);
        // Only a last `*` covers whatever the shell may put in a word's place.
        let literal = command.iter().take_while(|word| word.is_literal).count();
        (literal == command.len() || pattern.ends_with(" *"))
            && matches_command(&pattern, &join(&command[..literal], INNER_SPACE))
    }

    /// The pattern that a [`Suspect`] is held against.
    pub(super) fn loosened(&self) -> String {
        match self.words.as_deref() {
            Some([program, arguments @ ..]) if !program.text.contains('*') => {
                with_program(&program_name(&program.text), arguments)
            }
            Some(words) => join(words, " "),
            None => self.text.to_owned(),
        }
    }
}

/// A command as `ask` and `deny` see it, with no regard to quotes or to its program's folder.
pub(super) struct Suspect<'a> {
    program: String,
    arguments: &'a [Word],
    as_written: String,
    by_name: String,
}

impl<'a> Suspect<'a> {
    /// How many leading words may be options of the program, as in `git -C here push`.
    const MAX_OPTIONS: usize = 16;

    pub(super) fn new(words: &'a [Word]) -> Self {
        let program = words.first().map(|word| program_name(&word.text)).unwrap_or_default();
        let arguments = words.get(1..).unwrap_or_default();
        let by_name = with_program(&program, arguments);
        Self { program, arguments, as_written: join(words, " "), by_name }
    }

    pub(super) fn matches(&self, pattern: &str) -> bool {
        matches_command(pattern, &self.by_name) || matches_command(pattern, &self.as_written)
    }

    /// Whether it could be the command that the pattern means, once expanded or without options.
    pub(super) fn may_match(&self, pattern: &str) -> bool {
        let head = pattern.split('*').next().unwrap_or_default();
        let could_start = |text: &str| head.starts_with(text) || text.starts_with(head);
        if !could_start(&format!("{} ", self.program)) {
            return false;
        }
        let has_options = self.arguments.first().is_some_and(|word| word.text.starts_with('-'));
        let most_skipped = if has_options { Self::MAX_OPTIONS } else { 0 };
        (0..=most_skipped.min(self.arguments.len())).any(|skipped| {
            let rest = &self.arguments[skipped..];
            let is_unknown = |word: &Word| !word.is_literal || word.text.starts_with('~');
            match rest.iter().position(is_unknown) {
                Some(at) => could_start(&(with_program(&self.program, &rest[..at]) + " ")),
                None => matches_command(pattern, &with_program(&self.program, rest)),
            }
        })
    }
}

/// `git *` matches `git` alone too.
fn matches_command(pattern: &str, command: &str) -> bool {
    matches(pattern, command) || pattern.strip_suffix(" *").is_some_and(|it| matches(it, command))
}

fn join(words: &[Word], inner_space: &str) -> String {
    words.iter().map(|word| word.text.replace(' ', inner_space)).collect::<Vec<_>>().join(" ")
}

fn with_program(program: &str, arguments: &[Word]) -> String {
    match arguments {
        [] => program.to_owned(),
        _ => format!("{program} {}", join(arguments, " ")),
    }
}
