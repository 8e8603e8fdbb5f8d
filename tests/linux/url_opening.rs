//! URLs that a program in the box opens in the host's browser.

use crate::support::{TestEnvironment, should_skip_without_programs, wait_until};

/// Selects the script of [`create_environment_with_browser`] as the host's browser.
const SELECT_BROWSER: &str = "export BROWSER=$SCRATCH/browser";
const LOGGING_BROWSER: &str = r#"echo "$@" >> ~/opened"#;

/// `browser_script` receives the URL as `$1`.
fn create_environment_with_browser(browser_script: &str) -> TestEnvironment {
    let environment = TestEnvironment::new();
    environment.write_script(environment.root.join("browser"), browser_script);
    environment
}

#[test]
fn only_web_urls_open_in_host_browser() {
    if should_skip_without_programs(&["python3"]) {
        return;
    }
    let environment = create_environment_with_browser(LOGGING_BROWSER);
    let script = r#"belljar bash -c '
        if xdg-open file:///etc/passwd || xdg-open --help; then exit 1; fi
        printf "file:///etc/passwd\0http://a.test/ --flag\0" > /run/belljar/.links
        xdg-open "https://a.test/?b=\$(c)&d=%s"
        python3 -m webbrowser http://b.test'"#;
    environment.run_expecting_success(&format!("{SELECT_BROWSER}\n{script}"));
    wait_until("the browser has opened both web URLs", || {
        environment.run_shell("sort ~/opened").stdout
            == "http://b.test\nhttps://a.test/?b=$(c)&d=%s"
    });
}

#[test]
fn url_that_is_not_opened_is_printed() {
    let environment = create_environment_with_browser(LOGGING_BROWSER);
    for launcher in [
        "unset BROWSER; belljar",
        "cp $SCRATCH/browser xdg-open; BROWSER=$PWD/xdg-open belljar",
        "belljar --net-block",
        "belljar --net-allow b.test",
    ] {
        let output = environment
            .run_shell(&format!("{SELECT_BROWSER}; {launcher} xdg-open https://a.test/secret"));
        let expected = "belljar: the command asks you to open https://a.test/secret";
        assert_eq!(output.stderr, expected, "{output:?}");
    }

    // URLs above the rate limit are printed too.
    let output = environment.run_shell(&format!(
        "{SELECT_BROWSER}
        belljar --net-allow b.test sh -c 'for _ in $(seq 8); do xdg-open http://b.test; done'"
    ));
    assert_eq!(output.stderr.lines().count(), 3, "{output:?}");
    wait_until("the browser has opened five URLs", || {
        environment.run_shell("cat ~/opened").stdout == ["http://b.test"; 5].join("\n")
    });
}

#[test]
fn oauth_callback_reaches_box_with_host_allowlist() {
    if should_skip_without_programs(&["curl", "openssl", "python3"]) {
        return;
    }
    let environment = create_environment_with_browser(
        r#"callback_url=$(echo "${1#*=}" | sed 's,%3A,:,g; s,%2F,/,g')
        curl "$callback_url?code=1""#,
    );
    let oauth_client = r#"
import socket, urllib.parse, webbrowser
server = socket.create_server(("127.0.0.1", 0))
server.settimeout(30)
callback = "http://localhost:%d/callback" % server.getsockname()[1]
webbrowser.open("https://site.test/login?" + urllib.parse.urlencode({"redirect_uri": callback}))
print(server.accept()[0].recv(100).split()[1].decode())
"#;
    environment.write_file("login.py", oauth_client);
    let output = environment.run_with_mock_network(&format!(
        "{SELECT_BROWSER}
        belljar python3 login.py
        belljar --net-allow site.test python3 login.py"
    ));
    assert_eq!(output.assert_success(), "/callback?code=1\n/callback?code=1");
}
