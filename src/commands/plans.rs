//! Plans. The plan's own driver, its runner, starts each member at most once.

use super::tasks::{self, Drive, Which, set_baton};
use super::{Decision, ensure, held_task, open_task, outdated};
use crate::error::{Code, Error, Result};
use crate::events::*;
use crate::platform::process::Process;
use crate::projections::{PlanRun, State, Task};

/// Freezes the plan, and makes `by` its runner. One that has a runner already only gets the new file.
pub fn freeze(
    state: &State,
    plan: Which,
    (frozen, carried): (Frozen, Members),
    order: TaskOptions,
    by: &Process,
) -> Decision {
    let (task, mut events, is_running) = match plan {
        Which::New(opened) => (opened.task.clone(), vec![tasks::open(state, opened)?], false),
        Which::Open(id) => {
            let plan = open_task(state, &id)?;
            run_of(plan)?;
            plan.driver
                .is_none()
                .then(|| ensure(state.keeper_of(plan).is_none(), "the plan is held"))
                .transpose()?;
            (id, Vec::from_iter(set_baton(plan, BatonState::Active)), plan.driver.is_some())
        }
    };
    events.push(Event::PlanFrozen { task: task.clone(), frozen, carried });
    events.extend((!is_running).then(|| Event::DriverStarted { task, process: by.clone(), order }));
    Ok(events)
}

/// Opens a member. Its key may have had a task before, if that has closed.
pub fn enter(state: &State, plan: &TaskId, drive: Drive, stack: Option<Stack>) -> Decision {
    let run = run_of(held_task(state, plan, &drive.process)?)?;
    let Which::New(TaskOpened { task, slug, .. }) = drive.task.clone() else {
        return Err(outdated("a plan takes no task that is open already"));
    };
    let earlier = run.members.get(&slug);
    ensure(earlier.is_none_or(|it| !state.board.tasks.contains_key(it)), "the key has its task")?;
    let mut events = tasks::drive(state, drive)?;
    events.push(Event::PlanEntered { task: plan.clone(), key: slug, member: task.clone() });
    events.push(Event::PlanJoined { task: task.clone(), plan: plan.clone() });
    events.extend(stack.map(|stack| Event::TaskStacked { task, stack }));
    Ok(events)
}

pub fn give_up(state: &State, plan: &TaskId, key: Slug, detail: Text, by: &Process) -> Decision {
    run_of(held_task(state, plan, by)?)?;
    Ok(vec![Event::PlanGaveUp { task: plan.clone(), key, detail }])
}

/// Counts a start of the key's task that opened no new member.
pub fn restart(state: &State, plan: &TaskId, key: Slug, by: &Process) -> Decision {
    run_of(held_task(state, plan, by)?)?;
    Ok(vec![Event::PlanRestarted { task: plan.clone(), key }])
}

/// None ends the pause. One that needs a person is one item in the inbox, however many tasks wait.
pub fn pause(state: &State, id: &TaskId, pause: Option<Pause>, by: &Process) -> Decision {
    let (plan, task) = (held_task(state, id, by)?, id.clone());
    run_of(plan)?;
    let question = pause.as_ref().and_then(|it| {
        let text = Text::new(&format!("The plan is paused: {}. {}", it.reason, it.fix.as_ref()?));
        Some(Need::Question { text, record: None, count: None })
    });
    let mut events = cleared(plan);
    let hold = HoldId(plan.baton.holds_made + 1);
    let asked = question.is_some().then_some(hold);
    events.extend(question.map(|need| Event::HoldRaised { task: task.clone(), hold, need }));
    events.push(match pause {
        Some(pause) => Event::PlanPaused { task, pause, hold: asked },
        None => Event::PlanResumed { task },
    });
    Ok(events)
}

/// `version` is the one that the runner went by. A plan that got where it was asked to go is closed.
pub fn finish(
    state: &State,
    id: &TaskId,
    version: u32,
    (outcome, detail): (Outcome, Option<Text>),
    by: &Process,
) -> Decision {
    let plan = held_task(state, id, by)?;
    ensure(
        run_of(plan)?.version == version || outcome == Outcome::Stopped,
        "the plan has changed",
    )?;
    Ok([cleared(plan), tasks::finish_driving(state, id, by, outcome, detail)?].concat())
}

/// For what can only be done to a task that has work of its own.
pub fn not_a_task(plan: &Task) -> Error {
    Code::NameTaken
        .because(format!("{} is a plan", plan.slug))
        .hint(format!("lanelog plan show {}", plan.slug))
}

/// A stack lands from the bottom up. `is_ahead` says whether a task is sure to land before this one.
pub fn require_footing(
    state: &State,
    task: &Task,
    is_ahead: impl Fn(&TaskId) -> bool,
) -> Result<()> {
    let mut beneath = state
        .board
        .unlanded_beneath(&task.id)
        .iter()
        .map(|it| (it, state.board.task_named(&task.project, it)));
    let Some((slug, open)) = beneath.find(|(_, open)| open.is_none_or(|it| !is_ahead(&it.id)))
    else {
        return Ok(());
    };
    let error =
        Code::Stacked.because(format!("{} is stacked on {slug}, which has not landed", task.slug));
    Err(error.hint(match open {
        Some(_) => format!("lanelog land run {slug}; or run their plan again with --land"),
        None => format!(
            "it was cleaned up: `lanelog restore {slug}` brings it back, and the plan's --retry redoes it\n\
             to do without it: lanelog baton new {slug} --goal Done && lanelog baton set {slug} --state landed"
        ),
    }))
}

fn run_of(plan: &Task) -> Result<&PlanRun> {
    plan.plan().ok_or_else(|| outdated("the task is not a plan"))
}

/// Takes back what its pause has asked of a person.
fn cleared(plan: &Task) -> Vec<Event> {
    let asked = plan.plan().and_then(|run| run.asked);
    let open = plan.baton.holds.iter().filter(|it| it.is_pending() && Some(it.id) == asked);
    open.map(|it| Event::HoldCleared { task: plan.id.clone(), hold: it.id }).collect()
}
