//! A task's gate: which commands judge a commit's tree, and whether they have already. `run` runs them,
//! in a worktree that is `exact`.

mod run;

use std::path::{Path, PathBuf};
use std::process::Command;

pub(super) use run::{how_it_ended, interrupted, settle};

use super::exact::{exact_worktree, spare_path};
use super::home::to_json;
use super::project::Site;
use super::trust::sandbox;
use super::{Context, Progress};
use crate::commands::gates;
use crate::error::{Code, Result};
use crate::events::{Digest, GateStarted, Purpose, Text};
use crate::platform::git::{Checkout, Oid};
use crate::policy::argv::Argv;
use crate::projections::{GateRun, Task};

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

impl Subject<'_> {
    pub fn placeholders(&self, worktree: &Path) -> [(&'static str, String); 7] {
        [
            ("repo", self.site.root.display().to_string()),
            ("worktree", worktree.display().to_string()),
            ("branch", self.task.branch().map(ToString::to_string).unwrap_or_default()),
            ("slug", self.task.slug.to_string()),
            ("target", self.task.target.to_string()),
            ("base", self.base.to_string()),
            ("source_commit", self.commit.to_string()),
        ]
    }

    pub fn describe_to(&self, command: &mut Command) {
        command
            .env("LANELOG_LAND_SLUG", self.task.slug.as_str())
            .env("LANELOG_LAND_REPO", &self.site.root);
        command.env("LANELOG_LAND_BASE", self.base).env("LANELOG_LAND_HEAD", self.commit);
        command.env("LANELOG_LAND_TARGET", self.task.target.to_string());
    }
}

/// What lets a tree land.
#[derive(Clone, Copy)]
pub enum Passed {
    NoGate,
    Commands(Digest),
}

impl Passed {
    pub fn commands(self) -> Option<Digest> {
        if let Self::Commands(commands) = self { Some(commands) } else { None }
    }
}

/// A run that is yet to be made.
struct Plan {
    purpose: Purpose,
    /// The task's own worktree, if that will do.
    own: Option<Checkout>,
    path: PathBuf,
    commands: Vec<Argv>,
    tree: Oid,
}

impl Plan {
    /// None if there is nothing to run.
    fn new(ctx: &Context, subject: &Subject, purpose: Purpose) -> Result<Option<Self>> {
        let (settings, task) = (&subject.site.settings, subject.task);
        let project = if purpose == Purpose::Test { &settings.test } else { &settings.land.gate };
        let own_gate = own_gate(ctx, task)?.filter(|_| purpose == Purpose::Gate);
        if project.is_none() && own_gate.is_none() {
            return Ok(None);
        }
        let own =
            exact_worktree(ctx, task, subject.commit)?.filter(|_| !settings.land.fresh_worktree);
        let path =
            own.as_ref().map_or_else(|| spare_path(ctx, subject), |own| Ok(own.path.clone()))?;
        let project = project
            .as_ref()
            .map(|gate| gate.fill(&ctx.caller.env, &subject.placeholders(&path)))
            .transpose()?;
        let (commands, tree) = (
            project.into_iter().chain(own_gate).collect(),
            subject.site.repo.tree_of(subject.commit)?,
        );
        Ok(Some(Self { purpose, own, path, commands, tree }))
    }

    fn digest(&self) -> Digest {
        Digest::of(to_json(&self.commands).as_bytes())
    }

    fn has_passed(&self, ctx: &Context, task: &Task) -> bool {
        ctx.state().pass(&task.project, &self.tree, self.digest()).is_some()
    }
}

/// None if there is no gate. The task's own pass on the same tree with the same commands is not repeated.
pub fn judge(ctx: &mut Context, subject: &Subject) -> Result<Option<GateRun>> {
    judge_for(ctx, subject, Purpose::Gate)
}

/// The project's `test` command, or else the gate. Only a run of the gate's own commands lets work land.
pub fn test(ctx: &mut Context, subject: &Subject) -> Result<Option<GateRun>> {
    judge_for(
        ctx,
        subject,
        if subject.site.settings.test.is_some() { Purpose::Test } else { Purpose::Gate },
    )
}

fn judge_for(ctx: &mut Context, subject: &Subject, purpose: Purpose) -> Result<Option<GateRun>> {
    let Some(plan) = Plan::new(ctx, subject, purpose)? else {
        return allow_ungated(subject.site).map(|()| None);
    };
    let earlier = ctx.task(&subject.task.id)?.gate;
    let earlier = earlier
        .filter(|run| run.passed(&plan.tree, plan.digest()) && run.started.purpose == purpose);
    earlier.map_or_else(|| carry_out(ctx, subject, plan), Ok).map(Some)
}

/// Here a pass counts whichever task it was made for. The error is the run that was red.
pub fn for_landing(
    ctx: &mut Context,
    subject: &Subject,
) -> Result<std::result::Result<Passed, Box<GateRun>>> {
    let Some(plan) = Plan::new(ctx, subject, Purpose::Gate)? else {
        return allow_ungated(subject.site).map(|()| Ok(Passed::NoGate));
    };
    let passed = Passed::Commands(plan.digest());
    Ok(unless_passed(ctx, subject, plan)?.map_or(Ok(passed), |red| Err(Box::new(red))))
}

/// The run in which the target alone fails the project's gate, if it does. A task's own gate is left
/// out, since that is often meant to fail without the task.
pub fn fault_of_target(ctx: &mut Context, target: &Subject) -> Result<Option<GateRun>> {
    Plan::new(ctx, target, Purpose::Target)?
        .map_or(Ok(None), |plan| unless_passed(ctx, target, plan))
}

/// The commands, and whether the tree has passed them.
pub fn foresee(ctx: &Context, subject: &Subject) -> Result<(Vec<Argv>, bool)> {
    let plan = Plan::new(ctx, subject, Purpose::Gate)?;
    Ok(plan
        .map(|plan| (plan.commands.clone(), plan.has_passed(ctx, subject.task)))
        .unwrap_or_default())
}

/// Returns the run if it is red.
fn unless_passed(ctx: &mut Context, subject: &Subject, plan: Plan) -> Result<Option<GateRun>> {
    if plan.has_passed(ctx, subject.task) {
        return Ok(None);
    }
    carry_out(ctx, subject, plan).map(|run| run.is_red().then_some(run))
}

fn carry_out(ctx: &mut Context, subject: &Subject, plan: Plan) -> Result<GateRun> {
    let Plan { purpose, own, path, commands, tree } = plan;
    let (task, commit, stored) =
        (ctx.task(&subject.task.id)?, subject.commit, ctx.home().store(&to_json(&commands))?);
    let shown =
        Text::new(&commands.iter().map(Argv::to_string).collect::<Vec<_>>().join(", then "));
    let (gate, process) = (gates::next_id(&task), ctx.me.clone());
    let started = GateStarted {
        purpose,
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
    run::run(ctx, subject, &started, own, &commands)?;
    ctx.task(&task.id)?
        .gate_run(gate)
        .cloned()
        .ok_or_else(|| Code::Outdated.because("another gate run has started"))
}
