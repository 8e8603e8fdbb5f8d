//! Invalid input and unsupported hosts: one error with a hint and the documented exit code, and
//! the command does not run.

use crate::support::{TestEnvironment, assert_contains, should_skip_without};

#[test]
fn command_that_cannot_start_is_reported() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success(
        r"touch plain
        printf '#!/bin/sh\r\n' > crlf
        printf '\177ELF\0' > broken
        chmod +x crlf broken",
    );
    for (command, exit_code, message) in [
        ("no-such-program", 127, "no-such-program: command not found"),
        ("./missing", 127, "No such file"),
        ("./crlf", 127, "interpreter"),
        ("./plain", 126, "chmod +x"),
        ("./broken", 126, "format"),
        ("/tmp", 126, "directory"),
        ("", 125, "no command"),
        (r"$'\e[2J'", 127, r"\u{1b}[2J"),
    ] {
        let output = environment.run_shell(&format!("belljar {command}")).assert_status(exit_code);
        assert_eq!(output.stdout, "", "{output:?}");
        assert_eq!(output.stderr.lines().count(), 2, "{output:?}");
        assert_contains(&output.stderr, message);
        assert_contains(&output.stderr, "fix: ");
    }
}

#[test]
fn invalid_flag_value_is_rejected() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success(
        "mkdir -p ../x src/inner
        ln -s ../x out
        belljar true",
    );
    for (flags, message) in [
        ("--allow ../x", "--share"),
        ("--allow out", "--share"),
        ("--allow ../missing", "--share"),
        ("--allow missing", "No such file"),
        ("--share src", "inside the project"),
        ("--share ~/missing", "No such file"),
        ("--share ~", "whole home directory"),
        ("--share /", "whole home directory"),
        ("--share /proc/sys", "belongs to the system"),
        ("--share ~/.local/state/belljar/boxes", "state directory"),
        ("--deny .", "no project"),
        ("--deny ..", "no project"),
        ("--deny '*.[env'", "invalid range pattern"),
        ("--deny '*.{a,b'", "never closed"),
        ("--deny '~/*'", "which contains the project"),
        ("--net-allow https://example.test/", "more than a host"),
        ("--net-allow '*'", "subdomains"),
        ("--net-allow localhost:8000 --publish 8000", "both published and allowed"),
        ("--net-block --publish 0", "from 1 to 65535"),
        ("--timeout 0", "no time at all"),
        ("--memory 512", "give a unit"),
        ("--pids 0", "from 1 to"),
        ("--deny src --allow src/inner", "is inside it"),
        ("--expose ../x", "not a hidden credential store"),
        ("--env =x", "no name"),
        ("--ssh-agent", "SSH_AUTH_SOCK is not set"),
        ("-C missing", "no such directory"),
        ("-C ~/.local/state/belljar", "state directory"),
        ("-C /proc", "belongs to the system"),
    ] {
        let output = environment.run_shell(&format!("belljar {flags} touch $PWD/ran"));
        output.assert_rejected(message).assert_rejected("fix: ");
    }
    // The argument parser reports these, without a hint.
    for (flags, message) in [
        ("--no-such-flag", "--no-such-flag"),
        ("--timeout soon", "such as 90s"),
        ("--no-pty --tty", "--no-pty"),
    ] {
        environment.run_shell(&format!("belljar {flags} touch ran")).assert_rejected(message);
    }
    environment.run_expecting_success(
        "test ! -e ran
        belljar --allow . touch ran
        test -e ran",
    );
}

#[test]
fn unusable_state_directory_is_rejected() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success(
        "cd $SCRATCH
        mkdir newer used
        echo 99 > newer/format
        touch file used/thesis",
    );
    for (state_directory, message) in [
        ("relative", "absolute"),
        ("$SCRATCH/file", "Not a directory"),
        ("$SCRATCH/newer", "upgrade belljar"),
        ("$SCRATCH/used", "other files"),
        ("/proc/none", "state directory"),
    ] {
        let script = format!("BELLJAR_HOME={state_directory} belljar touch ran");
        environment.run_shell(&script).assert_rejected(message);
    }
    let output = environment.run_with_mounts(
        "mount -t ramfs none $SCRATCH/used",
        "BELLJAR_HOME=$SCRATCH/used belljar touch ran",
    );
    output.assert_rejected("local disk");

    environment.run_expecting_success(
        "test ! -e ran
        XDG_STATE_HOME=$SCRATCH/new belljar touch ran
        test -d $SCRATCH/new/belljar",
    );
}

#[test]
fn full_state_disk_stops_runs_until_reset() {
    const UNSUPPORTED_EXIT_CODE: i32 = 77;
    let environment = TestEnvironment::new();
    let output = environment.run_with_mounts(
        "mkdir $SCRATCH/small
        mount -t tmpfs -o size=4m small $SCRATCH/small",
        &format!(
            "export BELLJAR_HOME=$SCRATCH/small/state
            belljar touch control || exit {UNSUPPORTED_EXIT_CODE}
            belljar sh -c 'cat /dev/zero > ~/fill' 2> /dev/null || true
            belljar touch ran || echo $?
            belljar reset > /dev/null
            belljar touch again"
        ),
    );
    let is_supported = output.status != UNSUPPORTED_EXIT_CODE;
    if should_skip_without("a tmpfs with extended attributes (Linux 6.6)", is_supported) {
        return;
    }
    assert_contains(&output.stderr, "No space left");
    assert_contains(&output.stderr, "fix: free some space");
    assert_eq!(output.assert_success(), "125");
    assert_eq!(environment.run_expecting_success("ls | xargs"), "again control");
}

#[test]
fn disabled_user_namespaces_are_diagnosed() {
    let environment = TestEnvironment::new();
    let run_without_user_namespaces = |command: &str| {
        environment.run_shell(&format!(
            "unshare -r sh -c 'echo 0 > /proc/sys/user/max_user_namespaces; {command}'"
        ))
    };
    run_without_user_namespaces("belljar touch ran")
        .assert_rejected("user namespaces are refused")
        .assert_rejected("sysctl user.max_user_namespaces");
    let doctor = run_without_user_namespaces("belljar doctor").assert_status(1);
    assert_contains(&doctor.stdout, "FAILED   user namespaces");

    environment.run_expecting_success(
        "test ! -e ran
        unshare -r belljar touch ran
        test -e ran",
    );
}

#[test]
fn chroot_that_forbids_user_namespaces_is_diagnosed() {
    let environment = TestEnvironment::new();
    let script = "mkdir $SCRATCH/jail
        unshare -rm sh -c '
            mount --rbind / $SCRATCH/jail
            unshare --root $SCRATCH/jail belljar -C ~/app touch ran'";
    environment.run_shell(script).assert_rejected("seccomp=unconfined");
    environment.run_expecting_success("test ! -e ran; rmdir $SCRATCH/jail");
}

#[test]
fn old_kernel_is_rejected_with_its_version() {
    let environment = TestEnvironment::new();
    let release = environment.run_expecting_success("setarch --uname-2.6 uname -r");
    let message = format!("Linux {release} is too old: boxes need 5.14 or later");
    environment.run_shell("setarch --uname-2.6 belljar touch ran").assert_rejected(&message);
    let doctor = environment.run_shell("setarch --uname-2.6 belljar doctor").assert_status(1);
    assert_contains(&doctor.stdout, &format!("FAILED   kernel            {message}"));

    environment.run_expecting_success(
        "test ! -e ran
        setarch $(uname -m) belljar touch ran
        test -e ran",
    );
}
