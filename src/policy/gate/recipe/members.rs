//! Reads a workspace's list of members. Taking a package off that list keeps its tests from running.

use globset::GlobBuilder;

use super::json;
use crate::platform::git::CommitFiles;
use crate::policy::toolchain::{join, split};

/// Whether the work's version of this file leaves out a package that is still there.
pub fn drops_a_member(path: &str, target: &CommitFiles, work: &CommitFiles) -> bool {
    let (root, name) = split(path);
    let manifest = match name {
        "Cargo.toml" => "Cargo.toml",
        "package.json" | "pnpm-workspace.yaml" => "package.json",
        _ => return false,
    };
    let before = patterns(name, target.text(path));
    let after = patterns(name, work.text(path));
    if before == after {
        return false;
    }
    let files = target.under(root).map(|(path, _)| split(path));
    let mut packages =
        files.filter(|(folder, name)| *name == manifest && work.has(&join(folder, name)));
    packages.any(|(folder, _)| {
        let inside = folder[root.len()..].trim_start_matches('/');
        is_member(inside, &before) && !is_member(inside, &after)
    })
}

/// Returns the patterns of members in the file `name`. A pattern that starts with `!` takes members away.
fn patterns(name: &str, text: &str) -> Vec<String> {
    let strings = |list: &serde_json::Value| -> Vec<String> {
        let items = list.as_array().into_iter().flatten();
        items.filter_map(|item| item.as_str().map(str::to_owned)).collect()
    };
    match name {
        "package.json" => {
            let workspaces = &json(text)["workspaces"];
            [strings(workspaces), strings(&workspaces["packages"])].concat()
        }
        "Cargo.toml" => {
            let manifest: serde_json::Value = toml::from_str(text).unwrap_or_default();
            let excluded = strings(&manifest["workspace"]["exclude"]);
            let excluded = excluded.iter().map(|pattern| format!("!{pattern}"));
            strings(&manifest["workspace"]["members"]).into_iter().chain(excluded).collect()
        }
        _ => {
            let lines = text.lines().skip_while(|line| !line.starts_with("packages:")).skip(1);
            let list = lines.take_while(|line| !line.starts_with(char::is_alphabetic));
            let items = list.filter_map(|line| line.split(" #").next()?.trim().strip_prefix('-'));
            items.map(|item| item.trim().trim_matches(['"', '\'']).to_owned()).collect()
        }
    }
}

fn is_member(folder: &str, patterns: &[String]) -> bool {
    let matches = |pattern: &str| {
        let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
        let glob = GlobBuilder::new(pattern).literal_separator(true).build();
        glob.is_ok_and(|glob| glob.compile_matcher().is_match(folder))
    };
    patterns.iter().any(|pattern| matches(pattern))
        && !patterns.iter().filter_map(|pattern| pattern.strip_prefix('!')).any(matches)
}
