//! Landlock restrictions, which apply to the calling process and all its descendants.
//!
//! This module does not log, because it runs between `clone` and `execve`.

use std::io;

use landlock::{
    CompatLevel, Compatible, Errno, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, Scope,
};

/// Returns whether the kernel supports Landlock scopes (Linux 6.12, with Landlock enabled).
pub fn has_landlock_scopes() -> bool {
    build_scoped_ruleset().is_ok()
}

/// Restricts signals and abstract Unix sockets to this process and its descendants.
///
/// Requires `no_new_privs`. Fails if the kernel does not support both scopes.
pub fn enter_landlock_scopes() -> io::Result<()> {
    let result = build_scoped_ruleset()
        .and_then(Ruleset::create)
        .and_then(|ruleset| ruleset.no_new_privs(false).restrict_self());
    match result {
        Ok(_) => Ok(()),
        Err(error) => Err(io::Error::from_raw_os_error(*Errno::from(error))),
    }
}

fn build_scoped_ruleset() -> Result<Ruleset, RulesetError> {
    // By default the crate silently omits whatever the kernel does not support.
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .scope(Scope::AbstractUnixSocket | Scope::Signal)
}
