//! Finds every definition, in order of precedence.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::catalog::{Origin, built_in};
use super::config::Place;
use super::file::{self, Loaded};
use super::tool_names::is_foreign;
use super::tool_rules::ToolRules;
use super::{Agent, AgentConfig, Definitions, InvalidAgent, Warning};

const FOLDERS: [&str; 5] =
    [".homing/agents", ".claude/agents", ".codex/agents", ".opencode/agents", ".opencode/agent"];
const XDG_FOLDERS: [&str; 3] = ["homing/agents", "opencode/agents", "opencode/agent"];
const MAX_DEPTH: usize = 8;
const MAX_ENTRIES: usize = 10_000;

/// An `[agents.NAME]` section.
#[derive(Clone, Debug)]
pub struct Declared {
    /// The section's name.
    pub name: String,
    /// Its keys.
    pub config: AgentConfig,
    /// The config file.
    pub file: PathBuf,
    /// Whose that file is.
    pub origin: Origin,
    /// The file that set `report` and whose it is, where the section was merged from several.
    pub report_from: Option<(PathBuf, Origin)>,
}

/// Where to look for agents.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    /// The workspace.
    pub workspace: PathBuf,
    /// The user's home folder.
    pub home: Option<PathBuf>,
    /// The user's XDG config folder.
    pub config_home: Option<PathBuf>,
    /// The agents in the config.
    pub declared: Vec<Declared>,
    /// The names of the tools in the config.
    pub custom_tools: Vec<String>,
}

impl Definitions {
    /// Loads every agent. A mistake in the config is an error; one in an agent file is a warning.
    ///
    /// Of two with the same name the first wins, in this order: the workspace's config, its agent
    /// files, the user's config, the user's agent files, the built-in agents.
    pub fn load(sources: &Sources) -> Result<Self, InvalidAgent> {
        let mut found = Found::new(sources);
        found.declared(|origin| origin != Origin::User)?;
        let real = |path: &Path| path.canonicalize().ok();
        // In the home folder, the workspace's agents are the user's own.
        if sources.home.as_deref().is_none_or(|home| real(home) != real(&sources.workspace)) {
            found.folders(Some(&sources.workspace), &FOLDERS, Origin::Workspace);
        }
        found.declared(|origin| origin == Origin::User)?;
        found.folders(sources.config_home.as_deref(), &XDG_FOLDERS[..1], Origin::User);
        found.folders(sources.home.as_deref(), &FOLDERS, Origin::User);
        found.folders(sources.config_home.as_deref(), &XDG_FOLDERS[1..], Origin::User);
        for definition in built_in() {
            found.agents.entry(definition.name.clone()).or_insert(Agent::built_in(definition));
        }
        found.finish()
    }
}

struct Found<'a> {
    sources: &'a Sources,
    agents: BTreeMap<String, Agent>,
    /// Files already read, which links can lead to twice.
    seen: BTreeSet<PathBuf>,
    skipped: Vec<Warning>,
    /// The files that each note is about, so that it is given once.
    notes: BTreeMap<String, Vec<PathBuf>>,
}

impl<'a> Found<'a> {
    fn new(sources: &'a Sources) -> Self {
        Self {
            sources,
            agents: BTreeMap::new(),
            seen: BTreeSet::new(),
            skipped: Vec::new(),
            notes: BTreeMap::new(),
        }
    }

    fn place<'p>(&'p self, file: &'p Path, origin: Origin) -> Place<'p> {
        Place { file, confine: (origin == Origin::Workspace).then_some(&*self.sources.workspace) }
    }

    fn declared(&mut self, wanted: impl Fn(Origin) -> bool) -> Result<(), InvalidAgent> {
        for declared in self.sources.declared.iter().filter(|declared| wanted(declared.origin)) {
            let Declared { name, config, file, origin, report_from } = declared;
            let place = match report_from {
                Some((file, origin)) => self.place(file, *origin),
                None => self.place(file, *origin),
            };
            let mut rules = ToolRules::new(&self.sources.custom_tools);
            let definition = config.build(name, &place, &mut rules)?;
            let ToolRules { unknown: unknown_tools, notes, .. } = rules;
            let label = name.clone();
            let loaded =
                Loaded { definition, label, unknown_keys: Vec::new(), unknown_tools, notes };
            self.add(file, *origin, loaded);
        }
        Ok(())
    }

    fn folders(&mut self, base: Option<&Path>, folders: &[&str], origin: Origin) {
        let Some(base) = base else { return };
        for folder in folders {
            let root = base.join(folder);
            if root.is_dir() {
                self.walk(&root, folder, origin);
            }
        }
    }

    fn walk(&mut self, root: &Path, folder: &str, origin: Origin) {
        let walk = WalkDir::new(root).follow_links(true).max_depth(MAX_DEPTH).sort_by_file_name();
        let mut entries = walk.into_iter().filter_entry(|entry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || !(name.starts_with('.') || name == "node_modules")
        });
        for entry in entries.by_ref().take(MAX_ENTRIES) {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {}
                Ok(entry) => self.file(entry.path(), root, folder, origin),
                Err(error) => self.skipped.extend(Warning::of_walk(root, &error)),
            }
        }
        if entries.next().is_some() {
            let why = format!("everything after its first {MAX_ENTRIES} entries");
            self.skipped.push(Warning::skipped(root, why));
        }
    }

    fn file(&mut self, path: &Path, root: &Path, folder: &str, origin: Origin) {
        let own = folder.contains("homing");
        let is = |wanted| path.extension().is_some_and(|ext| ext.eq_ignore_ascii_case(wanted));
        let holds_agent = is("md") || (is("toml") && (own || folder.contains("codex")));
        if !holds_agent || !self.seen.insert(path.canonicalize().unwrap_or(path.to_owned())) {
            return;
        }
        // opencode names an agent by its path in the folder; the others by its file's name.
        let base = if folder.contains("opencode") { root } else { path.parent().unwrap_or(root) };
        let name = path.strip_prefix(base).unwrap_or(path).with_extension("");
        let place = self.place(path, origin);
        match file::load(&place, &name.to_string_lossy(), own, &self.sources.custom_tools) {
            Ok(Some(loaded)) => self.add(path, origin, loaded),
            Ok(None) => {}
            Err(why) => self.skipped.push(Warning::skipped(path, why)),
        }
    }

    fn add(&mut self, file: &Path, origin: Origin, loaded: Loaded) {
        let Loaded { definition, label, unknown_keys, unknown_tools, notes } = loaded;
        if let Some(winner) = self.agents.get(&definition.name) {
            // A workspace that overrides the user's agent means to.
            if let Some(other) = winner.source.as_ref().filter(|_| winner.origin == origin) {
                let note =
                    format!("`{}` is taken from {} instead", definition.name, other.display());
                self.note(file, note);
            }
            return;
        }
        let keys = unknown_keys.iter().map(|key| format!("the key `{key}` is ignored"));
        let tools = unknown_tools.iter().map(|tool| {
            let may_be_external = definition.tools.external.contains(tool) && !is_foreign(tool);
            let unless = if may_be_external { ", unless a job declares it" } else { "" };
            format!("there is no tool `{tool}` here{unless}")
        });
        for note in keys.chain(tools).chain(notes) {
            self.note(file, note);
        }
        let source = Some(file.to_owned());
        self.agents.insert(definition.name.clone(), Agent { definition, label, source, origin });
    }

    fn note(&mut self, file: &Path, note: String) {
        let files = self.notes.entry(note).or_default();
        if files.last().is_none_or(|last| last != file) {
            files.push(file.to_owned());
        }
    }

    fn finish(self) -> Result<Definitions, InvalidAgent> {
        let mut warnings = self.skipped;
        for (note, files) in self.notes {
            let message = match files.len() - 1 {
                0 => note,
                1 => format!("{note} (also in 1 other file)"),
                more => format!("{note} (also in {more} other files)"),
            };
            let first = files.into_iter().next();
            warnings.extend(first.map(|file| Warning { file, message, skipped: false }));
        }
        let mut definitions = Definitions { agents: self.agents, warnings };
        // An agent whose answer cannot be reviewed as it asks is not offered.
        while let Some((agent, fault)) = definitions.remove_unguarded() {
            let file = agent.source.unwrap_or_default();
            if self.sources.declared.iter().any(|declared| declared.file == file) {
                return Err(fault);
            }
            definitions.warnings.push(Warning::skipped(&file, fault));
        }
        Ok(definitions)
    }
}
