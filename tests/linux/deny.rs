//! `--deny` with paths.

use crate::support::{
    ShellSession, TestEnvironment, assert_contains, should_skip_without_programs, wait_until,
};

/// The flags that [`assert_deny_covers_host_changes`] expects.
const HOST_CHANGE_FLAGS: &str = "--deny .env --deny ~/later --deny conf/deep/key";

#[test]
fn every_operation_on_denied_path_fails() {
    let environment = TestEnvironment::new();
    for operation in [
        "cat secret",
        "echo x > secret",
        "mv secret other",
        "rm secret",
        "touch t; mv t secret",
        "chmod 777 secret",
        "ls conf/keys",
        "cat conf/keys/k",
        "touch conf/keys/new",
        "mv conf moved",
        "rm -r conf",
        "cat ~/notes",
    ] {
        environment.run_expecting_success(
            "rm -rf ./* ~/notes
            mkdir -p conf/keys
            echo made-up | tee secret conf/keys/k ~/notes",
        );
        for mode_flag in ["", "--readonly"] {
            let flags = format!("{mode_flag} --deny secret /deny:conf/keys --deny ~/notes");
            let output = environment.run_in_box(&flags, operation).assert_failure("");
            assert!(!output.stdout.contains("made-up"), "{output:?}");

            let contents =
                environment.run_expecting_success("cat secret conf/keys/k ~/notes | uniq");
            assert_eq!(contents, "made-up", "after `{operation}`");
            environment.run_expecting_success("belljar reset");
        }
        environment.run_in_box("", operation).assert_success();
    }
}

#[test]
fn files_can_move_into_directory_of_denied_file() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success("mkdir conf; touch conf/secret f");
    // Unlike `mv`, Perl's `rename` does not fall back to copying.
    let script = "ln f conf/hard
        perl -e 'rename q(f), q(conf/f) or die $!'";
    environment.run_in_box("--deny conf/secret", script).assert_success();
    assert_eq!(environment.run_expecting_success("ls conf | xargs"), "f hard secret");
}

#[test]
fn deny_does_not_match_by_name_prefix() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success("git init -q; echo target > .gitignore");
    assert_eq!(environment.run_in_box("--deny .git", "cat .gitignore").assert_success(), "target");
    environment.run_in_box("--deny .git", "cat .git/HEAD").assert_failure("Permission denied");
}

#[test]
fn deny_of_symlink_covers_its_target() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success("echo made-up > ~/real; ln -s ~/real .env");
    environment.run_in_box("--deny .env", "cat .env").assert_failure("Permission denied");
    environment.run_in_box("--deny .env", "cat ~/real").assert_failure("Permission denied");
    environment.run_in_box("--deny .env", "rm .env").assert_failure("busy");
    assert_eq!(environment.run_in_box("", "cat .env").assert_success(), "made-up");
}

#[test]
fn missing_denied_path_gets_no_placeholder_even_after_kill() {
    let environment = TestEnvironment::new();
    let mut session = environment.start_session("--deny .env");
    session.run("setsid sleep 600 > /dev/null 2>&1 &");
    assert_eq!(environment.run_expecting_success("ls -A"), "");

    wait_until("sleep has started", || environment.find_process("sleep").is_some());
    session.belljar.kill().unwrap();
    environment.wait_for_runs_to_exit();
    assert_eq!(environment.run_expecting_success("ls -A"), "");
}

/// Replaces one denied path and creates the others on the host, while `session` is running.
fn assert_deny_covers_host_changes(environment: &TestEnvironment, mut session: ShellSession) {
    assert_contains(&session.run("cat .env ~/later conf/deep/key"), "Permission denied");
    environment.run_expecting_success(
        "echo new > temporary
        mv temporary .env
        echo new > ~/later
        mkdir -p conf/deep
        echo new > conf/deep/key",
    );
    for path in [".env", "~/later", "conf/deep/key"] {
        wait_until(&format!("{path} is denied"), || {
            session.run(&format!("cat {path}")).contains("Permission denied")
        });
    }
    assert_contains(&session.run("mv conf moved"), "busy");

    let output = environment.run_in_box("", "cat .env ~/later conf/deep/key | uniq");
    assert_eq!(output.assert_success(), "new");
}

#[test]
fn deny_covers_file_replaced_on_host() {
    let environment = TestEnvironment::new();
    environment.write_file(".env", "old\n");
    assert_deny_covers_host_changes(&environment, environment.start_session(HOST_CHANGE_FLAGS));
}

#[test]
fn deny_covers_file_replaced_on_host_without_inotify() {
    if should_skip_without_programs(&["strace"]) {
        return;
    }
    let environment = TestEnvironment::new();
    environment.write_file(".env", "old\n");
    // Starts the keeper outside strace.
    let _keeper_session = environment.start_session("");
    let launcher = format!(
        "exec strace -f -o /dev/null -e inject=inotify_init1:error=EMFILE \
            belljar {HOST_CHANGE_FLAGS} bash"
    );
    let session = ShellSession::start(environment.command("bash").args(["-c", &launcher]));
    assert_deny_covers_host_changes(&environment, session);
}

#[test]
fn denied_path_created_in_box_is_reported() {
    let environment = TestEnvironment::new();
    let output = environment.run_in_box("--deny .env --deny untouched", ": > .env");
    assert_contains(&output.stderr, ".env is protected, but was created during the run");
    assert!(!output.stderr.contains("untouched"), "{output:?}");
}

#[test]
fn git_does_not_commit_denied_file_as_empty() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success(
        "git init -q
        echo made-up > .env
        git add .
        git commit -qm one",
    );
    environment.run_in_box("--deny .env", "git add -A").assert_failure(".env");
    let script = "echo x > f; git add f; git commit -qm two";
    environment.run_in_box("--deny .env", script).assert_success();
    assert_eq!(environment.run_expecting_success("git show HEAD:.env HEAD:f"), "made-up\nx");
}
