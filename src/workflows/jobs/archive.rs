//! Moves the evidence of old jobs out of the way. Nothing is deleted, and their ids still resolve.

use std::fs;

use super::resume;
use crate::commands::repairs;
use crate::effects::job::Receipt;
use crate::error::{Code, Error, IoContext, Result};
use crate::events::EndState;
use crate::platform::clock::Timestamp;
use crate::platform::files;
use crate::projections::Job;
use crate::recovery;
use crate::runtime::Context;

/// So that a record stays well within its limit.
const AT_ONCE: usize = 1_000;

pub struct Archive {
    pub older_than_days: f64,
    pub include_unread: bool,
    pub apply: bool,
}

pub struct Archived {
    /// Each job that is not archived yet, and why it stays if it does.
    pub jobs: Vec<(Job, Option<&'static str>)>,
    /// Why `--apply` would be refused.
    pub blocked: Option<Error>,
}

pub fn archive(ctx: &mut Context, archive: &Archive) -> Result<Archived> {
    if archive.apply {
        recovery::all(ctx)?;
    }
    let blocked = ctx.state().board.jobs.keys().next().map(|job| {
        let error = Code::JobsUnfinished
            .because(format!("nothing is archived while a job is unfinished, as {job} is"));
        error.hint(format!("lanelog wait {job}"))
    });
    if let Some(error) = blocked.clone().filter(|_| archive.apply) {
        return Err(error);
    }
    let (history, mut jobs) = (ctx.history()?, Vec::new());
    for id in history.latest_jobs(None)?.iter().rev() {
        // One that was recorded and then not moved is moved now.
        let job = history.job(id)?.filter(|job| !job.archived || ctx.home().live_job(id).is_dir());
        jobs.extend(
            job.map(|job| (objection(ctx, &job, archive).filter(|_| !job.archived), job))
                .map(|(why, job)| (job, why)),
        );
    }
    let due: Vec<Job> = jobs
        .iter()
        .filter(|(_, why)| why.is_none() && archive.apply)
        .map(|(job, _)| job.clone())
        .collect();
    for batch in due.chunks(AT_ONCE) {
        ctx.record(|state, _| repairs::archive(state, batch))?;
        for job in batch {
            let (from, to) = (ctx.home().live_job(job.id()), ctx.home().archived_job(job.id()));
            files::make_private_dir(files::parent(&to))?;
            files::if_present(fs::rename(&from, to)).cannot("move", &from)?;
        }
    }
    Ok(Archived { jobs, blocked })
}

fn objection(ctx: &Context, job: &Job, archive: &Archive) -> Option<&'static str> {
    let Some(ending) = &job.ending else { return Some("it has not ended") };
    let days = Timestamp::now().since(ending.at).as_secs_f64() / 86_400.0;
    let objections = [
        (days <= archive.older_than_days, "it is not old enough"),
        (
            matches!(ending.facts.state, EndState::Lost | EndState::LimitHit)
                && job.continued_by.is_none()
                && resume::objection(ctx, job).is_none(),
            "it could still be continued",
        ),
        (
            job.queued.task.as_ref().is_some_and(|task| ctx.state().board.tasks.contains_key(task)),
            "its task is open",
        ),
        (!job.collected && !archive.include_unread, "its result is unread"),
        (Receipt::of(ctx, job).is_err(), "its receipt cannot be read"),
    ];
    objections.into_iter().find(|(holds, _)| *holds).map(|(_, why)| why)
}
