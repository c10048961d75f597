//! The small languages of sed, awk and SQLite, which can write files and run commands.

use super::Command;
use crate::policy::guard::shell::Shell;
use crate::policy::guard::value::in_list;
use crate::policy::guard::{GuardResult, Touch};

impl Shell<'_> {
    /// Checks a sed script, in which `w FILE` writes and `e COMMAND` runs.
    pub(super) fn sed(&mut self, script: &str) -> GuardResult {
        // After `a\` the next line is text.
        let script = script.replace("\\\n", "");
        for (command, argument) in
            script.split([';', '\n']).filter_map(|line| line.trim().split_once(' '))
        {
            if is_sed_command(command, 'w') {
                self.check_write(argument.trim(), Touch::Content)?;
            } else if is_sed_command(command, 'e') {
                self.run_text(argument, None)?;
            }
        }
        Ok(())
    }

    pub(super) fn sqlite(&self, command: Command) -> GuardResult {
        let args = command.args("-cmd -separator -init -c");
        let given = args
            .operands
            .iter()
            .skip(1)
            .copied()
            .chain(args.values("-cmd -c"))
            .chain(command.stdin);
        let statements: Vec<&str> = given
            .flat_map(|text| text.split([';', '\n']))
            .map(str::trim)
            .filter(|statement| !statement.is_empty())
            .collect();
        for statement in &statements {
            if let Some((verb, rest)) = statement.split_once(' ')
                && in_list(".backup .save .clone .output .once", verb)
            {
                let file = rest.rsplit(' ').next().unwrap_or(rest);
                self.check_write(file.trim_matches(['\'', '"']), Touch::Content)?;
            }
        }
        let reads = |statement: &&str| {
            let verb = statement.split(' ').next().unwrap_or_default().to_lowercase();
            in_list("select explain .tables .schema .dump .indexes .mode .headers .backup", &verb)
        };
        let only_reads = command.has_word("-readonly --readonly")
            || (!statements.is_empty() && statements.iter().all(reads));
        match args.operands.first() {
            Some(file) if !only_reads && *file != ":memory:" => {
                self.check_write(file, Touch::Content)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn awk(&mut self, command: Command) -> GuardResult {
        let args = command.args("-F -v -f -i --include");
        let Some((program, files)) = args.operands.split_first() else { return Ok(()) };
        if args.values("-i --include").contains(&"inplace") {
            self.check_writes(files, Touch::Content)?;
        }
        // The odd parts are the strings. `print > "file"` writes, and `print | "command"` runs.
        let parts: Vec<&str> = program.split('"').collect();
        for at in (1..parts.len()).step_by(2) {
            let before = parts[at - 1].trim_end();
            let after = parts.get(at + 1).map_or("", |code| code.trim_start());
            if before.ends_with('>')
                && parts[at].contains('/')
                && is_printing(&parts[..at].iter().step_by(2).copied().collect::<String>())
            {
                self.check_write(parts[at], Touch::Content)?;
            } else if (before.ends_with('|') && !before.ends_with("||"))
                || after.replace(' ', "").starts_with("|getline")
            {
                self.clone().run_text(parts[at], None)?;
            }
        }
        self.code(program, false)
    }
}

/// Whether `word` is the sed command `letter` after an address, or the flag `letter` after a substitution.
fn is_sed_command(word: &str, letter: char) -> bool {
    let Some(before) = word.strip_suffix(letter) else { return false };
    let before = before.trim_end_matches(['g', 'p', 'I']);
    let is_line_range = before.chars().all(|c| c.is_ascii_digit() || "$,".contains(c));
    let slashes = if before.starts_with('s') { 3 } else { 2 };
    is_line_range || (before.ends_with('/') && before.matches('/').count() >= slashes)
}

/// Whether a `>` after this awk code redirects a `print`. Anywhere else, and in brackets, a `>` compares.
fn is_printing(code: &str) -> bool {
    let statement = code.rsplit([';', '{', '}', '\n']).next().unwrap_or_default();
    statement
        .split_once("print")
        .is_some_and(|(_, after)| after.matches('(').count() == after.matches(')').count())
}

/// Removes the suffix from BSD's `sed -i SUFFIX`, since it would be taken for the script.
pub fn without_suffix(words: &[String]) -> Vec<String> {
    let is_suffix = |at: usize, word: &str| {
        let follows_option =
            at > 0 && words[at - 1].starts_with('-') && words[at - 1].ends_with('i');
        let is_ending = word.starts_with('.') && !word.contains('/') && at + 2 < words.len();
        follows_option && (word.is_empty() || is_ending)
    };
    let kept = words.iter().enumerate().filter(|(at, word)| !is_suffix(*at, word));
    kept.map(|(_, word)| word.clone()).collect()
}
