//! The processes that are working in a folder, whoever started them.

use std::fmt;
use std::path::{Path, PathBuf};

use super::os::machine;
use super::process::{Liveness, Process, Stat};
use super::tree;

#[derive(Clone, Debug)]
pub struct Occupant {
    pub process: Process,
    pub name: String,
    /// Its current folder.
    pub folder: PathBuf,
}

impl Occupant {
    pub(super) fn of(stat: &Stat) -> Option<Self> {
        let folder = machine::current_folder(stat.pid)?;
        Some(Self { process: stat.process(), name: stat.name.clone(), folder })
    }

    /// Whether its folder has been removed from under it.
    pub fn is_stranded(&self) -> bool {
        !self.folder.exists()
    }
}

impl fmt::Display for Occupant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "process {} ({})", self.process.pid, self.name)
    }
}

/// Leaves out this process and those above it, since a person may type a command at the desk
/// that it concerns; and those beside it in a pipeline.
pub fn of(folder: &Path) -> Vec<Occupant> {
    others_in(folder, |_| true)
}

/// Ends those that have `assignment` in their environment. False if there were none.
pub fn end_marked(folder: &Path, assignment: &str) -> bool {
    let marked = || others_in(folder, |stat| stat.has_variable(assignment));
    let processes = || Some(marked().into_iter().map(|occupant| occupant.process).collect());
    !marked().is_empty() && tree::end_all(processes) == Liveness::Dead
}

fn others_in(folder: &Path, wanted: impl Fn(&Stat) -> bool) -> Vec<Occupant> {
    let table = Stat::all().unwrap_or_default();
    let row = |pid: u32| table.iter().find(|stat| stat.pid == pid);
    let line = std::iter::successors(row(std::process::id()), |stat| row(stat.parent));
    let line: Vec<&Stat> = line.take(table.len()).collect();
    // A shell gives a pipeline a group of its own, which its first command leads.
    let pipeline = line.first().filter(|me| me.group == me.pid).map(|me| me.group);
    let is_other = |stat: &&Stat| {
        Some(stat.group) != pipeline && line.iter().all(|above| above.pid != stat.pid)
    };
    let inside =
        |stat| Occupant::of(stat).filter(|it| it.folder.starts_with(folder) && wanted(stat));
    table.iter().filter(is_other).filter_map(inside).collect()
}
