//! A task, with its desk.
//!
//! This file gathers the view's fields. `stage` names the task's stage, `page` draws the view, and
//! `steps` chooses the commands that it suggests.

mod page;
pub(super) mod stage;
mod steps;

use std::path::PathBuf;

use serde::Serialize;

use stage::State;

use super::budget::{BudgetView, Raise};
use super::hold::HoldView;
use super::{CardView, LandingView, baton};
use crate::effects::contents::{self, LeftOut};
use crate::effects::desk::{self, Lifecycle};
use crate::effects::history;
use crate::effects::job::Waiting;
use crate::effects::land::{Card, branch, taken_off};
use crate::effects::task_status::{Stage, TaskStatus};
use crate::events::{
    BatonState, Blocked, CommentSource, DeskId, EndReason, EngineName, JobId, LaneName, Outcome,
    Ports, SeatName, Slug, TaskId, Text,
};
use crate::limits;
use crate::platform::clock::Timestamp;
use crate::platform::files;
use crate::platform::git::{Branch, Oid};
use crate::policy::config::Archive;
use crate::policy::lanes::{Findings, Violation};
use crate::projections::{Comment, Landed};
use crate::runtime::Context;
use crate::runtime::project::ProjectRepo;
use crate::workflows::landing::queue;

#[derive(Clone, Serialize)]
pub struct TaskView {
    #[serde(skip)]
    pub key: TaskId,
    pub task: Slug,
    state: State,
    pub jobs: Vec<JobId>,
    branch: Option<Branch>,
    worktree: Option<PathBuf>,
    /// The branch's tip, or what the target moved to.
    commit: Option<Oid>,
    /// The stage in words, which is finer than `state`.
    stage: &'static str,
    pub outcome: Option<Outcome>,
    /// This is `budget` if a budget has stopped the task.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<EndReason>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    budgets: Vec<BudgetView>,
    #[serde(skip)]
    raise: Raise,
    detail: Option<Text>,
    /// What the text says in place of `detail`, when a process has died or cannot be seen.
    #[serde(skip)]
    remark: Option<&'static str>,
    goal: Text,
    /// What the worker reported when it last finished.
    summary: Option<Text>,
    /// The worker's questions that have no answer yet.
    questions: Vec<HoldView>,
    /// How many of your messages no worker has had yet.
    undelivered: usize,
    /// Whether the worker has been asked for something that no job has finished.
    #[serde(skip)]
    is_unfinished: bool,
    pub project: String,
    target: Branch,
    baton: BatonState,
    waiting_on: Option<String>,
    /// What the sandbox has kept from the latest job, and from the gates since.
    blocked: Vec<Blocked>,
    engine: Option<EngineName>,
    /// The first of `lanes`.
    lane: Option<LaneName>,
    /// The lanes that the task was given, or else those that it has claimed.
    lanes: Vec<LaneName>,
    allow: Vec<String>,
    seat: Option<SeatName>,
    /// The task that holds the lane that this one waits for.
    behind: Option<Slug>,
    /// When the task is to start, if it waits for a usage limit to reset.
    wait_until: Option<Timestamp>,
    /// The best-of run in which the task is a contestant, until a winner is picked.
    pub contest: Option<Slug>,
    /// The unlanded tasks that this one is built on.
    stacked_on: Vec<Slug>,
    /// Whether the task is itself a best-of run.
    best_of: bool,
    violations: Vec<Violation>,
    /// The changed paths that a person must look at before the task can land.
    held: Vec<String>,
    /// The files that are still only at the desk, although the rest has landed.
    left_out: Vec<LeftOut>,
    /// Whether the desk has uncommitted changes, although the work has landed.
    #[serde(skip)]
    has_edits: bool,
    /// What the lane check found, if the task stopped because that failed.
    #[serde(skip)]
    findings: Option<Findings>,
    /// The desk's id.
    id: Option<DeskId>,
    /// The desk's name, which is the task's.
    name: Slug,
    lifecycle: Lifecycle,
    ports: Ports,
    base: Option<Oid>,
    desk_removed: bool,
    changed_at: Timestamp,
    landing: Option<LandingView>,
    /// The address of the task's pull request.
    pr: Option<Text>,
    /// Whether that pull request is followed.
    followed: bool,
    /// How many comments are open, and so wait for you to send or dismiss them.
    open_comments: usize,
    review_job: Option<JobId>,
    /// Whether the task is in the land queue, and is tried again in the background.
    #[serde(skip)]
    is_postponed: bool,
    /// A commit that was dropped from the target, which a plain rebase of the branch would bring back.
    #[serde(skip)]
    dropped_base: Option<Oid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    card: Option<CardView>,
    /// The end of the output of the gate or the commit hook that stopped the task.
    #[serde(skip)]
    check_output: String,
    /// The flags with which the latest `go` was asked to deliver the task.
    #[serde(skip)]
    delivery: &'static str,
    /// Whether the desk is a person's to work at: no `go` has run there since `spawn` or
    /// `restart`.
    #[serde(skip)]
    by_hand: bool,
    /// Whether the desk has a command that `restart` would run again.
    #[serde(skip)]
    has_command: bool,
    /// Whether to say how to remove the worktree, once the task has landed.
    #[serde(skip)]
    suggests_removal: bool,
    /// Whether the branch has gained commits since the task landed.
    #[serde(skip)]
    has_more: bool,
    /// Whether an acceptance item has failed, which keeps the task from landing.
    #[serde(skip)]
    has_failed_item: bool,
    #[serde(skip)]
    pub label: String,
}

impl TaskView {
    /// Builds the view from the ledger alone, without asking git.
    pub fn new(ctx: &Context, status: TaskStatus) -> Self {
        let lifecycle = match Lifecycle::of(&status) {
            Lifecycle::Created | Lifecycle::Completed | Lifecycle::Stopped
                if desk::has_guest(ctx, &status.task) =>
            {
                Lifecycle::Running
            }
            other => other,
        };
        let TaskStatus { task, stage, .. } = status;
        let board = &ctx.state().board;
        let by_hand = task.driver.is_none() && task.finish.is_none() && task.desk().is_some();
        let questions: Vec<HoldView> = task.open_questions().map(HoldView::from).collect();
        let (state, words) = match stage {
            Stage::Over(Outcome::Review, _) if !questions.is_empty() => {
                stage::describe(&Stage::Over(Outcome::Asked, None))
            }
            _ => stage::describe(&stage),
        };
        let landing = task.work().landing.clone().filter(|_| state == State::Landed);
        let commit =
            landing.as_ref().map(|landing| &landing.to).or(task.work().tip.as_ref()).cloned();
        let has_landed = landing.is_some();
        let landed = landing.map(|landing| Landed {
            at: task.changed_at,
            project: task.project.clone(),
            slug: task.slug.clone(),
            landing,
        });
        let desk = task.desk().or(task.work().former_desk.as_ref());
        let lanes = match ctx.state().custody.claims.get(&task.id) {
            Some(claim) if task.scope.lanes.is_empty() => claim.lanes.clone(),
            _ => task.scope.lanes.clone(),
        };
        let contest = board.tasks.get(task.claims_as()).filter(|owner| owner.id != task.id);
        let held = task.work().held.clone().filter(|_| stage.outcome() == Some(Outcome::Held));
        let has_failed_item = task.failed_criteria().next().is_some();
        let has_failed_validation =
            matches!(stage.outcome(), Some(Outcome::OutOfLane | Outcome::QualityFailed));
        let validation = task.work().validation.as_ref().filter(|_| has_failed_validation);
        let findings: Option<Findings> =
            validation.and_then(|it| ctx.home().load_json(it.findings).ok());
        let is_at_budget = stage.outcome() == Some(Outcome::Budget);
        Self {
            reason: is_at_budget.then_some(EndReason::Budget),
            budgets: BudgetView::of_task(ctx, &task),
            raise: if is_at_budget { Raise::for_task(ctx, &task) } else { Raise::Nothing },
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
            remark: stage::remark(&stage),
            outcome: stage.outcome(),
            wait_until: match &stage {
                Stage::Waiting(Waiting::Room(deferral)) => deferral.until,
                _ => None,
            },
            behind: match &stage {
                Stage::Waiting(Waiting::Lane { holder, .. }) => Some(holder.clone()),
                _ => None,
            },
            detail: match stage {
                Stage::Over(_, detail) => detail,
                Stage::Following(standing) => standing.map(|standing| standing.detail),
                Stage::Waiting(waiting) => Some(Text::new(&waiting.to_string())),
                Stage::Idle(_) => task.work().writer_ending.clone().and_then(|(_, detail)| detail),
                _ => None,
            },
            lane: lanes.first().cloned(),
            lanes,
            allow: task.scope.allow.clone(),
            seat: task.scope.seat.clone(),
            contest: contest.map(|contest| contest.slug.clone()),
            stacked_on: board.unlanded_beneath(&task.id).to_vec(),
            best_of: task.contest().is_some(),
            violations: findings.as_ref().map(|it| it.violations.clone()).unwrap_or_default(),
            held: held.map(|held| held.paths).unwrap_or_default(),
            left_out: Vec::new(),
            has_edits: false,
            findings,
            project: super::project_name(ctx, &task.project),
            id: desk.map(|desk| desk.id),
            lifecycle,
            by_hand,
            has_command: task.work().command.is_some(),
            pr: task.work().pr.clone().map(|(url, _)| url),
            followed: task.is_followed(),
            open_comments: task.work().comments.open().count(),
            is_postponed: ctx.state().queues.postponed.contains_key(&task.id),
            dropped_base: None,
            review_job: task.work().review.as_ref().map(|it| it.job.clone()),
            suggests_removal: false,
            has_more: false,
            has_failed_item,
            waiting_on: task.baton.waits_on().map(|on| baton::spell(ctx, on)),
            label: super::label(ctx, &task),
            ports: task.desk().map(|desk| desk.ports.clone()).unwrap_or_default(),
            base: desk.map(|desk| desk.base.clone()),
            desk_removed: task.desk().is_none() && desk.is_some(),
            landing: landed.map(|landed| LandingView::new(ctx, &landed)),
            engine: task.work().writer.clone().map(|(_, engine)| engine),
            blocked: if has_landed { Vec::new() } else { task.work().blocked.clone() },
            summary: task.work().dialogue.summary.clone(),
            undelivered: task.work().dialogue.undelivered().count(),
            is_unfinished: task.work().job_due,
            questions,
            jobs: task.jobs,
            goal: task.goal,
            target: task.target,
            baton: task.baton.state,
            name: task.slug,
            changed_at: task.changed_at,
            card: None,
            check_output: String::new(),
            delivery: super::delivery_flags(task.options.as_ref()),
        }
    }

    /// Turns the view into that of the task's desk, whose `state` is the desk's lifecycle.
    pub fn for_desk(self) -> Self {
        Self { state: State::Desk(self.lifecycle), ..self }
    }

    /// Builds the view with what only git and the logs know: the land card, and why a check failed.
    pub fn in_full(ctx: &Context, status: TaskStatus) -> Self {
        let task = &status.task;
        let mut view = Self::new(ctx, status.clone());
        let is_stopped_short =
            matches!(status.stage, Stage::Over(outcome, _) if outcome != Outcome::Landed);
        if status.is_open && is_stopped_short {
            if let Ok(card) = Card::of_task(ctx, task.clone(), None) {
                view.commit = Some(card.commit.clone());
                view.card = Some(CardView::new(ctx, card));
            }
        } else if status.is_open && task.work().landing.is_some() {
            view.has_more = queue::has_unlanded(ctx, task).unwrap_or(false);
        }
        if let Some((shown, landing)) = view.landing.as_mut().zip(task.work().landing.as_ref()) {
            shown.taken_off = Some(taken_off::landings(ctx).contains(&landing.to));
        }
        match view.outcome {
            Some(Outcome::NotLanded | Outcome::Conflict) => {
                view.dropped_base = branch::dropped_beneath(ctx, task).unwrap_or_default();
            }
            Some(Outcome::GateFailed | Outcome::GateCouldNotRun) => {
                let is_check = |it: &&Comment| it.new.source == CommentSource::Check;
                let failed_check = task.work().comments.open().find(is_check);
                if let Some(run) = task.work().gate.as_ref().filter(|_| failed_check.is_none()) {
                    let log = ctx.home().gate_log(&task.id, run.started.gate);
                    view.check_output = files::tail(&log, limits::SHOWN_LOG_BYTES);
                } else if let Some(check) = failed_check {
                    let log = ctx.home().blob(check.new.text);
                    view.check_output = files::tail(&log, limits::SHOWN_LOG_BYTES);
                }
            }
            Some(Outcome::HookRefused | Outcome::MessageRefused | Outcome::HookCouldNotRun) => {
                if let Some(failure) = &task.work().messages.failure {
                    view.check_output = history::hooks::output(ctx, failure);
                }
            }
            Some(Outcome::Landed) => {
                if let Some(desk) = task.checkout().filter(|desk| desk.exists()) {
                    view.left_out = contents::left_out(&desk).unwrap_or_default();
                    view.has_edits = task.desk().is_some()
                        && desk.uncommitted().is_ok_and(|edits| !edits.is_empty());
                }
            }
            _ => {}
        }
        view.suggests_removal = ProjectRepo::as_recorded(ctx, &task.project)
            .is_ok_and(|project| project.settings.land.archive_worktree != Archive::Off);
        view
    }

    /// Returns whether the task has landed and has no desk left.
    pub fn is_over(&self) -> bool {
        self.outcome == Some(Outcome::Landed) && (self.desk_removed || self.id.is_none())
    }
}
