//! Resolving a program name on Windows, and passing arguments to the program unchanged.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::windows_quoting::{quote_for_built_in, quote_for_c_runtime};
use crate::job::{ProgramSpec, SpawnError};

/// The built-in commands of cmd, except those that interpret their arguments as code.
const CMD_BUILT_INS: &[&str] = &[
    "assoc", "cd", "chdir", "cls", "copy", "date", "del", "dir", "echo", "erase", "exit", "ftype",
    "md", "mkdir", "mklink", "move", "path", "pause", "rd", "ren", "rename", "rmdir", "set",
    "time", "type", "ver", "vol",
];
/// The environment variable that passes the arguments of a built-in to cmd.
const ARGUMENTS_VARIABLE: &str = "BELLJAR_ARGUMENTS";
/// cmd limits the whole command line to 8,191 UTF-16 code units.
const MAX_BUILT_IN_ARGUMENT_UNITS: usize = 8000;
/// The file types that can be executed without a file association.
const EXECUTABLE_EXTENSIONS: [&str; 4] = ["com", "exe", "bat", "cmd"];

/// Resolves `name` to the name of a cmd built-in, or to the path of an executable.
pub fn resolve_target(program: &ProgramSpec, name: &OsStr) -> Result<OsString, SpawnError> {
    match find_built_in(name) {
        Some(built_in) => Ok(built_in.into()),
        None => find_executable(program, Path::new(name)).map(PathBuf::into_os_string),
    }
}

/// Returns the command line that a program splits into exactly `arguments`.
pub fn build_command_line(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> OsString {
    OsString::from_wide(&quote_for_c_runtime(&encode_arguments(arguments)))
}

/// Builds the command for a `target` that [`resolve_target`] has returned.
pub fn build_command(
    target: &OsStr,
    arguments: &[OsString],
    environment: &[(OsString, OsString)],
) -> io::Result<Command> {
    if let Some(built_in) = find_built_in(target) {
        return build_cmd_command(built_in, arguments, environment);
    }
    // The standard library quotes for executables and batch files, and fails if that is impossible.
    let mut command = Command::new(target);
    command.args(arguments).env_clear().envs(environment.iter().cloned());
    Ok(command)
}

fn build_cmd_command(
    built_in: &str,
    arguments: &[OsString],
    environment: &[(OsString, OsString)],
) -> io::Result<Command> {
    let Some(quoted_arguments) = quote_for_built_in(built_in, &encode_arguments(arguments)) else {
        let message = format!("an argument of cmd's `{built_in}` cannot contain a quotation mark");
        return Err(io::Error::new(ErrorKind::InvalidInput, message));
    };
    if quoted_arguments.len() > MAX_BUILT_IN_ARGUMENT_UNITS {
        let message = format!(
            "the arguments of cmd's `{built_in}` exceed {MAX_BUILT_IN_ARGUMENT_UNITS} characters"
        );
        return Err(io::Error::new(ErrorKind::InvalidInput, message));
    }
    let Some(system_root) = std::env::var_os("SystemRoot") else {
        let message = "cannot find cmd.exe: the environment variable SystemRoot is not set";
        return Err(io::Error::new(ErrorKind::InvalidInput, message));
    };
    // After a colon, `echo` also prints an empty string, `on` and `off` literally.
    let script = match (built_in, quoted_arguments.is_empty()) {
        ("echo", true) => "echo:".into(),
        ("echo", false) => format!("echo:!{ARGUMENTS_VARIABLE}!"),
        (_, true) => built_in.into(),
        (_, false) => format!("{built_in} !{ARGUMENTS_VARIABLE}!"),
    };
    let mut command = Command::new(Path::new(&system_root).join(r"System32\cmd.exe"));
    command.raw_arg("/d /e:on /v:on /c").raw_arg(script);
    command.env_clear().envs(environment.iter().cloned());
    // cmd expands `!NAME!` after parsing the line, so no part of the value is treated as syntax.
    command.env(ARGUMENTS_VARIABLE, OsString::from_wide(&quoted_arguments));
    Ok(command)
}

fn find_built_in(name: &OsStr) -> Option<&'static str> {
    CMD_BUILT_INS.iter().copied().find(|built_in| name.eq_ignore_ascii_case(built_in))
}

fn find_executable(program: &ProgramSpec, name: &Path) -> Result<PathBuf, SpawnError> {
    let mut spawn_error = SpawnError::NotFound;
    for directory in list_search_directories(program, name) {
        let path = std::path::absolute(directory.join(name)).map_err(|_| SpawnError::NotFound)?;
        let extended_paths =
            EXECUTABLE_EXTENSIONS.map(|extension| path.with_added_extension(extension));
        for candidate in [path].into_iter().chain(extended_paths) {
            // The alias of a Store application is a reparse point that only execution can follow.
            if !candidate.symlink_metadata().is_ok_and(|metadata| !metadata.is_dir()) {
                continue;
            }
            if has_executable_extension(&candidate) {
                return Ok(candidate);
            }
            let message = "the file is not an .exe, .com, .bat or .cmd file";
            spawn_error = SpawnError::NotExecutable(message.into());
        }
    }
    Err(spawn_error)
}

/// Unlike in cmd, the working directory is last, so its files cannot shadow installed programs.
fn list_search_directories(program: &ProgramSpec, name: &Path) -> Vec<PathBuf> {
    let mut directories = Vec::new();
    let is_bare_name = name.file_name() == Some(name.as_os_str());
    let variable = program.environment.iter().rfind(|(name, _)| name.eq_ignore_ascii_case("PATH"));
    if is_bare_name && let Some((_, search_path)) = variable {
        directories.extend(std::env::split_paths(search_path).filter(|path| path.is_absolute()));
    }
    directories.push(PathBuf::from(&program.working_directory));
    directories
}

fn has_executable_extension(path: &Path) -> bool {
    let Some(extension) = path.extension() else { return false };
    EXECUTABLE_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

fn encode_arguments(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Vec<Vec<u16>> {
    arguments.into_iter().map(|argument| argument.as_ref().encode_wide().collect()).collect()
}
