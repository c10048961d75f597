//! The one write path: lock, catch up, decide, append, sync.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Decision;
use crate::error::{Code, Result};
use crate::events::ledger::{Ledger, Position};
use crate::events::{Actor, Record};
use crate::limits;
use crate::projections::State;
use crate::projections::snapshot::Snapshot;

/// A ledger, and the state that it has been read into.
pub struct Store {
    ledger: Ledger,
    current: Snapshot,
    snapshot_path: PathBuf,
    /// A store with no write access changes nothing, not even a cache.
    write_access: Option<WriteAccess>,
}

#[derive(Clone, Copy)]
struct WriteAccess {
    actor: Actor,
    lock_timeout: Duration,
}

impl Store {
    /// Reads the ledger, starting from the snapshot if that is usable. `writer` says who appends and
    /// how long they wait for the lock. Without it, the store is read-only.
    pub fn open(
        ledger: Ledger,
        snapshot_path: PathBuf,
        writer: Option<(Actor, Duration)>,
    ) -> Result<Self> {
        let current = Snapshot::load(&snapshot_path, &ledger);
        let saved_seq = current.seq();
        let write_access = writer.map(|(actor, lock_timeout)| WriteAccess { actor, lock_timeout });
        let mut store = Self { ledger, current, snapshot_path, write_access };
        store.read_tail()?;
        if store.seq() - saved_seq >= limits::SNAPSHOT_TAIL {
            store.save_snapshot();
        }
        Ok(store)
    }

    /// Holds a state that was copied to the file at `path`. The store has no records, and is read-only.
    pub fn of_copy(state: State, path: &Path) -> Self {
        Self {
            ledger: Ledger::at(path.with_extension("ledger")),
            current: Snapshot { position: None, state },
            snapshot_path: PathBuf::new(),
            write_access: None,
        }
    }

    pub fn state(&self) -> &State {
        &self.current.state
    }

    pub fn position(&self) -> Option<&Position> {
        self.current.position.as_ref()
    }

    /// Returns the `seq` of the last record that was read, or 0 if there is none.
    pub fn seq(&self) -> u64 {
        self.current.seq()
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Reads new records without taking the lock. If the ledger has been replaced, this reads it
    /// again from the start.
    pub fn refresh(&mut self) -> Result<()> {
        if self.position().is_some_and(|position| !self.ledger.holds(position)) {
            self.current = Snapshot::default();
        }
        self.read_tail()
    }

    /// Reads what is new, but keeps the state that it has if the ledger has been harmed. A supervisor needs that
    /// state to save its job's work.
    pub fn read_on(&mut self) -> Result<()> {
        if self.position().is_some_and(|position| !self.ledger.holds(position)) {
            return Ok(());
        }
        self.read_tail()
    }

    fn read_tail(&mut self) -> Result<()> {
        let from = self.current.position.clone();
        self.ledger
            .read(from.as_ref(), &mut |record, position| self.current.apply(record, position))
    }

    /// Refuses early what [`Self::transact`] would refuse, before a step makes anything.
    pub fn check_writable(&self) -> Result<(Actor, Duration)> {
        let access = self.require_write_access()?;
        Ok((access.actor, access.lock_timeout))
    }

    fn require_write_access(&self) -> Result<WriteAccess> {
        require_known_events(self.state())?;
        self.write_access.ok_or_else(|| {
            Code::InsideJob
                .because("this command changes lanelog's records, which a job may not do")
                .hint("finish your own work, and say in your report what else is needed")
        })
    }

    /// Records the events that `decide` returns. It runs under the lock, so it must not start a
    /// process, sleep or touch the network.
    pub fn transact(&mut self, decide: impl FnOnce(&State) -> Decision) -> Result<()> {
        self.append(self.require_write_access()?, decide)
    }

    /// Does what [`Self::transact`] does, but waits no longer than `lock_timeout` for the lock.
    pub fn transact_within(
        &mut self,
        lock_timeout: Duration,
        decide: impl FnOnce(&State) -> Decision,
    ) -> Result<()> {
        self.append(WriteAccess { lock_timeout, ..self.require_write_access()? }, decide)
    }

    fn append(
        &mut self,
        access: WriteAccess,
        decide: impl FnOnce(&State) -> Decision,
    ) -> Result<()> {
        let from = self.current.position.clone();
        let mut catch_up = |record: &Record, at: &Position| self.current.apply(record, at);
        let mut writer =
            self.ledger.lock(access.lock_timeout, access.actor, from.as_ref(), &mut catch_up)?;
        require_known_events(&self.current.state)?;
        let events = decide(&self.current.state)?;
        // The trace is written once the lock is released, since stderr can block.
        let traced = if log::log_enabled!(log::Level::Debug) { events.clone() } else { Vec::new() };
        let seq_before = self.current.seq();
        writer.append(events, &mut |record, at| self.current.apply(record, at))?;
        drop(writer);
        for event in traced {
            log::debug!("record {}: {}", self.seq(), serde_json::json!(event));
        }
        // Of all the processes that follow the ledger, only the one that completes a stretch saves it.
        if self.seq() / limits::SNAPSHOT_TAIL > seq_before / limits::SNAPSHOT_TAIL {
            self.save_snapshot();
        }
        Ok(())
    }

    fn save_snapshot(&self) {
        if self.write_access.is_some() {
            // A failure is harmless: without the snapshot, the next command replays more.
            let _ = self.current.save(&self.snapshot_path);
        }
    }
}

/// Refuses to decide on a state that lacks the effect of an event from a newer lanelog.
fn require_known_events(state: &State) -> Result<()> {
    let Some(unknown) = &state.unknown else { return Ok(()) };
    Err(Code::LedgerNewer
        .because(format!(
            "record {} holds a `{}` event, which this lanelog does not understand",
            unknown.seq, unknown.name
        ))
        .hint("upgrade lanelog; until then it can show the ledger, but not add to it"))
}
