//! What finished attempts took: tokens, time, and a share of each window.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::error::Result;
use crate::events::{EngineName, Event, JobId, LaneName, ProjectId, TaskId, Tokens};
use crate::platform::clock::Timestamp;
use crate::policy::usage::share::{self, Span};
use crate::projections::history::{Filter, Logged};
use crate::runtime::Context;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum By {
    Task,
    Engine,
    Lane,
    Day,
}

#[derive(Clone, Debug, Default)]
pub struct Total {
    pub jobs: BTreeSet<JobId>,
    pub attempts: usize,
    pub tokens: Tokens,
    pub time: Duration,
    /// Estimated points of each engine's windows.
    pub windows: BTreeMap<(EngineName, String), f64>,
    /// How many attempts reported no tokens, and how many no readings.
    pub uncounted: usize,
    pub unmeasured: usize,
}

struct Attempt {
    span: Span,
    job: JobId,
    task: Option<(TaskId, String)>,
    tokens: Option<Tokens>,
}

impl Total {
    fn add(&mut self, attempt: &Attempt, share: Option<&BTreeMap<String, f64>>) {
        self.jobs.insert(attempt.job.clone());
        self.attempts += 1;
        self.tokens = self.tokens.plus(attempt.tokens.unwrap_or_default());
        self.time += attempt.span.end.since(attempt.span.start);
        self.uncounted += usize::from(attempt.tokens.is_none());
        self.unmeasured += usize::from(share.is_none());
        for (window, points) in share.into_iter().flatten() {
            *self.windows.entry((attempt.span.engine.clone(), window.clone())).or_default() +=
                points;
        }
    }
}

/// Each group's total, and the total of all. An attempt counts where it ended.
pub fn report(
    ctx: &Context,
    since: Option<Timestamp>,
    by: By,
) -> Result<(BTreeMap<String, Total>, Total)> {
    let (gathered, shares) = gather(ctx, None, since)?;
    let (mut groups, mut all) = (BTreeMap::<String, Total>::new(), Total::default());
    for (attempt, share) in gathered.attempts.iter().zip(&shares) {
        groups.entry(gathered.group(ctx, attempt, by)).or_default().add(attempt, share.as_ref());
        all.add(attempt, share.as_ref());
    }
    Ok((groups, all))
}

/// The total of some tasks, none of which is older than `since`.
pub fn of_tasks(ctx: &Context, tasks: &BTreeSet<&TaskId>, since: Timestamp) -> Result<Total> {
    let ((gathered, shares), mut total) = (gather(ctx, Some(since), None)?, Total::default());
    let is_meant = |it: &Attempt| it.task.as_ref().is_some_and(|(task, _)| tasks.contains(task));
    for (attempt, share) in gathered.attempts.iter().zip(&shares).filter(|(it, _)| is_meant(it)) {
        total.add(attempt, share.as_ref());
    }
    Ok(total)
}

type Shares = Vec<Option<BTreeMap<String, f64>>>;

/// The attempts that started and ended since these times, and each one's share of the windows.
fn gather(
    ctx: &Context,
    started: Option<Timestamp>,
    ended: Option<Timestamp>,
) -> Result<(Gathered, Shares)> {
    let (mut gathered, types) = (Gathered::default(), ["task.opened", "lane.claimed", "attempt"]);
    ctx.history()?.events(
        &Filter { since: started, ..Filter::of_types(&types) },
        &mut |logged| {
            gathered.take(&logged, ended);
            Ok(())
        },
    )?;
    gathered.attempts.sort_by_key(|attempt| attempt.span.start);
    let shares = share::shares(&Vec::from_iter(gathered.attempts.iter().map(|it| &it.span)));
    Ok((gathered, shares))
}

#[derive(Default)]
struct Gathered {
    projects: BTreeMap<TaskId, ProjectId>,
    lanes: BTreeMap<TaskId, BTreeSet<LaneName>>,
    running: BTreeMap<JobId, Span>,
    attempts: Vec<Attempt>,
}

impl Gathered {
    fn take(&mut self, logged: &Logged, since: Option<Timestamp>) {
        match logged.event.known() {
            Some(Event::TaskOpened(opened)) => {
                drop(self.projects.insert(opened.task.clone(), opened.project.clone()))
            }
            Some(Event::LaneClaimed { task, lane }) => {
                self.lanes.entry(task.clone()).or_default().extend([lane.clone()]);
            }
            Some(Event::AttemptStarted { job, engine, basis, .. })
                if engine.as_str() != EngineName::SPAWN =>
            {
                let span = Span {
                    engine: engine.clone(),
                    start: logged.at,
                    end: logged.at,
                    before: basis.reading.clone(),
                    after: None,
                };
                self.running.insert(job.clone(), span);
            }
            Some(Event::AttemptEnded(ended)) => {
                let span = self
                    .running
                    .remove(&ended.job)
                    .filter(|_| since.is_none_or(|since| ended.ended_at >= since));
                let task = logged.task.clone().zip(logged.slug.as_ref().map(ToString::to_string));
                self.attempts.extend(span.map(|span| Attempt {
                    span: Span { end: ended.ended_at, after: ended.reading.clone(), ..span },
                    job: ended.job.clone(),
                    task,
                    tokens: ended.tokens,
                }));
            }
            _ => {}
        }
    }

    fn group(&self, ctx: &Context, attempt: &Attempt, by: By) -> String {
        let projects = &ctx.state().board.projects;
        let in_project = |task: &TaskId, name: String| match self
            .projects
            .get(task)
            .and_then(|id| projects.get(id))
        {
            Some(project) if projects.len() > 1 => format!("{}/{name}", project.name()),
            _ => name,
        };
        let named = match (by, &attempt.task) {
            (By::Engine, _) => Some(attempt.span.engine.to_string()),
            (By::Day, _) => Some(attempt.span.end.day()),
            (By::Task, Some((task, slug))) => Some(in_project(task, slug.clone())),
            (By::Lane, Some((task, _))) => self.lanes.get(task).map(|lanes| {
                in_project(task, lanes.iter().map(LaneName::as_str).collect::<Vec<_>>().join("+"))
            }),
            (By::Task | By::Lane, None) => None,
        };
        named.unwrap_or_else(|| "(none)".to_owned())
    }
}
