//! A scratch home directory and project, and the commands that run in them.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

use belljar_common::IfFound;

use super::assertions::wait_until;
use super::output::CommandOutput;
use super::shell_session::ShellSession;

/// The start of the name of every [`TestEnvironment::root`].
pub(super) const ROOT_PREFIX: &str = "belljar-test-";

const GIT_CONFIG: &str = "\
[user]
name = Test
email = test@example.test
[init]
defaultBranch = main
";

/// A temporary directory that contains `home`, the project `home/app`, and `bin/belljar`.
pub struct TestEnvironment {
    /// `$SCRATCH` in scripts.
    pub root: PathBuf,
    pub home: PathBuf,
    pub project: PathBuf,
}

impl TestEnvironment {
    pub fn new() -> Self {
        Self::new_in("/tmp")
    }

    pub fn new_in(parent_directory: &str) -> Self {
        let directory = tempfile::Builder::new().prefix(ROOT_PREFIX).tempdir_in(parent_directory);
        let root = directory.unwrap().keep();
        fs::set_permissions(&root, fs::Permissions::from_mode(0o755)).unwrap();

        let home = root.join("home");
        let project = home.join("app");
        fs::create_dir_all(&project).unwrap();
        fs::write(home.join(".gitconfig"), GIT_CONFIG).unwrap();

        let program =
            std::env::var_os("BELLJAR_UNDER_TEST").unwrap_or(env!("CARGO_BIN_EXE_belljar").into());
        fs::create_dir(root.join("bin")).unwrap();
        symlink(program, root.join("bin/belljar")).unwrap();
        Self { root, home, project }
    }

    /// Returns a command that starts in the project and inherits only `PATH`.
    pub fn command(&self, program: &str) -> Command {
        let search_path = format!("{}/bin:{}", self.root.display(), std::env::var("PATH").unwrap());
        let working_directory = if self.project.is_dir() { &self.project } else { &self.root };
        // Signals that the test runner ignores would otherwise be ignored by `program` too.
        let mut command = Command::new("env");
        command
            .args(["--default-signal", program])
            .env_clear()
            .env("PATH", search_path)
            .env("LANG", "C.UTF-8")
            .env("TERM", "xterm")
            .env("HOME", &self.home)
            .env("SCRATCH", &self.root)
            .current_dir(working_directory)
            .stdin(Stdio::null());
        command
    }

    /// Runs a bash script on the host. The script stops at the first command that fails.
    #[track_caller]
    pub fn run_shell(&self, script: &str) -> CommandOutput {
        self.run_host_script(self.command("bash").args(["-euo", "pipefail", "-c"]), script)
    }

    /// Runs a bash script on the host, asserts that it succeeds, and returns its standard output.
    #[track_caller]
    pub fn run_expecting_success(&self, script: &str) -> String {
        self.run_shell(script).assert_success()
    }

    /// Runs a bash script in the box. The host's shell expands `flags`.
    #[track_caller]
    pub fn run_in_box(&self, flags: &str, script: &str) -> CommandOutput {
        let launcher = format!(r#"belljar {flags} bash -euo pipefail -c "$0""#);
        let mut output =
            CommandOutput::capture(self.command("bash").args(["-c", &launcher, script]));
        output.source = format!("{script}\n# in the box of `belljar {flags}`");
        output
    }

    /// Runs `shell` with `script` as its last argument, and records where the script stops.
    #[track_caller]
    pub(super) fn run_host_script(&self, shell: &mut Command, script: &str) -> CommandOutput {
        // The trap writes to a file because tests assert on both streams. It shares the script's
        // first line, so that the line numbers stay the same.
        let trap =
            r#"trap '{ echo "$LINENO: $BASH_COMMAND" > "$SCRATCH/.failed"; } 2> /dev/null' ERR"#;
        let mut output = CommandOutput::capture(shell.arg(format!("{trap}; {script}")));
        output.source = script.to_owned();

        let record_path = self.root.join(".failed");
        let record = fs::read(&record_path).if_found().unwrap();
        output.failed_command = record.map(String::from_utf8_lossy_owned);
        fs::remove_file(record_path).if_found().unwrap();
        output
    }

    /// Starts a shell in the box, which exits when the session is dropped.
    pub fn start_session(&self, flags: &str) -> ShellSession {
        let launcher = format!("exec belljar {flags} bash");
        ShellSession::start(self.command("bash").args(["-c", &launcher]))
    }

    /// Writes a file and creates its parent directories. A relative `path` starts at the project.
    pub fn write_file(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    /// Writes an executable `/bin/sh` script, as [`Self::write_file`] does.
    pub fn write_script(&self, path: impl AsRef<Path>, body: &str) {
        // A child process writes the file. A descriptor of this process could be inherited by
        // another test's fork, and executing the script would then fail with ETXTBSY.
        let writer = r#"mkdir -p "${0%/*}"; printf '#!/bin/sh\n%s\n' "$1" > "$0"; chmod +x "$0""#;
        let mut command = self.command("sh");
        command.args(["-ec", writer]).arg(self.project.join(path)).arg(body);
        CommandOutput::capture(&mut command).assert_success();
    }

    /// Replaces the path of the home directory in `text` with `~`.
    pub fn abbreviate_home(&self, text: &str) -> String {
        text.replace(self.home.to_str().unwrap(), "~")
    }

    /// Waits until a new write gets a later timestamp than every earlier write has.
    #[track_caller]
    pub fn wait_for_new_timestamp(&self) {
        self.wait_for_timestamp_after(SystemTime::now());
    }

    /// Waits until the file system, whose clock is coarse, gives writes a timestamp after `time`.
    #[track_caller]
    pub fn wait_for_timestamp_after(&self, time: SystemTime) {
        let probe_path = self.root.join(".clock");
        wait_until("the clock of the file system has advanced", || {
            fs::write(&probe_path, "tick").unwrap();
            fs::metadata(&probe_path).unwrap().modified().unwrap() > time
        });
        fs::remove_file(probe_path).unwrap();
    }

    /// Returns the id and name of each process that has a box of this environment mounted.
    pub fn list_processes(&self) -> Vec<(u32, String)> {
        let mut processes = Vec::new();
        for entry in fs::read_dir("/proc").unwrap() {
            processes.extend(self.read_process(&entry.unwrap()));
        }
        processes
    }

    /// Returns `None` unless `entry` is a running process with this environment's mounts.
    fn read_process(&self, entry: &fs::DirEntry) -> Option<(u32, String)> {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let mount_table = fs::read(entry.path().join("mountinfo")).ok()?;
        if !String::from_utf8_lossy(&mount_table).contains(self.home.to_str()?) {
            return None;
        }
        let name = fs::read_to_string(entry.path().join("comm")).ok()?;
        Some((pid, name.trim().to_owned()))
    }

    /// Returns the id of a process named `name`, among those of [`Self::list_processes`].
    pub fn find_process(&self, name: &str) -> Option<u32> {
        let mut processes = self.list_processes().into_iter();
        processes.find(|(_, process_name)| process_name == name).map(|(pid, _)| pid)
    }

    /// Waits until no process is left except the box's keeper.
    #[track_caller]
    pub fn wait_for_runs_to_exit(&self) {
        wait_until("only the keeper is running", || {
            self.list_processes().iter().all(|(_, name)| name == "belljar-keeper")
        });
    }

    /// Lists the host's home directory with modes and checksums, except the project and the state.
    #[track_caller]
    pub fn list_home_directory(&self) -> String {
        self.run_expecting_success(
            r"cd ~
            find . -path ./app -prune -o -path ./.local -prune -o \
                -printf '%p %m %y %l\n' -type f -exec sha256sum {} + | sort",
        )
    }

    /// Lists the project with modes and checksums.
    #[track_caller]
    pub fn list_project(&self) -> String {
        self.run_expecting_success(
            r"find . -printf '%p %m %y %l\n' -type f -exec sha256sum {} + | sort",
        )
    }
}

impl Drop for TestEnvironment {
    fn drop(&mut self) {
        // Tests leave directories that their owner cannot read, and very deep ones.
        let script = r#"chmod -R u+rwX "$0"; rm -rf "$0""#;
        let result = Command::new("sh").args(["-c", script]).arg(&self.root).output();
        if !result.as_ref().is_ok_and(|output| output.status.success()) {
            eprintln!("cannot remove {}: {result:?}", self.root.display());
        }
    }
}

/// Sends the signal with this name, such as `KILL`, to the process `pid`.
#[track_caller]
pub fn send_signal(pid: u32, signal_name: &str) {
    let script = format!("kill -{signal_name} {pid}");
    CommandOutput::capture(Command::new("sh").args(["-c", &script])).assert_success();
}
