//! Intercepting a connection attempt before anything listens on its destination.
//!
//! The box's default route is its loopback interface. A SYN for a non-local address is delivered
//! there, but the kernel sends no reset if nothing listens. The proxy can therefore open a listener
//! and resend the SYN, or send a reset itself, without knowing any port in advance.

use std::io;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use belljar_common::LogError;
use belljar_sys::linux::network::attach_filter;
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, ipproto};

const IP_HEADER_BYTES: usize = 20;
const TCP_HEADER_BYTES: usize = 20;
const MAX_PACKET_BYTES: usize = 2048;
// The offsets apply to a packet whose IP header has no options.
const SOURCE_ADDRESS_OFFSET: usize = 12;
const DESTINATION_ADDRESS_OFFSET: usize = 16;
const SOURCE_PORT_OFFSET: usize = 20;
const DESTINATION_PORT_OFFSET: usize = 22;
const SEQUENCE_NUMBER_OFFSET: usize = 24;
const ACK_NUMBER_OFFSET: usize = 28;
const TCP_HEADER_LENGTH_OFFSET: usize = 32;
const FLAGS_OFFSET: usize = 33;
const CHECKSUM_OFFSET: usize = 36;

const TCP_PROTOCOL_NUMBER: u8 = 6;
/// The header length field for a TCP header without options: five 32-bit words, in the high bits.
const MIN_TCP_HEADER_LENGTH: u8 = 5 << 4;
const RST_ACK_FLAGS: u8 = 0x14;

/// Classic BPF that accepts a SYN without ACK, unless it is for 127.0.0.0/8 or has IP options.
const OUTBOUND_SYN_FILTER: &[(u16, u8, u8, u32)] = &[
    (0x30, 0, 0, 33),       // load the TCP flags
    (0x54, 0, 0, 0x12),     // mask SYN and ACK
    (0x15, 0, 5, 0x02),     // drop unless the result is SYN
    (0x30, 0, 0, 16),       // load the first byte of the destination address
    (0x15, 3, 0, 127),      // drop if the byte is 127
    (0x30, 0, 0, 0),        // load the IP version and header length
    (0x15, 0, 1, 0x45),     // drop unless they are 4 and 20 bytes
    (0x06, 0, 0, u32::MAX), // accept
    (0x06, 0, 0, 0),        // drop
];

/// The raw sockets that receive the box's SYN packets and inject packets.
pub struct SynSocket {
    receive_socket: OwnedFd,
    send_socket: OwnedFd,
}

impl SynSocket {
    pub fn open() -> io::Result<Self> {
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let open_raw_socket = |protocol| {
            net::socket_with(AddressFamily::INET, SocketType::RAW, flags, Some(protocol))
        };
        let receive_socket = open_raw_socket(ipproto::TCP)?;
        attach_filter(&receive_socket, OUTBOUND_SYN_FILTER)?;
        Ok(Self { receive_socket, send_socket: open_raw_socket(ipproto::RAW)? })
    }

    /// Returns the next queued SYN without blocking.
    pub fn receive_syn(&self) -> Option<SynPacket> {
        let mut buffer = [0; MAX_PACKET_BYTES];
        let (length, _) = match net::recv(&self.receive_socket, &mut buffer, RecvFlags::empty()) {
            Err(Errno::AGAIN) => return None,
            result => result.log_error("receive a SYN packet")?,
        };
        SynPacket::parse(&buffer[..length])
    }

    /// If the resent packet is lost, the client retransmits the SYN after one second.
    pub fn resend_syn(&self, syn: SynPacket) {
        self.send_packet(&syn.into_bytes());
    }

    pub fn send_reset(&self, syn: &SynPacket) {
        self.send_packet(&syn.build_reset());
    }

    /// The kernel fills in the length and the checksum of the IP header.
    fn send_packet(&self, packet: &[u8]) {
        let address = Ipv4Addr::from(read_field::<4>(packet, DESTINATION_ADDRESS_OFFSET));
        net::sendto(&self.send_socket, packet, SendFlags::empty(), &SocketAddrV4::new(address, 0))
            .log_error("inject a TCP packet");
    }
}

impl AsFd for SynSocket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.receive_socket.as_fd()
    }
}

/// The first packet of a TCP connection, starting at the IP header.
pub struct SynPacket(Vec<u8>);

impl SynPacket {
    /// Returns `None` if `packet` is shorter than the two headers.
    pub fn parse(packet: &[u8]) -> Option<Self> {
        (packet.len() >= IP_HEADER_BYTES + TCP_HEADER_BYTES).then(|| Self(packet.into()))
    }

    pub fn destination(&self) -> SocketAddrV4 {
        let address = Ipv4Addr::from(read_field::<4>(&self.0, DESTINATION_ADDRESS_OFFSET));
        let port = u16::from_be_bytes(read_field(&self.0, DESTINATION_PORT_OFFSET));
        SocketAddrV4::new(address, port)
    }

    /// Returns the packet with a valid TCP checksum.
    pub fn into_bytes(mut self) -> Vec<u8> {
        update_tcp_checksum(&mut self.0);
        self.0
    }

    /// Returns the reset with which a closed port responds to this packet.
    pub fn build_reset(&self) -> Vec<u8> {
        let syn = &self.0;
        let mut reset = [&syn[..IP_HEADER_BYTES], &[0; TCP_HEADER_BYTES]].concat();
        for (source_offset, destination_offset, length) in [
            (SOURCE_ADDRESS_OFFSET, DESTINATION_ADDRESS_OFFSET, 4),
            (SOURCE_PORT_OFFSET, DESTINATION_PORT_OFFSET, 2),
        ] {
            write_field(&mut reset, source_offset, &syn[destination_offset..][..length]);
            write_field(&mut reset, destination_offset, &syn[source_offset..][..length]);
        }
        let sequence_number = u32::from_be_bytes(read_field(syn, SEQUENCE_NUMBER_OFFSET));
        write_field(&mut reset, ACK_NUMBER_OFFSET, &sequence_number.wrapping_add(1).to_be_bytes());
        reset[TCP_HEADER_LENGTH_OFFSET] = MIN_TCP_HEADER_LENGTH;
        reset[FLAGS_OFFSET] = RST_ACK_FLAGS;
        update_tcp_checksum(&mut reset);
        reset
    }
}

/// The loopback interface omits checksums from its own packets, but verifies injected packets.
fn update_tcp_checksum(packet: &mut [u8]) {
    write_field(packet, CHECKSUM_OFFSET, &[0, 0]);
    let addresses = &packet[SOURCE_ADDRESS_OFFSET..IP_HEADER_BYTES];
    let segment = &packet[IP_HEADER_BYTES..];
    let segment_length = u16::try_from(segment.len()).unwrap_or_default().to_be_bytes();
    let input = [addresses, &[0, TCP_PROTOCOL_NUMBER], &segment_length, segment].concat();
    write_field(packet, CHECKSUM_OFFSET, &compute_internet_checksum(&input).to_be_bytes());
}

fn read_field<const N: usize>(packet: &[u8], offset: usize) -> [u8; N] {
    std::array::from_fn(|index| packet[offset + index])
}

fn write_field(packet: &mut [u8], offset: usize, value: &[u8]) {
    packet[offset..][..value.len()].copy_from_slice(value);
}

/// Computes the ones' complement checksum of RFC 1071.
fn compute_internet_checksum(bytes: &[u8]) -> u16 {
    let mut sum = 0_u16;
    for pair in bytes.chunks(2) {
        let word = u16::from_be_bytes([pair[0], pair.get(1).copied().unwrap_or(0)]);
        let (wrapped_sum, has_carry) = sum.overflowing_add(word);
        sum = wrapped_sum + u16::from(has_carry);
    }
    !sum
}
