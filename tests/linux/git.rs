//! Git in the box: a commit either reaches the host's repository or fails with an error.

use crate::support::{TestEnvironment, assert_contains};

const CREATE_REPOSITORY: &str = "git init -q; git commit -q --allow-empty -m first";
const CREATE_COMMIT: &str = "echo x > f; git add f; git commit -qm boxed";

fn create_environment_with_repository() -> TestEnvironment {
    let environment = TestEnvironment::new();
    environment.run_expecting_success(CREATE_REPOSITORY);
    environment
}

#[test]
fn common_git_commands_work() {
    let environment = create_environment_with_repository();
    let script = format!(
        "git switch -qc topic
        {CREATE_COMMIT}
        git init -q --bare remote.git
        git remote add origin ./remote.git
        git push -qu origin topic
        git gc -q"
    );
    environment.run_in_box("", &script).assert_success();
    assert_eq!(environment.run_expecting_success("git log -1 --format=%s '@{upstream}'"), "boxed");
}

#[test]
fn git_hooks_are_read_only() {
    let environment = create_environment_with_repository();
    environment.run_in_box("", "echo x > .git/description").assert_success();
    environment.run_in_box("", "echo x > .git/hooks/pre-push").assert_failure("Read-only");
    environment.run_in_box("", "mv .git/hooks .git/old").assert_failure("busy");
    environment.run_in_box("", "mv .git old").assert_failure("busy");
    assert!(!environment.project.join(".git/hooks/pre-push").exists());
}

#[test]
fn repository_can_be_created_in_box() {
    let environment = TestEnvironment::new();
    // The delay lets the run start monitoring the project before `.git` appears.
    let script = format!("sleep 0.1; {CREATE_REPOSITORY}; {CREATE_COMMIT}");
    environment.run_in_box("", &script).assert_success();
    assert_eq!(environment.run_expecting_success("git log -1 --format=%s"), "boxed");
}

#[test]
fn commits_in_linked_worktree_reach_host() {
    let environment = create_environment_with_repository();
    environment.run_expecting_success(
        "git worktree add -q ../tree
        git clone -q --bare . ../bare.git
        git -C ../bare.git worktree add -q ../of-bare",
    );
    for (worktree, git_directory) in [("tree", "~/app/.git"), ("of-bare", "~/bare.git")] {
        let flags = format!("-C ../{worktree}");
        environment.run_in_box(&flags, CREATE_COMMIT).assert_success();
        let subject = environment.run_expecting_success(&format!(
            "git -C {git_directory} log -1 --format=%s {worktree}"
        ));
        assert_eq!(subject, "boxed");

        let create_hook = format!("touch {git_directory}/hooks/new");
        environment.run_in_box(&flags, &create_hook).assert_failure("Read-only");
    }
    environment.run_in_box("-C ../tree", "touch ~/app/sibling").assert_success();
    assert!(!environment.project.join("sibling").exists());
}

#[test]
fn forged_gitdir_does_not_make_another_repository_writable() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success(&format!(
        "mkdir ~/victim
        cd ~/victim
        {CREATE_REPOSITORY}
        git worktree add -q ../tree"
    ));
    let forge_worktree = "mkdir -p fake
        echo ~/victim/.git > fake/commondir
        echo $PWD/.git > fake/gitdir
        cp ~/victim/.git/HEAD fake
        echo gitdir: fake > .git";
    let write_to_victim = "touch ~/victim/.git/planted";
    for forgery in [
        "echo gitdir: ~/victim/.git > .git",
        "cp ~/tree/.git .git",
        forge_worktree,
        "ln -sf ~/tree/.git .git",
    ] {
        environment.run_expecting_success("rm -f .git");
        environment.run_in_box("", forgery).assert_success();
        let output = environment.run_in_box("", write_to_victim).assert_failure("Read-only");
        assert_contains(&output.stderr, "--share");
    }
    environment.run_in_box("--share ~/victim/.git", write_to_victim).assert_success();
}

#[test]
fn submodule_commits_reach_host_from_either_project() {
    let environment = create_environment_with_repository();
    environment.run_expecting_success(&format!("mkdir ~/lib; cd ~/lib; {CREATE_REPOSITORY}"));
    let add_submodule = "git -c protocol.file.allow=always submodule add -q ~/lib vendor/lib";
    environment.run_in_box("", add_submodule).assert_success();

    environment.run_in_box("", &format!("cd vendor/lib; {CREATE_COMMIT}")).assert_success();
    let commit_inside = "git commit -q --allow-empty -m inner";
    environment.run_in_box("-C vendor/lib", commit_inside).assert_success();
    let subjects = environment.run_expecting_success("git -C vendor/lib log -2 --format=%s");
    assert_eq!(subjects, "inner\nboxed");

    let create_hook = "touch .git/modules/vendor/lib/hooks/new";
    environment.run_in_box("", create_hook).assert_failure("Read-only");
}

#[test]
fn repository_above_project_is_read_only() {
    let environment = create_environment_with_repository();
    environment.run_expecting_success("mkdir sub");
    let output = environment.run_in_box("-C sub", "git status -s; git log --format=%s");
    assert_eq!(output.assert_success(), "first");

    let output = environment.run_in_box("-C sub", CREATE_COMMIT).assert_failure("Read-only");
    assert_contains(&output.stderr, &format!("start in {}", environment.project.display()));
}

#[test]
fn push_to_outside_directory_requires_share() {
    let environment = create_environment_with_repository();
    environment.run_expecting_success(
        "git init -q --bare ~/remote.git
        git remote add origin ~/remote.git",
    );
    let output = environment.run_in_box("", "git fetch origin; git push origin main");
    output.assert_failure("failed to push");

    environment.run_in_box("--share ~/remote.git", "git push -q origin main").assert_success();
    assert_eq!(environment.run_expecting_success("git -C ~/remote.git log --format=%s"), "first");
}
