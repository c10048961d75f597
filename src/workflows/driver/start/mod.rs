//! Opens or continues a task. Nothing is made until all that can be checked has been checked.
//!
//! This file decides which task a `go` means. `open` starts a new one, and `resume` continues an open one.

mod go;
mod open;
mod resume;

use std::time::Duration;

pub use go::Go;
pub use open::warn_of_what_is_left_out;

use super::{control, drive};
use crate::commands::plans::InPlan;
use crate::effects::forge;
use crate::error::{Code, Result};
use crate::events::{BatonState, TaskId};
use crate::platform::git::Located;
use crate::platform::signals;
use crate::projections::{State, Task};
use crate::recovery;
use crate::runtime::project::{self, ProjectRepo};
use crate::runtime::{Context, Progress};

pub enum Started {
    /// This process drives the task, which has a desk and, if there is work to do, a job.
    Driving(TaskId),
    /// The task that the command means has landed already.
    Over(TaskId),
}

/// Makes this process the driver of the task that `go` means, and takes the task's first steps.
pub fn start(ctx: &mut Context, go: &Go) -> Result<Started> {
    let located = ctx.located()?;
    let project = ProjectRepo::of_folder(ctx, &located)?;
    if go.order.pr {
        forge::check_ready(ctx, &project, &project.target(ctx)?, go.order.follow)?;
    }
    // The task is looked for first, since recovery closes one whose driver died with nothing left to do.
    let existing = find_existing(ctx, &project, go)?;
    recovery::all(ctx)?;
    if let Some(id) = &existing {
        wait_for_integrator(ctx, id)?;
    }
    let existing = existing.map(|id| ctx.task(&id)).transpose()?;
    if let Some(task) = existing.as_ref().filter(|task| go.feedback_for(task).is_none()) {
        refuse_if_taken_off(&project, task)?;
    }
    let (id, base) = match existing {
        Some(task) if ctx.state().board.tasks.contains_key(&task.id) => {
            let base = resume::resume(ctx, &located, &project, go, &task)?;
            (task.id, base)
        }
        Some(task)
            if task.baton.state == BatonState::Landed && go.feedback_for(&task).is_none() =>
        {
            return Ok(Started::Over(task.id));
        }
        _ => {
            let opened = open::open(ctx, &located, &project, go, None)?;
            (opened.task, Some(opened.base))
        }
    };
    drive::prepare(ctx, &id, base.as_ref()).map_err(|error| control::give_up(ctx, &id, error))?;
    Ok(Started::Driving(id))
}

/// A task that a person has taken off the target must not be reported as landed.
fn refuse_if_taken_off(project: &ProjectRepo, task: &Task) -> Result<()> {
    let repo = &project.repo;
    if task.baton.state == BatonState::Landed
        && let Some(landing) = &task.work().landing
        && let Some(tip) = project.tip_of_target(&landing.target)?
        && tip != landing.to
        && repo.has(&landing.to)?
        && !project.is_only_on_forge(&landing.target, &tip, &landing.to)?
        && repo.lacks_change(&tip, &landing.from, &landing.to)?
    {
        return Err(Code::NothingToLand
            .because(format!("{} has landed, and was then taken off {}", task.slug, landing.target))
            .hint(format!("lanelog undo {}   # opens it again, with its work", task.slug)));
    }
    Ok(())
}

/// A task of a plan, which is either yet to be opened or open already.
pub enum Member<'a> {
    New(InPlan),
    Open(&'a Task),
}

/// Starts a task of a plan in the background. Its own driver makes its desk, so that the plan's runner is
/// not kept waiting.
pub fn start_member(
    ctx: &mut Context,
    located: &Located,
    project: &ProjectRepo,
    go: &Go,
    member: Member,
) -> Result<()> {
    let id = match member {
        Member::Open(task) => {
            resume::resume(ctx, located, project, go, task)?;
            task.id.clone()
        }
        Member::New(place) => open::open(ctx, located, project, go, Some(place))?.task,
    };
    control::detach(ctx, &id)
}

/// Returns the task that the command names. With no name, it returns a task whose driver died while
/// carrying out this very brief.
fn find_existing(ctx: &Context, project: &ProjectRepo, go: &Go) -> Result<Option<TaskId>> {
    let Some(project_id) = project::known(ctx, &project.repo) else { return Ok(None) };
    let is_meant = |task: &Task| match &go.name {
        Some(name) => task.slug == *name,
        None => go.is_rerun_of(task),
    };
    let mut open = ctx.state().board.tasks.values();
    if let Some(task) = open.find(|task| task.project == project_id && is_meant(task)) {
        return Ok(Some(task.id.clone()));
    }
    // A name with no brief cannot start a new task, so it may mean a closed one.
    if let Some(name) = &go.name
        && go.brief.is_none()
    {
        let closed = ctx.history()?.tasks_named(name)?;
        return Ok(closed
            .into_iter()
            .find(|named| named.project == project_id)
            .map(|named| named.task));
    }
    Ok(None)
}

/// Waits while another process lands the entry that an earlier driver of the task left in the queue.
fn wait_for_integrator(ctx: &mut Context, id: &TaskId) -> Result<()> {
    let is_landing = |state: &State| {
        let task = state.board.tasks.get(id);
        task.is_some_and(|task| task.driver.is_none() && state.holder_of(task).is_some())
    };
    if !is_landing(ctx.state()) {
        return Ok(());
    }
    let mut wakeup = ctx.wakeup();
    ctx.tell(Progress::Stage(
        "waiting for its landing, which another process has begun".to_owned(),
    ));
    loop {
        ctx.store.refresh()?;
        recovery::task(ctx, id)?;
        if !is_landing(ctx.state()) || signals::interrupted() {
            return Ok(());
        }
        wakeup.sleep(Duration::from_secs(1));
    }
}
