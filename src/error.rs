//! The one error type: a code for scripts, a message for people, its cause, and the next step.

use std::fmt;
use std::io;
use std::path::Path;
use std::sync::Arc;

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
    /// Git is set to sign commits, and cannot do so unattended.
    CannotSign,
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

    /// A budget has no room for the work.
    Budget,

    LockHeld,
    IntegratorBusy,
    TaskBusy,
    StillRunning,
    /// A job has asked a question, and has ended with no answer.
    Unanswered,

    LedgerDamaged,
    LedgerNewer,
    Interrupted,
    SetupFailed,
    /// One of the repository's commit hooks refused a job's commit, or could not run.
    HookFailed,
    /// A job that was to draft a plan has given none that can be used.
    BadDraft,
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
            | NoReceipt | NotConfirmed | NotOurs | TooMany | Outdated | CannotSign => Exit::Refused,
            Budget => Exit::Limit,
            LockHeld | IntegratorBusy | TaskBusy | StillRunning | Unanswered => Exit::Pending,
            LedgerDamaged | LedgerNewer | Interrupted | SetupFailed | HookFailed | BadDraft
            | Remote | Git | Io => Exit::Failed,
        }
    }

    /// Makes an error of this kind. The message says what happened, in the user's terms.
    pub fn because(self, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into(), cause: None, hint: None }
    }
}

/// An error prints as its message followed by each of its causes, as in
/// "no desk was made: cannot create app.lanes: permission denied".
#[derive(Clone, Debug)]
pub struct Error {
    pub code: Code,
    message: String,
    cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
    /// What to do next, usually a command to type.
    pub hint: Option<String>,
}

impl Error {
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn with_code(self, code: Code) -> Self {
        Self { code, ..self }
    }

    /// Keeps the error of a library, or of an earlier step, that led to this one.
    pub fn caused_by(self, cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { cause: Some(Arc::new(cause)), ..self }
    }

    /// Says what this error prevented. The new error has the same code and hint.
    pub fn context(self, message: impl Into<String>) -> Self {
        let hint = self.hint.clone();
        Self { hint, ..self.code.because(message).caused_by(self) }
    }

    /// Returns the message of each cause, the nearest first.
    pub fn causes(&self) -> Vec<String> {
        let Some(cause) = &self.cause else { return Vec::new() };
        match cause.downcast_ref::<Self>() {
            Some(ours) => [vec![ours.message.clone()], ours.causes()].concat(),
            None => vec![cause.to_string()],
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cause {
            Some(cause) => write!(f, "{}: {cause}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

/// Two errors are equal if a user could not tell them apart.
impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        self.code == other.code && self.hint == other.hint && self.to_string() == other.to_string()
    }
}

impl Eq for Error {}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.as_deref().map(|cause| cause as _)
    }
}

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
            Code::Io
                .because(format!("cannot {verb} {}", path.display()))
                .caused_by(cause)
                .hint(hint)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_keeps_its_causes_and_its_hint() {
        let denied: io::Result<()> = Err(io::ErrorKind::PermissionDenied.into());
        let error = denied.cannot("create", Path::new("app")).unwrap_err();
        let error = error.context("no desk was made");

        assert_eq!(error.to_string(), "no desk was made: cannot create app: permission denied");
        assert_eq!(error.causes(), ["cannot create app", "permission denied"]);
        assert_eq!(error.code, Code::Io);
        assert_eq!(error.hint.unwrap(), "check the owner and mode of that path");
    }
}
