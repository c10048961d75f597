//! A task, with its desk.

mod steps;

use std::path::PathBuf;

use anstyle::Style;
use serde::Serialize;

use super::{CardView, LandingView, baton, card, listing, verdict};
use crate::cli::ui::output::Report;
use crate::cli::ui::page::{BAD, BOLD, BUSY, DIM, GOOD, Line, NOTE, Page, plain, styled};
use crate::cli::ui::words;
use crate::effects::contents::{self, LeftOut};
use crate::effects::desk::Lifecycle;
use crate::effects::job::Waiting;
use crate::effects::land::Card;
use crate::effects::task_status::{Stage, TaskStatus};
use crate::events::{
    BatonState, DeskId, EndState, EngineName, JobId, LaneName, Outcome, Ports, SeatName, Slug,
    TaskId, Text, Wait,
};
use crate::limits;
use crate::platform::clock::Timestamp;
use crate::platform::files;
use crate::platform::git::{Branch, Oid};
use crate::policy::config::Archive;
use crate::policy::lanes::{Findings, Violation};
use crate::projections::Landed;
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;
use crate::workflows::landing::queue;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Queued,
    Running,
    Review,
    Landed,
    Failed,
    /// In the view of a desk.
    #[serde(untagged)]
    Desk(Lifecycle),
}

#[derive(Clone, Serialize)]
pub struct TaskView {
    #[serde(skip)]
    pub key: TaskId,
    task: Slug,
    state: State,
    pub jobs: Vec<JobId>,
    branch: Option<Branch>,
    worktree: Option<PathBuf>,
    /// The branch's tip, or what the target moved to.
    commit: Option<Oid>,
    /// Finer than `state`, in words.
    stage: &'static str,
    pub outcome: Option<Outcome>,
    detail: Option<Text>,
    /// What a person reads in place of `detail`, for the stages that `remark` explains.
    #[serde(skip)]
    remark: Option<&'static str>,
    goal: Text,
    pub project: String,
    target: Branch,
    baton: BatonState,
    waiting_on: Option<String>,
    engine: Option<EngineName>,
    /// The first of `lanes`, which are those that it was given or has claimed.
    lane: Option<LaneName>,
    lanes: Vec<LaneName>,
    allow: Vec<String>,
    seat: Option<SeatName>,
    /// The task that holds what it waits for.
    behind: Option<Slug>,
    /// When it is to start, if it waits for a reset.
    wait_until: Option<Timestamp>,
    /// The best-of run that it is a contestant of, until one is picked.
    pub contest: Option<Slug>,
    /// Those beneath it in a stack that have not landed.
    stacked_on: Vec<Slug>,
    /// Whether it is such a run itself.
    best_of: bool,
    violations: Vec<Violation>,
    /// The paths that it is held for.
    held: Vec<String>,
    /// What is still at its desk, although the rest has landed.
    left_out: Vec<LeftOut>,
    /// Of a validation that has just failed.
    #[serde(skip)]
    findings: Option<Findings>,
    /// The desk's id and name.
    id: Option<DeskId>,
    name: Slug,
    lifecycle: Lifecycle,
    ports: Ports,
    base: Option<Oid>,
    desk_removed: bool,
    changed_at: Timestamp,
    landing: Option<LandingView>,
    /// The address of its pull request.
    pr: Option<Text>,
    review_job: Option<JobId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    card: Option<CardView>,
    #[serde(skip)]
    gate_output: String,
    /// Whether its latest driver was asked to land it.
    #[serde(skip)]
    to_land: bool,
    /// Whether nobody is driving it, or has since `spawn` or `restart`.
    #[serde(skip)]
    by_hand: bool,
    #[serde(skip)]
    has_command: bool,
    /// Whether its baton waits on a job or another task.
    #[serde(skip)]
    waits: bool,
    /// Whether to say how its worktree is removed, once it has landed.
    #[serde(skip)]
    suggests_removal: bool,
    #[serde(skip)]
    has_more: bool,
    #[serde(skip)]
    has_failed_item: bool,
    #[serde(skip)]
    pub label: String,
}

impl TaskView {
    /// From the ledger alone.
    pub fn new(ctx: &Context, status: TaskStatus) -> Self {
        let (lifecycle, TaskStatus { task, stage, .. }) = (Lifecycle::of(&status), status);
        let by_hand = task.driver.is_none() && task.finish.is_none() && task.desk().is_some();
        let (state, words) = describe(&stage);
        let landing = task.work().landing.clone().filter(|_| state == State::Landed);
        let commit =
            landing.as_ref().map(|landing| &landing.to).or(task.work().tip.as_ref()).cloned();
        let landed = landing.map(|landing| Landed {
            at: task.changed_at,
            project: task.project.clone(),
            slug: task.slug.clone(),
            landing,
        });
        let desk = task.desk().or(task.work().former_desk.as_ref());
        let claimed = ctx
            .state()
            .custody
            .claims
            .get(&task.id)
            .map(|claim| claim.lanes.clone())
            .unwrap_or_default();
        let lanes = if task.scope.lanes.is_empty() { claimed } else { task.scope.lanes.clone() };
        let held = task.work().held.clone().filter(|_| stage.outcome() == Some(Outcome::Held));
        let has_failed_item = task.failed_criteria().next().is_some();
        Self {
            key: task.id.clone(),
            task: task.slug.clone(),
            state,
            branch: task.branch().or(desk.map(|desk| &desk.branch)).cloned(),
            worktree: task
                .worktree()
                .or(desk.map(|desk| desk.worktree.as_path()))
                .map(PathBuf::from),
            commit,
            stage: words,
            remark: remark(&stage),
            outcome: stage.outcome(),
            wait_until: if let Stage::Waiting(Waiting::Room(deferral)) = &stage {
                deferral.until
            } else {
                None
            },
            behind: if let Stage::Waiting(Waiting::Lane { holder, .. }) = &stage {
                Some(holder.clone())
            } else {
                None
            },
            detail: match stage {
                Stage::Over(_, detail) => detail,
                Stage::Waiting(waiting) => Some(Text::new(&waiting.to_string())),
                Stage::Idle(_) => task.work().writer_ending.clone().and_then(|(_, detail)| detail),
                _ => None,
            },
            lane: lanes.first().cloned(),
            lanes,
            allow: task.scope.allow.clone(),
            seat: task.scope.seat.clone(),
            contest: ctx
                .state()
                .board
                .tasks
                .get(task.claims_as())
                .filter(|it| it.id != task.id)
                .map(|it| it.slug.clone()),
            stacked_on: ctx.state().board.unlanded_beneath(&task.id).to_vec(),
            best_of: task.contest().is_some(),
            violations: Vec::new(),
            held: held.map(|held| held.paths).unwrap_or_default(),
            left_out: Vec::new(),
            findings: None,
            project: super::project_name(ctx, &task.project),
            id: desk.map(|desk| desk.id),
            lifecycle,
            by_hand,
            has_command: task.work().command.is_some(),
            pr: task.work().pr.clone().map(|(url, _)| url),
            review_job: task.work().review.as_ref().map(|it| it.job.clone()),
            suggests_removal: false,
            has_more: false,
            has_failed_item,
            waiting_on: task.baton.waits_on().map(|on| baton::spell(ctx, on)),
            waits: matches!(task.baton.waits_on(), Some(Wait::Job(_) | Wait::Task(_))),
            label: super::label(ctx, &task),
            ports: task.desk().map(|desk| desk.ports.clone()).unwrap_or_default(),
            base: desk.map(|desk| desk.base.clone()),
            desk_removed: task.desk().is_none() && desk.is_some(),
            landing: landed.map(|landed| LandingView::new(ctx, &landed)),
            engine: task.work().writer.clone().map(|(_, engine)| engine),
            jobs: task.jobs,
            goal: task.goal,
            target: task.target,
            baton: task.baton.state,
            name: task.slug,
            changed_at: task.changed_at,
            card: None,
            gate_output: String::new(),
            to_land: task.options.is_some_and(|order| order.land),
        }
    }

    /// With the desk's lifecycle as its `state`.
    pub fn for_desk(self) -> Self {
        Self { state: State::Desk(self.lifecycle), ..self }
    }

    /// With the land card from git, and the end of a failed gate's output.
    pub fn in_full(ctx: &Context, status: TaskStatus) -> Self {
        let task = &status.task;
        let undecided = status.is_open
            && matches!(status.stage, Stage::Over(outcome, _) if outcome != Outcome::Landed);
        let card = undecided.then(|| Card::of_task(ctx, task.clone(), None).ok()).flatten();
        let outcome = status.stage.outcome();
        let has_failed = matches!(outcome, Some(Outcome::GateFailed | Outcome::GateCouldNotRun));
        let failed_gate = task.work().gate.as_ref().filter(|_| has_failed);
        let kept_desk =
            task.checkout().filter(|it| outcome == Some(Outcome::Landed) && it.exists());
        let left_out =
            kept_desk.and_then(|desk| contents::left_out(&desk).ok()).unwrap_or_default();
        let gate_output = failed_gate.map(|run| {
            files::tail(&ctx.home().gate_log(&task.id, run.started.gate), limits::SHOWN_LOG_BYTES)
        });
        let invalid =
            matches!(status.stage.outcome(), Some(Outcome::OutOfLane | Outcome::QualityFailed));
        let findings: Option<Findings> = task
            .work()
            .validation
            .as_ref()
            .filter(|_| invalid)
            .and_then(|verdict| ctx.home().load_json(verdict.findings).ok());
        let violations =
            findings.as_ref().map(|findings| findings.violations.clone()).unwrap_or_default();
        let suggests_removal = ProjectRepo::as_recorded(ctx, &task.project)
            .is_ok_and(|it| it.settings.land.archive_worktree != Archive::Off);
        let has_more = status.is_open
            && !undecided
            && task.work().landing.is_some()
            && queue::has_unlanded(ctx, task).unwrap_or(false);
        let view = Self {
            violations,
            findings,
            left_out,
            suggests_removal,
            has_more,
            ..Self::new(ctx, status)
        };
        let commit = card.as_ref().map(|card| card.commit.clone()).or(view.commit);
        Self {
            commit,
            card: card.map(|card| CardView::new(ctx, card)),
            gate_output: gate_output.unwrap_or_default(),
            ..view
        }
    }

    /// Whether it has stopped, and only a person can move it on. A desk that is somebody's to work at asks for nothing.
    pub fn needs_you(&self) -> bool {
        let is_resting =
            self.by_hand && matches!(self.lifecycle, Lifecycle::Created | Lifecycle::Stopped);
        self.outcome.is_some_and(|it| it != Outcome::Landed)
            && !is_resting
            && self.baton.is_in_hand()
            && !self.waits
    }

    /// Whether nothing is left of it but its baton.
    pub fn is_over(&self) -> bool {
        self.outcome == Some(Outcome::Landed) && (self.desk_removed || self.id.is_none())
    }

    pub fn row(&self) -> Vec<Line> {
        let what = self.explanation_or_goal();
        vec![
            styled(BOLD, &self.label),
            styled(self.style(), self.in_words()),
            styled(DIM, self.wait_until.map_or_else(|| words::ago(self.changed_at), words::until)),
            plain(what),
        ]
    }

    /// `doing` is the last thing that its worker did, while it works.
    pub fn live_row(&self, doing: Option<String>) -> Vec<Line> {
        let what = self.explanation_or_goal();
        let lanes = self.lanes.iter().map(LaneName::as_str).collect::<Vec<_>>().join(",");
        vec![
            styled(BOLD, &self.label).cut_to(24),
            plain(lanes).cut_to(14),
            plain(self.engine.as_ref().map_or("", EngineName::as_str)).cut_to(10),
            styled(self.style(), self.in_words()),
            doing.map_or_else(|| styled(DIM, what), plain),
        ]
    }

    pub fn desk_row(&self) -> Vec<Line> {
        let ports: Vec<String> = self.ports.values().map(u16::to_string).collect();
        vec![
            plain(self.id.map(|id| id.to_string()).unwrap_or_default()),
            styled(BOLD, &self.task),
            styled(self.style(), self.lifecycle),
            plain(self.seat.as_ref().map_or("", SeatName::as_str)),
            plain(self.lanes.iter().map(LaneName::as_str).collect::<Vec<_>>().join(",")),
            styled(DIM, ports.join("/")),
            plain(self.explanation_or_goal()),
        ]
    }

    /// Returns why the task stands as it does, on one line.
    fn explanation(&self) -> Option<String> {
        match self.remark {
            Some(remark) => Some(remark.to_owned()),
            None => self.detail.as_ref().map(|detail| detail.as_str().replace('\n', " ")),
        }
    }

    fn explanation_or_goal(&self) -> String {
        self.explanation().unwrap_or_else(|| self.goal.as_str().replace('\n', " "))
    }

    fn in_words(&self) -> String {
        if self.baton == BatonState::Parked {
            self.baton.to_string()
        } else if self.by_hand && self.behind.is_none() {
            self.lifecycle.to_string()
        } else {
            self.stage.to_owned()
        }
    }

    fn style(&self) -> Style {
        match self.lifecycle {
            _ if self.outcome.is_none() => BUSY,
            Lifecycle::Created | Lifecycle::Completed => GOOD,
            Lifecycle::Failed | Lifecycle::Repair => BAD,
            _ => NOTE,
        }
    }
}

pub(super) fn in_words(stage: &Stage) -> &'static str {
    describe(stage).1
}

/// Explains the stages in which one of lanelog's own processes has died or cannot be seen.
fn remark(stage: &Stage) -> Option<&'static str> {
    match stage {
        Stage::Over(Outcome::Lost, _) => {
            Some("the lanelog process that ran it died; its work is kept")
        }
        Stage::Orphaned => {
            Some("its worker still runs, but the lanelog process that watched it died")
        }
        Stage::Unknown => {
            Some("its processes cannot be seen from here, so they may or may not be running")
        }
        _ => None,
    }
}

fn describe(stage: &Stage) -> (State, &'static str) {
    match stage {
        Stage::Starting => (State::Running, "starting"),
        Stage::Waiting(
            Waiting::Slot(_) | Waiting::HostBusy { .. } | Waiting::Plan(_) | Waiting::LedgerLock,
        ) => (State::Queued, "waiting for a slot"),
        Stage::Waiting(Waiting::Writers { .. }) => (State::Queued, "waiting for a writer slot"),
        Stage::Waiting(Waiting::Lane { .. }) => (State::Queued, "waiting for its lane"),
        Stage::Waiting(Waiting::Room(_)) => (State::Queued, "waiting for an engine"),
        Stage::Working => (State::Running, "working"),
        Stage::Orphaned => (State::Running, "orphaned"),
        Stage::Unknown => (State::Running, "out of sight"),
        Stage::Gating => (State::Running, "at the gate"),
        Stage::WaitingToLand => (State::Queued, "waiting to land"),
        Stage::Landing => (State::Running, "landing"),
        Stage::Clearing => (State::Running, "clearing its desk"),
        Stage::Idle(None | Some(EndState::Done)) => (State::Review, "idle"),
        Stage::Idle(Some(EndState::Stopped)) => (State::Failed, "stopped"),
        Stage::Idle(Some(_)) => (State::Failed, "job failed"),
        Stage::Over(outcome, _) => match outcome {
            Outcome::Review => (State::Review, "ready for review"),
            Outcome::Landed => (State::Landed, "landed"),
            Outcome::Queued => (State::Queued, "in the land queue"),
            Outcome::EngineFailed => (State::Failed, "job failed"),
            Outcome::LimitHit => (State::Failed, "limit hit"),
            Outcome::NoChange => (State::Failed, "no change made"),
            Outcome::OutOfLane => (State::Failed, "out of lane"),
            Outcome::QualityFailed => (State::Failed, "quality failed"),
            Outcome::GateFailed => (State::Failed, "gate failed"),
            Outcome::GateCouldNotRun => (State::Failed, "gate could not run"),
            Outcome::Held => (State::Review, "held for you"),
            Outcome::ReviewBlocked => (State::Failed, "blocked by its review"),
            Outcome::ReviewMissing => (State::Failed, "not reviewed"),
            Outcome::Conflict => (State::Failed, "in conflict"),
            Outcome::NotLanded => (State::Failed, "not landed"),
            Outcome::Stopped => (State::Failed, "stopped"),
            Outcome::Refused => (State::Failed, "refused"),
            Outcome::Error => (State::Failed, "failed"),
            Outcome::Lost => (State::Failed, "lost"),
        },
    }
}

impl Report for TaskView {
    fn page(&self) -> Page {
        let closed = if self.baton == BatonState::Closed { ", then closed" } else { "" };
        let mut page = Page::from(
            styled(BOLD, &self.task)
                .plain("  ")
                .styled(self.style(), self.in_words())
                .plain(closed),
        );
        page.field("goal", plain(&self.goal));
        self.id.iter().filter(|_| self.by_hand).for_each(|id| page.field("desk", plain(id)));
        if let Some(why) = self.explanation() {
            page.field("why", plain(why));
        }
        if !self.stacked_on.is_empty() {
            page.field(
                "stacked",
                plain("on ")
                    .plain(self.stacked_on.iter().map(Slug::as_str).collect::<Vec<_>>().join(", ")),
            );
        }
        self.pr.iter().for_each(|url| page.field("pr", plain(url)));
        self.waiting_on.iter().for_each(|whom| page.field("waits on", plain(whom)));
        self.landing.iter().for_each(|landing| page.field("landing", landing.summary()));
        let lanes: Vec<String> = self.lanes.iter().map(LaneName::to_string).collect();
        for (name, bounds) in [("lane", &lanes), ("allow", &self.allow)]
            .into_iter()
            .filter(|(_, bounds)| !bounds.is_empty())
        {
            page.field(name, plain(bounds.join(", ")));
        }
        self.seat
            .iter()
            .for_each(|seat| page.field("rules", plain(format!("the capability card {seat}"))));
        if !self.ports.is_empty() {
            let ports: Vec<String> =
                self.ports.iter().map(|(name, port)| format!("{name} {port}")).collect();
            page.field("ports", plain(ports.join(", ")));
        }
        if let Some(job) = self.jobs.last() {
            let earlier = if self.jobs.len() > 1 {
                format!(", the last of {}", self.jobs.len())
            } else {
                String::new()
            };
            page.field("job", plain(job).styled(DIM, earlier));
        }
        match (&self.card, self.worktree.as_ref().filter(|_| !self.desk_removed)) {
            (Some(card), _) => card.fields(&mut page),
            (None, Some(worktree)) => {
                if let Some((branch, base)) =
                    self.branch.as_ref().zip(self.base.as_ref()).filter(|_| self.by_hand)
                {
                    page.field(
                        "branch",
                        plain(branch).styled(
                            DIM,
                            format!(", from {}, to land on {}", base.short(), self.target),
                        ),
                    );
                }
                page.field("worktree", plain(worktree.display()));
            }
            (None, None) => {}
        }
        listing::listing(&mut page, "left out", self.left_out.iter().map(card::left_out).collect());
        if let Some(findings) = &self.findings {
            page.gap();
            page.append(verdict::faults(findings));
        }
        if !self.gate_output.is_empty() {
            page.gap();
            page.text("  │ ", &self.gate_output);
        }
        if let Some(next) = self.next() {
            page.gap();
            page.labelled(BUSY, "next", &next);
        }
        page
    }
}
