//! A stored ledger with every type of event. Each later version must open it, and replay it to the same board.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use lanelog::events::ledger::Ledger;
use lanelog::events::{Digest, Event, HeadFault, Record, Recovered, Text};
use lanelog::policy::schema::event_types;
use lanelog::reader::Reader;

use crate::steps::{Step, second};
use crate::support::*;
use crate::{BY, history, play, type_names};

const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/1/ledger");
/// The types of event that are newer than the sample.
const ADDED_SINCE: [&str; 28] = [
    "driver.slot_released",
    "task.worker_code_found",
    "task.queued",
    "plan.drafting",
    "plan.extended",
    "task.budget_set",
    "attempt.reserved",
    "comment.added",
    "comment.sent",
    "comment.dismissed",
    "comment.replied",
    "review.seen",
    "pr.observed",
    "pr.caught_up",
    "pr.unfollowed",
    "pr.merged",
    "pr.closed",
    "ci.finished",
    "message.sent",
    "message.delivered",
    "aside.removed",
    "task.held",
    "engine.login_refused",
    "check.finished",
    "fix.started",
    "plan.restarted",
    "hooks.finished",
    "task.squashed",
];

#[test]
fn the_format_1_ledger_verifies_and_replays_to_the_same_boards() {
    if !Path::new(FORMAT_1).exists() {
        make_sample(Path::new(FORMAT_1));
        panic!("a new sample has been written; review it, and commit it");
    }
    let world = World::new();
    world.expect_damage();
    world.command("cp").args(["-r", FORMAT_1]).arg(&world.home).ran().ok();
    let records =
        world.json(&["audit", "verify", "--ledger", FORMAT_1])["records"].as_u64().unwrap();
    let board = |seq: u64| world.run(&["board", "--json", "--at", &seq.to_string()]).ok().stdout;
    insta::assert_snapshot!(
        "format_1_boards",
        (1..=8).map(|eighth| board(records * eighth / 8)).collect::<String>()
    );

    let logged: BTreeSet<String> = world
        .run(&["log", "--json"])
        .ok()
        .lines()
        .iter()
        .map(|it| text(&it["type"]).to_owned())
        .collect();
    let mut types: BTreeSet<String> = event_types().into_iter().collect();
    types.retain(|name| !ADDED_SINCE.contains(&name.as_str()));
    assert_eq!(logged, types);
    world.run(&["board"]).ok();
    world.run(&["audit", "report", "--out", "../report.html"]).ok();
    crate::open(&world.home)
        .transact(|_| Ok(vec![Event::HeadRebuilt { was: HeadFault::Missing }]))
        .unwrap();
}

#[test]
fn the_library_reads_it_as_it_is_stored_and_stops_at_damage() {
    let stored = read(Path::new(FORMAT_1).join("000000000001.jsonl"));
    let records: Vec<_> = Reader::open(FORMAT_1).unwrap().map(Result::unwrap).collect();
    assert!(records.iter().map(|it| it.json()).eq(stored.lines()));
    assert!(records.iter().all(|record| {
        record
            .events()
            .iter()
            .all(|it| record.json().contains(it.json()) && it.json().contains(it.name()))
    }));

    let copy = tempfile::tempdir().unwrap();
    assert!(!Reader::open(copy.path()).err().unwrap().is_damage());
    write(
        &copy.path().join("000000000001.jsonl"),
        &stored.replacen("\"seq\":3,", "\"seq\":3 ,", 1),
    );
    let read: Vec<_> = Reader::open(copy.path())
        .unwrap()
        .map(|it| it.map(|it| it.seq()).map_err(|why| why.is_damage()))
        .collect();
    assert_eq!(read, [Ok(1), Ok(2), Err(true)]);
}

#[test]
fn the_schema_and_the_docs_have_every_event() {
    let events = include_str!("../../docs/ledger.md")
        .split("\n## ")
        .find(|it| it.starts_with("Events"))
        .unwrap();
    let listed: BTreeSet<&str> =
        events.lines().filter_map(|row| row.strip_prefix("| `")?.split('`').next()).collect();
    assert_eq!(listed, event_types().iter().map(String::as_str).collect());

    // One line for each type keeps a change easy to read.
    let schema = World::new().json(&["config", "schema", "events"]);
    let types =
        schema["$defs"].as_object().unwrap().iter().map(|(name, it)| format!("{name} {it}\n"));
    insta::assert_snapshot!(
        "events_schema",
        schema["oneOf"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| format!("{it}\n"))
            .chain(types)
            .collect::<String>()
    );
}

/// A short history that has every type which handlers write.
fn rich_history() -> Vec<Step> {
    let wanted = event_types().iter().filter(|name| !name.starts_with("ledger.")).count();
    let (types, mut steps) = (|steps: &[Step]| type_names(&play(steps)), Vec::new());
    for seed in 0.. {
        let (before, mut longer) = (types(&steps), [steps.clone(), history(seed, 600)].concat());
        let reached = types(&longer);
        if before.len() == wanted {
            break;
        } else if reached == before {
            continue;
        }
        for size in [100, 20, 5, 1] {
            for start in (steps.len()..longer.len()).step_by(size).rev() {
                let shorter =
                    [&longer[..start], &longer[longer.len().min(start + size)..]].concat();
                longer = if types(&shorter).is_superset(&reached) { shorter } else { longer };
            }
        }
        steps = longer;
    }
    steps
}

fn make_sample(dir: &Path) {
    let recovered = Recovered {
        kept: 1,
        lost: 0,
        cause: Text::default(),
        saved_as: "damaged".into(),
        desks_made: 0,
    };
    let own = vec![
        Event::LedgerCreated { ledger: "sample".parse().unwrap() },
        Event::TailCut { saved_as: "torn".into(), bytes: 0, digest: Digest::of(b"") },
        Event::HeadRebuilt { was: HeadFault::Missing },
        Event::Recovered(recovered),
        Event::AnchorsDisowned { hashes: vec![Digest::ZERO] },
    ];
    let played =
        play(&rich_history()).into_iter().map(|it| (it.at, it.known_events().cloned().collect()));
    let (mut bytes, mut prev) = (Vec::new(), Digest::ZERO);
    for (seq, (at, events)) in (1..).zip([(second(0), own)].into_iter().chain(played)) {
        let (record, line) = Record::seal(seq, at, BY, prev, events).unwrap();
        bytes.extend(line);
        prev = record.hash;
    }
    fs::create_dir_all(dir).unwrap();
    fs::write(dir.join("000000000001.jsonl"), bytes).unwrap();
    // A writer adds HEAD.
    drop(
        Ledger::at(dir.to_owned())
            .lock(std::time::Duration::ZERO, BY, None, &mut |_, _| {})
            .unwrap(),
    );
    fs::remove_file(dir.join("lock")).unwrap();
}
