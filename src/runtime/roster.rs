//! The roster says which process works for each task and job, in a small file for each.
//!
//! It repeats what the ledger says, so that work can still be stopped when the ledger cannot be used.
//! Whoever records an event brings the roster up to date. An entry can outlive its process, which is
//! harmless, since a process is known by more than its pid.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Home, to_json};
use crate::events::{DeskId, Event, JobId, Slug, Subject, TaskId};
use crate::platform::process::Process;
use crate::platform::{files, folders};
use crate::projections::{State, Task};

/// The extension that an entry's file gets when a person stops its process.
const STOPPED: &str = "stopped";

/// The supervisor of a job, or the process that holds a task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub process: Process,
    /// The job that the process supervises.
    pub job: Option<JobId>,
    /// The task that the process works for, and then any plan or contest that the task is part of.
    pub tasks: Vec<TaskName>,
    /// The project's main checkout.
    pub root: PathBuf,
    pub worktree: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskName {
    pub id: TaskId,
    pub slug: Slug,
    pub desk: Option<DeskId>,
    pub is_plan: bool,
}

/// Returns every entry that can be read.
pub fn read(home: &Home) -> Vec<Entry> {
    folders::entries(&folder(home)).filter_map(|path| read_entry(&path)).collect()
}

/// Notes that a person is stopping the processes, so that recovery does not carry on with their work.
/// The note is a rename, which needs no free space.
pub fn mark_stopped(home: &Home, processes: &[Process]) {
    for path in folders::entries(&folder(home)) {
        if read_entry(&path).is_some_and(|entry| processes.contains(&entry.process)) {
            let _ = fs::rename(&path, path.with_extension(STOPPED));
        }
    }
}

/// Whether a person stopped the process, which may have ended without recording that.
pub fn was_stopped(home: &Home, process: &Process) -> bool {
    folders::entries(&folder(home))
        .filter(|path| path.extension().is_some_and(|extension| extension == STOPPED))
        .any(|path| read_entry(&path).is_some_and(|entry| entry.process == *process))
}

fn read_entry(path: &Path) -> Option<Entry> {
    serde_json::from_str(&files::text_or_empty(path)).ok()
}

fn folder(home: &Home) -> PathBuf {
    home.path().join("running")
}

/// What an entry is about.
#[derive(PartialEq)]
enum Key {
    Task(TaskId),
    Job(JobId),
}

/// The entries that some events may change, as they were before those events.
#[derive(Default)]
pub(super) struct Update(Vec<(Key, Option<Entry>)>);

impl Update {
    pub fn before(state: &State, events: &[Event]) -> Self {
        let mut keys = Vec::new();
        for event in events {
            match event.subject() {
                Subject::Task(task) => keys.push(Key::Task(task.clone())),
                Subject::Job(job) => keys.push(Key::Job(job.clone())),
                Subject::Project(project) => {
                    let batch = state.custody.integrators.get(project).map(|it| it.tasks.clone());
                    keys.extend(batch.into_iter().flatten().map(Key::Task));
                }
                Subject::Ledger => {}
            }
            if let Event::IntegratorAcquired { tasks, .. } = event {
                keys.extend(tasks.iter().cloned().map(Key::Task));
            }
        }
        keys.dedup();
        let with_entry = |key: Key| {
            let entry = key.entry(state);
            (key, entry)
        };
        Self(keys.into_iter().map(with_entry).collect())
    }

    /// Writes the entries that differ in `state`. A failure is ignored, since the events are on record
    /// already, and their work must go ahead.
    pub fn apply(self, home: &Home, state: &State) {
        for (key, before) in self.0 {
            let after = key.entry(state);
            if after == before {
                continue;
            }
            let path = folder(home).join(key.file_name());
            let has_same_process = after
                .as_ref()
                .zip(before)
                .is_some_and(|(after, before)| after.process == before.process);
            let marked = path.with_extension(STOPPED);
            if has_same_process && marked.exists() {
                continue;
            }
            let _ = fs::remove_file(&marked);
            if let Some(entry) = after {
                let _ = files::make_private_dir(files::parent(&path));
                let _ = files::replace(&path, to_json(&entry).as_bytes());
            } else {
                let _ = fs::remove_file(&path);
            }
        }
    }
}

impl Key {
    fn file_name(&self) -> String {
        match self {
            Self::Task(task) => format!("task-{task}.json"),
            Self::Job(job) => format!("job-{job}.json"),
        }
    }

    fn entry(&self, state: &State) -> Option<Entry> {
        let board = &state.board;
        match self {
            Self::Task(id) => {
                let task = board.tasks.get(id)?;
                Some(Entry {
                    process: own_holder(state, task)?.clone(),
                    job: None,
                    tasks: names(state, task),
                    root: board.projects.get(&task.project)?.root.clone(),
                    worktree: task.worktree().map(PathBuf::from),
                })
            }
            Self::Job(id) => {
                let job = &board.jobs.get(id)?.queued;
                let task = job.task.as_ref().and_then(|task| board.tasks.get(task));
                Some(Entry {
                    process: job.supervisor.clone(),
                    job: Some(id.clone()),
                    tasks: task.map(|task| names(state, task)).unwrap_or_default(),
                    root: board.projects.get(&job.project)?.root.clone(),
                    worktree: Some(job.worktree.path.clone()),
                })
            }
        }
    }
}

fn names(state: &State, task: &Task) -> Vec<TaskName> {
    let contest = Some(task.claims_as()).filter(|contest| **contest != task.id);
    let ids = [Some(&task.id), task.work().member_of.as_ref(), contest];
    let name = |task: &Task| TaskName {
        id: task.id.clone(),
        slug: task.slug.clone(),
        desk: task.desk().map(|desk| desk.id),
        is_plan: task.plan().is_some(),
    };
    ids.into_iter().flatten().filter_map(|id| state.board.tasks.get(id)).map(name).collect()
}

/// Returns the process that holds the task, unless that is an integrator which works for other tasks too.
pub fn own_holder<'a>(state: &'a State, task: &'a Task) -> Option<&'a Process> {
    if task.driver.is_none()
        && let Some(integrator) = state.custody.integrator_of(&task.id)
    {
        let is_driven_by_it = |other: &Task| {
            other.driver.as_ref().is_some_and(|driver| driver.process == integrator.process)
        };
        if integrator.tasks.len() > 1 || state.board.tasks.values().any(is_driven_by_it) {
            return None;
        }
    }
    state.process_holding(task)
}
