//! Judges how an attempt ended, by what stopped it and by what its engine reports.

use std::time::Duration;

use super::conversation::Sent;
use super::{Cause, Request, briefing, cost};
use crate::commands::messages;
use crate::effects::trust::frozen::FrozenGuard;
use crate::effects::trust::{hook, sandbox};
use crate::effects::usage::meter;
use crate::engines::{self, Conversation, EndedRun, Ending, Observed, Report, Transcript};
use crate::error::Result;
use crate::events::{
    AttemptEnded, EndReason, EndState, EngineName, MessageId, Overage, Spent, Text,
};
use crate::platform::clock::Timestamp;
use crate::platform::files;
use crate::policy::usage::spending::Tally;
use crate::projections::{Attempt, Job};
use crate::runtime::{Context, JobFolder};

/// How long an engine counts as spent if it does not say when its limit resets.
const GUESSED_RESET: Duration = Duration::from_secs(15 * 60);

/// How a job or one of its attempts ended.
pub(super) struct JobVerdict {
    pub state: EndState,
    pub reason: Option<EndReason>,
    pub detail: Option<String>,
    pub resets_at: Option<Timestamp>,
}

impl JobVerdict {
    pub fn new(state: EndState, detail: impl Into<Option<String>>) -> Self {
        Self { state, reason: None, detail: detail.into(), resets_at: None }
    }

    pub fn failed(reason: EndReason, detail: String) -> Self {
        Self { reason: Some(reason), ..Self::new(EndState::Failed, detail) }
    }

    fn over_budget(detail: Option<String>) -> Self {
        Self { reason: Some(EndReason::Budget), ..Self::new(EndState::LimitHit, detail) }
    }

    fn lost(reason: EndReason, detail: &str) -> Self {
        Self { reason: Some(reason), ..Self::new(EndState::Lost, detail.to_owned()) }
    }

    /// Returns the verdict that follows from the cause alone, whatever the engine said.
    pub fn by_cause(cause: &Cause, engine: &EngineName) -> Self {
        match cause {
            Cause::Stopped => Self::new(EndState::Stopped, None),
            Cause::TimedOut => {
                Self::new(EndState::Timeout, format!("{engine} ran past its time limit"))
            }
            Cause::Unguarded => Self::failed(
                EndReason::GuardMissing,
                format!(
                    "{engine} did not run the guard's hooks; a managed setting may have turned hooks off"
                ),
            ),
            Cause::Stalled(seconds) => Self::failed(
                EndReason::Stalled,
                format!(
                    "{engine} stalled, with no output for {seconds} s; the host may be overloaded"
                ),
            ),
            Cause::Unanswered => Self {
                reason: Some(EndReason::Unanswered),
                ..Self::new(EndState::Stopped, "it waits for the answer to its question".to_owned())
            },
            Cause::Lost => Self::lost(EndReason::SupervisorDied, "its supervisor died"),
            Cause::Rebooted => Self::lost(EndReason::Rebooted, "the machine was restarted"),
            Cause::Vanished => Self::lost(EndReason::WorktreeGone, "its worktree is gone"),
            Cause::Refused(why) => Self::new(EndState::Refused, why.clone()),
            Cause::Error(why) => Self::failed(EndReason::SupervisorError, why.clone()),
            Cause::Signalled(signal) => Self::failed(
                EndReason::EngineError,
                format!("{engine} was killed by signal {signal}"),
            ),
            Cause::Exited(code) => {
                Self::failed(EndReason::EngineError, format!("{engine} exited with {code}"))
            }
            Cause::OverBudget => Self::over_budget(None),
            Cause::NoBudgetLeft(why) => Self::over_budget(Some(why.clone())),
            Cause::MoneyGuard(stop) => Self {
                reason: Some(EndReason::MoneyGuard),
                resets_at: stop.window.as_ref().and_then(|window| window.resets_at),
                ..Self::new(
                    EndState::LimitHit,
                    format!("{engine} was stopped by the money guard: {}", stop.why),
                )
            },
        }
    }
}

pub struct JudgedAttempt {
    pub ended: AttemptEnded,
    /// This is set if the attempt hit a limit, which leaves its engine spent.
    pub spent: Option<Spent>,
}

/// Judges an attempt, and tidies up after it. Every process of the attempt must be gone. `tally` is what
/// its supervisor saw it spend.
pub fn judge(
    ctx: &mut Context,
    job: &Job,
    attempt: &Attempt,
    request: Option<&Request>,
    cause: &Cause,
    tally: Option<Tally>,
) -> Result<JudgedAttempt> {
    let engine = &attempt.engine;
    let folder = ctx.home().job(job.id()).attempt(attempt.number);
    let exit_code = if let Cause::Exited(code) = cause { Some(*code) } else { None };
    let launch = request.and_then(|request| request.launch(engine).ok());
    engines::of_launch(engine, launch).tidy(folder.path(), &ctx.caller.env);
    let mut report = engines::of_launch(engine, launch).report(&EndedRun {
        launch,
        output: &folder.output(),
        started_at: attempt.started_at,
        exit_code,
        env: &ctx.caller.env,
    });
    let transcript_of = |id: &String| {
        let conversation = Conversation { engine: engine.clone(), id: id.clone() };
        engines::transcript_of(&conversation, &ctx.config, &ctx.caller.env)
    };
    if request.is_some_and(|request| request.is_attached) {
        // An interactive session has no stream, so its transcript speaks for it.
        let id = launch.and_then(|launch| launch.resumes.clone());
        let gist =
            id.as_ref().and_then(transcript_of).and_then(|it| it.gist().ok()).unwrap_or_default();
        report.observed = Observed {
            session: id,
            model: gist.model,
            last_message: gist.last_said,
            ..Observed::default()
        };
        if exit_code == Some(0) {
            report.ending = Ending::Done;
        }
    }
    let mut verdict = decide(engine, cause, &report, &folder);
    if verdict.reason == Some(EndReason::Budget) {
        verdict.detail = Some(cost::why_stopped(ctx, job, attempt));
    }
    let transcript = || report.observed.session.as_ref().and_then(transcript_of);
    let taken_in = messages_taken_in(ctx, job, &folder, &verdict, transcript);
    if !taken_in.is_empty() {
        // If this fails, the messages are told again, which is better than an attempt that cannot end.
        let _ = ctx.record(|state, _| messages::deliver(state, job.id(), &taken_in));
    }
    let Report { observed, reading, .. } = report;

    // A failure of these two must not keep the attempt from ending.
    if let Some(reading) = &reading {
        let _ = meter::record(ctx, engine, reading);
    }
    if verdict.reason == Some(EndReason::LoginRefused) {
        let _ = meter::note_refused_login(ctx, engine);
    }

    files::make_private_dir(folder.path())?;
    if verdict.reason == Some(EndReason::Stalled) {
        // What a worker said before it stalled must not be taken for its answer.
        folder.output().supersede_message()?;
        write_last_message(&folder, "")?;
    } else if let Some(message) = &observed.last_message {
        write_last_message(&folder, message)?;
    }
    sandbox::clear_temp(folder.path());

    let frozen: Option<FrozenGuard> = hook::load(&folder.fence()).ok();
    let ended = AttemptEnded {
        blocked: Vec::new(),
        job: job.id().clone(),
        attempt: attempt.number,
        engine: engine.clone(),
        state: verdict.state,
        reason: verdict.reason,
        detail: verdict.detail.as_deref().map(Text::new),
        exit_code,
        resets_at: verdict.resets_at,
        model: observed.model.as_deref().map(Text::headline),
        session: observed.session.as_deref().map(Text::headline),
        tokens: observed.tokens,
        cost: cost::final_cost(
            ctx,
            job,
            attempt,
            launch,
            &observed,
            tally.map(|tally| tally.spent),
        ),
        needed: tally.map(|tally| tally.step).filter(|_| verdict.reason == Some(EndReason::Budget)),
        bad_lines: observed.bad_lines,
        confinement: frozen.map(|frozen| frozen.policy.confinement),
        reading,
        ended_at: Timestamp::now(),
    };
    Ok(JudgedAttempt { spent: spent(ctx, &ended), ended })
}

/// Returns the messages that the worker has had, and whose acknowledgement is not on record. Its transcript says
/// which they are, and a worker that has finished, or has asked something, has read its brief.
fn messages_taken_in(
    ctx: &Context,
    job: &Job,
    folder: &JobFolder,
    verdict: &JobVerdict,
    transcript: impl Fn() -> Option<Transcript>,
) -> Vec<MessageId> {
    let Some(task) = briefing::task_of(ctx, job) else { return Vec::new() };
    let mut due: Vec<MessageId> = task.work().dialogue.undelivered().map(|it| it.id).collect();
    if due.is_empty() {
        return due;
    }
    let sent = Sent::all(folder);
    let has_read_brief =
        verdict.state == EndState::Done || verdict.reason == Some(EndReason::Unanswered);
    let held = transcript().map_or(0, |transcript| Sent::count_held(ctx, &sent, &transcript));
    let taken = held.max(usize::from(has_read_brief));
    due.retain(|id| sent.iter().take(taken).any(|input| input.messages.contains(id)));
    due
}

fn decide(engine: &EngineName, cause: &Cause, report: &Report, folder: &JobFolder) -> JobVerdict {
    match (cause, &report.ending) {
        (Cause::Exited(_), Ending::Done) => done(engine, report),
        // The figure that stopped the engine came with its last response.
        (Cause::MoneyGuard(_) | Cause::OverBudget, _)
            if report.observed.ending == Some(Ending::Done) =>
        {
            done(engine, report)
        }
        (Cause::Exited(_), Ending::Failed(EndReason::Budget)) => JobVerdict::over_budget(None),
        (Cause::Exited(_), &Ending::Limit { resets_at }) => {
            let mut detail = format!("{engine} hit its usage limit");
            if let Some(at) = resets_at {
                detail += &format!(", which resets at {}", at.readable());
            }
            JobVerdict { resets_at, ..JobVerdict::new(EndState::LimitHit, detail) }
        }
        (Cause::Exited(code), &Ending::Failed(reason)) => {
            let mut detail = match code {
                0 => format!("{engine} exited before it finished"),
                _ => format!("{engine} exited with {code}"),
            };
            let complaint = report.observed.complaint.clone();
            if let Some(words) = complaint.or_else(|| last_line_of_stderr(folder)) {
                detail += &format!(": {words}");
            }
            JobVerdict::failed(reason, detail)
        }
        _ => JobVerdict::by_cause(cause, engine),
    }
}

fn done(engine: &EngineName, report: &Report) -> JobVerdict {
    let was_paying =
        report.reading.as_ref().is_some_and(|reading| reading.spill == Overage::Happening);
    let detail =
        was_paying.then(|| format!("{engine} finished in paid usage, so charges may apply"));
    JobVerdict::new(EndState::Done, detail)
}

fn last_line_of_stderr(folder: &JobFolder) -> Option<String> {
    const END_BYTES: usize = 400;
    files::tail(&folder.output().stderr, END_BYTES).lines().next_back().map(str::to_owned)
}

/// Returns the mark that keeps work away from the engine, if the attempt hit a limit.
fn spent(ctx: &Context, ended: &AttemptEnded) -> Option<Spent> {
    if ended.state != EndState::LimitHit || ended.reason == Some(EndReason::Budget) {
        return None;
    }
    let reset = ended.resets_at.filter(|at| *at > ended.ended_at);
    let windows = ended.reading.iter().flat_map(|reading| &reading.windows);
    let window = windows
        .filter(|window| reset.is_some() && window.resets_at == reset)
        .max_by_key(|window| window.pct);
    Some(Spent {
        engine: ended.engine.clone(),
        account: meter::account(ctx, &ended.engine),
        until: reset.unwrap_or(ended.ended_at.plus(GUESSED_RESET)),
        guessed: reset.is_none(),
        by_guard: ended.reason == Some(EndReason::MoneyGuard),
        window: window.map(|window| window.name.clone()),
    })
}

fn write_last_message(folder: &JobFolder, message: &str) -> Result<()> {
    let text: String = message.trim_end().lines().map(|line| format!("{line}\n")).collect();
    files::replace(&folder.output().last_message, text.as_bytes())
}
