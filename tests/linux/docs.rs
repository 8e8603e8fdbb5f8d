//! The examples in the README and in the pages about commands, typed into a real terminal.

use crate::support::{
    DocPage, TestEnvironment, Tmux, assert_contains, is_test_subprocess,
    should_skip_without_programs,
};

const AGENTS_PAGE: DocPage = DocPage(include_str!("../../docs/agents.md"));

/// Creates, in the current directory, the files and programs that the examples assume.
const CREATE_PROJECT: &str = r#"
    git init -q
    git init -q --bare origin
    git remote add origin ./origin
    git commit -q --allow-empty -m first
    git config push.default current
    echo made-up > .env

    echo '{"name": "app", "scripts": {"test": "echo test >> tested"}}' > package.json
    echo '{"name": "app", "lockfileVersion": 3, "packages": {"": {"name": "app"}}}' \
        > package-lock.json
    printf '%s\n' offline=true audit=false update-notifier=false > ~/.npmrc

    write_script() { printf '#!/bin/sh\n%s\n' "$2" > $1; chmod +x $1; }
    write_script analyse.sh 'touch report'
    write_script $SCRATCH/bin/claude \
        'mkdir -p ~/.claude; echo "$@" | tee -a work ~/.claude/settings.json'"#;

/// Indented lines that are not run: CI itself builds and runs the scripts, and the rest are syntax
/// or output.
const SKIPPED_PREFIXES: [&str; 4] = ["scripts/", "cargo install ", "belljar [run]", "belljar: "];

/// Saves the config of `page`, and types its commands, each of which must succeed.
///
/// Returns `None` if the test is skipped.
fn run_doc_examples(page: DocPage, setup_script: &str) -> Option<TestEnvironment> {
    if should_skip_without_programs(&["tmux", "npm", "git", "ssh-agent"]) {
        return None;
    }
    let environment = TestEnvironment::new();
    environment.run_expecting_success(CREATE_PROJECT);
    environment.run_expecting_success(setup_script);
    let config: String = page.code_blocks("toml").collect();
    environment.write_file("../.config/belljar/config.toml", config);

    let tmux = Tmux::start(&environment);
    tmux.send_line("PS1='[$?]> ' exec ssh-agent bash --norc");
    tmux.wait_for_prompt("[0]> ");
    for line in page.commands() {
        if !SKIPPED_PREFIXES.iter().any(|prefix| line.starts_with(prefix)) {
            run_example(&tmux, &line.replace("cargo run --release --", "belljar"));
        }
    }
    drop(tmux);
    Some(environment)
}

/// Types `command_line`, answers its confirmation prompt if it has one, and asserts success.
fn run_example(tmux: &Tmux<'_>, command_line: &str) {
    tmux.send_line("PS1='ready> '; clear");
    tmux.wait_for_prompt("ready> ");
    tmux.send_line(&format!("PS1='[$?]> '; {command_line}"));

    let has_exited = |screen: &str| screen.trim_end().ends_with("]>");
    let needs_confirmation = |screen: &str| screen.trim_end().ends_with("[y/N]");
    tmux.wait_for_screen(command_line, |screen| has_exited(screen) || needs_confirmation(screen));
    if !has_exited(&tmux.capture_screen()) {
        tmux.send_line("y");
        tmux.wait_for_screen(command_line, has_exited);
    }
    let screen = tmux.capture_screen();
    assert!(screen.trim_end().ends_with("[0]>"), "`{command_line}` failed:\n{screen}");
}

#[test]
fn readme_examples_run() {
    if should_skip_without_programs(&["Xvfb", "dbus-daemon"]) {
        return;
    }
    let application = include_str!("desktop/programs/my_app.py");
    let setup_script = format!("cat > my-app <<'END'\n{application}END\nchmod +x my-app");
    let page = DocPage(include_str!("../../README.md"));
    let Some(environment) = run_doc_examples(page, &setup_script) else { return };

    environment.run_expecting_success(
        "test -e saved
        test ! -e work
        test ! -e ~/.claude
        test ! -e ~/note",
    );
    assert_eq!(environment.run_expecting_success("belljar cat ~/note"), "hello");
}

#[test]
fn command_examples_run() {
    let create_deleted_project = "mkdir -p ~/old/app
        echo kept > ~/old/app/file
        belljar -C ~/old/app snap create before-upgrade
        rm -r ~/old";
    let page = DocPage(include_str!("../../docs/commands.md"));
    let Some(environment) = run_doc_examples(page, create_deleted_project) else { return };

    environment.run_expecting_success(
        "test -e tested
        test -e ~/stamp
        test ! -e report
        git -C origin rev-parse main",
    );
    assert_eq!(environment.run_expecting_success("cat ~/recovered/file"), "kept");
}

#[test]
fn agent_examples_run() {
    let Some(environment) = run_doc_examples(AGENTS_PAGE, "") else { return };
    assert_contains(&environment.run_expecting_success("cat work"), "make the tests pass");
    assert!(environment.home.join(".claude/settings.json").exists());
    assert_contains(&environment.run_expecting_success("belljar --explain claude"), "pypi.org");
}

#[test]
fn rust_example_runs() -> Result<(), belljar::Error> {
    if !is_test_subprocess() {
        AGENTS_PAGE.assert_rust_examples_in(include_str!("docs.rs"));
        if !should_skip_without_programs(&["npm", "git"]) {
            let environment = TestEnvironment::new();
            environment.run_expecting_success(&format!("mkdir app; cd app; {CREATE_PROJECT}"));
            environment.run_in_subprocess(&[]);
        }
        return Ok(());
    }

    use belljar::{Command, Network, Policy};

    let policy = Policy { network: Network::Only(vec!["npm".into()]), ..Policy::default() };
    let output = Command::new("npm").arg("ci").project("app").policy(policy).output()?;
    println!("status {}, refused {:?}", output.outcome.status, output.outcome.refused);

    assert_contains(&String::from_utf8_lossy(&output.stdout), "up to date");
    Ok(())
}

#[test]
fn config_examples_run() {
    let page = DocPage(include_str!("../../docs/config.md"));
    let Some(environment) = run_doc_examples(page, "mkdir -p ~/code/shop") else { return };
    let plan = environment.run_expecting_success("belljar -C ~/code/shop --explain npm");
    for expected in [".env.production", "localhost:5432", "10m"] {
        assert_contains(&plan, expected);
    }
}

#[test]
fn network_examples_run() {
    let page = DocPage(include_str!("../../docs/network.md"));
    let Some(environment) = run_doc_examples(page, "") else { return };
    assert!(environment.project.join("tested").exists());
}
