//! One attempt: runs the engine under the money guard, and judges how it ended.

use std::fs::File;
use std::time::Duration;

use super::{Request, handover};
use crate::engines::{self, Dialect, Ending, Launch, Live, Observed, Sign, Stream};
use crate::error::{IoContext, Result};
use crate::events::{AttemptEnded, EndReason, EndState, Reading, Spent, Spill, Text};
use crate::flows::usage::meter;
use crate::flows::{Caller, Context, Home, JobFolder};
use crate::platform::clock::{Deadline, Timestamp};
use crate::platform::env::Env;
use crate::platform::process::Liveness;
use crate::platform::tree::{End, Tree};
use crate::platform::{child, files};
use crate::policy::usage::money::{Guard, Stop};
use crate::policy::worker_env;
use crate::projections::{Attempt, Job};

/// How long an engine counts as spent if it does not say when its limit resets.
const GUESSED_RESET: Duration = Duration::from_secs(15 * 60);

/// Why the engine is no longer running, or never ran.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Stopped,
    /// The money guard stopped it.
    Guarded(Stop),
    /// The supervisor died.
    Lost,
    /// Its worktree was deleted or moved.
    Vanished,
    Refused(String),
    Error(String),
}

pub(super) struct Ran {
    pub cause: Cause,
    /// Dead once every process of the engine is gone.
    pub tree: Liveness,
    /// The names of the variables that were kept from it.
    pub stripped: Vec<String>,
}

pub(super) fn run(ctx: &Context, job: &Job, attempt: &Attempt, request: &Request) -> Result<Ran> {
    let (whole, worktree) = (ctx.home().job(job.id()), &job.queued.worktree.path);
    let (folder, launch) = (whole.attempt(attempt.number), request.launch(&attempt.engine)?);
    let input = handover::write_input(ctx, job, request, launch.dialect, &folder)?;
    let argv =
        launch.argv.replacing(&whole.path().to_string_lossy(), &folder.path().to_string_lossy());
    let (env, stripped) = environment(ctx, job, launch);
    let mut command = child::command_in(worktree, argv.program(), argv.args());
    command.env_clear().envs(env.iter()).stdin(File::open(&input).cannot("read", &input)?);
    let (stdout, stderr) = launch.sinks(&folder.output())?;
    let tree = Tree::spawn(command, &ctx.me, stdout, Some(stderr))
        .cannot("start", argv.program().as_ref())?;

    let mut live = Live::new(launch.dialect, &folder.output().events, &ctx.caller.env);
    let (mut guard, mut called_off) = (Guard::new(&attempt.basis, ctx.config.money.stop_pct), None);
    let finished =
        tree.finish_while(Deadline::after(Duration::from_secs(launch.timeout_s)), || {
            called_off = if worktree.is_dir() {
                watch(ctx, attempt, &mut live, &mut guard)
            } else {
                Some(Cause::Vanished)
            };
            called_off.is_none().then(|| guard.patience())
        });
    let cause = match (finished.end, finished.lost_output) {
        (End::Interrupted, _) => Cause::Stopped,
        _ if !worktree.is_dir() => Cause::Vanished,
        (End::TimedOut, _) => Cause::TimedOut,
        (End::CalledOff, _) => called_off.unwrap_or(Cause::Stopped),
        (_, Some(why)) => Cause::Error(format!("the engine's output could not be stored: {why}")),
        (End::Exited(code), _) => Cause::Exited(code),
        (End::Signalled(signal), _) => Cause::Signalled(signal),
    };
    Ok(Ran { cause, tree: finished.tree, stripped })
}

/// Shares the job's new readings, and returns a cause to stop it if they give one.
fn watch(ctx: &Context, attempt: &Attempt, live: &mut Live, guard: &mut Guard) -> Option<Cause> {
    let (mut cause, mut latest) = (None, None);
    live.catch_up(|sign| {
        let found = match sign {
            Sign::Reading(Ok(reading)) => guard.observe(latest.insert(reading)).map(Cause::Guarded),
            Sign::Reading(Err(why)) => guard.blinded(&why).map(Cause::Guarded),
            Sign::ApiKey(source) => guard.expects_subscription().then(|| {
                Cause::Refused(format!(
                    "{} began to use an API key ({source}), and not the subscription",
                    attempt.engine
                ))
            }),
        };
        cause = cause.take().or(found);
    });
    if let (Some(reading), None) = (&latest, &cause) {
        // It is only a cache. A job that must stop does so first, and shares its reading after.
        let _ = meter::record(&ctx.caller, &attempt.engine, reading);
    }
    cause
}

/// The worker's environment, and the names that were kept from it.
fn environment(ctx: &Context, job: &Job, launch: &Launch) -> (Env, Vec<String>) {
    let worker_env::Filtered { mut env, mut stripped } =
        worker_env::filter(&ctx.caller.env, launch.let_through.as_deref());
    launch.set.iter().for_each(|(name, value)| env.set(name, value));
    env.set("PWD", &job.queued.worktree.path);
    env.set(Home::VARIABLE, ctx.home().path());
    env.set(Caller::JOB, job.id().as_str());
    env.set("LANELOG_TASK", job.slug.as_ref().map_or("", |slug| slug.as_str()));
    stripped.retain(|name| env.get(name).is_none());
    (env, stripped)
}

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

    /// For the causes that need nothing of what the engine said.
    pub fn by_cause(cause: &Cause, engine: impl std::fmt::Display) -> Self {
        match cause {
            Cause::Stopped => Self::new(EndState::Stopped, None),
            Cause::TimedOut => {
                Self::new(EndState::Timeout, format!("{engine} ran past its time limit"))
            }
            Cause::Lost => Self::new(EndState::Lost, "its supervisor died".to_owned()),
            Cause::Vanished => Self::new(EndState::Lost, "its worktree is gone".to_owned()),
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
pub(super) fn judge(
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
    Live::new(dialect, &output.events, env).catch_up(|sign| {
        if let Sign::Reading(Ok(new)) = sign {
            reading = Some(new)
        }
    });
    reading.iter().for_each(|reading| drop(meter::record(&ctx.caller, engine, reading)));
    if verdict.state == EndState::Done
        && reading.as_ref().is_some_and(|it| it.spill == Spill::Happening)
    {
        verdict.detail = Some(format!("{engine} finished in paid usage, so charges may apply"));
    }
    if verdict.reason == Some(EndReason::LoginRefused) {
        let _ = meter::note_refused_login(&ctx.caller, engine);
    }
    write_output_files(&folder, &observed)?;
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
    let message = observed.last_message.as_ref().map(|message| format!("{}\n", message.trim_end()));
    message
        .map_or(Ok(()), |message| files::replace(&folder.output().last_message, message.as_bytes()))
}
