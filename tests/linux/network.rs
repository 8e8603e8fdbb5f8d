//! `--net-allow` and `--publish`. Each test has a network namespace with mock servers.

use crate::support::{
    CommandOutput, TestEnvironment, assert_contains, should_skip_without_programs,
};

/// Shell functions for the scripts of this module.
///
/// - `probe_urls FLAGS URL...` prints two letters for each URL, `y` if it can be fetched in the
///   box and `n` if not: first through the proxy variables, then ignoring them.
/// - `retry COMMAND...` repeats a command until it succeeds, for up to 30 seconds.
const SHELL_FUNCTIONS: &str = r#"
probe_urls() {
    belljar $1 bash -c '
        for url; do
            for exceptions in "$no_proxy" "*"; do
                curl -fsm 20 -o /dev/null --cacert $SCRATCH/cert.pem --noproxy "$exceptions" $url &&
                    printf y || printf n
            done
            echo
        done' - "${@:2}" | xargs
}
retry() {
    for _ in $(seq 600); do
        "$@" && return
        sleep 0.05
    done
    false
}"#;

/// Runs `script` with [`SHELL_FUNCTIONS`], and without globbing because host rules contain `*`.
#[track_caller]
fn run_network_script(environment: &TestEnvironment, script: &str) -> CommandOutput {
    environment.write_file(environment.root.join("functions.sh"), SHELL_FUNCTIONS);
    environment.run_with_mock_network(&format!("source $SCRATCH/functions.sh; set -f; {script}"))
}

#[track_caller]
fn should_skip_without_network_tools() -> bool {
    should_skip_without_programs(&["curl", "openssl", "python3", "socat"])
}

#[test]
fn allowlist_applies_with_or_without_proxy_variables() {
    if should_skip_without_network_tools() {
        return;
    }
    let urls = "https://site.test site.test:8080 a.b.site.test other.test 203.0.113.5 pinned.test";
    let cases = [
        ("", "yy yy yy yy yy yy"),
        ("--net-block", "nn nn nn nn nn nn"),
        ("--net-allow site.test", "yy yy nn nn nn nn"),
        ("--net-allow site.test:443", "yy nn nn nn nn nn"),
        ("--net-allow *.site.test", "nn nn yy nn nn nn"),
        ("--net-allow 203.0.113.5:80", "nn nn nn nn yy ny"),
        ("--net-block --net-allow pinned.test", "nn nn nn nn ny yy"),
    ];
    let script = cases.map(|(flags, _)| format!("probe_urls '{flags}' {urls}")).join("\n");
    let results = run_network_script(&TestEnvironment::new(), &script).assert_success();
    assert_eq!(results.lines().collect::<Vec<_>>(), cases.map(|(_, expected)| expected));
}

#[test]
fn blocked_hosts_are_reported_without_dns_lookup() {
    if should_skip_without_network_tools() {
        return;
    }
    let script = r"probe_urls '--net-allow site.test:80 --net-allow inside.test' \
            site.test site.test:8080 secret.other.test inside.test registry.npmjs.org \
            203.0.113.5:7000
        belljar --net-allow site.test curl -s other.test:81
        sort -u $SCRATCH/lookups";
    let output = run_network_script(&TestEnvironment::new(), script);
    for line in [
        "refused site.test:8080 (--net-allow site.test:8080 would allow it)",
        "refused secret.other.test:80 (--net-allow secret.other.test would allow it)",
        "refused inside.test:80, at the local address 10.0.0.5 (--net-allow 10.0.0.5:80 would",
        "refused registry.npmjs.org:80 (--net-allow npm would allow it)",
        "refused 203.0.113.5:7000 (--net-allow 203.0.113.5:7000 would allow it)",
    ] {
        assert_contains(&output.stderr, line);
    }
    assert_eq!(output.stderr.lines().count(), 6, "{output:?}");

    let expected_lines = [
        "yy nn nn nn nn nn",
        "belljar: refused other.test:81 (--net-allow other.test:81 would allow it)",
        "inside.test",
        "site.test",
    ];
    assert_eq!(output.assert_success(), expected_lines.join("\n"));
}

#[test]
fn name_with_local_address_requires_rule_for_that_address() {
    if should_skip_without_network_tools() {
        return;
    }
    // turncoat.test resolves to a public address once, and then to a local one.
    let script = r#"for address in 10.0.0.6 10.0.0.5 localhost:80; do
            probe_urls "--net-allow *.test --net-allow $address" inside.test loop.test
        done
        belljar --net-allow turncoat.test curl -sI turncoat.test | grep -o 'Served-At: [0-9.]*'
        grep -c turncoat $SCRATCH/lookups
        probe_urls '--net-allow turncoat.test' turncoat.test"#;
    assert_eq!(
        run_network_script(&TestEnvironment::new(), script).assert_success(),
        "nn nn\nyy nn\nnn yy\nServed-At: 203.0.113.5\n1\nnn"
    );
}

#[test]
fn host_loopback_is_reachable_only_on_allowed_ports() {
    if should_skip_without_network_tools() {
        return;
    }
    let script = r#"for host in site.test localhost:8080 127.0.0.1:80 localhost; do
            probe_urls "--net-allow $host" localhost 127.0.0.1:8080
        done

        export -f retry
        belljar --net-allow localhost bash -c '
            touch started
            socat TCP-LISTEN:9001,bind=127.0.0.1 "EXEC:echo own" &
            for port in 9001 9000; do retry socat -u TCP:127.0.0.1:$port - 2> /dev/null; done' &
        retry test -e started
        socat TCP-LISTEN:9000 'EXEC:echo late'
        wait"#;
    assert_eq!(
        run_network_script(&TestEnvironment::new(), script).assert_success(),
        "nn nn\nnn yy\nyy nn\nyy yy\nown\nlate"
    );
}

#[test]
fn only_published_ports_accept_host_connections() {
    if should_skip_without_network_tools() {
        return;
    }
    let script = r#"read_port() { socat -u TCP:127.0.0.1:$1 - 2> /dev/null | grep .; }
        for flags in --net-block '--net-allow localhost'; do
            rm -f finished
            belljar $flags --publish 9000 bash -c '
                for port in 9001 9000; do
                    socat TCP-LISTEN:$port,fork,bind=127.0.0.1 "EXEC:echo $port" &
                done
                until test -e finished; do sleep 0.05; done' &
            retry read_port 9000
            read_port 9001 || echo closed
            socat -u TCP:203.0.113.5:9000 - 2> /dev/null || echo only-loopback
            touch finished
            wait
        done | xargs
        belljar --net-block --publish 8080 echo ran"#;
    let output = run_network_script(&TestEnvironment::new(), script)
        .assert_rejected("cannot publish port 8080");
    assert_eq!(output.stdout, ["9000 closed only-loopback"; 2].join(" "));
}

#[test]
fn real_clients_fetch_from_allowed_host() {
    if should_skip_without_network_tools() || should_skip_without_programs(&["git", "node", "npm"])
    {
        return;
    }
    let environment = TestEnvironment::new();
    let web_root = environment.root.join("www");
    environment.write_file(
        web_root.join("greet"),
        r#"{"name":"greet","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"version":"1.0.0"}}}"#,
    );
    environment.write_file(
        web_root.join("simple/greet/index.html"),
        r#"<a href="greet-2.0.tar.gz">greet-2.0.tar.gz</a>"#,
    );
    environment.run_expecting_success(
        "cd $SCRATCH/www
        git init -q source
        git -C source commit -q --allow-empty -m cloned
        git clone -q --bare source repo.git
        git -C repo.git update-server-info",
    );
    environment.write_file(
        "fetch.js",
        "fetch(process.argv[2])
            .then(response => response.text(), error => error.cause.code)
            .then(text => console.log(text.trim()));",
    );
    let script = r"export {GIT_SSL_CAINFO,NODE_EXTRA_CA_CERTS,PIP_CERT}=$SCRATCH/cert.pem
        export https_proxy=http://hosts-own.test no_proxy=site.test
        belljar --net-allow site.test bash -euc '
            git clone -q https://site.test/repo.git
            git -C repo log --format=%s
            npm view --cafile $PIP_CERT --fetch-retries 0 --no-update-notifier \
                --registry https://site.test greet version
            python3 -m pip index versions --retries 0 --disable-pip-version-check \
                -i https://site.test/simple greet | grep ^greet
            for url in https://site.test http://site.test:8080 http://other.test; do
                node fetch.js $url/hello
            done'";
    let output = run_network_script(&environment, script);
    assert_contains(&output.stderr, "refused other.test (--net-allow other.test would allow it)");
    assert_eq!(output.assert_success(), "cloned\n1.0.0\ngreet (2.0)\nhello\nhello\nENOTFOUND");
}

#[test]
fn only_allowed_requests_reach_upstream_proxy() {
    if should_skip_without_network_tools() {
        return;
    }
    let environment = TestEnvironment::new();
    environment.write_file(
        "upstream.sh",
        r"sed -nu '/^GET/p; /^.$/q' >> $SCRATCH/requests
        printf 'HTTP/1.0 200 OK\r\n\r\nrelayed\n'",
    );
    let script = "socat TCP-LISTEN:3128,fork EXEC:'sh upstream.sh' 2> /dev/null &
        retry socat -u /dev/null TCP:127.0.0.1:3128 2> /dev/null
        http_proxy=http://127.0.0.1:3128 belljar --net-allow site.test sh -c '
            curl -s site.test/hello
            curl -fs other.test/hello || echo refused'
        cut -d ' ' -f 2 $SCRATCH/requests";
    assert_eq!(
        run_network_script(&environment, script).assert_success(),
        "relayed\nrefused\nhttp://site.test/hello"
    );
}

#[test]
fn proxy_connection_is_not_reused_across_hosts() {
    if should_skip_without_network_tools() {
        return;
    }
    let script = r"belljar --net-allow '*.site.test' curl -sI a.site.test b.site.test other.test |
        tr -d '\r' | grep -E '^(Served-For|HTTP)'";
    let expected_lines = [
        "HTTP/1.1 200 OK",
        "Served-For: a.site.test",
        "HTTP/1.1 200 OK",
        "Served-For: b.site.test",
        "HTTP/1.1 403 Forbidden",
    ];
    let headers = run_network_script(&TestEnvironment::new(), script).assert_success();
    assert_eq!(headers, expected_lines.join("\n"));
}

#[test]
fn response_to_malformed_request_names_the_cause() {
    if should_skip_without_network_tools() {
        return;
    }
    // Each request is a format string for `printf`.
    let cases = [
        (r"\x16\x03\x01 nonsense\r\n\r\n", "400", "invalid token"),
        (r"GET /hello HTTP/1.1\r\n\r\n", "400", "an absolute http:// URL"),
        (r"CONNECT site.test HTTP/1.1\r\n\r\n", "400", "needs a port"),
        (r"CONNECT site.test:99999 HTTP/1.1\r\n\r\n", "400", "from 1 to 65535"),
        (r"CONNECT site..test:80 HTTP/1.1\r\n\r\n", "400", "neither a host"),
        (r"CONNECT site.test:80 HTTP/1.1\r\nHost", "400", "ends before its headers"),
        (r"CONNECT site.test:80 HTTP/1.1\r\nA: %01000000d", "431", "longer than"),
        (r"CONNECT site.test:9 HTTP/1.1\r\n\r\n", "502", "Connection refused"),
        (r"CONNECT site.test:7000 HTTP/1.1\r\n\r\nearly", "200", "early"),
    ];
    let requests = cases.map(|(request, ..)| format!("'{request}'")).join(" ");
    let script = format!(
        r#"belljar --net-allow site.test bash -c '
            for request; do
                printf "$request" | socat -t 20 - TCP:${{http_proxy#http://}} | tr -d "\r\n"
                echo
            done' - {requests}"#
    );
    let responses = run_network_script(&TestEnvironment::new(), &script).assert_success();
    assert_eq!(responses.lines().count(), cases.len());
    for (response, (_, status_code, reason)) in responses.lines().zip(cases) {
        assert!(response.starts_with(&format!("HTTP/1.1 {status_code}")), "{response}");
        assert_contains(response, reason);
    }
}

#[test]
fn end_of_connection_is_forwarded_faithfully() {
    if should_skip_without_network_tools() {
        return;
    }
    // Port 7003 saves what it receives, and port 7002 echoes once and then resets the connection.
    let script = "belljar --no-checkpoint --net-allow site.test bash -c '
            head -c 1M /dev/zero > /dev/tcp/site.test/7003'
        is_upload_complete() { cmp -s $SCRATCH/received <(head -c 1M /dev/zero); }
        retry is_upload_complete
        echo complete
        belljar --net-allow site.test bash -c '
            exec 3<> /dev/tcp/site.test/7002
            echo cut >&3
            cat <&3'";
    let output = run_network_script(&TestEnvironment::new(), script);
    assert_eq!(output.assert_failure("reset by peer").stdout, "complete\ncut");
}

/// Prints how many of 500 concurrent connections echo correctly, and the size of a 5 GiB download.
/// It then creates the file `fetched`, and exits when that file is removed.
const LOAD_CLIENT: &str = r#"
import os, socket, time

address = socket.gethostbyname("site.test")
connections = [socket.socket() for _ in range(500)]
payloads = [b"%05d" % index * 8000 for index in range(500)]
for connection in connections:
    connection.setblocking(False)
    connection.connect_ex((address, 7000))
    connection.setblocking(True)
for connection, payload in zip(connections, payloads):
    connection.sendall(payload)
echoes = [connection.recv(40000, socket.MSG_WAITALL) for connection in connections]
print(sum(echo == payload for echo, payload in zip(echoes, payloads)))

download = socket.create_connection(("site.test", 7001))
download.sendall(b"5120\n")
buffer = bytearray(1 << 20)
total_bytes = 0
while length := download.recv_into(buffer):
    total_bytes += length
print(total_bytes, flush=True)

open("fetched", "w")
while os.path.exists("fetched"):
    time.sleep(0.05)
"#;

#[test]
fn proxy_memory_is_bounded_under_load() {
    const MAX_PROXY_KILOBYTES: u64 = 100_000;
    if should_skip_without_network_tools() {
        return;
    }
    let environment = TestEnvironment::new();
    environment.write_file("client.py", LOAD_CLIENT);
    let script = "set +f
        belljar --net-allow site.test python3 client.py &
        until test -e fetched; do kill -0 $!; sleep 0.05; done
        status_file=$(grep -ls 'Name:.belljar-proxy' /proc/[0-9]*/status || true)
        awk '/VmHWM/ { print $2 }' $status_file
        rm fetched
        wait";
    let output = run_network_script(&environment, script).assert_success();
    let values: Vec<u64> = output.lines().map(|line| line.parse().unwrap()).collect();
    let [echo_count, downloaded_bytes, peak_kilobytes] = values[..] else {
        panic!("expected three values:\n{output}");
    };
    assert_eq!(echo_count, 500);
    assert_eq!(downloaded_bytes, 5 << 30);
    assert!(peak_kilobytes < MAX_PROXY_KILOBYTES, "the proxy used {peak_kilobytes} kB");
}

#[test]
fn proxy_exits_when_run_is_killed() {
    if should_skip_without_network_tools() {
        return;
    }
    let script = "set +f
        is_proxy_running() { grep -qs belljar-proxy /proc/[0-9]*/comm; }
        belljar --net-allow site.test --publish 9000 bash -c 'touch started; sleep 60' &
        retry test -e started
        is_proxy_running
        kill -KILL $!
        retry eval '! is_proxy_running'
        belljar --net-block --publish 9000 echo free";
    assert_eq!(run_network_script(&TestEnvironment::new(), script).assert_success(), "free");
}
