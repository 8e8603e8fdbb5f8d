//! Forwards the URLs that programs in a box ask to open.
//!
//! Programs run `$BROWSER` or `xdg-open`. In a box both are a script that writes the URL to a FIFO,
//! which the init reads.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;

use belljar_policy::{CommandEnvironment, HostEnvironment};
use rustix::fs::{CWD, FileType, Mode};

const OPENER_DIRECTORY: &str = "/run/belljar";
const OPENER_PATH: &str = "/run/belljar/xdg-open";
const FIFO_PATH: &str = "/run/belljar/.links";
const MAX_URL_BYTES: usize = 16 << 10;
const MAX_READ_BYTES: u64 = 64 << 10;
/// `xdg-open` reports a failure with exit code 4.
const OPENER_SCRIPT: &str = r#"#!/bin/sh
case $1 in
[Hh][Tt][Tt][Pp]://* | [Hh][Tt][Tt][Pp][Ss]://*) printf '%s\0' "$1" >/run/belljar/.links ;;
*) echo 'belljar: only http and https links can be opened from a box' >&2; exit 4 ;;
esac
"#;

/// Creates the script and the FIFO in a newly mounted `/run`.
pub fn install_opener() -> io::Result<()> {
    fs::create_dir(OPENER_DIRECTORY)?;
    let mut script = File::options().write(true).create_new(true).mode(0o755).open(OPENER_PATH)?;
    script.write_all(OPENER_SCRIPT.as_bytes())?;
    Ok(rustix::fs::mknodat(CWD, FIFO_PATH, FileType::Fifo, Mode::RUSR | Mode::WUSR, 0)?)
}

/// Sets the environment variables that direct programs to the script.
pub fn inject_opener_variables(host: &HostEnvironment, environment: &mut CommandEnvironment) {
    const REASON: &str = "opens URLs on the host";
    environment.inject("BROWSER", OPENER_PATH, REASON);
    if let Some(host_search_path) = host.get_variable("PATH") {
        let parts = [OPENER_DIRECTORY.as_ref(), ":".as_ref(), host_search_path];
        environment.inject("PATH", parts.into_iter().collect::<OsString>(), REASON);
    }
    // A program's bundled `xdg-open` would call the desktop session, which the box cannot reach.
    if host.get_variable("XDG_CURRENT_DESKTOP").is_some() {
        environment.inject("XDG_CURRENT_DESKTOP", "X-Generic", REASON);
    }
}

/// The read end of the FIFO, in which each URL ends with a NUL byte.
pub struct UrlReceiver {
    fifo: File,
    /// The start of a URL whose terminator has not arrived.
    buffer: Vec<u8>,
}

impl UrlReceiver {
    pub fn open() -> io::Result<Self> {
        // A FIFO that is also open for writing never reports the end of the file.
        let mut options = File::options();
        options.read(true).write(true).custom_flags(libc::O_NONBLOCK);
        Ok(Self { fifo: options.open(FIFO_PATH)?, buffer: Vec::new() })
    }

    /// Returns the URLs that have arrived, without those that are too long or not UTF-8.
    pub fn receive_urls(&mut self) -> Vec<String> {
        if let Err(error) = (&self.fifo).take(MAX_READ_BYTES).read_to_end(&mut self.buffer)
            && error.kind() != ErrorKind::WouldBlock
        {
            tracing::debug!(%error, "cannot read the URL FIFO");
        }
        let mut urls: Vec<_> = self.buffer.split(|&byte| byte == 0).map(Vec::from).collect();
        self.buffer = urls.pop().unwrap_or_default();
        self.buffer.truncate(MAX_URL_BYTES);
        urls.retain(|url| url.len() < MAX_URL_BYTES);
        urls.into_iter().filter_map(|url| String::from_utf8(url).ok()).collect()
    }
}

impl AsFd for UrlReceiver {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fifo.as_fd()
    }
}
