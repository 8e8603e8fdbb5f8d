//! Launches the test forms, and times calls to their desktop.

use std::fmt::Debug;
use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use belljar::desktop::{Application, Desktop, DesktopOptions, LaunchOptions};

use crate::support::{BenchEnvironment, time_command};

pub const PYTHON: &str = "/usr/bin/python3";
pub const GTK_BUTTONS: TestForm =
    TestForm { script: "gtk_form.py", version: "3", layout: "buttons" };
pub const GTK_GRID: TestForm = TestForm { script: "gtk_form.py", version: "3", layout: "grid" };
pub const QT_BUTTONS: TestForm = TestForm { script: "qt_form.py", version: "6", layout: "buttons" };

const PROGRAMS: &[(&str, &str)] = &[
    ("gtk_form.py", include_str!("../../tests/linux/desktop/programs/gtk_form.py")),
    ("qt_form.py", include_str!("../../tests/linux/desktop/programs/qt_form.py")),
    ("peer.py", include_str!("peer.py")),
];
/// The environment variable that marks the process that [`run_in_subprocess`] starts.
const SUBPROCESS_VARIABLE: &str = "BELLJAR_BENCH_SUBPROCESS";

pub fn is_bench_subprocess() -> bool {
    std::env::var_os(SUBPROCESS_VARIABLE).is_some()
}

/// Reruns this benchmark in a temporary home directory.
///
/// The library takes the home directory and the project from its process.
pub fn run_in_subprocess() {
    let environment = BenchEnvironment::new();
    let project = environment.home.join("app");
    fs::create_dir(&project).unwrap();
    for (name, source) in PROGRAMS {
        fs::write(project.join(name), source).unwrap();
    }
    let wrapper = ["bash", "-c", "BELLJAR_PROGRAM=$BELLJAR exec \"$@\"", "-"];
    let mut subprocess = environment.build_command("app", &wrapper);
    subprocess
        .arg(std::env::current_exe().unwrap())
        .args(std::env::args_os().skip(1))
        .env(SUBPROCESS_VARIABLE, "1")
        .stdout(Stdio::inherit());
    if let Some(python_path) = std::env::var_os("PYTHONPATH") {
        subprocess.env("PYTHONPATH", python_path);
    }
    time_command(&mut subprocess);
}

pub fn belljar_path() -> String {
    std::env::var("BELLJAR").unwrap()
}

/// Times `call`, which must succeed. The time to drop its result is excluded.
pub fn time_call<T, E: Debug>(call: impl FnOnce() -> Result<T, E>) -> Duration {
    let start_time = Instant::now();
    let _result = call().unwrap();
    start_time.elapsed()
}

/// Times `belljar desktop` with `arguments`.
pub fn time_desktop_command(arguments: &[&str]) -> Duration {
    time_command(Command::new(belljar_path()).arg("desktop").args(arguments).stdout(Stdio::null()))
}

/// A Python program that shows buttons in rows of ten.
#[derive(Clone, Copy)]
pub struct TestForm {
    script: &'static str,
    /// The major version of the toolkit.
    version: &'static str,
    pub layout: &'static str,
}

impl TestForm {
    /// Returns the arguments of [`PYTHON`] for a form with about `control_count` controls.
    pub fn build_arguments(self, control_count: usize) -> [String; 4] {
        // Each row of ten buttons is also a control.
        let button_count = (control_count - 10) * 10 / 11;
        [self.script.into(), self.version.into(), self.layout.into(), button_count.to_string()]
    }

    /// Launches the form on the project's shared desktop, which the command line also uses.
    pub fn launch(self, control_count: usize) -> (Desktop, Application) {
        let desktop = Desktop::create(DesktopOptions {
            shared: true,
            timeout: Duration::from_secs(120),
            ..DesktopOptions::default()
        })
        .unwrap();
        let options = LaunchOptions::executable(PYTHON)
            .args(self.build_arguments(control_count))
            .window_timeout(Duration::from_secs(300));
        let app = desktop.launch(options).unwrap();
        app.get_by_text("Status").wait_for().unwrap();
        (desktop, app)
    }
}

/// The resident memory of the driver process.
pub struct DriverMemory {
    pub current_megabytes: f64,
    pub peak_megabytes: f64,
}

pub fn read_driver_memory(desktop: &Desktop) -> DriverMemory {
    let script = "echo --desktop-helper | grep -lzxFf - /proc/[0-9]*/cmdline | sort -V | tail -1 | sed s/cmdline/status/ | xargs cat";
    let status = String::from_utf8(desktop.run(["sh", "-c", script]).unwrap().stdout).unwrap();
    let parse_megabytes = |field: &str| {
        let mut tokens = status.split_whitespace().skip_while(|token| *token != field);
        tokens.nth(1).unwrap().parse::<f64>().unwrap() / 1000.0
    };
    DriverMemory {
        current_megabytes: parse_megabytes("VmRSS:"),
        peak_megabytes: parse_megabytes("VmHWM:"),
    }
}
