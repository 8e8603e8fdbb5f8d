//! Fixtures and assertions for running shell scripts in a scratch environment.

mod assertions;
mod doc_examples;
mod environment;
mod namespaces;
mod output;
mod prerequisites;
mod shell_session;
mod subprocess;
mod tmux;

pub use self::assertions::{assert_contains, wait_until};
pub use self::doc_examples::DocPage;
pub use self::environment::{TestEnvironment, send_signal};
pub use self::namespaces::{SECONDARY_GID, UNPRIVILEGED_UID};
pub use self::output::CommandOutput;
pub use self::prerequisites::{
    is_root, should_skip_without, should_skip_without_programs, should_skip_without_root,
};
pub use self::shell_session::ShellSession;
pub use self::subprocess::is_test_subprocess;
pub use self::tmux::Tmux;
