//! Starting applications and commands, and the errors when that fails.

use std::assert_matches;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use belljar::desktop::{Error, LaunchOptions, RunOptions, Target};

use super::fixture::{
    SHORT_TIMEOUT, assert_error_contains, create_desktop, expect_status_text,
    find_pids_by_argument, get_button, python_launch_options, run_in_test_environment,
    run_on_desktop, shell_launch_options,
};
use super::toolkit::Toolkit;
use crate::support::wait_until;

const FORM_COMMAND: &str = "/usr/bin/python3 \"$SCRATCH/home/app/gtk_form.py\" 3";

#[test]
fn program_receives_its_launch_options() {
    run_in_test_environment(|| {
        let desktop = create_desktop()?;
        // Like many launchers, this script exits while the program that it started is running.
        let launcher =
            format!("#!/bin/sh\nprintf \"%s|\" \"$@\" \"$WORD\" \"$PWD\" > seen; {FORM_COMMAND} &");
        run_on_desktop(&desktop, &format!("mkdir sub; echo '{launcher}' > start; chmod +x start"));
        let arguments = [OsStr::new("a b"), OsStr::new(""), OsStr::from_bytes(b"$(x);\xff")];
        let options = LaunchOptions::executable("./start").args(arguments);
        let app = desktop.launch(options.env("WORD", "é").cwd("sub"))?;

        let directory = std::env::current_dir().unwrap().join("sub");
        let expected =
            [b"a b||$(x);\xff|", "é|".as_bytes(), directory.as_os_str().as_bytes(), b"|"].concat();
        assert_eq!(fs::read("sub/seen").unwrap(), expected);
        expect_status_text(&app, "ready")?;

        app.window().close()?;
        assert_eq!(app.wait_for_exit()?, Some(0));
        let result = app.window().timeout(SHORT_TIMEOUT).focus();
        assert_error_contains(result, "start has exited with status 0");
        Ok(())
    });
}

#[test]
fn launch_error_names_the_cause() {
    run_in_test_environment(|| {
        let desktop = create_desktop()?;
        let error = assert_error_contains(desktop.launch("no-such-program"), "command not found");
        assert_matches!(error, Error::Launch { .. });
        assert_error_contains(desktop.launch("./probe.py"), "Permission denied");

        let options = shell_launch_options("true").cwd("absent");
        assert_error_contains(desktop.launch(options), "working directory does not exist");

        let options = shell_launch_options("printf 'no \\033[2Jlibrary' >&2; exit 3");
        assert_error_contains(desktop.launch(options), "status 3\n  | no \\u{1b}[2Jlibrary");

        let options = shell_launch_options("exec sleep 4141").window_timeout(SHORT_TIMEOUT);
        assert_error_contains(desktop.launch(options), "showed no window in 1.5s");
        assert_eq!(find_pids_by_argument(&desktop, "4141"), [0_u32; 0]);

        desktop.launch(python_launch_options("probe.py"))?;
        Ok(())
    });
}

#[test]
fn zero_window_timeout_launches_a_program_without_a_window() {
    run_in_test_environment(|| {
        let desktop = create_desktop()?;
        let options = LaunchOptions::executable("sleep").args(["4141"]);
        let app = desktop.launch(options.window_timeout(Duration::ZERO))?;
        wait_until("the process has executed `sleep`", || {
            run_on_desktop(&desktop, &format!("cat /proc/{}/comm", app.pid())) == "sleep"
        });
        assert!(app.is_running()?);
        app.close()?;
        assert!(!app.is_running()?);
        Ok(())
    });
}

#[test]
fn application_is_found_by_id_or_uri() {
    run_in_test_environment(|| {
        let desktop = create_desktop()?;
        // The desktop entry is in the overlay, so the host cannot have resolved it.
        let install_script = format!(
            "echo 'echo \"$@\" > opened; exec {FORM_COMMAND}' > open
            mkdir -p ~/.local/share/applications; cd ~/.local/share/applications
            printf '[Desktop Entry]\\nExec=sh open %%u\\nMimeType=x-scheme-handler/jar;\\n' > org.test.Form.desktop"
        );
        run_on_desktop(&desktop, &install_script);
        for (options, expected_arguments) in [
            (LaunchOptions::app_id("org.test.Form").args(["-x"]), "-x\n"),
            (LaunchOptions::uri("jar:a b;$(c)"), "jar:a b;$(c)\n"),
            (LaunchOptions::app_id("org.test.Form.desktop").with_uri("other:x"), "other:x\n"),
        ] {
            desktop.launch(options)?.close()?;
            assert_eq!(fs::read_to_string("opened").unwrap(), expected_arguments);
        }

        let result = desktop.launch(LaunchOptions::app_id("org.test.None"));
        let error = assert_error_contains(result, "no application has the id");
        assert_matches!(error, Error::Launch { .. });
        let result = desktop.launch(LaunchOptions::uri("unheard:of"));
        assert_error_contains(result, "no application opens unheard: URIs");
        Ok(())
    });
}

#[test]
fn java_program_is_accessible_without_configuration() {
    if Toolkit::Swing.should_skip() {
        return;
    }
    run_in_test_environment(|| {
        let desktop = create_desktop()?;
        run_on_desktop(
            &desktop,
            "javac Form.java
            jar cfe 'my form.jar' Form Form*.class
            echo 'java -jar my*.jar' > start",
        );
        let jar = LaunchOptions::executable("my form.jar");
        let launcher_script = LaunchOptions::executable("sh").args(["start"]);
        for options in [jar, launcher_script] {
            let app = desktop.launch(options)?;
            get_button(&app, "Count").click()?;
            expect_status_text(&app, "count 1")?;
            app.close()?;
        }
        Ok(())
    });
}

#[test]
fn attached_application_can_be_controlled() {
    run_in_test_environment(|| {
        let desktop = create_desktop()?;
        let launched = desktop.launch(Toolkit::Gtk3.form_options())?;
        for target in [
            Target::Title("form".into()),
            Target::Program("python3".into()),
            Target::Pid(launched.pid()),
        ] {
            assert_eq!(desktop.attach(target)?.pid(), launched.pid());
        }
        let probe = desktop.launch(python_launch_options("probe.py"))?;
        assert_error_contains(desktop.attach(Target::Program("python3".into())), "matches 2");

        let attached = desktop.attach(Target::Title("Form".into()))?;
        let window = attached.window();
        window.move_to((11, 22))?;
        window.resize(700, 800)?;
        assert_error_contains(window.timeout(SHORT_TIMEOUT).resize(20, 20), "the window is ");
        window.resize(700, 800)?;
        window.focus()?;
        let windows = desktop.windows()?;
        let states: Vec<_> = windows.iter().map(|info| (&*info.title, info.is_active)).collect();
        assert_eq!(states, [("Form", true), ("Probe", false)]);

        let screenshot = window.screenshot()?;
        assert_eq!(screenshot.area, window.bounds()?);
        // The width and height fields of the PNG's IHDR chunk.
        assert_eq!(screenshot.png[16..20], 700_u32.to_be_bytes());
        assert_eq!(screenshot.png[20..24], 800_u32.to_be_bytes());

        attached.close()?;
        assert_eq!(launched.wait_for_exit()?, Some(137));
        assert!(probe.is_running()?);
        Ok(())
    });
}

#[test]
fn run_returns_the_output_of_the_command() {
    run_in_test_environment(|| {
        let desktop = create_desktop()?;
        let input = vec![b'x'; 3 << 20];
        let options = RunOptions::new(["sh", "-c", "cat; echo $WORD >&2; exit 7"]);
        let output = desktop.run(options.env("WORD", "hi").input(input.clone()))?;
        assert!(output.stdout == input, "standard output differs from the input");
        assert_eq!(output.stderr, b"hi\n");
        assert_eq!(output.status, 7);
        assert!(!output.timed_out);

        assert_error_contains(desktop.run(["no-such-program"]), "command not found");
        Ok(())
    });
}

#[test]
fn run_timeout_terminates_the_process_tree() {
    run_in_test_environment(|| {
        let desktop = create_desktop()?;
        let script = "(setsid sleep 4242 &)
            until grep -qzx 4242 /proc/[0-9]*/cmdline; do :; done
            echo begun; sleep 4242";
        let options = RunOptions::new(["sh", "-c", script]).timeout(Duration::from_secs(3));
        let output = desktop.run(options)?;
        assert_eq!(output.stdout, b"begun\n");
        assert_eq!(output.status, 124);
        assert!(output.timed_out);
        assert_eq!(find_pids_by_argument(&desktop, "4242"), [0_u32; 0]);
        Ok(())
    });
}
