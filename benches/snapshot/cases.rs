//! Checkpoints of a small project, and snapshots of the Linux source tree.

use crate::fixture::{MEMORY_TARGET, create_small_project, measure_time_and_memory, time_script};
use crate::support::table::{
    format_duration, measure_medians, print_comparison, print_measurement,
};
use crate::support::{BenchEnvironment, time_command};

const GIT_SETUP: &str = "export GIT_DIR=$SCRATCH/git GIT_WORK_TREE=.";
const GIT_COMMIT: &str = "git add -A -f; git commit -q --allow-empty -m snapshot";
const RESTIC_SETUP: &str = "export RESTIC_REPOSITORY=$SCRATCH/restic RESTIC_PASSWORD=bench";

pub fn measure_checkpoints() {
    let environment = create_small_project();
    let mut checkpointed = environment.build_command("tree", &["belljar", "true"]);
    let mut baseline = environment.build_command("tree", &["belljar", "--no-checkpoint", "true"]);
    let mut sample_checkpointed = || time_command(&mut checkpointed);
    let mut sample_baseline = || time_command(&mut baseline);
    let [duration, baseline_duration] =
        measure_medians(300, [&mut sample_checkpointed, &mut sample_baseline]);
    let overhead = format_duration(duration.saturating_sub(baseline_duration));
    print_measurement("Both checkpoints, 1,000 unchanged files", overhead, "5 ms");
}

pub fn measure_linux_source() {
    let environment = BenchEnvironment::new();
    environment.run_shell(
        "",
        "mkdir tree; tar -xf /usr/src/linux-source-6.1.tar.xz -C tree --strip-components 1",
    );
    measure_first_snapshot(&environment);
    measure_unchanged_snapshot(&environment);
    measure_restore(&environment);
}

fn measure_first_snapshot(environment: &BenchEnvironment) {
    let recreate_store = |store_path: &str, init_script: &str| {
        environment.run_shell("tree", &format!("rm -rf {store_path}; {init_script}"));
        warm_page_cache(environment);
    };
    let mut peak_memory = String::new();
    let mut sample_belljar = || {
        recreate_store("~/.local", "");
        let (duration, memory) = measure_time_and_memory(environment, "snap create first");
        peak_memory = memory;
        duration
    };
    let mut sample_git = || {
        recreate_store("$SCRATCH/git", &format!("{GIT_SETUP}; git init -q -b main"));
        time_script(environment, &format!("{GIT_SETUP}; {GIT_COMMIT}"))
    };
    let mut sample_restic = || {
        recreate_store("$SCRATCH/restic", &format!("{RESTIC_SETUP}; restic init -q"));
        time_script(environment, &format!("{RESTIC_SETUP}; restic backup -q ."))
    };
    let [duration] = measure_medians(3, [&mut sample_belljar]);
    // The peers run long enough for one sample to be stable.
    let [git_duration, restic_duration] = measure_medians(1, [&mut sample_git, &mut sample_restic]);
    print_comparison("First snapshot", duration, "git", git_duration, "0.17");
    print_comparison("First snapshot", duration, "restic", restic_duration, "0.5");
    print_measurement("Peak resident memory", peak_memory, MEMORY_TARGET);

    let measure_size = |path: &str| {
        let mebibytes = environment.run_shell("", &format!("du -sm {path} | cut -f 1"));
        format!("{mebibytes} MiB")
    };
    let store_size = measure_size("~/.local/state/belljar/snapshots");
    let git_size = measure_size("$SCRATCH/git");
    print_measurement("Store on disk", store_size, &format!("git's {git_size}"));
}

fn measure_unchanged_snapshot(environment: &BenchEnvironment) {
    warm_page_cache(environment);
    let mut snapshot_names = 0..;
    let mut sample_belljar = || {
        let name = snapshot_names.next().unwrap();
        time_script(environment, &format!("$BELLJAR snap create {name}"))
    };
    let mut sample_git = || time_script(environment, &format!("{GIT_SETUP}; {GIT_COMMIT}"));
    let [duration, git_duration] = measure_medians(15, [&mut sample_belljar, &mut sample_git]);
    print_comparison("Unchanged tree", duration, "git", git_duration, "0.5");
}

fn measure_restore(environment: &BenchEnvironment) {
    // `refresh_script` brings the program's index of the tree up to date, and is not timed.
    let time_restore = |refresh_script: &str, restore_script: &str| {
        environment.run_shell("tree", &format!("{refresh_script}; rm -r drivers/net; sync"));
        let duration = time_script(environment, restore_script);
        environment.run_shell("tree", "test $(find drivers/net -type f | wc -l) -gt 5000");
        duration
    };
    let mut sample_belljar =
        || time_restore("$BELLJAR snap diff first", "$BELLJAR snap restore first");
    let git_status = format!("{GIT_SETUP}; git status");
    let git_reset = format!("{GIT_SETUP}; git reset -q --hard");
    let mut sample_git = || time_restore(&git_status, &git_reset);
    let [duration, git_duration] = measure_medians(7, [&mut sample_belljar, &mut sample_git]);
    print_comparison("Restore of a deleted drivers/net", duration, "git", git_duration, "0.5");
}

/// Reads the tree once, so that no sample includes a cold cache or another program's writeback.
fn warm_page_cache(environment: &BenchEnvironment) {
    environment.run_shell("tree", "sync; find . -type f -exec cat {} + > /dev/null");
}
