//! Reading a skill's body and its files, as they are now.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use homing_domain::sha256;
use walkdir::WalkDir;

use super::{Skill, Skills, file};
use crate::definitions::read_text;
use crate::definitions::repository::refuse_closed;
use crate::definitions::text::shorten;
use crate::permissions::ClosedFiles;

const MAX_FILE_BYTES: usize = 4 << 20;
const MAX_LISTED_FILES: usize = 50;
const MAX_ENTRIES: usize = 10_000;

/// What running a skill's scripts leaves in its folder, and what is no part of it.
const PASSED_OVER: [&str; 4] = [".git", ".venv", "__pycache__", "node_modules"];

/// A skill or one of its files that cannot be read. The model that asked for it is told.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {file} of the skill `{skill}`: {why}")]
pub struct UnreadableSkill {
    skill: String,
    file: String,
    why: String,
}

impl Skill {
    fn unreadable(&self, file: &str, why: impl ToString) -> UnreadableSkill {
        UnreadableSkill { skill: self.name.clone(), file: shorten(file, 200), why: why.to_string() }
    }

    /// Where its files are, for a shell that runs its scripts.
    pub fn folder(&self) -> &Path {
        &self.folder
    }
}

impl Skills {
    /// The instructions of a skill, without its front matter.
    pub fn body(&self, skill: &Skill, closed: &ClosedFiles) -> Result<String, UnreadableSkill> {
        refuse_closed(closed, &skill.file).map_err(|why| skill.unreadable("SKILL.md", why))?;
        let real = self.resolve(&skill.file, skill.origin).map_err(Into::into);
        let page = real.and_then(|real| file::read(&real));
        let page = page.map_err(|why| skill.unreadable("SKILL.md", why))?;
        Ok(page.body.replace("${CLAUDE_SKILL_DIR}", &skill.folder.to_string_lossy()))
    }

    /// The text of a file in a skill's folder.
    pub fn file(
        &self,
        skill: &Skill,
        path: &str,
        closed: &ClosedFiles,
    ) -> Result<String, UnreadableSkill> {
        refuse_closed(closed, &skill.folder.join(path))
            .map_err(|why| skill.unreadable(path, why))?;
        let text =
            self.locate(skill, Path::new(path)).and_then(|it| read_text(&it, MAX_FILE_BYTES));
        text.map_err(|why| skill.unreadable(path, why))
    }

    /// The first of its other files, relative to its folder.
    pub fn file_names(&self, skill: &Skill, closed: &ClosedFiles) -> Vec<String> {
        let is_hidden = |path: &Path| path.iter().any(|it| it.as_encoded_bytes().starts_with(b"."));
        let files = self.files(skill).filter(|path| !is_hidden(path));
        let files = files.filter(|path| !closed.contains(&skill.folder.join(path)));
        let others = files.filter(|path| Some(path.as_os_str()) != skill.file.file_name());
        others.take(MAX_LISTED_FILES).map(|path| path.display().to_string()).collect()
    }

    /// A hash of all that models can read of the skills, unless none is offered.
    pub fn fingerprint(&self) -> Option<String> {
        let mut parts = Vec::new();
        for skill in self.offered() {
            let body = self.body(skill, &ClosedFiles::default()).unwrap_or_default();
            parts.push(sha256(format!("{}\n{}\n{body}", skill.name, skill.description)));
            for path in self.files(skill) {
                let hash = hash_file(&skill.folder.join(&path)).unwrap_or_default();
                parts.push(format!("{hash} {}", path.display()));
            }
        }
        (!parts.is_empty()).then(|| sha256(parts.join("\n")))
    }

    fn locate(&self, skill: &Skill, path: &Path) -> io::Result<PathBuf> {
        let file = skill.folder.join(path);
        self.repository.resolve_within(&skill.folder, "the skill's folder", &file)
    }

    fn files(&self, skill: &Skill) -> impl Iterator<Item = PathBuf> {
        let walk = WalkDir::new(&skill.folder).min_depth(1).sort_by_file_name().into_iter();
        let entries =
            walk.filter_entry(|it| !PASSED_OVER.iter().any(|name| it.file_name() == *name));
        entries.take(MAX_ENTRIES).flatten().filter_map(move |entry| {
            let path = entry.path().strip_prefix(&skill.folder).ok()?;
            self.locate(skill, path).ok()?.is_file().then(|| path.to_owned())
        })
    }
}

/// A file that is too large to read is known by its size and its time.
fn hash_file(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    let metadata = file.metadata()?;
    if metadata.len() > MAX_FILE_BYTES as u64 {
        return Ok(format!("{} {:?}", metadata.len(), metadata.modified()?));
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(sha256(bytes))
}
