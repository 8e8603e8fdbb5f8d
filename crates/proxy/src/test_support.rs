//! Helpers for this crate's unit tests.

use std::net::{Ipv4Addr, TcpListener};

use proptest::test_runner::{Config, RngSeed};

/// Returns a configuration with a fixed seed, which makes property tests deterministic.
pub fn build_proptest_config() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn bind_loopback() -> TcpListener {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap()
}
