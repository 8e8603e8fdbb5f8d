//! Generates a box's section of Sandboxie.ini.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::path::Path;

use belljar_common::escape::escape_for_display;
use belljar_common::{Error, ErrorKind, Result};
use belljar_policy::{Access, DenyPattern, Rule};
use belljar_proxy::AllowList;

use super::patterns::{self, ALL_PROGRAMS_PREFIX, PathKey, SettingLine};
use crate::state::compute_digest;

/// The setting that holds a digest of all the others.
const FINGERPRINT_KEY: &str = "BelljarFingerprint";
const ENABLED_KEY: &str = "Enabled";
const FIREWALL_KEY: &str = "NetworkAccess";
/// SbieIni.exe cannot print a longer value, so such a value could not be verified.
const MAX_VALUE_UTF16_UNITS: usize = 500;

/// The settings that must not depend on Sandboxie's defaults or the user's global settings.
const FIXED_SETTINGS: &[(&str, &str)] = &[
    // Sandboxie's user interface adds compatibility templates to a box with a lower level.
    ("ConfigLevel", "99"),
    ("Template", "BlockPorts"),
    ("BlockNetworkFiles", "y"),
    // Either would let a program store and delete entries in the host's Credential Manager.
    ("OpenCredentials", "n"),
    ("OpenProtectedStorage", "n"),
    // Without this, the guest agent's job objects report success but have no effect.
    ("AllowBoxedJobs", "y"),
    // Under some terminals a program would otherwise be restarted, or be denied its console.
    ("NoRestartOnPCA", "y"),
    ("DropConHostIntegrity", "y"),
    // A file of any size can be modified. Sandboxie treats 2^31 and above as unlimited.
    ("CopyLimitKb", "2147483648"),
    // The overlay persists, with each file under `drive\LETTER` and each deletion marked in place.
    ("AutoDelete", "n"),
    ("SeparateUserFolders", "n"),
    ("UseVolumeSerialNumbers", "n"),
    ("UseFileDeleteV2", "n"),
];

/// The global settings that can disable the isolation of every box, depending on their value.
pub const ISOLATION_OVERRIDE_KEYS: &[&str] = &[
    "OpenFilePath",
    "OpenPipePath",
    "OpenKeyPath",
    "OpenConfPath",
    "OpenIpcPath",
    "BreakoutProcess",
    "BreakoutFolder",
    "NoSecurityIsolation",
    "NoSecurityFiltering",
    "DisableFileFilter",
    "DisableKeyFilter",
];

/// Everything that a box's settings are generated from.
pub struct SettingsInput<'a> {
    /// The directory that writes are redirected to.
    pub overlay_root: &'a Path,
    /// belljar's executable, which runs in the box as the guest agent.
    pub agent_program: &'a Path,
    /// The plan's rules.
    pub rules: &'a [Rule],
    /// The plan's denied globs.
    pub deny_patterns: &'a [DenyPattern],
    /// What the command can connect to.
    pub network: NetworkMode<'a>,
}

/// What a command can connect to.
#[derive(Clone, Copy)]
pub enum NetworkMode<'a> {
    /// Everything that the host can.
    Open,
    /// Nothing.
    Blocked,
    /// The proxy, and the loopback addresses in the allow list.
    Proxied {
        /// The proxy's port on 127.0.0.1.
        proxy_port: u16,
        /// The hosts that the command may connect to.
        allow_list: &'a AllowList,
    },
}

/// The settings of one section, each with its values in order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BoxSettings(BTreeMap<&'static str, Vec<String>>);

impl BoxSettings {
    /// Fails with [`ErrorKind::Unenforceable`] if Sandboxie cannot enforce every rule.
    pub fn new(input: &SettingsInput<'_>) -> Result<Self> {
        let mut lines: Vec<SettingLine> =
            FIXED_SETTINGS.iter().map(|&(key, value)| (key, value.to_owned())).collect();
        lines.push(("FileRootPath", patterns::format_literal_path(input.overlay_root)?));
        // Sections that share an overlay can run concurrently only if they mount its registry hive
        // at the same key.
        let hive_name = format_section_name(input.overlay_root, 0);
        lines.push(("KeyRootPath", format!(r"\REGISTRY\USER\Sandbox_{hive_name}")));

        check_agent_is_readable(input.agent_program, input.rules)?;
        lines.extend(patterns::translate_rules(input.rules)?);
        for deny_pattern in input.deny_patterns {
            lines.extend(patterns::translate_glob(deny_pattern)?);
        }
        lines.extend(translate_network(input.network, input.agent_program)?);
        for (_, value) in &lines {
            check_value_length(value)?;
        }

        let text: String = lines.iter().map(|(key, value)| format!("{key}={value}\n")).collect();
        lines.push((FINGERPRINT_KEY, compute_digest(text.as_bytes())));
        lines.push((ENABLED_KEY, "y".to_owned()));
        let mut settings = BTreeMap::<_, Vec<_>>::new();
        for (key, value) in lines {
            settings.entry(key).or_default().push(value);
        }
        Ok(Self(settings))
    }

    /// Returns the digest of the settings, which is itself stored as a setting.
    pub fn fingerprint(&self) -> &str {
        &self.0[FINGERPRINT_KEY][0]
    }

    /// Returns each key with its values, in the order for writing.
    ///
    /// `Enabled` is last, so that a partly written section runs no program.
    pub fn list_entries(&self) -> Vec<(&'static str, &[String])> {
        let mut entries: Vec<_> =
            self.0.iter().map(|(key, values)| (*key, values.as_slice())).collect();
        entries.sort_by_key(|(key, _)| *key == ENABLED_KEY);
        entries
    }
}

/// Returns the name of the section `index` among those that use `overlay_root`.
///
/// The name has at most 32 characters, which every version of Sandboxie accepts.
pub fn format_section_name(overlay_root: &Path, index: usize) -> String {
    let digest = compute_digest(PathKey::new(overlay_root).as_bytes());
    format!("belljar_{digest:.20}_{index}")
}

/// Returns the rule that makes the box run the host's `agent_program`, even if an earlier run has
/// written another file to that path in the overlay.
pub fn build_agent_rule(agent_program: &Path) -> Rule {
    Rule::new(agent_program, Access::ReadOnly, "belljar itself")
}

/// Returns whether this `value` of one of [`ISOLATION_OVERRIDE_KEYS`] disables isolation.
pub fn disables_isolation(key: &str, value: &str) -> bool {
    let value = value.to_ascii_lowercase();
    let pattern = value.split_once(',').map_or(value.as_str(), |(_program, pattern)| pattern);
    match key {
        "OpenFilePath" | "OpenPipePath" => !pattern.starts_with(r"\device\namedpipe\"),
        "OpenIpcPath" => pattern == "*",
        _ if key.starts_with("Open") || key.starts_with("Breakout") => true,
        _ => !pattern.starts_with('n'),
    }
}

fn check_agent_is_readable(agent_program: &Path, rules: &[Rule]) -> Result<()> {
    let agent_key = PathKey::new(agent_program);
    for (path_key, rule) in patterns::list_effective_rules(rules) {
        let is_unreadable = matches!(rule.access, Access::Denied | Access::Hidden(_));
        if is_unreadable && path_key.contains(&agent_key) {
            let message = format!(
                "belljar must run in the box, where {} is not readable ({})",
                escape_for_display(&rule.path),
                rule.source
            );
            let hint = format!("move {} to another directory", escape_for_display(agent_program));
            return Err(Error::new(ErrorKind::Unenforceable, message).with_hint(hint));
        }
    }
    Ok(())
}

fn check_value_length(value: &str) -> Result<()> {
    const TREE_SUFFIX: &str = r"\*";
    if value.encode_utf16().count() <= MAX_VALUE_UTF16_UNITS {
        return Ok(());
    }
    let path = value.trim_start_matches(ALL_PROGRAMS_PREFIX).trim_end_matches(TREE_SUFFIX);
    let max_path_length = MAX_VALUE_UTF16_UNITS - ALL_PROGRAMS_PREFIX.len() - TREE_SUFFIX.len();
    let message =
        format!("cannot create a rule for {}: the path is too long", escape_for_display(path));
    Err(Error::new(ErrorKind::Unenforceable, message)
        .with_hint(format!("use a path of at most {max_path_length} characters")))
}

fn translate_network(network: NetworkMode<'_>, agent_program: &Path) -> Result<Vec<SettingLine>> {
    if matches!(network, NetworkMode::Open) {
        return Ok(Vec::new());
    }
    let agent_name = get_program_name(agent_program)?;
    let mut lines = vec![
        (FIREWALL_KEY, "*,Block".to_owned()),
        (FIREWALL_KEY, format!("{agent_name},Allow;Address=127.0.0.1")),
        // A service outside the box resolves host names.
        ("ClosedIpcPath", r"\RPC Control\DNSResolver".to_owned()),
    ];
    let NetworkMode::Proxied { proxy_port, allow_list } = network else {
        // The driver denies the socket devices to every program except the guest agent. That needs
        // no global setting, unlike Sandboxie's firewall, which by default only hooks Winsock.
        lines.push(("ClosedFilePath", format!("!{agent_name},InternetAccessDevices")));
        return Ok(lines);
    };
    lines.push(build_firewall_exception(Ipv4Addr::LOCALHOST.into(), Some(proxy_port)));
    for rule in &allow_list.0 {
        let Some(port) = rule.loopback_port() else { continue };
        for address in rule.loopback_addresses() {
            lines.push(build_firewall_exception(address, port));
        }
    }
    Ok(lines)
}

/// Allows TCP connections to `address`, on every port if `port` is `None`.
fn build_firewall_exception(address: IpAddr, port: Option<u16>) -> SettingLine {
    let port_condition = port.map_or_default(|port| format!(";Port={port}"));
    (FIREWALL_KEY, format!("*,Allow{port_condition};Address={address};Protocol=TCP"))
}

/// Returns the file name of `program`, unless it has characters that could be syntax in a setting.
fn get_program_name(program: &Path) -> Result<String> {
    // `Path::file_name` would not split at a backslash in the tests on Linux.
    let path = program.to_string_lossy();
    let name = path.rsplit(['\\', '/']).next().unwrap_or_default();
    if name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte)) {
        return Ok(name.to_owned());
    }
    let message = format!(
        "cannot restrict the network when belljar's executable is named {}",
        escape_for_display(name)
    );
    Err(Error::new(ErrorKind::Unenforceable, message).with_hint("rename it to belljar.exe"))
}
