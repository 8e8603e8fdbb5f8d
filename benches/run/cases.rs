//! The start-up time, throughput and memory use of a run.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};

use crate::fixture::{
    MOUNT_SERVER_EXIT_DELAY, TRUE_IN_BOX, build_bubblewrap_command, compare_commands,
    compare_with_cooldown, create_developer_environment, time_after_cooldown,
};
use crate::support::table::{measure_medians, print_comparison, print_measurement};
use crate::support::{BenchEnvironment, time_command};

pub fn measure_warm_start() {
    let environment = create_developer_environment();
    let mut belljar = environment.build_command("app", TRUE_IN_BOX);
    let mut bwrap = build_bubblewrap_command(&environment, &["true"]);
    let [duration, peer_duration] = compare_with_cooldown(500, &mut belljar, &mut bwrap);
    print_comparison("`true`, box used a moment ago", duration, "bubblewrap", peer_duration, "0.5");
}

pub fn measure_start_with_allowlist() {
    let environment = create_developer_environment();
    let command_line = ["belljar", "--no-checkpoint", "--net-allow", "npm", "true"];
    let mut belljar = environment.build_command("app", &command_line);
    let mut bwrap = build_bubblewrap_command(&environment, &["--unshare-net", "true"]);
    let [duration, peer_duration] = compare_with_cooldown(300, &mut belljar, &mut bwrap);
    let label = "`true` with `--net-allow`";
    print_comparison(label, duration, "bubblewrap, no network", peer_duration, "2");
}

pub fn measure_idle_start() {
    const BOX_COUNT: usize = 60;
    let environment = create_developer_environment();
    let create_box = "cp -r app app$n; $BELLJAR -C app$n --no-checkpoint true";
    environment.run_shell("", &format!("for n in $(seq {BOX_COUNT}); do {create_box}; done"));
    sleep(MOUNT_SERVER_EXIT_DELAY);

    let mut box_number = 0;
    let mut sample_belljar = || {
        box_number += 1;
        let mut belljar = environment.build_command(&format!("app{box_number}"), TRUE_IN_BOX);
        time_after_cooldown(&mut belljar)
    };
    let mut bwrap = build_bubblewrap_command(&environment, &["true"]);
    let [duration, peer_duration] =
        measure_medians(BOX_COUNT, [&mut sample_belljar, &mut || time_after_cooldown(&mut bwrap)]);
    print_comparison("`true`, from idle", duration, "bubblewrap", peer_duration, "1");
}

pub fn measure_start_with_dirty_pages() {
    let environment = create_developer_environment();
    let time_after_write = |mut command: Command| {
        environment.run_shell(
            "",
            "$BELLJAR -C app reset; rm -f $SCRATCH/dirty; head -c 1G /dev/zero > $SCRATCH/dirty",
        );
        time_command(&mut command)
    };
    let mut sample_belljar = || time_after_write(environment.build_command("app", TRUE_IN_BOX));
    let mut sample_bwrap = || time_after_write(build_bubblewrap_command(&environment, &["true"]));
    let [duration, peer_duration] = measure_medians(3, [&mut sample_belljar, &mut sample_bwrap]);
    let label = "`true` in a new box, 1 GB of dirty data";
    print_comparison(label, duration, "bubblewrap", peer_duration, "no delay");
}

pub fn measure_workloads() {
    let environment = create_developer_environment();
    environment.run_shell(
        "app",
        r#"for d in $(seq 300); do mkdir $d; (cd $d; seq 200 | split -l 1); done; git add .; git commit -qm all
        for n in $(seq 30); do printf '#include <stdio.h>\n#include <stdlib.h>\nint f%s(void) { return puts(""); }' $n > $n.c; done
        sleep 1; git status > /dev/null; sync"#,
    );
    for (label, script) in [
        ("`git status` ten times, 60,000 files", "for n in $(seq 10); do git status; done"),
        ("Compiling 30 C files", "for f in *.c; do cc -O2 -c $f; done"),
    ] {
        let mut in_box =
            environment.build_command("app", &["belljar", "--no-checkpoint", "sh", "-c", script]);
        let mut on_host = environment.build_command("app", &["sh", "-c", script]);
        let [duration, host_duration] = compare_commands(31, &mut in_box, &mut on_host);
        print_comparison(label, duration, "host", host_duration, "1.03");
    }
}

pub fn measure_pty_throughput() {
    let environment = create_developer_environment();
    environment.run_shell("app", "head -c 24M /dev/urandom | base64 > text");
    let mut sample_belljar =
        || time_on_pty(&environment, &["belljar", "--no-checkpoint", "cat", "text"]);
    let mut sample_host = || time_on_pty(&environment, &["cat", "text"]);
    let [duration, host_duration] = measure_medians(21, [&mut sample_belljar, &mut sample_host]);
    print_comparison("32 MB of text to a terminal", duration, "plain pty", host_duration, "1.25");
}

/// Times a command that writes more than 32 MiB to a new pseudoterminal.
fn time_on_pty(environment: &BenchEnvironment, command_line: &[&str]) -> Duration {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = openpt(flags).unwrap();
    unlockpt(&master).unwrap();
    let open_slave = || ioctl_tiocgptpeer(&master, flags).unwrap();

    let start_time = Instant::now();
    let mut child = environment
        .build_command("app", command_line)
        .stdin(open_slave())
        .stdout(open_slave())
        .spawn()
        .unwrap();
    let mut master = File::from(master);
    let mut buffer = vec![0; 1 << 16];
    let mut total_bytes = 0;
    // A read fails with EIO after the last slave descriptor is closed.
    while let Ok(length @ 1..) = master.read(&mut buffer) {
        total_bytes += length;
    }
    assert!(child.wait().unwrap().success());
    assert!(total_bytes > 32 << 20);
    start_time.elapsed()
}

pub fn measure_memory() {
    let environment = create_developer_environment();
    let mut supervisor = environment
        .build_command("app", &["belljar", "sh", "-c", "sleep 0.2; echo; cat"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(supervisor.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();

    let statuses = read_statuses_of_process_and_children(supervisor.id());
    assert_eq!(statuses.len(), 3, "expected the supervisor, the init process and the mount server");
    for (label, field, target) in [
        ("Resident memory of our three processes", "VmRSS:", "10 MB"),
        ("The same, less the pages of files", "RssAnon:", ""),
    ] {
        let kilobytes: u32 =
            statuses.iter().map(|status| parse_status_field(status, field).unwrap()).sum();
        print_measurement(label, format_args!("{:.1} MB", f64::from(kilobytes) / 1000.0), target);
    }
    drop(supervisor.stdin.take());
    supervisor.wait().unwrap();
}

/// Returns the contents of `/proc/PID/status` for `pid` and for each of its children.
fn read_statuses_of_process_and_children(pid: u32) -> Vec<String> {
    let mut statuses = Vec::new();
    for entry in fs::read_dir("/proc").unwrap() {
        // The entry is not a process, or the process has exited.
        let Ok(status) = fs::read_to_string(entry.unwrap().path().join("status")) else { continue };
        if ["Pid:", "PPid:"].iter().any(|field| parse_status_field(&status, field) == Some(pid)) {
            statuses.push(status);
        }
    }
    statuses
}

fn parse_status_field(status: &str, field: &str) -> Option<u32> {
    let value = status.lines().find_map(|line| line.strip_prefix(field))?;
    value.split_whitespace().next()?.parse().ok()
}
