//! The Java Access Bridge: a library in a Java runtime that communicates with every JVM in the
//! session.
//!
//! The structures are defined in the JDK's `AccessBridgePackages.h`.

use std::ffi::CStr;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::{mem, ptr};

use windows_sys::Win32::Foundation::{HMODULE, HWND};
use windows_sys::Win32::System::LibraryLoader::{
    GetProcAddress, LOAD_WITH_ALTERED_SEARCH_PATH, LoadLibraryExW,
};
use windows_sys::Win32::UI::WindowsAndMessaging::{DispatchMessageW, GetMessageW, MSG};

use super::ffi::{check_non_null, decode_wide_lossy, to_wide_string, truncate_at_nul};
use super::window::{Bounds, WindowHandle};

const MAX_STRING_UNITS: usize = 1024;
const SHORT_STRING_UNITS: usize = 256;
/// The JVM transfers text through a buffer of 10,240 UTF-16 code units.
const TEXT_CHUNK_UNITS: i16 = 8000;

/// `AccessibleContextInfo`.
#[repr(C)]
struct ContextInfo {
    name: [u16; MAX_STRING_UNITS],
    description: [u16; MAX_STRING_UNITS],
    role: [u16; SHORT_STRING_UNITS],
    role_en_us: [u16; SHORT_STRING_UNITS],
    states: [u16; SHORT_STRING_UNITS],
    states_en_us: [u16; SHORT_STRING_UNITS],
    index_in_parent: i32,
    child_count: i32,
    bounds: Bounds,
    interfaces: [i32; 5],
}

#[repr(C)]
struct ActionList<const CAPACITY: usize> {
    count: i32,
    names: [[u16; SHORT_STRING_UNITS]; CAPACITY],
}

/// `AccessibleActions`.
type AvailableActions = ActionList<256>;
/// `AccessibleActionsToDo`.
type RequestedActions = ActionList<32>;
type GetValueFn = unsafe extern "C" fn(i32, i64, *mut u16, i16) -> i32;

/// The functions of the loaded library, which stays loaded until this process exits.
pub struct AccessBridge {
    is_java_window: unsafe extern "C" fn(HWND) -> i32,
    get_window_context: unsafe extern "C" fn(HWND, *mut i32, *mut i64) -> i32,
    get_context_info: unsafe extern "C" fn(i32, i64, *mut ContextInfo) -> i32,
    get_child: unsafe extern "C" fn(i32, i64, i32) -> i64,
    release_object: unsafe extern "C" fn(i32, i64),
    get_actions: unsafe extern "C" fn(i32, i64, *mut AvailableActions) -> i32,
    do_actions: unsafe extern "C" fn(i32, i64, *mut RequestedActions, *mut i32) -> i32,
    request_focus: unsafe extern "C" fn(i32, i64) -> i32,
    set_text: unsafe extern "C" fn(i32, i64, *const u16) -> i32,
    get_text_info: unsafe extern "C" fn(i32, i64, *mut [i32; 3], i32, i32) -> i32,
    get_text_range: unsafe extern "C" fn(i32, i64, i32, i32, *mut u16, i16) -> i32,
    /// For the current, minimum and maximum value.
    value_getters: [GetValueFn; 3],
}

/// # Safety
///
/// `F` must be the function pointer type of the export `name`.
unsafe fn load_symbol<F>(library: HMODULE, name: &CStr) -> io::Result<F> {
    // SAFETY: `name` is NUL-terminated.
    let address = unsafe { GetProcAddress(library, name.as_ptr().cast()) };
    let function = address.ok_or_else(io::Error::last_os_error)?;
    // SAFETY: the caller guarantees that `F` is the type of `function`.
    Ok(unsafe { mem::transmute_copy(&function) })
}

impl AccessBridge {
    /// The file name of the library for this program's pointer width.
    pub const LIBRARY_NAME: &str = match usize::BITS {
        64 => "windowsaccessbridge-64.dll",
        _ => "windowsaccessbridge-32.dll",
    };

    /// Loads the library from a Java runtime's `bin` directory. JVMs register asynchronously.
    pub fn load(bin_directory: &Path) -> io::Result<&'static Self> {
        let library_path = to_wide_string(bin_directory.join(Self::LIBRARY_NAME))?;
        // SAFETY: `library_path` is NUL-terminated.
        let library = check_non_null(unsafe {
            LoadLibraryExW(library_path.as_ptr(), ptr::null_mut(), LOAD_WITH_ALTERED_SEARCH_PATH)
        })?;
        // SAFETY: the field types match the declarations in the JDK's `AccessBridgeCalls.h`, and
        // the pointers stay valid because the library is never unloaded.
        let bridge = unsafe {
            Self {
                is_java_window: load_symbol(library, c"isJavaWindow")?,
                get_window_context: load_symbol(library, c"getAccessibleContextFromHWND")?,
                get_context_info: load_symbol(library, c"getAccessibleContextInfo")?,
                get_child: load_symbol(library, c"getAccessibleChildFromContext")?,
                release_object: load_symbol(library, c"releaseJavaObject")?,
                get_actions: load_symbol(library, c"getAccessibleActions")?,
                do_actions: load_symbol(library, c"doAccessibleActions")?,
                request_focus: load_symbol(library, c"requestFocus")?,
                set_text: load_symbol(library, c"setTextContents")?,
                get_text_info: load_symbol(library, c"getAccessibleTextInfo")?,
                get_text_range: load_symbol(library, c"getAccessibleTextRange")?,
                value_getters: [
                    load_symbol(library, c"getCurrentAccessibleValueFromContext")?,
                    load_symbol(library, c"getMinimumAccessibleValueFromContext")?,
                    load_symbol(library, c"getMaximumAccessibleValueFromContext")?,
                ],
            }
        };
        // SAFETY: `AccessBridgeCalls.h` declares `Windows_run` with no parameters and no result.
        let initialize: unsafe extern "C" fn() = unsafe { load_symbol(library, c"Windows_run") }?;
        // SAFETY: `initialize` creates a window on the thread that then runs the message loop, and
        // the loop writes only to `message`.
        std::thread::Builder::new().spawn(move || unsafe {
            initialize();
            let mut message = MSG::default();
            while GetMessageW(&raw mut message, ptr::null_mut(), 0, 0) > 0 {
                DispatchMessageW(&raw const message);
            }
        })?;
        tracing::debug!(?bin_directory, "loaded the Java Access Bridge");
        Ok(Box::leak(Box::new(bridge)))
    }

    /// Returns the accessible object of `window`, or `None` if no registered JVM owns `window`.
    pub fn get_root_object(&'static self, window: WindowHandle) -> Option<AccessibleObject> {
        let mut vm_id = 0;
        let mut context = 0;
        // SAFETY: Windows validates the window handle, and only `vm_id` and `context` are written.
        let is_found = unsafe {
            (self.is_java_window)(window.as_raw()) != 0
                && (self.get_window_context)(window.as_raw(), &raw mut vm_id, &raw mut context) != 0
        };
        if !is_found || context == 0 {
            return None;
        }
        Some(AccessibleObject { bridge: self, vm_id, context })
    }
}

/// The properties of an [`AccessibleObject`].
pub struct AccessibleInfo {
    /// The accessible name.
    pub name: String,
    /// The role, in English.
    pub role: String,
    /// The comma-separated states, in English.
    pub states: String,
    /// The number of children.
    pub child_count: u32,
    /// The bounds, in screen coordinates.
    pub bounds: Bounds,
}

/// A reference to an accessible object. The JVM retains the object until this value is dropped.
pub struct AccessibleObject {
    bridge: &'static AccessBridge,
    vm_id: i32,
    context: i64,
}

impl AccessibleObject {
    /// Reads the current properties. Fails with `NotFound` if the JVM does not return them.
    pub fn get_info(&self) -> io::Result<AccessibleInfo> {
        // SAFETY: all-zero bytes are a valid `ContextInfo`, which has only integers.
        let mut info: ContextInfo = unsafe { mem::zeroed() };
        // SAFETY: `context` is not yet released, and `info` has the layout that the call writes.
        if unsafe { (self.bridge.get_context_info)(self.vm_id, self.context, &raw mut info) } == 0 {
            return Err(ErrorKind::NotFound.into());
        }
        Ok(AccessibleInfo {
            name: decode_wide_lossy(&info.name),
            role: decode_wide_lossy(&info.role_en_us),
            states: decode_wide_lossy(&info.states_en_us),
            child_count: info.child_count.try_into().unwrap_or(0),
            bounds: info.bounds,
        })
    }

    /// Returns the child at `index`.
    pub fn get_child(&self, index: u32) -> Option<Self> {
        let index = index.try_into().ok()?;
        // SAFETY: `context` is not yet released, and the call takes no pointer.
        let context = unsafe { (self.bridge.get_child)(self.vm_id, self.context, index) };
        if context == 0 {
            return None;
        }
        Some(Self { bridge: self.bridge, vm_id: self.vm_id, context })
    }

    /// Performs the object's first action, and returns whether that succeeded.
    ///
    /// If the action opens a modal dialog, the call blocks until the dialog closes.
    pub fn perform_first_action(&self) -> bool {
        // SAFETY: all-zero bytes are a valid `ActionList`, which has only integers.
        let mut available = unsafe { Box::<AvailableActions>::new_zeroed().assume_init() };
        // SAFETY: `context` is not yet released, and `available` is an `AccessibleActions`.
        let status =
            unsafe { (self.bridge.get_actions)(self.vm_id, self.context, &raw mut *available) };
        if status == 0 || available.count < 1 {
            return false;
        }
        let mut requested = RequestedActions { count: 1, names: [[0; SHORT_STRING_UNITS]; _] };
        requested.names[0] = available.names[0];
        let mut failed_index = 0;
        // SAFETY: `requested` is an `AccessibleActionsToDo`, and only `failed_index` is written.
        let status = unsafe {
            (self.bridge.do_actions)(
                self.vm_id,
                self.context,
                &raw mut requested,
                &raw mut failed_index,
            )
        };
        status != 0
    }

    /// Requests the keyboard focus, and returns whether the JVM accepted the request.
    pub fn request_focus(&self) -> bool {
        // SAFETY: `context` is not yet released, and the call takes no pointer.
        unsafe { (self.bridge.request_focus)(self.vm_id, self.context) != 0 }
    }

    /// Replaces the object's text. Returns `false` if `text` exceeds the bridge's length limit.
    pub fn set_text(&self, text: &str) -> bool {
        let Ok(mut buffer) = to_wide_string(text) else { return false };
        if buffer.len() >= MAX_STRING_UNITS {
            return false;
        }
        buffer.resize(MAX_STRING_UNITS, 0);
        // SAFETY: `buffer` is NUL-terminated, and has all the units that the call may copy.
        unsafe { (self.bridge.set_text)(self.vm_id, self.context, buffer.as_ptr()) != 0 }
    }

    /// Returns the object's text, or `None` if the object has no text interface.
    pub fn get_text(&self) -> Option<String> {
        let mut text_info = [0; 3];
        // SAFETY: `text_info` has the layout of `AccessibleTextInfo`, which is three integers.
        let status = unsafe {
            (self.bridge.get_text_info)(self.vm_id, self.context, &raw mut text_info, 0, 0)
        };
        if status == 0 {
            return None;
        }
        let [length, ..] = text_info;
        let mut code_units = Vec::new();
        for first_index in (0..length).step_by(TEXT_CHUNK_UNITS.unsigned_abs().into()) {
            let last_index = first_index.saturating_add(TEXT_CHUNK_UNITS.into()).min(length) - 1;
            let mut chunk = [0; TEXT_CHUNK_UNITS.unsigned_abs() as usize + 1];
            // SAFETY: the length argument is the length of `chunk`, and bounds what is written.
            let status = unsafe {
                (self.bridge.get_text_range)(
                    self.vm_id,
                    self.context,
                    first_index,
                    last_index,
                    chunk.as_mut_ptr(),
                    TEXT_CHUNK_UNITS + 1,
                )
            };
            if status == 0 {
                return None;
            }
            code_units.extend(truncate_at_nul(&chunk));
        }
        Some(String::from_utf16_lossy(&code_units))
    }

    /// Returns the current, minimum and maximum value, in Java's number format.
    pub fn get_value_and_range(&self) -> [Option<String>; 3] {
        self.bridge.value_getters.map(|get_value| {
            let mut buffer = [0; 64];
            // SAFETY: the length argument is the length of `buffer`, and bounds what is written.
            let status = unsafe { get_value(self.vm_id, self.context, buffer.as_mut_ptr(), 64) };
            (status != 0).then(|| decode_wide_lossy(&buffer))
        })
    }
}

impl Drop for AccessibleObject {
    fn drop(&mut self) {
        // SAFETY: each `context` belongs to one `AccessibleObject`, so it is released exactly once.
        unsafe { (self.bridge.release_object)(self.vm_id, self.context) };
    }
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use super::*;

    #[test]
    fn struct_layouts_match_the_jdk_header() {
        assert_eq!(size_of::<ContextInfo>(), 6188);
        assert_eq!(offset_of!(ContextInfo, role_en_us), 4608);
        assert_eq!(offset_of!(ContextInfo, states_en_us), 5632);
        assert_eq!(offset_of!(ContextInfo, bounds), 6152);
        assert_eq!(size_of::<AvailableActions>(), 131_076);
        assert_eq!(size_of::<RequestedActions>(), 16_388);
    }
}
