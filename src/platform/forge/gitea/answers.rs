//! The parts of Gitea's answers that lanelog reads.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::{Code, Error};
use crate::platform::forge::{
    Author, Check, CheckState, Place, PullRequest, PullState, Remark, Ticket, summary,
};
use crate::platform::git::Branch;

#[derive(Clone, Default, Deserialize)]
pub struct User {
    pub id: i64,
    pub login: String,
}

impl From<User> for Author {
    fn from(User { id, login }: User) -> Self {
        // The user that Gitea Actions comments as has an id below zero.
        Self { name: login, id, is_bot: id < 0 }
    }
}

#[derive(Deserialize)]
pub struct Repository {
    pub owner: User,
    pub parent: Option<Named>,
    #[serde(default)]
    pub allow_squash_merge: bool,
    pub default_merge_style: Option<String>,
}

#[derive(Deserialize)]
pub struct Named {
    pub full_name: String,
}

#[derive(Deserialize)]
pub struct Label {
    pub id: u64,
    pub name: String,
}

#[derive(Deserialize)]
pub struct Rights {
    pub permission: String,
}

pub fn allows_a_push(permission: &str) -> bool {
    matches!(permission, "write" | "admin" | "owner")
}

#[derive(Deserialize)]
pub struct Team {
    pub id: u64,
    permission: String,
    units_map: Option<BTreeMap<String, String>>,
}

impl Team {
    pub fn may_push(&self) -> bool {
        let on_code = self.units_map.as_ref().and_then(|units| units.get("repo.code"));
        allows_a_push(on_code.unwrap_or(&self.permission))
    }
}

#[derive(Deserialize)]
pub struct Pull {
    pub html_url: String,
    state: String,
    merged: bool,
    merge_commit_sha: Option<String>,
    user: Option<User>,
    head: End,
    base: End,
}

#[derive(Deserialize)]
struct End {
    r#ref: String,
    sha: String,
    repo: Option<Named>,
}

impl Pull {
    /// Whether this leads from `head` of the repository `own` to `base`.
    pub fn joins(&self, own: &str, head: &Branch, base: &Branch) -> bool {
        self.head.repo.as_ref().is_some_and(|repo| repo.full_name.eq_ignore_ascii_case(own))
            && self.head.r#ref == head.to_string()
            && self.base.r#ref == base.to_string()
    }
}

impl TryFrom<Pull> for PullRequest {
    type Error = Error;

    fn try_from(pull: Pull) -> Result<Self, Error> {
        let no_head = |_| Code::Remote.because(format!("{} has no commit", pull.html_url));
        Ok(Self {
            state: match pull.state.as_str() {
                _ if pull.merged => PullState::Merged,
                "open" => PullState::Open,
                _ => PullState::Closed,
            },
            head: pull.head.sha.try_into().map_err(no_head)?,
            author: pull.user.unwrap_or_default().login,
            merge_commit: pull.merge_commit_sha.and_then(|id| id.try_into().ok()),
        })
    }
}

#[derive(Deserialize)]
pub struct Review {
    pub id: u64,
    user: Option<User>,
    state: String,
    body: String,
    commit_id: String,
    dismissed: bool,
    pub comments_count: u32,
}

impl Review {
    pub fn is_unpublished(&self) -> bool {
        self.state == "PENDING"
    }

    pub fn stands(&self) -> bool {
        !self.is_unpublished() && self.state != "REQUEST_REVIEW"
    }

    pub fn into_remark(self) -> Option<Remark> {
        (self.state != "APPROVED").then(|| Remark {
            id: format!("review-{}", self.id),
            thread: None,
            author: self.user.unwrap_or_default().into(),
            text: self.body,
            place: None,
            is_resolved: self.dismissed,
        })
    }
}

#[derive(Deserialize)]
pub struct Comment {
    id: u64,
    user: Option<User>,
    body: String,
    #[serde(default)]
    path: String,
    /// The line in the new file, and in the old one. One of the two is zero.
    #[serde(default)]
    position: u64,
    #[serde(default)]
    original_position: u64,
    resolver: Option<User>,
}

/// The line that a thread is on. It is kept as JSON, in the place of an id.
#[derive(Serialize, Deserialize)]
pub struct Thread {
    pub path: String,
    pub new_line: u64,
    pub old_line: u64,
}

impl Comment {
    pub fn general(self) -> Remark {
        Remark {
            id: format!("comment-{}", self.id),
            thread: None,
            author: self.user.unwrap_or_default().into(),
            text: self.body,
            place: None,
            is_resolved: self.resolver.is_some(),
        }
    }

    /// The comment's own commit is the last that changed its line. The line is counted in the review's.
    pub fn on_lines(self, review: &Review) -> Remark {
        let line = self.position.max(self.original_position).try_into().unwrap_or(u32::MAX);
        let place = review.commit_id.clone().try_into().ok().map(|commit| Place {
            commit,
            path: self.path.clone(),
            first: line,
            last: line,
            is_old_side: self.position == 0,
        });
        let thread = Thread {
            path: self.path.clone(),
            new_line: self.position,
            old_line: self.original_position,
        };
        Remark { thread: serde_json::to_string(&thread).ok(), place, ..self.general() }
    }
}

#[derive(Deserialize)]
pub struct Statuses {
    pub statuses: Option<Vec<Status>>,
}

#[derive(Deserialize)]
pub struct Status {
    context: String,
    status: String,
    description: Option<String>,
    target_url: Option<String>,
}

impl From<Status> for Check {
    fn from(status: Status) -> Self {
        let state = match status.status.as_str() {
            "success" => CheckState::Passed,
            "failure" | "error" => CheckState::Failed,
            "warning" | "skipped" => CheckState::Skipped,
            _ => CheckState::Pending,
        };
        let summary = summary(&[&status.description, &status.target_url]);
        let job = status.target_url.filter(|url| url.contains("/actions/runs/"));
        Self { name: status.context, state, summary, job }
    }
}

#[derive(Deserialize)]
pub struct Jobs {
    pub jobs: Vec<Job>,
}

#[derive(Deserialize)]
pub struct Job {
    pub id: u64,
    pub html_url: String,
}

#[derive(Deserialize)]
pub struct Issue {
    number: u64,
    title: String,
    body: String,
    labels: Option<Vec<Label>>,
    html_url: String,
    state: String,
    pull_request: Option<serde::de::IgnoredAny>,
    user: Option<User>,
}

impl From<Issue> for Ticket {
    fn from(issue: Issue) -> Self {
        Self {
            number: issue.number,
            title: issue.title,
            body: issue.body,
            labels: issue.labels.into_iter().flatten().map(|label| label.name).collect(),
            url: issue.html_url,
            author: issue.user.map(Author::from),
            is_open: issue.state == "open",
            is_pull_request: issue.pull_request.is_some(),
        }
    }
}
