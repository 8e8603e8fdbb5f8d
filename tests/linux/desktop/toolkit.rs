//! The GUI toolkits in which the test form is implemented.

use belljar::desktop::LaunchOptions;

use super::fixture::{LONG_TIMEOUT, can_run_python, python_launch_options};
use crate::support::{is_root, should_skip_without, should_skip_without_programs};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Toolkit {
    Gtk3,
    Gtk4,
    Qt5,
    Qt6,
    Swing,
    Chromium,
}

impl Toolkit {
    /// Returns whether a test must be skipped because the toolkit is not installed.
    pub fn should_skip(self) -> bool {
        let should_skip_without_module = |code| should_skip_without(code, can_run_python(code));
        match self {
            Self::Gtk3 => false,
            Self::Gtk4 => should_skip_without_module("import gi; gi.require_version('Gtk', '4.0')"),
            Self::Qt5 => should_skip_without_module("import PyQt5"),
            Self::Qt6 => should_skip_without_module("import PyQt6"),
            Self::Swing => should_skip_without_programs(&["javac", "xprop"]),
            Self::Chromium => should_skip_without_programs(&["chromium"]),
        }
    }

    /// Returns the options that launch the form. They do not enable accessibility; belljar must.
    pub fn form_options(self) -> LaunchOptions {
        let options = match self {
            Self::Gtk3 => python_launch_options("gtk_form.py").args(["3"]),
            Self::Gtk4 => python_launch_options("gtk_form.py").args(["4"]),
            Self::Qt5 => python_launch_options("qt_form.py").args(["5"]),
            Self::Qt6 => python_launch_options("qt_form.py").args(["6"]),
            Self::Swing => LaunchOptions::executable("java").args(["Form.java"]),
            Self::Chromium => {
                let page_path = std::env::current_dir().unwrap().join("form.html");
                LaunchOptions::executable("chromium")
                    .args(["--no-first-run", "--disable-gpu"])
                    .args(["--host-resolver-rules=MAP * ~NOTFOUND"])
                    .args(is_root().then_some("--no-sandbox"))
                    .args([format!("--app=file://{}", page_path.display())])
            }
        };
        options.window_timeout(LONG_TIMEOUT)
    }
}
