//! The latency and memory use of the Linux driver.

use std::cell::Cell;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use belljar::desktop::{
    Application, Desktop, LaunchOptions, Result, Role, Runtime, TextMatch, expect,
};

use crate::fixture::{
    GTK_BUTTONS, GTK_GRID, PYTHON, QT_BUTTONS, TestForm, read_driver_memory, time_call,
    time_desktop_command,
};
use crate::support::table::{measure_medians, print_comparison, print_measurement};
use crate::support::time_command;

/// peer.py, running on the desktop. The script times each job itself, which excludes its start-up.
struct PeerProcess {
    jobs: File,
    durations: BufReader<File>,
}

impl PeerProcess {
    /// `library` is the Python module with which the peer automates `app`.
    fn launch(library: &str, desktop: &Desktop, app: &Application) -> Self {
        let jobs_fifo = format!("{library}.jobs");
        let durations_fifo = format!("{library}.times");
        let create_fifos = "rm -f $0 $1; mkfifo $0 $1";
        time_command(Command::new("sh").args(["-c", create_fifos, &jobs_fifo, &durations_fifo]));
        let import = desktop.run([PYTHON, "-c", &format!("import {library}")]).unwrap();
        assert_eq!(import.status, 0, "{library} is not installed");

        let options = LaunchOptions::executable(PYTHON)
            .args(["peer.py", library, &app.pid().to_string()])
            .window_timeout(Duration::ZERO);
        desktop.launch(options).unwrap();
        Self {
            jobs: File::create(jobs_fifo).unwrap(),
            durations: BufReader::new(File::open(durations_fifo).unwrap()),
        }
    }

    fn time_job(&mut self, job: &str) -> Duration {
        writeln!(self.jobs, "{job}").unwrap();
        let mut response = String::new();
        self.durations.read_line(&mut response).unwrap();
        let Ok(seconds) = response.trim().parse() else { panic!("the peer failed to run `{job}`") };
        Duration::from_secs_f64(seconds)
    }
}

/// The maximum ratios of belljar's duration to the faster peer's.
#[derive(Clone, Copy)]
struct RatioTargets {
    rust: &'static str,
    command_line: &'static str,
}

pub fn measure_gtk_trees() {
    let targets = RatioTargets { rust: "0.1", command_line: "0.2" };
    measure_trees("GTK 3", GTK_BUTTONS, 260, 11, targets);
    measure_trees("GTK 3", GTK_BUTTONS, 5000, 3, targets);
}

pub fn measure_qt_trees() {
    let targets = RatioTargets { rust: "0.4", command_line: "0.4" };
    measure_trees("Qt 6", QT_BUTTONS, 260, 7, targets);
    measure_trees("Qt 6", QT_BUTTONS, 5000, 1, targets);
}

fn measure_trees(
    toolkit: &str,
    form: TestForm,
    control_count: usize,
    round_count: usize,
    targets: RatioTargets,
) {
    let (desktop, app) = form.launch(control_count);
    let mut pyatspi = PeerProcess::launch("pyatspi", &desktop, &app);
    let mut xa11y = PeerProcess::launch("xa11y", &desktop, &app);
    let mut compare = |operation, call: &dyn Fn() -> Result<()>, arguments: &[&str], job| {
        let [rust_duration, cli_duration, pyatspi_duration, xa11y_duration] = measure_medians(
            round_count,
            [
                &mut || time_call(call),
                &mut || time_desktop_command(arguments),
                &mut || pyatspi.time_job(job),
                &mut || xa11y.time_job(job),
            ],
        );
        let peer_name = if pyatspi_duration < xa11y_duration { "pyatspi" } else { "xa11y" };
        let peer_duration = pyatspi_duration.min(xa11y_duration);
        let label = format!("{operation}, {toolkit}, {control_count} controls: Rust");
        print_comparison(&label, rust_duration, peer_name, peer_duration, targets.rust);
        let label = "The same: command line";
        print_comparison(label, cli_duration, peer_name, peer_duration, targets.command_line);
    };

    let read_tree = || {
        let node_count = app.tree()?.nodes().len();
        assert!(node_count.abs_diff(control_count) < control_count / 5);
        Ok(())
    };
    compare("Whole tree", &read_tree, &["tree", "--all"], "tree");

    let button = app.get_by_role(Role::Button).named(TextMatch::exact("B200"));
    let arguments = ["text", "--role", "button", "--name", "B200", "--exact"];
    compare("Strict find", &|| button.node().map(drop), &arguments, "find B200");
}

/// Clicks the Count button, and waits until the status label shows the new `click_count`.
fn click_counter(app: &Application, click_count: &Cell<u32>) -> Result<()> {
    click_count.update(|count| count + 1);
    app.get_by_role(Role::Button).named("Count").click()?;
    expect(&app.get_by_text("Status")).to_have_text(&format!("Status: count {}", click_count.get()))
}

pub fn measure_clicks_and_screenshots() {
    measure_clicks(GTK_BUTTONS, 260, 11);
    measure_clicks(GTK_BUTTONS, 5000, 1);
    measure_clicks(GTK_GRID, 5500, 3);
    measure_screenshots();
}

fn measure_clicks(form: TestForm, control_count: usize, round_count: usize) {
    let (desktop, app) = form.launch(control_count);
    let mut xa11y = PeerProcess::launch("xa11y", &desktop, &app);
    let click_count = Cell::new(0);
    let mut sample_belljar = || time_call(|| click_counter(&app, &click_count));
    let mut sample_xa11y = || {
        click_count.update(|count| count + 1);
        xa11y.time_job(&format!("click {}", click_count.get()))
    };
    let [duration, peer_duration] =
        measure_medians(round_count, [&mut sample_belljar, &mut sample_xa11y]);
    let label =
        format!("Find, click and see the effect, {control_count} controls: {}", form.layout);
    print_comparison(&label, duration, "xa11y", peer_duration, "0.2");
}

fn measure_screenshots() {
    let desktop = Desktop::create(Runtime::Sandbox).unwrap();
    let app = desktop.launch("gtk3-widget-factory").unwrap();
    app.window().resize(1920, 1080).unwrap();
    let mut xa11y = PeerProcess::launch("xa11y", &desktop, &app);
    let mut sample_belljar = || time_call(|| desktop.screenshot());
    let mut sample_xa11y = || xa11y.time_job("picture");
    let [duration, peer_duration] = measure_medians(41, [&mut sample_belljar, &mut sample_xa11y]);
    print_comparison("A 1080p PNG of gtk3-widget-factory", duration, "xa11y", peer_duration, "0.5");
}

pub fn measure_desktop_start() {
    let [duration, peer_duration] =
        measure_medians(21, [&mut time_desktop_start, &mut time_daemon_start]);
    let label = "A fresh desktop, until it answers";
    print_comparison(label, duration, "Xvfb and one bus", peer_duration, "2");
}

fn time_desktop_start() -> Duration {
    let start_time = Instant::now();
    let desktop = Desktop::create(Runtime::Sandbox).unwrap();
    desktop.windows().unwrap();
    start_time.elapsed()
}

/// Starts an X server and a D-Bus daemon, and times how long both take to report readiness.
fn time_daemon_start() -> Duration {
    let start_time = Instant::now();
    let command_lines = [
        "Xvfb -displayfd 1 -screen 0 1920x1080x24 -nolisten tcp -noreset",
        "dbus-daemon --session --nofork --print-address",
    ];
    let mut daemons = command_lines.map(|command_line| {
        let (program, arguments) = command_line.split_once(' ').unwrap();
        Command::new(program)
            .args(arguments.split(' '))
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    });
    for daemon in &mut daemons {
        let mut stdout = BufReader::new(daemon.stdout.as_mut().unwrap());
        assert!(stdout.skip_until(b'\n').unwrap() > 0);
    }
    let elapsed = start_time.elapsed();
    for daemon in &mut daemons {
        time_command(Command::new("sh").args(["-c", "kill $0", &daemon.id().to_string()]));
        daemon.wait().unwrap();
    }
    elapsed
}

pub fn measure_driver_memory() {
    for (toolkit, form) in [("GTK 3", GTK_BUTTONS), ("Qt 6", QT_BUTTONS)] {
        let (desktop, app) = form.launch(5000);
        for _ in 0..5 {
            app.tree().unwrap();
        }
        print_measurement(
            &format!("The helper at its largest, {toolkit}, 5000 controls"),
            format!("{:.1} MB", read_driver_memory(&desktop).peak_megabytes),
            "50 MB",
        );
    }

    let (desktop, app) = GTK_BUTTONS.launch(260);
    let click_count = Cell::new(0);
    let measure_after_clicks = |repetitions: u32| {
        for _ in 0..repetitions {
            click_counter(&app, &click_count).unwrap();
        }
        read_driver_memory(&desktop).current_megabytes
    };
    let megabytes_before = measure_after_clicks(100);
    let megabytes_after = measure_after_clicks(1000);
    print_measurement(
        "The helper before and after 1000 clicks, none missed",
        format!("{megabytes_before:.1} MB, {megabytes_after:.1} MB"),
        "no growth",
    );
}
