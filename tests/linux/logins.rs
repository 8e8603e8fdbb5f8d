//! Synchronization of coding agents' credential files between the box and the host.

use std::time::{Duration, SystemTime};

use crate::support::{TestEnvironment, assert_contains, send_signal, wait_until};

const CLAUDE_FILE: &str = "~/.claude/.credentials.json";
/// A run reports an invalid credential file that was written at most this long before it started.
const REPORTING_MARGIN: Duration = Duration::from_millis(20);

/// Returns a script that writes `token` to the credential file `path`, in place.
fn write_token(path: &str, token: &str) -> String {
    format!(r#"mkdir -p $(dirname {path}); echo '{{"oauth":{{"refresh":"{token}"}}}}' > {path}"#)
}

/// Returns a script that replaces the credential file `path` by a rename.
fn replace_token(path: &str, token: &str) -> String {
    let temporary_path = format!("{path}.new");
    format!("{}; mv {temporary_path} {path}", write_token(&temporary_path, token))
}

/// Returns a script that prints the token in `path`.
fn print_token(path: &str) -> String {
    format!(r#"cut -d '"' -f 6 {path}"#)
}

#[track_caller]
fn read_host_token(environment: &TestEnvironment, path: &str) -> String {
    environment.run_expecting_success(&print_token(path))
}

#[test]
fn rotated_token_reaches_host_and_other_boxes() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success("mkdir ~/other");
    environment.write_file("../.config/belljar/config.toml", "login-files = ['~/.tool/a.json']");
    for path in [
        CLAUDE_FILE,
        "~/.codex/auth.json",
        "~/.gemini/oauth_creds.json",
        "~/.local/share/opencode/auth.json",
        "~/.tool/a.json",
    ] {
        environment.run_expecting_success(&write_token(path, "first"));
        environment.run_in_box("-C ~/other", &write_token(path, "second")).assert_success();
        assert_eq!(read_host_token(&environment, path), "second");

        environment.run_in_box("", &replace_token(path, "third")).assert_success();
        assert_eq!(read_host_token(&environment, path), "third");
        assert_eq!(environment.run_expecting_success(&format!("stat -c %a {path}")), "600");
        let output = environment.run_in_box("-C ~/other", &print_token(path));
        assert_eq!(output.assert_success(), "third");
    }
    let archived_versions = "~/.local/state/belljar/logins/codex-auth.json-*/*";
    assert_eq!(read_host_token(&environment, archived_versions), "first\nsecond");

    let unlisted_path = "~/.tool/b.json";
    environment.run_expecting_success(&write_token(unlisted_path, "host"));
    environment.run_in_box("", &write_token(unlisted_path, "box")).assert_success();
    assert_eq!(read_host_token(&environment, unlisted_path), "host");
}

#[test]
fn temporary_file_of_killed_run_is_removed() {
    let environment = TestEnvironment::new();
    environment.run_in_box("", &write_token(CLAUDE_FILE, "first")).assert_success();
    environment.run_expecting_success("echo partial > ~/.claude/.belljar-draft; belljar true");
    assert_eq!(environment.run_expecting_success("ls -A ~/.claude"), ".credentials.json");
}

#[test]
fn only_unsynchronized_credential_file_is_listed_as_change() {
    let environment = TestEnvironment::new();
    environment.run_in_box("", &write_token(CLAUDE_FILE, "expired")).assert_success();
    environment.run_expecting_success(&write_token(CLAUDE_FILE, "renewed"));
    let report = environment.run_expecting_success("belljar changes --diff; belljar apply --all");
    assert!(!report.contains("credentials"), "{report}");
    assert_eq!(read_host_token(&environment, CLAUDE_FILE), "renewed");

    environment.run_in_box("--readonly", &write_token(CLAUDE_FILE, "boxed")).assert_success();
    assert_contains(&environment.run_expecting_success("belljar changes"), ".credentials.json");
}

#[test]
fn tokens_synchronize_in_both_directions_during_runs() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success("mkdir ~/other");
    environment.run_expecting_success(&write_token(CLAUDE_FILE, "0"));
    let mut sessions = [environment.start_session(""), environment.start_session("-C ~/other")];

    for (iteration, token) in ["a-long-one", "b", "c", "d", "e", "f"].into_iter().enumerate() {
        let build_script = if iteration < 3 { replace_token } else { write_token };
        let script = build_script(CLAUDE_FILE, token);
        // The writer is the first box, then the second box, then the host.
        let output = match sessions.get_mut(iteration % 3) {
            Some(session) => session.run(&script),
            None => environment.run_expecting_success(&script),
        };
        assert_eq!(output, "");
        wait_until(&format!("the host and both boxes have the token {token}"), || {
            read_host_token(&environment, CLAUDE_FILE) == token
                && sessions
                    .iter_mut()
                    .all(|session| session.run(&print_token(CLAUDE_FILE)) == token)
        });
    }
}

#[test]
fn new_credential_file_reaches_host() {
    let environment = TestEnvironment::new();
    environment.write_file("login.sh", write_token("~/codex/auth.json", "new"));
    environment.run_expecting_success("CODEX_HOME=~/codex belljar bash login.sh");
    assert_eq!(read_host_token(&environment, "~/codex/auth.json"), "new");
}

#[test]
fn symlinked_credential_file_stays_a_symlink() {
    let environment = TestEnvironment::new();
    let target_path = "~/dotfiles/login";
    environment.run_expecting_success(&write_token(target_path, "0"));
    environment
        .run_expecting_success(&format!("mkdir ~/.claude; ln -s {target_path} {CLAUDE_FILE}"));

    for (script, token) in
        [(write_token(CLAUDE_FILE, "1"), "1"), (replace_token(CLAUDE_FILE, "2"), "2")]
    {
        environment.run_in_box("", &script).assert_success();
        environment.run_expecting_success(&format!("test -L {CLAUDE_FILE}"));
        assert_eq!(read_host_token(&environment, target_path), token);
    }
}

#[test]
fn corruption_or_deletion_stays_in_box_until_host_renews_token() {
    let environment = TestEnvironment::new();
    for (script, warning) in [
        (format!(r#"echo '{{"oauth":' > {CLAUDE_FILE}"#), "not a JSON object"),
        (format!(r#"echo '{{"oauth":{{}}}}' > {CLAUDE_FILE}"#), "lost the key oauth.refresh"),
        (format!("rm {CLAUDE_FILE}"), ""),
    ] {
        environment.run_expecting_success(&write_token(CLAUDE_FILE, "good"));
        assert_contains(&environment.run_in_box("", &script).stderr, warning);

        // A later run does not repeat the warning.
        environment.wait_for_timestamp_after(SystemTime::now() + REPORTING_MARGIN);
        assert_eq!(environment.run_expecting_success("belljar true 2>&1"), "");
        assert_eq!(read_host_token(&environment, CLAUDE_FILE), "good");

        environment.run_expecting_success(&write_token(CLAUDE_FILE, "renewed"));
        let output = environment.run_in_box("", &print_token(CLAUDE_FILE));
        assert_eq!(output.assert_success(), "renewed");
    }
}

#[test]
fn renewed_token_replaces_deletion_from_earlier_mount() {
    let environment = TestEnvironment::new();
    let unmount_box = || {
        if let Some(keeper_pid) = environment.find_process("belljar-keeper") {
            send_signal(keeper_pid, "KILL");
        }
        wait_until("the box is unmounted", || environment.list_processes().is_empty());
    };
    environment.run_expecting_success(&write_token(CLAUDE_FILE, "good"));
    environment.run_in_box("", &format!("rm {CLAUDE_FILE}")).assert_success();
    unmount_box();
    environment.run_in_box("", &print_token(CLAUDE_FILE)).assert_failure("No such file");
    unmount_box();

    environment.run_expecting_success(&write_token(CLAUDE_FILE, "renewed"));
    environment.wait_for_new_timestamp();
    assert_eq!(environment.run_in_box("", &print_token(CLAUDE_FILE)).assert_success(), "renewed");
}

/// Logs in from the box, logs out on the host, and asserts that the next run keeps the logout.
fn log_out_on_host(environment: &TestEnvironment) {
    environment.run_in_box("", &write_token(CLAUDE_FILE, "box")).assert_success();
    environment.run_expecting_success(&format!(
        "rm {CLAUDE_FILE}
        belljar true
        test ! -e {CLAUDE_FILE}"
    ));
}

#[test]
fn logout_on_host_is_not_reverted() {
    log_out_on_host(&TestEnvironment::new());
}

#[test]
fn symlink_in_overlay_is_not_followed_by_synchronization() {
    let environment = TestEnvironment::new();
    log_out_on_host(&environment);
    let hidden_path = "~/.aws/.credentials.json";
    environment.run_expecting_success(&write_token(hidden_path, "made-up"));
    environment.run_in_box("", "rm -r ~/.claude; ln -s ~/.aws ~/.claude").assert_success();
    environment.run_expecting_success(&format!("test ! -e {CLAUDE_FILE}"));

    environment.run_expecting_success(&write_token(CLAUDE_FILE, "host"));
    environment.run_expecting_success("belljar true");
    assert_eq!(read_host_token(&environment, CLAUDE_FILE), "host");
    assert_eq!(read_host_token(&environment, hidden_path), "made-up");
}

#[test]
fn token_of_readonly_run_never_reaches_host() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success(&write_token(CLAUDE_FILE, "host"));
    environment.run_in_box("--readonly", &write_token(CLAUDE_FILE, "exited")).assert_success();
    environment.run_expecting_success("belljar true");
    assert_eq!(read_host_token(&environment, CLAUDE_FILE), "host");

    let mut session = environment.start_session("--readonly");
    session.run(&write_token(CLAUDE_FILE, "killed"));
    send_signal(session.belljar.id(), "KILL");
    drop(session);
    environment.run_expecting_success("belljar true");
    assert_eq!(read_host_token(&environment, CLAUDE_FILE), "host");

    environment.run_in_box("", &write_token(CLAUDE_FILE, "control")).assert_success();
    assert_eq!(read_host_token(&environment, CLAUDE_FILE), "control");
}
