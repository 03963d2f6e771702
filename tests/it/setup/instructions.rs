use std::os::unix::fs::symlink;

use homing_testkit::{MockModel, Reply};

use super::Machine;
use crate::support::Ran;

/// A repository in `work`, whose agents answer at once.
struct Project {
    mock: MockModel,
    machine: Machine,
}

impl Project {
    fn with(files: &[(&str, &str)]) -> Self {
        let mock = MockModel::replying([Reply::text("done")]);
        let machine = Machine::with_model(&mock, "");
        machine.write("work/.git/HEAD", "ref: refs/heads/main\n");
        for (path, text) in files {
            machine.write(&format!("work/{path}"), text);
        }
        Self { mock, machine }
    }

    /// The system prompt of a run with these arguments.
    fn prompt(&self, args: &[&str]) -> (String, Ran) {
        let ran = self.machine.homing(&[&["run", "go"], args].concat()).exits(0);
        (self.mock.requests().last().unwrap().system.clone(), ran)
    }
}

/// The words in capitals that end in `!`, in order.
fn marks(prompt: &str) -> Vec<&str> {
    let words = prompt.split_whitespace().filter_map(|word| word.strip_suffix('!'));
    words.filter(|word| word.chars().all(|c| c.is_ascii_uppercase())).collect()
}

#[test]
fn one_file_is_given_as_it_is() {
    let (prompt, _) = Project::with(&[("AGENTS.md", "Use tabs.\n")]).prompt(&[]);
    assert!(prompt.ends_with("The workspace's instructions:\n\nUse tabs."), "{prompt}");
}

#[test]
fn they_are_read_from_the_root_down_to_the_workspace() {
    let project = Project::with(&[
        ("../AGENTS.md", "ABOVE!"),
        ("AGENTS.md", "ROOT!"),
        (".claude/rules/style/a.md", "RULE!"),
        ("apps/AGENTS.md", "REPLACED!"),
        ("apps/AGENTS.override.md", "OVERRIDE!"),
        ("apps/web/AGENTS.override.md", "\n"),
        ("apps/web/CLAUDE.md", "WEB!"),
        ("apps/web/.claude/CLAUDE.md", "HIDDEN!"),
        ("apps/web/CLAUDE.local.md", "LOCAL!"),
        ("apps/api/AGENTS.md", "SIBLING!"),
    ]);
    let (prompt, _) = project.prompt(&["-C", "apps/web"]);
    assert_eq!(marks(&prompt), ["ROOT", "RULE", "OVERRIDE", "WEB", "HIDDEN", "LOCAL"]);
    assert!(prompt.contains("[From ../../AGENTS.md, in whose paths your workspace is apps/web/]"));
}

#[test]
fn a_home_folder_in_git_is_not_the_repository_of_what_is_below_it() {
    let project = Project::with(&[]);
    (project.machine.write("home/.git/HEAD", "").write("home/key.txt", "SECRET!"))
        .write("home/download/AGENTS.md", "OWN! @../key.txt");
    let (prompt, ran) = project.prompt(&["-C", "../home/download"]);
    assert_eq!(marks(&prompt), ["OWN"]);
    ran.says("`@../key.txt` is not imported: it leads outside the workspace");
}

#[test]
fn imports_are_followed_in_prose_alone_and_each_file_is_given_once() {
    let claude = "CLAUDE! @AGENTS.md, **@docs/a.md#top** and (@docs/my\\ notes.md).\n\n\
        Not `@no.md`, ``a ` @no.md ``, me@no.md or <!-- @no.md --> this. Ask @alice of @types/node.\n\n\
        ~~~\n@no.md\n~~~\n\n    @no.md\n\n<!--\n@no.md\n-->\n\n- @docs/__init__.py\n- @gone.md";
    let project = Project::with(&[
        ("AGENTS.md", "AGENTS!"),
        ("CLAUDE.md", claude),
        ("docs/a.md", "A! @b.md"),
        ("docs/b.md", "B! @a.md @../CLAUDE.md"),
        ("docs/my notes.md", "NOTES!"),
        ("docs/__init__.py", "INIT!"),
        ("no.md", "NO!"),
        (".claude/keep", ""),
    ]);
    symlink("../AGENTS.md", project.machine.path("work/.claude/CLAUDE.md")).unwrap();
    let (prompt, ran) = project.prompt(&[]);
    assert_eq!(marks(&prompt), ["AGENTS", "CLAUDE", "A", "B", "NOTES", "INIT"]);
    ran.says("CLAUDE.md: `@gone.md` is not imported").omits("alice").omits("types/node");
}

#[test]
fn a_rule_with_paths_is_given_with_its_condition() {
    let project = Project::with(&[
        (
            ".claude/rules/a.md",
            "---\npaths:\n  - \"src/**/*.{ts,tsx}\"\n  - lib/*\n---\nA! @../x.md",
        ),
        (".claude/rules/b.md", "\u{feff}---\r\npaths:\r\n  - **/*.rs\r\n  - *.toml\r\n---\r\nB!"),
        (".claude/rules/c.md", "---\ndescription: For all\n---\nC!"),
        (".claude/x.md", "X!"),
    ]);
    let (prompt, _) = project.prompt(&[]);
    assert_eq!(marks(&prompt), ["C", "A", "X", "B"]);
    assert!(prompt.contains("files that match src/**/*.{ts,tsx}, lib/*]\nA!"), "{prompt}");
    assert!(prompt.contains("files that match src/**/*.{ts,tsx}, lib/*]\nX!"));
    assert!(prompt.contains("files that match **/*.rs, *.toml]\nB!"));
    assert!(prompt.contains("[From .claude/rules/c.md]\nC!") && !prompt.contains("For all"));
}

#[test]
fn nothing_comes_from_outside_the_repository_or_from_git_or_the_store() {
    let project = Project::with(&[(".git/config", "GIT!"), (".claude/rules/ok.md", "OK!")]);
    let machine = &project.machine;
    machine.write("home/key.md", "KEY!").write("home/rules/r.md", "RULES!");
    machine.homing(&["run", "go", "--store", "store"]).exits(0);
    machine.write("work/store/note.md", "STORE!");
    let key = machine.path("home/key.md");
    let imports = "@../home/key.md @~/key.md @link.md @.git/config @store/note.md";
    machine.write("work/AGENTS.md", format!("OWN! {imports} @{}", key.display()));
    for link in ["work/link.md", "work/CLAUDE.local.md", "work/.claude/rules/link.md"] {
        symlink(&key, machine.path(link)).unwrap();
    }
    symlink(machine.path("home/rules"), machine.path("work/.claude/rules/shared")).unwrap();

    let (prompt, ran) = project.prompt(&["--store", "store"]);
    assert_eq!(marks(&prompt), ["OWN", "OK"]);
    ran.says("`@../home/key.md` is not imported: it leads outside")
        .says("`@~/key.md` is not imported")
        .says("`@.git/config` is not imported: it leads into `.git`")
        .says("`@store/note.md` is not imported: it leads into Homing's store")
        .says("rules/shared: skipped: it leads outside");
}

#[test]
fn depth_number_and_size_are_bounded_and_the_workspaces_own_file_is_kept() {
    let deep = Project::with(&[("AGENTS.md", "@1.md")]);
    for n in 1..=7 {
        deep.machine.write(&format!("work/{n}.md"), format!("STEP! @{}.md", n + 1));
    }
    let (prompt, ran) = deep.prompt(&[]);
    assert_eq!(marks(&prompt).len(), 5);
    ran.says("5.md: `@6.md` is not imported: imports go 5 deep at most");

    let many = Project::with(&[]);
    for n in 0..150 {
        many.machine.write(&format!("work/.claude/rules/{n:03}.md"), "RULE!");
    }
    let (prompt, ran) = many.prompt(&[]);
    assert_eq!(marks(&prompt).len(), 100);
    ran.says("100.md: skipped: instructions are limited to 100 files").says("29 more warnings");

    let filler = "word ".repeat(20_000);
    let own = format!("{} END!", "word ".repeat(6000));
    let large = Project::with(&[
        ("AGENTS.md", &filler),
        (".claude/CLAUDE.md", &filler),
        ("CLAUDE.local.md", &filler),
        ("pkg/AGENTS.md", &own),
    ]);
    let (prompt, ran) = large.prompt(&["-C", "pkg"]);
    assert!(prompt.ends_with(&own) && prompt.len() < 104 << 10);
    assert_eq!(prompt.matches("[Cut here.]").count(), 3);
    ran.says("work/AGENTS.md: cut after 32768 bytes");
}

#[test]
fn an_outcome_is_reused_until_anything_that_was_loaded_changes() {
    let files = [
        ("AGENTS.md", "@docs/a.md"),
        ("docs/a.md", "a"),
        ("pkg/.claude/rules/r.md", "r"),
        (".agents/skills/s/SKILL.md", "---\ndescription: d\n---\nBody"),
        (".agents/skills/s/scripts/run.sh", "true"),
    ];
    let project = Project::with(&files);
    let calls_after_a_run = || {
        project.machine.homing(&["run", "go", "--reuse", "-C", "pkg"]).exits(0);
        project.mock.requests().len()
    };
    assert_eq!([calls_after_a_run(), calls_after_a_run()], [1, 1]);
    for (n, (path, text)) in files.iter().enumerate() {
        project.machine.write(&format!("work/{path}"), format!("{text} changed"));
        assert_eq!([calls_after_a_run(), calls_after_a_run()], [n + 2, n + 2], "{path}");
    }
}

#[test]
fn a_file_that_a_rule_closes_to_reading_is_not_brought_in() {
    let settings = r#"{"permissions": {"deny": ["Read(.env)", "Read(../keys/**)"]}}"#;
    let project = Project::with(&[
        ("pkg/AGENTS.md", "OWN! @.env @real @link @../.env @../keys/a.md @notes.md"),
        ("pkg/.claude/settings.json", settings),
        ("pkg/.claude/agents/a.md", "---\ndisallowedTools: Read(notes.md)\n---\nYou help."),
        ("pkg/real", "ENV!"),
        ("pkg/notes.md", "NOTES!"),
        (".env", "ROOTENV!"),
        ("keys/a.md", "KEY!"),
    ]);
    symlink("real", project.machine.path("work/pkg/.env")).unwrap();
    symlink("../keys/a.md", project.machine.path("work/pkg/link")).unwrap();
    let (prompt, ran) = project.prompt(&["-C", "pkg"]);
    assert_eq!(marks(&prompt), ["OWN", "NOTES"]);
    ran.says("`@.env` is not imported: a permission rule closes it to reading");
    let (prompt, _) = project.prompt(&["-C", "pkg", "--agent", "a"]);
    assert_eq!(marks(&prompt), ["OWN"]);
}
