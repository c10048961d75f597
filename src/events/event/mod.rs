//! Every kind of event. Each is stored under a name that says what happened, as `noun.past_tense`.
//!
//! To add one, add a variant here, give it a subject in `subject.rs`, and list it in `docs/ledger.md`.
//! `tagged.rs` reads events back.

mod subject;
mod tagged;

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use subject::Subject;

use super::*;
use crate::platform::clock::Timestamp;
use crate::platform::git::{Checkout, Oid, Remote, Saved};
use crate::platform::process::Process;

tagged::events! {
    #[serde(rename = "ledger.created")]
    LedgerCreated { ledger: LedgerId },
    #[serde(rename = "ledger.tail_cut")]
    TailCut { saved_as: String, bytes: u64, digest: Digest },
    #[serde(rename = "ledger.head_rebuilt")]
    HeadRebuilt { was: HeadFault },
    #[serde(rename = "ledger.recovered")]
    Recovered(Recovered),
    /// A person has accepted that the records with these hashes, which git notes name, are gone.
    #[serde(rename = "ledger.anchors_disowned")]
    AnchorsDisowned { hashes: Vec<Digest> },

    #[serde(rename = "project.registered")]
    ProjectRegistered { project: ProjectId, root: PathBuf, git_dir: PathBuf },
    #[serde(rename = "project.moved")]
    ProjectMoved { project: ProjectId, root: PathBuf, git_dir: PathBuf },

    #[serde(rename = "task.opened")]
    TaskOpened(TaskOpened),
    #[serde(rename = "task.feedback_given")]
    FeedbackGiven { task: TaskId, brief: Digest },
    #[serde(rename = "message.sent")]
    MessageSent(MessageSent),
    /// The job's engine has acknowledged the message, so no later job is sent it as news.
    #[serde(rename = "message.delivered")]
    MessageDelivered { task: TaskId, message: MessageId, job_id: JobId },
    #[serde(rename = "task.gate_set")]
    GateSet { task: TaskId, command: Digest },
    /// The task was reopened, and has what its earlier self had left of its budget.
    #[serde(rename = "task.budget_set")]
    BudgetSet { task: TaskId, cap: Amount },
    #[serde(rename = "task.command_set")]
    CommandSet { task: TaskId, command: Digest },
    /// The task has code that a worker wrote, although no job has run for the task itself.
    #[serde(rename = "task.worker_code_found")]
    WorkerCodeFound { task: TaskId },
    /// A person has confirmed that the process which held the task is dead.
    #[serde(rename = "task.holder_vouched")]
    HolderConfirmedDead { task: TaskId, process: Process },
    #[serde(rename = "task.closed")]
    TaskClosed { task: TaskId },
    #[serde(rename = "baton.state_set")]
    BatonStateSet { task: TaskId, state: BatonState },
    /// Someone has written on the baton, so only a person closes it.
    #[serde(rename = "baton.kept")]
    BatonKept { task: TaskId },
    /// The task's work is in this worktree, for as long as the task has none of its own.
    #[serde(rename = "baton.placed")]
    BatonPlaced { task: TaskId, place: Checkout, takes_slot: bool },
    /// The task has a writer slot, until it leaves `active` and `review`.
    #[serde(rename = "baton.seated")]
    BatonSeated { task: TaskId },
    #[serde(rename = "baton.parked")]
    BatonParked { task: TaskId, until: Timestamp },
    #[serde(rename = "baton.noted")]
    BatonNoted {
        task: TaskId,
        #[serde(flatten)]
        note: Note,
    },
    #[serde(rename = "baton.retracted")]
    BatonRetracted { task: TaskId, start: Text },
    #[serde(rename = "baton.reopened")]
    BatonReopened { task: TaskId, from: TaskId, holds_made: u32 },
    #[serde(rename = "baton.criterion_set")]
    CriterionSet {
        task: TaskId,
        #[serde(flatten)]
        criterion: Criterion,
    },
    #[serde(rename = "baton.wait_set")]
    WaitSet { task: TaskId, on: Option<Wait> },
    #[serde(rename = "baton.owner_set")]
    OwnerSet { task: TaskId, owner: EngineName },
    #[serde(rename = "baton.session_bound")]
    SessionBound { task: TaskId, session: SessionId },
    #[serde(rename = "baton.session_unbound")]
    SessionUnbound { task: TaskId, session: SessionId },
    #[serde(rename = "baton.job_attached")]
    JobAttached { task: TaskId, job_id: JobId },
    #[serde(rename = "baton.job_returned")]
    JobReturned { task: TaskId, job_id: JobId, state: EndState },
    #[serde(rename = "baton.snapped")]
    BatonSnapped {
        task: TaskId,
        #[serde(flatten)]
        snap: Snap,
    },

    #[serde(rename = "hold.raised")]
    HoldRaised {
        task: TaskId,
        hold: HoldId,
        #[serde(flatten)]
        need: Need,
    },
    /// An item in the inbox was answered. An answer is never an approval.
    #[serde(rename = "hold.answered")]
    HoldAnswered {
        task: TaskId,
        hold: HoldId,
        #[serde(flatten)]
        reply: Reply,
    },
    #[serde(rename = "hold.cleared")]
    HoldCleared { task: TaskId, hold: HoldId },
    #[serde(rename = "approval.decided")]
    ApprovalDecided {
        task: TaskId,
        hold: HoldId,
        #[serde(flatten)]
        reply: Reply,
    },

    #[serde(rename = "task.scope_set")]
    ScopeSet { task: TaskId, scope: Scope },
    #[serde(rename = "lane.claimed")]
    LaneClaimed { task: TaskId, lane: LaneName },
    #[serde(rename = "paths.claimed")]
    PathsClaimed { task: TaskId, patterns: Vec<String> },
    #[serde(rename = "claims.released")]
    ClaimsReleased { task: TaskId },
    #[serde(rename = "task.validated")]
    Validated(Validation),
    #[serde(rename = "task.held")]
    WorkHeld(HeldWork),
    #[serde(rename = "permit.granted")]
    PermitGranted { task: TaskId, paths: Vec<String>, reason: Text },

    #[serde(rename = "driver.started")]
    DriverStarted { task: TaskId, process: Process, order: TaskOptions },
    #[serde(rename = "driver.handed_over")]
    DriverHandedOver { task: TaskId, process: Process },
    #[serde(rename = "driver.slot_released")]
    SlotReleased { task: TaskId },
    #[serde(rename = "task.queued")]
    TaskQueued(TaskQueued),
    #[serde(rename = "driver.finished")]
    DriverFinished { task: TaskId, outcome: Outcome, detail: Option<Text> },

    #[serde(rename = "desk.requested")]
    DeskRequested(DeskRequested),
    #[serde(rename = "desk.opened")]
    DeskOpened { task: TaskId, desk: DeskId, git_dir: PathBuf, furnishings: Digest },
    #[serde(rename = "desk.moved")]
    DeskMoved { task: TaskId, desk: DeskId, worktree: Checkout },
    /// An untouched desk caught up with its target, just before `job` started there.
    #[serde(rename = "desk.advanced")]
    DeskAdvanced { job: JobId, base: Oid },
    #[serde(rename = "desk.abandoned")]
    DeskAbandoned { task: TaskId, desk: DeskId },
    #[serde(rename = "desk.removal_started")]
    DeskRemovalStarted { task: TaskId, desk: DeskId, tip: Option<Oid>, process: Process },
    #[serde(rename = "desk.saved")]
    DeskSaved { task: TaskId, desk: DeskId, saved: Saved },
    #[serde(rename = "desk.removed")]
    DeskRemoved { task: TaskId, desk: DeskId },
    #[serde(rename = "desk.kept")]
    DeskKept { task: TaskId, desk: DeskId, detail: Text },
    #[serde(rename = "database.requested")]
    DatabaseRequested { project: ProjectId, desk: DeskId, name: String },
    #[serde(rename = "database.released")]
    DatabaseReleased { project: ProjectId, desk: DeskId, dropped: bool },
    /// Build output was removed from a worktree. With no `paths`, the worktree itself was removed,
    /// and it was not a desk.
    #[serde(rename = "worktree.pruned")]
    WorktreePruned { project: ProjectId, worktree: PathBuf, paths: Vec<String> },
    /// `wt gc` is deleting the files that were set aside of this worktree. `paths` names the first few.
    #[serde(rename = "aside.removed")]
    AsideRemoved {
        project: ProjectId,
        worktree: PathBuf,
        desk: Option<DeskId>,
        paths: Text,
        bytes: u64,
    },

    #[serde(rename = "job.queued")]
    JobQueued(JobQueued),
    /// The job has its slots, under these caps. `max_age_s` is how old its usage reading could be
    /// at `decided_at`. There is no `max_writers` if a person's session had the worktree's writer
    /// slot already.
    #[serde(rename = "job.admitted")]
    JobAdmitted {
        job: JobId,
        usable_slots: u32,
        max_writers: Option<u32>,
        decided_at: Timestamp,
        max_age_s: u64,
        waited_for: Vec<Text>,
    },
    #[serde(rename = "attempt.started")]
    AttemptStarted {
        job: JobId,
        attempt: u8,
        engine: EngineName,
        basis: Basis,
        /// What the attempt may spend at first, if it counts against a budget.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reserved: Option<Reservation>,
    },
    /// The running attempt has reserved more of its budgets.
    #[serde(rename = "attempt.reserved")]
    AttemptReserved { job: JobId, reserved: Reservation },
    #[serde(rename = "attempt.ended")]
    AttemptEnded(AttemptEnded),
    #[serde(rename = "guard.denied")]
    GuardDenied(Denied),
    /// The job has joined this engine's queue.
    #[serde(rename = "job.routed")]
    JobRouted { job: JobId, engine: EngineName, slots: u32, kind: Kind, route: Text },
    #[serde(rename = "job.deferred")]
    JobDeferred {
        job: JobId,
        #[serde(flatten)]
        deferral: Deferral,
    },
    #[serde(rename = "engine.spent")]
    EngineSpent(Spent),
    #[serde(rename = "engine.cleared")]
    EngineCleared { engine: EngineName },
    /// The vendor refused this login, so the engine's jobs wait until it is known to be good again.
    #[serde(rename = "engine.login_refused")]
    LoginRefused { engine: EngineName, account: Text },
    #[serde(rename = "job.stop_requested")]
    StopRequested { job: JobId },
    #[serde(rename = "job.ended")]
    JobEnded(JobEnded),
    #[serde(rename = "job.stalled")]
    JobStalled { job: JobId, attempt: u8 },
    #[serde(rename = "job.orphaned")]
    JobOrphaned { job: JobId },
    #[serde(rename = "job.revived")]
    JobRevived { job: JobId, supervisor: Process },
    /// A kill of the job's processes could not be confirmed.
    #[serde(rename = "job.tree_unresolved")]
    TreeUnresolved { job: JobId },
    /// A person has confirmed that the job's processes are dead.
    #[serde(rename = "job.tree_vouched")]
    TreeConfirmedDead { job: JobId },
    #[serde(rename = "job.continued")]
    JobContinued { job: JobId, sequel: JobId },
    #[serde(rename = "job.archived")]
    JobArchived { job: JobId },
    #[serde(rename = "job.collected")]
    JobCollected { job: JobId },

    #[serde(rename = "request.queued")]
    RequestQueued(Requested),
    #[serde(rename = "request.claimed")]
    RequestClaimed { request: Digest, process: Process },
    #[serde(rename = "request.returned")]
    RequestReturned { request: Digest, failure: Option<Text> },
    #[serde(rename = "request.closed")]
    RequestClosed { request: Digest },

    #[serde(rename = "contest.opened")]
    ContestOpened { task: TaskId, order: TaskOptions },
    #[serde(rename = "contest.joined")]
    ContestJoined { task: TaskId, contest: TaskId },
    #[serde(rename = "contest.entered")]
    ContestEntered {
        task: TaskId,
        #[serde(flatten)]
        entrant: Entrant,
    },
    /// The task was picked, and takes its contest's name.
    #[serde(rename = "contest.decided")]
    ContestDecided { task: TaskId, slug: Slug },

    /// A version of the plan file was stored. `carried` has the members of an earlier, closed run
    /// of the same plan.
    #[serde(rename = "plan.frozen")]
    PlanFrozen {
        task: TaskId,
        #[serde(flatten)]
        frozen: PlanVersion,
        carried: Members,
    },
    #[serde(rename = "plan.entered")]
    PlanEntered { task: TaskId, key: Slug, member: TaskId },
    #[serde(rename = "plan.joined")]
    PlanJoined {
        task: TaskId,
        plan: TaskId,
        /// The tasks that it directly depends on.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        after: Vec<TaskId>,
        /// The other projects that it depends on, at any depth. Its workers' reports may quote them.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        upstream: Vec<ProjectId>,
    },
    /// A follow-up has joined the plan, which is now stored under this digest.
    #[serde(rename = "plan.extended")]
    PlanExtended { task: TaskId, key: Slug, digest: Digest, tasks: usize },
    /// The task stands for one job that drafts a plan, and closes when that job ends.
    #[serde(rename = "plan.drafting")]
    PlanDrafting { task: TaskId },
    /// The task of that key could not be started, or kept being cut off.
    #[serde(rename = "plan.gave_up")]
    PlanGaveUp { task: TaskId, key: Slug, detail: Text },
    /// The plan has tried again to start the task of that key, or has tried in vain.
    #[serde(rename = "plan.restarted")]
    PlanRestarted { task: TaskId, key: Slug },
    #[serde(rename = "plan.paused")]
    PlanPaused {
        task: TaskId,
        #[serde(flatten)]
        pause: Pause,
        /// The pause's item in the inbox, if it needs a person.
        hold: Option<HoldId>,
    },
    #[serde(rename = "plan.resumed")]
    PlanResumed { task: TaskId },
    #[serde(rename = "task.stacked")]
    TaskStacked {
        task: TaskId,
        #[serde(flatten)]
        stack: Stack,
    },

    #[serde(rename = "gate.started")]
    GateStarted(GateStarted),
    #[serde(rename = "gate.finished")]
    GateFinished(GateFinished),

    #[serde(rename = "hooks.finished")]
    HooksFinished(HooksFinished),
    /// The task's branch was moved to a commit with the same tree, and the history that is to be pushed.
    #[serde(rename = "task.squashed")]
    Squashed { task: TaskId, from: Oid, commit: Oid },
    #[serde(rename = "check.finished")]
    CheckFinished(CheckFinished),
    /// The work goes back to its worker. This uses up one of the task's `--fix` rounds.
    #[serde(rename = "fix.started")]
    FixStarted { task: TaskId, cause: Outcome, detail: Option<Text> },
    #[serde(rename = "review.requested")]
    ReviewRequested { task: TaskId, job_id: JobId, commit: Oid },
    #[serde(rename = "review.finished")]
    ReviewFinished { task: TaskId, job_id: JobId, verdict: ReviewVerdict, detail: Option<Text> },
    #[serde(rename = "conflict.opened")]
    ConflictOpened(Conflict),
    #[serde(rename = "conflict.resolved")]
    ConflictResolved { task: TaskId, commit: Oid },
    #[serde(rename = "pr.requested")]
    PrRequested { task: TaskId, remote: Remote, commit: Oid },
    #[serde(rename = "pr.opened")]
    PrOpened { task: TaskId, url: Text, commit: Oid },
    #[serde(rename = "pr.observed")]
    PrObserved { task: TaskId, standing: PrStanding },
    #[serde(rename = "pr.caught_up")]
    PrCaughtUp(CaughtUp),
    /// The user has stopped following the pull request, which stays open.
    #[serde(rename = "pr.unfollowed")]
    PrUnfollowed { task: TaskId },
    /// The forge has merged the pull request. Its landing follows in the same record.
    #[serde(rename = "pr.merged")]
    PrMerged { task: TaskId, commit: Oid },
    #[serde(rename = "pr.closed")]
    PrClosed { task: TaskId },
    #[serde(rename = "ci.finished")]
    CiFinished(CiFinished),

    #[serde(rename = "comment.added")]
    CommentAdded {
        task: TaskId,
        comment: CommentId,
        #[serde(flatten)]
        new: NewComment,
    },
    /// These comments are in that message to the worker. `is_round` is set if no person asked for that.
    #[serde(rename = "comment.sent")]
    CommentsSent { task: TaskId, comments: Vec<CommentId>, message: MessageId, is_round: bool },
    #[serde(rename = "comment.dismissed")]
    CommentDismissed { task: TaskId, comment: CommentId },
    /// The worker's answers to these comments are on the pull request.
    #[serde(rename = "comment.replied")]
    CommentsReplied { task: TaskId, comments: Vec<CommentId> },
    /// The user has looked at the work from `base` to `commit`, on the review screen.
    #[serde(rename = "review.seen")]
    ReviewSeen { task: TaskId, base: Oid, commit: Oid },

    #[serde(rename = "integrator.acquired")]
    IntegratorAcquired {
        project: ProjectId,
        tasks: Vec<TaskId>,
        process: Process,
        session: Option<SessionId>,
    },
    /// The project's lock for landing is free. `broken` is a person's reason for clearing a dead
    /// holder.
    #[serde(rename = "integrator.released")]
    IntegratorReleased { project: ProjectId, broken: Option<Text> },

    #[serde(rename = "landing.enqueued")]
    Enqueued(Entry),
    /// The entry goes to the head of its queue.
    #[serde(rename = "landing.promoted")]
    Promoted { task: TaskId },
    #[serde(rename = "landing.dequeued")]
    Dequeued { task: TaskId },
    #[serde(rename = "landing.rebased")]
    Rebased { task: TaskId, onto: Oid, commit: Oid },
    #[serde(rename = "landing.started")]
    LandingStarted(Landing),
    #[serde(rename = "landing.completed")]
    LandingCompleted(Landing),
    /// The target did not move.
    #[serde(rename = "landing.aborted")]
    LandingAborted { task: TaskId, detail: Text },
    #[serde(rename = "task.landed")]
    TaskLanded(Delivery),
    /// The entry could not land yet, and keeps its place.
    #[serde(rename = "landing.postponed")]
    LandingPostponed(FailedLanding),
    /// The target had every change already.
    #[serde(rename = "landing.skipped")]
    LandingSkipped { task: TaskId, commit: Oid, tip: Oid },
    #[serde(rename = "landing.bounced")]
    LandingBounced {
        cause: Bounce,
        #[serde(flatten)]
        setback: FailedLanding,
    },

    #[serde(rename = "shipment.planned")]
    ShipPlanned(ShipPlanned),
    #[serde(rename = "shipment.started")]
    ShipStarted(ShipStarted),
    /// A dry run has ended. If it succeeded, this event is the receipt for one execution.
    #[serde(rename = "shipment.rehearsed")]
    ShipRehearsed(ShipEnded),
    #[serde(rename = "shipment.executed")]
    ShipExecuted(ShipEnded),
}

/// What was wrong with the ledger's `HEAD` file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum HeadFault {
    Missing,
    Garbled,
}

/// What `audit recover` kept and lost of a damaged ledger.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Recovered {
    /// The `seq` of the last record that was kept.
    pub kept: u64,
    /// How many records are known to have come after the last one that was kept.
    pub lost: u64,
    pub cause: Text,
    /// The folder that has the damaged files.
    pub saved_as: String,
    /// The highest desk id in the lost records, so that it is not used again.
    pub desks_made: u32,
}
