//! Runs a task's gate on one commit's tree, in a worktree that is `exact`.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use super::exact::{discard_scratch, exact_worktree, make_scratch, scratch_path, sweep, tidy};
use super::home::to_json;
use super::project::Site;
use super::trust::sandbox::{self, Sandbox};
use super::{Context, Progress, desk};
use crate::commands::gates;
use crate::error::{Code, Error, IoContext, Result};
use crate::events::{Digest, GateFinished, GateStarted, Text, Verdict};
use crate::limits;
use crate::platform::clock::Deadline;
use crate::platform::files;
use crate::platform::git::{Checkout, Oid, RepoPath};
use crate::platform::process::{Liveness, Process};
use crate::platform::tree::{End, Remains, Tree};
use crate::policy::argv::{Argv, Template};
use crate::projections::{Desk, GateRun, Task};

/// What is to be judged.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub site: &'a Site,
    pub task: &'a Task,
    pub commit: &'a Oid,
    /// The commit that the work is on top of.
    pub base: &'a Oid,
}

/// Refuses what is sure to fail once there is work to judge.
pub fn check_ready(ctx: &Context, site: &Site, own: Option<&Argv>) -> Result<()> {
    sandbox::check_ready(ctx, site)?;
    let project = site.settings.land.gate.as_ref().map(|gate| gate.program());
    let programs: Vec<&str> = project.into_iter().chain(own.map(Argv::program)).collect();
    if let Some(program) = programs.iter().find(|program| ctx.caller.env.lacks_program(program)) {
        let error =
            Code::NoProgram.because(format!("the gate runs `{program}`, which is not installed"));
        return Err(error.hint("install it, or correct the gate"));
    }
    for program in programs
        .iter()
        .filter(|program| program.starts_with("./") && !site.root.join(program).exists())
    {
        ctx.tell(Progress::Warning(format!("the gate runs {program}, which is not in your checkout; it fails unless the worker adds it")));
    }
    if programs.is_empty() { allow_ungated(site) } else { Ok(()) }
}

fn allow_ungated(site: &Site) -> Result<()> {
    if site.settings.land.require_gate {
        let error = Code::GateRequired.because("`land.require_gate` is set, and there is no gate");
        return Err(error.hint("lanelog config set land.gate \"COMMAND\""));
    }
    Ok(())
}

pub fn own_gate(ctx: &Context, task: &Task) -> Result<Option<Argv>> {
    task.own_gate.map(|digest| ctx.home().load_json(digest)).transpose()
}

/// None if there is no gate. A pass on the same tree with the same commands is not repeated.
pub fn judge(ctx: &mut Context, subject: &Subject) -> Result<Option<GateRun>> {
    match (subject.site.settings.land.gate.as_ref(), own_gate(ctx, subject.task)?) {
        (None, None) => allow_ungated(subject.site).map(|()| None),
        (project, own) => judge_by(ctx, subject, (project, own), false),
    }
}

/// The project's `test` command, or else the gate. Only a run of the gate's own commands lets work land.
pub fn test(ctx: &mut Context, subject: &Subject) -> Result<Option<GateRun>> {
    match &subject.site.settings.test {
        Some(test) => judge_by(ctx, subject, (Some(test), None), true),
        None => judge(ctx, subject),
    }
}

fn judge_by(
    ctx: &mut Context,
    subject: &Subject,
    (project, own_gate): (Option<&Template>, Option<Argv>),
    is_test: bool,
) -> Result<Option<GateRun>> {
    let Subject { site, task, commit, .. } = *subject;
    let own = exact_worktree(ctx, task, commit)?;
    let path = match &own {
        Some(worktree) => worktree.path.clone(),
        None => scratch_path(ctx, subject)?,
    };
    let project_gate = project.map(|gate| gate.fill(&placeholders(subject, &path))).transpose()?;
    let commands: Vec<Argv> = project_gate.into_iter().chain(own_gate).collect();
    let (tree, stored) = (site.repo.tree_of(commit)?, ctx.home().store(&to_json(&commands))?);
    let task = ctx.task(&task.id)?;
    if let Some(run) =
        task.gate.as_ref().filter(|run| run.passed(&tree, stored) && run.started.is_test == is_test)
    {
        return Ok(Some(run.clone()));
    }
    let shown =
        Text::new(&commands.iter().map(Argv::to_string).collect::<Vec<_>>().join(", then "));
    let (gate, process) = (gates::next_id(&task), ctx.me.clone());
    let started = GateStarted {
        is_test,
        task: task.id.clone(),
        gate,
        confinement: sandbox::of_checks(ctx, &task)?,
        commit: commit.clone(),
        tree,
        worktree: path,
        commands: stored,
        shown,
        process,
    };
    run(ctx, subject, &started, own, &commands)?;
    Ok(ctx.task(&task.id)?.gate)
}

fn placeholders(subject: &Subject, worktree: &Path) -> [(&'static str, String); 7] {
    [
        ("repo", subject.site.root.display().to_string()),
        ("worktree", worktree.display().to_string()),
        ("branch", subject.task.branch().map(ToString::to_string).unwrap_or_default()),
        ("slug", subject.task.slug.to_string()),
        ("target", subject.task.target.to_string()),
        ("base", subject.base.to_string()),
        ("source_commit", subject.commit.to_string()),
    ]
}

struct Judged {
    verdict: Verdict,
    detail: Option<String>,
    tree: Liveness,
}

fn run(
    ctx: &mut Context,
    subject: &Subject,
    started: &GateStarted,
    own: Option<Checkout>,
    commands: &[Argv],
) -> Result<()> {
    ctx.tell(Progress::Stage(format!("gate: {}", started.shown)));
    ctx.record(|state, _| gates::start(state, started.clone()))?;
    let log = ctx.home().gate_log(&started.task, started.gate);
    let worktree = own.map_or_else(|| make_scratch(ctx, subject, &started.worktree), Ok);
    let judged = worktree.and_then(|worktree| run_in(ctx, subject, &worktree, commands, &log));
    discard_scratch(subject.site, subject.task, &started.worktree);

    let (verdict, detail, tree) = match &judged {
        Ok(judged) => (judged.verdict, judged.detail.as_deref(), judged.tree),
        Err(error) => (Verdict::Interrupted, Some(error.message.as_str()), Liveness::Dead),
    };
    let finished = GateFinished {
        task: started.task.clone(),
        gate: started.gate,
        verdict,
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

pub(super) fn interrupted() -> Error {
    Code::Interrupted
        .because("stopped on request")
        .hint("nothing is lost; run the command again to carry on")
}

fn run_in(
    ctx: &Context,
    subject: &Subject,
    worktree: &Checkout,
    commands: &[Argv],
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
    command
        .env("LANELOG_LAND_SLUG", subject.task.slug.as_str())
        .env("LANELOG_LAND_REPO", &subject.site.root);
    command.envs(desk::variables(ctx, subject.task)?);
    command.env("LANELOG_LAND_BASE", subject.base).env("LANELOG_LAND_HEAD", subject.commit);
    command.env("LANELOG_LAND_TARGET", subject.task.target.to_string());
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
    let (verdict, what) = match finished.end {
        End::Exited(0) => (Verdict::Passed, None),
        End::Exited(code) => (Verdict::Failed, Some(format!("exited with {code}"))),
        End::Signalled(signal) => (Verdict::Failed, Some(format!("was killed by signal {signal}"))),
        End::TimedOut => (Verdict::TimedOut, Some("ran past `land.gate_timeout_s`".to_owned())),
        End::Interrupted | End::CalledOff => (Verdict::Interrupted, Some("was stopped".to_owned())),
    };
    let blame = || {
        sandbox.blame(&files::tail(log, limits::LOG_TAIL_BYTES)).map(|advice| format!("; {advice}"))
    };
    let detail = what.map(|what| format!("`{argv}` {what}{}", blame().unwrap_or_default()));
    Ok(Judged { verdict, detail, tree: finished.tree })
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
pub(super) fn settle(ctx: &mut Context, task: &Task, dead: &Process) -> Result<()> {
    let Some(GateRun { started, .. }) = task.running_gate() else { return Ok(()) };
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
        detail,
        log,
    };
    ctx.record(|state, _| gates::finish(state, finished, dead, tree))
}
