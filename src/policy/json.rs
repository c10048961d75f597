//! A JSON file that belongs to the user. An edit keeps its formatting and its comments.

use std::collections::BTreeSet;

use jsonc_parser::common::Ranged;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use jsonc_parser::{CollectOptions, ParseOptions, ast};
use serde_json::{Map, Value};

use crate::error::{Code, Error, Result};
use crate::limits;

const HOW_TO_MEND: &str = "mend that place; JSON has double quotes, and a comma between values";

/// What a file may hold besides JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// Nothing more, since another program reads the file too.
    Strict,
    /// Comments and trailing commas.
    WithComments,
}

impl Dialect {
    fn options(self) -> ParseOptions {
        ParseOptions {
            allow_comments: self == Self::WithComments,
            allow_trailing_commas: self == Self::WithComments,
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            allow_hexadecimal_numbers: false,
            allow_unary_plus_numbers: false,
            allow_bare_decimal_point_numbers: false,
            allow_non_finite_numbers: false,
            allow_extended_string_escapes: false,
        }
    }
}

/// The text of a file that holds one object, and that object's values in the user's order.
#[derive(Clone, Debug)]
pub struct JsonFile {
    text: String,
    values: Map<String, Value>,
    dialect: Dialect,
}

impl JsonFile {
    pub fn empty(dialect: Dialect) -> Self {
        Self { text: "{}\n".to_owned(), values: Map::new(), dialect }
    }

    /// A blank file is read as an empty object.
    pub fn parse(bytes: &[u8], dialect: Dialect) -> Result<Self> {
        if bytes.len() > limits::CONFIG_BYTES {
            let error = Code::BadConfig.because("it is over the limit of 4 MiB");
            return Err(error.hint("make it smaller"));
        }
        let text = super::text::decode(bytes).ok_or_else(|| {
            Code::BadConfig.because("it is not UTF-8 text").hint("save it as UTF-8")
        })?;
        if text.trim().is_empty() {
            return Ok(Self::empty(dialect));
        }
        let tree = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &dialect.options());
        let mut values = Map::new();
        if let Some(root) = tree.map_err(not_json)?.value {
            check_keys_and_depth(&root, 0, text)?;
            values = serde_json::from_value(root.into()).map_err(not_json)?;
        }
        Ok(Self { text: text.to_owned(), values, dialect })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn values(&self) -> &Map<String, Value> {
        &self.values
    }

    /// Returns the file as `edit` leaves it. Whatever `edit` does not touch keeps its very bytes.
    pub fn edited(&self, edit: impl FnOnce(&CstObject) -> Result<()>) -> Result<Self> {
        let root = CstRootNode::parse(&self.text, &self.dialect.options()).map_err(not_json)?;
        edit(&root.object_value_or_set())?;
        Self::parse(root.to_string().as_bytes(), self.dialect)
    }
}

/// Sets a key where it stands, or else adds it at the end.
pub fn set(object: &CstObject, key: &str, value: &Value) {
    match object.get(key) {
        Some(property) => property.set_value(to_input(value)),
        None => drop(object.append(key, to_input(value))),
    }
}

pub fn remove(object: &CstObject, key: &str) {
    if let Some(property) = object.get(key) {
        property.remove();
    }
}

/// Converts a value to the type that the editor inserts.
pub fn to_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_input).collect()),
        Value::Object(entries) => CstInputValue::Object(
            entries.iter().map(|(key, value)| (key.clone(), to_input(value))).collect(),
        ),
    }
}

/// Refuses what the parser lets through: a repeated key, of which it would silently keep the last,
/// and nesting past the limit.
fn check_keys_and_depth(value: &ast::Value, depth: usize, text: &str) -> Result<()> {
    let refuse = |why: String| Err(Code::BadConfig.because(why).hint(HOW_TO_MEND));
    if depth > limits::CONFIG_DEPTH {
        return refuse(format!("nesting is over the limit of {} levels", limits::CONFIG_DEPTH));
    }
    match value {
        ast::Value::Array(array) => {
            for element in &array.elements {
                check_keys_and_depth(element, depth + 1, text)?;
            }
        }
        ast::Value::Object(object) => {
            let mut seen = BTreeSet::new();
            for property in &object.properties {
                let key = property.name.as_str();
                if !seen.insert(key) {
                    let line = 1 + text[..property.start()].matches('\n').count();
                    return refuse(format!("the key `{key}` is repeated at line {line}"));
                }
                check_keys_and_depth(&property.value, depth + 1, text)?;
            }
        }
        _ => {}
    }
    Ok(())
}

fn not_json(cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    Code::BadConfig.because("it is not a JSON object").caused_by(cause).hint(HOW_TO_MEND)
}
