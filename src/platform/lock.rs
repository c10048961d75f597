//! File locks, and the free space on a disk. This is the only file that names `fs2`.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use super::clock::Deadline;
use crate::error::{Code, IoContext, Result, Tolerate};

const FIRST_PAUSE_US: u64 = 200;
const LONGEST_PAUSE_US: u64 = 20_000;

/// An exclusive lock on a file that is never deleted. The lock is held until this value is dropped
/// or the process dies.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// Waits at most `patience`, in random pauses so that waiters do not wake in step.
    pub fn acquire(path: &Path, patience: Duration) -> Result<Self> {
        let file =
            File::options().create(true).read(true).append(true).open(path).cannot("open", path)?;
        let deadline = Deadline::after(patience);
        let mut pause_us = FIRST_PAUSE_US;
        while !try_lock(&file).cannot("lock", path)? {
            if deadline.passed() {
                let message = format!(
                    "another process has held {} for over {} s",
                    path.display(),
                    patience.as_secs()
                );
                return Err(Code::LockHeld
                    .because(message)
                    .hint("resume or end any suspended lanelog process, then try again"));
            }
            // Only the start of the wait is logged. A write to stderr can block, so none happens
            // under the lock.
            if pause_us == FIRST_PAUSE_US {
                log::debug!("wait up to {} s for the lock {}", patience.as_secs(), path.display());
            }
            std::thread::sleep(Duration::from_micros(fastrand::u64(pause_us / 2..=pause_us)));
            pause_us = LONGEST_PAUSE_US.min(pause_us * 2);
        }
        Ok(Self(file))
    }

    /// Takes the lock without waiting. Returns None if another process holds it.
    pub fn if_free(path: &Path) -> Result<Option<Self>> {
        Self::acquire(path, Duration::ZERO).tolerate(Code::LockHeld)
    }
}

/// Whether some process holds the lock on `path`, wherever that process runs.
pub fn is_held(path: &Path) -> bool {
    let Ok(file) = File::open(path) else { return false };
    fs2::FileExt::try_lock_shared(&file).is_err_and(|error| is_contended(&error))
}

/// Returns false if another process holds the lock.
fn try_lock(file: &File) -> std::io::Result<bool> {
    match fs2::FileExt::try_lock_exclusive(file) {
        Ok(()) => Ok(true),
        Err(error) if is_contended(&error) => Ok(false),
        Err(error) => Err(error),
    }
}

fn is_contended(error: &std::io::Error) -> bool {
    error.raw_os_error() == fs2::lock_contended_error().raw_os_error()
}

/// Returns how many bytes this user can still write on the file system of `path`.
pub fn free_space(path: &Path) -> Option<u64> {
    path.ancestors().find_map(|folder| fs2::available_space(folder).ok())
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that another thread has just forked shares the file.
        let _ = fs2::FileExt::unlock(&self.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_holder_gives_up_and_succeeds_once_the_first_has_gone() {
        let dir = tempfile::tempdir().unwrap();
        let acquire = || Lock::acquire(&dir.path().join("lock"), Duration::from_millis(20));
        let first = acquire().unwrap();
        assert_eq!(acquire().unwrap_err().code, Code::LockHeld);
        drop(first);
        assert!(acquire().is_ok());
    }
}
