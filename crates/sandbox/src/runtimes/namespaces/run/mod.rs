//! One run: a supervisor on the host, an init in the box, and the command.

mod apply_mounts;
mod browser;
mod command;
mod glob_scanner;
mod host_services;
mod init;
mod messages;
mod mount_monitor;
mod mount_specs;
mod path_watcher;
mod prepared_run;
mod program_lookup;
mod proxy;
mod redacted_copies;
mod relay;
mod resolve_rules;
mod stdin_file;
mod stream_copier;
mod streams;
mod supervisor;
mod system_mounts;
mod terminal;
mod terminal_window;

pub use self::prepared_run::NamespaceRun;
pub use self::supervisor::exit_with_outcome;
pub use self::terminal_window::{find_terminal_emulator, serve_terminal_window};
