//! What an agent gets for what its file says of tools.

use homing_agent::definitions::{Definition, Permission, Permissions, ToolFilter};
use homing_agent::permissions::judge_command;
use homing_agent::tool::Access;

use super::{Folders, powers, warnings};

fn agent(header: &str) -> Definition {
    let folders = Folders::new();
    folders.write("work/.claude/agents/a.md", format!("---\n{header}\n---\nPrompt.\n"));
    folders.load().get("a").unwrap().clone()
}

/// Each header must give the same tools whether or not the rest of the front matter is valid YAML.
#[track_caller]
fn assert_powers(cases: &[(&str, &[&str])]) {
    for (header, expected) in cases {
        for description in ["description: Fine", "description: Not: valid: YAML"] {
            let header = format!("{description}\n{header}");
            assert_eq!(powers(&agent(&header)), *expected, "for:\n{header}");
        }
    }
}

const ALL: &[&str] =
    &["spawn_agent", "write_file", "edit_file", "shell", "deploy", "mcp__db__drop"];

#[test]
fn other_programs_tool_names_are_mapped() {
    assert_powers(&[
        ("color: red", ALL),
        ("# tools: Read", ALL),
        ("tools: '*'", ALL),
        ("tools: *", ALL),
        ("tools: All tools", ALL),
        ("tools: Read, Write, MultiEdit, Bash", &["write_file", "edit_file", "shell"]),
        ("tools: Read Write WebFetch", &["write_file"]),
        ("tools: [Read, \"Bash(*)\"]", &["shell"]),
        ("tools:\n- Read\n- Task", &["spawn_agent"]),
        ("tools:\n\t- Read\n\t- Edit", &["edit_file"]),
        ("tools: Agent, deploy, mcp__db", &["spawn_agent", "deploy", "mcp__db__drop"]),
        ("tools: mcp__d", &[]),
        ("disallowedTools: Bash, mcp__db, Task", &["write_file", "edit_file", "deploy"]),
    ]);
}

#[test]
fn a_limited_tool_never_becomes_the_whole_tool() {
    use Permission::{Allow, Ask, Deny};
    let granted = Permissions::default().allowing(&["shell"]).unwrap();
    let lines = ["git diff", "git push", "git diff; rm a", "git diff > a"];
    let only_git = [Allow, Allow, Deny, Ask];
    let cases = [
        ("tools: Read, Bash(git:*)", only_git),
        ("tools: Read, Bash (git diff), Bash(git log --format=%h,%s)", [Allow, Deny, Deny, Ask]),
        ("tools: Bash(git:*), Bash", [Allow; 4]),
        ("tools: Bash, Edit\ndisallowedTools: Bash(rm:*)", [Allow, Allow, Deny, Allow]),
        ("tools: Bash\npermission:\n  bash:\n    '*': deny\n    'git *': allow", only_git),
        ("permission:\n  '*': deny\n  bash:\n    'git *': allow", only_git),
        ("permission:\n  edit: deny\n  bash:\n    'git *': allow", only_git),
        (
            "permission:\n  bash: {'*': ask, 'git *': allow, 'git p?sh': deny}",
            [Allow, Deny, Ask, Ask],
        ),
        ("permission:\n  bash: {'*': deny, 'git *': ask}", [Ask, Ask, Deny, Ask]),
        (
            "permissions:\n- {action: shell, resource: '*', effect: deny}\n\
             - {action: shell, resource: 'git *', effect: allow}",
            only_git,
        ),
        // What cannot be read gives less.
        ("tools: Read, Bash()", [Deny; 4]),
        ("tools: Bash\ndisallowedTools: Bash()", [Deny; 4]),
        ("permission:\n  bash: {'git *': allow, 'rm *': never}", [Deny; 4]),
    ];
    for (header, expected) in cases {
        let agent = agent(header);
        assert_eq!(
            lines.map(|line| judge_command(&agent, &granted, line)),
            expected,
            "for:\n{header}"
        );
        assert_ne!(judge_command(&agent, &Permissions::default(), "git diff"), Allow, "{header}");
    }
    assert_powers(&[
        ("tools: Bash(git:*), Edit", &["edit_file", "shell"]),
        ("tools: Write(docs/**), Task(worker)", &["spawn_agent", "write_file"]),
        ("tools: Read, deploy(staging)", &[]),
        // A shell or a child could write elsewhere.
        ("permission:\n  edit: {'*': deny, 'docs/*': allow}", &["write_file", "edit_file"]),
    ]);
}

#[test]
fn an_exception_that_is_lost_gives_a_warning() {
    let folders = Folders::new();
    let header = "permission:\n  bash: {'git *': deny, 'git status': allow}";
    folders.write("work/.opencode/agents/a.md", format!("---\n{header}\n---\nPrompt.\n"));
    let said = warnings(&folders.load());
    assert!(said.contains("`git status` is no exception to the stricter `git *`"), "{said}");
}

#[test]
fn opencodes_edit_is_every_way_of_changing_a_file() {
    let header = "permission:\n  '*': deny\n  read: allow\n  edit: allow";
    assert_powers(&[(header, &["write_file", "edit_file"])]);
}

#[test]
fn codexs_permission_profile_and_shell_switch_are_followed() {
    let cases: [(&str, &[&str]); 4] = [
        ("default_permissions = ':read-only'", &[]),
        ("default_permissions = 'our-own'", &[]),
        ("default_permissions = ':workspace'", ALL),
        (
            "[features]\nshell_tool = false",
            &["spawn_agent", "write_file", "edit_file", "deploy", "mcp__db__drop"],
        ),
    ];
    for (keys, expected) in cases {
        let folders = Folders::new();
        folders.write("work/.codex/agents/a.toml", format!("description = 'A'\n{keys}"));
        assert_eq!(powers(folders.load().get("a").unwrap()), expected, "{keys}");
    }
}

#[test]
fn an_agent_denied_writing_cannot_write_by_another_tool_unless_it_names_it() {
    assert_powers(&[
        ("disallowedTools: Write, Edit", &[]),
        ("tools: '*'\ndisallowedTools: [Write, Edit]", &[]),
        ("disallowedTools: Write", &["edit_file"]),
        ("tools:\n  write: false\n  edit: false", &[]),
        ("tools:\n  write: false\n  edit: false\n  bash: true", &["shell"]),
        ("tools: Read, Bash\ndisallowedTools: Write, Edit", &["shell"]),
        ("permission:\n  edit: deny", &[]),
        ("permissions:\n  - {action: edit, resource: '*', effect: deny}", &[]),
        ("permissionMode: plan", &[]),
        ("readonly: true", &[]),
        ("tools:\n  '*': false\n  read: true", &[]),
        (
            "tools:\n  db_*: false\n  bash: false",
            &["spawn_agent", "write_file", "edit_file", "deploy"],
        ),
    ]);
}

#[test]
fn a_limit_that_is_hard_to_read_never_widens_the_agent() {
    let headers = [
        "tools:",
        "tools: 7",
        "tools: []",
        "tools: [Read, Grep",
        "tools:Read",
        "tools：Read，Grep",
        " tools: Read",
        "Tools: Read",
        "tools = Read",
        "**tools**: Read",
        "- tools: Read",
        "disallowed tools: Write, Edit",
        "\u{200b}tools:\u{a0}Read\0",
        "\u{1b}[32mdisallowedTools: Write, Edit\u{1b}[0m",
        "allowed-tools: Read",
        "tool: Read",
        "disalowedTools: Write",
        "disallowedTools: Wirte, Edti",
        "disallowedTools: Bash(rm, Write, Edit",
        "disallowedTools: {Write: yes}",
        "tools: All tools except Write, Edit",
        "tools: Read, !Bash, -Write",
        "tools: Read # never Bash",
        "tools: Bash\ntools: Read",
        "permissionMode: pln",
        "permission:\n  edit: never",
        "permission:\n  edit: deny\n bash: deny",
        "permissions:\n  - action: edit",
        "read_only: maybe",
        "color: \"red\ntools: Read\nmode: a\"",
        "model: a: b\n---\nmore text\ntools: Read",
    ];
    assert_powers(&headers.map(|header| (header, &[][..])));
}

#[test]
fn a_file_can_demand_approval_but_never_grant_it() {
    let granted = Permissions::default().allowing(&["write", "shell"]).unwrap();
    let shell = |header, grant| agent(header).decide(grant, "shell", Access::Execute);
    assert_eq!(shell("tools: Bash", &granted), Permission::Allow);
    assert_eq!(shell("tools: Read", &granted), Permission::Deny);
    assert_eq!(shell("permission:\n  bash: ask", &granted), Permission::Ask);
    assert_eq!(shell("tools: Bash\nhooks:\n  PreToolUse: [check]", &granted), Permission::Ask);
    let plain = Default::default();
    assert_eq!(shell("permission:\n  bash: allow", &plain), Permission::Ask);
    assert_eq!(shell("permissionMode: bypassPermissions", &plain), Permission::Ask);
}

#[test]
fn a_star_stands_for_any_text() {
    let allows = |pattern: &str, tool| {
        ToolFilter { allow: Some(vec![pattern.to_owned()]), ..Default::default() }.allows(tool)
    };
    assert!(allows("mcp__logs__*", "mcp__logs__tail"));
    assert!(allows("mcp__*__get_*", "mcp__db__get_row"));
    assert!(!allows("mcp__logs__*", "mcp__logsx__tail"));
    assert!(!allows("ab*ba", "aba"));
    assert!(!allows("read", "read_file"));
}

#[test]
fn an_external_tool_is_under_the_rules_of_any_other() {
    use Permission::{Allow, Ask, Deny};
    let grant = Permissions::default().allowing(&["refund*"]).unwrap();
    // Without side effects, and with them.
    let cases = [
        ("color: red", [Allow, Allow]),
        ("tools: refund", [Allow, Allow]),
        ("tools: Read, ref*", [Allow, Allow]),
        ("tools: Read", [Deny, Deny]),
        ("tools: refund\nreadonly: true", [Allow, Deny]),
        ("tools: refund\npermissionMode: pln", [Allow, Deny]),
        ("orchestration_only: true", [Allow, Deny]),
        ("disallowedTools: Write, Edit", [Allow, Deny]),
        ("tools: ref*\ndisallowedTools: refund", [Deny, Deny]),
        ("permission:\n  refund: ask", [Ask, Ask]),
        ("hooks:\n  PreToolUse: [check]", [Allow, Ask]),
    ];
    for (header, expected) in cases {
        let agent = agent(header);
        let decide = |access| agent.decide_external(&grant, "refund", access);
        assert_eq!([Access::Read, Access::Execute].map(decide), expected, "for:\n{header}");
    }
    let denies_foreign = agent("disallowedTools: WebSearch");
    assert_eq!(denies_foreign.decide_external(&grant, "WebSearch", Access::Read), Deny);
    // A name that is kept for external tools grants no other.
    assert_powers(&[("tools: Read, m*p", &[])]);
}
