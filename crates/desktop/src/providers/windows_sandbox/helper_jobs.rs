//! The helper jobs that copy files from the read-only share to the guest's own disk.

use std::path::Path;
use std::{fs, io};

use belljar_common::IfFound;

use super::directory_sync::sync_directory;
use crate::drivers::windows::java::bridge_32::PROGRAM_32_BIT_NAME;

/// Updates the second directory from the first, and prints the number of files copied.
pub const SYNC_JOB_NAME: &str = "mirror";
/// Copies belljar.exe into a directory, and exits with [`EXIT_INSTALLED`].
pub const INSTALL_JOB_NAME: &str = "install";
/// Neither 0 nor a code that Windows uses, so it proves that belljar.exe has run.
pub const EXIT_INSTALLED: u8 = 42;

pub fn run_sync_job(source: &Path, destination: &Path) -> io::Result<()> {
    let file_count = sync_directory(source, destination, &|_| false).map_err(io::Error::other)?;
    println!("{file_count}");
    Ok(())
}

pub fn run_install_job(directory: &Path) -> io::Result<u8> {
    install_belljar(&std::env::current_exe()?, directory)?;
    Ok(EXIT_INSTALLED)
}

/// Copies `belljar_program` into `directory`, with its 32-bit build if that exists.
pub fn install_belljar(belljar_program: &Path, directory: &Path) -> io::Result<()> {
    fs::create_dir_all(directory)?;
    fs::copy(belljar_program, directory.join("belljar.exe"))?;
    fs::copy(
        belljar_program.with_file_name(PROGRAM_32_BIT_NAME),
        directory.join(PROGRAM_32_BIT_NAME),
    )
    .if_found()?;
    Ok(())
}
