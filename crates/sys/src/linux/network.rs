//! Network namespace configuration, and the socket options that rustix lacks.

use std::ffi::{CStr, c_int};
use std::net::{Ipv4Addr, UdpSocket};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::{io, mem, ptr};

use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};

use super::errno::check_errno;

const MAX_DATAGRAM_BYTES: usize = 4096;

/// Brings up the loopback interface, which is down in a new network namespace.
pub fn bring_up_loopback() -> io::Result<()> {
    let mut request = new_interface_request(c"lo");
    request.ifr_ifru.ifru_flags = libc::IFF_UP.try_into().map_err(io::Error::other)?;
    let socket = open_control_socket()?;
    // SAFETY: `SIOCSIFFLAGS` reads one `ifreq`, and the name in `request` is NUL-terminated.
    check_errno(unsafe {
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request)
    })?;
    Ok(())
}

/// Adds `local_address` to the loopback interface, and makes that interface the default route.
pub fn route_everything_to_loopback(local_address: Ipv4Addr) -> io::Result<()> {
    let socket = open_control_socket()?;
    // Without the netmask, the whole address class of `local_address` would be local.
    let settings =
        [(libc::SIOCSIFADDR, local_address), (libc::SIOCSIFNETMASK, Ipv4Addr::BROADCAST)];
    for (opcode, value) in settings {
        let mut request = new_interface_request(c"lo:box");
        request.ifr_ifru.ifru_addr = to_sockaddr(value);
        // SAFETY: both opcodes read one `ifreq`, and the name in `request` is NUL-terminated.
        check_errno(unsafe { libc::ioctl(socket.as_raw_fd(), opcode as _, &raw const request) })?;
    }
    // SAFETY: all-zero bytes are a valid `rtentry`, which has only integers and raw pointers.
    let mut route: libc::rtentry = unsafe { mem::zeroed() };
    route.rt_dst = to_sockaddr(Ipv4Addr::UNSPECIFIED);
    route.rt_flags = libc::RTF_UP;
    // The kernel copies a full-size name buffer, regardless of the length of the name.
    let mut device_name = new_interface_request(c"lo").ifr_name;
    route.rt_dev = device_name.as_mut_ptr();
    // SAFETY: `SIOCADDRT` reads one `rtentry` and `device_name`, and both outlive the call.
    check_errno(unsafe {
        libc::ioctl(socket.as_raw_fd(), libc::SIOCADDRT as _, &raw const route)
    })?;
    Ok(())
}

fn open_control_socket() -> io::Result<OwnedFd> {
    Ok(socket_with(AddressFamily::INET, SocketType::DGRAM, SocketFlags::CLOEXEC, None)?)
}

/// Returns a zeroed request whose name is `interface_name`, truncated to keep a final NUL.
fn new_interface_request(interface_name: &CStr) -> libc::ifreq {
    // SAFETY: all-zero bytes are a valid `ifreq`, which has only integers and raw pointers.
    let mut request: libc::ifreq = unsafe { mem::zeroed() };
    let name_buffer = &mut request.ifr_name[..libc::IFNAMSIZ - 1];
    for (destination, &byte) in name_buffer.iter_mut().zip(interface_name.to_bytes()) {
        *destination = byte as _;
    }
    request
}

fn to_sockaddr(address: Ipv4Addr) -> libc::sockaddr {
    let mut sa_data = [0; 14];
    // The first two bytes are the port.
    for (destination, byte) in sa_data[2..].iter_mut().zip(address.octets()) {
        *destination = byte as _;
    }
    libc::sockaddr { sa_family: AddressFamily::INET.as_raw(), sa_data }
}

/// Sets `IP_TRANSPARENT`, which allows an IPv4 socket to use non-local addresses.
pub fn make_transparent(socket: impl AsFd) -> io::Result<()> {
    // SAFETY: the type of `IP_TRANSPARENT` is `c_int`.
    unsafe {
        set_socket_option(
            socket.as_fd(),
            libc::IPPROTO_IP,
            libc::IP_TRANSPARENT,
            &c_int::from(true),
        )
    }
}

/// Makes `socket` receive only the packets that a classic BPF program accepts.
///
/// Each of the `instructions` is `(code, jt, jf, k)`.
pub fn attach_filter(socket: impl AsFd, instructions: &[(u16, u8, u8, u32)]) -> io::Result<()> {
    let mut filter: Vec<_> = instructions
        .iter()
        .map(|&(code, jt, jf, k)| libc::sock_filter { code, jt, jf, k })
        .collect();
    let program = libc::sock_fprog {
        len: filter.len().try_into().map_err(io::Error::other)?,
        filter: filter.as_mut_ptr(),
    };
    // SAFETY: the type of `SO_ATTACH_FILTER` is `sock_fprog`, and `program` has the pointer and
    // length of `filter`, which outlives the call.
    unsafe { set_socket_option(socket.as_fd(), libc::SOL_SOCKET, libc::SO_ATTACH_FILTER, &program) }
}

/// # Safety
///
/// `T` must be the type of `option`, and every pointer in `value` must be valid for reads.
unsafe fn set_socket_option<T>(
    socket: BorrowedFd<'_>,
    level: c_int,
    option: c_int,
    value: &T,
) -> io::Result<()> {
    let size = size_of::<T>().try_into().map_err(io::Error::other)?;
    // SAFETY: `value` is valid for reads of `size` bytes. The caller guarantees its contents.
    check_errno(unsafe {
        libc::setsockopt(socket.as_raw_fd(), level, option, ptr::from_ref(value).cast(), size)
    })?;
    Ok(())
}

/// An IPv4 UDP socket that replies to each datagram from that datagram's destination address.
pub struct AnyAddressSocket(UdpSocket);

/// The kernel's layout of the single control message that `IP_PKTINFO` produces.
#[repr(C)]
struct PacketInfoMessage {
    header: libc::cmsghdr,
    info: libc::in_pktinfo,
}

impl AnyAddressSocket {
    /// Wraps `socket`, which must be bound to the unspecified address, and makes it non-blocking.
    pub fn new(socket: UdpSocket) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        make_transparent(&socket)?;
        let enabled = c_int::from(true);
        // SAFETY: the type of `IP_PKTINFO` is `c_int`.
        unsafe { set_socket_option(socket.as_fd(), libc::IPPROTO_IP, libc::IP_PKTINFO, &enabled) }?;
        Ok(Self(socket))
    }

    /// Receives one datagram and sends the result of `build_reply`, if any, to its sender.
    ///
    /// Fails with `WouldBlock` if no datagram is queued.
    pub fn reply_to_datagram(
        &self,
        build_reply: impl FnOnce(&[u8]) -> Option<Vec<u8>>,
    ) -> io::Result<()> {
        let mut request = [0_u8; MAX_DATAGRAM_BYTES];
        let mut request_iovec =
            libc::iovec { iov_base: request.as_mut_ptr().cast(), iov_len: request.len() };
        // SAFETY: all-zero bytes are a valid `sockaddr_in`, which has only integers.
        let mut sender: libc::sockaddr_in = unsafe { mem::zeroed() };
        // SAFETY: all-zero bytes are a valid `PacketInfoMessage`, which has only integers.
        let mut control: PacketInfoMessage = unsafe { mem::zeroed() };
        // SAFETY: all-zero bytes are a valid `msghdr`, which has only integers and raw pointers.
        let mut message: libc::msghdr = unsafe { mem::zeroed() };
        message.msg_name = (&raw mut sender).cast();
        message.msg_namelen = size_of_val(&sender).try_into().map_err(io::Error::other)?;
        message.msg_iov = &raw mut request_iovec;
        message.msg_iovlen = 1;
        message.msg_controllen = size_of_val(&control) as _;
        message.msg_control = (&raw mut control).cast();
        // SAFETY: each pointer in `message` is valid for writes of the length that accompanies it.
        let length =
            check_errno(unsafe { libc::recvmsg(self.0.as_raw_fd(), &raw mut message, 0) })?;
        let Some(mut reply) = build_reply(&request[..length.cast_unsigned()]) else {
            return Ok(());
        };

        let mut reply_iovec =
            libc::iovec { iov_base: reply.as_mut_ptr().cast(), iov_len: reply.len() };
        control.info.ipi_spec_dst = control.info.ipi_addr;
        message.msg_iov = &raw mut reply_iovec;
        message.msg_control = (&raw mut control).cast();
        // SAFETY: each pointer in `message` is valid for reads of the length that accompanies it,
        // because `recvmsg` can only reduce those lengths.
        check_errno(unsafe { libc::sendmsg(self.0.as_raw_fd(), &raw const message, 0) })?;
        Ok(())
    }
}

impl AsFd for AnyAddressSocket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Limits host name resolution to `/etc/hosts` and DNS, if this program is statically linked with
/// glibc. For other name services glibc loads the host's NSS modules, which can be incompatible
/// with the linked version and crash.
///
/// Has no effect if this process has other threads.
pub fn use_built_in_name_services() {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    {
        use std::ffi::c_char;
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
        }
        if let Err(error) = super::process::wait_until_single_threaded() {
            tracing::debug!(%error, "keeping the host's name service configuration");
            return;
        }
        // SAFETY: both strings are NUL-terminated, and no other thread exists to use the resolver.
        unsafe { __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr()) };
    }
}
