//! Config files, globs, login files, limits and host allowlists.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::fixture::{TestEnvironment, assert_failure, is_live, wait_until};
use crate::conformance_suite::listener::LoopbackListener;
use crate::fake_sandboxie::GLOBAL_SECTION;

crate::tests![
    config_applies_without_being_writable,
    glob_denies_matches_created_during_run,
    login_file_synchronizes_in_both_directions,
    timeout_terminates_descendants,
    resource_limits_apply_to_descendants,
    only_proxy_and_allowed_ports_are_reachable,
];

fn config_applies_without_being_writable() {
    let environment = TestEnvironment::new();
    let probe_path = std::env::current_exe().unwrap();
    let probe_name = probe_path.file_stem().unwrap().to_str().unwrap().to_uppercase();
    environment.write_file(
        r"..\AppData\Roaming\belljar\config.toml",
        &format!("\u{feff}[project.'~\\APP'.command.{probe_name}]\r\nenv = ['COLOUR=red']\r\n"),
    );
    environment.write_file(".belljar.toml", "deny = ['.env']");
    environment.write_file(".env", "made-up");

    let mut session = environment.start_session(&[]);
    assert_eq!(session.get_variable("COLOUR").unwrap(), "red");
    assert_eq!(session.read_file(".env"), None);
    assert!(!session.write_file(".belljar.toml", ""));
    assert!(!session.delete_file(".belljar.toml"));
    assert!(session.write_file("other.toml", ""));
}

fn glob_denies_matches_created_during_run() {
    let environment = TestEnvironment::new();
    let flags = ["--deny", "**/.envrc", "--deny", r"keys\*.{key,pem}"];
    let mut session = environment.start_session(&flags);
    for (path, is_denied) in [
        (".envrc", true),
        (r"a\b\.ENVRC", true),
        (r"keys\a.pem", true),
        (r"a\not.envrc", false),
        (r"keys\a.pem.txt", false),
        ("a.pem", false),
    ] {
        environment.write_file(path, "made-up");
        assert_eq!(session.read_file(path).is_none(), is_denied, "{path}");
    }
    environment.run_expecting_rejection(&["--deny", "*.[ab]", "ver"], "Sandboxie cannot match");
}

fn login_file_synchronizes_in_both_directions() {
    const PATH: &str = r"..\.codex\auth.json";
    let environment = TestEnvironment::new();
    environment.write_file(PATH, r#"{"refresh":1}"#);
    let mut session = environment.start_session(&[]);

    let box_login = r#"{"refresh":22}"#;
    assert!(session.write_file(PATH, box_login));
    wait_until("the host has the box's login", || {
        environment.read_file(PATH).as_deref() == Some(box_login)
    });
    let host_login = r#"{"refresh":3}"#;
    environment.write_file(PATH, host_login);
    wait_until("the box has the host's login", || {
        session.read_file(PATH).as_deref() == Some(host_login)
    });

    // A file that has lost a key stays in the box.
    assert!(session.write_file(PATH, r#"{"other":1}"#));
    drop(session);
    assert_eq!(environment.read_file(PATH).unwrap(), host_login);
}

fn timeout_terminates_descendants() {
    let environment = TestEnvironment::new();
    let listener = LoopbackListener::bind();
    let probe_arguments = ["in-child", "echo-connection", &listener.address()];
    let mut belljar =
        environment.probe_command(&["--timeout", "5s"], &probe_arguments).spawn().unwrap();
    listener.accept_echo_process(&mut belljar).assert_exits();
    assert_eq!(belljar.wait().unwrap().code(), Some(124));
    environment.run_expecting_success(&["--timeout", "1h", "ver"]);
}

fn resource_limits_apply_to_descendants() {
    let environment = TestEnvironment::new();
    let can_child_allocate = |flags: &[&str]| {
        environment.probe_command(flags, &["in-child", "allocate"]).status().unwrap().success()
    };
    assert!(can_child_allocate(&["--memory", "1G", "--pids", "2"]));
    // Wine accepts the limits of a job object, but does not enforce them.
    if is_live() {
        assert!(!can_child_allocate(&["--memory", "100M"]));
        assert!(!can_child_allocate(&["--pids", "1"]));
    }
}

/// With the installed Sandboxie, the machine's owner has to have enabled the kernel firewall.
fn only_proxy_and_allowed_ports_are_reachable() {
    let environment = TestEnvironment::new();
    let allowed_listener = LoopbackListener::bind();
    let other_listener = LoopbackListener::bind();
    let flags = ["--net-allow", &allowed_listener.address()];
    if !is_live() {
        assert_failure(
            &mut environment.probe_command(&flags, &["serve"]),
            125,
            "NetworkEnableWFP=y",
        );
        environment.fake_sandboxie().add_setting(GLOBAL_SECTION, "NetworkEnableWFP", "y");
    }
    environment.run_expecting_rejection(&["--net-block", "--publish", "80", "ver"], "no loopback");
    environment.run_expecting_success(&["--net-allow", "localhost", "--publish", "80", "ver"]);

    let mut session = environment.start_session(&flags);
    let proxy_address = session.get_variable("HTTPS_PROXY").unwrap().replace("http://", "");
    assert!(session.can_connect(&proxy_address));
    assert!(session.can_connect(&allowed_listener.address()));
    assert!(!session.can_connect(&other_listener.address()));

    for (listener, expected) in
        [(allowed_listener, b"HTTP/1.1 200"), (other_listener, b"HTTP/1.1 403")]
    {
        let mut stream = TcpStream::connect(&proxy_address).unwrap();
        write!(stream, "CONNECT {} HTTP/1.1\r\n\r\n", listener.address()).unwrap();
        let mut status_line = [0; 12];
        stream.read_exact(&mut status_line).unwrap();
        assert_eq!(&status_line, expected);
    }
}
