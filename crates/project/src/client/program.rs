//! Locates the `belljar` program.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use belljar_common::{Context, Error, ErrorKind, Result};

use crate::protocol::INSTALL_HINT;

static IS_BELLJAR_PROGRAM: AtomicBool = AtomicBool::new(false);

/// Declares that the executable of this process is the `belljar` program.
pub fn declare_belljar_program() {
    IS_BELLJAR_PROGRAM.store(true, Ordering::Relaxed);
}

/// Returns the first that exists of: this executable if [`declare_belljar_program`] was called,
/// `BELLJAR_PROGRAM`, the program that Cargo built with this executable, and one on `PATH`.
pub fn find_belljar_program() -> Result<PathBuf> {
    let executable = std::env::current_exe().context("find this program's own path")?;
    if IS_BELLJAR_PROGRAM.load(Ordering::Relaxed) {
        return Ok(executable);
    }
    if let Some(path) = std::env::var_os("BELLJAR_PROGRAM").filter(|path| !path.is_empty()) {
        return dunce::canonicalize(path)
            .context("use BELLJAR_PROGRAM")
            .map_err(|error| error.with_hint(INSTALL_HINT));
    }

    let build_directory = find_cargo_profile_directory(&executable).map(Path::to_owned);
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    // A relative entry could find a program that a run has written to the project.
    let search_directories = std::env::split_paths(&search_path).filter(|path| path.is_absolute());
    let file_name = format!("belljar{}", std::env::consts::EXE_SUFFIX);
    for directory in build_directory.into_iter().chain(search_directories) {
        if let Ok(program) = dunce::canonicalize(directory.join(&file_name))
            && program.is_file()
        {
            return Ok(program);
        }
    }
    Err(Error::new(ErrorKind::NotFound, "the belljar program was not found")
        .with_hint(INSTALL_HINT))
}

/// Returns a directory such as `target/debug`, if `executable` is a Cargo example, test or benchmark.
fn find_cargo_profile_directory(executable: &Path) -> Option<&Path> {
    let parent = executable.parent()?;
    if parent.ends_with("examples") {
        return parent.parent();
    }
    // Tests and benchmarks are in `build/PACKAGE/HASH/out`.
    let build_directory = parent.ancestors().nth(3)?;
    if parent.ends_with("out") && build_directory.ends_with("build") {
        return build_directory.parent();
    }
    None
}
