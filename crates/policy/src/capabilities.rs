//! What a runtime can enforce.

use std::fmt;

use serde::{Deserialize, Serialize};

/// An isolation mechanism.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RuntimeKind {
    /// Linux namespaces and overlayfs.
    Namespaces,
    /// A Sandboxie box on Windows.
    Sandboxie,
}

impl fmt::Display for RuntimeKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Namespaces => "namespaces",
            Self::Sandboxie => "sandboxie",
        })
    }
}

/// What happens to a write outside the project.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OutsideWrites {
    /// The write succeeds, and is stored in the box's overlay.
    Redirect,
    /// The write fails.
    Refuse,
}

/// The rules that a runtime can enforce. A plan that has any other rule is not run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capabilities {
    /// What happens to a write outside the project.
    pub outside_writes: OutsideWrites,
    /// Whether a path inside a writable directory can be denied.
    pub nested_deny: bool,
    /// Whether `--deny` accepts globs.
    pub deny_globs: bool,
    /// Whether the network can be restricted to a list of hosts.
    pub host_allowlist: bool,
    /// Whether a run with a restricted network has a loopback interface of its own.
    pub private_loopback: bool,
    /// Whether memory and the process count can be limited.
    pub resource_limits: bool,
    /// Whether the host's ssh-agent can be made reachable.
    pub ssh_agent: bool,
}
