//! Signal masks, and synchronous signal delivery through a signalfd.
//!
//! This module does not log, because it also runs between `clone` and `execve`.

use std::mem::{self, MaybeUninit};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::{io, ptr};

use rustix::process::Signal;

use super::errno::check_errno;

/// A set of signals.
#[derive(Clone, Copy)]
pub struct SignalSet(libc::sigset_t);

impl SignalSet {
    /// Creates a set that contains exactly `signals`.
    pub fn new(signals: &[Signal]) -> Self {
        let mut set = MaybeUninit::zeroed();
        // SAFETY: both calls write only inside `set`, a zero-initialized array of integers.
        unsafe {
            libc::sigemptyset(set.as_mut_ptr());
            for signal in signals {
                libc::sigaddset(set.as_mut_ptr(), signal.as_raw());
            }
            Self(set.assume_init())
        }
    }

    /// Blocks these signals in the calling thread, and returns the previous mask.
    pub fn block(&self) -> Self {
        self.change_mask(libc::SIG_BLOCK)
    }

    /// Unblocks these signals in the calling thread, and returns the previous mask.
    pub fn unblock(&self) -> Self {
        self.change_mask(libc::SIG_UNBLOCK)
    }

    /// Replaces the calling thread's mask with this set.
    pub fn set_as_mask(&self) {
        self.change_mask(libc::SIG_SETMASK);
    }

    fn change_mask(&self, operation: libc::c_int) -> Self {
        let mut previous_mask = Self::new(&[]);
        // SAFETY: both pointers refer to initialized sets that outlive the call.
        unsafe { libc::sigprocmask(operation, &raw const self.0, &raw mut previous_mask.0) };
        previous_mask
    }
}

/// A signal that was read from a [`SignalReceiver`].
#[derive(Clone, Copy, Debug)]
pub struct ReceivedSignal {
    /// The signal number.
    pub signal: Signal,
    /// Whether the sender is the kernel, as it is for the signals that a terminal generates.
    pub is_from_kernel: bool,
}

/// Blocks a set of signals until dropped. Its descriptor is readable while one of them is pending.
pub struct SignalReceiver {
    fd: OwnedFd,
    previous_mask: SignalSet,
}

impl SignalReceiver {
    /// Blocks `signals` and opens a signalfd for them.
    pub fn new(signals: &[Signal]) -> io::Result<Self> {
        let set = SignalSet::new(signals);
        let flags = libc::SFD_CLOEXEC | libc::SFD_NONBLOCK;
        // SAFETY: `set` is initialized, and the kernel only reads it.
        let raw_fd = check_errno(unsafe { libc::signalfd(-1, &raw const set.0, flags) })?;
        // SAFETY: `signalfd(-1, ..)` returns a new descriptor, which has no other owner.
        let fd = unsafe { OwnedFd::from_raw_fd(raw_fd) };
        Ok(Self { fd, previous_mask: set.block() })
    }

    /// Dequeues the next pending signal without blocking.
    pub fn try_receive(&self) -> Option<ReceivedSignal> {
        // SAFETY: all-zero bytes are a valid `signalfd_siginfo`, which has only integers.
        let mut info: libc::signalfd_siginfo = unsafe { mem::zeroed() };
        let size = size_of_val(&info);
        // SAFETY: `info` is valid for writes of `size` bytes.
        let length = unsafe { libc::read(self.fd.as_raw_fd(), (&raw mut info).cast(), size) };
        // The read fails with `EAGAIN` if no signal is pending.
        if length == -1 {
            return None;
        }
        Some(ReceivedSignal {
            signal: Signal::from_named_raw(info.ssi_signo.cast_signed())?,
            is_from_kernel: info.ssi_code == libc::SI_KERNEL,
        })
    }

    /// The signal mask from before this receiver was created.
    pub fn previous_mask(&self) -> SignalSet {
        self.previous_mask
    }
}

impl AsFd for SignalReceiver {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

impl Drop for SignalReceiver {
    fn drop(&mut self) {
        self.previous_mask.set_as_mask();
    }
}

/// Resets the disposition of `signal` to the default, even if this process inherited `SIG_IGN`.
pub fn restore_default_action(signal: Signal) {
    // SAFETY: a zeroed `sigaction` is valid and means `SIG_DFL`, so no handler is installed.
    unsafe {
        let default_action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal.as_raw(), &raw const default_action, ptr::null_mut());
    }
}
