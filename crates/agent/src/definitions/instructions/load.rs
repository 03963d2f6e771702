//! Finding and reading the files of instructions, within bounds.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;
use walkdir::WalkDir;

use super::{InstructionFile, Instructions, imports};
use crate::definitions::front_matter::{self, Keys};
use crate::definitions::text::{fold, read_start, shorten, with_plain_line_ends};
use crate::definitions::{Repository, Unused, Warning};
use crate::text::decode_lossy;

const MAX_FILE_BYTES: usize = 32 << 10;
const MAX_TOTAL_BYTES: usize = 96 << 10;
const MAX_FILES: usize = 100;
const MAX_IMPORT_DEPTH: usize = 5;
const MAX_RULE_DEPTH: usize = 8;
const MAX_RULE_ENTRIES: usize = 1000;
const MAX_WARNINGS: usize = 20;

const RULE_KEYS: Keys = Keys { is_known: is_paths_key, may_restrict: is_paths_key };

fn is_paths_key(key: &str) -> bool {
    fold(key) == "paths"
}

impl Instructions {
    /// Reads the instructions of each folder from the repository's root down to the workspace.
    pub fn load(repository: &Repository) -> Self {
        load(repository)
    }
}

/// Reads the files that matter most first, so that a bound costs the others: the nearest folder's
/// before those above it, and last of all the rules that are about some files only.
fn load(repository: &Repository) -> Instructions {
    let mut loader = Loader {
        repository,
        loaded: Instructions::default(),
        seen: BTreeSet::new(),
        bytes_left: MAX_TOTAL_BYTES,
    };
    let mut conditional = Vec::new();
    for folder in repository.folders() {
        loader.main_files(folder);
        for name in [".claude/CLAUDE.md", "CLAUDE.local.md"] {
            loader.file(folder, name);
        }
        for rule in loader.rules(folder) {
            if rule.paths.is_empty() { loader.add(rule) } else { conditional.push(rule) }
        }
    }
    for rule in conditional {
        loader.add(rule);
    }
    loader.finish()
}

/// A file that has been read, and may yet be a duplicate or past a bound.
struct Candidate<'a> {
    /// The folder whose instructions it is part of.
    folder: &'a Path,
    file: PathBuf,
    /// With links resolved.
    real: PathBuf,
    text: String,
    paths: Vec<String>,
    imported_by: Option<PathBuf>,
    /// How many imports led to it.
    depth: usize,
}

struct Loader<'a> {
    repository: &'a Repository,
    loaded: Instructions,
    /// With links resolved.
    seen: BTreeSet<PathBuf>,
    bytes_left: usize,
}

impl<'a> Loader<'a> {
    /// These three usually say the same to different programs, so the first with any text counts.
    fn main_files(&mut self, folder: &'a Path) {
        let mut chosen = None;
        for name in ["AGENTS.override.md", "AGENTS.md", "CLAUDE.md"] {
            let Some(candidate) = self.read_if_there(folder, &folder.join(name)) else { continue };
            let Some(chosen) = chosen else {
                chosen = Some(name);
                self.add(candidate);
                continue;
            };
            let is_agents_md = |path: &String| path.trim_start_matches("./") == "AGENTS.md";
            if imports::find(&candidate.text).iter().any(is_agents_md) {
                // It adds to the other file, and so is no copy of it.
                self.add(candidate);
            } else if self.seen.insert(candidate.real) {
                let reason = format!("{chosen} is read instead");
                self.loaded.unused.push(Unused::new(&candidate.file, reason));
            }
        }
    }

    fn file(&mut self, folder: &'a Path, name: &str) {
        if let Some(candidate) = self.read_if_there(folder, &folder.join(name)) {
            self.add(candidate);
        }
    }

    fn rules(&mut self, folder: &'a Path) -> Vec<Candidate<'a>> {
        let root = folder.join(".claude/rules");
        let mut rules = Vec::new();
        if !root.is_dir() {
            return rules;
        }
        let walk = WalkDir::new(&root).follow_links(true).max_depth(MAX_RULE_DEPTH);
        let mut entries = walk.sort_by_file_name().into_iter();
        for _ in 0..MAX_RULE_ENTRIES {
            match entries.next() {
                None => return rules,
                Some(Err(error)) => self.loaded.warnings.extend(Warning::of_walk(&root, &error)),
                Some(Ok(entry)) if entry.file_type().is_dir() => {
                    if let Err(why) = self.repository.resolve(entry.path()) {
                        self.warn(Warning::skipped(entry.path(), why));
                        entries.skip_current_dir();
                    }
                }
                Some(Ok(entry)) => rules.extend(self.rule(folder, entry.path())),
            }
        }
        if entries.next().is_some() {
            let why = format!("everything after its first {MAX_RULE_ENTRIES} entries");
            self.warn(Warning::skipped(&root, why));
        }
        rules
    }

    fn rule(&mut self, folder: &'a Path, file: &Path) -> Option<Candidate<'a>> {
        let is_hidden = file.file_name()?.as_encoded_bytes().starts_with(b".");
        if is_hidden || !file.extension()?.eq_ignore_ascii_case("md") {
            return None;
        }
        let mut rule = self.read_if_there(folder, file)?;
        match front_matter::parse(&rule.text, RULE_KEYS) {
            Ok(None) => {}
            // With no keys, the dashes are rules across the page.
            Ok(Some(document)) if document.fields.is_empty() => {}
            Ok(Some(document)) => {
                let paths = document.fields.iter().filter(|(key, _)| is_paths_key(key));
                rule.paths = paths.flat_map(|(_, value)| patterns(value)).collect();
                rule.text = document.body;
            }
            Err(why) => self.warn(Warning::new(file, format!("{why}, so it holds for all files"))),
        }
        Some(rule).filter(|rule| !rule.text.is_empty())
    }

    fn read_if_there(&mut self, folder: &'a Path, file: &Path) -> Option<Candidate<'a>> {
        // This does not follow links, so a broken one gets its warning.
        file.symlink_metadata().ok()?;
        match self.read(folder, file) {
            Ok(candidate) => Some(candidate).filter(|it| !it.text.is_empty()),
            Err(why) => {
                self.warn(Warning::skipped(file, why));
                None
            }
        }
    }

    fn read(&self, folder: &'a Path, file: &Path) -> io::Result<Candidate<'a>> {
        let real = self.repository.resolve(file)?;
        // Enough to fill the bound from UTF-16 with CRLF, so that a longer file is always seen to be.
        let bytes = read_start(&real, 5 * MAX_FILE_BYTES)?;
        let text = with_plain_line_ends(&decode_lossy(&bytes)).trim().to_owned();
        let file = file.to_owned();
        Ok(Candidate { folder, file, real, text, paths: Vec::new(), imported_by: None, depth: 0 })
    }

    fn add(&mut self, mut candidate: Candidate<'a>) {
        if !self.seen.insert(candidate.real.clone()) {
            return;
        }
        if self.loaded.files.len() == MAX_FILES || self.bytes_left == 0 {
            let kib = MAX_TOTAL_BYTES >> 10;
            let why = format!("instructions are limited to {MAX_FILES} files and {kib} KiB in all");
            return self.warn(Warning::skipped(&candidate.file, why));
        }
        let is_cut = self.cut_to_fit(&mut candidate);
        if candidate.text.contains(char::REPLACEMENT_CHARACTER) {
            let message = "some of its characters could not be read; save the file as UTF-8";
            self.warn(Warning::new(&candidate.file, message));
        }
        let name = self.repository.relative(&candidate.file);
        let mut text = candidate.text.clone();
        if is_cut && name.starts_with("..") {
            text += "\n\n[Cut here.]";
        } else if is_cut {
            text += &format!("\n\n[Cut here. Read {} for the rest.]", name.display());
        }
        let workspace = self.repository.workspace().strip_prefix(candidate.folder);
        self.loaded.files.push(InstructionFile {
            file: candidate.file.clone(),
            imported_by: candidate.imported_by.clone(),
            paths: candidate.paths.clone(),
            text,
            is_cut,
            name,
            workspace: workspace.map(Path::to_owned).unwrap_or_default(),
        });
        for path in imports::find(&candidate.text) {
            if let Err(why) = self.import(&candidate, &path) {
                let message = format!("`@{}` is not imported: {why}", shorten(&path, 200));
                self.warn(Warning::new(&candidate.file, message));
            }
        }
    }

    /// Takes the text out of what is left, and says whether it had to be cut.
    fn cut_to_fit(&mut self, candidate: &mut Candidate<'_>) -> bool {
        let room = self.bytes_left.min(MAX_FILE_BYTES);
        let is_cut = candidate.text.len() > room;
        self.bytes_left -= candidate.text.len().min(room);
        if is_cut {
            candidate.text.truncate(candidate.text.floor_char_boundary(room));
            let message = format!(
                "cut after {} bytes: instructions are limited to {} KiB a file and {} KiB in all",
                candidate.text.len(),
                MAX_FILE_BYTES >> 10,
                MAX_TOTAL_BYTES >> 10,
            );
            self.warn(Warning::new(&candidate.file, message));
        }
        is_cut
    }

    fn import(&mut self, importer: &Candidate<'a>, path: &str) -> io::Result<()> {
        if path.starts_with("~/") {
            return Err(io::Error::other("a repository's file cannot import from the home folder"));
        }
        let file = importer.real.with_file_name("").join(path);
        if !file.is_file() && !imports::is_plainly_a_file(path) {
            return Ok(());
        }
        let real = self.repository.resolve(&file)?;
        if self.seen.contains(&real) {
            return Ok(());
        }
        if importer.depth == MAX_IMPORT_DEPTH {
            return Err(io::Error::other(format!("imports go {MAX_IMPORT_DEPTH} deep at most")));
        }
        let mut imported = self.read(importer.folder, &real)?;
        if imported.text.contains('\0') {
            return Err(io::Error::other("it is not text"));
        }
        imported.paths.clone_from(&importer.paths);
        imported.imported_by = Some(importer.file.clone());
        imported.depth = importer.depth + 1;
        if !imported.text.is_empty() {
            self.add(imported);
        }
        Ok(())
    }

    fn warn(&mut self, warning: Warning) {
        if self.loaded.warnings.last() != Some(&warning) {
            self.loaded.warnings.push(warning);
        }
    }

    fn finish(self) -> Instructions {
        let mut loaded = self.loaded;
        // What a model reads last weighs most, so the root's files go first.
        loaded.files.sort_by_key(|file| std::cmp::Reverse(file.workspace.iter().count()));
        if loaded.warnings.len() > MAX_WARNINGS {
            let more = loaded.warnings.split_off(MAX_WARNINGS);
            let message = format!("{} (and {} more warnings)", more[0].message, more.len() - 1);
            loaded.warnings.push(Warning::new(&more[0].file, message));
        }
        loaded
    }
}

/// The patterns of `paths`. One that starts with `*` is not YAML, so a list may come as its lines.
fn patterns(value: &Value) -> Vec<String> {
    let texts: Vec<&str> = match value {
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
        other => other.as_str().unwrap_or_default().lines().collect(),
    };
    let bare =
        texts.iter().map(|text| text.trim().trim_start_matches("- ").trim_matches(['"', '\'']));
    bare.filter(|text| !text.is_empty()).map(|text| shorten(text, 200)).take(50).collect()
}
