//! The rules of `docs/architecture.md` that are about what is absent.

#![allow(clippy::unwrap_used)]

#[path = "layers/imports.rs"]
mod imports;

use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

/// Each may import only from those after it.
const LAYERS: [&str; 15] = [
    "reader",
    "cli",
    "tools",
    "workflows",
    "recovery",
    "effects",
    "runtime",
    "commands",
    "engines",
    "projections",
    "policy",
    "events",
    "platform",
    "error",
    "limits",
];

struct Source {
    /// From `src/`.
    path: String,
    /// Without comments and unit tests.
    code: String,
}

impl Source {
    fn layer(&self) -> &str {
        self.path.split(['/', '.']).next().unwrap()
    }
}

fn files_under(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

fn sources() -> Vec<Source> {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let source = |file: PathBuf| {
        let text = fs::read_to_string(&file).unwrap();
        let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        let code = lines
            .filter(|line| !line.trim_start().starts_with("//"))
            .collect::<Vec<_>>()
            .join("\n");
        Source { path: file.strip_prefix(&src).unwrap().to_str().unwrap().to_owned(), code }
    };
    let is_product =
        |source: &Source| source.path.ends_with(".rs") && !source.path.ends_with("tests.rs");
    files_under(&src)
        .into_iter()
        .map(source)
        .filter(is_product)
        .filter(|source| !["lib", "main"].contains(&source.layer()))
        .collect()
}

/// The files in which `pattern` occurs although `allowed` says no.
fn offenders(pattern: &str, allowed: impl Fn(&Source) -> bool) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    sources()
        .into_iter()
        .filter(|source| !allowed(source) && pattern.is_match(&source.code))
        .map(|source| source.path)
        .collect()
}

const NONE: [&str; 0] = [];

#[test]
fn imports_point_down() {
    let (import, mut seen) = (Regex::new(r"\bcrate::(\w*)").unwrap(), 0);
    for source in sources() {
        let rank = LAYERS.iter().position(|layer| *layer == source.layer()).unwrap();
        for imported in import.captures_iter(&source.code) {
            assert!(
                LAYERS[rank..].contains(&&imported[1]),
                "{} imports crate::{}",
                source.path,
                &imported[1]
            );
            seen += 1;
        }
        let depth =
            source.path.matches('/').count() + usize::from(!source.path.ends_with("mod.rs"));
        assert!(
            !source.code.contains(&"super::".repeat(depth)),
            "{} leaves its layer through `super`",
            source.path
        );
    }
    assert!(seen > 100);
}

#[test]
fn no_files_import_each_other_round_a_circle() {
    let mut sources = sources();
    // These are the halves of `platform`'s modules that differ from one system to the next.
    sources.retain(|source| !source.path.starts_with("platform/os/"));
    assert_eq!(imports::circles(&sources), Vec::<Vec<String>>::new());
}

#[test]
fn a_circle_is_found_through_a_re_export_and_a_call() {
    let source = |path: &str, code: &str| Source { path: path.to_owned(), code: code.to_owned() };
    let sources = [
        source("a/mod.rs", "mod one; pub use one::{One};"),
        source(
            "a/one.rs",
            "use crate::b::{self, unused}; fn f() { b::two::call(); super::own(); }",
        ),
        source("b/mod.rs", "pub mod two;"),
        source("b/two.rs", "use crate::a::One; fn call(_: One) {}"),
    ];
    assert_eq!(imports::circles(&sources), [["a::one", "b::two"]]);
    assert!(imports::circles(&sources[..3]).is_empty());
}

#[test]
fn replay_reads_no_config() {
    assert_eq!(offenders("crate::policy", |source| source.layer() != "projections"), NONE);
}

#[test]
fn handlers_projections_and_policy_are_pure() {
    let impure = r"std::(fs|process|thread)|platform::(files|child|random|lock|tree)|::now\(|::random\(|\.liveness\(";
    let caches =
        |source: &Source| source.path.contains("snapshot") || source.path.contains("history");
    assert_eq!(
        offenders(impure, |source| !["commands", "projections", "policy"]
            .contains(&source.layer())
            || caches(source)),
        NONE
    );
}

#[test]
fn only_cli_prints_or_reads_the_environment() {
    assert_eq!(
        offenders(
            r"env::(var|args|temp_dir|current_dir)|print(ln)?!|(io|anstream)::std(out|err)",
            |source| source.layer() == "cli"
        ),
        NONE
    );
}

#[test]
fn the_operating_system_stays_in_platform() {
    assert_eq!(
        offenders(
            r"\bunsafe |target_os|std::os::|\bnix::|[^:]Command::new|process::Command::new",
            |source| source.layer() == "platform"
        ),
        NONE
    );
    assert_eq!(offenders("chrono::", |source| source.path == "platform/clock.rs"), NONE);
    assert_eq!(offenders("fs2::", |source| source.path == "platform/lock.rs"), NONE);
}
