//! The [`Driver`] implementation, and the entry points of the processes that use it.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::windows::io::AsHandle;
use std::time::Instant;

use belljar_agent::build_command_line;
use belljar_sys::windows::{session, shell};

use super::capture::capture_area;
use super::conversions::{get_screen_rect, to_window_handle};
use super::input::InputSender;
use super::processes::terminate_process_tree;
use super::settings::DriverSettings;
use super::shell_open::build_open_command;
use super::tree_reader::TreeReader;
use super::window_list::WindowTracker;
use crate::protocol::{
    self, ActivationRequest, ActivationResult, CaptureMode, Driver, DriverError, DriverResult,
    InputEvent, Node, NodeAction, NodeId, Point, Range, Rect, Screenshot, TreeQuery, WindowCommand,
    WindowId, WindowList,
};

struct WindowsDriver {
    settings: DriverSettings,
    window_tracker: WindowTracker,
    tree_reader: TreeReader,
    input_sender: InputSender,
    /// The deadline of the current request.
    deadline: Instant,
}

/// Serves the engine's requests until standard input is closed.
pub fn run_driver(encoded_settings: &OsStr) -> io::Result<()> {
    let mut driver = WindowsDriver::new(encoded_settings)?;
    let unbuffered_stdout = File::from(io::stdout().as_handle().try_clone_to_owned()?);
    protocol::serve_requests(&mut driver, unbuffered_stdout)
}

/// Reports the control under the pointer until standard output is closed.
pub fn run_picker(encoded_settings: &OsStr) -> io::Result<()> {
    protocol::run_picker(&mut WindowsDriver::new(encoded_settings)?)
}

impl WindowsDriver {
    fn new(encoded_settings: &OsStr) -> io::Result<Self> {
        session::enable_dpi_awareness();
        let settings = DriverSettings::from_argument(encoded_settings)?;
        Ok(Self {
            window_tracker: WindowTracker::new(settings.agent_pid)?,
            tree_reader: TreeReader::new(settings.clone()),
            input_sender: InputSender::default(),
            deadline: Instant::now(),
            settings,
        })
    }

    /// Returns the error for an `operation` that requires an interactive session.
    fn session_error(&self, operation: &str, error: &io::Error) -> DriverError {
        DriverError::Failed {
            cause: format!("cannot {operation}: {error}"),
            hint: Some(self.settings.session_hint.clone()),
        }
    }
}

impl Driver for WindowsDriver {
    fn set_deadline(&mut self, deadline: Instant) {
        self.deadline = deadline;
    }

    fn list_windows(&mut self) -> DriverResult<WindowList> {
        Ok(self.window_tracker.list_windows()?)
    }

    fn apply_window_command(
        &mut self,
        window: WindowId,
        command: WindowCommand,
    ) -> DriverResult<()> {
        Ok(self.window_tracker.apply_command(to_window_handle(window)?, command, self.deadline)?)
    }

    fn read_trees(&mut self, query: &TreeQuery) -> DriverResult<Vec<DriverResult<Vec<Node>>>> {
        let windows = self.window_tracker.list_windows()?.windows;
        Ok(self.tree_reader.read_trees(query, &windows, self.deadline))
    }

    fn read_bounds(&mut self, nodes: &[NodeId]) -> DriverResult<Vec<Option<Rect>>> {
        self.tree_reader
            .read_each(nodes, self.deadline, |control, deadline| control.read_bounds(deadline))
    }

    fn read_texts(&mut self, nodes: &[NodeId]) -> DriverResult<Vec<Option<String>>> {
        self.tree_reader
            .read_each(nodes, self.deadline, |control, deadline| control.read_text(deadline))
    }

    fn read_ranges(&mut self, nodes: &[NodeId]) -> DriverResult<Vec<Option<Range>>> {
        self.tree_reader
            .read_each(nodes, self.deadline, |control, deadline| control.read_range(deadline))
    }

    fn hit_test(&mut self, nearby_node: NodeId, point: Point) -> DriverResult<Option<NodeId>> {
        Ok(self.tree_reader.hit_test(nearby_node, point, self.deadline))
    }

    fn perform_node_action(&mut self, node: NodeId, action: &NodeAction) -> DriverResult<bool> {
        self.tree_reader
            .get_control(node, self.deadline)?
            .perform_node_action(action, self.deadline)
    }

    fn send_input(&mut self, window: Option<WindowId>, events: &[InputEvent]) -> DriverResult<()> {
        let target = match window {
            Some(id) => Some(to_window_handle(id)?),
            None => self.window_tracker.get_active_window(),
        };
        self.input_sender
            .send_events(target, events, self.settings.keyboard_mode)
            .map_err(|error| self.session_error("send input", &error))
    }

    fn capture_screenshot(&mut self, area: Option<Rect>) -> DriverResult<Screenshot> {
        let renders_window = area.is_some() && self.settings.capture_mode == CaptureMode::Window;
        let windows =
            if renders_window { self.window_tracker.list_windows()?.windows } else { Vec::new() };
        let screen = get_screen_rect();
        let Some(visible_area) = area.unwrap_or(screen).intersection(screen) else {
            return Err(DriverError::failed("the area to capture is not on the screen"));
        };
        capture_area(visible_area, &windows)
            .map_err(|error| self.session_error("capture a screenshot", &error))
    }

    fn activate_application(
        &mut self,
        request: &ActivationRequest,
    ) -> DriverResult<ActivationResult> {
        let uri = request.uri.as_deref();
        let Some(app_id) = &request.app_id else {
            let uri = uri.unwrap_or_default();
            protocol::parse_uri_scheme(uri)?;
            let arguments = build_open_command(std::env::current_exe()?.into(), vec![uri.into()]);
            return Ok(ActivationResult::Command { arguments, working_directory: None });
        };
        let pid = shell::activate_application(app_id, uri, &build_command_line(&request.arguments))
            .map_err(|error| DriverError::failed(format!("cannot start {app_id}: {error}")))?;
        Ok(ActivationResult::Process((pid != 0).then_some(pid)))
    }

    fn terminate_process(&mut self, pid: u32) -> DriverResult<()> {
        terminate_process_tree(pid).map_err(|error| {
            DriverError::failed(format!("cannot terminate process {pid}: {error}"))
        })
    }
}
