//! One type gives both the schema that a model sees and the reading of what it sends.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::{ToolError, ToolSpec};

/// The most characters of a complaint, which may quote a whole argument.
const MAX_COMPLAINT: usize = 500;

impl ToolSpec {
    /// A tool whose arguments are an `A`. The model sees the doc comments of its fields.
    pub fn of<A: JsonSchema>(name: &str, description: &str) -> Self {
        let mut settings = SchemaSettings::draft07().with_transform(RecursiveTransform(compact));
        settings.inline_subschemas = true;
        settings.meta_schema = None;
        let mut schema = settings.into_generator().into_root_schema_for::<A>();
        let object = schema.ensure_object();
        // The type's own doc comment is for programmers.
        object.remove("description");
        // Some providers refuse an object without these.
        object.entry("properties").or_insert(json!({}));
        object.entry("required").or_insert(json!([]));
        Self {
            name: name.to_owned(),
            description: description.to_owned(),
            parameters: schema.to_value(),
        }
    }
}

/// The schema of a user's type, as a tool's parameters. Unlike those of Homing's own tools it keeps
/// bounds, defaults and the formats of strings, which nothing else tells the model. `()` is no fields.
pub fn schema_of<T: JsonSchema>() -> Value {
    let mut settings = SchemaSettings::draft2020_12().with_transform(RecursiveTransform(tidy));
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    let object = schema.ensure_object();
    object.remove("description");
    if T::schema_id() == <()>::schema_id() {
        object.insert("type".to_owned(), "object".into());
    }
    object.entry("properties").or_insert(json!({}));
    object.entry("required").or_insert(json!([]));
    schema.to_value()
}

/// Reads a model's arguments. A null counts as absent, since some models fill in every key.
pub fn parse_arguments<A: DeserializeOwned>(mut arguments: Value) -> Result<A, ToolError> {
    if let Some(object) = arguments.as_object_mut() {
        object.retain(|_, value| !value.is_null());
    }
    serde_path_to_error::deserialize(arguments).map_err(|error| {
        // At the top, as for a missing field, serde's own words name the field.
        let complaint = match error.path().iter().next() {
            Some(_) => format!("`{}`: {}", error.path(), error.inner()),
            None => error.inner().to_string(),
        };
        ToolError::Model(format!("invalid arguments: {complaint:.MAX_COMPLAINT$}"))
    })
}

/// Keeps to the part of JSON Schema that every provider accepts.
fn compact(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    remove_null(schema);
    join_constants(schema);
    for key in ["title", "format", "default", "minimum"] {
        schema.remove(key);
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}

/// Removes from a user's schema what some providers refuse, such as the format `uint8`.
fn tidy(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    remove_null(schema);
    join_constants(schema);
    schema.remove("title");
    if schema.get("type").is_none_or(|name| name != "string") {
        schema.remove("format");
    }
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
}

/// An optional field is one that is not in `required`; it needs no union with null.
fn remove_null(schema: &mut Map<String, Value>) {
    if let Some(Value::Array(choices)) = schema.get_mut("anyOf") {
        choices.retain(|choice| choice["type"] != "null");
        if let [Value::Object(only)] = choices.as_mut_slice() {
            let only = std::mem::take(only);
            schema.remove("anyOf");
            for (key, value) in only {
                schema.entry(key).or_insert(value);
            }
        }
    }
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        types.retain(|name| name != "null");
        if let [only] = types.as_mut_slice() {
            let only = only.take();
            schema.insert("type".to_owned(), only);
        }
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
}

/// An enum whose variants have doc comments comes as a choice between constants.
fn join_constants(schema: &mut Map<String, Value>) {
    let Some(Value::Array(choices)) = schema.get("oneOf") else { return };
    let constant = |choice: &Value| choice.get("const").filter(|it| it.is_string()).cloned();
    let Some(constants) = choices.iter().map(constant).collect::<Option<Vec<_>>>() else { return };
    schema.remove("oneOf");
    schema.insert("type".to_owned(), "string".into());
    schema.insert("enum".to_owned(), constants.into());
}
