//! Inspects and kills processes through `/proc`.

use std::collections::HashMap;
use std::fs;

use belljar_common::LogError;
use procfs::process::{Process, all_processes};
use procfs::{ProcError, ProcResult};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process};

use crate::protocol::{DriverError, DriverResult};

const MAX_LINEAGE_LENGTH: usize = 256;

/// Returns `pid`, followed by the ids of its ancestors.
pub fn read_lineage(pid: u32) -> Vec<u32> {
    // The parent id is 0 if the parent is outside this PID namespace.
    let get_parent = |&pid: &u32| belljar_agent::get_parent_pid(pid).filter(|parent| *parent != 0);
    std::iter::successors(Some(pid), get_parent).take(MAX_LINEAGE_LENGTH).collect()
}

/// Returns the file name in the process's `argv[0]`, which unlike `comm` is not truncated.
pub fn read_program_name(pid: u32) -> String {
    // `Process::cmdline` fails if any argument is not UTF-8.
    let command_line = fs::read(format!("/proc/{pid}/cmdline"))
        .log_error(format_args!("read the command line of process {pid}"));
    parse_program_name(&command_line.unwrap_or_default())
}

fn parse_program_name(command_line: &[u8]) -> String {
    let first_argument = command_line.split(|&byte| byte == 0).next().unwrap_or_default();
    let first_argument = String::from_utf8_lossy(first_argument);
    // Some programs overwrite `argv[0]` with their whole command line.
    let path = first_argument.split(" -").next().unwrap_or_default();
    path.rsplit('/').next().unwrap_or_default().into()
}

/// Returns whether any thread of the process is runnable or in uninterruptible sleep.
pub fn has_busy_thread(pid: u32) -> bool {
    let tasks = Process::new(pid.cast_signed()).and_then(|process| process.tasks());
    let Some(tasks) = unless_exited(tasks) else { return false };
    tasks
        .filter_map(|task| unless_exited(task.and_then(|task| task.stat())))
        .any(|stat| matches!(stat.state, 'R' | 'D'))
}

/// Kills the process `root_pid` and its descendants.
pub fn kill_process_tree(root_pid: u32) -> DriverResult<()> {
    if read_lineage(std::process::id()).contains(&root_pid) {
        return Err(DriverError::failed(format!(
            "cannot terminate process {root_pid}: the desktop's driver runs in its process tree"
        )));
    }
    let mut children_by_parent: HashMap<i32, Vec<i32>> = HashMap::new();
    for process in all_processes().map_err(DriverError::failed)? {
        if let Some(stat) = unless_exited(process.and_then(|process| process.stat()))
            && stat.ppid != 0
        {
            children_by_parent.entry(stat.ppid).or_default().push(stat.pid);
        }
    }

    tracing::debug!(root_pid, "killing a process tree");
    let mut pending_pids = vec![root_pid.cast_signed()];
    while let Some(raw_pid) = pending_pids.pop() {
        pending_pids.extend(children_by_parent.remove(&raw_pid).unwrap_or_default());
        let Some(pid) = Pid::from_raw(raw_pid) else { continue };
        match kill_process(pid, Signal::KILL) {
            Ok(()) | Err(Errno::SRCH) => {}
            Err(error) => {
                let cause = format!("cannot terminate process {raw_pid}: {error}");
                return Err(DriverError::failed(cause));
            }
        }
    }
    Ok(())
}

/// Returns the value of `result`. An error is logged, unless it means that the process has exited.
fn unless_exited<T>(result: ProcResult<T>) -> Option<T> {
    match result {
        Err(ProcError::NotFound(_)) => None,
        result => result.log_error("read the status of a process"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn program_name_excludes_the_arguments() {
        assert_eq!(parse_program_name(b"/usr/bin/python3\0/a/\xff.py\0"), "python3");
        assert_eq!(parse_program_name(b"/opt/my app --dir=/tmp/x"), "my app");
        assert_eq!(parse_program_name(b""), "");
    }

    #[test]
    fn current_process_has_a_busy_thread() {
        assert!(has_busy_thread(std::process::id()));
    }
}
