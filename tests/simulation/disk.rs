//! A disk in memory that keeps only what POSIX promises, and fails on cue.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io::{self, Cursor, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use lanelog::error::{IoContext, Result};
use lanelog::platform::disk::{Disk, OpenFile};
use lanelog::platform::files::Stamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The process dies, and the kernel keeps what it had written.
    Kill,
    /// Whatever was not synced is kept, dropped, torn or garbled.
    PowerCut,
    /// That one operation fails. A sync that fails forgets what it was to write, as Linux's does.
    Error,
}

#[derive(Clone, Debug, Default)]
struct File {
    cached: Vec<u8>,
    stored: Vec<u8>,
    /// The offsets that the next sync writes.
    dirty: Vec<Range<usize>>,
    changes: i128,
}

#[derive(Clone, Debug)]
struct Inner {
    files: Vec<File>,
    names: BTreeMap<PathBuf, usize>,
    stored_names: BTreeMap<PathBuf, usize>,
    /// After this many more operations.
    due: Option<(usize, Fault)>,
    struck: Option<Fault>,
    dice: fastrand::Rng,
}

#[derive(Clone, Debug)]
pub struct FakeDisk(Arc<Mutex<Inner>>);

impl FakeDisk {
    pub fn new(seed: u64) -> Self {
        let (files, names, stored_names) = Default::default();
        Self(Arc::new(Mutex::new(Inner {
            files,
            names,
            stored_names,
            due: None,
            struck: None,
            dice: fastrand::Rng::with_seed(seed),
        })))
    }

    fn inner(&self) -> MutexGuard<'_, Inner> {
        self.0.lock().unwrap()
    }

    /// Another disk with the same contents.
    pub fn fork(&self, seed: u64) -> Self {
        Self(Arc::new(Mutex::new(Inner {
            dice: fastrand::Rng::with_seed(seed),
            ..self.inner().clone()
        })))
    }

    /// Runs `work`, with `fault` at that one of its operations. False if it had fewer.
    pub fn strike(&self, operation: usize, fault: Fault, work: impl FnOnce()) -> bool {
        self.inner().due = Some((operation, fault));
        work();
        self.inner().due = None;
        let struck = self.inner().struck.take();
        (struck == Some(Fault::PowerCut)).then(|| self.cut_power());
        struck.is_some()
    }

    pub fn cut_power(&self) {
        let Inner { files, names, stored_names, dice, .. } = &mut *self.inner();
        files
            .iter_mut()
            .filter(|file| file.cached != file.stored)
            .for_each(|file| file.survive(dice));
        let paths: BTreeSet<&PathBuf> = names.keys().chain(stored_names.keys()).collect();
        let either = |path: &PathBuf| {
            Some((path.clone(), *if dice.bool() { &*names } else { &*stored_names }.get(path)?))
        };
        let mut left: BTreeMap<PathBuf, usize> = paths.into_iter().filter_map(either).collect();
        // A rename is atomic, so a file that had a stored name keeps one of its two.
        for (path, file) in
            names.iter().filter(|(_, file)| stored_names.values().any(|it| it == *file))
        {
            left.retain(|other, it| it != file || other == path);
            left.insert(path.clone(), *file);
        }
        (*names, *stored_names) = (left.clone(), left);
    }

    pub fn contents(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let inner = self.inner();
        inner
            .names
            .iter()
            .map(|(path, file)| (path.clone(), inner.files[*file].cached.clone()))
            .collect()
    }
}

impl File {
    fn survive(&mut self, dice: &mut fastrand::Rng) {
        let (old, new) = (&self.stored, &self.cached);
        let (style, tear) = (dice.u8(..5), dice.usize(old.len().min(new.len()) / 2..=new.len()));
        let len =
            [old.len(), new.len(), old.len().max(tear), new.len(), new.len()][usize::from(style)];
        let byte = |at: usize| {
            let before = old.get(at).copied();
            match (new.get(at).copied().filter(|it| Some(*it) != before), style) {
                (Some(written), 1) => written,
                (Some(written), 2) if at < tear => written,
                (Some(written), 3) if at >= tear => written,
                (Some(written), 4) => {
                    if dice.u8(..8) == 0 {
                        dice.u8(..)
                    } else {
                        written
                    }
                }
                _ => before.unwrap_or(0),
            }
        };
        let left: Vec<u8> = (0..len).map(byte).collect();
        *self = Self {
            cached: left.clone(),
            stored: left,
            dirty: Vec::new(),
            changes: self.changes + 1,
        };
    }
}

impl Inner {
    fn alive(&self) -> io::Result<()> {
        if matches!(self.struck, Some(Fault::Kill | Fault::PowerCut)) {
            Err(io::Error::other("dead"))
        } else {
            Ok(())
        }
    }

    /// Counts one operation that changes something.
    fn operate(&mut self) -> io::Result<()> {
        self.alive()?;
        match &mut self.due {
            Some((0, fault)) => {
                (self.struck, self.due) = (Some(*fault), None);
                return Err(io::Error::other("the disk failed"));
            }
            Some((left, _)) => *left -= 1,
            None => {}
        }
        Ok(())
    }

    fn file(&self, path: &Path) -> io::Result<&File> {
        self.alive()?;
        self.names.get(path).map(|file| &self.files[*file]).ok_or(io::ErrorKind::NotFound.into())
    }
}

impl Disk for FakeDisk {
    fn names_in(&self, dir: &Path) -> io::Result<Vec<OsString>> {
        let inner = self.inner();
        inner.alive().map(|()| {
            inner
                .names
                .keys()
                .filter(|it| it.parent() == Some(dir))
                .map(|it| it.file_name().unwrap().to_owned())
                .collect()
        })
    }

    fn stamp(&self, path: &Path) -> io::Result<Stamp> {
        self.inner()
            .file(path)
            .map(|file| Stamp { len: file.cached.len() as u64, changed_ns: file.changes })
    }

    fn read_from(&self, path: &Path, offset: u64) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(Cursor::new(
            self.inner().file(path)?.cached.get(offset as usize..).unwrap_or_default().to_vec(),
        )))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn OpenFile>> {
        let mut inner = self.inner();
        if inner.file(path).is_err() {
            inner.operate()?;
            let file = inner.files.len();
            inner.files.push(File::default());
            inner.names.insert(path.to_owned(), file);
        }
        Ok(Box::new(Handle(self.clone(), inner.names[path])))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut inner = self.inner();
        inner.operate()?;
        let file = inner.names.remove(from).ok_or(io::ErrorKind::NotFound)?;
        inner.names.insert(to.to_owned(), file);
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut inner = self.inner();
        inner.operate()?;
        inner.names.remove(path).map(drop).ok_or(io::ErrorKind::NotFound.into())
    }

    fn make_dir(&self, dir: &Path) -> Result<()> {
        self.inner().alive().cannot("create", dir)
    }

    fn sync_dir(&self, dir: &Path) -> Result<()> {
        let inner = &mut *self.inner();
        inner.operate().cannot("sync", dir)?;
        inner.stored_names.retain(|path, _| path.parent() != Some(dir));
        inner
            .stored_names
            .extend(inner.names.clone().into_iter().filter(|(path, _)| path.parent() == Some(dir)));
        Ok(())
    }

    fn lock(&self, _: &Path, _: Duration) -> Result<Box<dyn Send>> {
        Ok(Box::new(()))
    }
}

struct Handle(FakeDisk, usize);

impl OpenFile for Handle {
    /// One that fails has written a part.
    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut inner = self.0.inner();
        inner.alive()?;
        let done = inner.operate();
        let len = if done.is_ok() { bytes.len() } else { inner.dice.usize(..=bytes.len()) };
        let (file, range) = (&mut inner.files[self.1], offset as usize..offset as usize + len);
        file.cached.resize(file.cached.len().max(range.end), 0);
        file.cached[range.clone()].copy_from_slice(&bytes[..len]);
        file.dirty.push(range);
        file.changes += 1;
        done
    }

    fn cut_to(&mut self, len: u64) -> io::Result<()> {
        let mut inner = self.0.inner();
        if inner.files[self.1].cached.len() > len as usize {
            inner.operate()?;
            inner.files[self.1].cached.truncate(len as usize);
            inner.files[self.1].changes += 1;
        }
        inner.alive()
    }

    fn sync(&mut self) -> io::Result<()> {
        let mut inner = self.0.inner();
        let done = inner.operate();
        inner.alive()?;
        let File { cached, stored, dirty, .. } = &mut inner.files[self.1];
        let dirty = std::mem::take(dirty);
        done?;
        stored.resize(cached.len(), 0);
        for range in
            dirty.into_iter().map(|it| it.start.min(cached.len())..it.end.min(cached.len()))
        {
            stored[range.clone()].copy_from_slice(&cached[range]);
        }
        Ok(())
    }
}
