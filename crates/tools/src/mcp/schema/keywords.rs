//! Writes references out, and turns older drafts' keywords and common slips into draft 2020-12.

use serde_json::{Value, json};

use super::unusable::Object;

/// References can multiply a schema without end, so none is followed past this size or depth.
const MAX_BYTES: usize = 128 << 10;
const MAX_DEPTH: usize = 32;

const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];
/// What only served references, or names the draft.
const DROPPED: [&str; 8] =
    ["$anchor", "$defs", "$dynamicRef", "$id", "$ref", "$schema", "additionalItems", "definitions"];
const HOLD_A_SCHEMA: [&str; 10] = [
    "additionalProperties",
    "contains",
    "else",
    "if",
    "items",
    "not",
    "propertyNames",
    "then",
    "unevaluatedItems",
    "unevaluatedProperties",
];
const HOLD_A_LIST: [&str; 5] = ["allOf", "anyOf", "items", "oneOf", "prefixItems"];
const HOLD_A_MAP: [&str; 3] = ["dependentSchemas", "patternProperties", "properties"];

pub(super) fn clean(root: &Value) -> Object {
    let mut cleaner = Cleaner { root, following: vec!["#"], bytes: 0 };
    match root {
        Value::Object(schema) => cleaner.object(schema, 0),
        _ => Object::new(),
    }
}

struct Cleaner<'a> {
    root: &'a Value,
    /// The references that are being written out, from the outermost in.
    following: Vec<&'a str>,
    /// The size of all that references have brought in.
    bytes: usize,
}

impl<'a> Cleaner<'a> {
    fn schema(&mut self, schema: &'a Value, depth: usize) -> Value {
        match schema {
            Value::Object(schema) => self.object(schema, depth).into(),
            // A type's name where its schema should be.
            Value::String(name) if TYPES.contains(&name.as_str()) => {
                let mut schema = Object::from_iter([("type".to_owned(), schema.clone())]);
                mend_items(&mut schema);
                schema.into()
            }
            other => other.clone(),
        }
    }

    fn object(&mut self, schema: &'a Object, depth: usize) -> Object {
        let mut cleaned = match schema.get("$ref").and_then(Value::as_str) {
            Some(reference) => self.follow(reference, depth),
            None => Object::new(),
        };
        for (key, value) in schema {
            let is_unset = value.is_null() && !matches!(key.as_str(), "const" | "default");
            if !is_unset && !DROPPED.contains(&key.as_str()) {
                let value = self.keyword(key, value, depth + 1);
                add(&mut cleaned, key, value);
            }
        }
        mend_required(&mut cleaned, schema);
        mend_bounds(&mut cleaned);
        mend_type(&mut cleaned);
        mend_items(&mut cleaned);
        cleaned
    }

    fn keyword(&mut self, key: &str, value: &'a Value, depth: usize) -> Value {
        match value {
            Value::Array(list) if HOLD_A_LIST.contains(&key) => {
                list.iter().map(|schema| self.schema(schema, depth)).collect()
            }
            Value::Object(map) if HOLD_A_MAP.contains(&key) => {
                let clean =
                    |(name, schema): (&String, _)| (name.clone(), self.schema(schema, depth));
                Value::Object(map.iter().map(clean).collect())
            }
            // PHP writes an empty map as an empty list.
            Value::Array(list) if list.is_empty() && HOLD_A_MAP.contains(&key) => json!({}),
            _ if HOLD_A_SCHEMA.contains(&key) => self.schema(value, depth),
            _ => value.clone(),
        }
    }

    /// What a reference stands for. One that leads nowhere allows anything, and one that cannot be
    /// written out allows anything of its type.
    fn follow(&mut self, reference: &'a str, depth: usize) -> Object {
        let target = reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer));
        let Some(target @ Value::Object(schema)) = target else { return Object::new() };
        if self.following.contains(&reference) || depth > MAX_DEPTH || self.bytes > MAX_BYTES {
            let mut outline = Object::new();
            outline.extend(schema.get("type").map(|kind| ("type".to_owned(), kind.clone())));
            return outline;
        }
        self.bytes += target.to_string().len();
        self.following.push(reference);
        let cleaned = self.object(schema, depth + 1);
        self.following.pop();
        cleaned
    }
}

/// Adds a keyword that stands beside a reference to what the reference gave.
fn add(schema: &mut Object, key: &str, value: Value) {
    match (key, schema.get_mut(key), value) {
        ("properties", Some(Value::Object(earlier)), Value::Object(more)) => earlier.extend(more),
        ("required", Some(Value::Array(earlier)), Value::Array(more)) => earlier.extend(more),
        (_, _, value) => {
            schema.insert(key.to_owned(), value);
        }
    }
}

/// Draft 3 says `required: true` in the property itself.
fn mend_required(schema: &mut Object, declared: &Object) {
    let mut names = match schema.remove("required") {
        Some(Value::Array(names)) => names,
        _ => Vec::new(),
    };
    if let Some(Value::Object(properties)) = declared.get("properties") {
        let marked = properties.iter().filter(|(_, property)| property["required"] == true);
        names.extend(marked.map(|(name, _)| json!(name)));
    }
    let mut seen = std::collections::HashSet::new();
    names.retain(|name| name.as_str().is_some_and(|name| seen.insert(name.to_owned())));
    if !names.is_empty() {
        schema.insert("required".to_owned(), names.into());
    }
}

/// Draft 4 says `minimum: 0, exclusiveMinimum: true`.
fn mend_bounds(schema: &mut Object) {
    for (exclusive, inclusive) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")]
    {
        let Some(is_exclusive) = schema.get(exclusive).and_then(Value::as_bool) else { continue };
        schema.remove(exclusive);
        if is_exclusive && let Some(bound) = schema.remove(inclusive) {
            schema.insert(exclusive.to_owned(), bound);
        }
    }
}

/// Drops a type that does not exist, such as `any`, and adds one that the other keywords imply.
fn mend_type(schema: &mut Object) {
    let is_known = |name: &Value| name.as_str().is_some_and(|name| TYPES.contains(&name));
    match schema.get("type") {
        Some(Value::Array(names)) if !names.is_empty() && names.iter().all(is_known) => return,
        Some(name) if is_known(name) => return,
        _ => schema.remove("type"),
    };
    let values = schema.get("enum").and_then(Value::as_array);
    let implied = if schema.contains_key("properties") {
        "object"
    } else if schema.contains_key("items") {
        "array"
    } else if values.is_some_and(|values| values.iter().all(Value::is_string)) {
        "string"
    } else {
        return;
    };
    schema.insert("type".to_owned(), implied.into());
}

/// OpenAI's API wants `items` in every array, and as one schema.
fn mend_items(schema: &mut Object) {
    let is_array = match schema.get("type") {
        Some(Value::Array(names)) => names.iter().any(|name| name == "array"),
        name => name.is_some_and(|name| name == "array"),
    };
    let items = match schema.remove("items") {
        Some(Value::Object(items)) => Value::Object(items),
        // Before 2020-12, this is how a tuple was written.
        Some(Value::Array(tuple)) if !tuple.is_empty() => {
            schema.insert("prefixItems".to_owned(), tuple.into());
            json!({})
        }
        _ if is_array => json!({}),
        _ => return,
    };
    schema.insert("items".to_owned(), items);
}
