//! The hashes of the files that an outcome is declared to depend on.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Component, Path, PathBuf};

use globset::GlobBuilder;
use ignore::WalkBuilder;
use sha2::{Digest, Sha256};

use crate::Tools;
use crate::error::{Context, Result, blocking};

impl Tools {
    /// The SHA-256, by path, of each file that matches one of `globs` or lies in a folder that
    /// does, and of those `words` that name a file. What git ignores counts too.
    pub async fn input_hashes(
        &self,
        globs: Vec<String>,
        words: Vec<String>,
    ) -> Result<BTreeMap<String, String>> {
        let root = self.0.root.clone();
        blocking(move || {
            let mut files: Vec<PathBuf> = words.into_iter().map(PathBuf::from).collect();
            for glob in &globs {
                files.extend(matches(root.path(), glob)?.into_iter().filter(|it| !root.hides(it)));
            }
            let files = files.iter().filter(|file| root.path().join(file).is_file());
            let entry = |file: &PathBuf| {
                let name = file.strip_prefix(".").unwrap_or(file).to_string_lossy().into_owned();
                Ok((name, hash(&root.path().join(file)).cannot("read", file)?))
            };
            files.map(entry).collect()
        })
        .await
    }
}

/// As for the `glob` tool, a pattern with no slash matches names at any depth.
fn matches(workspace: &Path, glob: &str) -> Result<Vec<PathBuf>> {
    let is_wild = |text: &str| text.contains(['*', '?', '[', '{']);
    let glob = match glob.trim_start_matches("./").trim_end_matches('/') {
        "" | "." => "**".to_owned(),
        name if is_wild(name) && !glob.contains('/') => format!("**/{name}"),
        path => path.to_owned(),
    };
    let matcher = GlobBuilder::new(&glob).literal_separator(true).build();
    let matcher = matcher?.compile_matcher();
    let is_plain = |part: &Component<'_>| !is_wild(&part.as_os_str().to_string_lossy());
    let start: PathBuf = Path::new(&glob).components().take_while(is_plain).collect();
    let mut walk = WalkBuilder::new(workspace.join(start));
    walk.standard_filters(false).filter_entry(|entry| entry.file_name() != ".git");
    let found = walk.build().flatten();
    let paths = found.filter_map(|it| Some(it.path().strip_prefix(workspace).ok()?.to_owned()));
    Ok(paths.filter(|path| path.ancestors().any(|it| matcher.is_match(it))).collect())
}

fn hash(path: &Path) -> io::Result<String> {
    let mut file = BufReader::new(File::open(path)?);
    let mut hasher = Sha256::new();
    while let bytes @ [_, ..] = file.fill_buf()? {
        hasher.update(bytes);
        let read = bytes.len();
        file.consume(read);
    }
    Ok(homing_domain::hex(&hasher.finalize()))
}
