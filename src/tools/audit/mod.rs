//! Answers from history. `verify` checks the ledger with its `evidence` and its anchors in git, and `recover`
//! gets past damage. `blame` leads from code to a task, `proof` from a landing to its gate, and
//! `chronicle` gathers a stretch of time.

pub mod blame;
pub mod chronicle;
mod evidence;
pub mod proof;
mod recover;
mod verify;

pub use recover::{Recovery, recover};
pub use verify::{Audit, Checked, Problem, Surroundings, verify};

use crate::error::Result;
use crate::events::Record;
use crate::events::ledger::Ledger;
use crate::platform::clock::Timestamp;
use crate::projections::snapshot::Snapshot;

#[derive(Clone, Copy, Debug)]
pub enum Moment {
    Seq(u64),
    Time(Timestamp),
}

/// The state just before the first record that is later than `moment`, and when it came about.
pub fn replay(ledger: &Ledger, moment: Moment) -> Result<(Snapshot, Option<Timestamp>)> {
    let (mut records, mut then, mut at) = (ledger.records(None)?, Snapshot::default(), None);
    let is_due = |record: &Record| match moment {
        Moment::Seq(seq) => record.seq <= seq,
        Moment::Time(time) => record.at <= time,
    };
    while let Some((record, position)) = records.next_record()?.filter(|(record, _)| is_due(record))
    {
        then.apply(&record, position);
        at = Some(record.at);
    }
    Ok((then, at))
}
