//! A fault at every operation of the ledger, and another at every operation of what comes after it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use lanelog::error::{Code, Result};
use lanelog::events::Event;
use lanelog::events::ledger::Ledger;
use lanelog::platform::disk::Disk;

use crate::BY;
use crate::disk::{FakeDisk, Fault};

const FAULTS: [Fault; 3] = [Fault::Kill, Fault::PowerCut, Fault::Error];

#[derive(Clone)]
struct Machine {
    disk: FakeDisk,
    seed: u64,
    tried: usize,
    acknowledged: Vec<String>,
    recoveries: usize,
}

impl Machine {
    fn new() -> Self {
        Self { disk: FakeDisk::new(0), seed: 0, tried: 0, acknowledged: Vec::new(), recoveries: 0 }
    }

    /// With about two records to a segment.
    fn ledger(&self) -> Ledger {
        Ledger::on(Arc::new(self.disk.clone()), "/home/ledger".into(), 400)
    }

    fn append(&mut self) -> Result<()> {
        self.tried += 1;
        let (ledger, name) = (self.ledger(), format!("t{}", self.tried));
        let mut writer = ledger.lock(Duration::ZERO, BY, None, &mut |_, _| {})?;
        writer.append(vec![Event::TaskClosed { task: name.parse().unwrap() }], &mut |_, _| {})?;
        self.acknowledged.push(name);
        Ok(())
    }

    /// As a person would, who is told that the ledger is damaged.
    fn append_or_recover(&mut self) -> Result<()> {
        match self.append() {
            Err(error) if error.code == Code::LedgerDamaged => {
                self.recoveries += 1;
                self.ledger().recover(Duration::ZERO, BY).and_then(|_| self.append())
            }
            other => other,
        }
    }

    /// This machine as each fault, at each operation of `work`, would leave it.
    fn struck(&self, work: fn(&mut Self)) -> Vec<(Self, Fault, usize)> {
        let strike = |fault, operation: usize| {
            let mut machine = Self {
                disk: self.disk.fork(self.seed + operation as u64),
                seed: (self.seed + operation as u64 + 1) * 100,
                ..self.clone()
            };
            machine
                .disk
                .clone()
                .strike(operation, fault, || work(&mut machine))
                .then_some((machine, fault, operation))
        };
        FAULTS
            .into_iter()
            .flat_map(|fault| (0..).map_while(move |operation| strike(fault, operation)))
            .collect()
    }

    fn stored(&self) -> Vec<String> {
        let mut names = Vec::new();
        let report = self.ledger().verify(&mut |record| {
            names.extend(record.known_events().filter_map(|it| {
                if let Event::TaskClosed { task } = it { Some(task.to_string()) } else { None }
            }));
        });
        assert_eq!(report.unwrap().damage, None);
        names
    }
}

#[test]
fn two_faults_at_any_operations_lose_nothing_that_was_acknowledged() {
    let (mut runs, mut recoveries) = (0, 0);
    for (once, first, i) in Machine::new().struck(|it| (0..4).for_each(|_| drop(it.append()))) {
        for (mut twice, second, j) in
            once.struck(|it| (0..2).for_each(|_| drop(it.append_or_recover())))
        {
            let case = format!("{first:?} at {i}, then {second:?} at {j}");
            twice.append_or_recover().unwrap_or_else(|why| panic!("{case}: {why}"));
            twice.disk.cut_power();
            let mut stored = twice.stored();
            stored.retain(|name| twice.acknowledged.contains(name));
            assert_eq!(stored, twice.acknowledged, "{case}");
            // Only garbage with a newline in it can leave more than a torn tail.
            assert!(twice.recoveries == 0 || [first, second].contains(&Fault::PowerCut), "{case}");
            (runs, recoveries) = (runs + 1, recoveries + twice.recoveries);
        }
    }
    assert!(runs > 3000 && recoveries > 0, "{runs} runs, {recoveries} recoveries");
}

#[test]
fn a_record_that_was_refused_for_an_error_is_not_kept() {
    let struck = Machine::new().struck(|it| (0..4).for_each(|_| drop(it.append())));
    for (mut machine, _, operation) in
        struck.into_iter().filter(|(_, fault, _)| *fault == Fault::Error)
    {
        machine.disk.cut_power();
        machine.append().unwrap();
        assert_eq!(machine.stored(), machine.acknowledged, "at {operation}");
    }
}

#[test]
fn a_fault_at_any_operation_of_a_recovery_loses_no_more_and_deletes_nothing() {
    type Harm = fn(&str) -> String;
    let harms: [(Harm, usize); 2] =
        [(|text| text.replace('\n', "\r\n"), 7), (|text| text.replacen("t3", "t9", 1), 2)];
    for (harm, kept) in harms {
        let mut machine = Machine::new();
        (0..7).for_each(|_| machine.append().unwrap());
        let path = Path::new("/home/ledger/000000000003.jsonl");
        let harmed = harm(str::from_utf8(&machine.disk.contents()[path]).unwrap());
        let mut file = machine.disk.open(path).unwrap();
        file.write_at(0, harmed.as_bytes()).and_then(|()| file.sync()).unwrap();
        let is_segment =
            |(path, _): &(PathBuf, Vec<u8>)| path.extension().is_some_and(|it| it == "jsonl");
        let before: Vec<_> = machine.disk.contents().into_iter().filter(is_segment).collect();

        for (mut after, fault, operation) in
            machine.struck(|it| drop(it.ledger().recover(Duration::ZERO, BY)))
        {
            after.append_or_recover().unwrap();
            let mut expected = after.acknowledged.clone();
            expected.drain(kept..7);
            assert_eq!(after.stored(), expected, "{fault:?} at {operation}");
            let now = after.disk.contents();
            assert!(
                before.iter().all(|(_, old)| now.values().any(|it| it.starts_with(old))),
                "{fault:?} at {operation}"
            );
        }
    }
}
