//! `go --review`: a read-only job, on another engine than the writer's where there is one.

use super::observe::Range;
use super::{dependencies, prompt};
use crate::commands::reviews;
use crate::effects::comments::{self, Side};
use crate::effects::job::{self, Submission};
use crate::effects::usage::dispatch::{self, Dispatch};
use crate::effects::{desk, logged};
use crate::error::Result;
use crate::events::{
    Access, CommentSource, EndReason, EndState, EngineName, JobEnded, JobId, Kind, NewComment,
    Outcome, ReviewVerdict, Severity, Text,
};
use crate::limits;
use crate::platform::git::{Oid, Patch};
use crate::policy::review::{self, Finding};
use crate::policy::usage::RouteRequest;
use crate::projections::{CommentState, Finish, Job, Task};
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, Progress};
use crate::workflows::jobs::follow;

/// Queues the job that reviews `commit`.
pub(super) fn start(
    ctx: &mut Context,
    project: &ProjectRepo,
    task: &Task,
    commit: &Oid,
) -> Result<()> {
    let writer = engine_of_writer(ctx, task)?;
    let mut dispatch = choose_reviewer(ctx, project, task, writer.as_ref())?;
    if writer.as_ref() == Some(&dispatch.engine) {
        let engine = &dispatch.engine;
        ctx.warn(format!("no other engine can take the review, so {engine} reviews its own work"));
    }
    let Range { base, .. } = Range::of(project, task, commit)?;
    let (diff, is_whole) =
        Patch::between(&project.repo, &base, commit).head(limits::REVIEW_DIFF_BYTES);
    let criteria = task.baton.criteria.iter();
    let (dismissed, mut answered) = earlier_findings(ctx, task)?;
    // The worker's answers may quote another project.
    if !answered.is_empty() && !dependencies::admit(ctx, &task.work().upstream, &mut dispatch)? {
        answered.clear();
    }
    let request = review::Request {
        dismissed,
        answered,
        prompt_context: &prompt::prompt_context(ctx, project, task)?,
        criteria: criteria.map(|item| format!("{}: {}", item.id, item.criterion)).collect(),
        range: format!("{base}..{commit}"),
        diff,
        is_whole,
    };
    let submission = Submission {
        other_work: &[],
        project: &task.project,
        task: Some(task),
        worktree: &desk::worktree_of(task)?,
        name: Text::headline(&format!("Review: {}", task.goal)),
        brief: &request.brief(),
        dispatch: &dispatch,
        access: Access::Read,
        model_options: &Default::default(),
        commit: None,
        sequence: job::Sequence::Alone,
        batons: Default::default(),
        reviews: Some(commit),
    };
    job::submit(ctx, &submission)?;
    Ok(())
}

/// Returns the findings that the user has dismissed, and those of the last review that the worker has answered.
fn earlier_findings(ctx: &Context, task: &Task) -> Result<(Vec<String>, Vec<String>)> {
    let comments = &task.work().comments;
    let mut dismissed = Vec::new();
    for finding in comments.all.iter().filter(|it| it.new.source == CommentSource::Review) {
        if finding.state == CommentState::Dismissed {
            dismissed.push(ctx.home().load(finding.new.text)?);
        }
    }
    let mut answered = Vec::new();
    for finding in comments.blocking_findings().filter(|it| it.state == CommentState::Addressed) {
        if let Some(answer) = &finding.answer {
            answered.push(format!("{}\nThe answer: {answer}", ctx.home().load(finding.new.text)?));
        }
    }
    Ok((dismissed, answered))
}

/// Returns the engine that wrote the work, unless a person or their own command did.
fn engine_of_writer(ctx: &Context, task: &Task) -> Result<Option<EngineName>> {
    match &task.work().writer {
        Some((job, engine)) if !ctx.job(job)?.queued.is_user_command() => Ok(Some(engine.clone())),
        _ => Ok(None),
    }
}

/// The writer's own engine comes last, and then reviews in a conversation of its own. Only a subscription
/// keeps its place ahead of a login that is paid by use.
fn choose_reviewer(
    ctx: &Context,
    project: &ProjectRepo,
    task: &Task,
    writer: Option<&EngineName>,
) -> Result<Dispatch> {
    let options = task.options.clone().unwrap_or_default();
    let request_for = |engine: Option<&EngineName>| RouteRequest {
        urgent: options.urgent,
        budgets: ctx.state().budgets_over(task),
        ..RouteRequest::new(Kind::Review, engine.cloned()).within(&project.settings)
    };
    let mut own = None;
    for engine in request_for(None).candidates(&ctx.config) {
        let Ok(dispatch) = dispatch::dispatch(ctx, project, request_for(Some(&engine))) else {
            continue;
        };
        if Some(&engine) == writer {
            own = Some(dispatch);
        } else if !dispatch.uses_key || own.as_ref().is_none_or(|own| own.uses_key) {
            return Ok(dispatch);
        }
    }
    if let Some(own) = own {
        return Ok(own);
    }
    dispatch::dispatch(
        ctx,
        project,
        RouteRequest { wait_for_reset: options.wait_for_reset, ..request_for(writer) },
    )
}

/// Waits for the review's job, and records its verdict. A review that hit a usage limit finishes the task.
pub(super) fn conclude(ctx: &mut Context, task: &Task, id: &JobId) -> Result<Option<Finish>> {
    let ended = follow::to_its_end(ctx, id)?.facts;
    let job = ctx.job(id)?;
    let (mut verdict, mut detail) = read_verdict(ctx, &ended);
    let mut found = Vec::new();
    if verdict != ReviewVerdict::Missing {
        found = review::findings(&prompt::report(ctx, id), verdict);
    }
    // A blocking finding outweighs a verdict that passes the work.
    if let Some(worst) = found.iter().find(|finding| finding.severity == Severity::Blocking) {
        verdict = ReviewVerdict::Block;
        let place = worst.place.as_ref().map(|place| format!("{place} ")).unwrap_or_default();
        detail = Some(place + &worst.text);
    }
    let detail = detail.as_deref().map(|detail| Text::line(detail, 300));
    let findings = found.iter().map(|it| as_comment(ctx, task, &job, it)).collect::<Result<_>>()?;
    let what = format!("review by {}: {verdict}", job.engine);
    ctx.tell(Progress::Step { ok: verdict == ReviewVerdict::Pass, what });
    let report = reviews::Report { verdict, detail: detail.clone(), findings };
    ctx.record(|state, me| reviews::finish(state, &task.id, &job, report, me))?;
    match ended.state {
        EndState::Stopped => Err(logged::interrupted()),
        _ if ended.reason == Some(EndReason::Budget) => {
            Ok(Some(Finish { outcome: Outcome::Budget, detail }))
        }
        EndState::LimitHit => Ok(Some(Finish { outcome: Outcome::LimitHit, detail })),
        _ => Ok(None),
    }
}

/// A finding whose lines the commit does not have keeps its place in its text.
fn as_comment(ctx: &Context, task: &Task, job: &Job, finding: &Finding) -> Result<NewComment> {
    let mut text = finding.text.clone();
    let mut anchor = None;
    if let Some((place, review)) = finding.place.as_ref().zip(task.work().review.as_ref()) {
        let repo = ProjectRepo::of_task(ctx, task)?.repo;
        anchor = comments::anchor(ctx, &repo, &review.commit, place, Side::New)?;
        if anchor.is_none() {
            text = format!("{place} {text}");
        }
    }
    Ok(NewComment {
        source: CommentSource::Review,
        author: Text::new(job.engine.as_str()),
        severity: finding.severity,
        text: comments::store(ctx, &text)?,
        anchor,
        key: None,
    })
}

/// Whatever a job had written before it stalled or failed is ignored.
fn read_verdict(ctx: &Context, ended: &JobEnded) -> (ReviewVerdict, Option<String>) {
    if ended.state != EndState::Done {
        let why = ended.detail.clone().unwrap_or_default();
        return (
            ReviewVerdict::Missing,
            Some(format!("the review ended as {}: {why}", ended.state)),
        );
    }
    match review::read(&prompt::report(ctx, &ended.job)) {
        ReviewVerdict::Missing => {
            let detail = format!("the review gave no verdict; see `lanelog result {}`", ended.job);
            (ReviewVerdict::Missing, Some(detail))
        }
        verdict => (verdict, None),
    }
}
