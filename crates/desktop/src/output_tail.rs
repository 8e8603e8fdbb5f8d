//! The end of a process's output, for error messages.

use std::fmt;
use std::sync::Arc;

use belljar_common::escape::escape_bytes;
use parking_lot::Mutex;

const MAX_TAIL_BYTES: usize = 2000;

/// The last `MAX_TAIL_BYTES` that a process has written. Clones share one buffer.
#[derive(Clone, Default)]
pub struct OutputTail(Arc<Mutex<Vec<u8>>>);

impl OutputTail {
    pub fn push(&self, bytes: &[u8]) {
        let mut buffer = self.0.lock();
        buffer.extend(bytes);
        let excess_bytes = buffer.len().saturating_sub(MAX_TAIL_BYTES);
        buffer.drain(..excess_bytes);
    }
}

/// Displays each non-empty line after a line break, indented and escaped.
impl fmt::Display for OutputTail {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for line in self.0.lock().split(|&byte| byte == b'\n') {
            let line = line.trim_ascii_end();
            if !line.is_empty() {
                write!(formatter, "\n  | {}", escape_bytes(line))?;
            }
        }
        Ok(())
    }
}
