//! Jobs on Windows, where a job object contains the process tree.
//!
//! Only a job with a terminal has a leader. The leader opens the new console and passes it to the
//! program as the standard streams.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind, PipeWriter};
use std::os::windows::io::{AsHandle, OwnedHandle};
use std::process::Command;
use std::time::{Duration, Instant};

use belljar_common::LogError;
use belljar_sys::windows::console::{Console, catch_interrupts, stop_ignoring_interrupts};
use belljar_sys::windows::job::JobObject;
use belljar_sys::windows::process::{get_process_id, wait_for_exit_code};
use belljar_sys::windows::pseudo_console::{ConsoleCommand, PseudoConsole};
use parking_lot::Mutex;

use super::windows_applications::ApplicationRegistration;
use super::windows_command::{build_command, build_command_line, resolve_target};
use super::{JOB_LEADER_FLAG, JobStreams, SpawnMode, SpawnedJob};
use crate::job::{JobProcessIds, ProgramSpec, SpawnError, TerminalSize};

const MIN_POLL_INTERVAL: Duration = Duration::from_millis(1);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The processes of a job.
pub struct ProcessTree {
    job_object: JobObject,
    /// While this handle is open, Windows does not reuse the root's PID.
    root_process: OwnedHandle,
    /// `Some` only for an application.
    registration: Option<ApplicationRegistration>,
    terminal: Mutex<Option<JobTerminal>>,
}

struct JobTerminal {
    console: PseudoConsole,
    /// Closing the last handle of the input pipe would close the console.
    _input_pipe: PipeWriter,
}

impl ProcessTree {
    /// Waits until the program has exited, terminates the remaining processes, and returns the
    /// program's exit code. For an application, waits until all processes have exited.
    pub fn wait(&self) -> io::Result<u32> {
        let exit_code = wait_for_exit_code(self.root_process.as_handle());
        if self.registration.is_some() {
            let start_time = Instant::now();
            // Windows does not guarantee the delivery of the notification that a job is empty.
            while !self.job_object.is_empty() {
                let interval = start_time.elapsed() / 4;
                std::thread::sleep(interval.clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL));
            }
        }
        self.terminate();
        // The output pipe reaches EOF only when the console is closed. Closing can block, so the
        // lock is released first.
        let terminal = self.terminal.lock().take();
        drop(terminal);
        exit_code
    }

    pub fn terminate(&self) {
        self.job_object.terminate();
    }

    pub fn resize_terminal(&self, size: TerminalSize) {
        if let Some(terminal) = &*self.terminal.lock() {
            terminal.console.resize(size.columns, size.rows).log_error("resize the job's console");
        }
    }

    fn into_spawned_job(self, streams: JobStreams) -> SpawnedJob {
        let root_pid = get_process_id(self.root_process.as_handle());
        let process_ids = JobProcessIds { root: root_pid, program: root_pid };
        SpawnedJob { tree: self, process_ids, streams }
    }
}

pub fn spawn_job(
    program: &ProgramSpec,
    name: &OsStr,
    arguments: &[OsString],
    mode: SpawnMode,
) -> Result<SpawnedJob, SpawnError> {
    let target = resolve_target(program, name)?;
    // A leader builds its own command. Building one here reports invalid arguments to the client.
    let mut command =
        build_command(&target, arguments, &program.environment).map_err(to_not_executable)?;
    command.current_dir(&program.working_directory);
    match mode {
        SpawnMode::Terminal(size) => Ok(spawn_with_terminal(program, &target, arguments, size)?),
        SpawnMode::Piped | SpawnMode::Application => spawn_with_pipes(command, mode),
    }
}

fn spawn_with_pipes(mut command: Command, mode: SpawnMode) -> Result<SpawnedJob, SpawnError> {
    let (stdin_reader, stdin_writer) = io::pipe()?;
    let (stdout_reader, stdout_writer) = io::pipe()?;
    let (stderr_reader, stderr_writer) = io::pipe()?;
    command.stdin(stdin_reader).stdout(stdout_writer).stderr(stderr_writer);
    let (job_object, child, registration) = if mode == SpawnMode::Application {
        let (job_object, child) =
            JobObject::spawn_named(&mut command).map_err(to_not_executable)?;
        let registration = ApplicationRegistration::new(child.id())?;
        (job_object, child, Some(registration))
    } else {
        let job_object = JobObject::new()?;
        let child = job_object.spawn(&mut command).map_err(to_not_executable)?;
        (job_object, child, None)
    };
    let tree = ProcessTree {
        job_object,
        root_process: child.into(),
        registration,
        terminal: Mutex::new(None),
    };
    Ok(tree.into_spawned_job(JobStreams {
        stdin: pipe_to_file(stdin_writer),
        stdout: pipe_to_file(stdout_reader),
        stderr: Some(pipe_to_file(stderr_reader)),
    }))
}

fn spawn_with_terminal(
    program: &ProgramSpec,
    target: &OsStr,
    arguments: &[OsString],
    size: TerminalSize,
) -> io::Result<SpawnedJob> {
    let agent_executable = std::env::current_exe()?;
    let mut leader_argv = vec![agent_executable.as_os_str(), JOB_LEADER_FLAG.as_ref(), target];
    leader_argv.extend(arguments.iter().map(OsString::as_os_str));
    let leader = ConsoleCommand {
        program: &agent_executable,
        command_line: &build_command_line(leader_argv),
        environment: &program.environment,
        working_directory: program.working_directory.as_ref(),
    };
    let job_object = JobObject::new()?;
    let (console, input_pipe, output_pipe) = PseudoConsole::open(size.columns, size.rows)?;
    let root_process = console.spawn(&job_object, &leader)?;
    let streams = JobStreams {
        stdin: pipe_to_file(input_pipe.try_clone()?),
        stdout: pipe_to_file(output_pipe),
        stderr: None,
    };
    let terminal = Mutex::new(Some(JobTerminal { console, _input_pipe: input_pipe }));
    let tree = ProcessTree { job_object, root_process, registration: None, terminal };
    Ok(tree.into_spawned_job(streams))
}

/// Runs a program on this process's console, and returns its exit code.
///
/// `arguments` are the name of a cmd built-in or the path of an executable, and then its arguments.
pub fn run_leader(arguments: &[OsString]) -> io::Result<i32> {
    let (target, arguments) = arguments.split_first().ok_or(ErrorKind::InvalidInput)?;
    // Ctrl-C reaches every process on the console, and only the program should react to it.
    stop_ignoring_interrupts();
    catch_interrupts()?;
    let Console { input, output } = Console::open()?;
    let environment: Vec<_> = std::env::vars_os().collect();
    let mut command = build_command(target, arguments, &environment)?;
    let status = command.stdin(input).stdout(output.try_clone()?).stderr(output).status()?;
    Ok(status.code().unwrap_or(1))
}

fn to_not_executable(error: io::Error) -> SpawnError {
    SpawnError::NotExecutable(error.to_string())
}

fn pipe_to_file(pipe: impl Into<OwnedHandle>) -> File {
    File::from(pipe.into())
}
