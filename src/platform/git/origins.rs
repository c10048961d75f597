//! Where lines and commits came from.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Checkout, Git, Oid, Repo, fields, text};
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

    /// Whether a commit of the range has that text in its message.
    pub fn mentions(&self, from: &Oid, to: &Oid, text: &str) -> Result<bool> {
        let git = self.git("rev-list").args([
            "--max-count=1",
            "--ignore-missing",
            "--fixed-strings",
            &format!("--grep={text}"),
        ]);
        Ok(!git.arg(to).args([&format!("^{from}"), "--"]).run()?.is_empty())
    }

    /// Each line of lanelog's notes, with the commit that it is on.
    pub fn notes(&self) -> Result<Vec<(Oid, String)>> {
        let Some(notes) = self.resolve(NOTES)? else { return Ok(Vec::new()) };
        let options = ["-z", "--text", "--no-color", "--no-line-number", "--no-column", "-e", ""];
        let found =
            text(&self.git("grep").args(options).arg(notes).arg("--").ask()?.unwrap_or_default());
        // A note's path is its commit's id, in folders if there are many.
        let noted = |line: &str| {
            let (path, line) = line.split_once(':')?.1.split_once('\0')?;
            Some((path.replace('/', "").try_into().ok()?, line.to_owned()))
        };
        Ok(found.lines().filter_map(noted).collect())
    }
}

/// What one commit changed. A rename is both of its paths.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Touched {
    pub author: String,
    pub paths: Vec<String>,
}

impl Checkout {
    /// Of the latest commits that are no merges, newest first.
    pub fn touched(&self, count: usize) -> Result<Vec<Touched>> {
        let options = [
            "-z",
            "--no-merges",
            "--no-renames",
            "--name-only",
            "--no-relative",
            "--no-show-signature",
            "--no-notes",
            "--format=/%an",
        ];
        let output = self
            .git("log")
            .args(options)
            .args([&format!("--max-count={count}"), "HEAD", "--"])
            .run()?;
        let mut commits: Vec<Touched> = Vec::new();
        // No path starts with a slash.
        for field in fields(&output).filter(|field| !field.is_empty()) {
            match (field.strip_prefix(b"/"), commits.last_mut()) {
                (Some(author), _) => {
                    commits.push(Touched { author: text(author), paths: Vec::new() })
                }
                (None, Some(commit)) => commit.paths.push(text(
                    field.strip_prefix(b"\n").filter(|_| commit.paths.is_empty()).unwrap_or(field),
                )),
                (None, None) => {}
            }
        }
        Ok(commits)
    }

    /// The files that `.gitattributes` marks as `linguist-generated`.
    pub fn generated(&self) -> Result<Vec<String>> {
        let marked = [":(attr:linguist-generated)", ":(attr:linguist-generated=true)"];
        Ok(fields(&self.git("ls-files").args(["-z", "--"]).args(marked).run()?).map(text).collect())
    }
}
