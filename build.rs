//! Linker options that shorten the start of the program.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// The shared libraries that rustc links against, each with a linker script that names the static
/// archives instead. The scripts come first in the linker's search path.
const LINKER_SCRIPTS: [(&str, &str); 3] = [
    ("libc.so", "GROUP(-l:libc.a -l:libgcc_eh.a -l:libgcc.a)"),
    ("libgcc_s.so", "GROUP(-l:libgcc_eh.a -l:libgcc.a)"),
    ("libm.so", "GROUP(-l:libm.a)"),
];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let target = env::var("TARGET").unwrap_or_default();
    if target.ends_with("-windows-gnu") && env::var("PROFILE").is_ok_and(|name| name == "debug") {
        // Wine maps a section only if its file offset is page-aligned, and otherwise reads all of
        // it at each start. The tests start these large executables thousands of times.
        println!("cargo::rustc-link-arg=-Wl,--file-alignment=4096");
    }
    link_statically(&target)
}

/// Links the program statically on Linux when Cargo does not read `.cargo/config.toml`, as in
/// `cargo install --git`. Loading shared libraries would take a third of the time of a run.
fn link_statically(target: &str) -> io::Result<()> {
    let host = env::var("HOST").unwrap_or_default();
    let rustflags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let has_explicit_linkage =
        rustflags.contains("crt-static") || rustflags.contains("prefer-dynamic");
    if has_explicit_linkage || !target.ends_with("-linux-gnu") || target != host {
        return Ok(());
    }
    let output_directory = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    for (library_name, script) in LINKER_SCRIPTS {
        fs::write(output_directory.join(library_name), script)?;
    }
    let link_arguments = [&format!("-L{}", output_directory.display()), "-static", "-no-pie"];
    // Some systems have no static C library.
    if can_link_and_run(&output_directory, &rustflags, &link_arguments)? {
        for argument in link_arguments {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
    Ok(())
}

/// Returns whether a probe program compiles with `link_arguments` and then runs successfully.
fn can_link_and_run(
    output_directory: &Path,
    rustflags: &str,
    link_arguments: &[&str],
) -> io::Result<bool> {
    let source_path = output_directory.join("probe.rs");
    let program_path = output_directory.join("probe");
    fs::write(&source_path, "fn main() { std::thread::spawn(|| ()).join().unwrap() }")?;
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.args(rustflags.split_terminator('\x1f'));
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    rustc.args(link_arguments.iter().map(|argument| format!("-Clink-arg={argument}")));
    rustc.arg(&source_path).arg("-o").arg(&program_path);
    Ok(run_succeeds(&mut rustc) && run_succeeds(&mut Command::new(program_path)))
}

fn run_succeeds(command: &mut Command) -> bool {
    command.output().is_ok_and(|output| output.status.success())
}
