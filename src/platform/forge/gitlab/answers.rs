//! The parts of GitLab's answers that lanelog reads.

use serde::Deserialize;

use crate::platform::forge::{
    Author, Check, CheckState, Place, PullRequest, PullState, Remark, Ticket, summary,
};
use crate::platform::git::Oid;

#[derive(Deserialize)]
pub struct Project {
    pub id: u64,
    pub forked_from_project: Option<Parent>,
}

#[derive(Deserialize)]
pub struct Parent {
    pub id: u64,
    pub path_with_namespace: String,
}

#[derive(Deserialize)]
pub struct Member {
    pub access_level: u32,
}

#[derive(Default, Deserialize)]
struct User {
    id: i64,
    username: String,
}

impl From<User> for Author {
    fn from(User { id, username }: User) -> Self {
        // An access token of a project or a group, and a service account, act as users with such names.
        let is_token = ["project_", "group_"].iter().any(|start| username.starts_with(start))
            && username.contains("_bot");
        Self { is_bot: is_token || username.starts_with("service_account_"), name: username, id }
    }
}

#[derive(Deserialize)]
pub struct Listed {
    pub iid: u64,
    pub web_url: String,
    pub updated_at: String,
    pub source_project_id: Option<u64>,
    pub target_project_id: u64,
}

#[derive(Deserialize)]
pub struct MergeRequest {
    state: String,
    sha: Oid,
    author: Option<User>,
    merge_commit_sha: Option<Oid>,
    squash_commit_sha: Option<Oid>,
    #[serde(default)]
    pub detailed_merge_status: String,
}

impl From<MergeRequest> for PullRequest {
    fn from(request: MergeRequest) -> Self {
        Self {
            state: match request.state.as_str() {
                "merged" => PullState::Merged,
                "closed" => PullState::Closed,
                // A request is `locked` for the moment in which it is being merged.
                _ => PullState::Open,
            },
            head: request.sha,
            author: request.author.unwrap_or_default().username,
            merge_commit: request.merge_commit_sha.or(request.squash_commit_sha),
        }
    }
}

#[derive(Deserialize)]
pub struct Discussion {
    id: String,
    notes: Vec<Note>,
}

#[derive(Deserialize)]
struct Note {
    id: u64,
    body: String,
    author: Option<User>,
    /// Whether GitLab wrote it, as in "added 1 commit".
    system: bool,
    resolved: Option<bool>,
    position: Option<Position>,
}

#[derive(Deserialize)]
struct Position {
    head_sha: Option<Oid>,
    new_path: Option<String>,
    old_path: Option<String>,
    #[serde(flatten)]
    lines: Lines,
    line_range: Option<Range>,
}

#[derive(Deserialize)]
struct Lines {
    new_line: Option<u32>,
    old_line: Option<u32>,
}

#[derive(Deserialize)]
struct Range {
    start: Option<Lines>,
}

impl Discussion {
    pub fn into_remarks(self) -> Vec<Remark> {
        let remark = |note: Note| Remark {
            id: format!("note-{}", note.id),
            thread: Some(self.id.clone()),
            author: note.author.unwrap_or_default().into(),
            text: note.body,
            place: note.position.and_then(Position::into_place),
            is_resolved: note.resolved == Some(true),
        };
        self.notes.into_iter().filter(|note| !note.system).map(remark).collect()
    }
}

impl Position {
    fn into_place(self) -> Option<Place> {
        let is_old_side = self.lines.new_line.is_none() && self.lines.old_line.is_some();
        let line = |lines: &Lines| if is_old_side { lines.old_line } else { lines.new_line };
        let last = line(&self.lines).unwrap_or(1);
        let first = self.line_range.and_then(|range| line(&range.start?));
        Some(Place {
            commit: self.head_sha?,
            path: if is_old_side { self.old_path? } else { self.new_path? },
            first: first.unwrap_or(last),
            last,
            is_old_side,
        })
    }
}

/// A job of GitLab's own CI, or the report of another system.
#[derive(Deserialize)]
pub struct Status {
    id: u64,
    name: String,
    status: String,
    description: Option<String>,
    target_url: Option<String>,
    allow_failure: Option<bool>,
}

impl From<Status> for Check {
    fn from(status: Status) -> Self {
        let is_optional = status.allow_failure == Some(true);
        let state = match status.status.as_str() {
            "success" => CheckState::Passed,
            "failed" | "manual" if is_optional => CheckState::Skipped,
            "failed" => CheckState::Failed,
            "skipped" => CheckState::Skipped,
            "canceled" => CheckState::Cancelled,
            _ => CheckState::Pending,
        };
        let summary = summary(&[&status.description, &status.target_url]);
        Self { name: status.name, state, summary, job: Some(status.id.to_string()) }
    }
}

#[derive(Deserialize)]
pub struct Issue {
    iid: u64,
    title: String,
    description: Option<String>,
    labels: Vec<String>,
    web_url: String,
    state: String,
    author: Option<User>,
}

impl From<Issue> for Ticket {
    fn from(issue: Issue) -> Self {
        Self {
            number: issue.iid,
            title: issue.title,
            body: issue.description.unwrap_or_default(),
            labels: issue.labels,
            url: issue.web_url,
            author: issue.author.map(Author::from),
            is_open: issue.state == "opened",
            is_pull_request: false,
        }
    }
}
