//! Requests and responses on the standard streams of a driver process.
//!
//! A frame is a 32-bit little-endian length followed by a postcard payload. A request's payload is
//! `(timeout, DriverRequest)`. A response's is the return value of the [`Driver`] method.

use std::io::{self, Read, Write};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::activation::ActivationRequest;
use super::driver::Driver;
use super::geometry::{Point, Rect};
use super::input::InputEvent;
use super::node::{NodeAction, NodeId};
use super::tree_query::TreeQuery;
use super::window::{WindowCommand, WindowId};

/// Increment the suffix when the messages to a desktop's agent or driver change.
pub const AGENT_VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "+2");
/// Large enough for a screenshot of several large screens.
pub const MAX_FRAME_BYTES: usize = 256 << 20;
pub const FRAME_HEADER_BYTES: usize = 4;

/// One call of the [`Driver`] method of the same name.
#[derive(Debug, Serialize, Deserialize)]
pub enum DriverRequest {
    ListWindows,
    ApplyWindowCommand(WindowId, WindowCommand),
    ReadTrees(TreeQuery),
    ReadBounds(Vec<NodeId>),
    ReadTexts(Vec<NodeId>),
    ReadRanges(Vec<NodeId>),
    HitTest(NodeId, Point),
    PerformNodeAction(NodeId, NodeAction),
    SendInput(Option<WindowId>, Vec<InputEvent>),
    CaptureScreenshot(Option<Rect>),
    TakeDamage,
    ActivateApplication(ActivationRequest),
    TerminateProcess(u32),
}

impl DriverRequest {
    /// Returns the name that driver events report, and so RPC notifications and transcripts.
    pub fn event_name(&self) -> &'static str {
        match self {
            Self::ListWindows => "census",
            Self::ApplyWindowCommand(..) => "arrange",
            Self::ReadTrees(_) => "trees",
            Self::ReadBounds(_) => "bounds",
            Self::ReadTexts(_) => "texts",
            Self::ReadRanges(_) => "ranges",
            Self::HitTest(..) => "hit",
            Self::PerformNodeAction(..) => "act",
            Self::SendInput(..) => "input",
            Self::CaptureScreenshot(_) => "capture",
            Self::TakeDamage => "damage",
            Self::ActivateApplication(_) => "activate",
            Self::TerminateProcess(_) => "terminate",
        }
    }

    /// Returns whether the request can safely be sent again after the driver has crashed.
    pub fn is_idempotent(&self) -> bool {
        !matches!(
            self,
            Self::PerformNodeAction(..)
                | Self::SendInput(..)
                | Self::ActivateApplication(_)
                | Self::ApplyWindowCommand(..)
        )
    }
}

pub fn encode_frame(payload: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut frame = vec![0; FRAME_HEADER_BYTES];
    postcard::to_extend(payload, &mut frame).map_err(io::Error::other)?;
    if frame.len() > MAX_FRAME_BYTES {
        return Err(io::Error::other(format!("the frame exceeds {MAX_FRAME_BYTES} bytes")));
    }
    let length = u32::try_from(frame.len() - FRAME_HEADER_BYTES).map_err(io::Error::other)?;
    frame[..FRAME_HEADER_BYTES].copy_from_slice(&length.to_le_bytes());
    Ok(frame)
}

/// Handles the requests on standard input until it is closed, and writes responses to `output`.
pub fn serve_requests(driver: &mut impl Driver, mut output: impl Write) -> io::Result<()> {
    let mut stdin = io::stdin().lock();
    let mut header = [0; FRAME_HEADER_BYTES];
    while stdin.read_exact(&mut header).is_ok() {
        let length = u32::from_le_bytes(header);
        let mut payload = Vec::new();
        (&mut stdin).take(length.into()).read_to_end(&mut payload)?;
        output.write_all(&handle_request(driver, &payload)?)?;
    }
    Ok(())
}

/// Decodes the `payload` of a request frame, calls `driver`, and returns the response frame.
pub fn handle_request(driver: &mut impl Driver, payload: &[u8]) -> io::Result<Vec<u8>> {
    use DriverRequest::*;
    let (timeout, request): (Duration, DriverRequest) =
        postcard::from_bytes(payload).map_err(io::Error::other)?;
    driver.set_deadline(Instant::now() + timeout);
    match request {
        ListWindows => encode_frame(&driver.list_windows()),
        ApplyWindowCommand(window, command) => {
            encode_frame(&driver.apply_window_command(window, command))
        }
        ReadTrees(query) => encode_frame(&driver.read_trees(&query)),
        ReadBounds(nodes) => encode_frame(&driver.read_bounds(&nodes)),
        ReadTexts(nodes) => encode_frame(&driver.read_texts(&nodes)),
        ReadRanges(nodes) => encode_frame(&driver.read_ranges(&nodes)),
        HitTest(nearby_node, point) => encode_frame(&driver.hit_test(nearby_node, point)),
        PerformNodeAction(node, action) => encode_frame(&driver.perform_node_action(node, &action)),
        SendInput(window, events) => encode_frame(&driver.send_input(window, &events)),
        CaptureScreenshot(area) => encode_frame(&driver.capture_screenshot(area)),
        TakeDamage => encode_frame(&driver.take_damage()),
        ActivateApplication(activation) => encode_frame(&driver.activate_application(&activation)),
        TerminateProcess(pid) => encode_frame(&driver.terminate_process(pid)),
    }
}
