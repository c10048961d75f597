//! What several targets share.

use lanelog::engines::{self, EndedRun, OutputFiles};
use lanelog::platform::clock::Timestamp;
use lanelog::platform::env::Env;

/// Has an engine report on a run that printed `input`, which decodes both its events and its readings.
pub fn read_stream(engine: &str, input: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    let output = OutputFiles::in_folder(folder.path());
    std::fs::write(&output.events, input).unwrap();
    engines::of_launch(&engine.parse().unwrap(), None).report(&EndedRun {
        launch: None,
        output: &output,
        started_at: Timestamp::now(),
        exit_code: Some(1),
        env: &Env::default(),
    });
}
