//! Who is waiting, and in what order: jobs for a slot, and entries for a landing.

use serde::{Deserialize, Serialize};

use crate::events::{EngineName, Entry, Event, JobEnded, JobId, Kind, Landing, ProjectId, TaskId};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Queues {
    /// Reviews first, and otherwise oldest first.
    pub jobs: Vec<Waiting>,
    /// Oldest first.
    pub entries: Vec<Entry>,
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

    fn entry_mut(&mut self, task: &TaskId) -> Option<&mut Entry> {
        self.entries.iter_mut().find(|entry| entry.task == *task)
    }

    pub(super) fn apply(&mut self, event: &Event) {
        match event {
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
            Event::Rebased { task, commit, .. } => {
                self.entry_mut(task).into_iter().for_each(|entry| entry.commit = commit.clone());
            }
            Event::Dequeued { task }
            | Event::LandingCompleted(Landing { task, .. })
            | Event::LandingSkipped { task, .. }
            | Event::LandingBounced { task, .. } => {
                self.entries.retain(|entry| entry.task != *task)
            }
            _ => {}
        }
    }
}
