//! The one write path: lock, catch up, decide, append, sync.

use std::path::PathBuf;
use std::time::Duration;

use super::Decision;
use crate::error::{Code, Result};
use crate::events::Actor;
use crate::events::ledger::{Ledger, Position};
use crate::limits;
use crate::projections::State;
use crate::projections::snapshot::Snapshot;

/// A ledger, and the state that it has been read into.
pub struct Store {
    ledger: Ledger,
    now: Snapshot,
    snapshot_path: PathBuf,
    /// The `seq` of the snapshot on disk, as far as this process knows.
    saved: u64,
    /// None where nothing may be written, caches included.
    writer: Option<(Actor, Duration)>,
}

impl Store {
    /// `writer` is who appends, and how long they wait for the lock.
    pub fn open(
        ledger: Ledger,
        snapshot_path: PathBuf,
        writer: Option<(Actor, Duration)>,
    ) -> Result<Self> {
        let now = Snapshot::load(&snapshot_path, &ledger);
        let mut store = Self { ledger, saved: now.seq(), now, snapshot_path, writer };
        store.read_tail()?;
        Ok(store)
    }

    pub fn state(&self) -> &State {
        &self.now.state
    }

    pub fn position(&self) -> Option<&Position> {
        self.now.position.as_ref()
    }

    /// Of the last record read; 0 before the first.
    pub fn seq(&self) -> u64 {
        self.position().map_or(0, |it| it.seq)
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Catches up without the lock.
    pub fn refresh(&mut self) -> Result<()> {
        if self.position().is_some_and(|position| !self.ledger.holds(position)) {
            (self.now, self.saved) = (Snapshot::default(), 0);
        }
        self.read_tail()
    }

    fn read_tail(&mut self) -> Result<()> {
        let from = self.now.position.clone();
        self.ledger
            .read(from.as_ref(), &mut |record, position| self.now.apply(record, position))?;
        self.save_if_due();
        Ok(())
    }

    /// Refuses early what [`Self::transact`] would refuse, before a step makes anything.
    pub fn check_writable(&self) -> Result<(Actor, Duration)> {
        understood(self.state())?;
        self.writer.ok_or_else(|| {
            Code::InsideJob
                .because("this command changes lanelog's records, which a job may not do")
                .hint("finish your own work, and say in your report what else is needed")
        })
    }

    /// `decide` runs under the lock, so it must not start a process, sleep or touch the network.
    pub fn transact(&mut self, decide: impl FnOnce(&State) -> Decision) -> Result<()> {
        self.append(self.check_writable()?, decide)
    }

    /// The same, but it waits no longer than `patience` for the lock.
    pub fn transact_within(
        &mut self,
        patience: Duration,
        decide: impl FnOnce(&State) -> Decision,
    ) -> Result<()> {
        self.append((self.check_writable()?.0, patience), decide)
    }

    fn append(
        &mut self,
        (by, patience): (Actor, Duration),
        decide: impl FnOnce(&State) -> Decision,
    ) -> Result<()> {
        let from = self.now.position.clone();
        let mut writer = self
            .ledger
            .lock(patience, by, from.as_ref(), &mut |record, at| self.now.apply(record, at))?;
        understood(&self.now.state)?;
        let events = decide(&self.now.state)?;
        // The trace is written once the lock is released, since stderr can block.
        let traced = if log::log_enabled!(log::Level::Debug) { events.clone() } else { Vec::new() };
        writer.append(events, &mut |record, at| self.now.apply(record, at))?;
        drop(writer);
        for event in traced {
            log::debug!("record {}: {}", self.seq(), serde_json::json!(event));
        }
        self.save_if_due();
        Ok(())
    }

    fn save_if_due(&mut self) {
        if self.writer.is_some() && self.now.seq() - self.saved >= limits::SNAPSHOT_TAIL {
            // It is only a cache: without it the next command replays more.
            let _ = self.now.save(&self.snapshot_path);
            self.saved = self.now.seq();
        }
    }
}

fn understood(state: &State) -> Result<()> {
    let Some(unknown) = &state.unknown else { return Ok(()) };
    Err(Code::LedgerNewer
        .because(format!(
            "record {} holds a `{}` event, which this lanelog does not understand",
            unknown.seq, unknown.name
        ))
        .hint("upgrade lanelog; until then it can show the ledger, but not add to it"))
}
