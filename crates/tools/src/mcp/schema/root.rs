//! Turns the top of a schema into a plain object, which is all that model APIs take there.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::unusable::{Object, Unusable};

/// Conditions on the object as a whole, which are left to the server.
const CONDITIONS: [&str; 6] = ["const", "else", "enum", "if", "not", "then"];

pub(super) struct Flat {
    pub(super) properties: Object,
    pub(super) required: Vec<String>,
    /// What each branch of a union requires besides, if every one requires something.
    pub(super) alternatives: Vec<Vec<String>>,
    /// The other keywords.
    pub(super) rest: Object,
}

pub(super) fn flatten(mut schema: Object) -> Result<Flat, Unusable> {
    let allows_an_object = match schema.remove("type") {
        Some(Value::Array(names)) => names.iter().any(|name| name == "object"),
        name => name.is_none_or(|name| name == "object"),
    };
    if !allows_an_object {
        return Err(Unusable::NotAnObject);
    }
    let properties = match schema.remove("properties") {
        Some(Value::Object(properties)) => properties,
        Some(_) => return Err(Unusable::Invalid("/properties".to_owned())),
        None => Object::new(),
    };
    let required = serde_json::from_value(schema.remove("required").unwrap_or_default());
    let all = take_branches(&mut schema, "allOf");
    let unions = ["anyOf", "oneOf"].map(|key| take_branches(&mut schema, key));
    schema.retain(|key, _| !CONDITIONS.contains(&key.as_str()));

    let required = required.unwrap_or_default();
    let mut flat = Flat { properties, required, alternatives: Vec::new(), rest: schema };
    for branch in all {
        flat.add_part(flatten(branch)?);
    }
    for union in unions.into_iter().filter(|union| !union.is_empty()) {
        // A branch that is no object, such as null, cannot be a call's arguments.
        let branches: Vec<Flat> = union.into_iter().flat_map(flatten).collect();
        flat.add_part(Flat::either(branches)?);
    }
    Ok(flat)
}

fn take_branches(schema: &mut Object, key: &str) -> Vec<Object> {
    let Some(Value::Array(branches)) = schema.remove(key) else { return Vec::new() };
    let as_object = |branch| match branch {
        Value::Object(branch) => branch,
        _ => Object::new(),
    };
    branches.into_iter().map(as_object).collect()
}

impl Flat {
    /// Adds a schema that must hold too.
    fn add_part(&mut self, part: Self) {
        for (name, schema) in part.properties {
            match (self.properties.get_mut(&name), schema) {
                (Some(Value::Object(earlier)), Value::Object(more)) => {
                    for (key, value) in more {
                        earlier.entry(key).or_insert(value);
                    }
                }
                (_, schema) => {
                    self.properties.insert(name, schema);
                }
            }
        }
        for name in part.required {
            if !self.required.contains(&name) {
                self.required.push(name);
            }
        }
        if self.alternatives.is_empty() {
            self.alternatives = part.alternatives;
        }
    }

    /// What allows all that any of the branches does.
    fn either(branches: Vec<Self>) -> Result<Self, Unusable> {
        let mut required = branches.first().ok_or(Unusable::NotAnObject)?.required.clone();
        required.retain(|name| branches.iter().all(|branch| branch.required.contains(name)));
        let mut alternatives = Vec::new();
        let mut forms: BTreeMap<String, Vec<Value>> = BTreeMap::new();
        for mut branch in branches {
            branch.required.retain(|name| !required.contains(name));
            alternatives.push(branch.required);
            for (name, schema) in branch.properties {
                let forms = forms.entry(name).or_default();
                if !forms.contains(&schema) {
                    forms.push(schema);
                }
            }
        }
        if alternatives.iter().any(Vec::is_empty) {
            alternatives.clear();
        }
        let join = |(name, forms): (String, Vec<Value>)| match &forms[..] {
            [only] => (name, only.clone()),
            _ => (name, json!({"anyOf": forms})),
        };
        let properties = forms.into_iter().map(join).collect();
        Ok(Self { properties, required, alternatives, rest: Object::new() })
    }
}
