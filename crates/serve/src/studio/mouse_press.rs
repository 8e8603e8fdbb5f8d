//! Forwards a mouse button press to the desktop, and records it as a click or a drag.

use belljar_common::LogError;
use belljar_desktop::{ClickOptions, Desktop, LocatorSuggestion, Point, Result};
use parking_lot::Mutex;

use super::recorded_action::RecordedAction;
use super::recorder::Recorder;

/// A press that moves less than this on both axes is a click.
const MIN_DRAG_PIXELS: u32 = 8;

/// A mouse button that is held down.
pub struct MousePress {
    pub start_position: Point,
    pub options: ClickOptions,
    /// The control under the pointer before the press, or `None` if the press is not recorded.
    pub target: Option<LocatorSuggestion>,
}

impl MousePress {
    /// Presses the modifier keys and the button.
    pub fn send_down(&self, desktop: &Desktop) -> Result<()> {
        desktop.focus_window_at(self.start_position)?;
        desktop.mouse().move_to(self.start_position)?;
        for key in self.modifier_keys() {
            desktop.keyboard().down(&key)?;
        }
        desktop.mouse().down(self.options.button)
    }

    /// Releases the button and the modifier keys.
    pub fn send_up(&self, desktop: &Desktop) -> Result<()> {
        desktop.mouse().up(self.options.button)?;
        for key in self.modifier_keys() {
            desktop.keyboard().up(&key)?;
        }
        Ok(())
    }

    /// Releases the button at `end_position`, and records the click or the drag.
    pub fn finish_at(
        self,
        end_position: Point,
        desktop: &Desktop,
        recorder: &Mutex<Recorder>,
    ) -> Result<()> {
        let x_distance = self.start_position.x.abs_diff(end_position.x);
        let y_distance = self.start_position.y.abs_diff(end_position.y);
        let is_drag = x_distance.max(y_distance) >= MIN_DRAG_PIXELS;
        let drop_target = if is_drag && self.target.is_some() {
            desktop.control_at(end_position).log_error("find the drop target").flatten()
        } else {
            None
        };
        desktop.mouse().move_to(end_position)?;
        self.send_up(desktop)?;

        let Some(target) = self.target else { return Ok(()) };
        let mut recorder = recorder.lock();
        if !is_drag {
            recorder.record_click(target, self.start_position, self.options);
            return Ok(());
        }
        recorder.actions.push(match drop_target {
            Some(drop_target) if drop_target.node.id != target.node.id => {
                RecordedAction::DragTo { source: target.selector, target: drop_target.selector }
            }
            _ => RecordedAction::Drag { from: self.start_position, to: end_position },
        });
        Ok(())
    }

    fn modifier_keys(&self) -> impl Iterator<Item = String> {
        self.options.modifiers.iter().map(|modifier| format!("{modifier:?}"))
    }
}
