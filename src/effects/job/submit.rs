//! Queues a job: makes its folder, starts its supervisor, and then records it.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::other_work::OtherWork;
use super::request::{Commit, Request, accounts, path_digest};
use crate::commands::{jobs, reviews};
use crate::effects::desk::{Provisions, deps};
use crate::effects::usage::dispatch::Dispatch;
use crate::effects::usage::setup;
use crate::engines::{self, Assignment, Launch, ModelOptions};
use crate::error::{Code, IoContext, Result};
use crate::events::{
    Access, Deferral, Digest, EngineName, JobId, JobQueued, ProjectId, TaskId, TaskOpened, Text,
};
use crate::limits;
use crate::platform::clock::Timestamp;
use crate::platform::git::{Branch, Checkout, Oid};
use crate::platform::secrets;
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
    pub model_options: &'a ModelOptions,
    /// The branch to commit the work to, and the commit's subject.
    pub commit: Option<(Branch, Text)>,
    pub sequence: Sequence<'a>,
    pub batons: Batons,
    /// The commit that the job reviews. It is recorded with the job, so that a crash cannot part them.
    pub reviews: Option<&'a Oid>,
    /// The work in other projects that the job may read.
    pub other_work: &'a [OtherWork],
}

/// How a job follows on from earlier ones.
#[derive(Clone, Copy)]
pub enum Sequence<'a> {
    Alone,
    /// The job carries on from this one.
    After(&'a JobId),
    /// The job goes on in the conversation of the task's worker if it can, and is then told only this.
    FollowUp(&'a str),
    /// The job opens that conversation on the terminal of this process, which must then supervise it.
    Attached,
    /// The job drafts a plan. This task is opened with it, so that it can ask questions.
    Draft(&'a TaskOpened),
}

/// The batons that list a job. The job's ending wakes the `owner`.
#[derive(Clone, Debug, Default)]
pub struct Batons {
    pub baton: Option<TaskId>,
    pub owner: Option<TaskId>,
}

pub fn submit(ctx: &mut Context, submission: &Submission) -> Result<JobId> {
    let (job, folder) = new_folder(ctx, &submission.dispatch.engine)?;
    if let Err(error) = queue(ctx, submission, &job, &folder) {
        let _ = fs::remove_dir_all(folder.path());
        return Err(error);
    }
    Ok(job)
}

/// Picks an id for a job, and makes its folder. The id is unique because the folder is new.
fn new_folder(ctx: &Context, engine: &EngineName) -> Result<(JobId, JobFolder)> {
    loop {
        let job = JobId::random(Timestamp::now(), engine);
        let folder = ctx.home().job(&job);
        files::make_private_dir(files::parent(folder.path()))?;
        match fs::create_dir(folder.path()) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error).cannot("create", folder.path()),
            Ok(()) => return Ok((job, folder)),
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
    let slots = request.launch(&submission.dispatch.engine)?.slots;
    let request = to_json(&request);
    let brief = secrets::mask(submission.brief);
    let (wrote_brief, wrote_request) = together::both(
        || files::replace_durably(&folder.brief(), brief.as_bytes()),
        || files::replace_durably(&folder.request(), request.as_bytes()),
    );
    wrote_brief?;
    wrote_request?;
    // The supervisor is held back until this function returns, and leaves if the job is not on record.
    let supervise = ctx.caller.lanelog(&["supervise", job.as_str()]);
    let supervisor = match submission.sequence {
        Sequence::Attached => None,
        _ => Some(child::detach(supervise, &folder.supervisor_log())?),
    };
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
        brief: Digest::of(brief.as_bytes()),
        request: Digest::of(request.as_bytes()),
        supervisor: supervisor.as_ref().map_or(&ctx.me, |detached| &detached.process).clone(),
        budget: submission.dispatch.ask.own_budget(),
    };
    let deferral = submission
        .dispatch
        .until
        .map(|until| Deferral { until: Some(until), reason: queued.route.clone() });
    if let Some(warning) = &submission.dispatch.warning {
        ctx.warn(warning.clone());
    }
    warn_of_keys(ctx, submission);
    let continues =
        if let Sequence::After(earlier) = submission.sequence { Some(earlier) } else { None };
    ctx.record(|state, me| {
        if let Sequence::Draft(opened) = submission.sequence {
            return jobs::queue_draft(state, opened.clone(), queued, deferral, me);
        }
        let mut events = jobs::queue(state, queued, deferral, continues, me)?;
        if let (Some(task), Some(commit)) = (submission.task, submission.reviews) {
            events.extend(reviews::request(state, &task.id, job.clone(), commit.clone(), me)?);
        }
        Ok(events)
    })
}

/// Warns, for the first job of a task, if the worktree's `.env` holds an API key. lanelog exports
/// nothing from that file, but a worker's commands might.
fn warn_of_keys(ctx: &Context, submission: &Submission) {
    let engine = &submission.dispatch.engine;
    let file = submission.worktree.path.join(".env");
    let is_first_job = submission.task.is_none_or(|task| task.jobs.is_empty());
    if !is_first_job || engines::named(engine, &ctx.config).meter().is_none() || !file.is_file() {
        return;
    }
    let text = files::tail(&file, limits::LOG_TAIL_BYTES);
    for name in engines::billing_variables() {
        if worker_env::is_set_in(&text, name) {
            ctx.warn(format!(".env sets {name}; {engine} is not given it, but a command that loads that file is billed by use"));
        }
    }
}

fn prepare(ctx: &Context, submission: &Submission, folder: &JobFolder) -> Result<Request> {
    let dispatch = submission.dispatch;
    let env = &ctx.caller.env;
    let provisions = match submission.task {
        Some(task) => Provisions::of(ctx, task)?,
        None => Provisions::default(),
    };
    let launches = match &dispatch.user_command {
        Some(line) => {
            let mut launch = Launch::of_user_command(line);
            launch.set.extend(provisions.variables.clone());
            BTreeMap::from([(dispatch.engine.clone(), launch)])
        }
        None => plan_launches(ctx, submission, folder, &provisions)?,
    };
    let let_through = launches.values().flat_map(|launch| launch.let_through.iter().flatten());
    let variables = let_through.filter(|name| env.get(name).is_some()).cloned().collect();
    let head = submission.worktree.head()?;
    let needs = if submission.access == Access::Write && dispatch.user_command.is_none() {
        check_ready(ctx, submission, &provisions)?
    } else {
        Vec::new()
    };
    Ok(Request {
        ask: dispatch.ask.clone(),
        order: dispatch.order.clone(),
        launches,
        head,
        commit: submission.commit.clone().map(|(branch, subject)| Commit { branch, subject }),
        needs,
        other_work: submission.other_work.to_vec(),
        sandbox: ctx.config.sandbox.clone(),
        lanelog: child::installed_program(),
        guard: ctx.config.guard.clone(),
        watchdog: ctx.config.watchdog.clone(),
        follow_up: match submission.sequence {
            Sequence::FollowUp(text) => Some(secrets::mask(text)),
            _ => None,
        },
        is_attached: matches!(submission.sequence, Sequence::Attached),
        accounts: accounts(ctx, &dispatch.order),
        path: path_digest(env),
        variables,
    })
}

/// Has each engine that the job may run on work out how it would run it.
fn plan_launches(
    ctx: &Context,
    submission: &Submission,
    folder: &JobFolder,
    provisions: &Provisions,
) -> Result<BTreeMap<EngineName, Launch>> {
    let Submission { worktree, dispatch, .. } = *submission;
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
    let prefixes = engines::variable_prefixes();
    let mut desk_variables = provisions.variables.clone();
    desk_variables.retain(|name, _| !worker_env::steers_engine(name, &prefixes));
    let for_other_engines = submission.model_options.portable();

    let mut launches = BTreeMap::new();
    for name in &dispatch.order {
        let assignment = Assignment {
            kind: dispatch.ask.kind,
            access: submission.access,
            worktree: &worktree.path,
            options: if ctx.config.vendor_of(name) == ctx.config.vendor_of(&dispatch.engine) {
                submission.model_options
            } else {
                &for_other_engines
            },
            prompt_file: &folder.prompt(),
            placeholders: &placeholders,
        };
        let engine = engines::named(name, &ctx.config);
        let mut launch = engine.plan(&assignment, &setup(ctx, name))?;
        let mut of_desk = desk_variables.clone();
        of_desk.retain(|name, _| !engine.variables().other_billing.contains(&name.as_str()));
        launch.set.extend(of_desk);
        launches.insert(name.clone(), launch);
    }
    Ok(launches)
}

/// Checks that the worktree has its dependencies. Returns the folders to look for again when the job's
/// turn comes.
fn check_ready(
    ctx: &Context,
    submission: &Submission,
    provisions: &Provisions,
) -> Result<Vec<PathBuf>> {
    let project = ProjectRepo::of_project(ctx, submission.project)?;
    if let Some(task) = submission.task
        && let Err(error) = deps::update(ctx, task)
    {
        // A worker can mend a lockfile that the work has broken, but not the network.
        let worker_can_mend = error.code == Code::SetupFailed
            && !task.jobs.is_empty()
            && !output::could_not_fetch(&error.to_string());
        if !worker_can_mend {
            return Err(error);
        }
    }
    deps::check(ctx, &project, &submission.worktree.path, provisions, true)?;
    Ok(if project.settings.wt.preflight == Preflight::Refuse {
        deps::needed(&project, provisions)
    } else {
        Vec::new()
    })
}
