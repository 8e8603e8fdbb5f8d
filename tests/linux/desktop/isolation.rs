//! What a desktop cannot access, and which processes cannot access a desktop.

use super::cli_fixture::DesktopCliEnvironment;
use crate::support::{
    UNPRIVILEGED_UID, assert_contains, should_skip_without_programs, should_skip_without_root,
};

#[test]
fn desktop_is_sandboxed_like_a_command() {
    let Some(environment) = DesktopCliEnvironment::new() else { return };
    environment.run_expecting_success("echo secret > .env; mkdir ~/.ssh; echo key > ~/.ssh/id_rsa");
    let home_before = environment.list_home_directory();
    environment.run_expecting_success(
        r#"GH_TOKEN=made-up belljar desktop start --deny .env --env WORD=hi
        desktop run sh -ec 'echo real > file; echo boxed > ~/note; test "$WORD$GH_TOKEN" = hi'"#,
    );
    environment.run_shell("desktop run cat .env").assert_failure("Permission denied");
    environment.run_shell("desktop run cat ~/.ssh/id_rsa").assert_failure("No such file");
    environment
        .run_shell("desktop launch --readonly true")
        .assert_rejected("already running with a different policy");
    environment.run_expecting_success("desktop stop");

    assert_eq!(environment.list_home_directory(), home_before);
    assert_eq!(environment.run_expecting_success("cat file; belljar cat ~/note"), "real\nboxed");
    assert_contains(&environment.run_expecting_success("belljar runs"), "(desktop)");
    let changes = environment.run_expecting_success("belljar changes");
    assert_contains(&changes, "note");
    assert!(!changes.contains("X11"), "{changes}");
    environment.run_expecting_success("belljar undo --yes; test ! -e file");
}

#[test]
fn joining_a_desktop_grants_no_more_access_than_starting_one() {
    let Some(environment) = DesktopCliEnvironment::new() else { return };
    let launch = "--wait 0 launch true";
    let id = environment.run_expecting_success("mkdir ~/shared; desktop start --share ~/shared");
    environment
        .run_shell(&format!("desktop {launch}"))
        .assert_rejected("already running with --share");
    environment.run_expecting_success(&format!(
        "desktop --id {id} {launch}
        desktop --share ~/shared {launch}
        desktop run true
        desktop stop"
    ));

    environment.run_expecting_success(&format!("desktop start --net-block; desktop {launch}"));
    environment.run_expecting_success("echo 'deny = [\".env\"]' > .belljar.toml");
    environment
        .run_shell(&format!("desktop {launch}"))
        .assert_rejected("a config that has changed since");
}

#[test]
fn desktop_cannot_access_the_host_x_server() {
    let Some(environment) = DesktopCliEnvironment::new() else { return };
    if should_skip_without_programs(&["xvfb-run", "xclip", "xprop"]) {
        return;
    }
    let script = r#"
        echo copied | xclip -selection clipboard >/dev/null 2>&1; xclip -o -selection clipboard
        belljar desktop start >/dev/null
        belljar desktop run sh -c 'echo inside | xclip -selection clipboard >/dev/null 2>&1; xclip -o -selection clipboard'
        belljar desktop run xclip -o -selection clipboard 2>&1 || true
        belljar desktop run env DISPLAY=$DISPLAY xprop -root 2>&1 | grep -o 'unable to open'
        belljar desktop run sh -c 'ls /tmp/.X11-unix | wc -l; echo "$WAYLAND_DISPLAY."'
        xclip -o -selection clipboard"#;
    std::fs::write(environment.project.join("script"), script).unwrap();
    assert_eq!(
        environment.run_expecting_success("WAYLAND_DISPLAY=wayland-0 xvfb-run -a bash script"),
        "copied\ninside\nError: target STRING not available\nunable to open\n1\n.\ncopied"
    );
}

#[test]
fn outside_process_cannot_connect_even_with_the_x_cookie() {
    let Some(environment) = DesktopCliEnvironment::new() else { return };
    if should_skip_without_programs(&["xprop"]) {
        return;
    }
    environment.run_expecting_success(
        "desktop start
        desktop run sh -ec 'cp $XAUTHORITY key; chmod 644 key; echo $DISPLAY > display'
        desktop run xprop -root >/dev/null",
    );
    let connect = "env DISPLAY=$(cat display) XAUTHORITY=$PWD/key xprop -root";
    environment.run_shell(connect).assert_failure("unable to open");
    environment.run_shell(&format!("belljar {connect}")).assert_failure("unable to open");
    environment
        .run_shell("desktop run env XAUTHORITY=/dev/null xprop -root")
        .assert_failure("unable to open");
    environment.run_shell("belljar belljar desktop windows").assert_rejected("outside the box");
}

#[test]
fn other_user_cannot_list_the_x_socket_directory_as_root() {
    if should_skip_without_root() {
        return;
    }
    let Some(environment) = DesktopCliEnvironment::new() else { return };
    environment.run_expecting_success("desktop start");
    let server_pid = environment.find_process("Xvfb").unwrap();
    let list_sockets = format!("ls /proc/{server_pid}/root/tmp/.X11-unix");
    environment.run_expecting_success(&list_sockets);

    let as_other_user =
        format!("setpriv --reuid {UNPRIVILEGED_UID} --regid {UNPRIVILEGED_UID} --clear-groups");
    environment
        .run_shell(&format!("{as_other_user} {list_sockets}"))
        .assert_failure("Permission denied");
}

#[test]
fn missing_packages_are_named_in_the_hint() {
    let Some(environment) = DesktopCliEnvironment::new() else { return };
    assert_contains(&environment.run_expecting_success("belljar doctor"), "ok       desktop");

    let hide_programs = "mount --bind /dev/null $(command -v Xvfb)
        mount --bind /dev/null $(command -v dbus-daemon)";
    let hint = "fix: sudo apt install xvfb dbus-daemon";
    environment
        .run_with_mounts(hide_programs, "BELLJAR_HOME=$SCRATCH/state belljar desktop launch xterm")
        .assert_rejected(&format!("Xvfb, dbus-daemon are not installed\n  {hint}"));
    let report = environment.run_with_mounts(hide_programs, "belljar doctor || true");
    assert_contains(&report.assert_success(), hint);
}

#[test]
fn home_directory_is_rejected_as_the_project() {
    let Some(environment) = DesktopCliEnvironment::new() else { return };
    environment
        .run_shell("cd; desktop start")
        .assert_rejected("your whole home directory would be writable\n  fix: change to");
    environment.run_expecting_success("desktop start");
}
