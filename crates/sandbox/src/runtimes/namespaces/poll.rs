//! Waits for events on file descriptors.

use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use belljar_common::LogError;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::retry_on_intr;

/// A descriptor, and the events to wait for.
pub type PollRequest<'a> = (BorrowedFd<'a>, PollFlags);

/// Returns a request to wait until `fd` is readable.
pub fn request_readable(fd: &impl AsFd) -> PollRequest<'_> {
    (fd.as_fd(), PollFlags::IN)
}

/// Waits until a descriptor is ready or `timeout` elapses. Returns the readiness of each request.
pub fn poll_descriptors(requests: &[PollRequest<'_>], timeout: Option<Duration>) -> Vec<bool> {
    let mut poll_fds: Vec<_> =
        requests.iter().map(|(fd, events)| PollFd::new(fd, *events)).collect();
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    // With open descriptors, the call fails only if the kernel is out of memory.
    retry_on_intr(|| rustix::event::poll(&mut poll_fds, timeout.as_ref()))
        .log_error("poll descriptors");
    poll_fds.iter().map(|poll_fd| !poll_fd.revents().is_empty()).collect()
}

/// Returns whether `fd` becomes readable within `timeout`.
pub fn wait_until_readable(fd: &impl AsFd, timeout: Duration) -> bool {
    poll_descriptors(&[request_readable(fd)], Some(timeout))[0]
}
