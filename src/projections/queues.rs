//! Who is waiting, and in what order: jobs and requests for a slot, and entries for a landing.

use serde::{Deserialize, Serialize};

use crate::events::*;
use crate::platform::clock::Timestamp;
use crate::platform::process::Process;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Queues {
    /// Reviews first, and otherwise oldest first.
    pub jobs: Vec<Waiting>,
    /// Oldest first.
    pub entries: Vec<Entry>,
    /// Oldest first.
    pub requests: Vec<Request>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub requested: Requested,
    pub at: Timestamp,
    /// By a pump that has not said how it went.
    pub claimed: Option<(Timestamp, Process)>,
    pub failure: Option<Text>,
}

impl Request {
    pub fn is_ready(&self) -> bool {
        self.claimed.is_none() && self.failure.is_none()
    }
}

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

    pub fn entry(&self, task: &TaskId) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.task == *task)
    }

    pub fn request(&self, id: Digest) -> Option<&Request> {
        self.requests.iter().find(|it| it.requested.request == id)
    }

    fn request_mut(&mut self, id: Digest) -> impl Iterator<Item = &mut Request> {
        self.requests.iter_mut().filter(move |it| it.requested.request == id)
    }

    fn entry_mut(&mut self, task: &TaskId) -> Option<&mut Entry> {
        self.entries.iter_mut().find(|entry| entry.task == *task)
    }

    pub(super) fn apply(&mut self, at: Timestamp, event: &Event) {
        match event {
            Event::RequestQueued(requested) => self.requests.push(Request {
                requested: requested.clone(),
                at,
                claimed: None,
                failure: None,
            }),
            Event::RequestClaimed { request, process } => {
                self.request_mut(*request).for_each(|it| it.claimed = Some((at, process.clone())))
            }
            Event::RequestReturned { request, failure } => self
                .request_mut(*request)
                .for_each(|it| (it.claimed, it.failure) = (None, failure.clone())),
            Event::RequestClosed { request } => {
                self.requests.retain(|it| it.requested.request != *request)
            }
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
                    // It has waited or worked already, so it goes ahead of its like.
                    None => self.jobs.insert(
                        self.jobs.partition_point(|it| it.review && !routed.review),
                        routed,
                    ),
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
                self.entry_mut(task).into_iter().for_each(|entry| entry.commit = commit.clone());
            }
            Event::Dequeued { task }
            | Event::TaskLanded(Delivery { task, .. })
            | Event::LandingSkipped { task, .. }
            | Event::LandingBounced { setback: Setback { task, .. }, .. } => {
                self.entries.retain(|entry| entry.task != *task)
            }
            _ => {}
        }
    }
}
