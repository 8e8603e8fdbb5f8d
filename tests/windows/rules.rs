//! The settings that are generated from a plan, evaluated by the model of Sandboxie.

use std::path::Path;

use belljar_common::{ErrorKind, Result};
use belljar_policy::{Access, RedactionMode, Rule};
use belljar_sandbox::runtimes::sandboxie::settings::{
    BoxSettings, NetworkMode, SettingsInput, build_agent_rule, disables_isolation,
    format_section_name,
};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use crate::model::{BoxedProcess, PathAccess, Section};

crate::tests![
    model_reproduces_pitfalls_of_naive_rules,
    rule_covers_its_tree_but_no_sibling,
    nested_rules_are_enforced_or_refused,
    stronger_rule_for_same_path_takes_precedence,
    inexpressible_path_is_refused,
    network_shares_are_blocked_entirely,
    only_guest_agent_has_sockets_when_network_is_blocked,
    guest_agent_executable_is_read_only,
    section_name_is_short_digest_of_lowercase_path,
    global_settings_that_disable_isolation_are_recognized,
];

const AGENT_PROGRAM: &str = r"E:\bin\belljar.exe";
const HIDDEN: Access = Access::Hidden(RedactionMode::Empty);
/// Each access of a plan, with its effect in Sandboxie.
const ACCESS_PAIRS: [(Access, PathAccess); 6] = [
    (Access::Overlay, PathAccess::Overlay),
    (Access::ReadWrite, PathAccess::Open),
    (Access::Exposed, PathAccess::ReadOnly),
    (Access::ReadOnly, PathAccess::ReadOnly),
    (HIDDEN, PathAccess::WriteOnly),
    (Access::Denied, PathAccess::Closed),
];

fn build_section(rules: &[(&str, Access)]) -> Result<Section> {
    build_section_with_network(rules, NetworkMode::Open)
}

fn build_section_with_network(
    rules: &[(&str, Access)],
    network: NetworkMode<'_>,
) -> Result<Section> {
    let agent_program = Path::new(AGENT_PROGRAM);
    let mut rules: Vec<_> =
        rules.iter().map(|&(path, access)| Rule::new(path, access, "a test")).collect();
    rules.push(build_agent_rule(agent_program));
    let settings = BoxSettings::new(&SettingsInput {
        overlay_root: Path::new(r"E:\state\overlay"),
        agent_program,
        rules: &rules,
        deny_patterns: &[],
        network,
    })?;

    let mut section = Section::new();
    for (key, values) in settings.list_entries() {
        section.extend(values.iter().map(|value| (key.to_owned(), value.clone())));
    }
    Ok(section)
}

/// Returns the access of a program that was installed in the box, to which the fewest grants apply.
fn get_access(section: &Section, path: &str) -> PathAccess {
    BoxedProcess { section, program_name: "tool.exe", is_installed_in_box: true }.get_access(path)
}

fn model_reproduces_pitfalls_of_naive_rules() {
    let lines =
        [("OpenPipePath", r"D:\app"), ("ClosedFilePath", r"D:\a,b"), ("OpenFilePath", r"D:\c")];
    let section = lines.map(|(key, value)| (key.into(), value.into())).into();
    assert_eq!(get_access(&section, r"D:\app-old\x"), PathAccess::Open);
    assert_eq!(get_access(&section, r"D:\a,b"), PathAccess::Overlay);
    assert_eq!(get_access(&section, r"D:\c\x"), PathAccess::Overlay);
}

fn rule_covers_its_tree_but_no_sibling() {
    let name = r"[a-cA-C ,%!#;=&^.\[\]()'é日😀-]{0,5}[a-c]";
    let inputs =
        (prop::collection::vec(name, 1..4), name, prop::sample::select(&ACCESS_PAIRS[1..]));
    let config = ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    };
    let result =
        TestRunner::new(config).run(&inputs, |(components, suffix, (access, expected))| {
            let path = format!(r"D:\{}", components.join(r"\"));
            let Ok(section) = build_section(&[(&path, access)]) else {
                prop_assert!(path.matches('%').count() > 1);
                prop_assert!(matches!(access, Access::ReadWrite | Access::Exposed));
                return Ok(());
            };
            for (_, value) in &section {
                // SbieIni.exe would strip these characters, or parse the value as an option.
                prop_assert!(!value.contains(['"', '\n']));
                prop_assert!(!value.ends_with(['\\', ' ']));
                prop_assert!(!value.starts_with(['/', ' ']));
            }
            for covered_path in [&path, &path.to_uppercase(), &format!(r"{path}\{suffix}")] {
                prop_assert_eq!(get_access(&section, covered_path), expected);
            }
            let (parent, _) = path.rsplit_once('\\').unwrap();
            for other_path in [&format!("{path}{suffix}"), &format!(r"{path}{suffix}\x"), parent] {
                prop_assert_eq!(get_access(&section, other_path), PathAccess::Overlay);
            }
            Ok(())
        });
    result.unwrap();
}

fn nested_rules_are_enforced_or_refused() {
    let mut refused_pairs = Vec::new();
    for (outer, outer_effect) in ACCESS_PAIRS {
        for (inner, inner_effect) in ACCESS_PAIRS {
            let section = match build_section(&[(r"D:\a", outer), ("d:/A/b", inner)]) {
                Ok(section) => section,
                Err(error) => {
                    assert_eq!(error.kind, ErrorKind::Unenforceable);
                    refused_pairs.push((outer, inner));
                    continue;
                }
            };
            // A restriction never restores access that an outer rule has removed.
            let expected = match (outer, inner) {
                (Access::Denied, _) | (HIDDEN, Access::ReadOnly) => outer_effect,
                _ => inner_effect,
            };
            assert_eq!(get_access(&section, r"D:\a\x"), outer_effect);
            assert_eq!(get_access(&section, r"D:\a\b\x"), expected, "{inner:?} in {outer:?}");
        }
    }
    assert!(refused_pairs.contains(&(Access::ReadWrite, Access::Overlay)));
    for (outer, inner) in refused_pairs {
        assert_ne!(outer, Access::Overlay);
        assert!(
            matches!(inner, Access::Overlay | Access::ReadWrite | Access::Exposed),
            "{inner:?}"
        );
    }
}

fn stronger_rule_for_same_path_takes_precedence() {
    for (access, expected) in
        [(Access::ReadWrite, PathAccess::Open), (Access::ReadOnly, PathAccess::WriteOnly)]
    {
        let section = build_section(&[(r"D:\a", HIDDEN), (r"D:\A", access)]).unwrap();
        assert_eq!(get_access(&section, r"D:\a\x"), expected);
    }
}

fn inexpressible_path_is_refused() {
    let long_path = format!(r"\\?\D:\{}", "a".repeat(500));
    for (path, access, reason) in [
        (r"\\server\share\app", Access::ReadWrite, "local drive"),
        (r"D:\%USER%", Access::ReadWrite, "% signs"),
        ("D:\\a\nOpenPipePath=*", Access::ReadWrite, "cannot contain"),
        (r"\\?\Volume{1}\app", Access::Denied, "local drive"),
        (&long_path, Access::Denied, "too long"),
    ] {
        let error = build_section(&[(path, access)]).unwrap_err();
        assert_eq!(error.kind, ErrorKind::Unenforceable);
        assert!(error.message.contains(reason), "{error}");
        assert!(error.hint.is_some(), "{error}");
    }

    let shorter_path = &long_path[..300];
    let rules = [(shorter_path, Access::ReadWrite), (r"D:\5%", Access::ReadWrite)];
    let section = build_section(&rules).unwrap();
    assert_eq!(get_access(&section, shorter_path.trim_prefix(r"\\?\")), PathAccess::Open);
}

fn network_shares_are_blocked_entirely() {
    let rules = [(r"\\server\share\a", Access::ReadOnly), (r"\\?\UNC\server\share\b", HIDDEN)];
    let section = build_section(&rules).unwrap();
    assert!(section.contains(&("BlockNetworkFiles".into(), "y".into())));
}

fn only_guest_agent_has_sockets_when_network_is_blocked() {
    let open_section = build_section_with_network(&[], NetworkMode::Open).unwrap();
    let blocked_section = build_section_with_network(&[], NetworkMode::Blocked).unwrap();
    let agent = BoxedProcess {
        section: &blocked_section,
        program_name: "belljar.exe",
        is_installed_in_box: false,
    };
    assert!(agent.can_connect("127.0.0.1:5000"));
    assert!(!agent.can_connect("203.0.113.5:5000"));

    let curl = BoxedProcess { program_name: "curl.exe", ..agent };
    assert!(!curl.can_open_sockets());
    assert!(BoxedProcess { section: &open_section, ..curl }.can_open_sockets());
    assert!(!BoxedProcess { is_installed_in_box: true, ..agent }.can_open_sockets());
}

fn guest_agent_executable_is_read_only() {
    let section = build_section(&[(r"E:\bin", Access::ReadWrite)]).unwrap();
    assert_eq!(get_access(&section, AGENT_PROGRAM), PathAccess::ReadOnly);
    let error = build_section(&[(r"E:\bin", Access::Denied)]).unwrap_err();
    assert!(error.message.contains("must run in the box"), "{error}");
}

fn section_name_is_short_digest_of_lowercase_path() {
    let name = format_section_name(Path::new(r"D:\É"), 15);
    assert!(name.len() <= 32, "{name}");
    assert!(name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'), "{name}");
    assert_eq!(name, format_section_name(Path::new(r"d:\é"), 15));
    assert_ne!(name, format_section_name(Path::new(r"d:\e"), 15));
}

fn global_settings_that_disable_isolation_are_recognized() {
    for (key, disabling_value, harmless_value) in [
        ("OpenPipePath", "*", r"app.exe,\Device\NamedPipe\app"),
        ("OpenIpcPath", "app.exe,*", r"\RPC Control\app"),
        ("NoSecurityIsolation", "y", "n"),
    ] {
        assert!(disables_isolation(key, disabling_value), "{key}");
        assert!(!disables_isolation(key, harmless_value), "{key}");
    }
}
