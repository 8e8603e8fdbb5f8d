//! Ten times the typical number of files, bytes and snapshots.

use std::fs;
use std::time::Duration;

use crate::fixture::{MEMORY_TARGET, create_small_project, measure_time_and_memory};
use crate::support::table::{
    format_duration, measure_medians, print_comparison, print_measurement,
};
use crate::support::{BenchEnvironment, time_command};

/// The files are in tmpfs and the store is on disk. Many disks would need an hour to create and
/// delete the files this many times.
pub fn measure_million_files() {
    for (scenario, directory_count) in
        [("A million tiny files in tmpfs", 2000), ("The same in one folder", 1)]
    {
        let environment = BenchEnvironment::new();
        let tree = tempfile::tempdir_in("/dev/shm").unwrap();
        std::os::unix::fs::symlink(&tree, environment.home.join("tree")).unwrap();
        for directory_index in 0..directory_count {
            let directory = tree.path().join(format!("package-{directory_index}"));
            fs::create_dir(&directory).unwrap();
            for file_index in 0..1_000_000 / directory_count {
                let name = format!("part-{directory_index}-{file_index}.json");
                fs::write(directory.join(&name), name).unwrap();
            }
        }
        measure_snapshots_and_restore(&environment, scenario);
        measure_step(&environment, scenario, "undo of that", "undo --yes");
    }
}

pub fn measure_huge_files() {
    let environment = BenchEnvironment::new();
    environment.run_shell(
        "",
        "mkdir tree; cd tree
        head -c 1G /dev/urandom > random & seq 1200000000 | head -c 10G > text; wait",
    );
    measure_snapshots_and_restore(&environment, "Two files, of 1 and 10 GB");
}

fn measure_snapshots_and_restore(environment: &BenchEnvironment, scenario: &str) {
    environment.run_shell("tree", "sync -f .");
    measure_step(environment, scenario, "first snapshot", "snap create first");
    measure_step(environment, scenario, "unchanged", "snap create second");
    environment.run_shell("tree", "rm -r ./*; sync -f .");
    measure_step(environment, scenario, "restore of all", "snap restore first");
}

fn measure_step(environment: &BenchEnvironment, scenario: &str, step: &str, arguments: &str) {
    let (duration, memory) = measure_time_and_memory(environment, arguments);
    let value = format!("{}, {memory}", format_duration(duration));
    print_measurement(&format!("{scenario}: {step}"), value, MEMORY_TARGET);
}

/// The untimed step before each sample.
#[derive(Clone, Copy)]
enum Setup {
    Nothing,
    EditFiles,
    RunBelljar(&'static str),
}

/// A project of 1,000 files, of which three change from each snapshot to the next.
struct ProjectWithHistory {
    environment: BenchEnvironment,
    edit_count: usize,
}

impl ProjectWithHistory {
    fn new(snapshot_count: usize) -> Self {
        let mut project = Self { environment: create_small_project(), edit_count: 0 };
        for index in 0..snapshot_count {
            project.edit_files();
            project.time_belljar("snap create #", index);
        }
        project
    }

    fn edit_files(&mut self) {
        for _ in 0..3 {
            self.edit_count += 1;
            let path = self.environment.home.join(format!("tree/{}/xaa", self.edit_count % 50 + 1));
            let contents = fs::read_to_string(&path).unwrap();
            fs::write(path, format!("{contents}{}\n", self.edit_count)).unwrap();
        }
    }

    /// Runs belljar with `arguments`, in which `#` is replaced by `index`.
    fn time_belljar(&self, arguments: &str, index: usize) -> Duration {
        let arguments = arguments.replace('#', &index.to_string());
        let mut belljar = self.environment.build_command("tree", &["belljar"]);
        time_command(belljar.args(arguments.split(' ')))
    }

    /// Returns a sampler that passes the index of each sample to [`Self::time_belljar`].
    fn create_sampler(&mut self, setup: Setup, arguments: &str) -> impl FnMut() -> Duration {
        let mut indices = 0..;
        move || {
            let index = indices.next().unwrap();
            match setup {
                Setup::Nothing => {}
                Setup::EditFiles => self.edit_files(),
                Setup::RunBelljar(setup_arguments) => {
                    self.time_belljar(setup_arguments, index);
                }
            }
            self.time_belljar(arguments, index)
        }
    }
}

pub fn measure_thousand_snapshots() {
    let mut large = ProjectWithHistory::new(1000);
    let mut typical = ProjectWithHistory::new(100);
    for (operation, setup, arguments) in [
        ("`snap create`", Setup::EditFiles, "snap create new-#"),
        ("`snap list`", Setup::Nothing, "snap list"),
        ("`snap diff`, 15 snapshots back", Setup::Nothing, "snap diff new-0"),
        ("`snap restore`", Setup::Nothing, "snap restore new-#"),
        ("`snap delete`", Setup::Nothing, "snap delete #"),
        ("a run that changes nothing", Setup::Nothing, "true"),
        ("a run that adds a file", Setup::Nothing, "touch added-#"),
        ("`runs`", Setup::Nothing, "runs"),
        ("`changes`", Setup::Nothing, "changes"),
        ("`undo`", Setup::RunBelljar("touch undone-#"), "undo --yes"),
    ] {
        let mut sample_large = large.create_sampler(setup, arguments);
        let mut sample_typical = typical.create_sampler(setup, arguments);
        let [large_duration, typical_duration] =
            measure_medians(15, [&mut sample_large, &mut sample_typical]);
        let label = format!("1,000 snapshots: {operation}");
        print_comparison(&label, large_duration, "with 100", typical_duration, "10");
    }
}
