//! Desks. Making one and removing one each have an intent, and then an outcome.

use std::num::NonZeroU32;
use std::path::PathBuf;

use super::tasks::{self, dequeued};
use super::{
    Decision, admission, checks, contests, ensure, free_task, held_task, lanes, open_task,
    outdated, requests,
};
use crate::error::{Code, Result};
use crate::events::{
    DeskId, DeskPlan, DeskRequested, Digest, Event, JobId, ProjectId, Scope, TaskId, TaskOpened,
    Text,
};
use crate::platform::git::{Checkout, Oid, Saved};
use crate::platform::process::Process;
use crate::policy::capacity::Capacity;
use crate::projections::{Desk, DeskStage, State, Task};

#[derive(Clone, Debug)]
pub struct Request {
    pub plan: DeskPlan,
    /// The most desks that the project may have.
    pub cap: Option<NonZeroU32>,
}

/// A task that is opened together with its desk, and that no driver works on.
#[derive(Clone, Debug)]
pub struct Spawn {
    pub opened: TaskOpened,
    pub scope: Scope,
    pub command: Option<Digest>,
    /// These two carry over to a task that is restored.
    pub gate: Option<Digest>,
    pub feedback: Vec<Digest>,
    pub sitter: Sitter,
}

/// Whom the desk is for.
#[derive(Clone, Debug)]
pub enum Sitter {
    /// It takes a writer slot, and closes the `request` that this same command may have left.
    Person { capacity: Capacity, request: Digest },
    /// It has its contest's lanes.
    Contestant(TaskId),
    /// Getting work back must not wait for a lane or a slot. Its next job or its landing does.
    Restorer,
}

/// A desk for the task that `by` drives.
pub fn request(state: &State, id: &TaskId, request: Request, by: &Process) -> Decision {
    let task = held_task(state, id, by)?;
    ensure(task.worktree().is_none(), "the task has a worktree already")?;
    Ok(vec![requested(state, (id, &task.project), request, by)?])
}

/// The name, the lanes and the ports are taken together or not at all.
pub fn spawn(state: &State, spawn: Spawn, request: Request, by: &Process) -> Decision {
    let Spawn { opened, scope, command, gate, feedback, sitter } = spawn;
    let (task, project) = (opened.task.clone(), opened.project.clone());
    let mut events = vec![tasks::open(state, opened)?];
    let obstacle = admission::holders_in_the_way(state, &project, &scope).next();
    match (&sitter, obstacle) {
        (Sitter::Contestant(contest), _) => events.push(contests::join(state, &task, contest)?),
        (Sitter::Restorer, Some(_)) => {}
        (_, Some((holder, what))) => return Err(lanes::held_by(holder, &what)),
        (_, None) => {
            events.extend(lanes::claim(state, &task, scope.lanes_to_claim(), &scope.allow))
        }
    }
    events.extend(
        feedback.into_iter().map(|brief| Event::FeedbackGiven { task: task.clone(), brief }),
    );
    events.extend(gate.map(|command| Event::GateSet { task: task.clone(), command }));
    events.extend(command.map(|command| Event::CommandSet { task: task.clone(), command }));
    events
        .extend((scope != Scope::default()).then(|| Event::ScopeSet { task: task.clone(), scope }));
    events.push(requested(state, (&task, &project), request, by)?);
    if let Sitter::Person { capacity, request } = sitter {
        if !admission::has_writer_slot(state, &capacity, None) {
            return Err(Code::NoWriterSlot.because(format!(
                "no desk was made: all {} writer slots are taken",
                capacity.max_writers
            )));
        }
        // A pump closes the one that it has claimed, once it knows that the desk is there.
        if state.queues.request(request).is_some_and(|it| it.claimed.is_none()) {
            events.extend(requests::close(state, request)?);
        }
    }

    Ok(events)
}

fn requested(
    state: &State,
    (task, project): (&TaskId, &ProjectId),
    Request { plan, cap }: Request,
    by: &Process,
) -> Result<Event> {
    let desks = state.board.desks().filter(|(task, _)| task.project == *project).count();
    if let Some(cap) = cap.filter(|cap| desks >= cap.get() as usize) {
        return Err(Code::TooMany
            .because(format!("the project has no room for another desk: `defaults.max_agents` is {cap}"))
            .hint("clean one up (`lanelog status` lists them), or raise that key in the project's config.yaml"));
    }
    if state.task_at(&plan.worktree).is_some() || state.board.job_in(&plan.worktree).is_some() {
        let error =
            Code::NameTaken.because(format!("other work is using {}", plan.worktree.display()));
        return Err(error.hint("choose another name"));
    }
    if let Some(port) = plan.ports.values().find(|port| state.custody.ports.contains_key(port)) {
        return Err(Code::PortTaken
            .because(format!("another desk has port {port}"))
            .hint("try again"));
    }
    let desk = DeskId(state.board.desks_made + 1);
    Ok(Event::DeskRequested(DeskRequested { task: task.clone(), desk, plan, process: by.clone() }))
}

/// `made` is the worktree's git folder and its stored furnishings. It is None if the desk could
/// not be made, and what there was of it has been undone.
pub fn finish_opening(
    state: &State,
    id: &TaskId,
    opener: &Process,
    made: Option<(PathBuf, Digest)>,
) -> Decision {
    let (task, desk) = desk_of(state, id)?;
    ensure(
        desk.stage == DeskStage::Opening(opener.clone()),
        "that process is not making the desk",
    )?;
    Ok(match made {
        Some((git_dir, furnishings)) => {
            vec![Event::DeskOpened { task: id.clone(), desk: desk.id, git_dir, furnishings }]
        }
        None => gone(state, task, Event::DeskAbandoned { task: id.clone(), desk: desk.id }),
    })
}

/// A task goes with its desk, unless a driver has yet to finish with it.
fn gone(state: &State, task: &Task, event: Event) -> Vec<Event> {
    let closing = task.driver.is_none().then(|| tasks::closing(state, task));
    [event].into_iter().chain(closing.into_iter().flatten()).collect()
}

/// Notes that a running job's desk now starts from `base`.
pub fn advanced(state: &State, job: &JobId, base: Oid) -> Decision {
    ensure(state.custody.slots.contains_key(job), "the job is not running")?;
    Ok(vec![Event::DeskAdvanced { job: job.clone(), base }])
}

/// Notes where the desk's worktree and its git folder are now.
pub fn moved(state: &State, id: &TaskId, worktree: Checkout, by: &Process) -> Decision {
    let (task, desk) = idle_desk(state, id, by)?;
    let vacant = state.task_at(&worktree.path).is_none_or(|other| other.id == *id);
    ensure(
        vacant && state.board.job_in(&worktree.path).is_none(),
        "other work is using that folder",
    )?;
    if desk.checkout().as_ref() == Some(&worktree) {
        return Ok(Vec::new());
    }
    let moved = Event::DeskMoved { task: id.clone(), desk: desk.id, worktree };
    Ok(dequeued(state, task).into_iter().chain([moved]).collect())
}

pub fn set_command(state: &State, id: &TaskId, command: Digest, by: &Process) -> Decision {
    free_task(state, id, by)?;
    Ok(vec![Event::CommandSet { task: id.clone(), command }])
}

/// `tip` is the commit at which the desk's branch was found.
pub fn start_removal(state: &State, id: &TaskId, tip: Option<Oid>, by: &Process) -> Decision {
    let (task, desk) = idle_desk(state, id, by)?;
    let started =
        Event::DeskRemovalStarted { task: id.clone(), desk: desk.id, tip, process: by.clone() };
    Ok(dequeued(state, task).into_iter().chain([started]).collect())
}

/// The task and its desk, if nothing of lanelog's is at work there but `by`.
pub fn idle_desk<'a>(state: &'a State, id: &TaskId, by: &Process) -> Result<(&'a Task, &'a Desk)> {
    free_task(state, id, by)?;
    let (task, desk) = desk_of(state, id)?;
    ensure(desk.stage == DeskStage::Open && task.running_gate().is_none(), "the desk is in use")?;
    ensure(state.custody.integrator_of(id).is_none(), "the task is being landed")?;
    match state.board.job_in(&desk.worktree) {
        Some(job) => Err(checks::busy_with(&desk.worktree, job.id())),
        None => Ok((task, desk)),
    }
}

/// Notes what was saved of a desk that `remover` is about to remove or undo.
pub fn saved(state: &State, id: &TaskId, remover: &Process, saved: Saved) -> Decision {
    let (_, desk) = desk_of(state, id)?;
    ensure(desk.stage.process() == Some(remover), "that process is not removing the desk")?;
    Ok(vec![Event::DeskSaved { task: id.clone(), desk: desk.id, saved }])
}

/// `obstacle` is why the desk is still there, if it is.
pub fn finish_removal(
    state: &State,
    id: &TaskId,
    remover: &Process,
    obstacle: Option<Text>,
) -> Decision {
    let (task, desk) = desk_of(state, id)?;
    ensure(
        desk.stage == DeskStage::Removing(remover.clone()),
        "that process is not removing the desk",
    )?;
    Ok(match obstacle {
        Some(detail) => vec![Event::DeskKept { task: id.clone(), desk: desk.id, detail }],
        None => gone(state, task, Event::DeskRemoved { task: id.clone(), desk: desk.id }),
    })
}

pub fn request_database(state: &State, id: &TaskId, name: String) -> Decision {
    let (task, desk) = desk_of(state, id)?;
    ensure(matches!(desk.stage, DeskStage::Opening(_)), "the desk is not being made")?;
    let requested = Event::DatabaseRequested { project: task.project.clone(), desk: desk.id, name };
    Ok(Vec::from_iter((!state.custody.databases.contains_key(&desk.id)).then_some(requested)))
}

/// `dropped` is false if it was never made, or there is no command to drop it with.
pub fn release_database(state: &State, desk: DeskId, dropped: bool) -> Decision {
    ensure(
        state.board.desks().all(|(_, open)| open.id != desk),
        "the database's desk is still there",
    )?;
    let released = state.custody.databases.get(&desk).map(|database| Event::DatabaseReleased {
        project: database.project.clone(),
        desk,
        dropped,
    });
    Ok(Vec::from_iter(released))
}

/// Notes that these paths were removed from a worktree, or with none, the worktree itself.
pub fn pruned(
    state: &State,
    project: &ProjectId,
    worktree: PathBuf,
    paths: Vec<String>,
) -> Decision {
    ensure(state.board.projects.contains_key(project), "the project is not registered")?;
    Ok(vec![Event::WorktreePruned { project: project.clone(), worktree, paths }])
}

fn desk_of<'a>(state: &'a State, id: &TaskId) -> Result<(&'a Task, &'a Desk)> {
    let task = open_task(state, id)?;
    Ok((task, task.desk().ok_or_else(|| outdated("the task has no desk"))?))
}
