//! Keeps hold of all that a program starts, in a job object that it enters before it runs.

use std::io;
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::process::{Child, Command};

use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First, Thread32Next,
};
use windows_sys::Win32::System::Threading::{
    CREATE_SUSPENDED, OpenThread, ResumeThread, THREAD_SUSPEND_RESUME,
};

use super::job::JobObject;
use super::{checked, launch, owned, signals};
use crate::platform::clock::Deadline;
use crate::platform::descendants::{End, GRACE, Orphaned, RECHECK};
use crate::platform::process::{Liveness, Process};

pub struct TreeHandle {
    root: Child,
    job: JobObject,
}

impl TreeHandle {
    pub fn start(command: &mut Command, _: &Process, orphaned: Orphaned) -> io::Result<Self> {
        let job = JobObject::new()?;
        if orphaned == Orphaned::MayEnd {
            job.kill_on_close()?;
        }
        launch::keep_own_streams();
        let mut root = command.creation_flags(launch::OWN_CONSOLE | CREATE_SUSPENDED).spawn()?;
        if let Err(error) = job.assign(&root).and_then(|()| resume(&root)) {
            let _ = root.kill();
            return Err(error);
        }
        signals::wake_when_it_exits(&root);
        Ok(Self { root, job })
    }

    pub fn root_end(&mut self) -> Option<End> {
        self.root.try_wait().ok()??.code().map(End::Exited)
    }

    /// Kills every member of the tree, since Windows has no way to ask first. Returns whether any is left.
    pub fn end(self) -> Liveness {
        let deadline = Deadline::after(2 * GRACE);
        loop {
            let _ = self.job.terminate();
            match self.job.active_processes() {
                Ok(0) => return Liveness::Dead,
                Ok(_) if deadline.passed() => return Liveness::Alive,
                Err(_) if deadline.passed() => return Liveness::Unknown,
                _ => std::thread::sleep(RECHECK),
            }
        }
    }
}

/// Lets a suspended child run. The standard library hides the handle of its thread, so that is looked up.
fn resume(child: &Child) -> io::Result<()> {
    let mut entry =
        THREADENTRY32 { dwSize: size_of::<THREADENTRY32>() as u32, ..Default::default() };
    // SAFETY: each handle is open while it is used, and `entry` states its own size.
    unsafe {
        let threads = owned(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0))?;
        checked(Thread32First(threads.as_raw_handle(), &mut entry))?;
        while entry.th32OwnerProcessID != child.id() {
            checked(Thread32Next(threads.as_raw_handle(), &mut entry))?;
        }
        let thread = owned(OpenThread(THREAD_SUSPEND_RESUME, 0, entry.th32ThreadID))?;
        checked((ResumeThread(thread.as_raw_handle()) != u32::MAX).into())
    }
}
