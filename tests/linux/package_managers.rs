//! Real package managers, with a local registry for each test.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::json;

use crate::support::{
    CommandOutput, TestEnvironment, should_skip_without_programs, should_skip_without_root,
};

/// An HTTP server on loopback for the directory `$SCRATCH/registry`.
struct LocalRegistry {
    server: Child,
    directory: PathBuf,
    url: String,
}

impl LocalRegistry {
    fn start(environment: &TestEnvironment) -> Self {
        let directory = environment.root.join("registry");
        std::fs::create_dir(&directory).unwrap();
        let mut server = environment
            .command("python3")
            .args(["-um", "http.server", "0", "--bind", "127.0.0.1"])
            .current_dir(&directory)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();

        // The first line has the URL in parentheses.
        let mut banner = String::new();
        BufReader::new(server.stdout.as_mut().unwrap()).read_line(&mut banner).unwrap();
        let url = banner.split(['(', ')']).nth(1).unwrap().trim_end_matches('/').to_owned();
        Self { server, directory, url }
    }

    fn write_file(&self, path: &str, contents: &str) {
        let path = self.directory.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
    }
}

impl Drop for LocalRegistry {
    fn drop(&mut self) {
        if let Err(error) = self.server.kill().and_then(|()| self.server.wait()) {
            eprintln!("cannot stop the registry at {}: {error}", self.url);
        }
    }
}

#[test]
fn npm_reinstalls_offline_from_cache_in_box() {
    if should_skip_without_programs(&["npm", "python3"]) {
        return;
    }
    let environment = TestEnvironment::new();
    let registry = LocalRegistry::start(&environment);
    let url = &registry.url;
    registry.write_file("package/package.json", r#"{"name":"greet","version":"1.0.0"}"#);
    registry.write_file("package/index.js", "console.log('hello')");
    environment.run_expecting_success("cd $SCRATCH/registry; tar czf greet.tgz package");
    let tarball_url = format!("{url}/greet.tgz");
    let metadata = json!({
        "name": "greet",
        "dist-tags": { "latest": "1.0.0" },
        "versions": {
            "1.0.0": { "name": "greet", "version": "1.0.0", "dist": { "tarball": tarball_url } },
        },
    });
    registry.write_file("greet", &metadata.to_string());
    environment.write_file("package.json", "{}");
    environment.write_file(
        "../.npmrc",
        format!(
            "registry={url}\naudit=false\nupdate-notifier=false\n//r.test/:_authToken=made-up\n"
        ),
    );
    let original_home = environment.list_home_directory();

    let load_package = r#"node -e 'require("greet")'"#;
    environment.run_in_box("", "npm install greet").assert_success();
    assert_eq!(environment.run_expecting_success(load_package), "hello");

    environment.run_expecting_success("rm -r node_modules");
    let reinstall = format!("npm ci --offline; {load_package}");
    environment.run_in_box("--net-block", &reinstall).assert_success();
    assert_eq!(environment.list_home_directory(), original_home);
}

#[test]
fn pip_install_reaches_host_only_in_project_venv() {
    if should_skip_without_programs(&["python3"]) {
        return;
    }
    let environment = TestEnvironment::new();
    let registry = LocalRegistry::start(&environment);
    registry.write_file("greet.py", "print('hello')\n");
    for (name, contents) in [
        ("METADATA", "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n"),
        ("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
        ("RECORD", ""),
    ] {
        registry.write_file(&format!("greet-1.0.dist-info/{name}"), contents);
    }
    environment.run_expecting_success(
        "cd $SCRATCH/registry
        python3 -m zipfile -c greet-1.0-py3-none-any.whl greet.py greet-1.0.dist-info",
    );

    let install =
        format!("-m pip install --disable-pip-version-check --no-index -f {} greet", registry.url);
    let install_for_user = format!("PIP_BREAK_SYSTEM_PACKAGES=1 python3 {install} --user");
    environment.run_in_box("", &install_for_user).assert_success();
    let install_in_venv = format!("python3 -m venv venv; venv/bin/python {install}");
    environment.run_in_box("", &install_in_venv).assert_success();

    let output =
        environment.run_in_box("--net-block", "python3 -m greet; venv/bin/python -m greet");
    assert_eq!(output.assert_success(), "hello\nhello");
    assert_eq!(environment.run_expecting_success("venv/bin/python -m greet"), "hello");
    assert_eq!(environment.run_expecting_success("ls ~/.local"), "state");
    assert_eq!(environment.run_expecting_success("ls -A ~ | xargs"), ".gitconfig .local app");
}

#[test]
fn cargo_rebuilds_offline_from_cache_in_box() {
    if should_skip_without_programs(&["rustc", "cargo", "python3"]) {
        return;
    }
    let toolchain =
        CommandOutput::capture(Command::new("rustc").args(["--print", "sysroot"])).assert_success();
    let environment = TestEnvironment::new();
    let registry = LocalRegistry::start(&environment);
    let url = &registry.url;

    registry.write_file(
        "greet-1.0.0/Cargo.toml",
        "[package]\nname = 'greet'\nversion = '1.0.0'\nedition = '2021'",
    );
    registry.write_file("greet-1.0.0/src/lib.rs", r#"pub fn greet() { println!("hello") }"#);
    let checksum = environment.run_expecting_success(
        "cd $SCRATCH/registry
        tar czf greet.crate greet-1.0.0
        sha256sum greet.crate | head -c 64",
    );
    let index_entry =
        json!({ "name": "greet", "vers": "1.0.0", "deps": [], "features": {}, "cksum": checksum });
    registry.write_file("gr/ee/greet", &index_entry.to_string());
    let index_config = json!({ "dl": format!("{url}/{{crate}}.crate") });
    registry.write_file("config.json", &index_config.to_string());

    environment.write_file("src/main.rs", "fn main() { greet::greet() }");
    environment.write_file(
        "Cargo.toml",
        "[package]
        name = 'app'
        edition = '2021'
        [dependencies]
        greet = { version = '1', registry = 'local' }",
    );
    let cargo_config = format!("[registries.local]\nindex = 'sparse+{url}/'");
    environment.write_file("../.cargo/config.toml", cargo_config);
    let original_home = environment.list_home_directory();

    let cargo = format!("PATH={toolchain}/bin:$PATH cargo");
    environment.run_in_box("", &format!("{cargo} build")).assert_success();
    assert_eq!(environment.run_expecting_success("target/debug/app"), "hello");

    environment.run_expecting_success("rm -r target");
    let output = environment.run_in_box("--net-block", &format!("{cargo} run -q --offline"));
    assert_eq!(output.assert_success(), "hello");
    assert_eq!(environment.list_home_directory(), original_home);
}

/// Switches to a disposable overlay of the root file system, so that a leak from the box cannot
/// install a package on the machine that runs the test.
const ENTER_DISPOSABLE_ROOT: &str = r#"
    cp --remove-destination "$(readlink -f $SCRATCH/bin/belljar)" $SCRATCH/bin/
    mkdir $SCRATCH/disposable
    mount -t tmpfs disposable $SCRATCH/disposable
    cd $SCRATCH/disposable
    mkdir upper work root
    mount -t overlay disposable -o lowerdir=/,upperdir=upper,workdir=work root
    mkdir -p root/$SCRATCH
    mount --bind $SCRATCH root/$SCRATCH
    for tree in proc sys dev; do mount --rbind /$tree root/$tree; done
    cd root
    pivot_root . .
    umount -l .
    cd ~/app"#;

#[test]
fn apt_installs_only_into_box_as_root() {
    if should_skip_without_root()
        || should_skip_without_programs(&["apt-get", "dpkg-deb", "python3"])
    {
        return;
    }
    let environment = TestEnvironment::new();
    let registry = LocalRegistry::start(&environment);
    let control_file = "\
Package: belljar-greet
Version: 1
Architecture: all
Maintainer: Test <test@example.test>
Description: greets
";
    registry.write_file("package/DEBIAN/control", control_file);
    let program_path = registry.directory.join("package/usr/bin/belljar-greet");
    environment.write_script(program_path, "echo hello");
    environment.run_expecting_success(
        "cd $SCRATCH/registry
        dpkg-deb -b package greet.deb
        {
            cat package/DEBIAN/control
            echo Filename: ./greet.deb
            echo Size: $(stat -c %s greet.deb)
            echo SHA256: $(sha256sum greet.deb | head -c 64)
        } > Packages",
    );

    let output = environment.run_with_mounts(
        &format!(
            "{ENTER_DISPOSABLE_ROOT}
            rm -rf /etc/apt/sources.list.d/* /etc/apt/apt.conf.d/* /etc/apt/apt.conf
            echo 'deb [trusted=yes] {} ./' > /etc/apt/sources.list",
            registry.url
        ),
        "belljar sh -c 'apt-get update && apt-get install -y belljar-greet' >&2
        belljar --net-block belljar-greet
        dpkg -s belljar-greet >&2 || test -e /usr/bin/belljar-greet || echo absent",
    );
    assert_eq!(output.assert_success(), "hello\nabsent");
}
