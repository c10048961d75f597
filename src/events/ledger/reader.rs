//! Follows the chain, checking every link.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use super::damage::{Damage, Flaw};
use super::{Ledger, Position};
use crate::error::{IoContext, Result};
use crate::events::{Digest, Fault, Record};
use crate::limits;
use crate::platform::lines::{Line, Lines};

/// How far a walk goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// Later records may still be being written, or may yet be taken back.
    Head,
    End,
}

/// Why a walk ended.
pub(super) enum Stop {
    End,
    /// A last line beyond HEAD that no writer finished. It starts at `offset` of `damage.file`.
    Torn {
        damage: Damage,
        offset: u64,
    },
    Damaged(Damage),
}

/// Called with each verified record and its place.
pub type Visit<'a> = &'a mut dyn FnMut(&Record, &Position);

impl Ledger {
    /// Visits the records after `from`, or all of them, up to HEAD.
    pub fn read(&self, from: Option<&Position>, visit: Visit) -> Result<()> {
        let head = self.head()?.ok().map(|head| head.position);
        match self.walk(from, head.as_ref(), Reach::Head, visit)? {
            Stop::End | Stop::Torn { .. } => Ok(()),
            Stop::Damaged(damage) => Err(damage.into()),
        }
    }

    /// Whether that very record stands at that place, so that a cache made there can be trusted.
    pub fn holds(&self, position: &Position) -> bool {
        let record = || {
            let mut file = File::open(self.segment_path(position.segment)).ok()?;
            file.seek(SeekFrom::Start(position.offset)).ok()?;
            let mut line = Vec::new();
            file.take(position.len.min(limits::LEDGER_LINE_BYTES as u64))
                .read_to_end(&mut line)
                .ok()?;
            Record::open(line.strip_suffix(b"\n")?).ok()
        };
        record().is_some_and(|record| record.hash == position.hash && record.seq == position.seq)
    }

    /// `head` must have been read before this is called, so that its segment is listed.
    pub(super) fn walk(
        &self,
        from: Option<&Position>,
        head: Option<&Position>,
        reach: Reach,
        visit: Visit,
    ) -> Result<Stop> {
        let mut walk = Walk {
            ledger: self,
            head,
            reach,
            last: from.cloned(),
            segment: from.map_or(1, |at| at.segment),
        };
        if walk.arrived() {
            return Ok(Stop::End);
        }
        let segments = self.segments()?;
        for &segment in
            segments.iter().filter(|segment| from.is_none_or(|at| **segment >= at.segment))
        {
            let offset = from.filter(|at| at.segment == segment).map_or(0, Position::end);
            if offset == 0 && segment != walk.next_seq() {
                return Ok(Stop::Damaged(walk.damage(Flaw::MissingSegment(segment))));
            }
            walk.segment = segment;
            if let Some(stop) =
                walk.through_segment(offset, segments.last() == Some(&segment), visit)?
            {
                return Ok(stop);
            }
        }
        Ok(match head {
            Some(head) if head.seq >= walk.next_seq() => {
                Stop::Damaged(walk.damage(Flaw::CutShort(head.seq)))
            }
            _ => Stop::End,
        })
    }
}

struct Walk<'a> {
    ledger: &'a Ledger,
    head: Option<&'a Position>,
    reach: Reach,
    last: Option<Position>,
    segment: u64,
}

impl Walk<'_> {
    fn next_seq(&self) -> u64 {
        self.last.as_ref().map_or(1, |last| last.seq + 1)
    }

    fn beyond_head(&self) -> bool {
        self.head.is_none_or(|head| self.next_seq() > head.seq)
    }

    fn arrived(&self) -> bool {
        self.reach == Reach::Head
            && self.head.is_some()
            && self.last.is_some()
            && self.beyond_head()
    }

    fn path(&self) -> PathBuf {
        self.ledger.segment_path(self.segment)
    }

    fn damage(&self, flaw: Flaw) -> Damage {
        let seq = self.next_seq();
        Damage { file: self.path(), line: seq.saturating_sub(self.segment) + 1, seq, flaw }
    }

    /// None if the walk goes on in the next segment.
    fn through_segment(
        &mut self,
        mut offset: u64,
        is_last: bool,
        visit: Visit,
    ) -> Result<Option<Stop>> {
        let path = self.path();
        let mut file = File::open(&path).cannot("read", &path)?;
        file.seek(SeekFrom::Start(offset)).cannot("read", &path)?;
        let mut lines = Lines::new(file, limits::LEDGER_LINE_BYTES);
        let (flaw, nothing_follows) = loop {
            let linked = match lines.read().cannot("read", &path)? {
                Some(Line::Whole(line)) => self.link(line, offset),
                Some(Line::TooLong) => Err(Flaw::Line(Fault::TooLong)),
                None => match lines.unfinished() {
                    Some(_) => break (Flaw::Unterminated, true),
                    None => return Ok(None),
                },
            };
            let (record, position) = match linked {
                Ok(linked) => linked,
                Err(flaw) => {
                    break (
                        flaw,
                        lines.read().cannot("read", &path)?.is_none()
                            && lines.unfinished().is_none(),
                    );
                }
            };
            visit(&record, &position);
            offset = position.end();
            self.last = Some(position);
            if self.arrived() {
                return Ok(Some(Stop::End));
            }
        };
        let torn = flaw.could_be_torn() && nothing_follows && is_last && self.beyond_head();
        let damage = self.damage(flaw);
        Ok(Some(if torn { Stop::Torn { damage, offset } } else { Stop::Damaged(damage) }))
    }

    fn link(&self, line: &[u8], offset: u64) -> std::result::Result<(Record, Position), Flaw> {
        let record = Record::open(line).map_err(Flaw::Line)?;
        if record.seq != self.next_seq() {
            return Err(Flaw::WrongSeq(record.seq));
        }
        if record.prev != self.last.as_ref().map_or(Digest::ZERO, |last| last.hash) {
            return Err(Flaw::WrongPrev);
        }
        if self.head.is_some_and(|head| head.seq == record.seq && head.hash != record.hash) {
            return Err(Flaw::NotHead);
        }
        let ledger = self
            .last
            .as_ref()
            .map(|last| &last.ledger)
            .or(record.created())
            .ok_or(Flaw::NotCreated)?;
        let (ledger, len) = (ledger.clone(), line.len() as u64 + 1);
        let position = Position {
            ledger,
            seq: record.seq,
            hash: record.hash,
            segment: self.segment,
            offset,
            len,
        };
        Ok((record, position))
    }
}
