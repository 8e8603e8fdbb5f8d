//! The options that share a field of [`Policy`](crate::Policy), or that only a config file has.

use belljar_common::escape::escape_for_display;
use belljar_common::{Error, ErrorKind, Result};
use belljar_proxy::HostRule;

use super::definitions::{EffectivePolicy, PolicyOption};
use super::field::{Arity, InProject, OptionInfo, PATH, ParseResult, SWITCH, require_utf8};
use super::terminal::Terminal;
use crate::network::{Network, NetworkAccess};
use crate::source::{SettingSource, Sourced};

/// Within one table of a config file, the keys apply in this order.
pub(super) const COMPOSITE_OPTIONS: &[PolicyOption] = &[
    NET_BLOCK,
    NET_ALLOW,
    define_config_key("--login-files", Arity::List, |merged, source, text| {
        merged.login_files.push(Sourced::new(source, PATH.parse_config_value(text)?));
        Ok(())
    }),
    define_config_key("--no-checkpoint", Arity::Switch, |merged, _, text| {
        merged.no_checkpoint = SWITCH.parse_config_value(text)?;
        Ok(())
    }),
    define_config_key("--show", Arity::Switch, |merged, _, text| {
        merge_terminal(merged, Terminal::Console, text)
    }),
    define_config_key("--tty", Arity::Switch, |merged, _, text| {
        merge_terminal(merged, Terminal::Window, text)
    }),
    define_config_key("--no-pty", Arity::Switch, |merged, _, text| {
        merge_terminal(merged, Terminal::Pipes, text)
    }),
];

const NET_BLOCK: PolicyOption = PolicyOption {
    info: OptionInfo {
        flag: "--net-block",
        arity: Arity::Switch,
        value_name: "",
        help: Some("Give the command no network, not even the host's loopback"),
        in_project: InProject::Custom,
    },
    set_flag: |policy, _| {
        // A list of hosts takes precedence.
        if policy.network == Network::Open {
            policy.network = Network::Blocked;
        }
        Ok(())
    },
    is_set: |policy| policy.network == Network::Blocked,
    merge_policy: |merged, policy| {
        if policy.network == Network::Blocked {
            merged.network = NetworkAccess::Blocked("--net-block".into());
        }
        Ok(())
    },
    merge_config: |merged, source, text| {
        let is_blocked = SWITCH.parse_config_value(text)?;
        merged.network =
            if is_blocked { NetworkAccess::Blocked(source) } else { NetworkAccess::Open };
        Ok(())
    },
    restrict: |_, _| {},
};

const NET_ALLOW: PolicyOption = PolicyOption {
    info: OptionInfo {
        flag: "--net-allow",
        arity: Arity::List,
        value_name: "HOST[:PORT]",
        help: Some(
            "Allow only this host: example.com, *.example.com, localhost:5432, or a set such as npm",
        ),
        in_project: InProject::Custom,
    },
    set_flag: |policy, argument| {
        let host = require_utf8(argument)?.to_owned();
        match &mut policy.network {
            Network::Only(hosts) => hosts.push(host),
            network => *network = Network::Only(vec![host]),
        }
        Ok(())
    },
    is_set: |policy| matches!(policy.network, Network::Only(_)),
    merge_policy: |merged, policy| {
        if let Network::Only(hosts) = &policy.network {
            merged.network.allow_hosts(Sourced::new("--net-allow", parse_host_flags(hosts)?));
        }
        Ok(())
    },
    merge_config: |merged, source, text| {
        merged.network.allow_hosts(Sourced::new(source, HostRule::parse(text)?));
        Ok(())
    },
    restrict: |_, _| {},
};

/// Defines a key of the user's config that is not read from a [`Policy`](crate::Policy).
const fn define_config_key(
    flag: &'static str,
    arity: Arity,
    merge_config: fn(&mut EffectivePolicy, SettingSource, &str) -> ParseResult<()>,
) -> PolicyOption {
    let in_project = InProject::Forbidden;
    PolicyOption {
        info: OptionInfo { flag, arity, value_name: "", help: None, in_project },
        set_flag: |_, _| Err("it can only be set in a config file"),
        is_set: |_| false,
        merge_policy: |_, _| Ok(()),
        merge_config,
        restrict: |_, _| {},
    }
}

fn merge_terminal(merged: &mut EffectivePolicy, terminal: Terminal, text: &str) -> ParseResult<()> {
    if SWITCH.parse_config_value(text)? {
        merged.terminal = terminal;
    } else if merged.terminal == terminal {
        merged.terminal = Terminal::Inherited;
    }
    Ok(())
}

fn parse_host_flags(hosts: &[String]) -> Result<Vec<HostRule>> {
    let mut rules = Vec::new();
    for host in hosts {
        let host_rules = HostRule::parse(host).map_err(|reason| {
            let message = format!("cannot use --net-allow {}: {reason}", escape_for_display(host));
            let sets = HostRule::preset_names().collect::<Vec<_>>().join(", ");
            Error::new(ErrorKind::InvalidInput, message)
                .with_hint(format!("give HOST, HOST:PORT, *.HOST, or one of the sets {sets}"))
        })?;
        rules.extend(host_rules);
    }
    Ok(rules)
}
