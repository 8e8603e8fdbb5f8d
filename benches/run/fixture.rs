//! The home directory in which commands are timed, and the equivalent bubblewrap command.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::support::table::measure_medians;
use crate::support::{BenchEnvironment, sample_after_cooldown, time_command};

pub const TRUE_IN_BOX: &[&str] = &["belljar", "--no-checkpoint", "true"];
/// Longer than the time after which an idle mount server exits.
pub const MOUNT_SERVER_EXIT_DELAY: Duration = Duration::from_secs(6);

/// Creates a home directory with the git project `app` and several credential stores.
pub fn create_developer_environment() -> BenchEnvironment {
    let environment = BenchEnvironment::new();
    environment.run_shell(
        "",
        "git init -q -b main app; mkdir -p .ssh .aws .config/gh .cache $SCRATCH/{upper,work}/{0,1,2}
        echo x | tee .ssh/{id_ed25519,id_ed25519.pub,known_hosts} .aws/credentials .config/gh/hosts.yml .bash_history",
    );
    environment
}

/// Builds a bubblewrap command with the mounts and namespaces of a box, followed by `arguments`.
pub fn build_bubblewrap_command(environment: &BenchEnvironment, arguments: &[&str]) -> Command {
    let mut bwrap = environment.build_command("app", &["bwrap"]);
    bwrap.args(["--unshare-user", "--unshare-pid", "--unshare-ipc"]);
    bwrap.args(["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/run"]);
    let root = environment.home.parent().unwrap();
    let lower_directories = [Path::new("/tmp"), Path::new("/var/tmp"), &environment.home];
    for (index, lower) in lower_directories.into_iter().enumerate() {
        let upper = root.join(format!("upper/{index}"));
        let work = root.join(format!("work/{index}"));
        bwrap.arg("--overlay-src").arg(lower).arg("--overlay").args([upper, work]).arg(lower);
    }
    let project = environment.home.join("app");
    bwrap.arg("--bind").args([&project, &project]).args(arguments);
    bwrap
}

pub fn time_after_cooldown(command: &mut Command) -> Duration {
    sample_after_cooldown(|| time_command(command))
}

/// Returns the median durations of `command` and `peer`, with a cooldown before each run.
pub fn compare_with_cooldown(
    round_count: usize,
    command: &mut Command,
    peer: &mut Command,
) -> [Duration; 2] {
    let mut sample_command = || time_after_cooldown(command);
    let mut sample_peer = || time_after_cooldown(peer);
    measure_medians(round_count, [&mut sample_command, &mut sample_peer])
}

/// Returns the median durations of `command` and `peer`.
pub fn compare_commands(
    round_count: usize,
    command: &mut Command,
    peer: &mut Command,
) -> [Duration; 2] {
    measure_medians(round_count, [&mut || time_command(command), &mut || time_command(peer)])
}
