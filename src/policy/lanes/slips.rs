//! Patterns that are well formed, but match nothing because they do not say what their writer meant.
//!
//! Only the repository's files can tell, since a real folder may be named `My Docs`, or even `~`.

use super::owners::normalised;
use super::{Pattern, Policy};
use crate::platform::git::RepoPath;

/// A pattern with one of these starts was most likely meant as a path on its writer's machine.
const OUTSIDE: [&str; 5] = ["~/", "$HOME/", "${HOME}/", "/home/", "/Users/"];

#[derive(Debug, PartialEq, Eq)]
pub struct Slip {
    /// This says that the pattern matches no file, and why.
    pub cause: String,
    pub fix: &'static str,
    /// False if the pattern may just as well name a path that does not exist yet.
    pub is_certain: bool,
}

impl Pattern {
    /// Returns whether [`Self::slip`] could find anything, which spares listing the files.
    pub fn is_doubtful(&self) -> bool {
        self.leads_outside() || self.text.contains(char::is_whitespace)
    }

    fn leads_outside(&self) -> bool {
        let text = self.text.replace('\\', "/");
        let has_drive = text.get(1..3) == Some(":/");
        has_drive || text.contains("://") || OUTSIDE.iter().any(|start| text.starts_with(start))
    }

    /// Returns why the pattern matches none of the repository's `files`, if its spelling is to blame.
    pub fn slip(&self, files: &[RepoPath]) -> Option<Slip> {
        let matches_any = |it: &Self| files.iter().any(|file| it.matches(&normalised(file)));
        if !self.is_doubtful() || matches_any(self) {
            return None;
        }
        if self.leads_outside() {
            return Some(Slip {
                cause: format!("`{self}` matches no file, since it starts outside the repository"),
                fix: "write the path from the repository's root",
                is_certain: true,
            });
        }
        // The space in `*.{ts, tsx}` is no part of a name.
        let has_space = |name: &String| name.contains(char::is_whitespace);
        if !self.globs.iter().flat_map(|glob| &glob.segments).any(has_space) {
            return None;
        }
        let mut words = self.text.split_whitespace().filter_map(|word| Self::parse(word).ok());
        Some(Slip {
            cause: format!(
                "`{self}` matches no file, since it is read as one path with a space in it"
            ),
            fix: "give each pattern by itself, or write `?` for a real space",
            is_certain: words.any(|word| matches_any(&word)),
        })
    }
}

impl Policy {
    pub fn doubtful_patterns(&self) -> Vec<&Pattern> {
        let listed = self.lists().flat_map(|list| self.patterns(list));
        let forbidden = self.seats.values().flat_map(|seat| &seat.forbidden);
        listed.chain(forbidden).filter(|pattern| pattern.is_doubtful()).collect()
    }

    /// Returns a note for each of the policy's patterns that has a slip.
    pub fn slips(&self, files: &[RepoPath]) -> Vec<String> {
        let note = |pattern: &Pattern| {
            let Slip { cause, fix, .. } = pattern.slip(files)?;
            Some(format!("line {} of the policy: {cause}; {fix}", pattern.spot.line))
        };
        self.doubtful_patterns().into_iter().filter_map(note).collect()
    }
}
