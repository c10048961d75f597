//! Reads a YAML or JSON file into serde types, and collects all of its mistakes with their lines.
//!
//! serde-saphyr parses the file into a `tree`, and deals with anchors, merge keys and limits. It could
//! fill the types directly, but serde stops at the first error, and users are promised every mistake
//! at once. So `reader` fills the types from the tree, and notes each mistake and carries on.
//!
//! A file is described by structs that derive `Deserialize` and `JsonSchema`, with `#[serde(default)]`.
//! A plain field that is empty or has a mistake takes its default. A [`Field`], a [`List`] or a
//! [`Named`] also remembers where it stood, for the checks that compare one value with another.

mod fields;
mod mistakes;
mod reader;
#[cfg(test)]
mod tests;
mod tree;
pub mod write;

use serde::de::DeserializeOwned;

pub use fields::{Entry, Field, List, MapOr, Named, Verbatim, Whole};
pub use mistakes::{Mistake, Mistakes, Spot};
pub use reader::{Key, KeyRule};

/// Returns None if the file is not YAML at all.
pub fn read<T: DeserializeOwned + Default>(bytes: &[u8], mistakes: &mut Mistakes) -> Option<T> {
    read_with(bytes, |_| None, mistakes)
}

/// Reads as [`read`] does, and asks `rule` about each key of each section.
pub fn read_with<T: DeserializeOwned + Default>(
    bytes: &[u8],
    rule: KeyRule,
    mistakes: &mut Mistakes,
) -> Option<T> {
    let root = tree::parse(bytes, mistakes)?;
    Some(reader::read(&root, rule, mistakes))
}
