//! Follows the chain, checking every link.

use std::collections::VecDeque;
use std::io::Read;

use super::damage::{Damage, Flaw};
use super::{Ledger, Position};
use crate::error::{IoContext, Result};
use crate::events::{Digest, Fault, Record};
use crate::limits;
use crate::platform::files;
use crate::platform::lines::{Line, Lines};

/// How far a walk goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// The walk stops at HEAD, since later records may still be being written, or may yet be taken back.
    Head,
    End,
}

/// Why a walk ended.
#[derive(Clone)]
pub(super) enum Stop {
    End,
    /// The last line lies beyond HEAD, and no writer finished it. It starts at `offset` of `damage.file`.
    Torn {
        damage: Damage,
        offset: u64,
    },
    Damaged(Damage),
}

/// A function that is called with each verified record and its place.
pub type Visit<'a> = &'a mut dyn FnMut(&Record, &Position);

impl Ledger {
    /// Visits the records after `from`, or all of them, up to HEAD.
    pub fn read(&self, from: Option<&Position>, visit: Visit) -> Result<()> {
        let mut walk = self.records(from)?;
        while let Some((record, position)) = walk.next_record()? {
            visit(&record, position);
        }
        Ok(())
    }

    /// Returns the records that [`Self::read`] would visit, to be taken one at a time.
    pub fn records(&self, from: Option<&Position>) -> Result<Walk> {
        self.walk(from, self.head()?.ok().map(|head| head.position), Reach::Head)
    }

    /// Whether the record that `position` names is still at that place, so that a cache made there is valid.
    pub fn holds(&self, position: &Position) -> bool {
        let record = || Record::open(self.line_at(position).ok()?.strip_suffix(b"\n")?).ok();
        record().is_some_and(|record| record.hash == position.hash && record.seq == position.seq)
    }

    pub(super) fn line_at(&self, position: &Position) -> std::io::Result<Vec<u8>> {
        let file = self.disk.read_from(&self.segment_path(position.segment), position.offset)?;
        files::read_capped(file.take(position.len), limits::LEDGER_LINE_BYTES)
    }

    /// Starts a walk after `from`. `head` must have been read before this call, so that its segment is listed.
    pub(super) fn walk(
        &self,
        from: Option<&Position>,
        head: Option<Position>,
        reach: Reach,
    ) -> Result<Walk> {
        let chain = Chain::after(from, head);
        let mut walk = Walk {
            ledger: self.clone(),
            reach,
            chain,
            ahead: VecDeque::new(),
            lines: None,
            stop: None,
        };
        if !walk.has_arrived() {
            let first = from.map_or(0, |position| position.segment);
            walk.ahead = self.segments()?.into_iter().filter(|segment| *segment >= first).collect();
        }
        Ok(walk)
    }
}

/// A pass through the ledger that checks each record's link to the one before.
pub struct Walk {
    ledger: Ledger,
    reach: Reach,
    chain: Chain,
    /// The segments that are yet to be opened.
    ahead: VecDeque<u64>,
    lines: Option<Lines<Box<dyn Read + Send>>>,
    stop: Option<Stop>,
}

/// What the next line must link to.
pub(super) struct Chain {
    head: Option<Position>,
    last: Option<Position>,
    segment: u64,
    offset: u64,
}

impl Walk {
    /// Returns the next record, or None at the end. Damage is an error, but a torn tail only ends the walk.
    pub fn next_record(&mut self) -> Result<Option<(Record, &Position)>> {
        match self.step()? {
            Ok(record) => Ok(self.chain.last.as_ref().map(|position| (record, position))),
            Err(Stop::End | Stop::Torn { .. }) => Ok(None),
            Err(Stop::Damaged(damage)) => Err(damage.into()),
        }
    }

    /// Returns the line of the record that was returned last, without its newline.
    pub fn line(&self) -> &[u8] {
        self.lines.as_ref().map_or(&[], Lines::latest)
    }

    /// Visits every remaining record. Returns why the walk ended, and the place of the last good record.
    pub(super) fn finish(
        mut self,
        visit: &mut dyn FnMut(Record, &Position),
    ) -> Result<(Stop, Option<Position>)> {
        loop {
            match self.step()? {
                Ok(record) => {
                    if let Some(position) = &self.chain.last {
                        visit(record, position);
                    }
                }
                Err(stop) => return Ok((stop, self.chain.last)),
            }
        }
    }

    /// Whether this walk is to stop at HEAD, and has reached it.
    fn has_arrived(&self) -> bool {
        let Chain { head, last, .. } = &self.chain;
        self.reach == Reach::Head && head.is_some() && last.is_some() && self.chain.is_beyond_head()
    }

    /// Reads the next record, or returns why there is none.
    fn step(&mut self) -> Result<std::result::Result<Record, Stop>> {
        loop {
            if let Some(stop) = &self.stop {
                return Ok(Err(stop.clone()));
            }
            if self.has_arrived() {
                return Ok(Err(Stop::End));
            }
            let Some(lines) = &mut self.lines else {
                self.stop = self.open_segment()?;
                continue;
            };
            let flaw = match lines.read().cannot("read", &self.ledger.dir)? {
                Some(Line::Whole(line)) => match self.chain.open_and_link(line) {
                    Ok(record) => return Ok(Ok(record)),
                    Err(flaw) => Some(flaw),
                },
                Some(Line::TooLong) => Some(Flaw::Line(Fault::TooLong)),
                None => lines.unfinished().map(|_| Flaw::Unterminated),
            };
            if let Some(flaw) = flaw {
                self.stop = Some(self.diagnose(flaw)?);
            }
            self.lines = None;
        }
    }

    /// Opens the next segment. If there is none to go on with, returns why the walk stops.
    fn open_segment(&mut self) -> Result<Option<Stop>> {
        let chain = &mut self.chain;
        let next = self.ahead.pop_front();
        let seq = chain.next_seq();
        // A walk that starts after some record goes on in that record's segment.
        let resumed = chain.last.as_ref().filter(|last| Some(last.segment) == next);
        let flaw = match (next, &chain.head) {
            (Some(segment), _) if resumed.is_some() || segment == seq => {
                chain.offset = resumed.map_or(0, Position::end);
                chain.segment = segment;
                self.lines = Some(self.ledger.lines(segment, chain.offset)?);
                return Ok(None);
            }
            (Some(_), _) => Flaw::MissingSegment(next),
            (None, Some(head)) if head.seq >= seq => {
                let is_there = self.ledger.segments()?.contains(&head.segment);
                if is_there { Flaw::CutShort(head.seq) } else { Flaw::MissingSegment(None) }
            }
            (None, _) => return Ok(Some(Stop::End)),
        };
        if matches!(flaw, Flaw::MissingSegment(_)) {
            chain.segment = seq;
        }
        Ok(Some(Stop::Damaged(self.damage(flaw))))
    }

    fn damage(&self, flaw: Flaw) -> Damage {
        let seq = self.chain.next_seq();
        let segment = self.chain.segment;
        Damage {
            file: self.ledger.segment_path(segment),
            line: seq.saturating_sub(segment) + 1,
            seq,
            flaw,
        }
    }

    /// Reads on past a bad line, to tell a torn tail from damage, and swapped lines from a dropped one.
    fn diagnose(&mut self, mut flaw: Flaw) -> Result<Stop> {
        let seq = self.chain.next_seq();
        let mut is_last = self.ahead.is_empty();
        if flaw != Flaw::Unterminated
            && let Some(lines) = &mut self.lines
        {
            while let Some(line) = lines.read().cannot("read", &self.ledger.dir)? {
                is_last = false;
                let (Flaw::Dropped(found), Line::Whole(line)) = (&flaw, line) else { break };
                if Record::open(line).is_ok_and(|record| record.seq == seq) {
                    flaw = Flaw::Swapped(*found);
                }
            }
            is_last &= lines.unfinished().is_none();
        }
        let is_torn = flaw.could_be_torn() && is_last && self.chain.is_beyond_head();
        let damage = self.damage(flaw);
        let offset = self.chain.offset;
        Ok(if is_torn { Stop::Torn { damage, offset } } else { Stop::Damaged(damage) })
    }
}

impl Chain {
    pub(super) fn after(from: Option<&Position>, head: Option<Position>) -> Self {
        Self { head, last: from.cloned(), segment: from.map_or(1, |at| at.segment), offset: 0 }
    }

    pub(super) fn into_last(self) -> Option<Position> {
        self.last
    }

    /// Goes to the line at this place. Returns None if the next record cannot be there.
    pub(super) fn move_to(&mut self, segment: u64, offset: u64) -> Option<()> {
        if offset == 0 && segment == self.next_seq() {
            self.segment = segment;
            self.offset = 0;
        }
        (self.segment == segment && self.offset == offset).then_some(())
    }

    fn next_seq(&self) -> u64 {
        self.last.as_ref().map_or(1, |last| last.seq + 1)
    }

    fn is_beyond_head(&self) -> bool {
        self.head.as_ref().is_none_or(|head| self.next_seq() > head.seq)
    }

    fn open_and_link(&mut self, line: &[u8]) -> std::result::Result<Record, Flaw> {
        let record = Record::open(line).map_err(Flaw::Line)?;
        self.link(&record, line.len() as u64 + 1)?;
        Ok(record)
    }

    /// Checks that `record` is the next of the chain, and advances past its line of `len` bytes.
    pub(super) fn link(
        &mut self,
        record: &Record,
        len: u64,
    ) -> std::result::Result<&Position, Flaw> {
        let Record { seq, hash, prev, .. } = *record;
        if seq < self.next_seq() {
            return Err(Flaw::Repeated(seq));
        }
        if seq > self.next_seq() {
            return Err(Flaw::Dropped(seq));
        }
        if prev != self.last.as_ref().map_or(Digest::ZERO, |last| last.hash) {
            return Err(Flaw::WrongPrev);
        }
        if self.head.as_ref().is_some_and(|head| head.seq == seq && head.hash != hash) {
            return Err(Flaw::NotHead);
        }
        let ledger = self.last.take().map(|last| last.ledger).or_else(|| record.created().cloned());
        let ledger = ledger.ok_or(Flaw::NotCreated)?;
        let position =
            Position { ledger, seq, hash, segment: self.segment, offset: self.offset, len };
        self.offset += len;
        Ok(self.last.insert(position))
    }
}
