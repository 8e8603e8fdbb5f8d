//! Isolation of processes, sockets, the network, devices and the kernel.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use crate::support::{
    ShellSession, TestEnvironment, assert_contains, is_root, should_skip_without,
    should_skip_without_programs, wait_until,
};

const BELLJAR_WITHOUT_LANDLOCK: &str =
    "strace -f -o /dev/null -e inject=landlock_create_ruleset:error=ENOSYS belljar";

/// Starts the keeper outside strace, which would otherwise wait for the keeper to exit.
fn keep_box_mounted(environment: &TestEnvironment) -> ShellSession {
    environment.start_session("")
}

fn bind_abstract_socket(name: &str) -> UnixListener {
    UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap()
}

#[test]
fn host_processes_are_not_visible() {
    let environment = TestEnvironment::new();
    let signal_test_process = format!("kill -0 {}", std::process::id());
    environment.run_expecting_success(&signal_test_process);
    environment.run_in_box("", &signal_test_process).assert_failure("No such process");
    assert_eq!(environment.run_in_box("", "echo /proc/[0-9]*").assert_success(), "/proc/1 /proc/2");

    let list_namespaces = "readlink /proc/self/ns/{ipc,mnt,pid,user}";
    let host_namespaces = environment.run_expecting_success(list_namespaces);
    for namespace in environment.run_in_box("", list_namespaces).assert_success().lines() {
        assert!(!host_namespaces.contains(namespace), "{namespace} is shared with the host");
    }
}

#[test]
fn unix_socket_is_reachable_only_when_shared() {
    if should_skip_without_programs(&["socat"]) {
        return;
    }
    let environment = TestEnvironment::new();
    let _listener = UnixListener::bind(environment.root.join("service")).unwrap();
    let connect = "socat -u /dev/null UNIX-CONNECT:$SCRATCH/service";
    environment.run_in_box("", connect).assert_failure("Connection refused");
    environment.run_in_box("--share $SCRATCH/service", connect).assert_success();

    let output = environment.run_with_mounts(
        "mount -t tmpfs run /run
        mkdir -p /run/user/7
        touch /run/user/7/bus
        mount --bind $SCRATCH/service /run/user/7/bus",
        "export XDG_RUNTIME_DIR=/run/user/7
        connect='socat -u /dev/null UNIX-CONNECT:/run/user/7/bus'
        belljar --share /run/user/7/bus $connect
        echo shared
        belljar $connect",
    );
    assert_eq!(output.assert_failure("No such file").stdout, "shared");
}

#[test]
fn abstract_sockets_are_blocked_if_kernel_supports_it() {
    if should_skip_without_programs(&["socat"]) {
        return;
    }
    let environment = TestEnvironment::new();
    let _listener = bind_abstract_socket(environment.root.to_str().unwrap());
    let connect = "socat -u /dev/null ABSTRACT-CONNECT:$SCRATCH";
    environment.run_expecting_success(connect);
    environment.run_in_box("--net-block", connect).assert_failure("Connection refused");

    if environment.run_shell("belljar doctor").stdout.contains("by Landlock") {
        environment.run_in_box("", connect).assert_failure("not permitted");
    } else {
        environment.run_in_box("", connect).assert_success();
    }
}

#[test]
fn missing_landlock_is_reported_without_stopping_runs() {
    if should_skip_without_programs(&["strace"]) {
        return;
    }
    let environment = TestEnvironment::new();
    let _session = keep_box_mounted(&environment);
    environment.run_expecting_success(&format!(
        "{BELLJAR_WITHOUT_LANDLOCK} touch real ~/boxed
        test -e real
        test ! -e ~/boxed"
    ));
    let report = environment.run_expecting_success(&format!("{BELLJAR_WITHOUT_LANDLOCK} doctor"));
    assert_contains(&report, "limited  abstract sockets");
}

#[test]
fn display_and_bus_variables_are_disabled_without_landlock() {
    if should_skip_without_programs(&["strace", "xprop", "dbus-send"]) {
        return;
    }
    let environment = TestEnvironment::new();
    let _session = keep_box_mounted(&environment);
    let display_number = 1_000_000 + std::process::id();
    let socket_name = format!("/tmp/.X11-unix/X{display_number}");
    let listener = bind_abstract_socket(&socket_name);
    listener.set_nonblocking(true).unwrap();

    for (variable, value, client) in [
        ("DISPLAY", format!("unix:{display_number}"), "xprop -root"),
        ("DBUS_SESSION_BUS_ADDRESS", format!("unix:abstract={socket_name}"), "dbus-send / a.b"),
    ] {
        let does_client_connect = |flags: &str| {
            let script = format!(
                "{variable}={value} {BELLJAR_WITHOUT_LANDLOCK} {flags} {client} 2> /dev/null"
            );
            let mut child = environment.command("sh").args(["-c", &script]).spawn().unwrap();
            let mut has_connected = false;
            wait_until("the client has exited", || {
                let has_exited = child.try_wait().unwrap().is_some();
                has_connected |= listener.accept().is_ok();
                has_exited
            });
            has_connected
        };
        assert!(!does_client_connect(""), "{variable}");
        assert!(does_client_connect(&format!("--env {variable}")), "{variable}");
    }
}

#[test]
fn failed_isolation_syscall_stops_the_run() {
    if should_skip_without_programs(&["strace"]) {
        return;
    }
    let environment = TestEnvironment::new();
    let _session = keep_box_mounted(&environment);
    for syscall in ["seccomp", "move_mount", "mount_setattr", "setns", "mount"] {
        let script =
            format!("strace -f -o /dev/null -e inject={syscall}:error=ENOSYS belljar touch ran");
        environment.run_shell(&script).assert_rejected("cannot");
    }
    environment.run_expecting_success(
        "test ! -e ran
        strace -f -o /dev/null belljar touch ran
        test -e ran",
    );
}

#[test]
fn outbound_connections_work_unless_blocked() {
    let environment = TestEnvironment::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!("echo hi > /dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port());
    environment.run_in_box("", &connect).assert_success();
    environment.run_in_box("/net-block", &connect).assert_failure("Connection refused");

    let count_routes = "grep -c '^[a-z]' /proc/net/route || true";
    assert_eq!(environment.run_in_box("--net-block", count_routes).assert_success(), "0");
}

/// Starts a TCP echo server for one connection in `session`, and returns its port.
fn start_echo_server(session: &mut ShellSession) -> u16 {
    let port = session.run(
        "socat -d -d -t 30 TCP-LISTEN:0,bind=127.0.0.1 EXEC:cat > ~/log 2>&1 &
        until grep -qs listening ~/log; do sleep 0.01; done
        grep -o '[0-9]*$' ~/log",
    );
    port.parse().unwrap()
}

#[test]
fn host_can_connect_to_server_in_box() {
    if should_skip_without_programs(&["socat"]) {
        return;
    }
    let environment = TestEnvironment::new();
    let mut session = environment.start_session("");
    let mut stream = TcpStream::connect(("127.0.0.1", start_echo_server(&mut session))).unwrap();
    stream.write_all(b"hi").unwrap();
    let mut response = [0; 2];
    stream.read_exact(&mut response).unwrap();
    assert_eq!(&response, b"hi");
}

#[test]
fn blocked_network_has_private_loopback() {
    if should_skip_without_programs(&["socat"]) {
        return;
    }
    let environment = TestEnvironment::new();
    let mut session = environment.start_session("--net-block");
    let port = start_echo_server(&mut session);
    assert_eq!(session.run(&format!("echo own | socat -t 30 - TCP:127.0.0.1:{port}")), "own");
}

#[test]
fn dev_has_only_standard_devices() {
    let environment = TestEnvironment::new();
    assert_eq!(
        environment.run_in_box("", "ls /dev | xargs").assert_success(),
        "console fd full null ptmx pts random shm stderr stdin stdout tty urandom zero"
    );
    let script = "head -c1 /dev/urandom > /dev/null; touch /dev/shm/$BELLJAR_BOX";
    environment.run_in_box("", script).assert_success();
    let output = environment.run_in_box("", "ls /dev/shm /run/lock | xargs");
    assert_eq!(output.assert_success(), "/dev/shm: /run/lock:");

    environment.run_in_box("", "chmod 666 /dev/null").assert_failure("chmod");
    environment.run_in_box("", "mknod ~/zero c 1 5").assert_failure("not permitted");
}

#[test]
fn device_can_be_shared() {
    let environment = TestEnvironment::new();
    let device = environment.run_expecting_success(
        "find /dev -maxdepth 1 -type c '(' -name kmsg -o -name fuse ')' | head -n 1",
    );
    if should_skip_without("/dev/kmsg or /dev/fuse", !device.is_empty()) {
        return;
    }
    let script = format!("test -c {device}; echo > /dev/null");
    environment.run_in_box(&format!("--share {device}"), &script).assert_success();
}

#[test]
fn directory_in_dev_shm_can_be_shared() {
    let environment = TestEnvironment::new();
    let shm_environment = TestEnvironment::new_in("/dev/shm");
    let directory = shm_environment.home.display();
    let script = format!("touch {directory}/f");
    environment.run_in_box(&format!("--share {directory}"), &script).assert_success();
    assert!(shm_environment.home.join("f").exists());
}

#[test]
fn mounts_and_kernel_settings_cannot_be_changed() {
    let environment = TestEnvironment::new();
    environment.write_file(".env", "made-up\n");
    for operation in [
        "umount .env",
        "mount -o remount,rw /sys",
        "mount -t tmpfs x /mnt",
        "unshare -rm umount .env",
        "unshare -rm mount -o remount,bind,rw /sys",
        // These open the file for writing, and write nothing.
        ": >> /proc/sys/kernel/core_pattern",
        ": >> /proc/sysrq-trigger",
        ": >> /sys/kernel/mm/transparent_hugepage/enabled",
        "unshare -rmpf --mount-proc sh -c ': >> /proc/sys/kernel/core_pattern'",
    ] {
        environment.run_in_box("--deny .env", operation).assert_failure("");
    }
    let control = "unshare -rm mount -t tmpfs x /mnt
        cat /proc/sys/kernel/core_pattern";
    environment.run_in_box("--deny .env", control).assert_success();

    let process_status = environment.run_in_box("", "cat /proc/self/status").assert_success();
    assert_contains(&process_status, "NoNewPrivs:\t1\nSeccomp:\t2");
}

#[test]
fn state_directory_is_inaccessible_from_box() {
    let environment = TestEnvironment::new();
    let list_state = "ls ~/.local/state/belljar";
    environment.run_in_box("", list_state).assert_failure("Permission denied");
    environment.run_in_box("", "belljar undo --yes").assert_rejected("outside the box");
    environment.run_in_box("--share ~/.local", list_state).assert_failure("Permission denied");
    let move_state = "mv ~/.local/state ~/.local/moved";
    environment.run_in_box("--share ~/.local", move_state).assert_failure("busy");

    assert_eq!(environment.run_expecting_success("stat -c %a ~/.local/state/belljar"), "700");
    assert_eq!(environment.run_expecting_success("ls -A; ls ~"), "app");
}

#[test]
fn inherited_descriptors_give_no_write_access_to_host() {
    let environment = TestEnvironment::new();
    environment.write_file("../f", "host\n");
    let write_through_directory = "sh -c 'echo x > /proc/self/fd/7/f' 7< ~";
    let output = environment.run_shell(&format!("belljar {write_through_directory}"));
    output.assert_failure("/proc/self/fd/7");
    environment.run_shell("belljar sh -c 'echo x > /dev/stdin' < ~/f").assert_failure("Read-only");
    environment.run_shell("belljar true < ~").assert_rejected("is a directory");
    assert_eq!(environment.run_expecting_success("belljar cat /dev/stdin < ~/f"), "host");

    environment.run_expecting_success(&format!("{write_through_directory}; grep -q x ~/f"));
}

#[test]
fn bubblewrap_works_in_box() {
    if should_skip_without_programs(&["bwrap"]) {
        return;
    }
    let environment = TestEnvironment::new();
    environment.run_expecting_success("git init -q");
    // For root, parts of /proc are overmounted, and the kernel then refuses a new procfs mount.
    let proc_option = if is_root() { "" } else { "--proc /proc" };
    let script = format!("bwrap --unshare-pid --ro-bind / / {proc_option} --dev /dev true");
    environment.run_in_box("", &script).assert_success();
}

/// Prints the errno of each call, or 0.
const SYSCALL_PROGRAM: &str = r#"
#include <errno.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>
static void print_errno(long result) { printf("%d ", result < 0 ? errno : 0); }
int main(void) {
    print_errno(syscall(SYS_ioctl, 0, TIOCSTI, ""));
    print_errno(syscall(SYS_ioctl, 0, TIOCSTI | 1UL << 32, ""));
    print_errno(syscall(SYS_ioctl, 0, TIOCLINUX, ""));
    print_errno(syscall(SYS_keyctl, -1));
    print_errno(syscall(SYS_io_uring_setup, 0, 0));
    print_errno(socket(AF_VSOCK, -1, 0));
    print_errno(socket(AF_UNIX, SOCK_STREAM, 0));
    print_errno(syscall(SYS_ioctl, 0, TIOCGWINSZ, 0));
}"#;

#[test]
fn seccomp_filter_blocks_only_listed_syscalls() {
    if should_skip_without_programs(&["cc"]) {
        return;
    }
    let environment = TestEnvironment::new();
    environment.write_file("syscalls.c", SYSCALL_PROGRAM);
    // 1 is EPERM, 25 is ENOTTY, 38 is ENOSYS and 97 is EAFNOSUPPORT.
    assert_contains(&environment.run_expecting_success("cc syscalls.c; ./a.out"), "25 25 25 ");
    assert_eq!(environment.run_in_box("", "./a.out").assert_success(), "1 1 1 38 38 97 0 25 ");
}

#[cfg(target_arch = "x86_64")]
#[test]
fn seccomp_filter_covers_32_bit_syscalls() {
    const EPERM: i32 = 1;
    const ENOTTY: i32 = 25;
    if should_skip_without_programs(&["cc"]) {
        return;
    }
    let environment = TestEnvironment::new();
    // Calls `ioctl(0, TIOCSTI, 0)` through the i386 ABI, and exits with the errno.
    let program = r#"int main(void) {
        int result;
        __asm__ volatile("int $0x80" : "=a"(result) : "a"(54), "b"(0), "c"(0x5412), "d"(0));
        return -result;
    }"#;
    environment.write_file("i386.c", program);
    let host_output = environment.run_shell("cc i386.c; ./a.out");
    if should_skip_without("a kernel that runs 32-bit programs", host_output.status == ENOTTY) {
        return;
    }
    environment.run_in_box("", "./a.out").assert_status(EPERM);
}
