//! A list that only grows, and whose clones share nearly all their memory.

use std::sync::Arc;

const CHUNK: usize = 1024;

/// Holds something for each event of a journal. A clone copies one pointer for each full chunk.
#[derive(Clone, Debug)]
pub struct SharedList<T> {
    full: Vec<Arc<Vec<T>>>,
    last: Vec<T>,
}

impl<T> Default for SharedList<T> {
    fn default() -> Self {
        Self { full: Vec::new(), last: Vec::new() }
    }
}

impl<T> SharedList<T> {
    pub(crate) fn len(&self) -> usize {
        self.full.len() * CHUNK + self.last.len()
    }

    /// Adds a value at the end.
    pub fn push(&mut self, value: T) {
        if self.last.len() == CHUNK {
            let chunk = std::mem::replace(&mut self.last, Vec::with_capacity(CHUNK));
            self.full.push(Arc::new(chunk));
        }
        self.last.push(value);
    }

    /// The value at this index.
    pub fn get(&self, index: usize) -> Option<&T> {
        match self.full.get(index / CHUNK) {
            Some(chunk) => chunk.get(index % CHUNK),
            None => self.last.get(index - self.full.len() * CHUNK),
        }
    }
}

impl<T> Extend<T> for SharedList<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, values: I) {
        for value in values {
            self.push(value);
        }
    }
}
