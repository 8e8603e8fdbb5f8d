//! Process creation: a fork of this process, or another program.
//!
//! Both run Rust code in the child, which is sound only if no other thread can hold a lock at the
//! time of the `clone`. Both therefore fail in a process that has other threads.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::fd::{BorrowedFd, RawFd};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;
use std::{io, ptr};

use rustix::io::Errno;
use rustix::process::{Pid, WaitOptions, waitpid};
use rustix::thread::{LinkNameSpaceType, UnshareFlags, move_into_link_name_space};

use super::errno::check_errno;

/// The child shares the parent's memory, and the parent is suspended until the child executes a
/// program or exits.
const VFORK_FLAGS: c_int = libc::CLONE_VM | libc::CLONE_VFORK;
const SUPPORTED_NAMESPACE_FLAGS: u32 =
    (libc::CLONE_NEWUSER | libc::CLONE_NEWPID | libc::CLONE_NEWNET).cast_unsigned();
const MAX_THREAD_CHECKS: usize = 2000;
const THREAD_CHECK_INTERVAL: Duration = Duration::from_micros(100);

/// The namespaces and descriptors of a child of [`fork_process`].
#[derive(Clone, Copy)]
pub struct ForkOptions<'a> {
    /// The user namespace that the child starts in. `None` selects the parent's.
    pub user_namespace: Option<BorrowedFd<'a>>,
    /// The types of namespace to create for the child. With `NEWPID`, the child has PID 1.
    pub new_namespaces: UnshareFlags,
    /// The descriptors that stay open in the child, in addition to the standard streams.
    pub inherited_fds: &'a [RawFd],
}

/// Runs `child_main` in a fork of this process, which exits when `child_main` returns.
///
/// The parent drops its copy of `child_main`, which closes the descriptors moved into the closure.
pub fn fork_process(options: ForkOptions<'_>, child_main: impl FnOnce()) -> io::Result<Pid> {
    wait_until_single_threaded()?;
    if options.new_namespaces.bits() & !SUPPORTED_NAMESPACE_FLAGS != 0 {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let namespace_flags = options.new_namespaces.bits().cast_signed();
    let mut child_main = Some(child_main);
    let mut run_child = || {
        if close_fds_except(options.inherited_fds).is_ok()
            && let Some(child_main) = child_main.take()
        {
            child_main();
        }
    };
    let stack = ChildStack::new()?;
    let Some(user_namespace) = options.user_namespace else {
        // SAFETY: this process is single-threaded, `stack` is unused, and `CLONE_VM` is not set.
        return unsafe { clone_process(stack.top(), namespace_flags, &mut run_child) };
    };

    // A process cannot leave a user namespace, so an intermediate process enters the namespace.
    // Shared memory makes that process cheap, and `CLONE_PARENT` makes its child a child of this
    // process.
    let mut child_pid = Err(io::ErrorKind::Interrupted.into());
    let mut run_intermediate = || {
        let flags = namespace_flags | libc::CLONE_PARENT;
        child_pid = match move_into_link_name_space(user_namespace, Some(LinkNameSpaceType::User)) {
            // SAFETY: the intermediate process is single-threaded, its frames are above the middle
            // of `stack`, and `CLONE_VM` is not set.
            Ok(()) => unsafe { clone_process(stack.middle(), flags, &mut run_child) },
            Err(error) => Err(error.into()),
        };
    };
    let flags = VFORK_FLAGS | libc::CLONE_FILES;
    // SAFETY: `stack` is unused, and the only thread of this process is suspended until the
    // intermediate process exits, so the shared memory has one user at a time.
    let intermediate_pid = unsafe { clone_process(stack.top(), flags, &mut run_intermediate) }?;
    reap_child(intermediate_pid);
    child_pid
}

/// The step at which [`spawn_program`] failed.
#[derive(Debug)]
pub enum SpawnProgramError<E> {
    /// The process could not be created.
    Clone(io::Error),
    /// The `prepare` callback failed.
    Prepare(E),
    /// `execve` failed.
    Exec(io::Error),
}

/// Creates a process that calls `prepare` and then executes `program`.
///
/// `prepare` shares the parent's memory but not its descriptor table, so it must not store a
/// descriptor that it opens.
pub fn spawn_program<E>(
    program: &CStr,
    arguments: &[CString],
    environment: &[CString],
    prepare: impl Fn() -> Result<(), E>,
) -> Result<Pid, SpawnProgramError<E>> {
    wait_until_single_threaded().map_err(SpawnProgramError::Clone)?;
    let argv = to_pointer_array(arguments);
    let envp = to_pointer_array(environment);
    let mut child_error = None;
    let mut run_child = || {
        if let Err(error) = prepare() {
            child_error = Some(SpawnProgramError::Prepare(error));
            return;
        }
        // SAFETY: `argv` and `envp` are null-terminated, and their strings outlive the call.
        unsafe { libc::execve(program.as_ptr(), argv.as_ptr(), envp.as_ptr()) };
        child_error = Some(SpawnProgramError::Exec(io::Error::last_os_error()));
    };
    let stack = ChildStack::new().map_err(SpawnProgramError::Clone)?;
    // SAFETY: `stack` is unused, and the only thread of this process is suspended until the child
    // executes `program` or exits, so the shared memory has one user at a time.
    let pid = unsafe { clone_process(stack.top(), VFORK_FLAGS, &mut run_child) }
        .map_err(SpawnProgramError::Clone)?;
    if let Some(error) = child_error {
        reap_child(pid);
        return Err(error);
    }
    Ok(pid)
}

/// Runs `child_main` in a new process, which then exits without running exit handlers.
///
/// # Safety
///
/// The calling process must be single-threaded, `stack_top` must be the upper end of unused memory,
/// and `flags` must not contain `CLONE_VM` without `CLONE_VFORK`.
unsafe fn clone_process<F: FnMut()>(
    stack_top: *mut c_void,
    flags: c_int,
    child_main: &mut F,
) -> io::Result<Pid> {
    extern "C" fn enter_child<F: FnMut()>(closure: *mut c_void) -> c_int {
        // SAFETY: `closure` is `child_main`, and the access is exclusive: the parent either is
        // suspended or has a separate copy of memory.
        let child_main = unsafe { &mut *closure.cast::<F>() };
        let exit_code = c_int::from(catch_unwind(AssertUnwindSafe(child_main)).is_err());
        // Returning would terminate only this thread, and not those that `child_main` has started.
        // SAFETY: `_exit` accesses no memory, and does not terminate the parent, because the child
        // is in a separate thread group even if it shares memory.
        unsafe { libc::_exit(exit_code) }
    }
    let closure = ptr::from_mut(child_main).cast();
    // SAFETY: the caller guarantees the stack and the flags, and `enter_child::<F>` expects an `F`.
    let pid = check_errno(unsafe {
        libc::clone(enter_child::<F>, stack_top, flags | libc::SIGCHLD, closure)
    })?;
    Pid::from_raw(pid).ok_or_else(|| io::ErrorKind::InvalidData.into())
}

/// The stack of a child process. The kernel allocates only the pages that the child touches.
struct ChildStack {
    base: *mut c_void,
}

impl ChildStack {
    const SIZE_BYTES: usize = 1 << 20;
    /// The lowest bytes are inaccessible, so that a stack overflow faults.
    const GUARD_BYTES: usize = 64 << 10;

    fn new() -> io::Result<Self> {
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_STACK;
        // SAFETY: the kernel chooses the address, so no existing mapping is replaced.
        let base =
            unsafe { libc::mmap(ptr::null_mut(), Self::SIZE_BYTES, protection, flags, -1, 0) };
        if base == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let stack = Self { base };
        // SAFETY: the range is inside the new mapping, which nothing references yet.
        check_errno(unsafe { libc::mprotect(base, Self::GUARD_BYTES, libc::PROT_NONE) })?;
        Ok(stack)
    }

    fn top(&self) -> *mut c_void {
        self.base.wrapping_byte_add(Self::SIZE_BYTES)
    }

    fn middle(&self) -> *mut c_void {
        self.base.wrapping_byte_add(Self::SIZE_BYTES / 2)
    }
}

impl Drop for ChildStack {
    fn drop(&mut self) {
        // SAFETY: the mapping is unused. Each child has its own copy, has executed or has exited.
        unsafe { libc::munmap(self.base, Self::SIZE_BYTES) };
    }
}

/// Fails unless this process has exactly one thread.
///
/// `unshare(CLONE_THREAD)` has no effect, and fails with `EINVAL` if and only if other threads
/// exist. The check is retried because the kernel counts a thread briefly after it has been joined.
pub(super) fn wait_until_single_threaded() -> io::Result<()> {
    for _ in 0..MAX_THREAD_CHECKS {
        // SAFETY: with only `CLONE_THREAD`, the call changes no state.
        match check_errno(unsafe { libc::unshare(libc::CLONE_THREAD) }) {
            Ok(_) => return Ok(()),
            Err(error) if error.raw_os_error() == Some(libc::EINVAL) => {
                std::thread::sleep(THREAD_CHECK_INTERVAL);
            }
            Err(error) => return Err(error),
        }
    }
    Err(io::Error::other("the calling process must be single-threaded"))
}

/// Closes all descriptors except `inherited_fds` and the standard streams. Only a child calls this.
fn close_fds_except(inherited_fds: &[RawFd]) -> io::Result<()> {
    let mut kept_fds: Vec<u32> = inherited_fds.iter().map(|fd| fd.cast_unsigned()).collect();
    kept_fds.sort_unstable();
    let mut range_start = 3;
    for kept_fd in kept_fds.into_iter().chain([u32::MAX]) {
        if kept_fd > range_start {
            // SAFETY: the closed descriptors are never used again. Their owners are in the parent's
            // stack frames, to which a child never returns.
            check_errno(unsafe {
                libc::syscall(libc::SYS_close_range, range_start, kept_fd - 1, 0)
            })?;
        }
        range_start = range_start.max(kept_fd.saturating_add(1));
    }
    Ok(())
}

/// Returns pointers to `strings`, followed by a null pointer.
fn to_pointer_array(strings: &[CString]) -> Vec<*const c_char> {
    strings.iter().map(|string| string.as_ptr()).chain([ptr::null()]).collect()
}

fn reap_child(pid: Pid) {
    match waitpid(Some(pid), WaitOptions::empty()) {
        // `ECHILD` means that `SIGCHLD` is ignored, so the kernel has reaped the child.
        Ok(_) | Err(Errno::CHILD) => {}
        Err(error) => tracing::debug!(?pid, %error, "cannot reap the child process"),
    }
}
