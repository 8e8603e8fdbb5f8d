//! The examples of docs/desktop.md. The tests in sdk/node run those of the SDK and the servers.

#[path = "../../../examples/desktop.rs"]
mod example;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::cli_fixture::DesktopCliEnvironment;
use super::fixture::{run_in_test_environment, run_in_test_environment_under};
use crate::support::{DocPage, assert_contains, should_skip_without_programs};

const PAGE: DocPage = DocPage(include_str!("../../../docs/desktop.md"));

#[test]
fn documented_commands_run() {
    let Some(environment) = DesktopCliEnvironment::new() else { return };
    if should_skip_without_programs(&["featherpad", "dpkg-query"]) {
        return;
    }
    // The test installs nothing. Finding the packages installed shows that their names are correct.
    let commands: Vec<_> =
        PAGE.commands().map(|line| line.replace("sudo apt install", "dpkg-query --show")).collect();
    assert_contains(&environment.run_expecting_success(&commands.join("\n")), "saved menu.png");
    assert_eq!(environment.find_process("Xvfb"), None);
}

#[test]
fn documented_rust_example_runs() {
    PAGE.assert_rust_examples_in(include_str!("docs.rs"));
    run_in_test_environment(|| {
        fs::create_dir("build").unwrap();
        fs::write("build/my-app", include_str!("programs/my_app.py")).unwrap();
        fs::set_permissions("build/my-app", fs::Permissions::from_mode(0o755)).unwrap();

        use belljar::desktop::{Desktop, Role, Runtime, expect};

        let desktop = Desktop::create(Runtime::Sandbox)?;
        let app = desktop.launch("./build/my-app")?;
        app.window().get_by_label("Name").fill("Ada")?;
        app.window().get_by_role(Role::Button).named("Save").click()?;
        expect(&app.get_by_text("Saved")).to_be_visible()?;

        assert_eq!(fs::read_to_string("saved").unwrap(), "Ada");
        Ok(())
    });
}

#[test]
fn example_program_runs() {
    if should_skip_without_programs(&["gtk3-widget-factory"]) {
        return;
    }
    run_in_test_environment_under(&["sh", "-c", "TMPDIR=$SCRATCH exec \"$@\"", "-"], || {
        example::main().unwrap();
        assert!(std::env::temp_dir().join("belljar-example.png").exists());
        Ok(())
    });
}
