//! Copies a host program into the guest: to the read-only share, and from there to the guest's disk.

use std::fs;
use std::path::{Component, Path, PathBuf};

use belljar_agent::{Job, ProgramSpec};
use belljar_common::escape::{escape_bytes, escape_for_display};
use belljar_common::{ErrorKind, IfFound, LogError};
use belljar_policy::HostEnvironment;
use belljar_sandbox::StateDirectory;

use super::directory_sync::sync_directory;
use super::guest_policy::GuestPolicy;
use super::guest_programs::{check_runs_in_guest, format_copy_name};
use super::helper_jobs::SYNC_JOB_NAME;
use super::state_directory::{
    APPLICATIONS_DIRECTORY_NAME, SandboxStateDirectory, get_cache_directory, move_application_copy,
};
use crate::drivers::windows::java::runtime::{enable_access_bridge, find_bundled_runtime};
use crate::error::{Error, Result, connection_lost_error};
use crate::launch_options::LaunchOptions;
use crate::providers::windows::agent_client::AgentClient;
use crate::providers::windows::program_kind::ProgramKind;
use crate::providers::windows::state_files::lock_file;
use crate::providers::windows::transcript_writer::TranscriptWriter;

pub struct ProgramStager<'a> {
    pub host: &'a HostEnvironment,
    pub state: &'a StateDirectory,
    pub sandbox_directory: &'a SandboxStateDirectory,
    pub policy: &'a GuestPolicy,
    pub agent: &'a AgentClient,
    pub transcript: &'a TranscriptWriter,
}

impl ProgramStager<'_> {
    /// Makes the executable of `options` available in the guest, and points `program` at it.
    pub fn stage_program(&self, options: &LaunchOptions, program: &mut ProgramSpec) -> Result<()> {
        let Some(executable) = &options.executable else {
            return if options.cwd.is_some() { Err(invalid_cwd_error()) } else { Ok(()) };
        };
        check_program_kind(executable, executable)?;
        let Some(host_path) = self.find_on_host(executable) else {
            return use_guest_program(executable, options, program);
        };
        check_program_kind(&host_path, executable)?;
        let host_directory = host_path.parent().unwrap_or(&host_path);
        let relative_cwd = match &options.cwd {
            Some(cwd) => {
                self.make_cwd_relative(cwd, host_directory).ok_or_else(invalid_cwd_error)?
            }
            None => PathBuf::new(),
        };
        let java_runtime = find_bundled_runtime(host_directory);
        if java_runtime.is_none() && options.java == Some(true) {
            return Err(missing_java_runtime_error(executable));
        }
        let has_32_bit_program = self.agent.info.platform.has_32_bit_program;
        enable_access_bridge(program, java_runtime.as_deref(), options.java, has_32_bit_program)?;

        let guest_directory = match self.map_system_directory(host_directory, program) {
            Some(directory) => directory,
            None => self.copy_to_guest(host_directory)?,
        };
        tracing::debug!(?host_path, ?guest_directory, "resolved a program in the guest");
        program.command[0] = guest_directory.join(host_path.file_name().unwrap_or_default()).into();
        // Joining an empty path appends a separator, which `components` removes.
        program.working_directory =
            guest_directory.join(relative_cwd).components().as_path().into();
        Ok(())
    }

    /// Returns the canonical path of `executable`, whose `.exe` extension is optional.
    fn find_on_host(&self, executable: &Path) -> Option<PathBuf> {
        let path = self.host.project.join(executable);
        let path_with_extension = path.with_added_extension("exe");
        let existing_path =
            [path, path_with_extension].into_iter().find(|candidate| candidate.is_file())?;
        dunce::canonicalize(&existing_path).log_error(format_args!("resolve {existing_path:?}"))
    }

    /// Returns `None` if `cwd` does not exist, or is outside `program_directory`.
    fn make_cwd_relative(&self, cwd: &Path, program_directory: &Path) -> Option<PathBuf> {
        let canonical_cwd = dunce::canonicalize(self.host.project.join(cwd))
            .log_error(format_args!("resolve {cwd:?}"))?;
        canonical_cwd.strip_prefix(program_directory).ok().map(Path::to_owned)
    }

    /// Returns the guest's equivalent of `host_directory`, if that is part of Windows.
    ///
    /// The guest runs the same Windows, whose programs find their language resources only in place.
    fn map_system_directory(
        &self,
        host_directory: &Path,
        program: &ProgramSpec,
    ) -> Option<PathBuf> {
        let host_root = dunce::canonicalize(self.host.get_path_variable("SystemRoot")?)
            .log_error("resolve SystemRoot")?;
        let relative_path = host_directory.strip_prefix(host_root).ok()?;
        if relative_path.starts_with("Temp") {
            return None;
        }
        let (_, guest_root) =
            program.environment.iter().find(|(name, _)| name.eq_ignore_ascii_case("SystemRoot"))?;
        Some(Path::new(guest_root).join(relative_path))
    }

    /// Returns the guest's path of the copy of `host_directory`.
    fn copy_to_guest(&self, host_directory: &Path) -> Result<PathBuf> {
        let copy_name =
            format_copy_name(host_directory, &self.state.box_directory(host_directory).name);
        let lock_path = self.sandbox_directory.path.join(format!("{copy_name}.lock"));
        let _lock = lock_file(&lock_path).map_err(to_launch_error)?;
        let staged_count =
            self.copy_to_share(host_directory, &copy_name).map_err(to_launch_error)?;

        let relative_path = Path::new(APPLICATIONS_DIRECTORY_NAME).join(&copy_name);
        let shared_copy = Path::new(&self.agent.info.platform.share_directory).join(&relative_path);
        let guest_copy = Path::new(&self.agent.info.working_directory).join(&relative_path);
        let copied_count = self.run_sync_job(&shared_copy, &guest_copy)?;
        self.transcript.write_line(format_args!(
            "{copy_name}: staged {staged_count} files, copied {copied_count}"
        ));
        Ok(guest_copy)
    }

    /// Runs the sync job in the guest, and returns its escaped output: the number of files copied.
    fn run_sync_job(&self, source: &Path, destination: &Path) -> Result<String> {
        let job = Job::Helper(vec![SYNC_JOB_NAME.into(), source.into(), destination.into()]);
        let start_result = self.agent.connect_for_job()?.start_job(&job);
        let handle =
            start_result.log_error("start the sync job").ok_or_else(connection_lost_error)?;
        let mut stdout = Vec::new();
        let mut stderr = Vec::new();
        let wait_result = handle.wait_with_output(&mut stdout, &mut stderr);
        let exit_code =
            wait_result.log_error("wait for the sync job").ok_or_else(connection_lost_error)?;
        if exit_code != 0 {
            return Err(Error::launch(format!(
                "in the guest: {}",
                escape_bytes(stderr.trim_ascii())
            ))
            .with_hint("close the program in the guest, if it is still running"));
        }
        Ok(escape_bytes(stdout.trim_ascii()).to_string())
    }

    /// Returns the number of files copied. Files that a box could not read are not copied.
    fn copy_to_share(
        &self,
        host_directory: &Path,
        copy_name: &str,
    ) -> belljar_common::Result<usize> {
        let is_excluded = self.policy.build_exclude_filter(host_directory);
        let is_root = host_directory.parent().is_none();
        let contains_home =
            self.host.home_directories.iter().any(|home| home.starts_with(host_directory));
        if is_root || contains_home || is_excluded(host_directory) {
            let directory = escape_for_display(host_directory);
            let message =
                format!("cannot copy {directory} into the guest: the directory is private");
            return Err(belljar_common::Error::new(ErrorKind::PermissionDenied, message)
                .with_hint("move the program to its own directory"));
        }

        let shared_copy = Path::new(&self.agent.address.share_directory)
            .join(APPLICATIONS_DIRECTORY_NAME)
            .join(copy_name);
        let cached_copy = get_cache_directory(self.state).join(copy_name);
        if !shared_copy.exists() && cached_copy.exists() {
            // The cached copy may have files that are now excluded, so it is updated before it is shared.
            let file_count = sync_directory(host_directory, &cached_copy, &is_excluded)?;
            if move_application_copy(&cached_copy, &shared_copy)
                .log_error("share a cached copy")
                .is_some()
            {
                return Ok(file_count);
            }
            fs::remove_dir_all(cached_copy).if_found().log_error("remove a cached copy");
        }
        sync_directory(host_directory, &shared_copy, &is_excluded)
    }
}

/// Fails if the file at `path` cannot run in a guest. The error names `requested_path`.
fn check_program_kind(path: &Path, requested_path: &Path) -> Result<()> {
    check_runs_in_guest(ProgramKind::from_path(path)).map_err(|unsupported| {
        Error::launch(format!("{} {}", escape_for_display(requested_path), unsupported.reason))
            .with_hint(unsupported.hint)
    })
}

/// Handles an `executable` that the host lacks. It may be on the guest's `PATH`, or installed there.
fn use_guest_program(
    executable: &Path,
    options: &LaunchOptions,
    program: &mut ProgramSpec,
) -> Result<()> {
    if executable.is_relative() && executable.components().count() > 1 {
        return Err(Error::launch(format!(
            "the program {} does not exist",
            escape_for_display(executable)
        ))
        .with_hint("check the spelling; a relative path is resolved from the project directory"));
    }
    if options.java == Some(true) {
        return Err(missing_java_runtime_error(executable));
    }
    if let Some(cwd) = &options.cwd {
        let has_prefix = executable
            .parent()
            .is_some_and(|directory| directory.is_absolute() && cwd.starts_with(directory));
        if !has_prefix || cwd.components().any(|component| component == Component::ParentDir) {
            return Err(invalid_cwd_error());
        }
        program.working_directory = cwd.into();
    }
    Ok(())
}

fn to_launch_error(error: belljar_common::Error) -> Error {
    Error::Launch { cause: error.message, fix: error.hint }
}

fn invalid_cwd_error() -> Error {
    Error::launch("the working directory must exist inside the executable's directory").with_hint(
        "only that directory is copied to the guest, so set `cwd` to a subdirectory or omit it",
    )
}

fn missing_java_runtime_error(executable: &Path) -> Error {
    let executable = escape_for_display(executable);
    Error::launch(format!(
        "{executable} has no Java runtime in its directory, and the guest has none"
    ))
    .with_hint("package the application with its runtime, as jpackage does")
}
