//! The timeline of a task or job. `telling` puts each event into words, with help from `jobs`.

mod jobs;
mod telling;

use serde::Serialize;

use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BOLD, BUSY, DIM, Page, styled};
use crate::effects::job::Status;
use crate::error::Result;
use crate::events::{JobId, Slug, Text};
use crate::platform::clock::Timestamp;
use crate::projections::Job;
use crate::projections::history::Filter;
use crate::runtime::Context;
use crate::runtime::resolve::TaskOrJob;

#[derive(Serialize)]
pub struct Timeline {
    task: Option<Slug>,
    job: Option<JobId>,
    goal: Text,
    steps: Vec<Step>,
    /// What the unfinished jobs are waiting for.
    waiting: Vec<String>,
}

#[derive(Serialize)]
struct Step {
    seq: u64,
    at: Timestamp,
    r#type: String,
    text: String,
}

impl Timeline {
    pub fn new(ctx: &Context, thing: &TaskOrJob) -> Result<Self> {
        match thing {
            TaskOrJob::Task(id) => {
                let task = ctx.task(id)?;
                let jobs = ctx.state().board.jobs_of(&task);
                Ok(Self {
                    steps: steps(ctx, &Filter { task: Some(id.clone()), ..Filter::default() })?,
                    waiting: jobs.filter_map(|job| wait_of(ctx, job)).collect(),
                    task: Some(task.slug),
                    job: None,
                    goal: task.goal,
                })
            }
            TaskOrJob::Job(id) => {
                let job = ctx.job(id)?;
                Ok(Self {
                    steps: steps(ctx, &Filter { job: Some(id.clone()), ..Filter::default() })?,
                    waiting: Vec::from_iter(wait_of(ctx, &job)),
                    task: job.slug,
                    job: Some(id.clone()),
                    goal: job.queued.name,
                })
            }
        }
    }
}

fn steps(ctx: &Context, filter: &Filter) -> Result<Vec<Step>> {
    let history = ctx.history()?;
    let mut teller = telling::Teller::new(ctx, &history);
    let mut steps = Vec::new();
    for logged in history.all(filter)? {
        if let Some(text) = teller.tell(&logged)? {
            steps.push(Step {
                seq: logged.seq,
                at: logged.at,
                r#type: logged.event.type_name(),
                text,
            });
        }
    }
    Ok(steps)
}

/// Says what a job is waiting for, if it is queued.
fn wait_of(ctx: &Context, job: &Job) -> Option<String> {
    let waiting = Status::of(ctx, job.clone()).waiting?;
    Some(format!("job {} is queued: {waiting}", job.id()))
}

/// Ends a sentence, with the detail as its reason if there is one.
fn because(what: String, detail: Option<&Text>) -> String {
    match detail {
        Some(detail) => {
            format!("{what}: {}.", Text::line(detail.as_str().trim_end_matches('.'), 300))
        }
        None => what + ".",
    }
}

impl Report for Timeline {
    fn page(&self) -> Page {
        let name = self.job.as_ref().map(JobId::as_str).or(self.task.as_ref().map(Slug::as_str));
        let mut page =
            Page::from(styled(BOLD, name.unwrap_or_default()).plain(format!("  {}", self.goal)));
        let mut day = None;
        for Step { at, text, .. } in &self.steps {
            if day != Some(at.day()) {
                day = Some(at.day());
                page.gap();
                page.line(styled(DIM, format!("{}, UTC", at.day())));
            }
            page.wrapped(styled(DIM, format!("{}  ", at.time_of_day())), text);
        }
        if self.job.is_some()
            && let Some(task) = &self.task
        {
            page.labelled(BUSY, "next", &format!("lanelog why {task}   # what became of its work"));
        }
        for what in &self.waiting {
            page.labelled(BUSY, "now", what);
        }
        page
    }
}
