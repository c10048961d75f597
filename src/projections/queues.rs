//! Who is waiting, and in what order. Jobs, then tasks that have no job yet, and then requests form the
//! one line for slots, which `commands::admission` serves. Entries wait to land.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::events::*;
use crate::platform::clock::Timestamp;
use crate::platform::git::Oid;
use crate::platform::process::Process;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Queues {
    /// The front of the line: reviews first, and otherwise oldest first.
    pub jobs: Vec<Waiting>,
    /// The middle of the line, oldest first. A task leaves it when its first job is queued.
    pub tasks: Vec<TaskQueued>,
    /// The back of the line, oldest first.
    pub requests: Vec<Request>,
    /// The land queues of all projects, oldest first.
    pub entries: Vec<Entry>,
    /// The entries that could not land when that was last tried. Those behind them go ahead.
    pub postponed: BTreeMap<TaskId, Postponement>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Postponement {
    pub at: Timestamp,
    /// Where the target was.
    pub onto: Option<Oid>,
    /// How many times in a row the entry has been postponed.
    pub times: u32,
    /// Whether an integrator has taken the entry up again.
    is_being_retried: bool,
}

/// A command that was refused a writer slot, and waits to be run again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub requested: Requested,
    pub at: Timestamp,
    /// The pump that set out to run the request, and has not said how that went.
    pub claimed_by: Option<Process>,
    pub failure: Option<Text>,
}

impl Request {
    pub fn id(&self) -> Digest {
        self.requested.request
    }
}

/// A queued job, with the engine that it waits for and the number of that engine's slots.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Waiting {
    pub job: JobId,
    pub engine: EngineName,
    pub slots: u32,
    review: bool,
}

impl Queues {
    pub fn entries_of<'a>(&'a self, project: &ProjectId) -> impl Iterator<Item = &'a Entry> {
        self.entries.iter().filter(move |entry| entry.project == *project)
    }

    /// Returns the project's entries in the order in which they land, without those that are passed over.
    pub fn in_line<'a>(&'a self, project: &ProjectId) -> impl Iterator<Item = &'a Entry> {
        self.entries_of(project).filter(|entry| !self.is_passed_over(&entry.task))
    }

    pub fn is_passed_over(&self, task: &TaskId) -> bool {
        self.postponed.get(task).is_some_and(|postponement| !postponement.is_being_retried)
    }

    /// Returns the project's tasks that are passed over, in the queue's order.
    pub fn passed_over(&self, project: &ProjectId) -> Vec<TaskId> {
        let tasks = self.entries_of(project).map(|entry| &entry.task);
        tasks.filter(|task| self.is_passed_over(task)).cloned().collect()
    }

    pub fn entry(&self, task: &TaskId) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.task == *task)
    }

    pub fn task(&self, id: &TaskId) -> Option<&TaskQueued> {
        self.tasks.iter().find(|queued| queued.task == *id)
    }

    pub fn request(&self, id: Digest) -> Option<&Request> {
        self.requests.iter().find(|request| request.id() == id)
    }

    fn request_mut(&mut self, id: Digest) -> Option<&mut Request> {
        self.requests.iter_mut().find(|request| request.id() == id)
    }

    fn entry_mut(&mut self, task: &TaskId) -> Option<&mut Entry> {
        self.entries.iter_mut().find(|entry| entry.task == *task)
    }

    fn apply_to_postponed(&mut self, at: Timestamp, event: &Event) {
        match event {
            Event::LandingPostponed(FailedLanding { task, onto, .. }) => {
                let times = self.postponed.get(task).map_or(1, |earlier| earlier.times + 1);
                let onto = onto.clone();
                self.postponed.insert(
                    task.clone(),
                    Postponement { at, onto, times, is_being_retried: false },
                );
            }
            Event::IntegratorAcquired { tasks, .. } => {
                for (task, postponement) in &mut self.postponed {
                    postponement.is_being_retried |= tasks.contains(task);
                }
            }
            Event::IntegratorReleased { project, .. } => {
                for entry in self.entries.iter().filter(|entry| entry.project == *project) {
                    if let Some(postponement) = self.postponed.get_mut(&entry.task) {
                        postponement.is_being_retried = false;
                    }
                }
            }
            Event::Enqueued(Entry { task, .. }) => {
                self.postponed.remove(task);
            }
            _ => {}
        }
    }

    fn apply_to_tasks(&mut self, event: &Event) {
        match event {
            Event::TaskQueued(queued) => {
                match self.tasks.iter_mut().find(|earlier| earlier.task == queued.task) {
                    Some(earlier) => *earlier = queued.clone(),
                    None => self.tasks.push(queued.clone()),
                }
            }
            Event::JobQueued(JobQueued { task: Some(task), .. })
            | Event::DriverFinished { task, .. } => self.tasks.retain(|it| it.task != *task),
            _ => {}
        }
    }

    pub(super) fn apply(&mut self, at: Timestamp, event: &Event) {
        self.apply_to_tasks(event);
        self.apply_to_postponed(at, event);
        match event {
            Event::RequestQueued(requested) => self.requests.push(Request {
                requested: requested.clone(),
                at,
                claimed_by: None,
                failure: None,
            }),
            Event::RequestClaimed { request, process } => {
                if let Some(request) = self.request_mut(*request) {
                    request.claimed_by = Some(process.clone());
                }
            }
            Event::RequestReturned { request, failure } => {
                if let Some(request) = self.request_mut(*request) {
                    request.claimed_by = None;
                    request.failure = failure.clone();
                }
            }
            Event::RequestClosed { request } => self.requests.retain(|it| it.id() != *request),
            Event::JobQueued(queued) => {
                let review = queued.kind == Kind::Review;
                let place = self.jobs.partition_point(|waiting| waiting.review || !review);
                self.jobs.insert(
                    place,
                    Waiting {
                        job: queued.job.clone(),
                        engine: queued.engine.clone(),
                        slots: queued.slots,
                        review,
                    },
                );
            }
            Event::JobRouted { job, engine, slots, kind, .. } => {
                let routed = Waiting {
                    job: job.clone(),
                    engine: engine.clone(),
                    slots: *slots,
                    review: *kind == Kind::Review,
                };
                match self.jobs.iter_mut().find(|waiting| waiting.job == *job) {
                    Some(waiting) => *waiting = routed,
                    // The job has waited or worked already, so it goes ahead of others of its kind.
                    None => {
                        let place = self.jobs.partition_point(|it| it.review && !routed.review);
                        self.jobs.insert(place, routed);
                    }
                }
            }
            Event::JobAdmitted { job, .. }
            | Event::JobDeferred { job, .. }
            | Event::JobEnded(JobEnded { job, .. }) => {
                self.jobs.retain(|waiting| waiting.job != *job);
            }
            Event::Enqueued(entry) => match self.entry_mut(&entry.task) {
                Some(queued) => *queued = entry.clone(),
                None => self.entries.push(entry.clone()),
            },
            Event::Promoted { task } => self.entries.sort_by_key(|entry| entry.task != *task),
            Event::Rebased { task, commit, .. } => {
                if let Some(entry) = self.entry_mut(task) {
                    entry.commit = commit.clone();
                }
            }
            Event::Dequeued { task }
            | Event::TaskLanded(Delivery { task, .. })
            | Event::LandingSkipped { task, .. }
            | Event::LandingBounced { setback: FailedLanding { task, .. }, .. } => {
                self.entries.retain(|entry| entry.task != *task);
                self.postponed.remove(task);
            }
            _ => {}
        }
    }
}
