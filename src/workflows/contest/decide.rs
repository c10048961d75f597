//! Ends a contest: with one contestant taken forward, or with none.

use super::compare::changes;
use crate::commands::contests;
use crate::effects::desk::{self, Unsaved};
use crate::effects::job::Request;
use crate::error::{Code, Result};
use crate::events::{Entrant, Purpose, Slug, TaskId, TaskOptions, Text};
use crate::projections::Task;
use crate::recovery;
use crate::runtime::{Context, Progress, resolve};
use crate::workflows::{cleanup, driver};

/// Takes one contestant forward under the contest's name, and saves and clears the others. `name` is a
/// contestant's label, job, task or desk.
///
/// Returns the winner's task, which this process then drives, or None if the contestants only read.
pub fn pick(ctx: &mut Context, contest: &Task, name: &str) -> Result<Option<TaskId>> {
    recovery::all(ctx)?;
    let still_open = ctx.state().board.tasks.get(&contest.id).and_then(Task::contest);
    let Some(options) = still_open.map(|contest| contest.options.clone()) else {
        let error = Code::NotFound.because(format!("the contest {} is over", contest.slug));
        return Err(error.hint("`lanelog restore` lists the contestants that were saved"));
    };
    let entrant = find_entrant(ctx, contest, name)?;
    let Some(winner) = &entrant.contestant else {
        cleanup::clean_up(ctx, &contest.id, Unsaved::Save)?;
        return Ok(None);
    };
    let task = resolve::still_open(ctx, ctx.task(winner)?)?;
    if let Some(job) = ctx.state().board.jobs_of(&task).next() {
        return Err(Code::StillRunning
            .because(format!("{} has not finished", entrant.label))
            .hint(format!("lanelog wait {}", job.id())));
    }
    desk::worktree_of(&task)?;
    if task
        .work()
        .gate
        .as_ref()
        .is_some_and(|run| run.started.purpose == Purpose::Test && run.is_red())
    {
        ctx.warn(format!(
            "{} failed its test; only the gate decides whether it lands",
            entrant.label
        ));
    }
    // Any further job of the task goes to the engine and model that were picked.
    let first = ctx.job(&entrant.job)?;
    let model = Request::of(ctx, &first)?.launch(&first.engine)?.model.as_deref().map(Text::new);
    let options = TaskOptions { engine: Some(first.engine), model, ..options };
    let mut losers: Vec<Task> = ctx.state().contestants(&contest.id).cloned().collect();
    losers.retain(|task| task.id != *winner);
    for loser in losers {
        cleanup::clean_up(ctx, &loser.id, Unsaved::Save)?;
        ctx.tell(Progress::Step {
            ok: true,
            what: format!("{0} is cleared; `lanelog restore {0}` brings it back", loser.slug),
        });
    }
    ctx.record(|state, me| contests::decide(state, winner, me))?;
    driver::take_up(ctx, winner, options)?;
    Ok(Some(winner.clone()))
}

fn find_entrant<'a>(ctx: &Context, contest: &'a Task, name: &str) -> Result<&'a Entrant> {
    let entrants = contest.entrants();
    if let Some(entrant) = entrants.iter().find(|entrant| entrant.label.as_str() == name) {
        return Ok(entrant);
    }
    if let Ok(job) = resolve::job(ctx, name) {
        for entrant in entrants {
            let shares_task = entrant.contestant.is_some() && entrant.contestant == job.queued.task;
            if entrant.job == *job.id() || shares_task {
                return Ok(entrant);
            }
        }
    }
    let labels: Vec<&str> = entrants.iter().map(|entrant| entrant.label.as_str()).collect();
    Err(Code::NotFound
        .because(format!("`{name}` is no contestant of {}", contest.slug))
        .hint(format!("pick one of {}", labels.join(", "))))
}

pub struct Discarded {
    pub name: Slug,
    /// Why the contestant's desk stays, if it does.
    pub kept: Option<String>,
}

/// Clears the contestants that changed nothing. With `all` it clears every one, and saves its work.
/// Without `apply` it only says what it would do.
pub fn discard(
    ctx: &mut Context,
    contest: &Task,
    all: bool,
    apply: bool,
) -> Result<Vec<Discarded>> {
    let mut discarded = Vec::new();
    for task in ctx.state().contestants(&contest.id).cloned().collect::<Vec<_>>() {
        let is_unchanged = || {
            changes(ctx, resolve::TaskOrJob::Task(task.id.clone()))
                .is_ok_and(|files| files.is_empty())
        };
        let mut kept = match ctx.state().board.jobs_of(&task).next() {
            Some(job) => Some(format!("job {} has not ended", job.id())),
            None if all || is_unchanged() => None,
            None => Some("it has changes".to_owned()),
        };
        let unsaved = if all { Unsaved::Save } else { Unsaved::Refuse };
        if apply
            && kept.is_none()
            && let Err(error) = cleanup::clean_up(ctx, &task.id, unsaved)
        {
            kept = Some(error.to_string());
        }
        discarded.push(Discarded { name: task.slug, kept });
    }
    Ok(discarded)
}
