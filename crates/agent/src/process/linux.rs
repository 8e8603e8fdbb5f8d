//! Jobs on Linux, where every job has a leader.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use belljar_common::LogError;
use rustix::fs::Access;
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcsetwinsize};

use super::linux_leader::{APPLICATION_JOB_TYPE, COMMAND_JOB_TYPE, KILLED_EXIT_CODE};
use super::{JOB_LEADER_FLAG, JobStreams, SpawnMode, SpawnedJob};
use crate::job::{JobProcessIds, ProgramSpec, SpawnError, TerminalSize};

const DEFAULT_SEARCH_PATH: &str = "/usr/bin:/bin";

/// The processes of a job. The leader is reaped only on drop, so its PID is not reused before then.
pub struct ProcessTree {
    leader: Child,
    pty_master: Option<OwnedFd>,
}

impl ProcessTree {
    /// Waits until the leader has terminated the tree and exited, and returns the exit code.
    pub fn wait(&self) -> io::Result<u32> {
        let leader_pid = Pid::from_child(&self.leader);
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        let status = retry_on_intr(|| waitid(WaitId::Pid(leader_pid), options))?;
        let exit_code = status.and_then(|status| status.exit_status()).unwrap_or(KILLED_EXIT_CODE);
        Ok(exit_code.cast_unsigned())
    }

    /// Makes the leader kill the tree, even if the leader is stopped.
    pub fn terminate(&self) {
        for signal in [Signal::TERM, Signal::CONT] {
            kill_process(Pid::from_child(&self.leader), signal).log_error("signal the job leader");
        }
    }

    pub fn resize_terminal(&self, size: TerminalSize) {
        if let Some(pty_master) = &self.pty_master {
            tcsetwinsize(pty_master, to_winsize(size)).log_error("resize the job's terminal");
        }
    }

    fn into_spawned_job(self, streams: JobStreams) -> SpawnedJob {
        let process_ids = JobProcessIds { root: self.leader.id(), program: self.leader.id() };
        SpawnedJob { tree: self, process_ids, streams }
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        self.terminate();
        self.leader.wait().log_error("reap the job leader");
    }
}

fn to_winsize(size: TerminalSize) -> Winsize {
    Winsize { ws_row: size.rows, ws_col: size.columns, ws_xpixel: 0, ws_ypixel: 0 }
}

pub fn spawn_job(
    program: &ProgramSpec,
    name: &OsStr,
    arguments: &[OsString],
    mode: SpawnMode,
) -> Result<SpawnedJob, SpawnError> {
    let job_type =
        if mode == SpawnMode::Application { APPLICATION_JOB_TYPE } else { COMMAND_JOB_TYPE };
    // This path stays valid after the agent's executable has been replaced or hidden.
    let mut leader = Command::new("/proc/self/exe");
    leader.args([JOB_LEADER_FLAG, &std::process::id().to_string(), job_type]);
    leader.arg(find_executable(program, name)?).arg(name).args(arguments);
    leader.env_clear().envs(program.environment.iter().cloned());
    leader.current_dir(&program.working_directory).process_group(0);
    let job = match mode {
        SpawnMode::Piped => spawn_with_pipes(leader)?,
        SpawnMode::Terminal(size) => spawn_with_terminal(leader, size)?,
        SpawnMode::Application => spawn_application(leader)?,
    };
    Ok(job)
}

fn spawn_with_pipes(mut leader: Command) -> io::Result<SpawnedJob> {
    let (stdin_reader, stdin_writer) = io::pipe()?;
    let (stdout_reader, stdout_writer) = io::pipe()?;
    let (stderr_reader, stderr_writer) = io::pipe()?;
    let leader = leader.stdin(stdin_reader).stdout(stdout_writer).stderr(stderr_writer).spawn()?;
    let streams = JobStreams {
        stdin: OwnedFd::from(stdin_writer).into(),
        stdout: OwnedFd::from(stdout_reader).into(),
        stderr: Some(OwnedFd::from(stderr_reader).into()),
    };
    Ok(ProcessTree { leader, pty_master: None }.into_spawned_job(streams))
}

fn spawn_with_terminal(mut leader: Command, size: TerminalSize) -> io::Result<SpawnedJob> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = pty::openpt(flags)?;
    pty::unlockpt(&master)?;
    tcsetwinsize(&master, to_winsize(size))?;
    let slave = pty::ioctl_tiocgptpeer(&master, flags)?;
    let streams = JobStreams {
        stdin: master.try_clone()?.into(),
        stdout: master.try_clone()?.into(),
        stderr: None,
    };
    let leader =
        leader.stdin(slave.try_clone()?).stdout(slave.try_clone()?).stderr(slave).spawn()?;
    Ok(ProcessTree { leader, pty_master: Some(master) }.into_spawned_job(streams))
}

/// The leader of an application writes the program's PID to standard output first.
fn spawn_application(leader: Command) -> io::Result<SpawnedJob> {
    let mut job = spawn_with_pipes(leader)?;
    let mut pid_bytes = [0; 4];
    job.streams.stdout.read_exact(&mut pid_bytes)?;
    job.process_ids.program = u32::from_ne_bytes(pid_bytes);
    Ok(job)
}

/// Resolves `name` as a shell does, with the `PATH` and the working directory of `program`.
fn find_executable(program: &ProgramSpec, name: &OsStr) -> Result<PathBuf, SpawnError> {
    let search_path = if name.as_bytes().contains(&b'/') {
        // One empty entry stands for the working directory.
        OsStr::new("")
    } else {
        let variable = program.environment.iter().rfind(|(name, _)| name == "PATH");
        variable.map_or(DEFAULT_SEARCH_PATH.as_ref(), |(_, value)| value.as_os_str())
    };
    let mut spawn_error = SpawnError::NotFound;
    for directory in std::env::split_paths(search_path) {
        let candidate = Path::new(&program.working_directory).join(directory).join(name);
        if !candidate.is_file() {
            continue;
        }
        match rustix::fs::access(&candidate, Access::EXEC_OK) {
            Ok(()) => return Ok(candidate),
            Err(error) => spawn_error = SpawnError::NotExecutable(error.to_string()),
        }
    }
    Err(spawn_error)
}
