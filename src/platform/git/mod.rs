//! The `git` program, through one wrapper.
//!
//! Nothing here but a push runs a hook, and nothing writes the repository's config, stashes, or sets an upstream.

mod blobs;
mod changes;
mod checkout;
mod commit;
mod commit_files;
mod diff;
mod exclude;
mod forward;
mod index;
mod marked;
mod merged;
mod names;
mod origins;
mod own;
mod rebase;
mod refs;
mod remote;
mod repo;
mod saved;
mod submodules;
mod trial;
mod untouched;
mod worktrees;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, Seek, Write};
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::sync::{Mutex, PoisonError};

pub use blobs::Blob;
pub use changes::Change;
pub use checkout::{Checkout, Fingerprint, Pending};
pub use commit_files::{CommitFiles, File};
pub use diff::{FileChange, Patch};
pub use forward::Forwarded;
pub use merged::Merged;
pub use names::{Branch, Oid, RepoPath};
pub use origins::{Touched, blame};
pub use own::OwnFiles;
pub use rebase::Rebased;
pub use remote::{Pushed, Remote};
pub use repo::{Branches, Commit, Located, Repo};
pub use saved::{Saved, Saving};
pub use submodules::is_irreplaceable;
pub use trial::{Draft, Trial};
pub use worktrees::{Filling, Linked, named_git_dir};

use super::child;
use crate::error::{Code, Error, IoContext, Result};

/// Settings that would run the user's programs, leave daemons behind or change an answer.
const OVERRIDES: &[&str] = &[
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.ignoreStat=false",
    "core.splitIndex=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
    "i18n.commitEncoding=UTF-8",
    "core.longpaths=true",
    // A core each for checking files out.
    "checkout.workers=0",
    // A worktree is removed once its work is committed or saved, so that must survive a power cut.
    "core.fsync=objects,reference",
    "core.fsyncMethod=batch",
];

/// One call to git.
struct Git {
    command: Command,
    verb: &'static str,
}

impl Git {
    /// `location` holds the options that pick the repository, where `cwd` is not to be trusted.
    fn new(cwd: &Path, location: &[OsString], verb: &'static str) -> Self {
        Self::configured(cwd, location, &[], verb)
    }

    /// With more `settings` for this call alone.
    fn configured(
        cwd: &Path,
        location: &[OsString],
        settings: &[&str],
        verb: &'static str,
    ) -> Self {
        Self::with_only(cwd, location, &[OVERRIDES, settings].concat(), verb)
    }

    fn with_only(cwd: &Path, location: &[OsString], settings: &[&str], verb: &'static str) -> Self {
        let mut command = child::command("git");
        command
            .arg("-C")
            .arg(cwd)
            .args(location)
            .args(["--no-optional-locks", "--no-replace-objects"]);
        command.args(settings.iter().flat_map(|setting| ["-c", setting])).arg(verb);
        command.env("LC_ALL", "C").env("GIT_TERMINAL_PROMPT", "0").env_remove("GIT_DIFF_OPTS");
        child::as_helper(&mut command);
        Self { command, verb }
    }

    fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Paths mean themselves, and are no patterns.
    fn literally(self) -> Self {
        self.env("GIT_LITERAL_PATHSPECS", "1")
    }

    /// For `-z --stdin`.
    fn paths(self, paths: &[RepoPath]) -> Result<Self> {
        self.input(
            &paths.iter().flat_map(|path| [path.as_bytes(), &[0]].concat()).collect::<Vec<_>>(),
        )
    }

    fn input(mut self, bytes: &[u8]) -> Result<Self> {
        let spool = || -> io::Result<Stdio> {
            let mut file = tempfile::tempfile()?;
            file.write_all(bytes)?;
            file.rewind()?;
            Ok(file.into())
        };
        self.command.stdin(spool().cannot("write", Path::new("a temporary file"))?);
        Ok(self)
    }

    /// For callers that read the exit code themselves.
    fn output(&mut self) -> Result<Output> {
        self.command.output().map_err(cannot_start)
    }

    fn run(mut self) -> Result<Vec<u8>> {
        let output = self.output()?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failure(&output)) }
    }

    /// For questions that git answers "no" to with exit code 1.
    fn ask(mut self) -> Result<Option<Vec<u8>>> {
        let output = self.output()?;
        match output.status.code() {
            Some(0) => Ok(Some(output.stdout)),
            Some(1) => Ok(None),
            _ => Err(self.failure(&output)),
        }
    }

    /// As [`Self::ask`], for a question whose "yes" can never change: one about objects named by their ids,
    /// or about what `content` is a digest of. Git is asked it once.
    fn recall(self, content: Option<blake3::Hash>) -> Result<Option<Vec<u8>>> {
        const KEPT_BYTES: usize = 4 << 20;
        static ANSWERS: Mutex<BTreeMap<Vec<OsString>, Vec<u8>>> = Mutex::new(BTreeMap::new());
        let answers = || ANSWERS.lock().unwrap_or_else(PoisonError::into_inner);
        let question = self.command.get_args().map(OsString::from);
        let question: Vec<_> = question.chain(content.map(|it| it.to_string().into())).collect();
        if let Some(answer) = answers().get(&question) {
            return Ok(Some(answer.clone()));
        }
        let answer = self.ask()?;
        let mut answers = answers();
        if answers.values().map(|it| it.len() + 1024).sum::<usize>() >= KEPT_BYTES {
            answers.clear();
        }
        answers.extend(
            answer
                .as_ref()
                .filter(|it| it.len() < KEPT_BYTES)
                .cloned()
                .map(|answer| (question, answer)),
        );
        Ok(answer)
    }

    /// For a command that never says "no".
    fn recalled(self, content: Option<blake3::Hash>) -> Result<Vec<u8>> {
        let verb = self.verb;
        self.recall(content)?.ok_or_else(|| Code::Git.because(format!("git {verb} failed")))
    }

    fn oid(self) -> Result<Oid> {
        Oid::from_git(&self.run()?)
    }

    fn failure(&self, output: &Output) -> Error {
        Code::Git
            .because(format!("git {} failed: {}", self.verb, complaint(output)))
            .hint("mend what git names, then run the command again")
    }
}

/// As `(major, minor)`.
pub fn version() -> Result<(u32, u32)> {
    let said = text(&Git::new(Path::new("/"), &[], "version").run()?);
    let mut numbers = said.split([' ', '.']).filter_map(|word| word.trim().parse().ok());
    Ok((numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)))
}

fn cannot_start(cause: io::Error) -> Error {
    Code::NoProgram
        .because(format!("cannot run git: {cause}"))
        .hint("install git 2.39 or later, and put it on PATH")
}

fn complaint(output: &Output) -> String {
    let text = String::from_utf8_lossy(&output.stderr);
    let text = text.trim();
    if text.is_empty() {
        return output.status.to_string();
    }
    text.strip_prefix("fatal: ").or(text.strip_prefix("error: ")).unwrap_or(text).to_owned()
}

/// The fields of `-z` output.
fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split_inclusive(|byte| *byte == 0).map(|field| field.strip_suffix(&[0]).unwrap_or(field))
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Takes a `rev-parse`, since what `HEAD` means depends on where it runs.
fn commit_named(rev_parse: Git, revision: &str) -> Result<Option<Oid>> {
    let options = ["--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")];
    rev_parse.args(options).ask()?.map(|id| Oid::from_git(&id)).transpose()
}
