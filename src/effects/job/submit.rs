//! Queues a job: its folder, its supervisor, and then its record.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::request::{Commit, Request, accounts, path};
use crate::commands::{jobs, reviews};
use crate::effects::desk::{Provisions, deps};
use crate::effects::usage::dispatch::Dispatch;
use crate::engines::{Assignment, Dialect, ModelOptions};
use crate::error::{Code, IoContext, Result};
use crate::events::{
    Access, Deferral, Digest, EngineName, JobId, JobQueued, ProjectId, TaskId, Text,
};
use crate::limits;
use crate::platform::clock::Timestamp;
use crate::platform::git::{Branch, Checkout, Oid};
use crate::platform::{child, files, together};
use crate::policy::config::Preflight;
use crate::policy::gate::output;
use crate::policy::worker_env;
use crate::projections::Task;
use crate::runtime::home::to_json;
use crate::runtime::project::ProjectRepo;
use crate::runtime::{Context, JobFolder};

pub struct Submission<'a> {
    pub project: &'a ProjectId,
    pub task: Option<&'a Task>,
    pub worktree: &'a Checkout,
    pub name: Text,
    pub brief: &'a str,
    pub dispatch: &'a Dispatch,
    pub access: Access,
    pub tuning: &'a ModelOptions,
    /// The branch to commit the work to, and the commit's subject.
    pub commit: Option<(Branch, Text)>,
    /// The job that it carries on from.
    pub continues: Option<&'a JobId>,
    pub batons: Batons,
    /// The commit that the job reviews. It is recorded with the job, so that a crash cannot part them.
    pub reviews: Option<&'a Oid>,
}

/// The batons that list a job. Its ending wakes the `owner`.
#[derive(Clone, Debug, Default)]
pub struct Batons {
    pub baton: Option<TaskId>,
    pub owner: Option<TaskId>,
}

pub fn submit(ctx: &mut Context, submission: &Submission) -> Result<JobId> {
    let (job, folder) = new_folder(ctx, &submission.dispatch.engine)?;
    let queued = queue(ctx, submission, &job, &folder);
    if queued.is_err() {
        let _ = fs::remove_dir_all(folder.path());
    }
    queued.map(|()| job)
}

/// Making the folder is what makes the id unique.
fn new_folder(ctx: &Context, engine: &EngineName) -> Result<(JobId, JobFolder)> {
    loop {
        let job = JobId::random(Timestamp::now(), engine);
        let folder = ctx.home().job(&job);
        files::make_private_dir(files::parent(folder.path()))?;
        match fs::create_dir(folder.path()) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            made => return made.cannot("create", folder.path()).map(|()| (job, folder)),
        }
    }
}

fn queue(
    ctx: &mut Context,
    submission: &Submission,
    job: &JobId,
    folder: &JobFolder,
) -> Result<()> {
    let request = prepare(ctx, submission, folder)?;
    let (slots, request) = (request.launch(&submission.dispatch.engine)?.slots, to_json(&request));
    let keep = |path: PathBuf, text: &str| files::replace_durably(&path, text.as_bytes());
    let (brief, brief_text) = (folder.brief(), submission.brief);
    let kept =
        together::both(|| keep(brief.clone(), brief_text), || keep(folder.request(), &request));
    kept.0.and(kept.1)?;
    // It is held back until this function returns, and leaves at once if the job is not on record.
    let supervisor =
        child::detach(ctx.caller.lanelog(&["supervise", job.as_str()]), &folder.supervisor_log())?;
    let queued = JobQueued {
        job: job.clone(),
        project: submission.project.clone(),
        task: submission.task.map(|task| task.id.clone()),
        baton: submission.batons.baton.clone(),
        owner: submission.batons.owner.clone(),
        name: submission.name.clone(),
        engine: submission.dispatch.engine.clone(),
        route: submission.dispatch.reason.clone(),
        slots,
        kind: submission.dispatch.ask.kind,
        access: submission.access,
        worktree: submission.worktree.clone(),
        brief: Digest::of(submission.brief.as_bytes()),
        request: Digest::of(request.as_bytes()),
        supervisor: supervisor.process.clone(),
    };
    let deferral = submission
        .dispatch
        .until
        .map(|until| Deferral { until: Some(until), reason: queued.route.clone() });
    submission.dispatch.warning.iter().for_each(|warning| ctx.warn(warning.clone()));
    warn_of_keys(ctx, submission);
    ctx.record(|state, me| {
        let mut events = jobs::queue(state, queued, deferral, submission.continues, me)?;
        if let (Some(task), Some(commit)) = (submission.task, submission.reviews) {
            events.extend(reviews::request(state, &task.id, job.clone(), commit.clone(), me)?);
        }
        Ok(events)
    })
}

/// Once for a task. lanelog exports nothing from that file, but a worker's commands might.
fn warn_of_keys(ctx: &Context, submission: &Submission) {
    let (engine, file) = (&submission.dispatch.engine, submission.worktree.path.join(".env"));
    let is_news = submission.task.is_none_or(|task| task.jobs.is_empty());
    if is_news && Dialect::of(engine) != Dialect::Command && file.is_file() {
        for name in worker_env::billing_set_in(&files::tail(&file, limits::LOG_TAIL_BYTES)) {
            ctx.warn(format!(".env sets {name}; {engine} is not given it, but a command that loads that file is billed by use"));
        }
    }
}

fn prepare(ctx: &Context, submission: &Submission, folder: &JobFolder) -> Result<Request> {
    let Submission { worktree, access, tuning, dispatch, .. } = *submission;
    let kind = dispatch.ask.kind;
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let branch = match &submission.commit {
        Some((branch, _)) => Some(branch.clone()),
        None => worktree.branch()?,
    };
    let placeholders = [
        ("brief", text(&folder.brief())),
        ("repo", text(&ctx.project(submission.project)?.root)),
        ("worktree", text(&worktree.path)),
        ("branch", branch.map(|branch| branch.to_string()).unwrap_or_default()),
        ("slug", submission.task.map(|task| task.slug.to_string()).unwrap_or_default()),
    ];
    let given = submission
        .task
        .map_or_else(|| Ok(Provisions::default()), |task| Provisions::of(ctx, task))?;
    let is_worker = dispatch.order != [EngineName::spawn()];
    let mut launches = BTreeMap::new();
    for engine in &dispatch.engines {
        let tuning = if launches.is_empty() { tuning } else { &tuning.portable() };
        let assignment = Assignment {
            kind,
            access,
            worktree: &worktree.path,
            tuning,
            prompt: &folder.prompt(),
            placeholders: &placeholders,
        };
        let mut launch = engine.launch(&assignment, &ctx.config, &ctx.caller.env)?;
        launch.set.extend(
            given
                .variables
                .clone()
                .into_iter()
                .filter(|(name, _)| !is_worker || !worker_env::steers_engine(name)),
        );
        launches.insert(engine.name(), launch);
    }
    Ok(Request {
        ask: dispatch.ask.clone(),
        order: dispatch.order.clone(),
        watchdog: ctx.config.watchdog.clone(),
        accounts: accounts(&dispatch.order, &ctx.caller.env),
        path: path(&ctx.caller.env),
        variables: launches
            .values()
            .flat_map(|it| it.let_through.iter().flatten())
            .filter(|name| ctx.caller.env.get(name).is_some())
            .cloned()
            .collect(),
        launches,
        sandbox: ctx.config.sandbox.clone(),
        network: ctx.config.codex.network,
        lanelog: child::installed_program(),
        guard: ctx.config.guard.clone(),
        claudes_guard: ctx.config.guard_for_claude(),
        head: worktree.head()?,
        commit: submission.commit.clone().map(|(branch, subject)| Commit { branch, subject }),
        needs: if access == Access::Write && is_worker {
            check_ready(ctx, submission, &given)?
        } else {
            Vec::new()
        },
    })
}

/// Returns what to look for again when the job's turn comes.
fn check_ready(ctx: &Context, submission: &Submission, given: &Provisions) -> Result<Vec<PathBuf>> {
    let project = ProjectRepo::of_project(ctx, submission.project)?;
    if let Some(Err(error)) = submission.task.map(|task| deps::update(ctx, task)) {
        // A worker can mend a lockfile that the work has broken, but not the network.
        let has_worked = submission.task.is_some_and(|task| !task.jobs.is_empty());
        if error.code != Code::SetupFailed
            || !has_worked
            || output::could_not_fetch(&error.to_string())
        {
            return Err(error);
        }
    }
    deps::check(ctx, &project, &submission.worktree.path, given, true)?;
    Ok(if project.settings.wt.preflight == Preflight::Refuse {
        deps::needed(&project, given)
    } else {
        Vec::new()
    })
}
