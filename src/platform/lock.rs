//! An exclusive lock on a file that is never deleted, and free space. This is the only file that names `fs2`.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use super::clock::Deadline;
use crate::error::{Code, IoContext, Result, Tolerate};

const FIRST_PAUSE_US: u64 = 200;
const LONGEST_PAUSE_US: u64 = 20_000;

/// Held until dropped, or until the process dies.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// Waits at most `patience`, in random pauses so that waiters do not wake in step.
    pub fn acquire(path: &Path, patience: Duration) -> Result<Self> {
        let file =
            File::options().create(true).read(true).append(true).open(path).cannot("open", path)?;
        let deadline = Deadline::after(patience);
        let mut pause_us = FIRST_PAUSE_US;
        loop {
            match fs2::FileExt::try_lock_exclusive(&file) {
                Err(error) if is_contended(&error) => {}
                other => return other.map(|()| Self(file)).cannot("lock", path),
            }
            if deadline.passed() {
                let (path, seconds) = (path.display(), patience.as_secs());
                return Err(Code::LockHeld
                    .because(format!("another process has held {path} for over {seconds} s"))
                    .hint("resume or end any suspended lanelog process, then try again"));
            }
            std::thread::sleep(Duration::from_micros(fastrand::u64(pause_us / 2..=pause_us)));
            pause_us = LONGEST_PAUSE_US.min(pause_us * 2);
        }
    }

    /// None if another process has it.
    pub fn if_free(path: &Path) -> Result<Option<Self>> {
        Self::acquire(path, Duration::ZERO).tolerate(Code::LockHeld)
    }
}

/// Whether some process holds the lock on `path`, wherever that process runs.
pub fn is_held(path: &Path) -> bool {
    let probe =
        |file| fs2::FileExt::try_lock_shared(&file).is_err_and(|error| is_contended(&error));
    File::open(path).is_ok_and(probe)
}

fn is_contended(error: &std::io::Error) -> bool {
    error.raw_os_error() == fs2::lock_contended_error().raw_os_error()
}

/// How many bytes this user can still write on the file system of `path`.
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
