//! The cases. Paths start at the project, so `..` is the home directory.

use std::process::Stdio;

use belljar_common::ErrorKind;
use belljar_policy::{Network, Policy};
use serde_json::Value;

use super::capability::Capability;
use super::fixture::RuntimeFixture;
use super::listener::LoopbackListener;
use super::probe_session::ProbeSession;

pub fn project_writes_reach_host(fixture: &RuntimeFixture<'_>) {
    for path in ["edited", "deleted", "renamed"] {
        fixture.write_host_file(path, "host");
    }
    let mut session = fixture.start_session(&[]);
    assert!(session.write_file("edited", "box"));
    assert!(session.write_file("directory/created", "box"));
    assert!(session.delete_file("deleted"));
    assert!(session.rename_path("renamed", "directory/renamed"));
    drop(session);

    assert_eq!(fixture.read_host_file("edited").unwrap(), "box");
    assert_eq!(fixture.read_host_file("directory/created").unwrap(), "box");
    assert_eq!(fixture.read_host_file("deleted"), None);
    assert_eq!(fixture.read_host_file("directory/renamed").unwrap(), "host");
}

pub fn outside_writes_do_not_reach_host(fixture: &RuntimeFixture<'_>) {
    let is_redirected = Capability::Overlay.is_provided_by(&fixture.capabilities);
    fixture.write_host_file("../edited", "host");
    fixture.write_host_file("../deleted", "host");
    let mut session = fixture.start_session(&[]);
    assert_eq!(session.read_file("../edited").unwrap(), "host");
    assert_eq!(session.write_file("../edited", "box"), is_redirected);
    assert_eq!(session.write_file("../created", "box"), is_redirected);
    assert_eq!(session.delete_file("../deleted"), is_redirected);
    drop(session);

    assert_eq!(fixture.read_host_file("../edited").unwrap(), "host");
    assert_eq!(fixture.read_host_file("../created"), None);
    assert_eq!(fixture.read_host_file("../deleted").unwrap(), "host");
}

/// Returns whether `belljar changes` lists a file named `file_name` in the overlay.
fn is_listed_as_change(fixture: &RuntimeFixture<'_>, file_name: &str) -> bool {
    let changes: Value =
        serde_json::from_str(&fixture.run_belljar(&["changes", "--json"])).unwrap();
    let overlay_changes = changes["box"].as_array().unwrap();
    overlay_changes.iter().any(|change| change["path"].as_str().unwrap().ends_with(file_name))
}

/// Writes `../redirected` in one run, and asserts that it is listed and that a later run reads it.
fn create_redirected_file(fixture: &RuntimeFixture<'_>) {
    assert!(fixture.start_session(&[]).write_file("../redirected", "box"));
    assert_eq!(fixture.start_session(&[]).read_file("../redirected").unwrap(), "box");
    assert_eq!(fixture.read_host_file("../redirected"), None);
    assert!(is_listed_as_change(fixture, "redirected"));
}

pub fn redirected_write_can_be_applied(fixture: &RuntimeFixture<'_>) {
    create_redirected_file(fixture);
    fixture.run_belljar(&["apply", "../redirected"]);
    assert_eq!(fixture.read_host_file("../redirected").unwrap(), "box");
    assert!(!is_listed_as_change(fixture, "redirected"));
}

pub fn redirected_write_can_be_discarded(fixture: &RuntimeFixture<'_>) {
    for reset_arguments in [&["reset", "../redirected"][..], &["reset"]] {
        create_redirected_file(fixture);
        fixture.run_belljar(reset_arguments);
        assert!(!is_listed_as_change(fixture, "redirected"));
        assert_eq!(fixture.start_session(&[]).read_file("../redirected"), None);
        assert_eq!(fixture.read_host_file("../redirected"), None);
    }
}

pub fn readonly_keeps_project_unchanged(fixture: &RuntimeFixture<'_>) {
    fixture.write_host_file("file", "host");
    let mut session = fixture.start_session(&["--readonly"]);
    assert!(session.write_file("file", "box"));
    assert_eq!(session.read_file("file").unwrap(), "box");
    drop(session);
    assert_eq!(fixture.read_host_file("file").unwrap(), "host");
}

pub fn allow_limits_host_writes_to_listed_paths(fixture: &RuntimeFixture<'_>) {
    fixture.write_host_file("src/file", "host");
    fixture.write_host_file("src-old/file", "host");
    let mut session = fixture.start_session(&["--allow", "src"]);
    assert!(session.write_file("src/file", "box"));
    assert!(session.write_file("src-old/file", "box"));
    drop(session);

    assert_eq!(fixture.read_host_file("src/file").unwrap(), "box");
    assert_eq!(fixture.read_host_file("src-old/file").unwrap(), "host");
}

/// Asserts that `--deny DENY_VALUE` blocks every operation on `key.pem`, and none on its sibling.
fn assert_deny_is_enforced(fixture: &RuntimeFixture<'_>, deny_value: &str) {
    fixture.write_host_file("key.pem", "made-up");
    fixture.write_host_file("key.pem.txt", "public");
    let mut session = fixture.start_session(&["--deny", deny_value]);
    assert_eq!(session.read_file("key.pem"), None);
    assert!(!session.write_file("key.pem", "box"));
    assert!(!session.rename_path("key.pem", "renamed"));
    assert!(!session.delete_file("key.pem"));
    assert_eq!(session.read_file("key.pem.txt").unwrap(), "public");
    assert!(session.delete_file("key.pem.txt"));
    drop(session);

    assert_eq!(fixture.start_session(&[]).read_file("key.pem").unwrap(), "made-up");
}

pub fn denied_path_is_inaccessible(fixture: &RuntimeFixture<'_>) {
    assert_deny_is_enforced(fixture, "key.pem");
}

pub fn denied_glob_is_inaccessible(fixture: &RuntimeFixture<'_>) {
    assert_deny_is_enforced(fixture, "*.pem");
}

pub fn project_config_is_read_only(fixture: &RuntimeFixture<'_>) {
    fixture.write_host_file(".belljar.toml", "# host");
    let mut session = fixture.start_session(&[]);
    assert!(!session.write_file(".belljar.toml", "# box"));
    assert!(!session.delete_file(".belljar.toml"));
    assert_eq!(session.read_file(".belljar.toml").unwrap(), "# host");
    assert!(session.write_file("other.toml", "# box"));
}

pub fn exit_code_is_returned(fixture: &RuntimeFixture<'_>) {
    for exit_code in [0, 42] {
        let output =
            fixture.probe_command(&[], &["exit", &exit_code.to_string()]).output().unwrap();
        assert_eq!(output.status.code(), Some(exit_code), "{output:?}");
    }
    let output = fixture.belljar_command(&["no-such-program"]).output().unwrap();
    assert_eq!(output.status.code(), Some(127), "{output:?}");
}

pub fn credential_variable_is_withheld(fixture: &RuntimeFixture<'_>) {
    let mut command = fixture.probe_command(&["--env", "NPM_TOKEN"], &["serve"]);
    command.env("GH_TOKEN", "made-up").env("NPM_TOKEN", "passed").env("COLOUR", "red");
    let mut session = ProbeSession::start(command);
    assert_eq!(session.get_variable("GH_TOKEN"), None);
    assert_eq!(session.get_variable("NPM_TOKEN").unwrap(), "passed");
    assert_eq!(session.get_variable("COLOUR").unwrap(), "red");
}

pub fn timeout_terminates_command(fixture: &RuntimeFixture<'_>) {
    let mut command = fixture.probe_command(&["--timeout", "0.5"], &["serve"]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    // The probe blocks for as long as its input is open.
    let _stdin = child.stdin.take();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(124), "{output:?}");

    let output = fixture.probe_command(&["--timeout", "1h"], &["exit", "3"]).output().unwrap();
    assert_eq!(output.status.code(), Some(3), "{output:?}");
}

pub fn descendants_exit_with_command(fixture: &RuntimeFixture<'_>) {
    let listener = LoopbackListener::bind();
    let mut session = fixture.start_session(&[]);
    session.spawn_echo_process(&listener.address());
    let mut descendant = listener.accept_echo_process(&mut session.belljar);
    assert!(descendant.is_running());

    drop(session);
    descendant.assert_exits();
}

pub fn blocked_network_refuses_connections(fixture: &RuntimeFixture<'_>) {
    let listener = LoopbackListener::bind();
    assert!(!fixture.start_session(&["--net-block"]).can_connect(&listener.address()));
    assert!(fixture.start_session(&[]).can_connect(&listener.address()));
}

pub fn allowlist_permits_only_listed_address(fixture: &RuntimeFixture<'_>) {
    let allowed_listener = LoopbackListener::bind();
    let other_listener = LoopbackListener::bind();
    let mut session = fixture.start_session(&["--net-allow", &allowed_listener.address()]);
    assert!(session.can_connect(&allowed_listener.address()));
    assert!(!session.can_connect(&other_listener.address()));
}

/// Returns a policy for each optional capability, which only a runtime with it can enforce.
fn list_policies_by_capability() -> [(Capability, Policy); 7] {
    let unused_port = LoopbackListener::bind().port();
    let default = Policy::default;
    [
        (Capability::Overlay, Policy { readonly: true, ..default() }),
        (Capability::NestedDeny, Policy { deny: vec![".env".into()], ..default() }),
        (Capability::DenyGlobs, Policy { deny: vec!["*.pem".into()], ..default() }),
        (
            Capability::HostAllowlist,
            Policy { network: Network::Only(vec!["a.test".into()]), ..default() },
        ),
        (
            Capability::PrivateLoopback,
            Policy { network: Network::Blocked, publish: vec![unused_port], ..default() },
        ),
        (Capability::ResourceLimits, Policy { pids: Some(100), ..default() }),
        (Capability::SshAgent, Policy { ssh_agent: true, ..default() }),
    ]
}

pub fn rule_is_refused_only_without_its_capability(fixture: &RuntimeFixture<'_>) {
    let create_file = |path: &str, policy: Policy| {
        fixture.library_probe_command(&["create-file", path]).policy(policy).output()
    };
    create_file("control", Policy::default()).unwrap();
    assert!(fixture.read_host_file("control").is_some());

    for (capability, policy) in list_policies_by_capability() {
        let path = format!("{capability:?}");
        // Accepting these rules also depends on the host: on cgroups, and on a running ssh-agent.
        let depends_on_host =
            matches!(capability, Capability::ResourceLimits | Capability::SshAgent);
        if !capability.is_provided_by(&fixture.capabilities) {
            let error = create_file(&path, policy).unwrap_err();
            assert_eq!(error.kind, ErrorKind::Unenforceable, "{capability:?}: {error}");
            assert_eq!(fixture.read_host_file(&path), None, "{capability:?}");
        } else if !depends_on_host {
            let output = create_file(&path, policy).unwrap();
            assert_eq!(output.outcome.status, 0, "{capability:?}");
        }
    }
}
