//! The process table and the load, from the kernel. Nothing here uses WMI.

use std::io;
use std::os::windows::io::AsRawHandle;
use std::ptr::null_mut;

use windows_sys::Wdk::System::SystemInformation::{
    NtQuerySystemInformation, SystemProcessInformation,
};
use windows_sys::Win32::Foundation::{
    FILETIME, STATUS_INFO_LENGTH_MISMATCH, UNICODE_STRING, WAIT_OBJECT_0,
};
use windows_sys::Win32::System::Registry::{HKEY_LOCAL_MACHINE, RRF_RT_REG_DWORD, RegGetValueW};
use windows_sys::Win32::System::Threading::{
    GetProcessTimes, GetSystemTimes, OpenProcess, PROCESS_QUERY_LIMITED_INFORMATION,
    PROCESS_SYNCHRONIZE, WaitForSingleObject,
};
use windows_sys::w;

use super::{checked, owned};
pub use crate::platform::os::inspect::*;
use crate::platform::os::readings::{Cpu, ProcessEntry, Ticks};

/// Returns the number of boots so far. A missing count does no harm, as start times are dates here.
pub fn boot() -> String {
    let key = w!(
        r"SYSTEM\CurrentControlSet\Control\Session Manager\Memory Management\PrefetchParameters"
    );
    let mut count = 0_u32;
    let mut size = size_of_val(&count) as u32;
    let into = (&raw mut count).cast();
    // SAFETY: both names end with NUL, and `size` is that of the buffer.
    let error = unsafe {
        RegGetValueW(
            HKEY_LOCAL_MACHINE,
            key,
            w!("BootId"),
            RRF_RT_REG_DWORD,
            null_mut(),
            into,
            &mut size,
        )
    };
    if error == 0 { count.to_string() } else { String::new() }
}

pub fn namespace() -> u64 {
    0
}

/// The start of `SYSTEM_PROCESS_INFORMATION`, with the fields that its public header leaves unnamed.
#[repr(C)]
struct Row {
    next_offset: u32,
    threads: u32,
    _counters: [u64; 3],
    created: u64,
    _times: [u64; 2],
    name: UNICODE_STRING,
    _priority: i32,
    pid: usize,
    parent: usize,
}

/// Lists every process, even one that cannot be opened, such as a service that took over a pid.
pub fn table() -> io::Result<Vec<ProcessEntry>> {
    let buffer = snapshot()?;
    let mut table = Vec::new();
    let mut at = buffer.as_ptr().cast::<Row>();
    loop {
        // SAFETY: the kernel wrote a chain of rows into the buffer. Wine does not align them.
        let row = unsafe { at.read_unaligned() };
        let name = if row.name.Buffer.is_null() {
            String::new()
        } else {
            // SAFETY: the name is in the buffer too, and its length is in bytes.
            String::from_utf16_lossy(unsafe {
                std::slice::from_raw_parts(row.name.Buffer, usize::from(row.name.Length / 2))
            })
        };
        let parent = row.parent as u32;
        let is_zombie = row.threads == 0;
        table.push(ProcessEntry {
            name,
            parent,
            ..unnamed(row.pid as u32, row.created, is_zombie)
        });
        if row.next_offset == 0 {
            return Ok(table);
        }
        at = at.wrapping_byte_add(row.next_offset as usize);
    }
}

fn snapshot() -> io::Result<Vec<u64>> {
    let mut bytes = 1 << 19;
    loop {
        let mut buffer = vec![0_u64; bytes as usize / 8];
        let into = buffer.as_mut_ptr().cast();
        // SAFETY: `bytes` is the size of the buffer.
        match unsafe { NtQuerySystemInformation(SystemProcessInformation, into, bytes, null_mut()) }
        {
            0 => return Ok(buffer),
            STATUS_INFO_LENGTH_MISMATCH if bytes < 1 << 30 => bytes *= 2,
            status => return Err(io::Error::other(format!("NTSTATUS {status:#x}"))),
        }
    }
}

/// Looks up one process. The name and parent may be missing, since only [`table`] has those.
pub fn entry(pid: u32) -> io::Result<ProcessEntry> {
    entry_by_handle(pid)
        .or_else(|error| table()?.into_iter().find(|row| row.pid == pid).ok_or(error))
}

fn entry_by_handle(pid: u32) -> io::Result<ProcessEntry> {
    let [mut created, mut exited, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: the handle is open when it is used, and the call writes four times.
    let has_ended = unsafe {
        let process =
            owned(OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_SYNCHRONIZE, 0, pid))?;
        let process = process.as_raw_handle();
        checked(GetProcessTimes(process, &mut created, &mut exited, &mut kernel, &mut user))?;
        WaitForSingleObject(process, 0) == WAIT_OBJECT_0
    };
    Ok(unnamed(pid, ticks(created), has_ended))
}

/// Makes an entry with no name or parent. Windows has no groups or sessions, so each process leads its own.
fn unnamed(pid: u32, start: u64, zombie: bool) -> ProcessEntry {
    ProcessEntry { pid, name: String::new(), parent: 0, group: pid, session: pid, start, zombie }
}

fn ticks(time: FILETIME) -> u64 {
    u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime)
}

pub fn cpu() -> Option<Cpu> {
    let [mut idle, mut kernel, mut user] = [FILETIME::default(); 3];
    // SAFETY: the call writes three times.
    checked(unsafe { GetSystemTimes(&mut idle, &mut kernel, &mut user) }).ok()?;
    // The kernel's time includes the idle time.
    let total = ticks(kernel) + ticks(user);
    Some(Cpu { ticks: Ticks { busy: total.checked_sub(ticks(idle))?, total }, demand_pct: None })
}
