//! What Claude prints.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| lanelog_fuzz::read_stream("claude", input));
