//! Telling a model what there is to choose from, be it agents or skills.

use std::cmp::Reverse;

use super::text::shorten;

const MAX_MATCHES: usize = 20;

/// Something that a model chooses by its name and description.
pub(super) trait Listed {
    /// The lengths that descriptions are cut to, in turn, until a directory fits.
    const DESCRIPTION_BYTES: &[usize];

    fn name(&self) -> &str;

    /// Its name as its author wrote it.
    fn label(&self) -> &str;

    fn description(&self) -> &str;

    /// It as an item of a list, with the line's end.
    fn item(&self, description_bytes: usize) -> String;
}

/// Lists the items in at most `budget_bytes`. Descriptions shrink to fit. Then only names are given,
/// and then only the first of those, with a count of the rest.
pub(super) fn directory<T: Listed>(items: &[&T], budget_bytes: usize) -> String {
    for &bytes in T::DESCRIPTION_BYTES {
        let text: String = items.iter().map(|item| item.item(bytes)).collect();
        if text.len() <= budget_bytes {
            return text;
        }
    }
    let rest = |count: usize| format!("and {count} more\n");
    let mut text = String::new();
    for (listed, item) in items.iter().enumerate() {
        let name = item.name();
        let left = items.len() - listed;
        if text.len() + name.len() + ", ".len() + rest(left).len() > budget_bytes {
            text.push_str(&rest(left));
            text.truncate(text.floor_char_boundary(budget_bytes));
            return text;
        }
        text.push_str(name);
        text.push_str(if left == 1 { "\n" } else { ", " });
    }
    text
}

/// Up to 20 items whose name or description has words of the query, the best first.
pub(super) fn search<'a, T: Listed>(items: impl Iterator<Item = &'a T>, query: &str) -> Vec<&'a T> {
    let query = shorten(query, 400).to_lowercase();
    let words: Vec<&str> =
        query.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 1).collect();
    let score = |item: &T| -> usize {
        let name = item.label().to_lowercase();
        let description = item.description().to_lowercase();
        let has = |text: &str, word: &str| usize::from(text.contains(word));
        words.iter().map(|word| 3 * has(&name, word) + has(&description, word)).sum()
    };
    let mut matches: Vec<_> = items.map(|item| (score(item), item)).collect();
    matches.retain(|(score, _)| *score > 0);
    matches.sort_by_key(|(score, _)| Reverse(*score));
    matches.into_iter().take(MAX_MATCHES).map(|(_, item)| item).collect()
}
