//! Appends, under the lock.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use super::reader::{Reach, Stop, Visit};
use super::{Ledger, Position};
use crate::error::{Code, IoContext, Result};
use crate::events::{Actor, Digest, Event, LedgerId, Record};
use crate::platform::clock::Timestamp;
use crate::platform::{crash, files};

pub struct Writer<'a> {
    ledger: &'a Ledger,
    by: Actor,
    last: Option<Position>,
    _lock: Box<dyn Send>,
}

impl Ledger {
    /// Takes the lock, visits every record after `from`, and mends what a crash has left.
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

    pub(super) fn sync_names(&self) -> Result<()> {
        self.disk.sync_dir(&self.dir)?;
        self.disk.sync_dir(files::parent(&self.dir))
    }
}

impl Writer<'_> {
    fn catch_up(&mut self, from: Option<&Position>, visit: Visit) -> Result<()> {
        let head = self.ledger.head()?;
        let stamp = self.ledger.stamp()?;
        let untouched = head.as_ref().is_ok_and(|head| head.stamp == stamp);
        // If anything else has touched a segment, what the caller has seen is checked again too.
        let held = from.is_none_or(|from| self.ledger.holds(from));
        let start = from.filter(|_| untouched && held);
        let seen = from.map_or(0, |from| from.seq);
        let acknowledged = head.as_ref().ok().map(|head| head.position.clone());
        let (stop, last) = self.ledger.walk(start, acknowledged.clone(), Reach::End)?.finish(
            &mut |record, position| {
                if record.seq > seen {
                    visit(&record, position);
                }
            },
        )?;
        self.last = last;
        let mut mended = Vec::new();
        match stop {
            Stop::Damaged(damage) => return Err(damage.into()),
            _ if !held => {
                let error =
                    Code::LedgerDamaged.because("the ledger was replaced while this command ran");
                return Err(error.hint("run the command again"));
            }
            Stop::Torn { damage, offset } => {
                mended.push(self.save_aside(&damage.file, offset, damage.seq)?)
            }
            Stop::End => {}
        }
        self.last
            .iter()
            .filter(|last| acknowledged.as_ref() != Some(last))
            .try_for_each(|last| self.secure(last))?;
        match (&self.last, head) {
            (None, _) => mended.insert(0, Event::LedgerCreated { ledger: LedgerId::random() }),
            (Some(_), Err(was)) => mended.push(Event::HeadRebuilt { was }),
            (Some(last), Ok(head))
                if mended.is_empty() && (!untouched || head.position != *last) =>
            {
                return self.ledger.set_head(last);
            }
            (Some(_), Ok(_)) => {}
        }
        self.append(mended, visit)
    }

    /// Syncs a whole record whose writer may have died before it could, since more will rest on it.
    fn secure(&self, last: &Position) -> Result<()> {
        let path = self.ledger.segment_path(last.segment);
        let mut file = self.ledger.disk.open(&path).cannot("open", &path)?;
        if let Err(why) = file.sync() {
            // After a failed sync Linux counts the pages as clean, and the next would skip them.
            let line = self.ledger.line_at(last);
            let _ = line.and_then(|line| file.write_at(last.offset, &line));
            return Err(why).cannot("sync", &path);
        }
        self.ledger.sync_names()
    }

    /// Copies a torn tail out of the way. The append that records this overwrites it.
    fn save_aside(&self, segment: &Path, offset: u64, seq: u64) -> Result<Event> {
        let mut bytes = Vec::new();
        self.ledger
            .disk
            .read_from(segment, offset)
            .and_then(|mut tail| tail.read_to_end(&mut bytes))
            .cannot("read", segment)?;
        let digest = Digest::of(&bytes);
        let saved_as = format!("torn-{seq}-{:.8}", digest.to_string());
        let bytes = self.ledger.save((segment, offset), &self.ledger.dir.join(&saved_as))?;
        Ok(Event::TailCut { saved_as, bytes, digest })
    }

    /// Stores the events as one record: one write, one sync. An error means that it does not count.
    pub fn append(&mut self, events: Vec<Event>, visit: Visit) -> Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        let (seq, prev) =
            self.last.as_ref().map_or((1, Digest::ZERO), |last| (last.seq + 1, last.hash));
        let (record, line) = Record::seal(seq, Timestamp::now(), self.by, prev, events)?;
        let (segment, offset) = match &self.last {
            Some(last) if last.end() < self.ledger.segment_bytes => (last.segment, last.end()),
            _ => (seq, 0),
        };
        let ledger = self.last.as_ref().map(|last| &last.ledger).or(record.created()).cloned();
        let (ledger, len) = (ledger.unwrap_or_else(LedgerId::random), line.len() as u64);
        let position = Position { ledger, seq, hash: record.hash, segment, offset, len };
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
        let (mut file, is_new) =
            (self.ledger.disk.open(&path).cannot("open", &path)?, position.offset == 0);
        // Whatever a torn write had left after the line is cut off.
        let written = file
            .write_at(position.offset, line)
            .and_then(|()| file.cut_to(position.end()))
            .and_then(|()| file.sync());
        let stored = written
            .cannot("append to", &path)
            .and_then(|()| if is_new { self.ledger.sync_names() } else { Ok(()) })
            .and_then(|()| self.ledger.set_head(position));
        if stored.is_err() {
            // Left whole, the record would be kept by the next writer although it was refused here.
            let _ = file.cut_to(position.offset).and_then(|()| file.sync());
            let _ = is_new.then(|| self.ledger.disk.remove(&path));
        }
        stored
    }
}
