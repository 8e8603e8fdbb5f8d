//! Behaviour that is specific to Linux, and terminal behaviour that cannot be tested under Wine.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStringExt;

use belljar_agent::{Job, ProgramSpec, TerminalSize};

use crate::fixture::{
    LivenessProbe, TERMINAL_SIZE, TestAgent, build_helper_program, build_program, collect_output,
    wait_for_output,
};

crate::tests![
    exit_code_follows_the_shell_convention,
    resize_changes_the_terminal_size,
    ctrl_c_interrupts_a_terminal_job,
    disconnect_terminates_a_daemon_in_another_session,
    application_outlives_its_launcher,
    application_outlives_its_connection,
];

/// Prints its PID, and exits before its child prints `late` and executes the script's arguments.
const LAUNCHER_SCRIPT: &str = "echo $$; (sleep 0.2; echo late && exec \"$0\" \"$@\") & exit 3";

pub fn build_non_unicode_string() -> OsString {
    OsString::from_vec(vec![b'a', 0xff])
}

fn build_shell_program(script: &str) -> ProgramSpec {
    build_program(&["sh", "-c", script])
}

/// The arguments of `script`, from `$0` on, are a command that connects to `probe`.
fn build_probed_script(script: &str, probe: &LivenessProbe) -> ProgramSpec {
    let mut program = build_shell_program(script);
    program.command.extend(build_helper_program(&["answer-probe", &probe.address()]).command);
    program
}

fn exit_code_follows_the_shell_convention() {
    let agent = TestAgent::start();
    for (script, expected) in [("kill -TERM $$", 143), ("kill -PIPE $$", 141), ("exit 255", 255)] {
        assert_eq!(agent.run_piped(build_shell_program(script)).exit_code, expected, "{script}");
    }
}

fn resize_changes_the_terminal_size() {
    let agent = TestAgent::start();
    let program = build_shell_program("stty size; read line; stty size </dev/tty");
    let mut job = agent.start_job(&Job::Terminal(program, TERMINAL_SIZE));
    wait_for_output(&mut job, "30 200");
    job.input().resize(TerminalSize { columns: 99, rows: 44 }).unwrap();
    job.input().write_all(b"\r").unwrap();
    wait_for_output(&mut job, "44 99");
}

fn ctrl_c_interrupts_a_terminal_job() {
    let agent = TestAgent::start();
    let program = build_shell_program("echo ready; exec cat");
    let mut job = agent.start_job(&Job::Terminal(program, TERMINAL_SIZE));
    wait_for_output(&mut job, "ready");
    job.input().write_all(b"\x03").unwrap();
    assert_eq!(collect_output(job).exit_code, 130);
}

fn disconnect_terminates_a_daemon_in_another_session() {
    let agent = TestAgent::start();
    let probe = LivenessProbe::new();
    let script = "trap '' HUP TERM; (setsid \"$0\" \"$@\" &); read line";
    let job = agent.start_job(&Job::Piped(build_probed_script(script, &probe)));
    let daemon = probe.wait_for_process();
    drop(job);
    daemon.assert_exits();
}

fn application_outlives_its_launcher() {
    let agent = TestAgent::start();
    let probe = LivenessProbe::new();
    let job = agent.start_job(&Job::Application(build_probed_script(LAUNCHER_SCRIPT, &probe)));
    let application = probe.wait_for_process();
    let launcher_pid = job.process_ids().program;
    job.input().terminate_job().unwrap();
    assert_eq!(collect_output(job).stdout_text(), format!("{launcher_pid}\nlate\n"));
    application.assert_exits();
}

fn application_outlives_its_connection() {
    let agent = TestAgent::start();
    let probe = LivenessProbe::new();
    drop(agent.start_job(&Job::Application(build_probed_script(LAUNCHER_SCRIPT, &probe))));
    let application = probe.wait_for_process();
    drop(agent);
    application.assert_exits();
}
