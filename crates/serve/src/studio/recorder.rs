//! Records the user's input on the live view as the actions of a test.

use belljar_common::LogError;
use belljar_desktop::{
    ClickOptions, Desktop, Error, Filter, LocatorSuggestion, Point, Result, Role, Selector, States,
};

use super::recorded_action::RecordedAction;

/// The keys that leave or submit a field, and so reveal nothing about a password.
const NON_EDITING_KEYS: [&str; 3] = ["Enter", "Tab", "Escape"];

#[derive(Clone, Default, PartialEq)]
pub struct Recorder {
    pub is_recording: bool,
    pub actions: Vec<RecordedAction>,
}

impl Recorder {
    /// Types `text`, and records it unless the focused control is a password field.
    pub fn type_text(&mut self, desktop: &Desktop, text: &str) -> Result<()> {
        if !self.is_recording {
            return desktop.keyboard().type_text(text);
        }
        let field = find_focused_field(desktop)?;
        desktop.keyboard().type_text(text)?;
        match field {
            Some(field) if is_password_field(desktop, &field) => self.record_secret(field.selector),
            field => self.record_text(field.map(|field| field.selector), text),
        }
        Ok(())
    }

    /// Presses `keys`, and records them unless they edit a password field.
    pub fn press_keys(&mut self, desktop: &Desktop, keys: &str) -> Result<()> {
        if !self.is_recording {
            return desktop.keyboard().press(keys);
        }
        let field = find_focused_field(desktop)?;
        desktop.keyboard().press(keys)?;
        match field {
            Some(field) if can_edit_text(keys) && is_password_field(desktop, &field) => {
                self.record_secret(field.selector);
            }
            field => {
                let field = field.map(|field| field.selector);
                self.actions.push(RecordedAction::Press { field, keys: keys.into() });
            }
        }
        Ok(())
    }

    /// Records an assertion of the current state of the control at `position`.
    pub fn record_assertion(&mut self, desktop: &Desktop, position: Point) -> Result<()> {
        let Some(LocatorSuggestion { node, selector, .. }) = desktop.control_at(position)? else {
            let Point { x, y } = position;
            return Err(Error::Invalid(format!("there is no control at {x},{y}")));
        };
        let assertion = if matches!(node.role, Role::Checkbox | Role::Radio | Role::Switch) {
            RecordedAction::ExpectChecked(selector, node.is(States::CHECKED))
        } else if !node.is(States::PASSWORD)
            && let Some(value) = desktop.locator(selector.clone()).value().log_error("read a value")
        {
            RecordedAction::ExpectValue(selector, value)
        } else {
            RecordedAction::ExpectVisible(selector)
        };
        self.actions.push(assertion);
        Ok(())
    }

    /// Records a click on `target`. `position` is in screen coordinates.
    pub fn record_click(
        &mut self,
        target: LocatorSuggestion,
        position: Point,
        mut options: ClickOptions,
    ) {
        let LocatorSuggestion { node, selector, bounds } = target;
        let is_toggle = matches!(node.role, Role::Checkbox | Role::Switch);
        if is_toggle && options == ClickOptions::default() {
            self.actions.push(RecordedAction::SetChecked(selector, !node.is(States::CHECKED)));
            return;
        }
        // The later clicks of a double or triple click update the first one.
        if options.count > 1
            && let Some(RecordedAction::Click(last_selector, last_options)) =
                self.actions.last_mut()
            && *last_selector == selector
        {
            last_options.count = options.count;
            return;
        }
        options.count = 1;
        if let Some(bounds) = bounds
            && is_position_sensitive(node.role)
        {
            options.position = Some(Point { x: position.x - bounds.x, y: position.y - bounds.y });
        }
        self.actions.push(RecordedAction::Click(selector, options));
    }

    pub fn remove_last_action(&mut self) {
        self.actions.pop();
    }

    /// Removes all actions except launches.
    pub fn clear_actions(&mut self) {
        self.actions.retain(|action| matches!(action, RecordedAction::Launch(_)));
    }

    /// Appends `text` to the last action if that typed into the same field.
    fn record_text(&mut self, field: Option<Selector>, text: &str) {
        if let Some(RecordedAction::Type { field: last_field, text: last_text }) =
            self.actions.last_mut()
            && *last_field == field
        {
            last_text.push_str(text);
            return;
        }
        self.actions.push(RecordedAction::Type { field, text: text.into() });
    }

    /// Records that `field` is filled from an environment variable, unless the last action did so.
    fn record_secret(&mut self, field: Selector) {
        if let Some(RecordedAction::FillSecret { field: last_field, .. }) = self.actions.last()
            && *last_field == field
        {
            return;
        }
        let is_secret = |action: &&_| matches!(action, RecordedAction::FillSecret { .. });
        let secret_number = self.actions.iter().filter(is_secret).count() + 1;
        self.actions.push(RecordedAction::FillSecret { field, secret_number });
    }
}

fn find_focused_field(desktop: &Desktop) -> Result<Option<LocatorSuggestion>> {
    let control = desktop.focused_control()?;
    Ok(control.filter(|control| control.node.is(States::EDITABLE | States::PASSWORD)))
}

/// Returns whether `field`, which has just received a key, hides its text.
fn is_password_field(desktop: &Desktop, field: &LocatorSuggestion) -> bool {
    if field.node.is(States::PASSWORD) {
        return true;
    }
    // GTK 4 does not report the state while the field is empty, so the state is read again.
    let locator = desktop.get_by_ref(field.node.id.to_string());
    let is_password = locator.filter(Filter::Is(States::PASSWORD)).is_visible();
    is_password.log_error("read the state of the focused field") == Some(true)
}

fn can_edit_text(keys: &str) -> bool {
    !keys.starts_with("Alt+") && !NON_EDITING_KEYS.iter().any(|key| keys.ends_with(key))
}

/// Returns whether the effect of a click depends on its position within a control with `role`.
fn is_position_sensitive(role: Role) -> bool {
    matches!(
        role,
        Role::Window
            | Role::Dialog
            | Role::Generic
            | Role::Group
            | Role::Document
            | Role::Terminal
            | Role::Img
            | Role::Slider
            | Role::ScrollBar
    )
}
