//! The invariants of the frame parser for arbitrary input. `scripts/fuzz` searches for violations.

use std::borrow::Cow;
use std::io::ErrorKind;

use crate::frame::{Frame, MAX_PAYLOAD_BYTES};
use crate::job::{Job, JobProcessIds, ProgramSpec, SpawnError, TerminalSize};

/// Reads frames from `input` until an error occurs, and asserts that each frame round-trips.
pub fn check_input(mut input: &[u8]) {
    let mut buffer = Vec::new();
    let mut reencoded = Vec::new();
    let mut round_trip_buffer = Vec::new();
    let error = loop {
        let length_before = input.len();
        let frame = match Frame::read_from(&mut input, &mut buffer) {
            Ok(frame) => frame,
            Err(error) => break error,
        };
        frame.encode_into(&mut reencoded).unwrap();
        assert!(reencoded.len() <= length_before - input.len());
        assert_eq!(Frame::read_from(&mut &reencoded[..], &mut round_trip_buffer).unwrap(), frame);
    };
    assert!(matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::UnexpectedEof), "{error}");
    assert!(buffer.len() <= MAX_PAYLOAD_BYTES);
}

/// Returns an encoded frame of each type.
pub fn generate_seeds() -> Vec<Vec<u8>> {
    let size = TerminalSize { columns: 80, rows: 24 };
    let program = ProgramSpec {
        command: vec!["sh".into(), "-c".into(), "é".into()],
        environment: vec![("PATH".into(), "/bin".into())],
        working_directory: "/".into(),
    };
    let jobs = [
        Job::Piped(program.clone()),
        Job::Terminal(program.clone(), size),
        Job::Helper(program.command.clone()),
        Job::Application(program),
    ];
    let start_frames = jobs.map(|job| Frame::Start(Cow::Owned(job)));
    let other_frames = [
        Frame::Message(b"message"),
        Frame::Stdin(b"in"),
        Frame::CloseStdin,
        Frame::Resize(size),
        Frame::Ping,
        Frame::Started(JobProcessIds { root: 1, program: 300 }),
        Frame::SpawnFailed(SpawnError::NotExecutable("reason".into())),
        Frame::Stdout(b"out"),
        Frame::Stderr(b"err"),
        Frame::WindowUpdate(4096),
        Frame::Pong,
        Frame::Exited(130),
        Frame::Terminate,
    ];
    let encode_frame = |frame: Frame<'_>| {
        let mut bytes = Vec::new();
        frame.encode_into(&mut bytes).unwrap();
        bytes
    };
    start_frames.into_iter().chain(other_frames).map(encode_frame).collect()
}

#[test]
fn seeds_satisfy_the_invariants() {
    check_input(&generate_seeds().concat());
}
