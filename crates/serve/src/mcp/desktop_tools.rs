//! The tools for desktop programs. They always use a sandboxed desktop that the server owns.

use std::sync::Arc;

use belljar_common::LogError;
use belljar_desktop::{
    Button, ClickOptions, Desktop, DesktopOptions, Filter, LaunchOptions, Locator, LocatorAction,
    Point, Role, Runtime, Selector, States, SurfaceAction, TextMatch, WindowInfo,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::{Tool, ToolContext, ToolOutput, ToolResult};

const TREE_BUDGET_BYTES: Option<usize> = Some(Locator::DEFAULT_OUTLINE_BUDGET_BYTES);
/// Model APIs scale down a larger screenshot, and its coordinates then differ from the screen's.
const DEFAULT_LINUX_SCREEN_SIZE: (u16, u16) = (1280, 800);
const MAX_SCREENSHOT_BYTES: usize = 3 << 20;

fn get_running_desktop(context: &ToolContext) -> ToolResult<Arc<Desktop>> {
    let desktop = context.desktop.lock().clone();
    Ok(desktop.ok_or("no desktop is running; use desktop_launch")?)
}

/// Returns the server's desktop, after replacing it if it is missing or does not respond.
fn get_or_create_desktop(context: &ToolContext) -> ToolResult<Arc<Desktop>> {
    let mut current_desktop = context.desktop.lock();
    if let Some(desktop) = &*current_desktop
        && desktop.windows().log_error("list the windows of the MCP desktop").is_some()
    {
        return Ok(Arc::clone(desktop));
    }
    *current_desktop = None;

    let mut options = DesktopOptions {
        runtime: Runtime::Sandbox,
        project: Some(context.project_directory.clone()),
        shared: false,
        label: Some(format!("{} desktop", context.label_prefix)),
        ..context.options.clone()
    };
    if cfg!(target_os = "linux") {
        options.screen.get_or_insert(DEFAULT_LINUX_SCREEN_SIZE);
    }
    let desktop = Arc::new(Desktop::create(options)?);
    *current_desktop = Some(Arc::clone(&desktop));
    Ok(desktop)
}

/// Calls `perform_actions`, and appends the windows that opened or closed to its summary.
fn report_window_changes(
    context: &ToolContext,
    perform_actions: impl FnOnce(&Desktop) -> ToolResult<String>,
) -> ToolResult {
    let desktop = get_running_desktop(context)?;
    let windows_before = desktop.windows()?;
    let summary = perform_actions(&desktop)?;
    let window_changes = WindowInfo::format_window_changes(&windows_before, &desktop.windows()?);
    Ok(ToolOutput::Text(summary + &window_changes))
}

/// A control: by its ref, or else by its role and name, or by its text.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ControlQuery {
    /// A ref from desktop_tree.
    #[serde(rename = "ref")]
    element_ref: Option<String>,
    /// An ARIA role, such as button or textbox.
    role: Option<String>,
    /// With role: the control's exact name.
    name: Option<String>,
    /// A substring of the control's text.
    text: Option<String>,
    /// Skip controls that are scrolled out of view.
    #[serde(default)]
    in_view: bool,
}

impl ControlQuery {
    fn into_locator(mut self, desktop: &Desktop) -> ToolResult<Locator> {
        if let Some(element_ref) = self.element_ref {
            return Ok(desktop.get_by_ref(element_ref));
        }
        let mut locator = if let Some(role) = self.role {
            desktop.get_by_role(role.parse()?)
        } else if let Some(text) = self.text.take() {
            desktop.get_by_text(text)
        } else {
            return Err("`control` requires `ref`, `role` or `text`".into());
        };
        if let Some(name) = self.name {
            locator = locator.filter(Filter::Name(TextMatch::exact(name)));
        }
        if let Some(text) = self.text {
            locator = locator.filter(Filter::HasText(text.into()));
        }
        if self.in_view {
            locator = locator.filter(Filter::in_view());
        }
        Ok(locator)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LaunchTool {
    /// A program on PATH, or a path relative to the project directory such as ./build/app.
    program: String,
    /// The program's arguments. No shell interprets them.
    #[serde(default)]
    args: Vec<String>,
}

impl Tool for LaunchTool {
    const NAME: &str = "desktop_launch";
    const DESCRIPTION: &str = "Start a GUI program on a private desktop in the sandbox, and wait \
        for its window. Returns its controls, with refs.";

    fn execute(self, context: &ToolContext) -> ToolResult {
        let desktop = get_or_create_desktop(context)?;
        let application =
            desktop.launch(LaunchOptions::executable(self.program).args(self.args))?;
        let text = match application.outline(TREE_BUDGET_BYTES) {
            Ok(outline) => outline,
            // After an error result, the agent would start a second instance.
            Err(error) => {
                format!("The program has started, but is busy; use desktop_tree.\n{error}")
            }
        };
        Ok(ToolOutput::Text(text))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TreeTool {
    /// Show only this control and its descendants.
    #[serde(rename = "ref")]
    element_ref: Option<String>,
}

impl Tool for TreeTool {
    const NAME: &str = "desktop_tree";
    const DESCRIPTION: &str = "Show the controls on the desktop: role, name, state, value and ref. \
        A large tree is truncated; to see more, pass the ref that the truncation notice names.";
    const IS_READ_ONLY: bool = true;

    fn execute(self, context: &ToolContext) -> ToolResult {
        let desktop = get_running_desktop(context)?;
        let root = match self.element_ref {
            Some(element_ref) => desktop.get_by_ref(element_ref),
            None => desktop.locator(Selector::default()),
        };
        let outline = root.outline(TREE_BUDGET_BYTES)?;
        if outline.is_empty() {
            return Ok(ToolOutput::Text("There is no window.".into()));
        }
        Ok(ToolOutput::Text(outline))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClickTool {
    control: Option<ControlQuery>,
    /// Instead of a control: x and y in a screenshot of the whole desktop.
    #[serde(rename = "at")]
    position: Option<[i32; 2]>,
    /// Use the right button.
    #[serde(default, rename = "right")]
    is_right_click: bool,
    /// Click twice.
    #[serde(default, rename = "double")]
    is_double_click: bool,
}

impl Tool for ClickTool {
    const NAME: &str = "desktop_click";
    const DESCRIPTION: &str = "Click a control, after scrolling to it and waiting until it can be \
        clicked. Reports which windows opened or closed.";

    fn execute(self, context: &ToolContext) -> ToolResult {
        let options = ClickOptions {
            button: if self.is_right_click { Button::Right } else { Button::Left },
            count: if self.is_double_click { 2 } else { 1 },
            ..ClickOptions::default()
        };
        report_window_changes(context, |desktop| match (self.control, self.position) {
            (Some(control), None) => {
                let locator = control.into_locator(desktop)?;
                locator.perform_action(&LocatorAction::Click(options))?;
                Ok(format!("clicked {locator}"))
            }
            (None, Some([x, y])) => {
                let position = Point { x, y };
                desktop.perform_surface_action(&SurfaceAction::MouseClick { position, options })?;
                Ok(format!("clicked at {x},{y}"))
            }
            _ => Err("exactly one of `control` and `at` is required".into()),
        })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TypeTool {
    /// The text, the slider's value or the combo box's option.
    text: String,
    control: Option<ControlQuery>,
    /// Press Enter afterwards.
    #[serde(default)]
    submit: bool,
}

impl Tool for TypeTool {
    const NAME: &str = "desktop_type";
    const DESCRIPTION: &str = "Replace the text of a field, set a slider or select a combo box's \
        option. Without a control, type into the focused one.";

    fn execute(self, context: &ToolContext) -> ToolResult {
        report_window_changes(context, |desktop| {
            let Some(control) = self.control else {
                let text = if self.submit { self.text + "\n" } else { self.text };
                desktop.perform_surface_action(&SurfaceAction::Type(text))?;
                return Ok("typed".into());
            };
            let locator = control.into_locator(desktop)?;
            let node = locator.node()?;
            let action = if node.role == Role::Combobox && !node.is(States::EDITABLE) {
                LocatorAction::SelectOption(self.text)
            } else {
                LocatorAction::Fill(self.text)
            };
            locator.perform_action(&action)?;
            if self.submit {
                locator.perform_action(&LocatorAction::Press("Enter".into()))?;
            }
            Ok(format!("set {locator}"))
        })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PressTool {
    /// Such as Enter, ArrowDown or Control+Shift+s.
    keys: String,
    control: Option<ControlQuery>,
}

impl Tool for PressTool {
    const NAME: &str = "desktop_press";
    const DESCRIPTION: &str = "Press a key or a chord, such as Enter, Tab or Control+s.";

    fn execute(self, context: &ToolContext) -> ToolResult {
        report_window_changes(context, |desktop| {
            let summary = format!("pressed {}", self.keys);
            match self.control {
                Some(control) => {
                    let locator = control.into_locator(desktop)?;
                    locator.perform_action(&LocatorAction::Press(self.keys))?
                }
                None => desktop.perform_surface_action(&SurfaceAction::Press(self.keys))?,
            };
            Ok(summary)
        })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScreenshotTool {
    /// Capture only this window or control.
    #[serde(rename = "ref")]
    element_ref: Option<String>,
}

impl Tool for ScreenshotTool {
    const NAME: &str = "desktop_screenshot";
    const DESCRIPTION: &str = "Take a screenshot of the desktop, a window or a control. \
        desktop_tree is cheaper and more exact; use this to check appearance, or for a program \
        that exposes no controls.";
    const IS_READ_ONLY: bool = true;

    fn execute(self, context: &ToolContext) -> ToolResult {
        let desktop = get_running_desktop(context)?;
        let screenshot = match self.element_ref {
            Some(element_ref) => desktop.get_by_ref(element_ref).screenshot()?,
            None => desktop.screenshot()?,
        };
        if screenshot.png.len() > MAX_SCREENSHOT_BYTES {
            let limit_mib = MAX_SCREENSHOT_BYTES >> 20;
            let message = format!(
                "the screenshot exceeds {limit_mib} MiB; pass the ref of one window or control"
            );
            return Err(message.into());
        }
        Ok(ToolOutput::Png(screenshot.png))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StopTool {}

impl Tool for StopTool {
    const NAME: &str = "desktop_stop";
    const DESCRIPTION: &str = "Terminate all programs on the desktop. Their changes to the project \
        then become a run that can be undone.";

    fn execute(self, context: &ToolContext) -> ToolResult {
        let desktop = context.desktop.lock().take();
        if let Some(desktop) = desktop {
            desktop.dispose()?;
        }
        Ok(ToolOutput::Text("The desktop has stopped.".into()))
    }
}
