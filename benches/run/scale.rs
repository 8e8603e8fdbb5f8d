//! Boxes and rules at a typical size and at ten times that size.

use std::thread::sleep;

use crate::fixture::{
    MOUNT_SERVER_EXIT_DELAY, TRUE_IN_BOX, build_bubblewrap_command, compare_commands,
    compare_with_cooldown, create_developer_environment,
};
use crate::support::table::{format_duration, print_comparison, print_measurement};
use crate::support::time_command;

/// The overlay's copy of `~/.cache`, as a shell word.
const OVERLAY_CACHE: &str = "~/.local/state/belljar/boxes/*/overlay/$HOME/.cache";

pub fn measure_large_overlay() {
    for (file_count, directory_count) in [("20,000", 20), ("200,000", 200)] {
        let environment = create_developer_environment();
        let build_belljar = |arguments: &[&str]| {
            environment.build_command("app", &[&["belljar"], arguments].concat())
        };
        let build_shell = |script: &str| environment.build_command("app", &["sh", "-c", script]);
        let create_files = format!(
            "cd ~/.cache; for n in $(seq {directory_count}); do mkdir $n; (cd $n; seq 100 | split -l 1; touch $(seq 900)); done"
        );
        let fill_overlay = format!("$BELLJAR --no-checkpoint sh -c '{create_files}'; sync");
        environment.run_shell("app", &fill_overlay);

        let mut belljar = environment.build_command("app", TRUE_IN_BOX);
        let mut bwrap = build_bubblewrap_command(&environment, &["true"]);
        let [duration, peer_duration] = compare_with_cooldown(100, &mut belljar, &mut bwrap);
        let label = format!("`true`, {file_count} files in the box");
        print_comparison(&label, duration, "bubblewrap, empty", peer_duration, "");

        let mut changes = build_belljar(&["changes"]);
        let mut find = build_shell(&format!("find {OVERLAY_CACHE} -size -1"));
        let [duration, peer_duration] = compare_commands(5, &mut changes, &mut find);
        let label = format!("`changes`, {file_count} files in the box");
        print_comparison(&label, duration, "`find`", peer_duration, "");

        let copy_duration =
            time_command(&mut build_shell(&format!("cp -a {OVERLAY_CACHE} ~/copy; sync")));
        let remove_duration = time_command(&mut build_shell("rm -r ~/copy"));
        let reset_duration = time_command(&mut build_belljar(&["reset"]));
        let label = format!("`reset` of {file_count} files");
        print_comparison(&label, reset_duration, "`rm`", remove_duration, "");

        environment.run_shell("app", &fill_overlay);
        let apply_duration = time_command(&mut build_belljar(&["apply", "--all"]));
        let peer_duration = copy_duration + remove_duration;
        let label = format!("`apply` of {file_count} files");
        print_comparison(&label, apply_duration, "`cp` and `rm`", peer_duration, "");
    }
}

pub fn measure_many_boxes() {
    for box_count in [50, 500] {
        let environment = create_developer_environment();
        let create_box = "mkdir p$n; $BELLJAR -C p$n sh -c 'seq 100 | split -l 5 - ~/.cache/'";
        let script = format!("for n in $(seq {box_count}); do {create_box}; done; sync");
        environment.run_shell("", &script);
        sleep(MOUNT_SERVER_EXIT_DELAY);

        let mut belljar = environment.build_command("app", TRUE_IN_BOX);
        let mut bwrap = build_bubblewrap_command(&environment, &["true"]);
        let [duration, peer_duration] = compare_with_cooldown(100, &mut belljar, &mut bwrap);
        let label = format!("`true`, among {box_count} boxes");
        print_comparison(&label, duration, "bubblewrap", peer_duration, "");

        let mut boxes = environment.build_command("app", &["belljar", "boxes"]);
        let du_script = "du -s .local/state/belljar/boxes/*/overlay";
        let mut du = environment.build_command("", &["sh", "-c", du_script]);
        let [duration, peer_duration] = compare_commands(11, &mut boxes, &mut du);
        let label = format!("`boxes`, with {box_count}");
        print_comparison(&label, duration, "`du`", peer_duration, "");

        environment.run_shell("", "rm -r p*");
        let mut prune = environment.build_command("app", &["belljar", "boxes", "prune"]);
        let duration = time_command(&mut prune);
        print_measurement(&format!("`boxes prune` of {box_count}"), format_duration(duration), "");
    }
}

pub fn measure_denied_paths() {
    for path_count in [20, 200] {
        let environment = create_developer_environment();
        let paths: Vec<_> =
            (0..path_count).map(|index| format!("services/{}/secret-{index}", index / 4)).collect();
        let create_files = "for f; do mkdir -p ${f%/*}; touch $f; done";
        environment.run_shell("app", &format!("set -- {}; {create_files}", paths.join(" ")));

        let mut belljar = environment.build_command("app", &["belljar", "--no-checkpoint"]);
        let mut bwrap = build_bubblewrap_command(&environment, &[]);
        for path in &paths {
            belljar.args(["--deny", path]);
            bwrap.args(["--ro-bind", "/dev/null"]).arg(environment.home.join("app").join(path));
        }
        belljar.arg("true");
        bwrap.arg("true");
        let [duration, peer_duration] = compare_with_cooldown(50, &mut belljar, &mut bwrap);
        let label = format!("`true`, with {path_count} denied paths");
        print_comparison(&label, duration, "bubblewrap", peer_duration, "0.5");
    }
}

pub fn measure_deny_globs() {
    for (directory_count, match_count) in [(300, 100), (3000, 1000)] {
        let environment = create_developer_environment();
        let create_files = format!(
            "mkdir $(seq {directory_count}); for n in $(seq {directory_count}); do seq -f $n/%g 100; done | xargs touch
            seq -f %g/.envrc {match_count} | xargs touch; sync"
        );
        environment.run_shell("app", &create_files);

        let command_line = ["belljar", "--no-checkpoint", "--deny=**/.envrc", "true"];
        let mut belljar = environment.build_command("app", &command_line);
        let mut find = environment.build_command("app", &["find", "-name", ".envrc"]);
        let [duration, peer_duration] = compare_with_cooldown(11, &mut belljar, &mut find);
        let file_count = directory_count * 100;
        let label = format!("`true`, with a glob that matches {match_count} of {file_count} files");
        print_comparison(&label, duration, "`find`", peer_duration, "");
    }
}
