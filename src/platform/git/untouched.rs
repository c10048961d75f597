//! Files that git calls changed although nobody has edited them.
//!
//! An install or a setup command makes some, and a note in the worktree's git folder remembers how
//! it left them. Others have the very bytes that were committed, which git would now convert, as
//! with line endings that `.gitattributes` does not allow.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;

use super::{Checkout, PATHS_PER_CALL, Pending, RepoPath, fields, text};
use crate::error::Result;
use crate::platform::files;
use crate::platform::os::files::mode;

impl Checkout {
    fn untouched_note(&self) -> PathBuf {
        self.git_dir.join("lanelog-untouched")
    }

    fn noted_as_untouched(&self) -> BTreeMap<String, String> {
        let note = fs::read(self.untouched_note()).unwrap_or_default();
        serde_json::from_slice(&note).unwrap_or_default()
    }

    /// Records that these files do not count as edited, for as long as they stay as they are.
    pub fn note_untouched(&self, paths: &[RepoPath]) -> Result<()> {
        let mut noted = self.noted_as_untouched();
        noted.extend(paths.iter().map(|path| (path.to_string(), self.state_of(path))));
        files::replace(&self.untouched_note(), serde_json::json!(noted).to_string().as_bytes())
    }

    pub fn forget_untouched(&self) {
        let _ = fs::remove_file(self.untouched_note());
    }

    /// Returns a text that changes whenever the file's bytes or mode do.
    fn state_of(&self, path: &RepoPath) -> String {
        let path = self.path.join(path.as_path());
        let Ok(meta) = path.symlink_metadata() else { return "missing".to_owned() };
        let mut hasher = blake3::Hasher::new();
        if let Ok(target) = fs::read_link(&path) {
            hasher.update(target.as_os_str().as_encoded_bytes());
        } else if meta.is_file()
            && let Ok(file) = File::open(&path)
        {
            let _ = hasher.update_reader(file);
        }
        format!("{:o} {}", mode(&meta), hasher.finalize())
    }

    /// Clears `is_edited` on each of the files that nobody has edited.
    pub(super) fn flag_untouched(&self, pending: &mut [Pending]) -> Result<()> {
        if pending.is_empty() {
            return Ok(());
        }
        let noted = self.noted_as_untouched();
        let mut suspects = Vec::new();
        for file in pending.iter_mut().filter(|file| !file.is_staged) {
            let before = noted.get(&file.path.to_string());
            if before.is_some_and(|before| *before == self.state_of(&file.path)) {
                file.is_edited = false;
            } else if !file.is_new && self.may_be_converted(&file.path) {
                suspects.push(file);
            }
        }
        for suspects in suspects.chunks_mut(PATHS_PER_CALL) {
            self.compare_raw_bytes(suspects)?;
        }
        Ok(())
    }

    /// Sets `is_edited` by comparing each file with the index, with none of git's conversions applied.
    fn compare_raw_bytes(&self, files: &mut [&mut Pending]) -> Result<()> {
        let paths: Vec<PathBuf> = files.iter().map(|file| file.path.as_path().into()).collect();
        let ids = self.git("hash-object").args(["--no-filters", "--"]).args(&paths).run()?;
        let indexed =
            self.git("ls-files").literally().args(["-z", "--stage", "--"]).args(&paths).run()?;
        for (file, id) in files.iter_mut().zip(text(&ids).lines()) {
            let meta = self.path.join(file.path.as_path()).symlink_metadata();
            let is_executable = meta.is_ok_and(|meta| mode(&meta) & 0o100 != 0);
            let git_mode = if is_executable { "100755" } else { "100644" };
            let entry = [format!("{git_mode} {id} 0\t").as_bytes(), file.path.as_bytes()].concat();
            file.is_edited = fields(&indexed).all(|other| other != entry);
        }
        Ok(())
    }

    /// Whether `path` is a regular file that some `.gitattributes` could apply to.
    fn may_be_converted(&self, path: &RepoPath) -> bool {
        let mut folders = path.as_path().ancestors().skip(1);
        self.path.join(path.as_path()).symlink_metadata().is_ok_and(|meta| meta.is_file())
            && folders.any(|folder| self.path.join(folder).join(".gitattributes").exists())
    }
}
