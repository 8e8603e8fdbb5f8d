//! Implements [`Driver`] by forwarding each request to X11, AT-SPI or `/proc`.

use std::time::Instant;

use super::desktop_entries;
use crate::drivers::atspi::AtspiClient;
use crate::drivers::linux_processes;
use crate::drivers::x11::{self, ScreenCapturer, WindowLister, XDisplay, to_x_window};
use crate::protocol::{
    ActivationRequest, ActivationResult, Driver, DriverResult, InputEvent, Node, NodeAction,
    NodeId, Point, Range, Rect, Screenshot, TreeQuery, WindowCommand, WindowId, WindowList,
};

pub struct LinuxDriver {
    display: XDisplay,
    capturer: ScreenCapturer,
    window_lister: WindowLister,
    /// The result of the latest [`Driver::list_windows`].
    window_list: WindowList,
    atspi: AtspiClient,
    deadline: Instant,
}

impl LinuxDriver {
    /// Connects to the X display that the environment names.
    pub fn connect() -> belljar_common::Result<Self> {
        let display = XDisplay::open()?;
        let atspi = AtspiClient::new(display.read_accessibility_bus_address());
        Ok(Self {
            display,
            capturer: ScreenCapturer::default(),
            window_lister: WindowLister::default(),
            window_list: WindowList::default(),
            atspi,
            deadline: Instant::now(),
        })
    }
}

impl Driver for LinuxDriver {
    fn set_deadline(&mut self, deadline: Instant) {
        self.deadline = deadline;
        self.atspi.set_deadline(deadline);
    }

    fn list_windows(&mut self) -> DriverResult<WindowList> {
        self.window_list = self.window_lister.list_windows(&self.display)?;
        Ok(self.window_list.clone())
    }

    fn apply_window_command(
        &mut self,
        window: WindowId,
        command: WindowCommand,
    ) -> DriverResult<()> {
        x11::apply_window_command(&self.display, to_x_window(window)?, command, self.deadline)
    }

    fn read_trees(&mut self, query: &TreeQuery) -> DriverResult<Vec<DriverResult<Vec<Node>>>> {
        let is_listed =
            |id: &WindowId| self.window_list.windows.iter().any(|window| window.id == *id);
        if !query.windows.iter().all(is_listed) {
            self.list_windows()?;
        }
        self.atspi.read_trees(query, &self.window_list.windows)
    }

    fn read_bounds(&mut self, nodes: &[NodeId]) -> DriverResult<Vec<Option<Rect>>> {
        self.atspi.read_bounds(nodes, &self.display)
    }

    fn read_texts(&mut self, nodes: &[NodeId]) -> DriverResult<Vec<Option<String>>> {
        self.atspi.read_texts(nodes)
    }

    fn read_ranges(&mut self, nodes: &[NodeId]) -> DriverResult<Vec<Option<Range>>> {
        self.atspi.read_ranges(nodes)
    }

    fn hit_test(&mut self, near: NodeId, point: Point) -> DriverResult<Option<NodeId>> {
        self.atspi.hit_test(near, point, &self.display)
    }

    fn perform_node_action(&mut self, node: NodeId, action: &NodeAction) -> DriverResult<bool> {
        self.atspi.perform_node_action(node, action)
    }

    fn send_input(&mut self, window: Option<WindowId>, events: &[InputEvent]) -> DriverResult<()> {
        let window = window.map(to_x_window).transpose()?;
        x11::send_input(&self.display, window, events, self.deadline)
    }

    fn capture_screenshot(&mut self, area: Option<Rect>) -> DriverResult<Screenshot> {
        self.capturer.capture_screenshot(&self.display, area)
    }

    fn take_damage(&mut self) -> DriverResult<Option<Rect>> {
        self.capturer.take_damage(&self.display)
    }

    fn activate_application(
        &mut self,
        request: &ActivationRequest,
    ) -> DriverResult<ActivationResult> {
        desktop_entries::resolve_command(request)
    }

    fn terminate_process(&mut self, pid: u32) -> DriverResult<()> {
        linux_processes::kill_process_tree(pid)
    }
}
