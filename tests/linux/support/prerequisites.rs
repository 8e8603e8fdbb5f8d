//! Skipping tests whose prerequisites are missing. With `CI=true` such a test fails instead.

/// The part of a test's name by which `scripts/test` recognizes that the test requires root.
const ROOT_TEST_MARKER: &str = "as_root";

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Returns `true`, or panics in CI, unless `is_available`.
#[track_caller]
pub fn should_skip_without(prerequisite: &str, is_available: bool) -> bool {
    if is_available {
        return false;
    }
    let is_ci = std::env::var_os("CI").is_some_and(|value| value == "true");
    assert!(!is_ci, "this test requires {prerequisite}");
    eprintln!("skipped: this test requires {prerequisite}");
    true
}

/// Calls [`should_skip_without`] for each of `programs`, which are looked up in `PATH`.
#[track_caller]
pub fn should_skip_without_programs(programs: &[&str]) -> bool {
    let search_path = std::env::var_os("PATH").unwrap();
    for program in programs {
        let mut directories = std::env::split_paths(&search_path);
        let is_installed = directories.any(|directory| directory.join(program).exists());
        if should_skip_without(program, is_installed) {
            return true;
        }
    }
    false
}

/// Calls [`should_skip_without`] for root. The test must have `as_root` in its name.
#[track_caller]
pub fn should_skip_without_root() -> bool {
    let test_name = get_test_name();
    assert!(
        test_name.contains(ROOT_TEST_MARKER),
        "{test_name} requires root, so its name must contain `{ROOT_TEST_MARKER}`"
    );
    should_skip_without("root", is_root())
}

/// Returns the name of the running test, after which libtest names the thread.
pub(super) fn get_test_name() -> String {
    std::thread::current().name().unwrap().to_owned()
}
