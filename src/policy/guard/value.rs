//! Text that is only partly known before a command runs.
//!
//! A gap is one of Unicode's noncharacters. So it survives being joined, split, and parsed again
//! as the text of `sh -c`, and still says where it came from.

/// Anything at all.
pub const GAP: &str = "\u{fdd0}";
/// What a decoder or a download gave.
pub const HIDDEN: &str = "\u{fdd1}";
/// What a search for processes gave.
pub const FOUND: &str = "\u{fdd2}";
/// Stands for a pid, a date or a sum: text that cannot lead a path elsewhere.
pub const NUMBER: &str = "12345";

pub fn is_gap(c: char) -> bool {
    ('\u{fdd0}'..='\u{fdd2}').contains(&c)
}

pub fn is_known(text: &str) -> bool {
    !text.contains(is_gap)
}

/// What is left of `text` when it has been through a program that we cannot follow.
pub fn blur(text: &str) -> String {
    [HIDDEN, FOUND].into_iter().find(|gap| text.contains(gap)).unwrap_or(GAP).to_owned()
}

/// For a message: one short line.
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
    text.chars().take(CHARS).map(plain).chain(text.chars().nth(CHARS).map(|_| '…')).collect()
}

/// Whether `word` is in a list that is separated by spaces. An entry may start or end with `*`.
pub fn listed(list: &str, word: &str) -> bool {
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
    let (mut plain, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('\\') {
        let (skip, radix, most) = match after.chars().next() {
            Some('x') => (1, 16, 2),
            Some('u') => (1, 16, 4),
            Some('U') => (1, 16, 8),
            _ => (0, 8, 3),
        };
        let digits = after[skip..].chars().take(most).take_while(|c| c.is_digit(radix)).count();
        let coded =
            u32::from_str_radix(&after[skip..skip + digits], radix).ok().and_then(char::from_u32);
        let (c, length) = match (coded, after.chars().next().unwrap_or('\\')) {
            (Some(c), _) => (c, skip + digits),
            (_, 'n') => ('\n', 1),
            (_, 't') => ('\t', 1),
            (_, c) => (c, c.len_utf8().min(after.len())),
        };
        plain.extend(before.chars().chain([c]));
        rest = &after[length..];
    }
    plain + rest
}
