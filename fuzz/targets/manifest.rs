//! Reads the input as a ship manifest. Only a manifest's canonical bytes are ever accepted.
#![no_main]

use lanelog::policy::manifest::Manifest;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Ok(manifest) = Manifest::parse(input) {
        assert_eq!(manifest.canonical().as_bytes(), input);
    }
    if let Ok(manifest) = serde_json::from_slice::<Manifest>(input) {
        let _ = manifest.check();
        if let Ok(again) = Manifest::parse(manifest.canonical().as_bytes()) {
            assert_eq!(again, manifest);
        }
    }
});
