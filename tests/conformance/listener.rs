//! A loopback listener, for testing connections and whether a process is still running.

use std::assert_matches;
use std::io::{ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::Child;
use std::time::Duration;

use belljar_common::poll::poll_until;

const TIMEOUT: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub struct LoopbackListener(TcpListener);

/// The connection to a probe in `echo-connection` mode, which is open for as long as the probe runs.
pub struct EchoProcess(TcpStream);

impl LoopbackListener {
    pub fn bind() -> Self {
        Self(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap())
    }

    pub fn port(&self) -> u16 {
        self.0.local_addr().unwrap().port()
    }

    pub fn address(&self) -> String {
        self.0.local_addr().unwrap().to_string()
    }

    /// Waits for a descendant of `ancestor` to connect. Panics if `ancestor` exits first.
    pub fn accept_echo_process(&self, ancestor: &mut Child) -> EchoProcess {
        self.0.set_nonblocking(true).unwrap();
        let result = poll_until(TIMEOUT, POLL_INTERVAL, || match self.0.accept() {
            Ok((stream, _)) => Ok(Some(stream)),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                assert_eq!(ancestor.try_wait()?, None, "the run exited before a probe connected");
                Ok(None)
            }
            Err(error) => Err(error),
        });
        let stream = result.unwrap().expect("timed out waiting for a probe to connect");
        stream.set_nonblocking(false).unwrap();
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        EchoProcess(stream)
    }
}

impl EchoProcess {
    pub fn is_running(&mut self) -> bool {
        self.0.write_all(b"?").is_ok() && self.0.read_exact(&mut [0]).is_ok()
    }

    /// Waits for the process to exit, and panics if it does not.
    #[track_caller]
    pub fn assert_exits(mut self) {
        let result = self.0.read(&mut [0]).map_err(|error| error.kind());
        assert_matches!(result, Ok(0) | Err(ErrorKind::ConnectionReset));
    }
}
