//! How a shell reads one place in a script. Whatever is not known to be safe is [`Place::Plain`].

use std::ops::Range;

use crate::shell_syntax::{self, Node, Tree};

/// Where a mark stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Unquoted,
    /// Or in a here-document, which expands variables in the same way.
    DoubleQuoted,
    SingleQuoted,
    /// Bash evaluates what a variable holds here, and runs any substitution in a subscript.
    Arithmetic,
    /// No variable is known to be safe here. The text says where that is.
    Plain(&'static str),
    AfterDollar,
    /// In a comment or after a backslash, where it is no mark.
    Inert,
}

const IN_NAME: Place = Place::Plain("in the name of a variable");
const IN_OTHER_SYNTAX: Place = Place::Plain("in shell syntax that Homing does not fill");

/// Builtins that take the names of variables, whose subscripts bash evaluates.
const TAKE_NAMES: [&str; 5] = ["read", "mapfile", "readarray", "getopts", "wait"];

/// In `[[ ]]`, both sides of these are arithmetic.
const COMPARE_NUMBERS: [&str; 6] = ["-eq", "-ne", "-lt", "-le", "-gt", "-ge"];

/// The kinds of node that make up one word.
const WORD_PARTS: [&str; 13] = [
    "word",
    "string",
    "string_content",
    "translated_string",
    "raw_string",
    "concatenation",
    "command_name",
    "simple_expansion",
    "expansion",
    "variable_name",
    "regex",
    "extglob_pattern",
    "ansi_c_string",
];

/// A parsed script.
pub(super) struct Source<'a> {
    text: &'a str,
    tree: Tree,
    is_understood: bool,
}

impl<'a> Source<'a> {
    pub(super) fn parse(text: &'a str) -> Self {
        let tree = shell_syntax::parse(text);
        // The grammar ends a here-document at any line that begins with its delimiter.
        let ends_early = |node: Node<'_>| {
            node.kind() == "heredoc_end"
                && line_at(text, node.start_byte()).trim_start_matches('\t')
                    != &text[node.byte_range()]
        };
        let is_understood = !tree.root_node().has_error()
            && !shell_syntax::descendants(tree.root_node()).any(ends_early);
        Self { text, tree, is_understood }
    }

    pub(super) fn place(&self, mark: Range<usize>) -> Place {
        let leaf = self.tree.root_node().descendant_for_byte_range(mark.start, mark.end);
        // From the mark outwards.
        let path: Vec<Node<'_>> = std::iter::successors(leaf, Node::parent).collect();
        let before = &self.text[..mark.start];
        if !self.is_understood || path.is_empty() {
            return escaped(before).unwrap_or(Place::Plain("in a script that Homing cannot parse"));
        }
        if let Some(place) = self.in_heredoc(&path, mark.start) {
            return place;
        }
        let quoting = match path[0].kind() {
            "comment" => return Place::Inert,
            "raw_string" => Place::SingleQuoted,
            _ if let Some(place) = escaped(before) => return place,
            _ => Place::Unquoted,
        };
        // Backticks take out a level of backslashes, which the grammar does not.
        let hides_quotes = |node: &Node<'_>| {
            let text = self.text_of(*node);
            node.kind() == "command_substitution" && text.starts_with('`') && text.contains('\\')
        };
        if path.iter().any(hides_quotes) {
            return Place::Plain("in backticks that hold a backslash");
        }
        let depth = path.iter().take_while(|node| WORD_PARTS.contains(&node.kind())).count();
        let (word, around) = path.split_at(depth);
        let Some(&whole_word) = word.last() else { return IN_OTHER_SYNTAX };
        // As in `${name:offset:length}`.
        if word.iter().any(|node| node.kind() == "expansion" && child_of_kind(*node, ":").is_some())
        {
            return Place::Arithmetic;
        }
        self.evaluation(whole_word, around).unwrap_or_else(|| self.within_word(word, quoting))
    }

    fn text_of(&self, node: Node<'_>) -> &'a str {
        &self.text[node.byte_range()]
    }

    /// The grammar misses some substitutions in a here-document, so its nodes there are not used.
    fn in_heredoc(&self, path: &[Node<'_>], at: usize) -> Option<Place> {
        let is_past_first_line = |node: &&Node<'_>| {
            node.kind() == "heredoc_redirect" && self.text[node.start_byte()..at].contains('\n')
        };
        let redirect = *path.iter().rfind(is_past_first_line)?;
        let start = child_of_kind(redirect, "heredoc_start")?;
        if self.text_of(start).contains(['\'', '"', '\\']) {
            return Some(Place::Plain("in a quoted here-document"));
        }
        let Some(body) = child_of_kind(redirect, "heredoc_body").filter(|it| path.contains(it))
        else {
            return Some(IN_OTHER_SYNTAX);
        };
        let before = &self.text[body.start_byte()..at];
        let is_text = !["$(", "${", "$[", "`"].iter().any(|opening| before.contains(opening));
        Some(match escaped(before) {
            Some(place) => place,
            None if is_text => Place::DoubleQuoted,
            None => Place::Plain("after a substitution in a here-document"),
        })
    }

    /// The quoting of a mark, given the nodes from it out to its whole word.
    fn within_word(&self, word: &[Node<'_>], mut quoting: Place) -> Place {
        for (depth, node) in word.iter().enumerate() {
            let has_quotes = self.text_of(*node).contains(['\'', '"']);
            match node.kind() {
                "string" => quoting = Place::DoubleQuoted,
                // Dash has no `$'…'`, and the grammar does not look for quotes in a pattern.
                "ansi_c_string" => return IN_OTHER_SYNTAX,
                "regex" | "extglob_pattern" if has_quotes => return IN_OTHER_SYNTAX,
                // In `$name{}`, the grammar takes the mark for the end of the name.
                "variable_name"
                    if word.get(depth + 1).is_none_or(|it| it.kind() != "simple_expansion") =>
                {
                    return IN_NAME;
                }
                "expansion" if has_quotes => return IN_OTHER_SYNTAX,
                // Within `${…}`, quotes start afresh.
                "expansion" => return Place::Unquoted,
                _ => {}
            }
        }
        quoting
    }

    /// Why a word is more than text to the nodes `around` it, if it is.
    fn evaluation(&self, word: Node<'_>, around: &[Node<'_>]) -> Option<Place> {
        let previous = tokens(&self.text[..word.start_byte()]).next_back();
        let next = tokens(&self.text[word.end_byte()..]).next();
        for node in around {
            match node.kind() {
                "array" if self.text_of(word).starts_with('[') => return Some(IN_NAME),
                "array" | "variable_assignment" => {}
                kind if kind.ends_with("_expression") => {}
                "arithmetic_expansion" | "c_style_for_statement" => return Some(Place::Arithmetic),
                "compound_statement" if self.text_of(*node).starts_with("((") => {
                    return Some(Place::Arithmetic);
                }
                "subscript" | "unset_command" | "function_definition" => return Some(IN_NAME),
                "test_command" => {
                    let compares = |it: Option<&str>| COMPARE_NUMBERS.contains(&it.unwrap_or(""));
                    let is_double = self.text_of(*node).starts_with("[[");
                    if is_double && (compares(previous) || compares(next)) {
                        return Some(Place::Arithmetic);
                    }
                    return (previous == Some("-v")).then_some(IN_NAME);
                }
                "declaration_command" => return self.in_declaration(*node, around[0]),
                "command" if around[0] == *node => return self.in_command(*node, previous),
                // Bash expands the word after `>&` twice.
                "file_redirect" => return child_of_kind(*node, ">&").map(|_| IN_OTHER_SYNTAX),
                "herestring_redirect" | "case_statement" | "case_item" | "for_statement" => {
                    return None;
                }
                // An assignment is a statement, and whatever holds that runs it like any other.
                _ if matches!(around[0].kind(), "variable_assignment" | "array") => return None,
                _ => return Some(IN_OTHER_SYNTAX),
            }
        }
        None
    }

    fn in_command(&self, command: Node<'_>, previous: Option<&str>) -> Option<Place> {
        let start = command.child_by_field_name("name")?.start_byte();
        let mut words = tokens(&self.text[start..command.end_byte()]);
        match words.find(|word| !["command", "builtin", "time"].contains(word))? {
            "let" => Some(Place::Arithmetic),
            "printf" | "test" | "[" => (previous == Some("-v")).then_some(IN_NAME),
            "declare" | "typeset" | "local" | "unset" => Some(IN_NAME),
            name => TAKE_NAMES.contains(&name).then_some(IN_NAME),
        }
    }

    /// `holder` is the node that has the word.
    fn in_declaration(&self, declaration: Node<'_>, holder: Node<'_>) -> Option<Place> {
        let words = tokens(self.text_of(declaration)).skip(1);
        let options: String = words.take_while(|word| word.starts_with('-')).collect();
        if options.contains('i') {
            return Some(Place::Arithmetic);
        }
        // With these options, a value is read again as a name or as a list.
        let is_read_again = options.contains(['n', 'a', 'A']) && holder.kind() != "array";
        (holder == declaration || is_read_again).then_some(IN_NAME)
    }
}

/// The words of some code, roughly. Backslashes are dropped, since one may only continue a line.
fn tokens(code: &str) -> impl DoubleEndedIterator<Item = &str> {
    code.split(|c: char| c.is_whitespace() || c == '\\').filter(|token| !token.is_empty())
}

fn child_of_kind<'t>(node: Node<'t>, kind: &str) -> Option<Node<'t>> {
    node.children(&mut node.walk()).find(|child| child.kind() == kind)
}

/// What the text right before a mark makes of it, outside single quotes.
fn escaped(before: &str) -> Option<Place> {
    let trailing = |text: &str, c: char| text.len() - text.trim_end_matches(c).len();
    if trailing(before, '\\') % 2 == 1 {
        return Some(Place::Inert);
    }
    // `$$` is a variable, and `\$` is text.
    let dollars = trailing(before, '$');
    let is_first_escaped = trailing(before.trim_end_matches('$'), '\\') % 2 == 1;
    (dollars > 0 && (dollars % 2 == 1) != is_first_escaped).then_some(Place::AfterDollar)
}

pub(super) fn line_at(text: &str, at: usize) -> &str {
    let start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
    text[start..].lines().next().unwrap_or_default()
}
