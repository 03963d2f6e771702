//! Parsing shell scripts, with tree-sitter's grammar of bash.
//!
//! The grammar was made for editors. It accepts some text that a shell reads differently, so a
//! caller lists the kinds of node that it understands and distrusts the rest.

use tree_sitter::Parser;
pub use tree_sitter::{Node, Tree};

/// The syntax tree of a script. What does not parse is marked in it: see [`Node::has_error`].
pub fn parse(script: &str) -> Tree {
    let mut parser = Parser::new();
    let bash = tree_sitter_bash::LANGUAGE.into();
    parser.set_language(&bash).expect("the grammar is of a version that the parser reads");
    parser.parse(script, None).expect("a parser that has a language and no deadline gives a tree")
}

/// `root` and every node under it, in the order of the text. It does not recurse, since a script
/// can nest deeper than the stack.
pub fn descendants(root: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let mut cursor = root.walk();
    let mut is_done = false;
    std::iter::from_fn(move || {
        if is_done {
            return None;
        }
        let node = cursor.node();
        if !cursor.goto_first_child() {
            while !is_done && !cursor.goto_next_sibling() {
                is_done = !cursor.goto_parent();
            }
        }
        Some(node)
    })
}
