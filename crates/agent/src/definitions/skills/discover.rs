//! Finds every skill, in order of precedence.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::{Skill, Skills, file};
use crate::definitions::{Origin, Repository, Unused, Warning};

const FOLDERS: [&str; 2] = [".agents/skills", ".claude/skills"];
const FILE_NAMES: [&str; 3] = ["SKILL.md", "skill.md", "Skill.md"];
const MAX_DEPTH: usize = 4;
const MAX_ENTRIES: usize = 10_000;

impl Skills {
    /// Reads the front matter of every skill. Of two with one name, the nearer to the workspace
    /// wins, and the user's come last.
    pub fn load(repository: &Repository, home: Option<&Path>) -> Self {
        let skills = Self { repository: repository.clone(), ..Self::default() };
        let mut found = Found { skills, seen: BTreeSet::new() };
        let real_home = home.and_then(|home| home.canonicalize().ok());
        // In the home folder, the workspace's skills are the user's own.
        for folder in repository.folders().filter(|folder| Some(*folder) != real_home.as_deref()) {
            found.folders(folder, Origin::Workspace);
        }
        if let Some(home) = home {
            found.folders(home, Origin::User);
        }
        found.skills
    }

    /// The user's own links may lead anywhere, as they do to a folder of dotfiles.
    pub(super) fn resolve(&self, path: &Path, origin: Origin) -> io::Result<PathBuf> {
        match origin {
            Origin::User => path.canonicalize(),
            _ => self.repository.resolve(path),
        }
    }
}

struct Found {
    skills: Skills,
    /// Folders already searched, which links can lead to twice.
    seen: BTreeSet<PathBuf>,
}

impl Found {
    fn folders(&mut self, base: &Path, origin: Origin) {
        for folder in FOLDERS {
            let root = base.join(folder);
            if root.is_dir() {
                self.walk(&root, origin);
            }
        }
    }

    fn walk(&mut self, root: &Path, origin: Origin) {
        let walk = WalkDir::new(root).follow_links(true).max_depth(MAX_DEPTH).sort_by_file_name();
        let mut entries = walk.into_iter().filter_entry(|entry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || !(name.starts_with('.') || name == "node_modules")
        });
        for _ in 0..MAX_ENTRIES {
            match entries.next() {
                None => return,
                Some(Err(error)) => self.skills.warnings.extend(Warning::of_walk(root, &error)),
                Some(Ok(entry)) if entry.file_type().is_dir() => {
                    if !self.visit(entry.path(), origin) {
                        entries.skip_current_dir();
                    }
                }
                Some(Ok(entry)) if entry.depth() == 1 && is_loose_page(entry.path()) => {
                    let reason = "a skill is a folder with a SKILL.md";
                    self.skills.unused.push(Unused::new(entry.path(), reason));
                }
                Some(Ok(_)) => {}
            }
        }
        if entries.next().is_some() {
            let why = format!("everything after its first {MAX_ENTRIES} entries");
            self.skills.warnings.push(Warning::skipped(root, why));
        }
    }

    /// Loads the folder's skill, if it is one, and says whether there may be more below it.
    fn visit(&mut self, folder: &Path, origin: Origin) -> bool {
        let real = match self.skills.resolve(folder, origin) {
            Ok(real) => real,
            Err(why) => {
                self.skills.warnings.push(Warning::skipped(folder, why));
                return false;
            }
        };
        if !self.seen.insert(real.clone()) {
            return false;
        }
        let mut files = FILE_NAMES.iter().map(|name| folder.join(name));
        let Some(file) = files.find(|file| file.symlink_metadata().is_ok()) else { return true };
        let resolved = self.skills.resolve(&file, origin).map_err(Into::into);
        match resolved.and_then(|real_file| file::read(&real_file)) {
            Ok(page) => self.add(page, file, real, origin),
            Err(why) => self.skills.warnings.push(Warning::skipped(&file, why)),
        }
        false
    }

    fn add(&mut self, page: file::Page, file: PathBuf, folder: PathBuf, origin: Origin) {
        let skills = &mut self.skills;
        let folder_name = file.parent().and_then(Path::file_name).unwrap_or_default();
        let name = page.name.unwrap_or_else(|| file::plain_name(&folder_name.to_string_lossy()));
        if let Some(winner) = skills.by_name.get(&name) {
            let reason = format!("`{name}` is taken from {} instead", winner.file.display());
            return skills.unused.push(Unused::new(&file, reason));
        }
        skills.warnings.extend(page.faults.iter().map(|fault| Warning::new(&file, fault)));
        skills.unused.extend(page.unused.into_iter().map(|reason| Unused::new(&file, reason)));
        let is_offered = !page.is_for_people && !file::codex_keeps_from_models(&folder);
        if !is_offered {
            skills.unused.push(Unused::new(&file, "the skill asks to be kept from models"));
        }
        let description = page.description;
        let skill = Skill { name: name.clone(), description, file, origin, is_offered, folder };
        skills.by_name.insert(name, skill);
    }
}

fn is_loose_page(file: &Path) -> bool {
    file.extension().is_some_and(|ext| ext == "md") && !file.ends_with("README.md")
}
