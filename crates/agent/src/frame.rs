//! The frames of the protocol, and their encoding in a byte stream.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, ErrorKind, Read};

use serde::{Deserialize, Serialize, Serializer};

use crate::job::{Job, JobProcessIds, SpawnError, TerminalSize};

const PROTOCOL_VERSION: u8 = 1;
/// The header is the version and a 32-bit little-endian payload length.
const HEADER_BYTES: usize = 5;
/// Enough for the largest command line and environment that Linux accepts by default.
pub const MAX_PAYLOAD_BYTES: usize = 4 << 20;
/// The limit on the stream data in one frame.
pub const MAX_CHUNK_BYTES: usize = 32 << 10;
/// The limit on unacknowledged input. Because of this limit the agent can always read from its
/// connection, and so detects a disconnect even if the job does not read.
pub const STDIN_WINDOW_BYTES: usize = 256 << 10;

/// The order of the variants is part of the protocol.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Frame<'a> {
    // From either peer, before `Start`.
    Message(#[serde(serialize_with = "serialize_bytes")] &'a [u8]),
    // From the client.
    Start(Cow<'a, Job>),
    Stdin(#[serde(serialize_with = "serialize_bytes")] &'a [u8]),
    CloseStdin,
    Resize(TerminalSize),
    Ping,
    // From the agent.
    Started(JobProcessIds),
    SpawnFailed(SpawnError),
    Stdout(#[serde(serialize_with = "serialize_bytes")] &'a [u8]),
    Stderr(#[serde(serialize_with = "serialize_bytes")] &'a [u8]),
    WindowUpdate(usize),
    Pong,
    Exited(u32),
    // From the client.
    Terminate,
}

/// By default, serde serializes a slice one byte at a time.
fn serialize_bytes<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

impl<'a> Frame<'a> {
    /// Replaces the contents of `buffer` with the header and the payload of this frame.
    pub fn encode_into(&self, buffer: &mut Vec<u8>) -> io::Result<()> {
        buffer.clear();
        buffer.extend([PROTOCOL_VERSION, 0, 0, 0, 0]);
        postcard::to_extend(self, buffer).map_err(io::Error::other)?;
        let length = buffer.len() - HEADER_BYTES;
        if length > MAX_PAYLOAD_BYTES {
            let message =
                format!("the request has {length} bytes, and the limit is {MAX_PAYLOAD_BYTES}");
            return Err(io::Error::new(ErrorKind::InvalidInput, message));
        }
        let length = u32::try_from(length).map_err(io::Error::other)?;
        buffer[1..HEADER_BYTES].copy_from_slice(&length.to_le_bytes());
        Ok(())
    }

    /// Reads one frame from `stream`. The frame borrows its data from `buffer`.
    pub fn read_from(stream: &mut impl Read, buffer: &'a mut Vec<u8>) -> io::Result<Self> {
        let mut header = [0; HEADER_BYTES];
        stream.read_exact(&mut header)?;
        let [version, length @ ..] = header;
        if version != PROTOCOL_VERSION {
            return Err(protocol_error(format_args!(
                "unsupported version {version} (expected {PROTOCOL_VERSION})"
            )));
        }
        let length = u32::from_le_bytes(length) as usize;
        if length > MAX_PAYLOAD_BYTES {
            return Err(protocol_error(format_args!(
                "a frame of {length} bytes exceeds the limit of {MAX_PAYLOAD_BYTES}"
            )));
        }
        buffer.resize(length, 0);
        stream.read_exact(buffer)?;
        postcard::from_bytes_exact(buffer).map_err(|_| protocol_error("malformed frame"))
    }
}

/// Creates the `InvalidData` error for a protocol violation by the peer.
pub fn protocol_error(reason: impl Display) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("the peer violated the protocol: {reason}"))
}

pub fn unexpected_frame_error() -> io::Error {
    protocol_error("unexpected frame")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn encode_frame(frame: &Frame<'_>) -> Vec<u8> {
        let mut bytes = Vec::new();
        frame.encode_into(&mut bytes).unwrap();
        bytes
    }

    #[test]
    fn encoding_matches_the_documentation() {
        assert_eq!(encode_frame(&Frame::Stdin(b"hi")), [1, 4, 0, 0, 0, 2, 2, b'h', b'i']);
        assert_eq!(encode_frame(&Frame::Exited(300)), [1, 3, 0, 0, 0, 12, 0xac, 2]);
    }

    #[test]
    fn oversized_frame_is_rejected_before_allocation() {
        let mut buffer = Vec::new();
        let error = Frame::read_from(&mut &[1, 1, 0, 0x40, 0][..], &mut buffer).unwrap_err();
        assert!(error.to_string().contains("4194305 bytes"), "{error}");
        assert_eq!(buffer.capacity(), 0);
    }

    #[test]
    fn oversized_frame_is_not_encoded() {
        let data = vec![0; MAX_PAYLOAD_BYTES];
        let error = Frame::Message(&data).encode_into(&mut Vec::new()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        // The tag takes one byte of the payload, and the length of the data takes four.
        Frame::Message(&data[5..]).encode_into(&mut Vec::new()).unwrap();
    }

    #[test]
    fn version_error_names_the_received_version() {
        let error = Frame::read_from(&mut &[2, 1, 0, 0, 0, 5][..], &mut Vec::new()).unwrap_err();
        assert!(error.to_string().contains("version 2"), "{error}");
        let mut buffer = Vec::new();
        let frame = Frame::read_from(&mut &[1, 1, 0, 0, 0, 5][..], &mut buffer).unwrap();
        assert_eq!(frame, Frame::Ping);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn frame_round_trips(data: Vec<u8>) {
            let frame = Frame::Stdout(&data);
            let encoded = encode_frame(&frame);
            let mut buffer = Vec::new();
            prop_assert_eq!(Frame::read_from(&mut &encoded[..], &mut buffer).unwrap(), frame);
        }

        #[test]
        fn truncated_frame_is_unexpected_eof(data: Vec<u8>, length: Index) {
            let encoded = encode_frame(&Frame::Stdout(&data));
            let mut truncated = &encoded[..length.index(encoded.len())];
            let error = Frame::read_from(&mut truncated, &mut Vec::new()).unwrap_err();
            prop_assert_eq!(error.kind(), ErrorKind::UnexpectedEof);
        }

        #[test]
        fn arbitrary_payload_is_a_frame_or_invalid_data(tag in 0..16_u8, fields: Vec<u8>) {
            let length = u32::try_from(fields.len() + 1).unwrap().to_le_bytes();
            let encoded = [&[PROTOCOL_VERSION][..], &length, &[tag], &fields].concat();
            match Frame::read_from(&mut &encoded[..], &mut Vec::new()) {
                Ok(frame) => prop_assert_eq!(encode_frame(&frame)[HEADER_BYTES], tag),
                Err(error) => prop_assert_eq!(error.kind(), ErrorKind::InvalidData),
            }
        }
    }
}
