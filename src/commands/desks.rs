//! Desks. Making one and removing one each have an intent, and then an outcome.

use std::path::PathBuf;

use super::tasks::dequeued;
use super::{Decision, ensure, free_task, held_task, jobs, open_task, outdated};
use crate::error::{Code, Result};
use crate::events::{DeskId, DeskRequested, Event, JobId, TaskId, Text};
use crate::platform::git::{Branch, Oid};
use crate::platform::process::Process;
use crate::projections::{Desk, DeskStage, State};

#[derive(Clone, Debug)]
pub struct Plan {
    pub worktree: PathBuf,
    pub branch: Branch,
    pub base: Oid,
    pub from_target: bool,
}

pub fn request(state: &State, id: &TaskId, plan: Plan, by: &Process) -> Decision {
    let task = held_task(state, id, by)?;
    ensure(task.worktree().is_none(), "the task has a worktree already")?;
    let Plan { worktree, branch, base, from_target } = plan;
    if state.task_at(&worktree).is_some() || state.board.job_in(&worktree).is_some() {
        let error = Code::NameTaken.because(format!("other work is using {}", worktree.display()));
        return Err(error.hint("choose another name"));
    }
    let desk = DeskId(state.board.desks_made + 1);
    Ok(vec![Event::DeskRequested(DeskRequested {
        task: id.clone(),
        desk,
        worktree,
        branch,
        base,
        from_target,
        process: by.clone(),
    })])
}

/// `git_dir` is None if the desk could not be made, and what there was of it has been undone.
pub fn finish_opening(
    state: &State,
    id: &TaskId,
    opener: &Process,
    git_dir: Option<PathBuf>,
) -> Decision {
    let desk = desk_of(state, id)?;
    ensure(
        desk.stage == DeskStage::Opening(opener.clone()),
        "that process is not making the desk",
    )?;
    let (task, desk) = (id.clone(), desk.id);
    Ok(vec![match git_dir {
        Some(git_dir) => Event::DeskOpened { task, desk, git_dir },
        None => Event::DeskAbandoned { task, desk },
    }])
}

/// Notes that a running job's desk now starts from `base`.
pub fn advanced(state: &State, job: &JobId, base: Oid) -> Decision {
    ensure(state.custody.slots.contains_key(job), "the job is not running")?;
    Ok(vec![Event::DeskAdvanced { job: job.clone(), base }])
}

/// `tip` is the commit at which the desk's branch was found to hold nothing unlanded.
pub fn start_removal(state: &State, id: &TaskId, tip: Option<Oid>, by: &Process) -> Decision {
    let (task, desk) = (free_task(state, id, by)?, desk_of(state, id)?);
    ensure(desk.stage == DeskStage::Open && task.running_gate().is_none(), "the desk is in use")?;
    ensure(
        state.custody.integrators.values().all(|integrator| integrator.task != *id),
        "the task is being landed",
    )?;
    if let Some(job) = state.board.job_in(&desk.worktree) {
        return Err(jobs::busy_with(&desk.worktree, job.id()));
    }
    let started =
        Event::DeskRemovalStarted { task: id.clone(), desk: desk.id, tip, process: by.clone() };
    Ok(dequeued(state, task).into_iter().chain([started]).collect())
}

/// `obstacle` is why the desk is still there, if it is.
pub fn finish_removal(
    state: &State,
    id: &TaskId,
    remover: &Process,
    obstacle: Option<Text>,
) -> Decision {
    let desk = desk_of(state, id)?;
    let removing = matches!(&desk.stage, DeskStage::Removing { process, .. } if process == remover);
    ensure(removing, "that process is not removing the desk")?;
    let (task, desk) = (id.clone(), desk.id);
    Ok(vec![match obstacle {
        Some(detail) => Event::DeskKept { task, desk, detail },
        None => Event::DeskRemoved { task, desk },
    }])
}

fn desk_of<'a>(state: &'a State, id: &TaskId) -> Result<&'a Desk> {
    open_task(state, id)?.desk.as_ref().ok_or_else(|| outdated("the task has no desk"))
}
