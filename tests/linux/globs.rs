//! `--deny` with globs.

use crate::support::{TestEnvironment, assert_contains, wait_until};

/// Prints the readable files of the project on one line.
const LIST_READABLE_FILES: &str = r#"
    find . -type f 2> /dev/null | LC_ALL=C sort | while read -r file; do
        if cat "$file" &> /dev/null; then echo ${file#./}; fi
    done | xargs"#;

#[test]
fn glob_denies_exactly_its_matches() {
    let environment = TestEnvironment::new();
    for path in [".envrc", "k.pem", "a/k.pem", "a/b/.envrc", "[id]/k.pem"] {
        environment.write_file(path, "");
    }
    let mut unrestricted_session = environment.start_session("");
    let all_files = unrestricted_session.run(LIST_READABLE_FILES);
    assert_eq!(all_files, ".envrc [id]/k.pem a/b/.envrc a/k.pem k.pem");

    for (glob, readable_files) in [
        ("**/.envrc", "[id]/k.pem a/k.pem k.pem"),
        ("*.pem", ".envrc a/b/.envrc"),
        ("./*.pem", ".envrc [id]/k.pem a/b/.envrc a/k.pem"),
        ("~/app/?/*", ".envrc [id]/k.pem k.pem"),
        ("[id]/*", ".envrc a/b/.envrc a/k.pem k.pem"),
        ("{k.{key,pem},b}", ".envrc"),
        ("a/**", ".envrc [id]/k.pem k.pem"),
    ] {
        let mut session = environment.start_session(&format!("--deny '{glob}'"));
        assert_eq!(session.run(LIST_READABLE_FILES), readable_files, "{glob}");
    }
    environment.run_in_box("--deny '**/.envrc'", "mv a moved").assert_failure("busy");
    let plan = environment.run_expecting_success("belljar --explain --deny '*.pem'");
    assert_contains(&plan, "/app/**/*.pem  (--deny)");
}

#[test]
fn glob_matches_non_utf8_names() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success(r"mkdir $'\xff'; echo made-up > $'\xff/\xfe.pem'");
    environment.run_in_box("--deny '*.pem'", "cat */*.pem").assert_failure("Permission denied");
    assert_eq!(environment.run_in_box("--deny '*.key'", "cat */*.pem").assert_success(), "made-up");
}

#[test]
fn match_created_on_host_during_run_is_denied() {
    let environment = TestEnvironment::new();
    let mut session = environment.start_session("--deny '**/.envrc' --deny '~/later/*.key'");
    for (script, path) in [
        ("echo made-up > .envrc", ".envrc"),
        ("mkdir -p a/b; touch a/b/other; echo made-up > a/b/.envrc", "a/b/.envrc"),
        ("mkdir -p ~/tree/c; echo made-up > ~/tree/c/.envrc; mv ~/tree a/", "a/tree/c/.envrc"),
        ("echo made-up > new; mv new .envrc", ".envrc"),
        ("mkdir ~/later; echo made-up > ~/later/a.key", "~/later/a.key"),
    ] {
        environment.run_expecting_success(script);
        wait_until(&format!("{path} is denied after `{script}`"), || {
            session.run(&format!("cat {path}")).contains("Permission denied")
        });
    }
    assert_eq!(session.run("cat a/b/other"), "");
}

#[test]
fn match_created_in_box_is_reported() {
    let environment = TestEnvironment::new();
    environment.write_file("old.pem", "");
    let output = environment.run_in_box("--deny '*.pem'", "mkdir a; : > a/other; : > a/new.pem");
    assert_eq!(output.stderr.lines().count(), 1, "{output:?}");
    assert_contains(&output.stderr, "a/new.pem is protected");
}

#[test]
fn match_count_is_limited_by_maximum_instead_of_descriptors() {
    let environment = TestEnvironment::new();
    for index in 1..=500 {
        environment.write_file(format!("{index}/a.pem"), "made-up\n");
        environment.write_file(format!("{index}/b"), "made-up\n");
    }
    let readable_count = environment.run_expecting_success(
        "ulimit -n 128
        belljar --deny '*.pem' sh -c 'sleep 0.2; cat */* 2> /dev/null | wc -l'",
    );
    assert_eq!(readable_count, "500");

    environment.run_expecting_success("seq -f %g.pem 10000 | xargs touch");
    environment.run_shell("belljar --deny '*.pem' true").assert_rejected("more than 10000");
}
