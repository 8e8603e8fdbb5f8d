//! Checks that the dependencies of desktops are installed, for `belljar doctor`.

use belljar_common::escape::escape_for_display;
use belljar_policy::HostEnvironment;
use belljar_sandbox::{Check, CheckStatus};

use super::dependencies::{
    ATSPI_REGISTRY, DBUS_DAEMON, Dependency, JAVA_ATK_WRAPPER, TESSERACT, XORG, XORG_DUMMY_DRIVER,
    XORG_INPUTTEST_DRIVER, XPROP, XVFB, find_dependencies,
};

/// Checks the dependencies of each desktop feature.
///
/// A missing dependency is only a limitation, because commands in a box require none of them.
pub fn run_diagnostics(host: &HostEnvironment) -> Vec<Check> {
    vec![
        check_installed(host, "desktop", [XVFB, DBUS_DAEMON, ATSPI_REGISTRY]),
        check_installed(host, "touch and pen", [XORG, XORG_INPUTTEST_DRIVER, XORG_DUMMY_DRIVER]),
        check_installed(host, "Java programs", [JAVA_ATK_WRAPPER, XPROP]),
        check_installed(host, "text in pixels", [TESSERACT]),
    ]
}

fn check_installed<const N: usize>(
    host: &HostEnvironment,
    feature: &'static str,
    dependencies: [Dependency; N],
) -> Check {
    let paths = find_dependencies(dependencies, host.get_variable("PATH"));
    let first_path = paths.map(|paths| escape_for_display(&paths[0]).to_string());
    Check::from_result(feature, CheckStatus::Limited, first_path)
}
