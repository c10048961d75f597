//! A piece of work: its desk, its jobs, the checks that it has been through, and its landing.

use serde::{Deserialize, Serialize};

use super::comments::Comments;
use super::dialogue::Dialogue;
use super::following::Following;
use super::messages::Messages;
use super::turn::AwaitedTurn;
use super::{Driver, Finish, GateRun};
use crate::events::*;
use crate::platform::clock::Timestamp;
use crate::platform::git::Oid;
use crate::projections::Desk;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub feedback: Vec<Digest>,
    pub dialogue: Dialogue,
    /// Whether the worker has been asked for something that no job has yet finished.
    pub job_due: bool,
    /// The latest job that could write, and its engine.
    pub writer: Option<(JobId, EngineName)>,
    /// How that job ended.
    pub writer_ending: Option<(EndState, Option<Text>)>,
    /// Whether the vendor refused that job's login.
    pub login_refused: bool,
    /// What the sandbox has kept from that job, and from the gates since.
    pub blocked: Vec<Blocked>,
    /// How many `--fix` rounds the latest `go` has used, counted across the deaths of its drivers.
    pub fixes_used: u32,
    /// The failure that the work has been sent back for, until a worker has dealt with it.
    pub fixing: Option<Finish>,
    /// The stored command from `spawn --command`.
    pub command: Option<Digest>,

    /// There is none unless the task has been queued, and has yet to get its desk.
    pub turn: Option<AwaitedTurn>,
    pub desk: Option<Desk>,
    /// The desk that the task had, once that is removed.
    pub former_desk: Option<Desk>,
    /// The latest commit of the task's branch that the ledger knows of.
    pub tip: Option<Oid>,
    /// The commit that the branch was last rebased onto.
    pub rebased_onto: Option<Oid>,

    pub contestant_of: Option<TaskId>,
    /// Whether the task has won its contest.
    pub picked: bool,
    /// The plan that started the task.
    pub member_of: Option<TaskId>,
    /// The boundary that the task had when it joined that plan.
    pub planned_scope: Scope,
    /// The tasks of that plan that this one directly depends on.
    pub after: Vec<TaskId>,
    /// The other projects that it depends on, at any depth.
    pub upstream: Vec<ProjectId>,
    /// The unlanded work that the task starts from.
    pub stack: Option<Stack>,

    pub messages: Messages,
    pub validation: Option<Validation>,
    /// The paths that a person has made an exception for.
    pub permits: Vec<String>,
    /// What the work was last held for.
    pub held: Option<HeldWork>,
    pub gate: Option<GateRun>,
    /// The latest run that was made for comparison: on the target alone, or with the target's recipe.
    pub target_gate: Option<GateRun>,
    pub review: Option<Review>,
    pub comments: Comments,
    /// The base and the tip of the work, when the user last had it on the review screen.
    pub last_seen: Option<(Oid, Oid)>,
    /// The commit on which the checks of `land.ci` last passed.
    pub passed_ci: Option<Oid>,
    /// A conflict that the worker has been given to resolve.
    pub conflict: Option<Conflict>,

    /// The address of the task's pull request, and the commit that was last pushed there.
    pub pr: Option<(Text, Oid)>,
    /// The commit on which they last ended without a pass.
    pub failed_ci: Option<Oid>,
    pub following: Following,
    /// The latest queue entry, as it was enqueued. For a task with no desk, it says where the work is.
    pub entry: Option<Entry>,
    /// Whether a review had passed that entry's commit. A review of a later commit does not change this.
    pub entry_is_reviewed: bool,
    /// The commit that the latest queue entry stands for, which a rebase of the branch changes.
    pub(super) pinned: Option<Oid>,
    /// The commits of the branch whose work has landed. The target may have that work under other ids.
    pub landed_commits: Vec<Oid>,
    pub landing: Option<Delivery>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub job: JobId,
    /// The commit that is reviewed.
    pub commit: Oid,
    /// There is none until the job's report has been read.
    pub verdict: Option<ReviewVerdict>,
    pub detail: Option<Text>,
}

impl Work {
    /// Whether this can be the first event of a piece of work.
    pub(super) fn begins_with(event: &Event) -> bool {
        matches!(
            event,
            Event::FeedbackGiven { .. }
                | Event::MessageSent(_)
                | Event::DriverStarted { .. }
                | Event::DeskRequested(_)
                | Event::CommandSet { .. }
                | Event::JobQueued(_)
                | Event::ContestJoined { .. }
                | Event::HooksFinished(_)
                | Event::Validated(_)
                | Event::PermitGranted { .. }
                | Event::Enqueued(_)
        )
    }

    /// Whether the latest review has passed exactly this commit, or a person has dismissed all that it blocked it for.
    pub fn review_passed(&self, commit: &Oid) -> bool {
        let review = self.review.as_ref();
        review.is_some_and(|review| {
            let is_overruled =
                review.verdict == Some(ReviewVerdict::Block) && self.comments.is_review_overruled();
            review.commit == *commit
                && (review.verdict == Some(ReviewVerdict::Pass) || is_overruled)
        })
    }

    /// Whether the latest validation has passed exactly the commits of this part of a landing.
    pub fn validation_passed(&self, part: &Part) -> bool {
        self.validation.as_ref().is_some_and(|validation| {
            validation.ok
                && !validation.dirty
                && validation.base == part.from
                && validation.commit == part.to
        })
    }

    /// Says which of its entry's requirements the work would miss by landing as `part`. `proof` is
    /// about the local gate alone.
    pub fn unmet_requirement(&self, part: &Part, proof: Proof) -> Option<&'static str> {
        let Requirements { validation, gate, review, ci } = self.entry.as_ref()?.requires;
        if validation && !self.validation_passed(part) {
            Some("what would land has not passed validation")
        } else if gate && proof != Proof::Gated {
            Some("what would land has not passed a gate")
        } else if review && !self.entry_is_reviewed {
            Some("what would land has not passed its review")
        } else if ci && self.passed_ci.as_ref() != Some(&part.to) {
            Some("what would land has not passed the forge's checks")
        } else {
            None
        }
    }

    pub(super) fn apply(&mut self, at: Timestamp, event: &Event, driver: Option<&Driver>) {
        let is_driven = driver.is_some();
        self.messages.apply(event, self.tip.as_ref());
        self.apply_to_jobs(event, is_driven);
        self.apply_to_dialogue(event, driver);
        self.apply_to_comments(event);
        self.following.apply(event);
        AwaitedTurn::apply(&mut self.turn, event);
        self.apply_to_fixes(event);
        self.note_blocked(event);
        self.apply_to_desk(event, is_driven);
        self.apply_to_checks(at, event);
        self.apply_to_delivery(event);
        match event {
            Event::ContestJoined { contest, .. } => self.contestant_of = Some(contest.clone()),
            Event::ContestDecided { .. } => self.picked = true,
            Event::PlanJoined { plan, after, upstream, .. } => {
                self.member_of = Some(plan.clone());
                self.after.clone_from(after);
                self.upstream.clone_from(upstream);
            }
            Event::TaskStacked { stack, .. } => self.stack = Some(stack.clone()),
            _ => {}
        }
    }

    /// A permit is for the work that the person looked at, and not for later commits.
    fn note_tip(&mut self, commit: &Oid) {
        if self.tip.as_ref() != Some(commit) {
            self.tip = Some(commit.clone());
            self.permits.clear();
        }
    }

    fn is_writer(&self, job: &JobId) -> bool {
        self.writer.as_ref().is_some_and(|(writer, _)| writer == job)
    }

    fn apply_to_jobs(&mut self, event: &Event, is_driven: bool) {
        match event {
            Event::FeedbackGiven { brief, .. } => {
                self.feedback.push(*brief);
                self.job_due = true;
            }
            Event::CommandSet { command, .. } => self.command = Some(*command),
            Event::JobQueued(queued) if queued.access == Access::Write => {
                self.writer = Some((queued.job.clone(), queued.engine.clone()));
                self.writer_ending = None;
                self.login_refused = false;
                self.job_due |= is_driven;
                if queued.is_user_command() {
                    self.validation = None;
                }
            }
            Event::AttemptStarted { job, engine, .. } if self.is_writer(job) => {
                self.writer = Some((job.clone(), engine.clone()));
            }
            Event::JobEnded(ended) if self.is_writer(&ended.job) => {
                self.job_due &= ended.state != EndState::Done;
                self.writer_ending = Some((ended.state, ended.detail.clone()));
                self.login_refused = ended.reason == Some(EndReason::LoginRefused);
                if let Some(commit) = &ended.commit {
                    self.tip = Some(commit.clone());
                }
            }
            Event::DriverFinished { outcome: Outcome::NoChange, .. } => self.job_due = true,
            _ => {}
        }
    }

    fn apply_to_dialogue(&mut self, event: &Event, driver: Option<&Driver>) {
        if let Event::JobQueued(queued) = event
            && queued.access == Access::Write
        {
            // A job that `run` starts at the desk has a brief of its own, and `attach` tells the worker nothing.
            if driver.is_some_and(|driver| driver.process == queued.supervisor) {
                self.dialogue.follow(&queued.job, self.dialogue.feedback_told);
            } else if driver.is_some() || self.contestant_of.is_some() {
                self.dialogue.follow(&queued.job, self.feedback.len());
            }
        }
        self.dialogue.apply(event, self.writer.as_ref().map(|(job, _)| job));
    }

    fn apply_to_comments(&mut self, event: &Event) {
        match event {
            Event::JobEnded(ended)
                if self.is_writer(&ended.job) && ended.state == EndState::Done =>
            {
                self.comments.take_answers(ended, &self.dialogue);
            }
            Event::ReviewSeen { base, commit, .. } => {
                self.last_seen = Some((base.clone(), commit.clone()));
            }
            _ => self.comments.apply(event),
        }
    }

    fn note_blocked(&mut self, event: &Event) {
        let more = match event {
            Event::JobQueued(queued) if queued.access == Access::Write => {
                return self.blocked.clear();
            }
            Event::AttemptEnded(ended) => &ended.blocked,
            Event::GateFinished(finished) => &finished.blocked,
            _ => return,
        };
        self.blocked.retain(|earlier| !more.contains(earlier));
        self.blocked.extend(more.iter().cloned());
    }

    fn apply_to_fixes(&mut self, event: &Event) {
        match event {
            Event::FixStarted { cause, detail, .. } => {
                self.fixes_used += 1;
                self.fixing = Some(Finish { outcome: *cause, detail: detail.clone() });
            }
            Event::JobEnded(ended)
                if self.is_writer(&ended.job) && ended.state == EndState::Done =>
            {
                self.fixing = None;
            }
            Event::ConflictResolved { .. } => self.fixing = None,
            // A driver that takes over from a dead one carries on with the same allowance.
            Event::DriverFinished { outcome: Outcome::Lost, .. } => {}
            Event::DriverFinished { .. } | Event::FeedbackGiven { .. } => {
                self.fixes_used = 0;
                self.fixing = None;
            }
            _ => {}
        }
    }

    fn apply_to_desk(&mut self, event: &Event, is_driven: bool) {
        if let Some(desk) = &mut self.desk {
            desk.apply(event);
        }
        match event {
            Event::DeskRequested(requested) => {
                self.desk = Some(Desk::new(requested));
                // With no driver, it is the user who does the work at this desk.
                self.job_due &= is_driven;
            }
            Event::DeskMoved { .. } => self.entry = None,
            Event::DeskAbandoned { .. } => {
                self.former_desk = self.desk.take().filter(|desk| desk.saved.is_some());
            }
            Event::DeskRemoved { .. } => {
                self.former_desk = self.desk.take();
                self.entry = None;
            }
            _ => {}
        }
    }

    fn apply_to_checks(&mut self, at: Timestamp, event: &Event) {
        match event {
            Event::ScopeSet { .. } => self.validation = None,
            Event::Validated(validation) => self.validation = Some(validation.clone()),
            Event::PermitGranted { paths, .. } => self.permits.extend(paths.clone()),
            Event::JobEnded(JobEnded { commit: Some(_), .. }) => self.permits.clear(),
            Event::HooksFinished(finished) => self.note_tip(&finished.commit),
            Event::Squashed { from, commit, .. } => {
                self.note_tip(from);
                self.tip = Some(commit.clone());
                // A review judges the files, and those are the same.
                if let Some(review) = self.review.as_mut().filter(|review| review.commit == *from) {
                    review.commit = commit.clone();
                }
            }
            Event::WorkHeld(held) => self.held = Some(held.clone()),
            Event::GateStarted(started) => {
                let run =
                    Some(GateRun { started: started.clone(), started_at: at, finished: None });
                match started.purpose {
                    Purpose::Gate | Purpose::Test => self.gate = run,
                    Purpose::Target | Purpose::Recipe => self.target_gate = run,
                }
            }
            Event::GateFinished(finished) => {
                for run in self.gate.iter_mut().chain(&mut self.target_gate) {
                    if run.started.gate == finished.gate && run.finished.is_none() {
                        run.finished = Some((at, finished.clone()));
                    }
                }
            }
            Event::ReviewRequested { job_id, commit, .. } => {
                self.review = Some(Review {
                    job: job_id.clone(),
                    commit: commit.clone(),
                    verdict: None,
                    detail: None,
                });
            }
            Event::ReviewFinished { verdict, detail, .. } => {
                if let Some(review) = &mut self.review {
                    review.verdict = Some(*verdict);
                    review.detail = detail.clone();
                }
            }
            _ => {}
        }
    }

    fn apply_to_delivery(&mut self, event: &Event) {
        match event {
            Event::ConflictOpened(conflict) => {
                self.job_due |= !conflict.paths.is_empty();
                self.conflict = Some(conflict.clone());
                self.tip = Some(conflict.merge.clone());
            }
            Event::ConflictResolved { commit, .. } => {
                self.job_due = false;
                self.conflict = None;
                self.tip = Some(commit.clone());
            }
            Event::PrOpened { url, commit, .. } => self.pr = Some((url.clone(), commit.clone())),
            Event::PrCaughtUp(caught_up) => {
                self.tip = Some(caught_up.commit.clone());
                self.pr = self.pr.take().map(|(url, _)| (url, caught_up.pushed.clone()));
            }
            Event::PrMerged { .. } => {
                self.job_due = false;
                self.pinned = self.pr.as_ref().map(|(_, pushed)| pushed.clone());
            }
            Event::CiFinished(finished) => {
                self.passed_ci = finished.passed.then(|| finished.commit.clone());
                self.failed_ci = (!finished.passed).then(|| finished.commit.clone());
            }
            Event::Enqueued(entry) => {
                self.note_tip(&entry.commit);
                self.entry_is_reviewed = self.review_passed(&entry.commit);
                self.entry = Some(entry.clone());
                self.pinned = Some(entry.commit.clone());
            }
            Event::Rebased { commit, onto, .. } => {
                self.tip = Some(commit.clone());
                self.pinned = Some(commit.clone());
                self.rebased_onto = Some(onto.clone());
            }
            Event::TaskLanded(delivery) => {
                self.landing = Some(delivery.clone());
                self.landed_commits.extend(self.pinned.take());
            }
            Event::LandingSkipped { .. } => self.landing = None,
            _ => {}
        }
    }
}
