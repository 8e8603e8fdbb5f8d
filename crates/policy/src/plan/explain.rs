//! Formats a plan for `--explain`.

use std::fmt;

use belljar_common::escape::{escape_for_display, format_command};

use super::model::Plan;
use super::rule::Access;
use crate::credentials::RedactionMode;
use crate::network::NetworkAccess;
use crate::options::Terminal;

impl fmt::Display for Plan {
    fn fmt(&self, output: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.command.is_empty() {
            writeln!(output, "command    {}", format_command(&self.command))?;
        }
        writeln!(output, "project    {}", escape_for_display(self.project()))?;
        writeln!(output, "box        {}", escape_for_display(&self.box_directory.path))?;
        self.write_network(output)?;
        for limit in self.limits.iter() {
            write_row(output, "limit", limit.value, &limit.source())?;
        }
        let streams = match self.terminal {
            Terminal::Inherited => "a terminal where belljar has one, and pipes otherwise",
            Terminal::Pipes => "pipes only",
            Terminal::Console | Terminal::Window => "a new terminal window",
        };
        writeln!(output, "streams    {streams}")?;
        self.write_environment(output)?;
        if !self.is_checkpoint_enabled {
            writeln!(output, "undo       off, by no-checkpoint in the config")?;
        }
        self.write_path_rules(output)?;
        for notice in &self.notices {
            writeln!(output, "\nNote: {notice}")?;
        }
        Ok(())
    }
}

impl Plan {
    fn write_network(&self, output: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.network.access {
            NetworkAccess::Open => writeln!(output, "network    open")?,
            NetworkAccess::Blocked(source) if self.capabilities.private_loopback => {
                write_row(output, "network", "blocked, with a loopback of its own", source)?;
            }
            NetworkAccess::Blocked(source) => {
                write_row(output, "network", "blocked, loopback included", source)?;
            }
            NetworkAccess::Only(hosts) => {
                writeln!(output, "network    only these hosts, through a proxy")?;
                for host in hosts {
                    write_row(output, "host", &host.value, &host.source())?;
                }
            }
        }
        for port in &self.network.published_ports {
            write_row(output, "published", port.value, &port.source())?;
        }
        Ok(())
    }

    /// Writes only the names of variables, because a value can be secret.
    fn write_environment(&self, output: &mut fmt::Formatter<'_>) -> fmt::Result {
        let environment = &self.environment;
        if !environment.withheld.is_empty() {
            writeln!(output, "withheld   {}", format_command(&environment.withheld))?;
        }
        for name in environment.granted.iter().chain(&environment.injected) {
            write_row(output, "variable", escape_for_display(&name.value), &name.source())?;
        }
        Ok(())
    }

    fn write_path_rules(&self, output: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(output, "\nEvery path is readable, and writes to it stay in the box, except:")?;
        let mut missing_store_count = 0;
        for rule in &self.rules {
            if matches!(rule.access, Access::Hidden(_)) && rule.path.symlink_metadata().is_err() {
                missing_store_count += 1;
                continue;
            }
            let label = get_access_label(rule.access);
            write_row(output, label, escape_for_display(&rule.path), &rule.source)?;
        }
        for pattern in &self.deny_patterns {
            write_row(output, "denied", pattern, &pattern.source)?;
        }
        for symlink in &self.symlinks {
            let source = format!("to {}, as on the host", escape_for_display(&symlink.target));
            write_row(output, "symlink", escape_for_display(&symlink.path), &source)?;
        }
        for file in &self.login_files {
            if !self.is_readonly && file.value.exists() {
                write_row(output, "synced", escape_for_display(&file.value), &file.source())?;
            }
        }
        writeln!(output, "{missing_store_count} more credential stores are hidden if they appear.")
    }
}

fn get_access_label(access: Access) -> &'static str {
    match access {
        Access::Overlay => "boxed",
        Access::Hidden(RedactionMode::Empty | RedactionMode::EmptyJson) => "hidden",
        Access::Hidden(_) => "filtered",
        Access::Exposed => "exposed",
        Access::ReadWrite => "real",
        Access::ReadOnly => "read-only",
        Access::Denied => "denied",
    }
}

fn write_row(
    output: &mut fmt::Formatter<'_>,
    label: &str,
    value: impl fmt::Display,
    source: &str,
) -> fmt::Result {
    writeln!(output, "{label:<10} {value}  ({source})")
}
