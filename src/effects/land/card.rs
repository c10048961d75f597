//! The land card: what a person needs on one screen to decide whether a branch should land.

use super::branch::{linked_place, missing};
use crate::effects::contents::{self, LeftOut};
use crate::error::{Code, Result};
use crate::events::Purpose;
use crate::platform::git::{
    Branch, Checkout, Commit, FileChange, Located, Oid, Patch, Repo, RepoPath,
};
use crate::policy::gate::test_names;
use crate::projections::{GateRun, Task};
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, resolve};

#[derive(Clone, Debug)]
pub struct Card {
    pub task: Option<Task>,
    pub branch: Branch,
    pub target: Branch,
    pub worktree: Option<Checkout>,
    pub commit: Oid,
    pub commits: Vec<Commit>,
    /// How many commits the target has that the branch lacks.
    pub behind: usize,
    pub files: Vec<FileChange>,
    pub uncommitted: Vec<RepoPath>,
    /// Those of them that no job would commit.
    pub left_out: Vec<LeftOut>,
    /// Files and folders of the worktree that git ignores. They do not land, and the gate does not see them.
    pub ignored: Vec<RepoPath>,
    pub deleted_tests: Vec<String>,
    pub gate: GateStatus,
}

#[derive(Clone, Debug)]
pub enum GateStatus {
    NoGate,
    /// There is a gate, and it has not judged this tree.
    NotRun,
    Ran(Box<GateRun>),
}

impl Card {
    /// For a task, or else a branch of the current repository, or else the current branch.
    pub fn named(ctx: &Context, name: Option<&str>, target: Option<Branch>) -> Result<Self> {
        let unknown = match name.map(|name| resolve::open_task(ctx, name)) {
            Some(Ok(task)) => return Self::of_task(ctx, task, target),
            Some(Err(error)) if error.code != Code::NotFound => return Err(error),
            other => other.and_then(Result::err),
        };
        let located = ctx.located()?;
        let project = ProjectRepo::of_folder(ctx, &located)?;
        let branch = match (unknown, &located.checkout) {
            (Some(unknown), _) => project
                .repo
                .branches()?
                .local
                .into_keys()
                .find(|branch| Some(&*branch.to_string()) == name)
                .ok_or(unknown)?,
            (None, Some(checkout)) => checkout.require_branch()?,
            (None, None) => {
                return Err(Code::Usage
                    .because("there is no branch here")
                    .hint("lanelog land card BRANCH"));
            }
        };
        let tasks = ctx.state().board.tasks.values();
        let mut tasks = tasks.filter(|task| {
            ctx.project(&task.project)
                .is_ok_and(|project_id| project_id.git_dir == project.repo.git_dir)
        });
        if let Some(task) = tasks.find(|task| task.branch() == Some(&branch)) {
            return Self::of_task(ctx, task.clone(), target);
        }
        let worktree = project
            .repo
            .holder_of(&branch, &project.root)?
            .and_then(|path| Located::from_dir(&path).ok()?.checkout);
        Self::gather(
            &project,
            None,
            branch,
            target.map_or_else(|| project.target(ctx), Ok)?,
            worktree,
        )
    }

    pub fn of_task(ctx: &Context, task: Task, target: Option<Branch>) -> Result<Self> {
        let none = || {
            Code::NothingToLand
                .because(format!("{} has no branch yet", task.slug))
                .hint(format!("lanelog status {}", task.slug))
        };
        let place = linked_place(ctx, &task).filter(Checkout::exists);
        let placed = place.as_ref().map_or(Ok(None), Checkout::branch)?;
        let (branch, target) = (
            task.branch().cloned().or(placed).ok_or_else(none)?,
            target.unwrap_or_else(|| task.target.clone()),
        );
        let worktree = task.checkout().filter(Checkout::exists).or(place);
        Self::gather(
            &ProjectRepo::of_project(ctx, &task.project)?,
            Some(task),
            branch,
            target,
            worktree,
        )
    }

    fn gather(
        project: &ProjectRepo,
        task: Option<Task>,
        branch: Branch,
        target: Branch,
        worktree: Option<Checkout>,
    ) -> Result<Self> {
        let repo = &project.repo;
        let tip = |branch: &Branch| repo.tip(branch)?.ok_or_else(|| missing(branch));
        let (commit, target_tip) = (tip(&branch)?, tip(&target)?);
        let stacked = task.as_ref().filter(|task| task.work().stack.is_some());
        let base = match stacked {
            Some(task) => project.fork(task, &commit, &target_tip)?,
            None => repo.merge_base(&commit, &target_tip)?,
        };
        let base = base.unwrap_or_else(|| target_tip.clone());
        let tree = repo.tree_of(&commit)?;
        let run = task
            .as_ref()
            .and_then(|task| task.work().gate.clone())
            .filter(|run| run.started.tree == tree && run.started.purpose == Purpose::Gate);
        let gated = project.settings.land.gate.is_some()
            || task.as_ref().is_some_and(|task| task.own_gate.is_some());
        Ok(Self {
            commits: repo.commits(stacked.map_or(&target_tip, |_| &base), &commit)?,
            behind: repo.commits(&commit, &target_tip)?.len(),
            files: Patch::between(repo, &base, &commit).files()?,
            left_out: worktree.as_ref().map_or(Ok(Vec::new()), contents::left_out)?,
            deleted_tests: deleted_tests(repo, &base, &commit)?,
            ignored: worktree.as_ref().map_or(Ok(Vec::new()), outermost_ignored)?,
            uncommitted: worktree.as_ref().map_or(Ok(Vec::new()), Checkout::uncommitted)?,
            gate: run.map_or(if gated { GateStatus::NotRun } else { GateStatus::NoGate }, |run| {
                GateStatus::Ran(Box::new(run))
            }),
            task,
            branch,
            target,
            worktree,
            commit,
        })
    }
}

/// The test files and the single tests that `base` has and `commit` does not.
pub fn deleted_tests(repo: &Repo, base: &Oid, commit: &Oid) -> Result<Vec<String>> {
    let changes = repo.changes(base, commit)?;
    let mut changed: Vec<String> = changes.iter().map(|change| change.path.to_string()).collect();
    changed.retain(|path| test_names::is_test_file(path) || test_names::is_worth_reading(path));
    if changed.is_empty() {
        return Ok(Vec::new());
    }
    changed.sort();
    let is_wanted = |path: &str| {
        test_names::is_worth_reading(path)
            && changed.binary_search_by(|it| it.as_str().cmp(path)).is_ok()
    };
    Ok(test_names::deleted(
        &changed,
        &repo.files_of(base, is_wanted)?,
        &repo.files_of(commit, is_wanted)?,
    ))
}

/// Git lists a folder that ignores itself together with all that is in it.
fn outermost_ignored(worktree: &Checkout) -> Result<Vec<RepoPath>> {
    let mut paths = worktree.ignored()?;
    paths.dedup_by(|path, before| path.is_in(before));
    Ok(paths)
}
