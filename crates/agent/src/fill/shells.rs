//! Which words of a command are shell scripts.

/// Programs whose `-c` takes a script in POSIX syntax.
const SHELLS: [&str; 7] = ["sh", "ash", "bash", "dash", "ksh", "mksh", "zsh"];

/// Where `words` has the script of an `sh -c`. The shell may follow `env`, `timeout` or the like.
pub fn script_positions(words: &[String]) -> Vec<usize> {
    let is_shell = |at: &usize| SHELLS.contains(&words[*at].rsplit('/').next().unwrap_or_default());
    let script_of = |shell: usize| Some(shell + 1 + script_among(&words[shell + 1..])?);
    (0..words.len()).filter(is_shell).filter_map(script_of).collect()
}

/// A shell's options end at its first operand. With no `-c` before it, that names a file, and any
/// later `-c` is the file's own.
fn script_among(arguments: &[String]) -> Option<usize> {
    let mut has_c = false;
    let mut at = 0;
    loop {
        match arguments.get(at)?.as_str() {
            "--" | "-" => return (has_c && at + 1 < arguments.len()).then_some(at + 1),
            "--rcfile" | "--init-file" => at += 1,
            long if long.starts_with("--") => {}
            letters if letters.starts_with(['-', '+']) => {
                has_c |= letters.contains('c');
                // Each of these takes a name, as in `-euo pipefail`.
                at += letters.matches(['o', 'O']).count();
            }
            _ => return has_c.then_some(at),
        }
        at += 1;
    }
}
