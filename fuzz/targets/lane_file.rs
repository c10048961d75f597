//! Reads the input as each kind of policy file. A policy that loads is asked who owns each word of the input.
#![no_main]

use lanelog::platform::git::RepoPath;
use lanelog::policy::lanes::{LANE_FILE, Layout, Sources, lint};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    for name in [LANE_FILE, ".lanelog/config.yaml", ".lanelog/capabilities/seat.json"] {
        let sources =
            Sources::new(&Layout::new(None).unwrap(), [(name.to_owned(), input.to_vec())].into());
        if let Ok(policy) = sources.load() {
            let paths: Vec<RepoPath> = input
                .split(|byte| b" \n,[]\"*".contains(byte))
                .take(64)
                .map(RepoPath::new)
                .collect();
            lint::lint(&policy, &paths);
        }
    }
});
