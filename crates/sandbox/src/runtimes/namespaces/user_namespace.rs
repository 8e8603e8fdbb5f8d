//! The user namespace of a box.
//!
//! An unprivileged user needs a user namespace in order to mount anything. Root does not, and
//! mounts from outside the namespace. Root's command then has every capability over files, and
//! none over the mounts or the kernel.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;

use belljar_common::{Error, ErrorKind, LogError, Result};
use belljar_sys::linux::namespace::unshare_namespaces;
use belljar_sys::linux::process::{ForkOptions, fork_process};
use belljar_sys::owner_access::enter_user_namespace_as_self;
use rustix::process::geteuid;
use rustix::thread::{CapabilitySet, UnshareFlags, capabilities};

use super::channel::Channel;
use super::process::reap_child;

pub struct UserNamespace {
    pub fd: OwnedFd,
    /// For root, a group that the namespace does not map. Root's command has no capabilities over
    /// the files of that group.
    pub unmapped_group: Option<u32>,
}

/// Consecutive user or group IDs.
struct IdRange {
    first_id: u32,
    count: u32,
}

impl UserNamespace {
    /// Creates the namespace, and moves this process to a new mount namespace that it can modify.
    pub fn create() -> Result<Self> {
        let group_ranges = if can_mount_as_root() { read_id_ranges("gid_map") } else { Vec::new() };
        let has_spare_group = group_ranges.last().is_some_and(|range| range.count > 1);
        let result = if has_spare_group {
            Self::create_for_root(group_ranges)
        } else {
            Self::create_for_unprivileged_user()
        };
        result.map_err(diagnose_user_namespace_error)
    }

    fn create_for_unprivileged_user() -> io::Result<Self> {
        enter_user_namespace_as_self(UnshareFlags::NEWNS)?;
        let fd = File::open("/proc/self/ns/user")?.into();
        Ok(Self { fd, unmapped_group: None })
    }

    /// Maps every user, and every group but the last of `group_ranges`.
    fn create_for_root(mut group_ranges: Vec<IdRange>) -> io::Result<Self> {
        let mut unmapped_group = None;
        if let Some(last_range) = group_ranges.last_mut() {
            last_range.count -= 1;
            unmapped_group = Some(last_range.first_id + last_range.count);
        }

        // A namespace is created with a process in it. This child exits when the channel closes.
        let (parent_end, child_end) = Channel::pair()?;
        let options = ForkOptions {
            user_namespace: None,
            new_namespaces: UnshareFlags::NEWUSER,
            inherited_fds: &[child_end.as_fd().as_raw_fd()],
        };
        let child_pid = fork_process(options, || {
            child_end.receive_message::<bool>();
        })?;

        let proc_directory = Path::new("/proc").join(child_pid.as_raw_nonzero().to_string());
        fs::write(proc_directory.join("uid_map"), format_identity_map(&read_id_ranges("uid_map")))?;
        fs::write(proc_directory.join("gid_map"), format_identity_map(&group_ranges))?;
        let fd = File::open(proc_directory.join("ns/user"))?.into();
        drop(parent_end);

        unshare_namespaces(UnshareFlags::NEWNS)?;
        reap_child(child_pid);
        Ok(Self { fd, unmapped_group })
    }
}

fn can_mount_as_root() -> bool {
    geteuid().is_root()
        && capabilities(None).is_ok_and(|sets| sets.effective.contains(CapabilitySet::SYS_ADMIN))
}

/// Returns the IDs that exist in the current user namespace. `map_name` is `uid_map` or `gid_map`.
fn read_id_ranges(map_name: &str) -> Vec<IdRange> {
    let map = fs::read_to_string(Path::new("/proc/self").join(map_name));
    let map = map.log_error(format_args!("read /proc/self/{map_name}")).unwrap_or_default();
    map.lines().filter_map(parse_id_range).collect()
}

/// Parses the line `FIRST_ID FIRST_ID_IN_PARENT_NAMESPACE COUNT`.
fn parse_id_range(line: &str) -> Option<IdRange> {
    let mut fields = line.split_whitespace();
    let first_id = fields.next()?.parse().ok()?;
    let count = fields.nth(1)?.parse().ok()?;
    Some(IdRange { first_id, count })
}

fn format_identity_map(ranges: &[IdRange]) -> String {
    let format_line = |IdRange { first_id, count }: &_| format!("{first_id} {first_id} {count}\n");
    ranges.iter().map(format_line).collect()
}

/// Determines why the host did not provide a usable user namespace.
pub fn diagnose_user_namespace_error(error: io::Error) -> Error {
    let build_error = |reason: &str, hint: &str| {
        Error::new(ErrorKind::Unsupported, format!("user namespaces are refused: {reason}"))
            .with_hint(hint)
    };
    if error.raw_os_error() == Some(libc::ENOSPC) {
        build_error(
            "the limit user.max_user_namespaces is zero or exhausted",
            "run `sudo sysctl user.max_user_namespaces=15000`, and keep it in /etc/sysctl.d",
        )
    } else if error.kind() != io::ErrorKind::PermissionDenied {
        Error::io("create a user namespace", error).with_hint("run `belljar doctor`")
    } else if has_sysctl_value("kernel/apparmor_restrict_unprivileged_userns", "1") {
        build_error(
            "AppArmor allows them only to programs with a profile",
            "run `belljar doctor --apparmor-profile | sudo tee /etc/apparmor.d/belljar`, then \
             `sudo apparmor_parser -r /etc/apparmor.d/belljar`",
        )
    } else if has_sysctl_value("kernel/unprivileged_userns_clone", "0") {
        build_error(
            "kernel.unprivileged_userns_clone is 0",
            "run `sudo sysctl kernel.unprivileged_userns_clone=1`, and keep it in /etc/sysctl.d",
        )
    } else {
        build_error(
            "a container, a chroot or a security policy forbids them",
            "in Docker, start the container with `--security-opt seccomp=unconfined --security-opt \
             apparmor=unconfined --security-opt systempaths=unconfined`",
        )
    }
}

fn has_sysctl_value(name: &str, expected: &str) -> bool {
    let value = fs::read_to_string(Path::new("/proc/sys").join(name));
    value.is_ok_and(|value| value.trim() == expected)
}
