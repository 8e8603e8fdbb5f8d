//! `belljar desktop`

use super::cli_fixture::DesktopCliEnvironment;
use crate::support::assert_contains;

const LAUNCH_FORM: &str = "desktop launch -- /usr/bin/python3 gtk_form.py 3";

/// Returns the ref on the first line of `tree` that contains `text`.
fn find_ref(tree: &str, text: &str) -> String {
    let line = tree.lines().find(|line| line.contains(text)).unwrap();
    let (_, after_marker) = line.split_once("[ref=").unwrap();
    after_marker[..6].into()
}

#[test]
fn desktop_runs_from_launch_until_stop() {
    let Some(environment) = DesktopCliEnvironment::new() else { return };
    environment
        .run_shell("desktop tree")
        .assert_rejected("no sandbox desktop is running for this project");
    assert_contains(
        &environment.run_expecting_success(LAUNCH_FORM),
        "\nwindow \"Form\" [active] of python3, 640x720",
    );

    let output = environment.run_expecting_success("desktop window Form --close");
    assert_contains(&output, "closed window \"Form\"");
    assert!(environment.find_process("Xvfb").is_some());

    environment.run_expecting_success("desktop stop; desktop stop");
    assert_eq!(environment.find_process("Xvfb"), None);

    environment.run_shell("desktop launch no-such-program").assert_rejected("command not found");
    assert_eq!(environment.find_process("Xvfb"), None);
}

#[test]
fn actions_print_short_results() {
    let Some(environment) = DesktopCliEnvironment::new() else { return };
    environment.run_expecting_success(LAUNCH_FORM);
    let tree = environment.run_expecting_success("desktop tree");
    assert_contains(&tree, "\n  - button \"Locked\" [disabled] [ref=");
    assert!(!tree.contains("Ping"), "{tree}");
    assert!(!tree.contains("generic"), "{tree}");

    let count_ref = find_ref(&tree, "\"Count\"");
    let output = environment.run_expecting_success(&format!(
        "desktop click --ref {count_ref}
        desktop text --text Status"
    ));
    assert_eq!(output, format!("clicked ref {count_ref}\nStatus: count 1"));

    environment.run_expecting_success(
        "desktop fill --role textbox --name Name --exact -- '-a b'
        desktop type --label Name é
        desktop press Home
        desktop press Delete
        desktop check --label Agree
        desktop select --label Colour Green
        desktop fill --label Volume 7",
    );
    let values = environment.run_expecting_success(
        "for label in Name Colour Volume; do desktop value --label $label; done",
    );
    assert_eq!(values, "a bé\nGreen\n7");

    let output = environment.run_expecting_success(
        "desktop click --role button --name Same --nth -1 >/dev/null
        desktop text --text Status
        desktop count --text Same --exact",
    );
    assert_eq!(output, "Status: same 5\n6");

    environment.run_expecting_success("desktop invoke --text Ask; desktop wait --window Question");
    let output = environment.run_expecting_success(
        "desktop click --window Question --role button
        desktop wait --gone --window Question",
    );
    assert!(output.starts_with("clicked button in the window titled \"Question\""), "{output}");
    assert!(output.lines().count() <= 2, "{output}");

    let output = environment.run_expecting_success(
        "desktop screenshot all.png
        desktop screenshot --window Form form.png
        head -c4 all.png | tail -c3",
    );
    assert_eq!(output, "saved all.png, 1920x1080\nsaved form.png, 640x720\nPNG");

    let output = environment.run_expecting_success("desktop tree --json --role tablist");
    let json: serde_json::Value = serde_json::from_str(&output).unwrap();
    assert_eq!(json[0]["children"][0]["states"][0], "selected");
}

#[test]
fn each_kind_of_failure_has_its_exit_code() {
    let Some(environment) = DesktopCliEnvironment::new() else { return };
    environment.run_expecting_success(LAUNCH_FORM);
    environment.run_expecting_success("desktop click --role button --name Count");

    for (script, expected) in [
        ("desktop click --role button --name Same", "matches 6 controls"),
        ("desktop click --role buton", "is not a role; expected one of: alert,"),
        ("desktop click", "no control is specified"),
        ("desktop press Entr", "is not a key"),
    ] {
        environment.run_shell(script).assert_rejected(expected);
    }
    let output = environment.run_shell("desktop --wait 1.5 click --text Locked");
    assert_eq!(output.assert_failure("is disabled").status, 124);
    assert_eq!(environment.run_shell("desktop run sh -c 'exit 3'").status, 3);
}

#[test]
fn truncated_tree_leads_to_every_control() {
    let Some(environment) = DesktopCliEnvironment::new() else { return };
    environment.run_expecting_success("desktop launch /usr/bin/python3 gtk_form.py 3 grid 1000");
    let tree = environment.run_expecting_success("desktop tree");
    assert!(tree.len() < 8200, "{} bytes", tree.len());
    let json = environment.run_expecting_success("desktop tree --json");
    assert!(json.len() < 40_000, "{} bytes", json.len());
    for expected in [
        "text \"Status: ready\"",
        " more in ",
        "of 1004 controls were cut",
        "tree --ref REF",
        "tree --all",
    ] {
        assert_contains(&tree, expected);
    }

    let pane_ref = find_ref(&tree, "scrollpane");
    let subtree = environment.run_expecting_success(&format!("desktop tree --ref {pane_ref}"));
    assert!(subtree.starts_with("- scrollpane"), "{subtree}");

    let full_tree = environment.run_expecting_success("desktop tree --all");
    assert_eq!(full_tree.lines().count(), 1004);
    let button_ref = find_ref(&full_tree, "\"B704\"");
    environment.run_expecting_success(&format!("desktop --wait 60 click --ref {button_ref}"));
    assert_eq!(environment.run_expecting_success("desktop text --text Status"), "Status: b 704");
}

#[test]
fn concurrent_starts_share_one_desktop() {
    let Some(environment) = DesktopCliEnvironment::new() else { return };
    let unique_ids = environment
        .run_expecting_success("for index in 1 2 3 4; do desktop start & done | sort -u; wait");
    let processes = environment.list_processes();
    assert_eq!(processes.iter().filter(|(_, name)| name == "Xvfb").count(), 1);

    let working_directory =
        environment.run_expecting_success(&format!("cd /; desktop --id {unique_ids} run pwd"));
    assert_eq!(working_directory, environment.project.to_str().unwrap());
}
