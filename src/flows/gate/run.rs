//! Runs a gate's commands, and records how that went.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use super::Subject;
use crate::commands::gates;
use crate::error::{Code, Error, IoContext, Result};
use crate::events::{Digest, GateFinished, GateStarted, Text, Verdict};
use crate::flows::exact::{discard_scratch, make_spare, sweep, tidy};
use crate::flows::project::Site;
use crate::flows::trust::sandbox::{self, Sandbox};
use crate::flows::{Context, Progress, desk};
use crate::limits;
use crate::platform::clock::Deadline;
use crate::platform::git::{Checkout, Oid, RepoPath};
use crate::platform::process::{Liveness, Process};
use crate::platform::tree::{End, Remains, Tree};
use crate::platform::{files, signals};
use crate::policy::argv::Argv;
use crate::projections::{Desk, GateRun, Task};

struct Judged {
    verdict: Verdict,
    detail: Option<String>,
    tree: Liveness,
}

pub(super) fn run(
    ctx: &mut Context,
    subject: &Subject,
    started: &GateStarted,
    own: Option<Checkout>,
    commands: &[Argv],
) -> Result<()> {
    ctx.tell(Progress::Stage(format!("gate: {}", started.shown)));
    ctx.record(|state, _| gates::start(state, started.clone()))?;
    let log = ctx.home().gate_log(&started.task, started.gate);
    let worktree = own.map_or_else(|| make_spare(ctx, subject), Ok);
    let mut passed = 0;
    let judged = worktree
        .and_then(|worktree| run_in(ctx, subject, &worktree, (commands, &mut passed), &log));
    discard_scratch(subject.site, subject.task, &started.worktree);
    // The commit itself can break the setup, as with a bad lockfile.
    let judged = judged.or_else(|error| match error.code {
        Code::SetupFailed if !signals::interrupted() => Ok(Judged {
            verdict: Verdict::Failed,
            detail: Some(error.message),
            tree: Liveness::Dead,
        }),
        _ => Err(error),
    });

    let (verdict, detail, tree) = match &judged {
        Ok(judged) => (judged.verdict, judged.detail.as_deref(), judged.tree),
        Err(error) => (Verdict::Interrupted, Some(error.message.as_str()), Liveness::Dead),
    };
    let finished = GateFinished {
        task: started.task.clone(),
        gate: started.gate,
        verdict,
        passed,
        detail: detail.map(Text::new),
        log: Digest::of_file(&log).ok(),
    };
    ctx.record(|state, me| gates::finish(state, finished, me, tree))?;
    let what = format!(
        "gate: {}",
        detail.map_or_else(|| format!("{} passed", started.shown), str::to_owned)
    );
    ctx.tell(Progress::Step { ok: verdict == Verdict::Passed, what });
    judged.and_then(|_| if verdict == Verdict::Interrupted { Err(interrupted()) } else { Ok(()) })
}

pub fn interrupted() -> Error {
    Code::Interrupted
        .because("stopped on request")
        .hint("nothing is lost; run the command again to carry on")
}

fn run_in(
    ctx: &Context,
    subject: &Subject,
    worktree: &Checkout,
    (commands, passed): (&[Argv], &mut usize),
    log: &Path,
) -> Result<Judged> {
    files::make_private_dir(files::parent(log))?;
    let deadline =
        Deadline::after(Duration::from_secs(subject.site.settings.land.gate_timeout_s.get()));
    let mut judged = Judged { verdict: Verdict::Passed, detail: None, tree: Liveness::Dead };
    for argv in commands {
        judged = run_command(ctx, subject, worktree, argv, log, deadline)?;
        if judged.verdict != Verdict::Passed || judged.tree != Liveness::Dead {
            break;
        }
        if let Some(what) = tampering(worktree, subject.commit)? {
            judged = Judged {
                verdict: Verdict::ChangedTree,
                detail: Some(format!("`{argv}` {what}")),
                ..judged
            };
            break;
        }
        *passed += 1;
    }
    tidy(ctx, subject, worktree, files::parent(log)).map(|()| judged)
}

fn run_command(
    ctx: &Context,
    subject: &Subject,
    worktree: &Checkout,
    argv: &Argv,
    log: &Path,
    deadline: Deadline,
) -> Result<Judged> {
    let mut output = File::options().create(true).append(true).open(log).cannot("create", log)?;
    writeln!(output, "$ {argv}").cannot("write", log)?;
    let sandbox = Sandbox::for_check(ctx, subject.site, subject.task, files::parent(log))?;
    let mut command =
        sandbox.command(&worktree.path, argv, std::slice::from_ref(&worktree.path), None)?;
    subject.describe_to(command.envs(desk::variables(ctx, subject.task)?));
    let finished = match Tree::spawn(command, &ctx.me, Box::new(output), None) {
        Ok(tree) => tree.finish(deadline),
        Err(why) => {
            return Ok(Judged {
                verdict: Verdict::Failed,
                detail: Some(format!("`{argv}` could not start: {why}")),
                tree: Liveness::Dead,
            });
        }
    };
    let verdict = match finished.end {
        End::Exited(0) => Verdict::Passed,
        End::Exited(_) | End::Signalled(_) => Verdict::Failed,
        End::TimedOut => Verdict::TimedOut,
        End::Interrupted | End::CalledOff => Verdict::Interrupted,
    };
    let what = (verdict != Verdict::Passed).then(|| how_it_ended(finished.end));
    let blame = || {
        sandbox.blame(&files::tail(log, limits::LOG_TAIL_BYTES)).map(|advice| format!("; {advice}"))
    };
    let detail = what.map(|what| format!("`{argv}` {what}{}", blame().unwrap_or_default()));
    Ok(Judged { verdict, detail, tree: finished.tree })
}

pub fn how_it_ended(end: End) -> String {
    match end {
        End::Exited(code) => format!("exited with {code}"),
        End::Signalled(signal) => format!("was killed by signal {signal}"),
        End::TimedOut => "ran past `land.gate_timeout_s`".to_owned(),
        End::Interrupted | End::CalledOff => "was stopped".to_owned(),
    }
}

/// What a gate did that makes its pass worthless.
fn tampering(worktree: &Checkout, commit: &Oid) -> Result<Option<String>> {
    if worktree.head()?.as_ref() != Some(commit) {
        return Ok(Some("moved HEAD".to_owned()));
    }
    let modified = worktree.modified()?;
    Ok((!modified.is_empty())
        .then(|| format!("changed tracked files: {}", RepoPath::sample(&modified))))
}

/// Ends a gate whose runner has died. It counts for nothing.
pub fn settle(ctx: &mut Context, task: &Task, dead: &Process) -> Result<()> {
    let Some(GateRun { started, .. }) =
        task.running_gate().filter(|run| run.started.process == *dead)
    else {
        return Ok(());
    };
    let tree =
        if task.vouched.as_ref() == Some(dead) { Liveness::Dead } else { Remains(dead).end() };
    discard_scratch(&Site::of_project(ctx, &task.project)?, task, &started.worktree);
    let log = ctx.home().gate_log(&task.id, started.gate);
    sandbox::clear_temp(files::parent(&log));
    if let Some(desk) = task
        .desk
        .as_ref()
        .and_then(Desk::checkout)
        .filter(|desk| desk.path == started.worktree && desk.exists())
    {
        sweep(ctx, &desk, &[], files::parent(&log))?;
    }
    let log = Digest::of_file(&log).ok();
    let detail = Some(Text::new("the process that ran it died"));
    let finished = GateFinished {
        task: task.id.clone(),
        gate: started.gate,
        verdict: Verdict::Interrupted,
        passed: 0,
        detail,
        log,
    };
    ctx.record(|state, _| gates::finish(state, finished, dead, tree))
}
