//! Launching programs through the Windows shell.

use std::ffi::OsStr;
use std::{io, thread};

use windows::Win32::System::Com::{
    CLSCTX_LOCAL_SERVER, COINIT_APARTMENTTHREADED, COINIT_DISABLE_OLE1DDE, CoCreateInstance,
    CoInitializeEx, CoUninitialize, IBindCtx,
};
use windows::Win32::UI::Shell::{
    AO_NOERRORUI, ApplicationActivationManager, IApplicationActivationManager, IShellItem,
    IShellItemArray, SHCreateItemFromParsingName, SHCreateShellItemArrayFromShellItem,
};
use windows::core::PCWSTR;
use windows_sys::Win32::UI::Shell::{
    SEE_MASK_FLAG_NO_UI, SEE_MASK_NOASYNC, SHELLEXECUTEINFOW, ShellExecuteExW,
};
use windows_sys::Win32::UI::WindowsAndMessaging::SW_SHOWNORMAL;

use super::ffi::{check_bool, com_error_to_io, size_of_u32, to_wide_string};

/// Runs `task` on a new thread in a single-threaded COM apartment, which shell objects require.
///
/// The result of `task` must not contain a COM interface.
fn run_in_apartment<T: Send>(task: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    let thread_main = || {
        let flags = COINIT_APARTMENTTHREADED | COINIT_DISABLE_OLE1DDE;
        // SAFETY: the thread is new, so it has not joined an apartment.
        unsafe { CoInitializeEx(None, flags) }.ok().map_err(com_error_to_io)?;
        let result = task();
        // SAFETY: the call balances `CoInitializeEx`, and no interface outlives `task`.
        unsafe { CoUninitialize() };
        result
    };
    thread::scope(|scope| {
        let thread = thread::Builder::new().spawn_scoped(scope, thread_main)?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Opens the URI or file `target` with its registered handler, as a double click does.
pub fn open_with_handler(target: &OsStr, command_line: &OsStr) -> io::Result<()> {
    let target = to_wide_string(target)?;
    let command_line = to_wide_string(command_line)?;
    run_in_apartment(|| {
        let mut execute_info = SHELLEXECUTEINFOW {
            cbSize: size_of_u32::<SHELLEXECUTEINFOW>(),
            fMask: SEE_MASK_NOASYNC | SEE_MASK_FLAG_NO_UI,
            lpFile: target.as_ptr(),
            lpParameters: command_line.as_ptr(),
            nShow: SW_SHOWNORMAL,
            ..Default::default()
        };
        // SAFETY: both strings are NUL-terminated and outlive the call, which is synchronous.
        check_bool(unsafe { ShellExecuteExW(&raw mut execute_info) })
    })
}

/// Activates the packaged application `app_id`, and returns its process id.
///
/// The application receives `uri` if there is one, and otherwise `command_line`.
pub fn activate_application(
    app_id: &str,
    uri: Option<&str>,
    command_line: &OsStr,
) -> io::Result<u32> {
    let app_id = to_wide_string(app_id)?;
    let uri = uri.map(to_wide_string).transpose()?;
    let command_line = to_wide_string(command_line)?;
    // SAFETY: the strings are NUL-terminated and outlive the calls, and `run_in_apartment`
    // initializes COM on the calling thread.
    let activate = || unsafe {
        // An out-of-process manager keeps the arguments alive after this process has exited.
        let manager: IApplicationActivationManager =
            CoCreateInstance(&ApplicationActivationManager, None, CLSCTX_LOCAL_SERVER)?;
        let app_id = PCWSTR(app_id.as_ptr());
        let Some(uri) = &uri else {
            let command_line = PCWSTR(command_line.as_ptr());
            return manager.ActivateApplication(app_id, command_line, AO_NOERRORUI);
        };
        let item: IShellItem =
            SHCreateItemFromParsingName(PCWSTR(uri.as_ptr()), None::<&IBindCtx>)?;
        let items: IShellItemArray = SHCreateShellItemArrayFromShellItem(&item)?;
        manager.ActivateForProtocol(app_id, &items)
    };
    run_in_apartment(|| activate().map_err(com_error_to_io))
}
