//! Sessions and process groups.
//!
//! If the leader of a session or process group is outside the caller's PID namespace, the id is 0,
//! which rustix cannot return.

use std::os::fd::{AsFd, AsRawFd};

/// Returns whether this process is the leader of its session.
pub fn is_session_leader() -> bool {
    // SAFETY: neither call takes a pointer or changes any state.
    unsafe { libc::getsid(0) == libc::getpid() }
}

/// Returns whether this process can read from `terminal` without being stopped by `SIGTTIN`.
///
/// That is always the case if `terminal` is not the controlling terminal of this process.
pub fn is_in_foreground(terminal: impl AsFd) -> bool {
    // SAFETY: the descriptor is borrowed, so it is open, and the call takes no pointer.
    let foreground_group = unsafe { libc::tcgetpgrp(terminal.as_fd().as_raw_fd()) };
    // SAFETY: the call takes no argument and changes no state.
    foreground_group == -1 || foreground_group == unsafe { libc::getpgrp() }
}
