//! What belljar writes to standard error before and after a command.

use belljar_common::escape::{escape_for_display, format_command};
use belljar_policy::{Limit, Plan};
use belljar_project::report::{format_counts, format_git_setting, format_skipped_paths};
use belljar_project::{ProjectContext, RunEvent, RunReport};
use belljar_sandbox::Outcome;

use crate::ui::print_notice;

const MAX_LIST_LINES: usize = 20;

/// `is_interactive` adds the notices that a script does not need.
pub fn print_event(plan: &Plan, event: RunEvent<'_>, is_interactive: bool) {
    match event {
        RunEvent::PathsSkipped(paths) => {
            if let Some(notice) = format_skipped_paths("checkpoint", paths) {
                print_notice(notice);
            }
        }
        RunEvent::Starting if is_interactive => {
            if !plan.environment.withheld.is_empty() {
                let names = format_command(&plan.environment.withheld);
                print_notice(format_args!("withheld {names} (--env NAME passes one)"));
            }
            plan.notices.iter().for_each(print_notice);
        }
        RunEvent::Starting => {}
        RunEvent::CheckpointFailed(error) => print_notice(error),
        RunEvent::GitSettingAdded(setting) => print_notice(format_args!(
            "git will now run a program outside the box: {}; `belljar undo` removes it",
            format_git_setting(setting)
        )),
    }
}

pub fn print_report(
    context: &ProjectContext,
    plan: &Plan,
    report: &RunReport,
    is_interactive: bool,
) {
    print_incidents(plan, &report.outcome);
    if is_interactive {
        print_summary(report, context.has_redirected_writes(report));
    } else if report.outcome.status != 0 {
        plan.notices.iter().for_each(print_notice);
    }
}

fn print_incidents(plan: &Plan, outcome: &Outcome) {
    print_truncated_list(&outcome.created_protected_paths, |path| {
        format!("{} is protected, but was created during the run", escape_for_display(path))
    });
    let condition = if plan.network.is_narrowed { ", if .belljar.toml lists it too" } else { "" };
    print_truncated_list(&outcome.refused, |connection| {
        let flag = format_command(&["--net-allow", &connection.suggested_allow_rule()]);
        format!("refused {connection} ({flag} would allow it{condition})")
    });
    outcome.login_sync_errors.iter().for_each(print_notice);
    for limit in &outcome.reached_limits {
        let effect = match limit {
            Limit::Time(_) => "the command was ended",
            Limit::Memory(_) => "a process was killed",
            Limit::Processes(_) => "a process could not start",
        };
        print_notice(format_args!("{effect} at the limit of {limit}"));
    }
}

fn print_truncated_list<T>(items: &[T], format_item: impl Fn(&T) -> String) {
    for item in items.iter().take(MAX_LIST_LINES) {
        print_notice(format_item(item));
    }
    if items.len() > MAX_LIST_LINES {
        print_notice(format_args!("and {} more", items.len() - MAX_LIST_LINES));
    }
}

fn print_summary(report: &RunReport, has_redirected_writes: bool) {
    if let Some(run) = &report.recorded_run {
        let counts = format_counts(&run.counts);
        let suffix = if has_redirected_writes { "; other writes stayed in the box" } else { "" };
        print_notice(format_args!(
            "run {}: {counts}{suffix} (belljar changes, belljar undo)",
            run.id
        ));
    } else if has_redirected_writes {
        print_notice("some writes stayed in the box (belljar changes)");
    }
}
