//! Text that is only partly known before a command runs.
//!
//! The unknown part is a gap, which is written as one of Unicode's noncharacters. A gap therefore survives
//! being joined, split, and parsed again as the text of `sh -c`, and still says where it came from.

/// A gap that could be anything at all.
pub const GAP: &str = "\u{fdd0}";
/// A gap for text that was decoded or downloaded.
pub const HIDDEN: &str = "\u{fdd1}";
/// A gap for the result of a search for processes or containers.
pub const FOUND: &str = "\u{fdd2}";
/// A stand-in for a pid, a date or a sum, which is text that cannot lead a path elsewhere.
pub const NUMBER: &str = "12345";

pub fn is_gap(c: char) -> bool {
    ('\u{fdd0}'..='\u{fdd2}').contains(&c)
}

pub fn is_known(text: &str) -> bool {
    !text.contains(is_gap)
}

/// Returns the gap that stands for `text` once it has been through a program that the guard cannot follow.
pub fn blur(text: &str) -> String {
    [HIDDEN, FOUND].into_iter().find(|gap| text.contains(gap)).unwrap_or(GAP).to_owned()
}

/// Shortens text to one line for a message, with an ellipsis for each gap.
pub fn show(text: &str) -> String {
    const CHARS: usize = 200;
    let plain = |c: char| {
        if is_gap(c) {
            '…'
        } else if c.is_control() {
            ' '
        } else {
            c
        }
    };
    let mut shown: String = text.chars().take(CHARS).map(plain).collect();
    if text.chars().nth(CHARS).is_some() {
        shown.push('…');
    }
    shown
}

/// Whether `word` is in a list that is separated by spaces. An entry may start or end with `*`.
pub fn in_list(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|entry| match (entry.strip_prefix('*'), entry.strip_suffix('*')) {
        (Some(end), _) => word.ends_with(end),
        (_, Some(start)) => word.starts_with(start),
        _ => entry == word,
    })
}

pub fn base_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit(['/', '\\']).next().unwrap_or(path)
}

/// Resolves backslash escapes, as `$'...'` and `printf` do.
pub fn unescape(text: &str) -> String {
    let mut plain = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        let (skip, radix, max_digits) = match after.chars().next() {
            Some('x') => (1, 16, 2),
            Some('u') => (1, 16, 4),
            Some('U') => (1, 16, 8),
            _ => (0, 8, 3),
        };
        let digits =
            after[skip..].chars().take(max_digits).take_while(|c| c.is_digit(radix)).count();
        let coded =
            u32::from_str_radix(&after[skip..skip + digits], radix).ok().and_then(char::from_u32);
        let (c, length) = match (coded, after.chars().next().unwrap_or('\\')) {
            (Some(c), _) => (c, skip + digits),
            (_, 'n') => ('\n', 1),
            (_, 't') => ('\t', 1),
            (_, c) => (c, c.len_utf8().min(after.len())),
        };
        plain += before;
        plain.push(c);
        rest = &after[length..];
    }
    plain + rest
}
