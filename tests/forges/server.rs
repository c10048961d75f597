//! What a test can do on a forge.
//!
//! The repository belongs to `lead`. The user is `dev`, who may push. `stranger` and the bot `robot` may not.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Merge,
    Squash,
    Rebase,
}

/// A comment on one line of the pull request's head.
pub struct OnLine<'a> {
    pub path: &'a str,
    pub line: u32,
    pub text: &'a str,
}

pub trait Server: Sync {
    /// The repository's git address.
    fn remote(&self) -> String;

    /// The address by which `lead` pushes.
    fn leads_remote(&self) -> String;

    /// Forks the repository for `dev`, and returns the fork's git address.
    fn fork(&self) -> String;

    /// The token of `dev`, and the variable that can hold it.
    fn token(&self) -> (&'static str, String);

    /// From now on, `main` takes only pull requests that have passed the check `test`, and have this many approvals.
    fn protect(&self, approvals: u32);

    /// Reports the check `test` on a commit. A failure comes with its log.
    fn report(&self, commit: &str, outcome: Result<(), &str>);

    fn comment(&self, pull: u64, author: &str, text: &str);

    /// Adds a review that neither approves nor asks for changes.
    fn review(&self, pull: u64, author: &str, text: &str, comments: &[OnLine]);

    fn approve(&self, pull: u64);

    fn merge(&self, pull: u64, style: Style);

    fn close(&self, pull: u64);

    /// Returns each comment of `dev`, after the line whose thread it is in, if any.
    fn comments_of_dev(&self, pull: u64) -> Vec<(Option<u32>, String)>;

    /// Returns the number of a new ticket, which has the label `ready`.
    fn add_ticket(&self, author: &str, title: &str, body: &str, is_open: bool) -> u64;
}
