//! A record's hash, kept outside the ledger. A chain that was cut short or recomputed still verifies by
//! itself, but no longer has that record.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{Code, Result};
use crate::events::ledger::{Ledger, Position};
use crate::events::{Digest, LedgerId};
use crate::platform::git::{Located, Oid, Repo};
use crate::projections::State;

const PREFIX: &str = "lanelog-anchor: ";

/// As text it is a git note, and as JSON a checkpoint.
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

    /// A file may hold many, one after another.
    pub fn from_checkpoints(path: &Path) -> Result<Vec<Self>> {
        let read = || -> std::io::Result<Vec<Self>> {
            let file = std::io::BufReader::new(std::fs::File::open(path)?);
            let all: Vec<Self> = serde_json::Deserializer::from_reader(file)
                .into_iter()
                .collect::<serde_json::Result<_>>()?;
            Some(all)
                .filter(|all| !all.is_empty())
                .ok_or_else(|| std::io::Error::other("it is empty"))
        };
        read().map_err(|why| {
            Code::Usage
                .because(format!("{} is no checkpoint: {why}", path.display()))
                .hint("make one with: lanelog audit checkpoint > FILE")
        })
    }
}

/// Those in the notes of each project, and of the repository at `cwd`, which a cut chain may not know.
/// `unread` hears of each repository that could not be read.
pub fn in_notes(state: &State, cwd: &Path, unread: &mut dyn FnMut(String)) -> Vec<(Oid, Anchor)> {
    let here = Located::from_dir(cwd).ok().map(|located| located.repo.git_dir);
    let repos: BTreeSet<_> =
        state.board.projects.values().map(|project| project.git_dir.clone()).chain(here).collect();
    let read = |git_dir: std::path::PathBuf| {
        let notes = Repo { git_dir: git_dir.clone() }.notes();
        let notes = notes.inspect_err(|_| {
            unread(format!("the anchors in {} could not be read", git_dir.display()))
        });
        notes
            .into_iter()
            .flatten()
            .filter_map(|(commit, line)| Some((commit, Anchor::from_note(&line)?)))
    };
    let mut anchors: Vec<(Oid, Anchor)> = repos.into_iter().flat_map(read).collect();
    anchors.sort_by_key(|(_, anchor)| anchor.seq);
    anchors.dedup();
    anchors
}

/// Those whose record the ledger lacks, each with whether another stands in its place.
pub fn adrift<'a>(ledger: &Ledger, anchors: &'a [Anchor]) -> Result<Vec<(&'a Anchor, bool)>> {
    let found = ledger.hashes_at(&anchors.iter().map(|anchor| anchor.seq).collect())?;
    let adrift = anchors.iter().filter(|anchor| found.get(&anchor.seq) != Some(&anchor.hash));
    Ok(adrift.map(|anchor| (anchor, found.contains_key(&anchor.seq))).collect())
}
