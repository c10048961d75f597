use std::path::PathBuf;
use std::time::Duration;

use rusqlite::Connection;
use tempfile::TempDir;

use super::*;
use crate::events::{Role, TaskOpened, Text};

struct Fixture {
    ledger: Ledger,
    index: PathBuf,
    _dir: TempDir,
}

impl Fixture {
    /// Makes an indexed ledger. Records 2 and 3 open the tasks `tea` and `pie`, record 4 renames
    /// `pie` to `tart`, and record 5 closes both.
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let ledger = Ledger::at(dir.path().join("ledger"));
        let fixture = Self { ledger, index: dir.path().join("index"), _dir: dir };
        fixture.append(vec![opened("tea")]);
        fixture.append(vec![opened("pie")]);
        let slug = "tart".parse().unwrap();
        fixture.append(vec![Event::ContestDecided { task: "pie".parse().unwrap(), slug }]);
        fixture.append(vec![closed("tea"), closed("pie")]);
        fixture.history();
        fixture
    }

    fn append(&self, events: Vec<Event>) {
        let by = Actor { role: Role::Lead, pid: 1 };
        let mut writer = self.ledger.lock(Duration::ZERO, by, None, &mut |_, _| {}).unwrap();
        writer.append(events, &mut |_, _| {}).unwrap();
    }

    fn history(&self) -> History {
        History::open(Some(&self.index), &self.ledger).unwrap()
    }

    fn everything(&self) -> String {
        format!("{:#?}", self.history().all(&Filter::default()).unwrap())
    }

    fn edit(&self, sql: &str) {
        Connection::open(&self.index).unwrap().execute_batch(sql).unwrap();
    }

    /// Edits the index, and lowers the flag that its triggers raise.
    fn edit_unflagged(&self, sql: &str) {
        self.edit(&format!("{sql}; UPDATE mark SET is_edited = 0"));
    }

    fn first_difference(&self) -> Option<u64> {
        let mut comparison = Comparison::start(&self.index, &self.ledger).unwrap();
        self.ledger.read(None, &mut |record, _| comparison.compare(record)).unwrap();
        comparison.finish()
    }
}

fn opened(name: &str) -> Event {
    Event::TaskOpened(TaskOpened {
        task: name.parse().unwrap(),
        project: "shop".parse().unwrap(),
        slug: name.parse().unwrap(),
        goal: Text::new(name),
        brief: None,
        target: "main".to_owned().try_into().unwrap(),
    })
}

fn closed(name: &str) -> Event {
    Event::TaskClosed { task: name.parse().unwrap() }
}

const EDITS: [(&str, u64); 9] = [
    ("UPDATE events SET task = 'tea' WHERE seq = 5", 5),
    ("UPDATE events SET project = 'cafe' WHERE task = 'pie'", 3),
    ("UPDATE events SET name = 'flan' WHERE seq = 4", 4),
    ("UPDATE events SET type = 'task.landed' WHERE seq = 5", 5),
    ("UPDATE events SET at = '2001' WHERE seq = 2", 2),
    ("UPDATE events SET hash = 'x' WHERE seq = 3", 3),
    ("UPDATE events SET n = 7 WHERE seq = 5 AND n = 1", 5),
    ("UPDATE events SET seq = 'three' WHERE seq = 3", 1),
    (
        "INSERT INTO events
         SELECT seq, 1, segment, offset, len, hash, at, type, project, task, job, name
         FROM events WHERE seq = 2",
        3,
    ),
];

#[test]
fn any_edit_fails_the_comparison_and_changes_no_answer() {
    let others = [
        ("DELETE FROM events WHERE seq = 4", 4),
        ("DELETE FROM events WHERE seq = 5 AND n = 1", 5),
        ("UPDATE events SET offset = 0 WHERE seq = 3", 5),
    ];
    for (sql, seq) in EDITS.into_iter().chain(others) {
        let fixture = Fixture::new();
        let truth = fixture.everything();
        assert_eq!(fixture.first_difference(), None);

        fixture.edit(sql);
        assert_eq!(fixture.first_difference(), Some(seq), "{sql}");
        assert_eq!(fixture.everything(), truth, "{sql}");
        assert_eq!(fixture.first_difference(), None, "{sql}");
    }
}

#[test]
fn a_changed_or_added_row_is_caught_without_the_triggers() {
    let moves = [
        "UPDATE events SET offset = 0 WHERE seq = 3",
        "UPDATE events SET len = 1e18 WHERE seq = 3",
        "UPDATE events SET segment = 9",
    ];
    for sql in EDITS.map(|(sql, _)| sql).into_iter().chain(moves) {
        let fixture = Fixture::new();
        let truth = fixture.everything();
        fixture.edit_unflagged(sql);
        assert_eq!(fixture.everything(), truth, "{sql}");
    }
}

#[test]
fn a_row_that_was_deleted_without_the_triggers_fails_the_comparison() {
    let fixture = Fixture::new();
    fixture.edit_unflagged("DELETE FROM events WHERE seq = 4");
    assert_eq!(fixture.first_difference(), Some(4));
}

#[test]
fn a_task_is_found_by_its_latest_name_only() {
    let fixture = Fixture::new();
    fixture.edit_unflagged("UPDATE events SET name = 'tart' WHERE seq = 2");
    let named = |slug: &str| -> Vec<String> {
        let found = fixture.history().tasks_named(&slug.parse().unwrap()).unwrap();
        found.iter().map(|named| named.task.to_string()).collect()
    };
    assert_eq!(named("tart"), ["pie"]);
    assert_eq!(named("tea"), ["tea"]);
    assert!(named("pie").is_empty());
}

#[test]
fn a_rebuild_between_two_pages_repeats_and_skips_nothing() {
    let fixture = Fixture::new();
    let names: Vec<String> = (0..PAGE_ROWS + 10).map(|number| format!("t{number}")).collect();
    fixture.append(names.iter().map(|name| opened(name)).collect());
    fixture.append(names.iter().map(|name| closed(name)).collect());
    fixture.history();
    fixture.edit_unflagged("UPDATE events SET task = 'tea' WHERE seq = 7 AND n = 500");

    let events = fixture.history().all(&Filter { after: 5, ..Filter::default() }).unwrap();
    let slugs: Vec<String> =
        events.into_iter().map(|logged| logged.slug.unwrap().to_string()).collect();
    assert_eq!(slugs, [names.clone(), names].concat());
    assert_eq!(fixture.first_difference(), None);
}
