//! Generates the man pages. A test does this, so that the program does not contain the generator.

use std::fs;
use std::path::PathBuf;

use clap::CommandFactory;

use crate::cli::Cli;

const FOOTER: &str = "\
The exit status is the command's, or 128 plus its signal. It is 124 after a timeout, 125 when \
belljar could not run the command, and 126 or 127 as in a shell.

The whole manual is in share/doc/belljar, beside the directory of this page.";

/// `scripts/package` sets `BELLJAR_MAN_PAGES` to keep the pages.
#[test]
fn every_command_has_a_page() {
    let temporary_directory = tempfile::tempdir().unwrap();
    let output_directory = std::env::var_os("BELLJAR_MAN_PAGES")
        .map_or(temporary_directory.path().into(), PathBuf::from);
    clap_mangen::generate_to(Cli::command().after_long_help(FOOTER), &output_directory).unwrap();
    for (page, expected) in [
        ("belljar.1", r"\-\-net\-block"),
        ("belljar.1", r"belljar\-undo(1)"),
        ("belljar-snap-restore.1", r"\-\-git"),
        ("belljar-desktop-click.1", r"\-\-role"),
    ] {
        let text = fs::read_to_string(output_directory.join(page)).unwrap();
        assert!(text.contains(expected), "{expected} is not in {page}:\n{text}");
    }
}
