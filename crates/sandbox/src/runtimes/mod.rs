//! The runtimes of this platform.

#[cfg(target_os = "linux")]
pub mod namespaces;
pub mod sandboxie;

use belljar_common::{Error, ErrorKind, Result};
use belljar_policy::RuntimeKind;

use crate::runtime::Runtime;

/// Returns the runtimes that this build supports, the preferred one first.
pub fn available_runtimes() -> &'static [&'static dyn Runtime] {
    &[
        #[cfg(target_os = "linux")]
        &namespaces::NamespaceRuntime,
        #[cfg(windows)]
        &sandboxie::SandboxieRuntime,
    ]
}

/// Returns the `requested` runtime, or the preferred one.
pub fn select_runtime(requested: Option<RuntimeKind>) -> Result<&'static dyn Runtime> {
    let runtimes = available_runtimes();
    let Some(kind) = requested else { return Ok(runtimes[0]) };
    runtimes.iter().copied().find(|runtime| runtime.kind() == kind).ok_or_else(|| {
        let message = format!("the {kind} runtime is not available on {}", std::env::consts::OS);
        Error::new(ErrorKind::Unsupported, message)
    })
}
