//! Finds a gate such as `cd ~/shop && make test`, which tests the user's own checkout and not the work.

use std::path::{Path, PathBuf};

use crate::policy::argv::Argv;

/// A gate that has one of these knows where the work is, and may use the user's checkout for something else.
const NAMES_THE_WORK: [&str; 4] = ["{worktree}", "{source_commit}", "{branch}", "{slug}"];

/// A whole path in a gate.
#[derive(Debug, PartialEq, Eq)]
pub struct NamedPath {
    pub path: PathBuf,
    /// Whether the gate goes there, as with `cd` or `make -C`.
    pub is_entered: bool,
}

/// Lists the whole paths by which a gate could mean what it tests. `root` is the user's checkout.
pub fn named_paths(gate: &Argv, root: &Path, home: Option<&Path>) -> Vec<NamedPath> {
    let words = match gate.shell_line() {
        Some(line) => {
            shlex::split(&line.replace([';', '&', '|', '(', ')'], " ")).unwrap_or_default()
        }
        None => gate.words().to_vec(),
    };
    if words.iter().any(|word| NAMES_THE_WORK.iter().any(|name| word.contains(name))) {
        return Vec::new();
    }
    let mut found = Vec::new();
    for (at, word) in words.iter().enumerate() {
        let is_entered = match &words[..at] {
            [.., git, option] if git == "git" && option == "-C" => continue,
            [.., before] => ["cd", "pushd", "-C"].contains(&before.as_str()),
            [] => false,
        };
        let value = word.rsplit('=').next().unwrap_or(word);
        let (first, rest) = value.split_once('/').unwrap_or((value, ""));
        let start = match first {
            "~" | "$HOME" | "${HOME}" => home,
            "{repo}" if is_entered => Some(root),
            _ => None,
        };
        let path = start.map_or_else(|| PathBuf::from(value), |start| start.join(rest));
        if path.has_root() {
            found.push(NamedPath { path, is_entered });
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_paths_of_a_gate_are_found_however_they_are_spelled() {
        let found = |line| named_paths(&Argv::shell(line), "/h/shop".as_ref(), Some("/h".as_ref()));
        for (line, path, is_entered) in [
            ("cd /h/shop&&make", "/h/shop", true),
            ("(cd ~/shop/web; npm test)", "/h/shop/web", true),
            ("make -C \"$HOME/shop\" test", "/h/shop", true),
            ("cd {repo} && make", "/h/shop", true),
            ("pytest --rootdir=${HOME}/shop", "/h/shop", false),
        ] {
            assert_eq!(found(line), [NamedPath { path: path.into(), is_entered }], "{line}");
        }
        for line in [
            "cd web && npm test",
            "{repo}/gate.sh {repo}",
            "cd {repo} && ./gate.sh {worktree}",
            "git -C ~/shop fsck && make",
        ] {
            assert_eq!(found(line), [], "{line}");
        }
    }
}
