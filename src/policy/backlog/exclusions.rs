//! Finds what a ticket says to leave alone, so that no such path is taken for one to change.

use super::markdown::{self, BOLD_LEVEL, Line, Section};

/// One of these starts the part of a heading or a line that rules something out.
const PHRASES: [&str; 17] = [
    "not to",
    "but not",
    "except",
    "excluding",
    "out of scope",
    "non-goal",
    "non-goals",
    "to avoid",
    "to leave",
    "not touch",
    "not change",
    "not edit",
    "not modify",
    "n't touch",
    "n't change",
    "n't edit",
    "n't modify",
];
/// In a list of paths, these do too. In other prose they are too common.
const WORDS: [&str; 4] = ["not", "n't", "never", "avoid"];

/// Returns where the text starts to rule something out, if it does.
fn start_among<'a>(text: &str, phrases: impl Iterator<Item = &'a &'a str>) -> Option<usize> {
    let text = text.to_ascii_lowercase();
    let is_whole = |(at, phrase): &(usize, &str)| {
        let before = text[..*at].chars().next_back();
        let after = text[at + phrase.len()..].chars().next();
        (phrase.starts_with("n'") || before.is_none_or(|c| " (\t".contains(c)))
            && after.is_none_or(|c| " :\t".contains(c))
    };
    phrases.flat_map(|phrase| text.match_indices(phrase)).filter(is_whole).map(|(at, _)| at).min()
}

/// Returns where a line in a list of paths starts to rule something out, if it does.
pub(super) fn start_in_list(text: &str) -> Option<usize> {
    start_among(text, PHRASES.iter().chain(&WORDS))
}

/// Returns the sections without what they rule out, and the lines that do so.
pub(super) fn split(sections: &[Section]) -> (Vec<Section>, Vec<String>) {
    let mut kept = Vec::new();
    let mut ruled_out = Vec::new();
    // This is the level of a heading that rules things out, while the sections lie below it.
    let mut closed = None;
    for section in sections {
        closed = closed.filter(|level| (level + 1..=BOLD_LEVEL).contains(&section.level));
        // A heading of the first level may be the ticket's title.
        if section.level > 1 && is_exclusion(&section.title) {
            closed.get_or_insert(section.level);
        }
        let mut lines = Vec::new();
        let mut rest = &section.lines[..];
        while let Some((line, after)) = rest.split_first() {
            rest = after;
            let Some(at) = closed.map(|_| 0).or(start_among(&line.text, PHRASES.iter())) else {
                lines.push(line.clone());
                continue;
            };
            let (wanted, unwanted) = line.text.split_at(at);
            ruled_out.push(unwanted.to_owned());
            if unwanted.ends_with(':') {
                let list = markdown::introduced(rest, line.depth);
                ruled_out.extend(list.iter().map(|line| line.text.clone()));
                rest = &rest[list.len()..];
            }
            // What is left of "Do not touch" or "Files not to change:" says nothing.
            if wanted.contains(['/', '.', '`']) {
                lines.push(Line { text: wanted.trim_end().to_owned(), ..line.clone() });
            }
        }
        let title = if closed.is_some() { String::new() } else { section.title.clone() };
        kept.push(Section { level: section.level, title, lines });
    }
    (kept, ruled_out)
}

fn is_exclusion(title: &str) -> bool {
    let title = title.to_lowercase();
    start_among(&title, PHRASES.iter()).is_some()
        || title.starts_with("do not")
        || title.starts_with("don't")
}
