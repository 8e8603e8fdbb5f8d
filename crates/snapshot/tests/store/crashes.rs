//! Commands that are killed at random times. Each test runs itself again as the child process.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, ErrorKind};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use belljar_snapshot::{
    Error, Phase, Progress, RestoreOptions, Result, RunStatus, Store, StoreOptions,
};
use fastrand::Rng;

use crate::support::random::{generate_bytes, mutate_tree};
use crate::support::{FileTree, Fixture, select_current_test};

const ROOT_VARIABLE: &str = "BELLJAR_TEST_ROOT";
const COMMAND_VARIABLE: &str = "BELLJAR_TEST_COMMAND";
const READY_MESSAGE: &str = "child is ready";
const DONE_MESSAGE: &str = "child is done";
/// Starting a process takes much longer on Windows.
const KILLS_PER_TEST: u32 = if cfg!(windows) { 3 } else { 50 };
const TEST_TIMEOUT: Duration = Duration::from_secs(600);
/// How long a child that is waiting to be killed sleeps.
const CHILD_SLEEP_DURATION: Duration = Duration::from_secs(60);

fn execute_command(store: &Store, command: &str) -> Result<()> {
    match command.split_once(' ').unwrap() {
        ("create", name) => {
            store.create_snapshot(name)?;
        }
        ("delete", name) => store.delete_snapshot(name)?,
        ("collect", "garbage") => store.collect_garbage()?,
        ("restore", name) => {
            store.execute_plan(store.plan_restore(name, &RestoreOptions::default())?)?;
        }
        ("undo", run_id) => {
            store.execute_plan(store.plan_undo(Some(run_id.parse().unwrap()), false)?)?;
        }
        _ => panic!("unknown command {command}"),
    }
    Ok(())
}

/// In a child process, returns the fixture and the command that the parent passed.
fn get_child_arguments() -> Option<(Fixture, String)> {
    let root = std::env::var_os(ROOT_VARIABLE)?;
    let command = std::env::var(COMMAND_VARIABLE).unwrap();
    Some((Fixture::open_existing(root.as_ref(), StoreOptions::default()), command))
}

/// Spawns a child, waits until it is ready, calls `before_kill`, and kills the child.
/// Returns whether the kill interrupted `command`.
fn spawn_then_kill(fixture: &Fixture, command: &str, before_kill: impl FnOnce()) -> bool {
    let mut child = select_current_test(&mut Command::new(std::env::current_exe().unwrap()))
        .env(ROOT_VARIABLE, &fixture.root)
        .env(COMMAND_VARIABLE, command)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
    assert!(lines.any(|line| line.ends_with(READY_MESSAGE)));
    before_kill();
    // On Windows, killing a process that is already exiting can fail.
    if let Err(error) = child.kill() {
        eprintln!("cannot kill the child: {error}");
    }
    child.wait().unwrap();
    let remaining_output: String = lines.collect();
    assert!(!remaining_output.contains("FAILED"), "{command}: {remaining_output}");
    !remaining_output.contains(DONE_MESSAGE)
}

fn count_temporary_files(fixture: &Fixture) -> usize {
    let mut count = 0;
    let mut pending_directories = vec![fixture.project.clone()];
    while let Some(directory) = pending_directories.pop() {
        let entries = match std::fs::read_dir(directory) {
            // An interrupted restore may have left a directory without its final mode.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => continue,
            result => result.unwrap(),
        };
        for entry in entries {
            let entry = entry.unwrap();
            if entry.file_name().as_encoded_bytes().starts_with(b".belljar-") {
                count += 1;
            }
            if entry.file_type().unwrap().is_dir() {
                pending_directories.push(entry.path());
            }
        }
    }
    count
}

struct CrashTest {
    fixture: Fixture,
    rng: Rng,
    /// The contents that each snapshot must have, if the store lists it.
    expected_trees: BTreeMap<String, FileTree>,
    /// Adapts to the duration of the command on this machine.
    max_kill_delay: Duration,
    /// The number of kills that interrupted a command.
    kill_count: u32,
}

impl CrashTest {
    fn mutate_project(&mut self) {
        mutate_tree(&mut self.rng, &self.fixture.project, 2);
        self.fixture.write_file("bulk", generate_bytes(self.rng.u64(..), 50_000));
    }

    /// Mutates the project, and records its tree as the expected contents of the snapshot `name`.
    fn prepare_snapshot(&mut self, name: &str) {
        self.mutate_project();
        self.expected_trees.insert(name.into(), self.fixture.read_project_tree());
    }

    fn create_snapshot(&mut self, name: &str) {
        self.prepare_snapshot(name);
        self.fixture.create_snapshot(name);
    }

    /// Kills `command`, verifies the store, runs `command` again, and checks every snapshot.
    fn kill_then_retry(&mut self, command: &str) {
        let delay = self.max_kill_delay.mul_f64(self.rng.f64());
        let was_interrupted = spawn_then_kill(&self.fixture, command, || std::thread::sleep(delay));
        self.kill_count += u32::from(was_interrupted);
        self.max_kill_delay = self.max_kill_delay.mul_f64(if was_interrupted { 1.1 } else { 0.7 });

        self.fixture.store.verify().unwrap();
        assert_eq!(count_temporary_files(&self.fixture), 0, "{command}");
        match execute_command(&self.fixture.store, command) {
            Ok(()) | Err(Error::SnapshotExists(_) | Error::SnapshotNotFound(_)) => {}
            Err(error) => panic!("{command}: {error}"),
        }
        for name in self.fixture.list_snapshot_names() {
            let tree = self.fixture.read_snapshot_tree(&name);
            assert_eq!(tree, self.expected_trees[&name], "{command}: {name}");
        }
    }
}

/// Repeats `run_round` until enough kills have interrupted a command. Each round has a new store,
/// which keeps the store small.
fn run_crash_test(seed: u64, run_round: fn(&mut CrashTest)) {
    if let Some((fixture, command)) = get_child_arguments() {
        println!("{READY_MESSAGE}");
        execute_command(&fixture.store, &command).unwrap();
        println!("{DONE_MESSAGE}");
        return;
    }
    let mut test = CrashTest {
        fixture: Fixture::new(),
        rng: Rng::with_seed(seed),
        expected_trees: BTreeMap::new(),
        max_kill_delay: Duration::from_millis(10),
        kill_count: 0,
    };
    let start_time = Instant::now();
    while test.kill_count < KILLS_PER_TEST {
        assert!(start_time.elapsed() < TEST_TIMEOUT, "only {} kills interrupted", test.kill_count);
        test.fixture = Fixture::new();
        run_round(&mut test);
    }
}

#[test]
fn killed_create_completes_on_retry() {
    run_crash_test(1, |test| {
        for name in ["first", "second"] {
            test.prepare_snapshot(name);
            test.kill_then_retry(&format!("create {name}"));
        }
        assert_eq!(test.fixture.list_snapshot_names(), ["first", "second"]);
    });
}

#[test]
fn killed_restore_completes_on_retry_without_data_loss() {
    run_crash_test(2, |test| {
        // A partially restored repository can appear to be valid.
        for path in ["HEAD", "objects/1/a", "objects/2/b", "refs/heads/main", "refs/tags/z"] {
            test.fixture.write_file(format!(".git/{path}"), "ref: refs/heads/main");
        }
        test.create_snapshot("a");
        test.fixture.remove_path(".git");
        test.mutate_project();
        let unsaved_contents = std::fs::read(test.fixture.get_path("bulk")).unwrap();
        test.kill_then_retry("restore a");
        assert_eq!(test.fixture.read_project_tree(), test.expected_trees["a"]);

        loop {
            match test.fixture.store.plan_undo(None, false) {
                Err(Error::NothingToUndo) => break,
                result => test.fixture.store.execute_plan(result.unwrap()).unwrap(),
            };
        }
        assert!(std::fs::read(test.fixture.get_path("bulk")).unwrap() == unsaved_contents);
    });
}

#[test]
fn next_command_removes_the_temporary_file_of_a_killed_restore() {
    if let Some((mut fixture, command)) = get_child_arguments() {
        let pause_restore = |progress: Progress| {
            if progress.phase == Phase::Restoring {
                println!("{READY_MESSAGE}");
                std::thread::sleep(CHILD_SLEEP_DURATION);
            }
        };
        let options =
            StoreOptions { on_progress: Some(Arc::new(pause_restore)), ..Default::default() };
        fixture.reopen_store(options);
        execute_command(&fixture.store, &command).unwrap();
        return;
    }
    let fixture = Fixture::new();
    fixture.write_file("src/file", "old");
    fixture.create_snapshot("a");
    fixture.write_file("src/file", "new");
    let expected_tree = fixture.read_project_tree();
    assert!(spawn_then_kill(&fixture, "restore a", || {}));
    assert_eq!(count_temporary_files(&fixture), 1);

    assert!(fixture.record_run(|| {}).run.is_none());
    assert_eq!(fixture.read_project_tree(), expected_tree);
}

#[test]
fn killed_undo_completes_on_retry() {
    run_crash_test(3, |test| {
        test.create_snapshot("a");
        let run = test.fixture.store.begin_run("mutate").unwrap();
        for _ in 0..3 {
            test.mutate_project();
        }
        run.finish(0).unwrap();
        test.kill_then_retry("undo 1");
        assert_eq!(test.fixture.read_project_tree(), test.expected_trees["a"]);
    });
}

#[test]
fn killed_delete_completes_on_retry() {
    run_crash_test(4, |test| {
        test.create_snapshot("a");
        test.create_snapshot("b");
        let original_bytes = test.fixture.sum_pack_bytes();
        test.kill_then_retry("delete a");
        assert_eq!(test.fixture.list_snapshot_names(), ["b"]);
        assert!(test.fixture.sum_pack_bytes() < original_bytes - 25_000);
    });
}

#[test]
fn killed_garbage_collection_completes_on_retry() {
    run_crash_test(5, |test| {
        // Each checkpoint writes a pack with both reachable and unreachable objects.
        for _ in 0..3 {
            test.mutate_project();
            test.fixture.record_run(|| {});
        }
        test.create_snapshot("a");
        let original_bytes = test.fixture.sum_pack_bytes();
        test.kill_then_retry("collect garbage");
        assert_eq!(test.fixture.list_snapshot_names(), ["a"]);
        assert!(test.fixture.sum_pack_bytes() < original_bytes - 100_000);
    });
}

#[test]
fn next_command_closes_a_killed_run() {
    if let Some((fixture, command)) = get_child_arguments() {
        let _run = fixture.store.begin_run(&command).unwrap();
        fixture.remove_path("file");
        println!("{READY_MESSAGE}");
        std::thread::sleep(CHILD_SLEEP_DURATION);
        return;
    }
    let fixture = Fixture::new();
    fixture.write_file("file", "original");
    let assert_no_runs = || assert_eq!(fixture.store.list_runs().unwrap(), []);
    assert!(spawn_then_kill(&fixture, "rm file", assert_no_runs));
    assert_eq!(fixture.store.list_runs().unwrap()[0].status, RunStatus::Interrupted);
    fixture.undo_run(None);
    assert_eq!(fixture.read_file("file"), "original");
}
