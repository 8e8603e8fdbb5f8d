//! The conformance suite: the behaviour that every runtime must have, according to its capabilities.
//!
//! tests/linux and tests/windows both include this directory. Each provides a [`TestHost`], and
//! turns the rows of [`with_cases`] into its own kind of test.

mod capability;
pub mod cases;
mod fixture;
pub mod listener;
pub mod probe;
pub mod probe_session;

use belljar_sandbox::Runtime;

pub use self::capability::Capability;
use self::fixture::RuntimeFixture;
pub use self::fixture::TestHost;

/// Invokes the macro `$callback` with the table of cases.
///
/// A row has the name of a function in [`cases`], the [`Capability`] that it requires, and whether
/// it depends on real isolation, which a fake of the runtime's mechanism does not provide.
macro_rules! with_cases {
    ($callback:ident) => {
        $callback! {
            project_writes_reach_host:                   Baseline,      false;
            outside_writes_do_not_reach_host:            Baseline,      true;
            redirected_write_can_be_applied:             Overlay,       true;
            redirected_write_can_be_discarded:           Overlay,       true;
            readonly_keeps_project_unchanged:            Overlay,       true;
            allow_limits_host_writes_to_listed_paths:    Overlay,       true;
            denied_path_is_inaccessible:                 NestedDeny,    true;
            project_config_is_read_only:                 NestedDeny,    true;
            denied_glob_is_inaccessible:                 DenyGlobs,     true;
            exit_code_is_returned:                       Baseline,      false;
            credential_variable_is_withheld:             Baseline,      false;
            timeout_terminates_command:                  Baseline,      false;
            descendants_exit_with_command:               Baseline,      false;
            blocked_network_refuses_connections:         Baseline,      true;
            allowlist_permits_only_listed_address:       HostAllowlist, true;
            rule_is_refused_only_without_its_capability: Baseline,      false;
        }
    };
}
pub(crate) use with_cases;

/// One row of [`with_cases`].
#[derive(Clone, Copy)]
pub struct Case {
    pub function: fn(&RuntimeFixture<'_>),
    pub capability: Capability,
}

impl Case {
    pub fn applies_to(self, runtime: &dyn Runtime) -> bool {
        self.capability.is_provided_by(&runtime.capabilities())
    }

    /// Runs the case under `runtime`, in the unused `host`.
    pub fn run(self, runtime: &dyn Runtime, host: &dyn TestHost) {
        (self.function)(&RuntimeFixture::new(runtime, host));
    }
}
