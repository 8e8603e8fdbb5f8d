//! Properties of the current session and of the machine.

use std::ptr;

use windows_sys::Win32::Foundation::{HANDLE, POINT};
use windows_sys::Win32::System::Console::GetConsoleWindow;
use windows_sys::Win32::System::StationsAndDesktops::{
    CloseDesktop, DESKTOP_READOBJECTS, GetProcessWindowStation, GetThreadDesktop,
    GetUserObjectInformationW, OpenInputDesktop, UOI_NAME,
};
use windows_sys::Win32::System::Threading::GetCurrentThreadId;
use windows_sys::Win32::UI::HiDpi::{
    DPI_AWARENESS_CONTEXT_PER_MONITOR_AWARE_V2, SetProcessDpiAwarenessContext,
};
use windows_sys::Win32::UI::WindowsAndMessaging::{
    GetCursorPos, GetSystemMetrics, SM_CXVIRTUALSCREEN, SM_CYVIRTUALSCREEN, SM_XVIRTUALSCREEN,
    SM_YVIRTUALSCREEN, SW_HIDE, ShowWindow,
};

use super::ffi::{decode_wide_lossy, size_of_u32};
use super::window::Bounds;

const INTERACTIVE_WINDOW_STATION: &str = "WinSta0";

/// Makes all coordinates of this process physical pixels, regardless of the display's scaling.
pub fn enable_dpi_awareness() {
    // SAFETY: the argument is a pseudo-handle, which is not dereferenced.
    unsafe { SetProcessDpiAwarenessContext(DPI_AWARENESS_CONTEXT_PER_MONITOR_AWARE_V2) };
}

/// Returns the bounding rectangle of all monitors.
pub fn get_virtual_screen_bounds() -> Bounds {
    [SM_XVIRTUALSCREEN, SM_YVIRTUALSCREEN, SM_CXVIRTUALSCREEN, SM_CYVIRTUALSCREEN]
        // SAFETY: the call takes no pointer.
        .map(|metric| unsafe { GetSystemMetrics(metric) })
}

/// Returns the cursor position, or `None` if the session currently has no cursor.
pub fn get_cursor_position() -> Option<(i32, i32)> {
    let mut point = POINT::default();
    // SAFETY: only `point` is written.
    let status = unsafe { GetCursorPos(&raw mut point) };
    (status != 0).then_some((point.x, point.y))
}

/// Returns whether the calling thread's desktop receives mouse and keyboard input.
///
/// The desktop of a locked session, of a disconnected session or of a service does not.
pub fn is_input_desktop() -> bool {
    // SAFETY: no call takes a pointer. Only `input_desktop` must be closed, and it is closed once,
    // after its last use.
    unsafe {
        let input_desktop = OpenInputDesktop(0, 0, DESKTOP_READOBJECTS);
        if input_desktop.is_null() {
            return false;
        }
        let input_desktop_name = get_object_name(input_desktop);
        CloseDesktop(input_desktop);
        input_desktop_name == get_object_name(GetThreadDesktop(GetCurrentThreadId()))
            && get_object_name(GetProcessWindowStation())
                .eq_ignore_ascii_case(INTERACTIVE_WINDOW_STATION)
            && get_cursor_position().is_some()
    }
}

/// Returns the name of a desktop or window station, or an empty string on failure.
fn get_object_name(object: HANDLE) -> String {
    let mut name = [0_u16; 128];
    // SAFETY: the pointer and size are those of `name`, and Windows validates `object`.
    unsafe {
        GetUserObjectInformationW(
            object,
            UOI_NAME,
            name.as_mut_ptr().cast(),
            size_of_u32::<[u16; 128]>(),
            ptr::null_mut(),
        )
    };
    decode_wide_lossy(&name)
}

/// Hides the window of this process's console, if there is one.
pub fn hide_console() {
    // SAFETY: Windows validates the window handle, and ignores a null handle.
    unsafe { ShowWindow(GetConsoleWindow(), SW_HIDE) };
}

/// Returns whether Windows runs on a hypervisor, including its own Hyper-V.
///
/// Returns `None` on architectures other than x86-64, whose processors do not report this.
pub fn has_hypervisor() -> Option<bool> {
    #[cfg(target_arch = "x86_64")]
    return Some(std::arch::x86_64::__cpuid(1).ecx >> 31 == 1);
    #[cfg(not(target_arch = "x86_64"))]
    None
}
