//! Paths in the one spelling that git, the agent CLIs and lanelog agree on.

use std::borrow::Cow;
use std::io;
use std::path::{Component, Path, PathBuf};

/// With links resolved. `Path::canonicalize` would begin with `\\?\` on Windows, which git does not know.
pub fn real(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    dunce::canonicalize(path)
}

/// With links resolved, as far as the path exists.
pub fn real_so_far(path: &Path) -> PathBuf {
    let resolved = |top: &Path| Some(real(top).ok()?.join(path.strip_prefix(top).ok()?));
    let resolved = path.ancestors().find_map(resolved);
    resolved.map_or_else(|| path.to_owned(), |path| path.components().collect())
}

pub fn link_target(link: &Path) -> io::Result<PathBuf> {
    std::fs::read_link(link).map(|target| dunce::simplified(&target).to_owned())
}

/// Whether it means the same in any folder: it starts with a slash, or on Windows with a drive.
pub fn is_rooted(path: &str) -> bool {
    matches!(Path::new(path).components().next(), Some(Component::RootDir | Component::Prefix(_)))
}

/// A path as an agent's shell means it. In Git Bash, `/c/src` is `C:/src`.
pub fn from_shell(path: &str) -> Cow<'_, str> {
    match path.as_bytes() {
        [b'/', drive] | [b'/', drive, b'/', ..] if cfg!(windows) && drive.is_ascii_alphabetic() => {
            format!("{}:/{}", char::from(*drive), path.get(3..).unwrap_or_default()).into()
        }
        _ => path.into(),
    }
}

/// With forward slashes, which Windows takes too, and a shell does not eat.
pub fn for_shell(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// A typed line, made ready to be split as a POSIX shell would. On Windows a backslash before a name
/// belongs to a path, and must survive that.
pub fn protect_separators(line: &str) -> String {
    let (mut protected, mut chars, mut open_quote) = (String::new(), line.chars().peekable(), None);
    while let Some(c) = chars.next() {
        protected.push(c);
        match (open_quote, c) {
            (None | Some('"'), '\\') => match chars.peek() {
                Some(next)
                    if cfg!(windows) && (next.is_alphanumeric() || "._{".contains(*next)) =>
                {
                    protected.push(c)
                }
                _ => protected.extend(chars.next()),
            },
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
