//! Runs the `git` program. Every call goes through one private wrapper, `Git`.
//!
//! A [`Repo`] is the git folder that all worktrees share, and a [`Checkout`] is one worktree. Each file
//! here adds the methods for one job to those two types.
//!
//! Only a push runs a hook. Nothing writes the repository's config, stashes, or sets an upstream.

mod blobs;
mod changes;
mod checkout;
mod commit;
mod commit_files;
mod conflicts;
mod diff;
mod exclude;
mod filtered;
mod fork_point;
mod forward;
mod half_moved;
mod hooks;
mod in_the_way;
mod index;
mod index_lock;
mod late_edits;
mod locks;
mod merge;
mod merged;
mod names;
mod origins;
mod own;
mod rebase;
mod refs;
mod remote;
mod repo;
mod revert;
mod running;
mod saved;
mod settings;
mod signing;
mod squash;
mod submodules;
mod trial;
mod unfinished;
mod untouched;
mod worktrees;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, Seek, Write};
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::sync::{Mutex, PoisonError};

pub use blobs::Blob;
pub use changes::{Change, tracks_files_in};
pub use checkout::{Checkout, Fingerprint, Pending};
pub use commit_files::{CommitFiles, File};
pub use diff::{FileChange, FilePatch, Patch};
pub use forward::Forwarded;
pub use in_the_way::Obstacle;
pub use locks::AbandonedLock;
pub use merged::Merged;
pub use names::{Branch, Oid, RepoPath};
pub use origins::{Touched, blame};
pub use own::OwnFiles;
pub use rebase::{Rebased, Replay};
pub use remote::{Pushed, Remote};
pub use repo::{Branches, Commit, Located, Repo};
pub use saved::{Saved, Saving};
pub use settings::{Setting, config_text};
pub use squash::WholeCommit;
pub use submodules::is_irreplaceable;
pub use trial::{Draft, Trial};
pub use worktrees::{Linked, WorktreeSpec, named_git_dir};

use super::trace::Trace;
use super::{child, folders};
use crate::error::{Code, Error, IoContext, Result};

/// Overrides for the settings that would run the user's programs, leave daemons behind or change an answer.
const OVERRIDES: &[&str] = &[
    // On Windows, Git LFS would take `/dev/null` for a folder in the worktree, and install its hooks there.
    if cfg!(windows) { "core.hooksPath=//./NUL" } else { "core.hooksPath=/dev/null" },
    "core.fsmonitor=false",
    "core.ignoreStat=false",
    "core.splitIndex=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
    "i18n.commitEncoding=UTF-8",
    "log.showSignature=false",
    "core.longpaths=true",
    // Zero means one process for each core when files are checked out.
    "checkout.workers=0",
    // A worktree is removed once its work is committed or saved, so that must survive a power cut.
    "core.fsync=objects,reference",
    "core.fsyncMethod=batch",
    // Many processes write refs at once, and by default git waits only a tenth of a second for a lock.
    "core.filesRefLockTimeout=2000",
    "core.packedRefsTimeout=5000",
    "reftable.lockTimeout=5000",
];

/// How many paths are passed in one call, to stay below the limit on a command line's length.
const PATHS_PER_CALL: usize = 500;

/// One call to git.
struct Git {
    command: Command,
    verb: &'static str,
    /// The repository, if the call takes locks in it.
    locks_in: Option<Repo>,
    has_input: bool,
}

impl Git {
    /// Prepares `git VERB`. `location` holds the options that pick the repository, if `cwd` must not.
    fn new(cwd: &Path, location: &[OsString], verb: &'static str) -> Self {
        Self::with_extra_settings(cwd, location, &[], verb)
    }

    /// Like [`Self::new`], with more `settings` for this call alone.
    fn with_extra_settings(
        cwd: &Path,
        location: &[OsString],
        settings: &[&str],
        verb: &'static str,
    ) -> Self {
        Self::with_settings(cwd, location, &[OVERRIDES, settings].concat(), verb)
    }

    /// Like [`Self::new`], with `settings` in place of the usual overrides.
    fn with_settings(
        cwd: &Path,
        location: &[OsString],
        settings: &[&str],
        verb: &'static str,
    ) -> Self {
        let mut command = child::command("git");
        command
            .arg("-C")
            .arg(cwd)
            .args(location)
            .args(["--no-optional-locks", "--no-replace-objects"]);
        command.args(settings.iter().flat_map(|setting| ["-c", setting])).arg(verb);
        command.env("LC_ALL", "C").env("GIT_TERMINAL_PROMPT", "0").env_remove("GIT_DIFF_OPTS");
        // A reflog then tells what lanelog did to a branch from what a person did.
        command.env("GIT_REFLOG_ACTION", "lanelog");
        child::as_helper(&mut command);
        Self { command, verb, locks_in: None, has_input: false }
    }

    /// Names the git folder that the call works in, so that any locks which it leaves can be found.
    fn in_repository(mut self, git_dir: &Path) -> Self {
        if locks::TAKE_LOCKS.contains(&self.verb) {
            self.locks_in = Some(Repo { git_dir: folders::plain(&refs::common_dir(git_dir)) });
        }
        self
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

    /// Makes git read paths as plain names, and not as patterns.
    fn literally(self) -> Self {
        self.env("GIT_LITERAL_PATHSPECS", "1")
    }

    /// Names lanelog as author and committer, which works even if git does not know who the user is.
    fn authored_by_lanelog(mut self) -> Self {
        for name in
            ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"]
        {
            self.command.env(name, "lanelog");
        }
        self
    }

    /// Gives git `paths` on stdin, each ended by NUL, as `-z --stdin` expects.
    fn paths(self, paths: &[RepoPath]) -> Result<Self> {
        let mut bytes = Vec::new();
        for path in paths {
            bytes.extend(path.as_bytes());
            bytes.push(0);
        }
        self.input(&bytes)
    }

    /// Gives git `bytes` on stdin. They go through a temporary file, so no pipe can fill up.
    fn input(mut self, bytes: &[u8]) -> Result<Self> {
        let spool = || -> io::Result<Stdio> {
            let mut file = tempfile::tempfile()?;
            file.write_all(bytes)?;
            file.rewind()?;
            Ok(file.into())
        };
        self.command.stdin(spool().cannot("write", Path::new("a temporary file"))?);
        self.has_input = true;
        Ok(self)
    }

    /// Runs git, and leaves it to the caller to judge the exit code.
    ///
    /// If git trips over a lock that an earlier call of ours has left, the lock is cleared, and git runs again.
    fn output(&mut self) -> Result<Output> {
        let Some(repo) = self.locks_in.clone() else { return self.output_once() };
        let output = self.marked_output(&repo)?;
        let met_a_lock = !output.status.success() && complaint(&output).contains("lock");
        if met_a_lock && !repo.clear_own_locks()?.is_empty() && !self.has_input {
            return self.marked_output(&repo);
        }
        Ok(output)
    }

    fn marked_output(&mut self, repo: &Repo) -> Result<Output> {
        let marker = locks::CallMarker::leave_in(repo);
        let output = self.output_once()?;
        if let Some(marker) = marker
            && output.status.code().is_none()
        {
            marker.keep();
            repo.clear_own_locks()?;
        }
        Ok(output)
    }

    fn output_once(&mut self) -> Result<Output> {
        let trace = Trace::start(&self.command);
        let output = self.command.output();
        trace.exit(output.as_ref().map(|output| output.status));
        output.map_err(cannot_start)
    }

    /// Runs git, and returns its stdout. Any exit code but 0 is an error.
    fn run(mut self) -> Result<Vec<u8>> {
        let output = self.output()?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failure(&output)) }
    }

    /// Like [`Self::run`], but returns None on exit code 1, which is how git answers "no".
    fn ask(mut self) -> Result<Option<Vec<u8>>> {
        let output = self.output()?;
        match output.status.code() {
            Some(0) => Ok(Some(output.stdout)),
            Some(1) => Ok(None),
            _ => Err(self.failure(&output)),
        }
    }

    /// Like [`Self::ask`], but remembers a "yes" for the life of this process.
    ///
    /// The answer must be one that cannot change. The question is therefore about objects that are named
    /// by their ids, or about input of which `content` is the hash.
    fn ask_cached(self, content: Option<blake3::Hash>) -> Result<Option<Vec<u8>>> {
        const CACHE_BYTES: usize = 4 << 20;
        const BYTES_PER_QUESTION: usize = 1024;
        static ANSWERS: Mutex<BTreeMap<Vec<OsString>, Vec<u8>>> = Mutex::new(BTreeMap::new());
        let answers = || ANSWERS.lock().unwrap_or_else(PoisonError::into_inner);
        let mut question: Vec<OsString> = self.command.get_args().map(OsString::from).collect();
        question.extend(content.map(|hash| hash.to_string().into()));
        if let Some(answer) = answers().get(&question) {
            return Ok(Some(answer.clone()));
        }
        let answer = self.ask()?;
        let mut answers = answers();
        let size: usize = answers.values().map(|answer| answer.len() + BYTES_PER_QUESTION).sum();
        if size >= CACHE_BYTES {
            answers.clear();
        }
        if let Some(answer) = &answer
            && answer.len() < CACHE_BYTES
        {
            answers.insert(question, answer.clone());
        }
        Ok(answer)
    }

    /// Like [`Self::run`], but remembers the answer as [`Self::ask_cached`] does.
    fn run_cached(self, content: Option<blake3::Hash>) -> Result<Vec<u8>> {
        let verb = self.verb;
        self.ask_cached(content)?.ok_or_else(|| Code::Git.because(format!("git {verb} failed")))
    }

    /// Runs a command that prints one object id, and returns that id.
    fn oid(self) -> Result<Oid> {
        Oid::from_git(&self.run()?)
    }

    fn failure(&self, output: &Output) -> Error {
        Code::Git
            .because(format!("git {} failed: {}", self.verb, complaint(output)))
            .hint("fix what git complains about, then run the command again")
    }
}

/// Returns the installed git's version, as `(major, minor)`.
pub fn version() -> Result<(u32, u32)> {
    let said = text(&Git::new(Path::new("/"), &[], "version").run()?);
    let mut numbers = said.split([' ', '.']).filter_map(|word| word.trim().parse().ok());
    Ok((numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)))
}

fn cannot_start(cause: io::Error) -> Error {
    Code::NoProgram
        .because("cannot run git")
        .caused_by(cause)
        .hint("install git 2.39 or later, and put it on PATH")
}

/// Returns what git said on stderr, or its exit status if it said nothing.
fn complaint(output: &Output) -> String {
    let text = String::from_utf8_lossy(&output.stderr);
    let text = text.trim();
    if text.is_empty() {
        return output.status.to_string();
    }
    text.strip_prefix("fatal: ").or(text.strip_prefix("error: ")).unwrap_or(text).to_owned()
}

/// Splits the output of a `-z` command into its fields.
fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split_inclusive(|byte| *byte == 0).map(|field| field.strip_suffix(&[0]).unwrap_or(field))
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Returns the commit that `revision` names. A plain ref is read from its file, and any other revision
/// goes to `rev_parse`. The caller prepares that, since what `HEAD` means depends on where git runs.
fn resolve_commit(
    git_dir: &Path,
    revision: &str,
    rev_parse: impl FnOnce() -> Git,
) -> Result<Option<Oid>> {
    if let Some(answer) = refs::commit(git_dir, revision) {
        return Ok(answer);
    }
    let options = ["--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")];
    rev_parse().args(options).ask()?.map(|id| Oid::from_git(&id)).transpose()
}
