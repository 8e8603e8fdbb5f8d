//! The state that all open pages share.

use belljar_desktop::{Desktop, LaunchOptions, Result};
use parking_lot::Mutex;

use super::frames::FrameBroadcaster;
use super::recorded_action::RecordedAction;
use super::recorder::Recorder;

pub struct StudioState {
    pub desktop: Desktop,
    /// The first segment of the path of every authorized request.
    pub access_token: String,
    pub frames: FrameBroadcaster,
    pub recorder: Mutex<Recorder>,
}

impl StudioState {
    pub fn new(desktop: Desktop, access_token: String) -> Self {
        Self { desktop, access_token, frames: FrameBroadcaster::new(), recorder: Mutex::default() }
    }

    /// Launches `command`, and records the launch even while recording is off.
    pub fn launch_application(&self, command: Vec<String>) -> Result<()> {
        let executable = command.first().map_or("", String::as_str);
        self.desktop.launch(LaunchOptions::executable(executable).args(command.iter().skip(1)))?;
        self.recorder.lock().actions.push(RecordedAction::Launch(command));
        Ok(())
    }
}
