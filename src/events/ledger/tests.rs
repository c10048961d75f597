use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use tempfile::TempDir;

use super::damage::Flaw;
use super::*;
use crate::error::Code;
use crate::events::{Actor, Event, Fault, HeadFault, Record, Role, Stored};

const BY: Actor = Actor { role: Role::Lead, pid: 1 };

struct Fixture {
    ledger: Ledger,
    _dir: TempDir,
}

impl Fixture {
    /// Makes a ledger of `ledger.created` and `more` records after it.
    fn with(more: usize, segment_bytes: u64) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let fixture = Self {
            ledger: Ledger::on(Arc::new(RealDisk), dir.path().join("ledger"), segment_bytes),
            _dir: dir,
        };
        for _ in 0..more {
            fixture.append().unwrap();
        }
        fixture
    }

    fn small() -> Self {
        Self::with(3, u64::MAX)
    }

    /// Appends as a writer that starts from a snapshot at HEAD does.
    fn append(&self) -> Result<()> {
        let from = self.ledger.head()?.ok().map(|head| head.position);
        let mut writer =
            self.ledger.lock(Duration::from_secs(60), BY, from.as_ref(), &mut |_, _| {})?;
        writer.append(vec![Event::TaskClosed { task: "t".parse().unwrap() }], &mut |_, _| {})
    }

    fn records(&self) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        self.ledger.read(None, &mut |record, _| records.push(record.clone()))?;
        Ok(records)
    }

    fn types(&self) -> Vec<String> {
        self.records()
            .unwrap()
            .iter()
            .flat_map(|record| &record.events)
            .map(Stored::type_name)
            .collect()
    }

    fn file(&self, name: &str) -> PathBuf {
        self.ledger.dir.join(name)
    }

    fn bytes(&self) -> Vec<u8> {
        fs::read(self.ledger.segment_path(1)).unwrap()
    }

    fn set_bytes(&self, bytes: &[u8]) {
        // The file is written in place, since some file systems flush one that is emptied and written again.
        let mut file = RealDisk.open(&self.ledger.segment_path(1)).unwrap();
        file.write_at(0, bytes).unwrap();
        file.cut_to(bytes.len() as u64).unwrap();
    }

    fn lines(&self) -> Vec<Vec<u8>> {
        self.bytes().split_inclusive(|byte| *byte == b'\n').map(<[u8]>::to_vec).collect()
    }

    fn flaw(&self) -> Option<(u64, Flaw)> {
        self.ledger.verify(&mut |_| {}).unwrap().damage.map(|damage| (damage.seq, damage.flaw))
    }

    /// Adds a line that chains and hashes correctly, as another version of lanelog might.
    fn add_foreign(&self, v: u32, event: &str) {
        let last = self.records().unwrap().pop().unwrap();
        let seq = last.seq + 1;
        let prev = last.hash;
        let body = format!(
            r#"{{"v":{v},"seq":{seq},"at":"2027-01-01T00:00:00.000Z","by":{{"role":"robot","pid":1}},"prev":"{prev}","events":[{event}]"#
        );
        let line = format!("{body},\"hash\":\"{}\"}}\n", Digest::of(body.as_bytes()));
        self.set_bytes(&[self.bytes(), line.into_bytes()].concat());
    }
}

#[test]
fn a_line_is_hashed_over_its_bytes_and_chained_to_the_one_before() {
    let mut prev = "0".repeat(64);
    for (seq, line) in (1..).zip(Fixture::small().lines()) {
        let line = String::from_utf8(line).unwrap();
        let (body, rest) = line.rsplit_once(r#","hash":""#).unwrap();
        assert!(body.starts_with(&format!(r#"{{"v":1,"seq":{seq},"at":""#)), "{body}");
        assert!(body.contains(&format!(r#""prev":"{prev}""#)), "{body}");
        prev = blake3::hash(body.as_bytes()).to_string();
        assert_eq!(rest, format!("{prev}\"}}\n"));
    }
}

#[test]
fn segments_rotate_and_are_named_for_their_first_seq() {
    let fixture = Fixture::with(6, 700);
    assert_eq!(fixture.ledger.segments().unwrap(), [1, 4, 7]);
    assert_eq!(fixture.records().unwrap().len(), 7);
    fs::remove_file(fixture.ledger.segment_path(4)).unwrap();
    assert_eq!(fixture.flaw(), Some((4, Flaw::MissingSegment(Some(7)))));
    assert_eq!(fixture.append().unwrap_err().code, Code::LedgerDamaged);
}

#[test]
fn reading_resumes_from_any_position() {
    let fixture = Fixture::with(6, 700);
    let mut positions = Vec::new();
    fixture.ledger.read(None, &mut |_, position| positions.push(position.clone())).unwrap();
    for (index, position) in positions.iter().enumerate() {
        assert!(fixture.ledger.holds(position));
        let mut rest = Vec::new();
        fixture
            .ledger
            .read(Some(position), &mut |_, position| rest.push(position.clone()))
            .unwrap();
        assert_eq!(rest, positions[index + 1..]);
    }
}

#[test]
fn every_changed_byte_and_every_truncation_is_caught() {
    let fixture = Fixture::with(1, u64::MAX);
    let good = fixture.bytes();
    for at in 0..good.len() {
        let changed = |byte: u8| [&good[..at], &[byte], &good[at + 1..]].concat();
        for bad in
            (0..=255).filter(|byte| *byte != good[at]).map(changed).chain([good[..at].to_vec()])
        {
            fixture.set_bytes(&bad);
            assert_eq!(fixture.records().unwrap_err().code, Code::LedgerDamaged, "byte {at}");
        }
        for bad in [changed(good[at] ^ 1), good[..at].to_vec()] {
            fixture.set_bytes(&bad);
            assert!(fixture.flaw().is_some(), "byte {at}");
        }
    }
}

#[test]
fn every_changed_byte_of_what_head_names_is_reported() {
    let fixture = Fixture::small();
    let good = fs::read_to_string(fixture.file("HEAD")).unwrap();
    for at in 0..good.find("\"stamp\"").unwrap() {
        let mut changed = good.clone().into_bytes();
        changed[at] ^= 1;
        fs::write(fixture.file("HEAD"), changed).unwrap();
        let report = fixture.ledger.verify(&mut |_| {}).unwrap();
        assert!(report.damage.is_some() || report.head_fault.is_some(), "byte {at}");
    }
}

#[test]
fn damage_before_the_snapshot_stops_writers_and_names_the_place() {
    let fixture = Fixture::small();
    let mut lines = fixture.lines();
    lines[1].insert(40, b' ');
    fixture.set_bytes(&lines.concat());
    let error = fixture.append().unwrap_err();
    assert!(
        error.to_string().contains("000000000001.jsonl, line 2, seq 2: the line does not match"),
        "{error}"
    );
    assert_eq!(fixture.bytes(), lines.concat());
}

#[test]
fn dropped_swapped_and_repeated_lines_are_damage() {
    for (order, expected) in [
        (&[0, 2, 3][..], (2, Flaw::Dropped(3))),
        (&[0, 2, 1, 3], (2, Flaw::Swapped(3))),
        (&[0, 1, 2, 3, 3], (5, Flaw::Repeated(4))),
        (&[0, 1, 2], (4, Flaw::CutShort(4))),
        (&[], (1, Flaw::CutShort(4))),
    ] {
        let fixture = Fixture::small();
        let lines = fixture.lines();
        fixture.set_bytes(
            &order.iter().flat_map(|index: &usize| lines[*index].clone()).collect::<Vec<u8>>(),
        );
        assert_eq!(fixture.flaw(), Some(expected));
        assert_eq!(fixture.append().unwrap_err().code, Code::LedgerDamaged);
    }
}

#[test]
fn a_ledger_that_threads_share_verifies_as_far_as_one_reader_gets() {
    let fixture = Fixture::with(0, 200_000);
    let mut writer =
        fixture.ledger.lock(Duration::from_secs(60), BY, None, &mut |_, _| {}).unwrap();
    for _ in 0..24 {
        let events = vec![Event::TaskClosed { task: "t".repeat(20).parse().unwrap() }; 500];
        writer.append(events, &mut |_, _| {}).unwrap();
    }
    drop(writer);
    let compare = || {
        let mut by_threads = Vec::new();
        let report = fixture.ledger.verify(&mut |record| by_threads.push(record.seq)).unwrap();
        let mut by_one = Vec::new();
        let head = fixture.ledger.head().unwrap().ok().map(|head| head.position);
        let walk = fixture.ledger.walk(None, head, reader::Reach::End).unwrap();
        let (_, last) = walk.finish(&mut |record, _| by_one.push(record.seq)).unwrap();
        assert_eq!((by_threads, &report.last), (by_one, &last));
        report.damage.is_none() && report.torn_tail.is_none()
    };
    assert!(compare());
    let segments = fixture.ledger.segments().unwrap();
    assert!(segments.len() > 2);
    for segment in segments {
        let path = fixture.ledger.segment_path(segment);
        let whole = fs::read(&path).unwrap();
        let line_ends = (1..=whole.len()).filter(|end| whole[end - 1] == b'\n');
        for (at, litter) in line_ends.zip([&b"junk\n"[..], b"junk"].into_iter().cycle()) {
            fs::write(&path, [&whole[..at], litter, &whole[at..]].concat()).unwrap();
            assert!(!compare(), "at byte {at} of segment {segment}");
        }
        fs::write(&path, whole).unwrap();
    }
}

#[test]
fn a_torn_tail_is_saved_cut_and_recorded() {
    for tail in [&br#"{"v":1,"seq":5,"at":"20"#[..], &[0; 4096], b"garbled\n"] {
        let fixture = Fixture::small();
        fixture.set_bytes(&[&fixture.bytes(), tail].concat());
        assert_eq!(fixture.records().unwrap().len(), 4);
        fixture.append().unwrap();
        let records = fixture.records().unwrap();
        let Some(Event::TailCut { saved_as, .. }) = records[4].events[0].known() else {
            panic!("{records:?}")
        };
        assert_eq!(fs::read(fixture.file(saved_as)).unwrap(), tail);
        assert_eq!((records.len(), fixture.flaw()), (6, None));
    }
}

#[test]
fn a_torn_first_line_of_a_segment_is_mended() {
    for (more, torn) in [(0, 1), (2, 4)] {
        let fixture = Fixture::with(more, 700);
        fs::create_dir_all(&fixture.ledger.dir).unwrap();
        fs::write(fixture.ledger.segment_path(torn), b"{\"v\":1").unwrap();
        fixture.append().unwrap();
        assert!(fixture.types().contains(&"ledger.tail_cut".to_owned()));
        assert_eq!(fixture.flaw(), None);
    }
}

#[test]
fn verify_tells_half_a_line_from_a_line_added_by_hand() {
    let fixture = Fixture::small();
    let good = fixture.bytes();
    fixture.set_bytes(&[&good, &br#"{"type":"gate.finished"}"#[..]].concat());
    assert!(
        fixture.flaw().is_none() && fixture.ledger.verify(&mut |_| {}).unwrap().torn_tail.is_some()
    );
    fixture.set_bytes(&[&good, &b"{\"type\":\"gate.finished\"}\n"[..]].concat());
    assert_eq!(fixture.flaw(), Some((5, Flaw::Line(Fault::NoHash))));
}

#[test]
fn two_bad_lines_are_not_a_torn_tail() {
    let fixture = Fixture::small();
    fixture.set_bytes(&[&fixture.bytes(), &b"one\ntwo"[..]].concat());
    assert_eq!(fixture.append().unwrap_err().code, Code::LedgerDamaged);
}

#[test]
fn whole_records_beyond_head_are_hidden_from_readers_and_kept_by_writers() {
    let fixture = Fixture::small();
    let head = fs::read(fixture.file("HEAD")).unwrap();
    fixture.append().unwrap();
    fs::write(fixture.file("HEAD"), head).unwrap();
    assert_eq!(fixture.records().unwrap().len(), 4);
    drop(fixture.ledger.lock(Duration::ZERO, BY, None, &mut |_, _| {}).unwrap());
    assert_eq!(fixture.records().unwrap().len(), 5);
}

#[test]
fn a_missing_or_garbled_head_is_rebuilt_and_that_is_recorded() {
    for was in [HeadFault::Missing, HeadFault::Garbled] {
        let fixture = Fixture::small();
        match was {
            HeadFault::Missing => fs::remove_file(fixture.file("HEAD")).unwrap(),
            HeadFault::Garbled => fs::write(fixture.file("HEAD"), b"\0\0").unwrap(),
        }
        assert_eq!(fixture.records().unwrap().len(), 4);
        fixture.append().unwrap();
        assert_eq!(
            fixture.records().unwrap()[4].events,
            [Stored::Known(Event::HeadRebuilt { was })]
        );
    }
}

#[test]
fn a_newer_format_is_refused_and_never_cut() {
    let fixture = Fixture::small();
    fixture.add_foreign(2, "{}");
    let before = fixture.bytes();
    assert_eq!(fixture.append().unwrap_err().code, Code::LedgerNewer);
    assert_eq!(fixture.bytes(), before);
}

#[test]
fn an_unknown_event_type_verifies_and_can_be_shown() {
    let fixture = Fixture::small();
    fixture.add_foreign(1, r#"{"type":"moon.landed","where":"here"}"#);
    fs::remove_file(fixture.file("HEAD")).unwrap();
    assert_eq!((fixture.flaw(), fixture.types().pop().unwrap().as_str()), (None, "moon.landed"));
}

#[test]
fn concurrent_writers_make_one_chain() {
    let fixture = Fixture::with(0, 2_000);
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                for _ in 0..10 {
                    let mut writer = fixture
                        .ledger
                        .lock(Duration::from_secs(60), BY, None, &mut |_, _| {})
                        .unwrap();
                    writer
                        .append(
                            vec![Event::HeadRebuilt { was: HeadFault::Missing }],
                            &mut |_, _| {},
                        )
                        .unwrap();
                    drop(writer);
                    fixture.records().unwrap();
                }
            });
        }
    });
    assert_eq!((fixture.records().unwrap().len(), fixture.flaw()), (81, None));
}
