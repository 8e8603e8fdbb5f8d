//! Which host programs can run in a guest, and how their copies are named.

use std::path::Path;

use crate::providers::windows::program_kind::ProgramKind;

const MAX_NAME_CHARACTERS: usize = 24;
const HASH_CHARACTERS: usize = 12;

/// Why a kind of program cannot run in a guest.
pub struct UnsupportedProgram {
    /// Follows the program's path in the error message.
    pub reason: &'static str,
    pub hint: &'static str,
}

/// Fails if a program of this `kind` depends on the host.
pub fn check_runs_in_guest(kind: ProgramKind) -> Result<(), UnsupportedProgram> {
    const LAUNCH_DIRECTLY: &str =
        "launch the program itself, or run commands in the guest with `run`";
    const BUNDLE_RUNTIME: &str = "package the application with its runtime, as jpackage does";
    let (reason, hint) = match kind {
        ProgramKind::Executable => return Ok(()),
        ProgramKind::Jar => ("needs Java, which is not installed in the guest", BUNDLE_RUNTIME),
        ProgramKind::JavaLauncher => ("is a Java runtime without an application", BUNDLE_RUNTIME),
        ProgramKind::BatchFile => {
            ("is a batch file, which refers to host programs", LAUNCH_DIRECTLY)
        }
        ProgramKind::Shortcut => ("is a shortcut, which refers to a host program", LAUNCH_DIRECTLY),
        ProgramKind::ClickOnce => {
            ("refers to a ClickOnce application that is installed on the host", LAUNCH_DIRECTLY)
        }
    };
    Err(UnsupportedProgram { reason, hint })
}

/// Returns the name for the copy of `directory`. It is short, because path lengths are limited.
pub fn format_copy_name(directory: &Path, path_hash: &str) -> String {
    let name = directory.file_name().unwrap_or_default().to_string_lossy();
    let sanitized_name: String = name
        .chars()
        .take(MAX_NAME_CHARACTERS)
        .map(|character| if character.is_ascii_alphanumeric() { character } else { '_' })
        .collect();
    format!("{sanitized_name}-{}", &path_hash[..HASH_CHARACTERS])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_executables_run_in_a_guest() {
        use ProgramKind::{BatchFile, ClickOnce, Executable, Jar, JavaLauncher, Shortcut};
        assert!(check_runs_in_guest(Executable).is_ok());
        for kind in [Jar, JavaLauncher, BatchFile, Shortcut, ClickOnce] {
            assert!(check_runs_in_guest(kind).is_err(), "{kind:?}");
        }
    }

    #[test]
    fn copy_name_is_ascii() {
        let name = format_copy_name("x/my é&app".as_ref(), &"ab".repeat(16));
        assert_eq!(name, "my___app-abababababab");
    }
}
