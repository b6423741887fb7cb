#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| thinkgate_fuzz::invariants::packs::hold(input));
libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    thinkgate_fuzz::mutator::mutate(data, size, max_size, seed)
});
