//! Markdown as headings and raw lines. A full parser would take the `_` and `*` in a path for emphasis.

pub(super) struct Section {
    /// The level is that of the heading. It is 0 before the first heading, and 7 for a line in bold.
    pub level: usize,
    pub title: String,
    pub lines: Vec<Line>,
}

pub(super) struct Line {
    pub text: String,
    pub is_code: bool,
}

const BOLD_LEVEL: usize = 7;

/// Removes each span from `open` to `close`. One that is never closed runs up to the next `open`.
pub(super) fn without_spans(text: &str, open: &str, close: &str) -> String {
    let mut parts = text.split(open);
    let mut kept = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        kept += part.split_once(close).map_or("", |(_, after)| after);
    }
    kept
}

pub(super) fn without_comments(text: &str) -> String {
    without_spans(text, "<!--", "-->")
}

struct Heading<'a> {
    level: usize,
    title: &'a str,
    /// This text follows a title in bold on the same line.
    rest: &'a str,
}

fn heading(line: &str) -> Option<Heading<'_>> {
    let level = line.len() - line.trim_start_matches('#').len();
    if (1..=6).contains(&level) && line[level..].starts_with(' ') {
        return Some(Heading { level, title: line[level..].trim_end_matches('#'), rest: "" });
    }
    let (title, rest) = line.strip_prefix("**")?.split_once("**")?;
    // `**/cart/**` is a pattern.
    if title.starts_with('/') {
        return None;
    }
    Some(Heading { level: BOLD_LEVEL, title, rest: rest.trim_start_matches(':') })
}

/// Splits the text at its headings, and drops its comments and blank lines.
pub(super) fn sections(text: &str) -> Vec<Section> {
    let mut sections = Vec::new();
    let mut current = Section { level: 0, title: String::new(), lines: Vec::new() };
    let mut is_code = false;
    for mut line in without_comments(text).lines() {
        if ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence)) {
            is_code = !is_code;
            continue;
        }
        if !is_code && let Some(Heading { level, title, rest }) = heading(line.trim_end()) {
            sections.push(current);
            let title = title.trim().trim_end_matches(':').to_owned();
            current = Section { level, title, lines: Vec::new() };
            line = rest;
        }
        if !line.trim().is_empty() {
            current.lines.push(Line { text: line.trim_end().to_owned(), is_code });
        }
    }
    sections.push(current);
    sections
}

impl Section {
    /// Returns whether the title starts with one of `titles`, whatever marks or numbers come first.
    pub fn is_among(&self, titles: &[String]) -> bool {
        let title = self.title.trim_start_matches(|c: char| !c.is_alphabetic()).to_lowercase();
        titles.iter().any(|wanted| {
            let rest = title.strip_prefix(&wanted.to_lowercase());
            rest.is_some_and(|rest| !rest.starts_with(char::is_alphabetic))
        })
    }
}

impl Line {
    /// Returns what follows the line's bullet, number or checkbox, or None if it is no list item.
    pub fn item(&self) -> Option<&str> {
        let (mark, rest) = self.text.trim_start().split_once(' ')?;
        let number = mark.strip_suffix(['.', ')']);
        let is_numbered = number.is_some_and(|number| number.parse::<u32>().is_ok());
        if !is_numbered && !["-", "*", "+"].contains(&mark) {
            return None;
        }
        let rest = rest.trim_start();
        let checkboxes = ["[ ] ", "[x] ", "[X] "];
        Some(checkboxes.iter().find_map(|checkbox| rest.strip_prefix(checkbox)).unwrap_or(rest))
    }

    /// Returns the text, without its bullet if it has one.
    pub fn content(&self) -> &str {
        self.item().unwrap_or(&self.text)
    }

    pub fn in_backticks(&self) -> impl Iterator<Item = &str> {
        self.text.split('`').skip(1).step_by(2)
    }
}
