//! Arguments, streams, terminals and termination.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use belljar_agent::{
    AuthenticatingListener, Connection, Job, JobEvent, JobHandle, ProgramSpec, TerminalSize, Token,
};
use belljar_common::ErrorKind;
use serde_json::json;

use super::fixture::{TestEnvironment, assert_contains, assert_failure, assert_success, is_live};
use crate::conformance_suite::listener::LoopbackListener;
use crate::conformance_suite::probe::PROBE_FLAG;
use crate::examples::list_command_lines;
use crate::fake_sandboxie::copy_test_executable;

crate::tests![
    arguments_are_passed_unchanged_to_every_kind_of_command,
    command_that_cannot_start_is_reported,
    command_above_length_limit_is_rejected_with_the_limit,
    piped_run_returns_binary_output_with_32_bit_exit_code,
    closed_output_pipe_terminates_run,
    run_on_terminal_gets_pseudoconsole_unless_disabled,
    run_in_window_returns_exit_code,
    descendants_exit_when_belljar_is_killed,
    library_run_exits_when_its_caller_is_killed,
    doc_examples_run,
];

fn arguments_are_passed_unchanged_to_every_kind_of_command() {
    let environment = TestEnvironment::new();
    let arguments = ["", "a b", "& md escaped", "\"", "x\\", "%PATH%", "^|<>", "é日", "/box:Other"];
    let mut program_command = environment.probe_command(&[], &["print-arguments"]);
    let program_output = assert_success(program_command.args(arguments));
    assert_eq!(program_output.trim(), format!("{arguments:?}"));

    environment
        .write_file("shim.cmd", &format!("@\"%PROBE%\" {PROBE_FLAG} print-arguments %*\r\n"));
    let mut batch_command = environment.command(&["shim"]);
    batch_command.args(arguments).env("PROBE", std::env::current_exe().unwrap());
    assert_eq!(assert_success(&mut batch_command), program_output);

    let built_in_output = environment.run_expecting_success(&["echo", "%PATH%", "& md escaped"]);
    assert_eq!(built_in_output, "%PATH% & md escaped\r\n");
    assert!(!environment.project.join("escaped").exists());
}

fn command_that_cannot_start_is_reported() {
    let environment = TestEnvironment::new();
    environment.write_file("notes.txt", "");
    assert_failure(&mut environment.command(&["no-such-program"]), 127, "no-such-program");
    assert_failure(&mut environment.command(&["notes.txt"]), 126, "notes.txt");
}

/// Only the library can submit such a command, because belljar.exe has the same limit.
fn command_above_length_limit_is_rejected_with_the_limit() {
    let environment = TestEnvironment::new();
    let run_with_argument = |argument: &str| {
        let mut command = belljar_project::Command::new(std::env::current_exe().unwrap())
            .args([PROBE_FLAG, "print-arguments", argument])
            .project(&environment.project)
            .env_clear();
        for (name, value) in environment.command(&[]).get_envs() {
            command = command.env(name, value.unwrap());
        }
        command.output()
    };
    let error = run_with_argument(&"x".repeat(1_000_000)).unwrap_err();
    assert_eq!(error.kind, ErrorKind::CommandNotExecutable, "{error}");
    assert_contains(&error.message, "Windows allows at most 32766");

    let long_argument = "x".repeat(32_000);
    let output = run_with_argument(&long_argument).unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains(&long_argument));
}

fn spawn_piped_probe(environment: &TestEnvironment, probe_arguments: &[&str]) -> Child {
    let mut command = environment.probe_command(&[], probe_arguments);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn piped_run_returns_binary_output_with_32_bit_exit_code() {
    const STATUS_ACCESS_VIOLATION: u32 = 0xc000_0005;
    let environment = TestEnvironment::new();
    let mut child =
        spawn_piped_probe(&environment, &["copy-stdin", &STATUS_ACCESS_VIOLATION.to_string()]);
    let bytes: Vec<u8> = (0..=255).cycle().take(400_000).collect();
    let mut stdin = child.stdin.take().unwrap();
    let input_bytes = bytes.clone();
    let writer = thread::spawn(move || stdin.write_all(&input_bytes));

    let output = child.wait_with_output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "terminal=false");
    assert!(output.stdout == bytes, "the output differs from the input");
    assert_eq!(output.status.code(), Some(STATUS_ACCESS_VIOLATION.cast_signed()));
    writer.join().unwrap().unwrap();
}

fn closed_output_pipe_terminates_run() {
    let environment = TestEnvironment::new();
    let mut child = spawn_piped_probe(&environment, &["write-forever"]);
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(141));
}

/// Starts `command` on a pseudoconsole, which a guest agent in this process provides.
fn start_on_terminal(command: &Command) -> JobHandle {
    let token = Token::generate().unwrap();
    let listener = AuthenticatingListener::bind_loopback(token.clone()).unwrap();
    let connection = Connection::connect(listener.address(), &token).unwrap();
    thread::spawn(move || {
        belljar_agent::serve_connection(listener.accept_timeout(Duration::MAX).unwrap())
    });

    let mut arguments = vec![command.get_program().into()];
    arguments.extend(command.get_args().map(Into::into));
    let variables = command.get_envs().map(|(name, value)| (name.into(), value.unwrap().into()));
    let program = ProgramSpec {
        command: arguments,
        environment: variables.collect(),
        working_directory: command.get_current_dir().unwrap().into(),
    };
    connection.start_job(&Job::Terminal(program, TerminalSize { columns: 120, rows: 20 })).unwrap()
}

fn run_on_terminal_gets_pseudoconsole_unless_disabled() {
    let environment = TestEnvironment::new();
    for (flags, expected) in [(&[][..], "terminal=true"), (&["/no-pty"], "terminal=false")] {
        let mut job = start_on_terminal(&environment.probe_command(flags, &["greet"]));
        let mut input = job.input();
        let mut screen = String::new();
        let mut has_typed = false;
        let exit_code = loop {
            match job.next_event().unwrap() {
                JobEvent::Stdout(bytes) | JobEvent::Stderr(bytes) => {
                    screen += &String::from_utf8_lossy(bytes);
                }
                JobEvent::Exited(exit_code) => break exit_code,
            }
            if !has_typed && screen.contains("terminal=") {
                input.write_all(b"you\r").unwrap();
                has_typed = true;
            }
        };
        assert_eq!(exit_code, 3, "{screen:?}");
        assert_contains(&screen, expected);
        assert_contains(&screen, "hello-you");
    }
}

fn run_in_window_returns_exit_code() {
    let environment = TestEnvironment::with_names("semi;colon", "app");
    let emulator_directory = environment.root.join("terminal");
    copy_test_executable(&emulator_directory.join("wt.exe"));
    for (flag, record_path, uses_emulator) in [("/show", "show", false), ("/tty", "tty", true)] {
        let mut command = environment.probe_command(&[flag], &["record-is-terminal", record_path]);
        let output = command.env("Path", &emulator_directory).output().unwrap();
        assert_eq!(output.status.code(), Some(5), "{output:?}");
        assert_eq!(environment.read_file(record_path).unwrap(), "true");
        assert_eq!(emulator_directory.join("calls").exists(), uses_emulator);
    }

    let emulator_in_project = environment.project.join("wt.exe");
    copy_test_executable(&emulator_in_project);
    let mut command = environment.command(&["--tty", "ver"]);
    assert_failure(
        command.env("BELLJAR_TERMINAL", emulator_in_project),
        125,
        "outside the project",
    );
}

fn descendants_exit_when_belljar_is_killed() {
    let environment = TestEnvironment::new();
    let listener = LoopbackListener::bind();
    let probe_arguments = ["in-child", "echo-connection", &listener.address()];
    let mut belljar = environment.probe_command(&[], &probe_arguments).spawn().unwrap();
    let mut descendant = listener.accept_echo_process(&mut belljar);
    assert!(descendant.is_running());

    belljar.kill().unwrap();
    belljar.wait().unwrap();
    descendant.assert_exits();
    environment.run_expecting_success(&["ver"]);
}

/// The caller is `belljar rpc`, which uses the library.
fn library_run_exits_when_its_caller_is_killed() {
    let environment = TestEnvironment::new();
    let mut server =
        environment.command(&["rpc"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut stdin = server.stdin.take().unwrap();
    let mut request_run = |command: &[&str]| {
        let params = json!({ "action": { "run": { "command": command } } });
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "project", "params": params });
        writeln!(stdin, "{request}").unwrap();
    };
    request_run(&["no-such-program"]);
    let response = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert_contains(&response, r#""kind":"box""#);
    assert_contains(&response, r#""status":127"#);

    let listener = LoopbackListener::bind();
    let probe_path = std::env::current_exe().unwrap();
    let probe_path = probe_path.to_str().unwrap();
    request_run(&[probe_path, PROBE_FLAG, "in-child", "echo-connection", &listener.address()]);
    let mut descendant = listener.accept_echo_process(&mut server);
    assert!(descendant.is_running());

    server.kill().unwrap();
    server.wait().unwrap();
    descendant.assert_exits();
}

fn doc_examples_run() {
    let environment = TestEnvironment::new();
    environment.write_file("a.cmd", "@echo first\r\n");
    environment.write_file("b.cmd", "@echo second\r\n");
    let mut combined_output = String::new();
    for arguments in list_command_lines(include_str!("../../../docs/windows.md")) {
        let output = environment.command(&[]).raw_arg(arguments).output().unwrap();
        // `doctor` detects that the fake isolates nothing.
        let should_succeed = arguments != "doctor" || is_live();
        assert_eq!(output.status.success(), should_succeed, "{arguments}: {output:?}");
        combined_output += &String::from_utf8_lossy(&output.stdout);
    }
    assert_contains(&combined_output, "Sandboxie");
    assert_contains(&combined_output, "first\r\nsecond");
}
