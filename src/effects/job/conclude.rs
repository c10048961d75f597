//! Ends a job after its last attempt: saves its work, and writes its receipt.

use std::fs;

use super::verdict::{self, JobVerdict, JudgedAttempt};
use super::work::{self, JobWork};
use super::{AttemptReceipt, Cause, Receipt, Request, briefing, other_work};
use crate::commands::{follow_ups, jobs, messages};
use crate::effects::contents::LeftOut;
use crate::engines;
use crate::error::{IoContext, Result};
use crate::events::{Access, AttemptEnded, Confinement, EndReason, EndState, Text, Tokens};
use crate::limits;
use crate::platform::clock::Timestamp;
use crate::platform::files;
use crate::platform::git::{Fingerprint, RepoPath};
use crate::platform::process::Liveness;
use crate::policy::plan::follow_up;
use crate::policy::{comments, dialogue};
use crate::projections::Job;
use crate::runtime::{Context, JobFolder};

/// What the supervisor saw, beyond what is in the job's folder.
pub struct AttemptResult {
    pub cause: Cause,
    /// The attempt that was running, if it has been judged already.
    pub judged: Option<JudgedAttempt>,
    /// How the worktree looked before the first attempt.
    pub before: Option<Fingerprint>,
    /// The names of the variables that were kept from the worker.
    pub stripped: Vec<String>,
}

impl AttemptResult {
    pub fn new(cause: Cause) -> Self {
        Self { cause, judged: None, before: None, stripped: Vec::new() }
    }
}

/// Saves the job's work, and writes its receipt. Every process of the job must be gone.
pub fn conclude(ctx: &mut Context, job: &Job, result: AttemptResult) -> Result<Receipt> {
    let AttemptResult { cause, mut judged, before, stripped } = result;
    let request = Request::of(ctx, job).ok();
    if let (None, Some(running)) = (&judged, job.running()) {
        judged = Some(verdict::judge(ctx, job, running, request.as_ref(), &cause, None)?);
    }
    let mut attempts = Vec::new();
    for attempt in &job.attempts {
        if let Some(ended) = attempt.ended.as_ref().or(judged.as_ref().map(|last| &last.ended)) {
            attempts.push(AttemptReceipt::new(attempt, ended, request.as_ref()));
        }
    }
    let last = attempts.last();

    let mut verdict = job_verdict(job, last, &cause);
    let JobWork { changed, commit, left_out, message } = match &request {
        Some(request) => save_work(ctx, job, request, before, &mut verdict),
        None => JobWork::default(),
    };
    if job.queued.access == Access::Read
        && verdict.state == EndState::Done
        && !changed.is_empty()
        && attempts.iter().any(|attempt| could_write_freely(ctx, &attempt.ended))
    {
        let detail = format!("{} changed during a read-only job", RepoPath::sample(&changed));
        verdict = JobVerdict::failed(EndReason::ReadOnlyViolation, detail);
    }

    if request.as_ref().is_some_and(|request| !request.other_work.is_empty()) {
        other_work::remove_copies(ctx, job);
    }

    let folder = ctx.home().job(job.id());
    gather_output(&folder, last.map_or(1, |last| last.ended.attempt))?;
    let has_report = verdict.state == EndState::Done && !job.queued.is_user_command();
    let report = files::tail(&folder.output().last_message, limits::MESSAGE_BYTES);
    let (report, mut replies) = comments::take_replies(&report);
    replies.retain(|_| has_report);
    let task = briefing::task_of(ctx, job);
    let is_in_plan = task.is_some_and(|task| ctx.state().plan_of(task).is_some());
    let (report, follow_ups) =
        if has_report && is_in_plan { follow_up::take(&report) } else { (report, Vec::new()) };
    let summary = dialogue::summary(&report).filter(|_| has_report);
    // A person who was attached has seen whatever the worker asked.
    let may_ask = task.is_some_and(|task| !task.is_draft())
        && request.as_ref().is_some_and(|it| !it.is_attached);
    let receipt = Receipt {
        job: job.id().clone(),
        task: job.slug.clone(),
        engine: last.map_or(&job.engine, |last| &last.ended.engine).clone(),
        kind: job.queued.kind,
        access: job.queued.access,
        worktree: job.queued.worktree.path.clone(),
        state: verdict.state,
        reason: verdict.reason,
        detail: verdict.detail.as_deref().map(Text::new),
        exit_code: verdict.state.exit() as u8,
        engine_exit_code: last.and_then(|last| last.ended.exit_code),
        resets_at: verdict.resets_at,
        requested_model: last.and_then(|last| last.requested_model.clone()),
        effort: last.and_then(|last| last.effort.clone()),
        model: last.and_then(|last| last.ended.model.clone()),
        session_id: last.and_then(|last| last.ended.session.clone()),
        tokens: attempts.iter().filter_map(|attempt| attempt.ended.tokens).reduce(Tokens::plus),
        bad_lines: attempts.iter().map(|attempt| attempt.ended.bad_lines).sum(),
        files_changed: changed.iter().map(RepoPath::to_string).collect(),
        commit,
        message,
        question: summary.as_ref().and_then(dialogue::closing_question).filter(|_| may_ask),
        summary,
        replies,
        follow_ups,
        left_out: left_out.iter().map(LeftOut::to_string).collect(),
        env_stripped: stripped,
        confinement: last.and_then(|last| last.ended.confinement.clone()),
        guard_denials: job.denials,
        queued_at: job.queued_at,
        started_at: job.started_at,
        ended_at: Timestamp::now(),
        spent: judged.and_then(|judged| judged.spent),
        attempts,
    };
    receipt.write(&folder)?;
    Ok(receipt)
}

pub fn record_ending(ctx: &mut Context, receipt: &Receipt, tree: Liveness) -> Result<()> {
    let last = receipt.attempts.last().map(|last| (last.ended.clone(), receipt.spent.clone()));
    ctx.record(|state, _| {
        let mut events = messages::ask_at_the_end(state, &receipt.job, receipt.question.clone())?;
        events.extend(follow_ups::propose(state, &receipt.job, &receipt.follow_ups)?);
        events.extend(jobs::end(state, receipt.event(), last, tree)?);
        Ok(events)
    })
}

/// Returns how the job ends: as its last attempt did, unless something else ended it while it waited.
fn job_verdict(job: &Job, last: Option<&AttemptReceipt>, cause: &Cause) -> JobVerdict {
    let Some(AttemptReceipt { ended, .. }) = last else {
        return JobVerdict::by_cause(cause, &job.engine);
    };
    let mut detail = ended.detail.as_ref().map(Text::to_string);
    if job.running().is_none() {
        let (Cause::Refused(why) | Cause::NoBudgetLeft(why)) = cause else {
            return JobVerdict::by_cause(cause, &job.engine);
        };
        detail = Some(format!("{}; no second attempt: {why}", detail.unwrap_or_default()));
    }
    JobVerdict { state: ended.state, reason: ended.reason, detail, resets_at: ended.resets_at }
}

/// Returns whether nothing kept an attempt from writing. If something did, a change that appears
/// during a read-only job was made by somebody else.
fn could_write_freely(ctx: &Context, attempt: &AttemptEnded) -> bool {
    let was_confined = attempt.confinement.as_ref().is_some_and(Confinement::holds);
    !was_confined && !engines::named(&attempt.engine, &ctx.config).capabilities().runs_guard
}

/// Saves the job's work. If that fails, the verdict is changed to say so.
fn save_work(
    ctx: &Context,
    job: &Job,
    request: &Request,
    before: Option<Fingerprint>,
    verdict: &mut JobVerdict,
) -> JobWork {
    if job.started_at.is_none() || !job.queued.worktree.path.is_dir() {
        return JobWork::default();
    }
    let error = match work::save(ctx, job, request, before, verdict.state) {
        Ok(work) => return work,
        Err(error) => error,
    };
    let detail = format!("its edits are in the worktree, but could not be recorded: {error}");
    if verdict.state == EndState::Done {
        *verdict = JobVerdict::failed(EndReason::CommitFailed, detail);
    } else if let Some(earlier) = &verdict.detail {
        verdict.detail = Some(format!("{earlier}; {detail}"));
    } else {
        verdict.detail = Some(detail);
    }
    JobWork::default()
}

/// Puts the last attempt's message at the top of the job's folder, and makes sure that the output
/// files exist, even for a job that never started.
fn gather_output(folder: &JobFolder, last_attempt: u8) -> Result<()> {
    let output = folder.output();
    let message = folder.attempt(last_attempt).output().last_message;
    if message != output.last_message {
        output.supersede_message()?;
        files::if_present(fs::copy(&message, &output.last_message)).cannot("copy", &message)?;
    }
    for path in [&output.events, &output.last_message] {
        if !path.exists() {
            files::replace(path, b"")?;
        }
    }
    Ok(())
}
