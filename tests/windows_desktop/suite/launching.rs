//! Copying programs into the guest, running them and terminating them.

use std::convert::identity;
use std::fs;
use std::path::Path;
use std::time::Duration;

use belljar::desktop::{Desktop, DesktopOptions, Error, LaunchOptions, RunOptions, Runtime};
use belljar_sys::windows::process::{ProcessHandle, list_processes};
use serde_json::{Value, json};

use super::fixture::{
    assert_contains, fake_wsb, get_last_staging_summary, long_timeout_options, wait_until,
    write_file,
};
use super::test_app::{self, SLEEPING_COMMAND};
use crate::wsb::StateFile;

crate::tests![
    program_runs_from_an_incremental_copy_of_its_directory,
    unsupported_or_private_programs_are_rejected,
    access_bridge_is_enabled_for_a_bundled_java_runtime,
    application_runs_until_its_last_descendant_exits,
    command_leaves_no_process_running,
    application_is_terminated_through_wsb_if_the_agent_has_exited,
];

const APP_PATH: &str = r"out\my app\app.exe";

/// Launches the test application at `path`, and returns its report of how it was started.
#[track_caller]
fn launch_for_report(
    desktop: &Desktop,
    path: &str,
    customize: impl FnOnce(LaunchOptions) -> LaunchOptions,
) -> Value {
    let report_path = std::path::absolute("report.json").unwrap();
    let options =
        customize(test_app::build_launch(path, &["report", report_path.to_str().unwrap()]));
    let application = desktop.launch(options.window_timeout(Duration::ZERO)).unwrap();
    assert_eq!(application.wait_for_exit(), Ok(Some(0)));
    serde_json::from_slice(&fs::read(report_path).unwrap()).unwrap()
}

#[track_caller]
fn assert_launch_rejected(
    desktop: &Desktop,
    options: impl Into<LaunchOptions>,
    expected_text: &str,
) {
    let error = desktop.launch(options).err().expect("the launch should have been rejected");
    assert!(matches!(error, Error::Launch { .. }), "{error}");
    assert_contains(&error.to_string(), expected_text);
}

fn find_pids(executable_name: &str) -> Vec<u32> {
    let processes = list_processes().unwrap().into_iter();
    processes
        .filter(|process| process.executable_name == executable_name)
        .map(|process| process.id)
        .collect()
}

fn program_runs_from_an_incremental_copy_of_its_directory() {
    test_app::install_at(APP_PATH);
    for name in ["Package.appxmanifest", r"data\a.txt", "stale.dll"] {
        write_file(&format!(r"out\my app\{name}"), "one");
    }
    let desktop = Desktop::create(long_timeout_options()).unwrap();
    let arguments = ["a b", "", "\"&%PATH%\\", "é日"];
    let report = launch_for_report(&desktop, APP_PATH, |options| {
        options.args(arguments).env("COLOUR", "red").cwd("out/My App/data")
    });
    let guest_copy = Path::new(report["program"].as_str().unwrap()).parent().unwrap();
    assert!(guest_copy.starts_with(fake_wsb().guest_root().join("apps")), "{guest_copy:?}");
    assert_eq!(report["working_directory"], json!(guest_copy.join("data")));
    assert_eq!(report["arguments"], json!(arguments));
    assert_eq!(report["environment"]["COLOUR"], "red");
    assert_eq!(report["environment"]["IN_GUEST"], "yes");
    assert_eq!(get_last_staging_summary(), "4 files, copied 4");

    let unchanged_report = launch_for_report(&desktop, r"out\my app\app", identity);
    assert_eq!(unchanged_report["working_directory"], json!(guest_copy));
    assert_eq!(get_last_staging_summary(), "0 files, copied 0");

    write_file(r"out\my app\data\a.txt", "two");
    fs::remove_file(r"out\my app\stale.dll").unwrap();
    let changed_report = launch_for_report(&desktop, APP_PATH, identity);
    assert_eq!(changed_report["siblings"], json!(["Package.appxmanifest", "app.exe", "data"]));
    assert_eq!(get_last_staging_summary(), "1 files, copied 1");
    assert_eq!(fs::read(guest_copy.join(r"data\a.txt")).unwrap(), b"two");

    // The next sandbox reuses the host's cached copy.
    desktop.dispose().unwrap();
    launch_for_report(&Desktop::create(long_timeout_options()).unwrap(), APP_PATH, identity);
    assert_eq!(get_last_staging_summary(), "0 files, copied 3");
}

fn unsupported_or_private_programs_are_rejected() {
    write_file("./.belljar.toml", "net-block = true\ndeny = '**/*.key'");
    let desktop = Desktop::create(long_timeout_options()).unwrap();
    assert_contains(&fake_wsb().read_state(StateFile::Config).unwrap(), "<Networking>Disable<");
    for (path, expected_text) in [
        ("a.jar", "needs Java"),
        (r"jdk\bin\javaw.exe", "a Java runtime"),
        ("a.lnk", "shortcut"),
        ("a.BAT", "batch"),
        ("a.cmd", "batch"),
        ("a.appref-ms", "ClickOnce"),
    ] {
        write_file(&format!(r".\{path}"), "");
        assert_launch_rejected(&desktop, path, expected_text);
    }
    test_app::install_at(APP_PATH);
    for (options, expected_text) in [
        (LaunchOptions::from(APP_PATH).java(true), "no Java runtime"),
        (LaunchOptions::from(APP_PATH).cwd(r"out\my app\.."), "inside the executable's"),
        (LaunchOptions::from("cmd").cwd("out"), "inside the executable's"),
        (LaunchOptions::from(r"out\absent.exe"), r"the program out\absent.exe does not exist"),
        (LaunchOptions::from("absent"), "not found"),
        (LaunchOptions::app_id("Absent_1!App"), "cannot start Absent_1!App: 0x8"),
        (LaunchOptions::app_id("Absent_1!App").env("A", "b"), "no environment variables"),
        (LaunchOptions::uri(r"C:\a.exe"), "scheme"),
    ] {
        assert_launch_rejected(&desktop, options, expected_text);
    }
    for private_path in [r"..\app.exe", r"..\.ssh\app.exe"] {
        test_app::install_at(private_path);
        assert_launch_rejected(&desktop, private_path, "is private");
    }
    assert!(!fake_wsb().guest_root().join("apps").exists());

    // Any other program is launched, without the denied files and credentials in its directory.
    write_file(r"out\my app\signing.key", "secret");
    assert_eq!(launch_for_report(&desktop, APP_PATH, identity)["siblings"], json!(["app.exe"]));
    write_file(r"..\.config\gh\hosts.yml", "token");
    write_file(r"..\.config\plain\settings", "");
    test_app::install_at(r"..\.config\app.exe");
    let report = launch_for_report(&desktop, r"..\.config\app.exe", identity);
    assert_eq!(report["siblings"], json!(["app.exe", "plain"]));
}

fn access_bridge_is_enabled_for_a_bundled_java_runtime() {
    let desktop = Desktop::create(long_timeout_options()).unwrap();
    let get_java_options = |customize: fn(LaunchOptions) -> LaunchOptions| {
        launch_for_report(&desktop, APP_PATH, customize)["environment"]["JAVA_TOOL_OPTIONS"].clone()
    };
    test_app::install_at(APP_PATH);
    write_file(r"out\my app\runtime\bin\java.dll", "");
    assert_eq!(get_java_options(identity), Value::Null);
    assert_launch_rejected(&desktop, LaunchOptions::from(APP_PATH).java(true), "jdk.accessibility");

    write_file(r"out\my app\runtime\bin\WindowsAccessBridge-32.dll", "");
    assert_launch_rejected(&desktop, APP_PATH, "belljar-x86.exe");
    assert_eq!(get_java_options(|options| options.java(false)), Value::Null);

    write_file(r"out\my app\runtime\bin\WindowsAccessBridge-64.dll", "");
    let java_options = get_java_options(|options| options.env("JAVA_TOOL_OPTIONS", "-Xmx1g"));
    assert!(
        java_options.as_str().unwrap().ends_with("accessibility.AccessBridge -Xmx1g"),
        "{java_options}"
    );
}

fn application_runs_until_its_last_descendant_exits() {
    test_app::install_at(r"out\indirect.exe");
    let launch_options = test_app::build_indirect_launch(r"out\indirect.exe", &SLEEPING_COMMAND)
        .window_timeout(Duration::ZERO);
    for runtime in [Runtime::Sandbox, Runtime::Local] {
        let options =
            DesktopOptions { runtime, shared: true, keep_running: true, ..long_timeout_options() };
        let desktop = Desktop::create(options.clone()).unwrap();
        let closed = desktop.launch(launch_options.clone()).unwrap();
        let disposed = desktop.launch(launch_options.clone()).unwrap();
        let detached = desktop.launch(launch_options.clone()).unwrap();
        let launcher_pids = [closed.pid(), disposed.pid(), detached.pid()];
        let has_only_descendants = |expected_count| {
            let pids = find_pids("indirect.exe");
            pids.len() == expected_count && !pids.iter().any(|pid| launcher_pids.contains(pid))
        };
        wait_until("the launchers have exited", || has_only_descendants(3));
        assert_eq!(closed.is_running(), Ok(true));
        closed.close().unwrap();
        assert_eq!(closed.is_running(), Ok(false));

        detached.leave_running();
        desktop.dispose().unwrap();
        wait_until("only the detached application is running", || has_only_descendants(1));
        Desktop::connect(options).unwrap().stop().unwrap();
        wait_until("no application is running", || has_only_descendants(0));
    }
}

fn command_leaves_no_process_running() {
    test_app::install_at(r"out\command.exe");
    let program_path = std::path::absolute(r"out\command.exe").unwrap();
    let program = program_path.to_str().unwrap();
    let desktop = Desktop::create(long_timeout_options()).unwrap();

    let output = desktop.run(["cmd", "/c", "echo out& echo err>&2& exit 7"]).unwrap();
    assert_eq!(output.status, 7);
    assert_eq!(output.stdout, b"out\r\n");
    assert_eq!(output.stderr, b"err\r\n");

    // The command exits, but its child keeps the output pipes open.
    let launcher =
        RunOptions::new([program, test_app::FLAG, "spawn"].iter().chain(&SLEEPING_COMMAND));
    let output = desktop.run(launcher).unwrap();
    assert_eq!(output.status, 0);
    assert!(!output.timed_out);

    let sleeper =
        RunOptions::new([program, test_app::FLAG, "sleep"]).timeout(Duration::from_millis(300));
    assert!(desktop.run(sleeper).unwrap().timed_out);
    wait_until("the commands' processes have exited", || find_pids("command.exe").is_empty());
}

fn application_is_terminated_through_wsb_if_the_agent_has_exited() {
    test_app::install_at(APP_PATH);
    let wsb = fake_wsb();
    let desktop = Desktop::create(long_timeout_options()).unwrap();
    let options = test_app::build_launch(APP_PATH, &["sleep"]).window_timeout(Duration::ZERO);
    let first = desktop.launch(options.clone()).unwrap();
    let second = desktop.launch(options).unwrap();
    first.close().unwrap();
    assert_eq!(wsb.count_calls("taskkill"), 0);

    // The open handle prevents another test's process from reusing the id.
    let _process_handle = ProcessHandle::open(second.pid()).unwrap();
    let processes = list_processes().unwrap();
    let agent_pid = processes.iter().find(|process| process.id == second.pid()).unwrap().parent_id;
    ProcessHandle::open_for_terminate(agent_pid).unwrap().terminate().unwrap();
    desktop.dispose().unwrap();
    let expected_call = format!(
        r"--run-as System --command C:\Windows\System32\taskkill.exe /PID {} /T /F",
        second.pid()
    );
    assert_eq!(wsb.count_calls(&expected_call), 1);
    assert_eq!(wsb.get_running_id(), None);
}
