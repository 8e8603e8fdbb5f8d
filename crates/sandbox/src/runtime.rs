//! The interface of an isolation mechanism.

use std::ffi::OsString;
use std::path::Path;

use belljar_common::Result;
use belljar_policy::{
    BoxDirectory, Capabilities, EffectivePolicy, HostEnvironment, Plan, PlanRequest, RuntimeKind,
};

use crate::check::Check;
use crate::outcome::Outcome;
use crate::overlay::Overlay;

/// The internal flag whose argument the program passes to [`Runtime::serve_terminal_window`].
pub const TERMINAL_WINDOW_FLAG: &str = "--terminal-window";

/// An isolation mechanism. `tests/conformance` checks each implementation.
pub trait Runtime: Sync {
    /// Returns which runtime this is.
    fn kind(&self) -> RuntimeKind;

    /// Returns the rules that this runtime can enforce.
    fn capabilities(&self) -> Capabilities;

    /// Tests each feature that this runtime requires of the host.
    fn run_diagnostics(&self, host: &HostEnvironment) -> Vec<Check>;

    /// Adds this runtime's own rules and environment variables to `plan`, so that `--explain`
    /// shows them. Has no side effect.
    fn extend_plan(&self, host: &HostEnvironment, plan: &mut Plan) -> Result<()>;

    /// Sets up the box for `plan`, which has passed [`Plan::check_enforceable`].
    ///
    /// The run takes over this process's signals and standard streams, and on Linux the process
    /// must have one thread.
    fn prepare_run<'a>(
        &self,
        host: &'a HostEnvironment,
        plan: &'a Plan,
    ) -> Result<Box<dyn PreparedRun + 'a>>;

    /// Returns the overlay of a box, which need not exist.
    fn open_overlay(&self, box_directory: &BoxDirectory) -> Box<dyn Overlay>;

    /// Exits this process in the way that the command exited.
    fn exit_with_outcome(&self, outcome: &Outcome) -> !;

    /// Runs inside a new terminal window, and connects that terminal to the run at `socket`.
    fn serve_terminal_window(&self, socket: &Path) -> Result<()>;

    /// Resolves `policy` into a plan that holds everything that this runtime will enforce.
    fn create_plan(
        &self,
        host: &HostEnvironment,
        box_directory: BoxDirectory,
        policy: EffectivePolicy,
        command: Vec<OsString>,
    ) -> Result<Plan> {
        let request = PlanRequest {
            policy,
            command,
            box_directory,
            runtime: self.kind(),
            capabilities: self.capabilities(),
        };
        let mut plan = Plan::new(host, request)?;
        self.extend_plan(host, &mut plan)?;
        Ok(plan)
    }
}

/// A box that is ready for its command. If this is dropped, the command never starts.
pub trait PreparedRun {
    /// Runs the command, and returns after it and all of its descendants have exited.
    fn execute(self: Box<Self>) -> Result<Outcome>;
}
