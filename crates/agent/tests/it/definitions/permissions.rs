//! What a tree may do without asking.

use homing_agent::definitions::Permission::{self, Allow, Ask, Deny};
use homing_agent::definitions::Permissions;
use homing_agent::tool::Access;

fn rules(section: &str) -> Permissions {
    toml::from_str(section).unwrap()
}

fn decisions(grant: &Permissions) -> [Permission; 4] {
    [
        grant.decide("read_file", Access::Read),
        grant.decide("edit_file", Access::Write),
        grant.decide("shell", Access::Execute),
        grant.decide("mcp__db__query", Access::Execute),
    ]
}

const CASES: [(&str, [Permission; 4]); 7] = [
    ("", [Allow, Ask, Ask, Ask]),
    ("allow = ['write']", [Allow, Allow, Ask, Ask]),
    ("allow = ['shell']", [Allow, Ask, Allow, Allow]),
    ("allow = ['mcp__db']\ndeny = ['shell']", [Allow, Ask, Deny, Allow]),
    ("allow = ['*']\nask = ['mcp__*']\ndeny = ['write']", [Allow, Deny, Allow, Ask]),
    ("allow = ['edit_file']\ndeny = ['*']", [Deny; 4]),
    ("ask = [' read_file ']", [Ask; 4]),
];

#[test]
fn reading_is_allowed_the_rest_is_asked_and_deny_wins() {
    for (section, expected) in CASES {
        assert_eq!(decisions(&rules(section)), expected, "{section}");
    }
}

#[test]
fn the_allow_flag_lifts_an_ask_but_not_a_deny() {
    let rules = rules("ask = ['shell']\ndeny = ['write']").allowing(&["write", " shell"]).unwrap();
    assert_eq!(decisions(&rules), [Allow, Deny, Allow, Allow]);
}

#[test]
fn a_grant_decides_the_same_once_stored() {
    for (section, expected) in CASES {
        let stored = serde_json::to_string(&rules(section)).unwrap();
        assert_eq!(decisions(&serde_json::from_str(&stored).unwrap()), expected, "{section}");
    }
}

#[test]
fn a_rule_is_stored_in_homings_spelling_and_a_comma_in_it_does_not_split() {
    let grant = rules("ask = ['Bash(git log:*)']\ndeny = ['Read(./.env)', 'Write(a)', 'Edit(b)']");
    let grant = grant.allowing(&["write, shell(git log *),shell(cut -f 1,2)"]).unwrap();
    let expected = serde_json::json!({
        "allow": ["write", "shell(git log *)", "shell(cut -f 1,2)"],
        "deny": ["read_file(./.env)", "write_file(a)", "write(b)"],
    });
    assert_eq!(serde_json::to_value(&grant).unwrap(), expected);
}

#[test]
fn a_rule_that_could_never_match_is_refused() {
    let malformed = ["a b", "shell(rm", "shell(rm) x", "shell( )", "deploy(prod)", "read_file([a)"];
    for rule in malformed {
        let error = toml::from_str::<Permissions>(&format!("deny = ['{rule}']")).unwrap_err();
        assert!(error.message().starts_with(&format!("{rule:?} ")), "{error}");
    }
    let error = Permissions::default().allowing(&["shell(cd a && make *)"]).unwrap_err();
    assert!(error.to_string().contains("give each command its own rule"), "{error}");
    let error = rules("deny = ['Bash']").check(&[]).unwrap_err();
    assert_eq!(
        (error.key, error.to_string()),
        ("deny", "there is no tool `Bash`; did you mean `shell`?".to_owned())
    );
    assert_eq!(rules("deny = ['deploy']").check(&["deploy".to_owned()]), Ok(()));
}
