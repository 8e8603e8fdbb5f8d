//! The result of a command or a script, and assertions on it.

use std::fmt;
use std::process::Command;

use belljar_common::escape::format_command;
use belljar_common::exit_code;

/// The exit code and the output of a command. Trailing newlines are removed from both streams.
pub struct CommandOutput {
    /// The exit code, or -1 if a signal terminated the command.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    /// The script or the command line, which a failed assertion prints.
    pub(super) source: String,
    /// The line number and text of the command at which a script stopped, if that is known.
    pub(super) failed_command: Option<String>,
}

impl CommandOutput {
    /// Runs `command` to completion.
    #[track_caller]
    pub fn capture(command: &mut Command) -> Self {
        let mut arguments = vec![command.get_program()];
        arguments.extend(command.get_args());
        let source = format_command(&arguments);
        let output = match command.output() {
            Ok(output) => output,
            Err(error) => panic!("cannot run {source}: {error}"),
        };
        Self {
            status: output.status.code().unwrap_or(-1),
            stdout: decode_stream(&output.stdout),
            stderr: decode_stream(&output.stderr),
            source,
            failed_command: None,
        }
    }

    /// Asserts that the exit code is 0, and returns the standard output.
    #[track_caller]
    pub fn assert_success(self) -> String {
        assert!(self.status == 0, "expected success\n{self:?}");
        self.stdout
    }

    /// Asserts that the command, and not belljar, failed with `expected` in the standard error.
    #[track_caller]
    pub fn assert_failure(self, expected: &str) -> Self {
        let has_failed = self.status != 0 && !self.is_rejected();
        assert!(
            has_failed && self.stderr.contains(expected),
            "expected the command to fail with {expected:?}\n{self:?}"
        );
        self
    }

    /// Asserts that belljar itself failed with `expected` in the standard error.
    #[track_caller]
    pub fn assert_rejected(self, expected: &str) -> Self {
        assert!(
            self.is_rejected() && self.stderr.contains(expected),
            "expected belljar to fail with {expected:?}\n{self:?}"
        );
        self
    }

    #[track_caller]
    pub fn assert_status(self, expected: i32) -> Self {
        assert!(self.status == expected, "expected exit code {expected}\n{self:?}");
        self
    }

    fn is_rejected(&self) -> bool {
        self.status == i32::from(exit_code::FAILED)
    }
}

impl fmt::Debug for CommandOutput {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "--- script")?;
        for (index, line) in self.source.lines().enumerate() {
            writeln!(formatter, "{:3} | {}", index + 1, line.trim_start())?;
        }
        if let Some(failed_command) = &self.failed_command {
            writeln!(formatter, "--- stopped at line {}", failed_command.trim_end())?;
        }
        writeln!(formatter, "--- exit code {}", self.status)?;
        writeln!(formatter, "--- stdout\n{}", self.stdout)?;
        writeln!(formatter, "--- stderr\n{}", self.stderr)
    }
}

fn decode_stream(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\n').to_owned()
}
