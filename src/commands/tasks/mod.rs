//! Opens and closes tasks, and starts and ends their drivers.
//!
//! A driver is the one process that takes a task through its steps, and [`next`] says which step is
//! due. When a driver finishes, this module decides what the task keeps: its place in the land queue,
//! its lanes, and its place on the board.

pub mod next;

use super::{
    Decision, checks, ensure, lanes, open_task, questions, task_free_for, task_held_by, waits,
};
use crate::error::{Code, Result};
use crate::events::{
    BatonState, CheckFinished, DeskId, Digest, Event, HooksFinished, Outcome, ProjectId, Scope,
    Subject, TaskId, TaskOpened, TaskOptions, TaskQueued, Text, Wait,
};
use crate::platform::git::{Branch, Oid};
use crate::platform::process::Process;
use crate::projections::{Finish, State, Task};

/// The task that a command is about: one to open first, or one that is open already.
#[derive(Clone, Debug)]
pub enum TaskRef {
    New(TaskOpened),
    Open(TaskId),
}

impl TaskRef {
    pub(super) fn id(&self) -> &TaskId {
        match self {
            Self::New(opened) => &opened.task,
            Self::Open(id) => id,
        }
    }
}

/// A request to drive a task, as `go` makes it.
#[derive(Clone, Debug)]
pub struct Drive {
    pub task: TaskRef,
    pub feedback: Option<Digest>,
    pub gate: Option<Digest>,
    /// A new scope, in place of the one that the task has.
    pub scope: Option<Scope>,
    pub order: TaskOptions,
    pub process: Process,
}

/// Returns the event that opens a task, if its id and its name are free.
pub(super) fn open(state: &State, opened: TaskOpened) -> Result<Event> {
    ensure(state.board.projects.contains_key(&opened.project), "the project is not registered")?;
    ensure(!state.board.tasks.contains_key(&opened.task), "the task is open already")?;
    let slug = &opened.slug;
    if state.board.task_named(&opened.project, slug).is_some() {
        return Err(Code::NameTaken
            .because(format!("an open task is named {slug} already"))
            .hint(format!("choose another name, or see it: lanelog status {slug}")));
    }
    if DeskId::try_from(slug.to_string()).is_ok() {
        return Err(Code::NameTaken
            .because(format!("{slug} would pass for a desk's id"))
            .hint("choose another name"));
    }
    Ok(Event::TaskOpened(opened))
}

/// Opens the task of a branch that a person is about to enqueue, so that a check has one to record on.
pub fn open_for_checks(state: &State, opened: TaskOpened) -> Decision {
    Ok(vec![open(state, opened)?])
}

/// Makes the command's process the driver of a task, which is opened first if it is new.
pub fn drive(state: &State, command: Drive) -> Decision {
    let mut events = match &command.task {
        TaskRef::New(opened) => vec![open(state, opened.clone())?],
        TaskRef::Open(id) => resume(state, id, &command)?,
    };
    let Drive { task, feedback, gate, scope, order, process } = command;
    let task = task.id().clone();
    events.extend(feedback.map(|brief| Event::FeedbackGiven { task: task.clone(), brief }));
    events.extend(gate.map(|command| Event::GateSet { task: task.clone(), command }));
    events.extend(scope.map(|scope| Event::ScopeSet { task: task.clone(), scope }));
    events.push(Event::DriverStarted { task, process, order });
    Ok(events)
}

/// Returns the events that make an open task ready for a new driver.
fn resume(state: &State, id: &TaskId, command: &Drive) -> Decision {
    let task = task_free_for(state, id, &command.process)?;
    if task.contest().is_some() {
        return Err(checks::undecided(task));
    }
    if command.order.land || command.scope.is_some() {
        checks::require_picked_if_contestant(state, task)?;
    }
    ensure(state.holder_of(task).is_none(), "this process holds the task already")?;

    let mut events = Vec::new();
    let has_feedback = command.feedback.is_some();
    let message = command.order.message;
    let has_new_message = message.is_some() && message != task.work().messages.given;
    // An entry keeps its place only if what it was checked as is still meant to land.
    if !command.order.land || has_feedback || has_new_message || task.work().job_due {
        events.extend(dequeued(state, task));
    }
    // Whoever carries the task on has seen its worker's question, unless they only replace a dead driver.
    if !task.driver_lost && !checks::has_writer(state, task) {
        events.extend(questions::withdraw(task));
    }
    if has_feedback || task.baton.state == BatonState::Parked {
        events.extend(set_baton(task, BatonState::Active));
    }
    if command.scope.is_some() {
        if let Some(worktree) = task.worktree() {
            checks::require_no_writer(state, worktree)?;
        }
        events.extend(lanes::release(state, task));
    }
    Ok(events)
}

/// Makes a landed task active again, once its work is off the target.
pub fn reopen(state: &State, id: &TaskId, by: &Process) -> Decision {
    let task = task_free_for(state, id, by)?;
    Ok(Vec::from_iter(set_baton(task, BatonState::Active)))
}

/// Refuses a task that another process holds, before a step gathers facts that would mislead.
pub fn check_free(state: &State, id: &TaskId, by: &Process) -> Result<()> {
    task_free_for(state, id, by)?;
    Ok(())
}

/// Passes the task from its driver to another process, as `--bg` does.
pub fn hand_over(state: &State, id: &TaskId, from: &Process, to: &Process) -> Decision {
    idle_driver(state, id, from)?;
    Ok(vec![Event::DriverHandedOver { task: id.clone(), process: to.clone() }])
}

/// Puts a task that has no desk in the line for a slot. One that is there already keeps its place.
pub fn queue(state: &State, queued: TaskQueued, by: &Process) -> Decision {
    let task = idle_driver(state, &queued.task, by)?;
    ensure(task.worktree().is_none(), "the task has a worktree already")?;
    Ok(vec![Event::TaskQueued(queued)])
}

/// Tells the tasks that are queued for `target` how many desks their project has room for now.
pub fn set_desk_limit(
    state: &State,
    project: &ProjectId,
    target: &Branch,
    max_desks: Option<usize>,
) -> Decision {
    let is_outdated = |queued: &&TaskQueued| {
        let task = state.board.tasks.get(&queued.task);
        queued.max_desks != max_desks
            && task.is_some_and(|task| task.project == *project && task.target == *target)
    };
    let outdated = state.queues.tasks.iter().filter(is_outdated);
    Ok(outdated
        .map(|queued| Event::TaskQueued(TaskQueued { max_desks, ..queued.clone() }))
        .collect())
}

/// Records that the task has code which a worker wrote, unless that is known already.
pub fn note_worker_code(state: &State, id: &TaskId) -> Decision {
    if open_task(state, id)?.has_recorded_worker() {
        return Ok(Vec::new());
    }
    Ok(vec![Event::WorkerCodeFound { task: id.clone() }])
}

/// Gives up the writer slot of the task's driver, if it has one. The task's next job takes one again.
pub fn release_slot(state: &State, id: &TaskId, by: &Process) -> Decision {
    let task = idle_driver(state, id, by)?;
    if task.driver.as_ref().is_some_and(|driver| driver.has_slot) {
        return Ok(vec![Event::SlotReleased { task: id.clone() }]);
    }
    Ok(Vec::new())
}

/// Takes the task from a driver that only waits for its worker, as `attach` does. That driver then leaves.
pub fn take_from_driver(state: &State, id: &TaskId, to: &Process) -> Decision {
    let task = open_task(state, id)?;
    let job = task.worktree().and_then(|path| state.custody.writers.get(path));
    let is_free = job
        .and_then(|job| state.board.jobs.get(job))
        .is_some_and(|job| !task.is_attached_by(&job.queued));
    if !is_free {
        task_free_for(state, id, to)?;
    }
    ensure(task.driver.is_some(), "the task has no driver")?;
    Ok(vec![Event::DriverHandedOver { task: id.clone(), process: to.clone() }])
}

/// Records what the task's driver concluded from a check.
pub fn finish_check(state: &State, finished: CheckFinished, by: &Process) -> Decision {
    task_held_by(state, &finished.task, by)?;
    Ok(vec![Event::CheckFinished(finished)])
}

/// Records what the commit hooks said. A person who enqueues the task runs them with no driver.
pub fn finish_hooks(state: &State, finished: HooksFinished, by: &Process) -> Decision {
    task_free_for(state, &finished.task, by)?;
    Ok(vec![Event::HooksFinished(finished)])
}

/// Records that the task's branch has been moved from one commit to another with the same tree.
pub fn squashed(state: &State, id: &TaskId, from: Oid, commit: Oid, by: &Process) -> Decision {
    task_held_by(state, id, by)?;
    Ok(vec![Event::Squashed { task: id.clone(), from, commit }])
}

/// Sends the work back to its worker, if the task has a `--fix` round left.
pub fn start_fix(state: &State, id: &TaskId, failure: Finish, by: &Process) -> Decision {
    let task = idle_driver(state, id, by)?;
    ensure(failure.outcome.is_fixable(), "no worker can mend that failure")?;
    let has_fix_left =
        task.options.as_ref().is_some_and(|options| next::has_fix_left(task, options));
    ensure(has_fix_left, "the task has used all of its --fix rounds")?;
    Ok(vec![Event::FixStarted { task: id.clone(), cause: failure.outcome, detail: failure.detail }])
}

/// Records where a driver leaves its task. `driver` is this process, or one that has been found dead.
pub fn finish_driving(
    state: &State,
    id: &TaskId,
    driver: &Process,
    outcome: Outcome,
    detail: Option<Text>,
) -> Decision {
    let task = idle_driver(state, id, driver)?;
    let integrator = state.custody.integrator_of(id);
    let mut events = Vec::new();
    if !is_unfinished(outcome) {
        let is_moving = integrator.is_some_and(|integrator| integrator.is_moving(id));
        ensure(!is_moving, "the task is being landed")?;
        // Nobody else may land what its driver has given up on.
        events.extend(dequeued(state, task));
    }

    let baton = baton_state_after(task, outcome);
    let has_landed = baton == BatonState::Landed
        || task.plan().is_some()
        || task.finish.as_ref().is_some_and(|finish| finish.outcome == Outcome::Landed);
    ensure(outcome != Outcome::Landed || has_landed, "the task has not landed")?;
    events.extend(set_baton(task, baton));

    let is_in_use = task.desk().is_some() || task.baton.is_kept || integrator.is_some();
    let closes = !is_in_use && has_nothing_left(task, outcome, baton);
    // Work that awaits a person keeps its lanes, and so does a job that is still writing.
    let awaits_person =
        matches!(outcome, Outcome::Review | Outcome::Following | Outcome::Commented);
    let keeps_lanes = is_unfinished(outcome) || awaits_person || checks::has_writer(state, task);
    if closes || !keeps_lanes {
        events.extend(lanes::release(state, task));
    }
    events.push(Event::DriverFinished { task: id.clone(), outcome, detail });
    if closes {
        events.extend(closed(state, task));
    }
    Ok(events)
}

/// Like [`finish_driving`], but records nothing if the task has had more than `messages_seen` messages.
pub fn finish_unless_told(
    state: &State,
    id: &TaskId,
    driver: &Process,
    finish: Finish,
    messages_seen: usize,
) -> Decision {
    if open_task(state, id)?.work().dialogue.messages.len() > messages_seen {
        return Ok(Vec::new());
    }
    finish_driving(state, id, driver, finish.outcome, finish.detail)
}

/// Returns whether another process is expected to carry on from this outcome.
fn is_unfinished(outcome: Outcome) -> bool {
    matches!(outcome, Outcome::Queued | Outcome::Lost)
}

fn baton_state_after(task: &Task, outcome: Outcome) -> BatonState {
    let current = task.baton.state;
    // A question that was asked while the driver worked still stands.
    if matches!(current, BatonState::WaitingOnYou | BatonState::WaitingExternal) {
        return current;
    }
    match outcome {
        Outcome::Review | Outcome::Following | Outcome::Commented => BatonState::Review,
        Outcome::Landed if task.plan().is_some() => BatonState::Landed,
        _ if is_unfinished(outcome) || current == BatonState::Landed => current,
        _ => BatonState::Active,
    }
}

/// Returns whether the task has been delivered, or never got as far as having any work.
fn has_nothing_left(task: &Task, outcome: Outcome, baton: BatonState) -> bool {
    if task.plan().is_some() {
        // A plan's members that are in review stay on the board themselves.
        return matches!(outcome, Outcome::Landed | Outcome::Review)
            && task.open_follow_ups().next().is_none();
    }
    let never_began = task.jobs.is_empty() && task.work().entry.is_none();
    let has_waited =
        task.was_left_waiting() || (outcome == Outcome::Stopped && task.work().turn.is_some());
    baton == BatonState::Landed || (never_began && !has_waited && !is_unfinished(outcome))
}

/// Returns the task, if `process` drives it and has left no effect half done.
fn idle_driver<'a>(state: &'a State, id: &TaskId, process: &Process) -> Result<&'a Task> {
    let task = open_task(state, id)?;
    ensure(
        task.driver.as_ref().is_some_and(|driver| driver.process == *process),
        "another lanelog process has taken this task over",
    )?;
    ensure(
        task.running_gate().is_none_or(|run| run.started.process != *process),
        "the task's gate is still running",
    )?;
    ensure(!checks::is_desk_changing(task), "the task's desk is half made")?;
    ensure(
        state.custody.integrator_of(id).is_none_or(|integrator| integrator.process != *process),
        "the task is being landed",
    )?;
    Ok(task)
}

/// Takes a task that has no desk off the board.
pub fn close(state: &State, id: &TaskId, by: &Process) -> Decision {
    let task = task_free_for(state, id, by)?;
    let is_idle = state.holder_of(task).is_none() && task.desk().is_none();
    ensure(is_idle && state.contestants(id).next().is_none(), "the task is still in use")?;
    Ok(closing(state, task))
}

/// Returns the events that give up all that a task holds, and close it. A contest closes with its
/// last contestant.
pub(super) fn closing(state: &State, task: &Task) -> Vec<Event> {
    let mut events = Vec::from_iter(dequeued(state, task));
    events.extend(lanes::release(state, task));
    if task.baton.state != BatonState::Landed {
        events.extend(set_baton(task, BatonState::Closed));
    }
    events.extend(closed(state, task));
    if let Some(contest) = contest_emptied_by(state, task) {
        // The contestant may have waited on its contest, but a closed task cannot be woken.
        let is_about_others = |event: &Event| event.subject() != Subject::Task(&task.id);
        events.extend(closing(state, contest).into_iter().filter(is_about_others));
    }
    events
}

/// Returns the task's contest, if the task is its last contestant.
fn contest_emptied_by<'a>(state: &'a State, task: &Task) -> Option<&'a Task> {
    let contest = state.board.tasks.get(task.claims_as())?;
    let is_last = contest.id != task.id && state.contestants(&contest.id).count() == 1;
    is_last.then_some(contest)
}

/// Returns the events that wake whoever waits on the task, and take it off the board.
pub(super) fn closed(state: &State, task: &Task) -> Vec<Event> {
    let mut events = waits::wake_waiters(state, &Wait::Task(task.id.clone()));
    events.push(Event::TaskClosed { task: task.id.clone() });
    events
}

/// Returns the events that follow from a task's work having reached its target.
pub(super) fn delivered(state: &State, task: &Task) -> Vec<Event> {
    let mut events = Vec::from_iter(lanes::release(state, task));
    events.extend(questions::withdraw(task));
    events.extend(set_baton(task, BatonState::Landed));
    events.extend(waits::wake_waiters(state, &Wait::Task(task.id.clone())));
    events
}

/// Like [`delivered`], and closes a task that has nothing left.
pub(super) fn landed(state: &State, task: &Task) -> Vec<Event> {
    let mut events = delivered(state, task);
    if task.desk().is_none() && task.driver.is_none() && !task.baton.is_kept {
        events.push(Event::TaskClosed { task: task.id.clone() });
    }
    events
}

/// Returns the event that puts the task's baton in `state`, unless it is in that state already.
pub(super) fn set_baton(task: &Task, state: BatonState) -> Option<Event> {
    (task.baton.state != state).then(|| Event::BatonStateSet { task: task.id.clone(), state })
}

/// Returns the event that takes the task out of the land queue, if it is there.
pub(super) fn dequeued(state: &State, task: &Task) -> Option<Event> {
    state.queues.entry(&task.id).map(|_| Event::Dequeued { task: task.id.clone() })
}
