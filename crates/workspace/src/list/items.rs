//! The items of a list, and the limits on them.

use std::collections::HashMap;

use homing_agent::Recipe;
use homing_runtime::{SessionView, Snapshot};

use crate::printable;

const MAX_ITEMS: usize = 20_000;
/// An item may become one argument, and Linux bounds those.
const MAX_ITEM_BYTES: usize = 64 << 10;
/// How much of an item that is too long is quoted, in characters.
const QUOTED: usize = 60;

/// One item of a list.
#[derive(Clone, Debug)]
pub struct Item {
    /// What takes the place of `{}`.
    pub text: String,
    /// Its child's name.
    pub(super) name: String,
}

impl Item {
    pub(crate) fn new(text: &str) -> Self {
        Self { text: text.to_owned(), name: Recipe::child_name(text) }
    }

    /// Its latest child, if one has been started.
    pub fn child(&self, tree: &Snapshot) -> Option<SessionView> {
        self.children(tree).pop()
    }

    /// Its children, in order. It has several if it was done afresh.
    pub(crate) fn children(&self, tree: &Snapshot) -> Vec<SessionView> {
        let root = tree.root().id;
        let child = |name| tree.session(format!("{root}.{name}")).ok();
        Recipe::child_names(&self.text).map_while(child).collect()
    }
}

/// Distinct items, at least one, within the limits.
#[derive(Clone, Debug)]
pub struct List {
    items: Vec<Item>,
    repeats: usize,
}

/// Why some items make no [`List`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ListError {
    /// There are none.
    #[error("there are no items")]
    Empty,
    /// There are too many.
    #[error("the list has over {MAX_ITEMS} items; split it")]
    TooManyItems,
    /// Together they are too long.
    #[error("the list is over {} MiB; split it", List::MAX_BYTES >> 20)]
    TooLarge,
    /// The one that starts like this is too long.
    #[error("the item `{}…` is over {} KiB; name a file instead", .0, MAX_ITEM_BYTES >> 10)]
    ItemTooLarge(String),
    /// One could not be an argument of a program.
    #[error("the list holds NUL bytes")]
    Nul,
    /// The children of these two would have the same name.
    #[error("{0:?} and {1:?} would share a name; put them in different lists")]
    SameName(String, String),
}

impl List {
    /// The most bytes in all the items together.
    pub const MAX_BYTES: usize = 4 << 20;

    /// Takes each item once, without the spaces around it. Blank ones are left out.
    pub fn new<'a>(texts: impl IntoIterator<Item = &'a str>) -> Result<Self, ListError> {
        let mut list = Self { items: Vec::new(), repeats: 0 };
        let mut texts_by_name = HashMap::new();
        let mut bytes = 0;
        for text in texts.into_iter().map(str::trim).filter(|text| !text.is_empty()) {
            check(text)?;
            bytes += text.len();
            if bytes > Self::MAX_BYTES {
                return Err(ListError::TooLarge);
            }
            let name = Recipe::child_name(text);
            match texts_by_name.insert(name.clone(), text) {
                None => list.items.push(Item { text: text.to_owned(), name }),
                Some(same) if same == text => list.repeats += 1,
                Some(other) => return Err(ListError::SameName(other.into(), text.into())),
            }
            if list.items.len() > MAX_ITEMS {
                return Err(ListError::TooManyItems);
            }
        }
        if list.items.is_empty() { Err(ListError::Empty) } else { Ok(list) }
    }

    /// The items, in the order given.
    pub fn items(&self) -> &[Item] {
        &self.items
    }

    /// How many were left out because they had come before.
    pub fn repeats(&self) -> usize {
        self.repeats
    }
}

fn check(text: &str) -> Result<(), ListError> {
    if text.contains('\0') {
        return Err(ListError::Nul);
    }
    if text.len() > MAX_ITEM_BYTES {
        let start: String = text.chars().take(QUOTED).collect();
        return Err(ListError::ItemTooLarge(printable(&start)));
    }
    Ok(())
}
