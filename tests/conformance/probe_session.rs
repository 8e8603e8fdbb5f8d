//! The client of a probe that runs in a box.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use super::probe::RESPONSE_MARKER;

/// A run of the probe in `serve` mode. Dropping the session waits for the run to succeed.
///
/// Each operation returns `None` or `false` if it fails in the box. Paths start at the project.
pub struct ProbeSession {
    pub belljar: Child,
    stdout: BufReader<ChildStdout>,
}

impl ProbeSession {
    /// Spawns `command`, and waits until the probe responds from inside a box.
    #[track_caller]
    pub fn start(mut command: Command) -> Self {
        let mut belljar = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let stdout = BufReader::new(belljar.stdout.take().unwrap());
        let mut session = Self { belljar, stdout };
        assert!(session.get_variable("BELLJAR_BOX").is_some());
        session
    }

    pub fn get_variable(&mut self, name: &str) -> Option<String> {
        self.send_request(&["get-variable", name])
    }

    /// Returns the trimmed contents, with spaces in place of newlines.
    pub fn read_file(&mut self, path: &str) -> Option<String> {
        self.send_request(&["read", path])
    }

    #[must_use]
    pub fn write_file(&mut self, path: &str, contents: &str) -> bool {
        self.send_request(&["write", path, contents]).is_some()
    }

    #[must_use]
    pub fn delete_file(&mut self, path: &str) -> bool {
        self.send_request(&["delete", path]).is_some()
    }

    #[must_use]
    pub fn rename_path(&mut self, source: &str, destination: &str) -> bool {
        self.send_request(&["rename", source, destination]).is_some()
    }

    #[must_use]
    pub fn can_connect(&mut self, address: &str) -> bool {
        self.send_request(&["connect", address]).is_some()
    }

    /// Starts a child of the probe, which connects to `address` and echoes until it is terminated.
    pub fn spawn_echo_process(&mut self, address: &str) {
        self.send_request(&["spawn-echo-connection", address]).unwrap();
    }

    fn send_request(&mut self, request: &[&str]) -> Option<String> {
        writeln!(self.belljar.stdin.as_ref().unwrap(), "{}", request.join("\t")).unwrap();
        for line in (&mut self.stdout).lines() {
            if let Some((_, response)) = line.unwrap().split_once(RESPONSE_MARKER) {
                return response.strip_prefix("ok").map(|text| text.trim().to_owned());
            }
        }
        panic!("the run exited before it responded to {request:?}");
    }
}

impl Drop for ProbeSession {
    fn drop(&mut self) {
        // `wait` closes the standard input first.
        let status = self.belljar.wait().unwrap();
        assert!(status.success() || std::thread::panicking(), "{status}");
    }
}
