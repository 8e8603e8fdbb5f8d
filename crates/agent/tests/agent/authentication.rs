//! Authentication and encryption of connections.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use belljar_agent::{AuthenticatingListener, Connection, Job, Token};
use belljar_common::LogError;

use crate::fixture::{
    TestAgent, assert_peer_closes, bind_loopback, build_helper_program, collect_output,
};
use crate::helpers::TIMEOUT;

crate::tests![
    wrong_token_is_rejected,
    unauthenticated_connections_do_not_block_a_valid_client,
    listener_without_the_token_is_rejected,
    traffic_contains_no_plaintext,
    replayed_connection_is_rejected,
    corrupted_byte_closes_the_connection,
];

const HANDSHAKE_MESSAGE_BYTES: usize = 48;

fn wrong_token_is_rejected() {
    let agent = TestAgent::start();
    let error = Connection::connect(agent.address, &Token::generate().unwrap()).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::PermissionDenied);
    agent.assert_runs_jobs();
}

fn unauthenticated_connections_do_not_block_a_valid_client() {
    let agent = TestAgent::start();
    // The peers send nothing, a partial handshake message, or an invalid handshake message.
    let message_lengths = [0, 20, HANDSHAKE_MESSAGE_BYTES].into_iter().cycle();
    let mut streams = Vec::new();
    for length in message_lengths.take(300) {
        let mut stream = TcpStream::connect(agent.address).unwrap();
        stream.write_all(&vec![7; length]).unwrap();
        streams.push(stream);
    }
    agent.assert_runs_jobs();
    assert_peer_closes(&streams[0]);
    assert_peer_closes(&streams[299]);
}

fn listener_without_the_token_is_rejected() {
    let echo_listener = bind_loopback();
    let address = echo_listener.local_addr().unwrap();
    thread::spawn(move || {
        let (stream, _) = echo_listener.accept().unwrap();
        io::copy(&mut &stream, &mut &stream)
    });
    let token = Token::generate().unwrap();
    let error = Connection::connect(address, &token).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::PermissionDenied);

    let listener = AuthenticatingListener::bind_loopback(token.clone()).unwrap();
    assert!(Connection::connect(listener.address(), &token).is_ok());
}

/// Relays one connection to a server, and records what the client sends.
struct RecordingRelay {
    address: SocketAddr,
    thread: JoinHandle<Vec<u8>>,
}

impl RecordingRelay {
    /// The relay flips a bit of the client's byte at `corrupted_index`.
    fn start(server_address: SocketAddr, corrupted_index: Option<usize>) -> Self {
        let listener = bind_loopback();
        let address = listener.local_addr().unwrap();
        let thread = thread::spawn(move || {
            let (client, _) = listener.accept().unwrap();
            let server = TcpStream::connect(server_address).unwrap();
            thread::scope(|scope| {
                scope.spawn(|| {
                    io::copy(&mut &server, &mut &client).log_error("relay the server's data");
                    client.shutdown(Shutdown::Write).log_error("close the client's connection");
                });
                relay_and_record(&client, &server, corrupted_index)
            })
        });
        Self { address, thread }
    }

    fn wait_for_recording(self) -> Vec<u8> {
        self.thread.join().unwrap()
    }
}

fn relay_and_record(
    mut client: &TcpStream,
    mut server: &TcpStream,
    corrupted_index: Option<usize>,
) -> Vec<u8> {
    let mut recording = Vec::new();
    let mut chunk = [0; 4096];
    while let Ok(length @ 1..) = client.read(&mut chunk) {
        let new_range = recording.len()..recording.len() + length;
        recording.extend(&chunk[..length]);
        if let Some(index) = corrupted_index
            && new_range.contains(&index)
        {
            recording[index] ^= 1;
        }
        server.write_all(&recording[new_range]).log_error("relay the client's data");
    }
    server.shutdown(Shutdown::Write).log_error("close the server's connection");
    recording
}

fn traffic_contains_no_plaintext() {
    let agent = TestAgent::start();
    let relay = RecordingRelay::start(agent.address, None);
    let connection = Connection::connect(relay.address, &agent.token).unwrap();
    let job = connection.start_job(&Job::Piped(build_helper_program(&["copy"]))).unwrap();
    job.input().write_all(b"fake-secret").unwrap();
    job.input().close_stdin().unwrap();
    assert_eq!(collect_output(job).stdout_text(), "fake-secret");
    let recording = relay.wait_for_recording();
    assert!(recording.len() > 100);
    assert!(!String::from_utf8_lossy(&recording).contains("fake-secret"));
}

fn replayed_connection_is_rejected() {
    let token = Token::generate().unwrap();
    let listener = AuthenticatingListener::bind_loopback(token.clone()).unwrap();
    let relay = RecordingRelay::start(listener.address(), None);
    drop(Connection::connect(relay.address, &token).unwrap());
    assert!(listener.accept_timeout(TIMEOUT).is_some());

    let mut replay_stream = TcpStream::connect(listener.address()).unwrap();
    replay_stream.write_all(&relay.wait_for_recording()).unwrap();
    replay_stream.read_exact(&mut [0; HANDSHAKE_MESSAGE_BYTES]).unwrap();
    assert_peer_closes(&replay_stream);
    assert!(listener.accept_timeout(Duration::ZERO).is_none());
}

fn corrupted_byte_closes_the_connection() {
    let agent = TestAgent::start();
    let start_job = |corrupted_index| {
        let relay = RecordingRelay::start(agent.address, corrupted_index);
        let connection = Connection::connect(relay.address, &agent.token).unwrap();
        connection.start_job(&Job::Piped(build_helper_program(&["exit", "0"])))
    };
    assert!(start_job(Some(100)).is_err());
    assert!(start_job(None).is_ok());
}
