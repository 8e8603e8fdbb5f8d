//! Tests of the agent with real processes. This executable is also the agent and its jobs.

mod authentication;
mod connections;
mod fixture;
mod harness;
mod helpers;
mod jobs;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

fn main() -> std::process::ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    belljar_agent::run_job_leader_if_requested(&arguments);
    helpers::run_helper_if_requested(&arguments);
    harness::run(&[authentication::TESTS, connections::TESTS, jobs::TESTS, platform::TESTS])
}
