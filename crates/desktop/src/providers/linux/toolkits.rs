//! The settings with which each toolkit exposes its accessibility tree.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use belljar_agent::ProgramSpec;

use super::dependencies::{JAVA_ATK_WRAPPER, XPROP, find_dependencies};
use super::environment::{Environment, get_variable, remove_variables, set_variable};
use crate::error::{Error, Result};

/// These variables can disable accessibility. With `AT_SPI_BUS_ADDRESS`, Qt 6.4 never registers.
const REMOVED_VARIABLES: &[&str] = &["NO_AT_BRIDGE", "GTK_A11Y", "AT_SPI_BUS_ADDRESS"];
const FORCED_VARIABLES: &[(&str, &str)] = &[
    ("QT_LINUX_ACCESSIBILITY_ALWAYS_ON", "1"),
    ("ACCESSIBILITY_ENABLED", "1"),
    ("GNOME_ACCESSIBILITY", "1"),
    // The driver can neither find nor click a Wayland window.
    ("GDK_BACKEND", "x11"),
    ("QT_QPA_PLATFORM", "xcb"),
    ("XDG_SESSION_TYPE", "x11"),
];

pub fn enable_accessibility(environment: &mut Environment) {
    remove_variables(environment, REMOVED_VARIABLES);
    for (name, value) in FORCED_VARIABLES {
        set_variable(environment, name, value);
    }
}

pub fn is_jar(path: &OsStr) -> bool {
    Path::new(path).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("jar"))
}

/// Runs a jar with `java`, and enables accessibility in any JVM that `program` starts.
///
/// Any script can start a JVM, so every program gets the JVM options unless `java_option` is
/// `Some(false)`. A missing dependency is an error only if the program is known to be Java.
pub fn configure_java(program: &mut ProgramSpec, java_option: Option<bool>) -> Result<()> {
    let executable = program.command.first().cloned().unwrap_or_default();
    if is_jar(&executable) {
        let java = match get_variable(&program.environment, "JAVA_HOME") {
            Some(java_home) => Path::new(java_home).join("bin/java").into(),
            None => "java".into(),
        };
        program.command.splice(..0, [java, "-jar".into()]);
    }
    if java_option == Some(false) {
        return Ok(());
    }

    let is_java = java_option == Some(true)
        || is_jar(&executable)
        || Path::new(&executable).ends_with("java");
    let search_path = get_variable(&program.environment, "PATH");
    match find_dependencies([JAVA_ATK_WRAPPER, XPROP], search_path) {
        Ok([wrapper_jar, _]) => add_jvm_options(&mut program.environment, &wrapper_jar),
        Err(error) if is_java => {
            return Err(Error::Launch { cause: error.message, fix: error.hint });
        }
        Err(error) => tracing::debug!(error.message, "Java accessibility is unavailable"),
    }
    Ok(())
}

fn add_jvm_options(environment: &mut Environment, wrapper_jar: &Path) {
    let mut options = OsString::from(
        "-Djavax.accessibility.assistive_technologies=org.GNOME.Accessibility.AtkWrapper",
    );
    options.push(" -Xbootclasspath/a:");
    options.push(wrapper_jar);
    options.push(" ");
    options.extend(get_variable(environment, "JAVA_TOOL_OPTIONS"));
    set_variable(environment, "JAVA_TOOL_OPTIONS", options);
}
