//! Who holds what right now: worktrees, slots, lanes, ports, databases and integrator locks.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::events::{
    Access, DeskId, EngineName, Event, JobId, Landing, LaneName, ProjectId, TaskId,
};
use crate::platform::process::Process;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Custody {
    /// A writing job holds its worktree from the moment it is queued.
    pub writers: BTreeMap<PathBuf, JobId>,
    pub slots: BTreeMap<JobId, EngineName>,
    pub claims: BTreeMap<TaskId, Claim>,
    pub ports: BTreeMap<u16, DeskId>,
    /// One outlives its desk if it could not be dropped.
    pub databases: BTreeMap<DeskId, Database>,
    pub integrators: BTreeMap<ProjectId, Integrator>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Database {
    pub project: ProjectId,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub lanes: Vec<LaneName>,
    /// From `--allow`.
    pub patterns: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Integrator {
    pub process: Process,
    pub task: TaskId,
    /// A landing that has started, and whose outcome is not yet recorded.
    pub intent: Option<Landing>,
}

impl Custody {
    pub fn running_on<'a>(&'a self, engine: &EngineName) -> impl Iterator<Item = &'a JobId> {
        self.slots.iter().filter(move |(_, held)| *held == engine).map(|(job, _)| job)
    }

    pub(super) fn apply(&mut self, event: &Event) {
        match event {
            Event::JobQueued(queued) if queued.access == Access::Write => {
                self.writers.insert(queued.worktree.path.clone(), queued.job.clone());
            }
            Event::AttemptStarted { job, engine, .. } => {
                drop(self.slots.insert(job.clone(), engine.clone()))
            }
            Event::AttemptEnded(ended) => drop(self.slots.remove(&ended.job)),
            Event::JobEnded(ended) => self.writers.retain(|_, writer| *writer != ended.job),
            Event::IntegratorAcquired { project, task, process } => {
                let integrator =
                    Integrator { process: process.clone(), task: task.clone(), intent: None };
                self.integrators.insert(project.clone(), integrator);
            }
            Event::IntegratorReleased { project, .. } => drop(self.integrators.remove(project)),
            Event::LaneClaimed { task, lane } => {
                self.claims.entry(task.clone()).or_default().lanes.push(lane.clone())
            }
            Event::PathsClaimed { task, patterns } => {
                self.claims.entry(task.clone()).or_default().patterns.extend(patterns.clone())
            }
            Event::ClaimsReleased { task } => drop(self.claims.remove(task)),
            Event::DeskRequested(new) => {
                self.ports.extend(new.plan.ports.values().map(|port| (*port, new.desk)))
            }
            Event::DeskAbandoned { desk, .. } | Event::DeskRemoved { desk, .. } => {
                self.ports.retain(|_, holder| holder != desk)
            }
            Event::DatabaseRequested { project, desk, name } => {
                self.databases
                    .insert(*desk, Database { project: project.clone(), name: name.clone() });
            }
            Event::DatabaseReleased { desk, .. } => drop(self.databases.remove(desk)),
            Event::LandingStarted(landing) => self.set_intent(&landing.task, Some(landing)),
            Event::LandingCompleted(Landing { task, .. })
            | Event::LandingPostponed { task, .. } => {
                self.set_intent(task, None);
            }
            _ => {}
        }
    }

    fn set_intent(&mut self, task: &TaskId, intent: Option<&Landing>) {
        if let Some(integrator) =
            self.integrators.values_mut().find(|integrator| integrator.task == *task)
        {
            integrator.intent = intent.cloned();
        }
    }
}
