//! Recovers a damaged ledger. Every record that still links up is kept, the damaged files are set
//! aside, and a last record says what was lost.
//!
//! The chain is rebuilt in one new file, which replaces the segment where the damage starts. Until that
//! rename nothing has changed, and after it a second recovery finds nothing more to lose.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use super::damage::Damage;
use super::reader::{Reach, Stop};
use super::{Ledger, Position, overwrite};
use crate::error::{Code, IoContext, Result};
use crate::events::{Actor, Digest, Event, Fault, LedgerId, Record, Recovered, Text};
use crate::platform::clock::Timestamp;
use crate::platform::lines::Line;
use crate::platform::{files, random};

/// How many bytes of records may wait for one that belongs before them.
const WAITING_BYTES: usize = 16 << 20;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// What a recovery keeps and loses.
#[derive(Clone, Debug)]
pub struct Salvage {
    pub damage: Damage,
    pub recovered: Recovered,
    /// How many events of each type are in the lost records that can still be read.
    pub lost_events: BTreeMap<String, u64>,
}

/// Rebuilds the chain from lines that may be missing, repeated, out of order or forged.
#[derive(Default)]
struct Relinker {
    /// The end of the chain so far.
    last: Option<Position>,
    /// The hash that each record must have, for those that the links from the ledger's end lead back to.
    expected: Rc<BTreeMap<u64, Digest>>,
    /// The hash of a record to leave out, because the record after it names another as its predecessor.
    doubted: Option<Digest>,
    /// The records that do not link to `last` yet, with their lines, by `seq`.
    waiting: BTreeMap<u64, Vec<(Record, Vec<u8>)>>,
    waiting_bytes: usize,
    highest_seq: u64,
    /// The highest desk number in any lost record. No later desk may reuse it.
    desks_made: u32,
    lost_events: BTreeMap<String, u64>,
}

/// A function that is given each line that is kept, and its new place.
type Keep<'a> = &'a mut dyn FnMut(&[u8], &Position) -> Result<()>;

impl Ledger {
    /// Returns what [`Self::recover`] would do, or None if no damage stops writers.
    pub fn salvage(&self) -> Result<Option<Salvage>> {
        Ok(self.plan()?.map(|(salvage, _)| salvage))
    }

    /// Recovers the ledger under its lock. Returns None, and changes nothing, if no damage stops writers.
    pub fn recover(&self, patience: Duration, by: Actor) -> Result<Option<Salvage>> {
        let _lock = self.take_lock(patience)?;
        let Some((salvage, start)) = self.plan()? else { return Ok(None) };
        let first_damaged = start.segment();
        let mut later_segments = self.segments()?;
        later_segments.retain(|segment| *segment > first_damaged);
        let old_head = self.dir.join("HEAD");
        let aside = self.dir.join(&salvage.recovered.saved_as);
        let set_aside = |file: &Path| aside.join(file.file_name().unwrap_or_default());

        self.disk.make_dir(&aside)?;
        for file in [&self.segment_path(first_damaged), &old_head] {
            if self.disk.stamp(file).is_ok() {
                self.copy_durably(file, 0, &set_aside(file))?;
            }
        }
        self.sync_names()?;
        let head = self.rewrite(start, salvage.recovered.clone(), by)?;
        for segment in later_segments {
            let file = self.segment_path(segment);
            self.disk.rename(&file, &set_aside(&file)).cannot("move", &file)?;
        }
        self.disk.sync_dir(&aside)?;
        // The old HEAD must not come back after a power cut, since it may name a lost record.
        files::if_present(self.disk.remove(&old_head)).cannot("remove", &old_head)?;
        self.sync_names()?;
        self.set_head(&head)?;
        Ok(Some(salvage))
    }

    /// Rehearses a recovery. Returns its outcome, and the state from which the real one must start.
    fn plan(&self) -> Result<Option<(Salvage, Relinker)>> {
        let head = self.head()?.ok().map(|head| head.position);
        let (stop, _) = self.walk(None, head.clone(), Reach::End)?.finish(&mut |_, _| {})?;
        let Stop::Damaged(damage) = stop else { return Ok(None) };
        let expected = Rc::new(self.trace_back(head.as_ref())?);
        let last_trusted = self.last_trusted(&damage, &expected)?;
        let start = |doubted| Relinker {
            last: last_trusted.clone(),
            doubted,
            expected: expected.clone(),
            ..Relinker::default()
        };

        let mut rehearsal = self.relink(start(None), &mut |_, _| Ok(()))?;
        if let Some(doubted) = rehearsal.contradicted() {
            rehearsal = self.relink(start(Some(doubted)), &mut |_, _| Ok(()))?;
        }
        for (record, _) in std::mem::take(&mut rehearsal.waiting).into_values().flatten() {
            rehearsal.count_as_lost(&record);
        }

        let kept = rehearsal.next_seq() - 1;
        let highest_expected = expected.keys().next_back().copied().unwrap_or(0);
        let recovered = Recovered {
            kept,
            lost: rehearsal.highest_seq.max(highest_expected).saturating_sub(kept),
            cause: Text::new(&format!("at seq {}, {}", damage.seq, damage.flaw)),
            saved_as: format!("damaged-{}-{}", Timestamp::now().compact(), random::hex(4)),
            desks_made: rehearsal.desks_made,
        };
        let salvage = Salvage { damage, recovered, lost_events: rehearsal.lost_events };
        Ok(Some((salvage, start(rehearsal.doubted))))
    }

    /// Returns the last record that is kept without question. The record just before the damage is never
    /// one, since it may turn out to be the fault. Nor is any record from the first unexpected hash on.
    fn last_trusted(
        &self,
        damage: &Damage,
        expected: &BTreeMap<u64, Digest>,
    ) -> Result<Option<Position>> {
        let mut last = None;
        let mut walk = self.walk(None, None, Reach::End)?;
        while let Ok(Some((record, position))) = walk.next_record()
            && record.seq + 1 < damage.seq
            && expected.get(&record.seq).is_none_or(|hash| *hash == record.hash)
        {
            last = Some(position.clone());
        }
        Ok(last)
    }

    /// Follows the links backwards from HEAD, or else from the last line, and returns the hash that each
    /// record on the way must have.
    fn trace_back(&self, head: Option<&Position>) -> Result<BTreeMap<u64, Digest>> {
        // Each record's hash leads to its `seq`, and to the hash of the record before it.
        let mut links = HashMap::new();
        let mut end = None;
        self.each_line(1, 0, &mut |line| {
            match Record::open(line) {
                Ok(Record { seq, hash, prev, .. }) => {
                    let is_new = links.insert(hash, (seq, prev)).is_none();
                    if is_new {
                        end = Some((seq, hash));
                    }
                }
                Err(fault @ Fault::Newer(_)) => {
                    return Err(Code::LedgerNewer
                        .because(format!("nothing was changed: {fault}"))
                        .hint("upgrade lanelog"));
                }
                Err(_) => {}
            }
            Ok(())
        })?;
        if let Some(head) = head {
            let seq = links.get(&head.hash).map_or(head.seq, |(seq, _)| *seq);
            end = Some((seq, head.hash));
        }
        let predecessor = |(seq, hash): &(u64, Digest)| {
            let (_, prev) = links.get(hash)?;
            (*seq > 1).then(|| (seq - 1, *prev))
        };
        Ok(std::iter::successors(end, predecessor).collect())
    }

    /// Visits every line from `offset` of the segment `first` on. What an editor may have added around a
    /// line is taken off, since the line's hash shows that nothing else has changed.
    fn each_line(
        &self,
        first: u64,
        offset: u64,
        visit: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut visit = |line: Line| match line {
            Line::Whole(line) => {
                visit(line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii())
            }
            Line::TooLong => Ok(()),
        };
        for segment in self.segments()?.into_iter().filter(|segment| *segment >= first) {
            let mut lines = self.lines(segment, if segment == first { offset } else { 0 })?;
            while let Some(line) = lines.read().cannot("read", &self.segment_path(segment))? {
                visit(line)?;
            }
            if let Some(line) = lines.unfinished() {
                visit(line)?;
            }
        }
        Ok(())
    }

    /// Offers `relinker` every line after the end of its chain.
    fn relink(&self, mut relinker: Relinker, keep: Keep) -> Result<Relinker> {
        self.each_line(relinker.segment(), relinker.end(), &mut |line| relinker.offer(line, keep))?;
        Ok(relinker)
    }

    /// Replaces the damaged segment with the rebuilt chain, which ends in a record of the recovery. Returns
    /// that record's place.
    fn rewrite(&self, start: Relinker, recovered: Recovered, by: Actor) -> Result<Position> {
        let draft = self.dir.join("recovering");
        let path = self.segment_path(start.segment());
        let mut file = self.disk.open(&draft).cannot("create", &draft)?;
        if start.end() > 0 {
            let trusted = self.disk.read_from(&path, 0).cannot("read", &path)?.take(start.end());
            overwrite(&mut *file, trusted).cannot("write", &draft)?;
        }
        let mut keep = |line: &[u8], at: &Position| {
            file.write_at(at.offset, &[line, b"\n"].concat()).cannot("write", &draft)
        };
        let mut relinker = self.relink(start, &mut keep)?;

        let mut events = Vec::new();
        if relinker.last.is_none() {
            events.push(Event::LedgerCreated { ledger: LedgerId::random() });
        }
        events.push(Event::Recovered(recovered));
        let (record, line) =
            Record::seal(relinker.next_seq(), Timestamp::now(), by, relinker.prev(), events)?;
        let head = relinker.append(&record, line.trim_ascii_end(), &mut keep)?;

        file.cut_to(head.end()).cannot("write", &path)?;
        file.sync().cannot("write", &path)?;
        self.disk.rename(&draft, &path).cannot("write", &path)?;
        self.sync_names()?;
        Ok(head)
    }
}

impl Relinker {
    fn segment(&self) -> u64 {
        self.last.as_ref().map_or(1, |last| last.segment)
    }

    fn end(&self) -> u64 {
        self.last.as_ref().map_or(0, Position::end)
    }

    fn next_seq(&self) -> u64 {
        self.last.as_ref().map_or(1, |last| last.seq + 1)
    }

    fn prev(&self) -> Digest {
        self.last.as_ref().map_or(Digest::ZERO, |last| last.hash)
    }

    /// Considers one line, and appends every record that then links up.
    fn offer(&mut self, line: &[u8], keep: Keep) -> Result<()> {
        let record = match Record::open(line) {
            Ok(record) if record.seq >= self.next_seq() => record,
            _ => return Ok(()),
        };
        self.highest_seq = self.highest_seq.max(record.seq);
        let is_unexpected = self.expected.get(&record.seq).is_some_and(|hash| *hash != record.hash);
        let has_no_room = self.waiting_bytes > WAITING_BYTES && record.seq > self.next_seq();
        if is_unexpected || Some(record.hash) == self.doubted || has_no_room {
            self.count_as_lost(&record);
            return Ok(());
        }
        self.waiting_bytes += line.len();
        self.waiting.entry(record.seq).or_default().push((record, line.to_vec()));
        while let Some((record, line)) = self.take_next() {
            self.waiting_bytes -= line.len();
            self.append(&record, &line, keep)?;
        }
        Ok(())
    }

    /// Takes the waiting record that continues the chain, and drops any others with its `seq`.
    fn take_next(&mut self) -> Option<(Record, Vec<u8>)> {
        let seq = self.next_seq();
        let prev = self.prev();
        let is_first = self.last.is_none();
        let continues =
            |record: &Record| record.prev == prev && (!is_first || record.created().is_some());
        let index = self.waiting.get(&seq)?.iter().position(|(record, _)| continues(record))?;
        Some(self.waiting.remove(&seq)?.swap_remove(index))
    }

    fn append(&mut self, record: &Record, line: &[u8], keep: Keep) -> Result<Position> {
        let ledger = self.last.as_ref().map(|last| &last.ledger).or(record.created()).cloned();
        let position = Position {
            ledger: ledger.unwrap_or_else(LedgerId::random),
            seq: record.seq,
            hash: record.hash,
            segment: self.segment(),
            offset: self.end(),
            len: line.len() as u64 + 1,
        };
        keep(line, &position)?;
        self.last = Some(position.clone());
        Ok(position)
    }

    fn count_as_lost(&mut self, record: &Record) {
        for event in &record.events {
            *self.lost_events.entry(event.type_name()).or_default() += 1;
            if let Some(Event::DeskRequested(requested)) = event.known() {
                self.desks_made = self.desks_made.max(requested.desk.0);
            }
        }
    }

    /// Returns the last record's hash if its successor names another, which shows that the last record was
    /// rewritten or inserted.
    fn contradicted(&self) -> Option<Digest> {
        let last = self.last.as_ref()?;
        self.waiting.contains_key(&self.next_seq()).then_some(last.hash)
    }
}
