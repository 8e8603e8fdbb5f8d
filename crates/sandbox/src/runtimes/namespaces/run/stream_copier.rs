//! Copies bytes between the terminal and the command, without blocking on the command.

use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::PollFlags;
use rustix::io::{Errno, ioctl_fionbio};

use crate::runtimes::namespaces::poll::{PollRequest, poll_descriptors};

/// Two reads of a pty. With a larger buffer, the command and the terminal alternate instead of
/// running concurrently.
const BUFFER_BYTES: usize = 8 << 10;
/// Processes that were not stopped with the command can write indefinitely.
const MAX_DRAIN_ITERATIONS: usize = 1024;

/// Copies in one direction. Only the command's side is made non-blocking, because the terminal's
/// side is shared with the user's shell.
pub struct StreamCopier {
    source: OwnedFd,
    destination: OwnedFd,
    is_source_blocking: bool,
    buffer: Vec<u8>,
    /// The part of `buffer` that has been read and not yet written.
    pending_range: Range<usize>,
}

/// The source or the destination has been closed.
pub struct StreamClosed;

impl StreamCopier {
    pub fn for_input(terminal: OwnedFd, command: OwnedFd) -> io::Result<Self> {
        ioctl_fionbio(&command, true)?;
        Ok(Self { is_source_blocking: true, ..Self::new(terminal, command) })
    }

    pub fn for_output(command: OwnedFd, terminal: OwnedFd) -> io::Result<Self> {
        ioctl_fionbio(&command, true)?;
        Ok(Self::new(command, terminal))
    }

    fn new(source: OwnedFd, destination: OwnedFd) -> Self {
        Self {
            source,
            destination,
            is_source_blocking: false,
            buffer: Vec::new(),
            pending_range: 0..0,
        }
    }

    pub fn source(&self) -> BorrowedFd<'_> {
        self.source.as_fd()
    }

    /// Returns what to poll for before calling [`Self::copy_available`].
    pub fn poll_request(&self) -> PollRequest<'_> {
        if self.pending_range.is_empty() {
            (self.source.as_fd(), PollFlags::IN)
        } else {
            (self.destination.as_fd(), PollFlags::OUT)
        }
    }

    /// Copies as much as one write accepts. Returns the bytes that this call has read.
    pub fn copy_available(&mut self) -> Result<&[u8], StreamClosed> {
        let mut read_length = 0;
        if self.pending_range.is_empty() {
            read_length = self.fill_buffer()?;
            self.pending_range = 0..read_length;
        }
        if !self.pending_range.is_empty() {
            match rustix::io::write(&self.destination, &self.buffer[self.pending_range.clone()]) {
                Ok(written_length) => self.pending_range.start += written_length,
                Err(Errno::AGAIN | Errno::INTR) => {}
                Err(_) => return Err(StreamClosed),
            }
        }
        Ok(&self.buffer[..read_length])
    }

    fn fill_buffer(&mut self) -> Result<usize, StreamClosed> {
        self.buffer.resize(BUFFER_BYTES, 0);
        let mut filled_length = 0;
        loop {
            match rustix::io::read(&self.source, &mut self.buffer[filled_length..]) {
                Err(Errno::AGAIN | Errno::INTR) => return Ok(filled_length),
                Ok(0) | Err(_) if filled_length == 0 => return Err(StreamClosed),
                Ok(0) | Err(_) => return Ok(filled_length),
                Ok(read_length) => filled_length += read_length,
            }
            if self.is_source_blocking || filled_length == BUFFER_BYTES {
                return Ok(filled_length);
            }
        }
    }

    /// Copies everything that the command has written so far.
    pub fn drain_source(&mut self) {
        for _ in 0..MAX_DRAIN_ITERATIONS {
            let had_pending_bytes = !self.pending_range.is_empty();
            if had_pending_bytes {
                poll_descriptors(&[self.poll_request()], None);
            }
            let Ok(read_bytes) = self.copy_available() else { return };
            if !had_pending_bytes && read_bytes.is_empty() {
                return;
            }
        }
    }
}
