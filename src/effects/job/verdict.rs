//! How an attempt ended: by what stopped it, and by what its engine reported.

use std::time::Duration;

use super::{Cause, Request};
use crate::effects::trust::fence::Frozen;
use crate::effects::trust::{hook, sandbox};
use crate::effects::usage::meter;
use crate::engines;
use crate::engines::{Dialect, Ending, Live, Observed, Sign, Stream};
use crate::error::Result;
use crate::events::{AttemptEnded, EndReason, EndState, Overage, Reading, Spent, Text};
use crate::platform::clock::Timestamp;
use crate::platform::files;
use crate::projections::{Attempt, Job};
use crate::runtime::{Context, JobFolder};

/// How long an engine counts as spent if it does not say when its limit resets.
const GUESSED_RESET: Duration = Duration::from_secs(15 * 60);

pub(super) struct Verdict {
    pub state: EndState,
    pub reason: Option<EndReason>,
    pub detail: Option<String>,
    pub resets_at: Option<Timestamp>,
}

impl Verdict {
    pub fn new(state: EndState, detail: impl Into<Option<String>>) -> Self {
        Self { state, reason: None, detail: detail.into(), resets_at: None }
    }

    pub fn failed(reason: EndReason, detail: String) -> Self {
        Self { reason: Some(reason), ..Self::new(EndState::Failed, detail) }
    }

    fn lost(reason: EndReason, detail: &str) -> Self {
        Self { reason: Some(reason), ..Self::new(EndState::Lost, detail.to_owned()) }
    }

    /// For the causes that need nothing of what the engine said.
    pub fn by_cause(cause: &Cause, engine: impl std::fmt::Display) -> Self {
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
            Cause::Guarded(stop) => Self {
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

/// How an attempt ended, and whether that leaves its engine spent.
pub struct Judged {
    pub ended: AttemptEnded,
    pub spent: Option<Spent>,
}

/// Every process of the attempt must be gone.
pub fn judge(
    ctx: &Context,
    job: &Job,
    attempt: &Attempt,
    request: Option<&Request>,
    cause: &Cause,
) -> Result<Judged> {
    let (folder, engine, env) =
        (ctx.home().job(job.id()).attempt(attempt.number), &attempt.engine, &ctx.caller.env);
    let (dialect, output) = (Dialect::of(engine), folder.output());
    let mut observed =
        Stream::new(dialect, &output.events).finish(&mut |_| Ok(())).unwrap_or_default();
    let exit = if let Cause::Exited(code) = cause { Some(*code) } else { None };
    if request.and_then(|request| request.launch(engine).ok()).is_some_and(|launch| launch.adapter)
    {
        engines::judge_adapter(&mut observed, exit, &output);
    }
    let had_finished = observed.ending == Some(Ending::Done);
    let mut verdict = match (cause, dialect.ending(&mut observed, exit, env)) {
        // The guard's reading came with the last response.
        (Cause::Guarded(_), _) if had_finished => Verdict::new(EndState::Done, None),
        (Cause::Exited(code), ending) => by_ending(attempt, *code, ending, &observed, &folder),
        (cause, _) => Verdict::by_cause(cause, engine),
    };
    let mut reading = None;
    Live::new(dialect, &output.events, attempt.started_at, env).catch_up(|sign| {
        if let Sign::Reading(Ok(new)) = sign {
            reading = Some(new)
        }
    });
    reading.iter().for_each(|reading| drop(meter::record(&ctx.caller, engine, reading)));
    if verdict.state == EndState::Done
        && reading.as_ref().is_some_and(|it| it.spill == Overage::Happening)
    {
        verdict.detail = Some(format!("{engine} finished in paid usage, so charges may apply"));
    }
    if verdict.reason == Some(EndReason::LoginRefused) {
        let _ = meter::note_refused_login(&ctx.caller, engine);
    }
    // What it said before it stalled is no verdict. Its events still have it.
    if verdict.reason == Some(EndReason::Stalled) {
        observed.last_message = Some(String::new());
    }
    write_output_files(&folder, &observed)?;
    sandbox::clear_temp(folder.path());
    let ended = AttemptEnded {
        job: job.id().clone(),
        attempt: attempt.number,
        engine: engine.clone(),
        state: verdict.state,
        reason: verdict.reason,
        detail: verdict.detail.as_deref().map(Text::new),
        exit_code: exit,
        resets_at: verdict.resets_at,
        model: observed.model.as_deref().map(Text::headline),
        session: observed.session.as_deref().map(Text::headline),
        tokens: observed.tokens,
        bad_lines: observed.bad_lines,
        confinement: hook::load(&folder.fence())
            .ok()
            .map(|frozen: Frozen| frozen.fence.confinement),
        reading,
        ended_at: Timestamp::now(),
    };
    Ok(Judged { spent: spent(ctx, &ended), ended })
}

fn by_ending(
    attempt: &Attempt,
    code: i32,
    ending: Ending,
    observed: &Observed,
    folder: &JobFolder,
) -> Verdict {
    let engine = &attempt.engine;
    match ending {
        Ending::Done => Verdict::new(EndState::Done, None),
        Ending::Limit { resets_at } => {
            let until = resets_at
                .map(|at| format!(", which resets at {}", at.readable()))
                .unwrap_or_default();
            Verdict {
                resets_at,
                ..Verdict::new(EndState::LimitHit, format!("{engine} hit its usage limit{until}"))
            }
        }
        Ending::Failed(reason) => {
            let what =
                if code == 0 { "before it finished".to_owned() } else { format!("with {code}") };
            let last_words =
                || files::tail(&folder.output().stderr, 400).lines().next_back().map(str::to_owned);
            let words =
                observed.complaint.clone().or_else(last_words).map(|words| format!(": {words}"));
            Verdict::failed(reason, format!("{engine} exited {what}{}", words.unwrap_or_default()))
        }
    }
}

fn spent(ctx: &Context, ended: &AttemptEnded) -> Option<Spent> {
    let named = ended.resets_at.filter(|at| *at > ended.ended_at);
    let windows = ended.reading.iter().flat_map(|reading: &Reading| &reading.windows);
    let window = windows
        .filter(|window| named.is_some() && window.resets_at == named)
        .max_by_key(|window| window.pct);
    (ended.state == EndState::LimitHit).then(|| Spent {
        engine: ended.engine.clone(),
        account: engines::account(&ended.engine, &ctx.caller.env),
        until: named.unwrap_or(ended.ended_at.plus(GUESSED_RESET)),
        guessed: named.is_none(),
        by_guard: ended.reason == Some(EndReason::MoneyGuard),
        window: window.map(|window| window.name.clone()),
    })
}

fn write_output_files(folder: &JobFolder, observed: &Observed) -> Result<()> {
    files::make_private_dir(folder.path())?;
    let message = observed.last_message.as_ref().map(|message| {
        message.trim_end().lines().map(|line| format!("{line}\n")).collect::<String>()
    });
    message
        .map_or(Ok(()), |message| files::replace(&folder.output().last_message, message.as_bytes()))
}
