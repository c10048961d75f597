//! Follows the chain with several threads, for as long as nothing is amiss.
//!
//! Nearly all of the work is hashing and parsing. Each thread reads every line, and opens only its own share of them, a
//! batch at a time. The caller's thread takes the batches in order and checks the links. At the first oddity this just
//! stops, and an ordinary walk from there says what is wrong.

use std::sync::mpsc::{self, Receiver, Sender};

use super::reader::{Chain, Visit};
use super::{Ledger, Position};
use crate::events::Record;
use crate::platform::lines::Line;

/// More threads would only wait for the one that checks the links.
const THREADS: usize = 2;
const BATCH_BYTES: u64 = 1 << 17;

struct OpenedLine {
    record: Record,
    segment: u64,
    offset: u64,
    len: u64,
}

#[derive(Default)]
struct Batch {
    lines: Vec<OpenedLine>,
    /// Whether the next batch starts where this one ends.
    is_full: bool,
}

/// One end of the channels between two threads. A used batch goes back to the thread that filled it, which bounds the
/// memory, and frees it faster than another thread could.
struct Exchange {
    outgoing: Sender<Batch>,
    incoming: Receiver<Batch>,
}

impl Ledger {
    /// Visits records from the start, each with its link checked. Returns the place of the last one that it visited.
    pub(super) fn read_in_parallel(
        &self,
        head: Option<Position>,
        visit: Visit,
    ) -> Option<Position> {
        let segments = &self.segments().ok()?;
        let mut chain = Chain::after(None, head);
        std::thread::scope(|scope| {
            let mut threads = Vec::new();
            for share in 0..THREADS {
                let (to_thread, from_caller) = mpsc::channel();
                let (to_caller, from_thread) = mpsc::channel();
                to_thread.send(Batch::default()).ok()?;
                let caller = Exchange { outgoing: to_caller, incoming: from_caller };
                let open = move || self.open_share(segments, share, &caller);
                std::thread::Builder::new().spawn_scoped(scope, open).ok()?;
                threads.push(Exchange { outgoing: to_thread, incoming: from_thread });
            }
            for thread in threads.iter().cycle() {
                let batch = thread.incoming.recv().ok()?;
                for line in &batch.lines {
                    chain.move_to(line.segment, line.offset)?;
                    visit(&line.record, chain.link(&line.record, line.len).ok()?);
                }
                if !batch.is_full {
                    break;
                }
                // A thread that has reached the end needs no more batches.
                let _ = thread.outgoing.send(batch);
            }
            Some(())
        });
        chain.into_last()
    }

    /// Opens the lines of every batch that falls to `share`, and sends them to the caller.
    fn open_share(&self, segments: &[u64], share: usize, caller: &Exchange) {
        let mut batch = Batch::default();
        let mut turn = 0;
        let mut bytes = 0;
        self.each_whole_line(segments, |line, segment, offset| {
            let len = line.len() as u64 + 1;
            if turn == share {
                let record = Record::open(line).ok()?;
                batch.lines.push(OpenedLine { record, segment, offset, len });
            }
            bytes += len;
            if bytes < BATCH_BYTES {
                return Some(());
            }
            if turn == share {
                let lines = std::mem::take(&mut batch.lines);
                caller.outgoing.send(Batch { lines, is_full: true }).ok()?;
                batch.lines = caller.incoming.recv().ok()?.lines;
                batch.lines.clear();
            }
            turn = (turn + 1) % THREADS;
            bytes = 0;
            Some(())
        });
        let _ = caller.outgoing.send(batch);
    }

    /// Gives `take` each line with its segment and offset, until it returns None, or a file is not all whole lines.
    fn each_whole_line(
        &self,
        segments: &[u64],
        mut take: impl FnMut(&[u8], u64, u64) -> Option<()>,
    ) -> Option<()> {
        for &segment in segments {
            let mut lines = self.lines(segment, 0).ok()?;
            let mut offset = 0;
            while let Some(line) = lines.read().ok()? {
                let Line::Whole(line) = line else { return None };
                take(line, segment, offset)?;
                offset += line.len() as u64 + 1;
            }
            if offset == 0 || lines.unfinished().is_some() {
                return None;
            }
        }
        Some(())
    }
}
