use std::time::Duration;

use belljar_common::ErrorKind;

use crate::fixture::Fixture;
use crate::network::{Network, NetworkAccess};
use crate::options::{Policy, Terminal};

fn list_hosts(access: &NetworkAccess) -> Vec<String> {
    access.allow_list().unwrap().0.iter().map(ToString::to_string).collect()
}

#[test]
fn most_specific_section_takes_precedence() {
    let fixture = Fixture::new();
    fixture.write_user_config(
        r#"timeout = 1
        [project."~/app".command.cat]
        timeout = 4
        [project."~"]
        timeout = 3
        [command.cat]
        timeout = 2
        [project."~/ap"]
        timeout = 9"#,
    );
    let get_timeout = |program| {
        let merged = fixture.load_policy(&Policy::default(), program).unwrap();
        merged.timeout.unwrap().value.as_secs()
    };
    assert_eq!(get_timeout("/bin/cat"), 4);
    assert_eq!(get_timeout("ls"), 3);
}

#[test]
fn flags_replace_values_and_extend_lists() {
    let fixture = Fixture::new();
    fixture.write_user_config("timeout = 1\nnet-allow = 'a.test'\ndeny = ['a']");
    let policy = Policy {
        timeout: Some(Duration::from_secs(5)),
        network: Network::Only(vec!["b.test".into()]),
        deny: vec!["b".into()],
        ..Policy::default()
    };
    let merged = fixture.load_policy(&policy, "ls").unwrap();
    assert_eq!(merged.timeout.unwrap().source(), "--timeout");
    assert_eq!(list_hosts(&merged.network), ["a.test", "b.test"]);
    assert!(merged.deny[0].source().ends_with("config.toml:3"), "{:?}", merged.deny);
    assert_eq!(merged.deny[1].source(), "--deny");
}

#[test]
fn false_resets_an_earlier_switch() {
    let fixture = Fixture::new();
    fixture.write_user_config(
        "readonly = true\ntty = true\nnet-block = true
        [command.ls]\nreadonly = false\ntty = false\nnet-block = false",
    );
    let merged = fixture.load_policy(&Policy::default(), "ls").unwrap();
    assert!(merged.readonly.is_none() && merged.network.is_open());
    assert_eq!(merged.terminal, Terminal::Inherited);

    let merged = fixture.load_policy(&Policy::default(), "cat").unwrap();
    assert!(merged.readonly.is_some() && !merged.network.is_open());
    assert_eq!(merged.terminal, Terminal::Window);
}

#[test]
fn empty_allow_list_allows_no_host() {
    let fixture = Fixture::new();
    fixture.write_project_config("net-allow = []");
    let merged = fixture.load_policy(&Policy::default(), "ls").unwrap();
    assert_eq!(merged.network, NetworkAccess::Only(Vec::new()));
}

#[test]
fn section_that_does_not_apply_is_validated() {
    let fixture = Fixture::new();
    for section in ["[command.other]", "[project.'~/other']"] {
        fixture.write_user_config(&format!("{section}\npids = 0"));
        let error = fixture.load_policy(&Policy::default(), "ls").unwrap_err();
        assert_eq!(error.kind, ErrorKind::InvalidConfig);
        assert!(error.message.contains("config.toml:2: cannot use this value of pids"), "{error}");

        fixture.write_user_config(&format!("{section}\npids = 1"));
        assert!(fixture.load_policy(&Policy::default(), "ls").unwrap().pids.is_none());
    }
}

#[test]
fn project_config_cannot_widen_access() {
    let fixture = Fixture::new();
    for line in [
        "share = 'a'",
        "expose = 'a'",
        "env = 'A'",
        "login-files = 'a'",
        "ssh-agent = true",
        "readonly = false",
        "net-block = false",
        "no-checkpoint = true",
        "tty = true",
    ] {
        fixture.write_project_config(line);
        let error = fixture.load_policy(&Policy::default(), "ls").unwrap_err();
        assert!(error.message.contains("can only narrow"), "{line}: {error}");

        fixture.write_project_config("");
        fixture.write_user_config(line);
        assert!(fixture.load_policy(&Policy::default(), "ls").is_ok(), "{line}");
    }
}

#[test]
fn project_config_intersects_with_the_policy() {
    let fixture = Fixture::new();
    fixture.write_project_config(
        "timeout = 60\npids = 500\nnet-allow = ['*.a.test', 'b.test']\npublish = 9000",
    );
    let policy = Policy {
        timeout: Some(Duration::from_secs(3600)),
        pids: Some(100),
        network: Network::Only(vec!["x.a.test:1".into(), "c.test".into()]),
        ..Policy::default()
    };
    let merged = fixture.load_policy(&policy, "ls").unwrap();
    assert_eq!(merged.timeout.unwrap().value.as_secs(), 60);
    assert_eq!(merged.pids.unwrap().value, 100);
    assert_eq!(list_hosts(&merged.network), ["x.a.test:1"]);
    assert!(merged.publish.is_empty() && merged.is_network_narrowed);
}

#[test]
fn disjoint_writable_paths_make_the_run_readonly() {
    let fixture = Fixture::new();
    fixture.write_file("app/src/inner/file", "");
    fixture.write_file("app/docs/file", "");
    fixture.write_project_config("allow = 'src'");
    let load_allowing = |path: &str| {
        let policy = Policy { allow: vec![path.into()], ..Policy::default() };
        fixture.load_policy(&policy, "ls").unwrap()
    };
    assert!(load_allowing("docs").readonly.is_some());
    let merged = load_allowing("src/inner");
    assert!(merged.readonly.is_none());
    assert_eq!(merged.allow.len(), 1);
    assert!(merged.allow[0].value.ends_with("inner"));
}
