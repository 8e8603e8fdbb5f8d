//! A scripted [`Driver`] with one window.

use std::collections::VecDeque;
use std::time::Instant;

use crate::protocol::{
    ActivationRequest, ActivationResult, Driver, DriverError, DriverResult, InputEvent, Node,
    NodeAction, NodeId, Point, Range, Rect, Screenshot, States, Tree, TreeQuery, WindowCommand,
    WindowId, WindowInfo, WindowKind, WindowList,
};

pub const MAIN_WINDOW: WindowId = WindowId(1);
pub const WINDOW_BOUNDS: Rect = Rect { x: 100, y: 100, width: 400, height: 400 };
const SCREEN_BOUNDS: Rect = Rect { x: 0, y: 0, width: 1000, height: 1000 };
const CONTROL_WIDTH: i32 = 100;
const CONTROL_HEIGHT: i32 = 20;
const PIXELS_PER_NOTCH: i32 = 50;

type ScriptStep = Box<dyn FnOnce(&mut FakeDriver) + Send>;

pub struct FakeControl {
    pub node: Node,
    /// The bounds at a scroll offset of zero.
    pub bounds: Rect,
    pub text: String,
    /// Whether the control moves with `FakeDriver::scroll_offset`.
    pub is_scrolled: bool,
}

/// The one way in which the fake toolkit can be scrolled.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum ScrollSupport {
    #[default]
    None,
    ScrollIntoView,
    SetValue,
    Wheel,
}

#[derive(Default)]
pub struct FakeDriver {
    pub windows: Vec<WindowInfo>,
    pub controls: Vec<FakeControl>,
    /// Each tree read first runs one step.
    pub script: VecDeque<ScriptStep>,
    pub tree_read_count: usize,
    pub received_input: Vec<InputEvent>,
    /// The result of every hit test.
    pub hit_node: Option<NodeId>,
    /// The distance by which all controls move after each request for bounds.
    pub drift: Point,
    pub scroll_support: ScrollSupport,
    pub scroll_offset: i32,
    pub max_scroll_offset: i32,
    /// If set, the tree of the main window is replaced by this error.
    pub tree_error: Option<DriverError>,
}

impl FakeDriver {
    /// Lays out the controls of `outline` (see `Tree::from_outline`) in one column.
    pub fn from_outline(outline: &str) -> Self {
        let mut controls = Vec::new();
        let mut y = WINDOW_BOUNDS.y;
        for node in Tree::from_outline(outline).nodes() {
            controls.push(FakeControl {
                node: node.clone(),
                bounds: Rect {
                    x: WINDOW_BOUNDS.x,
                    y,
                    width: CONTROL_WIDTH,
                    height: CONTROL_HEIGHT,
                },
                text: String::new(),
                is_scrolled: false,
            });
            y += CONTROL_HEIGHT;
        }
        let main_window = WindowInfo { is_active: true, ..build_window(MAIN_WINDOW, "Form") };
        Self { windows: vec![main_window], controls, ..Self::default() }
    }

    pub fn get_control(&mut self, name: &str) -> &mut FakeControl {
        self.controls.iter_mut().find(|control| control.node.name == name).expect(name)
    }

    pub fn set_states(&mut self, name: &str, states: States) {
        self.get_control(name).node.states = states;
    }

    pub fn get_current_bounds(&self, id: NodeId) -> Option<Rect> {
        let control = self.controls.iter().find(|control| control.node.id == id)?;
        let y = if control.is_scrolled { -self.scroll_offset } else { 0 };
        Some(control.bounds.translate(Point { x: 0, y }))
    }

    /// Returns the pointer's position at each button press.
    pub fn list_click_points(&self) -> Vec<Point> {
        let mut pointer = Point::default();
        let mut click_points = Vec::new();
        for event in &self.received_input {
            match event {
                InputEvent::Move(point) => pointer = *point,
                InputEvent::Button { down: true, .. } => click_points.push(pointer),
                _ => {}
            }
        }
        click_points
    }

    fn get_control_by_id(&mut self, id: NodeId) -> DriverResult<&mut FakeControl> {
        self.controls.iter_mut().find(|control| control.node.id == id).ok_or(DriverError::NotFound)
    }

    fn scroll_to(&mut self, offset: i32) {
        self.scroll_offset = offset.clamp(0, self.max_scroll_offset);
    }
}

/// Returns an inactive normal window with `WINDOW_BOUNDS`, above all windows with a lower `id`.
pub fn build_window(id: WindowId, title: &str) -> WindowInfo {
    WindowInfo {
        id,
        title: title.into(),
        kind: WindowKind::Normal,
        bounds: WINDOW_BOUNDS,
        lineage: vec![42],
        program: "fake".into(),
        owner: None,
        layer: id.0.try_into().unwrap(),
        is_active: false,
        is_modal: false,
        is_minimized: false,
    }
}

impl Driver for FakeDriver {
    fn set_deadline(&mut self, _deadline: Instant) {}

    fn list_windows(&mut self) -> DriverResult<WindowList> {
        let windows = self.windows.clone();
        Ok(WindowList { screen: SCREEN_BOUNDS, pointer: Point::default(), windows })
    }

    fn apply_window_command(&mut self, id: WindowId, command: WindowCommand) -> DriverResult<()> {
        assert!(matches!(command, WindowCommand::Focus), "the fake does not support {command:?}");
        for window in &mut self.windows {
            window.is_active = window.id == id;
        }
        Ok(())
    }

    fn read_trees(&mut self, query: &TreeQuery) -> DriverResult<Vec<DriverResult<Vec<Node>>>> {
        self.tree_read_count += 1;
        if let Some(step) = self.script.pop_front() {
            step(self);
        }
        let read_tree = |&window: &WindowId| match &self.tree_error {
            _ if window != MAIN_WINDOW => Ok(Vec::new()),
            Some(error) => Err(error.clone()),
            None => Ok(self.controls.iter().map(|control| control.node.clone()).collect()),
        };
        Ok(query.windows.iter().map(read_tree).collect())
    }

    fn read_bounds(&mut self, nodes: &[NodeId]) -> DriverResult<Vec<Option<Rect>>> {
        let all_bounds = nodes.iter().map(|&id| self.get_current_bounds(id)).collect();
        for control in &mut self.controls {
            control.bounds = control.bounds.translate(self.drift);
        }
        Ok(all_bounds)
    }

    fn read_texts(&mut self, nodes: &[NodeId]) -> DriverResult<Vec<Option<String>>> {
        nodes.iter().map(|&id| Ok(Some(self.get_control_by_id(id)?.text.clone()))).collect()
    }

    fn read_ranges(&mut self, nodes: &[NodeId]) -> DriverResult<Vec<Option<Range>>> {
        let range = Range {
            value: self.scroll_offset.into(),
            minimum: 0.0,
            maximum: self.max_scroll_offset.into(),
        };
        Ok(vec![Some(range); nodes.len()])
    }

    fn hit_test(&mut self, _nearby_node: NodeId, _point: Point) -> DriverResult<Option<NodeId>> {
        Ok(self.hit_node)
    }

    #[expect(clippy::cast_possible_truncation, reason = "scroll offsets are small integers")]
    fn perform_node_action(&mut self, id: NodeId, action: &NodeAction) -> DriverResult<bool> {
        match (action, self.scroll_support) {
            (NodeAction::Invoke, _) => {}
            (NodeAction::Focus, _) => self.get_control_by_id(id)?.node.states |= States::FOCUSED,
            (NodeAction::SetText(text), _) => self.get_control_by_id(id)?.text.clone_from(text),
            (NodeAction::SetValue(value), ScrollSupport::SetValue) => self.scroll_to(*value as i32),
            (NodeAction::ScrollIntoView, ScrollSupport::ScrollIntoView) => {
                let y = self.get_control_by_id(id)?.bounds.y;
                self.scroll_to(y - WINDOW_BOUNDS.y);
            }
            (NodeAction::SetValue(_) | NodeAction::ScrollIntoView, _) => return Ok(false),
        }
        Ok(true)
    }

    fn send_input(&mut self, _window: Option<WindowId>, events: &[InputEvent]) -> DriverResult<()> {
        for event in events {
            if let InputEvent::Wheel(notches) = event
                && self.scroll_support == ScrollSupport::Wheel
            {
                self.scroll_to(self.scroll_offset + notches.y * PIXELS_PER_NOTCH);
            }
        }
        self.received_input.extend_from_slice(events);
        Ok(())
    }

    fn capture_screenshot(&mut self, area: Option<Rect>) -> DriverResult<Screenshot> {
        Ok(Screenshot { area: area.unwrap_or(SCREEN_BOUNDS), png: Vec::new() })
    }

    fn activate_application(&mut self, _: &ActivationRequest) -> DriverResult<ActivationResult> {
        unimplemented!("the fake runs no applications")
    }

    fn terminate_process(&mut self, _pid: u32) -> DriverResult<()> {
        unimplemented!("the fake runs no applications")
    }
}
