//! The Linux runtime, which isolates a command with namespaces and overlayfs.
//!
//! A box's mount server ([`mount_server`]) mounts its overlays once ([`rootfs`]). Each run leases
//! those mounts, and mounts its own rules on top ([`run`]). See docs/architecture.md.

mod box_overlay;
mod box_paths;
mod cgroup;
mod channel;
mod directory;
mod doctor;
mod environment;
mod kernel;
mod mount;
mod mount_client;
mod mount_protocol;
mod mount_server;
mod nofollow;
mod overlay;
mod package_stores;
mod poll;
mod process;
mod rootfs;
mod run;
mod run_directory;
mod runtime;
mod seccomp;
mod url_forwarding;
mod user_namespace;
mod x11;

pub use self::channel::with_socket_address;
pub use self::runtime::NamespaceRuntime;
