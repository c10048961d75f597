//! Tasks and their drivers. `next` says which step a driver takes.

pub mod next;

use super::{Decision, checks, ensure, free_task, held_task, lanes, open_task, waits};
use crate::error::{Code, Result};
use crate::events::{
    BatonState, CheckFinished, DeskId, Digest, Event, Outcome, Scope, Subject, TaskId, TaskOpened,
    TaskOptions, Text, Wait,
};
use crate::platform::process::Process;
use crate::projections::{Finish, State, Task};

#[derive(Clone, Debug)]
pub enum Which {
    New(TaskOpened),
    Open(TaskId),
}

#[derive(Clone, Debug)]
pub struct Drive {
    pub task: Which,
    pub feedback: Option<Digest>,
    pub gate: Option<Digest>,
    /// A new boundary, in place of the one that the task has.
    pub scope: Option<Scope>,
    pub order: TaskOptions,
    pub process: Process,
}

pub(super) fn open(state: &State, opened: TaskOpened) -> Result<Event> {
    ensure(state.board.projects.contains_key(&opened.project), "the project is not registered")?;
    ensure(!state.board.tasks.contains_key(&opened.task), "the task is open already")?;
    if state.board.task_named(&opened.project, &opened.slug).is_some() {
        let error =
            Code::NameTaken.because(format!("an open task is named {} already", opened.slug));
        return Err(
            error.hint(format!("choose another name, or see it: lanelog status {}", opened.slug))
        );
    }
    if DeskId::try_from(opened.slug.to_string()).is_ok() {
        let error = Code::NameTaken.because(format!("{} would pass for a desk's id", opened.slug));
        return Err(error.hint("choose another name"));
    }
    Ok(Event::TaskOpened(opened))
}

/// Makes `process` the driver of a task, which is opened first if it is new.
pub fn drive(state: &State, command: Drive) -> Decision {
    let Drive { task, feedback, gate, scope, order, process } = command;
    let (task, mut events) = match task {
        Which::New(opened) => (opened.task.clone(), vec![open(state, opened)?]),
        Which::Open(id) => {
            let task = free_task(state, &id, &process)?;
            if task.contest().is_some() {
                return Err(checks::undecided(task));
            } else if order.land || scope.is_some() {
                checks::require_decided(state, task)?;
            }
            ensure(state.holder_of(task).is_none(), "this process holds the task already")?;
            let mut events = resume(state, task, order.land, feedback.is_some());
            if scope.is_some() {
                task.worktree().map_or(Ok(()), |worktree| checks::no_writer(state, worktree))?;
                events.extend(lanes::release(state, task));
            }
            (id, events)
        }
    };
    events.extend(feedback.map(|brief| Event::FeedbackGiven { task: task.clone(), brief }));
    events.extend(gate.map(|command| Event::GateSet { task: task.clone(), command }));
    events.extend(scope.map(|scope| Event::ScopeSet { task: task.clone(), scope }));
    events.push(Event::DriverStarted { task, process, order });
    Ok(events)
}

fn resume(state: &State, task: &Task, land: bool, feedback: bool) -> Vec<Event> {
    let mut events = Vec::new();
    // An entry keeps its place only if what it pins is still what is meant to land.
    if !land || feedback || task.work().job_due {
        events.extend(dequeued(state, task));
    }
    if feedback || task.baton.state == BatonState::Parked {
        events.extend(set_baton(task, BatonState::Active));
    }
    events
}

/// Refuses a task that another process holds, before a step gathers facts that would mislead.
pub fn check_free(state: &State, id: &TaskId, by: &Process) -> Result<()> {
    free_task(state, id, by).map(drop)
}

pub fn hand_over(state: &State, id: &TaskId, from: &Process, to: &Process) -> Decision {
    idle_driver(state, id, from)?;
    Ok(vec![Event::DriverHandedOver { task: id.clone(), process: to.clone() }])
}

/// Records what the task's driver concluded from a check.
pub fn finish_check(state: &State, finished: CheckFinished, by: &Process) -> Decision {
    held_task(state, &finished.task, by)?;
    Ok(vec![Event::CheckFinished(finished)])
}

/// Sends the work back to its worker, if the task has a `--fix` round left.
pub fn start_fix(state: &State, id: &TaskId, failure: Finish, by: &Process) -> Decision {
    let task = idle_driver(state, id, by)?;
    ensure(failure.outcome.is_fixable(), "no worker can mend that")?;
    let has_fix_left =
        task.options.as_ref().is_some_and(|options| next::has_fix_left(task, options));
    ensure(has_fix_left, "the task has used all of its --fix rounds")?;
    Ok(vec![Event::FixStarted { task: id.clone(), cause: failure.outcome, detail: failure.detail }])
}

/// `driver` is this process, or one that has been found dead.
pub fn finish_driving(
    state: &State,
    id: &TaskId,
    driver: &Process,
    outcome: Outcome,
    detail: Option<Text>,
) -> Decision {
    let task = idle_driver(state, id, driver)?;
    let waits = matches!(outcome, Outcome::Queued | Outcome::Lost);
    let integrator = state.custody.integrator_of(id);
    ensure(waits || integrator.is_none_or(|it| !it.is_moving(id)), "the task is being landed")?;
    // Nobody else may land what its driver has given up on.
    let mut events: Vec<Event> = dequeued(state, task).filter(|_| !waits).into_iter().collect();
    let baton = match outcome {
        // A question that came while it worked still stands.
        _ if matches!(task.baton.state, BatonState::WaitingOnYou | BatonState::WaitingExternal) => {
            task.baton.state
        }
        Outcome::Review => BatonState::Review,
        Outcome::Landed if task.plan().is_some() => BatonState::Landed,
        _ if waits || task.baton.state == BatonState::Landed => task.baton.state,
        _ => BatonState::Active,
    };
    let has_landed = baton == BatonState::Landed
        || task.plan().is_some()
        || task.finish.as_ref().is_some_and(|it| it.outcome == Outcome::Landed);
    ensure(outcome != Outcome::Landed || has_landed, "the task has not landed")?;
    events.extend(set_baton(task, baton));
    let is_over = match task.plan() {
        // Its members in review are on the board themselves.
        Some(_) => matches!(outcome, Outcome::Landed | Outcome::Review),
        None => {
            baton == BatonState::Landed
                || (task.jobs.is_empty() && task.work().entry.is_none() && !waits)
        }
    };
    let closes = is_over && task.desk().is_none() && !task.baton.is_kept && integrator.is_none();
    // Work that awaits a person keeps its lanes, and so does a job that is still writing.
    let writing =
        task.worktree().is_some_and(|worktree| state.custody.writers.contains_key(worktree));
    if closes || !(waits || writing || outcome == Outcome::Review) {
        events.extend(lanes::release(state, task));
    }
    events.push(Event::DriverFinished { task: id.clone(), outcome, detail });
    if closes {
        events.extend(closed(state, task));
    }
    Ok(events)
}

/// The task, if `process` drives it and has left no effect half done.
fn idle_driver<'a>(state: &'a State, id: &TaskId, process: &Process) -> Result<&'a Task> {
    let task = open_task(state, id)?;
    ensure(
        task.driver.as_ref().is_some_and(|driver| driver.process == *process),
        "that process is not the driver",
    )?;
    ensure(
        task.running_gate().is_none_or(|run| run.started.process != *process),
        "the task's gate is still running",
    )?;
    ensure(
        task.desk().is_none_or(|desk| desk.stage.process().is_none()),
        "the task's desk is half made",
    )?;
    ensure(
        state.custody.integrator_of(id).is_none_or(|integrator| integrator.process != *process),
        "the task is being landed",
    )?;
    Ok(task)
}

/// Takes a task that has no desk off the board.
pub fn close(state: &State, id: &TaskId, by: &Process) -> Decision {
    let task = free_task(state, id, by)?;
    let is_idle = state.holder_of(task).is_none() && task.desk().is_none();
    ensure(is_idle && state.contestants(id).next().is_none(), "the task is still in use")?;
    Ok(closing(state, task))
}

pub(super) fn closing(state: &State, task: &Task) -> Vec<Event> {
    let baton =
        set_baton(task, BatonState::Closed).filter(|_| task.baton.state != BatonState::Landed);
    let contest = checks::left_empty_by(state, task).map(|contest| closing(state, contest));
    let own = [dequeued(state, task), lanes::release(state, task), baton].into_iter().flatten();
    // A task that has just closed cannot be woken by its contest.
    own.chain(closed(state, task))
        .chain(contest.into_iter().flatten().filter(|it| !concerns(it, task)))
        .collect()
}

fn concerns(event: &Event, task: &Task) -> bool {
    event.subject() == Subject::Task(&task.id)
}

pub(super) fn closed(state: &State, task: &Task) -> Vec<Event> {
    [
        waits::over(state, &Wait::Task(task.id.clone())),
        vec![Event::TaskClosed { task: task.id.clone() }],
    ]
    .concat()
}

/// What follows from a task's work having reached its target.
pub(super) fn landed(state: &State, task: &Task) -> Vec<Event> {
    let own = lanes::release(state, task).into_iter().chain(set_baton(task, BatonState::Landed));
    let is_over = task.desk().is_none() && task.driver.is_none() && !task.baton.is_kept;
    let closed = is_over.then(|| Event::TaskClosed { task: task.id.clone() });
    own.chain(waits::over(state, &Wait::Task(task.id.clone()))).chain(closed).collect()
}

pub(super) fn set_baton(task: &Task, state: BatonState) -> Option<Event> {
    (task.baton.state != state).then(|| Event::BatonStateSet { task: task.id.clone(), state })
}

pub(super) fn dequeued(state: &State, task: &Task) -> Option<Event> {
    state.queues.entry(&task.id).map(|_| Event::Dequeued { task: task.id.clone() })
}
