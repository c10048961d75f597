//! Appends records, under the lock, after repairing whatever a crashed writer has left.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use super::reader::{Reach, Stop, Visit};
use super::{Ledger, Position};
use crate::error::{Code, IoContext, Result};
use crate::events::{Actor, Digest, Event, LedgerId, Record};
use crate::platform::clock::Timestamp;
use crate::platform::{crash, files};

/// The right to append. The ledger's lock is held until this value is dropped.
pub struct Writer<'a> {
    ledger: &'a Ledger,
    by: Actor,
    last: Option<Position>,
    _lock: Box<dyn Send>,
}

impl Ledger {
    /// Takes the lock, visits every record after `from`, and repairs what a crash has left.
    pub fn lock(
        &self,
        patience: Duration,
        by: Actor,
        from: Option<&Position>,
        visit: Visit,
    ) -> Result<Writer<'_>> {
        let mut writer = Writer { ledger: self, by, last: None, _lock: self.take_lock(patience)? };
        writer.catch_up(from, visit)?;
        Ok(writer)
    }

    pub(super) fn take_lock(&self, patience: Duration) -> Result<Box<dyn Send>> {
        self.disk.make_dir(&self.dir)?;
        self.disk.lock(&self.dir.join("lock"), patience)
    }

    /// Makes the names of the ledger's files, and of its folder, survive a power cut.
    pub(super) fn sync_names(&self) -> Result<()> {
        self.disk.sync_dir(&self.dir)?;
        self.disk.sync_dir(files::parent(&self.dir))
    }
}

impl Writer<'_> {
    fn catch_up(&mut self, from: Option<&Position>, visit: Visit) -> Result<()> {
        let head = self.ledger.head()?;
        let stamp = self.ledger.stamp()?;
        let is_untouched = head.as_ref().is_ok_and(|head| head.stamp == stamp);
        let is_same_chain = from.is_none_or(|from| self.ledger.holds(from));
        // If anything else has touched a segment, what the caller has seen is checked again too.
        let start = from.filter(|_| is_untouched && is_same_chain);
        let seen = from.map_or(0, |from| from.seq);
        let acknowledged = head.as_ref().ok().map(|head| head.position.clone());
        let walk = self.ledger.walk(start, acknowledged.clone(), Reach::End)?;
        let (stop, last) = walk.finish(&mut |record, position| {
            if record.seq > seen {
                visit(&record, position);
            }
        })?;
        self.last = last;

        let mut repairs = Vec::new();
        match stop {
            Stop::Damaged(damage) => return Err(damage.into()),
            _ if !is_same_chain => {
                let error =
                    Code::LedgerDamaged.because("the ledger was replaced while this command ran");
                return Err(error.hint("run the command again"));
            }
            Stop::Torn { damage, offset } => {
                repairs.push(self.save_torn_tail(&damage.file, offset, damage.seq)?)
            }
            Stop::End => {}
        }
        let Some(last) = &self.last else {
            repairs.insert(0, Event::LedgerCreated { ledger: LedgerId::random() });
            return self.append(repairs, visit);
        };
        if acknowledged.as_ref() != Some(last) {
            self.sync_unacknowledged(last)?;
        }
        match head {
            Err(was) => repairs.push(Event::HeadRebuilt { was }),
            // With nothing to append, an outdated HEAD has to be replaced by itself.
            Ok(head) if repairs.is_empty() && (!is_untouched || head.position != *last) => {
                return self.ledger.set_head(last);
            }
            Ok(_) => {}
        }
        self.append(repairs, visit)
    }

    /// Syncs a whole record whose writer may have died before it could, since more will rest on it.
    fn sync_unacknowledged(&self, last: &Position) -> Result<()> {
        let path = self.ledger.segment_path(last.segment);
        let mut file = self.ledger.disk.open(&path).cannot("open", &path)?;
        if let Err(why) = file.sync() {
            // After a failed sync Linux counts the pages as clean, and the next sync would skip them.
            // Writing the line again makes them dirty.
            if let Ok(line) = self.ledger.line_at(last) {
                let _ = file.write_at(last.offset, &line);
            }
            return Err(why).cannot("sync", &path);
        }
        self.ledger.sync_names()
    }

    /// Copies a torn tail out of the way. The append that records this overwrites it.
    fn save_torn_tail(&self, segment: &Path, offset: u64, seq: u64) -> Result<Event> {
        let mut bytes = Vec::new();
        let mut tail = self.ledger.disk.read_from(segment, offset).cannot("read", segment)?;
        tail.read_to_end(&mut bytes).cannot("read", segment)?;
        let digest = Digest::of(&bytes);
        let saved_as = format!("torn-{seq}-{:.8}", digest.to_string());
        let bytes = self.ledger.copy_durably(segment, offset, &self.ledger.dir.join(&saved_as))?;
        Ok(Event::TailCut { saved_as, bytes, digest })
    }

    /// Stores the events as one record, with one write and one sync. After an error the record does not count.
    pub fn append(&mut self, events: Vec<Event>, visit: Visit) -> Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        let seq = self.last.as_ref().map_or(1, |last| last.seq + 1);
        let prev = self.last.as_ref().map_or(Digest::ZERO, |last| last.hash);
        let (record, line) = Record::seal(seq, Timestamp::now(), self.by, prev, events)?;
        let (segment, offset) = match &self.last {
            Some(last) if last.end() < self.ledger.segment_bytes => (last.segment, last.end()),
            _ => (seq, 0),
        };
        let ledger = self.last.as_ref().map(|last| &last.ledger).or(record.created()).cloned();
        let ledger = ledger.unwrap_or_else(LedgerId::random);
        let position =
            Position { ledger, seq, hash: record.hash, segment, offset, len: line.len() as u64 };
        let named =
            |when| record.events.iter().map(move |event| format!("{when} {}", event.type_name()));
        crash::points(|| named("before"));
        self.store(&line, &position)?;
        crash::points(|| named("after"));
        visit(&record, &position);
        self.last = Some(position);
        Ok(())
    }

    fn store(&self, line: &[u8], position: &Position) -> Result<()> {
        let path = self.ledger.segment_path(position.segment);
        let mut file = self.ledger.disk.open(&path).cannot("open", &path)?;
        let is_new_segment = position.offset == 0;
        let mut write = || {
            file.write_at(position.offset, line).cannot("append to", &path)?;
            // Whatever a torn write had left after the line is cut off.
            file.cut_to(position.end()).cannot("append to", &path)?;
            file.sync().cannot("append to", &path)?;
            if is_new_segment {
                self.ledger.sync_names()?;
            }
            self.ledger.set_head(position)
        };
        let stored = write();
        if stored.is_err() {
            // If the record were left whole, the next writer would keep it although it was refused here.
            if file.cut_to(position.offset).is_ok() {
                let _ = file.sync();
            }
            if is_new_segment {
                let _ = self.ledger.disk.remove(&path);
            }
        }
        stored
    }
}
