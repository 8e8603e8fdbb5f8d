//! Job objects: process trees that are limited and terminated as a unit.

use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command};
use std::{io, ptr};

use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First, Thread32Next,
};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, IsProcessInJob, JOB_OBJECT_LIMIT_ACTIVE_PROCESS,
    JOB_OBJECT_LIMIT_JOB_MEMORY, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectBasicAccountingInformation, JobObjectExtendedLimitInformation, OpenJobObjectW,
    QueryInformationJobObject, SetInformationJobObject, TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{
    CREATE_SUSPENDED, GetCurrentProcess, OpenThread, ResumeThread, THREAD_SUSPEND_RESUME,
};

use super::ffi::{check_bool, size_of_u32, take_handle, to_wide_string};
use super::process::{KILLED_EXIT_CODE, terminate_process};

const JOB_OBJECT_QUERY: u32 = 0x4;
const JOB_OBJECT_TERMINATE: u32 = 0x8;

/// A set of processes and their descendants. Windows terminates them when the last handle closes:
/// when this value is dropped, or when this process dies.
pub struct JobObject(OwnedHandle);

impl JobObject {
    /// Creates an empty, unnamed job object.
    pub fn new() -> io::Result<Self> {
        Self::create_kill_on_close(None)
    }

    fn create_kill_on_close(name: Option<&str>) -> io::Result<Self> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        Self::create_with_limits(name, limits)
    }

    fn create_with_limits(
        name: Option<&str>,
        limits: JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    ) -> io::Result<Self> {
        let name = name.map(to_wide_string).transpose()?;
        let name_pointer = name.as_deref().map_or(ptr::null(), <[u16]>::as_ptr);
        // SAFETY: the name is null or NUL-terminated, and the new handle has no other owner.
        let handle = unsafe { take_handle(CreateJobObjectW(ptr::null(), name_pointer)) }?;
        // SAFETY: the pointer and size are those of `limits`, which is the structure of this class.
        check_bool(unsafe {
            SetInformationJobObject(
                handle.as_raw_handle(),
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size_of_u32::<JOBOBJECT_EXTENDED_LIMIT_INFORMATION>(),
            )
        })?;
        Ok(Self(handle))
    }

    /// Spawns `command`, and assigns the process to this job before its first instruction runs.
    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let child = command.creation_flags(CREATE_SUSPENDED).spawn()?;
        self.assign_and_resume(child.as_handle(), open_main_thread(child.id()))?;
        Ok(child)
    }

    /// Spawns `command` in a new job, which [`Self::open_named`] can open by the child's PID.
    pub fn spawn_named(command: &mut Command) -> io::Result<(Self, Child)> {
        let child = command.creation_flags(CREATE_SUSPENDED).spawn()?;
        let job = Self::create_kill_on_close(Some(&format_job_name(child.id())))
            .inspect_err(|_| terminate_suspended_process(child.as_handle()))?;
        job.assign_and_resume(child.as_handle(), open_main_thread(child.id()))?;
        Ok((job, child))
    }

    /// Opens the job that [`Self::spawn_named`] created for `root_pid`, which may have exited.
    pub fn open_named(root_pid: u32) -> io::Result<Self> {
        let name = to_wide_string(format_job_name(root_pid))?;
        let access = JOB_OBJECT_QUERY | JOB_OBJECT_TERMINATE;
        // SAFETY: `name` is NUL-terminated, and the new handle has no other owner.
        unsafe { take_handle(OpenJobObjectW(access, 0, name.as_ptr())) }.map(Self)
    }

    /// Returns whether `process` is in this job or in a nested job.
    pub fn contains_process(&self, process: BorrowedHandle<'_>) -> bool {
        let mut is_in_job = 0;
        // SAFETY: both handles are borrowed, so they are open, and only `is_in_job` is written.
        unsafe {
            IsProcessInJob(process.as_raw_handle(), self.0.as_raw_handle(), &raw mut is_in_job)
        };
        is_in_job != 0
    }

    /// Returns whether all processes of the job have exited.
    pub fn is_empty(&self) -> bool {
        let mut accounting = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        // SAFETY: the pointer and size are those of `accounting`, the structure of this class.
        unsafe {
            QueryInformationJobObject(
                self.0.as_raw_handle(),
                JobObjectBasicAccountingInformation,
                (&raw mut accounting).cast(),
                size_of_u32::<JOBOBJECT_BASIC_ACCOUNTING_INFORMATION>(),
                ptr::null_mut(),
            )
        };
        accounting.ActiveProcesses == 0
    }

    /// Assigns the suspended `process` to this job and resumes `main_thread`.
    ///
    /// Terminates `process` if either step fails, or if `main_thread` is an error.
    pub(super) fn assign_and_resume(
        &self,
        process: BorrowedHandle<'_>,
        main_thread: io::Result<OwnedHandle>,
    ) -> io::Result<()> {
        // SAFETY: all three handles stay open during the calls, which take no pointer.
        let result = main_thread.and_then(|thread| unsafe {
            check_bool(AssignProcessToJobObject(self.0.as_raw_handle(), process.as_raw_handle()))?;
            check_bool((ResumeThread(thread.as_raw_handle()) != u32::MAX).into())
        });
        if result.is_err() {
            terminate_suspended_process(process);
        }
        result
    }

    /// Terminates every process in the job.
    pub fn terminate(&self) {
        // SAFETY: `self` owns the handle, so it is open.
        let status = unsafe { TerminateJobObject(self.0.as_raw_handle(), KILLED_EXIT_CODE) };
        if let Err(error) = check_bool(status) {
            tracing::debug!(%error, "cannot terminate the job object");
        }
    }
}

fn format_job_name(root_pid: u32) -> String {
    format!(r"Local\belljar-job-{root_pid}")
}

fn terminate_suspended_process(process: BorrowedHandle<'_>) {
    if let Err(error) = terminate_process(process) {
        tracing::debug!(%error, "cannot terminate the suspended process");
    }
}

/// Permanently limits the committed memory and the process count of this process and its
/// descendants.
pub fn limit_current_process_tree(
    max_memory_bytes: Option<u64>,
    max_process_count: Option<u32>,
) -> io::Result<()> {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    if let Some(bytes) = max_memory_bytes {
        limits.BasicLimitInformation.LimitFlags |= JOB_OBJECT_LIMIT_JOB_MEMORY;
        limits.JobMemoryLimit = bytes.try_into().unwrap_or(usize::MAX);
    }
    if let Some(count) = max_process_count {
        limits.BasicLimitInformation.LimitFlags |= JOB_OBJECT_LIMIT_ACTIVE_PROCESS;
        limits.BasicLimitInformation.ActiveProcessLimit = count;
    }
    // A job object outlives its last handle for as long as it has processes.
    let job = JobObject::create_with_limits(None, limits)?;
    // SAFETY: `job` owns its handle, and the pseudo-handle of the current process is always valid.
    check_bool(unsafe { AssignProcessToJobObject(job.0.as_raw_handle(), GetCurrentProcess()) })
}

/// Opens the only thread of a suspended process. `Child` does not expose that handle.
fn open_main_thread(pid: u32) -> io::Result<OwnedHandle> {
    // SAFETY: the call takes no pointer, and the new handle has no other owner.
    let snapshot = unsafe { take_handle(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0)) }?;
    let mut entry = THREADENTRY32 { dwSize: size_of_u32::<THREADENTRY32>(), ..Default::default() };
    // SAFETY: `dwSize` bounds the writes to `entry`, and the new thread handle has no other owner.
    unsafe {
        check_bool(Thread32First(snapshot.as_raw_handle(), &raw mut entry))?;
        while entry.th32OwnerProcessID != pid {
            check_bool(Thread32Next(snapshot.as_raw_handle(), &raw mut entry))?;
        }
        take_handle(OpenThread(THREAD_SUSPEND_RESUME, 0, entry.th32ThreadID))
    }
}
