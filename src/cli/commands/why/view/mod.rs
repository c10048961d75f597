//! The story of a task or job. `telling` puts each event into words.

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
    /// What its unfinished jobs wait for.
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
        let (task, job, goal, filter, jobs) = match thing {
            TaskOrJob::Task(id) => {
                let (task, filter) =
                    (ctx.task(id)?, Filter { task: Some(id.clone()), ..Filter::default() });
                let jobs = ctx.state().board.jobs_of(&task).cloned().collect();
                (Some(task.slug), None, task.goal, filter, jobs)
            }
            TaskOrJob::Job(id) => {
                let (job, filter) =
                    (ctx.job(id)?, Filter { job: Some(id.clone()), ..Filter::default() });
                (job.slug.clone(), Some(id.clone()), job.queued.name.clone(), filter, vec![job])
            }
        };
        let (history, mut steps) = (ctx.history()?, Vec::new());
        let mut teller = telling::Teller::new(ctx, &history);
        for logged in history.all(&filter)? {
            let step = |text| Step {
                seq: logged.seq,
                at: logged.at,
                r#type: logged.event.type_name(),
                text,
            };
            steps.extend(teller.tell(&logged)?.map(step));
        }
        let waits = |job: Job| {
            let status = Status::of(ctx, job);
            Some(format!("job {} is queued: {}", status.job.id(), status.waiting?))
        };
        Ok(Self { task, job, goal, steps, waiting: jobs.into_iter().filter_map(waits).collect() })
    }
}

impl Report for Timeline {
    fn page(&self) -> Page {
        let name = self.job.as_ref().map(JobId::as_str).or(self.task.as_ref().map(Slug::as_str));
        let (mut page, mut day) = (
            Page::from(styled(BOLD, name.unwrap_or_default()).plain(format!("  {}", self.goal))),
            None,
        );
        for Step { at, text, .. } in &self.steps {
            if day.replace(at.day()) != Some(at.day()) {
                page.gap();
                page.line(styled(DIM, format!("{}, UTC", at.day())));
            }
            page.wrapped(styled(DIM, format!("{}  ", at.time_of_day())), text);
        }
        if let Some(task) = self.task.as_ref().filter(|_| self.job.is_some()) {
            page.labelled(BUSY, "next", &format!("lanelog why {task}   # what became of its work"));
        }
        self.waiting.iter().for_each(|what| page.labelled(BUSY, "now", what));
        page
    }
}
