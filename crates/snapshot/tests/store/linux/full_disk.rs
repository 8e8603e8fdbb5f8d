//! A store or a project on a small file system that runs out of space.

use std::assert_matches;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use belljar_snapshot::{Error, RestoreOptions};

use super::subprocess::run_in_subprocess;
use crate::support::Fixture;
use crate::support::random::generate_bytes;

/// The `unshare` options for a user namespace that maps the user to root, and a mount namespace.
const MOUNT_NAMESPACE_OPTIONS: &[&str] = &["-Urm"];
const PAGE_BYTES: u64 = 4096;

/// A tmpfs of 2 MiB, which is unmounted on drop.
struct SmallFileSystem {
    mount_point: PathBuf,
}

impl SmallFileSystem {
    fn mount(mount_point: &Path) -> Self {
        fs::create_dir_all(mount_point).unwrap();
        let mut command = Command::new("mount");
        command.args(["-t", "tmpfs", "-o", "size=2m", "tmpfs"]).arg(mount_point);
        assert!(command.status().unwrap().success());
        Self { mount_point: mount_point.to_owned() }
    }

    /// Leaves about `free_page_count` pages free, and returns the file that occupies the rest.
    fn fill_space(&self, free_page_count: u64) -> PathBuf {
        // Scans exclude `node_modules`.
        let path = self.mount_point.join("node_modules/filler");
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut filler = File::create(&path).unwrap();
        while filler.write_all(&[1; 4096]).is_ok() {}
        filler.set_len(filler.metadata().unwrap().len() - free_page_count * PAGE_BYTES).unwrap();
        path
    }
}

impl Drop for SmallFileSystem {
    fn drop(&mut self) {
        if let Err(error) = Command::new("umount").arg(&self.mount_point).status() {
            eprintln!("cannot run umount: {error}");
        }
    }
}

#[test]
fn snapshot_can_be_deleted_from_a_full_store() {
    run_in_subprocess(MOUNT_NAMESPACE_OPTIONS, || {
        let mut failure_count = 0;
        // The range covers no free space, space for the pack only, and space for everything.
        for free_page_count in 0..16 {
            let fixture = Fixture::new();
            let file_system = SmallFileSystem::mount(&fixture.store_directory);
            fixture.write_file("file", generate_bytes(1, 300_000));
            fixture.create_snapshot("old");
            fixture.write_file("file", generate_bytes(2, 30_000));
            fixture.create_snapshot("retained");
            let retained_tree = fixture.read_project_tree();
            fixture.write_file("file", generate_bytes(3, 30_000));
            file_system.fill_space(free_page_count);

            match fixture.store.create_snapshot("new") {
                Ok(_) => fixture.store.delete_snapshot("old").unwrap(),
                Err(error) => {
                    assert_matches!(error, Error::DiskFull(_));
                    failure_count += 1;
                    fixture.store.verify().unwrap();
                    fixture.store.delete_snapshot("old").unwrap();
                    fixture.create_snapshot("new");
                }
            }
            assert_eq!(fixture.read_snapshot_tree("retained"), retained_tree);
            assert_eq!(fixture.read_snapshot_tree("new"), fixture.read_project_tree());
        }
        assert_matches!(failure_count, 1..16);
    });
}

#[test]
fn file_is_not_replaced_while_a_full_store_cannot_save_it() {
    run_in_subprocess(MOUNT_NAMESPACE_OPTIONS, || {
        let fixture = Fixture::new();
        let file_system = SmallFileSystem::mount(&fixture.store_directory);
        fixture.write_file("file", "old");
        let run = fixture.store.begin_run("test").unwrap();
        fixture.write_file("file", generate_bytes(1, 100_000));
        let modified_tree = fixture.read_project_tree();
        let filler = file_system.fill_space(2);
        assert_matches!(run.finish(0), Err(Error::DiskFull(_)));
        assert_matches!(fixture.store.plan_undo(None, false), Err(Error::DiskFull(_)));
        assert_eq!(fixture.store.list_runs().unwrap(), []);
        assert_eq!(fixture.read_project_tree(), modified_tree);

        fs::remove_file(filler).unwrap();
        fixture.undo_run(None);
        assert_eq!(fixture.read_file("file"), "old");
    });
}

#[test]
fn restore_that_fills_the_project_disk_completes_on_retry() {
    run_in_subprocess(MOUNT_NAMESPACE_OPTIONS, || {
        let fixture = Fixture::new();
        let file_system = SmallFileSystem::mount(&fixture.project);
        for seed in 0..5 {
            fixture.write_file(format!("src/{seed}"), generate_bytes(seed, 100_000));
        }
        let saved_tree = fixture.read_project_tree();
        fixture.create_snapshot("a");
        for index in 0..5 {
            fixture.write_file(format!("src/{index}"), "short");
        }
        file_system.fill_space(61);

        let plan = fixture.store.plan_restore("a", &RestoreOptions::default()).unwrap();
        assert_matches!(fixture.store.execute_plan(plan), Err(Error::DiskFull(_)));
        for entry in fs::read_dir(fixture.get_path("src")).unwrap() {
            assert_matches!(entry.unwrap().metadata().unwrap().len(), 5 | 100_000);
        }
        fixture.remove_path("node_modules");
        fixture.restore_snapshot("a");
        assert_eq!(fixture.read_project_tree(), saved_tree);
    });
}
