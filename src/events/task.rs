//! What the ledger says about tasks and their drivers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Amount, Digest, EngineName, JobId, ProjectId, Slug, TaskId, Text, display_as_stored};
use crate::error::Exit;
use crate::platform::git::{Branch, Oid};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TaskOpened {
    pub task: TaskId,
    pub project: ProjectId,
    pub slug: Slug,
    pub goal: Text,
    /// The digest of the stored brief. A task that is only notes, or that lands a branch made by
    /// hand, has none.
    pub brief: Option<Digest>,
    pub target: Branch,
}

/// A task that waits for its turn before it gets a desk and a job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TaskQueued {
    pub task: TaskId,
    /// The engine that it waits for, and the number of that engine's slots.
    pub engine: EngineName,
    pub slots: u32,
    /// How many desks its project has room for, if that is limited.
    pub max_desks: Option<usize>,
    /// Where its desk is to start, if not at the tip of its target.
    pub base: Option<Oid>,
}

/// What a driver was asked to do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TaskOptions {
    /// The engine that the user chose. With none, routing chooses.
    pub engine: Option<EngineName>,
    /// Whether only the model has named that engine, so that routing chooses among its vendor's accounts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub any_account: bool,
    pub model: Option<Text>,
    pub effort: Option<Text>,
    pub timeout_s: Option<u64>,
    pub urgent: bool,
    pub failover: bool,
    pub wait_for_reset: bool,
    /// How many times a failed check or a conflict goes back to the worker.
    pub fix: u32,
    pub review: bool,
    pub pr: bool,
    pub land: bool,
    pub keep: bool,
    /// The folder of the repository in which the user asked for the work, unless that was its root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// Whether the branch is taken as it is, with no worker sent to it. `lanelog pr` asks for that.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub no_worker: bool,
    /// The digest of the stored text of `--message`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<Digest>,
    /// Whether the repository's commit hooks are skipped.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub no_verify: bool,
    /// Whether the pull request is followed until it is merged or closed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub follow: bool,
    /// Whether it is also merged, once the forge's rules allow.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub merge: bool,
    /// The most that all of the task's jobs may spend. With none, the task keeps the budget that it has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget: Option<Amount>,
}

impl TaskOptions {
    /// Whether the work is meant to reach its target with no further command.
    pub fn goes_to_the_end(&self) -> bool {
        self.land || self.follow
    }
}

/// One of the checks that a driver puts a commit through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CheckKind {
    /// No conflict marker is left.
    Conflict,
    /// The commit holds the work, and stays within the task's lanes.
    Validation,
    /// The gate passes, and the work has not weakened it.
    Gate,
}

/// What a driver concluded from a check. The runs behind it have events of their own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CheckFinished {
    pub task: TaskId,
    pub check: CheckKind,
    pub commit: Oid,
    /// How the commit fell short. There is none if it passed.
    pub failure: Option<Outcome>,
    pub detail: Option<Text>,
}

/// What the repository's commit hooks said of a task's work, and of one message that is to land.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HooksFinished {
    pub task: TaskId,
    /// The branch's tip, with whatever the hooks have edited.
    pub commit: Oid,
    /// The last job whose work the message is for.
    pub job_id: Option<JobId>,
    /// The digest of the stored message that `commit-msg` was given.
    pub message: Digest,
    pub verdict: HookVerdict,
    /// The digest of the stored message that `commit-msg` left, if that is another.
    pub amended: Option<Digest>,
    pub detail: Option<Text>,
    /// The digest of the stored end of a failed hook's output.
    pub log: Option<Digest>,
}

/// How a run of the commit hooks ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum HookVerdict {
    Passed,
    /// The user gave `--no-verify`.
    Skipped,
    Refused,
    /// `commit-msg` refused a message that no worker can change.
    MessageRefused,
    CouldNotRun,
}

impl HookVerdict {
    /// Returns where this verdict leaves the task, unless the work may go on.
    pub fn failure(self) -> Option<Outcome> {
        match self {
            Self::Passed | Self::Skipped => None,
            Self::Refused => Some(Outcome::HookRefused),
            Self::MessageRefused => Some(Outcome::MessageRefused),
            Self::CouldNotRun => Some(Outcome::HookCouldNotRun),
        }
    }
}

/// Where a driver left its task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Review,
    Landed,
    /// The task is in the land queue, behind something that only a person can release.
    Queued,
    /// The worker has asked a question, and the answer carries the task on.
    Asked,
    /// The work is in its pull request, which another process follows.
    Following,
    /// The work has comments that nobody has dealt with, so it has not landed.
    Commented,
    EngineFailed,
    LimitHit,
    /// One of the task's budgets has no room for more work.
    Budget,
    NoChange,
    /// One of the repository's commit hooks refused the work, or the worker's message.
    HookRefused,
    /// `commit-msg` refused a message that a person wrote, so no worker is sent.
    MessageRefused,
    /// A commit hook failed through no fault of the work, so no worker is sent.
    HookCouldNotRun,
    OutOfLane,
    QualityFailed,
    GateFailed,
    /// The gate failed through no fault of the work, so no worker is sent.
    GateCouldNotRun,
    /// A person must look at the work before it lands.
    Held,
    ReviewBlocked,
    ReviewMissing,
    Conflict,
    NotLanded,
    Stopped,
    /// A rule forbade the next step.
    Refused,
    Error,
    /// The driver died.
    Lost,
}

impl Outcome {
    /// Returns whether a worker could be sent to mend this failure.
    pub fn is_fixable(self) -> bool {
        matches!(
            self,
            Self::HookRefused
                | Self::OutOfLane
                | Self::QualityFailed
                | Self::GateFailed
                | Self::ReviewBlocked
                | Self::Conflict
        )
    }

    pub fn exit(self) -> Exit {
        match self {
            Self::Review | Self::Landed => Exit::Ok,
            Self::Refused | Self::OutOfLane | Self::Held | Self::Commented => Exit::Refused,
            Self::Queued | Self::Asked | Self::Following => Exit::Pending,
            Self::LimitHit | Self::Budget => Exit::Limit,
            _ => Exit::Failed,
        }
    }
}

display_as_stored!(CheckKind, HookVerdict);
