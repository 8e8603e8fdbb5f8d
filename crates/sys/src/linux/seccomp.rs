//! System call filters.

use std::io;

use super::errno::check_errno;

/// Installs `filter` for this process and all its descendants. Requires `no_new_privs`.
pub fn install_seccomp_filter(filter: &[libc::sock_filter]) -> io::Result<()> {
    let program = libc::sock_fprog {
        len: filter.len().try_into().map_err(io::Error::other)?,
        filter: filter.as_ptr().cast_mut(),
    };
    // Before Linux 5.16, a filter without this flag also enables a slow Spectre mitigation.
    let flags = libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: `program` has the pointer and length of `filter`, which the kernel only reads.
    check_errno(unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program)
    })?;
    Ok(())
}
