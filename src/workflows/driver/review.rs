//! `go --review`: a read-only job, on another engine than the writer's where there is one.

use super::story::{self, report};
use crate::commands::reviews;
use crate::effects::gate::Subject;
use crate::effects::job::{self, Submission};
use crate::effects::usage::dispatch::{self, Dispatch};
use crate::effects::{desk, logged};
use crate::error::Result;
use crate::events::{
    Access, EndState, EngineName, JobId, Kind, Opinion, Outcome, TaskOptions, Text,
};
use crate::limits;
use crate::platform::git::Patch;
use crate::policy::review::{self, Request};
use crate::policy::usage::RouteRequest;
use crate::projections::{Finish, Task};
use crate::runtime::{Context, Progress};
use crate::workflows::jobs::follow;

/// Returns how it fell short, if it did. A pass or a block stands for as long as the commit does.
pub(super) fn review(
    ctx: &mut Context,
    subject: &Subject,
    order: &TaskOptions,
) -> Result<Option<Finish>> {
    let task = ctx.task(&subject.task.id)?;
    let earlier = task
        .work()
        .review
        .clone()
        .filter(|it| it.commit == *subject.commit && it.verdict != Some(Opinion::Missing));
    if earlier.as_ref().is_none_or(|it| it.verdict.is_none()) {
        let job = earlier.map_or_else(|| submit(ctx, subject, &task, order), |it| Ok(it.job))?;
        conclude(ctx, &task, &job)?;
    }
    let Some(review) = ctx.task(&task.id)?.work().review.clone() else { return Ok(None) };
    let outcome = match (review.verdict, ctx.job(&review.job)?.ending.map(|it| it.facts.state)) {
        (Some(Opinion::Pass), _) => return Ok(None),
        (Some(Opinion::Block), _) => Outcome::ReviewBlocked,
        (_, Some(EndState::Stopped)) => return Err(logged::interrupted()),
        (_, Some(EndState::LimitHit)) => Outcome::LimitHit,
        _ => Outcome::ReviewMissing,
    };
    Ok(Some(Finish { outcome, detail: review.detail }))
}

/// The writer's own engine comes last, in a conversation of its own.
fn reviewer(ctx: &Context, task: &Task, order: &TaskOptions) -> Result<Dispatch> {
    let writer = task
        .work()
        .writer
        .as_ref()
        .map(|(_, engine)| engine.clone())
        .filter(|it| *it != EngineName::spawn());
    let ask = |engine: Option<&EngineName>| RouteRequest {
        urgent: order.urgent,
        ..RouteRequest::new(Kind::Review, engine.cloned())
    };
    let others =
        ask(None).candidates(&ctx.config).into_iter().filter(|it| Some(it) != writer.as_ref());
    let other =
        others.into_iter().find_map(|engine| dispatch::dispatch(ctx, ask(Some(&engine))).ok());
    other.map_or_else(
        || {
            dispatch::dispatch(
                ctx,
                RouteRequest { wait_for_reset: order.wait_for_reset, ..ask(writer.as_ref()) },
            )
        },
        Ok,
    )
}

fn submit(ctx: &mut Context, subject: &Subject, task: &Task, order: &TaskOptions) -> Result<JobId> {
    let (dispatch, story) =
        (reviewer(ctx, task, order)?, story::story(ctx, subject.project, task)?);
    if task.work().writer.as_ref().is_some_and(|(_, engine)| *engine == dispatch.engine) {
        ctx.warn(format!(
            "no other engine can take the review, so {} reviews its own work",
            dispatch.engine
        ));
    }
    let (diff, is_whole) = Patch::between(&subject.project.repo, subject.base, subject.commit)
        .head(limits::REVIEW_DIFF_BYTES);
    let criteria =
        task.baton.criteria.iter().map(|it| format!("{}: {}", it.id, it.criterion)).collect();
    let request = Request {
        story: &story,
        criteria,
        range: format!("{}..{}", subject.base, subject.commit),
        diff,
        is_whole,
    };
    let submission = Submission {
        project: &task.project,
        task: Some(task),
        worktree: &desk::worktree_of(task)?,
        name: Text::headline(&format!("Review: {}", task.goal)),
        brief: &request.brief(),
        dispatch: &dispatch,
        access: Access::Read,
        tuning: &Default::default(),
        commit: None,
        continues: None,
        batons: Default::default(),
        reviews: Some(subject.commit),
    };
    job::submit(ctx, &submission)
}

fn conclude(ctx: &mut Context, task: &Task, id: &JobId) -> Result<()> {
    let (ended, job) = (follow::to_its_end(ctx, id)?.facts, ctx.job(id)?);
    let (said, detail) = match review::read(&report(ctx, id)) {
        _ if ended.state != EndState::Done => (
            Opinion::Missing,
            Some(format!(
                "the review ended as {}: {}",
                ended.state,
                ended.detail.unwrap_or_default()
            )),
        ),
        (Opinion::Missing, _) => (
            Opinion::Missing,
            Some(format!("the review gave no verdict; see `lanelog result {id}`")),
        ),
        other => other,
    };
    ctx.tell(Progress::Step {
        ok: said == Opinion::Pass,
        what: format!("review by {}: {said}", job.engine),
    });
    ctx.record(|state, me| {
        reviews::finish(state, &task.id, &job, (said, detail.as_deref().map(Text::new)), me)
    })
}
