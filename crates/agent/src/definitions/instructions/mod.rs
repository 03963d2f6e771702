//! A repository's standing instructions for every agent.

mod imports;
mod load;

use std::path::PathBuf;

use super::{Unused, Warning};
use crate::permissions::ClosedFiles;

/// Text for the system prompt, from `AGENTS.md` and its like.
#[derive(Clone, Debug, Default)]
pub struct Instructions {
    /// From the repository's root down to the workspace.
    pub files: Vec<InstructionFile>,
    /// What was cut, or could not be read.
    pub warnings: Vec<Warning>,
    /// The files that another stands in for.
    pub unused: Vec<Unused>,
}

/// One file of instructions.
#[derive(Clone, Debug)]
pub struct InstructionFile {
    /// Where it is, by the name that it was found under.
    pub file: PathBuf,
    /// The file that imports it.
    pub imported_by: Option<PathBuf>,
    /// The patterns of the files that it is about. With none, it always holds.
    pub paths: Vec<String>,
    /// What agents are told.
    pub text: String,
    /// Whether the file has more than that.
    pub is_cut: bool,
    /// The way to it from the workspace.
    name: PathBuf,
    /// The way to the workspace from the folder whose instructions it is part of.
    workspace: PathBuf,
}

impl Instructions {
    /// All but the `closed` files as one text, unless there are none.
    pub fn text(&self, closed: &ClosedFiles) -> Option<String> {
        let open: Vec<_> = self.files.iter().filter(|it| !closed.contains(&it.file)).collect();
        match open.as_slice() {
            [] => None,
            [only] if only.paths.is_empty() && only.is_workspaces() => Some(only.text.clone()),
            files => {
                let sections: Vec<String> = files.iter().map(|file| file.section()).collect();
                Some(sections.join("\n\n"))
            }
        }
    }
}

impl InstructionFile {
    fn is_workspaces(&self) -> bool {
        self.workspace.as_os_str().is_empty()
    }

    fn section(&self) -> String {
        let mut heading = format!("From {}", self.name.display());
        if !self.is_workspaces() {
            heading += &format!(", in whose paths your workspace is {}/", self.workspace.display());
        }
        if !self.paths.is_empty() {
            heading += &format!(", only for work on files that match {}", self.paths.join(", "));
        }
        format!("[{heading}]\n{}", self.text)
    }
}
