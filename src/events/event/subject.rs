//! Says which project, task or job each event is about. Replay and the history index go by this.

use super::Event;
use crate::events::{JobId, ProjectId, TaskId};

/// The narrowest thing that an event is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject<'a> {
    Ledger,
    Project(&'a ProjectId),
    Task(&'a TaskId),
    Job(&'a JobId),
}

impl Event {
    pub fn subject(&self) -> Subject<'_> {
        use Event::*;
        match self {
            LedgerCreated { .. }
            | TailCut { .. }
            | HeadRebuilt { .. }
            | Recovered(_)
            | AnchorsDisowned { .. }
            | EngineSpent(_)
            | EngineCleared { .. }
            | LoginRefused { .. }
            | RequestClaimed { .. }
            | RequestReturned { .. }
            | RequestClosed { .. } => Subject::Ledger,
            RequestQueued(requested) => Subject::Project(&requested.project),
            ProjectRegistered { project, .. }
            | ProjectMoved { project, .. }
            | DatabaseRequested { project, .. }
            | DatabaseReleased { project, .. }
            | IntegratorAcquired { project, .. }
            | IntegratorReleased { project, .. }
            | AsideRemoved { project, .. }
            | WorktreePruned { project, .. } => Subject::Project(project),
            ShipPlanned(planned) => Subject::Project(&planned.project),
            ShipStarted(started) => Subject::Project(&started.project),
            ShipRehearsed(ended) | ShipExecuted(ended) => Subject::Project(&ended.project),
            ConflictOpened(conflict) => Subject::Task(&conflict.task),
            TaskLanded(delivery) => Subject::Task(&delivery.task),
            LandingPostponed(setback) | LandingBounced { setback, .. } => {
                Subject::Task(&setback.task)
            }
            JobQueued(queued) => Subject::Job(&queued.job),
            JobEnded(ended) => Subject::Job(&ended.job),
            AttemptEnded(ended) => Subject::Job(&ended.job),
            GuardDenied(denied) => Subject::Job(&denied.job),
            JobAdmitted { job, .. }
            | AttemptStarted { job, .. }
            | AttemptReserved { job, .. }
            | StopRequested { job }
            | JobRouted { job, .. }
            | JobDeferred { job, .. }
            | DeskAdvanced { job, .. }
            | JobStalled { job, .. }
            | JobOrphaned { job }
            | JobRevived { job, .. }
            | TreeUnresolved { job }
            | TreeConfirmedDead { job }
            | JobContinued { job, .. }
            | JobArchived { job }
            | JobCollected { job } => Subject::Job(job),
            TaskOpened(opened) => Subject::Task(&opened.task),
            DeskRequested(requested) => Subject::Task(&requested.task),
            GateStarted(started) => Subject::Task(&started.task),
            GateFinished(finished) => Subject::Task(&finished.task),
            Validated(validation) => Subject::Task(&validation.task),
            CheckFinished(finished) => Subject::Task(&finished.task),
            HooksFinished(finished) => Subject::Task(&finished.task),
            WorkHeld(held) => Subject::Task(&held.task),
            Enqueued(entry) => Subject::Task(&entry.task),
            LandingStarted(landing) | LandingCompleted(landing) => Subject::Task(&landing.task),
            MessageSent(sent) => Subject::Task(&sent.task),
            PrCaughtUp(caught_up) => Subject::Task(&caught_up.task),
            CiFinished(finished) => Subject::Task(&finished.task),
            FeedbackGiven { task, .. }
            | MessageDelivered { task, .. }
            | PlanFrozen { task, .. }
            | PlanEntered { task, .. }
            | PlanJoined { task, .. }
            | PlanExtended { task, .. }
            | PlanDrafting { task }
            | PlanGaveUp { task, .. }
            | PlanRestarted { task, .. }
            | Squashed { task, .. }
            | FixStarted { task, .. }
            | PlanPaused { task, .. }
            | PlanResumed { task }
            | TaskStacked { task, .. }
            | ContestOpened { task, .. }
            | ContestJoined { task, .. }
            | ContestEntered { task, .. }
            | ContestDecided { task, .. }
            | GateSet { task, .. }
            | BudgetSet { task, .. }
            | ScopeSet { task, .. }
            | LaneClaimed { task, .. }
            | PathsClaimed { task, .. }
            | ClaimsReleased { task }
            | PermitGranted { task, .. }
            | HolderConfirmedDead { task, .. }
            | TaskClosed { task }
            | BatonStateSet { task, .. }
            | BatonKept { task }
            | BatonRetracted { task, .. }
            | BatonReopened { task, .. }
            | BatonSeated { task }
            | BatonPlaced { task, .. }
            | BatonParked { task, .. }
            | BatonNoted { task, .. }
            | CriterionSet { task, .. }
            | WaitSet { task, .. }
            | OwnerSet { task, .. }
            | SessionBound { task, .. }
            | SessionUnbound { task, .. }
            | JobAttached { task, .. }
            | JobReturned { task, .. }
            | BatonSnapped { task, .. }
            | HoldRaised { task, .. }
            | HoldAnswered { task, .. }
            | HoldCleared { task, .. }
            | ApprovalDecided { task, .. }
            | DriverStarted { task, .. }
            | DriverHandedOver { task, .. }
            | SlotReleased { task }
            | WorkerCodeFound { task }
            | TaskQueued(crate::events::TaskQueued { task, .. })
            | DriverFinished { task, .. }
            | DeskOpened { task, .. }
            | DeskAbandoned { task, .. }
            | DeskRemovalStarted { task, .. }
            | DeskRemoved { task, .. }
            | DeskKept { task, .. }
            | DeskMoved { task, .. }
            | DeskSaved { task, .. }
            | CommandSet { task, .. }
            | ReviewRequested { task, .. }
            | ReviewFinished { task, .. }
            | ConflictResolved { task, .. }
            | PrRequested { task, .. }
            | PrOpened { task, .. }
            | PrObserved { task, .. }
            | PrUnfollowed { task }
            | PrMerged { task, .. }
            | PrClosed { task }
            | CommentAdded { task, .. }
            | CommentsSent { task, .. }
            | CommentDismissed { task, .. }
            | CommentsReplied { task, .. }
            | ReviewSeen { task, .. }
            | Promoted { task }
            | Dequeued { task }
            | Rebased { task, .. }
            | LandingAborted { task, .. }
            | LandingSkipped { task, .. } => Subject::Task(task),
        }
    }
}
