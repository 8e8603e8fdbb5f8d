//! The modes of the probe that only the Windows tests use.

use std::fs;
use std::io::{self, IsTerminal, Write};

use super::fixture::is_live;
use super::modelled_access::ModelledAccess;
use crate::conformance_suite::probe::{
    DirectAccess, child_probe_command, get_probe_arguments, run_probe,
};
use crate::fake_sandboxie::FakeSandboxie;

const ALLOCATION_BYTES: usize = 200 << 20;

/// Runs the probe and exits, if this process was started as one.
pub fn run_if_invoked_as_probe() {
    let Some(arguments) = get_probe_arguments() else { return };
    if let Some(exit_code) = run_windows_mode(&arguments).unwrap() {
        io::stdout().flush().unwrap();
        std::process::exit(exit_code.cast_signed());
    }
    if arguments == ["serve"]
        && !is_live()
        && let Some(directory) = std::env::var_os("BELLJAR_SANDBOXIE")
    {
        run_probe(&arguments, &ModelledAccess::new(FakeSandboxie { directory: directory.into() }));
    }
    run_probe(&arguments, &DirectAccess);
}

/// Returns the exit code, or `None` if `arguments` name a mode of the portable probe.
fn run_windows_mode(arguments: &[String]) -> io::Result<Option<u32>> {
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    let is_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    let exit_code = match arguments[..] {
        ["copy-stdin", exit_code] => {
            io::copy(&mut io::stdin(), &mut io::stdout())?;
            eprint!("terminal={is_terminal}");
            exit_code.parse().unwrap()
        }
        ["print-arguments", ref remaining_arguments @ ..] => {
            println!("{remaining_arguments:?}");
            0
        }
        ["greet"] => {
            println!("terminal={is_terminal}");
            println!("hello-{}", io::stdin().lines().next().unwrap()?);
            3
        }
        ["record-is-terminal", path] => {
            fs::write(path, is_terminal.to_string())?;
            5
        }
        ["write-forever"] => loop {
            io::stdout().write_all(&[b'\n'; 4096])?;
        },
        ["allocate"] => {
            std::hint::black_box(vec![1_u8; ALLOCATION_BYTES]);
            0
        }
        ["in-child", ref child_arguments @ ..] => {
            let status = child_probe_command(child_arguments).status()?;
            u32::from(!status.success())
        }
        _ => return Ok(None),
    };
    Ok(Some(exit_code))
}
