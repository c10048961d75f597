//! A task's gate: which commands judge a commit, and whether they have already.
//!
//! A gate runs in a `checkout` of its own, and a pass stands for as long as its `inputs` do. `run` runs
//! the commands, `blame` finds whose fault a failure is, and `ready` refuses a gate that could never
//! run. A `trial` tries a gate before there is any work.

mod blame;
pub(super) mod checkout;
mod inputs;
pub mod place;
mod ready;
mod run;
pub mod trial;

use std::path::Path;
use std::time::Duration;

pub use blame::{blame, unseen_files};
use checkout::GateCheckout;
use inputs::Needs;
pub use ready::{check_at_desk, check_ready, folder_here, own_gate, store};
pub use run::recover;

use super::desk::{self, hooks};
use super::litter;
use super::trust::sandbox;
use crate::commands::gates;
use crate::error::{Code, Result};
use crate::events::{Digest, GateStarted, Purpose, Text};
use crate::limits;
use crate::platform::clock::Timestamp;
use crate::platform::git::{Checkout, Oid};
use crate::policy::desk::variables::Variables;
use crate::policy::gate::GateCommand;
use crate::projections::{GateKey, GateRun, Task};
use crate::runtime::Context;
use crate::runtime::home::to_json;
use crate::runtime::project::ProjectRepo;

/// What is to be judged.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub project: &'a ProjectRepo,
    pub task: &'a Task,
    pub commit: &'a Oid,
    /// The commit that the work is on top of.
    pub base: &'a Oid,
}

impl Subject<'_> {
    pub fn placeholders(&self, worktree: &Path) -> [(&'static str, String); 7] {
        [
            ("repo", self.project.root.display().to_string()),
            ("worktree", worktree.display().to_string()),
            ("branch", self.task.branch().map(ToString::to_string).unwrap_or_default()),
            ("slug", self.task.slug.to_string()),
            ("target", self.task.target.to_string()),
            ("base", self.base.to_string()),
            ("source_commit", self.commit.to_string()),
        ]
    }

    /// The variables that tell a command what is being landed.
    pub fn variables(&self) -> [(&'static str, String); 5] {
        [
            ("LANELOG_LAND_SLUG", self.task.slug.to_string()),
            ("LANELOG_LAND_REPO", self.project.root.display().to_string()),
            ("LANELOG_LAND_BASE", self.base.to_string()),
            ("LANELOG_LAND_HEAD", self.commit.to_string()),
            ("LANELOG_LAND_TARGET", self.task.target.to_string()),
        ]
    }

    /// The gate's commands, were it to run in `worktree`.
    pub(super) fn commands(
        &self,
        ctx: &Context,
        purpose: Purpose,
        worktree: &Path,
    ) -> Result<Vec<GateCommand>> {
        let settings = &self.project.settings;
        let is_test = purpose == Purpose::Test;
        let mut commands = Vec::new();
        if let Some(gate) = if is_test { &settings.test } else { &settings.land.gate } {
            let argv = gate.fill(&ctx.caller.env, &self.placeholders(worktree))?;
            commands.push(GateCommand::at_root(argv));
        }
        commands.extend(own_gate(ctx, self.task)?.filter(|_| !is_test));
        Ok(commands)
    }

    fn needs(
        &self,
        ctx: &Context,
        commands: &[GateCommand],
        variables: &Variables,
    ) -> Result<Needs> {
        let desk = hooks::Subject::of(ctx, self.task, &self.project.root, variables);
        Needs::of(
            ctx,
            self.project,
            &desk,
            self.commit,
            commands,
            sandbox::of_checks(ctx, self.task)?,
        )
    }
}

/// A run that is yet to be made.
struct Plan {
    purpose: Purpose,
    needs: Needs,
    commands: Vec<GateCommand>,
    variables: Variables,
    tree: Oid,
    key: GateKey,
}

impl Plan {
    /// None if there is nothing to run. Otherwise `place` is asked where it is to run.
    fn new<Place>(
        ctx: &Context,
        subject: &Subject,
        purpose: Purpose,
        place: impl FnOnce(&Needs) -> Result<(Place, std::path::PathBuf)>,
    ) -> Result<Option<(Self, Place)>> {
        let unplaced = subject.commands(ctx, purpose, Path::new("."))?;
        if unplaced.is_empty() {
            return Ok(None);
        }
        let variables = desk::variables(ctx, subject.task)?;
        let needs = subject.needs(ctx, &unplaced, &variables)?;
        let (place, path) = place(&needs)?;
        let commands = subject.commands(ctx, purpose, &path)?;
        let key = GateKey {
            commands: Digest::of(to_json(&commands).as_bytes()),
            inputs: Some(inputs::of_run(
                ctx,
                subject.project,
                &needs,
                &unplaced,
                &variables,
                subject.base,
            )),
        };
        let tree = subject.project.repo.tree_of(subject.commit)?;
        Ok(Some((Self { purpose, needs, commands, variables, tree, key }, place)))
    }

    /// With a checkout to run in.
    fn placed(
        ctx: &Context,
        subject: &Subject,
        purpose: Purpose,
    ) -> Result<Option<(Self, GateCheckout)>> {
        Self::new(ctx, subject, purpose, |needs| {
            let checkout = GateCheckout::take(ctx, subject.project, needs)?;
            let path = checkout.worktree.path.clone();
            Ok((checkout, path))
        })
    }

    /// A recent pass of this very run, for whichever task it was made.
    fn earlier_pass(&self, ctx: &Context, task: &Task) -> Option<GateRun> {
        ctx.state().pass(&task.project, &self.tree, self.key).filter(|run| is_recent(run)).cloned()
    }

    fn carry_out(
        self,
        ctx: &mut Context,
        subject: &Subject,
        checkout: GateCheckout,
    ) -> Result<GateRun> {
        let task = ctx.task(&subject.task.id)?;
        let shown: Vec<String> = self.commands.iter().map(GateCommand::to_string).collect();
        let started = GateStarted {
            purpose: self.purpose,
            task: task.id.clone(),
            gate: gates::next_id(&task),
            confinement: self.needs.confinement.clone(),
            commit: subject.commit.clone(),
            tree: self.tree.clone(),
            worktree: checkout.worktree.path.clone(),
            commands: ctx.home().store(&to_json(&self.commands))?,
            inputs: self.key.inputs,
            shown: Text::new(&shown.join(", then ")),
            process: ctx.me.clone(),
        };
        run::run(ctx, subject, &started, &self, &checkout)?;
        let run = ctx.task(&task.id)?.gate_run(started.gate).cloned();
        run.ok_or_else(|| Code::Outdated.because("another gate run has started"))
    }
}

fn is_recent(run: &GateRun) -> bool {
    Timestamp::now().since(run.started_at) < Duration::from_secs(limits::PASS_SECONDS)
}

/// None if there is no gate. The task's own pass is not repeated while it stands.
pub fn judge(ctx: &mut Context, subject: &Subject) -> Result<Option<GateRun>> {
    judge_for(ctx, subject, Purpose::Gate)
}

/// The project's `test` command, or else the gate. Only a run of the gate's own commands lets work land.
pub fn test(ctx: &mut Context, subject: &Subject) -> Result<Option<GateRun>> {
    let has_test = subject.project.settings.test.is_some();
    judge_for(ctx, subject, if has_test { Purpose::Test } else { Purpose::Gate })
}

fn judge_for(ctx: &mut Context, subject: &Subject, purpose: Purpose) -> Result<Option<GateRun>> {
    let Some((plan, checkout)) = Plan::placed(ctx, subject, purpose)? else {
        return ready::allow_ungated(subject.project).map(|()| None);
    };
    let stands = |run: &GateRun| {
        run.passed(&plan.tree, plan.key) && run.started.purpose == purpose && is_recent(run)
    };
    match ctx.task(&subject.task.id)?.work().gate.clone().filter(stands) {
        Some(earlier) => Ok(Some(earlier)),
        None => plan.carry_out(ctx, subject, checkout).map(Some),
    }
}

/// None if there is no gate. Any recent pass with the same inputs counts, and not only the latest.
pub fn for_landing(ctx: &mut Context, subject: &Subject) -> Result<Option<GateRun>> {
    let run = unless_known(ctx, subject, Purpose::Gate)?;
    if run.is_none() {
        ready::allow_ungated(subject.project)?;
    }
    Ok(run)
}

/// Runs the gate, unless its result is known. None if there is no gate.
pub(super) fn unless_known(
    ctx: &mut Context,
    subject: &Subject,
    purpose: Purpose,
) -> Result<Option<GateRun>> {
    let Some((plan, checkout)) = Plan::placed(ctx, subject, purpose)? else { return Ok(None) };
    // The user may mend the machine at any time, so only this process relies on a failure that it saw.
    let is_same_failure = |run: &GateRun| {
        purpose == Purpose::Target
            && run.is_red()
            && run.is_of(&plan.tree, plan.key)
            && run.started.process == ctx.me
    };
    let failure = ctx.task(&subject.task.id)?.work().target_gate.clone().filter(is_same_failure);
    match plan.earlier_pass(ctx, subject.task).or(failure) {
        Some(known) => Ok(Some(known)),
        None => plan.carry_out(ctx, subject, checkout).map(Some),
    }
}

/// The commands, and whether the commit has passed them. Nothing is made or run.
pub fn foresee(ctx: &Context, subject: &Subject) -> Result<(Vec<GateCommand>, bool)> {
    let place = |needs: &Needs| Ok(((), checkout::likely_path(ctx, subject.project, needs)));
    let Some((plan, ())) = Plan::new(ctx, subject, Purpose::Gate, place)? else {
        return Ok((Vec::new(), false));
    };
    let has_passed = plan.earlier_pass(ctx, subject.task).is_some();
    Ok((plan.commands, has_passed))
}

/// Runs another kind of check where a gate would run, on exactly the commit.
pub(super) fn in_checkout<T>(
    ctx: &Context,
    subject: &Subject,
    evidence: &Path,
    check: impl FnOnce(&Checkout) -> Result<T>,
) -> Result<T> {
    let variables = desk::variables(ctx, subject.task)?;
    let needs = subject.needs(ctx, &[], &variables)?;
    let checkout = GateCheckout::take(ctx, subject.project, &needs)?;
    let worktree = &checkout.worktree;
    let mut desk = hooks::Subject::of(ctx, subject.task, &worktree.path, &variables);
    desk.evidence = evidence.to_owned();
    checkout.fill(ctx, subject.project, &needs, &desk, subject.base)?;
    let before = worktree.untracked()?;
    let checked = check(worktree)?;
    litter::sweep(ctx, worktree, &before, evidence).map(|()| checked)
}
