#![no_main]

libfuzzer_sys::fuzz_target!(init: abn_fuzz::allow_caught_panics(), |input: &[u8]| {
    abn_fuzz::ignores::check(input);
});
