//! opencode's permissions: an effect for each tool, or for each pattern of its argument.

use serde_json::{Map, Value};

use super::{ToolRules, tools_of};
use crate::definitions::shorten;
use crate::permissions::{InvalidRule, Permission, Rule, Subject, matches};

/// One entry of a tool's map.
struct Pattern<'a> {
    text: &'a str,
    rule: Rule,
    effect: Permission,
}

impl ToolRules<'_> {
    /// opencode's permissions: a map by tool, a list of rules, or one effect for everything.
    pub(crate) fn permissions(&mut self, value: &Value) {
        match value {
            Value::Object(map) => self.permission_map(map),
            Value::Array(rules) => {
                for same_tool in rules.chunk_by(|one, next| one["action"] == next["action"]) {
                    self.permission_rules(same_tool);
                }
            }
            effect => self.permission("*", effect),
        }
    }

    pub(super) fn permission_map(&mut self, map: &Map<String, Value>) {
        let (general, specific): (Vec<_>, Vec<_>) = map.iter().partition(|(name, _)| *name == "*");
        for (name, effect) in general.into_iter().chain(specific) {
            self.permission(name.trim(), effect);
        }
    }

    fn permission_rules(&mut self, same_tool: &[Value]) {
        let mut name = "";
        let mut by_pattern = Map::new();
        for rule in same_tool {
            let text = |key| rule.get(key).and_then(Value::as_str).map(str::trim);
            let (Some(action), Some(effect)) = (text("action"), rule.get("effect")) else {
                return self.make_read_only("a permission rule lacks its action or effect");
            };
            name = action;
            by_pattern.insert(text("resource").unwrap_or("*").to_owned(), effect.clone());
        }
        self.permission(name, &Value::Object(by_pattern));
    }

    /// An effect, or a map of them by pattern. Where that cannot be followed, the strictest holds.
    fn permission(&mut self, name: &str, value: &Value) {
        if let Value::Object(by_pattern) = value
            && self.permission_by_pattern(name, by_pattern).is_some()
        {
            return;
        }
        let (effects, whole): (Option<Vec<Permission>>, bool) = match value {
            Value::Object(map) => (map.values().map(effect).collect(), map.contains_key("*")),
            value => (effect(value).map(|effect| vec![effect]), true),
        };
        let Some(strictest) = effects.and_then(|effects| effects.into_iter().max()) else {
            self.make_read_only(format_args!(
                "the rule for `{}` is not allow, ask or deny",
                shorten(name, 60)
            ));
            return self.forbid(name);
        };
        if !whole || value.as_object().is_some_and(|map| map.len() > 1) {
            let name = shorten(name, 60);
            self.notes.push(format!(
                "`{name}` has rules by command or path; the strictest holds for all"
            ));
        }
        self.apply_with_aliases(name, strictest, whole);
    }

    /// `*` is what holds where no other pattern does. `None` if the map was not taken.
    fn permission_by_pattern(&mut self, name: &str, map: &Map<String, Value>) -> Option<()> {
        // For `grep` and `glob`, opencode matches what is searched for, and not a path.
        let tool = Rule::tool_with_argument(name).filter(|it| !matches!(*it, "grep" | "glob"))?;
        let mut otherwise = None;
        let mut rules = Vec::new();
        for (pattern, value) in map {
            let effect = effect(value)?;
            if pattern == "*" {
                otherwise = Some(effect);
                continue;
            }
            match parse_rule(tool, pattern, effect) {
                Ok(rule) => rules.push(Pattern { text: pattern, rule, effect }),
                Err(error) if effect == Permission::Allow => self.notes.push(error.to_string()),
                Err(error) => {
                    self.notes.push(error.to_string());
                    return None;
                }
            }
        }
        if rules.is_empty() && otherwise.is_none() {
            return None;
        }
        self.add_patterns(&rules);
        let has_exceptions = rules.iter().any(|pattern| pattern.effect != Permission::Deny);
        match otherwise {
            Some(effect) if has_exceptions && effect != Permission::Allow => {
                self.apply_with_aliases(name, Permission::Allow, true);
                for tool in tools_of(tool) {
                    self.arguments.otherwise.insert(tool.to_owned(), effect);
                }
            }
            Some(effect) => self.apply_with_aliases(name, effect, true),
            None => {}
        }
        Some(())
    }

    fn add_patterns(&mut self, patterns: &[Pattern<'_>]) {
        for Pattern { text, rule, effect } in patterns {
            let overrules = |it: &&Pattern<'_>| it.effect > *effect && matches(it.text, text);
            if let Some(stricter) = patterns.iter().find(overrules) {
                self.notes.push(format!(
                    "`{}` is no exception to the stricter `{}`",
                    shorten(text, 60),
                    shorten(stricter.text, 60)
                ));
            }
            let lists = &mut self.arguments;
            match effect {
                Permission::Allow => lists.allow.push(rule.clone()),
                Permission::Ask => {
                    lists.allow.push(rule.clone());
                    lists.ask.push(rule.clone());
                }
                Permission::Deny => lists.deny.push(rule.clone()),
            }
        }
    }

    fn apply_with_aliases(&mut self, name: &str, effect: Permission, whole: bool) {
        self.apply(name, effect, whole);
        // opencode's `edit` covers every way of changing a file.
        if name == "edit" {
            self.apply("write", effect, whole);
        }
    }

    fn apply(&mut self, name: &str, effect: Permission, whole: bool) {
        match (name, effect) {
            ("*", Permission::Allow) => {}
            ("*", Permission::Ask) => self.ask_about_side_effects(),
            ("*", Permission::Deny) => {
                self.closed = true;
                self.named.clear();
                self.external.clear();
                self.arguments.allow.clear();
            }
            (_, Permission::Deny) => self.forbid(name),
            _ => {
                if effect == Permission::Ask {
                    self.ask.extend(self.widest(name));
                }
                if whole {
                    self.grant(name);
                }
            }
        }
    }
}

fn effect(value: &Value) -> Option<Permission> {
    let word = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_lowercase());
    match word.as_str() {
        "allow" | "true" => Some(Permission::Allow),
        "ask" => Some(Permission::Ask),
        "deny" | "false" => Some(Permission::Deny),
        _ => None,
    }
}

/// The rule that stands for `pattern` in the map of this tool.
fn parse_rule(tool: &str, pattern: &str, effect: Permission) -> Result<Rule, InvalidRule> {
    let argument = match Subject::of(tool) {
        Some(Subject::PathToRead | Subject::PathToWrite) => path(pattern),
        _ if effect == Permission::Allow => pattern.to_owned(),
        _ => pattern.replace('?', "*"),
    };
    let text = format!("{tool}({argument})");
    if effect == Permission::Allow { Rule::parse_allowing(&text) } else { text.parse() }
}

/// In opencode, `*` is any text, `/` included.
fn path(pattern: &str) -> String {
    let (start, rest) = match pattern.split_once('/') {
        Some(("~" | "$HOME", rest)) => ("~/", rest),
        Some(("", rest)) => ("//", rest),
        _ => ("./", pattern),
    };
    let part = |part: &str| {
        let part = part.replace('[', "[[]").replace('{', "[{]").replace('}', "[}]");
        match part.as_str() {
            "*" | "**" => "**".to_owned(),
            _ if part.starts_with('*') => format!("**/{part}"),
            _ => part,
        }
    };
    format!("{start}{}", rest.split('/').map(part).collect::<Vec<_>>().join("/"))
}
