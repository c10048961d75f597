//! The repositories that a plan's tasks are in. Each task goes by the settings, lanes and target of its own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::effects::desk::place::DeskContext;
use crate::error::{Code, Result};
use crate::events::{ProjectId, Scope};
use crate::platform::git::{Branch, Located, Repo};
use crate::policy::plan::{Plan, Planned};
use crate::projections::Task;
use crate::runtime::Context;
use crate::runtime::project::{self, ProjectRepo};

pub(super) struct PlanRepo {
    pub located: Located,
    pub project: ProjectRepo,
    pub target: Branch,
    /// How many desks the project's port ranges and `defaults.max_agents` allow.
    pub max_desks: usize,
}

impl PlanRepo {
    fn new(ctx: &Context, project: ProjectRepo, target: Option<&Branch>) -> Result<Self> {
        let DeskContext { policy, target, .. } =
            DeskContext::survey(ctx, &project, target, &Scope::default())?;
        let max_desks = policy.desks.max_desks().unwrap_or(usize::MAX);
        Ok(Self { located: Located::from_dir(&project.root)?, project, target, max_desks })
    }
}

pub(super) struct Repos {
    own: PlanRepo,
    others: BTreeMap<PathBuf, PlanRepo>,
}

impl Repos {
    pub fn open(ctx: &Context, plan_task: &Task, plan: &Plan) -> Result<Self> {
        let own =
            PlanRepo::new(ctx, ProjectRepo::of_task(ctx, plan_task)?, Some(&plan_task.target))?;
        let mut others = BTreeMap::new();
        for root in plan.tasks.iter().filter_map(|task| task.repo.as_ref()) {
            if !others.contains_key(root) {
                others.insert(root.clone(), PlanRepo::new(ctx, open(ctx, root)?.1, None)?);
            }
        }
        Ok(Self { own, others })
    }

    pub fn of(&self, task: &Planned) -> &PlanRepo {
        task.repo.as_ref().and_then(|root| self.others.get(root)).unwrap_or(&self.own)
    }
}

/// Opens the repository that a task's `repo` names.
pub(super) fn open(ctx: &Context, folder: &Path) -> Result<(Located, ProjectRepo)> {
    let hint = "give the path of a repository's top folder, from the plan's folder";
    if !folder.join(".git").exists() && !folder.join("HEAD").is_file() {
        let why = format!("there is no git repository at {}", folder.display());
        return Err(Code::NoRepository.because(why).hint(hint));
    }
    let located = Located::from_dir(folder)?;
    let project = ProjectRepo::of_folder(ctx, &located)?;
    Ok((located, project))
}

/// Returns the project of a task of the plan, if the ledger knows it.
pub(super) fn project_of(ctx: &Context, plan_task: &Task, task: &Planned) -> Option<ProjectId> {
    let Some(root) = &task.repo else { return Some(plan_task.project.clone()) };
    let mut projects = ctx.state().board.projects.values();
    let git_dir = projects.find(|project| project.root == *root)?.git_dir.clone();
    project::known(ctx, &Repo { git_dir })
}
