//! Fakes of Sandboxie's programs and of Windows Terminal. They reproduce the faults of the real
//! programs, and isolate nothing.
//!
//! Each fake is a copy of the test executable under another name, and keeps its state beside itself.

mod installation;
mod sbie_ini;
mod start;
mod windows_terminal;

pub use self::installation::{FakeSandboxie, Fault, GLOBAL_SECTION, copy_test_executable};

/// Runs the fake that this executable is named after and exits, if there is such a fake.
pub fn run_if_invoked_as_fake() {
    let executable = std::env::current_exe().unwrap();
    let program_name = executable.file_name().unwrap().to_str().unwrap();
    let run_fake: fn(&FakeSandboxie, &[String]) -> i32 = match program_name {
        "Start.exe" => start::main,
        "SbieIni.exe" => sbie_ini::main,
        "wt.exe" => |_, arguments| windows_terminal::main(arguments),
        _ => return,
    };
    let sandboxie = FakeSandboxie { directory: executable.parent().unwrap().into() };
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    sandboxie.record_call(program_name, &arguments);
    std::process::exit(run_fake(&sandboxie, &arguments));
}
