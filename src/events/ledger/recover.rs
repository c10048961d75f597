//! The way past damage: keep every record that still links up, set the damaged files aside, and say so.
//!
//! The chain is mended in one new file, which replaces the segment where the damage starts. Until that
//! rename nothing has changed, and after it a second recovery finds nothing more to lose.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::rc::Rc;
use std::time::Duration;

use super::damage::Damage;
use super::reader::{Reach, Stop};
use super::{Ledger, Position, pour};
use crate::error::{Code, IoContext, Result};
use crate::events::{Actor, Digest, Event, Fault, LedgerId, Record, Recovered, Text};
use crate::platform::clock::Timestamp;
use crate::platform::lines::Line;
use crate::platform::{files, random};

/// How many bytes of records may wait for one that belongs before them.
const WAITING_BYTES: usize = 16 << 20;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

#[derive(Clone, Debug)]
pub struct Salvage {
    pub damage: Damage,
    pub recovered: Recovered,
    /// How many events of each type are in the lost records that can still be read.
    pub lost_events: BTreeMap<String, u64>,
}

/// One pass over the lines from the damage on.
#[derive(Default)]
struct Sieve {
    last: Option<Position>,
    confirmed_dead: Rc<BTreeMap<u64, Digest>>,
    /// The hash of a record that the one after it does not name.
    doubted: Option<Digest>,
    waiting: BTreeMap<u64, Vec<(Record, Vec<u8>)>>,
    waiting_bytes: usize,
    furthest: u64,
    desks_made: u32,
    lost_events: BTreeMap<String, u64>,
}

type Keep<'a> = &'a mut dyn FnMut(&[u8], &Position) -> Result<()>;

impl Ledger {
    /// What [`Self::recover`] would do. None if no damage stops writers.
    pub fn salvage(&self) -> Result<Option<Salvage>> {
        Ok(self.plan()?.map(|(salvage, _)| salvage))
    }

    pub fn recover(&self, patience: Duration, by: Actor) -> Result<Option<Salvage>> {
        let _lock = self.take_lock(patience)?;
        let Some((salvage, start)) = self.plan()? else { return Ok(None) };
        let (segment, aside) = (start.segment(), self.dir.join(&salvage.recovered.saved_as));
        let (path, later) =
            (self.segment_path(segment), self.segments()?.into_iter().filter(|it| *it > segment));
        let name = |path: &std::path::Path| aside.join(path.file_name().unwrap_or_default());
        self.disk.make_dir(&aside)?;
        for file in
            [&path, &self.dir.join("HEAD")].into_iter().filter(|it| self.disk.stamp(it).is_ok())
        {
            self.save((file, 0), &name(file))?;
        }
        self.sync_names()?;
        let head = self.rewrite(start, salvage.recovered.clone(), by)?;
        for file in later.map(|segment| self.segment_path(segment)) {
            self.disk.rename(&file, &name(&file)).cannot("move", &file)?;
        }
        self.disk.sync_dir(&aside)?;
        // The old HEAD must not come back after a power cut, since it may name a lost record.
        let old = self.dir.join("HEAD");
        files::if_present(self.disk.remove(&old)).cannot("remove", &old)?;
        self.sync_names()?;
        self.set_head(&head).map(|()| Some(salvage))
    }

    /// It starts before the first record that the end of the chain does not lead back to; and at least one
    /// before the last good one, which may turn out to be the fault.
    fn plan(&self) -> Result<Option<(Salvage, Sieve)>> {
        let head = self.head()?.ok().map(|head| head.position);
        let Stop::Damaged(damage) =
            self.walk(None, head.clone(), Reach::End)?.finish(&mut |_, _| {})?.0
        else {
            return Ok(None);
        };
        let (confirmed_dead, mut before) = (Rc::new(self.trace_back(head.as_ref())?), None);
        let mut walk = self.walk(None, None, Reach::End)?;
        while let Ok(Some((record, position))) = walk.next_record()
            && record.seq + 1 < damage.seq
            && confirmed_dead.get(&record.seq).is_none_or(|hash| *hash == record.hash)
        {
            before = Some(position.clone());
        }
        let start = |doubted| Sieve {
            last: before.clone(),
            doubted,
            confirmed_dead: confirmed_dead.clone(),
            ..Sieve::default()
        };
        let mut sieve = self.sift(start(None), &mut |_, _| Ok(()))?;
        if let Some(doubted) = sieve.contradicted() {
            sieve = self.sift(start(Some(doubted)), &mut |_, _| Ok(()))?;
        }
        std::mem::take(&mut sieve.waiting)
            .into_values()
            .flatten()
            .for_each(|(record, _)| sieve.lose(&record));
        let kept = sieve.next_seq() - 1;
        let recovered = Recovered {
            kept,
            lost: sieve
                .furthest
                .max(confirmed_dead.keys().next_back().copied().unwrap_or(0))
                .saturating_sub(kept),
            cause: Text::new(&format!("at seq {}, {}", damage.seq, damage.flaw)),
            saved_as: format!("damaged-{}-{}", Timestamp::now().compact(), random::hex(4)),
            desks_made: sieve.desks_made,
        };
        Ok(Some((
            Salvage { damage, recovered, lost_events: sieve.lost_events },
            start(sieve.doubted),
        )))
    }

    /// The hash that each record must have, as far back as the links lead from HEAD, or else from the last line.
    fn trace_back(&self, head: Option<&Position>) -> Result<BTreeMap<u64, Digest>> {
        let (mut links, mut end) = (HashMap::new(), None);
        self.each_line((1, 0), &mut |line| {
            match Record::open(line) {
                Ok(Record { seq, hash, prev, .. }) => {
                    end = links.insert(hash, (seq, prev)).map_or(Some((seq, hash)), |_| end)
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
        let named =
            head.map(|head| (links.get(&head.hash).map_or(head.seq, |(seq, _)| *seq), head.hash));
        let before = |(seq, hash): &(u64, Digest)| {
            Some((seq.checked_sub(1).filter(|it| *it > 0)?, links.get(hash)?.1))
        };
        Ok(std::iter::successors(named.or(end), before).collect())
    }

    /// What an editor adds to a line is taken off, since the hash shows that nothing else has changed.
    fn each_line(
        &self,
        (first, offset): (u64, u64),
        visit: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut visit = |line: Line| match line {
            Line::Whole(line) => {
                visit(line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii())
            }
            Line::TooLong => Ok(()),
        };
        for segment in self.segments()?.into_iter().filter(|it| *it >= first) {
            let mut lines = self.lines(segment, if segment == first { offset } else { 0 })?;
            while let Some(line) = lines.read().cannot("read", &self.segment_path(segment))? {
                visit(line)?;
            }
            lines.unfinished().map_or(Ok(()), &mut visit)?;
        }
        Ok(())
    }

    fn sift(&self, mut sieve: Sieve, keep: Keep) -> Result<Sieve> {
        self.each_line((sieve.segment(), sieve.end()), &mut |line| sieve.offer(line, keep))
            .map(|()| sieve)
    }

    /// Returns the place of the record that tells of it.
    fn rewrite(&self, start: Sieve, recovered: Recovered, by: Actor) -> Result<Position> {
        let (draft, path) = (self.dir.join("recovering"), self.segment_path(start.segment()));
        let mut file = self.disk.open(&draft).cannot("create", &draft)?;
        if start.end() > 0 {
            self.disk
                .read_from(&path, 0)
                .and_then(|good| pour(good.take(start.end()), &mut *file))
                .cannot("write", &draft)?;
        }
        let mut keep = |line: &[u8], at: &Position| {
            file.write_at(at.offset, &[line, b"\n"].concat()).cannot("write", &draft)
        };
        let mut sieve = self.sift(start, &mut keep)?;
        let created =
            sieve.last.is_none().then(|| Event::LedgerCreated { ledger: LedgerId::random() });
        let events = created.into_iter().chain([Event::Recovered(recovered)]).collect();
        let (record, line) =
            Record::seal(sieve.next_seq(), Timestamp::now(), by, sieve.prev(), events)?;
        let head = sieve.keep(&record, line.trim_ascii_end(), &mut keep)?;
        file.cut_to(head.end())
            .and_then(|()| file.sync())
            .and_then(|()| self.disk.rename(&draft, &path))
            .cannot("write", &path)?;
        self.sync_names().map(|()| head)
    }
}

impl Sieve {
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

    fn offer(&mut self, line: &[u8], keep: Keep) -> Result<()> {
        let record = match Record::open(line) {
            Ok(record) if record.seq >= self.next_seq() => record,
            _ => return Ok(()),
        };
        self.furthest = self.furthest.max(record.seq);
        let is_denied =
            self.confirmed_dead.get(&record.seq).is_some_and(|hash| *hash != record.hash);
        if is_denied
            || Some(record.hash) == self.doubted
            || (self.waiting_bytes > WAITING_BYTES && record.seq > self.next_seq())
        {
            self.lose(&record);
            return Ok(());
        }
        self.waiting_bytes += line.len();
        self.waiting.entry(record.seq).or_default().push((record, line.to_vec()));
        while let Some((record, line)) = self.take_next() {
            self.waiting_bytes -= line.len();
            self.keep(&record, &line, keep)?;
        }
        Ok(())
    }

    fn take_next(&mut self) -> Option<(Record, Vec<u8>)> {
        let (seq, prev, is_first) = (self.next_seq(), self.prev(), self.last.is_none());
        let rivals = self.waiting.get_mut(&seq)?;
        let place = rivals
            .iter()
            .position(|(it, _)| it.prev == prev && (!is_first || it.created().is_some()))?;
        let next = rivals.remove(place);
        self.waiting.remove(&seq).map(|_| next)
    }

    fn keep(&mut self, record: &Record, line: &[u8], keep: Keep) -> Result<Position> {
        let ledger = self.last.as_ref().map(|last| &last.ledger).or(record.created()).cloned();
        let (segment, offset, len) = (self.segment(), self.end(), line.len() as u64 + 1);
        let position = Position {
            ledger: ledger.unwrap_or_else(LedgerId::random),
            seq: record.seq,
            hash: record.hash,
            segment,
            offset,
            len,
        };
        keep(line, &position).map(|()| self.last.insert(position).clone())
    }

    fn lose(&mut self, record: &Record) {
        for event in &record.events {
            *self.lost_events.entry(event.type_name()).or_default() += 1;
            if let Some(Event::DeskRequested(requested)) = event.known() {
                self.desks_made = self.desks_made.max(requested.desk.0);
            }
        }
    }

    /// The last record's hash, if its successor names another. Then it was rewritten, or put in.
    fn contradicted(&self) -> Option<Digest> {
        self.last
            .as_ref()
            .filter(|_| self.waiting.contains_key(&self.next_seq()))
            .map(|last| last.hash)
    }
}
