#![no_main]

use belljar_fuzz::write_seeds;
use belljar_proxy::fuzz::{check_input, generate_seeds};

libfuzzer_sys::fuzz_target!(init: write_seeds(generate_seeds()), |input: &[u8]| check_input(input));
