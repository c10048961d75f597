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

/// This many jobs are archived in one record, which keeps the record well within its size limit.
const AT_ONCE: usize = 1_000;

pub struct Archive {
    pub older_than_days: f64,
    pub include_unread: bool,
    pub apply: bool,
}

pub struct Archived {
    /// Each job that is not archived yet, and the reason why it stays, if it does.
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
    if archive.apply
        && let Some(error) = blocked
    {
        return Err(error);
    }
    let history = ctx.history()?;
    let mut jobs = Vec::new();
    for id in history.latest_jobs(None)?.iter().rev() {
        let Some(job) = history.job(id)? else { continue };
        if !job.archived {
            let reason = reason_to_keep(ctx, &job, archive);
            jobs.push((job, reason));
        } else if ctx.home().live_job(id).is_dir() {
            // An earlier run recorded this job as archived, and ended before it moved the folder.
            jobs.push((job, None));
        }
    }
    if archive.apply {
        let due = jobs.iter().filter(|(_, reason)| reason.is_none());
        let due: Vec<Job> = due.map(|(job, _)| job.clone()).collect();
        for batch in due.chunks(AT_ONCE) {
            move_away(ctx, batch)?;
        }
    }
    Ok(Archived { jobs, blocked })
}

fn move_away(ctx: &mut Context, jobs: &[Job]) -> Result<()> {
    ctx.record(|state, _| repairs::archive(state, jobs))?;
    for job in jobs {
        let from = ctx.home().live_job(job.id());
        let to = ctx.home().archived_job(job.id());
        files::make_private_dir(files::parent(&to))?;
        files::if_present(fs::rename(&from, to)).cannot("move", &from)?;
    }
    Ok(())
}

fn reason_to_keep(ctx: &Context, job: &Job, archive: &Archive) -> Option<&'static str> {
    let Some(ending) = &job.ending else { return Some("it has not ended") };
    let days = Timestamp::now().since(ending.at).as_secs_f64() / 86_400.0;
    let was_cut_off = matches!(ending.facts.state, EndState::Lost | EndState::LimitHit);
    let open_tasks = &ctx.state().board.tasks;
    if days <= archive.older_than_days {
        Some("it is not old enough")
    } else if was_cut_off
        && job.continued_by.is_none()
        && resume::why_not_resumable(ctx, job).is_none()
    {
        Some("it could still be continued")
    } else if job.queued.task.as_ref().is_some_and(|task| open_tasks.contains_key(task)) {
        Some("its task is open")
    } else if !job.collected && !archive.include_unread {
        Some("its result is unread")
    } else if Receipt::of(ctx, job).is_err() {
        Some("its receipt cannot be read")
    } else {
        None
    }
}
