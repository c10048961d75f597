//! One attempt: runs the engine in its enclosure, and watches it.

use std::fs::File;
use std::time::Duration;

use super::cause::Cause;
use super::enclosure::{SandboxedAttempt, Start};
use super::{Request, handover};
use crate::effects::usage::meter;
use crate::engines::{Launch, Live, OutputFiles, Sign};
use crate::error::{Code, IoContext, Result};
use crate::events::EngineName;
use crate::platform::clock::Deadline;
use crate::platform::env::Env;
use crate::platform::process::Liveness;
use crate::platform::tree::{End, Tree};
use crate::policy::usage::money::Guard;
use crate::policy::worker_env;
use crate::projections::{Attempt, Job};
use crate::runtime::{Caller, Context, Home};

pub struct Ran {
    pub cause: Cause,
    /// Dead once every process of the engine is gone.
    pub tree: Liveness,
    /// The names of the variables that were kept from it.
    pub stripped: Vec<String>,
}

pub fn run(ctx: &mut Context, job: &Job, attempt: &Attempt, request: &Request) -> Result<Ran> {
    let (whole, worktree) = (ctx.home().job(job.id()), &job.queued.worktree.path);
    let (folder, launch) = (whole.attempt(attempt.number), request.launch(&attempt.engine)?);
    let input = handover::write_input(ctx, job, request, launch.dialect, &folder)?;
    let argv =
        launch.argv.replacing(&whole.path().to_string_lossy(), &folder.path().to_string_lossy());
    let (env, stripped) = environment(ctx, job, launch);
    let (enclosure, mut command) = match SandboxedAttempt::build(
        ctx,
        job,
        Start { request, launch, argv, env, folder: &folder },
    ) {
        Err(error) if matches!(error.code, Code::NoSandbox | Code::NoGuard) => {
            return Ok(Ran {
                cause: Cause::Refused(error.to_string()),
                tree: Liveness::Dead,
                stripped,
            });
        }
        built => built?,
    };
    command.stdin(File::open(&input).cannot("read", &input)?);
    let (stdout, stderr) = launch.sinks(&folder.output())?;
    let tree = Tree::spawn(command, &ctx.me, stdout, Some(stderr))
        .cannot("start", launch.argv.program().as_ref())?;

    let env = ctx.caller.env.clone();
    let live = Live::new(launch.dialect, &folder.output().events, attempt.started_at, &env);
    let mut watch = Watch {
        attempt,
        live,
        money: Guard::new(&attempt.basis, ctx.config.money.stop_pct),
        enclosure,
    };
    let patience = Some(request.watchdog.stall_s.get())
        .filter(|_| request.watchdog.enabled && attempt.engine != EngineName::spawn());
    let (mut called_off, mut silence) =
        (None, patience.map(|seconds| Silence::new(folder.output(), seconds)));
    let lost_output = tree.lost_output.clone();
    let finished =
        tree.finish_while(Deadline::after(Duration::from_secs(launch.timeout_s)), || {
            called_off = match lost_output.get() {
                _ if !worktree.is_dir() => Some(Cause::Vanished),
                // Without its output, neither the money guard nor the watchdog can see.
                Some(why) => Some(Cause::unstored(why)),
                None => watch.look(ctx).or_else(|| silence.as_mut()?.check()),
            };
            called_off.is_none().then(|| watch.patience())
        });
    let was_unguarded = watch.look(ctx) == Some(Cause::Unguarded);
    watch.enclosure.close(ctx);
    let cause = match (finished.end, finished.lost_output) {
        (End::Interrupted, _) => Cause::Stopped,
        _ if !worktree.is_dir() => Cause::Vanished,
        (End::TimedOut, _) => Cause::TimedOut,
        (End::CalledOff, _) => called_off.unwrap_or(Cause::Stopped),
        _ if was_unguarded => Cause::Unguarded,
        (_, Some(why)) => Cause::unstored(&why),
        (End::Exited(code), _) => Cause::Exited(code),
        (End::Signalled(signal), _) => Cause::Signalled(signal),
    };
    Ok(Ran { cause, tree: finished.tree, stripped })
}

/// The watchdog.
struct Silence {
    output: OutputFiles,
    seconds: u64,
    size: u64,
    ends: Deadline,
}

impl Silence {
    fn new(output: OutputFiles, seconds: u64) -> Self {
        Self { output, seconds, size: 0, ends: Deadline::after(Duration::from_secs(seconds)) }
    }

    fn check(&mut self) -> Option<Cause> {
        if std::mem::replace(&mut self.size, self.output.size()) != self.size {
            self.ends = Deadline::after(Duration::from_secs(self.seconds));
        }
        self.ends.passed().then_some(Cause::Stalled(self.seconds))
    }
}

struct Watch<'a> {
    attempt: &'a Attempt,
    live: Live<'a>,
    money: Guard,
    enclosure: SandboxedAttempt,
}

impl Watch<'_> {
    /// Shares the job's new readings and denials, and returns a cause to stop it if there is one.
    fn look(&mut self, ctx: &mut Context) -> Option<Cause> {
        let (mut cause, mut latest, mut has_begun, engine) =
            (None, None, false, &self.attempt.engine);
        self.live.catch_up(|sign| {
            has_begun |= matches!(sign, Sign::Begun);
            let found = match sign {
                Sign::Reading(Ok(reading)) => {
                    self.money.observe(latest.insert(reading)).map(Cause::Guarded)
                }
                Sign::Reading(Err(why)) => self.money.blinded(&why).map(Cause::Guarded),
                Sign::ApiKey(source) if self.money.expects_subscription() => {
                    Some(Cause::Refused(format!(
                        "{engine} began to use an API key ({source}), and not the subscription"
                    )))
                }
                Sign::ApiKey(_) | Sign::Begun => None,
            };
            cause = cause.take().or(found);
        });
        self.enclosure.catch_up();
        let cause = cause.or((has_begun && !self.enclosure.is_ready()).then_some(Cause::Unguarded));
        // A job that must stop does so first, and these follow.
        if cause.is_none() {
            latest.iter().for_each(|reading| drop(meter::record(&ctx.caller, engine, reading)));
            self.enclosure.record_denials(ctx);
        }
        cause
    }

    fn patience(&self) -> Duration {
        if self.enclosure.is_ready() { self.money.patience() } else { Duration::from_millis(10) }
    }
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
