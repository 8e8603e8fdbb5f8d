//! An agent in a child process, and functions that observe its jobs.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Stdio};

use belljar_agent::{
    Connection, HELPER_FLAG, Job, JobEvent, JobHandle, ProgramSpec, SpawnError, StartError,
    TerminalSize, Token,
};
use belljar_common::LogError;

use crate::helpers::{TIMEOUT, build_helper_command};

pub const TERMINAL_SIZE: TerminalSize = TerminalSize { columns: 200, rows: 30 };
/// Arguments that have a special meaning to a shell or to Windows command-line parsing.
pub const SPECIAL_ARGUMENTS: &[&str] =
    &["", "a b", "a&b|c", "\"", "\\\"x\\", "%PATH%", "!PATH!", "^<>(", "é日😀", "*", ";,="];

pub struct TestAgent {
    pub process: Child,
    pub address: SocketAddr,
    pub token: Token,
}

impl TestAgent {
    pub fn start() -> Self {
        let token = Token::generate().unwrap();
        let mut command = build_helper_command(&["agent"]);
        command.env(Token::ENVIRONMENT_VARIABLE, token.to_hex());
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut address = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut address).unwrap();
        Self { process, address: address.trim().parse().unwrap(), token }
    }

    pub fn connect(&self) -> Connection {
        Connection::connect(self.address, &self.token).unwrap()
    }

    pub fn start_job(&self, job: &Job) -> JobHandle {
        self.connect().start_job(job).unwrap()
    }

    pub fn start_helper(&self, arguments: &[&str]) -> JobHandle {
        self.start_job(&Job::Piped(build_helper_program(arguments)))
    }

    pub fn run_piped(&self, program: ProgramSpec) -> JobOutput {
        collect_output(self.start_job(&Job::Piped(program)))
    }

    pub fn expect_spawn_error(&self, program: ProgramSpec) -> SpawnError {
        match self.connect().start_job(&Job::Piped(program)) {
            Err(StartError::Spawn(error)) => error,
            result => panic!("expected a spawn error, got {:?}", result.err()),
        }
    }

    pub fn assert_runs_jobs(&self) {
        assert_eq!(collect_output(self.start_helper(&["exit", "7"])).exit_code, 7);
    }
}

impl Drop for TestAgent {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).log_error("stop the agent");
    }
}

/// Returns a program that runs a helper. The first of `arguments` is the helper's name.
pub fn build_helper_program(arguments: &[impl AsRef<OsStr>]) -> ProgramSpec {
    let mut program = build_program(&[std::env::current_exe().unwrap()]);
    program.command.push(HELPER_FLAG.into());
    program.command.extend(arguments.iter().map(Into::into));
    program
}

/// Returns a program that runs `command` in the temporary directory, with the test's environment.
pub fn build_program(command: &[impl AsRef<OsStr>]) -> ProgramSpec {
    ProgramSpec {
        command: command.iter().map(Into::into).collect(),
        environment: std::env::vars_os().collect(),
        working_directory: std::env::temp_dir().into(),
    }
}

pub struct JobOutput {
    pub exit_code: u32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl JobOutput {
    pub fn stdout_text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }
}

pub fn collect_output(job: JobHandle) -> JobOutput {
    let mut stdout = Vec::new();
    let mut stderr = Vec::new();
    let exit_code = job.wait_with_output(&mut stdout, &mut stderr).unwrap();
    JobOutput { exit_code, stdout, stderr }
}

pub fn wait_for_output(job: &mut JobHandle, expected: &str) {
    let mut stdout = Vec::new();
    while !String::from_utf8_lossy(&stdout).contains(expected) {
        match job.next_event().unwrap() {
            JobEvent::Stdout(bytes) => stdout.extend(bytes),
            event => panic!("expected {expected:?}, got {event:?} after {}", stdout.escape_ascii()),
        }
    }
}

pub fn bind_loopback() -> TcpListener {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap()
}

/// Detects whether a process is alive, through a connection that the process keeps open.
pub struct LivenessProbe(TcpListener);

/// A process that has connected to a [`LivenessProbe`].
pub struct ProbedProcess(TcpStream);

impl LivenessProbe {
    pub fn new() -> Self {
        Self(bind_loopback())
    }

    pub fn address(&self) -> String {
        self.0.local_addr().unwrap().to_string()
    }

    /// Waits until a process has connected and echoed one byte.
    pub fn wait_for_process(&self) -> ProbedProcess {
        let (mut stream, _) = self.0.accept().unwrap();
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        stream.write_all(b"?").unwrap();
        stream.read_exact(&mut [0]).expect("a live process echoes the byte");
        ProbedProcess(stream)
    }
}

impl ProbedProcess {
    pub fn assert_exits(self) {
        assert_peer_closes(&self.0);
    }
}

pub fn assert_peer_closes(mut stream: &TcpStream) {
    stream.set_read_timeout(Some(TIMEOUT)).unwrap();
    match stream.read(&mut [0]) {
        Ok(length) => assert_eq!(length, 0, "the peer sent data instead of closing"),
        Err(error) => assert_eq!(error.kind(), io::ErrorKind::ConnectionReset),
    }
}
