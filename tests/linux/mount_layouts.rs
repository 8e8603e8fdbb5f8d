//! Hosts with unusual paths, mounts, owners and namespaces.

use crate::support::{
    SECONDARY_GID, TestEnvironment, UNPRIVILEGED_UID, should_skip_without_programs,
    should_skip_without_root,
};

#[test]
fn project_path_may_contain_any_bytes() {
    let environment = TestEnvironment::new();
    let output = environment.run_expecting_success(
        r#"name=$'a,b:c d\\é\xff\n'
        export HOME=$SCRATCH/$name
        mkdir -p "$HOME/$name"
        cd "$HOME/$name"
        belljar sh -c 'touch real ~/boxed'
        belljar --readonly touch kept
        belljar --readonly test -e kept -a -e ~/boxed
        test ! -e ~/boxed
        ls
        belljar boxes | wc -l"#,
    );
    assert_eq!(output, "real\n2");
}

#[test]
fn state_directory_may_be_long_or_inside_project() {
    let environment = TestEnvironment::new();
    let other_environment = TestEnvironment::new_in("/var/tmp");
    let project = other_environment.project.display();
    let long_name = "x".repeat(150);
    for state_directory in [&format!("$SCRATCH/{long_name}/{long_name}"), "$PWD/.state"] {
        let script = format!(
            "cd {project}
            export BELLJAR_HOME={state_directory}
            belljar touch real ~/boxed
            belljar test -e ~/boxed
            rm real
            test ! -e ~/boxed
            belljar --readonly true
            belljar ls $BELLJAR_HOME"
        );
        environment.run_shell(&script).assert_failure("Permission denied");
    }
}

#[test]
fn writes_are_redirected_when_home_contains_a_mount() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success(
        "mkdir -p ~/media/disk ~/plain
        echo host | tee ~/.rc ~/plain/f
        ln -s plain ~/link
        truncate -s 20M ~/big",
    );
    let original_home = environment.list_home_directory();
    let output = environment.run_with_mounts(
        "mount -t tmpfs disk ~/media/disk
        echo mounted > ~/media/disk/f",
        "belljar sh -ec '
            cat ~/media/disk/f ~/link/f
            stat -c %s ~/big
            mkdir ~/dir
            for file in .rc new plain/f media/f media/disk/f dir/f; do echo box >> ~/$file; done'
        belljar cat ~/.rc ~/new ~/media/disk/f
        cat ~/media/disk/f",
    );
    assert_eq!(
        output.assert_success(),
        "mounted\nhost\n20971520\nhost\nbox\nbox\nmounted\nbox\nmounted"
    );
    assert_eq!(environment.list_home_directory(), original_home);
}

#[test]
fn host_changes_beside_a_mount_reach_mounted_box() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success("mkdir ~/disk; echo old > ~/.rc; touch ~/gone");
    let output = environment.run_with_mounts(
        "mount -t tmpfs disk ~/disk",
        "coproc belljar sh -c 'echo; read line'
        read -u ${COPROC[0]}
        echo new > ~/.rc
        rm ~/gone
        mkdir ~/later
        echo later > ~/later/f
        belljar sh -ec 'test ! -e ~/gone; echo box >> ~/later/f; cat ~/.rc ~/later/f'
        cat ~/later/f",
    );
    assert_eq!(output.assert_success(), "new\nlater\nbox\nlater");
}

#[test]
fn directory_removed_beside_a_mount_is_not_listed_as_change() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success("mkdir -p ~/chroot/proc ~/unused ~/used");
    let output = environment.run_with_mounts(
        "mount --rbind /proc ~/chroot/proc",
        "belljar touch ~/used/f
        rmdir ~/unused ~/used
        belljar changes | grep '^  '
        belljar ls ~",
    );
    assert_eq!(output.assert_success(), "  added    ~/used/f\napp\nchroot\nused");
}

#[test]
fn project_may_consist_of_nested_mounts() {
    let environment = TestEnvironment::new();
    let output = environment.run_with_mounts(
        "mount -t tmpfs outer ~/app
        cd ~/app
        mkdir inner
        mount -t tmpfs inner inner
        echo x > inner/f",
        "belljar touch real inner/real
        belljar --readonly sh -ec 'cat inner/f; touch kept inner/kept'
        echo * inner/*
        belljar --readonly sh -c 'echo * inner/*'",
    );
    let expected_lines =
        ["x", "inner real inner/f inner/real", "inner kept real inner/f inner/kept inner/real"];
    assert_eq!(output.assert_success(), expected_lines.join("\n"));
}

#[test]
fn rules_cover_bind_mount_of_home() {
    let environment = TestEnvironment::new();
    environment.run_expecting_success(
        "mkdir $SCRATCH/alias ~/.aws
        echo made-up | tee ~/.aws/credentials .env ~/public",
    );
    let output = environment.run_with_mounts(
        "mount --bind ~ $SCRATCH/alias",
        "belljar --deny .env grep -rls made-up $SCRATCH/alias || true",
    );
    assert_eq!(output.assert_success(), format!("{}/alias/public", environment.root.display()));
}

#[test]
fn only_required_entries_of_run_directory_are_visible() {
    let environment = TestEnvironment::new();
    environment.write_script("../node/bin/tool", "echo tool");
    environment.run_expecting_success(
        "mkdir $SCRATCH/etc
        ln -s ../run/resolver/stub.conf $SCRATCH/etc/resolv.conf",
    );
    let output = environment.run_with_mounts(
        "mount -t tmpfs run /run
        mkdir -p /run/resolver /run/user/7/fnm /run/bin
        echo nameserver > /run/resolver/stub.conf
        touch /run/other /run/resolver/other
        ln -s ~/node /run/user/7/fnm/shell
        cp ~/node/bin/tool /run/bin/second
        mount --bind $SCRATCH/etc /etc",
        "export XDG_RUNTIME_DIR=/run/user/7
        export PATH=/run/user/7/fnm/shell/bin:/run/bin:$PATH
        belljar sh -ec '
            cat /etc/resolv.conf
            tool
            second
            touch $XDG_RUNTIME_DIR/own
            find /run -name other'
        ls $XDG_RUNTIME_DIR",
    );
    assert_eq!(output.assert_success(), "nameserver\ntool\ntool\nfnm");
}

#[test]
fn user_directories_below_directories_set_up_as_root_are_writable() {
    if should_skip_without_root() {
        return;
    }
    let output = TestEnvironment::new().run_as_unprivileged_user(
        &format!(
            "mount -t tmpfs -o mode=755 srv /srv
            mkdir -p /srv/site /srv/a/b/c/tools
            chown {UNPRIVILEGED_UID}:{UNPRIVILEGED_UID} /srv/site /srv/a/b/c/tools"
        ),
        r#"files="$HOME/f /srv/site/f /srv/a/b/c/tools/f /var/tmp/$(basename $SCRATCH)"
        TOOLS=/srv/a/b/c/tools belljar touch real $files
        ls
        ls $files 2> /dev/null | wc -l || true
        belljar ls $files | wc -l
        belljar touch /srv/f"#,
    );
    assert_eq!(output.assert_failure("/srv/f").stdout, "real\n0\n4");
}

#[test]
fn user_files_with_foreign_group_or_parent_set_up_as_root_are_writable() {
    if should_skip_without_root() {
        return;
    }
    let output = TestEnvironment::new().run_as_unprivileged_user(
        &format!(
            "mkdir -p ~/team/docs ~/root-owned/mine
            echo host | tee ~/notes ~/team/docs/f > /dev/null
            chown -R {UNPRIVILEGED_UID}:{SECONDARY_GID} ~/notes ~/team
            chown {UNPRIVILEGED_UID}:{UNPRIVILEGED_UID} ~/root-owned/mine"
        ),
        r#"export CACHE=~/root-owned/mine
        files="$HOME/notes $HOME/team/docs/f $HOME/team/new $CACHE/f"
        belljar sh -ec "for file in $files; do echo box >> \$file; done"
        belljar cat $files | xargs
        cat ~/notes ~/team/docs/f | xargs"#,
    );
    assert_eq!(output.assert_success(), "host box host box box box\nhost host");
}

#[test]
fn ssh_accepts_system_config_set_up_as_root() {
    if should_skip_without_root() || should_skip_without_programs(&["ssh"]) {
        return;
    }
    let uid = UNPRIVILEGED_UID;
    let output = TestEnvironment::new().run_as_unprivileged_user(
        &format!(
            "cp /etc/passwd $SCRATCH
            echo user:x:{uid}:{uid}::/home/user:/bin/sh >> $SCRATCH/passwd
            mount --bind $SCRATCH/passwd /etc/passwd
            mount -t tmpfs -o mode=755 ssh /etc/ssh
            mkdir /etc/ssh/ssh_config.d
            echo 'Include /etc/ssh/ssh_config.d/*.conf' > /etc/ssh/ssh_config
            echo 'Port 2222' > /etc/ssh/real
            ln -s ../real /etc/ssh/ssh_config.d/a.conf"
        ),
        "belljar ssh -TG example.test | grep '^port '",
    );
    assert_eq!(output.assert_success(), "port 2222");
}

#[test]
fn socket_in_directory_set_up_as_root_is_unreachable() {
    if should_skip_without_root() || should_skip_without_programs(&["socat"]) {
        return;
    }
    let output = TestEnvironment::new().run_as_unprivileged_user(
        "mount -t tmpfs -o mode=755 srv /srv
        mkdir /srv/service /srv/disk
        mount -t tmpfs disk /srv/disk
        for socket in /srv/socket /srv/service/socket; do
            listen=UNIX-LISTEN:$socket,mode=666,accept-timeout=30
            socat -T 30 $listen SYSTEM:'echo reached' > /dev/null 2>&1 &
            until test -S $socket; do sleep 0.01; done
        done",
        "for socket in /srv/socket /srv/service/socket; do
            belljar socat -u UNIX-CONNECT:$socket - 2> /dev/null || echo refused
            socat -u UNIX-CONNECT:$socket -
        done",
    );
    assert_eq!(output.assert_success(), "refused\nreached\nrefused\nreached");
}

#[test]
fn parent_shell_may_be_outside_pid_namespace() {
    TestEnvironment::new().run_expecting_success(
        "unshare -rpf --mount-proc belljar touch real ~/boxed
        test -e real
        test ! -e ~/boxed",
    );
}

#[test]
fn root_of_user_namespace_is_isolated() {
    let environment = TestEnvironment::new();
    environment.write_file(".env", "secret\n");
    let script = "unshare -r belljar --deny .env sh -c 'touch real ~/boxed; cat .env'";
    environment.run_shell(script).assert_failure("Permission denied");
    environment.run_expecting_success("test -e real; test ! -e ~/boxed");
}
