//! `find` and `fd`. The guard knows only the folder in which they search, and whether they could find `.git`.

use super::{Args, Command, files};
use crate::policy::guard::Touch;
use crate::policy::guard::shell::{Output, Shell};
use crate::policy::guard::value::in_list;

const RUNS: &str = "-exec -execdir -ok -okdir";
/// The parts of an expression that leave `.git` among what is found.
const WIDE: &str = "-mindepth -maxdepth -depth -xdev -mount -type -print -print0";

impl Shell<'_> {
    pub(super) fn find(&mut self, command: Command) -> Output {
        let link_options =
            command.words.iter().take_while(|word| in_list("-H -L -P", word)).count();
        let words = &command.words[link_options..];
        let folders = words.iter().take_while(|word| !word.starts_with(['-', '(', '!'])).count();
        let (tops, tests) = words.split_at(folders);
        let tops: Vec<&str> =
            if tops.is_empty() { vec!["."] } else { tops.iter().map(String::as_str).collect() };
        let under = |name| tops.iter().map(|top| format!("{top}/{name}")).collect::<Vec<_>>();
        let found = under(if names_git(tests) { ".git" } else { "*" });
        for (at, test) in tests.iter().enumerate() {
            let after = &tests[at + 1..];
            let inner = after.split(|word| word == ";" || word == "+").next().unwrap_or_default();
            let removes = test == "-delete"
                || (in_list(RUNS, test)
                    && inner.first().is_some_and(|program| in_list(files::REMOVERS, program)));
            if removes && is_unfiltered(&tests[..at]) {
                self.check_writes(under(".git"), Touch::Entry)?;
            }
            if test == "-delete" {
                self.check_writes(&found, Touch::Entry)?;
            } else if in_list(RUNS, test) {
                for item in &found {
                    self.for_item(inner, "{}", item)?;
                }
            } else if in_list("-fprint* -fls", test) {
                self.check_writes(after.first(), Touch::Content)?;
            }
        }
        Ok(found.join("\n"))
    }

    pub(super) fn fd(&mut self, command: Command) -> Output {
        let mut parts = command.words.splitn(2, |word| in_list("-x -X --exec --exec-batch", word));
        let search = Args::parse(
            parts.next().unwrap_or_default(),
            "-e --extension -t --type -E --exclude -d",
        );
        let found = format!("{}/*", search.operands.get(1).unwrap_or(&"."));
        let inner =
            parts.next().map(|inner| [inner, &["{}".to_owned()]].concat()).unwrap_or_default();
        self.for_item(&inner, "{}", &found)?;
        Ok(found)
    }
}

fn skips_top_level(tests: &[String]) -> bool {
    tests.windows(2).any(|pair| pair[0] == "-mindepth" && !in_list("0 1", &pair[1]))
}

/// Whether these tests let everything through, `.git` included.
fn is_unfiltered(tests: &[String]) -> bool {
    let is_links = tests.windows(2).any(|pair| pair[0] == "-type" && !in_list("f d", &pair[1]));
    let is_wide = |word: &String| !word.starts_with('-') || in_list(WIDE, word);
    !skips_top_level(tests) && !is_links && tests.iter().all(is_wide)
}

/// Whether the tests ask for `.git` by name, and not in order to leave it out.
fn names_git(tests: &[String]) -> bool {
    let is_named = |pair: &[String]| {
        in_list("-name -iname -path", &pair[0])
            && [".git", ".git*", "*.git", "./.git", "*/.git"].contains(&pair[1].as_str())
    };
    let leaves_out = tests.iter().any(|word| in_list("! -not", word))
        || tests.windows(2).any(|pair| pair[0] == "-prune" && in_list("-o -or", &pair[1]));
    tests.windows(2).any(is_named) && !leaves_out && !skips_top_level(tests)
}
