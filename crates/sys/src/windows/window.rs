//! The windows of other processes.
//!
//! A window handle is an integer that Windows validates on each use, so a stale handle is harmless.

use std::{iter, ptr};

use windows_sys::Win32::Foundation::{HWND, LPARAM, POINT, RECT};
use windows_sys::Win32::Graphics::Dwm::{
    DWMWA_CLOAKED, DWMWA_EXTENDED_FRAME_BOUNDS, DwmGetWindowAttribute,
};
use windows_sys::Win32::Graphics::Gdi::ClientToScreen;
use windows_sys::Win32::System::Threading::{AttachThreadInput, GetCurrentThreadId};
use windows_sys::Win32::UI::Controls::{COMBOBOXINFO, GetComboBoxInfo};
use windows_sys::Win32::UI::Input::KeyboardAndMouse::{
    GetKeyboardState, SetFocus, SetKeyboardState,
};
use windows_sys::Win32::UI::WindowsAndMessaging::*;

use super::ffi::{decode_wide_lossy, pointer_to_lparam, size_of_u32};

/// The highest limit that Windows allows on the number of windows of one process.
const MAX_CHILD_WINDOWS: usize = 18_000;

/// A rectangle as `[left, top, width, height]`.
pub type Bounds = [i32; 4];

/// The handle of a window or control. Only 32 bits of a handle are significant, in any process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WindowHandle(pub u32);

impl WindowHandle {
    pub(super) fn as_raw(self) -> HWND {
        ptr::without_provenance_mut((self.0.cast_signed() as isize).cast_unsigned())
    }

    fn from_raw(handle: HWND) -> Option<Self> {
        let value = u32::try_from(handle.addr() & 0xFFFF_FFFF).ok()?;
        (value != 0).then_some(Self(value))
    }

    /// Lists the top-level windows in Z-order, from front to back.
    pub fn list_top_level() -> Vec<Self> {
        unsafe extern "system" fn push_window(window: HWND, lparam: LPARAM) -> i32 {
            let windows =
                ptr::with_exposed_provenance_mut::<Vec<WindowHandle>>(lparam.cast_unsigned());
            // SAFETY: `lparam` is the address of the caller's vector, to which this callback has
            // exclusive access during `EnumWindows`.
            unsafe { (*windows).extend(WindowHandle::from_raw(window)) };
            1
        }
        let mut windows: Vec<Self> = Vec::new();
        // SAFETY: the callback runs only on this thread and before `EnumWindows` returns.
        unsafe { EnumWindows(Some(push_window), pointer_to_lparam(&raw mut windows)) };
        windows
    }

    /// The top-level window that receives keyboard input.
    pub fn foreground() -> Option<Self> {
        // SAFETY: the call takes no argument.
        Self::from_raw(unsafe { GetForegroundWindow() })
    }

    /// Returns the innermost window that would receive a click at a point in screen coordinates.
    pub fn from_point(x: i32, y: i32) -> Option<Self> {
        // SAFETY: the call takes no pointer.
        Self::from_raw(unsafe { WindowFromPoint(POINT { x, y }) })
    }

    fn get_related(self, relation: GET_WINDOW_CMD) -> Option<Self> {
        // SAFETY: Windows validates the handle.
        Self::from_raw(unsafe { GetWindow(self.as_raw(), relation) })
    }

    /// The child windows, in tab order.
    pub fn children(self) -> impl Iterator<Item = Self> {
        // Without the limit, the iteration could loop if the children are reordered concurrently.
        iter::successors(self.get_related(GW_CHILD), |child| child.get_related(GW_HWNDNEXT))
            .take(MAX_CHILD_WINDOWS)
    }

    /// The owner window, such as the window that opened a dialog.
    pub fn owner(self) -> Option<Self> {
        self.get_related(GW_OWNER)
    }

    /// The window that contains this window.
    pub fn parent(self) -> Option<Self> {
        // SAFETY: Windows validates the handle.
        Self::from_raw(unsafe { GetAncestor(self.as_raw(), GA_PARENT) })
    }

    /// The list box in which a combo box displays its items.
    pub fn drop_down_list(self) -> Option<Self> {
        let mut info = COMBOBOXINFO { cbSize: size_of_u32::<COMBOBOXINFO>(), ..Default::default() };
        // SAFETY: `cbSize` bounds the write to `info`.
        unsafe { GetComboBoxInfo(self.as_raw(), &raw mut info) };
        Self::from_raw(info.hwndList)
    }

    /// The name of the window class.
    pub fn class_name(self) -> String {
        let mut buffer = [0; 257];
        // SAFETY: the length argument is the length of `buffer`.
        unsafe { GetClassNameW(self.as_raw(), buffer.as_mut_ptr(), 257) };
        decode_wide_lossy(&buffer)
    }

    /// The title. Reading it does not block if the window's program hangs.
    pub fn title(self) -> String {
        let mut buffer = [0; 1024];
        // SAFETY: the length argument is the length of `buffer`.
        unsafe { GetWindowTextW(self.as_raw(), buffer.as_mut_ptr(), 1024) };
        decode_wide_lossy(&buffer)
    }

    fn get_window_long(self, index: WINDOW_LONG_PTR_INDEX) -> i32 {
        // SAFETY: Windows validates the handle and `index`.
        unsafe { GetWindowLongW(self.as_raw(), index) }
    }

    /// The `WS_*` flags, and the style flags that are specific to the window class.
    pub fn style(self) -> u32 {
        self.get_window_long(GWL_STYLE).cast_unsigned()
    }

    /// The `WS_EX_*` flags.
    pub fn extended_style(self) -> u32 {
        self.get_window_long(GWL_EXSTYLE).cast_unsigned()
    }

    /// The id of a control within its dialog.
    pub fn control_id(self) -> i32 {
        self.get_window_long(GWL_ID)
    }

    /// The ids of the thread and process that created the window, or `None` if it is destroyed.
    pub fn thread_and_process_ids(self) -> Option<(u32, u32)> {
        let mut process_id = 0;
        // SAFETY: only `process_id` is written.
        let thread_id = unsafe { GetWindowThreadProcessId(self.as_raw(), &raw mut process_id) };
        (thread_id != 0).then_some((thread_id, process_id))
    }

    /// `T` must consist only of integers.
    fn get_dwm_attribute<T: Default>(self, attribute: i32) -> Option<T> {
        let mut value = T::default();
        // SAFETY: the pointer and size are those of `value`, and any bytes are a valid `T`.
        let status = unsafe {
            DwmGetWindowAttribute(
                self.as_raw(),
                attribute.cast_unsigned(),
                (&raw mut value).cast(),
                size_of_u32::<T>(),
            )
        };
        (status >= 0).then_some(value)
    }

    /// Returns whether the compositor hides this visible window, as on another virtual desktop.
    pub fn is_cloaked(self) -> bool {
        self.get_dwm_attribute::<u32>(DWMWA_CLOAKED).is_some_and(|reason| reason != 0)
    }

    /// The bounds in screen coordinates, including the invisible resize border.
    pub fn outer_bounds(self) -> Option<Bounds> {
        let mut rect = RECT::default();
        // SAFETY: only `rect` is written.
        let status = unsafe { GetWindowRect(self.as_raw(), &raw mut rect) };
        (status != 0).then(|| rect_to_bounds(rect))
    }

    /// The bounds of a top-level window in screen coordinates, without the invisible resize border.
    pub fn visible_bounds(self) -> Option<Bounds> {
        match self.get_dwm_attribute(DWMWA_EXTENDED_FRAME_BOUNDS) {
            Some(rect) => Some(rect_to_bounds(rect)),
            None => self.outer_bounds(),
        }
    }

    /// The origin of the client area, in screen coordinates.
    pub fn client_origin(self) -> (i32, i32) {
        let mut point = POINT::default();
        // SAFETY: only `point` is written.
        unsafe { ClientToScreen(self.as_raw(), &raw mut point) };
        (point.x, point.y)
    }

    /// Sets the outer bounds, without waiting for the window's program.
    pub fn set_bounds(self, [x, y, width, height]: Bounds) {
        let flags = SWP_NOZORDER | SWP_NOACTIVATE | SWP_ASYNCWINDOWPOS;
        // SAFETY: Windows validates the handle, and ignores the null handle with `SWP_NOZORDER`.
        unsafe { SetWindowPos(self.as_raw(), ptr::null_mut(), x, y, width, height, flags) };
    }

    /// Restores a minimized or maximized window, without waiting for its program.
    pub fn restore(self) {
        // SAFETY: Windows validates the handle.
        unsafe { ShowWindowAsync(self.as_raw(), SW_RESTORE) };
    }

    /// Makes this the foreground window, and returns whether Windows allowed that.
    ///
    /// Windows allows it for the process that sent the last input event.
    pub fn set_foreground(self) -> bool {
        // SAFETY: Windows validates the handle.
        unsafe { SetForegroundWindow(self.as_raw()) != 0 }
    }

    /// The control that has the keyboard focus in this window's thread.
    pub fn focused_control(self) -> Option<Self> {
        let (thread_id, _) = self.thread_and_process_ids()?;
        let mut info =
            GUITHREADINFO { cbSize: size_of_u32::<GUITHREADINFO>(), ..Default::default() };
        // SAFETY: `cbSize` bounds the write to `info`.
        unsafe { GetGUIThreadInfo(thread_id, &raw mut info) };
        Self::from_raw(info.hwndFocus)
    }

    /// Shares the focus and the key states between the calling thread and this window's thread,
    /// until the result is dropped.
    pub fn attach_input(self) -> Option<InputAttachment> {
        let (thread_id, _) = self.thread_and_process_ids()?;
        // SAFETY: neither call takes a pointer.
        if unsafe { AttachThreadInput(GetCurrentThreadId(), thread_id, 1) } == 0 {
            return None;
        }
        Some(InputAttachment { thread_id })
    }
}

/// The guard that [`WindowHandle::attach_input`] returns.
pub struct InputAttachment {
    thread_id: u32,
}

impl InputAttachment {
    /// Gives `control` the keyboard focus.
    pub fn set_focus(&self, control: WindowHandle) {
        // SAFETY: Windows validates the handle.
        unsafe { SetFocus(control.as_raw()) };
    }

    /// Marks `virtual_key` as pressed or released for the attached thread, without an input event.
    pub fn set_key_state(&self, virtual_key: u8, is_down: bool) {
        let mut key_states = [0; 256];
        // SAFETY: `key_states` has the 256 bytes that both calls access.
        unsafe {
            GetKeyboardState(key_states.as_mut_ptr());
            key_states[usize::from(virtual_key)] = u8::from(is_down) << 7;
            SetKeyboardState(key_states.as_ptr());
        }
    }
}

impl Drop for InputAttachment {
    fn drop(&mut self) {
        // SAFETY: neither call takes a pointer.
        unsafe { AttachThreadInput(GetCurrentThreadId(), self.thread_id, 0) };
    }
}

fn rect_to_bounds(RECT { left, top, right, bottom }: RECT) -> Bounds {
    [left, top, right.saturating_sub(left), bottom.saturating_sub(top)]
}
