//! Creates the project `~/tree`, and times commands in it.

use std::time::Duration;

use crate::support::{BenchEnvironment, time_command};

pub const MEMORY_TARGET: &str = "150 MB";

/// Creates a project with 1,000 files.
pub fn create_small_project() -> BenchEnvironment {
    let environment = BenchEnvironment::new();
    environment.run_shell(
        "",
        "for d in $(seq 50); do mkdir -p tree/$d; (cd tree/$d; seq 20000 | split -l 1000); done; sync; sleep 1",
    );
    environment
}

pub fn time_script(environment: &BenchEnvironment, script: &str) -> Duration {
    time_command(&mut environment.build_command("tree", &["sh", "-ec", script]))
}

/// Runs belljar with `arguments`, and returns its duration and its formatted peak resident memory.
pub fn measure_time_and_memory(
    environment: &BenchEnvironment,
    arguments: &str,
) -> (Duration, String) {
    let script = format!("/usr/bin/time -f %M -o $SCRATCH/peak $BELLJAR {arguments}");
    let duration = time_script(environment, &script);
    let kilobytes: u32 = environment.run_shell("", "cat $SCRATCH/peak").parse().unwrap();
    (duration, format!("{} MB", kilobytes / 1000))
}
