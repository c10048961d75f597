//! A job object: a set of processes, with all that they start, that none of them can leave.

use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::process::Child;
use std::ptr::{null, null_mut};

use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, IsProcessInJob, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectBasicAccountingInformation, JobObjectExtendedLimitInformation,
    QueryInformationJobObject, SetInformationJobObject, TerminateJobObject,
};

use super::{checked, owned};

pub struct JobObject(OwnedHandle);

impl JobObject {
    pub fn new() -> io::Result<Self> {
        // SAFETY: with no attributes and no name, the call reads nothing.
        unsafe { owned(CreateJobObjectW(null(), null())) }.map(Self)
    }

    /// Makes the job's processes end when this value is dropped, or this process dies.
    pub fn kill_on_close(&self) -> io::Result<()> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        let job = self.0.as_raw_handle();
        let class = JobObjectExtendedLimitInformation;
        // SAFETY: the class, the struct and its size agree.
        checked(unsafe {
            SetInformationJobObject(
                job,
                class,
                (&raw const limits).cast(),
                size_of_val(&limits) as u32,
            )
        })
    }

    pub fn assign(&self, child: &Child) -> io::Result<()> {
        // SAFETY: both handles are open.
        checked(unsafe { AssignProcessToJobObject(self.0.as_raw_handle(), child.as_raw_handle()) })
    }

    pub fn terminate(&self) -> io::Result<()> {
        // SAFETY: the handle is open.
        checked(unsafe { TerminateJobObject(self.0.as_raw_handle(), 1) })
    }

    pub fn active_processes(&self) -> io::Result<u32> {
        let mut account = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        let job = self.0.as_raw_handle();
        let class = JobObjectBasicAccountingInformation;
        let size = size_of_val(&account) as u32;
        let into = (&raw mut account).cast();
        // SAFETY: the class, the struct and its size agree.
        checked(unsafe { QueryInformationJobObject(job, class, into, size, null_mut()) })?;
        Ok(account.ActiveProcesses)
    }
}

pub fn is_in_any(process: &Child) -> io::Result<bool> {
    let mut answer = 0;
    // SAFETY: the handle is open, and the call writes one flag.
    checked(unsafe { IsProcessInJob(process.as_raw_handle(), null_mut(), &mut answer) })?;
    Ok(answer != 0)
}
