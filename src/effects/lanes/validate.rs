//! Judges a task's work, and records the verdict with the commit and the policy's digest.

use std::path::{Path, PathBuf};

use super::{Judged, quality, source};
use crate::commands::lanes::{held_by_others, record_verdict};
use crate::effects::gate::{self, Subject};
use crate::effects::{desk, litter};
use crate::error::{Code, Error, Result, Tolerate};
use crate::events::{Digest, Text, Validation};
use crate::platform::git::{Change, Checkout, Located, Oid, RepoPath};
use crate::policy::gate::output;
use crate::policy::lanes::{self, Case, Findings, Policy, QualityRun, Reason};
use crate::projections::Task;
use crate::runtime::home::to_json;
use crate::runtime::project::ProjectRepo;
use crate::runtime::resolve::TaskOrJob;
use crate::runtime::{Context, Progress};

/// The work that is to be judged, and the policy to judge it by.
struct Work {
    policy: Policy,
    policy_from: String,
    base: Oid,
    commit: Oid,
    dirty: bool,
    changes: Vec<Change>,
    problems: Vec<String>,
}

impl Work {
    fn judge_paths(&self, ctx: &Context, task: &Task) -> Result<Findings> {
        let mut findings = self.judge(ctx, task, None)?;
        // Those depend on the quality commands.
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
        let case = Case {
            scope: &task.scope,
            changes: &self.changes,
            held: &held,
            permits: &task.work().permits,
            quality,
        };
        let mut findings = lanes::judge(&self.policy, &case)?;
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
    let Some(work) = committed(ctx, subject, &task, policy_at)? else { return Ok(Vec::new()) };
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

/// The task whose worktree the command was run in.
pub fn task_here(ctx: &Context) -> Result<Task> {
    let located = ctx.located()?;
    located.checkout.and_then(|checkout| ctx.state().task_at(&checkout.path)).cloned().ok_or_else(
        || {
            Code::Usage
                .because("this folder is no task's desk")
                .hint("name a task; or for any branch: lanelog check --lane LANE")
        },
    )
}

/// For `go` and `land`: one commit, by the policy on the target at `policy_at`. None if there is
/// neither a policy nor a boundary.
pub fn commit(ctx: &mut Context, subject: &Subject, policy_at: &Oid) -> Result<Option<Findings>> {
    let (project, task) = (subject.project, ctx.task(&subject.task.id)?);
    let Some(work) = committed(ctx, subject, &task, policy_at)? else { return Ok(None) };
    let runs = match recorded(ctx, &task, &work)?.filter(|runs| runs.iter().all(QualityRun::passed))
    {
        Some(runs) => runs,
        None if work.policy.quality.is_empty() => Vec::new(),
        None => {
            let evidence = evidence_folder(ctx, &task);
            let run = |worktree: &Checkout| {
                quality::run(ctx, (project, &task), worktree, &work.policy.quality, &evidence)
            };
            match gate::in_checkout(ctx, subject, &evidence, run) {
                Err(error)
                    if error.code == Code::SetupFailed
                        && broke_install(ctx, subject, &evidence, &error) =>
                {
                    quality::not_run(&work.policy.quality, &error.to_string())
                }
                runs => runs?,
            }
        }
    };
    let findings = conclude(ctx, &task, &work, &runs)?;
    let what = findings.headline().unwrap_or_else(|| "every change is in bounds".to_owned());
    ctx.tell(Progress::Step { ok: findings.ok(), what: format!("validation: {what}") });
    Ok(Some(findings))
}

/// Whether an install that failed is the work's fault: it could fetch, and the target installs.
fn broke_install(ctx: &Context, subject: &Subject, evidence: &Path, error: &Error) -> bool {
    let target = Subject { commit: subject.base, ..*subject };
    !output::could_not_fetch(&error.to_string())
        && gate::in_checkout(ctx, &target, &evidence.join("target"), |_| Ok(())).is_ok()
}

fn committed(
    ctx: &Context,
    subject: &Subject,
    task: &Task,
    policy_at: &Oid,
) -> Result<Option<Work>> {
    let (Subject { project, base, commit, .. }, layout) =
        (*subject, source::layout(&ctx.caller.env)?);
    let sources = source::at_commit(&project.repo, policy_at, &layout)?;
    if is_unbounded(ctx, task, sources.digest()) {
        return Ok(None);
    }
    let (policy, changes) =
        (source::load_for(&sources, &task.scope)?, project.repo.changes(base, commit)?);
    let flaw = layout
        .touches_policy(&changes)
        .then(|| source::flaw_in_proposal(&project.repo, commit, &layout));
    let (base, commit, problems) =
        (base.clone(), commit.clone(), flaw.flatten().into_iter().collect());
    Ok(Some(Work {
        policy,
        policy_from: task.target.to_string(),
        base,
        commit,
        dirty: false,
        changes,
        problems,
    }))
}

/// For a dry run: what is wrong with the commit's paths. It runs and records nothing.
pub fn foresee(ctx: &Context, subject: &Subject) -> Result<Option<String>> {
    let work = committed(ctx, subject, subject.task, subject.base)?;
    Ok(work
        .map(|work| work.judge_paths(ctx, subject.task))
        .transpose()?
        .and_then(|it| it.headline()))
}

/// For `validate` and `declare`: the desk as it is now, by the policy in force. With
/// `reuse`, exit codes that were recorded for this very commit and policy stand.
pub fn desk(ctx: &mut Context, task: &Task, reuse: bool, scratch: &Path) -> Result<Judged> {
    let (project, worktree) =
        (ProjectRepo::of_project(ctx, &task.project)?, desk::worktree_of(task)?);
    let work = gather(ctx, &project, task, &worktree)?;
    let runs = match recorded(ctx, task, &work)?.filter(|_| reuse) {
        Some(runs) => runs,
        None if work.policy.quality.is_empty() => Vec::new(),
        None => run_at_desk(ctx, &project, task, &worktree, &work, scratch)?,
    };
    let findings = conclude(ctx, task, &work, &runs)?;
    let Work { policy, policy_from, base, commit, .. } = work;
    let (scope, against) = (task.scope.clone(), task.target.to_string());
    Ok(Judged {
        scope,
        against,
        base,
        commit,
        policy: policy.digest,
        policy_from,
        notes: policy.notes,
        findings,
    })
}

/// For `diff`: the paths alone. It runs and records nothing. None if nothing bounds the task.
pub fn paths(ctx: &Context, task: &Task) -> Result<Option<Findings>> {
    let Some(worktree) = task.checkout().filter(Checkout::exists) else { return Ok(None) };
    let work = gather(ctx, &ProjectRepo::of_project(ctx, &task.project)?, task, &worktree)?;
    if is_unbounded(ctx, task, work.policy.digest) {
        return Ok(None);
    }
    work.judge_paths(ctx, task).map(Some)
}

fn gather(ctx: &Context, project: &ProjectRepo, task: &Task, worktree: &Checkout) -> Result<Work> {
    let (repo, target, layout) = (&project.repo, &task.target, source::layout(&ctx.caller.env)?);

    let unchecked = || {
        Code::NothingChecked
            .because(format!("nothing was checked: the desk shares no commit with {target}"))
            .hint("git branch --list")
    };
    let (commit, tip) = worktree.head()?.zip(repo.tip(target)?).ok_or_else(unchecked)?;
    let base = project.fork(task, &commit, &tip)?.ok_or_else(unchecked)?;
    let (sources, from_files) =
        source::in_force(repo, &project.root, &layout, source::at_commit(repo, &tip, &layout)?)?;
    let (policy, policy_from) = (
        source::load_for(&sources, &task.scope)?,
        source::describe(&target.to_string(), from_files),
    );
    policy.require_lanes(&task.scope.lanes)?;
    let changes = repo.changes_in(worktree, &base, &commit)?;
    let mut problems = Vec::new();
    if let Some(branch) =
        task.branch().filter(|branch| worktree.branch().ok().flatten().as_ref() != Some(branch))
    {
        problems.push(format!("the desk is not on its branch; run `git switch {branch}` there"));
    }
    if Located::from_dir(&worktree.path).ok().and_then(|located| located.checkout).as_ref()
        != Some(worktree)
    {
        problems.push(
            "the desk's .git file no longer leads to its worktree; run `lanelog repair`".to_owned(),
        );
    }
    Ok(Work {
        policy,
        policy_from,
        base,
        commit,
        dirty: !worktree.uncommitted()?.is_empty(),
        changes,
        problems,
    })
}

/// The quality runs of the task's last verdict, if that was on the same commit and policy.
fn recorded(ctx: &Context, task: &Task, work: &Work) -> Result<Option<Vec<QualityRun>>> {
    let fits = |last: &&Validation| {
        !last.dirty
            && !work.dirty
            && last.commit == work.commit
            && last.policy == work.policy.digest
    };
    task.work()
        .validation
        .as_ref()
        .filter(fits)
        .map(|last| Ok(ctx.home().load_json::<Findings>(last.findings)?.quality))
        .transpose()
}

fn evidence_folder(ctx: &Context, task: &Task) -> PathBuf {
    ctx.home().task(&task.id).join(quality::folder_name())
}

fn run_at_desk(
    ctx: &Context,
    project: &ProjectRepo,
    task: &Task,
    worktree: &Checkout,
    work: &Work,
    scratch: &Path,
) -> Result<Vec<QualityRun>> {
    let run = |evidence: &Path| {
        quality::run(ctx, (project, task), worktree, &work.policy.quality, evidence)
    };
    if ctx.caller.inside_job() {
        let evidence = scratch.join(quality::folder_name());
        let runs = run(&evidence);
        let _ = std::fs::remove_dir_all(&evidence);
        return runs;
    }
    let (evidence, before): (_, Vec<RepoPath>) =
        (evidence_folder(ctx, task), worktree.untracked()?);
    let runs = run(&evidence)?;
    // While a worker is writing there, a new file is as likely to be its own.
    if !ctx.state().custody.writers.contains_key(&worktree.path) {
        litter::sweep(ctx, worktree, &before, &evidence)?;
    }
    Ok(runs)
}

/// Judges, and records the verdict. If another task takes a lane in between, it judges again.
fn conclude(ctx: &mut Context, task: &Task, work: &Work, runs: &[QualityRun]) -> Result<Findings> {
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
        if ctx
            .record(|state, me| record_verdict(state, validation, &findings.lanes, me))
            .tolerate(Code::LaneHeld)?
            .is_some()
        {
            return Ok(findings);
        }
    }
}

/// As [`paths`], for whatever a name meant. Only an open task has a boundary.
pub fn paths_if_open(ctx: &Context, thing: &TaskOrJob) -> Result<Option<Findings>> {
    let TaskOrJob::Task(id) = thing else { return Ok(None) };
    ctx.state().board.tasks.get(id).map_or(Ok(None), |task| paths(ctx, task))
}
