//! An anchor is a record's hash, kept outside the ledger. A chain that was cut short or recomputed still verifies by
//! itself, but no longer has that record.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{Code, Result};
use crate::events::ledger::{Ledger, Position};
use crate::events::{Digest, LedgerId};
use crate::platform::git::{Located, Oid, Repo};
use crate::projections::State;

const PREFIX: &str = "lanelog-anchor: ";

/// An anchor is written as text in a git note, and as JSON in a checkpoint.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anchor {
    pub ledger: LedgerId,
    pub seq: u64,
    pub hash: Digest,
}

impl From<&Position> for Anchor {
    fn from(Position { ledger, seq, hash, .. }: &Position) -> Self {
        Self { ledger: ledger.clone(), seq: *seq, hash: *hash }
    }
}

impl fmt::Display for Anchor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}{} {} {}", self.ledger, self.seq, self.hash)
    }
}

impl Anchor {
    fn from_note(line: &str) -> Option<Self> {
        let [ledger, seq, hash] =
            line.strip_prefix(PREFIX)?.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return None;
        };
        Some(Self {
            ledger: ledger.parse().ok()?,
            seq: seq.parse().ok()?,
            hash: hash.to_owned().try_into().ok()?,
        })
    }

    /// Reads a file of checkpoints, which may hold many, one after another.
    pub fn from_checkpoints(path: &Path) -> Result<Vec<Self>> {
        Self::read_all(path).map_err(|cause| {
            Code::Usage
                .because(format!("{} is no checkpoint", path.display()))
                .caused_by(cause)
                .hint("make one with: lanelog audit checkpoint > FILE")
        })
    }

    fn read_all(path: &Path) -> io::Result<Vec<Self>> {
        let stream = serde_json::Deserializer::from_reader(BufReader::new(File::open(path)?));
        let all: Vec<Self> = stream.into_iter().collect::<serde_json::Result<_>>()?;
        if all.is_empty() {
            return Err(io::Error::other("it is empty"));
        }
        Ok(all)
    }
}

/// Returns the anchors in the git notes of each project, each with its commit. The repository at `cwd`
/// is read too, since a cut chain may not know it. `warn` hears of each that could not be read.
pub fn in_notes(state: &State, cwd: &Path, warn: &mut dyn FnMut(String)) -> Vec<(Oid, Anchor)> {
    let here = Located::from_dir(cwd).ok().map(|located| located.repo.git_dir);
    let git_dirs: BTreeSet<_> =
        state.board.projects.values().map(|project| project.git_dir.clone()).chain(here).collect();
    let mut anchors = Vec::new();
    for git_dir in git_dirs {
        let repo = Repo { git_dir };
        let Ok(notes) = repo.notes() else {
            warn(format!("the anchors in {} could not be read", repo.git_dir.display()));
            continue;
        };
        for (commit, line) in notes {
            anchors.extend(Anchor::from_note(&line).map(|anchor| (commit, anchor)));
        }
    }
    anchors.sort_by_key(|(_, anchor)| anchor.seq);
    anchors.dedup();
    anchors
}

/// Returns the anchors whose record the ledger lacks, each with whether another record has its `seq`.
pub fn not_in_ledger<'a>(
    ledger: &Ledger,
    anchors: &'a [Anchor],
) -> Result<Vec<(&'a Anchor, bool)>> {
    let found = ledger.hashes_at(&anchors.iter().map(|anchor| anchor.seq).collect())?;
    let not_in_ledger =
        anchors.iter().filter(|anchor| found.get(&anchor.seq) != Some(&anchor.hash));
    Ok(not_in_ledger.map(|anchor| (anchor, found.contains_key(&anchor.seq))).collect())
}
