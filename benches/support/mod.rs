//! Times belljar and its peers in a temporary home directory.

pub mod table;

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use self::table::print_table_header;

/// The uid of `daemon`. The peers require a user with an account, and every system has this one.
const UNPRIVILEGED_UID: u32 = 1;
const GIT_CONFIG: &str = "[user]\nname = Bench\nemail = bench@example.test\n[gc]\nauto = 0\n";

/// A temporary home directory on a real disk.
pub struct BenchEnvironment {
    root: tempfile::TempDir,
    pub home: PathBuf,
}

impl BenchEnvironment {
    pub fn new() -> Self {
        let parent =
            std::env::var_os("BELLJAR_BENCH_IN").unwrap_or(env!("CARGO_TARGET_TMPDIR").into());
        let root = tempfile::Builder::new().prefix("belljar-bench-").tempdir_in(parent).unwrap();
        let home = root.path().join("home");
        fs::create_dir(&home).unwrap();
        fs::write(home.join(".gitconfig"), GIT_CONFIG).unwrap();
        Self { root, home }
    }

    /// Builds a command that starts in `directory`, which is relative to the home directory.
    ///
    /// The program name `belljar` selects the build under test.
    pub fn build_command(&self, directory: &str, command_line: &[&str]) -> Command {
        let program = match command_line[0] {
            "belljar" => belljar_path(),
            name => find_program(name),
        };
        let mut command = Command::new(program);
        command
            .args(&command_line[1..])
            .current_dir(self.home.join(directory))
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("HOME", &self.home)
            .env("BELLJAR", belljar_path())
            .env("SCRATCH", self.root.path())
            .stdin(Stdio::null())
            .stdout(Stdio::null());
        command
    }

    /// Runs a bash script in `directory`, and returns its standard output.
    pub fn run_shell(&self, directory: &str, script: &str) -> String {
        let mut shell = self.build_command(directory, &["bash", "-euc", script]);
        let output = shell.stdout(Stdio::piped()).stderr(Stdio::inherit()).output().unwrap();
        assert!(output.status.success(), "{script}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }
}

impl Drop for BenchEnvironment {
    fn drop(&mut self) {
        self.run_shell("", r#"chmod -R u+rwX "$SCRATCH""#);
    }
}

fn belljar_path() -> PathBuf {
    std::env::var_os("BELLJAR_UNDER_TEST").unwrap_or(env!("CARGO_BIN_EXE_belljar").into()).into()
}

/// Returns the absolute path of a program, so that no timing includes a search of `PATH`.
pub fn find_program(name: &str) -> PathBuf {
    ["/usr/local/bin", "/usr/bin"]
        .iter()
        .map(|directory| Path::new(directory).join(name))
        .find(|path| path.exists())
        .unwrap_or_else(|| panic!("{name} is not installed"))
}

/// If the user is root, reruns this benchmark as [`UNPRIVILEGED_UID`] and exits.
pub fn rerun_unprivileged_if_root() {
    let is_root = fs::metadata("/proc/self").unwrap().uid() == 0;
    if !is_root || has_argument("as-root") {
        return;
    }
    let directory = tempfile::Builder::new().prefix("belljar-bench-").tempdir_in("/home").unwrap();
    fs::set_permissions(&directory, fs::Permissions::from_mode(0o755)).unwrap();
    chown(&directory, Some(UNPRIVILEGED_UID), Some(UNPRIVILEGED_UID)).unwrap();
    let bench_copy = directory.path().join("bench");
    let belljar_copy = directory.path().join("belljar");
    fs::copy(std::env::current_exe().unwrap(), &bench_copy).unwrap();
    fs::copy(belljar_path(), &belljar_copy).unwrap();

    let status = Command::new(bench_copy)
        .args(std::env::args_os().skip(1))
        .env("BELLJAR_UNDER_TEST", belljar_copy)
        .env("BELLJAR_BENCH_IN", directory.path())
        .current_dir("/")
        .uid(UNPRIVILEGED_UID)
        .gid(UNPRIVILEGED_UID)
        .status()
        .unwrap();
    drop(directory);
    std::process::exit(status.code().unwrap_or(1));
}

fn has_argument(expected: &str) -> bool {
    std::env::args().any(|argument| argument == expected)
}

/// Runs the cases that the command line names, or all cases if it names none.
pub fn run_cases(cases: &[(&str, fn())]) {
    let has_filter = cases.iter().any(|(name, _)| has_argument(name));
    print_table_header();
    for (name, run_case) in cases {
        if !has_filter || has_argument(name) {
            run_case();
        }
    }
}

/// Sleeps, then calls `sampler`.
///
/// A program can continue to clean up after it has responded, which must not slow the next sample.
#[allow(dead_code, reason = "not every benchmark uses this function")]
pub fn sample_after_cooldown(sampler: impl FnOnce() -> Duration) -> Duration {
    std::thread::sleep(Duration::from_millis(5));
    sampler()
}

/// Runs `command`, which must succeed, and returns its wall-clock time.
pub fn time_command(command: &mut Command) -> Duration {
    let start_time = Instant::now();
    let status = command.status().unwrap();
    let elapsed = start_time.elapsed();
    assert!(status.success(), "{command:?}: {status}");
    elapsed
}
