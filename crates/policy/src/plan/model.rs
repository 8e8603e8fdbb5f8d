//! The data of a plan.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::deny_pattern::DenyPattern;
use super::environment::CommandEnvironment;
use super::rule::{Access, Rule};
use crate::capabilities::{Capabilities, RuntimeKind};
use crate::limits::Limits;
use crate::network::NetworkPlan;
use crate::options::Terminal;
use crate::source::Sourced;

/// The location of one project's box.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BoxDirectory {
    /// The box's name, which is derived from `project`.
    pub name: String,
    /// The project directory.
    #[serde(with = "belljar_common::serde_path")]
    pub project: PathBuf,
    /// The box's own directory.
    #[serde(with = "belljar_common::serde_path")]
    pub path: PathBuf,
    /// The state directory, which contains `path`.
    #[serde(with = "belljar_common::serde_path")]
    pub state_path: PathBuf,
}

/// A symlink of the host that a runtime recreates in a directory that it replaces, such as `/run`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Symlink {
    /// The absolute path of the symlink.
    #[serde(with = "belljar_common::serde_path")]
    pub path: PathBuf,
    /// The contents of the symlink, which can be a relative path.
    #[serde(with = "belljar_common::serde_path")]
    pub target: PathBuf,
}

/// Everything that a runtime enforces for one command. `--explain` prints its `Display` output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    /// The runtime that the plan was made for.
    pub runtime: RuntimeKind,
    /// What that runtime can enforce.
    pub capabilities: Capabilities,
    /// The box to run in.
    pub box_directory: BoxDirectory,
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// The exceptions to the default, by which a path is readable and writes go to the overlay.
    /// The rule with the longest matching path applies.
    pub rules: Vec<Rule>,
    /// A path that matches one of these is denied too.
    pub deny_patterns: Vec<DenyPattern>,
    /// The symlinks that the runtime creates in the box.
    pub symlinks: Vec<Symlink>,
    /// The command's environment variables.
    pub environment: CommandEnvironment,
    /// What the command can connect to.
    pub network: NetworkPlan,
    /// The command's resource limits.
    pub limits: Limits,
    /// The login files that are synchronized with the host's.
    #[serde(with = "belljar_common::serde_path")]
    pub login_files: Vec<Sourced<PathBuf>>,
    /// Whether no write reaches the host, not even one to a login file.
    pub is_readonly: bool,
    /// Whether the config permits checkpoints.
    pub is_checkpoint_enabled: bool,
    /// What the command's standard streams are connected to.
    pub terminal: Terminal,
    /// Whether the run has a private directory for the sockets of X servers.
    pub hosts_desktop: bool,
    /// The git directory outside the project that a linked worktree or submodule commits to.
    #[serde(with = "belljar_common::serde_path")]
    pub shared_git_directory: Option<PathBuf>,
    /// Restrictions of this run that the user may not expect.
    pub notices: Vec<String>,
}

impl Plan {
    /// Returns the project directory.
    pub fn project(&self) -> &Path {
        &self.box_directory.project
    }

    /// Returns whether the command can change any path of the project on the host.
    pub fn writes_project(&self) -> bool {
        let mut writable_rules = self.rules.iter().filter(|rule| rule.access == Access::ReadWrite);
        writable_rules.any(|rule| rule.path.starts_with(self.project()))
    }
}
