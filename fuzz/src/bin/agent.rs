#![no_main]

use belljar_agent::fuzz::{check_input, generate_seeds};
use belljar_fuzz::write_seeds;

libfuzzer_sys::fuzz_target!(init: write_seeds(generate_seeds()), |input: &[u8]| check_input(input));
