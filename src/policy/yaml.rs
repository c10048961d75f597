//! YAML as a tree that remembers where each value stood, so that every mistake in a file can be
//! reported at once, with its line and column. JSON is read the same way.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use granit_parser::{Event, Marker, Parser, ScalarStyle, ScanError};

use crate::limits;

/// Anchors can multiply a small file into a huge tree.
const MOST_NODES: usize = 1_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    pub line: usize,
    pub column: usize,
}

impl Spot {
    pub const START: Self = Self { line: 1, column: 1 };
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub spot: Spot,
    pub value: Value,
    /// Unquoted text that YAML joined from several lines.
    pub folded: bool,
}

#[derive(Clone, Debug, Default)]
pub enum Value {
    #[default]
    Null,
    Text(String),
    List(Vec<Node>),
    Map(Vec<Entry>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: String,
    pub spot: Spot,
    pub node: Node,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mistake {
    pub file: String,
    pub spot: Spot,
    pub what: String,
    pub fix: String,
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}:{}:{}: {}; {}",
            self.file, self.spot.line, self.spot.column, self.what, self.fix
        )
    }
}

/// The mistakes found so far, and the file that is being read.
#[derive(Debug, Default)]
pub struct Mistakes {
    pub file: String,
    pub found: BTreeSet<Mistake>,
}

impl Mistakes {
    pub fn add(&mut self, spot: Spot, what: impl Into<String>, fix: impl Into<String>) {
        self.found.insert(Mistake {
            file: self.file.clone(),
            spot,
            what: what.into(),
            fix: fix.into(),
        });
    }

    /// A value that must be one piece of text. None if it is absent or empty.
    pub fn text<'a>(&mut self, node: &'a Node) -> Option<&'a str> {
        match &node.value {
            Value::Text(text) => return Some(text.trim()).filter(|text| !text.is_empty()),
            Value::Null => {}
            _ => self.add(
                node.spot,
                "expected one value here",
                "write it as plain text, in quotes if it has `:` or brackets",
            ),
        }
        None
    }

    /// Text that must parse. The parser's complaint is the fix.
    pub fn parsed<T: std::str::FromStr<Err = String>>(&mut self, node: &Node) -> Option<T> {
        let text = self.text(node)?;
        if node.folded {
            self.add(
                node.spot,
                format!("several lines run together as `{text}`"),
                "start each item with `- `, and line up their dashes",
            );
            return None;
        }
        text.parse()
            .map_err(|fix| self.add(node.spot, format!("`{text}` cannot be used here"), fix))
            .ok()
    }

    pub fn flag(&mut self, node: &Node) -> Option<bool> {
        match self.text(node)?.to_lowercase().as_str() {
            "true" | "yes" => Some(true),
            "false" | "no" => Some(false),
            _ => self.choice(node, &[("true", true), ("false", false)]),
        }
    }

    /// One of a few words.
    pub fn choice<T: Copy>(&mut self, node: &Node, options: &[(&str, T)]) -> Option<T> {
        let text = self.text(node)?;
        let found = options.iter().find(|(word, _)| *word == text).map(|(_, value)| *value);
        if found.is_none() {
            let words: Vec<&str> = options.iter().map(|(word, _)| *word).collect();
            self.add(
                node.spot,
                format!("`{text}` is not a choice here"),
                format!("write {}", words.join(" or ")),
            );
        }
        found
    }

    /// The items of a list, none of which may be blank.
    pub fn items<'a>(&mut self, node: &'a Node) -> &'a [Node] {
        let blank = |item: &&Node| {
            matches!(&item.value, Value::Null)
                || matches!(&item.value, Value::Text(text) if text.trim().is_empty())
        };
        for item in node.items().iter().filter(blank) {
            self.add(
                item.spot,
                "this item is empty",
                "remove it, or put quotes around a value that starts with # or &",
            );
        }
        node.items()
    }
}

impl Node {
    /// An absent key reads as null.
    pub fn get(&self, key: &str) -> &Self {
        static ABSENT: Node = Node { spot: Spot::START, value: Value::Null, folded: false };
        self.entries().iter().find(|entry| entry.key == key).map_or(&ABSENT, |entry| &entry.node)
    }

    pub fn entries(&self) -> &[Entry] {
        if let Value::Map(entries) = &self.value { entries } else { &[] }
    }

    /// A single value stands for a list of one.
    pub fn items(&self) -> &[Self] {
        match &self.value {
            Value::Null => &[],
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    /// How many nodes it has, and how deep they go.
    fn size(&self) -> (usize, usize) {
        let children = self.entries().iter().map(|entry| &entry.node);
        let items = if let Value::List(items) = &self.value { items.as_slice() } else { &[] };
        children
            .chain(items)
            .map(Self::size)
            .fold((1, 0), |(count, depth), child| (count + child.0, depth.max(child.1 + 1)))
    }
}

/// None if the file is not YAML at all.
pub fn parse(bytes: &[u8], mistakes: &mut Mistakes) -> Option<Node> {
    let start = Spot::START;
    if bytes.len() > limits::CONFIG_BYTES {
        mistakes.add(start, "the file is over the limit of 4 MiB", "make it smaller");
        return None;
    }
    let Some(text) = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0')) else {
        mistakes.add(start, "the file is not UTF-8 text", "save it as UTF-8");
        return None;
    };
    let text = text.trim_start_matches('\u{feff}');
    let mut builder =
        Builder { mistakes, open: Vec::new(), anchors: BTreeMap::new(), root: None, nodes: 0 };
    for step in Parser::new_from_str(text) {
        let fault = match step {
            Ok((event, span)) => builder
                .take(&event, spot(&span.start), span.end.line())
                .err()
                .map(|(what, fix)| (spot(&span.start), what.to_owned(), fix)),
            Err(error) => Some((spot(error.marker()), error.info(), syntax_fix(text, &error))),
        };
        if let Some((spot, what, fix)) = fault {
            builder.mistakes.add(spot, what, fix);
            return None;
        }
    }
    Some(builder.root.unwrap_or(Node { spot: start, ..Node::default() }))
}

fn spot(marker: &Marker) -> Spot {
    Spot { line: marker.line(), column: marker.col() + 1 }
}

const QUOTE_STAR: &str = "put quotes around a pattern that starts with *, as in \"**/x\"";
const USE_DENY: &str = "a pattern cannot start with `!`: list what to leave out under `deny`";

fn syntax_fix(text: &str, error: &ScanError) -> &'static str {
    let line = text.lines().nth(error.marker().line().saturating_sub(1)).unwrap_or_default();
    let starts_a_value = |c: char| {
        [format!("- {c}"), format!(": {c}"), format!("[{c}"), format!(", {c}")]
            .iter()
            .any(|start| line.contains(start))
    };
    if line[..line.len() - line.trim_start().len()].contains('\t') || error.info().contains("tab") {
        "indent with spaces, not tabs"
    } else if starts_a_value('*') {
        QUOTE_STAR
    } else if starts_a_value('!') {
        USE_DENY
    } else if line.contains('"') && line.contains('\\') {
        "write paths with /, or use single quotes"
    } else {
        "check the indentation, and put quotes around a value that has brackets, braces or `: `"
    }
}

type Fault = (&'static str, &'static str);

/// A list or map whose end has not come yet. A map's keys and values alternate in `children`.
struct Open {
    spot: Spot,
    is_map: bool,
    anchor: Option<usize>,
    children: Vec<Node>,
}

struct Builder<'a> {
    mistakes: &'a mut Mistakes,
    open: Vec<Open>,
    anchors: BTreeMap<usize, Node>,
    root: Option<Node>,
    nodes: usize,
}

impl Builder<'_> {
    fn take(&mut self, event: &Event, spot: Spot, last_line: usize) -> Result<(), Fault> {
        if event.tag().is_some() {
            self.mistakes.add(
                spot,
                "`!` starts a YAML tag",
                format!("put quotes around a command; {USE_DENY}"),
            );
        }
        let anchor = event.anchor_id();
        match event {
            Event::Scalar { value, style, .. } => {
                let is_null = matches!(style, ScalarStyle::Plain { .. })
                    && ["", "~", "null", "Null", "NULL"].contains(&&**value);
                self.add(
                    Node {
                        spot,
                        value: if is_null { Value::Null } else { Value::Text(value.to_string()) },
                        folded: matches!(style, ScalarStyle::Plain { .. }) && last_line > spot.line,
                    },
                    anchor,
                )
            }
            Event::Alias { anchor_id, .. } => {
                let node = self
                    .anchors
                    .get(anchor_id)
                    .cloned()
                    .ok_or(("this alias refers to itself", "write the value out"))?;
                self.make_room(node.size())?;
                self.add(node, None)
            }
            Event::UnresolvedAlias { .. } => Err(("`*` starts a YAML alias", QUOTE_STAR)),
            Event::SequenceStart { .. } | Event::MappingStart { .. } => {
                self.open.push(Open {
                    spot,
                    is_map: matches!(event, Event::MappingStart { .. }),
                    anchor,
                    children: Vec::new(),
                });
                self.make_room((1, 0))
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(Open { spot, is_map, anchor, children }) = self.open.pop() else {
                    return Ok(());
                };
                let value =
                    if is_map { Value::Map(self.pair(children)) } else { Value::List(children) };
                self.add(Node { spot, value, folded: false }, anchor)
            }
            _ => Ok(()),
        }
    }

    fn make_room(&mut self, (nodes, depth): (usize, usize)) -> Result<(), Fault> {
        self.nodes += nodes;
        if self.open.len() + depth > limits::CONFIG_DEPTH {
            return Err(("nesting is over the limit of 64 levels", "flatten it"));
        }
        if self.nodes > MOST_NODES {
            Err(("aliases expand to over a million values", "write them out"))
        } else {
            Ok(())
        }
    }

    fn add(&mut self, node: Node, anchor: Option<usize>) -> Result<(), Fault> {
        self.anchors.extend(anchor.map(|id| (id, node.clone())));
        match (self.open.last_mut(), &self.root) {
            (Some(open), _) => open.children.push(node),
            (None, None) => self.root = Some(node),
            (None, Some(_)) if node.is_null() => {}
            (None, Some(_)) => {
                return Err(("a second document starts here", "remove the `---` line"));
            }
        }
        Ok(())
    }

    fn pair(&mut self, children: Vec<Node>) -> Vec<Entry> {
        let (mut entries, mut merged, mut seen) = (Vec::new(), Vec::new(), BTreeMap::new());
        let mut children = children.into_iter();
        while let (Some(key), Some(node)) = (children.next(), children.next()) {
            let Value::Text(name) = key.value else {
                self.mistakes.add(key.spot, "this key is not a plain name", "put quotes around it");
                continue;
            };
            if let Some(first) = seen.insert(name.clone(), key.spot) {
                self.mistakes.add(
                    key.spot,
                    format!("`{name}` is declared twice"),
                    format!("merge it with the one on line {}", first.line),
                );
            } else if name == "<<"
                && node.items().iter().all(|item| matches!(item.value, Value::Map(_)))
            {
                merged.extend(node.items().iter().flat_map(Node::entries).cloned());
            } else {
                entries.push(Entry { key: name, spot: key.spot, node });
            }
        }
        entries.extend(
            merged.into_iter().filter(|entry| seen.insert(entry.key.clone(), entry.spot).is_none()),
        );
        entries
    }
}
