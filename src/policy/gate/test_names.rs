//! Finds tests by the names that their languages give them, to tell which ones a change deletes.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::platform::git::CommitFiles;
use crate::policy::toolchain::{file_name, is_one_of, split};

#[rustfmt::skip]
const SOURCES: &[&str] = &[
    "*.py", "*.rs", "*.go", "*.js", "*.mjs", "*.cjs", "*.jsx", "*.ts", "*.mts", "*.tsx", "*.java", "*.kt", "*.rb",
];

/// In each pattern the first group is the test's name.
const TESTS: &[&str] = &[
    r"(?m)^\s*(?:async )?def (test\w*)",
    r"#\[(?:\w+::)?test\b[^\]]*\]\s*(?:#\[[^\]]*\]\s*)*(?:pub )?(?:async )?fn (\w+)",
    r"(?m)^func (Test\w*)\(",
    r#"(?m)^\s*(?:await )?(?:t\.)?(?:it|test)[( ]\s*['"`]([^\n]+?)['"`]\s*(?:,|do)"#,
    r"@Test\b[^{]*?(?:void|fun) (\w+)\(",
];

pub fn is_in_test_folder(path: &str) -> bool {
    split(path).0.split('/').any(|name| ["test", "tests", "__tests__", "spec"].contains(&name))
}

pub fn has_a_tests_name(path: &str) -> bool {
    let name = file_name(path);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let usual = ["test", "tests", "test_*", "*_test", "*.test", "*.spec", "*_spec", "*Test"];
    is_one_of(stem, &usual)
}

pub fn is_test_file(path: &str) -> bool {
    has_a_tests_name(path) || is_in_test_folder(path)
}

/// Whether [`deleted`] needs the text of a changed file. Rust keeps tests beside the code.
pub fn is_worth_reading(path: &str) -> bool {
    is_one_of(path, SOURCES) && (is_test_file(path) || path.ends_with(".rs"))
}

fn tests_in(text: &str) -> BTreeSet<&str> {
    static PATTERNS: LazyLock<Vec<Regex>> =
        LazyLock::new(|| TESTS.iter().filter_map(|pattern| Regex::new(pattern).ok()).collect());
    let found = PATTERNS.iter().flat_map(|pattern| pattern.captures_iter(text));
    found.filter_map(|found| Some(found.get(1)?.as_str())).collect()
}

/// Lists each test file that is gone, and each test that is gone from a file that stays, as `path: name`.
/// A test or file that has only moved does not count.
pub fn deleted(changed: &[String], before: &CommitFiles, after: &CommitFiles) -> Vec<String> {
    let mut arrived = BTreeSet::<&str>::new();
    for path in changed {
        arrived
            .extend(tests_in(after.text(path)).difference(&tests_in(before.text(path))).copied());
    }
    let mut deleted = Vec::new();
    for path in changed {
        let Some(old) = before.get(path) else { continue };
        let had = tests_in(&old.text);
        let has = tests_in(after.text(path));
        let gone: Vec<&str> =
            had.difference(&has).filter(|name| !arrived.contains(*name)).copied().collect();
        let has_moved = changed.iter().any(|other| {
            let has_its_name = file_name(other) == file_name(path) && !before.has(other);
            after.get(other).is_some_and(|file| file.id == old.id || has_its_name)
        });
        if after.has(path) || !is_test_file(path) || gone.len() < had.len() {
            deleted.extend(gone.iter().map(|name| format!("{path}: {name}")));
        } else if !has_moved {
            deleted.push(path.clone());
        }
    }
    deleted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deleted_tests_are_listed_and_moved_ones_are_not() {
        let before = CommitFiles::of(&[
            ("a_test.go", "func TestA(t *testing.T) {}"),
            ("src/lib.rs", "#[test]\nfn kept() {}\n#[tokio::test]\nasync fn gone() {}"),
            ("tests/test_b.py", "def test_moved(): pass"),
            ("tests/c.sh", "true"),
            ("x.test.js", "it('adds up', () => {})"),
        ]);
        let after = CommitFiles::of(&[
            ("src/lib.rs", "#[test]\nfn kept() {}"),
            ("tests/test_d.py", "def test_moved(): return"),
            ("x.test.js", ""),
        ]);
        let changed: BTreeSet<&str> =
            before.under("").chain(after.under("")).map(|(path, _)| path).collect();
        let changed: Vec<String> = changed.into_iter().map(str::to_owned).collect();
        assert_eq!(
            deleted(&changed, &before, &after),
            ["a_test.go", "src/lib.rs: gone", "tests/c.sh", "x.test.js: adds up"]
        );
    }
}
