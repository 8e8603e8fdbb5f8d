//! Running scripts in namespaces, where a test can change the mounts, the network or the user.

use rustix::process::{getegid, geteuid};

use super::environment::TestEnvironment;
use super::output::CommandOutput;
use super::prerequisites::is_root;

/// The user id and primary group id in [`TestEnvironment::run_as_unprivileged_user`].
pub const UNPRIVILEGED_UID: u32 = 4242;
/// The secondary group of [`UNPRIVILEGED_UID`].
pub const SECONDARY_GID: u32 = 4243;

/// Configures a new network namespace, and waits until the servers of internet.py are listening.
const MOCK_NETWORK_SETUP: &str = r"
    cd $SCRATCH
    mkdir -p www
    echo hello > www/hello
    PATH=$PATH:/usr/sbin:/sbin ip -batch - <<< 'link set lo up
        address add 203.0.113.5/32 dev lo
        address add 203.0.113.53/32 dev lo
        address add 10.0.0.5/32 dev lo'
    echo nameserver 203.0.113.53 > resolv.conf
    printf '127.0.0.1 localhost\n203.0.113.5 pinned.test\n' > hosts
    mount --bind resolv.conf /etc/resolv.conf
    mount --bind hosts /etc/hosts
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=site.test \
        -addext subjectAltName=DNS:site.test -keyout key.pem -out cert.pem 2> /dev/null
    read -r < <(python3 internet.py 2> log)
    cd ~/app";

impl TestEnvironment {
    /// Runs `script` as the current user, in a mount namespace that `setup_script` has changed.
    #[track_caller]
    pub fn run_with_mounts(&self, setup_script: &str, script: &str) -> CommandOutput {
        self.run_as_current_user(&[], setup_script, script)
    }

    /// Runs `script` in a network namespace that has the servers of internet.py.
    #[track_caller]
    pub fn run_with_mock_network(&self, script: &str) -> CommandOutput {
        self.write_file(self.root.join("internet.py"), include_str!("internet.py"));
        // The script is the init process of a PID namespace, so the servers exit with it.
        let unshare_options = ["--net", "--pid", "--kill-child", "--mount-proc"];
        self.run_as_current_user(&unshare_options, MOCK_NETWORK_SETUP, script)
    }

    /// Runs `setup_script` as root in a mount namespace, and then `script` as
    /// [`UNPRIVILEGED_UID`], whose home directory is `/home/user`. Requires root.
    #[track_caller]
    pub fn run_as_unprivileged_user(&self, setup_script: &str, script: &str) -> CommandOutput {
        let uid = UNPRIVILEGED_UID;
        let setup_script = format!(
            r#"cp --remove-destination "$(readlink -f "$SCRATCH/bin/belljar")" "$SCRATCH/bin/"
            chown -R {uid}:{uid} "$HOME"
            mount -t tmpfs -o mode=755 home /home
            mkdir /home/user
            mount --bind "$HOME" /home/user
            export HOME=/home/user
            cd ~/app
            {setup_script}"#
        );
        let switch_user = format!("setpriv --reuid {uid} --regid {uid} --groups {SECONDARY_GID}");
        self.run_in_namespaces(&[], &setup_script, &switch_user, script)
    }

    #[track_caller]
    fn run_as_current_user(
        &self,
        unshare_options: &[&str],
        setup_script: &str,
        script: &str,
    ) -> CommandOutput {
        if is_root() {
            return self.run_in_namespaces(unshare_options, setup_script, "", script);
        }
        // An ordinary user can mount only as root of a user namespace. A nested user namespace
        // then restores the original ids.
        let unshare_options = [unshare_options, &["--map-root-user"]].concat();
        let uid = geteuid().as_raw();
        let gid = getegid().as_raw();
        let switch_user = format!("unshare --map-user={uid} --map-group={gid}");
        self.run_in_namespaces(&unshare_options, setup_script, &switch_user, script)
    }

    /// Runs `setup_script` in a new mount namespace, and then `script` under `switch_user`.
    #[track_caller]
    fn run_in_namespaces(
        &self,
        unshare_options: &[&str],
        setup_script: &str,
        switch_user: &str,
        script: &str,
    ) -> CommandOutput {
        let launcher = format!("{setup_script}\nexec {switch_user} bash -euo pipefail -c \"$0\"");
        let mut command = self.command("unshare");
        command.args(unshare_options).args(["--mount", "bash", "-euc", &launcher]);
        self.run_host_script(&mut command, script)
    }
}
