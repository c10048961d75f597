//! Reads the input as lines of a ledger. Each line is tried as it is, and with a hash that holds, as a forger would give it.
#![no_main]

use lanelog::commands::invariants::Auditor;
use lanelog::events::{Digest, Record};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut auditor = Auditor::default();
    for line in input.split(|byte| *byte == b'\n') {
        let _ = Record::open(line);
        let body = &line[..line.len().saturating_sub(75)];
        let sealed = [body, format!(r#","hash":"{}"}}"#, Digest::of(body)).as_bytes()].concat();
        let Ok(record) = Record::open(&sealed) else { continue };
        auditor.check(&record);
        let events: Vec<_> = record.known_events().cloned().collect();
        if let Ok((_, again)) =
            Record::seal(record.seq, record.at, record.by, record.prev, events.clone())
        {
            assert!(Record::open(again.trim_ascii_end()).unwrap().known_events().eq(&events));
        }
    }
});
