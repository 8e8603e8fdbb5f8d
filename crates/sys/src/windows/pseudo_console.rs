//! ConPTY: a console whose input and output are pipes.

use std::ffi::{OsStr, OsString, c_void};
use std::io::{self, PipeReader, PipeWriter};
use std::os::windows::io::{AsHandle, AsRawHandle, OwnedHandle};
use std::path::Path;
use std::ptr;

use windows_sys::Win32::System::Console::{
    COORD, ClosePseudoConsole, CreatePseudoConsole, HPCON, ResizePseudoConsole,
};
use windows_sys::Win32::System::Threading::{
    CREATE_SUSPENDED, CREATE_UNICODE_ENVIRONMENT, CreateProcessW, DeleteProcThreadAttributeList,
    EXTENDED_STARTUPINFO_PRESENT, InitializeProcThreadAttributeList,
    PROC_THREAD_ATTRIBUTE_PSEUDOCONSOLE, PROCESS_INFORMATION, STARTF_USESTDHANDLES, STARTUPINFOEXW,
    UpdateProcThreadAttribute,
};

use super::ffi::{check_bool, size_of_u32, take_handle, to_wide_string};
use super::job::JobObject;

/// A pseudoconsole. Dropping it can block until its output pipe has been drained or closed.
pub struct PseudoConsole(HPCON);

/// A process to spawn on a [`PseudoConsole`].
pub struct ConsoleCommand<'a> {
    /// The absolute path of the executable.
    pub program: &'a Path,
    /// The complete, quoted command line.
    pub command_line: &'a OsStr,
    /// The complete environment.
    pub environment: &'a [(OsString, OsString)],
    /// The working directory.
    pub working_directory: &'a Path,
}

impl PseudoConsole {
    /// Creates a pseudoconsole, and returns it with the pipes for its input and its output.
    pub fn open(columns: u16, rows: u16) -> io::Result<(Self, PipeWriter, PipeReader)> {
        let (input_reader, input_writer) = io::pipe()?;
        let (output_reader, output_writer) = io::pipe()?;
        let mut handle = 0;
        // SAFETY: both pipe handles are open, and the console keeps its own duplicates.
        check_hresult(unsafe {
            CreatePseudoConsole(
                to_coord(columns, rows),
                input_reader.as_raw_handle(),
                output_writer.as_raw_handle(),
                0,
                &raw mut handle,
            )
        })?;
        Ok((Self(handle), input_writer, output_reader))
    }

    /// Changes the size of the console.
    pub fn resize(&self, columns: u16, rows: u16) -> io::Result<()> {
        // SAFETY: `self` owns the handle, so it is open.
        check_hresult(unsafe { ResizePseudoConsole(self.0, to_coord(columns, rows)) })
    }

    /// Spawns `command` on this console and in `job`. The process inherits no handles.
    pub fn spawn(&self, job: &JobObject, command: &ConsoleCommand<'_>) -> io::Result<OwnedHandle> {
        let program = to_wide_string(command.program)?;
        let working_directory = to_wide_string(command.working_directory)?;
        let mut command_line = to_wide_string(command.command_line)?;
        let environment = build_environment_block(command.environment)?;
        let mut attributes = AttributeList::with_pseudo_console(self)?;
        let mut startup_info =
            STARTUPINFOEXW { lpAttributeList: attributes.as_mut_ptr(), ..Default::default() };
        startup_info.StartupInfo.cb = size_of_u32::<STARTUPINFOEXW>();
        // Without this flag, the child would inherit this process's redirected standard streams.
        startup_info.StartupInfo.dwFlags = STARTF_USESTDHANDLES;
        let mut process_info = PROCESS_INFORMATION::default();
        // SAFETY: every string is NUL-terminated and outlives the call, and `command_line` is
        // writable.
        check_bool(unsafe {
            CreateProcessW(
                program.as_ptr(),
                command_line.as_mut_ptr(),
                ptr::null(),
                ptr::null(),
                0,
                CREATE_SUSPENDED | CREATE_UNICODE_ENVIRONMENT | EXTENDED_STARTUPINFO_PRESENT,
                environment.as_ptr().cast(),
                working_directory.as_ptr(),
                (&raw const startup_info).cast(),
                &raw mut process_info,
            )
        })?;
        // SAFETY: `CreateProcessW` returned a new handle, which has no other owner.
        let process = unsafe { take_handle(process_info.hProcess) }?;
        // SAFETY: `CreateProcessW` returned a new handle, which has no other owner.
        let main_thread = unsafe { take_handle(process_info.hThread) };
        job.assign_and_resume(process.as_handle(), main_thread)?;
        Ok(process)
    }
}

impl Drop for PseudoConsole {
    fn drop(&mut self) {
        // SAFETY: `self` owns the handle, so it is closed exactly once.
        unsafe { ClosePseudoConsole(self.0) };
    }
}

/// An initialized `PROC_THREAD_ATTRIBUTE_LIST`. The element type provides pointer alignment.
struct AttributeList(Vec<usize>);

impl AttributeList {
    fn with_pseudo_console(console: &PseudoConsole) -> io::Result<Self> {
        let mut byte_count = 0;
        // SAFETY: with a null list, the call only writes the required size to `byte_count`.
        unsafe { InitializeProcThreadAttributeList(ptr::null_mut(), 1, 0, &raw mut byte_count) };
        let mut buffer = vec![0_usize; byte_count.div_ceil(size_of::<usize>())];
        // SAFETY: `buffer` is valid for writes of `byte_count` bytes.
        check_bool(unsafe {
            InitializeProcThreadAttributeList(buffer.as_mut_ptr().cast(), 1, 0, &raw mut byte_count)
        })?;
        let mut list = Self(buffer);
        // SAFETY: `list` is initialized. The value of this attribute is the handle itself, which is
        // not dereferenced.
        check_bool(unsafe {
            UpdateProcThreadAttribute(
                list.as_mut_ptr(),
                0,
                PROC_THREAD_ATTRIBUTE_PSEUDOCONSOLE as usize,
                console.0 as *const c_void,
                size_of::<HPCON>(),
                ptr::null_mut(),
                ptr::null(),
            )
        })?;
        Ok(list)
    }

    fn as_mut_ptr(&mut self) -> *mut c_void {
        self.0.as_mut_ptr().cast()
    }
}

impl Drop for AttributeList {
    fn drop(&mut self) {
        // SAFETY: an `AttributeList` is constructed only from an initialized list.
        unsafe { DeleteProcThreadAttributeList(self.as_mut_ptr()) };
    }
}

/// Windows requires the variables to be sorted by name, ignoring case.
fn build_environment_block(variables: &[(OsString, OsString)]) -> io::Result<Vec<u16>> {
    let mut variables: Vec<_> = variables.iter().collect();
    variables.sort_by_cached_key(|(name, _)| name.to_ascii_uppercase());
    let mut block = Vec::new();
    for (name, value) in variables {
        block.extend(to_wide_string([name.as_os_str(), value].join(OsStr::new("=")))?);
    }
    block.extend([0, 0]);
    Ok(block)
}

fn to_coord(columns: u16, rows: u16) -> COORD {
    let clamp = |cell_count: u16| i16::try_from(cell_count.max(1)).unwrap_or(i16::MAX);
    COORD { X: clamp(columns), Y: clamp(rows) }
}

fn check_hresult(result: i32) -> io::Result<()> {
    if result < 0 { Err(io::Error::from_raw_os_error(result)) } else { Ok(()) }
}
