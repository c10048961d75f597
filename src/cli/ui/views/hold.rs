//! A hold is something that a task needs from a person: an answer, an approval, or that a job's result be read.

use serde::Serialize;

use crate::cli::ui::page::{BOLD, DIM, Line, NOTE, plain, styled};
use crate::cli::ui::words;
use crate::events::{HoldId, JobId, Need, Reply, Text};
use crate::platform::clock::Timestamp;
use crate::projections::Held;
use crate::tools::inbox::Kind;

#[derive(Clone, Serialize)]
pub struct HoldView {
    pub id: HoldId,
    kind: Kind,
    at: Timestamp,
    text: Text,
    /// The choices that a worker offers with its question.
    pub options: Vec<Text>,
    action: Option<Text>,
    record: Option<Text>,
    count: Option<u64>,
    job: Option<JobId>,
    answer: Option<ReplyView>,
    /// The decision on a request for approval. Only `baton set` makes one; an answer is not one.
    approval: Option<ReplyView>,
}

#[derive(Clone, Serialize)]
struct ReplyView {
    /// This is null for an answer that is neither a yes nor a no.
    decision: Option<&'static str>,
    words: Text,
}

impl From<&Reply> for ReplyView {
    fn from(reply: &Reply) -> Self {
        Self { decision: reply.yes.map(words::yes_or_no), words: reply.words.clone() }
    }
}

impl From<&Held> for HoldView {
    fn from(held: &Held) -> Self {
        let view = Self {
            id: held.id,
            kind: Kind::Question,
            at: held.at,
            text: Text::default(),
            options: Vec::new(),
            action: None,
            record: None,
            count: None,
            job: None,
            answer: held.answer.as_ref().map(ReplyView::from),
            approval: held.decision.as_ref().map(ReplyView::from),
        };
        match held.need.clone() {
            Need::Question { text, record, count } => Self { text, record, count, ..view },
            Need::WorkerQuestion { text, options, job_id } => {
                Self { text, options, job: Some(job_id), ..view }
            }
            Need::Approval { action, text } => {
                Self { kind: Kind::Approval, text, action: Some(action), ..view }
            }
            Need::FollowUp { text, job_id, .. } => {
                Self { kind: Kind::FollowUp, text, job: Some(job_id), ..view }
            }
            Need::Collect { job_id } => Self {
                kind: Kind::Collect,
                text: Text::whole(&format!("collect {job_id}")),
                job: Some(job_id),
                ..view
            },
        }
    }
}

impl HoldView {
    pub fn is_open(&self) -> bool {
        self.answer.is_none() && self.approval.is_none()
    }

    pub fn is_open_question(&self) -> bool {
        self.is_open() && self.kind == Kind::Question
    }

    /// Returns what is asked, on one line.
    pub fn text(&self) -> String {
        let about =
            [self.count.map(|count| count.to_string()), self.record.as_ref().map(Text::to_string)];
        let about = words::join(about.into_iter().flatten(), " ");
        let text = match &self.action {
            Some(action) if self.text.as_str().is_empty() => format!("approve {action}"),
            Some(action) => format!("approve {action}: {}", self.text),
            None if about.is_empty() => self.text.to_string(),
            None => format!("{} ({about})", self.text),
        };
        text.replace('\n', " ")
    }
}

/// Returns a hold's id, what it asks, and how it was settled.
pub fn hold_line(hold: &HoldView) -> Line {
    let answered =
        |reply: &ReplyView| words::join(["answered"].into_iter().chain(reply.decision), " ");
    let outcome = match (&hold.approval, &hold.answer) {
        (Some(approval), _) if approval.decision == Some("yes") => styled(BOLD, "granted"),
        (Some(_), _) => styled(BOLD, "denied"),
        (None, Some(answer)) if hold.kind == Kind::Approval => {
            styled(NOTE, format!("not approved; {}", answered(answer)))
        }
        (None, Some(answer)) => styled(DIM, answered(answer)),
        (None, None) => styled(NOTE, "open"),
    };
    let line = plain(format!("{}  {}  ", hold.id, hold.text())).then(outcome);
    match hold.approval.as_ref().or(hold.answer.as_ref()) {
        Some(reply) if !reply.words.as_str().is_empty() => {
            line.plain(format!(": \"{}\"", reply.words).replace('\n', " "))
        }
        _ => line,
    }
}
