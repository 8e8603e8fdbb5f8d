//! Peers that disconnect, read slowly or violate the protocol, and forwarded connections.

use std::assert_matches;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use belljar_agent::{Connection, Job, JobHandle, StartError, forward_job, serve_connection};
use belljar_common::LogError;
use parking_lot::Mutex;

use crate::fixture::{
    LivenessProbe, TERMINAL_SIZE, TestAgent, bind_loopback, build_helper_program, collect_output,
};
use crate::helpers::FLOOD_MIB;

crate::tests![
    disconnect_terminates_the_tree,
    disconnect_terminates_the_tree_when_stdin_is_full,
    agent_death_terminates_the_tree,
    slow_client_applies_backpressure,
    invalid_frame_terminates_the_tree,
    forwarded_job_reports_its_exit_code_to_both_sides,
    forwarder_reports_a_client_disconnect,
];

fn create_stream_pair() -> [TcpStream; 2] {
    let listener = bind_loopback();
    let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let (server, _) = listener.accept().unwrap();
    [client, server]
}

/// The connection is not encrypted, so a test can write raw frames to the other end of `stream`.
fn to_plain_connection(stream: TcpStream) -> Connection {
    let reader = stream.try_clone().unwrap();
    let writer = stream.try_clone().unwrap();
    Connection::from_private_channel(reader, writer, move || {
        stream.shutdown(Shutdown::Both).log_error("shut down the socket");
    })
}

/// Returns the bytes that a client sends to start `job`.
fn encode_start_frame(job: &Job) -> Vec<u8> {
    struct SharedBuffer(Arc<Mutex<Vec<u8>>>);

    impl Write for SharedBuffer {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.lock().write(bytes)
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let buffer = Arc::default();
    let writer = SharedBuffer(Arc::clone(&buffer));
    let result = Connection::from_private_channel(io::empty(), writer, || ()).start_job(job);
    assert_matches!(result.err(), Some(StartError::Connection(_)));
    buffer.lock().clone()
}

fn disconnect_terminates_the_tree() {
    let agent = TestAgent::start();
    let probe = LivenessProbe::new();
    let program = build_helper_program(&["spawn-orphan", &probe.address()]);
    for job in [Job::Piped(program.clone()), Job::Terminal(program, TERMINAL_SIZE)] {
        let handle = agent.start_job(&job);
        let orphan = probe.wait_for_process();
        drop(handle);
        orphan.assert_exits();
    }
    agent.assert_runs_jobs();
}

fn disconnect_terminates_the_tree_when_stdin_is_full() {
    let agent = TestAgent::start();
    let probe = LivenessProbe::new();
    let job = agent.start_helper(&["spawn-orphan", &probe.address()]);
    let orphan = probe.wait_for_process();
    // This fills the send window, which is larger than the capacity of a pipe.
    job.input().write_all(&vec![0; 256 << 10]).unwrap();
    let mut input = job.input();
    let blocked_write = thread::spawn(move || input.write(b"x"));
    drop(job);
    orphan.assert_exits();
    assert_eq!(blocked_write.join().unwrap().unwrap_err().kind(), ErrorKind::BrokenPipe);
}

fn agent_death_terminates_the_tree() {
    let mut agent = TestAgent::start();
    let probe = LivenessProbe::new();
    let mut job = agent.start_helper(&["spawn-orphan", &probe.address()]);
    let orphan = probe.wait_for_process();
    agent.process.kill().unwrap();
    assert!(job.next_event().is_err());
    orphan.assert_exits();
}

/// Without backpressure, output that the client has not read would accumulate in memory.
fn slow_client_applies_backpressure() {
    let progress_listener = bind_loopback();
    let progress_address = progress_listener.local_addr().unwrap().to_string();
    let [client, server] = create_stream_pair().map(to_plain_connection);
    thread::spawn(|| serve_connection(server));
    let program = build_helper_program(&["flood", &progress_address]);
    let job = client.start_job(&Job::Piped(program)).unwrap();
    let (mut progress_stream, _) = progress_listener.accept().unwrap();
    // On a busy machine the read can time out early, which can only underestimate the progress.
    progress_stream.set_read_timeout(Some(Duration::from_secs(1))).unwrap();
    let mut progress = Vec::new();
    progress_stream.read_to_end(&mut progress).log_error("read the job's progress");
    let written_mib = progress.len();
    assert!(written_mib < FLOOD_MIB / 2, "the job wrote {written_mib} MiB without a reader");
    assert_eq!(collect_output(job).stdout.len(), FLOOD_MIB << 20);
}

fn invalid_frame_terminates_the_tree() {
    let probe = LivenessProbe::new();
    let program = build_helper_program(&["spawn-orphan", &probe.address()]);
    let start_frame = encode_start_frame(&Job::Piped(program));
    let stdin_frame = [&[1, 4, 0x80, 0, 0, 2, 0x80, 0x80, 2][..], &[0; 1 << 15]].concat();
    for (bytes, expected_error) in [
        // A truncated frame is a disconnect, which is not an error.
        (vec![1, 9, 0, 0, 0, 2, 7], None),
        (vec![1, 255, 255, 255, 255], Some("a frame of 4294967295 bytes")),
        (vec![1, 2, 0, 0, 0, 99, 99], Some("malformed frame")),
        (b"GET / HTTP/1.1\r\n".to_vec(), Some("version 71")),
        (start_frame.clone(), Some("unexpected frame")),
        (stdin_frame.repeat(64), Some("exceeds the window")),
    ] {
        let [mut client, server] = create_stream_pair();
        let agent_thread = thread::spawn(|| serve_connection(to_plain_connection(server)));
        client.write_all(&start_frame).unwrap();
        let orphan = probe.wait_for_process();
        // The agent may close the connection before it has read all of `bytes`.
        let result = client.write_all(&bytes).and_then(|()| client.shutdown(Shutdown::Write));
        result.log_error("send the invalid frame");
        match (agent_thread.join().unwrap(), expected_error) {
            (Ok(()), None) => {}
            (Err(error), Some(expected)) if error.to_string().contains(expected) => {}
            (actual, expected) => panic!("expected the error {expected:?}, got {actual:?}"),
        }
        orphan.assert_exits();
    }
}

/// Starts the helper `greet` through [`forward_job`], which runs on the returned thread.
fn start_forwarded_job(agent: &TestAgent) -> (JobHandle, JoinHandle<Result<u32, StartError>>) {
    let [client, forwarder] = create_stream_pair().map(to_plain_connection);
    let agent_connection = agent.connect();
    let forwarder_thread = thread::spawn(|| forward_job(forwarder, agent_connection));
    let job = client.start_job(&Job::Piped(build_helper_program(&["greet"]))).unwrap();
    (job, forwarder_thread)
}

fn forwarded_job_reports_its_exit_code_to_both_sides() {
    let agent = TestAgent::start();
    let (job, forwarder_thread) = start_forwarded_job(&agent);
    job.input().write_all(b"you\n").unwrap();
    let output = collect_output(job);
    assert!(output.stdout_text().contains("hello-you"));
    assert_eq!(output.exit_code, 3);
    assert_eq!(forwarder_thread.join().unwrap().unwrap(), 3);
}

fn forwarder_reports_a_client_disconnect() {
    let agent = TestAgent::start();
    let (job, forwarder_thread) = start_forwarded_job(&agent);
    drop(job);
    assert_matches!(
        forwarder_thread.join().unwrap(),
        Err(StartError::Connection(error)) if error.kind() == ErrorKind::ConnectionAborted
    );
}
