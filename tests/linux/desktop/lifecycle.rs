//! Starting, sharing and stopping desktops, and recovering from failed processes.

use std::assert_matches;
use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use belljar::desktop::{
    Desktop, DesktopOptions, DriverEvent, Error, LaunchOptions, Result, Role, Runtime, Target,
    UnavailableReason,
};
use belljar::{Network, Policy};

use super::fixture::{
    SHORT_TIMEOUT, assert_error_contains, create_desktop, create_desktop_environment,
    expect_status_text, find_pids_by_argument, get_button, long_timeout_options, options_for_id,
    python_launch_options, run_in_test_environment, run_in_test_environment_under, run_on_desktop,
    shell_launch_options,
};
use super::toolkit::Toolkit;
use crate::support::{assert_contains, should_skip_without_programs, wait_until};

#[track_caller]
fn assert_unavailable<T>(result: Result<T>, expected: UnavailableReason) {
    assert_matches!(
        result.err(),
        Some(Error::SandboxUnavailable { reason, .. }) if reason == expected
    );
}

fn is_disposed(desktop: &Desktop) -> bool {
    // These options are invalid, so the call never reaches the guest agent.
    let result = desktop.launch(LaunchOptions::executable("true").with_uri("test:"));
    matches!(result, Err(Error::SandboxUnavailable { reason: UnavailableReason::Disposed, .. }))
}

/// Sends a signal to the driver process, which is younger than its job leader.
fn signal_driver_process(desktop: &Desktop, signal_name: &str) {
    let pid = find_pids_by_argument(desktop, "--desktop-helper").into_iter().max().unwrap();
    run_on_desktop(desktop, &format!("kill -{signal_name} {pid}"));
}

#[test]
fn dispose_terminates_only_what_the_client_started() {
    run_in_test_environment(|| {
        let owner = create_desktop()?;
        let id = owner.sandbox_id().to_owned();
        let owner_app = owner.launch(Toolkit::Gtk3.form_options())?;
        let second_client = Desktop::create(options_for_id(&id))?;
        assert!(owner.owns_sandbox());
        assert!(!second_client.owns_sandbox());
        assert_eq!(second_client.backend_name(), "atspi@sandbox");

        let attached = second_client.attach(Target::Title("Form".into()))?;
        second_client.launch(python_launch_options("probe.py"))?;
        second_client.dispose()?;
        second_client.dispose()?;
        assert_unavailable(attached.windows(), UnavailableReason::Disposed);
        assert_unavailable(second_client.run(["true"]), UnavailableReason::Disposed);
        assert_eq!(find_pids_by_argument(&owner, "probe.py"), [0_u32; 0]);
        expect_status_text(&owner_app, "ready")?;

        drop(owner);
        assert_unavailable(Desktop::create(options_for_id(&id)), UnavailableReason::NotRunning);
        assert_unavailable(Desktop::create(options_for_id("../x")), UnavailableReason::NotRunning);
        let registry = std::env::home_dir().unwrap().join(".local/state/belljar/desktops");
        assert_eq!(fs::read_dir(registry).unwrap().count(), 0);
        Ok(())
    });
}

#[test]
fn persistent_desktop_is_joined_only_with_compatible_options() {
    run_in_test_environment(|| {
        let no_network = Policy { network: Network::Blocked, ..Policy::default() };
        let owner = Desktop::create(DesktopOptions {
            keep_running: true,
            policy: no_network.clone(),
            ..long_timeout_options()
        })?;
        let id = owner.sandbox_id().to_owned();
        owner.launch(Toolkit::Gtk3.form_options())?.leave_running();
        drop(owner);

        // The assertions follow `stop`, so that a failure leaves no desktop running.
        let readonly = Policy { readonly: true, ..Policy::default() };
        let with_other_policy =
            Desktop::create(DesktopOptions { policy: readonly, ..options_for_id(&id) });
        let with_touch = Desktop::create(DesktopOptions { touch: true, ..options_for_id(&id) });
        let with_local_runtime =
            Desktop::create(DesktopOptions { runtime: Runtime::Local, ..options_for_id(&id) });
        let joined = Desktop::create(DesktopOptions { policy: no_network, ..options_for_id(&id) })?;
        let windows = joined.windows()?;
        let observer = Desktop::create(options_for_id(&id))?;
        joined.stop()?;

        assert_eq!(windows[0].title, "Form");
        assert_error_contains(with_other_policy, "a different policy");
        assert_error_contains(with_touch, "no touchscreen");
        assert_error_contains(with_local_runtime, "no local desktop");
        assert_unavailable(observer.windows(), UnavailableReason::NotRunning);
        Ok(())
    });
}

#[test]
fn dispose_continues_after_each_failure() {
    run_in_test_environment(|| {
        let desktop = create_desktop()?;
        let id = desktop.sandbox_id().to_owned();
        let sleep = LaunchOptions::executable("sleep").args(["600"]).window_timeout(Duration::ZERO);
        let apps = [desktop.launch(sleep.clone())?, desktop.launch(sleep)?];

        // A suspended guest agent cannot terminate the applications.
        let agent_pid = find_pids_by_argument(&desktop, "--desktop-agent")[0];
        let script = format!(
            "until test -e suspend; do sleep 0.05; done
            kill -STOP {agent_pid}; touch suspended
            timeout 60 sh -c 'until test -e resume; do sleep 0.1; done'
            kill -CONT {agent_pid}"
        );
        let options = shell_launch_options(&script).window_timeout(Duration::ZERO);
        desktop.launch(options)?.leave_running();
        fs::write("suspend", "").unwrap();
        wait_until("the guest agent is suspended", || Path::new("suspended").exists());

        let result = std::thread::scope(|scope| {
            scope.spawn(|| {
                wait_until("only the desktop remains to be stopped", || is_disposed(&desktop));
                fs::write("resume", "").unwrap();
            });
            desktop.dispose()
        });
        let Err(Error::Aggregate(errors)) = result else { panic!("unexpected result: {result:?}") };
        assert_eq!(errors.len(), 2);
        for (app, error) in apps.iter().zip(errors) {
            assert_contains(
                &error.to_string(),
                &format!("process {} did not terminate", app.pid()),
            );
        }
        assert_unavailable(Desktop::create(options_for_id(&id)), UnavailableReason::NotRunning);
        desktop.dispose()
    });
}

#[test]
fn killed_driver_process_is_restarted_at_most_three_times() {
    run_in_test_environment(|| {
        let stop_count = Arc::new(AtomicUsize::new(0));
        let handler_stop_count = Arc::clone(&stop_count);
        let count_stops = move |event: &DriverEvent| {
            if matches!(event, DriverEvent::Stopped(_)) {
                handler_stop_count.fetch_add(1, Ordering::Relaxed);
            }
        };
        let desktop = Desktop::create(DesktopOptions {
            on_traffic: Some(Arc::new(count_stops)),
            ..long_timeout_options()
        })?;
        let app = desktop.launch(Toolkit::Gtk3.form_options())?;
        for kill_count in 1..=4 {
            get_button(&app, "Count").click()?;
            expect_status_text(&app, &format!("count {kill_count}"))?;
            signal_driver_process(&desktop, "KILL");
            wait_until("the exit is reported without a request", || {
                stop_count.load(Ordering::Relaxed) == kill_count
            });
        }
        let error = assert_error_contains(app.windows(), "after 3 restarts in five minutes");
        assert_matches!(error, Error::Backend { .. });
        desktop.dispose()
    });
}

#[test]
fn suspended_process_blocks_no_call_beyond_its_timeout() {
    run_in_test_environment(|| {
        let desktop = create_desktop()?;
        let form = desktop.launch(Toolkit::Gtk3.form_options())?;
        let probe = desktop.launch(python_launch_options("probe.py"))?;

        run_on_desktop(&desktop, &format!("kill -STOP {}", form.pid()));
        let result = get_button(&form, "Count").timeout(SHORT_TIMEOUT).click();
        assert_error_contains(result, "does not respond");
        let result = desktop.get_by_role(Role::Button).timeout(SHORT_TIMEOUT * 2).count();
        assert_error_contains(result, "window \"Form\" does not respond");
        desktop.get_by_text("Source").click()?;
        probe.window_titled("pressed").wait_for()?;
        run_on_desktop(&desktop, &format!("kill -CONT {}", form.pid()));

        signal_driver_process(&desktop, "STOP");
        assert_error_contains(
            form.timeout(SHORT_TIMEOUT).windows(),
            "the desktop does not respond",
        );
        get_button(&form, "Count").click()?;
        expect_status_text(&form, "count 1")
    });
}

#[test]
fn several_desktops_run_concurrently_in_one_box() {
    run_in_test_environment(|| {
        let use_desktop = |index: u32| {
            let desktop = create_desktop()?;
            let app = desktop.launch(Toolkit::Gtk3.form_options())?;
            let text = format!("desktop {index}");
            desktop.get_by_label("Name").type_text(&text)?;
            assert_eq!(app.get_by_label("Name").value()?, text);
            desktop.dispose()
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> =
                (0..6).map(|index| scope.spawn(move || use_desktop(index))).collect();
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })
    });
}

#[test]
fn desktop_stops_when_its_client_is_killed() {
    const CLIENT_VARIABLE: &str = "BELLJAR_TEST_DESKTOP_CLIENT";
    if std::env::var_os(CLIENT_VARIABLE).is_some() {
        let desktop = create_desktop().unwrap();
        desktop.launch(Toolkit::Gtk3.form_options()).unwrap();
        fs::write("ready", "").unwrap();
        loop {
            std::thread::park();
        }
    }
    let Some(environment) = create_desktop_environment() else { return };
    let mut client = environment
        .command(std::env::current_exe().unwrap().to_str().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .env(CLIENT_VARIABLE, "1")
        .env("BELLJAR_PROGRAM", environment.root.join("bin/belljar"))
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the desktop is ready", || environment.project.join("ready").exists());
    assert!(environment.find_process("Xvfb").is_some());

    client.kill().unwrap();
    client.wait().unwrap();
    wait_until("the desktop's processes have exited", || {
        environment.list_processes().iter().all(|(_, name)| name == "belljar-keeper")
    });
}

#[test]
fn local_runtime_uses_the_existing_x_session() {
    if should_skip_without_programs(&["xvfb-run", "dbus-run-session", "openbox"]) {
        return;
    }
    // A session bus accepts only a user who has an account, which root has.
    let ensure_account = "id -un >/dev/null 2>&1 || exec unshare -Ur \"$@\"; exec \"$@\"";
    let run_window_manager = "export XDG_RUNTIME_DIR=$SCRATCH
        openbox --startup \"touch $SCRATCH/managed\" &
        until test -e $SCRATCH/managed; do sleep 0.05; done
        \"$@\"; status=$?; kill $!; exit $status";
    let wrapper = [
        ["sh", "-c", ensure_account, "-"].as_slice(),
        &["xvfb-run", "-a", "-s", "-screen 0 1280x1024x24"],
        &["dbus-run-session", "--"],
        &["sh", "-c", run_window_manager, "-"],
    ]
    .concat();
    run_in_test_environment_under(&wrapper, || {
        let local_options = || DesktopOptions { runtime: Runtime::Local, ..long_timeout_options() };
        let policy = Policy { readonly: true, ..Policy::default() };
        let result = Desktop::create(DesktopOptions { policy, ..local_options() });
        assert_error_contains(result, "the local runtime does not support");

        let desktop = Desktop::create(local_options())?;
        assert_eq!(desktop.backend_name(), "atspi@local");
        let app = desktop.launch(Toolkit::Gtk3.form_options())?;
        app.window().move_to((150, 90))?;
        app.get_by_label("Name").type_text("Ünï 日本")?;
        assert_eq!(app.get_by_label("Name").value()?, "Ünï 日本");
        app.get_by_text("File").click()?;
        app.get_by_text("Ping").click()?;
        expect_status_text(&app, "pinged")?;
        run_on_desktop(&desktop, "touch ~/real");
        assert!(std::env::home_dir().unwrap().join("real").exists());

        desktop.dispose()?;
        assert!(!Path::new(&format!("/proc/{}", app.pid())).exists());
        Ok(())
    });
}
