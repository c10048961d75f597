//! From a line or a commit back to its task, its jobs and its landing.
//!
//! The ledger's ranges say which landing brought a commit, whatever its message claims. Its trailers,
//! which survive a rebase, then say which of that task's jobs made it.

use std::collections::BTreeMap;
use std::path::Path;

use super::proof::{self, Proven};
use crate::error::{Code, Result};
use crate::events::{Delivery, Event, ProjectId};
use crate::platform::git::{self, Located, Oid, Repo};
use crate::projections::history::{Filter, History};
use crate::projections::{Job, Task};
use crate::runtime::{Context, project};

const TRAILER: &str = "Lanelog-Job: ";

pub struct Origin {
    /// None for lines that are not committed.
    pub commit: Option<Oid>,
    pub subject: String,
    /// How many lines of the file it accounts for.
    pub lines: Option<u64>,
    pub task: Option<Task>,
    pub jobs: Vec<Job>,
    pub landed: Option<Proven>,
    /// Whether it is this very commit that landed, and not a rebased or squashed one.
    pub is_exact: bool,
}

/// `what` is `PATH`, `PATH:LINE` or a commit. A file wins over a commit of the same name.
pub fn blame(ctx: &Context, what: &str) -> Result<Vec<Origin>> {
    let cwd = &ctx.caller.cwd;
    let located = Located::from_dir(cwd)?;
    let with_line =
        what.rsplit_once(':').and_then(|(path, line)| Some((path, Some(line.parse().ok()?))));
    let commits = match [(what, None)]
        .into_iter()
        .chain(with_line)
        .find(|(path, _)| cwd.join(path).symlink_metadata().is_ok_and(|it| !it.is_dir()))
    {
        Some((path, line)) => by_lines(cwd, Path::new(path), line)?,
        None => {
            let unknown = || {
                Code::NotFound
                    .because(format!("`{what}` is neither a file in this checkout nor a commit"))
                    .hint("lanelog blame src/cart.rs:42")
            };
            vec![(Some(located.resolve(what)?.ok_or_else(unknown)?), None)]
        }
    };
    let tracer = Tracer::new(ctx, &located.repo)?;
    commits
        .into_iter()
        .map(|(commit, lines)| Ok(Origin { lines, ..tracer.origin(commit)? }))
        .collect()
}

/// The one with the most lines first.
fn by_lines(cwd: &Path, path: &Path, line: Option<u32>) -> Result<Vec<(Option<Oid>, Option<u64>)>> {
    let unfit = |error: crate::error::Error| {
        Code::NotFound
            .because(error.to_string())
            .hint("name a file that git tracks, and a line that it has")
    };
    let mut counts: BTreeMap<Option<Oid>, u64> = BTreeMap::new();
    git::blame(cwd, path, line)
        .map_err(unfit)?
        .into_iter()
        .for_each(|(commit, lines)| *counts.entry(commit).or_default() += lines);
    let mut commits: Vec<_> = counts
        .into_iter()
        .map(|(commit, lines)| (commit, Some(lines).filter(|_| line.is_none())))
        .collect();
    commits.sort_by_key(|(_, lines)| std::cmp::Reverse(*lines));
    Ok(commits)
}

struct Tracer<'a> {
    ctx: &'a Context,
    repo: &'a Repo,
    history: History,
    project: Option<ProjectId>,
    /// Oldest first, each with its `seq`.
    deliveries: Vec<(u64, Delivery)>,
    /// The place in `deliveries` of the one that brought each commit.
    brought: BTreeMap<Oid, usize>,
}

impl<'a> Tracer<'a> {
    fn new(ctx: &'a Context, repo: &'a Repo) -> Result<Self> {
        let (history, project) = (ctx.history()?, project::known(ctx, repo));
        let logged = project.as_ref().map(|it| {
            history.all(&Filter { project: Some(it.clone()), ..Filter::of_types(&["task.landed"]) })
        });
        let delivery = |logged: crate::projections::history::Logged| match logged.event.known() {
            Some(Event::TaskLanded(delivery)) => Some((logged.seq, delivery.clone())),
            _ => None,
        };
        let deliveries: Vec<_> =
            logged.transpose()?.into_iter().flatten().filter_map(delivery).collect();
        Ok(Self { brought: brought(repo, &deliveries)?, ctx, repo, history, project, deliveries })
    }

    fn origin(&self, commit: Option<Oid>) -> Result<Origin> {
        let message = commit.as_ref().map_or(Ok(String::new()), |it| self.repo.message(it))?;
        let exact = commit.as_ref().and_then(|it| self.deliveries.get(*self.brought.get(it)?));
        let mut jobs = Vec::new();
        for id in message.lines().filter_map(|line| line.trim().strip_prefix(TRAILER)?.parse().ok())
        {
            jobs.extend(
                self.history
                    .job(&id)?
                    .filter(|job| Some(&job.queued.project) == self.project.as_ref()),
            );
        }
        let task =
            exact.map(|(_, it)| it.task.clone()).or_else(|| jobs.first()?.queued.task.clone());
        jobs.retain(|job| job.queued.task.is_none() || job.queued.task == task);
        let mut landed = exact
            .map_or(Ok(None), |(seq, _)| proof::landing_at(self.ctx.home(), &self.history, *seq))?;
        if let (None, Some(job)) = (exact, jobs.first()) {
            landed = self.landing_of(job)?;
        }
        let (subject, task) = (
            message.lines().next().unwrap_or_default().to_owned(),
            task.map(|id| self.ctx.task(&id)).transpose()?,
        );
        Ok(Origin { commit, subject, lines: None, task, jobs, landed, is_exact: exact.is_some() })
    }

    /// The landing of the job's task that has a commit of that job.
    fn landing_of(&self, job: &Job) -> Result<Option<Proven>> {
        for (seq, it) in
            self.deliveries.iter().filter(|(_, it)| Some(&it.task) == job.queued.task.as_ref())
        {
            if self.repo.mentions(&it.from, &it.to, &format!("{TRAILER}{}", job.id()))? {
                return proof::landing_at(self.ctx.home(), &self.history, *seq);
            }
        }
        Ok(None)
    }
}

/// One walk of the graph: a landing has brought whatever its end reaches that nothing earlier did.
fn brought(repo: &Repo, deliveries: &[(u64, Delivery)]) -> Result<BTreeMap<Oid, usize>> {
    let Some((_, first)) = deliveries.first() else { return Ok(BTreeMap::new()) };
    let mut unseen =
        repo.parents(&deliveries.iter().map(|(_, it)| &it.to).collect::<Vec<_>>(), &first.from)?;
    let mut reach = |tip: &Oid| {
        let (mut pending, mut reached) = (vec![tip.clone()], Vec::new());
        while let Some(commit) = pending.pop() {
            if let Some(parents) = unseen.remove(&commit) {
                pending.extend(parents);
                reached.push(commit);
            }
        }
        reached
    };
    let own = |(place, (_, it)): (usize, &(u64, Delivery))| {
        reach(&it.from);
        reach(&it.to).into_iter().map(move |commit| (commit, place))
    };
    Ok(deliveries.iter().enumerate().flat_map(own).collect())
}
