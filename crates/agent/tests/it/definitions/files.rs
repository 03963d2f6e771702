//! Finding and reading agent files.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use homing_agent::definitions::{Definitions, Instructions, Origin, Repository, Sources};
use homing_agent::permissions::ClosedFiles;
use homing_agent::tool::Access;

use super::{Folders, powers, warnings};

fn page(description: &str) -> String {
    format!("---\ndescription: {description}\n---\nPrompt.\n")
}

fn found(definitions: &Definitions) -> Vec<&str> {
    let own = definitions.iter().filter(|agent| agent.origin != Origin::BuiltIn);
    own.map(|agent| agent.definition.name.as_str()).collect()
}

#[test]
fn files_as_people_write_them_load_and_none_can_write() {
    let folders = Folders::new();
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples/agents");
    for entry in fs::read_dir(samples).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        let program = match name.as_str() {
            "planner.md" => "opencode",
            "licence-auditor.toml" => "codex",
            _ => "claude",
        };
        folders.write(&format!("work/.{program}/agents/{name}"), fs::read(entry.path()).unwrap());
    }
    let agents = folders.load();

    let expected = [
        ("colon-in-description", "You prepare releases."),
        ("dialogue-in-description", "You tune queries."),
        ("licence-auditor", "You audit licences."),
        ("log-detective", "You read logs."),
        ("planner", "You plan."),
        ("windows-saved", "You check translations."),
    ];
    assert_eq!(found(&agents), expected.map(|(name, _)| name));
    let get = |name| agents.get(name).unwrap();
    for (name, prompt) in expected {
        assert_eq!(get(name).prompt, prompt);
        assert!(powers(get(name)).is_empty(), "{name}");
        assert!(get(name).offers("read_file", Access::Read), "{name}");
    }
    let colon = &get("colon-in-description").description;
    assert_eq!(colon, "Use for releases. Examples: tagging, notes: drafting");
    assert!(get("dialogue-in-description").description.ends_with("the tuner.\"\n</example>"));
    assert_eq!(get("windows-saved").description, "Prüft Übersetzungen");
    assert_eq!(get("licence-auditor").effort.as_deref(), Some("high"));
    assert_eq!(get("Log Detective").model.as_deref(), Some("sonnet"));
    assert!(get("Log Detective").offers("mcp__logs__tail", Access::Execute));
    assert!(warnings(&agents).contains("no tool `codebase`"));
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let text = "---\nname: 审查\ndescription: Prüft 🔎\nmodel: Inherit\nmaxTurns: 7\ntools: Read\n---\nOne.\nTwo.\n";
    let load = |bytes: Vec<u8>| {
        let agents = Folders::new().write("work/.claude/agents/a.md", bytes).load();
        agents.get("审查").unwrap().clone()
    };
    let expected = load(text.into());
    assert_eq!((expected.max_turns, expected.model.as_deref()), (Some(7), None));
    assert_eq!((&*expected.description, &*expected.prompt), ("Prüft 🔎", "One.\nTwo."));
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for bytes in [
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.into_bytes(),
        text.replace('\n', "\r").into_bytes(),
        format!("\n{}", text.replace("---", "--- ").replace(": 7", " :  \" 7\" ")).into_bytes(),
    ] {
        assert_eq!(load(bytes), expected);
    }
}

#[test]
fn a_file_that_is_not_text_is_skipped_with_the_cause() {
    let text = "---\nname: a\ndescription: d\n---\nOne.\n";
    let unmarked = "as UTF-16 with no byte order mark does; save the file as UTF-8";
    for (bytes, cause) in [
        (text.encode_utf16().flat_map(u16::to_le_bytes).collect(), unmarked),
        (text.encode_utf16().flat_map(u16::to_be_bytes).collect(), unmarked),
        ([text.as_bytes(), b"Pr\xfcft"].concat(), "line 6 is not UTF-8"),
        (b"\xff\xfea\0\n\0\x00\xd8".to_vec(), "line 2 is not UTF-16LE"),
    ] {
        let agents = Folders::new().write("work/.claude/agents/a.md", bytes).load();
        assert!(agents.get("a").is_err());
        let warning = agents.warnings()[0].to_string();
        assert!(warning.contains(cause), "{warning}");
    }
}

#[test]
fn a_dialogue_in_a_description_sets_no_key() {
    let description = "For example:\nName: Ada\nModel: a line of talk\nuser: hello";
    let text = page(&format!("{description}  \nmodel:\u{a0}haiku"));
    let agents = Folders::new().write("work/.claude/agents/a.md", text).load();
    let agent = agents.get("a").unwrap();
    assert_eq!((&*agent.description, agent.model.as_deref()), (description, Some("haiku")));
}

#[test]
fn the_nearest_definition_of_a_name_wins() {
    let files = [
        "work/.homing/agents",
        "work/.claude/agents/team",
        "work/.opencode/agents",
        "work/.opencode/agent",
        "home/.config/homing/agents",
        "home/.homing/agents",
        "home/.claude/agents",
        "home/.config/opencode/agent",
    ];
    let folders = Folders::new();
    for folder in files {
        folders.write(&format!("{folder}/worker.md"), page(folder));
    }
    let declared = folders.declare("worker", "description = 'config'").unwrap();
    assert_eq!(declared.get("worker").unwrap().description, "config");
    for folder in files {
        assert_eq!(folders.load().get("worker").unwrap().description, folder);
        fs::remove_dir_all(folders.path(folder)).unwrap();
    }
    assert!(found(&folders.load()).is_empty());
}

#[test]
fn in_the_home_folder_the_agents_are_the_users_own() {
    let folders = Folders::new();
    folders.write("home/.claude/agents/a.md", page("Mine"));
    let sources = Sources { workspace: folders.path("home"), ..folders.sources() };
    let agents = Definitions::load(&sources).unwrap();
    assert_eq!(agents.iter().next().unwrap().origin, Origin::User);
    assert_eq!(warnings(&agents), "");
}

#[test]
fn a_broken_file_is_named_and_hides_no_other() {
    let folders = Folders::new();
    folders
        .write("work/.claude/agents/open.md", "---\nname: open\n")
        .write("work/.claude/agents/huge.md", page("Huge") + &"x".repeat(600 * 1024))
        .write("work/.claude/agents/latin.md", b"---\ndescription: Pr\xfcft\n---\n")
        .write("work/.claude/agents/off.md", page("Off\ndisable: true"))
        .write("work/.claude/agents/late.md", format!("```markdown\n{}```", page("Late")))
        .write("work/.codex/agents/pasted.toml", "name =\u{a0}'pasted'")
        .write("work/.claude/agents/notes.md", "---\ntitle: Notes\n---\n")
        .write("work/.claude/agents/whole.md", page("Whole"))
        .write("work/.codex/agents/bad.toml", "name = 'bad'\nmodel = \n")
        .write("home/.claude/agents/open.md", page("The user's"));
    symlink(".", folders.path("work/.claude/agents/loop")).unwrap();
    symlink("gone", folders.path("work/.claude/agents/dangling.md")).unwrap();
    let fifo = std::process::Command::new("mkfifo")
        .arg(folders.path("work/.claude/agents/pipe.md"))
        .status();
    assert!(fifo.unwrap().success());

    let agents = folders.load();
    assert_eq!(found(&agents), ["open", "whole"]);
    let warnings = warnings(&agents);
    for expected in [
        "open.md: skipped: its front matter has no closing",
        "huge.md: skipped: it is larger than 512 KiB",
        "latin.md: skipped: line 2 is not UTF-8",
        "bad.toml: skipped: line 2",
        "dangling.md: skipped",
        "late.md: skipped: its front matter must start on the first line",
        "non-breaking or invisible space",
        "pipe.md: skipped: it is not a regular file",
    ] {
        assert!(warnings.contains(expected), "{expected} in {warnings}");
    }
    assert_eq!(agents.warnings().len(), 8);
}

#[test]
fn what_many_files_share_is_warned_about_once() {
    let folders = Folders::new();
    for n in 0..50 {
        folders.write(&format!("work/.claude/agents/a{n}.md"), page("A\ntools: Read, WebFetch"));
    }
    let agents = folders.load();
    let [warning] = agents.warnings() else { panic!("{}", warnings(&agents)) };
    assert_eq!(warning.message, "there is no tool `WebFetch` here (also in 49 other files)");
}

#[test]
fn opencode_names_an_agent_by_its_path_and_puts_the_effort_after_the_model() {
    let folders = Folders::new();
    folders.write("work/.opencode/agents/team/lead.md", page("Leads\nmodel: p/m#high\nsteps: 5"));
    let agents = folders.load();
    let lead = agents.get("team/lead").unwrap();
    assert_eq!((&*lead.name, lead.max_turns), ("team-lead", Some(5)));
    assert_eq!((lead.model.as_deref(), lead.effort.as_deref()), (Some("p/m"), Some("high")));
    assert!(
        warnings(&agents).contains("`steps` is read as `max_turns`, so an agent that runs out")
    );
}

fn instructions(folders: &Folders) -> Instructions {
    Instructions::load(&Repository::find(&folders.path("work"), None, &[]))
}

#[test]
fn instructions_come_from_agents_md_or_else_claude_md_and_are_bounded() {
    let folders = Folders::new();
    let read = || instructions(&folders).text(&ClosedFiles::default());
    assert_eq!(read(), None);
    folders.write("work/CLAUDE.md", "\u{feff}Be brief.\r\n");
    assert_eq!(read().unwrap(), "Be brief.");
    folders.write("work/AGENTS.md", "é".repeat(500_000));
    let text = read().unwrap();
    assert!(
        text.len() < 33 * 1024 && text.ends_with("é\n\n[Cut here. Read AGENTS.md for the rest.]")
    );
}

#[test]
fn instructions_are_not_read_through_a_link_out_of_the_workspace() {
    let folders = Folders::new();
    folders.write("home/secret", "hunter2");
    symlink(folders.path("home/secret"), folders.path("work/AGENTS.md")).unwrap();
    let loaded = instructions(&folders);
    assert_eq!(loaded.text(&ClosedFiles::default()), None);
    assert_eq!(loaded.warnings[0].message, "skipped: it leads outside the workspace");
}
