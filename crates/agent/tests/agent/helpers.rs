//! The helper programs that this executable implements: the agent, and the jobs that it runs.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::thread;
use std::time::Duration;

use belljar_agent::{AuthenticatingListener, HELPER_FLAG, Token, serve_forever};

pub const TIMEOUT: Duration = Duration::from_secs(120);
/// The amount that the helper `flood` writes.
pub const FLOOD_MIB: usize = 128;

/// Returns a command that runs a helper. The first of `arguments` is the helper's name.
pub fn build_helper_command(arguments: &[&str]) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.arg(HELPER_FLAG).args(arguments);
    command
}

pub fn run_helper_if_requested(arguments: &[OsString]) {
    if let [_, flag, name, helper_arguments @ ..] = arguments
        && flag == HELPER_FLAG
    {
        let exit_code = run_helper(name.to_str().unwrap(), helper_arguments).unwrap();
        std::process::exit(exit_code.cast_signed());
    }
}

fn run_helper(name: &str, arguments: &[OsString]) -> io::Result<u32> {
    let parameter = arguments.first().and_then(|argument| argument.to_str()).unwrap_or_default();
    let mut stdin = io::stdin();
    let mut stdout = io::stdout();
    match name {
        "agent" => run_agent(),
        "exit" => return Ok(parameter.parse().unwrap()),
        "copy" => {
            io::copy(&mut stdin, &mut stdout)?;
            eprint!("copied");
        }
        "print-arguments" => println!("{arguments:?}"),
        "print-environment" => {
            println!("{:?} {:?}", std::env::var_os(parameter), std::env::current_dir()?);
        }
        // Sends one byte to the address `parameter` after each MiB of output.
        "flood" => {
            let mut progress_stream = TcpStream::connect(parameter)?;
            for _ in 0..FLOOD_MIB {
                stdout.write_all(&vec![b'x'; 1 << 20])?;
                progress_stream.write_all(b".")?;
            }
        }
        "greet" => {
            println!("terminal={}", stdin.is_terminal() && stdout.is_terminal());
            let mut line = String::new();
            stdin.read_line(&mut line)?;
            println!("hello-{}", line.trim());
            return Ok(3);
        }
        // The intermediate process exits, which makes its child an orphan. With a second argument,
        // this helper exits when its input ends. Otherwise it does not read its input.
        "spawn-orphan" => {
            build_helper_command(&["spawn-detached", parameter]).status()?;
            if arguments.len() == 1 {
                thread::sleep(2 * TIMEOUT);
            }
            stdin.read_line(&mut String::new())?;
        }
        "spawn-detached" => {
            detach_command(&mut build_helper_command(&["answer-probe", parameter])).spawn()?;
        }
        "answer-probe" => {
            let probe_stream = TcpStream::connect(parameter)?;
            io::copy(&mut &probe_stream, &mut &probe_stream)?;
        }
        _ => panic!("unknown helper `{name}`"),
    }
    stdout.flush()?;
    Ok(0)
}

/// Prints the address of a listener, and serves it until standard input closes.
fn run_agent() -> ! {
    let token = Token::from_hex(&std::env::var(Token::ENVIRONMENT_VARIABLE).unwrap()).unwrap();
    let listener = AuthenticatingListener::bind_loopback(token).unwrap();
    println!("{}", listener.address());
    // Standard input also closes if the test is killed, so no agent is leaked.
    thread::spawn(|| io::stdin().read(&mut [0]).map(|_| std::process::exit(0)));
    serve_forever(&listener, drop)
}

#[cfg(target_os = "linux")]
fn detach_command(command: &mut Command) -> &mut Command {
    std::os::unix::process::CommandExt::process_group(command, 0)
}

#[cfg(windows)]
fn detach_command(command: &mut Command) -> &mut Command {
    const DETACHED_PROCESS: u32 = 8;
    std::os::windows::process::CommandExt::creation_flags(command, DETACHED_PROCESS)
}
