//! The commands that other commands run, as `env`, `xargs` and `sh -c` do.
//!
//! This serves `ask` and `deny` alone. No option of any wrapper is known, so every word that could
//! start the inner command is taken to start one.

use super::script::{Clarity, KEYWORDS, Script, Word, is_ordinary};

/// How many words of inner commands are looked at. Wrappers nest, and each has several readings.
const MAX_WORDS: usize = 20_000;

/// Programs that run their arguments, and how many operands come before the command.
const WRAPPERS: &[(&[&str], usize)] = &[
    (&["builtin", "command", "exec", "jobs", "time"], 0),
    (&["busybox", "doas", "env", "ionice", "nice", "nohup", "setsid", "stdbuf", "sudo"], 0),
    (&["bunx", "caffeinate", "npx", "strace", "unbuffer", "uvx", "xargs"], 0),
    (&["chroot", "chrt", "flock", "taskset", "timeout"], 1),
];

/// Programs that do so after `run` or `exec`.
const RUNNERS: &[&str] = &["bundle", "npm", "pipenv", "pnpm", "poetry", "uv", "yarn"];

const SHELLS: &[&str] = &["ash", "bash", "dash", "ksh", "mksh", "sh", "zsh"];

/// Programs and builtins that run text in ways that are not followed here.
const OPAQUE: &[&str] = &[
    "alias",
    "bind",
    "compgen",
    "csh",
    "declare",
    "enable",
    "export",
    "fc",
    "fish",
    "getopts",
    "hash",
    "let",
    "local",
    "mapfile",
    "parallel",
    "read",
    "readarray",
    "readonly",
    "script",
    "su",
    "tcsh",
    "trap",
    "typeset",
    "unset",
];

/// Every command that a script may run.
pub(super) struct Reach {
    pub(super) commands: Vec<Vec<Word>>,
    /// False if it may run others too.
    pub(super) is_complete: bool,
    words_left: usize,
}

/// A program by its file's name, in lower case since some file systems ignore case.
pub(super) fn program_name(path: &str) -> String {
    path.rsplit('/').next().unwrap_or(path).to_lowercase()
}

fn is_option(word: &Word) -> bool {
    word.text.starts_with('-')
}

impl Reach {
    pub(super) fn of(script: &Script) -> Self {
        let mut reach = Self {
            commands: script.commands.clone(),
            is_complete: script.clarity != Clarity::Unclear,
            words_left: MAX_WORDS,
        };
        let mut next = 0;
        while let Some(command) = reach.commands.get(next).cloned() {
            reach.look_inside(&command);
            next += 1;
        }
        reach
    }

    fn look_inside(&mut self, command: &[Word]) {
        self.is_complete &= is_ordinary(command);
        let Some((program, arguments)) = command.split_first() else { return };
        match program_name(&program.text).as_str() {
            "eval" => self.add_script(arguments),
            "watch" => {
                self.add_script(arguments);
                self.add_wrapped(arguments, 0);
            }
            "find" => self.add_actions(arguments),
            "xargs" => self.add_with_input(arguments),
            "." | "source" => self.is_complete &= starts_with_file(arguments),
            "command" if arguments.first().is_some_and(|it| it.text == "-v") => {}
            "env" => {
                // `-S` splits a text by rules of its own.
                let splits = |it: &&Word| it.text.contains('S') || it.text.starts_with("--s");
                self.is_complete &= !arguments.iter().filter(splits).any(is_option);
                self.add_wrapped(arguments, 0);
            }
            name if SHELLS.contains(&name) => self.add_shell(arguments),
            name if OPAQUE.contains(&name) => self.is_complete = false,
            name if KEYWORDS.contains(&name) => self.add_wrapped(arguments, 0),
            name if RUNNERS.contains(&name) => {
                if let [verb, rest @ ..] = arguments
                    && matches!(verb.text.as_str(), "run" | "exec")
                {
                    self.add_wrapped(rest, 0);
                }
            }
            name => {
                if let Some((_, operands)) = WRAPPERS.iter().find(|it| it.0.contains(&name)) {
                    self.add_wrapped(arguments, *operands);
                }
            }
        }
    }

    /// Whether there is room for so many more words.
    fn spend(&mut self, words: usize) -> bool {
        self.words_left = self.words_left.saturating_sub(words.max(1));
        self.is_complete &= self.words_left > 0;
        self.words_left > 0
    }

    fn add(&mut self, command: &[Word]) {
        if !command.is_empty() && self.spend(command.len()) {
            self.commands.push(command.to_vec());
        }
    }

    /// Words that are joined and given to a shell.
    fn add_script(&mut self, words: &[Word]) {
        let text = words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ");
        if self.spend(text.len() / 4) {
            let script = Script::parse(&text);
            self.is_complete &= script.clarity != Clarity::Unclear;
            self.is_complete &= words.iter().all(|word| word.is_literal);
            self.commands.extend(script.commands);
        }
    }

    fn add_wrapped(&mut self, arguments: &[Word], mut operands: usize) {
        let mut follows_option = false;
        for (at, word) in arguments.iter().enumerate() {
            self.is_complete &= word.is_literal;
            if is_option(word) {
                // `sudo -s` and `sudo -i` start a shell that reads its input.
                self.is_complete &= at + 1 < arguments.len() || word.text.starts_with("--v");
                follows_option = true;
                continue;
            }
            self.add(&arguments[at..]);
            if follows_option {
                // It may be that option's value, which may be a script, as after `flock -c`.
                self.add_script(&arguments[at..=at]);
            } else if !word.text.contains('=') {
                let Some(left) = operands.checked_sub(1) else { return };
                operands = left;
            }
            follows_option = false;
        }
    }

    /// `xargs` adds its input to the command or, given `-I`, puts it anywhere in it.
    fn add_with_input(&mut self, arguments: &[Word]) {
        let replaces = |it: &Word| it.text.contains(['I', 'i', 'J']) || it.text.starts_with("--r");
        self.is_complete &= !arguments.iter().any(|word| is_option(word) && replaces(word));
        let input = Word { text: String::new(), is_literal: false };
        self.add_wrapped(&[arguments, &[input]].concat(), 0);
    }

    fn add_actions(&mut self, arguments: &[Word]) {
        self.is_complete &= arguments.iter().all(|word| word.is_literal);
        for (at, word) in arguments.iter().enumerate() {
            if matches!(word.text.as_str(), "-exec" | "-execdir" | "-ok" | "-okdir") {
                let action = arguments[at + 1..].iter().take_while(|word| word.text != ";");
                let with_files = |word: &Word| Word {
                    text: word.text.clone(),
                    is_literal: word.is_literal && !word.text.contains("{}"),
                };
                self.add(&action.map(with_files).collect::<Vec<_>>());
            }
            if self.words_left == 0 {
                return;
            }
        }
    }

    fn add_shell(&mut self, arguments: &[Word]) {
        if starts_with_file(arguments) {
            return;
        }
        self.is_complete &= is_given_a_script(arguments);
        for word in arguments {
            self.add_script(std::slice::from_ref(word));
        }
    }
}

/// Whether a shell is given a file to run. That is a program like any other, and is not read.
fn starts_with_file(arguments: &[Word]) -> bool {
    arguments.first().is_some_and(|file| {
        let is_stream = file.text.ends_with("stdin") || file.text.contains("fd/");
        file.is_literal && !file.text.starts_with(['-', '+']) && !is_stream
    })
}

/// Whether a shell has `-c` among its own options. If not, it runs its input.
fn is_given_a_script(arguments: &[Word]) -> bool {
    let mut letters = String::new();
    let mut words = arguments.iter().map(|word| word.text.as_str());
    while let Some(option) =
        words.next().filter(|it| it.starts_with('-') && !matches!(*it, "-" | "--"))
    {
        if option.starts_with("--") {
            continue;
        }
        letters += option;
        // As in `-euo pipefail`.
        if option.ends_with(['o', 'O']) {
            words.next();
        }
    }
    letters.contains('c') && !letters.contains('s')
}
