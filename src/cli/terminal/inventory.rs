//! What `homing check` found, for a person.

use std::path::Path;

use homing_agent::definitions::Repository;
use homing_workspace::{Inventory, printable};

/// A heading and its lines for each kind of thing of which there are any.
pub(crate) fn sections(found: &Inventory, repository: &Repository) -> Vec<String> {
    let short = |source: &str| repository.relative(Path::new(source)).display().to_string();
    let instructions = found.instructions.iter().map(|file| {
        let mut facts = vec![format!("{} bytes", file.bytes)];
        if file.cut {
            facts.push("cut".to_owned());
        }
        if let Some(importer) = &file.imported_by {
            facts.push(format!("imported by {}", short(importer)));
        }
        if !file.paths.is_empty() {
            facts.push(format!("for {}", file.paths.join(", ")));
        }
        format!("{} ({})", short(&file.source), facts.join("; "))
    });
    let skills = found.skills.iter().filter(|skill| skill.offered);
    let skills = skills.map(|skill| format!("{} ({})", skill.name, short(&skill.source)));
    let unused = found.unused.iter().map(|it| format!("{}: {}", short(&it.source), it.reason));
    let mut rules = Vec::new();
    for file in &found.rules {
        for (effect, list) in [("deny", &file.deny), ("ask", &file.ask)] {
            rules.extend(list.iter().map(|it| format!("{effect} {it} ({})", short(&file.source))));
        }
    }
    let sections = [
        section("Instructions", instructions),
        section("Skills", skills),
        section("Agent files", found.agent_files.iter().map(|file| short(file))),
        section("MCP servers", found.mcp_servers.iter().cloned()),
        section("Rules", rules.into_iter()),
        section("Found and not used", unused),
    ];
    sections.into_iter().flatten().collect()
}

fn section(heading: &str, lines: impl Iterator<Item = String>) -> Option<String> {
    let lines: String = lines.map(|line| format!("\n  {}", printable(&line))).collect();
    (!lines.is_empty()).then(|| format!("\n{heading}:{lines}"))
}
