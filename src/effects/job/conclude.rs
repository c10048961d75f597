//! After the last attempt: commit the job's work, and write its receipt.

use std::fs;

use super::verdict::{self, Judged, Verdict};
use super::{AttemptReceipt, Cause, Commit, Receipt, Request};
use crate::commands::jobs;
use crate::effects::contents::{self, LeftOut};
use crate::engines::Dialect;
use crate::error::{IoContext, Result};
use crate::events::{Access, EndReason, EndState, Text, Tokens};
use crate::platform::clock::Timestamp;
use crate::platform::files;
use crate::platform::git::{Fingerprint, Oid, RepoPath};
use crate::platform::process::Liveness;
use crate::projections::{Attempt, Job};
use crate::runtime::{Context, JobFolder};

/// What the supervisor saw, beyond what is in the job's folder.
pub struct AttemptResult {
    pub cause: Cause,
    /// The attempt that was running, if it has been judged already.
    pub judged: Option<Judged>,
    pub before: Option<Fingerprint>,
    pub stripped: Vec<String>,
}

impl AttemptResult {
    pub fn new(cause: Cause) -> Self {
        Self { cause, judged: None, before: None, stripped: Vec::new() }
    }
}

/// Every process of the job must be gone.
pub fn conclude(ctx: &Context, job: &Job, aftermath: AttemptResult) -> Result<Receipt> {
    let (AttemptResult { cause, judged, before, stripped }, request) =
        (aftermath, Request::of(ctx, job).ok());
    let judge = |running| verdict::judge(ctx, job, running, request.as_ref(), &cause);
    let judged = judged.map(Ok).or_else(|| job.running().map(judge)).transpose()?;
    let receipt = |it: &Attempt| {
        Some(AttemptReceipt::new(
            it,
            it.ended.as_ref().or(judged.as_ref().map(|it| &it.ended))?,
            request.as_ref(),
        ))
    };
    let attempts: Vec<AttemptReceipt> = job.attempts.iter().filter_map(receipt).collect();
    let (last, mut verdict) = (attempts.last(), verdict(job, attempts.last(), &cause));
    // Under a sandbox or an agent CLI, a change during a read-only job is somebody else's.
    let is_unchecked = |AttemptReceipt { ended, .. }: &AttemptReceipt| {
        Dialect::of(&ended.engine) == Dialect::Command
            && ended.confinement.as_ref().is_none_or(|it| !it.holds())
    };
    let was_unchecked = attempts.iter().any(is_unchecked);
    let Work { changed, commit, left_out } =
        keep_work(job, request.as_ref(), (before, was_unchecked), &mut verdict);
    let folder = ctx.home().job(job.id());
    gather_output(&folder, last.map_or(1, |last| last.ended.attempt))?;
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
        tokens: attempts.iter().filter_map(|it| it.ended.tokens).reduce(Tokens::plus),
        bad_lines: attempts.iter().map(|it| it.ended.bad_lines).sum(),
        files_changed: changed.iter().map(RepoPath::to_string).collect(),
        commit,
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
    receipt.write(&folder).map(|()| receipt)
}

pub fn record_ending(ctx: &mut Context, receipt: &Receipt, tree: Liveness) -> Result<()> {
    let last = receipt.attempts.last().map(|last| (last.ended.clone(), receipt.spent.clone()));
    ctx.record(|state, _| jobs::end(state, receipt.event(), last, tree))
}

/// The job ends as its last attempt did, unless something else ended it while it waited.
fn verdict(job: &Job, last: Option<&AttemptReceipt>, cause: &Cause) -> Verdict {
    let Some(AttemptReceipt { ended, .. }) = last else {
        return Verdict::by_cause(cause, &job.engine);
    };
    let detail = ended.detail.as_ref().map(Text::to_string);
    let as_it_did = |detail| Verdict {
        state: ended.state,
        reason: ended.reason,
        detail,
        resets_at: ended.resets_at,
    };
    match cause {
        _ if job.running().is_some() => as_it_did(detail),
        Cause::Refused(why) => {
            as_it_did(Some(format!("{}; no second attempt: {why}", detail.unwrap_or_default())))
        }
        other => Verdict::by_cause(other, &job.engine),
    }
}

/// What a job did in its worktree.
#[derive(Default)]
struct Work {
    changed: Vec<RepoPath>,
    /// The branch's new tip, if the job moved it.
    commit: Option<Oid>,
    left_out: Vec<LeftOut>,
}

/// It fails the verdict if there is cause to.
fn keep_work(
    job: &Job,
    request: Option<&Request>,
    (before, was_unchecked): (Option<Fingerprint>, bool),
    verdict: &mut Verdict,
) -> Work {
    let Some(request) =
        request.filter(|_| job.started_at.is_some() && job.queued.worktree.path.is_dir())
    else {
        return Work::default();
    };
    let work = save_work(job, request, before, verdict.state).unwrap_or_else(|error| {
        let detail = format!("its edits are in the worktree, but could not be recorded: {error}");
        match verdict.state {
            EndState::Done => *verdict = Verdict::failed(EndReason::CommitFailed, detail),
            _ => {
                verdict.detail = Some(
                    verdict.detail.iter().cloned().chain([detail]).collect::<Vec<_>>().join("; "),
                )
            }
        }
        Work::default()
    });

    if was_unchecked
        && job.queued.access == Access::Read
        && verdict.state == EndState::Done
        && !work.changed.is_empty()
    {
        let detail = format!("{} changed during a read-only job", RepoPath::sample(&work.changed));
        *verdict = Verdict::failed(EndReason::ReadOnlyViolation, detail);
    }
    work
}

/// Commits if that was asked for.
fn save_work(
    job: &Job,
    request: &Request,
    before: Option<Fingerprint>,
    state: EndState,
) -> Result<Work> {
    let worktree = &job.queued.worktree;
    let Some(commit) = &request.commit else {
        // With no earlier look, a writer is credited with whatever is uncommitted.
        let before = before.or_else(|| {
            (job.queued.access == Access::Write).then(|| Fingerprint::clean(request.head.clone()))
        });
        let changed = before.map_or(Ok(Vec::new()), |before| worktree.changed_since(&before))?;
        return Ok(Work { changed, ..Work::default() });
    };
    let message = message(job, commit, state);
    let (tip, left_out) = contents::commit_work(worktree, &commit.branch, &message)?;
    let changed = match &request.head {
        Some(head) if *head == tip => return Ok(Work { left_out, ..Work::default() }),
        Some(head) => worktree.changed_between(head, &tip)?,
        None => Vec::new(),
    };
    Ok(Work { changed, commit: Some(tip), left_out })
}

fn message(job: &Job, commit: &Commit, state: EndState) -> String {
    const SUBJECT_CHARS: usize = 72;
    let whole = if state == EndState::Done {
        commit.subject.to_string()
    } else {
        format!("WIP: {}", commit.subject)
    };
    let mut message = match whole
        .char_indices()
        .nth(SUBJECT_CHARS - 1)
        .filter(|_| whole.chars().count() > SUBJECT_CHARS)
    {
        Some((end, _)) => format!(
            "{}…\n\n{whole}\n\n",
            whole[..end].rsplit_once(' ').map_or(&whole[..end], |(words, _)| words)
        ),
        None => format!("{whole}\n\n"),
    };
    message.extend(job.slug.as_ref().map(|slug| format!("Lanelog-Task: {slug}\n")));
    message += &format!("Lanelog-Job: {}\n", job.id());
    let mut engines: Vec<_> =
        job.attempts.iter().map(|it| format!("Lanelog-Engine: {}\n", it.engine)).collect();
    engines.dedup();
    message + &engines.concat()
}

/// Every ended job has these files, even one that never started. The final message is the last attempt's.
fn gather_output(folder: &JobFolder, last_attempt: u8) -> Result<()> {
    let (output, message) = (folder.output(), folder.attempt(last_attempt).output().last_message);
    if message != output.last_message {
        files::if_present(fs::remove_file(&output.last_message))
            .cannot("replace", &output.last_message)?;
        files::if_present(fs::copy(&message, &output.last_message)).cannot("copy", &message)?;
    }
    [output.events, output.last_message]
        .iter()
        .filter(|path| !path.exists())
        .try_for_each(|path| files::replace(path, b""))
}
