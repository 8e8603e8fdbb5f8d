//! Lists top-level windows, and applies window commands to them.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::time::Instant;

use belljar_common::LogError;
use belljar_sys::windows::message::WindowMessage;
use belljar_sys::windows::window::WindowHandle;
use belljar_sys::windows::{input, session};

use super::conversions::{get_screen_rect, to_nonempty_rect, to_rect, to_window_id};
use super::model::window_classes::{
    WS_DISABLED, WS_MAXIMIZE, WS_MINIMIZE, WS_VISIBLE, classify_window,
};
use super::processes::ProcessCache;
use super::timeouts::wait_briefly_until;
use crate::protocol::{WindowCommand, WindowInfo, WindowList};

const SC_CLOSE: usize = 0xF060;

pub struct WindowTracker {
    process_cache: ProcessCache,
    /// The generation in which each window was first listed. Windows records no creation time.
    first_generations: HashMap<WindowHandle, u64>,
    /// The number of calls to [`Self::list_windows`].
    generation: u64,
    /// The target of posted keys in a session that accepts no input, which has no foreground window.
    last_focused_window: Option<WindowHandle>,
}

/// A window whose [`WindowInfo::lineage`] and [`WindowInfo::program`] are still empty.
struct ListedWindow {
    handle: WindowHandle,
    pid: u32,
    info: WindowInfo,
}

impl WindowTracker {
    pub fn new(agent_pid: u32) -> io::Result<Self> {
        Ok(Self {
            process_cache: ProcessCache::new(agent_pid)?,
            first_generations: HashMap::new(),
            generation: 0,
            last_focused_window: None,
        })
    }

    pub fn get_active_window(&self) -> Option<WindowHandle> {
        match self.last_focused_window {
            Some(window) if !session::is_input_desktop() => Some(window),
            _ => WindowHandle::foreground(),
        }
    }

    pub fn list_windows(&mut self) -> io::Result<WindowList> {
        let active_window = self.get_active_window();
        let back_to_front = WindowHandle::list_top_level()
            .into_iter()
            .rev()
            .filter(|window| window.style() & WS_VISIBLE != 0);
        let mut listed_windows: Vec<_> = (1..)
            .zip(back_to_front)
            .filter_map(|(layer, window)| read_window(window, layer, active_window))
            .collect();

        let pids: Vec<_> = listed_windows.iter().map(|window| window.pid).collect();
        let processes = self.process_cache.refresh(&pids)?;
        self.generation += 1;
        self.first_generations
            .retain(|handle, _| listed_windows.iter().any(|window| window.handle == *handle));
        listed_windows.sort_by_cached_key(|window| {
            let first_generation =
                *self.first_generations.entry(window.handle).or_insert(self.generation);
            // The low word of a handle is its index in the system's handle table.
            let handle_index = window.handle.0 & 0xFFFF;
            (
                first_generation,
                processes[&window.pid].creation_time,
                window.info.owner.is_some(),
                handle_index,
            )
        });

        let mut windows = Vec::with_capacity(listed_windows.len());
        for ListedWindow { pid, info, .. } in listed_windows {
            let process = &processes[&pid];
            windows.push(WindowInfo {
                lineage: process.lineage.clone(),
                program: process.executable_name.clone(),
                ..info
            });
        }
        let pointer = session::get_cursor_position().unwrap_or_default().into();
        Ok(WindowList { screen: get_screen_rect(), pointer, windows })
    }

    pub fn apply_command(
        &mut self,
        window: WindowHandle,
        command: WindowCommand,
        deadline: Instant,
    ) -> io::Result<()> {
        let styles_to_clear = match command {
            WindowCommand::Close => 0,
            WindowCommand::Focus => WS_MINIMIZE,
            WindowCommand::Move(_) | WindowCommand::Resize { .. } => WS_MINIMIZE | WS_MAXIMIZE,
        };
        if window.style() & styles_to_clear != 0 {
            window.restore();
            wait_briefly_until(deadline, || window.style() & styles_to_clear == 0);
        }
        // Commands refer to the visible bounds, which exclude a frame's invisible resize border.
        let outer = to_rect(window.outer_bounds().ok_or(ErrorKind::NotFound)?);
        let visible = to_rect(window.visible_bounds().ok_or(ErrorKind::NotFound)?);
        match command {
            WindowCommand::Close => {
                window.post_message(WindowMessage::SystemCommand, SC_CLOSE, 0)?;
            }
            WindowCommand::Move(position) => {
                let origin = position.plus((outer.x - visible.x, outer.y - visible.y).into());
                window.set_bounds([origin.x, origin.y, outer.width, outer.height]);
            }
            WindowCommand::Resize { width, height } => {
                let outer_width = i32::from(width) + (outer.width - visible.width);
                let outer_height = i32::from(height) + (outer.height - visible.height);
                window.set_bounds([outer.x, outer.y, outer_width, outer_height]);
            }
            WindowCommand::Focus => self.focus_window(window, deadline),
        }
        Ok(())
    }

    fn focus_window(&mut self, window: WindowHandle, deadline: Instant) {
        self.last_focused_window = Some(window);
        if !window.set_foreground() {
            // The sender of the last input event may set the foreground window.
            input::send_mouse_event(0, (0, 0), 0).log_error("send an empty mouse event");
            window.set_foreground();
        }
        wait_briefly_until(deadline, || self.get_active_window() == Some(window));
    }
}

fn read_window(
    window: WindowHandle,
    layer: u32,
    active_window: Option<WindowHandle>,
) -> Option<ListedWindow> {
    let class_name = window.class_name();
    let style = window.style();
    // Some toolkits give their main windows an invisible owner.
    let owner = window.owner().filter(|&owner| is_displayed(owner));
    let kind = classify_window(&class_name, style, window.extended_style(), owner.is_some())?;
    let bounds = to_nonempty_rect(window.visible_bounds()?)?;
    if window.is_cloaked() {
        return None;
    }
    // The frame of a Store application belongs to a system process. Only the content window belongs to the application.
    let mut content_window = window;
    if class_name == "ApplicationFrameWindow"
        && let Some(child) =
            window.children().find(|child| child.class_name() == "Windows.UI.Core.CoreWindow")
    {
        content_window = child;
    }
    let (_, pid) = content_window.thread_and_process_ids()?;
    let info = WindowInfo {
        id: to_window_id(window),
        title: window.title(),
        kind,
        bounds,
        lineage: Vec::new(),
        program: String::new(),
        owner: owner.map(to_window_id),
        layer,
        is_active: active_window == Some(window),
        is_modal: owner.is_some_and(|owner| owner.style() & WS_DISABLED != 0),
        is_minimized: style & WS_MINIMIZE != 0,
    };
    Some(ListedWindow { handle: window, pid, info })
}

fn is_displayed(window: WindowHandle) -> bool {
    window.style() & WS_VISIBLE != 0 && window.outer_bounds().and_then(to_nonempty_rect).is_some()
}
