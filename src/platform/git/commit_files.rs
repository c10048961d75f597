//! The files of one commit, read without a checkout, and a commit that differs from it in a few.

use std::collections::BTreeMap;

use super::index::PrivateIndex;
use super::{Oid, Repo, fields, text};
use crate::error::Result;

const LINK: &str = "120000";
const FIXED_DATE: &str = "2000-01-01T00:00:00Z";

/// Every path of a commit, with the text of those files that were asked for.
#[derive(Clone, Debug, Default)]
pub struct CommitFiles(BTreeMap<String, File>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct File {
    /// The mode as git writes it, such as `100644`.
    pub mode: String,
    pub id: String,
    /// The text, which is empty unless it was asked for. The text of a link is its target.
    pub text: String,
}

impl File {
    pub fn is_link(&self) -> bool {
        self.mode == LINK
    }
}

impl CommitFiles {
    pub fn get(&self, path: &str) -> Option<&File> {
        self.0.get(path)
    }

    pub fn has(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    pub fn has_folder(&self, folder: &str) -> bool {
        self.under(folder).next().is_some()
    }

    /// Returns a file's text without any byte order mark. A missing file reads as empty.
    pub fn text(&self, path: &str) -> &str {
        self.get(path).map_or("", |file| file.text.trim_start_matches('\u{feff}'))
    }

    /// Lists the files below a folder, by their whole paths. The root is the empty string.
    pub fn under(&self, folder: &str) -> impl Iterator<Item = (&str, &File)> + use<'_> {
        let start = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let files = self.0.range(start.clone()..).map(|(path, file)| (path.as_str(), file));
        files.take_while(move |(path, _)| path.starts_with(&start))
    }

    #[cfg(test)]
    pub fn of(files: &[(&str, &str)]) -> Self {
        let file = |text: &str| File { mode: "100644".into(), id: text.into(), text: text.into() };
        Self(files.iter().map(|(path, text)| ((*path).to_owned(), file(text))).collect())
    }
}

impl Repo {
    /// Lists a commit's files, and reads the text of every link and of each file that is `wanted`.
    pub fn files_of(&self, commit: &Oid, wanted: impl Fn(&str) -> bool) -> Result<CommitFiles> {
        let listing = self.git("ls-tree").args(["-r", "-z"]).arg(commit).run_cached(None)?;
        let mut files = BTreeMap::new();
        for entry in fields(&listing).map(text) {
            let Some((header, path)) = entry.split_once('\t') else { continue };
            if let [mode, "blob", id] = header.split(' ').collect::<Vec<_>>()[..] {
                let file = File { mode: mode.to_owned(), id: id.to_owned(), text: String::new() };
                files.insert(path.to_owned(), file);
            }
        }
        let to_read = files.iter_mut().filter(|(path, file)| file.is_link() || wanted(path));
        self.read_texts(to_read.map(|(_, file)| file).collect())?;
        Ok(CommitFiles(files))
    }

    fn read_texts(&self, files: Vec<&mut File>) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let ids: String = files.iter().map(|file| format!("{}\n", file.id)).collect();
        let git = self.git("cat-file").arg("--batch=%(objectsize)").input(ids.as_bytes())?;
        let output = git.run_cached(Some(blake3::hash(ids.as_bytes())))?;
        // For each file git prints a line with its size, and then its bytes and a line break.
        let mut rest = output.as_slice();
        for file in files {
            let Some(end) = rest.iter().position(|byte| *byte == b'\n') else { break };
            let size = text(&rest[..end]).parse::<usize>();
            rest = &rest[end + 1..];
            if let Some((bytes, after)) = size.ok().and_then(|size| rest.split_at_checked(size + 1))
            {
                file.text = text(&bytes[..bytes.len() - 1]);
                rest = after;
            }
        }
        Ok(())
    }

    /// Makes a commit on top of `commit` in which each of `files` is replaced, or removed if it is None. A
    /// file with no id is stored from its text. The same arguments always give the same commit.
    pub fn variant_of(&self, commit: &Oid, files: &[(String, Option<File>)]) -> Result<Oid> {
        let mut entries = String::new();
        for (path, file) in files {
            entries += &match file {
                None => format!("0 {commit}\t{path}\0"),
                Some(File { mode, id, .. }) if !id.is_empty() => format!("{mode} {id}\t{path}\0"),
                Some(File { mode, text, .. }) => {
                    let git = self.git("hash-object").args(["-w", "--no-filters", "--stdin"]);
                    format!("{mode} {}\t{path}\0", git.input(text.as_bytes())?.oid()?)
                }
            };
        }
        let index = PrivateIndex::empty(&self.git_dir)?;
        let git = |verb| self.git(verb).env("GIT_INDEX_FILE", index.path());
        git("read-tree").arg("--no-sparse-checkout").arg(commit).run()?;
        git("update-index").args(["-z", "--index-info"]).input(entries.as_bytes())?.run()?;
        let tree = git("write-tree").oid()?;
        self.git("commit-tree")
            .authored_by_lanelog()
            .env("GIT_AUTHOR_DATE", FIXED_DATE)
            .env("GIT_COMMITTER_DATE", FIXED_DATE)
            .args(["-m", "With the target's test recipe", "-p"])
            .args([commit, &tree])
            .oid()
    }
}
