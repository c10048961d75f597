//! Where and how a ledger is broken.

use std::fmt;
use std::path::PathBuf;

use crate::error::{Code, Error};
use crate::events::Fault;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Damage {
    pub file: PathBuf,
    pub line: u64,
    /// The record that should be on that line.
    pub seq: u64,
    pub flaw: Flaw,
}

/// What is wrong at the place where a record was expected.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flaw {
    Line(Fault),
    Unterminated,
    /// This later record is there instead, and the expected one is nowhere in the segment.
    Dropped(u64),
    /// This later record is there instead, and the expected one comes further on.
    Swapped(u64),
    /// This earlier record is there instead.
    Repeated(u64),
    WrongPrev,
    /// The first record is not `ledger.created`.
    NotCreated,
    /// No segment starts with the expected record. The number is the first `seq` of the next segment.
    MissingSegment(Option<u64>),
    /// The chain ends here, although HEAD names this later `seq`.
    CutShort(u64),
    /// The record has HEAD's `seq`, but another hash.
    NotHead,
}

impl Flaw {
    /// Returns the flaw's name for scripts, which never changes.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Line(Fault::WrongHash) => "changed_line",
            Self::Line(Fault::Crlf) => "crlf",
            Self::Line(Fault::Newer(_)) => "newer_format",
            Self::Line(Fault::NoHash | Fault::TooLong | Fault::Malformed(_)) | Self::NotCreated => {
                "not_a_record"
            }
            Self::Dropped(_) => "dropped_line",
            Self::Swapped(_) => "swapped_lines",
            Self::Repeated(_) => "repeated_line",
            Self::WrongPrev => "broken_link",
            Self::MissingSegment(_) => "missing_segment",
            Self::Unterminated | Self::CutShort(_) => "cut_tail",
            Self::NotHead => "not_head",
        }
    }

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
            Self::Dropped(found) => write!(f, "the record is missing, and the next is {found}"),
            Self::Swapped(found) => {
                write!(f, "lines are out of order: record {found} comes before it")
            }
            Self::Repeated(found) => write!(f, "a second record {found} stands in its place"),
            Self::WrongPrev => f.write_str(
                "`prev` is not the hash of the record before, so one of the two was rewritten",
            ),
            Self::NotCreated => f.write_str("the first record is not `ledger.created`"),
            Self::MissingSegment(None) => {
                f.write_str("the segment is missing, and so is any after it")
            }
            Self::MissingSegment(Some(next)) => {
                write!(f, "no segment starts with it; the next starts at seq {next}")
            }
            Self::CutShort(head) => {
                write!(
                    f,
                    "the record is missing, and HEAD says that the chain goes on to seq {head}"
                )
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
        Code::LedgerDamaged.because(format!("the ledger is damaged at {damage}")).hint(
            "nothing was changed. Restore that file from a backup, or see what can be saved: lanelog audit recover --dry-run",
        )
    }
}
