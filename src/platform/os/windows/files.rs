//! Links and junctions, renaming, and names as bytes. Windows has no modes.

use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io;
use std::os::windows::fs::{FileTypeExt, MetadataExt, symlink_dir, symlink_file};
use std::path::Path;
use std::time::Duration;

use crate::platform::{files, folders};

/// It inherits the rights of its parent, and the user's own data folder is private.
pub fn make_private_dir(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}

/// NTFS journals names, and commits them with the next file that is synced.
pub fn sync_dir(_: &Path) -> io::Result<()> {
    Ok(())
}

/// A virus scanner or a reader may have either file open for a moment.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    const SHARING_VIOLATION: i32 = 32;
    for pause_ms in [1, 2, 4, 8, 16, 32, 64, 128] {
        match fs::rename(from, to) {
            Err(why)
                if why.kind() == io::ErrorKind::PermissionDenied
                    || why.raw_os_error() == Some(SHARING_VIOLATION) =>
            {
                std::thread::sleep(Duration::from_millis(pause_ms));
            }
            other => return other,
        }
    }
    fs::rename(from, to)
}

pub fn set_mode(_: &Path, _: u32) -> io::Result<()> {
    Ok(())
}

pub fn mode(_: &Metadata) -> u32 {
    0
}

pub fn changed_ns(meta: &Metadata) -> i128 {
    i128::from(meta.last_write_time()) * 100
}

pub fn bytes_on_disk(meta: &Metadata) -> u64 {
    meta.len()
}

/// A symbolic link takes a privilege that most users lack. A junction takes none, but leads only to
/// a folder, by its whole path.
pub fn link(target: &Path, at: &Path, is_folder: bool) -> io::Result<()> {
    if !is_folder {
        return symlink_file(target, at);
    }
    symlink_dir(target, at)
        .or_else(|_| junction::create(folders::plain(&files::parent(at).join(target)), at))
}

/// A junction is one too.
pub fn is_folder_link(meta: &Metadata) -> bool {
    meta.file_type().is_symlink_dir()
}

/// Git writes names as UTF-8. Any other stands for no file, and neither does `?`.
pub fn from_git(name: &[u8]) -> &OsStr {
    str::from_utf8(name).unwrap_or("?").as_ref()
}

pub fn to_git(path: &Path) -> Vec<u8> {
    path.to_string_lossy().replace('\\', "/").into_bytes()
}
