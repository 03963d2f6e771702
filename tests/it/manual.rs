//! The README and the docs, held against the product.

use std::fs;
use std::path::{Path, PathBuf};

use crate::snapshot::commands_in;
use crate::support::Machine;

fn pages() -> Vec<(PathBuf, String)> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR"));
    let folders = ["guides", "reference", "internals"].map(|it| top.join("docs").join(it));
    let docs = folders.into_iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    let pages = docs.map(|entry| entry.unwrap().path()).chain([top.join("README.md")]);
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn anchors(page: &str) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|c| c.is_alphanumeric() || "-_".contains(*c)).collect()
    };
    page.lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading_that_exist() {
    let mut broken = Vec::new();
    for (path, page) in pages() {
        let links = page.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_anchor =
                || anchors(&fs::read_to_string(&target).unwrap()).iter().any(|a| a == anchor);
            if !target.exists() || !(anchor.is_empty() || has_anchor()) {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn every_config_sample_loads() {
    let mut loaded = 0;
    for (path, page) in pages() {
        let samples =
            page.split("```toml\n").skip(1).filter_map(|rest| Some(rest.split_once("```")?.0));
        // The rest are a Cargo manifest and Codex's own config.
        for sample in
            samples.filter(|s| !s.contains("[dependencies]") && !s.contains("[mcp_servers"))
        {
            let ran = Machine::with_config(sample).homing(&["agents"]);
            assert_eq!(ran.code, 0, "{}:\n{sample}\n{}", path.display(), ran.stderr);
            loaded += 1;
        }
    }
    assert!(loaded > 5);
}

#[test]
fn every_command_is_in_the_manual_and_in_the_completions() {
    let machine = Machine::new();
    let manual =
        fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference/cli.md")).unwrap();
    let help = machine.homing(&["--help"]).exits(0).stdout;
    let completions = machine.homing(&["completions", "bash"]).exits(0).stdout;
    let commands = commands_in(&help);
    assert!(commands.len() > 20);
    for command in commands {
        assert!(manual.contains(&format!("`{command}")), "docs/reference/cli.md lacks {command}");
        assert!(completions.contains(&format!("homing,{command})")), "no completion for {command}");
    }
}
