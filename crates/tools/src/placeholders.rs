//! Folders that are made because a rule of the sandbox needs something to attach to.
//!
//! A rule holds for one folder, and not for another that later takes its name. So a folder stays
//! until the last program that may write there has ended. It then goes, if it is still empty.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use crate::error::lock;

/// Each such folder, with the number of shares in it.
#[derive(Clone, Default)]
pub(crate) struct Placeholders(Arc<Mutex<HashMap<PathBuf, usize>>>);

/// Keeps one program's folders until it is dropped.
pub(crate) struct Shares {
    all: Placeholders,
    /// Each comes before its parent.
    folders: Vec<PathBuf>,
}

impl Placeholders {
    /// Makes a folder of each path that is missing and has no extension.
    pub(crate) fn make(&self, paths: &[PathBuf]) -> Shares {
        let mut counts = lock(&self.0);
        let mut folders = Vec::new();
        for path in paths {
            if path.extension().is_none() && !path.exists() {
                for missing in path.ancestors().take_while(|it| !it.exists()) {
                    counts.entry(missing.to_owned()).or_default();
                }
                let _ = fs::create_dir_all(path);
            }
            for folder in path.ancestors() {
                if let Some(count) = counts.get_mut(folder) {
                    *count += 1;
                    folders.push(folder.to_owned());
                }
            }
        }
        Shares { all: self.clone(), folders }
    }
}

impl Drop for Shares {
    fn drop(&mut self) {
        let mut counts = lock(&self.all.0);
        for folder in &self.folders {
            let Some(count) = counts.get_mut(folder) else { continue };
            *count -= 1;
            if *count == 0 {
                counts.remove(folder);
                let _ = fs::remove_dir(folder);
            }
        }
    }
}
