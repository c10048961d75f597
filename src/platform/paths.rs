//! Paths in the one spelling that git, the agent CLIs and lanelog agree on.

use std::borrow::Cow;
use std::io;
use std::path::{Component, Path, PathBuf};

/// Resolves every link in a path. `Path::canonicalize` would add `\\?\` on Windows, which git does not know.
pub fn real(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    dunce::canonicalize(path)
}

/// Resolves the links in the part of a path that exists, and keeps the rest as it is.
pub fn real_so_far(path: &Path) -> PathBuf {
    for ancestor in path.ancestors() {
        if let Ok(resolved) = real(ancestor)
            && let Ok(rest) = path.strip_prefix(ancestor)
        {
            return resolved.join(rest).components().collect();
        }
    }
    path.to_owned()
}

pub fn link_target(link: &Path) -> io::Result<PathBuf> {
    std::fs::read_link(link).map(|target| dunce::simplified(&target).to_owned())
}

/// Whether a path starts with a slash, or on Windows with a drive.
pub fn is_rooted(path: &str) -> bool {
    matches!(Path::new(path).components().next(), Some(Component::RootDir | Component::Prefix(_)))
}

/// Reads a path as an agent's shell means it. In Git Bash, `/c/src` is `C:/src`.
pub fn from_shell(path: &str) -> Cow<'_, str> {
    match path.as_bytes() {
        [b'/', drive] | [b'/', drive, b'/', ..] if cfg!(windows) && drive.is_ascii_alphabetic() => {
            format!("{}:/{}", char::from(*drive), path.get(3..).unwrap_or_default()).into()
        }
        _ => path.into(),
    }
}

/// Spells a path with forward slashes, which Windows accepts and a shell does not take for escapes.
pub fn for_shell(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// Prepares a typed line to be split by POSIX rules. On Windows a backslash before a name belongs to
/// a path, so it is doubled to survive the split.
pub fn protect_separators(line: &str) -> String {
    let continues_path = |next: &char| next.is_alphanumeric() || "._{".contains(*next);
    let mut protected = String::new();
    let mut chars = line.chars().peekable();
    let mut open_quote = None;
    while let Some(c) = chars.next() {
        protected.push(c);
        match (open_quote, c) {
            (None | Some('"'), '\\') => {
                if cfg!(windows) && chars.peek().is_some_and(continues_path) {
                    protected.push('\\');
                } else {
                    protected.extend(chars.next());
                }
            }
            (None, '\'' | '"') => open_quote = Some(c),
            (Some(open), _) if open == c => open_quote = None,
            _ => {}
        }
    }
    protected
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drives_count_on_windows_alone() {
        assert!(is_rooted("/src") && !is_rooted("src") && !is_rooted(""));
        assert_eq!([r"C:\src", "C:src", r"\src"].map(is_rooted), [cfg!(windows); 3]);
        assert_eq!(from_shell("/c/src"), if cfg!(windows) { "c:/src" } else { "/c/src" });
        assert_eq!(from_shell("/cd/src"), "/cd/src");
        let words = shlex::split(&protect_separators(r".\make.bat 'a\b' c\ d")).unwrap();
        assert_eq!(words, [if cfg!(windows) { r".\make.bat" } else { ".make.bat" }, r"a\b", "c d"]);
    }
}
