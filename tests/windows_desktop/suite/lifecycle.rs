//! Starting, reusing and stopping a sandbox, with a failure at each step.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{assert_matches, fs};

use belljar::desktop::UnavailableReason::{
    Disposed, NotReady, NotRunning, StartFailed, WsbMissing,
};
use belljar::desktop::{AppControl, Desktop, DesktopOptions, Error, Runtime, UnavailableReason};
use belljar::{Network, Policy};

use super::fixture::{
    assert_contains, assert_unavailable, fake_wsb, get_desktops_directory, is_wine,
    long_timeout_options, run_belljar, run_belljar_expecting_success, run_on_desktop, write_file,
};
use crate::wsb::{FOREIGN_SANDBOX_ID, Fault, StateFile};

crate::tests![
    new_sandbox_is_isolated_until_it_is_disposed,
    kept_sandbox_is_reused_without_calling_wsb,
    foreign_sandbox_is_never_stopped,
    sandbox_that_wins_the_start_race_is_reused,
    offline_sandbox_uses_the_file_transport,
    unsupported_options_are_rejected_before_calling_wsb,
    sandbox_that_ignores_disabled_networking_is_stopped,
    running_sandbox_with_other_settings_is_rejected,
    smart_app_control_is_disabled_only_on_request,
    unusable_wsb_is_diagnosed,
    failure_before_sign_in_stops_the_sandbox,
    window_failure_is_reported_as_not_ready,
    agent_failure_stops_the_sandbox,
    unresponsive_agent_is_started_again,
    two_processes_share_one_sandbox,
    stop_failure_is_reported,
    doctor_bundle_has_the_transcript_without_secrets,
];

fn keep_running_options() -> DesktopOptions {
    DesktopOptions { keep_running: true, ..long_timeout_options() }
}

fn blocked_network_options() -> DesktopOptions {
    let policy = Policy { network: Network::Blocked, ..Policy::default() };
    DesktopOptions { policy, ..long_timeout_options() }
}

/// For a step that never succeeds.
fn short_start_timeout_options() -> DesktopOptions {
    DesktopOptions { start_timeout: Duration::from_secs(6), ..long_timeout_options() }
}

fn options_with_setting(setting: &str) -> DesktopOptions {
    DesktopOptions {
        config: Some(format!("<Configuration>{setting}</Configuration>")),
        ..long_timeout_options()
    }
}

fn options_with_id(sandbox_id: &str) -> DesktopOptions {
    DesktopOptions { sandbox_id: Some(sandbox_id.into()), ..long_timeout_options() }
}

#[track_caller]
fn assert_runs_in_guest(desktop: &Desktop) {
    assert_eq!(run_on_desktop(desktop, ["cmd", "/c", "echo %IN_GUEST%"]), "yes");
}

fn list_subdirectories(directory: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.is_dir()).collect()
}

/// Returns the `agent.json` of each share of each sandbox.
fn find_agent_configs() -> Vec<PathBuf> {
    list_subdirectories(&get_desktops_directory())
        .iter()
        .flat_map(|sandbox_directory| list_subdirectories(sandbox_directory))
        .map(|share| share.join("agent.json"))
        .filter(|path| path.exists())
        .collect()
}

/// Asserts that `fault` causes the expected error, and leaves neither a sandbox nor a share.
#[track_caller]
fn assert_start_fails_cleanly(
    fault: Fault,
    options: DesktopOptions,
    expected_reason: UnavailableReason,
    expected_text: &str,
) {
    fake_wsb().inject_fault(fault);
    assert_unavailable(Desktop::create(options), expected_reason, expected_text);
    assert_eq!(fake_wsb().get_running_id(), None, "{fault:?}");
    assert_eq!(find_agent_configs().len(), 0, "{fault:?}");
    fake_wsb().clear_fault(fault);
}

fn new_sandbox_is_isolated_until_it_is_disposed() {
    let wsb = fake_wsb();
    wsb.inject_fault(Fault::ConnectBlocks);
    let desktop =
        Desktop::create(DesktopOptions { port: Some(20_123), ..long_timeout_options() }).unwrap();
    assert_eq!(desktop.backend_name(), "windows@sandbox");
    assert!(desktop.owns_sandbox());
    assert_eq!(wsb.get_running_id().unwrap(), desktop.sandbox_id());
    assert_runs_in_guest(&desktop);
    assert_contains(&wsb.read_state(StateFile::Config).unwrap(), "<ClipboardRedirection>Disable<");
    assert_contains(
        &wsb.read_state(StateFile::FirewallRule).unwrap(),
        "localport=20123 remoteip=127.",
    );
    assert_eq!(wsb.count_calls("share --id"), 1);
    assert_eq!(wsb.count_calls("--allow-write"), 0);
    assert_eq!(wsb.count_calls("connect --id"), 1);
    assert_eq!(wsb.count_calls("CiTool"), 0);
    assert_eq!(find_agent_configs().len(), 1);

    desktop.dispose().unwrap();
    desktop.dispose().unwrap();
    assert_eq!(wsb.get_running_id(), None);
    assert_eq!(wsb.count_calls("stop --id"), 1);
    assert!(find_agent_configs().is_empty());
    assert_unavailable(desktop.windows(), Disposed, "disposed");
}

fn kept_sandbox_is_reused_without_calling_wsb() {
    let wsb = fake_wsb();
    assert_unavailable(Desktop::connect(long_timeout_options()), NotRunning, "no sandbox desktop");
    let policy = Policy { env: vec!["COLOUR=red".into()], ..Policy::default() };
    let id = Desktop::create(DesktopOptions { policy, ..keep_running_options() })
        .unwrap()
        .sandbox_id()
        .to_owned();
    let initial_calls = wsb.calls_containing("");

    let same_project = Desktop::create(options_with_id(&id.to_uppercase())).unwrap();
    assert!(!same_project.owns_sandbox());
    same_project.windows().unwrap();
    assert_eq!(run_on_desktop(&same_project, ["cmd", "/c", "echo %COLOUR%"]), "red");
    write_file(r"other\file", "");
    let other_project =
        Desktop::create(DesktopOptions { project: Some("other".into()), ..long_timeout_options() })
            .unwrap();
    assert_eq!(
        run_on_desktop(&other_project, ["cmd", "/c", "if not defined COLOUR echo none"]),
        "none"
    );
    drop(same_project);
    drop(other_project);
    assert_eq!(wsb.calls_containing(""), initial_calls);

    for unknown_id in [FOREIGN_SANDBOX_ID, r"..\no id"] {
        assert_unavailable(Desktop::create(options_with_id(unknown_id)), NotRunning, "id");
    }
    Desktop::connect(long_timeout_options()).unwrap().stop().unwrap();
    assert_eq!(wsb.get_running_id(), None);
}

fn foreign_sandbox_is_never_stopped() {
    let wsb = fake_wsb();
    wsb.start_foreign_sandbox();
    wsb.inject_fault(Fault::NetshFails);
    assert_unavailable(Desktop::create(long_timeout_options()), StartFailed, "firewall");
    wsb.clear_fault(Fault::NetshFails);

    let desktop = Desktop::create(long_timeout_options()).unwrap();
    assert_eq!(desktop.sandbox_id(), FOREIGN_SANDBOX_ID);
    assert!(!desktop.owns_sandbox());
    assert_runs_in_guest(&desktop);
    desktop.stop().unwrap();
    for call in ["start --id", "connect --id", "stop --id"] {
        assert_eq!(wsb.count_calls(call), 0, "{call}");
    }

    // The agent has exited, and now the user closes the window.
    wsb.remove_state(StateFile::SignedIn);
    assert_runs_in_guest(&Desktop::create(long_timeout_options()).unwrap());
    assert_eq!(wsb.count_calls("connect --id"), 1);
    assert_eq!(wsb.count_calls("stop --id"), 0);
}

fn sandbox_that_wins_the_start_race_is_reused() {
    let wsb = fake_wsb();
    wsb.inject_fault(Fault::StartLosesRace);
    assert!(!Desktop::create(long_timeout_options()).unwrap().owns_sandbox());
    assert_eq!(wsb.get_running_id().unwrap(), FOREIGN_SANDBOX_ID);
    assert_eq!(wsb.count_calls("stop --id"), 0);
}

fn offline_sandbox_uses_the_file_transport() {
    let wsb = fake_wsb();
    let desktop =
        Desktop::create(options_with_setting("<Networking>Disabled</Networking>")).unwrap();
    assert_runs_in_guest(&desktop);
    assert!(desktop.screenshot().unwrap().png.starts_with(b"\x89PNG"));
    assert_eq!(wsb.count_calls("netsh"), 0);

    let [writable_share_call] = &wsb.calls_containing("--allow-write")[..] else {
        panic!("expected one writable share: {:?}", wsb.calls_containing("share"))
    };
    let transport_directory = writable_share_call
        .split(" --")
        .find_map(|option| option.strip_prefix("host-path "))
        .unwrap();
    let file_names: Vec<_> = fs::read_dir(transport_directory)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    assert!(!file_names.is_empty());
    for name in file_names {
        assert!(name.contains(".call.") || name.contains(".answer."), "{name}");
    }

    assert_runs_in_guest(&Desktop::create(blocked_network_options()).unwrap());
    desktop.dispose().unwrap();
    assert_eq!(wsb.get_running_id(), None);
}

fn unsupported_options_are_rejected_before_calling_wsb() {
    let policy = Policy { deny: vec!["secret".into()], ..Policy::default() };
    let deny_options = DesktopOptions { policy, ..long_timeout_options() };
    assert_unavailable(Desktop::create(deny_options), StartFailed, "can enforce only");
    for setting in ["net-allow = 'npm'", "pids = 9"] {
        write_file("./.belljar.toml", setting);
        assert_unavailable(
            Desktop::create(long_timeout_options()),
            StartFailed,
            "can enforce only",
        );
    }
    fs::remove_file(".belljar.toml").unwrap();
    let misspelled_options = options_with_setting("<Network>Disable</Network>");
    assert_unavailable(Desktop::create(misspelled_options), StartFailed, "<Network>");
    let local_with_port =
        DesktopOptions { runtime: Runtime::Local, port: Some(50_000), ..long_timeout_options() };
    assert_matches!(Desktop::create(local_with_port).err(), Some(Error::Invalid(_)));
    assert_eq!(fake_wsb().count_calls(""), 0);

    let policy = Policy { readonly: true, ..Policy::default() };
    Desktop::create(DesktopOptions { policy, ..long_timeout_options() }).unwrap();
}

fn sandbox_that_ignores_disabled_networking_is_stopped() {
    assert_start_fails_cleanly(
        Fault::IgnoresNetworking,
        blocked_network_options(),
        StartFailed,
        "has a network",
    );
}

fn running_sandbox_with_other_settings_is_rejected() {
    fake_wsb().start_foreign_sandbox();
    // The guest has no agent in the first iteration, and has one in the second.
    for _ in 0..2 {
        assert_unavailable(
            Desktop::create(blocked_network_options()),
            StartFailed,
            "has a network",
        );
        let result = Desktop::create(options_with_setting("<vGPU>Disable</vGPU>"));
        assert_unavailable(result, StartFailed, "not started with this configuration");
        assert_runs_in_guest(&Desktop::create(long_timeout_options()).unwrap());
    }
}

fn smart_app_control_is_disabled_only_on_request() {
    let wsb = fake_wsb();
    assert_start_fails_cleanly(
        Fault::AppControlIsEnforced,
        long_timeout_options(),
        StartFailed,
        "--guest-app-control off",
    );
    assert_contains(&wsb.calls_containing("exec --id")[0], "reg query");
    assert_eq!(wsb.count_calls("reg.exe add"), 0);
    assert_eq!(wsb.count_calls("connect --id"), 0);

    wsb.inject_fault(Fault::AppControlIsEnforced);
    let options = DesktopOptions { guest_app_control: AppControl::Off, ..long_timeout_options() };
    assert_start_fails_cleanly(
        Fault::CiToolFails,
        options.clone(),
        StartFailed,
        "turn off Smart App Control",
    );
    assert_runs_in_guest(&Desktop::create(options).unwrap());
}

fn unusable_wsb_is_diagnosed() {
    let options_with_wsb = |path: &str| DesktopOptions {
        wsb_executable_path: Some(path.into()),
        ..long_timeout_options()
    };
    assert_start_fails_cleanly(
        Fault::ListIsNotJson,
        long_timeout_options(),
        WsbMissing,
        "Keine Sandbox",
    );
    assert_unavailable(Desktop::create(options_with_wsb("absent.exe")), WsbMissing, "absent.exe");

    fs::create_dir("tools").unwrap();
    fs::rename(fake_wsb().program_path(), r"tools\wsb.exe").unwrap();
    let diagnosis = if is_wine() { "which has no wsb.exe" } else { "was not found: " };
    assert_unavailable(Desktop::create(long_timeout_options()), WsbMissing, diagnosis);
    assert_runs_in_guest(&Desktop::create(options_with_wsb(r"tools\wsb.exe")).unwrap());
}

fn failure_before_sign_in_stops_the_sandbox() {
    for (fault, options, expected_text) in [
        (Fault::StartFails, keep_running_options(), "0x80070002"),
        (Fault::NeverHasAddress, short_start_timeout_options(), "guest's address"),
        (Fault::ShareIsDenied, long_timeout_options(), "Access is denied"),
        (Fault::NetshFails, long_timeout_options(), "firewall rule: the command exited with 1"),
    ] {
        assert_start_fails_cleanly(fault, options, StartFailed, expected_text);
    }
    assert_eq!(fake_wsb().count_calls("stop --id"), 4);
}

fn window_failure_is_reported_as_not_ready() {
    assert_start_fails_cleanly(
        Fault::ConnectFails,
        long_timeout_options(),
        NotReady,
        "could not be opened",
    );
    assert_start_fails_cleanly(
        Fault::NobodySignsIn,
        short_start_timeout_options(),
        NotReady,
        "nobody has signed in",
    );

    fake_wsb().inject_fault(Fault::WindowIsMinimized);
    let result =
        Desktop::create(DesktopOptions { keep_running: true, ..short_start_timeout_options() });
    let Some(id) = fake_wsb().get_running_id() else {
        panic!("the sandbox was stopped after {:?}", result.err());
    };
    assert_unavailable(result, NotReady, &format!("minimised\n  fix: run `wsb connect --id {id}`"));
    // A later client can use the sandbox for everything except real input and screenshots.
    Desktop::create(long_timeout_options()).unwrap();
}

fn agent_failure_stops_the_sandbox() {
    for (fault, options, expected_text) in [
        (Fault::AgentCrashes, long_timeout_options(), "exited with 0xC0000135"),
        (Fault::AgentHasOtherVersion, long_timeout_options(), "has version 0.0.1"),
        (Fault::AgentHangs, short_start_timeout_options(), "no response within 6s"),
    ] {
        assert_start_fails_cleanly(fault, options, StartFailed, expected_text);
    }
}

fn unresponsive_agent_is_started_again() {
    fake_wsb().inject_fault(Fault::AgentHangsOnce);
    let options =
        DesktopOptions { start_timeout: Duration::from_secs(18), ..long_timeout_options() };
    assert_runs_in_guest(&Desktop::create(options).unwrap());
    assert_eq!(fake_wsb().count_calls("--desktop-agent"), 2);
}

fn two_processes_share_one_sandbox() {
    let wsb = fake_wsb();
    let spawn_start =
        || std::thread::spawn(|| run_belljar_expecting_success(&["desktop", "start"]));
    let printed_ids = [spawn_start(), spawn_start()].map(|thread| thread.join().unwrap());
    for printed_id in printed_ids {
        assert_eq!(Some(printed_id), wsb.get_running_id());
    }
    assert_eq!(wsb.count_calls("start --id"), 1);
    assert_eq!(wsb.count_calls("--desktop-agent"), 1);
    run_belljar_expecting_success(&["desktop", "stop"]);
    assert_eq!(wsb.get_running_id(), None);
}

fn stop_failure_is_reported() {
    let wsb = fake_wsb();
    let desktop = Desktop::create(long_timeout_options()).unwrap();
    wsb.inject_fault(Fault::StopFails);
    let Err(Error::Aggregate(errors)) = desktop.dispose() else {
        panic!("dispose should have failed");
    };
    assert_contains(&errors[0].to_string(), &format!("wsb stop --id {}", desktop.sandbox_id()));
    wsb.clear_fault(Fault::StopFails);
    Desktop::connect(long_timeout_options()).unwrap().stop().unwrap();
    assert_eq!(wsb.get_running_id(), None);
}

fn doctor_bundle_has_the_transcript_without_secrets() {
    let config = "\u{feff}<Configuration>\r\n<LogonCommand><Command>login hunter2</Command></LogonCommand></Configuration>";
    write_file("./my.wsb", config);
    let id = run_belljar_expecting_success(&["desktop", "start", "--sandbox-config", "my.wsb"]);
    run_belljar_expecting_success(&["desktop", "windows"]);
    assert_contains(&fake_wsb().read_state(StateFile::Config).unwrap(), "hunter2");
    let agent_config: serde_json::Value =
        serde_json::from_slice(&fs::read(&find_agent_configs()[0]).unwrap()).unwrap();
    let token = agent_config["token"].as_str().unwrap();
    assert_eq!(token.len(), 64);

    let stdout =
        String::from_utf8(run_belljar(&["doctor", "--bundle", "bundle.json"]).stdout).unwrap();
    for expected in
        ["Windows edition", "sandbox feature", "virtualisation", &id, "is unsigned", "guest files"]
    {
        assert_contains(&stdout, expected);
    }
    let bundle = fs::read_to_string("bundle.json").unwrap();
    for expected in ["wsb < start", "helper < census", "Windows edition"] {
        assert_contains(&bundle, expected);
    }
    assert!(!bundle.contains(token));
    assert!(!bundle.contains("hunter2"));
    assert_eq!(fake_wsb().count_calls(token), 0);
}
