//! The desktop commands that only read or wait.

use std::path::{Path, PathBuf};

use belljar_common::escape::escape_for_display;
use belljar_common::{Context, Result};
use belljar_desktop::{
    ActionOutput, Condition, Desktop, Locator, LocatorAction, SurfaceAction, WindowAction,
};
use clap::{Subcommand, ValueHint};

use super::locator_args::LocatorArgs;
use super::output::{print_line, to_cli_error};
use crate::ui;

const TRUNCATION_HINT: &str =
    "(`tree --ref REF` shows one part, and `tree --all` shows everything)";

#[derive(Subcommand)]
#[command(defer = true)]
pub enum QueryCommand {
    /// Show the controls with their refs: all of them, or the subtree of one
    Tree {
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// Do not truncate the output
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        locator: LocatorArgs,
    },
    /// List the windows
    Windows {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print the text that a control contains or displays
    Text(LocatorArgs),
    /// Print the value of a field, a combo box or a slider
    Value(LocatorArgs),
    /// Print the number of matching controls
    Count(LocatorArgs),
    /// Wait until a control or a window is visible
    Wait {
        /// Wait until it is hidden or absent instead
        #[arg(long)]
        gone: bool,
        #[command(flatten)]
        locator: LocatorArgs,
    },
    /// Save a screenshot of the screen, a window or a control
    Screenshot {
        /// The PNG file to write
        #[arg(value_hint = ValueHint::FilePath)]
        file: PathBuf,
        #[command(flatten)]
        locator: LocatorArgs,
    },
    /// Recognize the text in a screenshot of the screen, a window or a control
    Read(LocatorArgs),
}

/// A relative output path is resolved against `directory`.
pub fn run_query_command(
    desktop: &Desktop,
    command: QueryCommand,
    directory: Option<&Path>,
) -> Result<()> {
    match command {
        QueryCommand::Tree { json, all, locator } => {
            print_tree(&locator.build_locator(desktop), json, all)
        }
        QueryCommand::Windows { json } => {
            let windows = desktop.windows().map_err(to_cli_error)?;
            if json {
                return ui::print_json(&windows);
            }
            ui::print(|stdout| windows.iter().try_for_each(|window| writeln!(stdout, "{window}")))
        }
        QueryCommand::Text(locator) => {
            print_output(locator.perform_action(desktop, &LocatorAction::Text)?)
        }
        QueryCommand::Value(locator) => {
            print_output(locator.perform_action(desktop, &LocatorAction::Value)?)
        }
        QueryCommand::Count(locator) => {
            print_output(locator.perform_action(desktop, &LocatorAction::Count)?)
        }
        QueryCommand::Wait { gone, locator } => wait_for_visibility(desktop, &locator, !gone),
        QueryCommand::Screenshot { file, locator } => {
            save_screenshot(desktop, &locator, &directory.unwrap_or(Path::new("")).join(file))
        }
        QueryCommand::Read(locator) if locator.has_control() => {
            print_output(locator.perform_action(desktop, &LocatorAction::ReadText)?)
        }
        QueryCommand::Read(locator) => {
            print_output(locator.perform_surface_action(desktop, &SurfaceAction::ReadText)?)
        }
    }
}

fn print_tree(root: &Locator, as_json: bool, is_unlimited: bool) -> Result<()> {
    let budget = if is_unlimited { None } else { Some(Locator::DEFAULT_OUTLINE_BUDGET_BYTES) };
    if as_json {
        return ui::print_json(&root.controls(budget).map_err(to_cli_error)?);
    }
    let outline = root.outline(budget).map_err(to_cli_error)?;
    if outline.is_empty() {
        return print_line("(there is no window)");
    }
    // Only the notes at the end of an outline start with a parenthesis.
    if !is_unlimited && outline.contains("\n(") {
        return print_line(format_args!("{outline}{TRUNCATION_HINT}"));
    }
    ui::print(|stdout| stdout.write_all(outline.as_bytes()))
}

fn wait_for_visibility(desktop: &Desktop, locator: &LocatorArgs, expected: bool) -> Result<()> {
    match locator.get_window(desktop) {
        Some(window) if !locator.has_control() => {
            let action = if expected { WindowAction::WaitFor } else { WindowAction::WaitForClose };
            window.perform_action(&action).map_err(to_cli_error)?
        }
        _ => {
            let action = LocatorAction::WaitUntil { condition: Condition::Visible, expected };
            locator.perform_action(desktop, &action)?
        }
    };
    Ok(())
}

fn save_screenshot(desktop: &Desktop, locator: &LocatorArgs, path: &Path) -> Result<()> {
    let output = if locator.has_control() {
        locator.perform_action(desktop, &LocatorAction::Screenshot)?
    } else {
        locator.perform_surface_action(desktop, &SurfaceAction::Screenshot)?
    };
    let ActionOutput::Screenshot(screenshot) = output else {
        unreachable!("a screenshot action returns a screenshot");
    };
    let display_path = escape_for_display(path);
    screenshot.save(path).context(format_args!("write {display_path}"))?;
    let area = screenshot.area;
    print_line(format_args!("saved {display_path}, {}x{}", area.width, area.height))
}

fn print_output(output: ActionOutput) -> Result<()> {
    match output {
        ActionOutput::Text(text) => print_line(escape_multiline(&text)),
        ActionOutput::Count(count) => print_line(count),
        ActionOutput::PixelTexts(lines) => ui::print(|stdout| {
            lines.iter().try_for_each(|line| writeln!(stdout, "{}", escape_for_display(&line.text)))
        }),
        _ => unreachable!("no query command has another type of output"),
    }
}

/// Escapes control characters except line breaks and tabs, and converts CRLF to LF.
fn escape_multiline(text: &str) -> String {
    let mut escaped = String::new();
    for piece in text.split_inclusive(['\n', '\t']) {
        let content = piece.trim_end_matches(['\r', '\n', '\t']);
        let separator = piece[content.len()..].replace('\r', "");
        escaped += &format!("{}{separator}", escape_for_display(content));
    }
    escaped
}
