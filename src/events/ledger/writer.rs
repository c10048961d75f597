//! Appends, under the lock.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::Duration;

use super::reader::{Reach, Stop, Visit};
use super::{Ledger, Position};
use crate::error::{Code, IoContext, Result};
use crate::events::{Actor, Digest, Event, LedgerId, Record};
use crate::platform::clock::Timestamp;
use crate::platform::files;
use crate::platform::lock::Lock;

pub struct Writer<'a> {
    ledger: &'a Ledger,
    by: Actor,
    last: Option<Position>,
    _lock: Lock,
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
        files::make_private_dir(&self.dir)?;
        let lock = Lock::acquire(&self.dir.join("lock"), patience)?;
        let mut writer = Writer { ledger: self, by, last: None, _lock: lock };
        writer.catch_up(from, visit)?;
        Ok(writer)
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
        let mut last = start.cloned();
        let acknowledged = head.as_ref().ok().map(|head| &head.position);
        let stop = self.ledger.walk(start, acknowledged, Reach::End, &mut |record, position| {
            if record.seq > seen {
                visit(record, position);
            }
            last = Some(position.clone());
        })?;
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
        match (&self.last, head) {
            (None, _) => mended.insert(0, Event::LedgerCreated { ledger: LedgerId::random() }),
            (Some(_), Err(was)) => mended.push(Event::HeadRebuilt { was }),
            (Some(last), Ok(head))
                if mended.is_empty() && (!untouched || head.position != *last) =>
            {
                return self.acknowledge(last);
            }
            (Some(_), Ok(_)) => {}
        }
        self.append(mended, visit)
    }

    /// Moves HEAD over whole records whose writer died before it could.
    fn acknowledge(&self, last: &Position) -> Result<()> {
        let path = self.ledger.segment_path(last.segment);
        File::open(&path).and_then(|file| file.sync_data()).cannot("sync", &path)?;
        files::sync_dir(&self.ledger.dir)?;
        self.ledger.set_head(last)
    }

    /// Copies a torn tail out of the way. The append that records this overwrites it.
    fn save_aside(&self, segment: &Path, offset: u64, seq: u64) -> Result<Event> {
        let read = || -> io::Result<Vec<u8>> {
            let (mut file, mut bytes) = (File::open(segment)?, Vec::new());
            file.seek(SeekFrom::Start(offset))?;
            file.read_to_end(&mut bytes).map(|_| bytes)
        };
        let bytes = read().cannot("read", segment)?;
        let digest = Digest::of(&bytes);
        let saved_as = format!("torn-{seq}-{:.8}", digest.to_string());
        files::replace_durably(&self.ledger.dir.join(&saved_as), &bytes)?;
        Ok(Event::TailCut { saved_as, bytes: bytes.len() as u64, digest })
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
        self.store(&line, &position)?;
        visit(&record, &position);
        self.last = Some(position);
        Ok(())
    }

    fn store(&self, line: &[u8], position: &Position) -> Result<()> {
        let path = self.ledger.segment_path(position.segment);
        let mut file = File::options()
            .create(true)
            .write(true)
            .truncate(false)
            .open(&path)
            .cannot("open", &path)?;
        let stored =
            write_last(&mut file, line, position).cannot("append to", &path).and_then(|()| {
                if position.offset == 0 {
                    files::sync_dir(&self.ledger.dir)?;
                    files::sync_dir(files::parent(&self.ledger.dir))?;
                }
                self.ledger.set_head(position)
            });
        if stored.is_err() {
            // Left whole, the record would be kept by the next writer although it was refused here.
            let _ = if position.offset == 0 {
                fs::remove_file(&path)
            } else {
                file.set_len(position.offset)
            };
            let _ = file.sync_data();
        }
        stored
    }
}

/// Writes the line at its place, and cuts off whatever a torn write had left after that.
fn write_last(file: &mut File, line: &[u8], position: &Position) -> io::Result<()> {
    file.seek(SeekFrom::Start(position.offset))?;
    file.write_all(line)?;
    if file.metadata()?.len() > position.end() {
        file.set_len(position.end())?;
    }
    file.sync_data()
}
