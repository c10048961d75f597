//! Path patterns: anchored at the root, case-sensitive, and aware of segments.
//!
//! Whatever could be read two ways is refused, since a `deny` that matches nothing widens a lane.

pub mod automaton;

use std::fmt;

use unicode_normalization::UnicodeNormalization;

use crate::policy::yaml::{List, Mistakes, Spot};

const MOST_CHOICES: usize = 256;
const LONGEST: usize = 1024;

#[derive(Clone, Debug)]
pub struct Pattern {
    /// As the user wrote it.
    pub text: String,
    pub spot: Spot,
    /// One for each choice that its braces offer.
    pub(super) globs: Vec<Glob>,
}

/// A pattern with no braces left in it.
#[derive(Clone, Debug)]
pub(super) struct Glob {
    /// Each is `**`, or a name that may hold `*` and `?`.
    pub segments: Vec<String>,
    pub reach: Reach,
    pub rank: Rank,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    /// `a/*.rs`
    Itself,
    /// `a/b`, `a/b/` and `a/b/**`: the name may be a file, a link or a submodule as well as a folder.
    ItselfAndBelow,
    /// `a/*/**`
    Below,
}

/// Specificity: the segments without a wildcard, and then the length.
pub(super) type Rank = (usize, usize);

pub(super) fn is_literal(segment: &str) -> bool {
    !segment.contains(['*', '?'])
}

impl Pattern {
    /// The error says how to write it instead.
    pub fn parse(written: &str) -> Result<Self, String> {
        let text = written.trim();
        let normal: String = text.replace('\\', "/").nfc().collect();
        let refusal = match normal.as_str() {
            "" => Some("write a path, such as src/cart/**"),
            all if all.len() > LONGEST => Some("keep a pattern under 1,024 bytes"),
            all if all.starts_with('!') => {
                Some("a pattern cannot start with `!`: list what to leave out under `deny`")
            }
            all if all.contains(char::is_control)
                || all.contains(" - ")
                || all.starts_with("- ") =>
            {
                Some(
                    "this looks like several list items run together; line up their dashes (write ` ? ` for a real ` - `)",
                )
            }
            all if all.contains(['“', '”', '‘', '`']) || all.starts_with(['\'', '"', '’']) => {
                Some("use plain quotes around it")
            }
            all if repeats_its_start(all) => Some("write one pattern for each list item"),
            all if all.starts_with('-') => Some("put a space after the dash (or write ./-name)"),
            all if all.contains("/#") || all.contains("# ") => {
                Some("put a space before a comment's #")
            }
            _ if text.contains("\\]") || text.contains("\\)") => {
                Some("brackets and parentheses need no backslash")
            }
            _ => None,
        };
        refusal.map_or(Ok(()), Err)?;
        let globs =
            expand(&normal)?.iter().map(|choice| Glob::parse(choice)).collect::<Result<_, _>>()?;
        Ok(Self { text: text.to_owned(), spot: Spot::default(), globs })
    }

    /// Reads a list of patterns, or a single one.
    pub fn list(list: &List, mistakes: &mut Mistakes) -> Vec<Self> {
        let items = list.items(mistakes).iter();
        items.filter_map(|item| Some(Self { spot: item.spot, ..item.parse(mistakes)? })).collect()
    }

    pub(super) fn matches(&self, path: &str) -> bool {
        self.globs.iter().any(|glob| crate::policy::lanes::pattern::automaton::matches(glob, path))
    }
}

/// As in `a/old a/legacy`.
fn repeats_its_start(text: &str) -> bool {
    text.split_once('/')
        .is_some_and(|(first, rest)| !first.is_empty() && rest.contains(&format!(" {first}/")))
}

impl std::str::FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Glob {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let mut segments: Vec<String> =
            text.split('/').filter(|name| !["", "."].contains(name)).map(str::to_owned).collect();
        for name in &segments {
            match name.as_str() {
                ".." => return Err("write the path from the repository's root, with no `..`"),
                _ if !is_literal(name) && name.contains('[') && !name.starts_with('[') => {
                    return Err(
                        "brackets are plain characters; for a choice use braces, as in *.{c,h}",
                    );
                }
                _ if name.contains([',', ';']) || name.trim() != name => {
                    return Err("write one pattern for each list item (and `?` for a real comma)");
                }
                _ if name.contains("**") && name != "**" => {
                    return Err("`**` must be a whole segment, as in a/**/*.rs");
                }
                _ => {}
            }
        }
        if segments.is_empty() {
            return Err("write \"**\" for every path");
        }
        segments.extend(text.ends_with('/').then(|| "**".to_owned()));
        segments.dedup_by(|one, other| one == "**" && other == "**");
        let rank = (
            segments.iter().filter(|name| is_literal(name)).count(),
            segments.join("/").chars().count(),
        );
        let below = segments.pop_if(|last| last == "**").is_some();
        let reach = match segments.last() {
            Some(last) if is_literal(last) => Reach::ItselfAndBelow,
            _ if below => Reach::Below,
            _ => Reach::Itself,
        };
        Ok(Self { segments, reach, rank })
    }

    /// What every path that it matches starts with, once a `/` is added to the path.
    pub fn prefix(&self) -> String {
        let whole: String = self.segments.iter().map(|name| format!("{name}/")).collect();
        whole.split(['*', '?']).next().unwrap_or_default().to_owned()
    }
}

/// `a/*.{ts,tsx}` is short for two patterns. Braces with no comma between them are part of a name.
fn expand(text: &str) -> Result<Vec<String>, &'static str> {
    let (mut pending, mut done) = (vec![text.to_owned()], Vec::new());
    while let Some(text) = pending.pop() {
        match first_choice(&text)?.as_deref() {
            Some(marks @ [open, .., close]) => {
                let choice = |pair: &[usize]| {
                    format!(
                        "{}{}{}",
                        &text[..*open],
                        text[pair[0] + 1..pair[1]].trim(),
                        &text[close + 1..]
                    )
                };
                pending.extend(marks.windows(2).rev().map(choice));
            }
            _ => done.push(text),
        }
        if pending.len() + done.len() > MOST_CHOICES {
            return Err("its braces make over 256 choices; split it up");
        }
    }
    Ok(done)
}

/// The places of the `{`, the commas and the `}` of the first group that offers a choice.
fn first_choice(text: &str) -> Result<Option<Vec<usize>>, &'static str> {
    const UNBALANCED: &str = "its braces do not pair up; in a [flow, list], put quotes around it";
    let mut open: Vec<Vec<usize>> = Vec::new();
    for (at, c) in text.char_indices() {
        match c {
            '{' => open.push(vec![at]),
            ',' => open.last_mut().into_iter().for_each(|marks| marks.push(at)),
            '}' => match open.pop().ok_or(UNBALANCED)? {
                marks if marks.len() > 1 => return Ok(Some([marks, vec![at]].concat())),
                _ => {}
            },
            _ => {}
        }
    }
    if open.is_empty() { Ok(None) } else { Err(UNBALANCED) }
}
