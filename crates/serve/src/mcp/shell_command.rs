//! Converts a shell script to a command line and to a label for the history.

use belljar_common::escape::escape_for_display;

/// A longer script is split. Linux limits one argument to 128 KiB (`MAX_ARG_STRLEN`).
const MAX_ARGUMENT_BYTES: usize = 64 << 10;
/// The label of a script that is too long for one argument shows this much of it.
const LABEL_PREFIX_BYTES: usize = 200;

/// Returns the program and the arguments that run `script`.
///
/// A long script is passed in several arguments, which the shell concatenates and evaluates.
/// Unlike a pipe, that leaves standard input to the script.
#[cfg(not(windows))]
pub fn build_shell_command(script: &str) -> (&'static str, Vec<String>) {
    if script.len() <= MAX_ARGUMENT_BYTES {
        return ("sh", vec!["-c".into(), script.into()]);
    }
    let mut chunks = Vec::new();
    let mut remaining = script;
    while !remaining.is_empty() {
        let (chunk, rest) = remaining.split_at(remaining.floor_char_boundary(MAX_ARGUMENT_BYTES));
        chunks.push(chunk.to_owned());
        remaining = rest;
    }
    let parameters: String = (1..=chunks.len()).map(|index| format!("${{{index}}}")).collect();
    // `set --` runs after the expansion, so the script has no positional parameters. It is on the
    // script's first line, which keeps the line numbers in error messages.
    let launcher = format!(r#"eval "set --; {parameters}""#);
    let mut arguments = vec!["-c".into(), launcher, "sh".into()];
    arguments.extend(chunks);
    ("sh", arguments)
}

/// Returns the program and the arguments that run `script`.
///
/// Windows limits the whole command line, so splitting a long script would not help.
#[cfg(windows)]
pub fn build_shell_command(script: &str) -> (&'static str, Vec<String>) {
    ("powershell", ["-NoProfile", "-NonInteractive", "-Command", script].map(String::from).into())
}

pub fn format_script_label(script: &str) -> String {
    if script.len() <= MAX_ARGUMENT_BYTES {
        return escape_for_display(script).to_string();
    }
    let prefix = &script[..script.floor_char_boundary(LABEL_PREFIX_BYTES)];
    format!("{}... ({} bytes)", escape_for_display(prefix), script.len())
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::Write;
    use std::process::{Command, Stdio};

    use super::*;

    fn run_script(script: &str, input: &str) -> (Option<i32>, String) {
        let (program, arguments) = build_shell_command(script);
        let mut command = Command::new(program);
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        (output.status.code(), String::from_utf8(output.stdout).unwrap())
    }

    #[test]
    fn split_script_runs_like_an_unsplit_one() {
        // The repeated text has a multi-byte character and the characters that a shell expands.
        for repeat_count in [1, 125_000] {
            let text = "é\"$1`\\ ".repeat(repeat_count);
            let script = format!("text='{text}'\necho \"$0 $#\"; cat; printf %s \"$text\"; exit 3");
            let (status, stdout) = run_script(&script, "input\n");
            assert_eq!(status, Some(3));
            assert!(stdout == format!("sh 0\ninput\n{text}"), "{repeat_count} repetitions");
        }
    }

    #[test]
    fn label_abbreviates_only_a_split_script() {
        let script = "x".repeat(MAX_ARGUMENT_BYTES);
        assert_eq!(format_script_label(&script), script);
        let label = format_script_label(&format!("{script}x"));
        assert_eq!(label, format!("{}... (65537 bytes)", "x".repeat(LABEL_PREFIX_BYTES)));
    }
}
