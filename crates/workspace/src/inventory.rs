//! What of a team's set-up was loaded, and what was found and is not used.

use std::path::{Path, PathBuf};

use homing_agent::definitions::Unused;
use serde::Serialize;

use crate::config::ClaudeSettings;
use crate::{Guidance, Setup, SkillListing};

/// Other programs' files and folders, in a repository or at home, and why each has no effect.
const NOT_USED: &[(&str, &str)] = &[
    (".claude/commands", "commands are not offered; a skill can take the place of one"),
    (".claude/hooks", "hooks are not run"),
    (".claude/output-styles", "output styles are not applied"),
    (".claude/plugins", "plugins are not loaded"),
    (".claude-plugin", "plugins are not loaded"),
    (".agents/plugins", "plugins are not loaded"),
    (".codex/config.toml", "Codex's settings and MCP servers are not read"),
    (".codex/hooks.json", "hooks are not run"),
    (".codex/prompts", "commands are not offered; a skill can take the place of one"),
    (".codex/rules", "Codex's rules are not applied; use [permissions]"),
    (".codex/skills", "skills are read from .agents/skills and .claude/skills"),
    (".opencode/command", "commands are not offered; a skill can take the place of one"),
    (".opencode/commands", "commands are not offered; a skill can take the place of one"),
    (".opencode/plugin", "plugins are not loaded"),
    (".opencode/plugins", "plugins are not loaded"),
    (".opencode/skill", "skills are read from .agents/skills and .claude/skills"),
    (".opencode/skills", "skills are read from .agents/skills and .claude/skills"),
    ("opencode.json", "opencode's settings, agents and permissions in it are not read"),
    ("opencode.jsonc", "opencode's settings, agents and permissions in it are not read"),
    (".cursor/rules", "Cursor's rules are not read"),
    (".cursorrules", "Cursor's rules are not read"),
    (".github/copilot-instructions.md", "it is read only if AGENTS.md imports it"),
    ("GEMINI.md", "it is read only if AGENTS.md imports it"),
];

/// The user's own instructions for other programs.
const AT_HOME: &[&str] = &[".claude/CLAUDE.md", ".claude/rules", ".codex/AGENTS.md"];

/// What counts in the workspace, and not in the folders above it.
const WORKSPACE_ONLY: &[&str] = &[
    "homing.toml",
    ".mcp.json",
    ".homing/agents",
    ".claude/agents",
    ".codex/agents",
    ".opencode/agent",
    ".opencode/agents",
];

/// All that `homing check` lists.
#[derive(Debug, Serialize)]
pub struct Inventory {
    /// The files of instructions, in the order of the prompt.
    pub instructions: Vec<InstructionListing>,
    /// The skills.
    pub skills: Vec<SkillListing>,
    /// The files that define agents.
    pub agent_files: Vec<String>,
    /// The names of the MCP servers.
    pub mcp_servers: Vec<String>,
    /// The rules that were taken from Claude Code's settings.
    pub rules: Vec<RulesListing>,
    /// What was found and has no effect.
    pub unused: Vec<UnusedListing>,
}

/// One file of instructions, as it is listed.
#[derive(Debug, Serialize)]
pub struct InstructionListing {
    /// The file.
    pub source: String,
    /// How much of it agents are told.
    pub bytes: usize,
    /// Whether it has more than that.
    pub cut: bool,
    /// The file that imports it.
    pub imported_by: Option<String>,
    /// The patterns of the files that it is about. With none, it always holds.
    pub paths: Vec<String>,
}

/// The rules of one settings file, as they are listed.
#[derive(Debug, Serialize)]
pub struct RulesListing {
    /// The file.
    pub source: String,
    /// What is refused.
    pub deny: Vec<String>,
    /// What needs approval.
    pub ask: Vec<String>,
}

/// Something that has no effect, as it is listed.
#[derive(Debug, Serialize)]
pub struct UnusedListing {
    /// The file or folder.
    pub source: String,
    /// What of it is not used, and why.
    pub reason: String,
}

impl Setup {
    /// Lists what was loaded, and looks for what other programs would load besides.
    pub fn inventory(&self, guidance: &Guidance) -> Inventory {
        let shown = |path: &Path| path.display().to_string();
        let instructions = guidance.instructions.files.iter().map(|file| InstructionListing {
            source: shown(&file.file),
            bytes: file.text.len(),
            cut: file.is_cut,
            imported_by: file.imported_by.as_deref().map(shown),
            paths: file.paths.clone(),
        });
        let sources = self.agents.iter().filter_map(|agent| agent.source.as_deref());
        let mut agent_files: Vec<String> = sources.map(shown).collect();
        agent_files.sort();
        agent_files.dedup();
        let unused = self.unused(guidance).into_iter();
        Inventory {
            instructions: instructions.collect(),
            skills: guidance.skills.iter().map(SkillListing::from).collect(),
            agent_files,
            mcp_servers: self.mcp.names().map(str::to_owned).collect(),
            rules: self.claude_settings.iter().map(|it| rules_of(it, guidance)).collect(),
            unused: unused
                .map(|Unused { file, reason }| UnusedListing { source: shown(&file), reason })
                .collect(),
        }
    }

    fn unused(&self, guidance: &Guidance) -> Vec<Unused> {
        let mut candidates: Vec<(PathBuf, &str)> = Vec::new();
        let mut folders: Vec<&Path> = guidance.repository.folders().collect();
        for folder in folders.iter().skip(1) {
            let reason = "it is above the workspace, where only instructions, skills and \
                          Claude Code's rules are read";
            candidates.extend(WORKSPACE_ONLY.iter().map(|name| (folder.join(name), reason)));
        }
        if let Some(home) = self.paths.home().filter(|home| !folders.contains(home)) {
            let reason = "instructions are read from the repository alone";
            candidates.extend(AT_HOME.iter().map(|name| (home.join(name), reason)));
            folders.push(home);
        }
        let mut unused = guidance.instructions.unused.clone();
        unused.extend_from_slice(&guidance.skills.unused);
        for folder in folders {
            candidates.extend(NOT_USED.iter().map(|(name, reason)| (folder.join(name), *reason)));
        }
        for settings in &self.claude_settings {
            unused.extend(unused_settings(settings, guidance));
        }
        // By an import or a link, such a file or folder may be in use all the same.
        let instructions = guidance.instructions.files.iter().map(|file| &file.file);
        let loaded = instructions.chain(guidance.skills.iter().map(|skill| &skill.file));
        let loaded = loaded.chain(self.claude_settings.iter().map(|settings| &settings.file));
        let loaded = loaded.chain(&self.files).filter_map(|file| file.canonicalize().ok());
        let loaded: Vec<PathBuf> = loaded.collect();
        for (path, reason) in candidates {
            let Ok(real) = path.canonicalize() else { continue };
            if !loaded.iter().any(|file| file.starts_with(&real)) {
                unused.push(Unused::new(&path, reason));
            }
        }
        unused
    }
}

fn rules_of(settings: &ClaudeSettings, guidance: &Guidance) -> RulesListing {
    let of_skills = settings.unused_rules.iter().filter(|it| guidance.skill_rules.contains(it));
    RulesListing {
        source: settings.file.display().to_string(),
        deny: settings.deny.iter().map(ToString::to_string).chain(of_skills.cloned()).collect(),
        ask: settings.ask.iter().map(ToString::to_string).collect(),
    }
}

/// What of one of Claude Code's settings files has no effect.
fn unused_settings(settings: &ClaudeSettings, guidance: &Guidance) -> Vec<Unused> {
    let mut reasons = Vec::new();
    let mut others = Vec::new();
    for key in &settings.unused_keys {
        match key.as_str() {
            "hooks" => reasons.push("its hooks are not run".to_owned()),
            "enabledPlugins" => reasons.push("its plugins are not loaded".to_owned()),
            "permissions.allow" => reasons.push("its `allow` rules grant nothing".to_owned()),
            other => others.push(format!("`{other}`")),
        }
    }
    if !others.is_empty() {
        reasons.push(format!("these settings are ignored: {}", others.join(", ")));
    }
    for rule in settings.unused_rules.iter().filter(|it| !guidance.skill_rules.contains(it)) {
        reasons.push(format!("`{rule}` is for a tool that Homing lacks"));
    }
    reasons.into_iter().map(|reason| Unused::new(&settings.file, reason)).collect()
}
