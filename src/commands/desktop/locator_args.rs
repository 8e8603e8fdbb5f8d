//! The options that select the control or the window of a command.

use belljar_common::{Error, ErrorKind, Result};
use belljar_desktop::{
    ActionOutput, Desktop, Locator, LocatorAction, Role, Selector, SelectorStep, SurfaceAction,
    TextMatch, Window,
};

use super::output::to_cli_error;

#[derive(clap::Args)]
#[command(next_help_heading = "Locator")]
pub struct LocatorArgs {
    /// The control with this ref, from `tree`
    #[arg(long = "ref", value_name = "REF", group = "by")]
    element_ref: Option<String>,
    /// The control with this role, such as button or textbox
    #[arg(long, group = "by")]
    role: Option<Role>,
    /// With --role: the control whose name contains this text
    #[arg(long, requires = "role")]
    name: Option<String>,
    /// The control that displays this text
    #[arg(long, group = "by")]
    text: Option<String>,
    /// The field with this label
    #[arg(long, group = "by")]
    label: Option<String>,
    /// The control with this test id
    #[arg(long, value_name = "ID", group = "by")]
    test_id: Option<String>,
    /// The area in which OCR recognizes this text
    #[arg(long, value_name = "TEXT", group = "by")]
    pixel_text: Option<String>,
    /// Match the whole name or text, case-sensitively
    #[arg(long)]
    exact: bool,
    /// Skip controls that are scrolled out of view
    #[arg(long, requires = "by")]
    in_view: bool,
    /// The match at this index, from 0; a negative index counts from the end
    #[arg(long, value_name = "N", allow_negative_numbers = true, requires = "by")]
    nth: Option<i32>,
    /// Search only the window whose title contains this text
    #[arg(long, value_name = "TITLE")]
    window: Option<String>,
}

impl LocatorArgs {
    pub fn has_control(&self) -> bool {
        self.build_search_step().is_some()
    }

    pub fn get_window(&self, desktop: &Desktop) -> Option<Window> {
        self.window.as_deref().map(|title| desktop.window_titled(title))
    }

    /// Returns a locator for the control, or for the searched windows if no control is specified.
    pub fn build_locator(&self, desktop: &Desktop) -> Locator {
        let selector = Selector(Vec::from_iter(self.build_search_step()));
        let mut locator = match self.get_window(desktop) {
            Some(window) => window.locator(selector),
            None => desktop.locator(selector),
        };
        if let Some(name) = &self.name {
            locator = locator.named(self.build_text_match(name));
        }
        if self.in_view {
            locator = locator.in_view();
        }
        if let Some(index) = self.nth {
            locator = locator.nth(index);
        }
        locator
    }

    /// Returns a locator for the control. Fails if no control is specified.
    pub fn require_locator(&self, desktop: &Desktop) -> Result<Locator> {
        if !self.has_control() {
            return Err(Error::new(ErrorKind::InvalidInput, "no control is specified").with_hint(
                "add --role ROLE --name NAME, or --ref REF from `belljar desktop tree`",
            ));
        }
        Ok(self.build_locator(desktop))
    }

    /// Performs `action` on the control. Fails if no control is specified.
    pub fn perform_action(
        &self,
        desktop: &Desktop,
        action: &LocatorAction,
    ) -> Result<ActionOutput> {
        self.require_locator(desktop)?.perform_action(action).map_err(to_cli_error)
    }

    /// Performs `action` on the window, or on the whole desktop if no window is specified.
    pub fn perform_surface_action(
        &self,
        desktop: &Desktop,
        action: &SurfaceAction,
    ) -> Result<ActionOutput> {
        let result = match self.get_window(desktop) {
            Some(window) => window.perform_surface_action(action),
            None => desktop.perform_surface_action(action),
        };
        result.map_err(to_cli_error)
    }

    /// Returns the step for the one option of the group `by` that is set.
    fn build_search_step(&self) -> Option<SelectorStep> {
        let step = match self {
            Self { element_ref: Some(element_ref), .. } => SelectorStep::Ref(element_ref.clone()),
            Self { role: Some(role), .. } => SelectorStep::Role(*role),
            Self { text: Some(text), .. } => SelectorStep::Text(self.build_text_match(text)),
            Self { label: Some(label), .. } => SelectorStep::Label(self.build_text_match(label)),
            Self { test_id: Some(test_id), .. } => SelectorStep::TestId(test_id.clone()),
            Self { pixel_text: Some(text), .. } => {
                SelectorStep::PixelText(self.build_text_match(text))
            }
            _ => return None,
        };
        Some(step)
    }

    fn build_text_match(&self, text: &str) -> TextMatch {
        if self.exact { TextMatch::exact(text) } else { text.into() }
    }
}
