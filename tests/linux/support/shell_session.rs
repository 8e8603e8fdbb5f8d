//! A shell that stays in the box while the test acts on the host.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

/// A run of `bash`. Dropping the session closes the shell's input and waits for the run to exit.
pub struct ShellSession {
    pub belljar: Child,
    stdout: BufReader<ChildStdout>,
}

impl ShellSession {
    /// Spawns `command`, and waits until its shell executes commands.
    pub fn start(command: &mut Command) -> Self {
        let mut belljar = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let stdout = BufReader::new(belljar.stdout.take().unwrap());
        let mut session = Self { belljar, stdout };
        assert_eq!(session.run("echo ready"), "ready");
        session
    }

    /// Runs `script`, and returns what it wrote to standard output and standard error.
    #[track_caller]
    pub fn run(&mut self, script: &str) -> String {
        let mut stdin = self.belljar.stdin.as_ref().unwrap();
        // A NUL byte terminates each response.
        writeln!(stdin, "{{ {script}\n}} 2>&1 </dev/null; printf '\\0'").unwrap();
        let mut response = Vec::new();
        self.stdout.read_until(0, &mut response).unwrap();
        assert_eq!(response.pop(), Some(0), "the shell exited while running:\n{script}");
        String::from_utf8(response).unwrap().trim_end().to_owned()
    }
}

impl Drop for ShellSession {
    fn drop(&mut self) {
        // `wait` closes the standard input first.
        if let Err(error) = self.belljar.wait() {
            eprintln!("cannot wait for the shell session: {error}");
        }
    }
}
