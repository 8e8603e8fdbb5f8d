//! Behaviour that is specific to Windows: 32-bit exit codes, batch files and cmd's built-ins.

use std::assert_matches;
use std::ffi::OsString;
use std::fs;
use std::os::windows::ffi::OsStringExt;
use std::path::Path;

use belljar_agent::{HELPER_FLAG, Job, ProgramSpec, SpawnError};

use crate::fixture::{
    SPECIAL_ARGUMENTS, TERMINAL_SIZE, TestAgent, build_helper_program, build_program,
    collect_output,
};

crate::tests![
    exit_code_has_all_32_bits,
    leader_passes_arguments_unchanged,
    batch_file_passes_arguments_unchanged,
    built_in_arguments_are_not_interpreted,
    path_is_searched_before_the_working_directory,
];

pub fn build_non_unicode_string() -> OsString {
    OsString::from_wide(&[0x61, 0xd800])
}

fn build_program_in(directory: &Path, command: &[&str]) -> ProgramSpec {
    ProgramSpec { working_directory: directory.into(), ..build_program(command) }
}

fn exit_code_has_all_32_bits() {
    let agent = TestAgent::start();
    let program = build_helper_program(&["exit", "3221225477"]);
    for job in [Job::Piped(program.clone()), Job::Terminal(program, TERMINAL_SIZE)] {
        assert_eq!(collect_output(agent.start_job(&job)).exit_code, 0xc000_0005);
    }
}

fn leader_passes_arguments_unchanged() {
    let agent = TestAgent::start();
    // A console renders wide characters into cells, and does not reproduce them exactly.
    let arguments: Vec<_> =
        SPECIAL_ARGUMENTS.iter().copied().filter(|argument| argument.is_ascii()).collect();
    let program = build_helper_program(&[&["print-arguments"], &arguments[..]].concat());
    let job = agent.start_job(&Job::Terminal(program, TERMINAL_SIZE));
    let screen = collect_output(job).stdout_text();
    assert!(screen.contains(&format!("{arguments:?}")), "{screen:?}");
}

fn batch_file_passes_arguments_unchanged() {
    let agent = TestAgent::start();
    let directory = tempfile::tempdir().unwrap();
    // npm's shims forward their arguments in the same way.
    let script = format!("@\"%HELPER%\" {HELPER_FLAG} print-arguments %*\r\n");
    fs::write(directory.path().join("shim.cmd"), script).unwrap();
    let mut program = build_program_in(directory.path(), &[&["shim"], SPECIAL_ARGUMENTS].concat());
    program.environment.push(("HELPER".into(), std::env::current_exe().unwrap().into()));
    assert_eq!(agent.run_piped(program).stdout_text().trim(), format!("{SPECIAL_ARGUMENTS:?}"));

    let program = build_program_in(directory.path(), &["shim", "a\nb"]);
    assert_matches!(agent.expect_spawn_error(program), SpawnError::NotExecutable(_));
}

fn built_in_arguments_are_not_interpreted() {
    let agent = TestAgent::start();
    let directory = tempfile::tempdir().unwrap();
    let run_command =
        |command: &[&str]| agent.run_piped(build_program_in(directory.path(), command));
    for text in ["a & md created", "%PATH% !PATH! ^ \"q > file", "(a) | b", ""] {
        assert_eq!(run_command(&["ECHO", text]).stdout_text(), format!("{text}\r\n"));
    }
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 0);
    for name in ["a&b", "c d,e", "%OS%!OS!^"] {
        assert_eq!(run_command(&["md", name]).exit_code, 0);
        assert!(directory.path().join(name).is_dir(), "{name}");
    }
    assert_eq!(run_command(&["exit", "9"]).exit_code, 9);

    let program = build_program_in(directory.path(), &["rd", "x\" \"a&b"]);
    assert_matches!(agent.expect_spawn_error(program), SpawnError::NotExecutable(_));
}

fn path_is_searched_before_the_working_directory() {
    let agent = TestAgent::start();
    let directory = tempfile::tempdir().unwrap();
    let bin_directory = directory.path().join("bin");
    fs::create_dir(&bin_directory).unwrap();
    fs::write(bin_directory.join("tool"), "#!/bin/sh").unwrap();
    fs::write(bin_directory.join("tool.cmd"), "@exit 1").unwrap();
    fs::write(directory.path().join("tool.cmd"), "@exit 2").unwrap();
    for (name, expected_exit_code) in [("tool", 1), (r".\tool", 2), ("./TOOL.CMD", 2)] {
        let mut program = build_program_in(directory.path(), &[name]);
        program.environment.push(("Path".into(), bin_directory.clone().into()));
        assert_eq!(agent.run_piped(program).exit_code, expected_exit_code, "{name}");
    }
}
