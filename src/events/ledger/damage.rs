//! Where and how a ledger is broken.

use std::fmt;
use std::path::PathBuf;

use crate::error::{Code, Error};
use crate::events::Fault;
use crate::platform::files;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Damage {
    pub file: PathBuf,
    pub line: u64,
    /// The record that should stand there.
    pub seq: u64,
    pub flaw: Flaw,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flaw {
    Line(Fault),
    Unterminated,
    WrongSeq(u64),
    WrongPrev,
    NotCreated,
    /// The next segment is named for this `seq`.
    MissingSegment(u64),
    /// HEAD names this later `seq`.
    CutShort(u64),
    NotHead,
}

impl Flaw {
    /// Whether a write that never finished could have left this. A line whose hash holds was not torn.
    pub(super) fn could_be_torn(&self) -> bool {
        matches!(
            self,
            Self::Unterminated | Self::Line(Fault::NoHash | Fault::WrongHash | Fault::TooLong)
        )
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(fault) => fault.fmt(f),
            Self::Unterminated => f.write_str("the line is cut off"),
            Self::WrongSeq(found) => write!(f, "record {found} stands in its place"),
            Self::WrongPrev => f.write_str("`prev` is not the hash of the record before"),
            Self::NotCreated => f.write_str("the first record is not `ledger.created`"),
            Self::MissingSegment(next) => write!(f, "the next segment starts at seq {next}"),
            Self::CutShort(head) => {
                write!(f, "the chain ends here, but HEAD says that it reaches seq {head}")
            }
            Self::NotHead => f.write_str("the record is not the one that HEAD names"),
        }
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, line {}, seq {}: {}", self.file.display(), self.line, self.seq, self.flaw)
    }
}

impl From<Damage> for Error {
    fn from(damage: Damage) -> Self {
        if let Flaw::Line(Fault::Newer(_)) = damage.flaw {
            return Code::LedgerNewer
                .because(format!("cannot read {damage}"))
                .hint("upgrade lanelog");
        }
        let dir = files::parent(&damage.file).display();
        Code::LedgerDamaged.because(format!("the ledger is damaged at {damage}")).hint(format!(
            "nothing was changed. Restore that file from a backup, or move {dir} aside to start a new \
             ledger; branches, desks and evidence stay as they are"
        ))
    }
}
