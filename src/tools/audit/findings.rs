//! What `audit verify` found.

use std::path::PathBuf;

use serde::Serialize;

use crate::effects::anchors::Anchor;
use crate::error::Error;
use crate::events::ledger::{Damage, Position};

/// The most problems, and the most notes, that are kept.
const LISTED: usize = 20;

#[derive(Default)]
pub struct Audit {
    /// The last record of the unbroken chain.
    pub last: Option<Position>,
    /// The earliest problems. The rest are only counted, in `more_problems`.
    pub problems: Vec<Problem>,
    pub more_problems: u64,
    /// The latest traces of a crash or a recovery. A note is not damage.
    pub notes: Vec<String>,
    pub checked: Checked,
    /// The anchors that the ledger has neither confirmed nor disowned. A broken chain confirms none.
    pub(super) unconfirmed: Vec<Anchor>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Problem {
    pub seq: u64,
    pub code: &'static str,
    pub message: String,
    pub file: Option<PathBuf>,
    pub line: Option<u64>,
    pub hint: String,
}

/// How much was checked, apart from the chain itself.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Checked {
    pub evidence: u64,
    pub snapshot: bool,
    pub landings: u64,
    pub anchors: usize,
    pub checkpoints: usize,
}

impl Audit {
    pub(super) fn is_of_this_ledger(&self, anchor: &Anchor) -> bool {
        self.last.as_ref().is_some_and(|last| last.ledger == anchor.ledger)
    }

    pub(super) fn add_problem(&mut self, problem: Problem) {
        let place = self.problems.partition_point(|earlier| earlier.seq <= problem.seq);
        self.problems.insert(place, problem);
        if self.problems.len() > LISTED {
            self.problems.pop();
            self.more_problems += 1;
        }
    }

    pub(super) fn add_note(&mut self, note: String) {
        self.notes.push(note);
        if self.notes.len() > LISTED {
            self.notes.remove(0);
        }
    }
}

impl Problem {
    pub(super) fn new(seq: u64, code: &'static str, what: &str, hint: &str) -> Self {
        Self {
            seq,
            code,
            message: format!("seq {seq}: {what}"),
            file: None,
            line: None,
            hint: hint.to_owned(),
        }
    }
}

impl From<Damage> for Problem {
    fn from(damage: Damage) -> Self {
        Self {
            seq: damage.seq,
            code: damage.flaw.code(),
            message: damage.to_string(),
            file: Some(damage.file.clone()),
            line: Some(damage.line),
            hint: Error::from(damage).hint.unwrap_or_default(),
        }
    }
}
