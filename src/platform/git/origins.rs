//! Where lines and commits came from.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Git, Oid, Repo, text};
use crate::error::Result;

const NOTES: &str = "refs/notes/lanelog";

/// The commit that last changed each stretch of a file, with how many lines that is. None is for edits
/// that are not committed.
pub fn blame(cwd: &Path, path: &Path, line: Option<u32>) -> Result<Vec<(Option<Oid>, u64)>> {
    let git = Git::new(cwd, &[], "blame").literally().args(["--incremental", "--no-textconv"]);
    let output = git.args(line.map(|line| format!("-L{line},{line}"))).arg("--").arg(path).run()?;
    let stretch = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
        [id, _, _, lines] => {
            let commit = Oid::try_from(id.to_owned()).ok()?;
            Some((Some(commit).filter(|_| id.contains(|c| c != '0')), lines.parse().ok()?))
        }
        _ => None,
    };
    Ok(text(&output).lines().filter_map(stretch).collect())
}

impl Repo {
    pub fn message(&self, commit: &Oid) -> Result<String> {
        Ok(text(&self.log("%B").arg("--no-walk").arg(commit).arg("--").run()?).replace('\0', ""))
    }

    /// The parents of each commit that `tips` have and `bottom` lacks. Any of those may be gone.
    pub fn parents(&self, tips: &[&Oid], bottom: &Oid) -> Result<BTreeMap<Oid, Vec<Oid>>> {
        let wanted: String =
            tips.iter().map(|tip| format!("{tip}\n")).chain([format!("^{bottom}\n")]).collect();
        let output = self
            .git("rev-list")
            .args(["--parents", "--ignore-missing", "--stdin"])
            .input(wanted.as_bytes())?
            .run()?;
        let family = |line: &str| {
            let mut ids = line.split(' ').filter_map(|id| Oid::try_from(id.to_owned()).ok());
            Some((ids.next()?, ids.collect()))
        };
        Ok(text(&output).lines().filter_map(family).collect())
    }

    pub fn add_note(&self, commit: &Oid, note: &str) -> Result<()> {
        self.git("notes").args(["--ref", NOTES, "append", "-m", note]).arg(commit).run().map(drop)
    }

    /// The lines of all of lanelog's notes.
    pub fn notes(&self) -> Result<String> {
        let Some(notes) = self.resolve(NOTES)? else { return Ok(String::new()) };
        let options = ["-h", "--text", "--no-color", "--no-line-number", "--no-column", "-e", ""];
        Ok(text(&self.git("grep").args(options).arg(notes).arg("--").ask()?.unwrap_or_default()))
    }
}
