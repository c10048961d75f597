//! Plans. A plan is a task whose driver, the runner, opens one member task for each key of the plan file.

use std::collections::BTreeSet;

use super::tasks::{self, Drive, TaskRef, set_baton};
use super::{Decision, ensure, open_task, outdated, task_held_by};
use crate::error::{Code, Error, Result};
use crate::events::*;
use crate::platform::process::Process;
use crate::projections::{PlanRun, Project, State, Task};

/// Stores a version of the plan, and makes `by` its runner unless it has one already. `contents` are
/// the plan file, and the members that are carried over from a closed run of it.
pub fn freeze(
    state: &State,
    plan: TaskRef,
    contents: (PlanVersion, Members),
    options: TaskOptions,
    by: &Process,
) -> Decision {
    let (frozen, carried) = contents;
    let task = plan.id().clone();
    let mut events = Vec::new();
    let mut has_runner = false;
    match plan {
        TaskRef::New(opened) => events.push(tasks::open(state, opened)?),
        TaskRef::Open(id) => {
            let plan = open_task(state, &id)?;
            require_plan(plan)?;
            has_runner = plan.driver.is_some();
            ensure(
                has_runner || state.process_holding(plan).is_none(),
                "another process holds the plan",
            )?;
            events.extend(set_baton(plan, BatonState::Active));
        }
    }
    events.push(Event::PlanFrozen { task: task.clone(), frozen, carried });
    if !has_runner {
        events.push(Event::DriverStarted { task, process: by.clone(), order: options });
    }
    Ok(events)
}

/// A new task's place in its plan.
#[derive(Clone, Debug)]
pub struct InPlan {
    pub plan: TaskId,
    /// The tasks that it directly depends on.
    pub after: Vec<TaskId>,
    /// The projects of the tasks that it depends on, at any depth.
    pub upstream: BTreeSet<ProjectId>,
    /// The unlanded work that it starts from.
    pub stack: Option<Stack>,
}

/// Opens a member of the plan. Its key may have had a task before, if that task has closed.
pub fn enter(state: &State, place: InPlan, drive: Drive) -> Decision {
    let InPlan { plan, after, upstream, stack } = place;
    let plan = &plan;
    let run = require_plan(task_held_by(state, plan, &drive.process)?)?;
    let TaskRef::New(TaskOpened { task, slug, project, .. }) = drive.task.clone() else {
        return Err(outdated("a plan takes no task that is open already"));
    };
    let is_taken =
        run.members.get(&slug).is_some_and(|member| state.board.tasks.contains_key(member));
    ensure(!is_taken, "the plan has an open task for that key already")?;
    let mut events = tasks::drive(state, drive)?;
    events.push(Event::PlanEntered { task: plan.clone(), key: slug, member: task.clone() });
    let upstream = upstream.into_iter().filter(|other| *other != project).collect();
    events.push(Event::PlanJoined { task: task.clone(), plan: plan.clone(), after, upstream });
    events.extend(stack.map(|stack| Event::TaskStacked { task, stack }));
    Ok(events)
}

/// Records that the key's task could not start, or kept being cut off.
pub fn give_up(state: &State, plan: &TaskId, key: Slug, detail: Text, by: &Process) -> Decision {
    require_plan(task_held_by(state, plan, by)?)?;
    Ok(vec![Event::PlanGaveUp { task: plan.clone(), key, detail }])
}

/// Counts a start of the key's task that opened no new member.
pub fn restart(state: &State, plan: &TaskId, key: Slug, by: &Process) -> Decision {
    require_plan(task_held_by(state, plan, by)?)?;
    Ok(vec![Event::PlanRestarted { task: plan.clone(), key }])
}

/// Pauses the plan, or resumes it if `pause` is `None`. A pause that needs a person puts one item in
/// the inbox, however many tasks wait.
pub fn pause(state: &State, id: &TaskId, pause: Option<Pause>, by: &Process) -> Decision {
    let plan = task_held_by(state, id, by)?;
    require_plan(plan)?;
    let mut events = withdraw_question(plan);
    let Some(pause) = pause else {
        events.push(Event::PlanResumed { task: id.clone() });
        return Ok(events);
    };
    let mut asked = None;
    if let Some(fix) = &pause.fix {
        let hold = HoldId(plan.baton.holds_made + 1);
        let text = Text::new(&format!("The plan is paused: {}. {fix}", pause.reason));
        let need = Need::Question { text, record: None, count: None };
        events.push(Event::HoldRaised { task: id.clone(), hold, need });
        asked = Some(hold);
    }
    events.push(Event::PlanPaused { task: id.clone(), pause, hold: asked });
    Ok(events)
}

/// Ends the runner, and closes a plan that got where it was asked to go. `version` is the version of
/// the plan that the runner went by: if there is a newer one, the runner must carry on unless it was stopped.
pub fn finish(
    state: &State,
    id: &TaskId,
    version: u32,
    ending: (Outcome, Option<Text>),
    by: &Process,
) -> Decision {
    let (outcome, detail) = ending;
    let plan = task_held_by(state, id, by)?;
    let is_current = require_plan(plan)?.version == version;
    ensure(is_current || outcome == Outcome::Stopped, "the plan has changed")?;
    let mut events = withdraw_question(plan);
    events.extend(tasks::finish_driving(state, id, by, outcome, detail)?);
    Ok(events)
}

/// Makes the refusal for a command that needs a task with work of its own, and was given a plan.
pub fn not_a_task(plan: &Task) -> Error {
    Code::NameTaken
        .because(format!("{} is a plan", plan.slug))
        .hint(format!("lanelog plan show {}", plan.slug))
}

/// Refuses a task that would land before one that it is stacked on, or that it needs in another project. `is_ahead` says whether a task is
/// sure to land before this one.
pub fn require_stack_order(
    state: &State,
    task: &Task,
    is_ahead: impl Fn(&TaskId) -> bool,
) -> Result<()> {
    let mut needed = task.work().after.iter().filter_map(|id| state.board.tasks.get(id));
    let is_missing =
        |other: &&Task| other.project != task.project && other.baton.state != BatonState::Landed;
    if let Some(Task { slug, project, .. }) = needed.find(is_missing) {
        let project = state.board.projects.get(project).map(Project::name).unwrap_or_default();
        return Err(Code::Stacked
            .because(format!("{} depends on {slug} in {project}, which has not landed", task.slug))
            .hint("land that first; or run their plan again with --land"));
    }
    for slug in state.board.unlanded_beneath(&task.id) {
        let hint = match state.board.task_named(&task.project, slug) {
            Some(beneath) if is_ahead(&beneath.id) => continue,
            Some(_) => format!("lanelog land run {slug}; or run their plan again with --land"),
            None => format!(
                "it was cleaned up: `lanelog restore {slug}` brings it back, and the plan's --retry redoes it\n\
                 to do without it: lanelog baton new {slug} --goal Done && lanelog baton set {slug} --state landed"
            ),
        };
        return Err(Code::Stacked
            .because(format!("{} is stacked on {slug}, which has not landed", task.slug))
            .hint(hint));
    }
    Ok(())
}

fn require_plan(plan: &Task) -> Result<&PlanRun> {
    plan.plan().ok_or_else(|| outdated("the task is not a plan"))
}

/// Returns the events that take the latest pause's question out of the inbox, if it is still there.
fn withdraw_question(plan: &Task) -> Vec<Event> {
    let asked = plan.plan().and_then(|run| run.asked);
    let pending = plan.baton.pending_holds().filter(|hold| Some(hold.id) == asked);
    pending.map(|hold| Event::HoldCleared { task: plan.id.clone(), hold: hold.id }).collect()
}
