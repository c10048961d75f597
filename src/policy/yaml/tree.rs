//! Parses a file with serde-saphyr into a tree whose values know where they stood.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;

use serde::Deserialize;
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::options::{DuplicateKeyPolicy, NonFiniteFloatPolicy};
use serde_saphyr::{Error, Location, MessageFormatter, Spanned, Tagged, UserMessageFormatter};

use super::{Mistakes, Spot};
use crate::limits;
use crate::policy::text;

const TAG: &str = "`!` starts a YAML tag";
pub(super) const NO_BREAK_SPACE: &str = "a no-break space stands here; type a plain one";
const QUOTE_STAR: &str = "put quotes around a pattern that starts with *, as in \"**/x\"";
const QUOTE_BANG: &str = "put quotes around a command; a pattern cannot start with `!`: list what to leave out under `deny`";

#[derive(Debug, Default, Deserialize)]
#[serde(from = "Spanned<Tagged<Value>>")]
pub(super) struct Node {
    pub spot: Spot,
    pub value: Value,
    /// True for unquoted text that YAML joined from several lines.
    pub is_folded: bool,
    /// The reader sets this on a value with a mistake, and passes the value over from then on.
    pub is_rejected: Cell<bool>,
    has_tag: bool,
    /// These bytes of the file spell the value.
    span: Range<usize>,
}

#[derive(Debug, Default)]
pub(super) enum Value {
    #[default]
    Null,
    Text(String),
    /// The parser took this for a number or a boolean. [`Node::finish`] turns it back into text, since
    /// `007` and `no` may as well be names.
    Inferred,
    List(Vec<Node>),
    /// Each entry is a key and its value, in the file's order.
    Map(Vec<(Node, Node)>),
}

/// Returns None if the file is not YAML at all.
pub(super) fn parse(bytes: &[u8], mistakes: &mut Mistakes) -> Option<Node> {
    if bytes.len() > limits::CONFIG_BYTES {
        mistakes.add(Spot::START, "the file is over the limit of 4 MiB", "make it smaller");
        return None;
    }
    let Some(source) = text::decode(bytes) else {
        mistakes.add(Spot::START, "the file is not UTF-8 text", "save it as UTF-8");
        return None;
    };
    let mut documents = match serde_saphyr::from_multiple_with_options::<Node>(source, options()) {
        Ok(documents) => documents,
        Err(error) => {
            explain(&error, source, mistakes);
            return None;
        }
    };
    if let Some(second) = documents.get(1) {
        mistakes.add(second.spot, "a second document starts here", "remove the `---` line");
        return None;
    }
    let mut root = documents.pop().unwrap_or_default();
    root.finish(source, mistakes);
    Some(root)
}

/// The file's size bounds all but its depth and what its aliases expand to. The crate's own limit on
/// the latter, a million, is kept.
fn options() -> serde_saphyr::Options {
    serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: limits::CONFIG_DEPTH,
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_aliases: usize::MAX,
            max_anchors: usize::MAX,
            max_merge_keys: usize::MAX,
            enforce_alias_anchor_ratio: false,
        },
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        with_snippet: false,
    }
}

/// Reports an error of the parser's, with the likeliest fix.
fn explain(error: &Error, source: &str, mistakes: &mut Mistakes) {
    let spot = error.location().map_or(Spot::START, Spot::from);
    match error.original_error() {
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => {
            mistakes.add(spot, "nesting is over the limit of 64 levels", "flatten it");
        }
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => {
            mistakes.add(
                spot,
                "aliases expand to over a million values, or 64 MiB",
                "write them out",
            );
        }
        Error::UnknownAnchor { .. } => mistakes.add(spot, "`*` starts a YAML alias", QUOTE_STAR),
        Error::RecursiveReferencesRequireWeakTypes { .. } => {
            mistakes.add(spot, "this alias refers to itself", "write the value out");
        }
        Error::TaggedScalarCannotDeserializeIntoString { .. } => {
            mistakes.add(spot, TAG, QUOTE_BANG)
        }
        other => {
            let what = UserMessageFormatter.format_message(other);
            let line = source.lines().nth(spot.line.saturating_sub(1)).unwrap_or_default();
            mistakes.add(spot, &what, syntax_fix(line, &what));
        }
    }
}

fn syntax_fix(line: &str, complaint: &str) -> &'static str {
    let value_starts_with = |first: char| {
        ["- ", ": ", "[", ", "].iter().any(|before| line.contains(&format!("{before}{first}")))
    };
    let indentation = &line[..line.len() - line.trim_start().len()];
    if indentation.contains('\t') || complaint.contains("tab") {
        "indent with spaces, not tabs"
    } else if line.starts_with("```") {
        "remove the lines of backticks, which are Markdown"
    } else if line.contains('\u{a0}') {
        NO_BREAK_SPACE
    } else if value_starts_with('*') {
        QUOTE_STAR
    } else if value_starts_with('!') {
        QUOTE_BANG
    } else if line.contains('"') && line.contains('\\') {
        "write paths with /, or use single quotes"
    } else {
        "check the indentation, and put quotes around a value that has brackets, braces or `: `"
    }
}

/// Merges the maps under a quoted `"<<"`, which serde-saphyr takes for an ordinary key. A key that the
/// map has already wins.
fn merge_quoted_key(entries: &mut Vec<(Node, Node)>) {
    let Some(index) = entries.iter().position(|(key, _)| key.text() == Some("<<")) else { return };
    let sources = match &mut entries[index].1 {
        Node { value: Value::List(items), .. } => &mut items[..],
        single => std::slice::from_mut(single),
    };
    let mut merged = Vec::new();
    for source in sources {
        let Value::Map(inner) = &mut source.value else { return };
        merged.append(inner);
    }
    entries.remove(index);
    entries.append(&mut merged);
    let mut seen = BTreeSet::new();
    entries.retain(|(key, _)| seen.insert(key.text().map(str::to_owned)));
}

/// Returns whether text stands in neither quotes nor a `>` block, which serde-saphyr does not say.
fn is_unquoted(source: &str, span: Range<usize>) -> bool {
    let word_before = source[..span.start].split_whitespace().next_back().unwrap_or_default();
    let spelling = &source[span];
    let is_block = word_before.starts_with('>') || spelling.ends_with(char::is_whitespace);
    !is_block && !spelling.starts_with(['"', '\''])
}

impl Node {
    pub fn text(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value { Some(text) } else { None }
    }

    /// Does what needs the file's text, and reports tags and keys that cannot be used.
    fn finish(&mut self, source: &str, mistakes: &mut Mistakes) {
        if self.has_tag {
            mistakes.add(self.spot, TAG, QUOTE_BANG);
        }
        let spelling = source.get(self.span.clone()).unwrap_or_default();
        match &mut self.value {
            Value::Null => {}
            Value::Inferred => self.value = Value::Text(spelling.to_owned()),
            Value::Text(text) => {
                let is_joined = spelling.contains('\n') && !text.contains('\n');
                self.is_folded = is_joined && is_unquoted(source, self.span.clone());
            }
            Value::List(items) => {
                for item in items {
                    item.finish(source, mistakes);
                }
            }
            Value::Map(entries) => {
                let mut first_lines = BTreeMap::new();
                entries.retain_mut(|(key, value)| {
                    key.finish(source, mistakes);
                    value.finish(source, mistakes);
                    key.is_new_key(&mut first_lines, mistakes)
                });
                merge_quoted_key(entries);
            }
        }
    }

    fn is_new_key(
        &self,
        first_lines: &mut BTreeMap<String, usize>,
        mistakes: &mut Mistakes,
    ) -> bool {
        let Some(name) = self.text() else {
            mistakes.add(self.spot, "this key is not a plain name", "put quotes around it");
            return false;
        };
        if let Some(line) = first_lines.get(name) {
            let fix = format!("merge it with the one on line {line}");
            mistakes.add(self.spot, format!("`{name}` is declared twice"), fix);
            return false;
        }
        first_lines.insert(name.to_owned(), self.spot.line);
        true
    }
}

impl From<Location> for Spot {
    fn from(location: Location) -> Self {
        Self { line: location.line() as usize, column: location.column() as usize }
    }
}

impl From<Spanned<Tagged<Value>>> for Node {
    fn from(parsed: Spanned<Tagged<Value>>) -> Self {
        let Tagged(value, tag) = parsed.value;
        let start = parsed.defined.span().byte_offset().unwrap_or_default() as usize;
        let length = parsed.defined.span().byte_len().unwrap_or_default() as usize;
        Self {
            spot: parsed.defined.into(),
            value,
            has_tag: tag.is_some(),
            span: start..start + length,
            ..Self::default()
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: de::Deserializer<'de>>(parser: D) -> Result<Self, D::Error> {
        parser.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

macro_rules! visit_as_inferred {
    ($($method:ident($scalar:ty)),+) => {$(
        fn $method<E>(self, _: $scalar) -> Result<Value, E> {
            Ok(Value::Inferred)
        }
    )+};
}

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a YAML value")
    }

    visit_as_inferred!(
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_i128(i128),
        visit_u128(u128),
        visit_f64(f64)
    );

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(Value::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Value, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(list)).map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(entry) = map.next_entry()? {
            entries.push(entry);
        }
        Ok(Value::Map(entries))
    }
}
