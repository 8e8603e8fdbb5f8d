//! The arguments, environment, streams and exit of a job.

use std::assert_matches;
use std::ffi::OsString;
use std::io::Write;
use std::{fs, thread};

use belljar_agent::{Job, SpawnError, TerminalSize, Token};

use crate::fixture::{
    LivenessProbe, SPECIAL_ARGUMENTS, TERMINAL_SIZE, TestAgent, build_helper_program,
    build_program, collect_output, wait_for_output,
};

crate::tests![
    streams_are_forwarded_separately,
    arguments_are_passed_unchanged,
    job_gets_the_requested_environment,
    job_does_not_inherit_the_token,
    helper_inherits_the_environment_except_the_token,
    spawn_error_has_the_reason,
    only_a_terminal_job_has_a_terminal,
    program_exit_terminates_the_tree,
    hundred_jobs_run_concurrently,
];

fn streams_are_forwarded_separately() {
    let agent = TestAgent::start();
    let job = agent.start_helper(&["copy"]);
    let data: Vec<u8> = (0..=255).cycle().take(1_000_003).collect();
    let mut input = job.input();
    let output = thread::scope(|scope| {
        scope.spawn(|| {
            input.write_all(&data).unwrap();
            input.close_stdin().unwrap();
        });
        collect_output(job)
    });
    assert!(output.stdout == data, "stdout differs from stdin");
    assert_eq!(output.stderr, b"copied");
    assert_eq!(output.exit_code, 0);
}

fn arguments_are_passed_unchanged() {
    let agent = TestAgent::start();
    let mut arguments: Vec<OsString> = SPECIAL_ARGUMENTS.iter().map(Into::into).collect();
    arguments.push(crate::platform::build_non_unicode_string());
    let mut program = build_helper_program(&["print-arguments"]);
    program.command.extend(arguments.clone());
    assert_eq!(agent.run_piped(program).stdout_text().trim(), format!("{arguments:?}"));
}

fn job_gets_the_requested_environment() {
    let agent = TestAgent::start();
    let directory = tempfile::tempdir().unwrap();
    let mut program = build_helper_program(&["print-environment", "LARGE"]);
    program.working_directory = directory.path().into();
    // The three values together exceed one encrypted record.
    let large_value = "v".repeat(30_000);
    for name in ["LARGE", "B", "C"] {
        program.environment.push((name.into(), large_value.clone().into()));
    }
    let stdout = agent.run_piped(program).stdout_text();
    assert!(stdout.contains(&large_value));
    assert!(stdout.contains(directory.path().file_name().unwrap().to_str().unwrap()));
}

fn job_does_not_inherit_the_token() {
    let agent = TestAgent::start();
    let print_variable =
        |name| collect_output(agent.start_helper(&["print-environment", name])).stdout_text();
    assert!(print_variable("PATH").starts_with("Some"));
    assert!(print_variable(Token::ENVIRONMENT_VARIABLE).starts_with("None"));
}

fn helper_inherits_the_environment_except_the_token() {
    let agent = TestAgent::start();
    let print_variable = |name: &str| {
        let job = Job::Helper(vec!["print-environment".into(), name.into()]);
        collect_output(agent.start_job(&job)).stdout_text()
    };
    assert!(print_variable("PATH").starts_with("Some"));
    assert!(print_variable(Token::ENVIRONMENT_VARIABLE).starts_with("None"));
}

fn spawn_error_has_the_reason() {
    let agent = TestAgent::start();
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("notes.txt"), "text").unwrap();
    let spawn_in_directory = |command: &[&str]| {
        let mut program = build_program(command);
        program.working_directory = directory.path().into();
        agent.expect_spawn_error(program)
    };
    assert_eq!(spawn_in_directory(&["no-such-program"]), SpawnError::NotFound);
    assert_eq!(spawn_in_directory(&[]), SpawnError::NotFound);
    assert_matches!(spawn_in_directory(&["./notes.txt"]), SpawnError::NotExecutable(_));

    let mut program = build_helper_program(&["exit", "0"]);
    program.working_directory = directory.path().join("missing").into();
    assert!(agent.expect_spawn_error(program).to_string().contains("working directory"));

    let program = build_helper_program(&["exit", "0\0"]);
    assert!(agent.expect_spawn_error(program).to_string().contains("nul"));
    agent.assert_runs_jobs();
}

fn only_a_terminal_job_has_a_terminal() {
    let agent = TestAgent::start();
    let mut job = agent.start_job(&Job::Terminal(build_helper_program(&["greet"]), TERMINAL_SIZE));
    wait_for_output(&mut job, "terminal=true");
    job.input().resize(TerminalSize { columns: 100, rows: 40 }).unwrap();
    job.input().write_all("zoé\r".as_bytes()).unwrap();
    wait_for_output(&mut job, "hello-zoé");
    assert_eq!(collect_output(job).exit_code, 3);
    wait_for_output(&mut agent.start_helper(&["greet"]), "terminal=false");
}

fn program_exit_terminates_the_tree() {
    let agent = TestAgent::start();
    let probe = LivenessProbe::new();
    let job = agent.start_helper(&["spawn-orphan", &probe.address(), "exit-on-eof"]);
    let orphan = probe.wait_for_process();
    job.input().close_stdin().unwrap();
    assert_eq!(collect_output(job).exit_code, 0);
    orphan.assert_exits();
}

fn hundred_jobs_run_concurrently() {
    let agent = TestAgent::start();
    let mut jobs: Vec<_> = thread::scope(|scope| {
        let threads: Vec<_> =
            (0..100).map(|_| scope.spawn(|| agent.start_helper(&["copy"]))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    // Each job responds while all the others are still running.
    for (index, job) in jobs.iter_mut().enumerate() {
        writeln!(job.input(), "job {index}").unwrap();
        wait_for_output(job, &format!("job {index}\n"));
    }
    for job in jobs {
        job.input().close_stdin().unwrap();
        assert_eq!(collect_output(job).exit_code, 0);
    }
}
