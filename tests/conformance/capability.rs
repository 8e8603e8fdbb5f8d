//! Names for the fields of [`Capabilities`], so that a table can refer to them.

use belljar_policy::{Capabilities, OutsideWrites};

#[derive(Clone, Copy, Debug)]
pub enum Capability {
    /// What every runtime provides.
    Baseline,
    Overlay,
    NestedDeny,
    DenyGlobs,
    HostAllowlist,
    PrivateLoopback,
    ResourceLimits,
    SshAgent,
}

impl Capability {
    pub fn is_provided_by(self, capabilities: &Capabilities) -> bool {
        // The pattern is exhaustive, so that a new field does not compile without a variant.
        let Capabilities {
            outside_writes,
            nested_deny,
            deny_globs,
            host_allowlist,
            private_loopback,
            resource_limits,
            ssh_agent,
        } = *capabilities;
        match self {
            Self::Baseline => true,
            Self::Overlay => outside_writes == OutsideWrites::Redirect,
            Self::NestedDeny => nested_deny,
            Self::DenyGlobs => deny_globs,
            Self::HostAllowlist => host_allowlist,
            Self::PrivateLoopback => private_loopback,
            Self::ResourceLimits => resource_limits,
            Self::SshAgent => ssh_agent,
        }
    }
}
