//! Reads the input as a snapshot, and then reads its body as if the checksum held.
#![no_main]

use lanelog::projections::snapshot::Snapshot;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let _ = Snapshot::decode(input);
    let body = input.splitn(2, |byte| *byte == b'\n').last().unwrap_or_default();
    if let Ok(snapshot) = serde_json::from_slice::<Snapshot>(body) {
        snapshot.state.writer_slots();
        assert_eq!(Snapshot::decode(&snapshot.encode()), Some(snapshot));
    }
});
