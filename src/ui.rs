//! Output and prompts.

use std::fmt::Display;
use std::io::{self, BufRead, IsTerminal, Write};

use belljar_common::{Context, LogError, Result};
use belljar_project::report::DiffStyle;

/// Writes `belljar: {message}` to standard error.
pub fn print_notice(message: impl Display) {
    write_stderr(&format!("belljar: {message}\n"));
}

/// Writes `text` with one system call, so that it is not interleaved with a command's output.
pub fn write_stderr(text: &str) {
    io::stderr().write_all(text.as_bytes()).log_error("write to standard error");
}

pub fn is_stderr_terminal() -> bool {
    io::stderr().is_terminal()
}

/// Returns whether a user can answer [`confirm`].
pub fn can_prompt() -> bool {
    io::stdin().is_terminal() && is_stderr_terminal()
}

/// Prompts for yes or no. The default is no.
pub fn confirm(prompt: impl Display) -> Result<bool> {
    write_stderr(&format!("{prompt} [y/N] "));
    let mut line = Vec::new();
    io::stdin().lock().read_until(b'\n', &mut line).context("read the answer")?;
    let response = line.trim_ascii();
    Ok(response.eq_ignore_ascii_case(b"y") || response.eq_ignore_ascii_case(b"yes"))
}

/// Calls `write` with buffered standard output. A broken pipe is not an error.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut output = io::BufWriter::new(io::stdout().lock());
    match write(&mut output).and_then(|()| output.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("write to standard output"),
    }
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(|output| {
        serde_json::to_writer_pretty(&mut *output, value)?;
        writeln!(output)
    })
}

pub fn get_diff_style() -> DiffStyle {
    if io::stdout().is_terminal() { DiffStyle::Escaped } else { DiffStyle::Raw }
}
