//! Queues a job: its folder, its supervisor, and then its record.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::commands::jobs;
use crate::engines::{Assignment, Engine, Launch, Tuning};
use crate::error::{IoContext, Result};
use crate::events::{Access, Digest, JobId, JobQueued, Kind, ProjectId, Text};
use crate::flows::desk::{Furnishings, deps};
use crate::flows::home::{read_json, to_json};
use crate::flows::project::Site;
use crate::flows::{Context, JobFolder};
use crate::platform::clock::Timestamp;
use crate::platform::git::{Branch, Checkout, Oid};
use crate::platform::{child, files};
use crate::policy::config::Preflight;
use crate::policy::worker_env;
use crate::projections::{Job, Task};

pub struct Submission<'a> {
    pub project: &'a ProjectId,
    pub task: Option<&'a Task>,
    pub worktree: &'a Checkout,
    pub name: Text,
    pub brief: &'a str,
    pub engine: &'a Engine,
    pub kind: Kind,
    pub access: Access,
    pub tuning: &'a Tuning,
    /// The branch to commit the work to, and the commit's subject.
    pub commit: Option<(Branch, Text)>,
}

/// All that the supervisor needs, so that a config edited later cannot change a queued job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub launch: Launch,
    /// Whether stdin is `prompt.md`, and not the bare brief.
    pub prompted: bool,
    /// The worktree's HEAD when the job was queued.
    pub head: Option<Oid>,
    pub commit: Option<Commit>,
    /// The dependency folders without which it must not start.
    pub needs: Vec<PathBuf>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Commit {
    pub branch: Branch,
    pub subject: Text,
}

impl Request {
    pub fn of(ctx: &Context, job: &Job) -> Result<Self> {
        let request: Self = read_json(&ctx.home().job(job.id()).request(), job.queued.request)?;
        Ok(Self { head: job.advanced_to.clone().or(request.head), ..request })
    }
}

pub fn submit(ctx: &mut Context, submission: &Submission) -> Result<JobId> {
    let (job, folder) = new_folder(ctx, submission.engine)?;
    let queued = queue(ctx, submission, &job, &folder);
    if queued.is_err() {
        let _ = fs::remove_dir_all(folder.path());
    }
    queued.map(|()| job)
}

/// Making the folder is what makes the id unique.
fn new_folder(ctx: &Context, engine: &Engine) -> Result<(JobId, JobFolder)> {
    loop {
        let job = JobId::random(Timestamp::now(), &engine.name());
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
    let (slots, request) = (request.launch.slots, to_json(&request));
    files::replace_durably(&folder.brief(), submission.brief.as_bytes())?;
    files::replace_durably(&folder.request(), request.as_bytes())?;
    // It is held back until this function returns, and leaves at once if the job is not on record.
    let supervisor =
        child::detach(ctx.caller.lanelog(&["supervise", job.as_str()]), &folder.supervisor_log())?;
    let queued = JobQueued {
        job: job.clone(),
        project: submission.project.clone(),
        task: submission.task.map(|task| task.id.clone()),
        name: submission.name.clone(),
        engine: submission.engine.name(),
        slots,
        kind: submission.kind,
        access: submission.access,
        worktree: submission.worktree.clone(),
        brief: Digest::of(submission.brief.as_bytes()),
        request: Digest::of(request.as_bytes()),
        supervisor: supervisor.process.clone(),
    };
    ctx.record(|state, me| jobs::queue(state, queued, me))
}

fn prepare(ctx: &Context, submission: &Submission, folder: &JobFolder) -> Result<Request> {
    let Submission { worktree, kind, access, tuning, engine, .. } = *submission;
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
    let assignment =
        Assignment { kind, access, worktree: &worktree.path, tuning, placeholders: &placeholders };
    let prompt = engine.prompt(&assignment, submission.brief);
    if let Some(prompt) = &prompt {
        files::replace(&folder.prompt(), prompt.as_bytes())?;
    }
    let given = submission
        .task
        .map_or_else(|| Ok(Furnishings::default()), |task| Furnishings::of(ctx, task))?;
    let mut launch = engine.launch(&assignment, &ctx.config, &ctx.caller.env)?;
    let is_worker = launch.let_through.is_some();
    let needs = if access == Access::Write && is_worker {
        check_ready(ctx, submission, &given)?
    } else {
        Vec::new()
    };
    launch.set.extend(
        given
            .variables
            .into_iter()
            .filter(|(name, _)| !is_worker || !worker_env::steers_engine(name)),
    );
    Ok(Request {
        launch,
        needs,
        prompted: prompt.is_some(),
        head: worktree.head()?,
        commit: submission.commit.clone().map(|(branch, subject)| Commit { branch, subject }),
    })
}

/// Returns what to look for again when the job's turn comes.
fn check_ready(
    ctx: &Context,
    submission: &Submission,
    given: &Furnishings,
) -> Result<Vec<PathBuf>> {
    let site = Site::of_project(ctx, submission.project)?;
    deps::check(ctx, &site, &submission.worktree.path, given, true)?;
    Ok(if site.settings.wt.preflight == Preflight::Refuse {
        deps::needed(&site, given)
    } else {
        Vec::new()
    })
}
