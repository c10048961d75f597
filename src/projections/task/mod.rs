//! One task, with its baton, desk, driver and latest gate run, folded from its events.

mod delivery;
mod plan;

use std::path::Path;

use serde::{Deserialize, Serialize};

pub use plan::PlanRun;

use super::{Baton, Desk};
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
    pub feedback: Vec<Digest>,
    /// Whether the worker has been asked for something that no job has yet finished.
    pub work_due: bool,
    pub jobs: Vec<JobId>,
    /// The latest job that could write, and its engine.
    pub writer: Option<(JobId, EngineName)>,

    /// How that job ended.
    pub written: Option<(EndState, Option<Text>)>,
    /// The stored command from `spawn --command`.
    pub command: Option<Digest>,
    pub desk: Option<Desk>,
    /// The desk that it had, once that is removed.
    pub former_desk: Option<Desk>,
    /// The latest commit of its branch that the ledger knows of.
    pub tip: Option<Oid>,
    /// What its branch was last rebased onto.
    pub rebased_onto: Option<Oid>,
    /// The latest place in the land queue, which for a task with no desk says where its work is.
    pub entry: Option<Entry>,
    pub driver: Option<Driver>,
    /// Whether the latest driver died, whatever has become of the task since.
    pub driver_lost: bool,
    /// A process that held it, and is gone by a person's word.
    pub confirmed_dead: Option<Process>,
    /// What the latest driver was asked to do.
    pub order: Option<TaskOptions>,
    /// How the latest driver or landing left it.
    pub finish: Option<Finish>,

    /// Whether a person works on it, and so needs a writer slot while it is active or in review.
    pub takes_slot: bool,
    /// Whether it has that slot.
    pub is_seated: bool,
    pub contest: Option<Contest>,
    pub contestant_of: Option<TaskId>,
    pub picked: bool,
    /// Set if it is a plan.
    pub plan: Option<PlanRun>,
    /// The plan that started it.
    pub member_of: Option<TaskId>,
    pub stack: Option<Stack>,

    pub scope: Scope,
    pub validation: Option<Validation>,
    /// The paths that a person has made an exception for.
    pub permits: Vec<String>,
    /// What it was last held for.
    pub held: Option<HeldWork>,

    /// The stored command from `--gate`.
    pub own_gate: Option<Digest>,
    pub gate: Option<GateRun>,
    /// The latest run that was made for comparison: on the target alone, or with the target's recipe.
    pub target_gate: Option<GateRun>,
    pub review: Option<Review>,
    /// One that its worker has been given to resolve.
    pub conflict: Option<Conflict>,
    /// Its pull request, and the commit that was last pushed there.
    pub pr: Option<(Text, Oid)>,
    pub landing: Option<Delivery>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub job: JobId,
    pub commit: Oid,
    pub verdict: Option<Opinion>,
    pub detail: Option<Text>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Driver {
    pub process: Process,

    /// The latest job that it started.
    pub job: Option<JobId>,
    pub has_slot: bool,
    /// Whether it has enqueued the task, so that any integrator may land it.
    pub awaits_landing: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Contest {
    /// For the contestant that is picked.
    pub order: TaskOptions,
    pub entrants: Vec<Entrant>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finish {
    pub outcome: Outcome,
    pub detail: Option<Text>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GateRun {
    pub started: GateStarted,
    pub started_at: Timestamp,
    pub finished: Option<(Timestamp, GateFinished)>,
}

/// All that two runs on one tree must have in common for either to stand for the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GateKey {
    pub commands: Digest,
    pub inputs: Option<Digest>,
}

impl From<Outcome> for Finish {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, detail: None }
    }
}

impl GateRun {
    pub fn verdict(&self) -> Option<Verdict> {
        self.finished.as_ref().map(|(_, finished)| finished.verdict)
    }

    pub fn detail(&self) -> Option<&Text> {
        self.finished.as_ref()?.1.detail.as_ref()
    }

    pub fn key(&self) -> GateKey {
        GateKey { commands: self.started.commands, inputs: self.started.inputs }
    }

    /// Whether it ran with these very commands and inputs, on this tree.
    pub fn is_of(&self, tree: &Oid, key: GateKey) -> bool {
        self.started.tree == *tree && self.key() == key
    }

    pub fn passed(&self, tree: &Oid, key: GateKey) -> bool {
        self.verdict() == Some(Verdict::Passed) && self.is_of(tree, key)
    }

    /// Whether its first command passed, which is the project's gate if there is one.
    pub fn passed_first(&self) -> bool {
        self.finished.as_ref().is_some_and(|(_, finished)| finished.passed > 0)
    }

    pub fn obstacle(&self) -> Option<Obstacle> {
        self.finished.as_ref()?.1.obstacle
    }

    /// Whether it ran to its end and found fault with the work.
    pub fn is_red(&self) -> bool {
        matches!(self.verdict(), Some(Verdict::Failed | Verdict::TimedOut | Verdict::ChangedTree))
    }
}

impl Task {
    /// The commit beneath its own, as far as the ledger knows. None if a person chose where it starts.
    pub fn recorded_base(&self) -> Option<&Oid> {
        let stacked_on = self.stack.as_ref().map(|stack| &stack.base);
        let desk = self.desk.as_ref().filter(|desk| desk.from_target);
        self.rebased_onto.as_ref().or(stacked_on).or(desk.map(|desk| &desk.base))
    }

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
            feedback: Vec::new(),
            work_due: brief.is_some(),
            jobs: Vec::new(),
            writer: None,
            written: None,
            command: None,
            desk: None,
            former_desk: None,
            tip: None,
            rebased_onto: None,
            entry: None,
            driver: None,
            driver_lost: false,
            confirmed_dead: None,
            order: None,
            finish: None,
            takes_slot: false,
            is_seated: false,
            contest: None,
            contestant_of: None,
            picked: false,
            plan: None,
            member_of: None,
            stack: None,
            scope: Scope::default(),
            validation: None,
            permits: Vec::new(),
            held: None,
            own_gate: None,
            gate: None,
            target_gate: None,
            review: None,
            conflict: None,
            pr: None,
            landing: None,
        }
    }

    /// The task that holds its lanes: itself, or its contest until it is picked.
    pub fn claims_as(&self) -> &TaskId {
        self.contestant_of.as_ref().filter(|_| !self.picked).unwrap_or(&self.id)
    }

    pub fn entrants(&self) -> &[Entrant] {
        self.contest.as_ref().map_or(&[], |contest| &contest.entrants)
    }

    pub fn worktree(&self) -> Option<&Path> {
        let desk = self.desk.as_ref().map(|desk| desk.worktree.as_path());
        desk.or(self.entry.as_ref().map(|entry| entry.worktree.path.as_path()))
    }

    pub fn checkout(&self) -> Option<Checkout> {
        self.desk
            .as_ref()
            .map_or_else(|| self.entry.as_ref().map(|entry| entry.worktree.clone()), Desk::checkout)
    }

    /// Its own worktree, or else the one that its baton names.
    pub fn workplace(&self) -> Option<Checkout> {
        self.checkout().or_else(|| self.baton.place.clone())
    }

    /// The worktree that takes a writer slot while a person works on it.
    pub fn seat(&self) -> Option<&Path> {
        let place = self.baton.place.as_ref().filter(|_| self.desk.is_none());
        place.map(|it| it.path.as_path()).or(self.worktree())
    }

    /// Whether `baton new` made it, and it has been neither driven nor enqueued.
    pub fn is_only_baton(&self) -> bool {
        let has_begun = self.order.is_some() || self.entry.is_some() || self.contest.is_some();
        self.baton.is_kept && self.desk.is_none() && self.former_desk.is_none() && !has_begun
    }

    pub fn branch(&self) -> Option<&Branch> {
        self.desk
            .as_ref()
            .map(|desk| &desk.branch)
            .or(self.entry.as_ref().map(|entry| &entry.branch))
    }

    pub fn require_desk(&self) -> Result<&Desk> {
        let none = || Code::NotFound.because(format!("{} has no desk", self.slug));
        self.desk.as_ref().ok_or_else(|| none().hint(format!("lanelog status {}", self.slug)))
    }

    /// Whether its driver died, and nothing has been done about it since.
    pub fn awaits_driver(&self) -> bool {
        self.finish.as_ref().is_some_and(|finish| finish.outcome == Outcome::Lost)
    }

    pub fn running_gate(&self) -> Option<&GateRun> {
        self.gate_runs().find(|run| run.finished.is_none())
    }

    pub fn gate_runs(&self) -> impl Iterator<Item = &GateRun> {
        self.gate.iter().chain(&self.target_gate)
    }

    pub fn gate_run(&self, id: GateId) -> Option<&GateRun> {
        self.gate_runs().find(|run| run.started.gate == id)
    }

    pub fn failed_criteria(&self) -> impl Iterator<Item = &Criterion> {
        self.baton.criteria.iter().filter(|it| it.status == Check::Fail)
    }

    /// The latest thing that the worker was asked for.
    pub fn instruction(&self) -> Option<Digest> {
        self.feedback.last().copied().or(self.brief)
    }

    /// A worktree's git folder is inside the repository's, and moves with it.
    pub(super) fn follow_move(&mut self, from: &Path, to: &Path) {
        let desk = self.desk.as_mut().and_then(|desk| desk.git_dir.as_mut());
        let places =
            self.entry.iter_mut().map(|entry| &mut entry.worktree).chain(&mut self.baton.place);
        for git_dir in desk.into_iter().chain(places.map(|place| &mut place.git_dir)) {
            *git_dir =
                git_dir.strip_prefix(from).map_or_else(|_| git_dir.clone(), |rest| to.join(rest));
        }
    }

    /// Takes the task's own events, and those of its jobs.
    pub(super) fn apply(&mut self, at: Timestamp, event: &Event) {
        use Event::{BatonSnapped, JobArchived, JobCollected};
        if !matches!(event, JobCollected { .. } | JobArchived { .. } | BatonSnapped { .. }) {
            self.changed_at = at;
        }
        self.baton.apply(at, event);
        self.apply_work(event);
        self.apply_contest(event);
        self.apply_plan(event);
        self.apply_desk(event);
        self.apply_checks(at, event);
        self.apply_landing(event);
    }

    fn apply_work(&mut self, event: &Event) {
        match event {
            Event::FeedbackGiven { brief, .. } => {
                self.feedback.push(*brief);
                self.work_due = true;
            }
            Event::BatonStateSet { state, .. } => self.is_seated &= state.is_in_hand(),
            Event::BatonPlaced { takes_slot, .. } => {
                (self.takes_slot, self.is_seated) = (*takes_slot, false)
            }
            Event::BatonSeated { .. } => self.is_seated = true,
            Event::BatonNoted { note: Note { field: Field::Goal, text, .. }, .. } => {
                self.goal = Text::headline(text.as_str())
            }
            Event::JobAdmitted { job, .. } | Event::JobDeferred { job, .. }
                if self.writer.as_ref().is_some_and(|(writer, _)| writer == job) =>
            {
                self.driver.iter_mut().for_each(|driver| {
                    driver.has_slot = matches!(event, Event::JobAdmitted { .. })
                });
            }
            Event::JobQueued(queued) => {
                self.jobs.push(queued.job.clone());
                if queued.access == Access::Write {
                    self.writer = Some((queued.job.clone(), queued.engine.clone()));
                    self.work_due |= self.driver.is_some();
                    self.written = None;
                    if queued.engine.as_str() == EngineName::SPAWN {
                        (self.finish, self.validation) = (None, None);
                    }
                    self.driver.iter_mut().for_each(|driver| driver.job = Some(queued.job.clone()));
                }
            }
            Event::JobEnded(ended)
                if self.writer.as_ref().is_some_and(|(job, _)| *job == ended.job) =>
            {
                self.work_due &= ended.state != EndState::Done;
                self.written = Some((ended.state, ended.detail.clone()));
                self.tip = ended.commit.clone().or(self.tip.take());
            }
            Event::Enqueued(Entry { commit, .. }) if self.tip.as_ref() != Some(commit) => {
                self.tip = Some(commit.clone());
                self.permits.clear();
            }
            Event::AttemptStarted { job, engine, .. } => {
                self.writer
                    .iter_mut()
                    .filter(|(writer, _)| writer == job)
                    .for_each(|it| it.1 = engine.clone());
            }
            Event::Rebased { commit, onto, .. } => {
                self.tip = Some(commit.clone());
                self.rebased_onto = Some(onto.clone());
            }
            Event::DriverStarted { process, order, .. } => {
                self.work_due |= self.is_only_baton();
                self.driver = Some(Driver {
                    process: process.clone(),
                    job: None,
                    has_slot: false,
                    awaits_landing: false,
                });
                (self.order, self.driver_lost) = (Some(order.clone()), false);
                self.finish = None;
            }
            Event::HolderConfirmedDead { process, .. } => {
                self.confirmed_dead = Some(process.clone())
            }
            Event::DriverHandedOver { process, .. } => {
                self.driver.iter_mut().for_each(|driver| driver.process = process.clone());
            }
            Event::DriverFinished { outcome, detail, .. } => {
                (self.driver, self.driver_lost) = (None, *outcome == Outcome::Lost);
                self.finish = Some(Finish { outcome: *outcome, detail: detail.clone() });
                self.work_due |= *outcome == Outcome::NoChange;
            }
            _ => {}
        }
    }

    fn apply_contest(&mut self, event: &Event) {
        match event {
            Event::ContestOpened { order, .. } => {
                self.contest = Some(Contest { order: order.clone(), entrants: Vec::new() })
            }
            Event::ContestJoined { contest, .. } => self.contestant_of = Some(contest.clone()),
            Event::ContestEntered { entrant, .. } => {
                self.contest.iter_mut().for_each(|it| it.entrants.push(entrant.clone()))
            }
            Event::ContestDecided { slug, .. } => (self.slug, self.picked) = (slug.clone(), true),
            _ => {}
        }
    }

    fn apply_desk(&mut self, event: &Event) {
        self.desk.iter_mut().for_each(|desk| desk.apply(event));
        match event {
            Event::DeskRequested(requested) => {
                self.desk = Some(Desk::new(requested));
                // With no driver, it is the user who sits down there.
                self.work_due &= self.driver.is_some();
                self.is_seated = self.driver.is_none()
                    && requested.plan.restores.is_none()
                    && self.contestant_of.is_none();
                self.takes_slot = self.is_seated;
            }
            Event::CommandSet { command, .. } => self.command = Some(*command),
            Event::DeskMoved { .. } => self.entry = None,
            Event::DeskAbandoned { .. } => {
                self.former_desk = self.desk.take().filter(|desk| desk.saved.is_some())
            }
            Event::DeskRemoved { .. } => (self.former_desk, self.entry) = (self.desk.take(), None),
            _ => {}
        }
    }
}
