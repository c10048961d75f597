//! The way past damage: keep every record that still links up, set the damaged files aside, and say so.
//!
//! The chain is mended in one new file, which replaces the segment where the damage starts. Until that
//! rename nothing has changed, and after it a second recovery finds nothing more to lose.

use std::collections::BTreeMap;
use std::io::Read;
use std::time::Duration;

use super::damage::{Damage, Flaw};
use super::reader::{Reach, Stop};
use super::{Ledger, Position, pour};
use crate::error::{IoContext, Result};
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
struct Pass {
    last: Option<Position>,
    /// The hash of a record that the one after it, or HEAD, does not name.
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

    /// It starts one record before the last good one, which may turn out to be the fault.
    fn plan(&self) -> Result<Option<(Salvage, Pass)>> {
        let (head, mut latest) = (self.head()?.ok().map(|head| head.position), [None, None]);
        let walk = self.walk(None, head.clone(), Reach::End)?;
        let (stop, _) =
            walk.finish(&mut |_, position| latest = [latest[1].take(), Some(position.clone())])?;
        let Stop::Damaged(damage) = stop else { return Ok(None) };
        if matches!(damage.flaw, Flaw::Line(Fault::Newer(_))) {
            return Err(damage.into());
        }
        let start = |doubted| Pass { last: latest[0].clone(), doubted, ..Pass::default() };
        let mut pass = self.sift(start(None), &mut |_, _| Ok(()))?;
        if let Some(doubted) = pass.contradicted(head.as_ref()) {
            pass = self.sift(start(Some(doubted)), &mut |_, _| Ok(()))?;
        }
        std::mem::take(&mut pass.waiting)
            .into_values()
            .flatten()
            .for_each(|(record, _)| pass.lose(&record));
        let kept = pass.next_seq() - 1;
        let recovered = Recovered {
            kept,
            lost: pass.furthest.max(head.map_or(0, |head| head.seq)).saturating_sub(kept),
            cause: Text::new(&format!("at seq {}, {}", damage.seq, damage.flaw)),
            saved_as: format!("damaged-{}-{}", Timestamp::now().compact(), random::hex(4)),
            desks_made: pass.desks_made,
        };
        Ok(Some((
            Salvage { damage, recovered, lost_events: pass.lost_events },
            start(pass.doubted),
        )))
    }

    fn sift(&self, mut pass: Pass, keep: Keep) -> Result<Pass> {
        let (first, offset) = (pass.segment(), pass.end());
        for segment in self.segments()?.into_iter().filter(|it| *it >= first) {
            let mut lines = self.lines(segment, if segment == first { offset } else { 0 })?;
            while let Some(line) = lines.read().cannot("read", &self.segment_path(segment))? {
                pass.offer(line, keep)?;
            }
            lines.unfinished().map_or(Ok(()), |line| pass.offer(line, keep))?;
        }
        Ok(pass)
    }

    /// Returns the place of the record that tells of it.
    fn rewrite(&self, start: Pass, recovered: Recovered, by: Actor) -> Result<Position> {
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
        let mut pass = self.sift(start, &mut keep)?;
        let created =
            pass.last.is_none().then(|| Event::LedgerCreated { ledger: LedgerId::random() });
        let events = created.into_iter().chain([Event::Recovered(recovered)]).collect();
        let (record, line) =
            Record::seal(pass.next_seq(), Timestamp::now(), by, pass.prev(), events)?;
        let head = pass.keep(&record, line.trim_ascii_end(), &mut keep)?;
        file.cut_to(head.end())
            .and_then(|()| file.sync())
            .and_then(|()| self.disk.rename(&draft, &path))
            .cannot("write", &path)?;
        self.sync_names().map(|()| head)
    }
}

impl Pass {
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

    /// What an editor adds to a line is taken off, since the hash shows that nothing else has changed.
    fn offer(&mut self, line: Line, keep: Keep) -> Result<()> {
        let Line::Whole(line) = line else { return Ok(()) };
        let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii();
        let record = match Record::open(line) {
            Ok(record) if record.seq >= self.next_seq() => record,
            _ => return Ok(()),
        };
        self.furthest = self.furthest.max(record.seq);
        if Some(record.hash) == self.doubted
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

    /// The last record's hash, if its successor or HEAD names another. Then it was rewritten, or put in.
    fn contradicted(&self, head: Option<&Position>) -> Option<Digest> {
        let last = self.last.as_ref()?;
        let is_denied = head.is_some_and(|head| head.seq == last.seq && head.hash != last.hash);
        (is_denied || self.waiting.contains_key(&self.next_seq())).then_some(last.hash)
    }
}
