use std::path::Path;

use belljar_common::ErrorKind;

use super::{Access, Plan};
use crate::capabilities::{Capabilities, OutsideWrites};
use crate::credentials::RedactionMode;
use crate::fixture::{ALL_CAPABILITIES, Fixture};
use crate::network::Network;
use crate::options::Policy;

fn find_access(plan: &Plan, path: &Path) -> Option<Access> {
    plan.rules.iter().filter(|rule| rule.path == path).map(|rule| rule.access).max()
}

#[test]
fn default_plan_makes_only_the_project_writable() {
    let fixture = Fixture::new();
    let plan = fixture.create_plan(&Policy::default()).unwrap();
    let writable_rules = plan.rules.iter().filter(|rule| rule.access == Access::ReadWrite);
    let writable_paths: Vec<_> = writable_rules.map(|rule| &rule.path).collect();
    assert_eq!(writable_paths, [&fixture.host.project]);
    for (path, expected) in [
        (".ssh", Access::Hidden(RedactionMode::Ssh)),
        ("state", Access::Denied),
        ("app/.belljar.toml", Access::ReadOnly),
    ] {
        assert_eq!(find_access(&plan, &fixture.home.join(path)), Some(expected), "{path}");
    }
}

#[test]
fn allow_redirects_the_rest_of_the_project() {
    let fixture = Fixture::new();
    fixture.write_file("app/src/file", "");
    let policy = Policy { allow: vec!["src".into()], ..Policy::default() };
    let plan = fixture.create_plan(&policy).unwrap();
    assert_eq!(find_access(&plan, plan.project()), Some(Access::Overlay));
    assert_eq!(find_access(&plan, &plan.project().join("src")), Some(Access::ReadWrite));
    assert!(plan.writes_project());

    let plan = fixture.create_plan(&Policy { readonly: true, ..policy }).unwrap();
    assert!(!plan.writes_project());
}

#[test]
fn expose_uncovers_only_the_given_path() {
    let fixture = Fixture::new();
    fixture.write_file(".aws/config", "");
    let get_store_access = |exposed_path: &str| {
        let policy = Policy { expose: vec![exposed_path.into()], ..Policy::default() };
        find_access(&fixture.create_plan(&policy).unwrap(), &fixture.home.join(".aws"))
    };
    assert_eq!(get_store_access("~/.aws/config"), Some(Access::Hidden(RedactionMode::Empty)));
    assert_eq!(get_store_access("~/.aws"), None);
}

#[test]
fn glob_without_a_directory_matches_at_every_depth() {
    let fixture = Fixture::new();
    let policy = Policy { deny: vec!["?.{key,pem}".into()], ..Policy::default() };
    let plan = fixture.create_plan(&policy).unwrap();
    let is_denied = |path: &str| {
        plan.deny_patterns.iter().any(|pattern| pattern.matches(&fixture.home.join(path)))
    };
    assert!(is_denied("app/a.pem") && is_denied("app/x/y/é.key"));
    assert!(!is_denied("app/a.pub") && !is_denied("a.pem"));
}

#[test]
fn credential_variable_is_withheld_unless_granted() {
    let mut fixture = Fixture::new();
    fixture.host.variables.push(("GH_TOKEN".into(), "made-up".into()));
    let environment = fixture.create_plan(&Policy::default()).unwrap().environment;
    assert_eq!(environment.get("GH_TOKEN"), None);
    assert_eq!(environment.withheld, ["GH_TOKEN"]);

    let policy = Policy { env: vec!["GH_TOKEN".into()], ..Policy::default() };
    let environment = fixture.create_plan(&policy).unwrap().environment;
    assert_eq!(environment.get("GH_TOKEN"), Some("made-up".as_ref()));
    assert!(environment.withheld.is_empty());
}

#[test]
fn injected_variable_does_not_replace_a_granted_one() {
    let policy = Policy { env: vec!["GRANTED=user".into()], ..Policy::default() };
    let mut plan = Fixture::new().create_plan(&policy).unwrap();
    plan.environment.inject("GRANTED", "runtime", "a reason");
    plan.environment.inject("OTHER", "runtime", "a reason");
    assert_eq!(plan.environment.get("GRANTED"), Some("user".as_ref()));
    assert_eq!(plan.environment.get("OTHER"), Some("runtime".as_ref()));
    assert!(plan.to_string().contains("variable   OTHER  (a reason)\n"), "{plan}");
}

#[test]
fn worktree_is_granted_only_a_git_directory_that_confirms_it() {
    let fixture = Fixture::new();
    fixture.write_file("main/.git/HEAD", "ref: refs/heads/main\n");
    fixture.write_file("main/.git/refs/heads/main", "");
    fixture.write_file("main/.git/objects/file", "");
    fixture.write_file("main/.git/worktrees/app/commondir", "../..\n");
    fixture.write_file("app/.git", "gitdir: ../main/.git/worktrees/app\n");
    let git_directory = fixture.home.join("main").join(".git");
    let plan = fixture.create_plan(&Policy::default()).unwrap();
    assert_eq!(find_access(&plan, &git_directory), Some(Access::ReadOnly));
    assert_eq!(plan.notices.len(), 1);

    fixture.write_file("main/.git/worktrees/app/gitdir", "../../../../app/.git\n");
    let plan = fixture.create_plan(&Policy::default()).unwrap();
    assert_eq!(find_access(&plan, &git_directory), Some(Access::ReadWrite));
    assert_eq!(find_access(&plan, &git_directory.join("hooks")), Some(Access::ReadOnly));
    assert_eq!(plan.shared_git_directory, Some(git_directory));
}

#[test]
fn plan_survives_serialization() {
    let mut policy = Policy {
        deny: vec![".env".into(), "*.{key,pem}".into()],
        env: vec!["A=b".into()],
        network: Network::Only(vec!["npm".into(), "go.".into(), "[::1]:81".into()]),
        publish: vec![8000],
        pids: Some(100),
        ..Policy::default()
    };
    #[cfg(unix)]
    policy.deny.push(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(b"\xff").into());
    policy.readonly = true;
    let plan = Fixture::new().create_plan(&policy).unwrap();

    let bytes = postcard::to_vec(&plan).unwrap();
    assert_eq!(postcard::from_bytes::<Plan>(&bytes).unwrap(), plan);
    let json = serde_json::to_string(&plan).unwrap();
    assert_eq!(serde_json::from_str::<Plan>(&json).unwrap(), plan);
}

#[test]
fn rule_without_its_capability_is_unenforceable() {
    let all = ALL_CAPABILITIES;
    let default = Policy::default;
    let fixture = Fixture::new();
    for (flag, policy, capabilities) in [
        (
            "--readonly",
            Policy { readonly: true, ..default() },
            Capabilities { outside_writes: OutsideWrites::Refuse, ..all },
        ),
        (
            "--deny",
            Policy { deny: vec![".env".into()], ..default() },
            Capabilities { nested_deny: false, ..all },
        ),
        (
            "--deny",
            Policy { deny: vec!["*.pem".into()], ..default() },
            Capabilities { deny_globs: false, ..all },
        ),
        (
            "--net-allow",
            Policy { network: Network::Only(Vec::new()), ..default() },
            Capabilities { host_allowlist: false, ..all },
        ),
        (
            "--publish",
            Policy { network: Network::Blocked, publish: vec![8000], ..default() },
            Capabilities { private_loopback: false, ..all },
        ),
        (
            "--pids",
            Policy { pids: Some(10), ..default() },
            Capabilities { resource_limits: false, ..all },
        ),
    ] {
        let plan = fixture.create_plan(&policy).unwrap();
        assert_eq!(plan.check_enforceable(), Ok(()), "{flag}");

        let error = Plan { capabilities, ..plan }.check_enforceable().unwrap_err();
        assert_eq!(error.kind, ErrorKind::Unenforceable);
        assert!(error.message.starts_with(&format!("cannot use {flag}: ")), "{error}");

        let default_plan = fixture.create_plan(&default()).unwrap();
        assert_eq!(Plan { capabilities, ..default_plan }.check_enforceable(), Ok(()), "{flag}");
    }
}

#[test]
fn hooks_of_a_corrupt_submodule_are_read_only() {
    let fixture = Fixture::new();
    fixture.write_file("app/.git/modules/library/HEAD", "");
    fixture.write_file("app/.git/modules/library/objects/file", "");
    let plan = fixture.create_plan(&Policy::default()).unwrap();
    let hooks_directory = plan.project().join(".git/modules/library/hooks");
    assert_eq!(find_access(&plan, &hooks_directory), Some(Access::ReadOnly));
}
