//! The parts of GitHub's answers that lanelog reads.

use serde::Deserialize;

use crate::platform::forge::{
    Author, Check, CheckState, Place, PullRequest, PullState, Remark, Ticket, summary,
};
use crate::platform::gh::Named;
use crate::platform::git::Oid;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct User {
    pub login: String,
    r#type: String,
}

#[derive(Deserialize)]
pub struct Repository {
    pub allow_squash_merge: Option<bool>,
    pub allow_merge_commit: Option<bool>,
    pub allow_rebase_merge: Option<bool>,
}

#[derive(Deserialize)]
pub struct Rights {
    pub permission: String,
}

/// A pull request, as `gh pr list` prints it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    pub url: String,
    pub is_cross_repository: bool,
    pub head_repository_owner: Option<User>,
}

#[derive(Deserialize)]
pub struct Pull {
    state: String,
    merged: bool,
    head: Head,
    user: Option<User>,
    merge_commit_sha: Option<Oid>,
    #[serde(default)]
    pub draft: bool,
    pub mergeable_state: String,
}

#[derive(Deserialize)]
struct Head {
    sha: Oid,
}

impl From<Pull> for PullRequest {
    fn from(pull: Pull) -> Self {
        let state = match pull.state.as_str() {
            _ if pull.merged => PullState::Merged,
            "open" => PullState::Open,
            _ => PullState::Closed,
        };
        Self {
            state,
            head: pull.head.sha,
            author: pull.user.unwrap_or_default().login,
            // Before the merge, this is a trial that is on no branch.
            merge_commit: pull.merge_commit_sha.filter(|_| pull.merged),
        }
    }
}

/// A comment on lines, a review, or a comment on the whole pull request.
#[derive(Deserialize)]
pub struct Written {
    id: u64,
    user: Option<User>,
    body: Option<String>,
    #[serde(default)]
    pub state: String,
    in_reply_to_id: Option<u64>,
    path: Option<String>,
    original_commit_id: Option<Oid>,
    original_line: Option<u32>,
    original_start_line: Option<u32>,
    side: Option<String>,
}

impl Written {
    /// `kind` keeps the ids apart, since each kind is numbered by itself.
    pub fn general(self, kind: &str) -> Remark {
        let user = self.user.unwrap_or_default();
        Remark {
            id: format!("{kind}-{}", self.id),
            thread: None,
            author: Author { is_bot: user.r#type == "Bot", name: user.login, id: 0 },
            text: self.body.unwrap_or_default(),
            place: None,
            is_resolved: false,
        }
    }

    pub fn on_lines(mut self) -> Remark {
        let thread = Some(self.in_reply_to_id.unwrap_or(self.id).to_string());
        // A comment on a whole file has no line.
        let last = self.original_line.unwrap_or(1);
        let place =
            self.original_commit_id.take().zip(self.path.take()).map(|(commit, path)| Place {
                commit,
                path,
                first: self.original_start_line.unwrap_or(last),
                last,
                is_old_side: self.side.as_deref() == Some("LEFT"),
            });
        Remark { thread, place, ..self.general("line") }
    }
}

#[derive(Deserialize)]
pub struct Runs {
    pub check_runs: Vec<Run>,
}

#[derive(Deserialize)]
pub struct Run {
    id: u64,
    name: String,
    conclusion: Option<String>,
    html_url: Option<String>,
    #[serde(default)]
    output: Output,
    app: Option<App>,
}

#[derive(Default, Deserialize)]
struct Output {
    title: Option<String>,
    summary: Option<String>,
    text: Option<String>,
}

#[derive(Deserialize)]
struct App {
    slug: Option<String>,
}

impl From<Run> for Check {
    fn from(run: Run) -> Self {
        let state = match run.conclusion.as_deref() {
            None | Some("action_required") => CheckState::Pending,
            Some("success") => CheckState::Passed,
            Some("neutral" | "skipped") => CheckState::Skipped,
            Some("cancelled" | "stale") => CheckState::Cancelled,
            Some(_) => CheckState::Failed,
        };
        let Output { title, summary: more, text } = &run.output;
        // A job of GitHub Actions has the id of its check run.
        let is_action = run.app.and_then(|app| app.slug).as_deref() == Some("github-actions");
        Self {
            name: run.name,
            state,
            summary: summary(&[title, more, text, &run.html_url]),
            job: is_action.then(|| run.id.to_string()),
        }
    }
}

#[derive(Deserialize)]
pub struct Statuses {
    pub statuses: Vec<Status>,
}

#[derive(Deserialize)]
pub struct Status {
    context: String,
    state: String,
    description: Option<String>,
    target_url: Option<String>,
}

impl From<Status> for Check {
    fn from(status: Status) -> Self {
        let state = match status.state.as_str() {
            "success" => CheckState::Passed,
            "failure" | "error" => CheckState::Failed,
            _ => CheckState::Pending,
        };
        let summary = summary(&[&status.description, &status.target_url]);
        Self { name: status.context, state, summary, job: None }
    }
}

/// A ticket, as `gh issue` prints it.
#[derive(Deserialize)]
pub struct Issue {
    number: u64,
    title: String,
    body: Option<String>,
    labels: Vec<Named>,
    url: String,
    state: Option<String>,
    author: Option<Login>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Login {
    login: String,
}

impl From<Issue> for Ticket {
    fn from(issue: Issue) -> Self {
        Self {
            number: issue.number,
            title: issue.title,
            body: issue.body.unwrap_or_default(),
            labels: issue.labels.into_iter().map(|label| label.name).collect(),
            is_open: issue.state.is_none_or(|state| state == "OPEN"),
            is_pull_request: issue.url.rsplit('/').nth(1) == Some("pull"),
            url: issue.url,
            author: issue.author.map(|it| Author { name: it.login, ..Author::default() }),
        }
    }
}
