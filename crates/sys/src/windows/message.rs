//! Window messages to other processes.

use std::io::{self, ErrorKind};
use std::time::Instant;

use windows_sys::Win32::Foundation::{RECT, SetLastError};
use windows_sys::Win32::UI::Controls::{self as controls, EM_REPLACESEL, EM_SETSEL};
use windows_sys::Win32::UI::WindowsAndMessaging::*;

use super::ffi::{check_bool, decode_wide_lossy, pointer_to_lparam, to_wide_string};
use super::window::WindowHandle;

/// Text with more UTF-16 code units is truncated.
const MAX_TEXT_UNITS: usize = 64 << 20;
/// `LB_GETTEXT` takes no buffer size, so the buffer has spare capacity for an item that is replaced
/// after its length has been read.
const LIST_ITEM_SPARE_UNITS: usize = 32 << 10;

/// A message for which Windows dereferences no pointer in the sending process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
#[expect(missing_docs, reason = "each variant is documented under the name of its constant")]
pub enum WindowMessage {
    Null = WM_NULL,
    Command = WM_COMMAND,
    SystemCommand = WM_SYSCOMMAND,
    KeyDown = WM_KEYDOWN,
    KeyUp = WM_KEYUP,
    Character = WM_CHAR,
    HorizontalScroll = WM_HSCROLL,
    VerticalScroll = WM_VSCROLL,
    ButtonGetCheck = BM_GETCHECK,
    ButtonClick = BM_CLICK,
    ComboGetDroppedState = CB_GETDROPPEDSTATE,
    ListGetCount = LB_GETCOUNT,
    ListGetSelected = LB_GETSEL,
    ListGetTopIndex = LB_GETTOPINDEX,
    ListSetTopIndex = LB_SETTOPINDEX,
    TabGetItemCount = controls::TCM_GETITEMCOUNT,
    TabGetSelection = controls::TCM_GETCURSEL,
    TabGetItem = controls::TCM_GETITEMW,
    TabGetItemRect = controls::TCM_GETITEMRECT,
    TabSetFocus = controls::TCM_SETCURFOCUS,
    ListViewGetItemCount = controls::LVM_GETITEMCOUNT,
    ListViewGetItemState = controls::LVM_GETITEMSTATE,
    ListViewGetItemText = controls::LVM_GETITEMTEXTW,
    ListViewGetItemRect = controls::LVM_GETITEMRECT,
    ListViewGetTopIndex = controls::LVM_GETTOPINDEX,
    ListViewEnsureVisible = controls::LVM_ENSUREVISIBLE,
    /// `TBM_GETPOS`.
    SliderGetPosition = WM_USER,
    SliderGetMinimum = controls::TBM_GETRANGEMIN,
    SliderGetMaximum = controls::TBM_GETRANGEMAX,
    SliderSetPosition = controls::TBM_SETPOS,
    ProgressGetRange = controls::PBM_GETRANGE,
    ProgressGetPosition = controls::PBM_GETPOS,
}

impl WindowHandle {
    /// # Safety
    ///
    /// If `message` treats `lparam` as a pointer, `lparam` must point to the data that `message`
    /// expects. Windows copies that data between the processes.
    unsafe fn send_raw_message(
        self,
        message: u32,
        wparam: usize,
        lparam: isize,
        deadline: Instant,
    ) -> io::Result<usize> {
        match self.thread_and_process_ids() {
            // A window of this process would receive the pointers without marshalling.
            Some((_, pid)) if pid != std::process::id() => {}
            _ => return Err(ErrorKind::NotFound.into()),
        }
        let remaining = deadline.saturating_duration_since(Instant::now());
        let timeout_ms = u32::try_from(remaining.as_millis()).unwrap_or(u32::MAX).max(1);
        let flags = SMTO_ABORTIFHUNG | SMTO_ERRORONEXIT;
        let mut result = 0;
        // SAFETY: the caller guarantees `lparam`, and the only other write is to `result`.
        let status = unsafe {
            // Some failures set no error code, so the code of an earlier call must be cleared.
            SetLastError(0);
            SendMessageTimeoutW(
                self.as_raw(),
                message,
                wparam,
                lparam,
                flags,
                timeout_ms,
                &raw mut result,
            )
        };
        if status != 0 {
            return Ok(result);
        }
        let error = io::Error::last_os_error();
        if self.thread_and_process_ids().is_none() {
            Err(ErrorKind::NotFound.into())
        } else if error.kind() == ErrorKind::PermissionDenied {
            Err(error)
        } else {
            Err(ErrorKind::TimedOut.into())
        }
    }

    /// Sends `message`, waits until `deadline` at most, and returns the low 32 bits of the result.
    pub fn send_message(
        self,
        message: WindowMessage,
        wparam: usize,
        lparam: isize,
        deadline: Instant,
    ) -> io::Result<i32> {
        // SAFETY: no `WindowMessage` makes Windows dereference `lparam` in this process.
        let result = unsafe { self.send_raw_message(message as u32, wparam, lparam, deadline) }?;
        Ok(u32::try_from(result & 0xFFFF_FFFF).unwrap_or(0).cast_signed())
    }

    /// Adds `message` to the window's queue without waiting.
    pub fn post_message(
        self,
        message: WindowMessage,
        wparam: usize,
        lparam: isize,
    ) -> io::Result<()> {
        // SAFETY: Windows dereferences no pointer in a posted message.
        check_bool(unsafe { PostMessageW(self.as_raw(), message as u32, wparam, lparam) })
    }

    /// Returns the text of a control.
    pub fn get_text(self, deadline: Instant) -> io::Result<String> {
        // SAFETY: `WM_GETTEXTLENGTH` takes no pointer.
        let length = unsafe { self.send_raw_message(WM_GETTEXTLENGTH, 0, 0, deadline) }?;
        let mut buffer = vec![0_u16; length.min(MAX_TEXT_UNITS) + 1];
        let lparam = pointer_to_lparam(buffer.as_mut_ptr());
        // SAFETY: `WM_GETTEXT` writes at most `wparam` code units, which is the length of `buffer`.
        unsafe { self.send_raw_message(WM_GETTEXT, buffer.len(), lparam, deadline) }?;
        Ok(decode_wide_lossy(&buffer))
    }

    /// Replaces the text of an edit control as a paste does, so that its program is notified.
    pub fn replace_text(self, text: &str, deadline: Instant) -> io::Result<()> {
        let mut buffer = to_wide_string(text)?;
        // SAFETY: `EM_SETSEL` takes no pointer.
        unsafe { self.send_raw_message(EM_SETSEL, 0, -1, deadline) }?;
        let lparam = pointer_to_lparam(buffer.as_mut_ptr());
        // SAFETY: `EM_REPLACESEL` reads a string, and `buffer` is NUL-terminated.
        unsafe { self.send_raw_message(EM_REPLACESEL, 1, lparam, deadline) }?;
        Ok(())
    }

    /// Returns the text of the list box item at `index`.
    pub fn get_list_item_text(self, index: usize, deadline: Instant) -> io::Result<String> {
        // SAFETY: `LB_GETTEXTLEN` takes no pointer.
        let length = unsafe { self.send_raw_message(LB_GETTEXTLEN, index, 0, deadline) }?;
        if length > MAX_TEXT_UNITS {
            return Ok(String::new());
        }
        let mut buffer = vec![0_u16; length + LIST_ITEM_SPARE_UNITS];
        let lparam = pointer_to_lparam(buffer.as_mut_ptr());
        // SAFETY: `LB_GETTEXT` writes the item and a NUL. They fit in `buffer` unless the item has
        // grown by `LIST_ITEM_SPARE_UNITS` since the previous message.
        unsafe { self.send_raw_message(LB_GETTEXT, index, lparam, deadline) }?;
        Ok(decode_wide_lossy(&buffer))
    }

    /// Returns the left, top, right and bottom of the list box item at `index`, in the client
    /// coordinates of the list box.
    pub fn get_list_item_edges(self, index: usize, deadline: Instant) -> io::Result<[i32; 4]> {
        let mut rect = RECT::default();
        let lparam = pointer_to_lparam(&raw mut rect);
        // SAFETY: `LB_GETITEMRECT` writes one `RECT`.
        unsafe { self.send_raw_message(LB_GETITEMRECT, index, lparam, deadline) }?;
        Ok([rect.left, rect.top, rect.right, rect.bottom])
    }
}
