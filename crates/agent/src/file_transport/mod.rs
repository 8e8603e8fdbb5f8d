//! Connections through a directory that both peers can write to, for a sandbox without a network.
//!
//! The files contain the same encrypted records as a TCP connection. The peer may be malicious, so
//! each side writes only to files that it has just created, and reads a bounded amount at a time.

mod backoff;
mod stream;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io, thread};

use belljar_common::LogError;

use self::stream::{FileConnection, IDLE_TIMEOUT, parse_connection_name};
use crate::connection::Connection;
use crate::noise::{self, Role};
use crate::token::{Token, generate_random_bytes};

const SCAN_INTERVAL: Duration = Duration::from_millis(10);
/// Each connection that a scan finds takes a thread.
const MAX_CONNECTIONS_PER_SCAN: usize = 1024;

/// A shared directory that contains only the files of connections.
#[derive(Clone, Debug)]
pub struct FileTransport(pub PathBuf);

impl FileTransport {
    /// Connects to the listener, which must have `token` and must respond within `timeout`.
    pub fn connect(&self, token: &Token, timeout: Duration) -> io::Result<Connection> {
        let name = hex::encode(generate_random_bytes::<8>()?);
        self.open_connection(&name, Role::Initiator, token, timeout)
    }

    /// Passes each connection that authenticates with `token` to `handler`, on its own thread.
    pub fn listen(&self, token: &Token, handler: impl Fn(Connection) + Send + Sync + 'static) -> ! {
        let handler = Arc::new(handler);
        let mut known_names = HashSet::new();
        loop {
            match self.list_connection_names() {
                Ok(names) => {
                    for name in names.difference(&known_names) {
                        self.spawn_handler(name.clone(), token.clone(), Arc::clone(&handler));
                    }
                    known_names = names;
                }
                Err(error) => tracing::trace!(directory = ?self.0, %error, "cannot scan"),
            }
            thread::sleep(SCAN_INTERVAL);
        }
    }

    fn list_connection_names(&self) -> io::Result<HashSet<String>> {
        let names = fs::read_dir(&self.0)?
            .filter_map(|entry| entry.log_error("read an entry of the transport directory"))
            .filter_map(|entry| parse_connection_name(&entry.file_name()));
        Ok(names.take(MAX_CONNECTIONS_PER_SCAN).collect())
    }

    fn spawn_handler(
        &self,
        name: String,
        token: Token,
        handler: Arc<impl Fn(Connection) + Send + Sync + 'static>,
    ) {
        let transport = self.clone();
        let handle_connection =
            move || match transport.open_connection(&name, Role::Responder, &token, IDLE_TIMEOUT) {
                Ok(connection) => handler(connection),
                Err(error) => tracing::info!(?name, %error, "rejected a connection"),
            };
        thread::Builder::new().spawn(handle_connection).log_error("spawn a connection thread");
    }

    fn open_connection(
        &self,
        name: &str,
        role: Role,
        token: &Token,
        timeout: Duration,
    ) -> io::Result<Connection> {
        let files = FileConnection::open(&self.0, name, role)?;
        let reader = Box::new(files.reader(timeout));
        let writer = Box::new(files.writer());
        let channel =
            noise::perform_handshake(reader, writer, role, token).inspect_err(|_| files.close())?;
        tracing::debug!(directory = ?self.0, ?name, ?role, "authenticated a connection");
        Ok(Connection::from_private_channel(channel.reader, channel.writer, move || files.close()))
    }
}

#[cfg(test)]
mod tests {
    use std::io::ErrorKind;

    use belljar_common::poll::poll_until;
    use tempfile::TempDir;

    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(20);

    fn start_echo_server() -> (TempDir, FileTransport, Token) {
        let directory = tempfile::tempdir().unwrap();
        let transport = FileTransport(directory.path().into());
        let token = Token::generate().unwrap();
        let server_transport = transport.clone();
        let server_token = token.clone();
        thread::spawn(move || server_transport.listen(&server_token, echo_messages));
        (directory, transport, token)
    }

    fn echo_messages(mut connection: Connection) {
        while let Ok(message) = connection.receive_message::<String>()
            && connection.send_message(&message).is_ok()
        {}
    }

    /// Skips the files that a peer removes during the scan.
    fn read_all_files(transport: &FileTransport) -> Vec<Vec<u8>> {
        let entries = fs::read_dir(&transport.0).unwrap();
        entries.filter_map(|entry| fs::read(entry.unwrap().path()).ok()).collect()
    }

    /// Echoes enough data to fill several segment files, and returns the number of bytes sent.
    fn echo_plaintext(connection: &mut Connection) -> usize {
        const MESSAGE_COUNT: usize = 8;
        let message = "plaintext 12 ".repeat(8000);
        for _ in 0..MESSAGE_COUNT {
            connection.send_message(&message).unwrap();
            assert_eq!(connection.receive_message::<String>().unwrap(), message);
        }
        message.len() * MESSAGE_COUNT
    }

    #[test]
    fn consumed_segments_are_removed() {
        let (_directory, transport, token) = start_echo_server();
        let mut connection = transport.connect(&token, TIMEOUT).unwrap();
        let sent_bytes = echo_plaintext(&mut connection);
        let stored_bytes = read_all_files(&transport).concat().len();
        assert!((1..sent_bytes).contains(&stored_bytes), "{stored_bytes}");
    }

    #[test]
    fn files_contain_no_plaintext() {
        let (_directory, transport, token) = start_echo_server();
        let mut connection = transport.connect(&token, TIMEOUT).unwrap();
        echo_plaintext(&mut connection);
        let stored = read_all_files(&transport).concat();
        assert!(!stored.is_empty());
        assert!(!stored.windows(12).any(|bytes| bytes == b"plaintext 12"));
    }

    #[test]
    fn closing_a_connection_removes_its_files() {
        let (_directory, transport, token) = start_echo_server();
        let mut connection = transport.connect(&token, TIMEOUT).unwrap();
        echo_plaintext(&mut connection);
        drop(connection);
        let result = poll_until(TIMEOUT, SCAN_INTERVAL, || {
            io::Result::Ok(read_all_files(&transport).is_empty().then_some(()))
        });
        assert_eq!(result.unwrap(), Some(()));
    }

    #[test]
    fn wrong_token_is_rejected() {
        let (_directory, transport, token) = start_echo_server();
        let error = transport.connect(&Token::generate().unwrap(), TIMEOUT).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::PermissionDenied);
        assert!(transport.connect(&token, TIMEOUT).is_ok());
    }

    #[test]
    fn connect_times_out_without_a_listener() {
        let directory = tempfile::tempdir().unwrap();
        let transport = FileTransport(directory.path().into());
        let error = transport.connect(&Token::generate().unwrap(), SCAN_INTERVAL).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::TimedOut);
        assert!(read_all_files(&transport).is_empty());
    }
}
