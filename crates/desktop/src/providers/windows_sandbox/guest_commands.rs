//! The command lines that configure a guest.
//!
//! Each runs a system program, contains no user input, and reports its result only by exit code.

use std::net::IpAddr;

/// The guest's directory for belljar.exe and for copies of applications.
pub const GUEST_ROOT: &str = r"C:\belljar";
/// The exit code of [`kill_process_tree`] if the process does not exist.
pub const EXIT_PROCESS_NOT_FOUND: u32 = 128;

const SYSTEM_DIRECTORY: &str = r"C:\Windows\System32";
const APP_CONTROL_KEY: &str = r"HKLM\SYSTEM\CurrentControlSet\Control\CI\Policy";
const APP_CONTROL_VALUE: &str = "VerifiedAndReputablePolicyState";

/// Exits with 0, which shows that the account can run commands.
pub fn exit_successfully() -> String {
    format!(r"{SYSTEM_DIRECTORY}\cmd.exe /d /c exit 0")
}

/// Exits with 0 if Smart App Control is enforced.
pub fn query_app_control() -> String {
    format!(
        r"{SYSTEM_DIRECTORY}\cmd.exe /d /c reg query {APP_CONTROL_KEY} /v {APP_CONTROL_VALUE} | findstr 0x1"
    )
}

/// Disables Smart App Control until the guest stops. Without `--json`, CiTool waits for a key.
pub fn disable_app_control() -> [String; 2] {
    [
        format!(
            r"{SYSTEM_DIRECTORY}\reg.exe add {APP_CONTROL_KEY} /v {APP_CONTROL_VALUE} /t REG_DWORD /d 0 /f"
        ),
        format!(r"{SYSTEM_DIRECTORY}\CiTool.exe --refresh --json"),
    ]
}

/// Deletes the agent's firewall rules, because a block rule overrides an allow rule.
///
/// The command fails if there is no such rule.
pub fn delete_firewall_rules() -> String {
    format!(
        r"{SYSTEM_DIRECTORY}\netsh.exe advfirewall firewall delete rule name=all program={GUEST_ROOT}\belljar.exe"
    )
}

/// Allows connections to the agent's `port`, only from `host_ip` if that is known.
pub fn add_firewall_rule(port: u16, host_ip: Option<IpAddr>) -> String {
    let remote_filter = host_ip.map_or_default(|host_ip| format!(" remoteip={host_ip}"));
    format!(
        r"{SYSTEM_DIRECTORY}\netsh.exe advfirewall firewall add rule name=belljar dir=in action=allow protocol=TCP localport={port}{remote_filter} program={GUEST_ROOT}\belljar.exe profile=any enable=yes"
    )
}

/// Terminates the process `pid` and its descendants.
pub fn kill_process_tree(pid: u32) -> String {
    format!(r"{SYSTEM_DIRECTORY}\taskkill.exe /PID {pid} /T /F")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn firewall_rule_is_restricted_to_a_known_host_address() {
        let restricted = add_firewall_rule(50_000, Some([172, 26, 0, 1].into()));
        let expected = r"localport=50000 remoteip=172.26.0.1 program=C:\belljar\belljar.exe";
        assert!(restricted.contains(expected), "{restricted}");
        assert_eq!(add_firewall_rule(50_000, None), restricted.replace(" remoteip=172.26.0.1", ""));
    }
}
