//! Authentication and encryption of a byte stream with the Noise protocol. The token is the
//! pre-shared key.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use snow::{HandshakeState, StatelessTransportState};

use crate::token::Token;

const PROTOCOL_NAME: &str = "Noise_NNpsk0_25519_ChaChaPoly_BLAKE2s";
const PROLOGUE: &[u8] = b"belljar agent";
const PUBLIC_KEY_BYTES: usize = 32;
const TAG_BYTES: usize = 16;
const HANDSHAKE_MESSAGE_BYTES: usize = PUBLIC_KEY_BYTES + TAG_BYTES;
/// Each record starts with its length, as a 16-bit big-endian integer.
const RECORD_HEADER_BYTES: usize = 2;
const MAX_PLAINTEXT_BYTES: usize = u16::MAX as usize - TAG_BYTES;
/// The timeout of each read during a handshake over TCP.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);

type BoxedReader = Box<dyn Read + Send>;
type BoxedWriter = Box<dyn Write + Send>;

/// The role of a peer in the handshake.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// The peer that connected.
    Initiator,
    /// The peer that listened.
    Responder,
}

/// The two halves of a stream whose handshake has completed.
pub struct EncryptedChannel {
    pub reader: DecryptingReader,
    pub writer: EncryptingWriter,
}

/// Performs the handshake over `stream`, with `HANDSHAKE_TIMEOUT`.
pub fn perform_tcp_handshake(
    stream: &Arc<TcpStream>,
    role: Role,
    token: &Token,
) -> io::Result<EncryptedChannel> {
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(HANDSHAKE_TIMEOUT))?;
    let reader = Box::new(SharedStream(Arc::clone(stream)));
    let writer = Box::new(SharedStream(Arc::clone(stream)));
    let channel = perform_handshake(reader, writer, role, token)?;
    stream.set_read_timeout(None)?;
    Ok(channel)
}

/// Performs the handshake. Fails with `PermissionDenied` if the peer does not have `token`.
pub fn perform_handshake(
    reader: BoxedReader,
    writer: BoxedWriter,
    role: Role,
    token: &Token,
) -> io::Result<EncryptedChannel> {
    let handshake = build_handshake_state(role, token).map_err(noise_error_to_io)?;
    match role {
        Role::Initiator => initiate_handshake(handshake, reader, writer),
        Role::Responder => respond_to_handshake(handshake, reader, writer),
    }
}

fn build_handshake_state(role: Role, token: &Token) -> Result<HandshakeState, snow::Error> {
    let builder =
        snow::Builder::new(PROTOCOL_NAME.parse()?).prologue(PROLOGUE)?.psk(0, &token.0)?;
    match role {
        Role::Initiator => builder.build_initiator(),
        Role::Responder => builder.build_responder(),
    }
}

fn initiate_handshake(
    mut handshake: HandshakeState,
    mut reader: BoxedReader,
    mut writer: BoxedWriter,
) -> io::Result<EncryptedChannel> {
    let mut message = [0; HANDSHAKE_MESSAGE_BYTES];
    handshake.write_message(&[], &mut message).map_err(noise_error_to_io)?;
    writer.write_all(&message)?;
    reader.read_exact(&mut message).map_err(|error| match error.kind() {
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset => token_mismatch_error(),
        _ => error,
    })?;
    handshake.read_message(&message, &mut []).map_err(|_| token_mismatch_error())?;
    let mut channel = EncryptedChannel::new(handshake, reader, writer)?;
    channel.writer.write_record(&[])?;
    Ok(channel)
}

/// Sends nothing to a peer that does not have the token.
fn respond_to_handshake(
    mut handshake: HandshakeState,
    mut reader: BoxedReader,
    mut writer: BoxedWriter,
) -> io::Result<EncryptedChannel> {
    let mut message = [0; HANDSHAKE_MESSAGE_BYTES];
    reader.read_exact(&mut message)?;
    handshake.read_message(&message, &mut []).map_err(|_| token_mismatch_error())?;
    handshake.write_message(&[], &mut message).map_err(noise_error_to_io)?;
    writer.write_all(&message)?;
    let mut channel = EncryptedChannel::new(handshake, reader, writer)?;
    // The first handshake message can be recorded and replayed, but the first record cannot.
    channel.reader.read_record()?;
    Ok(channel)
}

impl EncryptedChannel {
    fn new(
        handshake: HandshakeState,
        reader: BoxedReader,
        writer: BoxedWriter,
    ) -> io::Result<Self> {
        let transport =
            Arc::new(handshake.into_stateless_transport_mode().map_err(noise_error_to_io)?);
        let reader = DecryptingReader {
            stream: BufReader::new(reader),
            transport: Arc::clone(&transport),
            nonce: 0,
            ciphertext: Vec::new(),
            plaintext: Vec::new(),
            unread_range: 0..0,
        };
        let writer = EncryptingWriter { stream: writer, transport, nonce: 0, record: Vec::new() };
        Ok(Self { reader, writer })
    }
}

fn token_mismatch_error() -> io::Error {
    let message = "authentication failed: the peer does not have the same token";
    io::Error::new(ErrorKind::PermissionDenied, message)
}

fn noise_error_to_io(error: snow::Error) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("the encrypted channel failed: {error}"))
}

/// Lets both halves use one descriptor. Descriptors are the first resource that a busy agent
/// exhausts.
struct SharedStream(Arc<TcpStream>);

impl Read for SharedStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self.0).read(buffer)
    }
}

impl Write for SharedStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&*self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The reading half. The nonce counts records, so a lost, repeated or reordered record is an error.
pub struct DecryptingReader {
    stream: BufReader<BoxedReader>,
    transport: Arc<StatelessTransportState>,
    nonce: u64,
    ciphertext: Vec<u8>,
    plaintext: Vec<u8>,
    /// The part of `plaintext` that has not been returned yet.
    unread_range: Range<usize>,
}

impl DecryptingReader {
    fn read_record(&mut self) -> io::Result<()> {
        let mut header = [0; RECORD_HEADER_BYTES];
        self.stream.read_exact(&mut header)?;
        let length = usize::from(u16::from_be_bytes(header));
        self.ciphertext.resize(length, 0);
        self.plaintext.resize(length, 0);
        self.stream.read_exact(&mut self.ciphertext)?;
        let plaintext_length = self
            .transport
            .read_message(self.nonce, &self.ciphertext, &mut self.plaintext)
            .map_err(noise_error_to_io)?;
        self.unread_range = 0..plaintext_length;
        self.nonce += 1;
        Ok(())
    }
}

impl Read for DecryptingReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread_range.is_empty() {
            self.read_record()?;
        }
        let length = (&self.plaintext[self.unread_range.clone()]).read(buffer)?;
        self.unread_range.start += length;
        Ok(length)
    }
}

/// The writing half. Each write sends one record, without buffering.
pub struct EncryptingWriter {
    stream: BoxedWriter,
    transport: Arc<StatelessTransportState>,
    nonce: u64,
    record: Vec<u8>,
}

impl EncryptingWriter {
    fn write_record(&mut self, plaintext: &[u8]) -> io::Result<()> {
        let length = u16::try_from(plaintext.len() + TAG_BYTES).map_err(io::Error::other)?;
        self.record.resize(RECORD_HEADER_BYTES + usize::from(length), 0);
        let (header, ciphertext) = self.record.split_at_mut(RECORD_HEADER_BYTES);
        header.copy_from_slice(&length.to_be_bytes());
        self.transport
            .write_message(self.nonce, plaintext, ciphertext)
            .map_err(noise_error_to_io)?;
        self.nonce += 1;
        self.stream.write_all(&self.record)
    }
}

impl Write for EncryptingWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = bytes.len().min(MAX_PLAINTEXT_BYTES);
        self.write_record(&bytes[..length])?;
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
