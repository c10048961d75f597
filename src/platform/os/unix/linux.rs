//! The process table and the load, from `/proc`.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::libc;

use crate::platform::host::{Cpu, Ticks};
use crate::platform::process::Stat;

pub fn boot() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned()
}

pub fn namespace() -> u64 {
    fs::metadata("/proc/self/ns/pid").map_or(0, |meta| meta.ino())
}

fn pids() -> io::Result<impl Iterator<Item = u32>> {
    Ok(fs::read_dir("/proc")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()))
}

pub fn table() -> io::Result<Vec<Stat>> {
    Ok(pids()?.filter_map(|pid| stat(pid).ok()).collect())
}

pub fn stat(pid: u32) -> io::Result<Stat> {
    let bytes = fs::read(proc_file(pid, "stat"))?;
    parse_stat(pid, &String::from_utf8_lossy(&bytes)).ok_or(io::ErrorKind::InvalidData.into())
}

/// See proc_pid_stat(5). The second field is the program's name, which may hold anything.
fn parse_stat(pid: u32, text: &str) -> Option<Stat> {
    let (name, fields) = text.split_once('(')?.1.rsplit_once(") ")?;
    let fields: Vec<&str> = fields.split(' ').collect();
    let number = |field: usize| fields.get(field - 3)?.parse::<u64>().ok();
    // A process whose main thread has exited reads as a zombie while its other threads run.
    let zombie = matches!(*fields.first()?, "Z" | "X") && number(20)? <= 1;
    let id = |field| number(field)?.try_into().ok();
    let (parent, group, session) = (id(4)?, id(5)?, id(6)?);
    Some(Stat { pid, name: name.to_owned(), parent, group, session, start: number(22)?, zombie })
}

pub fn has_variable(pid: u32, assignment: &str) -> bool {
    let environment = fs::read(proc_file(pid, "environ")).unwrap_or_default();
    environment.split(|byte| *byte == 0).any(|entry| entry == assignment.as_bytes())
}

pub fn current_folder(pid: u32) -> Option<PathBuf> {
    fs::read_link(proc_file(pid, "cwd")).ok()
}

fn proc_file(pid: u32, name: &str) -> PathBuf {
    Path::new("/proc").join(pid.to_string()).join(name)
}

/// Each listening port, with the pid of a process that has it open.
pub fn listeners() -> Vec<(u16, u32)> {
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(fs::read_to_string);
    let sockets: BTreeMap<String, u16> =
        tables.iter().flatten().flat_map(|table| table.lines()).filter_map(listening).collect();
    let mut found = Vec::new();
    for pid in pids().into_iter().flatten().take_while(|_| !sockets.is_empty()) {
        let open = fs::read_dir(proc_file(pid, "fd")).into_iter().flatten();
        let open = open.filter_map(|fd| fs::read_link(fd.ok()?.path()).ok());
        found.extend(open.filter_map(|file| Some((*sockets.get(file.to_str()?)?, pid))));
    }
    found
}

/// A row of the kernel's table, as the name that a descriptor gives the socket, and its port.
fn listening(row: &str) -> Option<(String, u16)> {
    const LISTEN: &str = "0A";
    let fields: Vec<&str> = row.split_whitespace().collect();
    let port = u16::from_str_radix(fields.get(1)?.rsplit(':').next()?, 16).ok()?;
    (*fields.get(3)? == LISTEN).then_some((format!("socket:[{}]", fields.get(9)?), port))
}

pub fn cpu() -> Option<Cpu> {
    parse_cpu(&fs::read_to_string("/proc/stat").ok()?)
}

/// See proc_stat(5). The fourth and fifth fields are idle time; those after the eighth are counted twice.
fn parse_cpu(text: &str) -> Option<Cpu> {
    let numbers = |name| {
        let line = text.lines().find_map(|line| line.strip_prefix(name))?;
        line.split_whitespace()
            .take(8)
            .map(|word| word.parse::<u64>().ok())
            .collect::<Option<Vec<_>>>()
    };
    let (times, cores) =
        (numbers("cpu ")?, text.lines().filter(|line| line.starts_with("cpu")).count() - 1);
    let (total, idle) = (times.iter().sum::<u64>(), times.get(3)? + times.get(4)?);
    let others =
        numbers("procs_running ").and_then(|running| running.first()?.checked_sub(1)).unwrap_or(0);
    Some(Cpu {
        ticks: Ticks { busy: total - idle, total },
        demand_pct: Some(100.0 * others as f64 / cores.max(1) as f64),
    })
}

pub fn free_memory_mb() -> Option<u64> {
    let text = fs::read_to_string("/proc/meminfo").ok()?;
    let kib = text
        .lines()
        .find_map(|line| line.strip_prefix("MemAvailable:"))?
        .split_whitespace()
        .next()?;
    Some(kib.parse::<u64>().ok()? / 1024)
}

pub fn shed_pages() {
    unsafe extern "C" fn shed(
        object: *mut libc::dl_phdr_info,
        _: usize,
        _: *mut libc::c_void,
    ) -> libc::c_int {
        // SAFETY: the loader passes one object's valid headers. A segment that was never
        // writable holds nothing but its file's bytes, so dropping its pages loses nothing.
        unsafe {
            let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let segments =
                std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into());
            for segment in segments
                .iter()
                .filter(|it| it.p_type == libc::PT_LOAD && it.p_flags & libc::PF_W == 0)
            {
                let start = ((*object).dlpi_addr + segment.p_vaddr) as usize;
                let (first, end) = (
                    start.next_multiple_of(page),
                    (start + segment.p_filesz as usize) / page * page,
                );
                libc::madvise(first as *mut _, end.saturating_sub(first), libc::MADV_DONTNEED);
            }
        }
        0
    }
    // SAFETY: the callback has the signature that the loader expects, and takes no data.
    unsafe { libc::dl_iterate_phdr(Some(shed), std::ptr::null_mut()) };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_name_cannot_shift_the_fields() {
        let text = "7 (a) Z 1 (b) S 42 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 9001 0";
        let stat = parse_stat(7, text).unwrap();
        assert_eq!((stat.parent, stat.start, stat.zombie), (42, 9001, false));
    }

    #[test]
    fn waiting_for_the_disk_is_idle_and_counters_that_went_back_say_nothing() {
        let cpu =
            parse_cpu("cpu  60 0 10 20 10 0 0 0 50 0\ncpu0 1\ncpu1 1\nprocs_running 4\n").unwrap();
        assert_eq!(
            (cpu.ticks.busy_pct_since(Ticks { busy: 0, total: 0 }), cpu.demand_pct),
            (Some(70.0), Some(150.0))
        );
        assert_eq!(cpu.ticks.busy_pct_since(Ticks { busy: 0, total: 200 }), None);
        assert!(parse_cpu("cpu  many\n").is_none());
    }
}
