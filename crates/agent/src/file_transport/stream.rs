//! A byte stream in each direction, stored as numbered segment files. The writer appends to a
//! segment, and the reader removes it.
//!
//! A segment is a sequence of chunks. Each chunk starts with a 16-bit little-endian header, which
//! is either the length of the data that follows or a control code.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
#[cfg(target_os = "linux")]
use std::os::unix::fs::OpenOptionsExt;
#[cfg(windows)]
use std::os::windows::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use belljar_common::{IfFound, LogError};
use parking_lot::Mutex;
#[cfg(target_os = "linux")]
use rustix::fs::OFlags;

use super::backoff::{MIN_POLL_INTERVAL, PollBackoff};
use crate::noise::Role;

#[cfg(target_os = "linux")]
const UNTRUSTED_OPEN_FLAGS: i32 = OFlags::NOFOLLOW.union(OFlags::NONBLOCK).bits().cast_signed();
/// `FILE_FLAG_OPEN_REPARSE_POINT`.
#[cfg(windows)]
const UNTRUSTED_OPEN_FLAGS: u32 = 0x0020_0000;

const HEARTBEAT_CODE: u16 = 0;
const NEXT_SEGMENT_CODE: u16 = u16::MAX - 1;
const END_OF_STREAM_CODE: u16 = u16::MAX;
const MAX_CHUNK_BYTES: u16 = 60_000;

/// The writer starts a new segment when the current one has reached this size.
const SEGMENT_BYTES: usize = 256 << 10;
/// The writer blocks rather than exceed this limit.
const MAX_UNREAD_SEGMENTS: u64 = 8;
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
/// A peer that has written nothing for this long is considered dead.
pub const IDLE_TIMEOUT: Duration = Duration::from_secs(15);

/// Returns the name of the connection if `file_name` is the first segment of an initiator.
pub fn parse_connection_name(file_name: &OsStr) -> Option<String> {
    file_name.to_str()?.strip_suffix(".call.0").map(Into::into)
}

/// Opens a file that the peer controls, without following a symlink or blocking on a FIFO.
fn open_untrusted_file(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(UNTRUSTED_OPEN_FLAGS).open(path)
}

/// The paths of the segments of one direction.
struct SegmentPaths {
    prefix: PathBuf,
}

impl SegmentPaths {
    fn get_path(&self, index: u64) -> PathBuf {
        self.prefix.with_added_extension(index.to_string())
    }

    /// Removes every segment that can exist while one peer is at `current_index`.
    fn remove_all(&self, current_index: u64) {
        let first_index = current_index.saturating_sub(MAX_UNREAD_SEGMENTS);
        for index in first_index..=current_index + MAX_UNREAD_SEGMENTS {
            fs::remove_file(self.get_path(index)).if_found().log_error("remove a segment file");
        }
    }
}

/// One peer's end of a connection.
pub struct FileConnection {
    outgoing_paths: SegmentPaths,
    incoming_paths: SegmentPaths,
    segment_writer: Mutex<SegmentWriter>,
    is_closed: AtomicBool,
}

struct SegmentWriter {
    /// `None` after the connection is closed.
    file: Option<File>,
    index: u64,
    written_bytes: usize,
}

impl SegmentWriter {
    fn create(paths: &SegmentPaths, index: u64) -> io::Result<Self> {
        let file = File::create_new(paths.get_path(index))?;
        Ok(Self { file: Some(file), index, written_bytes: 0 })
    }

    fn append_chunk(&mut self, header: u16, data: &[u8]) -> io::Result<()> {
        let chunk = [&header.to_le_bytes(), data].concat();
        self.written_bytes += chunk.len();
        self.file.as_mut().ok_or(ErrorKind::BrokenPipe)?.write_all(&chunk)
    }
}

impl FileConnection {
    /// Creates the first outgoing segment, and starts a thread that sends heartbeats.
    pub fn open(directory: &Path, name: &str, role: Role) -> io::Result<Arc<Self>> {
        let (outgoing_suffix, incoming_suffix) = match role {
            Role::Initiator => ("call", "answer"),
            Role::Responder => ("answer", "call"),
        };
        let paths_for =
            |suffix| SegmentPaths { prefix: directory.join(format!("{name}.{suffix}")) };
        let outgoing_paths = paths_for(outgoing_suffix);
        let connection = Arc::new(Self {
            segment_writer: Mutex::new(SegmentWriter::create(&outgoing_paths, 0)?),
            outgoing_paths,
            incoming_paths: paths_for(incoming_suffix),
            is_closed: AtomicBool::new(false),
        });
        let weak_connection = Arc::downgrade(&connection);
        thread::Builder::new().spawn(move || send_heartbeats(&weak_connection))?;
        Ok(connection)
    }

    /// Returns a reader that waits up to `first_byte_timeout` for the peer's first byte.
    pub fn reader(self: &Arc<Self>, first_byte_timeout: Duration) -> FileReader {
        FileReader {
            connection: Arc::clone(self),
            segment: None,
            segment_index: 0,
            remaining_chunk_bytes: 0,
            timeout: first_byte_timeout,
            backoff: PollBackoff::new(),
        }
    }

    pub fn writer(self: &Arc<Self>) -> FileWriter {
        FileWriter(Arc::clone(self))
    }

    /// Makes local reads and writes fail, and sends the end-of-stream code.
    pub fn close(&self) {
        self.is_closed.store(true, Ordering::SeqCst);
        let mut writer = self.segment_writer.lock();
        if writer.file.is_some() {
            writer.append_chunk(END_OF_STREAM_CODE, &[]).log_error("write the end-of-stream code");
            writer.file = None;
        }
    }

    fn check_open(&self) -> io::Result<()> {
        if self.is_closed.load(Ordering::SeqCst) {
            return Err(ErrorKind::BrokenPipe.into());
        }
        Ok(())
    }

    fn send_chunk(&self, header: u16, data: &[u8]) -> io::Result<()> {
        let mut writer = self.segment_writer.lock();
        self.check_open()?;
        if writer.written_bytes >= SEGMENT_BYTES {
            let next_index = writer.index + 1;
            if let Some(oldest_index) = next_index.checked_sub(MAX_UNREAD_SEGMENTS) {
                self.wait_until_consumed(oldest_index)?;
            }
            let next_writer = SegmentWriter::create(&self.outgoing_paths, next_index)?;
            writer.append_chunk(NEXT_SEGMENT_CODE, &[])?;
            *writer = next_writer;
        }
        writer.append_chunk(header, data)
    }

    /// Blocks until the peer has removed the outgoing segment `index`.
    fn wait_until_consumed(&self, index: u64) -> io::Result<()> {
        let path = self.outgoing_paths.get_path(index);
        while path.symlink_metadata().is_ok() {
            self.check_open()?;
            thread::sleep(MIN_POLL_INTERVAL);
        }
        Ok(())
    }
}

fn send_heartbeats(connection: &Weak<FileConnection>) {
    loop {
        thread::sleep(HEARTBEAT_INTERVAL);
        let Some(connection) = connection.upgrade() else { return };
        if let Err(error) = connection.send_chunk(HEARTBEAT_CODE, &[]) {
            tracing::trace!(%error, "stopped sending heartbeats");
            return;
        }
    }
}

pub struct FileWriter(Arc<FileConnection>);

impl Write for FileWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = u16::try_from(bytes.len()).unwrap_or(u16::MAX).min(MAX_CHUNK_BYTES);
        self.0.send_chunk(length, &bytes[..length.into()])?;
        Ok(length.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct FileReader {
    connection: Arc<FileConnection>,
    /// `None` until the current segment has been opened.
    segment: Option<File>,
    segment_index: u64,
    remaining_chunk_bytes: usize,
    timeout: Duration,
    backoff: PollBackoff,
}

impl FileReader {
    /// Polls the current segment until at least one byte has been read into `buffer`.
    fn read_blocking(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // Only requested sleep time counts, so a system suspend does not cause a timeout.
        let mut sleep_time = Duration::ZERO;
        while sleep_time <= self.timeout {
            self.connection.check_open()?;
            let length = self.read_available(buffer)?;
            if length > 0 {
                self.timeout = IDLE_TIMEOUT;
                return Ok(length);
            }
            sleep_time += self.backoff.wait();
        }
        self.close_and_remove_segments();
        let message = format!("the peer did not respond within {:?}", self.timeout);
        Err(io::Error::new(ErrorKind::TimedOut, message))
    }

    /// Returns 0 if the current segment has no new data, or cannot be opened yet.
    fn read_available(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.segment.is_none() {
            let path = self.connection.incoming_paths.get_path(self.segment_index);
            match open_untrusted_file(&path).if_found() {
                Ok(segment) => self.segment = segment,
                Err(error) => tracing::trace!(?path, %error, "cannot open the segment"),
            }
        }
        match &mut self.segment {
            Some(segment) => segment.read(buffer),
            None => Ok(0),
        }
    }

    fn read_chunk_header(&mut self) -> io::Result<u16> {
        let mut header = [0; 2];
        if self.read_blocking(&mut header)? == 1 {
            self.read_blocking(&mut header[1..])?;
        }
        Ok(u16::from_le_bytes(header))
    }

    /// The peer that closes last removes the segments of both directions.
    fn close_and_remove_segments(&mut self) {
        self.connection.close();
        self.segment = None;
        self.connection.incoming_paths.remove_all(self.segment_index);
        let outgoing_index = self.connection.segment_writer.lock().index;
        self.connection.outgoing_paths.remove_all(outgoing_index);
    }
}

impl Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.remaining_chunk_bytes == 0 {
            match self.read_chunk_header()? {
                END_OF_STREAM_CODE => {
                    self.close_and_remove_segments();
                    return Ok(0);
                }
                NEXT_SEGMENT_CODE => {
                    self.segment = None;
                    fs::remove_file(self.connection.incoming_paths.get_path(self.segment_index))?;
                    self.segment_index += 1;
                }
                length => self.remaining_chunk_bytes = length.into(),
            }
        }
        let capacity = buffer.len().min(self.remaining_chunk_bytes);
        let length = if capacity == 0 { 0 } else { self.read_blocking(&mut buffer[..capacity])? };
        self.remaining_chunk_bytes -= length;
        self.backoff.reset();
        Ok(length)
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use procfs::FromRead;
    use procfs::process::Stat;

    use super::*;

    /// Returns the CPU time of the calling thread, in ticks of 10 ms.
    fn get_cpu_ticks() -> u64 {
        let stat = Stat::from_file("/proc/thread-self/stat").unwrap();
        stat.utime + stat.stime
    }

    #[test]
    fn heartbeats_do_not_make_the_reader_spin() {
        let directory = tempfile::tempdir().unwrap();
        let client = FileConnection::open(directory.path(), "name", Role::Initiator).unwrap();
        let server = FileConnection::open(directory.path(), "name", Role::Responder).unwrap();
        thread::spawn(move || {
            for _ in 0..500 {
                server.send_chunk(HEARTBEAT_CODE, &[]).unwrap();
                thread::sleep(Duration::from_millis(1));
            }
            server.writer().write_all(b"data").unwrap();
        });
        let ticks_before = get_cpu_ticks();
        let mut received = [0; 4];
        client.reader(IDLE_TIMEOUT).read_exact(&mut received).unwrap();
        let tick_count = get_cpu_ticks() - ticks_before;
        assert_eq!(&received, b"data");
        assert!(tick_count < 10, "the reader used {tick_count} ticks");
    }
}
