//! Checks the whole chain against its hashes and HEAD. It takes no lock and changes nothing.

use super::damage::{Damage, Flaw};
use super::reader::{Reach, Stop};
use super::{Ledger, Position};
use crate::error::Result;
use crate::events::{Event, HeadFault};

#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The last record that verified.
    pub last: Option<Position>,
    /// The first break in the chain. Nothing after it can be trusted.
    pub damage: Option<Damage>,
    /// Half a line beyond HEAD: a write that is under way, or was cut off by a crash.
    pub torn_tail: Option<Damage>,
    pub head_fault: Option<HeadFault>,
    /// The records that say that a writer cut off an invalid last line.
    pub tails_cut: Vec<u64>,
}

impl Ledger {
    pub fn verify(&self) -> Result<Report> {
        let head = self.head()?;
        let mut report = Report::default();
        let acknowledged = head.as_ref().ok().map(|head| &head.position);
        let stop = self.walk(None, acknowledged, Reach::End, &mut |record, position| {
            if record.known_events().any(|event| matches!(event, Event::TailCut { .. })) {
                report.tails_cut.push(record.seq);
            }
            report.last = Some(position.clone());
        })?;
        match stop {
            Stop::End => {}
            Stop::Torn { damage, .. } if damage.flaw == Flaw::Unterminated => {
                report.torn_tail = Some(damage)
            }
            // A writer would set a whole invalid line aside too, but an auditor should hear of it.
            Stop::Torn { damage, .. } | Stop::Damaged(damage) => report.damage = Some(damage),
        }
        report.head_fault = head.err().filter(|_| report.last.is_some());
        Ok(report)
    }
}
