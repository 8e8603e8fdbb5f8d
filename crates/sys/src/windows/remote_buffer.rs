//! Window messages whose structures must be in the memory of the receiving process.

use std::ffi::c_void;
use std::io::{self, ErrorKind};
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::ptr;
use std::time::Instant;

use windows_sys::Win32::System::Diagnostics::Debug::{ReadProcessMemory, WriteProcessMemory};
use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_RELEASE, MEM_RESERVE, PAGE_READWRITE, VirtualAllocEx, VirtualFreeEx,
};
use windows_sys::Win32::System::Threading::{
    PROCESS_VM_OPERATION, PROCESS_VM_READ, PROCESS_VM_WRITE,
};

use super::ffi::{check_bool, check_non_null, pointer_to_lparam};
use super::message::WindowMessage;
use super::process::ProcessHandle;
use super::window::WindowHandle;

/// A buffer in a control's process, for messages whose structures Windows does not marshal.
pub struct RemoteBuffer {
    control: WindowHandle,
    process: ProcessHandle,
    /// Null after a message has failed, because the allocation is then leaked.
    remote_pointer: *mut c_void,
}

impl RemoteBuffer {
    /// The size of the buffer.
    pub const SIZE_BYTES: usize = 4096;

    /// Allocates a buffer in the process that owns `control`.
    pub fn new(control: WindowHandle) -> io::Result<Self> {
        let (_, pid) = control.thread_and_process_ids().ok_or(ErrorKind::NotFound)?;
        let access = PROCESS_VM_OPERATION | PROCESS_VM_READ | PROCESS_VM_WRITE;
        let process = ProcessHandle::open_with_access(pid, access)?;
        // SAFETY: Windows chooses the address, so no memory that is in use changes.
        let remote_pointer = check_non_null(unsafe {
            VirtualAllocEx(
                process.as_handle().as_raw_handle(),
                ptr::null(),
                Self::SIZE_BYTES,
                MEM_COMMIT | MEM_RESERVE,
                PAGE_READWRITE,
            )
        })?;
        Ok(Self { control, process, remote_pointer })
    }

    /// The address of the buffer in the control's process.
    pub fn address(&self) -> u64 {
        self.remote_pointer.addr() as u64
    }

    /// Returns whether the control's process has 32-bit pointers.
    pub fn is_32_bit(&self) -> bool {
        self.process.is_32_bit()
    }

    /// Copies `contents` to the buffer, sends `message` with the buffer's address as its `LPARAM`,
    /// and copies the buffer back to `contents`.
    pub fn send_message(
        &mut self,
        message: WindowMessage,
        wparam: usize,
        contents: &mut [u8; Self::SIZE_BYTES],
        deadline: Instant,
    ) -> io::Result<()> {
        if self.remote_pointer.is_null() {
            return Err(io::Error::other("the control has not responded to an earlier message"));
        }
        let process = self.process.as_handle().as_raw_handle();
        let remote = self.remote_pointer;
        let local = contents.as_mut_ptr().cast();
        // SAFETY: `local` and `remote` are both valid for `SIZE_BYTES` bytes.
        check_bool(unsafe {
            WriteProcessMemory(process, remote, local, Self::SIZE_BYTES, ptr::null_mut())
        })?;
        let lparam = pointer_to_lparam(remote);
        if let Err(error) = self.control.send_message(message, wparam, lparam, deadline) {
            // The control can still process the message later, so the buffer must never be freed.
            self.remote_pointer = ptr::null_mut();
            tracing::debug!(?message, %error, "leaking a remote buffer after a failed message");
            return Err(error);
        }
        // SAFETY: `local` and `remote` are both valid for `SIZE_BYTES` bytes.
        check_bool(unsafe {
            ReadProcessMemory(process, remote, local, Self::SIZE_BYTES, ptr::null_mut())
        })
    }
}

impl Drop for RemoteBuffer {
    fn drop(&mut self) {
        if !self.remote_pointer.is_null() {
            let process = self.process.as_handle().as_raw_handle();
            // SAFETY: the pointer is the allocation of `new`, and no pending message refers to it.
            unsafe { VirtualFreeEx(process, self.remote_pointer, 0, MEM_RELEASE) };
        }
    }
}
