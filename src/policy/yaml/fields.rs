//! The types for values that must remember where they stood, and for forms that serde lacks.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize, Serializer};

use super::{Mistakes, Spot};

/// One value and its place. A mistake in the value is reported when the value is asked for, so one
/// that is overridden does no harm.
#[derive(Clone, Debug)]
pub struct Field<T> {
    pub spot: Spot,
    /// True if the file gives a value here, even a blank or a bad one.
    pub is_written: bool,
    is_folded: bool,
    /// The error is the message of a mistake.
    value: Result<Option<T>, String>,
}

impl<T> Default for Field<T> {
    fn default() -> Self {
        Self { spot: Spot::START, is_written: false, is_folded: false, value: Ok(None) }
    }
}

impl<T> Field<T> {
    /// Makes the default of a key, for the `Default` of its section.
    pub fn of(value: impl Into<T>) -> Self {
        Self { value: Ok(Some(value.into())), ..Self::default() }
    }

    /// Makes a value that stood at this place, in a form that the reader does not know.
    pub fn at(spot: Spot, value: T) -> Self {
        Self { spot, is_written: true, is_folded: false, value: Ok(Some(value)) }
    }

    /// Returns the value without reporting a mistake in it.
    pub fn peek(&self) -> Option<&T> {
        self.value.as_ref().ok()?.as_ref()
    }

    /// Returns None if the value is absent, blank, or has a mistake.
    pub fn get(&self, mistakes: &mut Mistakes) -> Option<&T> {
        match &self.value {
            Ok(value) => value.as_ref(),
            Err(message) => {
                mistakes.add_message(self.spot, message.clone());
                None
            }
        }
    }

    /// Returns `fallback` if the file gives no value here.
    pub fn or<'a>(&'a self, fallback: &'a Self) -> &'a Self {
        if self.is_written { self } else { fallback }
    }

    pub fn is_blank(&self) -> bool {
        matches!(self.value, Ok(None))
    }
}

impl Field<String> {
    pub fn text(&self, mistakes: &mut Mistakes) -> Option<&str> {
        self.get(mistakes).map(String::as_str)
    }

    /// Parses the text. The parser's error must say how to write it instead.
    pub fn parse<T: FromStr<Err = String>>(&self, mistakes: &mut Mistakes) -> Option<T> {
        let text = self.text(mistakes)?;
        if self.is_folded {
            let fix = "start each item with `- `, and line up their dashes";
            mistakes.add(self.spot, format!("several lines run together as `{text}`"), fix);
            return None;
        }
        match text.parse() {
            Ok(value) => Some(value),
            Err(fix) => {
                mistakes.add(self.spot, format!("`{text}` cannot be used here"), fix);
                None
            }
        }
    }
}

/// A list, or one value that stands for a list of one.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Placed<Vec<Field<T>>>")]
pub struct List<T = String> {
    pub spot: Spot,
    /// True if the file gives a list here, even an empty one.
    pub is_written: bool,
    items: Vec<Field<T>>,
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self { spot: Spot::START, is_written: false, items: Vec::new() }
    }
}

impl<T> List<T> {
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// Adds an item that stood at this place, in a form that the reader does not know.
    pub fn push(&mut self, spot: Spot, item: T) {
        self.spot = spot;
        self.is_written = true;
        self.items.push(Field::at(spot, item));
    }

    /// Returns the items, and reports each one that is blank.
    pub fn items(&self, mistakes: &mut Mistakes) -> &[Field<T>] {
        for item in self.items.iter().filter(|item| item.is_blank()) {
            let fix = "remove it, or put quotes around a value that starts with # or &";
            mistakes.add(item.spot, "this item is empty", fix);
        }
        &self.items
    }

    /// Returns `fallback` if the file gives no list here.
    pub fn or<'a>(&'a self, fallback: &'a Self) -> &'a Self {
        if self.is_written { self } else { fallback }
    }
}

impl List<String> {
    /// Makes the default of a key, for the `Default` of its section.
    pub fn of(texts: &[&str]) -> Self {
        Self { items: texts.iter().map(|text| Field::of(*text)).collect(), ..Self::default() }
    }

    pub fn texts(&self, mistakes: &mut Mistakes) -> Vec<String> {
        self.items(mistakes).iter().filter_map(|item| item.get(mistakes).cloned()).collect()
    }

    pub fn parse<T: FromStr<Err = String>>(&self, mistakes: &mut Mistakes) -> Vec<T> {
        self.items(mistakes).iter().filter_map(|item| item.parse(mistakes)).collect()
    }
}

/// A map whose keys are names that the user chose.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Placed<EntryList<T>>")]
pub struct Named<T> {
    pub spot: Spot,
    /// True if the file gives a map here, even an empty one.
    pub is_written: bool,
    /// The entries are in the file's order.
    pub entries: Vec<Entry<T>>,
}

#[derive(Clone, Debug)]
pub struct Entry<T> {
    pub name: String,
    /// The name stood here.
    pub spot: Spot,
    pub value: T,
}

impl<T> Default for Named<T> {
    fn default() -> Self {
        Self { spot: Spot::START, is_written: false, entries: Vec::new() }
    }
}

/// A value that may be written as a map or in another form.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(untagged, description = "")]
pub enum MapOr<M, O> {
    Map(M),
    Other(O),
}

impl<M, O: Default> Default for MapOr<M, O> {
    fn default() -> Self {
        Self::Other(O::default())
    }
}

/// Text that keeps the spaces and line ends around it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Verbatim(pub String);

/// A whole number within a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Whole<const MIN: u32, const MAX: u32 = { u32::MAX }>(pub u32);

impl<const MIN: u32, const MAX: u32> TryFrom<String> for Whole<MIN, MAX> {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.parse() {
            Ok(number) if (MIN..=MAX).contains(&number) => Ok(Self(number)),
            _ if MAX == u32::MAX => Err(format!("write a whole number, from {MIN}")),
            _ => Err(format!("write a whole number from {MIN} to {MAX}")),
        }
    }
}

/// The reader serves this tuple for any value: its line, its column, whether it is folded, and the value.
type Placed<T> = (usize, usize, bool, T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Field<T> {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        reader.deserialize_tuple(4, FieldVisitor(PhantomData))
    }
}

struct FieldVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for FieldVisitor<T> {
    type Value = Field<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value and its place")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut placed: A) -> Result<Field<T>, A::Error> {
        let line = placed.next_element()?.unwrap_or_default();
        let column = placed.next_element()?.unwrap_or_default();
        let is_folded = placed.next_element()?.unwrap_or_default();
        let value = placed.next_element().map(Option::flatten).map_err(|error| error.to_string());
        Ok(Field { spot: Spot { line, column }, is_written: true, is_folded, value })
    }
}

impl<T> From<Placed<Vec<Field<T>>>> for List<T> {
    fn from((line, column, _, items): Placed<Vec<Field<T>>>) -> Self {
        Self { spot: Spot { line, column }, is_written: true, items }
    }
}

impl<T> From<Placed<EntryList<T>>> for Named<T> {
    fn from((line, column, _, EntryList(entries)): Placed<EntryList<T>>) -> Self {
        Self { spot: Spot { line, column }, is_written: true, entries }
    }
}

/// The entries of a map. An empty list is the visitor that collects them.
struct EntryList<T>(Vec<Entry<T>>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for EntryList<T> {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        reader.deserialize_map(Self(Vec::new()))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for EntryList<T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = map.next_entry::<Placed<Verbatim>, T>()? {
            let (line, column, _, Verbatim(name)) = key;
            self.0.push(Entry { name, spot: Spot { line, column }, value });
        }
        Ok(self)
    }
}

// A schema shows a key's default by serializing it.

impl<T: Serialize> Serialize for Field<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.value.as_ref().ok().serialize(serializer)
    }
}

impl<T: Serialize> Serialize for List<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.items.serialize(serializer)
    }
}

impl<T: JsonSchema> JsonSchema for Field<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("Field_of_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<Option<T>>()
    }
}

impl<T: JsonSchema> JsonSchema for List<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("List_of_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut item = generator.subschema_for::<T>();
        if item.get("type").is_some_and(|kind| kind == "string") {
            item.insert("minLength".to_owned(), 1.into());
        }
        json_schema!({"type": ["array", "string", "null"], "items": item})
    }
}

impl<T: JsonSchema> JsonSchema for Named<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("Named_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object", "additionalProperties": generator.subschema_for::<T>()})
    }
}

impl<const MIN: u32, const MAX: u32> JsonSchema for Whole<MIN, MAX> {
    fn schema_name() -> Cow<'static, str> {
        format!("Whole_from_{MIN}_to_{MAX}").into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "integer", "minimum": MIN, "maximum": MAX})
    }
}
