//! A temporary home directory and project for unit tests.

use std::fs;
use std::path::PathBuf;

use belljar_common::Result;
use tempfile::TempDir;

use crate::capabilities::{Capabilities, OutsideWrites, RuntimeKind};
use crate::config::load_effective_policy;
use crate::host::HostEnvironment;
use crate::options::{EffectivePolicy, Policy};
use crate::plan::{BoxDirectory, Plan, PlanRequest};

pub const ALL_CAPABILITIES: Capabilities = Capabilities {
    outside_writes: OutsideWrites::Redirect,
    nested_deny: true,
    deny_globs: true,
    host_allowlist: true,
    private_loopback: true,
    resource_limits: true,
    ssh_agent: true,
};

/// A home directory whose `app` subdirectory is the project.
pub struct Fixture {
    pub home: PathBuf,
    pub host: HostEnvironment,
    _directory: TempDir,
}

impl Fixture {
    pub fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let home = dunce::canonicalize(directory.path()).unwrap();
        fs::create_dir(home.join("app")).unwrap();
        let host = HostEnvironment {
            project: home.join("app"),
            home_directories: vec![home.clone()],
            variables: vec![("APPDATA".into(), home.join("AppData").into())],
        };
        Self { home, host, _directory: directory }
    }

    /// Writes the file at `path`, which is relative to the home directory, and creates its parents.
    pub fn write_file(&self, path: impl Into<PathBuf>, contents: &str) {
        let path = self.home.join(path.into());
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn write_user_config(&self, text: &str) {
        let [user_file, _] = self.host.config_files();
        self.write_file(user_file.unwrap(), text);
    }

    pub fn write_project_config(&self, text: &str) {
        self.write_file("app/.belljar.toml", text);
    }

    pub fn load_policy(&self, policy: &Policy, program: &str) -> Result<EffectivePolicy> {
        load_effective_policy(&self.host, policy, &[program.into()])
    }

    pub fn create_plan(&self, policy: &Policy) -> Result<Plan> {
        let state_path = self.home.join("state");
        let box_directory = BoxDirectory {
            name: "test".into(),
            project: self.host.project.clone(),
            path: state_path.join("boxes").join("test"),
            state_path,
        };
        let request = PlanRequest {
            policy: self.load_policy(policy, "ls")?,
            command: vec!["ls".into()],
            box_directory,
            runtime: RuntimeKind::Namespaces,
            capabilities: ALL_CAPABILITIES,
        };
        Plan::new(&self.host, request)
    }
}
