//! Private folders, whole-file replacement and bounded reads.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use super::os::files as os;
use crate::error::{IoContext, Result};

/// Makes a folder, and any missing parent, that only the user can enter.
pub fn make_private_dir(path: &Path) -> Result<()> {
    os::make_private_dir(path).cannot("create", path)
}

/// Makes a new name in a folder survive a power cut.
pub fn sync_dir(path: &Path) -> Result<()> {
    os::sync_dir(path).cannot("sync", path)
}

/// Replaces a file by rename, so that a reader sees the old bytes or the new, never a mix.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    write_and_rename(path, bytes, false).cannot("write", path)
}

/// Like [`replace`], and the new bytes survive a power cut.
pub fn replace_durably(path: &Path, bytes: &[u8]) -> Result<()> {
    write_and_rename(path, bytes, true).cannot("write", path)?;
    sync_dir(parent(path))
}

/// Writes a file of the user's repository, with the usual modes. A link there is replaced, not followed.
pub fn write_shared(path: &Path, bytes: &[u8]) -> Result<()> {
    fs::create_dir_all(parent(path)).cannot("create", parent(path))?;
    replace(path, bytes)?;
    os::set_mode(path, 0o644).cannot("write", path)
}

pub fn make_executable(path: &Path) -> Result<()> {
    os::set_mode(path, 0o755).cannot("write", path)
}

/// Like [`replace`]. A file that is there already keeps its mode, and a new one is private.
pub fn rewrite(path: &Path, bytes: &[u8]) -> Result<()> {
    let before = fs::symlink_metadata(path).ok().filter(fs::Metadata::is_file);
    replace(path, bytes)?;
    before
        .map_or(Ok(()), |before| fs::set_permissions(path, before.permissions()))
        .cannot("write", path)
}

fn write_and_rename(path: &Path, bytes: &[u8], sync: bool) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(parent(path))?;
    file.write_all(bytes)?;
    if sync {
        file.as_file().sync_data()?;
    }
    // Its own `persist` fails on Windows while a reader has the old file open.
    let draft = file.into_temp_path().keep()?;
    os::rename(&draft, path).inspect_err(|_| drop(fs::remove_file(&draft)))
}

/// The folder that holds `path`; the root is its own parent.
pub fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Turns "no such file" into None, and leaves every other error as it is.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Reads one byte past `limit` at most, so the caller can tell that there was too much.
pub fn read_capped(source: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The start of a plain file as text. Anything else, such as a pipe, is not opened, and is empty.
pub fn head(path: &Path, limit: usize) -> String {
    let file = path.is_file().then(|| File::open(path).ok()).flatten();
    let bytes = file.and_then(|file| read_capped(file, limit).ok()).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// A file of settings, which need not be there.
pub fn text_or_empty(path: &Path) -> String {
    head(path, crate::limits::CONFIG_BYTES)
}

/// The last whole lines of a file that fit in `limit` bytes. Empty if it cannot be read.
pub fn tail(path: &Path, limit: usize) -> String {
    let read = || -> io::Result<String> {
        let mut file = File::open(path)?;
        let start = file.metadata()?.len().saturating_sub(limit as u64);
        file.seek(SeekFrom::Start(start))?;
        let bytes = read_capped(file, limit)?;
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_end();
        let whole_lines = text.split_once('\n').filter(|_| start > 0).map(|(_, rest)| rest);
        Ok(whole_lines.unwrap_or(text).to_owned())
    };
    read().unwrap_or_default()
}

/// Changes whenever a file is written, replaced or has its mode changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub len: u64,
    pub changed_ns: i128,
}

impl Stamp {
    pub fn of(path: &Path) -> io::Result<Self> {
        let meta = fs::symlink_metadata(path)?;
        Ok(Self { len: meta.len(), changed_ns: os::changed_ns(&meta) })
    }

    /// Of what the path leads to, if it is a link.
    pub fn of_target(path: &Path) -> io::Result<Self> {
        let meta = fs::metadata(path)?;
        Ok(Self { len: meta.len(), changed_ns: os::changed_ns(&meta) })
    }
}

/// Copies a file, or the files in a folder, unless they come to more than `limit` bytes. Each
/// file counts as a block at least, which bounds their number too. A link is copied as a link.
pub fn copy_if_small(from: &Path, to: &Path, limit: u64) -> Result<bool> {
    const BLOCK: u64 = 4096;
    let (mut pending, mut copies, mut total) =
        (vec![(from.to_owned(), to.to_owned())], Vec::new(), 0);
    while let Some((from, to)) = pending.pop() {
        let Some(meta) = if_present(fs::symlink_metadata(&from)).cannot("read", &from)? else {
            continue;
        };
        total += meta.len().max(BLOCK);
        if total > limit {
            return Ok(false);
        } else if meta.is_dir() {
            let entries = fs::read_dir(&from).cannot("list", &from)?.flatten();
            pending.extend(entries.map(|entry| (entry.path(), to.join(entry.file_name()))));
        } else if meta.is_file() || meta.is_symlink() {
            copies.push((from, to));
        }
    }
    for (from, to) in copies {
        make_private_dir(parent(&to))?;
        // An earlier copy may be a link, which must not be written through.
        let _ = remove_entry(&to);
        match fs::read_link(&from) {
            Ok(target) => link_like(&from, &target, &to),
            Err(_) => fs::copy(&from, to).map(drop),
        }
        .cannot("save", &from)?;
    }
    Ok(true)
}

/// Moves a file, link or folder, across file systems too. A link is never followed.
pub fn relocate(from: &Path, to: &Path) -> Result<()> {
    make_private_dir(parent(to))?;
    match os::rename(from, to) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => copy_and_remove(from, to),
        other => other,
    }
    .cannot("move", from)
}

fn copy_and_remove(from: &Path, to: &Path) -> io::Result<()> {
    let kind = fs::symlink_metadata(from)?.file_type();
    if kind.is_dir() {
        fs::create_dir_all(to)?;
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            copy_and_remove(&from.join(&name), &to.join(&name))?;
        }
        return fs::remove_dir(from);
    }
    if kind.is_symlink() {
        link_like(from, &fs::read_link(from)?, to)?;
    } else if kind.is_file() {
        fs::copy(from, to)?;
    }
    remove_entry(from)
}

/// Makes a link `at` that place, of the same kind as the link `model`.
pub(super) fn link_like(model: &Path, target: &Path, at: &Path) -> io::Result<()> {
    os::link(target, at, os::is_folder_link(&fs::symlink_metadata(model)?))
}

/// Removes a file, or a link of any kind.
pub fn remove_entry(path: &Path) -> io::Result<()> {
    match os::is_folder_link(&fs::symlink_metadata(path)?) {
        true => fs::remove_dir(path),
        false => fs::remove_file(path),
    }
}
