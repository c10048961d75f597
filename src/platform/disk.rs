//! The few file operations that the ledger is built on, so that a test can put a failing disk under it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::Duration;

use super::files::{self, Stamp};
use super::lock::Lock;
use crate::error::Result;

/// A file system, as the ledger sees it. Only what has been synced is sure to survive a power cut.
pub trait Disk: std::fmt::Debug + Send + Sync {
    /// Lists a folder, in no particular order.
    fn names_in(&self, dir: &Path) -> io::Result<Vec<OsString>>;
    /// Returns a value that changes whenever the file does.
    fn stamp(&self, path: &Path) -> io::Result<Stamp>;
    /// Opens a file for reading, `offset` bytes from its start.
    fn read_from(&self, path: &Path, offset: u64) -> io::Result<Box<dyn Read + Send>>;
    /// Opens a file for writing, and creates it if it is missing.
    fn open(&self, path: &Path) -> io::Result<Box<dyn OpenFile>>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// Creates a private folder, and any missing parent.
    fn make_dir(&self, dir: &Path) -> Result<()>;
    /// Makes the names in a folder survive a power cut.
    fn sync_dir(&self, dir: &Path) -> Result<()>;
    /// Takes an exclusive lock, which is held until the returned value is dropped.
    fn lock(&self, path: &Path, patience: Duration) -> Result<Box<dyn Send>>;
}

/// A file that is open for writing.
pub trait OpenFile {
    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    /// Shortens the file to `len` bytes. A file that is shorter already is left alone.
    fn cut_to(&mut self, len: u64) -> io::Result<()>;
    /// Makes the file's bytes survive a power cut.
    fn sync(&mut self) -> io::Result<()>;
}

#[derive(Debug)]
pub struct RealDisk;

impl Disk for RealDisk {
    fn names_in(&self, dir: &Path) -> io::Result<Vec<OsString>> {
        fs::read_dir(dir)?.map(|entry| Ok(entry?.file_name())).collect()
    }

    fn stamp(&self, path: &Path) -> io::Result<Stamp> {
        Stamp::of(path)
    }

    fn read_from(&self, path: &Path, offset: u64) -> io::Result<Box<dyn Read + Send>> {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(offset))?;
        Ok(Box::new(file))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn OpenFile>> {
        Ok(Box::new(File::options().create(true).write(true).truncate(false).open(path)?))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        super::os::files::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn make_dir(&self, dir: &Path) -> Result<()> {
        files::make_private_dir(dir)
    }

    fn sync_dir(&self, dir: &Path) -> Result<()> {
        files::sync_dir(dir)
    }

    fn lock(&self, path: &Path, patience: Duration) -> Result<Box<dyn Send>> {
        Ok(Box::new(Lock::acquire(path, patience)?))
    }
}

impl OpenFile for File {
    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.seek(SeekFrom::Start(offset))?;
        self.write_all(bytes)
    }

    fn cut_to(&mut self, len: u64) -> io::Result<()> {
        if self.metadata()?.len() > len { self.set_len(len) } else { Ok(()) }
    }

    fn sync(&mut self) -> io::Result<()> {
        self.sync_data()
    }
}
