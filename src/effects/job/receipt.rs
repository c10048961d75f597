//! A job's receipt records what lanelog observed, whatever the worker claimed.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Request;
use crate::error::Result;
use crate::events::{
    Access, AttemptEnded, Basis, Confinement, Digest, EndReason, EndState, EngineName, JobEnded,
    JobId, Kind, Slug, Spent, Text, Tokens, WorkersReply,
};
use crate::platform::clock::Timestamp;
use crate::platform::files;
use crate::platform::git::Oid;
use crate::projections::{Attempt, Job};
use crate::runtime::home::{read_json, to_json};
use crate::runtime::{Context, JobFolder};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub job: JobId,
    pub task: Option<Slug>,
    pub engine: EngineName,
    pub kind: Kind,
    pub access: Access,
    pub worktree: PathBuf,

    pub state: EndState,
    pub reason: Option<EndReason>,
    pub detail: Option<Text>,
    /// The code that `lanelog run` exits with.
    pub exit_code: u8,
    pub engine_exit_code: Option<i32>,
    /// When a usage limit lifts.
    pub resets_at: Option<Timestamp>,

    pub requested_model: Option<String>,
    pub effort: Option<String>,
    /// The model that answered.
    pub model: Option<Text>,
    pub session_id: Option<Text>,
    pub tokens: Option<Tokens>,
    pub bad_lines: u64,

    pub files_changed: Vec<String>,
    pub commit: Option<Oid>,
    /// The digest of the stored commit message that the worker proposed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<Digest>,
    /// The worker's final message, shortened, and without the commit message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<Text>,
    /// What the worker said of each comment that it was sent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replies: Vec<WorkersReply>,
    /// The briefs of the further work that the worker proposed for its plan.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub follow_ups: Vec<Text>,
    /// The question that the worker ended with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<Text>,
    /// The files that were left out of the commit, each with the reason.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    /// The names of the variables that were kept from the worker.
    pub env_stripped: Vec<String>,
    /// What confined the last attempt.
    pub confinement: Option<Confinement>,
    pub guard_denials: usize,

    pub queued_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub ended_at: Timestamp,
    pub attempts: Vec<AttemptReceipt>,
    /// This is set if the last attempt left its engine spent.
    pub spent: Option<Spent>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AttemptReceipt {
    #[serde(flatten)]
    pub ended: AttemptEnded,
    pub started_at: Timestamp,
    pub basis: Basis,
    pub requested_model: Option<String>,
    pub effort: Option<String>,
}

impl AttemptReceipt {
    pub(super) fn new(attempt: &Attempt, ended: &AttemptEnded, request: Option<&Request>) -> Self {
        let launch = request.and_then(|request| request.launch(&attempt.engine).ok());
        Self {
            ended: ended.clone(),
            started_at: attempt.started_at,
            basis: attempt.basis.clone(),
            requested_model: launch.and_then(|launch| launch.model.clone()),
            effort: launch.and_then(|launch| launch.effort.clone()),
        }
    }
}

impl Receipt {
    /// Returns the receipt whose digest is in the ledger, or None if the job has not ended.
    pub fn of(ctx: &Context, job: &Job) -> Result<Option<Self>> {
        let path = ctx.home().job(job.id()).receipt();
        match &job.ending {
            Some(ending) => read_json(&path, ending.facts.receipt).map(Some),
            None => Ok(None),
        }
    }

    /// Returns a receipt that a supervisor wrote, and then could not record in the ledger.
    pub fn left_in(folder: &JobFolder, job: &JobId) -> Option<Self> {
        let text = fs::read_to_string(folder.receipt()).ok()?;
        serde_json::from_str(&text)
            .ok()
            .filter(|receipt: &Self| receipt.job == *job && to_json(receipt) == text)
    }

    pub(super) fn write(&self, folder: &JobFolder) -> Result<()> {
        files::replace(&folder.summary(), self.main_facts().as_bytes())?;
        files::replace_durably(&folder.receipt(), to_json(self).as_bytes())
    }

    pub fn event(&self) -> JobEnded {
        JobEnded {
            job: self.job.clone(),
            state: self.state,
            reason: self.reason,
            detail: self.detail.clone(),
            model: self.model.clone(),
            tokens: self.tokens,
            files_changed: self.files_changed.len(),
            commit: self.commit.clone(),
            message: self.message,
            summary: self.summary.clone(),
            replies: self.replies.clone(),
            receipt: Digest::of(to_json(self).as_bytes()),
        }
    }

    /// Returns the text of `result.txt`, which has the main facts on a line each, for `grep` and `cat`.
    fn main_facts(&self) -> String {
        let facts = [
            ("job", Some(self.job.to_string())),
            ("state", Some(self.state.to_string())),
            ("exit_code", Some(self.exit_code.to_string())),
            ("detail", self.detail.as_ref().map(Text::to_string)),
            ("engine", Some(self.engine.to_string())),
            ("model", self.model.as_ref().map(Text::to_string)),
            ("confinement", self.confinement.as_ref().map(Confinement::to_string)),
            ("files_changed", Some(self.files_changed.len().to_string())),
            ("commit", self.commit.as_ref().map(Oid::to_string)),
        ];
        let line = |(name, value): (&str, Option<String>)| {
            Some(format!("{name}: {}\n", value?.replace(char::is_control, " ")))
        };
        facts.into_iter().filter_map(line).collect()
    }
}
