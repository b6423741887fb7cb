#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| thinkgate_fuzz::invariants::packs::hold(input));
