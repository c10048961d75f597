//! The board: projects, open tasks, unfinished jobs, and the last few things that finished.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Desk, GateRun, Job, Task};
use crate::events::{
    BatonState, Delivery, Event, JobId, ProjectId, Slug, Spent, Subject, TaskId, Verdict,
};
use crate::platform::clock::Timestamp;

const RECENT: usize = 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Board {
    pub projects: BTreeMap<ProjectId, Project>,
    pub tasks: BTreeMap<TaskId, Task>,
    pub jobs: BTreeMap<JobId, Job>,
    /// Newest first.
    pub ended_jobs: VecDeque<Job>,
    /// Newest first.
    pub landings: VecDeque<Landed>,
    /// Gate runs, newest first.
    pub passes: VecDeque<(ProjectId, GateRun)>,
    /// For each stacked task, those beneath it that have not landed. They go by name, so one that is
    /// discarded still counts, until another of its name lands.
    pub footings: BTreeMap<TaskId, Vec<Slug>>,
    pub desks_made: u32,
    /// The latest limit that each login of each engine has hit.
    pub spent: Vec<Spent>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Project {
    pub root: PathBuf,
    pub git_dir: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Landed {
    pub at: Timestamp,
    pub project: ProjectId,
    pub slug: Slug,
    pub landing: Delivery,
}

impl Project {
    /// The name of its folder.
    pub fn name(&self) -> String {
        self.root.file_name().unwrap_or(self.root.as_os_str()).to_string_lossy().into_owned()
    }
}

impl Board {
    pub fn task_named(&self, project: &ProjectId, slug: &Slug) -> Option<&Task> {
        self.tasks.values().find(|task| task.project == *project && task.slug == *slug)
    }

    pub fn unlanded_beneath(&self, task: &TaskId) -> &[Slug] {
        self.footings.get(task).map_or(&[], Vec::as_slice)
    }

    /// Whether one of two tasks of a project is stacked on the other.
    pub fn share_a_stack(&self, one: &Task, other: &Task) -> bool {
        let is_above = |top: &Task, low: &Task| self.unlanded_beneath(&top.id).contains(&low.slug);
        is_above(one, other) || is_above(other, one)
    }

    /// Unfinished, or ended lately.
    pub fn job(&self, id: &JobId) -> Option<&Job> {
        self.jobs.get(id).or_else(|| self.ended_jobs.iter().find(|job| job.id() == id))
    }

    /// The unfinished ones. A contest's are its contestants' too, and a mere baton's those attached to it.
    pub fn jobs_of<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = &'a Job> {
        let contestants =
            task.entrants().iter().filter_map(|it| self.tasks.get(it.contestant.as_ref()?));
        let attached = task.baton.jobs.iter().map(|(job, _)| job).filter(|_| task.is_only_notes());
        [task]
            .into_iter()
            .chain(contestants)
            .flat_map(|task| &task.jobs)
            .chain(attached)
            .filter_map(|job| self.jobs.get(job))
    }

    pub fn desks(&self) -> impl Iterator<Item = (&Task, &Desk)> {
        self.tasks.values().filter_map(|task| Some((task, task.desk()?)))
    }

    /// Those that name the worktree as their place, and have not landed.
    pub fn batons_at<'a>(&'a self, worktree: &'a Path) -> impl Iterator<Item = &'a Task> {
        let is_there =
            move |task: &&Task| task.baton.place.as_ref().is_some_and(|it| it.path == worktree);
        self.tasks.values().filter(is_there).filter(|task| task.baton.state != BatonState::Landed)
    }

    pub fn job_in(&self, worktree: &Path) -> Option<&Job> {
        self.jobs.values().find(|job| job.queued.worktree.path == worktree)
    }

    pub(super) fn apply(&mut self, at: Timestamp, event: &Event) {
        self.admit_new(at, event);
        let task = match event.subject() {
            Subject::Task(task) => Some(task.clone()),
            Subject::Job(id) => self.apply_to_job(id, at, event),
            Subject::Ledger | Subject::Project(_) => None,
        };
        if let Some(task) = task.and_then(|task| self.tasks.get_mut(&task)) {
            task.apply(at, event);
        }
        self.follow_stacks(event);
        self.retire_finished(at, event);
    }

    fn follow_stacks(&mut self, event: &Event) {
        match event {
            Event::TaskStacked { task, stack } => {
                let slugs = stack.on.iter().filter_map(|id| Some(self.tasks.get(id)?.slug.clone()));
                self.footings.insert(task.clone(), slugs.collect());
            }
            Event::TaskLanded(Delivery { task, .. })
            | Event::LandingSkipped { task, .. }
            | Event::BatonStateSet { task, state: BatonState::Landed } => {
                let Some(landed) = self.tasks.get(task) else { return };
                let is_beside =
                    |id: &TaskId| self.tasks.get(id).is_some_and(|it| it.project == landed.project);
                for (_, beneath) in self.footings.iter_mut().filter(|(id, _)| is_beside(id)) {
                    beneath.retain(|slug| *slug != landed.slug);
                }
            }
            Event::TaskClosed { task } => drop(self.footings.remove(task)),
            _ => {}
        }
    }

    fn admit_new(&mut self, at: Timestamp, event: &Event) {
        match event {
            Event::ProjectRegistered { project, root, git_dir }
            | Event::ProjectMoved { project, root, git_dir } => {
                let place = Project { root: root.clone(), git_dir: git_dir.clone() };
                if let Some(before) = self.projects.insert(project.clone(), place) {
                    let tasks = self.tasks.values_mut().filter(|task| task.project == *project);
                    tasks.for_each(|task| task.follow_move(&before.git_dir, git_dir));
                }
            }
            Event::TaskOpened(opened) => {
                drop(self.tasks.insert(opened.task.clone(), Task::new(at, opened)))
            }
            Event::EngineSpent(spent) => {
                self.spent.retain(|it| {
                    it.until > at && (&it.engine, &it.account) != (&spent.engine, &spent.account)
                });
                self.spent.push(spent.clone());
            }
            Event::Recovered(recovered) => {
                self.desks_made = self.desks_made.max(recovered.desks_made)
            }
            Event::EngineCleared { engine } => self.spent.retain(|it| it.engine != *engine),
            Event::DeskRequested(requested) => {
                self.desks_made = self.desks_made.max(requested.desk.0)
            }
            Event::JobQueued(queued) => {
                let slug = queued
                    .task
                    .as_ref()
                    .and_then(|task| self.tasks.get(task))
                    .map(|task| task.slug.clone());
                self.jobs.insert(queued.job.clone(), Job::new(at, queued, slug));
            }
            _ => {}
        }
    }

    /// Returns the job's task.
    fn apply_to_job(&mut self, id: &JobId, at: Timestamp, event: &Event) -> Option<TaskId> {
        let job = self
            .jobs
            .get_mut(id)
            .or_else(|| self.ended_jobs.iter_mut().find(|job| job.id() == id))?;
        job.apply(at, event);
        job.queued.task.clone()
    }

    fn retire_finished(&mut self, at: Timestamp, event: &Event) {
        match event {
            Event::TaskClosed { task } => drop(self.tasks.remove(task)),
            Event::JobEnded(ended) => remember(&mut self.ended_jobs, self.jobs.remove(&ended.job)),
            Event::GateFinished(finished) if finished.verdict == Verdict::Passed => {
                let passed = |task: &Task| {
                    let run = task
                        .gate_run(finished.gate)
                        .filter(|run| run.verdict() == Some(Verdict::Passed));
                    Some((task.project.clone(), run?.clone()))
                };
                remember(&mut self.passes, self.tasks.get(&finished.task).and_then(passed));
            }
            Event::TaskLanded(landing) => {
                let landed = |task: &Task| Landed {
                    at,
                    project: task.project.clone(),
                    slug: task.slug.clone(),
                    landing: landing.clone(),
                };
                remember(&mut self.landings, self.tasks.get(&landing.task).map(landed));
            }
            _ => {}
        }
    }
}

fn remember<T>(recent: &mut VecDeque<T>, item: Option<T>) {
    item.into_iter().for_each(|item| recent.push_front(item));
    recent.truncate(RECENT);
}
