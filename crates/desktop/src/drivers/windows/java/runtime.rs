//! Finds a program's Java runtime, and enables the Java Access Bridge in it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use belljar_agent::ProgramSpec;
use belljar_common::escape::escape_for_display;

use super::bridge_32::PROGRAM_32_BIT_NAME;
use crate::error::{Error, Result};

const OPTIONS_VARIABLE: &str = "JAVA_TOOL_OPTIONS";
const ENABLE_BRIDGE_OPTION: &str =
    "-Djavax.accessibility.assistive_technologies=com.sun.java.accessibility.AccessBridge";
const ALTERNATIVE_HINT: &str =
    "or set the launch option `java` to false to run without reading its controls";

/// Returns the `bin` directory of the runtime that is bundled in `launcher_directory`.
pub fn find_bundled_runtime(launcher_directory: &Path) -> Option<PathBuf> {
    [r"runtime\bin", r"jre\bin"]
        .into_iter()
        .map(|relative_path| launcher_directory.join(relative_path))
        .find(|directory| is_runtime_directory(directory))
}

/// Returns whether `directory` is the `bin` directory of a Java runtime.
pub fn is_runtime_directory(directory: &Path) -> bool {
    directory.join("java.dll").is_file()
}

/// Adds the option that loads the Access Bridge to the environment of a Java `program`.
///
/// `is_java` is the caller's explicit choice. A JVM does not start if it is configured to load a
/// bridge that it lacks, so `runtime_directory` is checked for one first.
pub fn enable_access_bridge(
    program: &mut ProgramSpec,
    runtime_directory: Option<&Path>,
    is_java: Option<bool>,
    has_32_bit_program: bool,
) -> Result<()> {
    if !is_java.unwrap_or(runtime_directory.is_some()) {
        return Ok(());
    }
    if let Some(directory) = runtime_directory {
        let has_bridge = |bits| directory.join(format!("windowsaccessbridge-{bits}.dll")).is_file();
        if !has_bridge(64) && !has_bridge(32) {
            tracing::debug!(?directory, "the Java runtime has no Access Bridge");
            return if is_java.is_some() { Err(missing_bridge_error(directory)) } else { Ok(()) };
        }
        if !has_bridge(usize::BITS) && !has_32_bit_program {
            return Err(missing_32_bit_program_error());
        }
    }
    let mut options = OsString::from(ENABLE_BRIDGE_OPTION);
    let existing =
        program.environment.iter().rfind(|(name, _)| name.eq_ignore_ascii_case(OPTIONS_VARIABLE));
    if let Some((_, existing_options)) = existing {
        options.push(" ");
        options.push(existing_options);
    }
    program.environment.push((OPTIONS_VARIABLE.into(), options));
    Ok(())
}

fn missing_bridge_error(runtime_directory: &Path) -> Error {
    Error::launch(format!("{} has no Java Access Bridge", escape_for_display(runtime_directory)))
        .with_hint(format!(
            "link the runtime with the module jdk.accessibility, {ALTERNATIVE_HINT}"
        ))
}

fn missing_32_bit_program_error() -> Error {
    Error::launch("a 32-bit Java runtime requires the 32-bit build of belljar").with_hint(format!(
        "put {PROGRAM_32_BIT_NAME} next to belljar.exe and restart the desktop, {ALTERNATIVE_HINT}"
    ))
}
