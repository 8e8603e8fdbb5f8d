//! The guest agent, which runs jobs inside a sandbox, and its client.
//!
//! A [`Token`] authenticates each [`Connection`], regardless of which side connected. The client
//! requests one [`Job`] per connection. The agent ([`serve_connection`]) runs the job as a child
//! process, forwards its streams, and terminates its process tree when the connection closes.
//! docs/agent-protocol.md specifies the wire format.
//!
//! A program that serves jobs must call [`run_job_leader`] if its first argument is
//! [`JOB_LEADER_FLAG`].

mod client;
mod connection;
mod file_transport;
mod frame;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod job;
mod listener;
mod noise;
mod process;
mod server;
mod token;

pub use client::{JobEvent, JobHandle, JobInput, StartError, forward_job};
pub use connection::Connection;
pub use file_transport::FileTransport;
pub use job::{Job, JobProcessIds, ProgramSpec, SpawnError, TerminalSize};
pub use listener::AuthenticatingListener;
#[cfg(target_os = "linux")]
pub use process::get_parent_pid;
#[cfg(windows)]
pub use process::{ApplicationRegistry, build_command_line};
pub use process::{JOB_LEADER_FLAG, run_job_leader, run_job_leader_if_requested};
pub use server::{HELPER_FLAG, serve_connection, serve_forever};
pub use token::{Token, generate_random_bytes};
