//! The small languages of sed, awk and SQLite, which can write files and run commands.

use super::Command;
use crate::policy::guard::shell::Shell;
use crate::policy::guard::value::listed;
use crate::policy::guard::{Touch, Verdict};

impl Shell<'_> {
    /// Its `w FILE` writes, and its `e COMMAND` runs.
    pub(super) fn sed(&mut self, script: &str) -> Verdict {
        // After `a\` the next line is text.
        let script = script.replace("\\\n", "");
        for line in script.split([';', '\n']).filter_map(|line| line.trim().split_once(' ')) {
            let address = |letter: char| {
                line.0.strip_suffix(letter).map(|it| it.trim_end_matches(['g', 'p', 'I']))
            };
            let is_address = |text: &str| {
                text.chars().all(|c| c.is_ascii_digit() || "$,".contains(c))
                    || (text.ends_with('/')
                        && text.matches('/').count() > if text.starts_with('s') { 2 } else { 1 })
            };
            if address('w').is_some_and(is_address) {
                self.write(line.1.trim(), Touch::Content)?;
            } else if address('e').is_some_and(is_address) {
                self.run_text(line.1, None)?;
            }
        }
        Ok(())
    }

    pub(super) fn sqlite(&self, command: Command) -> Verdict {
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
            .filter(|it| !it.is_empty())
            .collect();
        for statement in &statements {
            if let Some((verb, rest)) = statement.split_once(' ')
                && listed(".backup .save .clone .output .once", verb)
            {
                let file = rest.rsplit(' ').next().unwrap_or(rest);
                self.write(file.trim_matches(['\'', '"']), Touch::Content)?;
            }
        }
        let reads = |statement: &&str| {
            let verb = statement.split(' ').next().unwrap_or_default().to_lowercase();
            listed("select explain .tables .schema .dump .indexes .mode .headers .backup", &verb)
        };
        let only_reads = command.has_word("-readonly --readonly")
            || (!statements.is_empty() && statements.iter().all(reads));
        let file = args.operands.first().filter(|file| !only_reads && **file != ":memory:");
        file.map_or(Ok(()), |file| self.write(file, Touch::Content))
    }

    pub(super) fn awk(&mut self, command: Command) -> Verdict {
        let args = command.args("-F -v -f -i --include");
        let Some((program, files)) = args.operands.split_first() else { return Ok(()) };
        if args.values("-i --include").contains(&"inplace") {
            files.iter().try_for_each(|file| self.write(file, Touch::Content))?;
        }
        // Every other part is a string. `print > "file"` writes, and `print | "command"` runs.
        let parts: Vec<&str> = program.split('"').collect();
        for at in (1..parts.len()).step_by(2) {
            let (before, after) =
                (parts[at - 1].trim_end(), parts.get(at + 1).map_or("", |it| it.trim_start()));
            if before.ends_with('>')
                && parts[at].contains('/')
                && is_printing(&parts[..at].iter().step_by(2).copied().collect::<String>())
            {
                self.write(parts[at], Touch::Content)?;
            } else if (before.ends_with('|') && !before.ends_with("||"))
                || after.replace(' ', "").starts_with("|getline")
            {
                self.clone().run_text(parts[at], None)?;
            }
        }
        self.code(program, false)
    }
}

/// Whether a `>` after this awk code redirects. Anywhere else, and in brackets, it compares.
fn is_printing(code: &str) -> bool {
    let statement = code.rsplit([';', '{', '}', '\n']).next().unwrap_or_default();
    statement
        .split_once("print")
        .is_some_and(|(_, after)| after.matches('(').count() == after.matches(')').count())
}

/// BSD's `sed -i SUFFIX` without the suffix, which would be taken for the script.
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
