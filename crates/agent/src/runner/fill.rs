//! Putting a task or an item into a command, where it must stay data.

/// Programs whose `-c` takes a script in POSIX syntax.
const SHELLS: [&str; 7] = ["sh", "ash", "bash", "dash", "ksh", "mksh", "zsh"];

/// The arguments with `value` for each `mark`. The script of `sh -c` is filled as a [`script`].
pub(super) fn argv(words: &[String], mark: &str, value: &str) -> Vec<String> {
    let is_shell = |word: &String| SHELLS.contains(&word.rsplit('/').next().unwrap_or_default());
    let is_c = |word: &str| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
    let shell = words.iter().position(is_shell).unwrap_or(words.len());
    let mut rest = (shell..words.len()).skip_while(|&at| !is_c(&words[at]));
    let is_option = |at: usize| words[at].starts_with(['-', '+']) || takes_name(&words[at - 1]);
    let script_at = rest.find(|&at| !is_option(at));
    let fill = |(at, word): (usize, &String)| match Some(at) == script_at {
        true => script(word, mark, value),
        false => word.replace(mark, value),
    };
    words.iter().enumerate().map(fill).collect()
}

/// As in `-euo pipefail`.
fn takes_name(option: &str) -> bool {
    option.starts_with(['-', '+']) && option.ends_with(['o', 'O']) && !option.contains(' ')
}

/// A shell script with `value` for each `mark`, whatever quotes stand around that.
///
/// The value goes into a variable, since a shell does not parse what one expands to. So where the
/// quotes are misjudged, the worst that comes of it is a value split into words.
pub(super) fn script(script: &str, mark: &str, value: &str) -> String {
    let mut filled = String::new();
    let mut open = Vec::new();
    let mut rest = script;
    while let Some(next) = rest.chars().next() {
        let within = open.last().copied();
        if let Some(after) = rest.strip_prefix(mark) {
            filled += match within {
                Some('"') => "${HOMING_ITEM}",
                Some('\'') => "'\"$HOMING_ITEM\"'",
                _ => "\"$HOMING_ITEM\"",
            };
            rest = after;
            continue;
        }
        let mut taken = 1;
        match (within, next) {
            (Some(quote @ ('\'' | '"')), _) if next == quote => drop(open.pop()),
            (Some('\''), _) => {}
            (_, '\\') => taken = 2,
            (_, '$') if rest.starts_with("${") && !rest.starts_with("${}") => taken = 2,
            (_, '$') if rest.starts_with("$(") => {
                open.push('(');
                taken = 2;
            }
            (Some('"'), _) => {}
            (Some('('), ')') => drop(open.pop()),
            (_, '\'' | '"' | '(') => open.push(next),
            _ => {}
        }
        let end = rest.char_indices().nth(taken).map_or(rest.len(), |(at, _)| at);
        filled += &rest[..end];
        rest = &rest[end..];
    }
    match filled.contains("HOMING_ITEM") {
        true => format!("export HOMING_ITEM='{}'; {filled}", value.replace('\'', r"'\''")),
        false => filled,
    }
}
