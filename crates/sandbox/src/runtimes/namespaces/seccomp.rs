//! The seccomp filter, which denies the few system calls that reach past namespaces.
//!
//! Every other call is allowed, in 32-bit programs too, so that other sandboxes work inside a box.

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter,
};

/// The numbers of the filtered system calls in one ABI.
struct SyscallAbi {
    /// The ABI's `AUDIT_ARCH_*` value.
    architecture: u32,
    ioctl: &'static [u32],
    socket: u32,
    /// `add_key`, `request_key` and `keyctl`: the user's keyrings are shared with the host.
    keyring_calls: [u32; 3],
}

#[cfg(target_arch = "x86_64")]
const ABIS: &[SyscallAbi] = &[
    SyscallAbi {
        architecture: 0xc000_003e,
        ioctl: &[16, 514],
        socket: 41,
        keyring_calls: [248, 249, 250],
    },
    SyscallAbi {
        architecture: 0x4000_0003,
        ioctl: &[54],
        socket: 359,
        keyring_calls: [286, 287, 288],
    },
];
#[cfg(target_arch = "aarch64")]
const ABIS: &[SyscallAbi] = &[
    SyscallAbi {
        architecture: 0xc000_00b7,
        ioctl: &[29],
        socket: 198,
        keyring_calls: [217, 218, 219],
    },
    SyscallAbi {
        architecture: 0x4000_0028,
        ioctl: &[54],
        socket: 281,
        keyring_calls: [309, 310, 311],
    },
];
#[cfg(target_arch = "riscv64")]
const ABIS: &[SyscallAbi] = &[SyscallAbi {
    architecture: 0xc000_00f3,
    ioctl: &[29],
    socket: 198,
    keyring_calls: [217, 218, 219],
}];

/// An io_uring can open sockets without calling `socket`. The number is the same in every ABI.
const IO_URING_SETUP: u32 = 425;
/// x32 programs use the numbers of x86-64 with this bit set, except for a few such as `ioctl`.
const X32_SYSCALL_BIT: u32 = 0x4000_0000;
/// `TIOCSTI` and `TIOCLINUX` inject input into a terminal, and so into the shell that reads it next.
const DENIED_IOCTL_REQUESTS: &[u32] = &[0x5412, 0x541c];
/// `AF_VSOCK` reaches the hypervisor's host from any network namespace.
const DENIED_ADDRESS_FAMILIES: &[u32] = &[40];

// Offsets in `struct seccomp_data`. The kernel uses only the low 32 bits of these arguments.
const SYSCALL_NUMBER_OFFSET: u32 = 0;
const ARCHITECTURE_OFFSET: u32 = 4;
const FIRST_ARGUMENT_OFFSET: u32 = 16;
const SECOND_ARGUMENT_OFFSET: u32 = 24;

type BpfProgram = Vec<sock_filter>;

/// Returns the filter. It denies every call of an ABI that is not in [`ABIS`].
pub fn build_seccomp_filter() -> BpfProgram {
    let mut program = vec![load_word(ARCHITECTURE_OFFSET)];
    for abi in ABIS {
        program.extend(run_if_equal(&[abi.architecture], build_abi_filter(abi)));
    }
    program.push(return_errno(libc::ENOSYS));
    program
}

fn build_abi_filter(abi: &SyscallAbi) -> BpfProgram {
    let clear_x32_bit = build_instruction(BPF_ALU | BPF_AND | BPF_K, !X32_SYSCALL_BIT);
    let mut program = vec![load_word(SYSCALL_NUMBER_OFFSET), clear_x32_bit];

    let ioctl_filter = deny_arguments(SECOND_ARGUMENT_OFFSET, DENIED_IOCTL_REQUESTS, libc::EPERM);
    program.extend(run_if_equal(abi.ioctl, ioctl_filter));

    let socket_filter =
        deny_arguments(FIRST_ARGUMENT_OFFSET, DENIED_ADDRESS_FAMILIES, libc::EAFNOSUPPORT);
    program.extend(run_if_equal(&[abi.socket], socket_filter));

    // Programs fall back gracefully from a call that the kernel appears not to implement.
    let denied_calls = [&abi.keyring_calls[..], &[IO_URING_SETUP]].concat();
    program.extend(run_if_equal(&denied_calls, vec![return_errno(libc::ENOSYS)]));

    program.push(return_allow());
    program
}

/// Fails the call with `errno` if the argument at `offset` is one of `values`, and else allows it.
fn deny_arguments(offset: u32, values: &[u32], errno: i32) -> BpfProgram {
    let mut program = vec![load_word(offset)];
    program.extend(run_if_equal(values, vec![return_errno(errno)]));
    program.push(return_allow());
    program
}

/// Runs `body`, which must return, if the loaded word is one of `values`.
fn run_if_equal(values: &[u32], body: BpfProgram) -> BpfProgram {
    let to_jump_offset = |distance: usize| u8::try_from(distance).expect("the filter is short");
    let mut program = Vec::with_capacity(values.len() + body.len());
    for (index, &value) in values.iter().enumerate() {
        let remaining_comparisons = values.len() - 1 - index;
        let distance_if_unequal = if remaining_comparisons == 0 { body.len() } else { 0 };
        program.push(sock_filter {
            jt: to_jump_offset(remaining_comparisons),
            jf: to_jump_offset(distance_if_unequal),
            ..build_instruction(BPF_JMP | BPF_JEQ | BPF_K, value)
        });
    }
    program.extend(body);
    program
}

fn load_word(offset: u32) -> sock_filter {
    build_instruction(BPF_LD | BPF_W | BPF_ABS, offset)
}

fn return_allow() -> sock_filter {
    build_instruction(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW)
}

fn return_errno(errno: i32) -> sock_filter {
    build_instruction(BPF_RET | BPF_K, libc::SECCOMP_RET_ERRNO | errno.cast_unsigned())
}

fn build_instruction(opcode: u32, operand: u32) -> sock_filter {
    sock_filter { code: opcode.try_into().expect("opcodes have 16 bits"), jt: 0, jf: 0, k: operand }
}
