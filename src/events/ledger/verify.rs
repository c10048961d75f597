//! Checks the whole chain against its hashes and HEAD, without taking the lock or changing anything.

use std::collections::{BTreeMap, BTreeSet};

use super::damage::{Damage, Flaw};
use super::reader::{Reach, Stop};
use super::{Ledger, Position};
use crate::error::{IoContext, Result};
use crate::events::{Digest, HeadFault, Record};
use crate::platform::lines::Line;

#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The last record that verified.
    pub last: Option<Position>,
    /// The first break in the chain. Nothing after it can be trusted.
    pub damage: Option<Damage>,
    /// Half a line beyond HEAD: a write that is under way, or was cut off by a crash.
    pub torn_tail: Option<Damage>,
    pub head_fault: Option<HeadFault>,
}

impl Ledger {
    /// Verifies the ledger. `visit` gets each record that verifies.
    pub fn verify(&self, visit: &mut dyn FnMut(&Record)) -> Result<Report> {
        let head = self.head()?.map(|head| head.position);
        let mut head_fault = head.clone().err();
        let mut check = |record: &Record, position: &Position| {
            if head.as_ref().is_ok_and(|head| head.seq == position.seq && head != position) {
                head_fault = Some(HeadFault::Garbled);
            }
            visit(record);
        };
        let reached = self.read_in_parallel(head.clone().ok(), &mut check);
        let rest = self.walk(reached.as_ref(), head.clone().ok(), Reach::End)?;
        let (stop, last) = rest.finish(&mut |record, position| check(&record, position))?;
        // An empty ledger needs no HEAD.
        let head_fault = head_fault.filter(|_| last.is_some());
        let mut report = Report { last, head_fault, damage: None, torn_tail: None };
        match stop {
            Stop::End => {}
            Stop::Torn { damage, .. } if damage.flaw == Flaw::Unterminated => {
                report.torn_tail = Some(damage)
            }
            // A writer would set a whole invalid line aside too, but an auditor should hear of it.
            Stop::Torn { damage, .. } | Stop::Damaged(damage) => report.damage = Some(damage),
        }
        Ok(report)
    }

    /// Returns the hash of the line on which each `wanted` record should be. No link is checked.
    pub fn hashes_at(&self, wanted: &BTreeSet<u64>) -> Result<BTreeMap<u64, Digest>> {
        let segments = self.segments()?;
        let mut found = BTreeMap::new();
        for (index, &first) in segments.iter().enumerate() {
            let next = segments.get(index + 1).copied().unwrap_or(u64::MAX);
            let Some(&last) = wanted.range(first..next).next_back() else { continue };
            let mut lines = self.lines(first, 0)?;
            for seq in first..=last {
                match lines.read().cannot("read", &self.segment_path(first))? {
                    Some(Line::Whole(line)) if wanted.contains(&seq) => {
                        found.extend(Record::hash_of(line).map(|hash| (seq, hash)))
                    }
                    Some(_) => {}
                    None => break,
                }
            }
        }
        Ok(found)
    }
}
