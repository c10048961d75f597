//! Ends a contest: with one contestant taken forward, or with none.

use crate::commands::contests;
use crate::effects::desk::{self, Unsaved};
use crate::effects::diff;
use crate::effects::job::Request;
use crate::error::{Code, Result};
use crate::events::{Entrant, Purpose, Slug, TaskId, TaskOptions, Text};
use crate::projections::Task;
use crate::recovery;
use crate::runtime::{Context, Progress, resolve};
use crate::workflows::{cleanup, driver};

/// `name` is a contestant's label, job, task or desk. The others are saved and cleared. Returns the
/// one that this process now drives, under the contest's name; None if the contestants only read.
pub fn pick(ctx: &mut Context, contest: &Task, name: &str) -> Result<Option<TaskId>> {
    recovery::all(ctx)?;
    let Some(order) = ctx
        .state()
        .board
        .tasks
        .get(&contest.id)
        .and_then(|it| it.contest())
        .map(|it| it.options.clone())
    else {
        let error = Code::NotFound.because(format!("the contest {} is over", contest.slug));
        return Err(error.hint("`lanelog restore` lists the contestants that were saved"));
    };
    let entrant = entrant(ctx, contest, name)?;
    let Some(winner) = &entrant.contestant else {
        return cleanup::clean_up(ctx, &contest.id, Unsaved::Save).map(|_| None);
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
    let order = TaskOptions { engine: Some(first.engine), model, ..order };
    for loser in ctx
        .state()
        .contestants(&contest.id)
        .filter(|it| it.id != *winner)
        .cloned()
        .collect::<Vec<_>>()
    {
        cleanup::clean_up(ctx, &loser.id, Unsaved::Save)?;
        ctx.tell(Progress::Step {
            ok: true,
            what: format!("{0} is cleared; `lanelog restore {0}` brings it back", loser.slug),
        });
    }
    ctx.record(|state, me| contests::decide(state, winner, me))?;
    driver::take_up(ctx, winner, order).map(|()| Some(winner.clone()))
}

fn entrant<'a>(ctx: &Context, contest: &'a Task, name: &str) -> Result<&'a Entrant> {
    let (entrants, labelled) = (contest.entrants(), |it: &&Entrant| it.label.as_str() == name);
    let job =
        entrants.iter().find(labelled).is_none().then(|| resolve::job(ctx, name).ok()).flatten();
    let has_job = |it: &&Entrant| {
        job.as_ref().is_some_and(|job| {
            *job.id() == it.job || (it.contestant.is_some() && it.contestant == job.queued.task)
        })
    };
    entrants.iter().find(labelled).or(entrants.iter().find(has_job)).ok_or_else(|| {
        let labels: Vec<&str> = entrants.iter().map(|it| it.label.as_str()).collect();
        Code::NotFound
            .because(format!("`{name}` is no contestant of {}", contest.slug))
            .hint(format!("pick one of {}", labels.join(", ")))
    })
}

pub struct Discarded {
    pub name: Slug,
    /// Why it stays, if it does.
    pub kept: Option<String>,
}

/// Clears the contestants that changed nothing, or with `all` every one, whose work is saved.
pub fn discard(
    ctx: &mut Context,
    contest: &Task,
    all: bool,
    apply: bool,
) -> Result<Vec<Discarded>> {
    let mut discarded = Vec::new();
    for task in ctx.state().contestants(&contest.id).cloned().collect::<Vec<_>>() {
        let changes = diff::patch(
            ctx,
            &resolve::TaskOrJob::Task(task.id.clone()),
            &ctx.caller.env.temp_dir(),
        )
        .and_then(|it| it.files());
        let mut kept = match ctx.state().board.jobs_of(&task).next() {
            Some(job) => Some(format!("job {} has not ended", job.id())),
            None => (!all && !changes.is_ok_and(|files| files.is_empty()))
                .then(|| "it has changes".to_owned()),
        };
        if apply && kept.is_none() {
            kept =
                cleanup::clean_up(ctx, &task.id, if all { Unsaved::Save } else { Unsaved::Refuse })
                    .err()
                    .map(|error| error.to_string());
        }
        discarded.push(Discarded { name: task.slug, kept });
    }
    Ok(discarded)
}
