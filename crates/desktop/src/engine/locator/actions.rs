//! The actions on a locator, as data and as methods.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::expectation::Condition;
use super::handle::Locator;
use crate::engine::action::{Action, ActionOutput, perform_action, perform_typed};
use crate::engine::gestures::ClickOptions;
use crate::engine::ocr::PixelText;
use crate::engine::outline::Control;
use crate::error::Result;
use crate::protocol::{Button, Node, Rect, Screenshot, States};

/// An action on the control that a locator matches, or a query about its matches.
// `L` is the type of a drag's target, so that a remote client can use its own form of a locator.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[strum(serialize_all = "camelCase")]
#[schemars(rename = "LocatorAction")]
pub enum LocatorAction<L = Locator> {
    /// Clicks the control.
    Click(ClickOptions),
    /// Moves the mouse over the control.
    Hover,
    /// Taps the control with a finger.
    Tap,
    /// Triggers the control's default action, without the mouse.
    Invoke,
    /// Gives the control the keyboard focus.
    Focus,
    /// Drags the control onto another.
    DragTo(L),
    /// Turns the mouse wheel over the control.
    Scroll {
        /// The number of notches to the right.
        right: i32,
        /// The number of notches down.
        down: i32,
    },
    /// Scrolls the control's ancestors until it is in view.
    ScrollIntoView,
    /// Replaces the control's text or number.
    Fill(String),
    /// Focuses the control, and types text.
    Type(String),
    /// Focuses the control, and presses a key or a chord.
    Press(String),
    /// Checks or unchecks the control.
    SetChecked(bool),
    /// Selects a tab or a row.
    Select,
    /// Selects the entry with exactly this text, in a combo box, a list or a tab list.
    SelectOption(String),
    /// Returns the current number of matches.
    Count,
    /// Returns whether a control currently matches and is not hidden.
    IsVisible,
    /// Returns the control's role, name, ref and states.
    Describe,
    /// Returns the control's text.
    Text,
    /// Returns the text of each current match.
    AllTexts,
    /// Returns the control's value.
    Value,
    /// Returns the control's position and size.
    Bounds,
    /// Takes a screenshot of the control.
    Screenshot,
    /// Recognizes the lines of text in a screenshot of the control.
    ReadText,
    /// Returns the control and its descendants as text.
    Outline {
        /// The approximate maximum size, in bytes.
        budget: Option<usize>,
    },
    /// Returns the control and its descendants as data.
    Controls {
        /// The approximate maximum size of the equivalent text, in bytes.
        budget: Option<usize>,
    },
    /// Waits for a condition, and fails with a timeout error.
    WaitUntil {
        /// The condition to evaluate.
        condition: Condition,
        /// The value that the condition must have.
        #[serde(rename = "wanted")]
        expected: bool,
    },
    /// Waits for a condition, and fails with an assertion error.
    Expect {
        /// The condition to evaluate.
        condition: Condition,
        /// The value that the condition must have.
        #[serde(rename = "wanted")]
        expected: bool,
    },
}

impl<L> LocatorAction<L> {
    /// Converts the target of [`Self::DragTo`]. Every other action is returned unchanged.
    pub fn try_map_target<T, E>(
        self,
        convert: impl FnOnce(L) -> Result<T, E>,
    ) -> Result<LocatorAction<T>, E> {
        use LocatorAction::*;
        Ok(match self {
            DragTo(target) => DragTo(convert(target)?),
            Click(options) => Click(options),
            Hover => Hover,
            Tap => Tap,
            Invoke => Invoke,
            Focus => Focus,
            Scroll { right, down } => Scroll { right, down },
            ScrollIntoView => ScrollIntoView,
            Fill(value) => Fill(value),
            Type(text) => Type(text),
            Press(keys) => Press(keys),
            SetChecked(checked) => SetChecked(checked),
            Select => Select,
            SelectOption(text) => SelectOption(text),
            Count => Count,
            IsVisible => IsVisible,
            Describe => Describe,
            Text => Text,
            AllTexts => AllTexts,
            Value => Value,
            Bounds => Bounds,
            Screenshot => Screenshot,
            ReadText => ReadText,
            Outline { budget } => Outline { budget },
            Controls { budget } => Controls { budget },
            WaitUntil { condition, expected } => WaitUntil { condition, expected },
            Expect { condition, expected } => Expect { condition, expected },
        })
    }
}

impl Action for LocatorAction {
    type Subject = Locator;

    fn name(&self) -> &'static str {
        self.into()
    }

    fn execute(&self, locator: &Locator) -> Result<ActionOutput> {
        let deadline = locator.scope.start_deadline();
        let no_output = |()| ActionOutput::None;
        match self {
            Self::Click(options) => locator.execute_click(options, deadline).map(no_output),
            Self::Hover => locator.execute_hover(deadline).map(no_output),
            Self::Tap => locator.execute_tap(deadline).map(no_output),
            Self::Invoke => locator.execute_invoke(deadline).map(no_output),
            Self::Focus => locator.execute_focus(deadline).map(no_output),
            Self::DragTo(target) => locator.execute_drag(target, deadline).map(no_output),
            Self::Scroll { right, down } => {
                locator.execute_scroll(*right, *down, deadline).map(no_output)
            }
            Self::ScrollIntoView => locator.execute_scroll_into_view(deadline).map(no_output),
            Self::Fill(value) => locator.execute_fill(value, deadline).map(no_output),
            Self::Type(text) => locator.execute_type(text, deadline).map(no_output),
            Self::Press(keys) => locator.execute_press(keys, deadline).map(no_output),
            Self::SetChecked(checked) => {
                locator.execute_set_checked(*checked, deadline).map(no_output)
            }
            Self::Select => locator.execute_select(deadline).map(no_output),
            Self::SelectOption(text) => {
                locator.execute_select_option(text, deadline).map(no_output)
            }
            Self::Count => locator.read_count(deadline).map(ActionOutput::Count),
            Self::IsVisible => locator.read_visibility(deadline).map(ActionOutput::Bool),
            Self::Describe => locator.read_node(deadline).map(ActionOutput::Node),
            Self::Text => locator.read_own_text(deadline).map(ActionOutput::Text),
            Self::AllTexts => locator.read_all_texts(deadline).map(ActionOutput::Texts),
            Self::Value => locator.read_own_value(deadline).map(ActionOutput::Text),
            Self::Bounds => locator.read_own_bounds(deadline).map(ActionOutput::Bounds),
            Self::Screenshot => locator.execute_screenshot(deadline).map(ActionOutput::Screenshot),
            Self::ReadText => {
                let screenshot = locator.execute_screenshot(deadline)?;
                screenshot.read_text(locator.scope.timeout).map(ActionOutput::PixelTexts)
            }
            &Self::Outline { budget } => locator.read_outline(budget, deadline, |outline| {
                ActionOutput::Text(outline.to_text(budget))
            }),
            &Self::Controls { budget } => locator.read_outline(budget, deadline, |outline| {
                ActionOutput::Controls(outline.to_controls(budget))
            }),
            Self::WaitUntil { condition, expected } => {
                locator.execute_wait(condition, *expected, deadline).map(no_output)
            }
            Self::Expect { condition, expected } => {
                locator.execute_assertion(condition, *expected, deadline).map(no_output)
            }
        }
    }
}

impl Locator {
    /// Performs `action`, as the corresponding method does.
    pub fn perform_action(&self, action: &LocatorAction) -> Result<ActionOutput> {
        perform_action(self, action)
    }

    /// Clicks the control with the mouse, once it is visible, enabled, stable and not covered.
    pub fn click(&self) -> Result<()> {
        self.click_with(&ClickOptions::default())
    }

    /// Clicks the control twice.
    pub fn double_click(&self) -> Result<()> {
        self.click_with(&ClickOptions { count: 2, ..ClickOptions::default() })
    }

    /// Clicks the control with the right button.
    pub fn right_click(&self) -> Result<()> {
        self.click_with(&ClickOptions { button: Button::Right, ..ClickOptions::default() })
    }

    /// Clicks the control with `options`.
    pub fn click_with(&self, options: &ClickOptions) -> Result<()> {
        perform_typed(self, LocatorAction::Click(options.clone()))
    }

    /// Moves the mouse over the control.
    pub fn hover(&self) -> Result<()> {
        perform_typed(self, LocatorAction::Hover)
    }

    /// Taps the control with a finger.
    pub fn tap(&self) -> Result<()> {
        perform_typed(self, LocatorAction::Tap)
    }

    /// Triggers the control's default action, without the mouse. The control need not be in view.
    pub fn invoke(&self) -> Result<()> {
        perform_typed(self, LocatorAction::Invoke)
    }

    /// Gives the control the keyboard focus.
    pub fn focus(&self) -> Result<()> {
        perform_typed(self, LocatorAction::Focus)
    }

    /// Drags the control onto `target`. Both must be in view at the same time.
    pub fn drag_to(&self, target: &Self) -> Result<()> {
        perform_typed(self, LocatorAction::DragTo(target.clone()))
    }

    /// Turns the mouse wheel over the control by the given numbers of notches.
    pub fn scroll(&self, right: i32, down: i32) -> Result<()> {
        perform_typed(self, LocatorAction::Scroll { right, down })
    }

    /// Scrolls the control's ancestors until it is in view.
    pub fn scroll_into_view(&self) -> Result<()> {
        perform_typed(self, LocatorAction::ScrollIntoView)
    }

    /// Replaces the text of a field, or the number of a slider or spin button, and verifies it.
    pub fn fill(&self, value: &str) -> Result<()> {
        perform_typed(self, LocatorAction::Fill(value.into()))
    }

    /// Removes the text of a field.
    pub fn clear(&self) -> Result<()> {
        self.fill("")
    }

    /// Types `text`, one key at a time: at the cursor if the control has the focus already, and
    /// otherwise at the end.
    pub fn type_text(&self, text: &str) -> Result<()> {
        perform_typed(self, LocatorAction::Type(text.into()))
    }

    /// Focuses the control, and presses a key or a chord such as `Enter` or `Control+s`.
    pub fn press(&self, keys: &str) -> Result<()> {
        perform_typed(self, LocatorAction::Press(keys.into()))
    }

    /// Clicks the control unless it is checked, and waits until it is checked.
    pub fn check(&self) -> Result<()> {
        self.set_checked(true)
    }

    /// Clicks the control if it is checked, and waits until it is unchecked.
    pub fn uncheck(&self) -> Result<()> {
        self.set_checked(false)
    }

    /// Checks or unchecks the control.
    pub fn set_checked(&self, checked: bool) -> Result<()> {
        perform_typed(self, LocatorAction::SetChecked(checked))
    }

    /// Clicks a tab, a row or a similar control unless it is selected, and waits until it is.
    pub fn select(&self) -> Result<()> {
        perform_typed(self, LocatorAction::Select)
    }

    /// Selects the entry with exactly this `text`, in a combo box, a list or a tab list.
    pub fn select_option(&self, text: &str) -> Result<()> {
        perform_typed(self, LocatorAction::SelectOption(text.into()))
    }

    /// Returns the current number of matches, without waiting for one.
    pub fn count(&self) -> Result<usize> {
        perform_typed(self, LocatorAction::Count)
    }

    /// Returns whether a control currently matches and is not hidden. The control may be scrolled
    /// out of view.
    pub fn is_visible(&self) -> Result<bool> {
        perform_typed(self, LocatorAction::IsVisible)
    }

    /// Waits for the control, and returns its role, name, ref and states.
    pub fn node(&self) -> Result<Node> {
        perform_typed(self, LocatorAction::Describe)
    }

    /// Returns whether the control accepts input.
    pub fn is_enabled(&self) -> Result<bool> {
        Ok(!self.node()?.is(States::DISABLED))
    }

    /// Returns whether the control is checked, switched on or toggled.
    pub fn is_checked(&self) -> Result<bool> {
        Ok(self.node()?.is(States::CHECKED))
    }

    /// Returns the text that the control or its descendants contain or display.
    pub fn text(&self) -> Result<String> {
        perform_typed(self, LocatorAction::Text)
    }

    /// Returns the text of each current match, without waiting for one.
    pub fn all_texts(&self) -> Result<Vec<String>> {
        perform_typed(self, LocatorAction::AllTexts)
    }

    /// Returns the contents of a field, the selection of a combo box, or the number of a slider.
    pub fn value(&self) -> Result<String> {
        perform_typed(self, LocatorAction::Value)
    }

    /// Returns the position and size on the screen, if the toolkit reports them. The control may
    /// be scrolled out of view.
    pub fn bounds(&self) -> Result<Option<Rect>> {
        perform_typed(self, LocatorAction::Bounds)
    }

    /// Scrolls the control into view, and takes a screenshot of it.
    pub fn screenshot(&self) -> Result<Screenshot> {
        perform_typed(self, LocatorAction::Screenshot)
    }

    /// Recognizes the lines of text in a screenshot of the control. Requires tesseract.
    pub fn read_text(&self) -> Result<Vec<PixelText>> {
        perform_typed(self, LocatorAction::ReadText)
    }

    /// Returns the control and its descendants, as text of at most about `budget` bytes.
    pub fn outline(&self, budget: Option<usize>) -> Result<String> {
        perform_typed(self, LocatorAction::Outline { budget })
    }

    /// Returns the contents of [`Self::outline`] as data.
    pub fn controls(&self, budget: Option<usize>) -> Result<Vec<Control>> {
        perform_typed(self, LocatorAction::Controls { budget })
    }

    /// Waits until the control is visible.
    pub fn wait_for(&self) -> Result<()> {
        self.wait_until(&Condition::Visible, true)
    }

    /// Waits until the control is hidden or absent.
    pub fn wait_for_hidden(&self) -> Result<()> {
        self.wait_until(&Condition::Visible, false)
    }

    /// Waits until `condition` has the `expected` value.
    pub fn wait_until(&self, condition: &Condition, expected: bool) -> Result<()> {
        perform_typed(self, LocatorAction::WaitUntil { condition: condition.clone(), expected })
    }
}
