//! `.env` and `.lane`: files that a shell can source, and that dotenv readers can read.

use super::variables::{TASK, Variables};

const BEGIN: &str = "# >>> lanelog manages the lines down to its closing mark. Put yours outside.";
const END: &str = "# <<< lanelog";

pub fn assignments<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    pairs.into_iter().map(|(name, value)| format!("{name}={}\n", quote(value))).collect()
}

/// Exact in a shell. Dotenv readers cannot join quoted pieces, so one piece is used where one will do.
fn quote(value: &str) -> String {
    let is_one_line = !value.contains(['\n', '\r']);
    if is_one_line && value.contains('\'') && !value.contains(['"', '$', '`', '\\']) {
        return format!("\"{value}\"");
    }
    let quoted = value.replace('\'', r#"'"'"'"#);
    // Any further line starts with a quote, so it can pass neither for a key nor for a mark.
    let needs_care = value.contains('\'') || value.contains("lanelog");
    format!("'{}'", if needs_care { quoted.replace('\n', "'\"\n\"'") } else { quoted })
}

/// `own` with the block at its end, where it overrides the same keys.
pub fn with_block(own: &[u8], variables: &Variables) -> Vec<u8> {
    // The task comes last, so that a reader which trips over its text has read all the rest.
    let (task, rest): (Vec<_>, Vec<_>) = variables.iter().partition(|(name, _)| *name == TASK);
    let lines = assignments(rest.into_iter().chain(task).map(|(name, value)| (&**name, &**value)));
    let gap: &[u8] = if own.last().is_some_and(|last| *last != b'\n') { b"\n" } else { b"" };
    [own, gap, format!("{BEGIN}\n{lines}{END}\n").as_bytes()].concat()
}

/// The user's own lines, and the block. A block that has lost a mark counts as the user's.
pub fn split(file: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let mut lines: Vec<&[u8]> = file.split_inclusive(|byte| *byte == b'\n').collect();
    let is = |mark: &'static str| move |line: &&[u8]| line.trim_ascii_end() == mark.as_bytes();
    let end = lines.iter().rposition(is(END));
    let block = end.and_then(|end| Some(lines[..end].iter().rposition(is(BEGIN))?..=end));
    let block: Vec<&[u8]> = block.map(|block| lines.drain(block).collect()).unwrap_or_default();
    (lines.concat(), block.concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_block_comes_out_again_whatever_the_task_says() {
        for task in ["plain", "don't", &format!("a\n{END}\n{BEGIN}\nb")] {
            let file = with_block(b"MINE=1", &[(TASK.to_owned(), task.to_owned())].into());
            assert_eq!(split(&[&file[..], b"LATER=2\n"].concat()).0, b"MINE=1\nLATER=2\n");
        }
    }

    #[test]
    fn ordinary_text_is_one_quoted_piece() {
        assert_eq!([quote("a $b"), quote("don't")], ["'a $b'", "\"don't\""]);
    }
}
