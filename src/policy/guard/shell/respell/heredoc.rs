//! Turns each here-document into a here-string, which the parser reads as one word.

use super::{Fault, SEPARATORS, Scanner, document};

/// A here-document whose body starts on the next line.
pub(super) struct HereDocument {
    tag: Tag,
    /// Where in the output its body belongs.
    at: usize,
}

impl Scanner<'_> {
    pub(super) fn here_operator(&mut self) {
        let (tag, rest) = Tag::read(&self.rest[2..]);
        self.rest = rest;
        self.done += "<<<";
        self.here_documents.push(HereDocument { tag, at: self.done.len() });
    }

    /// Reads the bodies of the here-documents of the line that has just ended, and puts each after its `<<<`.
    pub(super) fn read_here_documents(&mut self) -> Result<(), Fault> {
        let waiting = std::mem::take(&mut self.here_documents);
        let Some(start) = waiting.first().map(|first| first.at) else { return Ok(()) };
        let line = self.done.split_off(start);
        let in_substitution = !self.expansions.is_empty();
        let mut copied = 0;
        for HereDocument { tag, at } in waiting {
            let (body, rest) =
                tag.body(self.rest, in_substitution).ok_or(Fault::OpenHereDocument)?;
            self.rest = rest;
            self.done += &line[copied..at - start];
            copied = at - start;
            // What is written inside a substitution is thrown away, so the body is read only once that is unmasked.
            if !in_substitution {
                self.done += &if tag.is_quoted { quote(&body) } else { document(&body)? };
            }
        }
        self.done += &line[copied..];
        Ok(())
    }
}

fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// What follows a `<<`.
struct Tag {
    /// The line that ends the document.
    delimiter: String,
    strips_tabs: bool,
    /// Whether any part of the tag is quoted, which keeps the body from being expanded.
    is_quoted: bool,
}

impl Tag {
    /// Reads the tag at the start of `text`, and returns it with the text that follows.
    fn read(text: &str) -> (Self, &str) {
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
    fn body<'a>(&self, text: &'a str, in_substitution: bool) -> Option<(String, &'a str)> {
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
