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
fn a_rule_that_could_never_match_is_refused() {
    assert!(toml::from_str::<Permissions>("deny = ['shell(rm *)']").is_err());
    let error = rules("deny = ['Bash']").check(&[]).unwrap_err();
    assert_eq!(
        (error.key, error.to_string()),
        ("deny", "there is no tool `Bash`; did you mean `shell`?".to_owned())
    );
    assert_eq!(rules("deny = ['deploy']").check(&["deploy".to_owned()]), Ok(()));
}
