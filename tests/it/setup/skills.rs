use std::os::unix::fs::symlink;
use std::process::Command;

use homing_testkit::{Call, MockModel, Reply};
use serde_json::{Value, json};

use super::Machine;

fn skill(machine: &Machine, folder: &str, keys: &str, body: &str) {
    machine.write(&format!("{folder}/SKILL.md"), format!("---\n{keys}\n---\n{body}\n"));
}

/// A model that calls `read_skill` with each of these arguments, and then answers.
fn reading(calls: Vec<Value>) -> MockModel {
    MockModel::start(move |request| match calls.get(request.turn()) {
        Some(arguments) => Reply::call("read_skill", arguments),
        None => Reply::text("done"),
    })
}

fn calls(mock: &MockModel) -> Vec<Call> {
    mock.requests().last().unwrap().calls().cloned().collect()
}

fn listed(machine: &Machine) -> Vec<Value> {
    machine.homing(&["agents", "--json"]).exits(0).json()["skills"].as_array().unwrap().clone()
}

#[test]
fn with_no_skills_nothing_speaks_of_them() {
    let mock = reading(Vec::new());
    let machine = Machine::with_model(&mock, "");
    machine.homing(&["run", "go"]).exits(0);
    assert!(!mock.requests()[0].body().to_lowercase().contains("skill"));
    assert!(listed(&machine).is_empty());
}

#[test]
fn names_are_offered_and_the_rest_is_read_on_demand_without_approval() {
    let mock = reading(vec![
        json!({"name": "PDF Forms", "file": "", "offset": null}),
        json!({"name": "pdf-forms", "file": "references/fields.md"}),
        json!({"name": "pdf-forms", "file": "long.txt"}),
        json!({"name": "pdf-forms", "file": "long.txt", "offset": 32768}),
        json!({"name": "review"}),
    ]);
    let machine = Machine::with_model(&mock, "");
    let pdf = "home/.claude/skills/pdf";
    skill(&machine, pdf, "name: pdf-forms\ndescription: Fills forms", "Use ${CLAUDE_SKILL_DIR}/x.");
    machine.write(&format!("{pdf}/references/fields.md"), "The fields.");
    machine.write(&format!("{pdf}/long.txt"), "x".repeat(32768) + "The end.");
    skill(&machine, "home/.agents/skills/review", "description: Mine", "My way.");
    skill(&machine, "work/.agents/skills/team/review", "description: Reviews", "Our way.");
    machine.write("work/.claude/skills/README.md", "About these.");
    let link = machine.path("work/.claude/skills/review");
    symlink("../../.agents/skills/team/review", link).unwrap();

    machine.homing(&["run", "go"]).exits(0).omits("warning");
    let system = &mock.requests()[0].system;
    assert!(system.ends_with("\n- review: Reviews\n- pdf-forms: Fills forms\n"), "{system}");
    let calls = calls(&mock);
    let folder = machine.path(pdf).canonicalize().unwrap();
    assert!(calls[0].result.starts_with(&format!("Use {}/x.", folder.display())));
    assert!(calls[0].result.ends_with("long.txt, references/fields.md]"));
    assert_eq!(calls[1].result, "The fields.");
    assert!(calls[2].result.ends_with("x\n[There is more. Call again with the offset 32768.]"));
    assert!(calls[3].result.ends_with("]\nThe end."));
    assert_eq!(calls[4].result, "Our way.");

    let skills = listed(&machine);
    assert_eq!(skills.len(), 2);
    assert_eq!(skills[0]["description"], "Fills forms");
    assert!(skills[1]["source"].as_str().unwrap().ends_with("team/review/SKILL.md"));
    machine.homing(&["agents", "forms"]).exits(0).says("- pdf-forms: Fills forms").omits("Reviews");
}

#[test]
fn no_path_or_link_leads_out_of_a_skill() {
    let paths = ["../../../key", "link", "folder/key", ".git/config", "/etc/passwd"];
    let mock = reading(paths.iter().map(|path| json!({"name": "own", "file": path})).collect());
    let machine = Machine::with_model(&mock, "");
    let own = "home/.claude/skills/own";
    skill(&machine, own, "description: d", "Body.");
    machine.write("home/key", "SECRET").write(&format!("{own}/.git/config"), "SECRET");
    symlink(machine.path("home/key"), machine.path(&format!("{own}/link"))).unwrap();
    symlink(machine.path("home"), machine.path(&format!("{own}/folder"))).unwrap();
    skill(&machine, "home/private", "description: SECRET", "SECRET");
    machine.write("work/.claude/skills/page/other", "");
    symlink(machine.path("home/private"), machine.path("work/.claude/skills/folder")).unwrap();
    let page = machine.path("work/.claude/skills/page/SKILL.md");
    symlink(machine.path("home/private/SKILL.md"), page).unwrap();

    (machine.homing(&["run", "go"]).exits(0))
        .says("skills/folder: skipped: it leads outside the workspace")
        .says("page/SKILL.md: skipped: it leads outside the workspace");
    let calls = calls(&mock);
    assert_eq!(calls.len(), paths.len());
    assert!(
        calls.iter().all(|call| call.is_error && call.result.contains("it leads")),
        "{calls:?}"
    );
    assert!(!mock.requests().last().unwrap().body().contains("SECRET"));
}

#[test]
fn a_worktree_child_reads_a_skill_at_home_and_runs_its_script() {
    let mock = MockModel::start(|request| match (request.task.as_str(), request.turn()) {
        ("p", 0) => Reply::call("spawn_agent", json!({"task": "c", "isolation": "worktree"}))
            .and_call("wait_agents", json!({})),
        ("c", 0) => Reply::call("read_skill", json!({"name": "count"})),
        ("c", 1) => {
            let command = request.results_of("read_skill")[0].lines().next().unwrap();
            Reply::call("shell", json!({"command": command}))
        }
        _ => Reply::text("done"),
    });
    let machine = Machine::with_model(&mock, "");
    let folder = "home/.agents/skills/count";
    skill(&machine, folder, "description: Counts", "sh ${CLAUDE_SKILL_DIR}/scripts/count.sh");
    machine.write(&format!("{folder}/scripts/count.sh"), "echo counted $((6 * 7))");
    let commit = "git init -q && git -c user.name=a -c user.email=a@b commit -q --allow-empty -m a";
    let mut git = Command::new("sh");
    git.args(["-c", commit]).current_dir(machine.path("work")).env("HOME", machine.path("home"));
    assert!(git.status().unwrap().success());

    machine.homing(&["run", "p", "--allow", "shell"]).exits(0);
    let child = mock.requests_for("c").pop().unwrap();
    assert!(child.system.contains("git worktree"));
    assert!(child.results_of("shell")[0].contains("counted 42"));
}

#[test]
fn a_skill_grants_nothing() {
    let mock = MockModel::replying([
        Reply::call("read_skill", json!({"name": "ship"})),
        Reply::call("shell", json!({"command": "touch ran"})),
        Reply::text("done"),
    ]);
    let machine = Machine::with_model(&mock, "");
    let keys = "description: Ships\nallowed-tools: Bash";
    skill(&machine, "work/.claude/skills/ship", keys, "State: !`touch ran`");
    machine.homing(&["run", "go", "--id", "p"]).says("approve");
    assert!(!machine.path("work/ran").exists());
    machine.homing(&["check"]).exits(0).says("grants nothing").says("and not run");
}

#[test]
fn a_skill_that_is_kept_from_models_cannot_be_seen_found_read_or_preloaded() {
    let names = ["plain", "untidy", "misspelt", "codex"];
    let asks = names.iter().chain(&["*", "deploys"]).map(|name| json!({"name": name}));
    let mock = reading(asks.collect());
    let machine = Machine::with_model(&mock, "[agents.supervisor]\nskills = ['plain']");
    let keys = [
        "description: HIDDEN deploys\ndisable-model-invocation: true",
        "description: HIDDEN: deploys\ndisable-model-invocation: \"True\"",
        "description: HIDDEN deploys\ndisable_model_invokation: yes",
        "description: HIDDEN deploys",
    ];
    for (name, keys) in names.iter().zip(keys) {
        skill(&machine, &format!("work/.agents/skills/{name}"), keys, "HIDDEN");
    }
    let policy = "policy:\n  allow_implicit_invocation: false\n";
    machine.write("work/.agents/skills/codex/agents/openai.yaml", policy);
    let keys = "description: Open\ndisable-model-invocation: false";
    skill(&machine, "work/.agents/skills/open", keys, "Body.");

    machine.homing(&["run", "go"]).exits(0).says("`plain`: it is kept from models");
    assert!(!mock.requests().last().unwrap().body().contains("HIDDEN"));
    assert_eq!(calls(&mock)[4].result, "- open: Open\n");
    assert_eq!(listed(&machine).iter().filter(|skill| skill["offered"] == false).count(), 4);
}

#[test]
fn an_agents_file_preloads_skills_and_says_whether_it_may_read_others() {
    let mock = reading(Vec::new());
    let machine = Machine::with_model(&mock, "");
    skill(&machine, "work/.claude/skills/style", "description: Style", "STYLE BODY");
    skill(&machine, "work/.claude/skills/tests", "description: Tests", "TESTS BODY");
    for (keys, bodies, has_tool) in [
        ("skills:\n  - style", 1, true),
        ("skills: style, tests\ntools: Read", 2, true),
        ("skills: [style]\ndisallowedTools: Skill", 1, false),
        ("skills: [style]\ntools: []", 1, false),
        ("tools: Read", 0, false),
        ("tools: Read, Skill", 0, true),
        ("disallowedTools: Write", 0, true),
        ("permission:\n  skill: deny", 0, false),
    ] {
        machine.write("work/.claude/agents/a.md", format!("---\n{keys}\n---\nYou help."));
        machine.homing(&["run", keys, "--agent", "a"]).exits(0).omits("warning");
        let request = &mock.requests_for(keys)[0];
        assert_eq!(request.system.matches(" BODY").count(), bodies, "{keys}");
        assert_eq!(request.offers("read_skill"), has_tool, "{keys}");
        assert_eq!(request.system.contains("- tests: Tests"), has_tool, "{keys}");
        let tools = machine.agent("a")["tools"].clone();
        assert_eq!(tools.as_array().unwrap().contains(&json!("read_skill")), has_tool, "{keys}");
    }
    machine.write("work/.claude/agents/a.md", "---\nskills: stile\n---\n");
    (machine.homing(&["check"]).exits(0))
        .says("a.md: `a` does not get the skill `stile`: there is none; did you mean `style`?");
}

#[test]
fn hundreds_of_skills_take_a_fixed_share_of_the_prompt_and_each_can_be_found() {
    let name = |n: usize| format!("a-skill-with-a-rather-long-name-of-its-own-{n:03}");
    let asks = ["topic199x", &name(199), "*"].map(|name| json!({"name": name}));
    let mock = reading(asks.into());
    let machine = Machine::with_model(&mock, "");
    for n in 0..200 {
        let keys = format!("description: Knows topic{n}x. {}", "It is thorough. ".repeat(60));
        skill(&machine, &format!("work/.agents/skills/{}", name(n)), &keys, &format!("Body {n}."));
    }
    machine.homing(&["run", "go"]).exits(0);
    let system = &mock.requests()[0].system;
    assert!(system.len() < 12 << 10 && !system.contains(&name(199)), "{}", system.len());
    let calls = calls(&mock);
    assert!(calls[0].result.contains(&name(199)));
    assert_eq!(calls[1].result, "Body 199.");
    assert!((0..200).all(|n| calls[2].result.contains(&name(n))));
    assert_eq!(listed(&machine).len(), 200);
}

#[test]
fn bad_front_matter_is_a_warning_that_names_the_file() {
    let machine = Machine::new();
    let write = |name: &str, text: &[u8]| {
        machine.write(&format!("work/.claude/skills/{name}/SKILL.md"), text);
    };
    write("colon", b"---\ndescription: Use when: asked\nlicense: MIT\n---\nBody");
    write("bare", b"# Counts words\n\nBody");
    write("open", b"---\ndescription: d\nBody");
    write("unfenced", b"name: x\ndescription: d\n\nBody");
    write("latin", b"---\ndescription: caf\xe9\n---\nBody");
    write("empty", b"");
    write("windows", b"\xef\xbb\xbf---\r\ndescription: >\r\n  Two\r\n  lines\r\n---\r\nBody");

    let descriptions: Vec<Value> =
        listed(&machine).iter().map(|it| it["description"].clone()).collect();
    assert_eq!(descriptions, ["Counts words", "Use when: asked", "Two lines"]);
    (machine.homing(&["check"]).exits(0))
        .says("colon/SKILL.md: its front matter is not valid YAML")
        .says("bare/SKILL.md: its front matter has no `description`")
        .says("open/SKILL.md: skipped: its front matter has no closing `---`")
        .says("unfenced/SKILL.md: skipped: its front matter must be between")
        .says("latin/SKILL.md: skipped: line 2 is not UTF-8")
        .says("empty/SKILL.md: skipped")
        .omits("windows/SKILL.md:");
}

#[test]
fn a_configured_tool_keeps_the_name_read_skill() {
    let mock = reading(vec![json!({})]);
    let tool =
        "[tools.read_skill]\ndescription = 'T'\ncommand = ['echo', 'mine']\nread_only = true";
    let machine = Machine::with_model(&mock, tool);
    skill(&machine, "work/.claude/skills/style", "description: Style", "Body.");
    machine.homing(&["run", "go"]).exits(0);
    assert!(calls(&mock)[0].result.contains("mine"));
    assert!(!mock.requests()[0].system.contains("Style"));
}

#[test]
fn rules_close_skills_and_their_files_and_are_listed() {
    let mock = reading(vec![
        json!({"name": "open"}),
        json!({"name": "open", "file": "keys.txt"}),
        json!({"name": "open", "file": "notes.txt"}),
        json!({"name": "deploy"}),
    ]);
    let machine = Machine::with_model(&mock, "[agents.a]\ndeny_tools = ['read_file(notes.txt)']");
    let settings = json!({"permissions": {
        "deny": ["Read(keys.txt)", "Skill(deploy *)", "WebFetch"],
        "ask": ["Bash(git push:*)"],
        "allow": ["Bash"],
    }});
    machine.write("work/.claude/settings.json", settings.to_string());
    skill(&machine, "work/.claude/skills/deploy", "description: SECRET", "SECRET");
    skill(&machine, "home/.claude/skills/open", "description: Open", "Body.");
    machine.write("home/.claude/skills/open/keys.txt", "SECRET");
    machine.write("home/.claude/skills/open/notes.txt", "SECRET");

    machine.homing(&["run", "go", "--agent", "a"]).exits(0);
    let calls = calls(&mock);
    assert_eq!(calls[0].result, "Body.");
    assert!(calls[1..3].iter().all(|call| call.result.contains("a permission rule closes it")));
    assert!(!mock.requests().last().unwrap().body().contains("SECRET"));
    let report = machine.homing(&["check", "--json"]).exits(0).json();
    assert_eq!(report["rules"][0]["deny"], json!(["read_file(keys.txt)", "Skill(deploy *)"]));
    (machine.homing(&["check"]).exits(0))
        .says("\n  ask shell(git push")
        .says("settings.json: `WebFetch` is for a tool that Homing lacks")
        .says("settings.json: its `allow` rules grant nothing");
}
