//! Mapping a process to the application job that contains it.
//!
//! Windows does not track the ancestors of a process after they exit. The agent therefore registers
//! the root PID of each application in shared memory, and names the job object after that PID.

use std::io;
use std::os::windows::io::AsHandle;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use belljar_common::LogError;
use belljar_sys::windows::job::JobObject;
use belljar_sys::windows::process::ProcessHandle;
use belljar_sys::windows::shared_pid_table::{SharedPidTable, map_pid_table};

const FREE_SLOT: u32 = 0;

/// The running applications of one agent.
pub struct ApplicationRegistry(&'static SharedPidTable);

impl ApplicationRegistry {
    /// Opens the registry of the agent `agent_pid`, which must be in the caller's session.
    pub fn open(agent_pid: u32) -> io::Result<Self> {
        map_pid_table(agent_pid).map(Self)
    }

    fn root_pids(&self) -> impl Iterator<Item = u32> {
        self.0.iter().map(|slot| slot.load(SeqCst)).filter(|&root_pid| root_pid != FREE_SLOT)
    }

    /// Returns the root PID of the application that contains `process`.
    pub fn find_root_pid(&self, process: &ProcessHandle) -> Option<u32> {
        self.root_pids().find(|&root_pid| {
            JobObject::open_named(root_pid)
                .is_ok_and(|job_object| job_object.contains_process(process.as_handle()))
        })
    }

    /// Terminates the application with `root_pid`, and returns whether it was running.
    pub fn terminate_application(&self, root_pid: u32) -> bool {
        if !self.root_pids().any(|registered_pid| registered_pid == root_pid) {
            return false;
        }
        let result = JobObject::open_named(root_pid);
        let Some(job_object) = result.log_error("open the application's job object") else {
            return false;
        };
        job_object.terminate();
        true
    }
}

/// A slot in this process's registry. Dropping the registration frees the slot.
pub struct ApplicationRegistration(&'static AtomicU32);

impl ApplicationRegistration {
    pub fn new(root_pid: u32) -> io::Result<Self> {
        static OWN_TABLE: OnceLock<io::Result<&'static SharedPidTable>> = OnceLock::new();
        let table = match OWN_TABLE.get_or_init(|| map_pid_table(std::process::id())) {
            Ok(table) => *table,
            Err(error) => return Err(io::Error::other(error.to_string())),
        };
        for slot in table {
            if slot.compare_exchange(FREE_SLOT, root_pid, SeqCst, SeqCst).is_ok() {
                return Ok(Self(slot));
            }
        }
        Err(io::Error::other(format!(
            "the limit of {} running applications is reached",
            table.len()
        )))
    }
}

impl Drop for ApplicationRegistration {
    fn drop(&mut self) {
        self.0.store(FREE_SLOT, SeqCst);
    }
}
