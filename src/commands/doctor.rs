//! `belljar doctor`

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use belljar_common::escape::escape_for_display;
use belljar_common::{Context, Result};
use belljar_policy::HostEnvironment;
use belljar_sandbox::{Check, CheckStatus, select_runtime};

use crate::ui;

const APPARMOR_PROFILE: &str = include_str!("../../packaging/apparmor-profile");

#[derive(clap::Args)]
pub struct DoctorArgs {
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    /// Also write the results and the desktops' transcript, with no secret, to FILE for a bug report
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    bundle: Option<PathBuf>,
    /// Print an AppArmor profile that lets this program create user namespaces
    #[arg(long, conflicts_with = "json")]
    apparmor_profile: bool,
}

pub fn run_doctor(project_directory: Option<&Path>, args: &DoctorArgs) -> Result<ExitCode> {
    if args.apparmor_profile {
        print_apparmor_profile()?;
        return Ok(ExitCode::SUCCESS);
    }
    let host = HostEnvironment::current(project_directory)?;
    let mut checks = select_runtime(None)?.run_diagnostics(&host);
    checks.extend(belljar_desktop::run_diagnostics(&host));
    if let Some(path) = &args.bundle {
        write_bundle(path, &host, &checks)?;
    }
    if args.json {
        ui::print_json(&checks)?;
    } else {
        ui::print(|output| write_checks(output, &checks))?;
    }
    let has_failure = checks.iter().any(|check| check.status == CheckStatus::Failed);
    Ok(if has_failure { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn write_checks(output: &mut dyn Write, checks: &[Check]) -> io::Result<()> {
    for check in checks {
        let status = match check.status {
            CheckStatus::Ok => "ok",
            CheckStatus::Limited => "limited",
            CheckStatus::Failed => "FAILED",
        };
        writeln!(output, "{status:<8} {:<17} {}", check.name, check.detail)?;
        if let Some(hint) = &check.hint {
            writeln!(output, "{:<26} fix: {hint}", "")?;
        }
    }
    Ok(())
}

fn write_bundle(path: &Path, host: &HostEnvironment, checks: &[Check]) -> Result<()> {
    let bundle = serde_json::json!({
        "version": env!("CARGO_PKG_VERSION"),
        "system": [std::env::consts::OS, std::env::consts::ARCH],
        "checks": checks,
        "transcript": belljar_desktop::read_transcript(host),
    });
    std::fs::write(path, format!("{bundle:#}\n"))
        .context(format_args!("write {}", escape_for_display(path)))
}

fn print_apparmor_profile() -> Result<()> {
    let program = std::env::current_exe().context("find belljar's own path")?;
    let profile = APPARMOR_PROFILE.replace("/usr/bin/belljar", &to_apparmor_pattern(&program));
    ui::print(|output| output.write_all(profile.as_bytes()))
}

/// Replaces each byte of `path` that could be AppArmor syntax by the wildcard `?`.
fn to_apparmor_pattern(path: &Path) -> String {
    let is_literal = |byte: u8| byte.is_ascii_alphanumeric() || b"/._-+ ".contains(&byte);
    let bytes = path.as_os_str().as_encoded_bytes().iter();
    bytes.map(|&byte| if is_literal(byte) { char::from(byte) } else { '?' }).collect()
}
