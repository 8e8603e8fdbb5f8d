//! Arguments, pipes, signals and exit codes.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::process::Stdio;

use crate::support::{TestEnvironment, send_signal};

#[test]
fn arguments_are_passed_unchanged() {
    let environment = TestEnvironment::new();
    let arguments: [&[u8]; _] =
        [b"a b", b";", b"&", b"'\"", b"%PATH%", b"", b"\xff\xfe", b"--readonly", b"--", b"/reset"];
    let mut command = environment.command("belljar");
    command.args(["printf", r"%s\0"]).args(arguments.map(OsStr::from_bytes));

    let mut expected = arguments.join(&0);
    expected.push(0);
    assert_eq!(command.output().unwrap().stdout, expected);
}

#[test]
fn option_parsing_stops_at_the_command() {
    let environment = TestEnvironment::new();
    environment.write_script(environment.root.join("bin/reset"), r#"echo mine "$@""#);
    for (arguments, expected) in [
        ("-- reset -C x", "mine -C x"),
        ("run reset --help", "mine --help"),
        ("echo reset --explain -- run -C", "reset --explain -- run -C"),
        ("--readonly echo runs", "runs"),
    ] {
        assert_eq!(environment.run_expecting_success(&format!("belljar {arguments}")), expected);
    }
}

#[test]
fn streams_carry_binary_data_separately() {
    TestEnvironment::new().run_expecting_success(
        "head -c 3000000 /dev/urandom > ~/in
        cat ~/in | belljar sh -c 'tee /dev/shm/copy; cat /dev/shm/copy >&2' 2> ~/err | cat > ~/out
        cmp ~/in ~/out
        cmp ~/in ~/err",
    );
}

#[test]
fn piped_run_gets_no_terminal() {
    let script = "echo x | belljar sh -c 'cat; test -t 0 || test -t 1 || echo pipes'";
    assert_eq!(TestEnvironment::new().run_expecting_success(script), "x\npipes");
}

#[test]
fn file_offset_of_stdin_is_shared_with_caller() {
    let script = "seq 3 > ~/f
        {
            read first
            belljar sh -c 'read second; echo $second'
            cat
        } < ~/f";
    assert_eq!(TestEnvironment::new().run_expecting_success(script), "2\n3");
}

#[test]
fn exit_code_of_command_is_returned() {
    let environment = TestEnvironment::new();
    environment.run_in_box("", "exit 42").assert_status(42);
    environment.run_in_box("", "kill -TERM $$").assert_status(143);
    environment.run_in_box("", "kill -INT $$").assert_status(130);
    environment.run_shell("belljar yes | head -n 1").assert_status(141);
}

#[test]
fn command_inherits_process_attributes() {
    let environment = TestEnvironment::new();
    let read_attributes = |launcher: &str| {
        environment.run_expecting_success(&format!(
            "umask 027
            trap '' HUP
            {launcher} grep -E '^(Umask|SigBlk|SigIgn)' /proc/self/status"
        ))
    };
    assert_eq!(read_attributes("belljar"), read_attributes(""));
    assert_eq!(
        environment.run_expecting_success("belljar id -u; belljar pwd; belljar printenv PWD"),
        environment.run_expecting_success("id -u; pwd; pwd")
    );
}

#[test]
fn signals_are_forwarded_to_command() {
    let environment = TestEnvironment::new();
    for signal_name in ["TERM", "INT", "HUP", "USR1"] {
        let perl_script = format!(
            r"$SIG{{{signal_name}}} = sub {{ exit 7 }};
            $| = 1;
            print qq(ready\n);
            sleep 600"
        );
        let mut command = environment.command("belljar");
        command.args(["perl", "-e", &perl_script]).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();

        send_signal(child.id(), signal_name);
        assert_eq!(child.wait().unwrap().code(), Some(7), "SIG{signal_name}");
    }
}

#[test]
fn script_without_shebang_runs_with_sh() {
    let script = "echo 'echo $1' > script
        chmod +x script
        belljar ./script works";
    assert_eq!(TestEnvironment::new().run_expecting_success(script), "works");
}

#[test]
fn command_line_of_one_megabyte_is_passed_whole() {
    // 10,000 arguments of 100 bytes. The allowlist adds the proxy to the processes of the run.
    let script = r#"arguments=$(seq -f %0100.0f 10000)
        belljar --net-allow site.test printf '%s\n' $arguments | cmp - <(echo "$arguments")"#;
    TestEnvironment::new().run_expecting_success(script);
}
