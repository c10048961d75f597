//! Keeps the files that lanelog writes at a desk out of that desk's `git status`.
//!
//! Without a change to its config, git has one list for this, `info/exclude`, and every worktree
//! reads it. So a rule stands there only while it is needed, and only while the main checkout has
//! no file that it would hide.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::Repo;
use crate::error::{IoContext, Result};
use crate::platform::files;

const HEADING: &[u8] = b"# lanelog writes these at its desks.\n";
const NAMES: [&str; 4] = [".env", ".env.lanelog", ".lane", ".lane.lanelog"];

impl Repo {
    /// Hides `name`, a file at the top of a desk. `root` is the main checkout.
    pub fn hide_at_desks(&self, name: &str, root: &Path) -> Result<()> {
        self.edit_exclusions(|names| {
            names.insert(name.to_owned());
            names.retain(|name| root.join(name).symlink_metadata().is_err());
        })
    }

    /// Takes out the rules that no desk needs, or that hide a file of the main checkout.
    pub fn tidy_exclusions(&self, root: &Path) -> Result<()> {
        self.edit_exclusions(|names| {
            let desks = self.linked();
            names.retain(|name| {
                let path = Path::new(name).into();
                let is_needed = desks.iter().any(|desk| desk.checkout.own_files().cover(&path));
                is_needed && root.join(name).symlink_metadata().is_err()
            });
        })
    }

    fn edit_exclusions(&self, edit: impl Fn(&mut BTreeSet<String>)) -> Result<()> {
        let path = self.git_dir.join("info/exclude");
        let edited = || -> Result<Option<Vec<u8>>> {
            let text = files::if_present(fs::read(&path)).cannot("read", &path)?;
            let (users_lines, before) = split(&text.unwrap_or_default());
            let mut after = before.clone();
            edit(&mut after);
            Ok((after != before).then(|| join(users_lines, &after)))
        };
        // Most calls change nothing, and need not wait for the lock.
        if edited()?.is_none() {
            return Ok(());
        }
        let _lock = self.lock()?;
        let Some(text) = edited()? else { return Ok(()) };
        fs::create_dir_all(files::parent(&path)).cannot("write", &path)?;
        // The file is written in place, since it may be a link to one that the user keeps elsewhere.
        fs::write(&path, text).cannot("write", &path)
    }
}

/// Splits the file into the user's own lines, and the names that lanelog's rules hide.
fn split(text: &[u8]) -> (Vec<u8>, BTreeSet<String>) {
    let mut users_lines = Vec::new();
    let mut names = BTreeSet::new();
    let mut is_under_heading = false;
    for line in text.split_inclusive(|byte| *byte == b'\n') {
        let name = NAMES.into_iter().find(|name| line == format!("/{name}\n").as_bytes());
        if line == HEADING {
            is_under_heading = true;
            users_lines.pop_if(|last| *last == b'\n');
        } else if let Some(name) = name.filter(|_| is_under_heading) {
            names.insert(name.to_owned());
        } else {
            if is_under_heading && !users_lines.is_empty() && !users_lines.ends_with(b"\n") {
                users_lines.push(b'\n');
            }
            is_under_heading = false;
            users_lines.extend(line);
        }
    }
    (users_lines, names)
}

fn join(mut text: Vec<u8>, names: &BTreeSet<String>) -> Vec<u8> {
    if !names.is_empty() {
        text.push(b'\n');
        text.extend(HEADING);
        text.extend(names.iter().flat_map(|name| format!("/{name}\n").into_bytes()));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_lines_come_back_as_they_were() {
        let names = BTreeSet::from([".env".to_owned(), ".lane".to_owned()]);
        for users_lines in ["", "/.env\n", "*.log", "# mine\n\n"] {
            let text = join(users_lines.into(), &names);
            assert_eq!(split(&text), (users_lines.into(), names.clone()), "{users_lines:?}");
        }
        let added_below = [join("a".into(), &names), "b\n".into()].concat();
        assert_eq!(split(&added_below).0, b"a\nb\n");
    }
}
