//! Path patterns: anchored at the root, case-sensitive, and aware of segments.
//!
//! Whatever could be read two ways is refused, since a `deny` that matches nothing widens a lane.

pub mod automaton;

use std::fmt;

use unicode_normalization::UnicodeNormalization;

use crate::policy::yaml::{List, Mistakes, Spot};

const MOST_CHOICES: usize = 256;
const MOST_BYTES: usize = 1024;

#[derive(Clone, Debug)]
pub struct Pattern {
    /// The text is as the user wrote it.
    pub text: String,
    pub spot: Spot,
    /// There is one glob for each choice that the pattern's braces offer.
    pub(super) globs: Vec<Glob>,
}

/// A pattern with no braces left in it.
#[derive(Clone, Debug)]
pub(super) struct Glob {
    /// Each segment is `**`, or a name that may hold `*` and `?`.
    pub segments: Vec<String>,
    pub reach: Reach,
    pub rank: Rank,
}

/// Whether a glob matches the paths that its segments spell, the paths below those, or both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    /// An example is `a/*.rs`.
    Itself,
    /// Examples are `a/b`, `a/b/` and `a/b/**`. The name may be a file, a link or a submodule as well as a folder.
    ItselfAndBelow,
    /// An example is `a/*/**`.
    Below,
}

/// How specific a glob is: the number of its segments that have no wildcard, and then its length.
pub(super) type Rank = (usize, usize);

pub(super) fn is_literal(segment: &str) -> bool {
    !segment.contains(['*', '?'])
}

impl Pattern {
    /// The error says how to write the pattern instead.
    pub fn parse(written: &str) -> Result<Self, String> {
        let text = written.trim();
        let normal: String = text.replace('\\', "/").nfc().collect();
        check_spelling(text, &normal)?;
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
        self.globs.iter().any(|glob| automaton::matches(glob, path))
    }

    /// Returns whether the pattern names no folder to look in, as `*.pem` and `secret/` do not.
    pub(super) fn is_only_name(&self) -> bool {
        let name = self.text.trim_end_matches(['/', '\\']);
        !name.contains(['/', '\\']) && name != "*"
    }

    /// Matches as `.gitignore` does, where a pattern that is only a name holds in any folder.
    pub(super) fn matches_in_any_folder(&self, path: &str) -> bool {
        let mut tails = path.match_indices('/').map(|(at, _)| &path[at + 1..]);
        self.matches(path) || (self.is_only_name() && tails.any(|tail| self.matches(tail)))
    }

    /// Returns what is left of a matching path after the folders that the pattern spells out.
    pub(super) fn rest_of<'a>(&self, path: &'a str) -> &'a str {
        let glob = self.globs.iter().find(|glob| automaton::matches(glob, path));
        let names = glob.into_iter().flat_map(|glob| &glob.segments);
        let spelled_out = names.take_while(|name| is_literal(name)).count();
        path.splitn(spelled_out + 1, '/').nth(spelled_out).unwrap_or_default()
    }

    /// Returns a pattern for one path. A `?` stands for each character that would mean something else.
    pub(super) fn spelling_of(path: &str) -> String {
        let is_special = |c: char| c.is_whitespace() || "*,;{}#`\\“”‘’".contains(c);
        let text = path.replace(is_special, "?");
        let starts_plainly = text.starts_with(|c: char| c.is_alphanumeric() || "._".contains(c));
        if starts_plainly { text } else { format!("./{text}") }
    }
}

/// Refuses the usual slips in writing a list of patterns. The error says how to write it instead.
fn check_spelling(written: &str, normal: &str) -> Result<(), &'static str> {
    let fix = if normal.is_empty() {
        "write a path, such as src/cart/**"
    } else if normal.len() > MOST_BYTES {
        "keep a pattern under 1,024 bytes"
    } else if normal.starts_with('!') {
        "a pattern cannot start with `!`: list what to leave out under `deny`"
    } else if normal.contains(char::is_control)
        || normal.contains(" - ")
        || normal.starts_with("- ")
    {
        "this looks like several list items run together; line up their dashes (write ` ? ` for a real ` - `)"
    } else if normal.contains(['“', '”', '‘', '`']) || normal.starts_with(['\'', '"', '’'])
    {
        "use plain quotes around it"
    } else if repeats_its_start(normal) {
        "write one pattern for each list item"
    } else if normal.starts_with('-') {
        "put a space after the dash (or write ./-name)"
    } else if normal.contains("/#") || normal.contains("# ") {
        "put a space before a comment's #"
    } else if written.contains("\\]") || written.contains("\\)") {
        "brackets and parentheses need no backslash"
    } else {
        return Ok(());
    };
    Err(fix)
}

/// Returns whether the text looks like two patterns with a space between, as `a/old a/legacy` does.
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
            if name == ".." {
                return Err("write the path from the repository's root, with no `..`");
            }
            if !is_literal(name) && name.contains('[') && !name.starts_with('[') {
                return Err(
                    "brackets are plain characters; for a choice use braces, as in *.{c,h}",
                );
            }
            if name.contains([',', ';']) || name.trim() != name {
                return Err("write one pattern for each list item (and `?` for a real comma)");
            }
            if name.contains("**") && name != "**" {
                return Err("`**` must be a whole segment, as in a/**/*.rs");
            }
        }
        if segments.is_empty() {
            return Err("write \"**\" for every path");
        }
        if text.ends_with('/') {
            segments.push("**".to_owned());
        }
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

    /// Returns what every matching path starts with, once a `/` is added to the path.
    pub fn prefix(&self) -> String {
        let whole: String = self.segments.iter().map(|name| format!("{name}/")).collect();
        whole.split(['*', '?']).next().unwrap_or_default().to_owned()
    }
}

/// `a/*.{ts,tsx}` is short for two patterns. Braces with no comma between them are part of a name.
fn expand(text: &str) -> Result<Vec<String>, &'static str> {
    let mut pending = vec![text.to_owned()];
    let mut done = Vec::new();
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

/// Returns the places of the `{`, the commas and the `}` of the first group that offers a choice.
fn first_choice(text: &str) -> Result<Option<Vec<usize>>, &'static str> {
    const UNBALANCED: &str = "its braces do not pair up; in a [flow, list], put quotes around it";
    let mut open: Vec<Vec<usize>> = Vec::new();
    for (at, c) in text.char_indices() {
        match c {
            '{' => open.push(vec![at]),
            ',' => {
                if let Some(marks) = open.last_mut() {
                    marks.push(at);
                }
            }
            '}' => {
                let mut marks = open.pop().ok_or(UNBALANCED)?;
                if marks.len() > 1 {
                    marks.push(at);
                    return Ok(Some(marks));
                }
            }
            _ => {}
        }
    }
    if open.is_empty() { Ok(None) } else { Err(UNBALANCED) }
}
