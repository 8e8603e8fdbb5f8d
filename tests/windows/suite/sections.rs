//! How belljar modifies Sandboxie's settings and boxes.

use std::fs;
use std::process::{Child, Command};

use super::fixture::{TestEnvironment, assert_contains, assert_success, get_belljar_path};
use crate::conformance_suite::listener::{EchoProcess, LoopbackListener};
use crate::conformance_suite::probe::PROBE_FLAG;
use crate::fake_sandboxie::GLOBAL_SECTION;
use crate::model::get_values;

crate::tests![
    section_is_rewritten_only_when_it_differs,
    global_settings_do_not_make_host_credentials_writable,
    unused_sections_are_removed,
    only_processes_of_own_box_are_terminated,
    simultaneous_runs_share_one_section,
    rules_above_command_line_limit_are_appended,
];

fn list_belljar_sections(environment: &TestEnvironment) -> Vec<String> {
    let names = environment.fake_sandboxie().list_sections().into_iter().map(|(name, _)| name);
    names.filter(|name| name.starts_with("belljar_")).collect()
}

fn contains_write(calls: &[String]) -> bool {
    calls.iter().any(|call| call.starts_with("SbieIni.exe set"))
}

fn section_is_rewritten_only_when_it_differs() {
    let environment = TestEnvironment::new();
    let sandboxie = environment.fake_sandboxie();
    let record_calls_of_run = || {
        environment.run_expecting_success(&["ver"]);
        sandboxie.take_calls()
    };
    assert!(contains_write(&record_calls_of_run()));

    // Neither the token nor the command appears on a command line.
    let section_name = &list_belljar_sections(&environment)[0];
    let start_prefix = format!("Start.exe /silent /box:{section_name}");
    let expected_calls = [
        format!("{start_prefix} /hide_window /wait {}", get_belljar_path().display()),
        format!("{start_prefix} /listpids"),
    ];
    assert_eq!(record_calls_of_run(), expected_calls);

    // After a change to another box, the section is verified but not written.
    let original_section = sandboxie.get_section(section_name);
    sandboxie.add_setting("DefaultBox", "BorderColor", "#00FFFF");
    let calls = record_calls_of_run();
    assert!(calls.len() > expected_calls.len(), "{calls:?}");
    assert!(!contains_write(&calls), "{calls:?}");

    for key in ["OpenPipePath", "OpenKeyPath"] {
        sandboxie.add_setting(section_name, key, "*");
        assert!(contains_write(&record_calls_of_run()), "{key}");
        assert_eq!(sandboxie.get_section(section_name), original_section);
    }
}

fn global_settings_do_not_make_host_credentials_writable() {
    const KEYS: [&str; 2] = ["OpenCredentials", "OpenProtectedStorage"];
    let environment = TestEnvironment::new();
    let sandboxie = environment.fake_sandboxie();
    for key in KEYS {
        sandboxie.add_setting(GLOBAL_SECTION, key, "y");
    }
    environment.run_expecting_success(&["ver"]);

    // Sandboxie uses a setting's first value, and a box's values precede the global ones.
    let get_effective_values = |section_name: &str| {
        let mut section = sandboxie.get_section(section_name);
        section.extend(sandboxie.get_section(GLOBAL_SECTION));
        KEYS.map(|key| get_values(&section, key).next().unwrap().to_owned())
    };
    assert_eq!(get_effective_values(&list_belljar_sections(&environment)[0]), ["n", "n"]);
    assert_eq!(get_effective_values("DefaultBox"), ["y", "y"]);
}

fn unused_sections_are_removed() {
    let environment = TestEnvironment::new();
    let sandboxie = environment.fake_sandboxie();
    let original_sections = sandboxie.list_sections();
    let default_session = environment.start_session(&[]);
    let readonly_session = environment.start_session(&["--readonly"]);

    let section_names = list_belljar_sections(&environment);
    assert_eq!(section_names.len(), 2);
    let first_section = sandboxie.get_section(&section_names[0]);
    let second_section = sandboxie.get_section(&section_names[1]);
    for key in ["FileRootPath", "KeyRootPath"] {
        assert!(get_values(&first_section, key).eq(get_values(&second_section, key)), "{key}");
    }
    drop(default_session);
    drop(readonly_session);
    assert_eq!(list_belljar_sections(&environment).len(), 1);

    fs::remove_dir(&environment.project).unwrap();
    let mut prune_command = environment.command(&["boxes", "prune"]);
    assert_contains(&assert_success(prune_command.current_dir(&environment.root)), "Removed");
    assert_eq!(sandboxie.list_sections(), original_sections);
}

/// Starts a probe in the box `section_name` with Start.exe, as a user would without belljar.
fn start_without_belljar(
    environment: &TestEnvironment,
    section_name: &str,
) -> (Child, EchoProcess) {
    let listener = LoopbackListener::bind();
    let mut launcher = Command::new(environment.fake_sandboxie().directory.join("Start.exe"))
        .current_dir(&environment.root)
        .arg(format!("/box:{section_name}"))
        .arg(std::env::current_exe().unwrap())
        .args([PROBE_FLAG, "echo-connection", &listener.address()])
        .spawn()
        .unwrap();
    let process = listener.accept_echo_process(&mut launcher);
    (launcher, process)
}

fn only_processes_of_own_box_are_terminated() {
    let environment = TestEnvironment::new();
    let original_sections = environment.fake_sandboxie().list_sections();
    let (_launcher, mut unrelated_process) = start_without_belljar(&environment, "DefaultBox");
    environment.run_expecting_success(&["ver"]);

    for arguments in [&["--readonly", "ver"][..], &["reset"]] {
        let section_name = &list_belljar_sections(&environment)[0];
        let (_launcher, leftover_process) = start_without_belljar(&environment, section_name);
        environment.run_expecting_success(arguments);
        leftover_process.assert_exits();
    }
    assert!(unrelated_process.is_running());
    assert_eq!(environment.fake_sandboxie().list_sections(), original_sections);
}

fn simultaneous_runs_share_one_section() {
    let environment = TestEnvironment::new();
    let children: Vec<_> =
        (0..4).map(|_| environment.command(&["exit", "7"]).spawn().unwrap()).collect();
    for mut child in children {
        assert_eq!(child.wait().unwrap().code(), Some(7));
    }
    let calls = environment.fake_sandboxie().take_calls();
    assert_eq!(calls.iter().filter(|call| call.ends_with("Enabled y")).count(), 1);
}

fn rules_above_command_line_limit_are_appended() {
    const MAX_WRITE_BYTES: usize = 24_000;
    const NAME_LENGTH: usize = 100;
    let environment = TestEnvironment::new();
    // A few rules remain after the largest single write.
    let bytes_per_rule = environment.project.as_os_str().len() + NAME_LENGTH + "*,\\\\*\n".len();
    let rule_count = MAX_WRITE_BYTES / bytes_per_rule + 3;
    let names: Vec<_> = (0..rule_count).map(|index| format!("{index:0NAME_LENGTH$}")).collect();
    let flags: Vec<_> = names.iter().flat_map(|name| ["--deny", name]).collect();

    let mut session = environment.start_session(&flags);
    assert!(!session.write_file(&names[0], ""));
    assert!(!session.write_file(names.last().unwrap(), ""));
    assert!(session.write_file("x", ""));
    assert!(environment.fake_sandboxie().take_calls().iter().any(|call| call.contains(" append ")));
}
