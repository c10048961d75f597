//! Finds the tag and the body of a here-document.

use super::respell::SEPARATORS;

/// What follows a `<<`.
pub struct Tag {
    /// The line that ends the document.
    delimiter: String,
    strips_tabs: bool,
    /// Whether any part of the tag is quoted, which keeps the body from being expanded.
    pub is_quoted: bool,
}

impl Tag {
    /// Reads the tag at the start of `text`, and returns it with the text that follows.
    pub fn read(text: &str) -> (Self, &str) {
        let strips_tabs = text.starts_with('-');
        let word = text[usize::from(strips_tabs)..].trim_start_matches([' ', '\t']);
        let mut tag = Self { delimiter: String::new(), strips_tabs, is_quoted: false };
        let mut open_quote = None;
        let mut chars = word.char_indices();
        while let Some((at, c)) = chars.next() {
            match (open_quote, c) {
                (Some(quote), _) if quote == c => open_quote = None,
                (None, '\'' | '"') => {
                    open_quote = Some(c);
                    tag.is_quoted = true;
                }
                (None, '\\') => {
                    tag.delimiter.extend(chars.next().map(|(_, escaped)| escaped));
                    tag.is_quoted = true;
                }
                (None, _) if SEPARATORS.contains(&c) => return (tag, &word[at..]),
                _ => tag.delimiter.push(c),
            }
        }
        (tag, "")
    }

    /// Returns the body at the start of `text` and the text that follows it, or None if the body never ends.
    /// Inside `$(...)`, bash also takes a delimiter that the closing bracket follows directly.
    pub fn body<'a>(&self, text: &'a str, in_substitution: bool) -> Option<(String, &'a str)> {
        let mut body = String::new();
        let mut rest = text;
        loop {
            if self.strips_tabs {
                rest = rest.trim_start_matches('\t');
            }
            if let Some(after) = rest.strip_prefix(&self.delimiter) {
                if after.is_empty() || (in_substitution && after.starts_with(')')) {
                    return Some((body, after));
                }
                if let Some(next_line) = after.strip_prefix('\n') {
                    return Some((body, next_line));
                }
            }
            let (line, later) = rest.split_at(rest.find('\n')? + 1);
            body += line;
            rest = later;
        }
    }
}
