//! Pushes a task's branch, and opens its pull request through `gh`. Doing it again only adds what is new.

use crate::commands::reviews;
use crate::error::{Code, Result};
use crate::events::{LaneName, Opinion, Text, Verdict};
use crate::platform::files;
use crate::platform::gh::{Gh, PullRequest};
use crate::platform::git::{Branch, Oid, Pushed};
use crate::policy::argv::quote;
use crate::policy::lanes::{Declaration, Findings, code};
use crate::projections::Task;
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, Progress};

/// Asks GitHub a question, so that a missing login is found before any usage is spent.
pub fn check_ready(ctx: &Context, project: &ProjectRepo, target: &Branch) -> Result<()> {
    connect(ctx, project)?.open_pull_request(target, target).map(drop)
}

pub fn connect(ctx: &Context, project: &ProjectRepo) -> Result<Gh> {
    project.repo.require_remote(&project.settings.land.remote)?;
    Gh::find(&ctx.caller.env, &project.root)
}

/// `commit` has passed its validation and its gate.
pub fn open(
    ctx: &mut Context,
    project: &ProjectRepo,
    task: &Task,
    commit: &Oid,
    findings: Option<&Findings>,
) -> Result<()> {
    let (gh, remote) = (connect(ctx, project)?, &project.settings.land.remote);
    let branch = task
        .branch()
        .filter(|it| **it != task.target)
        .ok_or_else(|| Code::NothingToLand.because(format!("{} has no branch", task.slug)))?;
    // Asked first, so that a missing login is found before anything is pushed.
    let existing = gh.open_pull_request(branch, &task.target)?;
    ctx.record(|state, me| {
        reviews::request_pr(state, &task.id, remote.clone(), commit.clone(), me)
    })?;
    warn_of_stowaways(ctx, project, task, commit)?;
    ctx.tell(Progress::Stage(format!("pushing {branch} to {remote}")));
    if let Pushed::Refused(why) = project.repo.push(&project.root, remote, commit, branch) {
        let hint = format!(
            "lanelog never forces; if {remote} has commits of its own there, bring them in: git pull {remote} {}",
            quote(&branch.to_string())
        );
        return Err(Code::Remote
            .because(format!("{remote} did not take {branch}: {why}"))
            .hint(hint));
    }
    let (body, lanes) = (ctx.home().task(&task.id).join("pull-request.md"), lanes(task, findings));
    files::make_private_dir(files::parent(&body))?;
    files::replace(&body, describe(project, task, commit, findings, &lanes)?.as_bytes())?;
    let url = match existing {
        Some(url) if task.work().pr.as_ref().is_some_and(|(_, told)| told == commit) => url,
        Some(url) => gh.comment(&url, &body).map(|()| url)?,
        None => {
            let labels: Vec<String> = lanes.iter().map(|lane| format!("lane: {lane}")).collect();
            // That fails if the label is there already, and else `create` says what is wrong.
            labels.iter().for_each(|label| drop(gh.create_label(label)));
            gh.create(&PullRequest {
                head: branch,
                base: &task.target,
                title: task.goal.as_str(),
                body: &body,
                labels: &labels,
            })?
        }
    };
    if lanes.len() > 1 {
        ctx.warn(
            "it has several `lane:` labels, and the pull request check accepts only one".to_owned(),
        );
    }
    ctx.record(|state, me| reviews::opened_pr(state, &task.id, Text::new(&url), commit.clone(), me))
}

fn warn_of_stowaways(
    ctx: &Context,
    project: &ProjectRepo,
    task: &Task,
    commit: &Oid,
) -> Result<()> {
    let (repo, remote, target) = (&project.repo, &project.settings.land.remote, &task.target);
    let base = repo.tip(target)?.map_or(Ok(None), |tip| repo.merge_base(commit, &tip))?;
    if let Some((base, theirs)) =
        base.zip(repo.resolve(&format!("refs/remotes/{remote}/{target}"))?)
        && !repo.contains(&theirs, &base)?
    {
        ctx.warn(format!("it starts from commits of your {target} that {remote} lacks; they are part of the pull request"));
    }
    Ok(())
}

fn lanes(task: &Task, findings: Option<&Findings>) -> Vec<LaneName> {
    let touched = || findings.iter().flat_map(|it| it.lanes.clone()).collect();
    if task.scope.lanes.is_empty() { touched() } else { task.scope.lanes.clone() }
}

fn describe(
    project: &ProjectRepo,
    task: &Task,
    commit: &Oid,
    findings: Option<&Findings>,
    lanes: &[LaneName],
) -> Result<String> {
    let (policy, tree) =
        (task.work().validation.as_ref().and_then(|it| it.policy), project.repo.tree_of(commit)?);
    let declared =
        findings.map(|findings| Declaration { findings, commit, policy, lanes }.markdown());
    let mut lines = vec![declared.unwrap_or_else(|| {
        format!("## Gate declaration\n\nAt {commit}. The repository has no lane policy.\n")
    })];
    let run = task
        .work()
        .gate
        .as_ref()
        .filter(|run| run.started.tree == tree && run.verdict() == Some(Verdict::Passed));
    lines.push(run.map_or("- [ ] No gate is set".to_owned(), |run| {
        format!("- [x] Gate {} passed", code(run.started.shown.as_str()))
    }));
    let review = task.work().review.as_ref().filter(|it| it.commit == *commit);
    lines.extend(review.map(|it| {
        if it.verdict == Some(Opinion::Pass) {
            "- [x] A model's review passed it"
        } else {
            "- [ ] A model's review did not pass it"
        }
        .to_owned()
    }));
    let tick = |it: &crate::events::Criterion| {
        if it.status == crate::events::Check::Pass { 'x' } else { ' ' }
    };
    lines.extend(task.baton.criteria.iter().map(|it| {
        format!("- [{}] Acceptance {}: {}", tick(it), it.id, code(it.criterion.as_str()))
    }));
    Ok(lines.join("\n") + "\n")
}
