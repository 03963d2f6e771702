//! The `@path` imports of an instruction file.

use std::path::Path;

use pulldown_cmark::{Event, Parser, Tag};

/// The paths that `text` imports, as written. An `@` in code, in a comment or within a word, as in
/// an e-mail address, is none.
pub(super) fn find(text: &str) -> Vec<String> {
    // A path has `\ ` for a space. No path has a NUL, so that can stand in for it.
    let prose = prose(text).replace("\\ ", "\0");
    prose.split_whitespace().filter_map(path_in).map(|path| path.replace('\0', " ")).collect()
}

/// Whether a missing import is worth a warning, which `@alice` and `@types/node` are not.
pub(super) fn is_plainly_a_file(path: &str) -> bool {
    let is_text = |ext: &str| ["md", "mdc", "txt", "json", "toml", "yaml", "yml"].contains(&ext);
    let extension = Path::new(path).extension().and_then(|ext| ext.to_str());
    ["./", "../", "~/"].iter().any(|start| path.starts_with(start))
        || extension.is_some_and(is_text)
}

/// The source without its code and comments. The parser's own text would not do, as it takes the
/// underscores of `__init__.py` for emphasis.
fn prose(text: &str) -> String {
    let mut prose = String::new();
    let mut end = 0;
    for (event, range) in Parser::new(text).into_offset_iter() {
        let source = &text[range.clone()];
        let left_out = match event {
            Event::Code(_) | Event::Start(Tag::CodeBlock(_)) => source.len(),
            Event::InlineHtml(_) | Event::Start(Tag::HtmlBlock)
                if source.trim_start().starts_with("<!--") =>
            {
                source.find("-->").map_or(source.len(), |at| at + "-->".len())
            }
            _ => continue,
        };
        prose.push_str(text.get(end..range.start).unwrap_or_default());
        prose.push(' ');
        end = range.start + left_out;
    }
    prose + &text[end..]
}

fn path_in(word: &str) -> Option<&str> {
    let path = word.trim_start_matches(['(', '*', '_']).strip_prefix('@')?;
    let path = path.split_once('#').map_or(path, |(file, _heading)| file);
    let path = path.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '*', '_']);
    path.starts_with(|c: char| c.is_alphanumeric() || "._~/".contains(c)).then_some(path)
}
