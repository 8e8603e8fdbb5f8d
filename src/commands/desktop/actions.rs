//! The desktop commands that send input or change a window. Each prints what it did, and which
//! windows have opened or closed.

use belljar_common::{Error, ErrorKind, Result};
use belljar_desktop::{
    Button, ClickOptions, Desktop, LocatorAction, Modifier, Point, Size, SurfaceAction, Window,
    WindowAction, WindowInfo,
};
use clap::Subcommand;

use super::locator_args::LocatorArgs;
use super::output::{print_line, to_cli_error};
use super::value_parsers::{parse_point, parse_size};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum ActionCommand {
    /// Click a control, or a point
    Click {
        /// Use the right button
        #[arg(long)]
        right: bool,
        /// Click twice
        #[arg(long)]
        double: bool,
        /// Hold Shift, Control, Alt or Meta during the click
        #[arg(long = "hold", value_name = "KEY")]
        modifiers: Vec<Modifier>,
        /// Click at this offset in the control, the window or the screen
        #[arg(long = "at", value_name = "X,Y", value_parser = parse_point)]
        position: Option<Point>,
        #[command(flatten)]
        locator: LocatorArgs,
    },
    /// Trigger a control's default action, without the mouse
    Invoke(LocatorArgs),
    /// Move the mouse over a control
    Hover(LocatorArgs),
    /// Tap a control with a finger
    Tap(LocatorArgs),
    /// Drag a control onto another
    Drag {
        /// The ref of the target control
        #[arg(value_name = "ONTO")]
        target_ref: String,
        #[command(flatten)]
        locator: LocatorArgs,
    },
    /// Scroll a control into view, or turn the mouse wheel over it
    Scroll {
        /// The number of notches down, or up if negative
        #[arg(long, value_name = "N", allow_negative_numbers = true)]
        down: Option<i32>,
        /// The number of notches to the right, or left if negative
        #[arg(long, value_name = "N", allow_negative_numbers = true)]
        right: Option<i32>,
        #[command(flatten)]
        locator: LocatorArgs,
    },
    /// Replace the text of a field, or the number of a slider
    Fill {
        /// The new text or number
        #[arg(allow_negative_numbers = true)]
        value: String,
        #[command(flatten)]
        locator: LocatorArgs,
    },
    /// Type text into a control, by default the focused one
    Type {
        /// The text to type
        #[arg(value_name = "TEXT", allow_negative_numbers = true)]
        typed_text: String,
        #[command(flatten)]
        locator: LocatorArgs,
    },
    /// Press a key or a chord in a control, by default the focused one
    Press {
        /// A key or a chord, such as Enter or Control+s
        keys: String,
        #[command(flatten)]
        locator: LocatorArgs,
    },
    /// Check a check box, a radio button or a switch
    Check(LocatorArgs),
    /// Uncheck a check box or a switch
    Uncheck(LocatorArgs),
    /// Select an entry of a combo box or a list, or select a tab or a row
    Select {
        /// The text of the entry
        option: Option<String>,
        #[command(flatten)]
        locator: LocatorArgs,
    },
    /// Give the keyboard focus to a control or a window
    Focus(LocatorArgs),
    /// Move, resize or close a window
    Window {
        /// A substring of the window's title
        title: String,
        /// Move the top left corner to this point
        #[arg(long = "move", value_name = "X,Y", value_parser = parse_point, group = "change")]
        corner: Option<Point>,
        /// Resize the window
        #[arg(long = "resize", value_name = "WIDTHxHEIGHT", value_parser = parse_size, group = "change")]
        size: Option<Size>,
        /// Request that the window close
        #[arg(long, group = "change")]
        close: bool,
    },
}

/// An action with the object that it applies to.
enum TargetedAction {
    Control(LocatorArgs, LocatorAction),
    /// On the window of the arguments, or else on the whole desktop.
    Surface(LocatorArgs, SurfaceAction),
    Window(Window, WindowAction),
}

pub fn run_action_command(desktop: &Desktop, command: ActionCommand) -> Result<()> {
    let windows_before = desktop.windows().map_err(to_cli_error)?;
    let (action, mut report) = build_action(desktop, command)?;
    match action {
        TargetedAction::Control(args, action) => {
            args.perform_action(desktop, &action)?;
            report += &format!(" {}", args.build_locator(desktop));
        }
        TargetedAction::Surface(args, action) => {
            args.perform_surface_action(desktop, &action)?;
        }
        TargetedAction::Window(window, action) => {
            window.perform_action(&action).map_err(to_cli_error)?;
        }
    }
    let windows_after = desktop.windows().map_err(to_cli_error)?;
    report += &WindowInfo::format_window_changes(&windows_before, &windows_after);
    print_line(report)
}

/// Returns the action, and its description in the past tense. The description of an action on a
/// control must be completed by the locator.
fn build_action(desktop: &Desktop, command: ActionCommand) -> Result<(TargetedAction, String)> {
    let on_control =
        |args, action, report: &str| (TargetedAction::Control(args, action), report.to_owned());
    let on_surface =
        |args, action, report: &str| (TargetedAction::Surface(args, action), report.to_owned());
    let on_window =
        |window, action, report: &str| (TargetedAction::Window(window, action), report.to_owned());

    Ok(match command {
        ActionCommand::Click { right, double, modifiers, position, locator } => {
            let button = if right { Button::Right } else { Button::Left };
            let count = if double { 2 } else { 1 };
            let options = ClickOptions { button, count, modifiers, position };
            match position {
                Some(position) if !locator.has_control() => {
                    let report = format!("clicked at {},{}", position.x, position.y);
                    on_surface(locator, SurfaceAction::MouseClick { position, options }, &report)
                }
                _ => on_control(locator, LocatorAction::Click(options), "clicked"),
            }
        }
        ActionCommand::Invoke(locator) => on_control(locator, LocatorAction::Invoke, "invoked"),
        ActionCommand::Hover(locator) => {
            on_control(locator, LocatorAction::Hover, "moved the mouse over")
        }
        ActionCommand::Tap(locator) => on_control(locator, LocatorAction::Tap, "tapped"),
        ActionCommand::Drag { target_ref, locator } => {
            on_control(locator, LocatorAction::DragTo(desktop.get_by_ref(target_ref)), "dragged")
        }
        ActionCommand::Scroll { down: None, right: None, locator } => {
            on_control(locator, LocatorAction::ScrollIntoView, "scrolled to")
        }
        ActionCommand::Scroll { down, right, locator } => {
            let action =
                LocatorAction::Scroll { right: right.unwrap_or(0), down: down.unwrap_or(0) };
            on_control(locator, action, "scrolled")
        }
        ActionCommand::Fill { value, locator } => {
            on_control(locator, LocatorAction::Fill(value), "filled")
        }
        ActionCommand::Type { typed_text, locator } if locator.has_control() => {
            on_control(locator, LocatorAction::Type(typed_text), "typed into")
        }
        ActionCommand::Type { typed_text, locator } => {
            on_surface(locator, SurfaceAction::Type(typed_text), "typed")
        }
        ActionCommand::Press { keys, locator } if locator.has_control() => {
            on_control(locator, LocatorAction::Press(keys.clone()), &format!("pressed {keys} in"))
        }
        ActionCommand::Press { keys, locator } => {
            on_surface(locator, SurfaceAction::Press(keys.clone()), &format!("pressed {keys}"))
        }
        ActionCommand::Check(locator) => {
            on_control(locator, LocatorAction::SetChecked(true), "checked")
        }
        ActionCommand::Uncheck(locator) => {
            on_control(locator, LocatorAction::SetChecked(false), "unchecked")
        }
        ActionCommand::Select { option: None, locator } => {
            on_control(locator, LocatorAction::Select, "selected")
        }
        ActionCommand::Select { option: Some(option), locator } => {
            let report = format!("selected {option:?} in");
            on_control(locator, LocatorAction::SelectOption(option), &report)
        }
        ActionCommand::Focus(locator) => match locator.get_window(desktop) {
            Some(window) if !locator.has_control() => {
                on_window(window, WindowAction::Focus, "focused the window")
            }
            _ => on_control(locator, LocatorAction::Focus, "focused"),
        },
        ActionCommand::Window { title, corner, size, close } => {
            let window = desktop.window_titled(title);
            if let Some(corner) = corner {
                on_window(window, WindowAction::MoveTo(corner), "moved the window")
            } else if let Some(size) = size {
                on_window(window, WindowAction::Resize(size), "resized the window")
            } else if close {
                on_window(window, WindowAction::Close, "asked the window to close")
            } else {
                return Err(Error::new(
                    ErrorKind::InvalidInput,
                    "no window operation is specified",
                )
                .with_hint("add --move, --resize or --close"));
            }
        }
    })
}
