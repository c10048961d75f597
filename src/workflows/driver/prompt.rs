//! Gathers what a task's next job is told.

use super::boundary;
use crate::effects::diff::Span;
use crate::effects::{comments, gate};
use crate::error::Result;
use crate::events::{Field, HookVerdict, JobId, ReviewVerdict, Text};
use crate::limits;
use crate::platform::files;
use crate::policy::brief::{FailedGate, MessageRequest, PromptContext, RefusedCommit};
use crate::policy::comments::tell;
use crate::policy::message;
use crate::projections::{GateRun, Task};
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;

/// Returns all that the task's next job has to know.
pub fn prompt_context(ctx: &Context, project: &ProjectRepo, task: &Task) -> Result<PromptContext> {
    let work = task.work();
    let boundary = boundary::describe(ctx, project, task)?;
    let failed_gate = match &work.gate {
        Some(run) if run.is_red() => Some(failed_gate(ctx, project, task, run)?),
        _ => None,
    };
    let gate_in_folder = gate::own_gate(ctx, task)?.filter(|gate| !gate.folder.is_empty());
    let noted_goal = task.baton.text(Field::Goal);
    let brief = match task.brief {
        Some(digest) => ctx.home().load(digest)?,
        None => noted_goal.unwrap_or(&task.goal).to_string(),
    };
    let feedback =
        work.feedback.iter().map(|digest| ctx.home().load(*digest)).collect::<Result<_>>()?;
    let blocking_review = work.review.as_ref().filter(|review| {
        review.verdict == Some(ReviewVerdict::Block)
            && Some(&review.commit) == work.tip.as_ref()
            && work.comments.blocking_findings().next().is_none()
    });
    let mut told = None;
    if work.comments.for_fix().next().is_some() {
        told = Some(tell(&comments::quote(ctx, &Span::of(ctx, task)?, work.comments.for_fix())?));
    }
    Ok(PromptContext {
        brief,
        feedback,
        feedback_told: work.dialogue.feedback_told,
        worked_on_before: work.writer.is_some()
            || work.entry.is_some()
            || (task.brief.is_none() && noted_goal.is_none()),
        folder: task.options.as_ref().and_then(|options| options.folder.clone()),
        gate_in_folder,
        boundary: boundary.description,
        failed_validation: boundary.complaint,
        failed_gate,
        comments: told,
        blocked_by: blocking_review.map(|review| report(ctx, &review.job)),
        conflicts: work.conflict.iter().flat_map(|conflict| conflict.paths.clone()).collect(),
        refused_commit: refused_commit(ctx, task)?,
        message: message_request(ctx, project, task)?,
        ..PromptContext::default()
    })
}

fn refused_commit(ctx: &Context, task: &Task) -> Result<Option<RefusedCommit>> {
    let work = task.work();
    let failure = work.messages.failure.as_ref().filter(|it| Some(&it.commit) == work.tip.as_ref());
    let Some(refusal) = failure.filter(|failure| failure.verdict == HookVerdict::Refused) else {
        return Ok(None);
    };
    Ok(Some(RefusedCommit {
        what: refusal.detail.clone().unwrap_or_default().to_string(),
        message: message::text_of(&ctx.home().load(refusal.message)?),
        output: refusal.log.map(|log| ctx.home().load(log)).transpose()?.unwrap_or_default(),
    }))
}

/// Returns what the worker needs to propose a commit message, unless no proposal would be used.
fn message_request(
    ctx: &Context,
    project: &ProjectRepo,
    task: &Task,
) -> Result<Option<MessageRequest>> {
    const SUBJECTS: usize = 8;
    const SUBJECT_CHARS: usize = 120;
    let work = task.work();
    let squashes = project.settings.land.squash;
    // A contest has a job of its own only if its contestants merely read.
    if (work.messages.given.is_some() && squashes) || task.contest().is_some() {
        return Ok(None);
    }
    let subjects = match project.tip_of_target(&task.target)? {
        Some(target) => project.repo.latest_subjects(&target, SUBJECTS)?,
        None => Vec::new(),
    };
    let shown = |subject: &String| Text::line(subject, SUBJECT_CHARS).to_string();
    // What a pull request holds already is not squashed again.
    let covers_task = squashes && work.pr.is_none();
    let earlier = work.messages.proposed.filter(|_| covers_task);
    Ok(Some(MessageRequest {
        subjects: subjects.iter().map(shown).collect(),
        covers_task,
        earlier: earlier.map(|text| ctx.home().load(text)).transpose()?,
    }))
}

fn failed_gate(
    ctx: &Context,
    project: &ProjectRepo,
    task: &Task,
    run: &GateRun,
) -> Result<FailedGate> {
    let log = ctx.home().gate_log(&task.id, run.started.gate);
    let output = files::tail(&log, limits::LOG_TAIL_BYTES).replace('\0', "");
    let base = match project.tip_of_target(&task.target)? {
        Some(target) if project.repo.has(&run.started.commit)? => {
            project.fork(task, &run.started.commit, &target)?
        }
        _ => None,
    };
    let on_target = task.work().target_gate.as_ref();
    let is_target_red =
        on_target.is_some_and(|run| Some(&run.started.commit) == base.as_ref() && run.is_red());
    Ok(FailedGate {
        what: run.detail().map(Text::to_string).unwrap_or_default(),
        unseen: gate::unseen_files(task, &output)?.iter().map(ToString::to_string).collect(),
        is_target_red,
        output,
    })
}

/// Returns the end of the job's final message.
pub(super) fn report(ctx: &Context, job: &JobId) -> String {
    files::tail(&ctx.home().job(job).output().last_message, limits::MESSAGE_BYTES).replace('\0', "")
}
