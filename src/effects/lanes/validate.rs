//! Judges a task's work, and records the verdict with the commit and the policy's digest.

use std::path::{Path, PathBuf};

use super::{LaneReport, quality, slips, source};
use crate::commands::lanes::{held_by_others, record_verdict};
use crate::effects::gate::{self, Subject};
use crate::effects::{desk, litter};
use crate::error::{Code, Error, Result, Tolerate};
use crate::events::{Digest, Text, Validation};
use crate::platform::git::{Change, Checkout, Located, Oid};
use crate::policy::gate::output;
use crate::policy::lanes::{self, Case, Findings, Policy, QualityRun, Reason};
use crate::projections::Task;
use crate::runtime::home::to_json;
use crate::runtime::project::ProjectRepo;
use crate::runtime::resolve::TaskOrJob;
use crate::runtime::{Context, Progress};

/// The work that is to be judged, and the policy to judge it by.
struct WorkToJudge {
    policy: Policy,
    policy_from: String,
    base: Oid,
    commit: Oid,
    /// Whether the work has uncommitted changes.
    dirty: bool,
    changes: Vec<Change>,
    /// What is wrong with the work apart from its changed paths.
    problems: Vec<String>,
}

impl WorkToJudge {
    /// Judges only which paths the work changes.
    fn judge_paths(&self, ctx: &Context, task: &Task) -> Result<Findings> {
        let mut findings = self.judge(ctx, task, None)?;
        // Whether a capability is met depends on the quality commands, which have not run.
        findings.violations.retain(|violation| violation.reason != Reason::Capability);
        Ok(findings)
    }

    fn judge(
        &self,
        ctx: &Context,
        task: &Task,
        quality: Option<&[QualityRun]>,
    ) -> Result<Findings> {
        let held = held_by_others(ctx.state(), task);
        let work = task.work();
        let permits = [work.permits.as_slice(), &work.following.others_paths].concat();
        let case = Case {
            scope: &task.scope,
            changes: &self.changes,
            held: &held,
            permits: &permits,
            quality,
        };
        let mut findings = lanes::judge(&self.policy, &case)?;
        findings.widening = lanes::widening(&self.policy, &case, &findings);
        findings.problems.extend(self.problems.clone());
        Ok(findings)
    }
}

/// Whether nothing limits what the task may change: no policy, no boundary of its own, no paths that
/// another task holds, and no queue entry that requires a validation.
pub fn is_unbounded(ctx: &Context, task: &Task, policy: Option<Digest>) -> bool {
    let entry = ctx.state().queues.entry(&task.id);
    lanes::is_unbounded(policy, &task.scope)
        && held_by_others(ctx.state(), task).patterns.is_empty()
        && entry.is_none_or(|entry| !entry.requires.validation)
}

/// Returns each changed path that is under a capability gate which no seat may pass, with that capability.
/// `findings` are those of the commit's validation by the policy at `policy_at`.
pub fn beyond_every_seat(
    ctx: &Context,
    subject: &Subject,
    policy_at: &Oid,
    findings: &Findings,
) -> Result<Vec<(String, String)>> {
    let task = ctx.task(&subject.task.id)?;
    let Some(work) = work_in_commit(ctx, subject, &task, policy_at)? else { return Ok(Vec::new()) };
    let mut paths = Vec::new();
    for change in &work.changes {
        if let Some(gate) = work.policy.ownership(&change.path).gates.first() {
            paths.push((change.path.to_string(), gate.capability.clone()));
        }
    }
    for seat in work.policy.seats.keys() {
        let mut seated = task.clone();
        seated.scope.seat = Some(seat.clone());
        let refused = work.judge(ctx, &seated, Some(&findings.quality))?.violations;
        paths.retain(|(path, _)| refused.iter().any(|violation| violation.path == *path));
    }
    Ok(paths)
}

/// Returns the task whose worktree the command was run in.
pub fn task_here(ctx: &Context) -> Result<Task> {
    let checkout = ctx.located()?.checkout;
    checkout.and_then(|checkout| ctx.state().task_at(&checkout.path)).cloned().ok_or_else(|| {
        Code::Usage
            .because("this folder is no task's desk")
            .hint("name a task; or for any branch: lanelog check --lane LANE")
    })
}

/// Validates one commit by the policy that the target has at `policy_at`, as `go` and `land` do.
/// Returns `None` if nothing limits what the task may change.
pub fn commit(ctx: &mut Context, subject: &Subject, policy_at: &Oid) -> Result<Option<Findings>> {
    let task = ctx.task(&subject.task.id)?;
    let Some(work) = work_in_commit(ctx, subject, &task, policy_at)? else { return Ok(None) };
    let runs = match recorded_quality(ctx, subject.project, &task, &work)? {
        Some(runs) if runs.iter().all(QualityRun::passed) => runs,
        _ if work.policy.quality.is_empty() => Vec::new(),
        _ => run_in_gate_checkout(ctx, subject, &task, &work)?,
    };
    let findings = judge_and_record(ctx, &task, &work, &runs)?;
    let what = findings.headline().unwrap_or_else(|| "every change is allowed".to_owned());
    ctx.tell(Progress::Step { ok: findings.ok(), what: format!("validation: {what}") });
    Ok(Some(findings))
}

fn run_in_gate_checkout(
    ctx: &Context,
    subject: &Subject,
    task: &Task,
    work: &WorkToJudge,
) -> Result<Vec<QualityRun>> {
    let commands = &work.policy.quality;
    let evidence = evidence_folder(ctx, task);
    let run = |worktree: &Checkout| {
        quality::run(ctx, subject.project, task, worktree, commands, &evidence)
    };
    match gate::in_checkout(ctx, subject, &evidence, run) {
        Err(error)
            if error.code == Code::SetupFailed
                && broke_install(ctx, subject, &evidence, &error) =>
        {
            Ok(quality::not_run(commands, &error.to_string()))
        }
        runs => runs,
    }
}

/// Whether a failed install is the work's fault: the network was not the cause, and the target
/// installs.
fn broke_install(ctx: &Context, subject: &Subject, evidence: &Path, error: &Error) -> bool {
    let target = Subject { commit: subject.base, ..*subject };
    !output::could_not_fetch(&error.to_string())
        && gate::in_checkout(ctx, &target, &evidence.join("target"), |_| Ok(())).is_ok()
}

/// Gathers the work in the subject's commit. Returns `None` if nothing limits what the task may change.
fn work_in_commit(
    ctx: &Context,
    subject: &Subject,
    task: &Task,
    policy_at: &Oid,
) -> Result<Option<WorkToJudge>> {
    let Subject { project, base, commit, .. } = *subject;
    let layout = source::layout(&ctx.caller.env)?;
    let sources = source::at_commit(&project.repo, policy_at, &layout)?;
    if is_unbounded(ctx, task, sources.digest()) {
        return Ok(None);
    }
    let policy = source::load_for(&sources, &task.scope)?;
    let changes = project.repo.changes(base, commit)?;
    let mut problems = Vec::new();
    if layout.touches_policy(&changes) {
        problems.extend(source::flaw_in_proposal(&project.repo, commit, &layout));
    }
    Ok(Some(WorkToJudge {
        policy,
        policy_from: task.target.to_string(),
        base: base.clone(),
        commit: commit.clone(),
        dirty: false,
        changes,
        problems,
    }))
}

/// Returns what is wrong with the paths that the commit changes. It runs and records nothing.
pub fn preview(ctx: &Context, subject: &Subject) -> Result<Option<String>> {
    let Some(work) = work_in_commit(ctx, subject, subject.task, subject.base)? else {
        return Ok(None);
    };
    Ok(work.judge_paths(ctx, subject.task)?.headline())
}

/// Validates the desk as it is, by the policy in force, as `validate` and `declare` do. With `reuse`,
/// the quality commands do not run again if they have run for this very commit and policy.
pub fn desk(ctx: &mut Context, task: &Task, reuse: bool, scratch: &Path) -> Result<LaneReport> {
    let project = ProjectRepo::of_task(ctx, task)?;
    let worktree = desk::worktree_of(task)?;
    let work = work_at_desk(ctx, &project, task, &worktree)?;
    let runs = match recorded_quality(ctx, &project, task, &work)?.filter(|_| reuse) {
        Some(runs) => runs,
        None if work.policy.quality.is_empty() => Vec::new(),
        None => run_at_desk(ctx, &project, task, &worktree, &work, scratch)?,
    };
    let findings = judge_and_record(ctx, task, &work, &runs)?;
    let WorkToJudge { policy, policy_from, base, commit, .. } = work;
    Ok(LaneReport {
        scope: task.scope.clone(),
        against: task.target.to_string(),
        base,
        commit,
        policy: policy.digest,
        policy_from,
        notes: slips::notes(&policy, &project.root)?,
        findings,
    })
}

/// Judges only the paths that are changed at the desk, and runs and records nothing. Returns `None` if
/// the task has no desk, or nothing limits what it may change.
pub fn paths(ctx: &Context, task: &Task) -> Result<Option<Findings>> {
    let Some(worktree) = task.checkout().filter(Checkout::exists) else { return Ok(None) };
    let work = work_at_desk(ctx, &ProjectRepo::of_task(ctx, task)?, task, &worktree)?;
    if is_unbounded(ctx, task, work.policy.digest) {
        return Ok(None);
    }
    work.judge_paths(ctx, task).map(Some)
}

/// Gathers the work at the task's desk, uncommitted changes included.
fn work_at_desk(
    ctx: &Context,
    project: &ProjectRepo,
    task: &Task,
    worktree: &Checkout,
) -> Result<WorkToJudge> {
    let repo = &project.repo;
    let target = &task.target;
    let layout = source::layout(&ctx.caller.env)?;
    let unchecked = || {
        Code::NothingChecked
            .because(format!("nothing was checked: the desk shares no commit with {target}"))
            .hint("git branch --list")
    };
    let (commit, tip) = worktree.head()?.zip(repo.tip(target)?).ok_or_else(unchecked)?;
    let base = project.fork(task, &commit, &tip)?.ok_or_else(unchecked)?;
    let (sources, from_files) =
        source::in_force(repo, &project.root, &layout, source::at_commit(repo, &tip, &layout)?)?;
    let policy = source::load_for(&sources, &task.scope)?;
    let policy_from = source::describe(&target.to_string(), from_files);
    policy.require_lanes(&task.scope.lanes)?;
    let changes = repo.changes_in(worktree, &base, &commit)?;
    let mut problems = Vec::new();
    if let Some(branch) = task.branch()
        && worktree.branch().ok().flatten().as_ref() != Some(branch)
    {
        problems.push(format!("the desk is not on its branch; run `git switch {branch}` there"));
    }
    let found_by_git = Located::from_dir(&worktree.path).ok().and_then(|located| located.checkout);
    if found_by_git.as_ref() != Some(worktree) {
        problems.push(
            "the desk's .git file no longer leads to its worktree; run `lanelog repair`".to_owned(),
        );
    }
    Ok(WorkToJudge {
        policy,
        policy_from,
        base,
        commit,
        dirty: !worktree.uncommitted()?.is_empty(),
        changes,
        problems,
    })
}

/// Returns the quality runs of the task's last validation, if that was of the same change and policy.
fn recorded_quality(
    ctx: &Context,
    project: &ProjectRepo,
    task: &Task,
    work: &WorkToJudge,
) -> Result<Option<Vec<QualityRun>>> {
    let Some(last) = &task.work().validation else { return Ok(None) };
    if last.dirty || work.dirty || last.policy != work.policy.digest {
        return Ok(None);
    }
    // Squashing makes another commit of the same change.
    let is_same_change = last.commit == work.commit
        || (last.base == work.base
            && project.repo.tree_of(&last.commit) == Ok(project.repo.tree_of(&work.commit)?));
    if !is_same_change {
        return Ok(None);
    }
    let findings: Findings = ctx.home().load_json(last.findings)?;
    Ok(Some(findings.quality))
}

fn evidence_folder(ctx: &Context, task: &Task) -> PathBuf {
    ctx.home().task(&task.id).join(quality::folder_name())
}

/// Runs the quality commands at the desk. A worker cannot write to the home, so its logs go to
/// `scratch`.
fn run_at_desk(
    ctx: &Context,
    project: &ProjectRepo,
    task: &Task,
    worktree: &Checkout,
    work: &WorkToJudge,
    scratch: &Path,
) -> Result<Vec<QualityRun>> {
    let run = |evidence: &Path| {
        quality::run(ctx, project, task, worktree, &work.policy.quality, evidence)
    };
    if ctx.caller.inside_job() {
        let evidence = scratch.join(quality::folder_name());
        let runs = run(&evidence);
        let _ = std::fs::remove_dir_all(&evidence);
        return runs;
    }
    let evidence = evidence_folder(ctx, task);
    let before = worktree.untracked()?;
    let runs = run(&evidence)?;
    // While a worker is writing at the desk, a new file may be the worker's, so none is swept away.
    if !ctx.state().custody.writers.contains_key(&worktree.path) {
        litter::sweep(ctx, worktree, &before, &evidence)?;
    }
    Ok(runs)
}

/// Judges the work, and records the verdict. If another task takes a lane in between, it judges again.
fn judge_and_record(
    ctx: &mut Context,
    task: &Task,
    work: &WorkToJudge,
    runs: &[QualityRun],
) -> Result<Findings> {
    loop {
        let findings = work.judge(ctx, task, Some(runs))?;
        if ctx.caller.inside_job() {
            return Ok(findings);
        }
        let validation = Validation {
            task: task.id.clone(),
            base: work.base.clone(),
            commit: work.commit.clone(),
            dirty: work.dirty,
            policy: work.policy.digest,
            ok: findings.ok(),
            detail: findings.headline().as_deref().map(Text::new),
            findings: ctx.home().store(&to_json(&findings))?,
        };
        let recorded =
            ctx.record(|state, me| record_verdict(state, validation, &findings.lanes, me));
        if recorded.tolerate(Code::LaneHeld)?.is_some() {
            return Ok(findings);
        }
    }
}

/// Like [`paths`], for whatever a typed name meant. Only an open task has a boundary.
pub fn paths_if_open(ctx: &Context, target: &TaskOrJob) -> Result<Option<Findings>> {
    let TaskOrJob::Task(id) = target else { return Ok(None) };
    ctx.state().board.tasks.get(id).map_or(Ok(None), |task| paths(ctx, task))
}
