//! What is stored: ids, event types, the record codec and the ledger itself.
//!
//! An [`Event`] is one fact. A [`Record`] holds the events of one command, and the [`ledger`] is a hash
//! chain of records. The other modules hold the values that events carry, by topic.
//!
//! These types are the on-disk format that `docs/ledger.md` describes, so a stored name never changes.
//! Their doc comments are the descriptions in `lanelog config schema events`.

mod baton;
mod budget;
mod comment;
mod confinement;
mod contest;
mod desk;
mod digest;
mod event;
mod forge;
mod ids;
mod job;
mod landing;
mod lane;
pub mod ledger;
mod message;
mod plan;
mod record;
mod shipment;
mod task;
mod text;
mod usage;

pub use baton::{
    BatonState, Check, Criterion, EvidenceKind, Field, HoldId, Need, Note, Reply, Snap, SnapReason,
    Wait,
};
pub use budget::{Amount, Budget, BudgetOwner, Reservation, Unit, Usd};
pub use comment::{Anchor, CommentId, CommentSource, NewComment, Severity, WorkersReply};
pub use confinement::{Blocked, BlockedKind, Confinement, Confiner, Denied};
pub use contest::Entrant;
pub use desk::{DeskPlan, DeskRequested, Ports, Requested, Restored};
pub use digest::Digest;
pub use event::{Event, HeadFault, Recovered, Subject};
pub use forge::{CaughtUp, CiFinished, PrStanding};
pub use ids::{
    CriterionId, DeskId, EngineName, GateId, JobId, LaneName, LedgerId, PortName, ProjectId,
    SeatName, SessionId, Slug, TaskId,
};
pub use job::{
    Access, AttemptEnded, Deferral, EndReason, EndState, JobEnded, JobQueued, Kind, Tokens,
};
pub use landing::{
    Bounce, Conflict, Delivery, Entry, FailedLanding, GateFinished, GateRef, GateStarted, HeldWork,
    Landing, Obstacle, Part, Proof, Purpose, Requirements, ReviewVerdict, Verdict, Via,
};
pub use lane::{Scope, Validation};
pub use message::{Answered, MessageId, MessageSent};
pub use plan::{Members, Pause, PlanVersion, Stack};
pub use record::{Actor, Fault, Record, Role, Stored};
pub use shipment::{ShipEnded, ShipMode, ShipOutcome, ShipPlanned, ShipStarted};
pub use task::{
    CheckFinished, CheckKind, HookVerdict, HooksFinished, Outcome, TaskOpened, TaskOptions,
    TaskQueued,
};
pub use text::Text;
pub use usage::{Basis, Hold, Money, Overage, Percent, Reading, Source, Spent, Window};

/// Gives a unit enum `Display` by the name that it is stored under.
macro_rules! display_as_stored {
    ($($name:ty),+) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )+};
}

pub(crate) use display_as_stored;

display_as_stored!(
    Access,
    BatonState,
    Bounce,
    Check,
    EvidenceKind,
    Field,
    SnapReason,
    EndReason,
    EndState,
    HeadFault,
    Hold,
    Kind,
    Money,
    ReviewVerdict,
    ShipMode,
    ShipOutcome,
    Outcome,
    Proof,
    Role,
    Source,
    Verdict
);
