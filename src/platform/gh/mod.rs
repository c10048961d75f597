//! Talks to GitHub through its `gh` program, which holds the login.
//!
//! Each call runs `gh` once, with prompts off and a time limit. A failure carries what `gh` said, and a
//! remedy where the complaint is a known one.

mod issues;
mod projects;
mod pulls;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub use issues::Issue;
pub use projects::{Card, Field, Project};
pub use pulls::PullRequest;
use serde::de::DeserializeOwned;

use super::child;
use super::env::Env;
use crate::error::{Code, Error, Result};
use crate::platform::ask;

const PATIENCE: Duration = Duration::from_secs(120);
const MAX_OUTPUT_BYTES: usize = 256 << 20;
/// The exit code of `gh` when nobody is signed in.
const SIGNED_OUT: i32 = 4;

pub struct Gh {
    program: PathBuf,
    /// The folder whose git remotes tell `gh` which repository is meant.
    checkout: PathBuf,
    repo: Option<String>,
}

impl Gh {
    pub fn find(env: &Env, checkout: &Path) -> Result<Self> {
        let absent = || {
            Code::NoProgram
                .because("GitHub's `gh` is not installed")
                .hint("install it, then run `gh auth login`")
        };
        Ok(Self {
            program: env.which("gh", checkout).ok_or_else(absent)?,
            checkout: checkout.to_owned(),
            repo: None,
        })
    }

    /// Uses the repository `OWNER/NAME`, if one is given, in place of the one that the remotes name.
    pub fn for_repo(self, repo: Option<String>) -> Self {
        Self { repo, ..self }
    }

    /// Runs `gh`, and returns its stdout. `verb` may be several words, as in `pr list`.
    fn run(&self, verb: &str, args: &[String]) -> Result<String> {
        let mut command = child::command(&self.program);
        command
            .current_dir(&self.checkout)
            .args(verb.split(' '))
            .args(args)
            .env_remove("GH_FORCE_TTY")
            .env_remove("CLICOLOR_FORCE");
        command.envs([
            ("GH_PROMPT_DISABLED", "1"),
            ("GH_NO_UPDATE_NOTIFIER", "1"),
            ("NO_COLOR", "1"),
        ]);
        if let Some(repo) = &self.repo {
            command.env("GH_REPO", repo);
        }
        let (answer, printed) = ask::briefly_with_stdout(command, PATIENCE, MAX_OUTPUT_BYTES)
            .map_err(|cause| failed(verb).caused_by(cause))?;
        match answer.exit {
            Some(0) => Ok(String::from_utf8_lossy(&printed).trim().to_owned()),
            Some(SIGNED_OUT) => {
                Err(Code::Remote.because("`gh` is not signed in").hint("gh auth login"))
            }
            _ => Err(failure(verb, String::from_utf8_lossy(&answer.output).trim())),
        }
    }

    fn json<T: DeserializeOwned>(&self, verb: &str, args: &[String]) -> Result<T> {
        serde_json::from_str(&self.run(verb, args)?)
            .map_err(|cause| failure(verb, "its answer cannot be read").caused_by(cause))
    }
}

/// Words from the complaints of `gh`, each with what a person can do about that complaint.
const REMEDIES: [(&str, &str); 7] = [
    ("required scopes", "gh auth refresh -s project"),
    ("rate limit", "GitHub's rate limit is reached; `gh api rate_limit` says until when"),
    ("bad credentials", "gh auth login"),
    (
        "git remotes",
        "add the repository on GitHub with `git remote add`, or set `intake.github.repo` or `intake.folder`",
    ),
    (
        "has disabled issues",
        "switch issues on, or set `intake.folder` to a folder of Markdown files",
    ),
    ("unknown command", "install gh 2.31 or later"),
    ("could not resolve to", "check the number or name"),
];

const TRY_AGAIN: &str = "fix that, then run the command again";

fn failed(verb: &str) -> Error {
    Code::Remote.because(format!("`gh {verb}` failed")).hint(TRY_AGAIN)
}

fn failure(verb: &str, complaint: &str) -> Error {
    let lowercase = complaint.to_lowercase();
    let remedy = REMEDIES.iter().find(|(words, _)| lowercase.contains(words));
    let reason = complaint.split("\nUsage:").next().unwrap_or_default().trim();
    Code::Remote
        .because(format!("`gh {verb}` failed: {reason}"))
        .hint(remedy.map_or(TRY_AGAIN, |(_, remedy)| remedy))
}
