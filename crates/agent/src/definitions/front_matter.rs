//! The header of a Markdown file, which is often not valid YAML.

use serde_json::Value;

use super::error::InvalidFile;
use super::text::fold;

/// Folded keys that can take tools away.
pub(super) const RESTRICTING: &[&str] = &[
    "tools",
    "allowedtools",
    "disallowedtools",
    "denytools",
    "permission",
    "permissions",
    "permissionmode",
    "sandboxmode",
    "defaultpermissions",
    "readonly",
    "hooks",
    "writepaths",
    "orchestrationonly",
];

const MAX_BYTES: usize = 64 * 1024;

/// The keys of one kind of file, by which a header that is not YAML is taken apart.
#[derive(Clone, Copy)]
pub(super) struct Keys {
    pub(super) is_known: fn(&str) -> bool,
    /// Whether a key may set a limit, and so must never be lost in another's value.
    pub(super) may_restrict: fn(&str) -> bool,
}

/// A file's keys and the text after them.
pub(super) struct Document {
    /// Keys as written. One may be repeated.
    pub(super) fields: Vec<(String, Value)>,
    pub(super) body: String,
    /// Whether the header could be read as a whole.
    pub(super) is_yaml: bool,
    /// Whether a limit may have been cut off by a `---` inside a value.
    pub(super) cut_short: bool,
}

/// `None` is a page with no front matter, such as a README.
pub(super) fn parse(text: &str, keys: Keys) -> Result<Option<Document>, InvalidFile> {
    let Keys { is_known, may_restrict } = keys;
    let lines: Vec<&str> = text.trim_start().lines().collect();
    let Some((_, lines)) = lines.split_first().filter(|(first, _)| is_fence(first)) else {
        let opens = |pair: &[&str]| {
            is_fence(pair[0]) && key_of(pair[1]).is_some_and(|(key, _)| is_known(key))
        };
        return match lines.windows(2).take(3).any(opens) {
            true => Err(InvalidFile::LateFrontMatter),
            false => Ok(None),
        };
    };
    // An indented fence is part of a value, unless there is no other.
    let end = (lines.iter().position(|line| line.starts_with('-') && is_fence(line)))
        .or_else(|| lines.iter().position(|line| is_fence(line)))
        .ok_or(InvalidFile::UnclosedFrontMatter)?;
    let header: Vec<String> = lines[..end].iter().map(|line| scrub(line)).collect();
    let header: Vec<&str> = header.iter().map(String::as_str).collect();
    let header = header.as_slice();
    let body = &lines[end + 1..];
    let source = header.join("\n");
    if source.len() > MAX_BYTES {
        return Err(InvalidFile::LargeFrontMatter { max_kib: MAX_BYTES / 1024 });
    }

    let restricts = |line: &&str| key_of(line).is_some_and(|(key, _)| may_restrict(key));
    let strict = strict(&source, header, keys);
    let is_yaml = strict.is_some() || source.trim().is_empty();
    let (fields, cut_short) = match strict {
        Some(fields) => (fields, false),
        None => {
            let last_fence = body.iter().rposition(|line| is_fence(line)).unwrap_or(0);
            let lost = !header.iter().any(restricts) && body[..last_fence].iter().any(restricts);
            (lenient(header, keys), lost)
        }
    };
    Ok(Some(Document { fields, body: body.join("\n").trim().to_owned(), is_yaml, cut_short }))
}

/// Drops what pasting from a terminal or a web page leaves behind, which could hide a key.
fn scrub(line: &str) -> String {
    let mut clean = String::with_capacity(line.len());
    let mut chars = line.chars();
    while let Some(c) = chars.next() {
        match c {
            // A colour code runs to its first letter.
            '\u{1b}' => drop(chars.find(char::is_ascii_alphabetic)),
            '\t' | '\u{a0}' | '\u{202f}' | '\u{3000}' => clean.push(' '),
            '\u{200b}' | '\u{2060}' | '\u{feff}' => {}
            c if c.is_control() => {}
            c => clean.push(c),
        }
    }
    clean.truncate(clean.trim_end().len());
    clean
}

fn is_fence(line: &str) -> bool {
    line.trim() == "---"
}

fn yaml(source: &str) -> Option<serde_json::Map<String, Value>> {
    serde_saphyr::from_str(source).ok()
}

fn strict(source: &str, lines: &[&str], keys: Keys) -> Option<Vec<(String, Value)>> {
    let map = yaml(source)?;
    // A stray quote can make valid YAML in which later keys are part of a value.
    let unindented = lines.iter().filter(|line| !line.starts_with(char::is_whitespace));
    let swallowed = unindented
        .filter_map(|line| key_of(line))
        .any(|(key, _)| (keys.may_restrict)(key) && !map.contains_key(key));
    (!swallowed).then(|| map.into_iter().collect())
}

/// Reads key by key, so that one bad value costs no other.
fn lenient(lines: &[&str], keys: Keys) -> Vec<(String, Value)> {
    let Keys { is_known, may_restrict } = keys;
    let mut entries: Vec<(&str, Vec<&str>)> = Vec::new();
    for line in lines {
        let start = key_of(line).filter(|(key, _)| match entries.last() {
            None => true,
            Some((_, value)) if line.starts_with(char::is_whitespace) => {
                may_restrict(key) || (is_known(key) && !opens_block(value[0]))
            }
            // A description may hold a dialogue, whose lines look like keys: `user:`, `Model:`.
            Some((open, _)) if fold(open) == "description" => {
                let capital = |key: &str| key.starts_with(char::is_uppercase);
                may_restrict(key) || (is_known(key) && capital(key) == capital(open))
            }
            Some(_) => true,
        });
        match (start, entries.last_mut()) {
            (Some((key, rest)), _) => entries.push((key, vec![rest])),
            (None, Some((_, value))) => value.push(line),
            (None, None) => {}
        }
    }
    entries.into_iter().map(|(key, lines)| (key.to_owned(), value_of(&lines))).collect()
}

fn opens_block(rest: &str) -> bool {
    rest.is_empty() || rest.starts_with(['|', '>'])
}

/// A key that takes tools away is recognised whatever marks surround it, short of a comment's.
fn key_of(line: &str) -> Option<(&str, &str)> {
    let (key, rest) = line.split_once([':', '：', '='])?;
    let has_colon = !line[key.len()..].starts_with('=');
    let key = key.trim().trim_matches(['"', '\'']);
    let plain = key.starts_with(char::is_alphabetic)
        && key.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    let restricts = !key.starts_with('#') && RESTRICTING.contains(&fold(key).as_str());
    ((plain && has_colon) || restricts).then(|| (key, rest.trim()))
}

fn value_of(lines: &[&str]) -> Value {
    let text = lines.join("\n");
    let source = format!("key: {text}");
    let parsed = yaml(&source).filter(|map| map.len() == 1).and_then(|mut map| map.remove("key"));
    parsed.unwrap_or_else(|| {
        let text = text.trim_start_matches(['|', '>']).trim();
        let unquoted = ['"', '\''].iter().find_map(|&q| text.strip_prefix(q)?.strip_suffix(q));
        Value::String(unquoted.unwrap_or(text).to_owned())
    })
}
