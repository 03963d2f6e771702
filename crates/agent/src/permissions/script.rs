//! The commands of a shell script, and whether they are surely all that it runs.
//!
//! The parser's grammar is not the shell's. It skips characters that a shell does not, and can read
//! two lines as one command. So a script counts as understood only if each node is of a kind that is
//! listed here, and the text between nodes is what bash and a POSIX shell both need there.

use crate::shell_syntax::{Node, descendants, parse};

/// A longer script is not parsed, and so not understood.
const MAX_BYTES: usize = 32 * 1024;
/// How much is kept of a word whose value is not known. Such words nest.
const MAX_UNKNOWN: usize = 128;

/// One argument of a command, or its program.
#[derive(Clone, Debug)]
pub(super) struct Word {
    /// Without its quotes.
    pub(super) text: String,
    /// False if the shell will put other words in its place, as it does for `*.rs`.
    pub(super) is_literal: bool,
}

/// How much of a script its commands tell, from the most to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Clarity {
    /// It runs them, and does nothing else.
    Plain,
    /// It also redirects to or from files.
    UsesFiles,
    /// It may run anything.
    Unclear,
}

pub(super) struct Script {
    /// Every command that can be seen, however deep. None is empty.
    pub(super) commands: Vec<Vec<Word>>,
    pub(super) clarity: Clarity,
}

impl Script {
    pub(super) fn parse(text: &str) -> Self {
        let mut script = Self { commands: Vec::new(), clarity: Clarity::Unclear };
        if text.len() > MAX_BYTES {
            return script;
        }
        let tree = parse(text);
        let root = tree.root_node();
        let (before, after) = (&text[..root.start_byte()], &text[root.end_byte()..]);
        if !root.has_error() && is_space(before) && is_space(after) {
            script.clarity = Clarity::Plain;
        }
        for node in descendants(root) {
            if script.clarity != Clarity::Unclear {
                script.clarity = script.clarity.max(clarity_of(node, text));
            }
            if node.kind() == "command" {
                script.add(node, text);
            }
        }
        script
    }

    fn add(&mut self, command: Node<'_>, text: &str) {
        let mut words = Vec::new();
        for part in children(command) {
            let is_prefix = words.is_empty() && part.kind() != "command_name";
            let word = word(part, text);
            if is_prefix || word.is_none() {
                self.clarity = Clarity::Unclear;
            }
            if !is_prefix {
                words.push(word.unwrap_or_else(|| unknown(&text[part.byte_range()])));
            }
        }
        if !is_ordinary(&words) {
            self.clarity = Clarity::Unclear;
        }
        if !words.is_empty() {
            self.commands.push(words);
        }
    }
}

/// The shell's own words. One that the parser took for a program shows that it lost its way.
pub(super) const KEYWORDS: &[&str] = &[
    "!", "case", "coproc", "do", "done", "elif", "else", "esac", "fi", "for", "function", "if",
    "select", "then", "until", "while", "{", "}",
];

/// Whether the first word is surely a program, and the shell itself runs nothing in the others.
pub(super) fn is_ordinary(command: &[Word]) -> bool {
    let Some((program, arguments)) = command.split_first() else { return false };
    // These options take a variable, and bash runs what is in its subscript: `printf -v 'a[$(x)]'`.
    let may_have = |option| {
        let has = |word: &Word| word.text.starts_with('-') && word.text.contains(option);
        arguments.iter().any(|word| !word.is_literal || has(word))
    };
    match program.text.as_str() {
        "printf" | "test" | "[" => !may_have('v'),
        "wait" => !may_have('p'),
        name => program.is_literal && !name.contains('=') && !KEYWORDS.contains(&name),
    }
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).collect()
}

/// Judges a node, but not the nodes under it. Words are judged where they are read.
fn clarity_of(node: Node<'_>, text: &str) -> Clarity {
    let is_understood = match node.kind() {
        "file_redirect" => return redirection(node, text).unwrap_or(Clarity::Unclear),
        // Bash reads `((` as arithmetic.
        "subshell" if text[node.byte_range()].starts_with("((") => false,
        "program" | "list" | "pipeline" | "subshell" => are_separated(node, text),
        "redirected_statement" => {
            node.child_by_field_name("body").is_some() && is_one_line(node, text)
        }
        "command" | "negated_command" => is_one_line(node, text),
        "command_name" | "word" | "number" | "concatenation" | "comment" => true,
        "string" | "string_content" | "raw_string" | "\"" | "$" => true,
        "&&" | "||" | "|" | "|&" | ";" | "&" | "(" | ")" | "!" => true,
        "file_descriptor" | "<" | ">" | ">>" | "&>" | "&>>" | ">&" | "<&" => true,
        _ => false,
    };
    if is_understood { Clarity::Plain } else { Clarity::Unclear }
}

/// The text between two nodes, with each continued line joined.
fn gap(before: Node<'_>, after: Node<'_>, text: &str) -> String {
    // Without the space, the shell would join two words that the parser keeps apart.
    text[before.end_byte()..after.start_byte()].replace(" \\\n", " ")
}

fn is_space(text: &str) -> bool {
    text.bytes().all(|byte| b" \t\n".contains(&byte))
}

fn is_blank(text: &str) -> bool {
    is_space(text) && !text.contains('\n')
}

/// Whether the node has nothing before its first part or after its last.
fn has_clean_ends(node: Node<'_>, parts: &[Node<'_>], text: &str) -> bool {
    let (Some(first), Some(last)) = (parts.first(), parts.last()) else { return false };
    is_space(&text[node.start_byte()..first.start_byte()])
        && is_space(&text[last.end_byte()..node.end_byte()])
}

/// Whether the parts are on one line, with blanks between them.
fn is_one_line(node: Node<'_>, text: &str) -> bool {
    let parts = children(node);
    let mut gaps = parts.array_windows().map(|[before, after]| gap(*before, *after, text));
    has_clean_ends(node, &parts, text) && gaps.all(|gap| !gap.is_empty() && is_blank(&gap))
}

/// Whether an operator or a new line stands between each statement and the next.
fn are_separated(node: Node<'_>, text: &str) -> bool {
    let parts = children(node);
    let is_fine = |[before, after]: &[Node<'_>; 2]| {
        let gap = gap(*before, *after, text);
        let is_enough = match after.kind() {
            // Within a word, `#` starts no comment.
            "comment" => !gap.is_empty(),
            _ => !before.is_named() || !after.is_named() || gap.contains('\n'),
        };
        is_space(&gap) && is_enough
    };
    has_clean_ends(node, &parts, text) && parts.array_windows().all(is_fine)
}

/// Joining two streams, or dropping one, touches no file.
fn redirection(node: Node<'_>, text: &str) -> Option<Clarity> {
    let is_digit = |text: &str| matches!(text.as_bytes(), [b'0'..=b'9']);
    let (operator, target) = match children(node)[..] {
        [operator, target] => (operator, target),
        [stream, operator, target]
            if is_digit(&text[stream.start_byte()..operator.start_byte()])
                && !operator.kind().starts_with('&') =>
        {
            (operator, target)
        }
        _ => return None,
    };
    if !is_blank(&gap(operator, target, text)) {
        return None;
    }
    let target = word(target, text).filter(|word| word.is_literal)?.text;
    match operator.kind() {
        ">&" | "<&" => is_digit(&target).then_some(Clarity::Plain),
        _ if target == "/dev/null" => Some(Clarity::Plain),
        _ => Some(Clarity::UsesFiles),
    }
}

fn unknown(source: &str) -> Word {
    Word { text: source[..source.floor_char_boundary(MAX_UNKNOWN)].to_owned(), is_literal: false }
}

/// Removes a word's quotes. `None` if it has an expansion, or if a shell would not see one word.
fn word(node: Node<'_>, text: &str) -> Option<Word> {
    let mut word = Word { text: String::new(), is_literal: true };
    let mut has_brace = false;
    let mut quote = None;
    let source = &text[node.byte_range()];
    let mut chars = source.chars().peekable();
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some('\''), _) => word.text.push(c),
            (_, '\\') => {
                let escaped = chars.next().filter(|next| *next != '\n')?;
                if quote.is_some() && !"\"\\$`".contains(escaped) {
                    word.text.push(c);
                }
                word.text.push(escaped);
            }
            // As at the end of a regular expression.
            (Some(_), '$') if chars.peek() == Some(&'"') => word.text.push(c),
            (_, '$' | '`') => return None,
            (Some(_), _) => word.text.push(c),
            (None, '\'' | '"') => quote = Some(c),
            (None, _) if c.is_whitespace() || "|&;<>()".contains(c) => return None,
            (None, _) => {
                word.is_literal &= !"*?[".contains(c);
                has_brace |= c == '{';
                word.text.push(c);
            }
        }
    }
    let expands_braces = has_brace && (source.contains(',') || source.contains(".."));
    let is_word = quote.is_none() && !source.is_empty() && !source.starts_with('#');
    (is_word && !expands_braces).then_some(word)
}
