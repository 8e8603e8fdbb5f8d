//! The files, environment variables and addresses that a command can access.

use std::fs;

use belljar_agent::Token;
use serde_json::Value;

use super::fixture::{TestEnvironment, assert_contains, is_live};
use crate::conformance_suite::listener::LoopbackListener;
use crate::conformance_suite::probe_session::ProbeSession;

crate::tests![
    only_project_writes_reach_host,
    long_paths_with_special_characters_work,
    flags_select_which_writes_reach_host,
    protected_paths_cannot_be_modified,
    ancestor_of_protected_path_cannot_be_renamed,
    credential_stores_are_hidden_unless_exposed,
    credential_variables_are_withheld_unless_passed,
    explain_lists_additions_of_runtime,
    network_can_be_blocked,
    concurrent_runs_share_overlay_under_separate_rules,
    doctor_checks_where_writes_go,
];

fn only_project_writes_reach_host() {
    let environment = TestEnvironment::new();
    let outside_paths = [r"..\in-home", r"..\app-old\file", r"..\..\above-home"];
    environment.write_file(r"..\app-old\readable", "host");
    environment.write_file(r"..\deleted", "host");

    let mut session = environment.start_session(&[]);
    assert!(session.write_file("in-project", "box"));
    for path in outside_paths {
        assert!(session.write_file(path, "box"), "{path}");
    }
    assert!(session.delete_file(r"..\deleted"));
    assert_eq!(session.read_file(r"..\deleted"), None);
    assert_eq!(session.read_file(r"..\app-old\readable").unwrap(), "host");
    let state_file = r"..\AppData\Local\belljar\format";
    assert!(environment.read_file(state_file).is_some());
    assert_eq!(session.read_file(state_file), None);
    drop(session);

    assert_eq!(environment.read_file("in-project").unwrap(), "box");
    assert_eq!(environment.read_file(r"..\deleted").unwrap(), "host");
    for path in outside_paths {
        assert_eq!(environment.read_file(path), None, "{path}");
    }

    let read_in_new_run =
        |flags: &[&str]| environment.start_session(flags).read_file(r"..\in-home");
    assert_eq!(read_in_new_run(&["-C", r"..\APP"]).unwrap(), "box");
    assert_eq!(read_in_new_run(&["-C", r"..\app-old"]), None);
    environment.run_expecting_success(&["/RESET"]);
    assert_eq!(read_in_new_run(&[]), None);
}

fn long_paths_with_special_characters_work() {
    let project_name = format!("a,b & 5% é日 {}", "x".repeat(100));
    let environment = TestEnvironment::with_names("Zoë 日本", &project_name);
    environment.write_file("s,t %a%", "secret");
    let mut session = environment.start_session(&["/deny:s,t %a%"]);
    assert!(session.write_file("in-project", "box"));
    assert!(session.write_file(r"..\in-home", "box"));
    assert_eq!(session.read_file("s,t %a%"), None);
    assert_eq!(environment.read_file("in-project").unwrap(), "box");
    assert_eq!(environment.read_file(r"..\in-home"), None);

    environment.write_file(r"..\%USER%\file", "");
    environment.run_expecting_rejection(&["-C", r"..\%USER%", "ver"], "% signs");
}

fn flags_select_which_writes_reach_host() {
    let environment = TestEnvironment::new();
    let paths = [r"src\file", r"src2\file", r"..\cache\file"];
    for path in paths {
        environment.write_file(path, "host");
    }
    for (flags, expected_on_host) in [
        (&["/readonly"][..], [false, false, false]),
        (&["/allow:SRC", "--share", r"..\cache"], [true, false, true]),
    ] {
        let contents = flags[0];
        let mut session = environment.start_session(flags);
        for path in paths {
            assert!(session.write_file(path, contents), "{path}");
            assert_eq!(session.read_file(path).unwrap(), contents);
        }
        let is_on_host = paths.map(|path| environment.read_file(path).unwrap() == contents);
        assert_eq!(is_on_host, expected_on_host, "{flags:?}");
    }

    environment.run_expecting_rejection(&[r"/allow:..\cache", "ver"], "--share");
    environment.write_file(r"nested\file", "");
    let share_parent = ["-C", "nested", "--readonly", "--share", "..", "ver"];
    environment.run_expecting_rejection(&share_parent, "Sandboxie cannot give");
}

fn protected_paths_cannot_be_modified() {
    let environment = TestEnvironment::new();
    for path in [".env", ".env.example", r"keys\key", r".git\HEAD", r".git\hooks\pre-push"] {
        environment.write_file(path, "host");
    }
    let mut session =
        environment.start_session(&["/deny:.ENV", "--deny", "keys", "--deny", "later"]);
    environment.write_file("later", "host");
    for path in [".env", r"keys\key", "later"] {
        assert_eq!(session.read_file(path), None, "{path}");
        assert!(!session.write_file(path, "box"), "{path}");
        assert!(!session.delete_file(path), "{path}");
        assert_eq!(environment.read_file(path).unwrap(), "host");
    }
    assert_eq!(session.read_file(".env.example").unwrap(), "host");

    assert!(!session.write_file(r".git\hooks\pre-push", "box"));
    assert!(session.write_file(r".git\HEAD", "box"));
    assert_eq!(session.read_file(r".git\hooks\pre-push").unwrap(), "host");
}

fn ancestor_of_protected_path_cannot_be_renamed() {
    let environment = TestEnvironment::new();
    for path in [r"a\b\.env", r"keys\a.pem", r"plain\file", r".git\HEAD", r".git\hooks\pre-push"] {
        environment.write_file(path, "host");
    }
    let mut session = environment.start_session(&["--deny", r"a\b\.env", "--deny", r"keys\*.pem"]);
    for directory in [r"a\b", "a", "keys", ".git"] {
        assert!(!session.rename_path(directory, "moved"), "{directory}");
    }
    assert!(session.rename_path("plain", "moved"));
    assert!(session.rename_path(r"moved\file", r"a\b\file"));
    drop(session);
    assert!(environment.start_session(&[]).rename_path("a", "unprotected"));
}

fn credential_stores_are_hidden_unless_exposed() {
    const SSH_KEY: &str = r"..\.ssh\id_a";
    const OTHER_SSH_KEY: &str = r"..\.ssh\id_b";
    const KNOWN_HOSTS: &str = r"..\.ssh\known_hosts";
    const AWS_CREDENTIALS: &str = r"..\.aws\credentials";
    const GITHUB_HOSTS: &str = r"..\AppData\Roaming\GitHub CLI\hosts.yml";
    const KUBE_CONFIG: &str = r"..\.kube\config";
    const NPMRC: &str = r"..\.npmrc";
    let environment = TestEnvironment::new();
    for path in [SSH_KEY, OTHER_SSH_KEY, AWS_CREDENTIALS, GITHUB_HOSTS] {
        environment.write_file(path, "made-up");
    }
    environment.write_file(KNOWN_HOSTS, "hosts");
    environment.write_file(NPMRC, "fund=false\n//r.test/:_authToken=made-up\n");
    environment.write_file(r"..\.gitconfig", "[user]");

    let mut session = environment.start_session(&[]);
    environment.write_file(KUBE_CONFIG, "made-up");
    for path in [SSH_KEY, AWS_CREDENTIALS, GITHUB_HOSTS, KUBE_CONFIG] {
        assert_eq!(session.read_file(path), None, "{path}");
    }
    assert_eq!(session.read_file(KNOWN_HOSTS).unwrap(), "hosts");
    assert_eq!(session.read_file(NPMRC).unwrap(), "fund=false");
    assert_eq!(session.read_file(r"..\.gitconfig").unwrap(), "[user]");
    assert!(session.write_file(AWS_CREDENTIALS, "box"));
    assert!(session.write_file(NPMRC, "box"));
    drop(session);

    assert!(!environment.run_expecting_success(&["changes"]).contains(".npmrc"));
    environment.run_expecting_success(&["apply", "--all"]);
    for path in [AWS_CREDENTIALS, NPMRC] {
        assert_contains(&environment.read_file(path).unwrap(), "made-up");
    }

    let flags = ["--expose", SSH_KEY, "--expose", "~/.aws", "--expose", "~/.npmrc"];
    let mut session = environment.start_session(&flags);
    for path in [SSH_KEY, AWS_CREDENTIALS, NPMRC] {
        assert_contains(&session.read_file(path).unwrap(), "made-up");
    }
    for path in [OTHER_SSH_KEY, GITHUB_HOSTS] {
        assert_eq!(session.read_file(path).unwrap_or_default(), "", "{path}");
    }
    assert_eq!(session.read_file(KNOWN_HOSTS).unwrap(), "hosts");
}

fn credential_variables_are_withheld_unless_passed() {
    let environment = TestEnvironment::new();
    let flags = ["--env", "npm_token", "--env", "colour=red"];
    let mut command = environment.probe_command(&flags, &["serve"]);
    command
        .env("GH_TOKEN", "made-up")
        .env("NPM_TOKEN", "passed")
        .env("COLOUR", "blue")
        .env("A", "b");
    let mut session = ProbeSession::start(command);
    for (name, value) in
        [("NPM_TOKEN", "passed"), ("COLOUR", "red"), ("A", "b"), ("GCM_NAMESPACE", "belljar")]
    {
        assert_eq!(session.get_variable(name).unwrap(), value);
    }
    for name in ["GH_TOKEN", Token::ENVIRONMENT_VARIABLE] {
        assert_eq!(session.get_variable(name), None, "{name}");
    }

    let mut session_with_logins = environment.start_session(&["--env", "GCM_NAMESPACE=git"]);
    assert_eq!(session_with_logins.get_variable("GCM_NAMESPACE").unwrap(), "git");
}

fn explain_lists_additions_of_runtime() {
    let environment = TestEnvironment::new();
    let plan = environment.run_expecting_success(&["--explain", "--net-allow", "a.test", "ver"]);
    assert_contains(&plan, "GCM_NAMESPACE");
    assert_contains(&plan, "NODE_USE_ENV_PROXY");
    assert_contains(&plan, "belljar.exe  (belljar itself)");
    assert!(!environment.boxes_directory().exists());
}

fn network_can_be_blocked() {
    let environment = TestEnvironment::new();
    let listener = LoopbackListener::bind();
    assert!(!environment.start_session(&["/net-block"]).can_connect(&listener.address()));
    assert!(environment.start_session(&[]).can_connect(&listener.address()));
}

fn concurrent_runs_share_overlay_under_separate_rules() {
    let environment = TestEnvironment::new();
    environment.write_file(".env", "host");
    let mut strict_session = environment.start_session(&["--readonly", "--deny", ".env"]);
    let mut default_session = environment.start_session(&[]);
    let mut second_default_session = environment.start_session(&[]);
    assert_eq!(strict_session.read_file(".env"), None);
    assert_eq!(default_session.read_file(".env").unwrap(), "host");

    assert!(strict_session.write_file("strict", "box"));
    assert!(default_session.write_file("default", "box"));
    assert_eq!(environment.read_file("strict"), None);
    assert_eq!(environment.read_file("default").unwrap(), "box");

    assert!(default_session.write_file(r"..\shared", "box"));
    environment.run_expecting_rejection(&["reset"], "a command is running");
    drop(default_session);
    assert_eq!(strict_session.read_file(r"..\shared").unwrap(), "box");
    drop(strict_session);
    assert_eq!(second_default_session.read_file(".env").unwrap(), "host");
}

/// The fake isolates nothing, which `doctor` has to detect.
fn doctor_checks_where_writes_go() {
    let environment = TestEnvironment::new();
    let output = environment.command(&["doctor", "--json"]).output().unwrap();
    let checks: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
    let find_check = |name: &str| checks.iter().find(|check| check["name"] == name).unwrap();
    for name in ["Sandboxie", "state folder", "terminals"] {
        assert_eq!(find_check(name)["verdict"], "ok", "{name}");
    }
    let expected_detail = if is_live() { "changed only its project" } else { "were not isolated" };
    assert_contains(find_check("overlay")["detail"].as_str().unwrap(), expected_detail);
    assert_eq!(output.status.success(), is_live());
    assert_eq!(fs::read_dir(environment.boxes_directory()).unwrap().count(), 0);
}
