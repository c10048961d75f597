//! Drives the real handlers with random commands.
//!
//! `steps` makes the commands. `auditor` checks the invariants from the events alone, sharing no
//! code with the handlers or projections.

#![allow(clippy::unwrap_used, clippy::panic)]

mod auditor;
mod steps;

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use auditor::Auditor;
use lanelog::commands::Store;
use lanelog::events::ledger::Ledger;
use lanelog::events::{Actor, Event, Record, Role, Stored};
use lanelog::platform::clock::Timestamp;
use lanelog::projections::State;
use lanelog::projections::history::History;
use lanelog::projections::snapshot::Snapshot;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use steps::Step;

const BY: Actor = Actor { role: Role::Lead, pid: 1 };

fn histories(length: std::ops::Range<usize>) -> impl Strategy<Value = Vec<Step>> {
    prop::collection::vec(steps::any_step(), length)
}

/// The records that the accepted commands make, each checked by the auditor.
fn play(steps: &[Step]) -> Vec<Vec<Event>> {
    let (mut state, mut auditor, mut records) = (State::default(), Auditor::default(), Vec::new());
    for (serial, step) in steps.iter().enumerate() {
        let events = step.decide(&state, serial).unwrap_or_default();
        for event in &events {
            auditor.check(event, step);
            state.apply(at(0), event);
        }
        auditor.agrees_with(&state);
        records.extend(Some(events).filter(|events| !events.is_empty()));
    }
    records
}

fn at(second: usize) -> Timestamp {
    Timestamp::from_unix_seconds(second.try_into().unwrap()).unwrap()
}

fn open(home: &Path) -> Store {
    Store::open(Ledger::at(home.join("ledger")), home.join("snapshot"), Some((BY, Duration::ZERO)))
        .unwrap()
}

proptest! {
    #[test]
    fn no_sequence_of_commands_breaks_an_invariant(steps in histories(0..1500)) {
        play(&steps);
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn a_snapshot_from_anywhere_plus_the_tail_equals_full_replay(steps in histories(0..1000), cut: prop::sample::Index) {
        let records = play(&steps);
        let cut = cut.index(records.len() + 1);
        let (mut full, mut resumed) = (State::default(), Snapshot::default());
        for (seq, events) in records.into_iter().enumerate() {
            if seq == cut {
                resumed = Snapshot::decode(&resumed.encode()).unwrap();
            }
            let (record, line) = Record::seal(seq as u64, at(seq), BY, lanelog::events::Digest::ZERO, events).unwrap();
            full.apply_record(&record);
            resumed.state.apply_record(&Record::open(line.trim_ascii_end()).unwrap());
        }
        prop_assert_eq!(resumed.state, full);
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(3))]

    #[test]
    fn on_disk_every_way_to_the_state_agrees(steps in histories(2500..3000)) {
        let home = tempfile::tempdir().unwrap();
        let mut writers = [open(home.path()), open(home.path())];
        for (serial, step) in steps.iter().enumerate() {
            let _refusal = writers[serial % 2].transact(|state| step.decide(state, serial));
        }
        let with_snapshot = open(home.path());
        std::fs::remove_file(home.path().join("snapshot")).unwrap();
        let replayed = open(home.path());
        prop_assert_eq!(with_snapshot.state(), replayed.state());

        let (history, board) = (History::open(None, replayed.ledger()).unwrap(), &replayed.state().board);
        for job in board.jobs.values().chain(&board.ended_jobs) {
            prop_assert_eq!(history.job(job.id()).unwrap(), Some(job.clone()));
        }
        for task in board.tasks.values() {
            prop_assert_eq!(history.task(&task.id).unwrap(), Some(task.clone()));
        }
    }
}

/// Otherwise the properties above could hold only because nothing interesting ever happens.
#[test]
fn the_random_commands_reach_every_event_that_the_docs_list() {
    let mut runner = TestRunner::deterministic();
    let events = (0..30)
        .flat_map(|_| play(&histories(1500..1501).new_tree(&mut runner).unwrap().current()))
        .flatten();
    let reached: BTreeSet<String> = events.map(|event| Stored::Known(event).type_name()).collect();
    let rows = include_str!("../../docs/ledger.md")
        .split("## Events")
        .nth(1)
        .unwrap()
        .split("\n## ")
        .next()
        .unwrap()
        .lines();
    let listed = rows
        .filter_map(|row| row.strip_prefix("| `")?.split('`').next())
        .filter(|name| !name.starts_with("ledger."));
    assert_eq!(reached, listed.map(str::to_owned).collect());
}
