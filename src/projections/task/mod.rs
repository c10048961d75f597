//! One task, folded from its events.
//!
//! A [`Task`] is a header, which every task has, and a [`TaskKind`]. Most tasks are `work`, which
//! has a desk, jobs and checks. A `plan` or a `contest` starts other tasks, and a task that is only
//! notes has nothing but its baton.

mod comments;
mod contest;
mod dialogue;
mod driver;
mod following;
mod gate_run;
mod messages;
mod plan;
mod turn;
mod work;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

pub use comments::{Comment, CommentState};
pub use contest::Contest;
pub use dialogue::{Message, WorkersConversation};
pub use driver::{Driver, Finish, Milestone};
pub use gate_run::{GateKey, GateRun};
pub use plan::PlanRun;
pub use work::{Review, Work};

use super::{Baton, Desk, Held};
use crate::error::{Code, Result};
use crate::events::*;
use crate::platform::clock::Timestamp;
use crate::platform::git::{Branch, Checkout, Oid};
use crate::platform::process::Process;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: TaskId,
    pub project: ProjectId,
    pub slug: Slug,
    pub goal: Text,
    pub target: Branch,
    pub baton: Baton,
    pub opened_at: Timestamp,
    pub changed_at: Timestamp,
    pub brief: Option<Digest>,
    pub jobs: Vec<JobId>,
    /// The lanes and paths that the task may change.
    pub scope: Scope,
    /// The stored command from `--gate`.
    pub own_gate: Option<Digest>,
    /// Whether a worker's code has come to the task from elsewhere, as by a restore or a merge.
    #[serde(default)]
    pub took_over_worker_code: bool,
    /// The latest budget in each unit that the task itself was given.
    pub budgets: BTreeMap<Unit, Amount>,

    pub driver: Option<Driver>,
    /// Whether the latest driver died, whatever has become of the task since.
    pub driver_lost: bool,
    /// A process that held the task, and that a person has confirmed to be dead.
    pub confirmed_dead: Option<Process>,
    /// What the latest driver was asked to do.
    pub options: Option<TaskOptions>,
    /// How the latest driver or landing left the task.
    pub finish: Option<Finish>,

    /// Whether a person works on the task, and so needs a writer slot while it is active or in review.
    pub needs_writer_slot: bool,
    /// Whether that person has been given the slot.
    pub has_writer_slot: bool,

    pub kind: TaskKind,
    /// This is not part of [`TaskKind::Work`], because format 1 lets a task of any kind be given a desk.
    work: Option<Box<Work>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum TaskKind {
    /// The task has only its baton. It becomes work once it gets a driver, a desk or a queue entry.
    Notes,
    Work,
    Plan(Box<PlanRun>),
    Contest(Contest),
    /// The task stands for a job that drafts a plan, so that the job can ask questions.
    Draft,
}

impl Task {
    pub(super) fn new(at: Timestamp, opened: &TaskOpened) -> Self {
        let TaskOpened { task, project, slug, goal, brief, target } = opened.clone();
        Self {
            id: task,
            project,
            slug,
            goal,
            target,
            baton: Baton::default(),
            opened_at: at,
            changed_at: at,
            brief,
            jobs: Vec::new(),
            scope: Scope::default(),
            own_gate: None,
            took_over_worker_code: false,
            budgets: BTreeMap::new(),
            driver: None,
            driver_lost: false,
            confirmed_dead: None,
            options: None,
            finish: None,
            needs_writer_slot: false,
            has_writer_slot: false,
            kind: if brief.is_some() { TaskKind::Work } else { TaskKind::Notes },
            work: brief.map(|_| Box::new(Work { job_due: true, ..Work::default() })),
        }
    }

    /// Returns the task's own work. Until there is some it is empty: no desk, no gate run, no landing.
    pub fn work(&self) -> &Work {
        static EMPTY: LazyLock<Work> = LazyLock::new(Work::default);
        self.work.as_deref().unwrap_or(&EMPTY)
    }

    pub fn plan(&self) -> Option<&PlanRun> {
        match &self.kind {
            TaskKind::Plan(plan) => Some(plan),
            _ => None,
        }
    }

    pub fn contest(&self) -> Option<&Contest> {
        match &self.kind {
            TaskKind::Contest(contest) => Some(contest),
            _ => None,
        }
    }

    pub fn is_draft(&self) -> bool {
        self.kind == TaskKind::Draft
    }

    pub fn desk(&self) -> Option<&Desk> {
        self.work().desk.as_ref()
    }

    pub fn require_desk(&self) -> Result<&Desk> {
        self.desk().ok_or_else(|| {
            Code::NotFound
                .because(format!("{} has no desk", self.slug))
                .hint(format!("lanelog status {}", self.slug))
        })
    }

    /// Returns the commit beneath the task's own, as far as the ledger knows. There is none if a
    /// person chose where the task starts.
    pub fn recorded_base(&self) -> Option<&Oid> {
        let work = self.work();
        let stacked_on = work.stack.as_ref().map(|stack| &stack.base);
        let desk_base = self.desk().filter(|desk| desk.from_target).map(|desk| &desk.base);
        work.rebased_onto.as_ref().or(stacked_on).or(desk_base)
    }

    /// Returns the task that holds this one's lanes: its contest until it is picked, or else itself.
    pub fn claims_as(&self) -> &TaskId {
        match &self.work().contestant_of {
            Some(contest) if !self.work().picked => contest,
            _ => &self.id,
        }
    }

    pub fn entrants(&self) -> &[Entrant] {
        self.contest().map_or(&[], |contest| &contest.entrants)
    }

    /// Returns the path of the task's desk, or of the person's own worktree that it lands from.
    pub fn worktree(&self) -> Option<&Path> {
        match self.desk() {
            Some(desk) => Some(&desk.worktree),
            None => Some(&self.work().entry.as_ref()?.worktree.path),
        }
    }

    /// Returns [`Self::worktree`] with its git folder.
    pub fn checkout(&self) -> Option<Checkout> {
        match self.desk() {
            Some(desk) => desk.checkout(),
            None => Some(self.work().entry.as_ref()?.worktree.clone()),
        }
    }

    /// Whether the ledger shows that a worker has written some of the task's work.
    pub fn has_recorded_worker(&self) -> bool {
        !self.jobs.is_empty() || self.took_over_worker_code
    }

    pub fn branch(&self) -> Option<&Branch> {
        match self.desk() {
            Some(desk) => Some(&desk.branch),
            None => Some(&self.work().entry.as_ref()?.branch),
        }
    }

    /// Returns the task's own worktree, or else the one that its baton names.
    pub fn workplace(&self) -> Option<Checkout> {
        self.checkout().or_else(|| self.baton.place.clone())
    }

    /// Returns the worktree that takes a writer slot while a person works on the task.
    pub fn writer_slot_path(&self) -> Option<&Path> {
        match &self.baton.place {
            Some(place) if self.desk().is_none() => Some(&place.path),
            _ => self.worktree(),
        }
    }

    /// Whether `baton new` made the task, and it has no desk and has been neither driven nor enqueued.
    pub fn is_only_notes(&self) -> bool {
        let work = self.work();
        let has_begun = self.options.is_some() || work.entry.is_some() || self.contest().is_some();
        self.baton.is_kept && work.desk.is_none() && work.former_desk.is_none() && !has_begun
    }

    /// Whether the task's driver died, and nothing has been done about it since.
    pub fn awaits_driver(&self) -> bool {
        self.finish.as_ref().is_some_and(|finish| finish.outcome == Outcome::Lost)
    }

    /// Whether the task has an open pull request that the user wants followed.
    pub fn is_followed(&self) -> bool {
        self.work().following.is_open
            && self.options.as_ref().is_some_and(|options| options.follow)
            && self.baton.state != BatonState::Parked
    }

    /// Whether the task is followed, and has nothing to do until its pull request changes.
    pub fn awaits_forge(&self) -> bool {
        let has_pushed = self.finish.as_ref().is_some_and(|it| it.outcome == Outcome::Following);
        self.is_followed() && has_pushed && self.driver.is_none()
    }

    /// Returns the questions of the task's worker that have no answer yet, oldest first.
    pub fn open_questions(&self) -> impl Iterator<Item = &Held> {
        self.baton.pending_holds().filter(|held| matches!(held.need, Need::WorkerQuestion { .. }))
    }

    /// Returns the work that has been proposed for this plan, and is neither accepted nor declined.
    pub fn open_follow_ups(&self) -> impl Iterator<Item = &Held> {
        self.baton.pending_holds().filter(|held| matches!(held.need, Need::FollowUp { .. }))
    }

    /// Whether a worker must be sent, for the sake of a message. Messages wait while it has a question open.
    pub fn has_message_due(&self) -> bool {
        self.open_questions().next().is_none()
            && self.work().dialogue.undelivered().next().is_some()
    }

    /// Whether a person has attached to the worker's conversation through this job. Their process is then
    /// both the job's supervisor and the task's driver.
    pub fn is_attached_by(&self, job: &JobQueued) -> bool {
        self.driver.as_ref().is_some_and(|driver| driver.process == job.supervisor)
    }

    pub fn running_gate(&self) -> Option<&GateRun> {
        self.gate_runs().find(|run| run.finished.is_none())
    }

    pub fn gate_runs(&self) -> impl Iterator<Item = &GateRun> {
        self.work().gate.iter().chain(&self.work().target_gate)
    }

    pub fn gate_run(&self, id: GateId) -> Option<&GateRun> {
        self.gate_runs().find(|run| run.started.gate == id)
    }

    pub fn failed_criteria(&self) -> impl Iterator<Item = &Criterion> {
        self.baton.criteria.iter().filter(|criterion| criterion.status == Check::Fail)
    }

    /// Returns the latest thing that the worker was asked for: feedback, or else the brief.
    pub fn instruction(&self) -> Option<Digest> {
        self.work().feedback.last().copied().or(self.brief)
    }

    /// Updates each worktree's git folder, which lies inside the repository's and moves with it.
    pub(super) fn follow_move(&mut self, from: &Path, to: &Path) {
        let mut git_dirs = Vec::new();
        git_dirs.extend(self.baton.place.as_mut().map(|place| &mut place.git_dir));
        if let Some(work) = &mut self.work {
            git_dirs.extend(work.desk.as_mut().and_then(|desk| desk.git_dir.as_mut()));
            git_dirs.extend(work.entry.as_mut().map(|entry| &mut entry.worktree.git_dir));
        }
        for git_dir in git_dirs {
            if let Ok(rest) = git_dir.strip_prefix(from) {
                *git_dir = to.join(rest);
            }
        }
    }

    /// Takes the task's own events, and those of its jobs.
    pub(super) fn apply(&mut self, at: Timestamp, event: &Event) {
        use Event::{BatonSnapped, JobArchived, JobCollected};
        if !matches!(event, JobCollected { .. } | JobArchived { .. } | BatonSnapped { .. }) {
            self.changed_at = at;
        }
        self.baton.apply(at, event);
        self.change_kind(event);
        self.apply_to_header(event);
        self.apply_to_driver(event);
        if let Some(work) = &mut self.work {
            work.apply(at, event, self.driver.as_ref());
        }
        match &mut self.kind {
            TaskKind::Notes | TaskKind::Work | TaskKind::Draft => {}
            TaskKind::Plan(plan) => plan.apply(event),
            TaskKind::Contest(contest) => contest.apply(event),
        }
    }

    /// A plan or a contest is declared in the record that opens its task, and then stays one.
    fn change_kind(&mut self, event: &Event) {
        let is_only_notes = self.is_only_notes();
        match event {
            Event::PlanFrozen { frozen, carried, .. } if self.plan().is_none() => {
                self.kind = TaskKind::Plan(Box::new(PlanRun::new(frozen, carried)));
            }
            Event::ContestOpened { order, .. } => {
                self.kind = TaskKind::Contest(Contest::new(order))
            }
            Event::PlanDrafting { .. } => self.kind = TaskKind::Draft,
            _ if self.work.is_none() && Work::begins_with(event) => {
                self.work = Some(Box::default());
                if self.kind == TaskKind::Notes {
                    self.kind = TaskKind::Work;
                }
            }
            _ => {}
        }
        // When notes are handed to `go`, their goal is the worker's brief.
        if let (Event::DriverStarted { .. }, Some(work)) = (event, &mut self.work) {
            work.job_due |= is_only_notes;
        }
    }

    fn apply_to_header(&mut self, event: &Event) {
        match event {
            Event::ScopeSet { scope, .. } => self.scope = scope.clone(),
            Event::BudgetSet { cap, .. }
            | Event::DriverStarted { order: TaskOptions { budget: Some(cap), .. }, .. } => {
                self.budgets.insert(cap.unit, *cap);
            }
            Event::PlanJoined { .. } => {
                if let Some(work) = &mut self.work {
                    work.planned_scope = self.scope.clone();
                }
            }
            Event::WorkerCodeFound { .. } => self.took_over_worker_code = true,
            Event::GateSet { command, .. } => self.own_gate = Some(*command),
            Event::JobQueued(queued) => self.jobs.push(queued.job.clone()),
            Event::ContestDecided { slug, .. } => self.slug = slug.clone(),
            Event::BatonNoted { note: Note { field: Field::Goal, text, .. }, .. } => {
                self.goal = Text::headline(text.as_str());
            }
            Event::BatonStateSet { state, .. } => self.has_writer_slot &= state.takes_writer_slot(),
            Event::BatonPlaced { takes_slot, .. } => {
                self.needs_writer_slot = *takes_slot;
                self.has_writer_slot = false;
            }
            Event::BatonSeated { .. } => self.has_writer_slot = true,
            Event::DeskRequested(requested) => {
                // A new desk that no driver or contest asked for is one that a person works at.
                self.has_writer_slot = self.driver.is_none()
                    && requested.plan.restores.is_none()
                    && self.work().contestant_of.is_none();
                self.needs_writer_slot = self.has_writer_slot;
            }
            _ => {}
        }
    }
}
