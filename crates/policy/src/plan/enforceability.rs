//! Checks a plan against the capabilities of its runtime.

use belljar_common::{Error, ErrorKind, Result};

use super::model::Plan;
use super::rule::{Access, Rule};
use crate::capabilities::OutsideWrites;
use crate::limits::Limit;
use crate::network::NetworkAccess;

impl Plan {
    /// Fails with [`ErrorKind::Unenforceable`] if a rule requires a capability that is missing.
    pub fn check_enforceable(&self) -> Result<()> {
        let capabilities = &self.capabilities;
        if capabilities.outside_writes == OutsideWrites::Refuse
            && let Some(rule) = self.rules.iter().find(|rule| rule.access == Access::Overlay)
        {
            return Err(self.build_unenforceable_error(&rule.source, "has no overlay"));
        }
        if !capabilities.nested_deny
            && let Some(rule) = self.rules.iter().find(|rule| self.is_nested_deny(rule))
        {
            let reason = "cannot deny a path inside a writable directory";
            return Err(self.build_unenforceable_error(&rule.source, reason));
        }
        if !capabilities.deny_globs
            && let Some(pattern) = self.deny_patterns.first()
        {
            return Err(self.build_unenforceable_error(&pattern.source, "cannot deny a glob"));
        }
        if !capabilities.host_allowlist && matches!(self.network.access, NetworkAccess::Only(_)) {
            return Err(self.build_unenforceable_error("--net-allow", "cannot filter by host"));
        }
        if !capabilities.private_loopback
            && !self.network.access.lists_loopback(None)
            && let Some(port) = self.network.published_ports.first()
        {
            let reason = "gives a box no loopback of its own";
            return Err(self.build_unenforceable_error(&port.source(), reason).with_hint(
                "add --net-allow localhost, which shares the host's in both directions",
            ));
        }
        if !capabilities.resource_limits
            && let Some(limit) =
                self.limits.iter().find(|limit| !matches!(limit.value, Limit::Time(_)))
        {
            let reason = "cannot limit memory or processes";
            return Err(self.build_unenforceable_error(&limit.source(), reason));
        }
        Ok(())
    }

    fn is_nested_deny(&self, rule: &Rule) -> bool {
        let is_writable_ancestor =
            |other: &Rule| other.access == Access::ReadWrite && rule.path.starts_with(&other.path);
        rule.access == Access::Denied && self.rules.iter().any(is_writable_ancestor)
    }

    fn build_unenforceable_error(&self, source: &str, reason: &str) -> Error {
        let message = format!("cannot use {source}: the {} runtime {reason}", self.runtime);
        Error::new(ErrorKind::Unenforceable, message)
    }
}
