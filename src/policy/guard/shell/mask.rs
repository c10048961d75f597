//! Hides the inside of an expansion from the parser.
//!
//! The parser's time doubles with each level of nested expansions, and it misjudges where some of them end.
//! So it is shown one level at a time: inside an expansion, each character with a meaning to the shell is
//! swapped for one from Unicode's last private-use block. The walk unmasks that text when it gets there.

const FIRST_MASKED: u32 = 0x10_ff00;

fn masked(c: char) -> char {
    if c.is_ascii() && !c.is_ascii_alphanumeric() {
        char::from_u32(FIRST_MASKED + u32::from(c)).unwrap_or(c)
    } else {
        c
    }
}

fn plain(c: char) -> char {
    let ascii = u32::from(c).checked_sub(FIRST_MASKED).filter(|code| *code < 128);
    ascii.and_then(char::from_u32).unwrap_or(c)
}

pub fn all(text: &str) -> String {
    text.chars().map(masked).collect()
}

/// Masks the inside of a `${...}`, except for what the parser needs: its operators and its own index.
pub fn parameter(text: &str) -> String {
    let mut open_brackets = 0_usize;
    let mut result = String::new();
    for c in text.chars() {
        if c == ']' {
            open_brackets = open_brackets.saturating_sub(1);
        }
        let is_kept = match c {
            '[' | ']' => open_brackets == 0,
            _ => "_:-=?+#%!@*/^,".contains(c),
        };
        result.push(if is_kept { c } else { masked(c) });
        if c == '[' {
            open_brackets += 1;
        }
    }
    result
}

pub fn is_masked(text: &str) -> bool {
    text.chars().any(|c| plain(c) != c)
}

pub fn unmask(text: &str) -> String {
    text.chars().map(plain).collect()
}
