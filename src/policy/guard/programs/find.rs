//! `find` and `fd`. What they find is known only by its folder, except for `.git`.

use super::{Args, Command, files};
use crate::policy::guard::Touch;
use crate::policy::guard::shell::{Output, Shell};
use crate::policy::guard::value::listed;

const RUNS: &str = "-exec -execdir -ok -okdir";
/// The parts of an expression that leave `.git` among what is found.
const WIDE: &str = "-mindepth -maxdepth -depth -xdev -mount -type -print -print0";

impl Shell<'_> {
    pub(super) fn find(&mut self, command: Command) -> Output {
        let words = &command.words
            [command.words.iter().take_while(|word| listed("-H -L -P", word)).count()..];
        let (tops, tests) = words
            .split_at(words.iter().take_while(|word| !word.starts_with(['-', '(', '!'])).count());
        let tops: Vec<&str> =
            if tops.is_empty() { vec!["."] } else { tops.iter().map(String::as_str).collect() };
        let under = |name| tops.iter().map(|top| format!("{top}/{name}")).collect::<Vec<_>>();
        let found = under(if names_git(tests) { ".git" } else { "*" });
        for (at, test) in tests.iter().enumerate() {
            let after = &tests[at + 1..];
            let inner = after.split(|word| word == ";" || word == "+").next().unwrap_or_default();
            let removes = test == "-delete"
                || (listed(RUNS, test)
                    && inner.first().is_some_and(|it| listed(files::REMOVERS, it)));
            if removes && is_unfiltered(&tests[..at]) {
                under(".git").iter().try_for_each(|path| self.write(path, Touch::Entry))?;
            }
            if test == "-delete" {
                found.iter().try_for_each(|path| self.write(path, Touch::Entry))?;
            } else if listed(RUNS, test) {
                found.iter().try_for_each(|item| self.for_item(inner, "{}", item).map(drop))?;
            } else if listed("-fprint* -fls", test) {
                after.iter().take(1).try_for_each(|file| self.write(file, Touch::Content))?;
            }
        }
        Ok(found.join("\n"))
    }

    pub(super) fn fd(&mut self, command: Command) -> Output {
        let mut parts = command.words.splitn(2, |word| listed("-x -X --exec --exec-batch", word));
        let search = Args::parse(
            parts.next().unwrap_or_default(),
            "-e --extension -t --type -E --exclude -d",
        );
        let found = format!("{}/*", search.operands.get(1).unwrap_or(&"."));
        let inner =
            parts.next().map(|inner| [inner, &["{}".to_owned()]].concat()).unwrap_or_default();
        self.for_item(&inner, "{}", &found).map(|_| found)
    }
}

fn skips_top_level(tests: &[String]) -> bool {
    tests.windows(2).any(|pair| pair[0] == "-mindepth" && !listed("0 1", &pair[1]))
}

fn is_unfiltered(tests: &[String]) -> bool {
    let is_links = tests.windows(2).any(|pair| pair[0] == "-type" && !listed("f d", &pair[1]));
    let is_wide = |word: &String| !word.starts_with('-') || listed(WIDE, word);
    !skips_top_level(tests) && !is_links && tests.iter().all(is_wide)
}

/// Whether it asks for `.git` by name, and not in order to leave it out.
fn names_git(tests: &[String]) -> bool {
    let is_named = |pair: &[String]| {
        listed("-name -iname -path", &pair[0])
            && [".git", ".git*", "*.git", "./.git", "*/.git"].contains(&pair[1].as_str())
    };
    let leaves_out = tests.iter().any(|word| listed("! -not", word))
        || tests.windows(2).any(|pair| pair[0] == "-prune" && listed("-o -or", &pair[1]));
    tests.windows(2).any(is_named) && !leaves_out && !skips_top_level(tests)
}
