//! Writes the transcript that `belljar doctor --bundle` includes.
//!
//! Unlike the diagnostic log, the transcript is always written, and processes append to one file.

use std::collections::VecDeque;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use belljar_common::LogError;
use belljar_sandbox::StateDirectory;
use parking_lot::Mutex;

use crate::driver_event::DriverEvent;
use crate::transcript::transcript_paths;

/// A larger file is rotated before the next write.
const MAX_FILE_BYTES: u64 = 512 << 10;
/// A driver request must not cost a write, so only the latest lines are kept until the next flush.
const MAX_BUFFERED_LINES: usize = 200;

pub struct TranscriptWriter {
    rotated_path: PathBuf,
    current_path: PathBuf,
    buffered_lines: Mutex<VecDeque<String>>,
}

impl TranscriptWriter {
    pub fn new(state: &StateDirectory) -> Self {
        let [rotated_path, current_path] = transcript_paths(state);
        Self { rotated_path, current_path, buffered_lines: Mutex::default() }
    }

    /// Writes the buffered lines and `message` to the file.
    pub fn write_line(&self, message: impl Display) {
        self.buffer_line(message);
        self.flush();
    }

    pub fn record_driver_event(&self, event: &DriverEvent) {
        match event {
            DriverEvent::RequestSent(name) => self.buffer_line(format_args!("helper < {name}")),
            DriverEvent::ResponseReceived { elapsed, bytes } => {
                self.buffer_line(format_args!("helper > {bytes} bytes after {elapsed:?}"));
            }
            DriverEvent::Started(pid) => self.write_line(format_args!("helper started as {pid}")),
            DriverEvent::Stopped(stderr) => self.write_line(format_args!("helper stopped{stderr}")),
        }
    }

    fn buffer_line(&self, message: impl Display) {
        let timestamp = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        let mut lines = self.buffered_lines.lock();
        if lines.len() == MAX_BUFFERED_LINES {
            lines.pop_front();
        }
        lines.push_back(format!("{timestamp:.3} [{}] {message}\n", std::process::id()));
    }

    /// A failure to write the transcript does not fail the operation that is being recorded.
    fn flush(&self) {
        let text: String = self.buffered_lines.lock().drain(..).collect();
        if self.current_path.metadata().is_ok_and(|metadata| metadata.len() > MAX_FILE_BYTES) {
            fs::rename(&self.current_path, &self.rotated_path).log_error("rotate the transcript");
        }
        self.append(&text).log_error("write the transcript");
    }

    fn append(&self, text: &str) -> io::Result<()> {
        File::options()
            .append(true)
            .create(true)
            .open(&self.current_path)?
            .write_all(text.as_bytes())
    }
}

impl Drop for TranscriptWriter {
    fn drop(&mut self) {
        self.flush();
    }
}
