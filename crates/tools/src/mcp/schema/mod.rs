//! Makes a tool's schema one that every model API accepts, since an API that dislikes one tool
//! refuses the whole request.
//!
//! The result may allow more than the original did. The server checks the arguments.

mod keywords;
mod root;
mod unusable;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use self::unusable::Object;
pub(super) use self::unusable::Unusable;
use crate::{state, text};

/// The longest name of an argument that Anthropic's API accepts.
const MAX_KEY: usize = 64;

pub(super) struct Adapted {
    pub(super) schema: Value,
    /// What a union at the top said about which arguments go together, for the description.
    pub(super) choice: Option<String>,
    pub(super) own_keys: OwnKeys,
}

/// The server's names for the arguments that were renamed, by their new names.
#[derive(Clone, Default)]
pub(super) struct OwnKeys(BTreeMap<String, String>);

impl OwnKeys {
    pub(super) fn restore(&self, arguments: Object) -> Object {
        let restore = |(key, value)| (self.0.get(&key).cloned().unwrap_or(key), value);
        arguments.into_iter().map(restore).collect()
    }

    /// The name under which an argument is offered.
    fn offer(&mut self, key: &str) -> String {
        let is_accepted = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
        if (1..=MAX_KEY).contains(&key.len()) && key.chars().all(is_accepted) {
            return key.to_owned();
        }
        // The hash keeps `$top` apart from both `_top` and `@top`.
        let stem = key.replace(|c| !is_accepted(c), "_");
        let offered = format!("{stem:.55}_{}", &state::key(&[key])[..4]);
        self.0.insert(offered.clone(), key.to_owned());
        offered
    }
}

pub(super) fn adapt(declared: &Value) -> Result<Adapted, Unusable> {
    let cleaned = match declared {
        Value::Null => Object::new(),
        Value::Object(_) => keywords::clean(declared),
        _ => return Err(Unusable::NotAnObject),
    };
    let flat = root::flatten(cleaned)?;
    let mut own_keys = OwnKeys::default();
    let properties: Object =
        flat.properties.into_iter().map(|(key, schema)| (own_keys.offer(&key), schema)).collect();
    let mut offer_all =
        |keys: &[String]| -> Vec<String> { keys.iter().map(|key| own_keys.offer(key)).collect() };

    let mut schema = flat.rest;
    schema.insert("type".to_owned(), "object".into());
    schema.insert("properties".to_owned(), properties.into());
    if !flat.required.is_empty() {
        schema.insert("required".to_owned(), json!(offer_all(&flat.required)));
    }
    let schema = Value::Object(schema);
    if let Err(error) = jsonschema::draft202012::meta::validate(&schema) {
        return Err(Unusable::Invalid(text::clip(error.instance_path().as_str(), 200)));
    }
    let sets: Vec<String> =
        flat.alternatives.iter().map(|keys| format!("({})", offer_all(keys).join(", "))).collect();
    let choice = format!("Give one of these sets of arguments: {}.", sets.join(" or "));
    let choice = (!sets.is_empty()).then(|| text::clip(&choice, 1000));
    Ok(Adapted { schema, choice, own_keys })
}
