#![no_main]

use belljar_snapshot::fuzz::{check_input, generate_seeds};

libfuzzer_sys::fuzz_target!(init: belljar_fuzz::sow(generate_seeds()), |input: &[u8]| {
    check_input(input);
});
