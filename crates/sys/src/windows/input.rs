//! Input injection: the mouse, the keyboard, and synthetic touchscreens and pens.

use std::ffi::CStr;
use std::io::{self, ErrorKind};
use std::mem::transmute;
use std::time::Duration;

use windows_sys::Win32::Foundation::{ERROR_NOT_READY, POINT, RECT};
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleW, GetProcAddress};
use windows_sys::Win32::UI::Controls::{
    HSYNTHETICPOINTERDEVICE, POINTER_FEEDBACK_DEFAULT, POINTER_TYPE_INFO, POINTER_TYPE_INFO_0,
};
use windows_sys::Win32::UI::Input::KeyboardAndMouse::*;
use windows_sys::Win32::UI::Input::Pointer::{POINTER_INFO, POINTER_PEN_INFO, POINTER_TOUCH_INFO};
use windows_sys::Win32::UI::WindowsAndMessaging::{
    GetSystemMetrics, PEN_MASK_PRESSURE, PT_PEN, PT_TOUCH, SM_SWAPBUTTON, SetCursorPos,
    TOUCH_MASK_CONTACTAREA, TOUCH_MASK_PRESSURE,
};
use windows_sys::w;

use super::ffi::{check_bool, check_non_null, size_of_u32};
use super::window::WindowHandle;

/// The flag of `ToUnicodeEx` that leaves the keyboard state, such as a pending dead key, unchanged.
const PRESERVE_KEYBOARD_STATE: u32 = 4;
const MAX_TOUCH_CONTACTS: u32 = 10;
const INJECTION_RETRY_DELAY: Duration = Duration::from_millis(1);

fn send_input(input_type: INPUT_TYPE, event: INPUT_0) -> io::Result<()> {
    let input = INPUT { r#type: input_type, Anonymous: event };
    // SAFETY: the count, pointer and size describe exactly `input`.
    let sent_count =
        unsafe { SendInput(1, &raw const input, size_of_u32::<INPUT>().cast_signed()) };
    check_bool(sent_count.cast_signed())
}

/// Sends a mouse event with the `MOUSEEVENTF_*` `flags`. `data` is a wheel delta or a button id.
pub fn send_mouse_event(flags: u32, (dx, dy): (i32, i32), data: i32) -> io::Result<()> {
    let event = MOUSEINPUT {
        dx,
        dy,
        mouseData: data.cast_unsigned(),
        dwFlags: flags,
        ..Default::default()
    };
    send_input(INPUT_MOUSE, INPUT_0 { mi: event })
}

/// Moves the cursor to an exact pixel, which the normalized coordinates of an event can miss.
pub fn set_cursor_position(x: i32, y: i32) -> io::Result<()> {
    // SAFETY: the call takes no pointer.
    check_bool(unsafe { SetCursorPos(x, y) })
}

/// Returns whether the user has swapped the left and right mouse buttons.
pub fn are_buttons_swapped() -> bool {
    // SAFETY: the call takes no pointer.
    unsafe { GetSystemMetrics(SM_SWAPBUTTON) != 0 }
}

/// Sends a keyboard event with the `KEYEVENTF_*` `flags`.
pub fn send_key_event(flags: u32, virtual_key: u8, scan_code: u16) -> io::Result<()> {
    let event = KEYBDINPUT {
        wVk: virtual_key.into(),
        wScan: scan_code,
        dwFlags: flags,
        ..Default::default()
    };
    send_input(INPUT_KEYBOARD, INPUT_0 { ki: event })
}

/// Returns the scan code that a keyboard sends for `virtual_key`.
pub fn get_scan_code(virtual_key: u8) -> u8 {
    // SAFETY: the call takes no pointer.
    let scan_code = unsafe { MapVirtualKeyW(virtual_key.into(), MAPVK_VK_TO_VSC) };
    scan_code.to_le_bytes()[0]
}

/// Returns the virtual key and the modifier mask that type `code_unit` in the keyboard layout of
/// the foreground window. The mask has 1 for Shift, 2 for Control and 4 for Alt.
///
/// Returns `None` for a dead key, which types nothing by itself.
pub fn find_virtual_key(code_unit: u16) -> Option<(u8, u8)> {
    let thread_id = WindowHandle::foreground()
        .and_then(WindowHandle::thread_and_process_ids)
        .map_or(0, |(thread_id, _)| thread_id);
    // SAFETY: the call takes no pointer.
    let layout = unsafe { GetKeyboardLayout(thread_id) };
    // SAFETY: Windows validates the layout handle.
    let [virtual_key, modifiers] = unsafe { VkKeyScanExW(code_unit, layout) }.to_le_bytes();
    let mut key_states = [0; 256];
    for (bit, modifier) in [VK_SHIFT, VK_CONTROL, VK_MENU].into_iter().enumerate() {
        key_states[usize::from(modifier)] = ((modifiers >> bit) & 1) << 7;
    }
    let mut typed_units = [0; 4];
    // SAFETY: `key_states` has the 256 bytes that are read, and the length argument is the length
    // of `typed_units`.
    let typed_count = unsafe {
        ToUnicodeEx(
            virtual_key.into(),
            0,
            key_states.as_ptr(),
            typed_units.as_mut_ptr(),
            4,
            PRESERVE_KEYBOARD_STATE,
            layout,
        )
    };
    (typed_count == 1 && typed_units[0] == code_unit).then_some((virtual_key, modifiers))
}

/// Returns whether Caps Lock is on.
pub fn is_caps_lock_on() -> bool {
    // SAFETY: the call takes no pointer.
    unsafe { GetKeyState(VK_CAPITAL.into()) & 1 == 1 }
}

type UntypedFn = unsafe extern "system" fn() -> isize;
type CreateDeviceFn = unsafe extern "system" fn(i32, u32, i32) -> HSYNTHETICPOINTERDEVICE;
type InjectInputFn =
    unsafe extern "system" fn(HSYNTHETICPOINTERDEVICE, *const POINTER_TYPE_INFO, u32) -> i32;

/// The `POINTER_FLAG_*` flags, the position relative to the top left of the virtual screen, and the
/// pressure from 0 to 1024.
pub type PointerContact = (u32, (i32, i32), u32);

/// A synthetic touchscreen or pen. The device exists until this process exits.
pub struct Digitizer {
    device: HSYNTHETICPOINTERDEVICE,
    inject_input: InjectInputFn,
    is_pen: bool,
}

impl Digitizer {
    /// Creates a pen, or a touchscreen with ten contacts.
    pub fn new(is_pen: bool) -> io::Result<Self> {
        // A static import would prevent startup on a Windows that lacks these functions.
        let inject_input = find_user32_function(c"InjectSyntheticPointerInput")?;
        let create_device = find_user32_function(c"CreateSyntheticPointerDevice")?;
        // SAFETY: `InjectInputFn` is the documented signature of this function.
        let inject_input = unsafe { transmute::<UntypedFn, InjectInputFn>(inject_input) };
        // SAFETY: `CreateDeviceFn` is the documented signature of this function.
        let create_device = unsafe { transmute::<UntypedFn, CreateDeviceFn>(create_device) };
        let pointer_type = if is_pen { PT_PEN } else { PT_TOUCH };
        let max_contacts = if is_pen { 1 } else { MAX_TOUCH_CONTACTS };
        // SAFETY: the call takes no pointer.
        let device = check_non_null(unsafe {
            create_device(pointer_type, max_contacts, POINTER_FEEDBACK_DEFAULT)
        })?;
        Ok(Self { device, inject_input, is_pen })
    }

    /// Injects one frame, which must list every active contact.
    pub fn inject_contacts(&self, contacts: &[PointerContact]) -> io::Result<()> {
        let frame: Vec<_> = (0..)
            .zip(contacts)
            .map(|(pointer_id, &contact)| self.build_pointer_info(pointer_id, contact))
            .collect();
        match self.inject_frame(&frame) {
            // The previous frame was injected less than 0.1 ms ago.
            Err(error) if error.raw_os_error() == Some(ERROR_NOT_READY.cast_signed()) => {
                std::thread::sleep(INJECTION_RETRY_DELAY);
                self.inject_frame(&frame)
            }
            result => result,
        }
    }

    fn inject_frame(&self, frame: &[POINTER_TYPE_INFO]) -> io::Result<()> {
        let contact_count = u32::try_from(frame.len()).map_err(io::Error::other)?;
        // SAFETY: the device is never destroyed, and the pointer and count are those of `frame`.
        check_bool(unsafe { (self.inject_input)(self.device, frame.as_ptr(), contact_count) })
    }

    fn build_pointer_info(&self, pointer_id: u32, contact: PointerContact) -> POINTER_TYPE_INFO {
        let (flags, (x, y), pressure) = contact;
        let pointer_info = POINTER_INFO {
            pointerType: if self.is_pen { PT_PEN } else { PT_TOUCH },
            pointerId: pointer_id,
            pointerFlags: flags,
            ptPixelLocation: POINT { x, y },
            ..Default::default()
        };
        let mut device_info = POINTER_TYPE_INFO_0::default();
        if self.is_pen {
            device_info.penInfo = POINTER_PEN_INFO {
                pointerInfo: pointer_info,
                penMask: PEN_MASK_PRESSURE,
                pressure,
                ..Default::default()
            };
        } else {
            device_info.touchInfo = POINTER_TOUCH_INFO {
                pointerInfo: pointer_info,
                touchMask: TOUCH_MASK_CONTACTAREA | TOUCH_MASK_PRESSURE,
                rcContact: RECT { left: x - 2, top: y - 2, right: x + 2, bottom: y + 2 },
                pressure,
                ..Default::default()
            };
        }
        POINTER_TYPE_INFO { r#type: pointer_info.pointerType, Anonymous: device_info }
    }
}

fn find_user32_function(name: &CStr) -> io::Result<UntypedFn> {
    // SAFETY: both names are NUL-terminated. The program imports user32, so it stays loaded.
    let function =
        unsafe { GetProcAddress(GetModuleHandleW(w!("user32.dll")), name.as_ptr().cast()) };
    function.ok_or_else(|| {
        let message = format!("this version of Windows lacks {}", name.to_string_lossy());
        io::Error::new(ErrorKind::Unsupported, message)
    })
}
