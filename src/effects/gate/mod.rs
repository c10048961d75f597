//! Runs the gate on a commit, unless the commit has passed it already.
//!
//! A gate runs in a `checkout` of its own, and a pass can be reused for as long as its `inputs` stay
//! the same. `run` runs the commands, `blame` finds whose fault a failure is, and `ready` refuses a
//! gate that could never run. A `trial` tries a gate before there is any work.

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
use inputs::GateInputs;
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

/// A task's commit that is to be checked.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub project: &'a ProjectRepo,
    pub task: &'a Task,
    pub commit: &'a Oid,
    /// The commit that the work is on top of.
    pub base: &'a Oid,
}

impl Subject<'_> {
    /// Returns the value of each placeholder, such as `{worktree}`, that a configured command may use.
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

    /// Returns the environment variables that tell a command what is being landed.
    pub fn variables(&self) -> [(&'static str, String); 5] {
        [
            ("LANELOG_LAND_SLUG", self.task.slug.to_string()),
            ("LANELOG_LAND_REPO", self.project.root.display().to_string()),
            ("LANELOG_LAND_BASE", self.base.to_string()),
            ("LANELOG_LAND_HEAD", self.commit.to_string()),
            ("LANELOG_LAND_TARGET", self.task.target.to_string()),
        ]
    }

    /// Returns the commands to run for `purpose`, with their placeholders filled for `worktree`.
    pub(super) fn commands(
        &self,
        ctx: &Context,
        purpose: Purpose,
        worktree: &Path,
    ) -> Result<Vec<GateCommand>> {
        let settings = &self.project.settings;
        let is_test = purpose == Purpose::Test;
        let configured = if is_test { &settings.test } else { &settings.land.gate };
        let mut commands = Vec::new();
        if let Some(gate) = configured {
            let argv = gate.fill(&ctx.caller.env, &self.placeholders(worktree))?;
            commands.push(GateCommand::at_root(argv));
        }
        commands.extend(own_gate(ctx, self.task)?.filter(|_| !is_test));
        Ok(commands)
    }

    fn inputs(
        &self,
        ctx: &Context,
        commands: &[GateCommand],
        variables: &Variables,
    ) -> Result<GateInputs> {
        let desk = hooks::Subject::of(ctx, self.task, &self.project.root, variables);
        GateInputs::of(
            ctx,
            self.project,
            &desk,
            self.commit,
            commands,
            sandbox::of_checks(ctx, self.task)?,
        )
    }
}

/// A run of the gate that is worked out, and not yet made.
struct PlannedRun {
    purpose: Purpose,
    inputs: GateInputs,
    /// The commands, with their placeholders filled for the checkout that they run in.
    commands: Vec<GateCommand>,
    variables: Variables,
    tree: Oid,
    key: GateKey,
}

/// What is known of a run before a checkout is chosen for it. The choice depends on the inputs.
struct UnplacedRun {
    purpose: Purpose,
    inputs: GateInputs,
    /// The commands, with `.` in place of the checkout's path.
    commands: Vec<GateCommand>,
    variables: Variables,
}

impl UnplacedRun {
    /// Returns `None` if there is no command to run.
    fn new(ctx: &Context, subject: &Subject, purpose: Purpose) -> Result<Option<Self>> {
        let commands = subject.commands(ctx, purpose, Path::new("."))?;
        if commands.is_empty() {
            return Ok(None);
        }
        let variables = desk::variables(ctx, subject.task)?;
        let inputs = subject.inputs(ctx, &commands, &variables)?;
        Ok(Some(Self { purpose, inputs, commands, variables }))
    }

    fn place_in(self, ctx: &Context, subject: &Subject, worktree: &Path) -> Result<PlannedRun> {
        let Self { purpose, inputs, commands: unplaced, variables } = self;
        let commands = subject.commands(ctx, purpose, worktree)?;
        let digest =
            inputs::of_run(ctx, subject.project, &inputs, &unplaced, &variables, subject.base);
        let key =
            GateKey { commands: Digest::of(to_json(&commands).as_bytes()), inputs: Some(digest) };
        let tree = subject.project.repo.tree_of(subject.commit)?;
        Ok(PlannedRun { purpose, inputs, commands, variables, tree, key })
    }
}

impl PlannedRun {
    /// Plans a run, and reserves a checkout for it. Returns `None` if there is no command to run.
    fn with_checkout(
        ctx: &Context,
        subject: &Subject,
        purpose: Purpose,
    ) -> Result<Option<(Self, GateCheckout)>> {
        let Some(unplaced) = UnplacedRun::new(ctx, subject, purpose)? else { return Ok(None) };
        let checkout = GateCheckout::take(ctx, subject.project, &unplaced.inputs)?;
        let planned = unplaced.place_in(ctx, subject, &checkout.worktree.path)?;
        Ok(Some((planned, checkout)))
    }

    /// Returns a recent pass of this very run, for whichever task it was made.
    fn earlier_pass(&self, ctx: &Context, task: &Task) -> Option<GateRun> {
        ctx.state().pass(&task.project, &self.tree, self.key).filter(|run| is_recent(run)).cloned()
    }

    /// Runs the commands, and returns the run as the ledger has recorded it.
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
            confinement: self.inputs.confinement.clone(),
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

/// Runs the gate, unless the task's latest run is a recent pass of the same one. Returns `None` if
/// there is no gate.
pub fn judge(ctx: &mut Context, subject: &Subject) -> Result<Option<GateRun>> {
    judge_for(ctx, subject, Purpose::Gate)
}

/// Like [`judge`], but runs the project's `test` command if it has one. Only a run of the gate's own
/// commands lets work land.
pub fn test(ctx: &mut Context, subject: &Subject) -> Result<Option<GateRun>> {
    let has_test = subject.project.settings.test.is_some();
    judge_for(ctx, subject, if has_test { Purpose::Test } else { Purpose::Gate })
}

fn judge_for(ctx: &mut Context, subject: &Subject, purpose: Purpose) -> Result<Option<GateRun>> {
    let Some((planned, checkout)) = PlannedRun::with_checkout(ctx, subject, purpose)? else {
        ready::allow_ungated(subject.project)?;
        return Ok(None);
    };
    let is_reusable = |run: &GateRun| {
        run.passed(&planned.tree, planned.key) && run.started.purpose == purpose && is_recent(run)
    };
    match ctx.task(&subject.task.id)?.work().gate.clone().filter(is_reusable) {
        Some(earlier) => Ok(Some(earlier)),
        None => planned.carry_out(ctx, subject, checkout).map(Some),
    }
}

/// Like [`judge`], but reuses any recent pass with the same inputs, and not only the task's latest run.
pub fn for_landing(ctx: &mut Context, subject: &Subject) -> Result<Option<GateRun>> {
    let run = run_unless_known(ctx, subject, Purpose::Gate)?;
    if run.is_none() {
        ready::allow_ungated(subject.project)?;
    }
    Ok(run)
}

/// Runs the gate, unless its result is known. Returns `None` if there is no gate.
pub(super) fn run_unless_known(
    ctx: &mut Context,
    subject: &Subject,
    purpose: Purpose,
) -> Result<Option<GateRun>> {
    let Some((planned, checkout)) = PlannedRun::with_checkout(ctx, subject, purpose)? else {
        return Ok(None);
    };
    // The user may fix the machine at any time, so a failure is reused only by the process that saw it.
    let is_same_failure = |run: &GateRun| {
        purpose == Purpose::Target
            && run.is_red()
            && run.is_of(&planned.tree, planned.key)
            && run.started.process == ctx.me
    };
    let failure = ctx.task(&subject.task.id)?.work().target_gate.clone().filter(is_same_failure);
    match planned.earlier_pass(ctx, subject.task).or(failure) {
        Some(known) => Ok(Some(known)),
        None => planned.carry_out(ctx, subject, checkout).map(Some),
    }
}

/// What gating a commit would involve.
#[derive(Default)]
pub struct Preview {
    pub commands: Vec<GateCommand>,
    /// Whether the commit has passed these commands recently, so that they would not run.
    pub has_passed: bool,
}

/// Returns what gating the commit would involve, and makes or runs nothing.
pub fn preview(ctx: &Context, subject: &Subject) -> Result<Preview> {
    let Some(unplaced) = UnplacedRun::new(ctx, subject, Purpose::Gate)? else {
        return Ok(Preview::default());
    };
    let worktree = checkout::likely_path(ctx, subject.project, &unplaced.inputs);
    let planned = unplaced.place_in(ctx, subject, &worktree)?;
    let has_passed = planned.earlier_pass(ctx, subject.task).is_some();
    Ok(Preview { commands: planned.commands, has_passed })
}

/// Runs another kind of check in a gate checkout of the commit. Logs and stray files go to `evidence`.
pub(super) fn in_checkout<T>(
    ctx: &Context,
    subject: &Subject,
    evidence: &Path,
    check: impl FnOnce(&Checkout) -> Result<T>,
) -> Result<T> {
    let variables = desk::variables(ctx, subject.task)?;
    let inputs = subject.inputs(ctx, &[], &variables)?;
    let checkout = GateCheckout::take(ctx, subject.project, &inputs)?;
    let worktree = &checkout.worktree;
    let mut desk = hooks::Subject::of(ctx, subject.task, &worktree.path, &variables);
    desk.evidence = evidence.to_owned();
    checkout.fill(ctx, subject.project, &inputs, &desk, subject.base)?;
    let before = worktree.untracked()?;
    let checked = check(worktree)?;
    litter::sweep(ctx, worktree, &before, evidence)?;
    Ok(checked)
}
