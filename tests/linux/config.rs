//! The user's config file and the project's.

use crate::support::{TestEnvironment, assert_contains};

/// Relative to the project.
const USER_CONFIG: &str = "../.config/belljar/config.toml";
const PROJECT_CONFIG: &str = ".belljar.toml";

/// Returns the output of `belljar --explain ARGUMENTS`, with config files shortened to their names.
#[track_caller]
fn explain_plan(environment: &TestEnvironment, arguments: &str) -> String {
    let plan = environment.run_expecting_success(&format!("belljar --explain {arguments}"));
    environment
        .abbreviate_home(&plan)
        .replace("~/.config/belljar/", "")
        .replace("~/app/.belljar", ".belljar")
}

#[test]
fn precedence_is_global_then_command_then_project_then_flags() {
    let environment = TestEnvironment::new();
    environment.write_file(
        USER_CONFIG,
        r#"timeout = "1h"
        net-block = true
        deny = ".env"
        [project."~/app".command.cat]
        timeout = 4
        [command.cat]
        timeout = "2m"
        net-allow = [
            "a.test",
            "b.test:81",
        ]
        env = ["COLOUR=made-up"]
        [project."~"]
        timeout = "3m"
        [project."~/ap"]
        readonly = true"#,
    );
    let plan = explain_plan(&environment, "--net-allow c.test /bin/cat");
    for line in [
        "limit      4s of time  (timeout in config.toml:5)",
        "host       a.test  (net-allow in config.toml:9)",
        "host       b.test:81  (net-allow in config.toml:10)",
        "host       c.test  (--net-allow)",
        "variable   COLOUR  (env in config.toml:12)",
        "denied     ~/app/.env  (deny in config.toml:3)",
        "real       ~/app  (the project)",
    ] {
        assert_contains(&plan, line);
    }
    assert!(!plan.contains("made-up"), "{plan}");

    let plan = explain_plan(&environment, "ls");
    assert_contains(&plan, "of its own  (net-block in config.toml:2)\nlimit      3m of time");
    let plan = explain_plan(&environment, "--timeout 9h --net-block cat");
    assert_contains(&plan, "(--net-block)\nlimit      9h of time");
}

#[test]
fn config_with_bom_and_crlf_is_enforced() {
    let environment = TestEnvironment::new();
    environment.write_file(".env", "made-up\n");
    assert_eq!(environment.run_in_box("", "cat .env").assert_success(), "made-up");

    environment.write_file(
        USER_CONFIG,
        "\u{feff}deny = ['.env'] # é\r\nno-checkpoint = true\r\n\r\n[command.bash]\r\nenv = 'A=b'",
    );
    let output = environment.run_in_box("", "echo $A; touch new; cat .env");
    assert_eq!(output.assert_failure("Permission denied").stdout, "b");
    assert_eq!(environment.run_expecting_success("belljar runs --json"), "[]");

    let script = "XDG_CONFIG_HOME=~/other belljar cat .env";
    assert_eq!(environment.run_expecting_success(script), "made-up");
}

#[test]
fn invalid_config_is_rejected_with_its_line_number() {
    let environment = TestEnvironment::new();
    for (config, message) in [
        ("\nnet_allow = []", ":2: unknown key `net_allow`\n  fix: did you mean `net-allow`?"),
        ("[command.other]\n\nDeny = []", ":3: unknown key `Deny`\n  fix: did you mean `deny`?"),
        ("[commands.cat]", ":1: unknown key `commands`\n  fix: did you mean `command`?"),
        ("zzz = 1", "the keys here are readonly, allow"),
        ("[command]\ndeny = []", ":2: each command needs its own section"),
        ("[project.app]", ":1: a project is named by its whole path"),
        ("\ndeny = [.env]", ":2: this is not TOML"),
        ("readonly = 'yes'", "true or false"),
        ("net-allow = ['a.test',\n'http://b.test']", ":2: cannot use this value of net-allow"),
        ("deny = ['$HOME/notes']", "variables are not expanded"),
        (r#"deny = ["keys\new"]"#, "in single quotes"),
        ("allow = []", "readonly = true"),
        ("memory = 512", "give a unit"),
        ("share = ['~/missing']", "config.toml:1): No such file"),
        ("login-files = ['~/.aws/token.json']", "it is in a hidden store"),
    ] {
        environment.write_file(USER_CONFIG, config);
        let output = environment.run_shell("belljar touch ran");
        output.assert_rejected(message).assert_rejected("config.toml:");
    }

    environment.write_file(USER_CONFIG, b"\xff\xfed\0e\0");
    environment.run_shell("belljar touch ran").assert_rejected("it is not UTF-8");
    environment.run_expecting_success("rm -r ~/.config; mkfifo .belljar.toml");
    environment.run_shell("belljar touch ran").assert_rejected("not a file");

    environment.run_expecting_success(
        "test ! -e ran
        rm .belljar.toml
        belljar touch ran
        test -e ran",
    );
}

#[test]
fn project_config_cannot_widen_policy() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success("mkdir ~/data ~/.aws");
    for config in [
        "share = ['~/data']",
        "expose = ['~/.aws']",
        "[command.other]\nenv = ['GH_TOKEN']",
        "login-files = ['~/data/x.json']",
        "ssh-agent = true",
        "readonly = false",
        "net-block = false",
        "no-checkpoint = true",
    ] {
        environment.write_file(PROJECT_CONFIG, config);
        environment.run_shell("belljar true").assert_rejected("can only narrow");
    }
    environment.write_file(PROJECT_CONFIG, "readonly = true");
    environment.run_expecting_success("belljar true");
}

#[test]
fn project_config_is_intersected_with_flags() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success("mkdir -p src/a docs");
    environment.write_file(
        PROJECT_CONFIG,
        "net-allow = ['*.a.test', 'b.test']
        publish = [9000]
        timeout = 60
        allow = ['src']",
    );
    let plan = explain_plan(&environment, "");
    assert_contains(&plan, "host       *.a.test");
    assert_contains(&plan, "published  9000");
    assert_contains(&plan, "1m of time");
    assert_contains(&plan, "real       ~/app/src  (");

    let plan = explain_plan(
        &environment,
        "--net-allow x.a.test:1 --net-allow c.test --timeout 1h --allow src/a --allow docs",
    );
    let grant_prefixes = ["host ", "pub", "limit", "real"];
    let is_grant = |line: &&str| grant_prefixes.iter().any(|prefix| line.starts_with(prefix));
    assert_eq!(
        plan.lines().filter(is_grant).collect::<Vec<_>>(),
        [
            "host       x.a.test:1  (--net-allow, and net-allow in .belljar.toml:1)",
            "limit      1m of time  (timeout in .belljar.toml:3)",
            "real       ~/app/src/a  (--allow)",
        ]
    );

    let plan = explain_plan(&environment, "--net-block --timeout 5 --allow docs");
    assert_contains(&plan, "blocked");
    assert_contains(&plan, "5s of");
    assert!(!plan.contains("\nreal"), "{plan}");
}

#[test]
fn config_files_are_read_only_in_box() {
    let environment = TestEnvironment::new();
    environment.write_file(PROJECT_CONFIG, "deny = ['.env']");
    environment.write_file(".env", "made-up\n");
    environment.write_file("dotfiles/belljar/config.toml", "");
    environment.run_expecting_success(
        "mkdir ~/.config
        ln -s ~/app/dotfiles/belljar ~/.config/belljar",
    );
    environment.run_in_box("", "cat .env").assert_failure("Permission denied");

    for path in [PROJECT_CONFIG, "dotfiles/belljar/config.toml", "~/.config/belljar/config.toml"] {
        environment.run_in_box("", &format!("cat {path}; touch other")).assert_success();
        environment.run_in_box("", &format!("echo >> {path}")).assert_failure("Read-only");
        environment.run_in_box("", &format!("mv other {path}")).assert_failure("");
        environment.run_in_box("", &format!("rm {path}")).assert_failure("");
    }
    environment.run_in_box("", "mv dotfiles moved").assert_failure("busy");
    let contents =
        environment.run_expecting_success("cat .belljar.toml ~/.config/belljar/config.toml");
    assert_eq!(contents, "deny = ['.env']");
}
