//! A reader's place in a journal, kept without the reader.

use std::any::Any;
use std::sync::Arc;

/// How far a reader had come, and where the events before that lie. It holds no descriptor, lock or
/// connection, and means something only to the store that gave it.
#[derive(Clone, Debug)]
pub struct Bookmark(Arc<dyn Any + Send + Sync>);

impl Bookmark {
    /// The memory that it takes for each event passed, at most.
    pub const BYTES_PER_EVENT: usize = 16;

    pub(crate) fn new(place: impl Any + Send + Sync) -> Self {
        Self(Arc::new(place))
    }

    /// What it was made from, unless that was by another kind of store.
    pub(crate) fn place<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        self.0.clone().downcast().ok()
    }
}
