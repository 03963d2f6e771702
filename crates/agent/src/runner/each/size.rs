//! The limits on a list's task times its items.

use homing_domain::MAX_TEXT;

use super::{MARK, Recipe};

/// Each child is stored with its own task or command, and a list's may come to this much in all.
const MAX_WORK_BYTES: usize = 256 << 20;
/// Each child's check is part of its definition, which stays in memory.
const MAX_CHECK_BYTES: usize = 16 << 20;

/// A list whose children would be too large. Whoever gave the list can fix it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TooMuchWork {
    /// One child's task is.
    #[error(
        "with an item in each of its places, the task is over {} MiB; name a file instead",
        MAX_TEXT >> 20
    )]
    OneTask,
    /// The tasks or commands together are.
    #[error(
        "the task or command times its {0} items is over {max} MiB; split the list, or put the text in a file and name that",
        max = MAX_WORK_BYTES >> 20
    )]
    Tasks(usize),
    /// The checks together are.
    #[error(
        "the check times its {0} items is over {max} MiB; split the list, or put the check in a script and name that",
        max = MAX_CHECK_BYTES >> 20
    )]
    Checks(usize),
}

impl Recipe {
    /// Refuses items whose children would be too large. It builds none of them.
    pub fn check_size<'a>(
        &self,
        items: impl ExactSizeIterator<Item = &'a str>,
    ) -> Result<(), TooMuchWork> {
        let count = items.len();
        let sizes = Sizes::of(self);
        let mut work = 0;
        let mut checks = 0;
        for item in items {
            if sizes.work.with(item) > MAX_TEXT {
                return Err(TooMuchWork::OneTask);
            }
            work += sizes.work.with(item);
            checks += sizes.check.with(item);
            if work > MAX_WORK_BYTES {
                return Err(TooMuchWork::Tasks(count));
            }
            if checks > MAX_CHECK_BYTES {
                return Err(TooMuchWork::Checks(count));
            }
        }
        Ok(())
    }
}

/// How large a recipe's children are.
pub(super) struct Sizes {
    work: TextSize,
    check: TextSize,
}

/// The size of some texts with places for an item.
#[derive(Clone, Copy, Default)]
struct TextSize {
    bytes: usize,
    places: usize,
}

impl Sizes {
    pub(super) fn of(recipe: &Recipe) -> Self {
        let mut work = TextSize::of(recipe.task.iter().chain(&recipe.command));
        // With no place for it, the item is added at the end.
        work.places = work.places.max(1);
        Self { work, check: TextSize::of(recipe.verify.iter().map(|verify| &verify.command)) }
    }

    /// An item's task or command, and its check.
    pub(super) fn of_child(&self, item: &str) -> usize {
        self.work.with(item) + self.check.with(item)
    }
}

impl TextSize {
    fn of<'a>(texts: impl Iterator<Item = &'a String>) -> Self {
        let mut size = Self::default();
        for text in texts {
            size.bytes += text.len();
            size.places += text.matches(MARK).count();
        }
        size
    }

    fn with(self, item: &str) -> usize {
        self.bytes.saturating_add(self.places.saturating_mul(item.len()))
    }
}
