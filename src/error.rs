//! The one error type: a code for scripts, a message for people, and the next step.

use std::fmt;
use std::io;
use std::path::Path;

use serde::Serialize;

pub type Result<T> = std::result::Result<T, Error>;

/// How a command ended, as its exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Ok = 0,
    Usage = 2,
    Refused = 3,
    Pending = 4,
    Failed = 5,
    Limit = 6,
}

/// What went wrong. The names reach scripts as `error.code`, so they never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    Usage,
    BadBrief,
    BadConfig,
    BadPlan,
    BadPolicy,
    UnknownLane,
    NothingChecked,
    NoRepository,
    NoCommits,
    NoIdentity,
    NoProgram,
    NotFound,
    Ambiguous,

    NoEngine,
    NoRoom,
    InsideJob,
    NoWriterSlot,
    NotResumable,
    JobsUnfinished,
    /// A best-of run has no pick yet.
    Undecided,
    NoSandbox,
    NoGuard,
    /// Background work would not outlive its caller.
    NoBackground,
    NotLinked,
    NameTaken,
    LaneHeld,
    SeatRefused,
    PortTaken,
    PortsExhausted,
    NotReady,
    WorktreeBusy,
    WorktreeDirty,
    WorktreeMissing,
    Unlanded,
    NothingToLand,
    NotNext,
    /// A task that it is stacked on has not landed.
    Stacked,
    GateRequired,
    NotGated,
    WaitCycle,
    Conflicted,
    BadManifest,
    NotShippable,
    NoReceipt,
    NotConfirmed,
    /// A file of the user's is not what lanelog can safely change.
    NotOurs,
    TooMany,
    /// The ledger moved on since the command was formed.
    Outdated,

    LockHeld,
    IntegratorBusy,
    TaskBusy,
    StillRunning,

    LedgerDamaged,
    LedgerNewer,
    Interrupted,
    SetupFailed,
    /// A remote, or `gh`, did not do what it was asked.
    Remote,
    Git,
    Io,
}

impl Code {
    pub fn exit(self) -> Exit {
        use Code::*;
        match self {
            Usage | BadBrief | BadConfig | BadPlan | BadPolicy | UnknownLane | NothingChecked
            | NoRepository | NoCommits | NoIdentity | NoProgram | NotFound | Ambiguous => {
                Exit::Usage
            }
            NoEngine | NoRoom | NoWriterSlot | NotResumable | JobsUnfinished | Undecided
            | NoSandbox | NoGuard | NoBackground | InsideJob | NotLinked | NameTaken | LaneHeld
            | SeatRefused | PortTaken | PortsExhausted | NotReady | WorktreeBusy
            | WorktreeDirty | WorktreeMissing | Unlanded | NothingToLand | NotNext | Stacked
            | GateRequired | NotGated | WaitCycle | Conflicted | BadManifest | NotShippable
            | NoReceipt | NotConfirmed | NotOurs | TooMany | Outdated => Exit::Refused,
            LockHeld | IntegratorBusy | TaskBusy | StillRunning => Exit::Pending,
            LedgerDamaged | LedgerNewer | Interrupted | SetupFailed | Remote | Git | Io => {
                Exit::Failed
            }
        }
    }

    pub fn because(self, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into(), hint: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub code: Code,
    pub message: String,
    /// What to do next, usually a command to type.
    pub hint: Option<String>,
}

impl Error {
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

pub trait IoContext<T> {
    /// Turns an I/O error into "cannot `verb` `path`: why".
    fn cannot(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn cannot(self, verb: &str, path: &Path) -> Result<T> {
        use io::ErrorKind::*;
        self.map_err(|cause| {
            let hint = match cause.kind() {
                StorageFull | QuotaExceeded => "free some disk space, then run the command again",
                PermissionDenied | ReadOnlyFilesystem => "check the owner and mode of that path",
                _ => "check that path, then run the command again",
            };
            Code::Io.because(format!("cannot {verb} {}: {cause}", path.display())).hint(hint)
        })
    }
}

/// Lets a caller carry on past one expected refusal.
pub trait Tolerate<T> {
    fn tolerate(self, code: Code) -> Result<Option<T>>;
}

impl<T> Tolerate<T> for Result<T> {
    fn tolerate(self, code: Code) -> Result<Option<T>> {
        match self {
            Err(error) if error.code == code => Ok(None),
            other => other.map(Some),
        }
    }
}
