//! Finds the paths on a line of a ticket, however people spell them.

use std::collections::BTreeSet;

use percent_encoding::percent_decode_str;

use crate::policy::lanes::Pattern;

/// In a forge's address of a file, one of these comes before the branch and the path.
const FILE_PAGES: [&str; 8] =
    ["blob/", "tree/", "blame/", "edit/", "raw/", "src/branch/", "src/commit/", "src/tag/"];

/// What it takes to tell this repository's paths and tickets from other words and links.
#[derive(Clone, Debug, Default)]
pub struct Repository {
    /// Each is one of the repository's web addresses, such as `https://github.com/acme/shop`.
    pub addresses: Vec<String>,
    /// These are the tracked files.
    pub files: BTreeSet<String>,
}

impl Repository {
    /// Returns whether the path is a tracked file, or a folder with one.
    fn has(&self, path: &str) -> bool {
        let folder = format!("{}/", path.trim_end_matches('/'));
        let next = self.files.range(folder.clone()..).next();
        self.files.contains(path) || next.is_some_and(|file| file.starts_with(&folder))
    }

    /// Returns whether `name`, such as `acme/shop`, is this repository's.
    pub(super) fn is_named(&self, name: &str) -> bool {
        let ending = format!("/{}", name.to_lowercase());
        self.addresses.iter().any(|address| address.to_lowercase().ends_with(&ending))
    }

    /// Returns the rest of the address of one of this repository's pages, such as `issues/3`.
    pub(super) fn page<'a>(&self, url: &'a str) -> Option<&'a str> {
        let url = without_scheme(url);
        self.addresses.iter().map(|address| without_scheme(address)).find_map(|address| {
            let (start, rest) = url.split_at_checked(address.len())?;
            let page = rest.strip_prefix('/').filter(|_| start.eq_ignore_ascii_case(address))?;
            // GitLab puts a dash before the page.
            Some(page.trim_start_matches("-/"))
        })
    }

    fn file_at(&self, url: &str) -> Option<String> {
        let page = self.page(url)?.split(['#', '?']).next()?;
        let rest = FILE_PAGES.iter().find_map(|kind| page.strip_prefix(kind))?;
        let rest = percent_decode_str(rest).decode_utf8().ok()?;
        // A branch's name may have slashes too, so the path starts wherever one that exists does.
        let paths: Vec<&str> = rest.match_indices('/').map(|(at, _)| &rest[at + 1..]).collect();
        let path = paths.iter().find(|path| self.has(path)).or(paths.first())?;
        Some((*path).to_owned())
    }
}

fn without_scheme(url: &str) -> &str {
    url.split_once("://").map_or(url, |(_, rest)| rest).trim_start_matches("www.")
}

/// Reads the paths of one ticket.
pub(super) struct PathReader<'a> {
    pub repository: &'a Repository,
    /// The ticket's own address or file, from which a link that starts with `../` leads.
    pub source: &'a str,
}

impl PathReader<'_> {
    /// Returns the paths on a line that is meant to list some. They need not exist yet.
    pub fn listed(&self, line: &str) -> Vec<String> {
        let line = line.strip_prefix('[').and_then(|list| list.strip_suffix(']')).unwrap_or(line);
        let mut paths = Vec::new();
        for (index, part) in line.split('`').enumerate() {
            if index % 2 == 1 {
                paths.extend(self.quoted(part, line.len() == part.len() + 2));
            } else {
                for item in items(part) {
                    paths.extend(self.in_item(item));
                }
            }
        }
        paths
    }

    /// Returns the paths that exist, among the words of any line.
    pub fn mentioned(&self, line: &str) -> Vec<String> {
        let quoted = line.split('`').skip(1).step_by(2).filter(|part| part.contains([' ', '%']));
        let words = line.split([' ', '\t', '`', ',']).map(without_punctuation);
        let candidates = quoted.chain(words).filter(|word| word.contains(['/', '\\', '.']));
        let paths = candidates.filter_map(|word| self.path(word));
        paths.filter(|path| self.repository.has(path)).collect()
    }

    /// Code beside other text may well be a function or a command.
    fn quoted(&self, code: &str, is_alone: bool) -> Option<String> {
        let path = self.path(code)?;
        let could_be_new = if path.contains(' ') {
            is_alone && path.split(' ').next().is_some_and(|first| first.contains('/'))
        } else {
            is_alone || looks_like_path(&path)
        };
        (could_be_new || self.repository.has(&path)).then_some(path)
    }

    /// An item is one path, with or without a remark after it, or else prose that may hold some.
    fn in_item(&self, item: &str) -> Vec<String> {
        let marks = [" - ", " – ", " — ", " (", ": ", " #"];
        let end = marks.iter().filter_map(|mark| item.find(mark)).min().unwrap_or(item.len());
        let head = without_punctuation(&item[..end]);
        if let Some(path) = self.path(head) {
            let is_label = item[end..].starts_with(':') && !looks_like_path(head);
            let could_be_new = looks_like_path(head) && !path.contains(' ');
            if !is_label && (could_be_new || self.repository.has(&path)) {
                return vec![path];
            }
        }
        let words: Vec<&str> = item.split_whitespace().map(without_punctuation).collect();
        let paths: Vec<String> = words.iter().filter_map(|word| self.path(word)).collect();
        if paths.len() == words.len() && paths.iter().all(|path| self.repository.has(path)) {
            return paths;
        }
        let is_meant = |path: &String| {
            is_surely_path(path) || (looks_like_path(path) && self.repository.has(path))
        };
        paths.into_iter().filter(is_meant).collect()
    }

    /// Returns the word as a lane file would spell it, if it could be a path or pattern inside the repository.
    fn path(&self, word: &str) -> Option<String> {
        let word = self.followed(word.trim())?;
        let path = if word.contains("://") {
            self.repository.file_at(&word)?
        } else {
            // A line, a test or an anchor may follow, as in `a.py:42`, `a.py::test` and `a.py#L42`.
            let file = word.split([':', '#']).next()?;
            if word[file.len()..].starts_with(":\\") {
                return None;
            }
            percent_decode_str(file).decode_utf8().ok()?.replace('\\', "/")
        };
        // `/src/a.py` starts at the repository's root, and `/home/me/a.py` at the disk's.
        let top = path.strip_prefix('/').and_then(|rest| rest.split_once('/'));
        if top.is_some_and(|(top, _)| !self.repository.has(top)) {
            return None;
        }
        let path = path.trim_start_matches("./").trim_start_matches('/');
        let is_odd = |c: char| c.is_control() || "`\"'<>|;!=…".contains(c);
        let could_be_path = !path.contains(is_odd)
            && path.contains(char::is_alphanumeric)
            && !path.starts_with(['~', '$'])
            && !path.ends_with("()")
            && !path.contains("//")
            && !path.contains("/...")
            && Pattern::parse(path).is_ok();
        could_be_path.then(|| path.to_owned())
    }

    /// Resolves a link that starts with `../`. Returns None if it leads out of the repository.
    fn followed(&self, link: &str) -> Option<String> {
        if !link.starts_with("../") {
            return Some(link.to_owned());
        }
        let mut folders: Vec<&str> = self.source.split('/').collect();
        folders.pop();
        let mut rest = link;
        while let Some(after) = rest.strip_prefix("../") {
            folders.pop()?;
            rest = after;
        }
        folders.push(rest);
        Some(folders.join("/"))
    }
}

/// Splits a list at its commas and at "and", but not inside the braces of `a/*.{ts,tsx}`.
fn items(text: &str) -> impl Iterator<Item = &str> {
    let mut is_in_braces = false;
    let separates = move |c: char| {
        is_in_braces = c == '{' || (is_in_braces && c != '}');
        !is_in_braces && (c == ',' || c == ';')
    };
    text.split(separates).flat_map(|item| item.split(" and ")).map(str::trim)
}

/// Removes the quotes and the sentence's marks around a word. `app/(shop)` keeps its parentheses.
fn without_punctuation(word: &str) -> &str {
    let quotes = ['"', '\'', '“', '”', '‘', '’', '•', ' '];
    let mut word = word.trim_end_matches(['.', ',', ';', ':', '!', '?']).trim_matches(quotes);
    if !word.contains(")/") {
        word = word.trim_start_matches('(');
    }
    if word.matches(')').count() > word.matches('(').count() {
        word = word.trim_end_matches(')').trim_end_matches('.');
    }
    word.trim_end_matches("'s").trim_end_matches("’s")
}

fn has_extension(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let extension = name.rsplit_once('.').map(|(_, extension)| extension);
    name != "e.g" && name != "i.e" && extension.is_some_and(|it| it.contains(char::is_alphabetic))
}

fn looks_like_path(word: &str) -> bool {
    let is_like_dockerfile =
        word.starts_with(char::is_uppercase) && word.len() > 7 && word.ends_with("file");
    word.contains(['/', '\\', '*']) || has_extension(word) || is_like_dockerfile
}

/// Prose has words such as `and/or` and `Node.js`, so a path in it needs more signs than one.
fn is_surely_path(path: &str) -> bool {
    let is_pattern = path.contains('*') && path.contains(['/', '.']);
    is_pattern || path.ends_with('/') || (path.contains('/') && has_extension(path))
}
