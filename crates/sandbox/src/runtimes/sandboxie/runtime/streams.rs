//! Connects a command's standard streams to those of this process.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::windows::io::AsHandle;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use belljar_agent::{
    Connection, Job, JobEvent, JobHandle, JobInput, ProgramSpec, StartError, TerminalSize,
};
use belljar_common::LogError;
use belljar_sys::windows::console::{Console, catch_interrupts, was_interrupted};

use super::timeouts::POLL_INTERVAL;

/// Resets what a pseudoconsole or a killed program may leave enabled: win32-input-mode, focus and
/// mouse reports, bracketed paste, colours and a hidden cursor.
const RESET_MODES_SEQUENCE: &[u8] =
    b"\x1b[?9001l\x1b[?1004l\x1b[?1003l\x1b[?1002l\x1b[?1000l\x1b[?1006l\x1b[?2004l\x1b[m\x1b[?25h";
/// The interval for detecting Ctrl-C and a resized console.
const MONITOR_INTERVAL: Duration = Duration::from_millis(40);
const HIGH_SURROGATES: Range<u16> = 0xd800..0xdc00;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitReason {
    Exited(u32),
    Interrupted,
    /// The reader of this process's output has closed its pipe.
    OutputClosed,
    WindowClosed,
}

impl ExitReason {
    /// Returns the command's exit code, or 128 plus the signal that Linux sends in the same case.
    pub fn exit_code(self) -> i32 {
        const SIGHUP: i32 = 1;
        const SIGINT: i32 = 2;
        const SIGPIPE: i32 = 13;
        match self {
            Self::Exited(exit_code) => exit_code.cast_signed(),
            Self::WindowClosed => 128 + SIGHUP,
            Self::Interrupted => 128 + SIGINT,
            Self::OutputClosed => 128 + SIGPIPE,
        }
    }
}

/// Runs `program` on pipes. Ctrl-C terminates it.
pub fn run_on_pipes(
    connection: Connection,
    program: ProgramSpec,
) -> Result<ExitReason, StartError> {
    let stdout = duplicate_stream(io::stdout());
    let stderr = duplicate_stream(io::stderr());
    catch_interrupts()?;
    let job = connection.start_job(&Job::Piped(program))?;
    let mut input = job.input();
    thread::Builder::new().spawn(move || {
        io::copy(&mut io::stdin().lock(), &mut input).log_error("copy the standard input");
        input.close_stdin().log_error("close the command's standard input");
    })?;
    Ok(run_event_loop(job, stdout.as_ref(), stderr.as_ref(), |_| {})?)
}

/// Runs `program` on a pseudoconsole that mirrors this process's console. Ctrl-C is passed as a key.
pub fn run_on_console(
    connection: Connection,
    program: ProgramSpec,
) -> Result<ExitReason, StartError> {
    let console = Console::open()?;
    let input_console = Console::open()?;
    let mut size = get_terminal_size(&console)?;
    catch_interrupts()?;
    let job = connection.start_job(&Job::Terminal(program, size))?;
    let _raw_mode = console.enable_raw_mode()?;
    // A pseudoconsole erases the screen when it starts, so the screen is scrolled out first.
    (&console.output).write_all(&b"\r\n".repeat(size.rows.into()))?;

    let input = job.input();
    thread::Builder::new().spawn(move || {
        forward_keys(&input_console, input).log_error("forward the keyboard input");
    })?;
    let result = run_event_loop(job, Some(&console.output), None, |input| {
        if let Some(new_size) = get_terminal_size(&console).log_error("read the console's size")
            && new_size != size
        {
            size = new_size;
            input.resize(size).log_error("resize the pseudoconsole");
        }
    });
    (&console.output).write_all(RESET_MODES_SEQUENCE).log_error("reset the console's modes");
    Ok(result?)
}

/// The standard library's writers would buffer lines, and reject bytes that are not UTF-8.
fn duplicate_stream(stream: impl AsHandle) -> Option<File> {
    let handle =
        stream.as_handle().try_clone_to_owned().log_error("duplicate a standard stream")?;
    Some(File::from(handle))
}

fn get_terminal_size(console: &Console) -> io::Result<TerminalSize> {
    let size = console.get_size()?;
    Ok(TerminalSize { columns: size.columns, rows: size.rows })
}

fn forward_keys(console: &Console, mut input: JobInput) -> io::Result<()> {
    let mut buffer = [0; 1024];
    let mut pending_units = Vec::new();
    loop {
        match console.read(&mut buffer)? {
            // Ctrl-Break makes a read return nothing.
            [] => thread::sleep(POLL_INTERVAL),
            units => pending_units.extend(units),
        }
        // The two halves of a surrogate pair can arrive in separate reads.
        let high_surrogate = pending_units.pop_if(|unit| HIGH_SURROGATES.contains(unit));
        input.write_all(String::from_utf16_lossy(&pending_units).as_bytes())?;
        pending_units.clear();
        pending_units.extend(high_surrogate);
    }
}

/// Copies the job's output until it exits. Another thread detects Ctrl-C and calls `on_interval`.
fn run_event_loop(
    mut job: JobHandle,
    stdout: Option<&File>,
    stderr: Option<&File>,
    mut on_interval: impl FnMut(&JobInput) + Send,
) -> io::Result<ExitReason> {
    let input = job.input();
    let (stop_sender, stop_receiver) = mpsc::channel::<()>();
    thread::scope(|scope| {
        // Dropped at the end of this closure, which stops the thread.
        let _stop_sender = stop_sender;
        thread::Builder::new().spawn_scoped(scope, move || {
            while stop_receiver.recv_timeout(MONITOR_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if was_interrupted() {
                    input.close_connection();
                    return;
                }
                on_interval(&input);
            }
        })?;
        copy_output(&mut job, stdout, stderr)
    })
}

fn copy_output(
    job: &mut JobHandle,
    stdout: Option<&File>,
    stderr: Option<&File>,
) -> io::Result<ExitReason> {
    loop {
        let (bytes, stream) = match job.next_event() {
            Ok(JobEvent::Stdout(bytes)) => (bytes, stdout),
            Ok(JobEvent::Stderr(bytes)) => (bytes, stderr),
            Ok(JobEvent::Exited(exit_code)) => return Ok(ExitReason::Exited(exit_code)),
            Err(_) if was_interrupted() => return Ok(ExitReason::Interrupted),
            Err(error) => return Err(error),
        };
        let Some(mut stream) = stream else { continue };
        match stream.write_all(bytes) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                return Ok(ExitReason::OutputClosed);
            }
            result => result?,
        }
    }
}
