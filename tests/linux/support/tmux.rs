//! A real terminal that runs an interactive bash.

use std::process::Command;

use super::assertions::poll_condition;
use super::environment::TestEnvironment;
use super::output::CommandOutput;

/// A tmux server with one window of 160 columns and 40 rows. The shell's prompt is `host> `.
pub struct Tmux<'a> {
    environment: &'a TestEnvironment,
}

impl<'a> Tmux<'a> {
    #[track_caller]
    pub fn start(environment: &'a TestEnvironment) -> Self {
        let tmux = Self { environment };
        let new_session = ["-f", "/dev/null", "new-session", "-d", "-x", "160", "-y", "40"];
        let shell = ["env", "PS1=host> ", "HISTFILE=", "bash", "--norc"];
        tmux.run_command(&[&new_session[..], &shell[..]].concat());
        tmux.wait_for_text("host>");
        tmux
    }

    /// Runs a tmux command, and returns its output.
    #[track_caller]
    pub fn run_command(&self, arguments: &[&str]) -> String {
        CommandOutput::capture(self.client().args(arguments)).assert_success()
    }

    /// Types `line` and presses Enter.
    #[track_caller]
    pub fn send_line(&self, line: &str) {
        self.run_command(&["send-keys", "-l", &format!("{line}\r")]);
    }

    /// Presses `key`, which is a key name of tmux such as `C-c`.
    #[track_caller]
    pub fn send_key(&self, key: &str) {
        self.run_command(&["send-keys", key]);
    }

    #[track_caller]
    pub fn capture_screen(&self) -> String {
        self.run_command(&["capture-pane", "-p", "-J"])
    }

    #[track_caller]
    pub fn wait_for_text(&self, text: &str) {
        self.wait_for_screen(text, |screen| screen.contains(text));
    }

    /// Waits until the last line is `prompt`.
    #[track_caller]
    pub fn wait_for_prompt(&self, prompt: &str) {
        self.wait_for_screen(prompt, |screen| {
            screen.trim_end().lines().last() == Some(prompt.trim_end())
        });
    }

    /// Waits until the screen's text satisfies `condition`.
    #[track_caller]
    pub fn wait_for_screen(&self, description: &str, condition: impl Fn(&str) -> bool) {
        assert!(
            poll_condition(|| condition(&self.capture_screen())),
            "timed out waiting for {description:?} on the screen:\n{}",
            self.capture_screen()
        );
    }

    fn client(&self) -> Command {
        let mut command = self.environment.command("tmux");
        command.arg("-S").arg(self.environment.root.join("tmux"));
        command
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        // The exit code is not checked, because the server has already exited if its shell has.
        if let Err(error) = self.client().arg("kill-server").output() {
            eprintln!("cannot stop the tmux server: {error}");
        }
    }
}
