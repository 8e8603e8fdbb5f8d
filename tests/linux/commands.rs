//! `--explain`, `boxes`, `doctor` and `completions`.

use serde_json::Value;

use crate::support::{TestEnvironment, assert_contains};

#[test]
fn explain_prints_plan_without_side_effects() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success("git init -q; mkdir ~/.aws ~/data src");
    let plan = environment.run_expecting_success(
        "GH_TOKEN=x belljar --explain --net-block --allow src --deny .env --share ~/data touch 'a b'",
    );
    let plan = environment.abbreviate_home(&plan);
    for line in [
        "command    touch 'a b'",
        "network    blocked",
        "withheld   GH_TOKEN",
        "boxed      ~/app  (--allow)",
        "real       ~/app/src  (--allow)",
        "real       ~/data  (--share)",
        "read-only  ~/app/.git/hooks  (git hooks)",
        "hidden     ~/.aws  (cloud logins)",
        "denied     ~/app/.env  (--deny)",
    ] {
        assert_contains(&plan, line);
    }
    environment.run_expecting_success("test ! -e 'a b'; test ! -e ~/.local");
}

#[test]
fn box_name_is_digest_of_canonical_project_path() {
    let environment = TestEnvironment::new();
    let box_name = environment.run_expecting_success(
        "ln -s app ~/link
        cd ~/link
        belljar printenv BELLJAR_BOX",
    );
    let digest = environment.run_expecting_success("printf %s $PWD | sha256sum | head -c 32");
    assert_eq!(box_name, digest);
}

#[test]
fn prune_removes_only_boxes_of_deleted_projects() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success(
        "mkdir ~/gone
        belljar -C ~/gone touch ~/a
        belljar touch ~/b
        rmdir ~/gone",
    );
    let listing = environment.run_expecting_success("belljar boxes");
    let is_orphan = |line: &str| line.contains("orphaned") && line.ends_with("/gone");
    assert!(listing.lines().any(is_orphan), "{listing}");

    assert_contains(&environment.run_expecting_success("belljar boxes prune"), "/gone");
    assert_eq!(environment.run_expecting_success("belljar boxes | wc -l"), "2");
    assert_eq!(environment.run_expecting_success("ls ~/.local/state/belljar/boxes | wc -l"), "1");
    environment.run_in_box("", "test -e ~/b").assert_success();
}

#[test]
fn doctor_tests_overlay_in_temporary_box() {
    let environment = TestEnvironment::new();
    let json_text = environment.run_expecting_success("belljar doctor --json");
    let checks: Vec<Value> = serde_json::from_str(&json_text).unwrap();
    let overlay_check = checks.iter().find(|check| check["name"] == "overlay").unwrap();
    assert_eq!(overlay_check["verdict"], "ok");
    assert_eq!(environment.run_expecting_success("ls ~/.local/state/belljar/boxes"), "");
}

#[test]
fn doctor_reports_each_failed_check() {
    let environment = TestEnvironment::new();
    let script = "BELLJAR_HOME=/proc/none BELLJAR_TERMINAL=missing belljar doctor";
    let output = environment.run_shell(script).assert_status(1);
    assert_contains(&output.stdout, "FAILED   state folder");
    assert_contains(&output.stdout, "fix: set BELLJAR_TERMINAL");
}

#[test]
fn apparmor_profile_names_the_running_executable() {
    let environment = TestEnvironment::new();
    let profile = environment.run_expecting_success(
        "cp -L $SCRATCH/bin/belljar 'b{j'
        './b{j' doctor --apparmor-profile",
    );
    let expected = format!(r#"profile belljar "{}/b?j""#, environment.project.display());
    assert_contains(&profile, &expected);
}

#[test]
fn bash_completion_completes_a_flag() {
    let environment = TestEnvironment::new();
    let completion = environment.run_expecting_success(
        "set +u
        source <(belljar completions bash)
        COMP_WORDS=(belljar snap restore --g)
        COMP_CWORD=3
        _belljar belljar --g restore
        echo $COMPREPLY",
    );
    assert_eq!(completion, "--git");
}

#[test]
fn completions_are_generated_for_other_shells() {
    let environment = TestEnvironment::new();
    for shell in ["zsh", "fish", "powershell"] {
        let script = environment.run_expecting_success(&format!("belljar completions {shell}"));
        assert_contains(&script, "net-block");
    }
}
