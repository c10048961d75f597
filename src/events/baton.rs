//! What the ledger says about batons: notes, acceptance, waits, holds and checkpoints.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CriterionId, EngineName, JobId, Percent, TaskId, Text};
use crate::platform::git::{Branch, Oid};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum BatonState {
    #[default]
    Active,
    Review,
    Landed,
    Closed,
    WaitingOnYou,
    WaitingExternal,
    Parked,
}

impl BatonState {
    /// Returns whether a person's worktree takes a writer slot in this state.
    pub fn takes_writer_slot(self) -> bool {
        matches!(self, Self::Active | Self::Review)
    }
}

/// What a baton waits on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    Lead,
    User,
    Job(JobId),
    Task(TaskId),
}

/// One thing written on a baton.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Note {
    pub field: Field,
    pub text: Text,
    /// Why a decision was taken, or what evidence showed.
    pub detail: Option<Text>,
    /// The user's own words.
    pub quote: Option<Text>,
    pub kind: Option<EvidenceKind>,
}

impl Note {
    pub fn new(field: Field, text: Text) -> Self {
        Self { field, text, detail: None, quote: None, kind: None }
    }

    pub fn starts_with(&self, start: &Text) -> bool {
        self.text.as_str().starts_with(start.as_str())
    }
}

/// The part of a baton that a note belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Field {
    Goal,
    Title,
    Tracker,
    Next,
    /// Why the baton is in its state.
    Reason,
    /// What the baton waits for, outside lanelog.
    External,
    Done,
    Then,
    Decision,
    Rejected,
    Evidence,
    ReadFirst,
    DoNot,
    Verify,
    Prohibition,
}

impl Field {
    /// Returns whether a new note replaces the last one, instead of joining a list.
    pub fn is_single(self) -> bool {
        use Field::*;
        matches!(self, Goal | Title | Tracker | Next | Reason | External)
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum EvidenceKind {
    Source,
    Test,
    Review,
    Integration,
    Deploy,
    Prod,
}

/// An acceptance item.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Criterion {
    pub id: CriterionId,
    pub criterion: Text,
    pub status: Check,
    pub evidence: Option<Text>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    #[value(name = "not_run")]
    NotRun,
    Fail,
    Pass,
    Blocked,
    #[serde(rename = "n/a")]
    #[value(name = "n/a")]
    NotApplicable,
}

/// The id of a hold, such as `H1`. Ids are counted for each baton, and never reused.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String", into = "String")]
pub struct HoldId(pub u32);

impl fmt::Display for HoldId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "H{}", self.0)
    }
}

impl From<HoldId> for String {
    fn from(id: HoldId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for HoldId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let number = text.strip_prefix(['H', 'h']).and_then(|digits| digits.parse().ok());
        number.map(Self).ok_or_else(|| format!("`{text}` is not a hold's id, such as H1"))
    }
}

/// What a hold asks of a person.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Need {
    /// A question for the user. `record` and `count` say what it concerns, and how many of them.
    Question { text: Text, record: Option<Text>, count: Option<u64> },
    /// A question from the job's worker, with any choices that it offers. The answer is sent to the worker.
    WorkerQuestion { text: Text, options: Vec<Text>, job_id: JobId },
    /// A request for the user's approval of an action.
    Approval { action: Text, text: Text },
    /// A job that the baton owns has ended, and nobody has read its result.
    Collect { job_id: JobId },
    /// The worker of the task `from` proposes more work for this plan. The text would be its brief.
    FollowUp { text: Text, from: TaskId, job_id: JobId },
}

/// A person's answer or decision, with their own words.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reply {
    /// This is None for an answer that is neither a yes nor a no. A decision is always one of them.
    pub yes: Option<bool>,
    pub words: Text,
}

/// Where the work stood at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Snap {
    pub reason: SnapReason,
    pub branch: Option<Branch>,
    pub head: Option<Oid>,
    /// How many paths had uncommitted changes.
    pub uncommitted: usize,
    /// The first few of the paths that had uncommitted changes.
    pub dirty: Vec<Text>,
    /// How much of each engine's fullest usage window had been used.
    pub meters: Vec<(EngineName, Percent)>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum SnapReason {
    Checkpoint,
    Limit,
    Handoff,
    Job,
    User,
}
