//! Derives the JSON Schema of a file that users write from the type that the file is read into.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

/// Returns a schema with no `$ref` in it, so that it can be read from top to bottom.
pub fn user_file<T: JsonSchema>() -> Value {
    settings().into_generator().into_root_schema_for::<T>().into()
}

/// Returns the same, with what every YAML file also allows: an empty section, and top-level keys
/// that start with `x-`.
pub fn yaml_file<T: JsonSchema>() -> Value {
    let settings = settings().with_transform(RecursiveTransform(allow_empty_values));
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.insert("patternProperties".to_owned(), json!({"^x-": {}}));
    schema.into()
}

fn settings() -> SchemaSettings {
    let mut settings = SchemaSettings::draft2020_12();
    settings.inline_subschemas = true;
    settings.with_transform(RecursiveTransform(tidy))
}

/// Removes the traces of Rust: a doc comment's line breaks, and formats such as `uint64`.
fn tidy(schema: &mut Schema) {
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    schema.remove("format");
}

/// Lets a section be empty, and removes a default that says only that a key may be left out.
fn allow_empty_values(schema: &mut Schema) {
    if let Some(kind) = schema.get_mut("type").filter(|kind| *kind == "object") {
        *kind = json!(["object", "null"]);
    }
    if schema.get("default").is_some_and(|default| default.is_null() || *default == json!([])) {
        schema.remove("default");
    }
}
