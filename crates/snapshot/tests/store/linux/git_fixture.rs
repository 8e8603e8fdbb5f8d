//! Fixtures whose project is a real git repository.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use belljar_snapshot::StoreOptions;

use super::subprocess::check_prerequisite;
use crate::support::Fixture;

impl Fixture {
    pub fn run_git(&self, arguments: &str) -> String {
        self.run_git_in(&self.project, arguments)
    }

    /// Runs git with a cleared environment, so that it affects only this fixture.
    pub fn run_git_in(&self, directory: &Path, arguments: &str) -> String {
        let output = Command::new("git")
            .current_dir(directory)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .envs([("HOME", &self.root), ("GIT_CEILING_DIRECTORIES", &self.root)])
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .args(["-c", "user.name=Test", "-c", "user.email=test@example.com"])
            .args(["-c", "maintenance.auto=false"])
            .args(arguments.split(' '))
            .output()
            .unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "git {arguments}: {stderr}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// Writes the file `name`, and commits all changes with the subject `name`.
    pub fn create_commit(&self, name: &str) {
        self.write_file(name, name);
        self.run_git("add -A");
        self.run_git(&format!("commit -m {name}"));
    }

    /// Checks the repository with `git fsck`, and returns the commit subjects, newest first.
    pub fn read_git_log(&self) -> String {
        self.run_git("fsck --full");
        self.run_git("log --format=%s").replace('\n', " ")
    }
}

/// Returns a project with the commit `first`, or `None` if git is not installed.
pub fn create_repository() -> Option<Fixture> {
    if !check_prerequisite(Command::new("git").arg("--version")) {
        return None;
    }
    let fixture = Fixture::new();
    fixture.run_git("init --template=");
    fixture.create_commit("first");
    Some(fixture)
}

/// Returns a project that is a linked worktree, and its shared git directory.
pub fn create_linked_worktree() -> Option<(Fixture, PathBuf)> {
    let mut fixture = create_repository()?;
    let main_worktree = fixture.root.join("main");
    fs::rename(&fixture.project, &main_worktree).unwrap();
    fixture.run_git_in(&main_worktree, "worktree add ../project");
    let git_directory = main_worktree.join(".git");
    let shared_git_directory = Some(git_directory.clone());
    fixture.reopen_store(StoreOptions { shared_git_directory, ..Default::default() });
    Some((fixture, git_directory))
}
