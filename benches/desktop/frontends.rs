//! The same operations through each frontend: the command line, Rust, Node and MCP.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use belljar::desktop::{LaunchOptions, Result, Role, TextMatch};

use crate::fixture::{
    GTK_BUTTONS, PYTHON, belljar_path, read_driver_memory, time_call, time_desktop_command,
};
use crate::support::table::{measure_medians, print_comparison, print_measurement};
use crate::support::{find_program, sample_after_cooldown};

const NODE_SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/sdk/node/test/frontends.bench.ts");
/// The project of [`measure_commands`].
const COMMANDS_PROJECT: &str = "../files";

/// [`NODE_SCRIPT`], which times each job itself. The SDK must have been built.
struct NodeProcess {
    child: Child,
    responses: RefCell<Lines<BufReader<ChildStdout>>>,
}

impl NodeProcess {
    fn spawn(project: &str) -> Self {
        let mut child = Command::new(find_program("node"))
            .args([NODE_SCRIPT, &belljar_path()])
            .current_dir(project)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let responses = BufReader::new(child.stdout.take().unwrap()).lines().into();
        Self { child, responses }
    }

    /// `job` is the name of a job, followed by its arguments.
    fn run_job(&self, job: &[&str]) -> String {
        writeln!(self.child.stdin.as_ref().unwrap(), "{}", serde_json::json!(job)).unwrap();
        let response = self.responses.borrow_mut().next();
        response.unwrap_or_else(|| panic!("Node failed to run {job:?}")).unwrap()
    }

    fn time_job(&self, job: &[&str]) -> Duration {
        Duration::from_secs_f64(self.run_job(job).parse().unwrap())
    }
}

impl Drop for NodeProcess {
    fn drop(&mut self) {
        // `wait` closes standard input, after which the script exits.
        if let Err(error) = self.child.wait() {
            eprintln!("cannot wait for Node: {error}");
        }
    }
}

pub fn measure_small_window() {
    measure_desktop_calls(60, 51, "1 ms more");
}

pub fn measure_large_window() {
    measure_desktop_calls(50_000, 3, "");
}

fn measure_desktop_calls(control_count: usize, round_count: usize, target: &str) {
    let (desktop, _) = GTK_BUTTONS.launch(control_count);
    let node = NodeProcess::spawn(".");
    // The MCP server has a separate desktop.
    let form_arguments = GTK_BUTTONS.build_arguments(control_count);
    let mut launch_job = vec!["launch", PYTHON];
    launch_job.extend(form_arguments.iter().map(String::as_str));
    node.run_job(&launch_job);

    let compare = |operation: &str, call: &dyn Fn() -> Result<()>, arguments: &[&str]| {
        let sdk_job = format!("sdk {operation}");
        let mcp_job = format!("mcp {operation}");
        let [rust_duration, cli_duration, sdk_duration, mcp_duration] = measure_medians(
            round_count,
            [
                &mut || sample_after_cooldown(|| time_call(call)),
                &mut || sample_after_cooldown(|| time_desktop_command(arguments)),
                &mut || sample_after_cooldown(|| node.time_job(&[&sdk_job])),
                &mut || sample_after_cooldown(|| node.time_job(&[&mcp_job])),
            ],
        );
        let label = format!("`{operation}`, {control_count} controls: command line");
        print_comparison(&label, cli_duration, "Rust", rust_duration, "");
        print_comparison("The same: Node", sdk_duration, "Rust", rust_duration, target);
        print_comparison("The same: MCP", mcp_duration, "Rust", rust_duration, target);
    };
    let button = desktop.get_by_role(Role::Button).named(TextMatch::exact("Count"));
    let on_button = |subcommand| [subcommand, "--role", "button", "--name", "Count", "--exact"];
    compare("tree", &|| desktop.outline(Some(8000)).map(drop), &["tree"]);
    compare("find", &|| button.outline(Some(8000)).map(drop), &on_button("tree"));
    compare("click", &|| button.click(), &on_button("click"));
    compare("screenshot", &|| desktop.screenshot().map(drop), &["screenshot", "../screen.png"]);

    let memory = format!("{:.0} MB", read_driver_memory(&desktop).peak_megabytes);
    print_measurement(&format!("The helper at its largest, {control_count} controls"), memory, "");
}

pub fn measure_studio() {
    let (desktop, _) = GTK_BUTTONS.launch(60);
    let node = NodeProcess::spawn(".");
    print_measurement("Studio, while nothing moves", node.run_job(&["studio"]), "idle");

    let script = "while :; do date +%N; sleep 0.005; done";
    let terminal =
        LaunchOptions::executable("xterm").args(["-geometry", "200x60", "-e", "sh", "-c", script]);
    desktop.launch(terminal).unwrap();
    let value = node.run_job(&["studio"]);
    print_measurement("Studio, while a large terminal scrolls", value, "30 frames a second");
}

pub fn measure_commands() {
    std::fs::create_dir(COMMANDS_PROJECT).unwrap();
    let node = NodeProcess::spawn(COMMANDS_PROJECT);
    measure_run(&node, "`true`", "true", 51);
    measure_run(&node, "100 MB of output", "yes | head -c 100MB", 3);

    time_cli(&["snap", "create", "empty"]);
    measure_history(&node, 1, 10, 21);
    measure_history(&node, 200, 1000, 3);
}

fn measure_run(node: &NodeProcess, description: &str, script: &str, round_count: usize) {
    let run_from_rust =
        || belljar::Command::new("sh").args(["-c", script]).project(COMMANDS_PROJECT).output();
    let [cli_duration, rust_duration, sdk_duration, mcp_duration] = measure_medians(
        round_count,
        [
            &mut || time_cli(&["sh", "-c", script]),
            &mut || time_call(run_from_rust),
            &mut || node.time_job(&["sdk run", script]),
            &mut || node.time_job(&["mcp run", script]),
        ],
    );
    let label = format!("A boxed command, {description}: Rust");
    print_cli_comparison(&label, rust_duration, cli_duration);
    print_cli_comparison("The same: Node", sdk_duration, cli_duration);
    print_cli_comparison("The same: MCP", mcp_duration, cli_duration);
}

/// Times the commands that follow a run that creates files. MCP has no tool for snapshots.
fn measure_history(
    node: &NodeProcess,
    directory_count: usize,
    files_per_directory: usize,
    round_count: usize,
) {
    let file_count = directory_count * files_per_directory;
    let create_files = format!(
        "for d in $(seq -f {files_per_directory}-%g {directory_count}); do mkdir $d; seq -f $d/%g {files_per_directory} | xargs touch; done"
    );
    node.run_job(&["mcp run", &create_files]);

    let compare = |operation: &str, arguments: &[&str], frontend: &str, job: &[&str]| {
        let [cli_duration, duration] =
            measure_medians(round_count, [&mut || time_cli(arguments), &mut || node.time_job(job)]);
        let label = format!("{operation}, {file_count} files: {frontend}");
        print_cli_comparison(&label, duration, cli_duration);
    };
    compare("`changes --json`", &["changes", "--json"], "Node", &["sdk changes"]);
    compare("`changes`", &["changes"], "MCP", &["mcp changes"]);
    compare("`snap diff`", &["snap", "diff", "empty"], "Node", &["sdk diff", "empty"]);

    let time_snapshot = |create_snapshot: &dyn Fn() -> Duration| {
        let duration = create_snapshot();
        time_cli(&["snap", "delete", "new"]);
        duration
    };
    let mut sample_cli = || time_snapshot(&|| time_cli(&["snap", "create", "new"]));
    let mut sample_sdk = || time_snapshot(&|| node.time_job(&["sdk snapshot", "new"]));
    let [cli_duration, sdk_duration] =
        measure_medians(round_count, [&mut sample_cli, &mut sample_sdk]);
    let label = format!("`snap create`, {file_count} files: Node");
    print_cli_comparison(&label, sdk_duration, cli_duration);
}

/// Times belljar with `arguments` in [`COMMANDS_PROJECT`], including the capture of its output.
fn time_cli(arguments: &[&str]) -> Duration {
    time_call(|| {
        let mut belljar = Command::new(belljar_path());
        let output = belljar.args(["-C", COMMANDS_PROJECT]).args(arguments).output();
        output.inspect(|output| assert!(output.status.success(), "{arguments:?}"))
    })
}

fn print_cli_comparison(label: &str, duration: Duration, cli_duration: Duration) {
    print_comparison(label, duration, "command line", cli_duration, "");
}
