//! Process enumeration and process handles.

use std::ffi::OsString;
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, OwnedHandle};
use std::path::PathBuf;
use std::{io, ptr};

use windows_sys::Win32::Foundation::{ERROR_BAD_LENGTH, FILETIME, WAIT_OBJECT_0};
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, MODULEENTRY32W, Module32FirstW, Module32NextW, PROCESSENTRY32W,
    Process32FirstW, Process32NextW, TH32CS_SNAPMODULE, TH32CS_SNAPMODULE32, TH32CS_SNAPPROCESS,
};
use windows_sys::Win32::System::Threading::{
    GetExitCodeProcess, GetProcessId, GetProcessTimes, INFINITE, IsWow64Process, OpenProcess,
    PROCESS_QUERY_INFORMATION, PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_SYNCHRONIZE,
    PROCESS_TERMINATE, TerminateProcess, WaitForSingleObject,
};

use super::ffi::{check_bool, decode_wide_lossy, size_of_u32, take_handle, truncate_at_nul};

/// The exit code of a process that belljar terminates: 128 plus the number of `SIGKILL`.
pub(super) const KILLED_EXIT_CODE: u32 = 137;
const MAX_SNAPSHOT_ATTEMPTS: usize = 100;

/// An entry in the list of running processes.
pub struct ProcessEntry {
    /// The process id.
    pub id: u32,
    /// The id that the parent had. If the parent has exited, another process may have reused it.
    pub parent_id: u32,
    /// The file name of the executable.
    pub executable_name: String,
}

/// Lists all running processes.
pub fn list_processes() -> io::Result<Vec<ProcessEntry>> {
    // SAFETY: the call takes no pointer, and the new handle has no other owner.
    let snapshot = unsafe { take_handle(CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0)) }?;
    let mut entry =
        PROCESSENTRY32W { dwSize: size_of_u32::<PROCESSENTRY32W>(), ..Default::default() };
    // SAFETY: `dwSize` bounds the write to `entry`.
    check_bool(unsafe { Process32FirstW(snapshot.as_raw_handle(), &raw mut entry) })?;
    let mut processes = Vec::new();
    loop {
        processes.push(ProcessEntry {
            id: entry.th32ProcessID,
            parent_id: entry.th32ParentProcessID,
            executable_name: decode_wide_lossy(&entry.szExeFile),
        });
        // SAFETY: `dwSize` bounds the write to `entry`.
        if unsafe { Process32NextW(snapshot.as_raw_handle(), &raw mut entry) } == 0 {
            return Ok(processes);
        }
    }
}

/// Returns the path of the library `file_name` that the process `pid` has loaded.
pub fn find_loaded_library(pid: u32, file_name: &str) -> io::Result<PathBuf> {
    let snapshot = snapshot_modules(pid)?;
    let mut entry =
        MODULEENTRY32W { dwSize: size_of_u32::<MODULEENTRY32W>(), ..Default::default() };
    // SAFETY: `dwSize` bounds the writes to `entry`.
    unsafe {
        check_bool(Module32FirstW(snapshot.as_raw_handle(), &raw mut entry))?;
        while !decode_wide_lossy(&entry.szModule).eq_ignore_ascii_case(file_name) {
            check_bool(Module32NextW(snapshot.as_raw_handle(), &raw mut entry))?;
        }
    }
    Ok(OsString::from_wide(truncate_at_nul(&entry.szExePath)).into())
}

/// Retries on `ERROR_BAD_LENGTH`, which occurs while the process is loading or unloading a module.
fn snapshot_modules(pid: u32) -> io::Result<OwnedHandle> {
    let flags = TH32CS_SNAPMODULE | TH32CS_SNAPMODULE32;
    // SAFETY: the call takes no pointer, and the new handle has no other owner.
    let create_snapshot = || unsafe { take_handle(CreateToolhelp32Snapshot(flags, pid)) };
    for _ in 1..MAX_SNAPSHOT_ATTEMPTS {
        match create_snapshot() {
            Err(error) if error.raw_os_error() == Some(ERROR_BAD_LENGTH.cast_signed()) => {}
            result => return result,
        }
    }
    create_snapshot()
}

/// A handle to a process. Windows does not reuse the process id while the handle is open.
pub struct ProcessHandle(OwnedHandle);

impl ProcessHandle {
    /// Opens the process `pid` for queries.
    pub fn open(pid: u32) -> io::Result<Self> {
        // Only Wine requires `PROCESS_QUERY_INFORMATION`, for `IsProcessInJob`.
        Self::open_with_access(pid, PROCESS_QUERY_INFORMATION)
            .or_else(|_| Self::open_with_access(pid, 0))
    }

    /// Opens the process `pid` for queries and for [`Self::terminate`].
    pub fn open_for_terminate(pid: u32) -> io::Result<Self> {
        Self::open_with_access(pid, PROCESS_TERMINATE)
    }

    /// Opens the process `pid` for queries and for [`wait_for_exit_code`].
    pub fn open_for_wait(pid: u32) -> io::Result<Self> {
        Self::open_with_access(pid, PROCESS_SYNCHRONIZE)
    }

    pub(super) fn open_with_access(pid: u32, extra_access: u32) -> io::Result<Self> {
        let access = PROCESS_QUERY_LIMITED_INFORMATION | extra_access;
        // SAFETY: the call takes no pointer, and the new handle has no other owner.
        unsafe { take_handle(OpenProcess(access, 0, pid)) }.map(Self)
    }

    /// The creation time, in ticks of 100 ns.
    pub fn creation_time(&self) -> u64 {
        let mut times = [FILETIME::default(); 4];
        let [creation, exit, kernel, user] = times.each_mut().map(ptr::from_mut);
        // SAFETY: `self` owns the handle, and each pointer refers to a separate `FILETIME`.
        unsafe { GetProcessTimes(self.0.as_raw_handle(), creation, exit, kernel, user) };
        (u64::from(times[0].dwHighDateTime) << 32) | u64::from(times[0].dwLowDateTime)
    }

    /// Returns whether this is a 32-bit process on a 64-bit Windows.
    pub fn is_32_bit(&self) -> bool {
        let mut is_wow64 = 0;
        // SAFETY: `self` owns the handle, so it is open, and only `is_wow64` is written.
        unsafe { IsWow64Process(self.0.as_raw_handle(), &raw mut is_wow64) };
        is_wow64 != 0
    }

    /// Terminates the process immediately.
    pub fn terminate(&self) -> io::Result<()> {
        terminate_process(self.as_handle())
    }
}

impl AsHandle for ProcessHandle {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.0.as_handle()
    }
}

pub(super) fn terminate_process(process: BorrowedHandle<'_>) -> io::Result<()> {
    // SAFETY: the handle is borrowed, so it is open, and the call takes no pointer.
    check_bool(unsafe { TerminateProcess(process.as_raw_handle(), KILLED_EXIT_CODE) })
}

/// Waits until `process` exits, and returns all 32 bits of its exit code.
pub fn wait_for_exit_code(process: BorrowedHandle<'_>) -> io::Result<u32> {
    // SAFETY: the handle is borrowed, so it stays open during the wait.
    if unsafe { WaitForSingleObject(process.as_raw_handle(), INFINITE) } != WAIT_OBJECT_0 {
        return Err(io::Error::last_os_error());
    }
    let mut exit_code = 0;
    // SAFETY: the handle is borrowed, so it is open, and only `exit_code` is written.
    check_bool(unsafe { GetExitCodeProcess(process.as_raw_handle(), &raw mut exit_code) })?;
    Ok(exit_code)
}

/// Returns the id of `process`.
pub fn get_process_id(process: BorrowedHandle<'_>) -> u32 {
    // SAFETY: the handle is borrowed, so it is open, and the call takes no pointer.
    unsafe { GetProcessId(process.as_raw_handle()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn list_contains_the_current_process() {
        let processes = list_processes().unwrap();
        let entry = processes.iter().find(|entry| entry.id == std::process::id()).unwrap();
        let executable = std::env::current_exe().unwrap();
        assert_eq!(*entry.executable_name, *executable.file_name().unwrap());
    }

    #[test]
    fn only_a_loaded_library_is_found() {
        let pid = std::process::id();
        assert!(find_loaded_library(pid, "KERNEL32.dll").unwrap().is_file());
        assert!(find_loaded_library(pid, "java.dll").is_err());
    }
}
