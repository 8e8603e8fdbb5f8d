//! The console that this process is attached to.

use std::fs::File;
use std::os::windows::io::AsRawHandle;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, ptr};

use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::System::Console::{
    CONSOLE_SCREEN_BUFFER_INFO, CTRL_BREAK_EVENT, CTRL_C_EVENT, DISABLE_NEWLINE_AUTO_RETURN,
    ENABLE_ECHO_INPUT, ENABLE_LINE_INPUT, ENABLE_PROCESSED_INPUT, ENABLE_PROCESSED_OUTPUT,
    ENABLE_VIRTUAL_TERMINAL_INPUT, ENABLE_VIRTUAL_TERMINAL_PROCESSING, GetConsoleMode,
    GetConsoleOutputCP, GetConsoleScreenBufferInfo, ReadConsoleW, SetConsoleCtrlHandler,
    SetConsoleMode, SetConsoleOutputCP,
};

use super::ffi::check_bool;

const UTF_8_CODE_PAGE: u32 = 65001;
const COOKED_INPUT_FLAGS: u32 = ENABLE_ECHO_INPUT | ENABLE_LINE_INPUT | ENABLE_PROCESSED_INPUT;
const RAW_OUTPUT_FLAGS: u32 =
    ENABLE_PROCESSED_OUTPUT | ENABLE_VIRTUAL_TERMINAL_PROCESSING | DISABLE_NEWLINE_AUTO_RETURN;

static WAS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// The console of this process, regardless of how the standard streams are redirected.
pub struct Console {
    /// The input buffer, `CONIN$`.
    pub input: File,
    /// The active screen buffer, `CONOUT$`.
    pub output: File,
}

/// The size of the visible part of a console.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConsoleSize {
    /// The width in cells.
    pub columns: u16,
    /// The height in cells.
    pub rows: u16,
}

struct ConsoleSettings {
    input_mode: u32,
    output_mode: u32,
    code_page: u32,
}

impl Console {
    /// Opens the console. Fails if this process has none.
    pub fn open() -> io::Result<Self> {
        let open_device = |name| File::options().read(true).write(true).open(name);
        Ok(Self { input: open_device("CONIN$")?, output: open_device("CONOUT$")? })
    }

    /// Returns the size of the visible part of the screen buffer.
    pub fn get_size(&self) -> io::Result<ConsoleSize> {
        let mut info = CONSOLE_SCREEN_BUFFER_INFO::default();
        // SAFETY: `self` owns the handle, so it is open, and only `info` is written.
        check_bool(unsafe {
            GetConsoleScreenBufferInfo(self.output.as_raw_handle(), &raw mut info)
        })?;
        let viewport = info.srWindow;
        let count_cells = |first: i16, last: i16| last.abs_diff(first).saturating_add(1);
        Ok(ConsoleSize {
            columns: count_cells(viewport.Left, viewport.Right),
            rows: count_cells(viewport.Top, viewport.Bottom),
        })
    }

    /// Blocks until input is available, and returns the filled part of `buffer`.
    ///
    /// Unlike the standard library's reader, this returns Ctrl-Z as a character.
    pub fn read<'a>(&self, buffer: &'a mut [u16]) -> io::Result<&'a [u16]> {
        let capacity = u32::try_from(buffer.len()).unwrap_or(u32::MAX);
        let handle = self.input.as_raw_handle();
        let mut length = 0;
        // SAFETY: `buffer` is valid for writes of `capacity` code units.
        check_bool(unsafe {
            ReadConsoleW(handle, buffer.as_mut_ptr().cast(), capacity, &raw mut length, ptr::null())
        })?;
        Ok(&buffer[..length as usize])
    }

    /// Disables line editing and echo, and enables UTF-8 and escape sequences, until the returned
    /// guard is dropped.
    pub fn enable_raw_mode(&self) -> io::Result<RawModeGuard<'_>> {
        let original = ConsoleSettings {
            // SAFETY: the call takes no argument.
            code_page: unsafe { GetConsoleOutputCP() },
            input_mode: get_console_mode(&self.input)?,
            output_mode: get_console_mode(&self.output)?,
        };
        let raw = ConsoleSettings {
            input_mode: (original.input_mode & !COOKED_INPUT_FLAGS) | ENABLE_VIRTUAL_TERMINAL_INPUT,
            output_mode: original.output_mode | RAW_OUTPUT_FLAGS,
            code_page: UTF_8_CODE_PAGE,
        };
        // The guard exists first, so that it also reverts a partial change.
        let guard = RawModeGuard { console: self, original };
        self.apply_settings(&raw)?;
        Ok(guard)
    }

    fn apply_settings(&self, settings: &ConsoleSettings) -> io::Result<()> {
        // SAFETY: `self` owns both handles, so they are open, and the calls take no pointer.
        unsafe {
            check_bool(SetConsoleMode(self.input.as_raw_handle(), settings.input_mode))?;
            check_bool(SetConsoleMode(self.output.as_raw_handle(), settings.output_mode))?;
            check_bool(SetConsoleOutputCP(settings.code_page))
        }
    }
}

/// Restores a console's modes and code page when dropped.
pub struct RawModeGuard<'a> {
    console: &'a Console,
    original: ConsoleSettings,
}

impl Drop for RawModeGuard<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.console.apply_settings(&self.original) {
            tracing::debug!(%error, "cannot restore the console modes");
        }
    }
}

fn get_console_mode(device: &File) -> io::Result<u32> {
    let mut mode = 0;
    // SAFETY: the handle is borrowed, so it is open, and only `mode` is written.
    check_bool(unsafe { GetConsoleMode(device.as_raw_handle(), &raw mut mode) })?;
    Ok(mode)
}

/// Makes Ctrl-C and Ctrl-Break set [`was_interrupted`] instead of terminating this process.
///
/// Child processes are not affected.
pub fn catch_interrupts() -> io::Result<()> {
    unsafe extern "system" fn handle_control_event(event: u32) -> i32 {
        let is_interrupt = matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT);
        WAS_INTERRUPTED.fetch_or(is_interrupt, Ordering::Relaxed);
        is_interrupt.into()
    }
    // SAFETY: the handler is `'static`, and is sound on any thread because it only sets an atomic.
    check_bool(unsafe { SetConsoleCtrlHandler(Some(handle_control_event), 1) })
}

/// Returns whether Ctrl-C or Ctrl-Break has been pressed since [`catch_interrupts`] was called.
pub fn was_interrupted() -> bool {
    WAS_INTERRUPTED.load(Ordering::Relaxed)
}

/// Clears the inherited flag that ignores Ctrl-C, so that Ctrl-C reaches later child processes.
pub fn stop_ignoring_interrupts() {
    // SAFETY: without a handler, the call only clears a flag of this process.
    unsafe { SetConsoleCtrlHandler(None, 0) };
}

/// Prevents child processes from inheriting the standard streams unless they are passed explicitly.
///
/// A child that inherited an output stream would delay the reader's EOF after this process exits.
pub fn disable_stdio_inheritance() {
    let handles =
        [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()];
    for handle in handles {
        // SAFETY: only a flag of the handle changes. For a missing stream the call fails.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
}
