//! A serde `Deserializer` over the tree that carries on after a mistake.
//!
//! An unknown key, or a section that is not a map, is noted and passed over. A bad value is an error.
//! A [`Field`](super::Field) catches that error. Otherwise the value is noted and rejected, and the
//! file is read again without it, so a struct that a file can repeat should hold only `Field`s.

use std::cell::RefCell;
use std::fmt;

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{
    self, DeserializeOwned, DeserializeSeed, IntoDeserializer, MapAccess, SeqAccess, Visitor,
};

use super::Mistakes;
use super::tree::{NO_BREAK_SPACE, Node, Value};
use crate::policy::spelling;

/// A key of a section, as it was written.
pub struct Key<'a> {
    pub name: &'a str,
    pub has_value: bool,
}

/// A file's own rule for its keys. It returns what is wrong with a key and the fix, if anything is.
pub type KeyRule = fn(&Key) -> Option<(String, &'static str)>;

pub(super) fn read<T>(root: &Node, rule: KeyRule, mistakes: &mut Mistakes) -> T
where
    T: DeserializeOwned + Default,
{
    let file = File { root, rule, mistakes: RefCell::new(mistakes) };
    let reader = Reader { node: root, file: &file };
    loop {
        match T::deserialize(reader) {
            Ok(read) => return read,
            Err(Error::ReadAgain) => {}
            Err(error) => {
                reader.reject(error);
                return T::default();
            }
        }
    }
}

#[derive(Debug)]
enum Error {
    /// The value is blank, which counts as leaving it out.
    Blank,
    /// The value cannot be used. The text is a whole mistake: what is wrong, and the fix.
    Mistake(String),
    /// A type refused the value. The text says only how to write it instead.
    Refused(String),
    /// A value was rejected, so reading must start again.
    ReadAgain,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mistake(text) | Self::Refused(text) => f.write_str(text),
            Self::Blank | Self::ReadAgain => f.write_str("this value is empty; give it one"),
        }
    }
}

impl std::error::Error for Error {}

impl de::Error for Error {
    fn custom<T: fmt::Display>(fix: T) -> Self {
        Self::Refused(fix.to_string())
    }

    fn unknown_variant(word: &str, choices: &'static [&'static str]) -> Self {
        Self::Mistake(format!("`{word}` is not a choice here; write {}", choices.join(" or ")))
    }
}

struct File<'a, 'm> {
    root: &'a Node,
    rule: KeyRule,
    mistakes: RefCell<&'m mut Mistakes>,
}

#[derive(Clone, Copy)]
struct Reader<'a, 'm> {
    node: &'a Node,
    file: &'a File<'a, 'm>,
}

impl<'a> Reader<'a, '_> {
    fn at(self, node: &'a Node) -> Self {
        Self { node, ..self }
    }

    fn note(self, what: impl fmt::Display, fix: impl fmt::Display) {
        self.file.mistakes.borrow_mut().add(self.node.spot, what, fix);
    }

    /// Makes a whole mistake of a type's refusal of this value.
    fn complete(self, error: Error) -> Error {
        let Error::Refused(fix) = error else { return error };
        let text = self.node.text().unwrap_or_default().trim();
        Error::Mistake(format!("`{text}` cannot be used here; {fix}"))
    }

    /// Notes the error, unless a value inside this one caused it, and rejects this value.
    fn reject(self, error: Error) -> Error {
        match self.complete(error) {
            Error::ReadAgain => return Error::ReadAgain,
            Error::Blank => {}
            mistake => {
                self.file.mistakes.borrow_mut().add_message(self.node.spot, mistake.to_string());
            }
        }
        self.node.is_rejected.set(true);
        Error::ReadAgain
    }

    fn is_blank(self) -> bool {
        matches!(self.node.value, Value::Null)
            || self.node.text().is_some_and(|text| text.trim().is_empty())
    }

    fn trimmed_text(self) -> Result<&'a str, Error> {
        if self.is_blank() {
            return Err(Error::Blank);
        }
        self.node.text().map(str::trim).ok_or_else(expected_one_value)
    }

    fn entries(self) -> &'a [(Node, Node)] {
        match &self.node.value {
            Value::Map(entries) => return entries,
            Value::Null => {}
            Value::Text(text) if text.contains('\u{a0}') => {
                self.note("expected `key: value` lines here", NO_BREAK_SPACE);
            }
            _ => self
                .note("expected `key: value` lines here", "indent them under the key, with no `-`"),
        }
        &[]
    }

    /// Notes what is wrong with one key of this section, and returns whether to read its value.
    fn check_key(self, key: &'a Node, value: &Node, known: &[&str]) -> bool {
        let name = key.text().unwrap_or_default();
        // Such keys are the usual home for anchors.
        if name.starts_with("x-") && std::ptr::eq(self.node, self.file.root) {
            return false;
        }
        let is_known = known.contains(&name);
        let has_value = !matches!(value.value, Value::Null);
        if let Some((what, fix)) = (self.file.rule)(&Key { name, has_value }) {
            self.at(key).note(what, fix);
        } else if !is_known {
            let fix = match spelling::likely_meant(name, known.iter().copied()) {
                Some(meant) => format!("write `{meant}`"),
                None => format!("check its indentation; the keys here are {}", known.join(", ")),
            };
            self.at(key).note(format!("unknown key `{name}`"), fix);
        }
        is_known && has_value
    }
}

fn expected_one_value() -> Error {
    let fix = "write it as plain text, in quotes if it has `:` or brackets";
    Error::Mistake(format!("expected one value here; {fix}"))
}

type Name = &'static str;

impl<'de> de::Deserializer<'de> for Reader<'_, '_> {
    type Error = Error;

    // Numbers arrive as text too, since each type of number here parses itself.
    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        tuple_struct identifier
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_str(self.trimmed_text()?)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let word = self.trimmed_text()?;
        match word.to_lowercase().as_str() {
            "true" | "yes" => visitor.visit_bool(true),
            "false" | "no" => visitor.visit_bool(false),
            _ => Err(de::Error::unknown_variant(word, &["true", "false"])),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.is_blank() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    /// The only newtype is [`Verbatim`](super::Verbatim), whose text is not trimmed.
    fn deserialize_newtype_struct<V>(self, _: Name, visitor: V) -> Result<V::Value, Error>
    where
        V: Visitor<'de>,
    {
        let text = self.node.text().ok_or_else(expected_one_value)?;
        visitor.visit_newtype_struct(text.into_deserializer())
    }

    /// A single value stands for a list of one.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let items = match &self.node.value {
            Value::List(items) => items,
            _ => std::slice::from_ref(self.node),
        };
        visitor.visit_seq(SeqDeserializer::new(items.iter().map(|item| self.at(item))))
    }

    /// A tuple is how the types in `fields` ask for a value together with its place.
    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(PlaceThenValue { reader: self, served: 0 })
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(Entries::new(self, self.entries().iter().collect()))
    }

    fn deserialize_struct<V>(self, _: Name, keys: &[Name], visitor: V) -> Result<V::Value, Error>
    where
        V: Visitor<'de>,
    {
        let wanted = self.entries().iter().filter(|(key, value)| self.check_key(key, value, keys));
        visitor.visit_map(Entries::new(self, wanted.collect()))
    }

    /// An enum is one of a few words, except for [`MapOr`](super::MapOr), which goes by the value's form.
    fn deserialize_enum<V>(self, name: Name, _: &[Name], visitor: V) -> Result<V::Value, Error>
    where
        V: Visitor<'de>,
    {
        if name != "MapOr" {
            return visitor.visit_enum(self.trimmed_text()?.into_deserializer());
        }
        let variant = if matches!(self.node.value, Value::Map(_)) { "Map" } else { "Other" };
        let chosen = MapDeserializer::new([(variant, self)].into_iter());
        visitor.visit_enum(MapAccessDeserializer::new(chosen))
    }
}

impl IntoDeserializer<'_, Error> for Reader<'_, '_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// Serves a value's line, its column, whether it is folded, and then the value.
struct PlaceThenValue<'a, 'm> {
    reader: Reader<'a, 'm>,
    served: usize,
}

impl<'de> SeqAccess<'de> for PlaceThenValue<'_, '_> {
    type Error = Error;

    fn next_element_seed<S>(&mut self, seed: S) -> Result<Option<S::Value>, Error>
    where
        S: DeserializeSeed<'de>,
    {
        let node = self.reader.node;
        self.served += 1;
        let element = match self.served {
            1 => seed.deserialize(node.spot.line.into_deserializer()),
            2 => seed.deserialize(node.spot.column.into_deserializer()),
            3 => seed.deserialize(node.is_folded.into_deserializer()),
            _ => seed.deserialize(self.reader).map_err(|error| self.reader.complete(error)),
        };
        element.map(Some)
    }
}

/// Serves the entries of a map, except those whose value was rejected.
struct Entries<'a, 'm> {
    /// The reader stands at the value of the key that was served last.
    reader: Reader<'a, 'm>,
    left: std::vec::IntoIter<&'a (Node, Node)>,
}

impl<'a, 'm> Entries<'a, 'm> {
    fn new(reader: Reader<'a, 'm>, entries: Vec<&'a (Node, Node)>) -> Self {
        Self { reader, left: entries.into_iter() }
    }
}

impl<'de> MapAccess<'de> for Entries<'_, '_> {
    type Error = Error;

    fn next_key_seed<S>(&mut self, seed: S) -> Result<Option<S::Value>, Error>
    where
        S: DeserializeSeed<'de>,
    {
        let Some((key, value)) = self.left.find(|(_, value)| !value.is_rejected.get()) else {
            return Ok(None);
        };
        self.reader = self.reader.at(value);
        seed.deserialize(self.reader.at(key)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self.reader).map_err(|error| self.reader.reject(error))
    }
}
