//! Running a test of the library in a subprocess, because the library takes the home directory,
//! the state directory and the project from the environment of its process.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Component, Path};

use super::assertions::assert_contains;
use super::environment::{ROOT_PREFIX, TestEnvironment};
use super::output::CommandOutput;
use super::prerequisites::get_test_name;

/// Holds [`TestEnvironment::root`] in the subprocess.
const MARKER_VARIABLE: &str = "BELLJAR_TEST_SUBPROCESS_ROOT";
/// Exists in [`TestEnvironment::root`] once a subprocess has been started there.
const MARKER_FILE: &str = ".belljar-test-subprocess";
/// The variables that move the state or config directory out of `HOME`.
const DIRECTORY_VARIABLES: [&str; 3] = ["BELLJAR_HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME"];

type Variables = HashMap<OsString, OsString>;

impl TestEnvironment {
    /// Runs the current test again in a subprocess that has this environment, and asserts that it
    /// passes. `wrapper` holds arguments for `env`: assignments, and a command to run the test under.
    #[track_caller]
    pub fn run_in_subprocess(&self, wrapper: &[&str]) {
        self.write_file(self.root.join(MARKER_FILE), "");
        let mut command = self.command("env");
        command
            .args(wrapper)
            .arg(std::env::current_exe().unwrap())
            .args(["--exact", &get_test_name(), "--nocapture"])
            .env(MARKER_VARIABLE, &self.root)
            .env("BELLJAR_PROGRAM", self.root.join("bin/belljar"));
        if let Some(value) = std::env::var_os("CI") {
            command.env("CI", value);
        }
        assert_contains(&CommandOutput::capture(&mut command).assert_success(), "1 passed");
    }
}

/// Returns whether [`TestEnvironment::run_in_subprocess`] started this process.
///
/// Panics if the marker is set but the test would use directories outside the scratch directory.
#[track_caller]
pub fn is_test_subprocess() -> bool {
    match check_subprocess_variables(&std::env::vars_os().collect()) {
        Ok(is_subprocess) => is_subprocess,
        Err(reason) => panic!("{MARKER_VARIABLE} is set, but {reason}"),
    }
}

fn check_subprocess_variables(variables: &Variables) -> Result<bool, String> {
    let get_path = |name: &str| variables.get(OsStr::new(name)).map(Path::new);
    let Some(root) = get_path(MARKER_VARIABLE) else { return Ok(false) };
    let root_name = root.file_name().unwrap_or_default().to_string_lossy();
    if !root_name.starts_with(ROOT_PREFIX) || !root.join(MARKER_FILE).is_file() {
        return Err(format!("{} is not the scratch directory of a test", root.display()));
    }

    let is_in_root = |path: &Path| {
        path.starts_with(root) && !path.components().any(|part| part == Component::ParentDir)
    };
    if !get_path("HOME").is_some_and(is_in_root) {
        return Err(format!("HOME is not in {}", root.display()));
    }
    for name in DIRECTORY_VARIABLES {
        if !get_path(name).is_none_or(is_in_root) {
            return Err(format!("{name} is not in {}", root.display()));
        }
    }
    Ok(true)
}

#[test]
fn subprocess_is_recognized_only_with_marker_and_scratch_directories() {
    let environment = TestEnvironment::new();
    let other_environment = TestEnvironment::new();
    environment.write_file(environment.root.join(MARKER_FILE), "");
    let check = |variables: &[(&str, &Path)]| {
        let variables = variables.iter().map(|(name, path)| (name.into(), path.into()));
        check_subprocess_variables(&variables.collect())
    };
    let marker = (MARKER_VARIABLE, environment.root.as_path());
    let home = ("HOME", environment.home.as_path());
    let other_home = ("HOME", other_environment.home.as_path());

    assert_eq!(check(&[marker, home]), Ok(true));
    assert_eq!(check(&[marker, home, ("BELLJAR_HOME", &environment.root.join("state"))]), Ok(true));
    assert_eq!(check(&[("SCRATCH", &environment.root), home]), Ok(false));

    let unmarked = (MARKER_VARIABLE, other_environment.root.as_path());
    assert_contains(&check(&[unmarked, other_home]).unwrap_err(), "not the scratch directory");
    assert_contains(&check(&[marker]).unwrap_err(), "HOME");
    assert_contains(&check(&[marker, other_home]).unwrap_err(), "HOME");
    assert_contains(&check(&[marker, ("HOME", &environment.root.join(".."))]).unwrap_err(), "HOME");
    for name in DIRECTORY_VARIABLES {
        let result = check(&[marker, home, (name, &other_environment.home)]);
        assert_contains(&result.unwrap_err(), name);
    }
}
