//! `.env` and `.lane`: files that a shell can source, and that dotenv readers can read.

use super::names::is_name;
use super::variables::{TASK, Variables};

const BEGIN: &str = "# >>> lanelog manages the lines down to its closing mark. Put yours outside.";
const END: &str = "# <<< lanelog";
/// This comment stands before a line of the user's that the next line replaces.
const REPLACED: &str = "# lanelog gives this desk another value than: ";

pub fn assignments<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    pairs.into_iter().map(|(name, value)| assignment(name, value)).collect()
}

/// The value is always one quoted piece, since only a shell can join several.
fn assignment(name: &str, value: &str) -> String {
    // Dotenv readers take a backslash for an escape even inside single quotes.
    if !value.contains(['\'', '\\']) {
        return format!("{name}='{value}'\n");
    }
    let mut escaped = String::new();
    for c in value.chars() {
        if "\\\"$`".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    format!("{name}=\"{escaped}\"\n")
}

/// Returns the name of the variable that a line sets.
fn name_in(line: &[u8]) -> Option<&str> {
    let text = str::from_utf8(line).ok()?.trim_start_matches('\u{feff}');
    let name = text.split_once('=')?.0.trim().trim_start_matches("export ").trim();
    // A value whose quotes stay open goes on over more lines.
    (is_name(name) && shlex::split(text).is_some()).then_some(name)
}

fn lines(file: &[u8]) -> impl Iterator<Item = &[u8]> {
    file.split_inclusive(|byte| *byte == b'\n')
}

pub fn sets(file: &[u8], name: &str) -> bool {
    lines(file).any(|line| name_in(line) == Some(name))
}

/// Returns the user's `own` lines, followed by a block with the variables. A variable that the user
/// sets too gets the desk's value at that line as well, since later lines may be built from it.
pub fn with_block(own: &[u8], variables: &Variables) -> Vec<u8> {
    let mut file = Vec::new();
    for line in lines(own) {
        let ours = name_in(line).and_then(|name| variables.get_key_value(name));
        let ours = ours.filter(|(name, _)| *name != TASK);
        if ours.is_some() {
            file.extend(REPLACED.bytes());
        }
        file.extend(line);
        if !line.ends_with(b"\n") {
            file.push(b'\n');
        }
        if let Some((name, value)) = ours {
            file.extend(assignment(name, value).bytes());
        }
    }
    // The task comes last, so that a reader which trips over its text has read all the rest.
    let (task, rest): (Vec<_>, Vec<_>) = variables.iter().partition(|(name, _)| *name == TASK);
    let block = assignments(rest.into_iter().chain(task).map(|(name, value)| (&**name, &**value)));
    file.extend(format!("{BEGIN}\n{block}{END}\n").bytes());
    file
}

/// Returns the user's own lines as they wrote them, and the block. A block that has lost a mark counts as
/// the user's.
pub fn split(file: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let mut lines: Vec<&[u8]> = lines(file).collect();
    let is_mark = |mark: &'static str| move |line: &&[u8]| line.trim_ascii_end() == mark.as_bytes();
    // The outermost marks count, since the task's text may hold them too.
    let end = lines.iter().rposition(is_mark(END));
    let block = end.and_then(|end| Some(lines[..end].iter().position(is_mark(BEGIN))?..=end));
    let block: Vec<&[u8]> = block.map(|block| lines.drain(block).collect()).unwrap_or_default();
    let mut own = Vec::new();
    let mut lines = lines.into_iter().peekable();
    while let Some(line) = lines.next() {
        match line.strip_prefix(REPLACED.as_bytes()) {
            Some(theirs) if lines.next_if(|next| block.contains(next)).is_some() => {
                own.extend(theirs)
            }
            _ => own.extend(line),
        }
    }
    (own, block.concat())
}

/// Returns whether a shell would read exactly these variables from the block.
pub fn holds(block: &[u8], variables: &Variables) -> bool {
    let words = shlex::split(&String::from_utf8_lossy(block)).unwrap_or_default();
    let pair = |word: &String| {
        let (name, value) = word.split_once('=').unwrap_or((word, ""));
        (name.to_owned(), value.to_owned())
    };
    !block.is_empty() && words.iter().map(pair).collect::<Variables>() == *variables
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_block_comes_out_again_whatever_the_task_says() {
        for task in ["plain", "don't \"$a\" `b` \\", &format!("a\n{END}\n{BEGIN}\nb")] {
            let variables = [(TASK.to_owned(), task.to_owned())].into();
            let file = with_block(b"MINE=1", &variables);
            let (own, block) = split(&[&file[..], b"LATER=2\n"].concat());
            assert_eq!(own, b"MINE=1\nLATER=2\n");
            assert!(holds(&block, &variables), "{task}");
        }
    }

    #[test]
    fn every_value_is_one_quoted_piece() {
        let written = ["a $b", "don't", "it's \"x\""].map(|value| assignment("A", value));
        assert_eq!(written, ["A='a $b'\n", "A=\"don't\"\n", "A=\"it's \\\"x\\\"\"\n"]);
    }

    #[test]
    fn a_replaced_line_comes_back_unless_its_replacement_was_edited() {
        let own = "export PORT=3000\r\nURL=${PORT}\n";
        let file = with_block(own.as_bytes(), &[("PORT".to_owned(), "8001".to_owned())].into());
        let text = String::from_utf8(file).unwrap();
        assert!(text.contains("\nPORT='8001'\nURL=${PORT}\n"), "{text}");
        assert_eq!(split(text.as_bytes()).0, own.as_bytes());
        assert_ne!(split(text.replacen("8001", "9", 1).as_bytes()).0, own.as_bytes());
    }

    #[test]
    fn a_block_in_the_quoting_of_format_1_still_holds_its_variables() {
        let block = format!("{BEGIN}\nAGENT_TASK='it'\"'\"'s \"x\"'\n{END}\n");
        assert!(holds(block.as_bytes(), &[(TASK.to_owned(), "it's \"x\"".to_owned())].into()));
    }
}
