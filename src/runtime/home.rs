//! The home is the folder in which lanelog keeps its own data. This module names the paths in it.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::engines::OutputFiles;
use crate::error::{Code, IoContext, Result};
use crate::events::ledger::Ledger;
use crate::events::{DeskId, Digest, GateId, JobId, ProjectId, TaskId};
use crate::platform::env::Env;
use crate::platform::files;

#[derive(Clone, Debug)]
pub struct Home(PathBuf);

impl Home {
    pub const VARIABLE: &str = "LANELOG_HOME";

    /// Finds the home from the environment. The folder is not made until something is written.
    pub fn find(env: &Env, cwd: &Path) -> Result<Self> {
        let refuse = |why: &str| {
            Code::BadConfig.because(why).hint("set LANELOG_HOME to a folder for lanelog's data")
        };
        let named = env.path(Self::VARIABLE).map(|path| cwd.join(env.expand_tilde(&path)));
        let Some(path) = named.or_else(|| Some(env.data_dir()?.join("lanelog"))) else {
            return Err(refuse("neither LANELOG_HOME nor HOME is set"));
        };
        if path.to_str().is_none() {
            return Err(refuse("the path of lanelog's home is not UTF-8"));
        }
        if path.is_file() {
            return Err(refuse(&format!("lanelog's home, {}, is a file", path.display())));
        }
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn ledger(&self) -> Ledger {
        Ledger::at(self.0.join("ledger"))
    }

    /// Whether the home has the folders that only recorded work leaves, and so should have a ledger.
    pub fn has_evidence(&self) -> bool {
        ["jobs", "tasks"].iter().any(|folder| self.0.join(folder).is_dir())
    }

    pub fn snapshot(&self) -> PathBuf {
        self.0.join("cache/snapshot")
    }

    pub fn history(&self) -> PathBuf {
        self.0.join("cache/history.sqlite")
    }

    pub fn meters(&self) -> PathBuf {
        self.0.join("cache/meters")
    }

    /// Returns the folder for what hooks have reported of each agent session.
    pub fn sessions(&self) -> PathBuf {
        self.0.join("cache/sessions")
    }

    pub fn visits(&self) -> PathBuf {
        self.0.join("cache/visits.json")
    }

    /// Returns the folder for the handoff notes of the work in the folder `of`.
    pub fn handoffs(&self, of: &Path) -> PathBuf {
        self.0.join("handoffs").join(short_name(of))
    }

    /// Returns the folder for a project's gate checkouts, if they cannot lie beside the repository.
    pub fn gate_checkouts(&self, root: &Path) -> PathBuf {
        self.0.join("cache/gates").join(short_name(root))
    }

    /// Returns the folder for the log of a project's trial gate, and for the notices that it has been
    /// given.
    pub fn project_cache(&self, root: &Path) -> PathBuf {
        self.0.join("cache/projects").join(short_name(root))
    }

    pub fn conflicts(&self, project: &ProjectId) -> PathBuf {
        self.0.join(format!("cache/conflicts/{project}.json"))
    }

    /// Returns the folder for the evidence of one run of a ship command.
    pub fn shipment(&self, run: &str) -> PathBuf {
        self.0.join("ship/runs").join(run)
    }

    pub fn shipment_log(&self, run: &str) -> PathBuf {
        self.shipment(run).join("output.log")
    }

    pub fn manifests(&self) -> PathBuf {
        self.0.join("ship")
    }

    pub fn cursors(&self) -> PathBuf {
        self.0.join("cursors")
    }

    /// Returns the path of the named lock file, and makes the folder for it.
    pub fn lock(&self, name: &str) -> Result<PathBuf> {
        let dir = self.0.join("locks");
        files::make_private_dir(&dir)?;
        Ok(dir.join(name))
    }

    /// Returns the job's folder, which is in the archive if the job has been moved there.
    pub fn job(&self, job: &JobId) -> JobFolder {
        let live = self.live_job(job);
        if live.is_dir() {
            return JobFolder(live);
        }
        let archived = self.archived_job(job);
        JobFolder(if archived.is_dir() { archived } else { live })
    }

    pub fn live_job(&self, job: &JobId) -> PathBuf {
        self.0.join("jobs").join(job.as_str())
    }

    /// Returns the job's place in the archive. That goes by the month that its id starts with, so it
    /// needs no index.
    pub fn archived_job(&self, job: &JobId) -> PathBuf {
        let year = job.as_str().get(..4).unwrap_or("0000");
        let month = job.as_str().get(4..6).unwrap_or("00");
        self.0.join(format!("jobs/archive/{year}-{month}/{job}"))
    }

    /// Returns the file that says what the user has been notified of.
    pub fn notified(&self) -> PathBuf {
        self.0.join("cache/notified.json")
    }

    pub fn notify_log(&self) -> PathBuf {
        self.0.join("notify.log")
    }

    pub fn host_load(&self) -> PathBuf {
        self.0.join("cache/host.json")
    }

    pub fn task(&self, task: &TaskId) -> PathBuf {
        self.0.join("tasks").join(task.as_str())
    }

    /// Returns the file that exists for as long as the task's driver is to sleep.
    pub fn asleep(&self, task: &TaskId) -> PathBuf {
        self.task(task).join("asleep")
    }

    /// Returns the file that sleeping drivers touch when one of them has the line checked.
    pub fn line_checked(&self) -> PathBuf {
        self.0.join("tasks/line-checked")
    }

    /// Returns the folder with copies of the other projects' work that the task's job may read.
    pub fn other_work(&self, task: &TaskId) -> PathBuf {
        self.task(task).join("depends-on")
    }

    /// Returns the folder that names the commands which `exec` has started at the task's desk.
    pub fn guests(&self, task: &TaskId) -> PathBuf {
        self.0.join("cache/guests").join(task.as_str())
    }

    /// Returns the two files that say that a desk's database was created, and that it was dropped.
    pub fn witnesses(&self, desk: DeskId) -> [PathBuf; 2] {
        ["created", "dropped"].map(|what| self.0.join(format!("databases/{desk}.{what}")))
    }

    /// Returns the folder for what is set aside of removed worktrees.
    pub fn aside(&self) -> PathBuf {
        self.0.join("aside")
    }

    /// Returns the folder for the ignored files of the task's desk, once that is removed.
    pub fn ignored(&self, task: &TaskId) -> PathBuf {
        self.task(task).join("ignored")
    }

    /// Returns the file that says what `wt gc` has removed of a task's desk.
    pub fn losses(&self, task: &TaskId) -> PathBuf {
        self.task(task).join("removed-by-gc.txt")
    }

    /// Returns the folder for the log of removing a worktree that was not a desk.
    pub fn pruned(&self, name: &str) -> PathBuf {
        self.0.join("pruned").join(name)
    }

    pub fn gate_log(&self, task: &TaskId, gate: GateId) -> PathBuf {
        self.task(task).join(format!("gate-{}/output.log", gate.0))
    }

    /// Stores text as a blob, and returns the digest by which an event names it.
    pub fn store(&self, text: &str) -> Result<Digest> {
        let digest = Digest::of(text.as_bytes());
        let path = self.blob(digest);
        if read_verified(&path, digest).is_err() {
            files::make_private_dir(files::parent(&path))?;
            files::replace_durably(&path, text.as_bytes())?;
        }
        Ok(digest)
    }

    /// Returns the text of a blob, and refuses one that has changed since it was stored.
    pub fn load(&self, digest: Digest) -> Result<String> {
        read_verified(&self.blob(digest), digest)
    }

    pub fn load_json<T: DeserializeOwned>(&self, digest: Digest) -> Result<T> {
        read_json(&self.blob(digest), digest)
    }

    pub fn blob(&self, digest: Digest) -> PathBuf {
        self.0.join("blobs").join(digest.to_string())
    }
}

/// Returns a short file name that stands for the path of a folder.
fn short_name(folder: &Path) -> String {
    format!("{:.8}", Digest::of(folder.as_os_str().as_encoded_bytes()).to_string())
}

/// The folder that holds a job's inputs, output and result.
#[derive(Clone, Debug)]
pub struct JobFolder(PathBuf);

impl JobFolder {
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Returns the folder of one attempt. The first attempt's files are in the job's own folder.
    pub fn attempt(&self, number: u8) -> Self {
        Self(if number > 1 { self.0.join(format!("attempt-{number}")) } else { self.0.clone() })
    }

    pub fn brief(&self) -> PathBuf {
        self.0.join("brief.md")
    }

    /// Returns the file with an attempt's brief, once the user's messages have been added to that.
    pub fn brief_with_messages(&self) -> PathBuf {
        self.0.join("brief-with-messages.md")
    }

    /// Returns the file that lists what an attempt's engine was sent.
    pub fn sent_messages(&self) -> PathBuf {
        self.0.join("sent.jsonl")
    }

    pub fn prompt(&self) -> PathBuf {
        self.0.join("prompt.md")
    }

    pub fn request(&self) -> PathBuf {
        self.0.join("request.json")
    }

    /// Returns the file that the job's supervisor keeps locked for as long as it lives.
    pub fn life(&self) -> PathBuf {
        self.0.join("supervisor.lock")
    }

    /// Returns the file that exists while the job waits for the ledger's lock.
    pub fn locked_out(&self) -> PathBuf {
        self.0.join("locked-out")
    }

    /// Returns the file with the policy by which the guard judges the job's tool calls.
    pub fn fence(&self) -> PathBuf {
        self.0.join("fence.json")
    }

    pub fn receipt(&self) -> PathBuf {
        self.0.join("receipt.json")
    }

    pub fn summary(&self) -> PathBuf {
        self.0.join("result.txt")
    }

    pub fn supervisor_log(&self) -> PathBuf {
        self.0.join("supervisor.log")
    }

    pub fn output(&self) -> OutputFiles {
        OutputFiles::in_folder(&self.0)
    }
}

pub fn to_json(value: &impl Serialize) -> String {
    // Only a path that is not UTF-8 could fail, and those are refused where they come in.
    serde_json::to_string_pretty(value).unwrap_or_default() + "\n"
}

/// Reads a file that the ledger names, and refuses one that has changed since.
fn read_verified(path: &Path, digest: Digest) -> Result<String> {
    let bytes = fs::read(path).cannot("read", path)?;
    if Digest::of(&bytes) != digest {
        let error = Code::LedgerDamaged
            .because(format!("{} is not the file that the ledger recorded", path.display()));
        return Err(error.hint("restore it from a backup"));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Reads a JSON file that the ledger names by its digest.
pub fn read_json<T: DeserializeOwned>(path: &Path, digest: Digest) -> Result<T> {
    let newer = |why: serde_json::Error| {
        Code::LedgerNewer
            .because(format!("cannot understand {}", path.display()))
            .caused_by(why)
            .hint("upgrade lanelog")
    };
    serde_json::from_str(&read_verified(path, digest)?).map_err(newer)
}
