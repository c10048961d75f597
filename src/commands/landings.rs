//! The land queue, the integrator lock, and landings.

use super::tasks::{self, Which, set_baton};
use super::{Decision, contests, ensure, free_task, jobs, lanes, open_task, outdated};
use crate::error::{Code, Result};
use crate::events::{
    BatonState, Bounce, Digest, Entry, Event, Landing, Proof, TaskId, Text, Validation,
};
use crate::platform::git::Oid;
use crate::platform::process::Process;
use crate::projections::{Integrator, State, Task};

/// Enqueuing a task again pins its new commit, and keeps its place.
pub fn enqueue(state: &State, task: Which, entry: Entry, by: &Process) -> Decision {
    jobs::no_writer(state, &entry.worktree.path)?;
    if let Some(other) = state.task_at(&entry.worktree.path).filter(|other| other.id != entry.task)
    {
        return Err(Code::NameTaken
            .because(format!(
                "{} belongs to the task {}",
                entry.worktree.path.display(),
                other.slug
            ))
            .hint(format!("lanelog land enqueue {}", other.slug)));
    }
    let review = Event::BatonStateSet { task: entry.task.clone(), state: BatonState::Review };
    match task {
        Which::New(opened) => Ok(vec![tasks::open(state, opened)?, review, Event::Enqueued(entry)]),
        Which::Open(_) if state.queues.entry(&entry.task) == Some(&entry) => Ok(Vec::new()),
        Which::Open(id) => {
            let task = not_landing(state, &id, by)?;
            contests::require_decided(state, task)?;
            let at_desk = task
                .desk
                .as_ref()
                .is_none_or(|desk| desk.checkout().as_ref() == Some(&entry.worktree));
            ensure(at_desk, "a task that has a desk lands from that desk")?;
            Ok(set_baton(task, BatonState::Review)
                .into_iter()
                .chain([Event::Enqueued(entry)])
                .collect())
        }
    }
}

pub fn dequeue(state: &State, id: &TaskId, by: &Process) -> Decision {
    let task = not_landing(state, id, by)?;
    let absent = || {
        Code::NotFound
            .because(format!("{} is not in the land queue", task.slug))
            .hint("lanelog land status")
    };
    Ok(vec![tasks::dequeued(state, task).ok_or_else(absent)?])
}

fn not_landing<'a>(state: &'a State, id: &TaskId, by: &Process) -> Result<&'a Task> {
    let task = free_task(state, id, by)?;
    ensure(
        state.custody.integrators.values().all(|integrator| integrator.task != *id),
        "the task is being landed",
    )?;
    ensure(
        task.desk.as_ref().is_none_or(|desk| desk.stage.process().is_none()),
        "the desk is not open",
    )?;
    Ok(task)
}

/// A project has one integrator, who lands the entry at the head of its queue.
pub fn acquire(state: &State, id: &TaskId, by: &Process) -> Decision {
    let task = open_task(state, id)?;
    if let Some(holder) = state.custody.integrators.get(&task.project) {
        let landing = &open_task(state, &holder.task)?.slug;
        return Err(Code::IntegratorBusy
            .because(format!("process {} is landing {landing} in this project", holder.process.pid))
            .hint(format!("lanelog wait {landing}, then run the command again")));
    }
    ensure(
        state.queues.entries_of(&task.project).next().is_some_and(|head| head.task == *id),
        "the task is not next",
    )?;
    ensure(free_task(state, id, by)?.running_gate().is_none(), "the task's gate is still running")?;
    Ok(vec![Event::IntegratorAcquired {
        project: task.project.clone(),
        task: id.clone(),
        process: by.clone(),
    }])
}

/// `holder` is this process, or one that has been found dead.
pub fn release(state: &State, id: &TaskId, holder: &Process) -> Decision {
    let (task, integrator) = integrating(state, id, holder)?;
    ensure(
        integrator.intent.is_none() && task.running_gate().is_none(),
        "the landing has not finished",
    )?;
    let released = Event::IntegratorReleased { project: task.project.clone(), task: id.clone() };
    let over = task.baton.state == BatonState::Landed
        && task.desk.is_none()
        && task.driver.is_none()
        && !task.baton.is_kept;
    let closed = lanes::release(state, task).into_iter().chain(tasks::closed(state, task));
    Ok([released].into_iter().chain(closed.filter(|_| over)).collect())
}

/// Notes that the entry's branch has been rebased, and pins its new tip.
pub fn rebased(state: &State, id: &TaskId, onto: Oid, commit: Oid, by: &Process) -> Decision {
    deciding(state, id, by)?;
    Ok(vec![Event::Rebased { task: id.clone(), onto, commit }])
}

/// A move of the target that has been prepared.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub from: Oid,
    pub to: Oid,
    pub tree: Oid,
    /// The gate commands that `tree` must have passed, if there are any.
    pub commands: Option<Digest>,
    /// Whether the task must have passed validation as `to`.
    pub validated: bool,
}

/// The intent to move the target. It is gated only if that very tree passed those very commands.
pub fn start(state: &State, id: &TaskId, candidate: Candidate, by: &Process) -> Decision {
    let task = deciding(state, id, by)?;
    let Candidate { from, to, tree, commands, validated } = candidate;
    let passes = |verdict: &Validation| {
        verdict.ok && !verdict.dirty && (&verdict.base, &verdict.commit) == (&from, &to)
    };
    ensure(
        !validated || task.validation.as_ref().is_some_and(passes),
        "what would land has not passed validation",
    )?;
    let passed = commands
        .and_then(|commands| task.gate.as_ref().filter(|gate| gate.passed(&tree, commands)));
    if passed.is_none() && (commands.is_some() || task.own_gate.is_some()) {
        return Err(Code::NotGated
            .because(format!("the tree that {} would land has not passed its gate", task.slug))
            .hint("lanelog land run"));
    }
    let (proof, gate) =
        passed.map_or((Proof::Ungated, None), |run| (Proof::Gated, Some(run.started.gate)));
    Ok(vec![Event::LandingStarted(Landing {
        task: id.clone(),
        target: task.target.clone(),
        from,
        to,
        tree,
        proof,
        gate,
    })])
}

/// The outcome of the intent. `obstacle` is why the target did not move, if it did not.
pub fn finish(state: &State, id: &TaskId, holder: &Process, obstacle: Option<Text>) -> Decision {
    let (task, integrator) = integrating(state, id, holder)?;
    let landing = integrator.intent.clone().ok_or_else(|| outdated("no landing has started"))?;
    Ok(match obstacle {
        Some(detail) => vec![Event::LandingPostponed { task: id.clone(), detail }],
        None => [Event::LandingCompleted(landing)]
            .into_iter()
            .chain(tasks::landed(state, task))
            .collect(),
    })
}

/// The target, at `tip`, has all of the entry's changes already.
pub fn skip(state: &State, id: &TaskId, tip: Oid, by: &Process) -> Decision {
    let task = deciding(state, id, by)?;
    Ok([Event::LandingSkipped { task: id.clone(), tip }]
        .into_iter()
        .chain(tasks::landed(state, task))
        .collect())
}

pub fn bounce(state: &State, id: &TaskId, cause: Bounce, detail: Text, by: &Process) -> Decision {
    let task = deciding(state, id, by)?;
    let bounced = Event::LandingBounced { task: id.clone(), cause, detail };
    // A driver may yet send a worker to mend it.
    let released = lanes::release(state, task).filter(|_| task.driver.is_none());
    Ok([bounced].into_iter().chain(released).chain(set_baton(task, BatonState::Active)).collect())
}

fn integrating<'a>(
    state: &'a State,
    id: &TaskId,
    holder: &Process,
) -> Result<(&'a Task, &'a Integrator)> {
    let task = open_task(state, id)?;
    let integrator = state.custody.integrators.get(&task.project);
    let integrator =
        integrator.filter(|integrator| integrator.task == *id && integrator.process == *holder);
    Ok((task, integrator.ok_or_else(|| outdated("that process is not the task's integrator"))?))
}

/// The task, if `by` is its integrator and the fate of its entry is still open.
fn deciding<'a>(state: &'a State, id: &TaskId, by: &Process) -> Result<&'a Task> {
    let (task, integrator) = integrating(state, id, by)?;
    ensure(
        integrator.intent.is_none() && task.running_gate().is_none(),
        "the landing is under way",
    )?;
    ensure(state.queues.entry(id).is_some(), "the task has left the land queue")?;
    Ok(task)
}
