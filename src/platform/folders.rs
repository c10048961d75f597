//! Whole folders: copying, measuring and removing them. A link is never followed.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use super::files::{if_present, link_like, parent};
use super::os::files as os;
use super::paths;
use crate::error::{IoContext, Result};

/// Copies files from one checkout to the same place in another.
pub struct Copier<'a> {
    pub from: &'a Path,
    pub to: &'a Path,
}

impl Copier<'_> {
    /// Shares blocks with the original where the file system can. Modes are kept. False, with
    /// nothing written, if something is there already or a link stands on the way.
    pub fn copy(&self, path: &Path) -> Result<bool> {
        if !is_vacant(self.to, path) {
            return Ok(false);
        }
        let folder = parent(&self.to.join(path)).to_owned();
        fs::create_dir_all(&folder).cannot("create", &folder)?;
        let mut pending = vec![path.to_owned()];
        while let Some(path) = pending.pop() {
            let copied = if_present(self.copy_entry(&path)).cannot("copy", &self.from.join(&path));
            pending.extend(copied?.into_iter().flatten());
        }
        Ok(true)
    }

    /// Returns what a folder holds.
    fn copy_entry(&self, path: &Path) -> io::Result<Vec<PathBuf>> {
        let (from, to) = (self.from.join(path), self.to.join(path));
        let meta = fs::symlink_metadata(&from)?;
        if meta.is_dir() {
            fs::create_dir(&to)?;
            os::set_mode(&to, os::mode(&meta) | 0o700)?;
            return fs::read_dir(&from)?.map(|entry| Ok(path.join(entry?.file_name()))).collect();
        } else if meta.is_symlink() {
            link_like(&from, &self.retarget(&from, paths::link_target(&from)?), &to)?;
        } else if meta.is_file() && reflink_copy::reflink_or_copy(&from, &to)?.is_none() {
            fs::set_permissions(&to, meta.permissions())?;
        }
        Ok(Vec::new())
    }

    /// A link into the first checkout leads into the second. One that leaves it leads where it did.
    fn retarget(&self, link: &Path, target: PathBuf) -> PathBuf {
        let leads_to = plain(&parent(link).join(&target));
        match leads_to.strip_prefix(self.from) {
            Ok(_) if target.is_relative() => target,
            Ok(inside) => self.to.join(inside),
            Err(_) => leads_to,
        }
    }
}

/// Whether nothing is at `path` below `top`, and only real folders are on the way to it.
fn is_vacant(top: &Path, path: &Path) -> bool {
    let kind = |path: &Path| fs::symlink_metadata(top.join(path)).ok();
    kind(path).is_none()
        && path.ancestors().skip(1).all(|folder| kind(folder).is_none_or(|meta| meta.is_dir()))
}

/// With `.` and `..` worked out, by the words alone.
pub fn plain(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    plain
}

/// Visits `top` and all below it. `visit` says whether to go into a folder.
pub fn walk(top: &Path, mut visit: impl FnMut(&Path, &Metadata) -> bool) {
    let mut enters = |path: &Path, meta: io::Result<Metadata>| {
        meta.is_ok_and(|meta| visit(path, &meta) && meta.is_dir())
    };
    let mut pending =
        Vec::from_iter(enters(top, fs::symlink_metadata(top)).then(|| top.to_owned()));
    while let Some(folder) = pending.pop() {
        // An entry is asked relative to its open folder, which spares the kernel the whole path.
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            pending.extend(Some(entry.path()).filter(|path| enters(path, entry.metadata())));
        }
    }
}

/// What a folder holds. Nothing, if it cannot be read.
pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The real folders in a folder. This asks the disk nothing about the files.
pub fn subfolders(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path())
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Measure {
    /// On disk.
    pub bytes: u64,
    pub last_written: Option<SystemTime>,
    /// In characters.
    pub longest_path: usize,
}

pub fn measure(top: &Path) -> Measure {
    let mut measure = Measure::default();
    walk(top, |path, meta| {
        measure.bytes += os::bytes_on_disk(meta);
        measure.last_written = measure.last_written.max(meta.modified().ok());
        measure.longest_path = measure.longest_path.max(path.to_string_lossy().chars().count());
        true
    });
    measure
}

/// Adds the name, size, mode and time of all at or below `top` to `hasher`, which so tells whether
/// anything there has changed. It passes over whatever has one of the names `except`.
pub fn add_state(hasher: &mut blake3::Hasher, top: &Path, except: &[&str]) {
    // The parts are added up, so that the order in which the disk lists them does not count.
    let mut sum = 0_u128;
    walk(top, |path, meta| {
        if path.file_name().is_some_and(|name| except.iter().any(|it| name == *it)) {
            return false;
        }
        let mut part = blake3::Hasher::new();
        part.update(path.as_os_str().as_encoded_bytes()).update(&os::mode(meta).to_le_bytes());
        if !meta.is_dir() {
            part.update(&meta.len().to_le_bytes()).update(&os::changed_ns(meta).to_le_bytes());
        }
        let mut bytes = [0; 16];
        part.finalize_xof().fill(&mut bytes);
        sum = sum.wrapping_add(u128::from_le_bytes(bytes));
        true
    });
    hasher.update(&sum.to_le_bytes());
}

/// Copies a file or folder with its times, for a build tool that goes by those.
pub fn copy_with_times(from: &Path, to: &Path) -> io::Result<()> {
    let meta = fs::symlink_metadata(from)?;
    if meta.is_dir() {
        fs::create_dir_all(to)?;
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            copy_with_times(&from.join(&name), &to.join(&name))?;
        }
    } else if meta.is_symlink() {
        link_like(from, &fs::read_link(from)?, to)?;
    } else if meta.is_file() {
        reflink_copy::reflink_or_copy(from, to)?;
        os::set_mode(to, 0o600)?;
        fs::File::options().write(true).open(to)?.set_modified(meta.modified()?)?;
        fs::set_permissions(to, meta.permissions())?;
    }
    Ok(())
}

/// Removes whatever is at `path`, if anything is.
pub fn remove_any(path: &Path) -> Result<()> {
    if path.symlink_metadata().is_ok_and(|meta| meta.is_dir()) {
        return remove(path);
    }
    if_present(super::files::remove_entry(path)).map(drop).cannot("remove", path)
}

/// Makes a link `at` that place.
pub fn link(target: &Path, at: &Path) -> io::Result<()> {
    os::link(target, at, parent(at).join(target).is_dir())
}

/// Removes a folder with all that it holds, read-only folders included.
pub fn remove(top: &Path) -> Result<()> {
    if if_present(fs::remove_dir_all(top)).is_ok() {
        return Ok(());
    }
    walk(top, |path, meta| meta.is_dir() && os::set_mode(path, 0o700).is_ok());
    if_present(fs::remove_dir_all(top)).map(drop).cannot("remove", top)
}

#[cfg(unix)]
#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn copied_links_lead_into_the_copy_or_where_they_did() {
        let dir = tempfile::tempdir().unwrap();
        let (from, to) = (dir.path().join("main"), dir.path().join("desks/one"));
        fs::create_dir_all(from.join("deps")).unwrap();
        let links = [
            ("near", PathBuf::from("../lib"), PathBuf::from("../lib")),
            ("spelled-out", from.join("lib"), to.join("lib")),
            ("outside", PathBuf::from("../../shared"), dir.path().join("shared")),
        ];
        for (name, target, _) in &links {
            symlink(target, from.join("deps").join(name)).unwrap();
        }
        assert!(Copier { from: &from, to: &to }.copy("deps".as_ref()).unwrap());
        for (name, _, copied) in links {
            assert_eq!(fs::read_link(to.join("deps").join(name)).unwrap(), copied);
        }
    }

    #[test]
    fn nothing_is_copied_through_a_link() {
        let dir = tempfile::tempdir().unwrap();
        let [from, to, outside] = ["from", "to", "outside"].map(|name| dir.path().join(name));
        [&from.join("app"), &to, &outside].iter().for_each(|dir| fs::create_dir_all(dir).unwrap());
        fs::write(from.join("app/.env"), "A=1").unwrap();
        symlink(&outside, to.join("app")).unwrap();
        assert!(!Copier { from: &from, to: &to }.copy("app/.env".as_ref()).unwrap());
        assert_eq!(entries(&outside).count(), 0);
    }
}
