//! After the engine has gone: judge how it ended, commit its work, and write the receipt.

use super::{Commit, Receipt, Request};
use crate::commands::jobs;
use crate::engines::{Dialect, Ending, Observed, Stream};
use crate::error::Result;
use crate::events::{Access, EndReason, EndState, Text};
use crate::flows::{Context, JobFolder};
use crate::platform::clock::Timestamp;
use crate::platform::files;
use crate::platform::git::{Fingerprint, Oid, RepoPath};
use crate::platform::process::Liveness;
use crate::projections::Job;

/// Why the engine is no longer running.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Stopped,
    /// The supervisor died.
    Lost,
    /// Its worktree was deleted or moved.
    Vanished,
    Refused(String),
    Error(String),
}

/// What the supervisor saw, beyond what is in the job's folder.
pub struct Aftermath {
    pub cause: Cause,
    pub before: Option<Fingerprint>,
    pub stripped: Vec<String>,
}

impl Aftermath {
    pub fn new(cause: Cause) -> Self {
        Self { cause, before: None, stripped: Vec::new() }
    }
}

struct Verdict {
    state: EndState,
    reason: Option<EndReason>,
    detail: Option<String>,
    resets_at: Option<Timestamp>,
}

impl Verdict {
    fn new(state: EndState, detail: impl Into<Option<String>>) -> Self {
        Self { state, reason: None, detail: detail.into(), resets_at: None }
    }

    fn failed(reason: EndReason, detail: String) -> Self {
        Self { reason: Some(reason), ..Self::new(EndState::Failed, detail) }
    }
}

/// Every process of the job must be gone.
pub fn conclude(ctx: &Context, job: &Job, aftermath: Aftermath) -> Result<Receipt> {
    let (folder, dialect, request) =
        (ctx.home().job(job.id()), Dialect::of(&job.queued.engine), Request::of(ctx, job).ok());
    let mut observed =
        Stream::new(dialect, &folder.output().events).finish(&mut |_| Ok(())).unwrap_or_default();
    let exit = if let Cause::Exited(code) = aftermath.cause { Some(code) } else { None };
    let ending = dialect.ending(&mut observed, exit, &ctx.caller.env);
    let mut verdict = judge(job, &aftermath.cause, ending, &observed, &folder);

    let saved = match request
        .as_ref()
        .filter(|_| job.started_at.is_some() && job.queued.worktree.path.is_dir())
    {
        Some(request) => save_work(job, request, aftermath.before, verdict.state),
        None => Ok((Vec::new(), None)),
    };
    let (changed, commit) = saved.unwrap_or_else(|error| {
        let detail = format!("its edits are in the worktree, but could not be recorded: {error}");
        match verdict.state {
            EndState::Done => verdict = Verdict::failed(EndReason::CommitFailed, detail),
            _ => {
                verdict.detail = Some(
                    verdict.detail.iter().cloned().chain([detail]).collect::<Vec<_>>().join("; "),
                )
            }
        }
        (Vec::new(), None)
    });
    // The agent CLIs refuse writes themselves, so under them a change is somebody else's.
    if dialect == Dialect::Command
        && job.queued.access == Access::Read
        && verdict.state == EndState::Done
        && !changed.is_empty()
    {
        let detail = format!("{} changed during a read-only job", RepoPath::sample(&changed));
        verdict = Verdict::failed(EndReason::ReadOnlyViolation, detail);
    }

    write_output_files(&folder, &observed)?;
    let launch = request.map(|request| request.launch);
    let receipt = Receipt {
        job: job.id().clone(),
        task: job.slug.clone(),
        engine: job.queued.engine.clone(),
        kind: job.queued.kind,
        access: job.queued.access,
        worktree: job.queued.worktree.path.clone(),
        state: verdict.state,
        reason: verdict.reason,
        detail: verdict.detail.as_deref().map(Text::new),
        exit_code: verdict.state.exit() as u8,
        engine_exit_code: exit,
        resets_at: verdict.resets_at,
        requested_model: launch.as_ref().and_then(|launch| launch.model.clone()),
        effort: launch.and_then(|launch| launch.effort),
        model: observed.model.as_deref().map(Text::headline),
        session_id: observed.session.as_deref().map(Text::headline),
        tokens: observed.tokens,
        bad_lines: observed.bad_lines,
        files_changed: changed.iter().map(RepoPath::to_string).collect(),
        commit,
        env_stripped: aftermath.stripped,
        queued_at: job.queued_at,
        started_at: job.started_at,
        ended_at: Timestamp::now(),
    };
    receipt.write(&folder).map(|()| receipt)
}

pub fn record_ending(ctx: &mut Context, receipt: &Receipt, tree: Liveness) -> Result<()> {
    ctx.record(|state, _| jobs::end(state, receipt.event(), tree))
}

fn judge(
    job: &Job,
    cause: &Cause,
    ending: Ending,
    observed: &Observed,
    folder: &JobFolder,
) -> Verdict {
    let engine = &job.queued.engine;
    let last_words =
        || files::tail(&folder.output().stderr, 400).lines().next_back().map(str::to_owned);
    let explained = |what: String| match observed.complaint.clone().or_else(last_words) {
        Some(words) => format!("{what}: {words}"),
        None => what,
    };
    match (cause, ending) {
        (Cause::Stopped, _) => Verdict::new(EndState::Stopped, None),
        (Cause::TimedOut, _) => {
            Verdict::new(EndState::Timeout, format!("{engine} ran past its time limit"))
        }
        (Cause::Lost, _) => Verdict::new(EndState::Lost, "its supervisor died".to_owned()),
        (Cause::Vanished, _) => Verdict::new(EndState::Lost, "its worktree is gone".to_owned()),
        (Cause::Refused(why), _) => Verdict::new(EndState::Refused, why.clone()),
        (Cause::Error(why), _) => Verdict::failed(EndReason::SupervisorError, why.clone()),
        (Cause::Signalled(signal), _) => Verdict::failed(
            EndReason::EngineError,
            format!("{engine} was killed by signal {signal}"),
        ),
        (Cause::Exited(_), Ending::Done) => Verdict::new(EndState::Done, None),
        (Cause::Exited(_), Ending::Limit { resets_at }) => {
            let until = resets_at
                .map(|at| format!(", which resets at {}", at.readable()))
                .unwrap_or_default();
            Verdict {
                resets_at,
                ..Verdict::new(EndState::LimitHit, format!("{engine} hit its usage limit{until}"))
            }
        }
        (Cause::Exited(0), Ending::Failed(reason)) => {
            Verdict::failed(reason, explained(format!("{engine} exited before it finished")))
        }
        (Cause::Exited(code), Ending::Failed(reason)) => {
            Verdict::failed(reason, explained(format!("{engine} exited with {code}")))
        }
    }
}

/// Commits if that was asked for. Returns the files changed, and the new tip if there is one.
fn save_work(
    job: &Job,
    request: &Request,
    before: Option<Fingerprint>,
    state: EndState,
) -> Result<(Vec<RepoPath>, Option<Oid>)> {
    let worktree = &job.queued.worktree;
    let Some(commit) = &request.commit else {
        // With no earlier look, a writer is credited with whatever is uncommitted.
        let before = before.or_else(|| {
            (job.queued.access == Access::Write).then(|| Fingerprint::clean(request.head.clone()))
        });
        return Ok((
            before.map_or(Ok(Vec::new()), |before| worktree.changed_since(&before))?,
            None,
        ));
    };
    let tip = worktree.commit_all(&commit.branch, &message(job, commit, state))?;
    match &request.head {
        Some(head) if *head == tip => Ok((Vec::new(), None)),
        Some(head) => Ok((worktree.changed_between(head, &tip)?, Some(tip))),
        None => Ok((Vec::new(), Some(tip))),
    }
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
    message + &format!("Lanelog-Job: {}\nLanelog-Engine: {}\n", job.id(), job.queued.engine)
}

/// Every ended job has these files, even one that never started.
fn write_output_files(folder: &JobFolder, observed: &Observed) -> Result<()> {
    let output = folder.output();
    if let Some(message) = &observed.last_message {
        files::replace(&output.last_message, format!("{}\n", message.trim_end()).as_bytes())?;
    }
    [output.events, output.last_message]
        .iter()
        .filter(|path| !path.exists())
        .try_for_each(|path| files::replace(path, b""))
}
