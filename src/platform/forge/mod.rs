//! A forge is the service that hosts a repository's pull requests, checks and tickets.
//!
//! [`connect`] finds a project's forge, and returns it as a [`Forge`]. `github` and `gitlab` go through the vendors'
//! own programs, which hold the login, and `gitea` speaks `http` itself. All three read through `api`, which turns
//! pages and makes conditional requests. GitLab's merge requests are called pull requests here.

mod address;
mod api;
mod connect;
mod gitea;
mod github;
mod gitlab;
mod http;
mod program;
mod site;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use address::Address;
pub use api::Setback;
pub use connect::{connect, connect_to_own};
pub use site::Site;

use super::git::{Branch, Oid, Remote};
use crate::error::{Code, Result};

/// The kinds of forge. Forgejo counts as `gitea`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ForgeKind {
    GitHub,
    GitLab,
    #[serde(alias = "forgejo")]
    Gitea,
}

/// One repository on a forge. If the user works in a fork, this is the repository that was forked.
pub trait Forge {
    /// Returns the git remote that has the branches which pull requests are merged into.
    fn base_remote(&self) -> Result<Remote>;

    /// Finds the open pull request from a branch of the user's to `base`, and returns its address.
    fn find_pull_request(&self, head: &Branch, base: &Branch) -> Result<Option<String>>;

    /// Opens a pull request, and returns its address.
    fn open_pull_request(&self, new: &NewPullRequest) -> Result<String>;

    /// Lists the pull requests that have changed most recently, in one request. A new result of a check is no change.
    fn latest_changes(&self) -> Result<Vec<Change>>;

    fn pull_request(&self, number: u64) -> Result<PullRequest>;

    /// Lists every published comment and review text of a pull request. An approval's text is left out.
    fn remarks(&self, number: u64) -> Result<Vec<Remark>>;

    /// Whether the author may push to the repository. This is false if the forge will not say.
    fn may_push(&self, author: &Author) -> Result<bool>;

    /// Comments on the pull request at `url`: in the thread of a [`Remark`] if one is given, or else on the whole.
    fn comment(&self, url: &str, thread: Option<&str>, body: &str) -> Result<()>;

    /// Lists the latest result of each check on exactly this commit.
    fn checks(&self, commit: &Oid) -> Result<Vec<Check>>;

    /// Returns a check's log, if the forge itself has it.
    fn log(&self, check: &Check) -> Result<Option<String>>;

    /// Merges a pull request if it is still at `head`, and the repository's rules allow that for anyone. An
    /// administrator's right to pass over those rules is never used. `squash` is a preference.
    fn merge(&self, number: u64, head: &Oid, squash: bool) -> Result<Merge>;

    /// Lists up to `limit` tickets. `state` is `open`, `closed` or `all`.
    fn tickets(&self, state: &str, limit: usize) -> Result<Vec<Ticket>>;

    fn ticket(&self, number: u64) -> Result<Ticket>;

    /// Says why the latest request failed, if that calls for more than trying again.
    fn setback(&self) -> Option<Setback>;
}

pub struct NewPullRequest<'a> {
    pub head: &'a Branch,
    pub base: &'a Branch,
    pub title: &'a str,
    pub body: &'a str,
    pub labels: &'a [String],
}

/// A pull request's number, and when it last changed.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Change {
    pub number: u64,
    pub updated_at: String,
}

#[derive(Clone, Debug)]
pub struct PullRequest {
    pub state: PullState,
    pub head: Oid,
    /// The name of whoever opened it.
    pub author: String,
    /// The commit that the base branch moved to, if the pull request is merged and the forge names one.
    pub merge_commit: Option<Oid>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PullState {
    Open,
    Closed,
    Merged,
}

/// Something that a person or a bot has written on a pull request.
#[derive(Clone, Debug)]
pub struct Remark {
    /// This is unique within the pull request, and never changes.
    pub id: String,
    /// The thread that a reply goes to, if the forge has one for this remark.
    pub thread: Option<String>,
    pub author: Author,
    pub text: String,
    pub place: Option<Place>,
    /// Whether someone has marked its thread as settled.
    pub is_resolved: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Author {
    pub name: String,
    pub id: i64,
    pub is_bot: bool,
}

/// The lines that a remark was made on.
#[derive(Clone, Debug)]
pub struct Place {
    /// The head of the pull request at the time.
    pub commit: Oid,
    pub path: String,
    pub first: u32,
    pub last: u32,
    /// Whether the lines are counted in the file as it was before the pull request.
    pub is_old_side: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Check {
    pub name: String,
    pub state: CheckState,
    /// What the check itself reports, and where more can be read.
    pub summary: String,
    /// What the forge knows the check's log by.
    job: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckState {
    Pending,
    Passed,
    Failed,
    /// The check did not apply, or is allowed to fail.
    Skipped,
    Cancelled,
}

pub enum Merge {
    Done,
    /// The rules want the branch to have the latest commits of its base.
    Behind,
    /// The rules do not allow it yet, for this reason.
    Refused(String),
}

pub struct Ticket {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub labels: Vec<String>,
    pub url: String,
    pub author: Option<Author>,
    pub is_open: bool,
    /// GitHub and Gitea number pull requests and tickets together.
    pub is_pull_request: bool,
}

/// Returns the number of the pull request at `url`. Every forge ends the address with it.
pub fn number_in(url: &str) -> Result<u64> {
    let number = url.rsplit('/').next().and_then(|last| last.parse().ok());
    number
        .ok_or_else(|| Code::Remote.because(format!("{url} is not the address of a pull request")))
}

/// Joins whichever parts of a check's report are there.
fn summary(parts: &[&Option<String>]) -> String {
    let parts = parts.iter().filter_map(|part| part.as_deref()).filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join("\n")
}
