//! Builds the command that starts an application on the user's own desktop.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use belljar_agent::ProgramSpec;
use belljar_policy::HostEnvironment;

use crate::drivers::windows::java::runtime::{
    enable_access_bridge, find_bundled_runtime, is_runtime_directory,
};
use crate::drivers::windows::shell_open::build_open_command;
use crate::error::Result;
use crate::launch_options::{LaunchOptions, apply_overrides};
use crate::providers::windows::agent_protocol::WindowsAgentInfo;
use crate::providers::windows::program_kind::ProgramKind;

pub fn prepare_application(
    host: &HostEnvironment,
    agent_info: &WindowsAgentInfo,
    mut command: Vec<OsString>,
    options: &LaunchOptions,
) -> Result<ProgramSpec> {
    let mut java_runtime = None;
    let mut is_java = options.java;
    if let Some(executable) = &options.executable {
        let kind = ProgramKind::from_path(executable);
        // A path is relative to the project, whatever the program's working directory is.
        let is_path = executable.components().count() > 1
            || matches!(kind, ProgramKind::Jar | ProgramKind::Shortcut);
        let path = if is_path { host.project.join(executable) } else { executable.clone() };
        command[0] = path.clone().into();
        match kind {
            ProgramKind::Jar => {
                java_runtime = find_default_java_runtime(host);
                let launcher = java_runtime.clone().unwrap_or_default().join("javaw.exe");
                command.splice(..0, [launcher.into(), "-jar".into()]);
                is_java.get_or_insert(true);
            }
            ProgramKind::JavaLauncher => {
                java_runtime = find_runtime_of_launcher(host, &path);
                is_java.get_or_insert(true);
            }
            ProgramKind::Shortcut | ProgramKind::ClickOnce => {
                command = build_open_command(agent_info.platform.belljar_program.clone(), command);
            }
            ProgramKind::BatchFile | ProgramKind::Executable => {
                if is_path {
                    java_runtime = path.parent().and_then(find_bundled_runtime);
                }
            }
        }
    }
    let mut program = agent_info.build_program_spec(command);
    apply_overrides(&mut program, &options.env, options.cwd.as_deref())?;
    enable_access_bridge(
        &mut program,
        java_runtime.as_deref(),
        is_java,
        agent_info.platform.has_32_bit_program,
    )?;
    Ok(program)
}

/// Returns the `bin` directory of `launcher`, which is an absolute path or a bare name.
fn find_runtime_of_launcher(host: &HostEnvironment, launcher: &Path) -> Option<PathBuf> {
    match launcher.parent() {
        Some(directory) if directory.is_absolute() => {
            is_runtime_directory(directory).then(|| directory.to_owned())
        }
        _ => find_default_java_runtime(host),
    }
}

/// Returns the `bin` directory of the runtime in `JAVA_HOME`, or else of the first one on `PATH`.
fn find_default_java_runtime(host: &HostEnvironment) -> Option<PathBuf> {
    let java_home_bin = host.get_path_variable("JAVA_HOME").map(|java_home| java_home.join("bin"));
    let search_path = host.get_variable("PATH").into_iter().flat_map(std::env::split_paths);
    java_home_bin
        .into_iter()
        .chain(search_path)
        .find(|directory| directory.is_absolute() && is_runtime_directory(directory))
}
