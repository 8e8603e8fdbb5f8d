//! Runs on a real terminal: tmux, and xterm for new windows.

use crate::support::{
    CommandOutput, TestEnvironment, Tmux, assert_contains, send_signal,
    should_skip_without_programs, wait_until,
};

#[track_caller]
fn should_skip_without_terminal_tools() -> bool {
    should_skip_without_programs(&["tmux", "vim", "python3", "less"])
}

#[track_caller]
fn wait_for_sleep_to_start(environment: &TestEnvironment) {
    wait_until("sleep has started", || environment.find_process("sleep").is_some());
}

#[test]
fn vim_survives_resizing_and_job_control() {
    if should_skip_without_terminal_tools() {
        return;
    }
    let environment = TestEnvironment::new();
    environment.write_file("../.vimrc", "");
    let original_home = environment.list_home_directory();
    let tmux = Tmux::start(&environment);
    let is_alternate_screen = || tmux.run_command(&["display", "-p", "#{alternate_on}"]) == "1";

    tmux.send_line("belljar vim notes");
    tmux.wait_for_text("[New]");
    assert!(is_alternate_screen());
    tmux.run_command(&["resize-window", "-x", "101", "-y", "31"]);
    wait_until("vim has the new size", || {
        tmux.send_line(":echo &columns . 'x' . &lines");
        tmux.capture_screen().contains("101x31")
    });

    tmux.send_key("C-z");
    tmux.wait_for_text("Stopped");
    assert!(!is_alternate_screen());
    tmux.run_command(&["resize-window", "-x", "120", "-y", "35"]);
    tmux.send_line("until stty size | grep ' 120'; do sleep 0.02; done; fg");
    wait_until("vim has resumed", is_alternate_screen);

    // Ctrl-R and `=` insert the value of an expression.
    tmux.send_line("ihéllo \x12=&columns");
    tmux.send_key("Escape");
    tmux.send_line(":wq");
    tmux.wait_for_text("run 1: 1 added; other writes stayed in the box");
    assert_eq!(environment.run_expecting_success("cat notes"), "héllo 120");
    assert_eq!(environment.list_home_directory(), original_home);
}

#[test]
fn ctrl_c_reaches_only_the_command() {
    if should_skip_without_terminal_tools() {
        return;
    }
    let environment = TestEnvironment::new();
    let tmux = Tmux::start(&environment);
    tmux.send_line("belljar python3 -q; echo status $?");
    tmux.wait_for_text(">>>");
    tmux.send_line("import time; print(6 * 6); time.sleep(600)");
    tmux.wait_for_text("36");

    tmux.send_key("C-c");
    tmux.wait_for_text("KeyboardInterrupt");
    tmux.send_line("print(6 * 7, file=open('/dev/tty', 'w'), flush=True); exit(3)");
    tmux.wait_for_text("status 3");
    assert_contains(&tmux.capture_screen(), "42");
}

#[test]
fn ctrl_c_terminates_the_calling_script() {
    if should_skip_without_terminal_tools() {
        return;
    }
    let environment = TestEnvironment::new();
    let tmux = Tmux::start(&environment);
    for (index, redirection) in ["", "| cat", "</dev/null &>/dev/null"].iter().enumerate() {
        tmux.send_line(&format!(
            "clear; bash -c 'belljar sleep 600 {redirection}; touch continued'"
        ));
        wait_for_sleep_to_start(&environment);
        tmux.send_key("C-c");
        tmux.wait_for_text("host>");

        tmux.send_line(&format!("echo case {index} $?"));
        tmux.wait_for_text(&format!("case {index} 130"));
        assert!(!environment.project.join("continued").exists());
    }
}

#[test]
fn command_gets_private_terminal_with_inherited_modes() {
    if should_skip_without_terminal_tools() {
        return;
    }
    let environment = TestEnvironment::new();
    environment.write_script("describe-terminal", "stty -g; stty size; test -t 2");
    let tmux = Tmux::start(&environment);
    tmux.send_line(
        "stty erase ^H; ./describe-terminal > host; \
        belljar sh -c './describe-terminal > box; ls /dev/pts > terminals'; echo done $?",
    );
    tmux.wait_for_text("done 0");
    assert_eq!(
        environment.run_expecting_success("cat box"),
        environment.run_expecting_success("cat host")
    );
    assert_eq!(environment.run_expecting_success("xargs < terminals"), "0 ptmx");
}

#[test]
fn terminal_modes_are_restored_after_any_process_is_killed() {
    if should_skip_without_terminal_tools() {
        return;
    }
    let environment = TestEnvironment::new();
    let tmux = Tmux::start(&environment);
    // Unlike bash, sh does not restore the terminal modes itself.
    let script = "stty -g > ~/original-modes
        belljar sh -c 'stty raw -echo; exec sleep 600' <&3 &
        echo $! > ~/supervisor-pid
        wait
        exec sleep 601";
    environment.write_file(environment.root.join("script"), script);
    let read_modes = || {
        let terminal_path = tmux.run_command(&["display", "-p", "#{pane_tty}"]);
        environment.run_expecting_success(&format!("stty -g < {terminal_path}"))
    };

    for process_name in ["sleep", "belljar-init", "supervisor"] {
        tmux.send_line("clear; sh $SCRATCH/script 3<&0");
        wait_for_sleep_to_start(&environment);
        let original_modes = environment.run_expecting_success("cat ~/original-modes");
        assert_ne!(read_modes(), original_modes);

        let pid = if process_name == "supervisor" {
            environment.run_expecting_success("cat ~/supervisor-pid").parse().unwrap()
        } else {
            environment.find_process(process_name).unwrap()
        };
        send_signal(pid, "KILL");
        wait_until("the terminal modes are restored", || {
            read_modes() == original_modes && environment.find_process("sleep").is_none()
        });
        tmux.send_key("C-c");
        tmux.wait_for_text("host>");
    }
}

#[test]
fn only_terminal_streams_become_terminals_in_box() {
    if should_skip_without_terminal_tools() {
        return;
    }
    let environment = TestEnvironment::new();
    environment.write_file(
        "list-ttys",
        r#"for fd in 0 1 2; do test -t $fd && terminals=$terminals$fd; done
        echo "$1=$terminals.""#,
    );
    let tmux = Tmux::start(&environment);
    tmux.send_line(
        "echo | belljar sh list-ttys a; belljar sh list-ttys b | cat; \
        belljar sh list-ttys c 2>/dev/null",
    );
    tmux.wait_for_text("a=12.\nb=02.\nc=01.");
}

#[test]
fn pager_after_run_keeps_the_keyboard() {
    if should_skip_without_terminal_tools() {
        return;
    }
    let environment = TestEnvironment::new();
    let tmux = Tmux::start(&environment);
    tmux.send_line("clear; belljar sh -c 'seq 500; sleep 600' | less");
    tmux.wait_for_text("39\n:");
    tmux.send_key("f");
    tmux.wait_for_text("78\n:");

    tmux.send_key("C-z");
    tmux.wait_for_text("Stopped");
    tmux.send_line("kill %1; fg");
    wait_until("sleep has exited", || environment.find_process("sleep").is_none());
    tmux.wait_for_prompt("host> ");
}

#[test]
fn command_with_piped_stdin_reads_from_dev_tty() {
    if should_skip_without_terminal_tools() {
        return;
    }
    let environment = TestEnvironment::new();
    let tmux = Tmux::start(&environment);
    tmux.send_line(
        "clear; echo piped | belljar sh -c 'cat; tty <&1; read line < /dev/tty; echo got $line'",
    );
    tmux.wait_for_text("piped\n/dev/console");
    tmux.send_line("typed");
    tmux.wait_for_text("got typed");
}

#[test]
fn background_run_releases_the_terminal() {
    if should_skip_without_terminal_tools() {
        return;
    }
    let environment = TestEnvironment::new();
    environment.write_script(
        "job",
        "echo started
        until test -e go; do sleep 0.02; done
        echo continued
        read line
        echo got $line",
    );
    let tmux = Tmux::start(&environment);
    tmux.send_line("belljar ./job");
    tmux.wait_for_text("started");
    tmux.send_key("C-z");
    tmux.wait_for_text("Stopped");
    tmux.send_line("bg; touch go");
    tmux.wait_for_text("continued");

    // The arithmetic distinguishes the shell's output from the echo of the typed line.
    tmux.send_line("echo $((2 + 2))th; fg");
    tmux.wait_for_text("4th");
    tmux.send_line("typed");
    tmux.wait_for_text("got typed");
}

#[test]
fn closing_terminal_sends_sighup_to_command() {
    if should_skip_without_terminal_tools() {
        return;
    }
    let environment = TestEnvironment::new();
    let tmux = Tmux::start(&environment);
    tmux.send_line(r#"belljar sh -c 'trap "touch got-sighup; exit" HUP; sleep 600 & wait'"#);
    wait_for_sleep_to_start(&environment);

    drop(tmux);
    wait_until("the run has exited", || environment.find_process("belljar-init").is_none());
    assert!(environment.project.join("got-sighup").exists());
}

#[test]
fn no_pty_connects_terminal_through_pipes() {
    if should_skip_without_terminal_tools() {
        return;
    }
    let environment = TestEnvironment::new();
    let tmux = Tmux::start(&environment);
    tmux.send_line(
        "GH_TOKEN=x NPM_TOKEN=y belljar /no-pty \
        sh -c 'test -p /dev/stdin -a -p /dev/stdout && tr a-z A-Z'; echo done $?",
    );
    tmux.wait_for_text("withheld GH_TOKEN NPM_TOKEN");
    tmux.send_line("typed");
    tmux.send_key("C-d");
    tmux.wait_for_text("TYPED\ndone 0");
}

#[test]
fn cursor_position_query_gets_response() {
    if should_skip_without_terminal_tools() {
        return;
    }
    let environment = TestEnvironment::new();
    let tmux = Tmux::start(&environment);
    tmux.send_line(
        r#"clear; belljar bash -c 'read -sd R -p $(printf "\e[6n") at; echo "at ${at#*[}."'"#,
    );
    tmux.wait_for_text("at 1;1.");
}

#[test]
fn all_output_is_written_before_run_exits() {
    if should_skip_without_terminal_tools() {
        return;
    }
    let environment = TestEnvironment::new();
    let tmux = Tmux::start(&environment);
    tmux.send_line("belljar seq 200000; echo done $?");
    tmux.wait_for_text("199999\n200000\ndone 0");
}

#[test]
fn window_flags_run_command_in_terminal_emulator() {
    if should_skip_without_programs(&["xvfb-run", "xterm"]) {
        return;
    }
    let environment = TestEnvironment::new();
    let script = "export BELLJAR_TERMINAL='xterm -geometry 93x17'
        for flag in --tty /show; do
            belljar $flag sh -c 'stty size >> sizes; touch ~/boxed; exit 9' || echo $?
        done
        cat sizes
        test ! -e ~/boxed";
    let mut command = environment.command("xvfb-run");
    let output = CommandOutput::capture(command.args(["-a", "sh", "-ec", script]));
    assert_eq!(output.assert_success(), "9\n9\n17 93\n17 93");

    let without_display = "BELLJAR_TERMINAL=xterm belljar --tty touch ran";
    environment.run_shell(without_display).assert_rejected("DISPLAY");
    let with_emulator_in_project = "cp /bin/true planted
        PATH=$PWD:$PATH BELLJAR_TERMINAL=planted belljar --tty touch ran";
    environment.run_shell(with_emulator_in_project).assert_rejected("outside the project");
    assert!(!environment.project.join("ran").exists());
}
