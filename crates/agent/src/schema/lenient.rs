//! Reading a model's value by its schema, where the value does not fit and has only one meaning.
//!
//! Servers that parse calls out of text send every value as a string, and some models fill in every
//! optional field. A value that the schema accepts is never changed.

use serde_json::{Map, Value};

/// The keywords by which a schema can refuse a blank value. None of them holds another schema.
const REFUSE_BLANKS: [&str; 11] = [
    "type",
    "enum",
    "const",
    "minLength",
    "pattern",
    "format",
    "minimum",
    "exclusiveMinimum",
    "minItems",
    "minProperties",
    "required",
];

/// Up to this size, a float holds a whole number exactly.
const MAX_EXACT: f64 = (1_u64 << 53) as f64;

/// A string can hold JSON that holds a string, so the parser's own limit does not bound the depth.
const MAX_DEPTH: usize = 64;

/// Decodes strings that stand for other types, and removes optional fields that are blank where
/// `schema` refuses that. What has no clear reading stays, for the check that names the field.
pub(crate) fn normalize(schema: &Value, value: &mut Value) {
    Reader { root: schema }.read(schema, value, 0);
}

/// Whether this is what a model writes in a field for which it has nothing to say.
pub(crate) fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(_) => false,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}

pub(crate) fn is_required(schema: &Value, field: &str) -> bool {
    schema["required"].as_array().is_some_and(|names| names.iter().any(|name| name == field))
}

struct Reader<'a> {
    /// What a `$ref` points into.
    root: &'a Value,
}

impl<'a> Reader<'a> {
    fn read(&self, schema: &'a Value, value: &mut Value, depth: usize) {
        if depth > MAX_DEPTH {
            return;
        }
        let choices = self.choices(schema);
        let fits = |value: &Value| choices.iter().any(|choice| has_type(choice, value));
        if !fits(value)
            && let Some(decoded) = decode(value).filter(fits)
        {
            *value = decoded;
        }
        let fitting: Vec<_> = choices.iter().filter(|choice| has_type(choice, value)).collect();
        // Two shapes of object could each read a field in its own way.
        let [&shape] = fitting[..] else { return };
        match value {
            Value::Object(fields) => self.read_fields(shape, fields, depth + 1),
            // With `prefixItems`, `items` describes only the rest.
            Value::Array(items) if shape.get("prefixItems").is_none() => {
                for item in items {
                    self.read(&shape["items"], item, depth + 1);
                }
            }
            _ => {}
        }
    }

    fn read_fields(&self, shape: &'a Value, fields: &mut Map<String, Value>, depth: usize) {
        fields.retain(|name, value| {
            let Some(schema) = shape["properties"].get(name) else {
                if shape.get("patternProperties").is_none() {
                    self.read(&shape["additionalProperties"], value, depth);
                }
                return true;
            };
            self.read(schema, value, depth);
            is_required(shape, name) || !self.stands_for_absent(schema, value)
        });
    }

    fn stands_for_absent(&self, schema: &'a Value, value: &Value) -> bool {
        if is_blank(value) {
            return !self.choices(schema).iter().any(|choice| accepts_blank(choice, value));
        }
        decode(value) == Some(Value::Null)
            && !self.choices(schema).iter().any(|choice| has_type(choice, value))
    }

    /// The schemas of which a value must fit one, with references and unions followed.
    fn choices(&self, schema: &'a Value) -> Vec<&'a Value> {
        let mut choices = Vec::new();
        let mut followed = Vec::new();
        let mut pending = vec![schema];
        while let Some(schema) = pending.pop() {
            let union = schema["anyOf"].as_array().or(schema["oneOf"].as_array());
            let pointer = schema["$ref"].as_str().and_then(|it| it.strip_prefix('#'));
            if schema.get("type").is_some() {
                choices.push(schema);
            } else if let Some(target) = pointer.and_then(|it| self.root.pointer(it)) {
                // A schema may refer to itself.
                if !followed.contains(&pointer) {
                    followed.push(pointer);
                    pending.push(target);
                }
            } else if let Some(union) = union {
                pending.extend(union);
            } else if let Some([only]) = schema["allOf"].as_array().map(Vec::as_slice) {
                pending.push(only);
            } else {
                choices.push(schema);
            }
        }
        choices
    }
}

/// Whether `value` is of a type that `schema` takes. One that names no type takes any.
fn has_type(schema: &Value, value: &Value) -> bool {
    let is_named = |name: &Value| match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(number) => name == "number" || name == "integer" && !number.is_f64(),
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    };
    let is_alike = |other: &Value| std::mem::discriminant(other) == std::mem::discriminant(value);
    match (&schema["type"], &schema["enum"]) {
        _ if is_nullable(schema, value) => true,
        (Value::Array(names), _) => names.iter().any(is_named),
        (name @ Value::String(_), _) => is_named(name),
        (_, Value::Array(values)) => values.iter().any(is_alike),
        _ => schema.get("const").is_none_or(is_alike),
    }
}

/// OpenAPI's way to allow null, which MCP servers that are made from one pass on.
fn is_nullable(schema: &Value, value: &Value) -> bool {
    value.is_null() && schema["nullable"] == true
}

fn accepts_blank(schema: &Value, blank: &Value) -> bool {
    let keyword = |name: &str| Some((name.to_owned(), schema.get(name)?.clone()));
    let own = Value::Object(REFUSE_BLANKS.into_iter().filter_map(keyword).collect());
    match jsonschema::options().offline().should_validate_formats(true).build(&own) {
        Ok(validator) => is_nullable(schema, blank) || validator.is_valid(blank),
        // Nothing is known against the value.
        Err(_) => true,
    }
}

/// The value of another type that this one spells.
fn decode(value: &Value) -> Option<Value> {
    let decoded = match value {
        Value::Number(_) => value.clone(),
        Value::String(text) => match text.trim() {
            // Chat templates are rendered by Python, and models learn its spelling.
            "True" => Value::Bool(true),
            "False" => Value::Bool(false),
            "None" => Value::Null,
            text => serde_json::from_str(text).ok().filter(|it: &Value| !it.is_string())?,
        },
        _ => return None,
    };
    match decoded.as_f64().filter(|_| decoded.is_f64()) {
        Some(float) if float.fract() == 0.0 && float.abs() < MAX_EXACT => {
            Some(Value::from(float as i64))
        }
        _ => Some(decoded),
    }
}
