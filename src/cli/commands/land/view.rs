//! The land queue: who is in it, who holds its lock, and what a run did or would do.

use serde::Serialize;

use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BAD, BOLD, BUSY, DIM, GOOD, NOTE, Page, plain, styled};
use crate::cli::ui::views::{EntryView, EventView};
use crate::cli::ui::words;
use crate::effects::land::lock;
use crate::error::{Exit, Result};
use crate::events::{Bounce, ProjectId, SessionId, Slug, Text};
use crate::platform::clock::Timestamp;
use crate::platform::git::{Branch, Oid};
use crate::platform::process::Liveness;
use crate::projections::Integrator;
use crate::projections::history::Filter;
use crate::runtime::project::{self, ProjectRepo};
use crate::runtime::{Context, resolve};
use crate::workflows::integrator::{LandResult, Landed};
use crate::workflows::landing::rehearse::{Rehearsal, Step};

#[derive(Default, Serialize)]
pub struct LandQueue {
    queue: Vec<EntryView>,
    integrator: Option<HolderView>,
}

#[derive(Serialize)]
struct HolderView {
    pid: u32,
    liveness: &'static str,
    session: Option<SessionId>,
    tasks: Vec<Slug>,
    phase: &'static str,
    acquired_at: Timestamp,
    heartbeat_at: Timestamp,
    /// That alone never frees the lock.
    heartbeat_stale: bool,
}

impl HolderView {
    fn new(ctx: &Context, project: &ProjectId, holder: &Integrator) -> Result<Self> {
        let tasks = holder.tasks.iter().map(|id| ctx.task(id)).collect::<Result<Vec<_>>>()?;
        let (heartbeat_at, settings) = (
            lock::last_beat(ctx, project, holder),
            ProjectRepo::as_recorded(ctx, project)?.settings.land,
        );
        Ok(Self {
            pid: holder.process.pid,
            liveness: match holder.process.liveness() {
                Liveness::Alive => "alive",
                Liveness::Dead => "dead",
                Liveness::Unknown => "unknown",
            },
            session: holder.session.clone(),
            phase: match holder.intent {
                Some(_) => "moving the target",
                None if tasks.iter().any(|task| task.running_gate().is_some()) => "gating",
                None => "preparing",
            },
            tasks: tasks.into_iter().map(|task| task.slug).collect(),
            acquired_at: holder.since,
            heartbeat_at,
            heartbeat_stale: Timestamp::now().since(heartbeat_at).as_secs()
                >= settings.heartbeat_stale_s,
        })
    }

    fn draw(&self, page: &mut Page) {
        let age = |at| words::span(Timestamp::now().since(at).as_secs());
        page.gap();
        page.line(styled(BOLD, format!("Process {} holds the landing lock", self.pid)).plain(
            format!(", and is {}", self.liveness.replace("unknown", "not visible from here")),
        ));
        page.field(
            "batch",
            plain(self.tasks.iter().map(Slug::as_str).collect::<Vec<_>>().join(", ")),
        );
        page.field("phase", plain(format!("{}; held for {}", self.phase, age(self.acquired_at))));
        page.field(
            "seen",
            plain(format!("{} ago", age(self.heartbeat_at)))
                .styled(NOTE, if self.heartbeat_stale { ", so it may be stuck" } else { "" }),
        );
        self.session.iter().for_each(|session| page.field("session", plain(session)));
        if self.liveness == "dead" {
            page.labelled(BUSY, "next", "lanelog repair");
        }
    }
}

impl LandQueue {
    pub fn new(ctx: &Context) -> Result<Self> {
        let Some(project) = project::current(ctx)? else { return Ok(Self::default()) };
        let queue = ctx
            .state()
            .queues
            .entries_of(&project)
            .filter_map(|entry| EntryView::new(ctx, entry))
            .collect();
        let holder = ctx.state().custody.integrators.get(&project);
        Ok(Self {
            queue,
            integrator: holder.map(|it| HolderView::new(ctx, &project, it)).transpose()?,
        })
    }
}

impl Report for LandQueue {
    fn page(&self) -> Page {
        let mut page = Page::default();
        page.table("", self.queue.iter().map(EntryView::row).collect());
        match &self.integrator {
            Some(holder) => holder.draw(&mut page),
            None if self.queue.is_empty() => page.line(plain("The land queue is empty.")),
            None => page.labelled(
                BUSY,
                "next",
                if self.queue.len() > 1 { "lanelog land run --all" } else { "lanelog land run" },
            ),
        }
        page
    }
}

#[derive(Serialize)]
pub struct Head {
    next: Option<EntryView>,
}

impl From<LandQueue> for Head {
    fn from(all: LandQueue) -> Self {
        Self { next: all.queue.into_iter().next() }
    }
}

impl Report for Head {
    fn page(&self) -> Page {
        let mut page = Page::default();
        page.table("", self.next.iter().map(EntryView::row).collect());
        if page.is_empty() { plain("The land queue is empty.").into() } else { page }
    }
}

#[derive(Serialize)]
pub struct Released {
    pub released: bool,
}

impl Report for Released {
    fn page(&self) -> Page {
        plain(if self.released {
            "The landing lock is free. How far its dead holder got is recorded: lanelog land log"
        } else {
            "Nobody holds the landing lock."
        })
        .into()
    }
}

#[derive(Serialize)]
pub struct LandLog {
    landings: Vec<EventView>,
}

impl LandLog {
    pub fn new(ctx: &Context, slug: Option<&str>) -> Result<Self> {
        let types = [
            "task.landed",
            "landing.bounced",
            "landing.postponed",
            "landing.skipped",
            "integrator.released",
        ]
        .map(str::to_owned)
        .into();
        let task = slug.map(|slug| resolve::task(ctx, slug)).transpose()?;
        let project = task
            .as_ref()
            .map_or_else(|| project::current(ctx), |task| Ok(Some(task.project.clone())))?;
        let mut landings = Vec::new();
        if project.is_some() {
            ctx.history()?.events(
                &Filter { project, task: task.map(|it| it.id), types, ..Filter::default() },
                &mut |logged| {
                    let is_routine = matches!(
                        logged.event.known(),
                        Some(crate::events::Event::IntegratorReleased { broken: None, .. })
                    );
                    landings.extend((!is_routine).then(|| EventView::from(logged)));
                    Ok(())
                },
            )?;
        }
        Ok(Self { landings })
    }
}

impl Report for LandLog {
    fn page(&self) -> Page {
        let mut page = Page::default();
        self.landings.iter().for_each(|landing| page.append(landing.page()));
        if page.is_empty() { plain("No landings yet.").into() } else { page }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Ending {
    Landed,
    Bounced,
    Postponed,
}

#[derive(Serialize)]
struct LandResultView {
    task: Slug,
    outcome: Ending,
    cause: Option<Bounce>,
    detail: Option<Text>,
    commit: Option<Oid>,
    /// Whether a worker has been sent to mend it.
    fixing: bool,
}

#[derive(Serialize)]
pub struct Drained {
    entries: Vec<LandResultView>,
    #[serde(flatten)]
    left: LandQueue,
    #[serde(skip)]
    pub exit: Exit,
}

impl Drained {
    pub fn new(ctx: &Context, fates: &[LandResult]) -> Result<Self> {
        let view = |fate: &LandResult| {
            let task = ctx.task(&fate.task)?;
            let (outcome, cause, detail) = match fate.landed.clone() {
                Landed::Yes => (Ending::Landed, None, None),
                Landed::Bounced(cause, why) => (Ending::Bounced, Some(cause), Some(why)),
                Landed::Blocked(why) | Landed::TargetRed(why) => {
                    (Ending::Postponed, None, Some(why))
                }
            };
            let commit =
                task.work().landing.clone().filter(|_| outcome == Ending::Landed).map(|it| it.to);
            Ok(LandResultView {
                task: task.slug,
                outcome,
                cause,
                detail,
                commit,
                fixing: cause.is_some() && task.driver.is_some(),
            })
        };
        let exit = |fate: &LandResult| match fate.landed {
            Landed::Yes => Exit::Ok,
            Landed::Bounced(cause, _) => cause.outcome().exit(),
            Landed::Blocked(_) => Exit::Refused,
            Landed::TargetRed(_) => Exit::Failed,
        };
        let left = LandQueue::new(ctx).unwrap_or_default();
        let worst = fates.iter().map(exit).max().unwrap_or(Exit::Ok);
        let is_cut_short =
            worst == Exit::Ok && crate::platform::signals::interrupted() && !left.queue.is_empty();
        Ok(Self {
            entries: fates.iter().map(view).collect::<Result<_>>()?,
            left,
            exit: if is_cut_short { Exit::Failed } else { worst },
        })
    }
}

impl Report for Drained {
    fn page(&self) -> Page {
        let (mut page, count) = (Page::default(), |outcome| {
            self.entries.iter().filter(|it| it.outcome == outcome).count()
        });
        let width = self.entries.iter().map(|it| it.task.as_str().len()).max().unwrap_or(0);
        for LandResultView { task, outcome, detail, commit, fixing, .. } in &self.entries {
            let outcome = match outcome {
                Ending::Landed => styled(GOOD, "landed").styled(
                    DIM,
                    commit
                        .as_ref()
                        .map_or(" already".to_owned(), |it| format!(" as {}", it.short())),
                ),
                Ending::Bounced => styled(
                    BAD,
                    if *fixing { "bounced, and a worker is fixing it" } else { "bounced" },
                ),
                Ending::Postponed => styled(NOTE, "still queued"),
            };
            let why = detail.as_ref().map(|why| format!(": {why}").replace('\n', " "));
            page.line(
                styled(BOLD, format!("{:<width$}  ", task.as_str()))
                    .then(outcome)
                    .plain(why.unwrap_or_default()),
            );
        }
        page.gap();
        page.line(plain(format!(
            "{} landed, {} bounced, {} left in the queue.",
            count(Ending::Landed),
            count(Ending::Bounced),
            self.left.queue.len()
        )));
        if let Some(first) = self.entries.iter().find(|it| it.outcome == Ending::Bounced) {
            page.labelled(BUSY, "next", &format!("lanelog status {}", first.task));
        }
        page
    }
}

#[derive(Serialize)]
struct StepView {
    task: Slug,
    commit: Oid,
    commits: usize,
    rebase: bool,
    cause: Option<Bounce>,
    detail: Option<Text>,
}

#[derive(Serialize)]
pub struct RehearsalView {
    dry_run: bool,
    pub ok: bool,
    target: Branch,
    from: Oid,
    entries: Vec<StepView>,
    gate: Vec<String>,
    gate_passed: bool,
    via: String,
}

impl From<Rehearsal> for RehearsalView {
    fn from(Rehearsal { target, from, steps, gate, has_passed, project }: Rehearsal) -> Self {
        let step = |Step { task, commit, commits, needs_rebase, objection }| {
            let (cause, detail) = objection.map(|it| (it.cause, it.detail)).unzip();
            StepView { task, commit, commits, rebase: needs_rebase, cause, detail }
        };
        let (entries, land): (Vec<StepView>, _) =
            (steps.into_iter().map(step).collect(), project.settings.land);
        let via = match land.command {
            Some(_) => "`land.command`".to_owned(),
            None if land.push => format!("a push to {}, which is fetched first", land.remote),
            None => "a fast-forward".to_owned(),
        };
        let gate = gate.iter().map(ToString::to_string).collect();
        Self {
            dry_run: true,
            ok: entries.iter().all(|it| it.cause.is_none()),
            target,
            from,
            entries,
            gate,
            gate_passed: has_passed,
            via,
        }
    }
}

impl Report for RehearsalView {
    fn page(&self) -> Page {
        let mut page = Page::from(plain(format!(
            "Onto {} at {}, by {}:",
            self.target,
            self.from.short(),
            self.via
        )));
        for StepView { task, commits, rebase, detail, .. } in &self.entries {
            page.line(styled(BOLD, format!("  {task}  ")).then(match detail {
                Some(why) => styled(BAD, "would bounce").plain(format!(": {why}")),
                None if *commits == 0 => {
                    plain("has nothing to land: the target has all of its changes")
                }
                None => plain(
                    words::count(*commits, "commit")
                        + if *rebase { ", after a rebase" } else { "" },
                ),
            }));
        }
        let state = if self.gate_passed { "has passed on this tree" } else { "would run" };
        let gate = Some(format!("{} {state}", self.gate.join(", then ")))
            .filter(|_| !self.gate.is_empty());
        page.labelled(BUSY, "gate", &gate.unwrap_or("none, so it would land untested".to_owned()));
        page.line(styled(DIM, "A dry run: nothing was run or moved."));
        page
    }
}
