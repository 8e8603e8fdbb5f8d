//! Credential stores, credentials in environment variables, and the ssh-agent.

use crate::support::{TestEnvironment, assert_contains, should_skip_without_programs, wait_until};

/// Files in the home directory whose whole content is a secret.
const SECRET_FILES: [&str; 15] = [
    ".aws/credentials",
    ".bash_history",
    ".cargo/credentials.toml",
    ".config/configstore/firebase-tools.json",
    ".config/gh/hosts.yml",
    ".docker/config.json",
    ".git-credentials",
    ".gnupg/private-keys-v1.d/k",
    ".hex/hex.config",
    ".kube/config",
    ".local/share/keyrings/login.keyring",
    ".mozilla/firefox/p/cookies.sqlite",
    ".netrc",
    ".railway/config.json",
    ".ssh/id_ed25519",
];

/// Prints the readable files in the home directory that contain the secret, `made-up`.
const FIND_SECRETS: &str = "cd ~; grep -rls --exclude-dir=belljar made-up . | sort || true";

fn create_environment_with_stores() -> TestEnvironment {
    let environment = TestEnvironment::new();
    for path in SECRET_FILES {
        environment.write_file(environment.home.join(path), "made-up\n");
    }
    for (path, contents) in [
        (".npmrc", "registry=https://r.test/\r\n//r.test/:_authToken=made-up\r\n"),
        (".bundle/config", "BUNDLE_G__TEST: \"me:made-up\"\n"),
        (".ssh/config", "Include conf.d/*\n"),
        (".ssh/conf.d/a", "Port 22\n"),
        (".ssh/known_hosts", "host\n"),
        (".ssh/id_ed25519.pub", "public\n"),
        (".ssh/misnamed.pub", "BEGIN PRIVATE KEY made-up\n"),
    ] {
        environment.write_file(environment.home.join(path), contents);
    }
    environment
}

#[track_caller]
fn find_secrets_in_box(environment: &TestEnvironment, flags: &str) -> String {
    environment.run_in_box(flags, FIND_SECRETS).assert_success()
}

#[test]
fn only_public_parts_of_stores_are_readable() {
    let environment = create_environment_with_stores();
    assert_eq!(environment.run_expecting_success(FIND_SECRETS).lines().count(), 18);
    assert_eq!(find_secrets_in_box(&environment, ""), "");
    assert_eq!(find_secrets_in_box(&environment, "-C ~ --readonly"), "");

    let script = "cd ~; cat .ssh/{known_hosts,id_ed25519.pub,conf.d/a} .docker/config.json .npmrc";
    assert_eq!(
        environment.run_in_box("", script).assert_success(),
        "host\npublic\nPort 22\n{}\nregistry=https://r.test/\r"
    );
}

#[test]
fn writes_to_hidden_store_stay_in_box() {
    let environment = create_environment_with_stores();
    let original_home = environment.list_home_directory();
    let script = "echo box | tee -a ~/.ssh/known_hosts ~/.aws/credentials ~/.bash_history";
    environment.run_in_box("", script).assert_success();

    let output = environment.run_in_box("", "cat ~/.ssh/known_hosts ~/.aws/credentials");
    assert_eq!(output.assert_success(), "host\nbox\nbox");
    assert_eq!(environment.list_home_directory(), original_home);

    environment.run_expecting_success("echo newer > ~/.ssh/known_hosts");
    assert_eq!(environment.run_in_box("", "cat ~/.ssh/known_hosts").assert_success(), "newer");
}

#[test]
fn symlink_in_redacted_copy_is_not_followed() {
    let environment = create_environment_with_stores();
    environment.write_file("../victim/a", "safe\n");
    let script = "ln -sf ~/victim/a ~/.ssh/known_hosts
        rm -r ~/.ssh/conf.d
        ln -s ~/victim ~/.ssh/conf.d";
    environment.run_in_box("", script).assert_success();

    // Newer originals make the next run rewrite the redacted copies.
    environment.wait_for_new_timestamp();
    environment.run_expecting_success("touch ~/.ssh/known_hosts ~/.ssh/conf.d/a; belljar true");
    assert_eq!(environment.run_expecting_success("cat ~/victim/*"), "safe");
}

#[test]
fn expose_applies_to_one_path_for_one_run() {
    let environment = create_environment_with_stores();
    let flags = "--expose ~/.aws --expose '~/.ssh/id_ed25519'";
    assert_eq!(find_secrets_in_box(&environment, flags), "./.aws/credentials\n./.ssh/id_ed25519");

    let script = "echo box >> ~/.aws/credentials; cat ~/.ssh/known_hosts";
    environment.run_in_box(flags, script).assert_success();
    assert_eq!(environment.run_expecting_success("cat ~/.aws/credentials"), "made-up");
    assert_eq!(find_secrets_in_box(&environment, ""), "");
    environment.run_in_box("", "test ! -e ~/.ssh/id_ed25519").assert_success();
}

#[test]
fn stores_relocated_by_symlinks_or_variables_are_hidden() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success(
        "cd ~
        mkdir -p dots/gnupg .aws xdg/gh moved .ssh
        echo 'PRIVATE KEY made-up' | tee dots/{gnupg/k,aws,id} xdg/gh/hosts.yml moved/{a,b} app/kube
        ln -s dots/gnupg .gnupg
        ln -s ../dots/aws .aws/credentials
        ln -s ../dots/id .ssh/id
        ln -s /dev/null .bash_history",
    );
    let secrets = environment.run_expecting_success(&format!(
        "export XDG_CONFIG_HOME=~/xdg
        export KUBECONFIG=$HOME/moved/a:$HOME/moved/b:$PWD/kube
        belljar bash -c '{FIND_SECRETS}; cat /dev/null'"
    ));
    assert_eq!(secrets, "");
    assert_eq!(find_secrets_in_box(&environment, "").lines().count(), 4);
}

#[test]
fn stores_in_shared_directory_stay_hidden() {
    let environment = create_environment_with_stores();
    assert_eq!(find_secrets_in_box(&environment, "--share ~/.config"), "");
    let output = environment.run_in_box("--share ~/.config", "mv ~/.config/gh ~/.config/moved");
    output.assert_failure("busy");
    assert_eq!(find_secrets_in_box(&environment, "--share ~/.config/gh"), "./.config/gh/hosts.yml");
}

#[test]
fn credential_saved_on_host_during_run_is_hidden() {
    let environment = TestEnvironment::new();
    environment.write_file("../.npmrc", "fund=false\n");
    environment.write_file("../.netrc", "made-up\n");
    let mut session = environment.start_session("");
    assert_eq!(session.run("cat ~/.npmrc; ls ~/.config/gh 2> /dev/null"), "fund=false");

    environment.run_expecting_success(
        "mkdir -p ~/.config/gh
        echo made-up | tee ~/.config/gh/hosts.yml ~/temporary
        mv ~/temporary ~/.netrc
        echo _authToken=made-up >> ~/.npmrc
        belljar true",
    );
    wait_until("the new credentials are hidden", || {
        let is_store_visible = session.run("ls -d ~/.config/gh").starts_with('/');
        is_store_visible && session.run(FIND_SECRETS).is_empty()
    });
    assert_eq!(session.run("cat ~/.npmrc"), "fund=false");
}

#[test]
fn credential_variables_are_withheld_from_every_process() {
    let environment = TestEnvironment::new();
    let run_with_credentials = |flags: &str, script: &str| {
        environment.run_shell(&format!(
            "GH_TOKEN=made-up ANTHROPIC_API_KEY=model belljar {flags} sh -c '{script}'"
        ))
    };
    let count_secrets = "cat /proc/[0-9]*/environ 2> /dev/null | grep -ac made-up
        echo $ANTHROPIC_API_KEY";
    assert_eq!(run_with_credentials("", count_secrets).assert_success(), "0\nmodel");
    assert_eq!(run_with_credentials("--env GH_TOKEN", count_secrets).assert_success(), "1\nmodel");
    run_with_credentials("", "cat /proc/1/environ").assert_failure("Permission denied");
    run_with_credentials("", "ls /proc/1/fd/ /proc/1/root/").assert_failure("Permission denied");

    let output =
        run_with_credentials("--env A=b=c --env UNSET", "echo $A ${UNSET-none} ${#BELLJAR_BOX}");
    assert_eq!(output.stdout, "b=c none 32");
    assert_eq!(output.stderr, "");
}

#[test]
fn ssh_includes_are_resolved_in_non_utf8_home() {
    let environment = TestEnvironment::new();
    let contents = environment.run_expecting_success(
        r"export HOME=$SCRATCH/$'caf\xe9'
        mkdir -p ~/.ssh/conf.d
        cd ~/.ssh
        echo 'Include conf.d/*.conf' > config
        echo 'Port 22' | tee conf.d/{a.conf,other} > /dev/null
        belljar -C $SCRATCH/home/app sh -c 'cat ~/.ssh/conf.d/*'",
    );
    assert_eq!(contents, "Port 22");
}

#[test]
fn ssh_agent_is_reachable_only_with_its_flag() {
    if should_skip_without_programs(&["ssh-agent"]) {
        return;
    }
    let environment = TestEnvironment::new();
    environment.run_expecting_success("mkdir -p ~/.ssh/agent");
    for socket_path in ["$SCRATCH/agent", "~/.ssh/agent/s"] {
        let list_identities = |flags: &str| {
            environment.run_shell(&format!(
                "rm -f {socket_path}
                ssh-agent -a {socket_path} belljar {flags} ssh-add -l"
            ))
        };
        assert_contains(&list_identities("--ssh-agent").stdout, "no identities");
        list_identities("").assert_failure("agent");
    }
}
