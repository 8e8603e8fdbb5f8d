//! The proxy of a run with `--net-allow`, which runs on threads of the supervisor.

use belljar_common::{Context, Error, ErrorKind, Result};
use belljar_policy::{CommandEnvironment, NetworkPlan};
use belljar_proxy::{Proxy, build_proxy_variables};

use super::installation::Installation;
use super::sections::GLOBAL_SECTION;

/// Without this global setting, Sandboxie's network rules are only hooks in each program, and apply
/// only to outbound connections.
const KERNEL_FIREWALL_KEY: &str = "NetworkEnableWFP";

/// Starts the proxy if `network` has an allow list. Fails if Sandboxie cannot enforce that list.
pub fn start_proxy(network: &NetworkPlan, installation: &Installation) -> Result<Option<Proxy>> {
    let Some(allow_list) = network.access.allow_list() else { return Ok(None) };
    let value = installation.run_sbie_ini(&["query", GLOBAL_SECTION, KERNEL_FIREWALL_KEY])?;
    if !value.trim_ascii().eq_ignore_ascii_case(b"y") {
        let message = "cannot enforce --net-allow: Sandboxie's kernel firewall is disabled";
        return Err(Error::new(ErrorKind::Unenforceable, message).with_hint(format!(
            "add {KERNEL_FIREWALL_KEY}=y to [{GLOBAL_SECTION}] in Sandboxie.ini, and restart Windows"
        )));
    }
    let proxy = Proxy::start(allow_list).context("start the box's proxy")?;
    tracing::debug!(address = %proxy.address(), "started the proxy");
    Ok(Some(proxy))
}

/// Sets the proxy variables, except for those that `--env` named.
///
/// They contain the proxy's port, which is not known when the plan is built.
pub fn set_proxy_variables(environment: &mut CommandEnvironment, proxy: &Proxy) {
    for (name, value) in build_proxy_variables(proxy.address()) {
        environment.inject(name, value, "--net-allow");
    }
}
