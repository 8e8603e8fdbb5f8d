//! The `window`, `surface` and `locator` methods, which pass action values to the engine.

use base64::prelude::{BASE64_STANDARD, Engine};
use belljar_desktop::{
    ActionOutput, Control, Locator, LocatorAction, Node, PixelText, Rect, Role, Screenshot,
    Selector, SurfaceAction, WindowAction, WindowInfo,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::error::{RpcError, RpcResult};
use super::method::{CallContext, Method};
use super::registry::{DesktopRegistry, ScopeAddress};

/// Performs an action on a window.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WindowParams {
    #[serde(rename = "place")]
    scope: ScopeAddress,
    action: WindowAction,
}

impl Method for WindowParams {
    const NAME: &str = "window";

    type Output = ActionResult;

    fn execute(self, context: &CallContext) -> RpcResult<ActionResult> {
        let Some(window) = context.desktops.resolve_scope(self.scope)?.window else {
            return Err(RpcError::invalid("the action requires `place.window`"));
        };
        Ok(window.perform_action(&self.action)?.into())
    }
}

/// Performs an action on a window, or else on the whole screen.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SurfaceParams {
    #[serde(rename = "place")]
    scope: ScopeAddress,
    action: SurfaceAction,
}

impl Method for SurfaceParams {
    const NAME: &str = "surface";

    type Output = ActionResult;

    fn execute(self, context: &CallContext) -> RpcResult<ActionResult> {
        let scope = context.desktops.resolve_scope(self.scope)?;
        let desktop = &scope.entry.desktop;
        let output = match (&self.action, scope.application, scope.window) {
            // `windows` lists those of the application or the desktop, even if a window is given.
            (SurfaceAction::Windows, Some(application), _) => {
                ActionOutput::Windows(application.windows()?)
            }
            (SurfaceAction::Windows, None, _) | (_, _, None) => {
                desktop.perform_surface_action(&self.action)?
            }
            (_, _, Some(window)) => window.perform_surface_action(&self.action)?,
        };
        Ok(output.into())
    }
}

/// Performs an action on the controls that a locator matches.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LocatorParams {
    locator: LocatorAddress,
    action: LocatorAction<LocatorAddress>,
}

/// A locator: a selector, and the scope in which it is evaluated.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct LocatorAddress {
    #[serde(rename = "place")]
    scope: ScopeAddress,
    selector: Selector,
    include_hidden: Option<bool>,
}

impl Method for LocatorParams {
    const NAME: &str = "locator";

    type Output = ActionResult;

    fn execute(self, context: &CallContext) -> RpcResult<ActionResult> {
        let locator = resolve_locator(context.desktops, self.locator)?;
        let action =
            self.action.try_map_target(|target| resolve_locator(context.desktops, target))?;
        Ok(locator.perform_action(&action)?.into())
    }
}

fn resolve_locator(desktops: &DesktopRegistry, address: LocatorAddress) -> RpcResult<Locator> {
    let scope = desktops.resolve_scope(address.scope)?;
    let mut locator = match (scope.window, scope.application) {
        (Some(window), _) => window.locator(address.selector),
        (None, Some(application)) => application.locator(address.selector),
        (None, None) => scope.entry.desktop.locator(address.selector),
    };
    if let Some(timeout) = scope.timeout {
        locator = locator.timeout(timeout);
    }
    if address.include_hidden == Some(true) {
        locator = locator.including_hidden();
    }
    Ok(locator)
}

/// The result of a window, surface or locator action.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum ActionResult {
    None,
    Bool(bool),
    Count(usize),
    Text(String),
    Texts(Vec<String>),
    Element(ElementInfo),
    Bounds(Rect),
    Screenshot(EncodedScreenshot),
    PixelTexts(Vec<PixelText>),
    Controls(Vec<Control>),
    Window(WindowInfo),
    Windows(Vec<WindowInfo>),
}

impl From<ActionOutput> for ActionResult {
    fn from(output: ActionOutput) -> Self {
        match output {
            ActionOutput::None | ActionOutput::Bounds(None) => Self::None,
            ActionOutput::Bool(value) => Self::Bool(value),
            ActionOutput::Count(count) => Self::Count(count),
            ActionOutput::Text(text) => Self::Text(text),
            ActionOutput::Texts(texts) => Self::Texts(texts),
            ActionOutput::Node(node) => Self::Element(node.into()),
            ActionOutput::Bounds(Some(bounds)) => Self::Bounds(bounds),
            ActionOutput::Screenshot(screenshot) => Self::Screenshot(screenshot.into()),
            ActionOutput::PixelTexts(texts) => Self::PixelTexts(texts),
            ActionOutput::Controls(controls) => Self::Controls(controls),
            ActionOutput::Window(window) => Self::Window(window),
            ActionOutput::Windows(windows) => Self::Windows(windows),
        }
    }
}

/// The properties of one control.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Description")]
pub struct ElementInfo {
    role: Role,
    name: String,
    #[serde(rename = "ref")]
    element_ref: String,
    /// In lower case, such as `disabled` and `checked`.
    states: Vec<String>,
}

impl From<Node> for ElementInfo {
    fn from(node: Node) -> Self {
        let states = node.states.iter().map(|state| state.to_string()).collect();
        Self { role: node.role, element_ref: node.id.to_string(), name: node.name, states }
    }
}

/// A screenshot.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Picture")]
pub struct EncodedScreenshot {
    /// The captured area of the screen.
    area: Rect,
    /// In base64.
    png: String,
}

impl From<Screenshot> for EncodedScreenshot {
    fn from(screenshot: Screenshot) -> Self {
        Self { area: screenshot.area, png: BASE64_STANDARD.encode(&screenshot.png) }
    }
}
