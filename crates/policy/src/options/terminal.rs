//! The kinds of standard streams that a command can have.

use serde::{Deserialize, Serialize};

/// What a command's standard streams are connected to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Terminal {
    /// The same kinds as belljar's own: a terminal for a terminal, and a pipe for a pipe.
    #[default]
    Inherited,
    /// Pipes, even if belljar has a terminal.
    Pipes,
    /// A new window of the system console. On Linux, the same as [`Self::Window`].
    Console,
    /// A new window of a terminal emulator.
    Window,
}
