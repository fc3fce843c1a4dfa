//! What the unit tests share.

use proptest::test_runner::{Config, RngSeed};

/// A property test that tries the same cases on every run. `BRAID_FUZZ=N` tries N times as many.
pub fn seeded(cases: u32) -> Config {
    let times = std::env::var("BRAID_FUZZ").map_or(1, |times| times.parse().unwrap());
    let rng_seed = RngSeed::Fixed(1);
    Config { cases: cases * times, rng_seed, failure_persistence: None, ..Config::default() }
}
