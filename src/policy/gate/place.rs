//! Finds a gate such as `cd ~/shop && make test`, which tests the user's own checkout and not the work.

use std::path::{Path, PathBuf};

use crate::policy::argv::Argv;

/// A gate that has one of these knows where the work is, and may use the user's checkout for something else.
const NAMES_THE_WORK: [&str; 3] = ["{worktree}", "{source_commit}", "{branch}"];

/// Lists the whole paths by which a gate could mean what it tests. `root` is the user's checkout.
pub fn named_paths(gate: &Argv, root: &Path, home: Option<&Path>) -> Vec<PathBuf> {
    let words = match gate.shell_line_among_options() {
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
            [.., git, option] | [.., git, _, option] if git == "git" && option == "-C" => continue,
            [.., before] => ["cd", "pushd", "-C"].contains(&before.as_str()),
            [] => false,
        };
        let value = word.rsplit('=').next().unwrap_or(word).trim_start_matches("-C");
        let (first, rest) = value.split_once('/').unwrap_or((value, ""));
        let start = match first {
            "~" | "$HOME" | "${HOME}" => home,
            "{repo}" if is_entered => Some(root),
            _ => None,
        };
        let path = start.map_or_else(|| PathBuf::from(value), |start| start.join(rest));
        if path.has_root() {
            found.push(path);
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
        for (line, path) in [
            ("cd /h/shop&&make", "/h/shop"),
            ("(cd ~/shop/web; npm test)", "/h/shop/web"),
            ("make -C \"$HOME/shop\" test", "/h/shop"),
            ("make -C/h/shop {slug}", "/h/shop"),
            ("cd {repo} && make", "/h/shop"),
            ("pytest --rootdir=${HOME}/shop", "/h/shop"),
        ] {
            assert_eq!(found(line), [Path::new(path)], "{line}");
        }
        for line in [
            "cd web && npm test",
            "{repo}/gate.sh {repo}",
            "cd {repo} && ./gate.sh {worktree}",
            "git --no-pager -C ~/shop fsck && make",
        ] {
            assert!(found(line).is_empty(), "{line}");
        }
    }
}
