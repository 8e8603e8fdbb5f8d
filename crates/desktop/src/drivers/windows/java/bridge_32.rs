//! Forwards the requests for a 32-bit JVM's windows to the 32-bit build of belljar.
//!
//! Only a 32-bit process can load such a runtime's Access Bridge. That process is a second driver,
//! and uses the same protocol as this driver does with the engine.

use std::cell::RefCell;
use std::io::{self, ErrorKind, Read, Write};
use std::process::{Child, Command, Stdio};
use std::rc::Rc;
use std::time::Instant;

use belljar_agent::HELPER_FLAG;
use belljar_sys::windows::window::WindowHandle;
use serde::de::DeserializeOwned;

use crate::drivers::windows::control::{Control, ReadContext};
use crate::drivers::windows::conversions::to_window_id;
use crate::drivers::windows::settings::{DRIVER_JOB_NAME, DriverSettings};
use crate::drivers::windows::timeouts::time_until;
use crate::protocol::{
    DriverError, DriverRequest, DriverResult, FRAME_HEADER_BYTES, Node, NodeAction, NodeId, Range,
    Rect, TreeQuery, encode_frame,
};

/// The file name of the 32-bit build, which is installed next to belljar.exe.
pub const PROGRAM_32_BIT_NAME: &str = "belljar-x86.exe";

/// The 32-bit driver process. It is in this process's job object, and is terminated with that job.
pub struct Bridge32Process(RefCell<Child>);

/// A control that the 32-bit driver has read.
struct RemoteControl {
    process: Rc<Bridge32Process>,
    node_id: NodeId,
}

impl Bridge32Process {
    pub fn spawn(settings: &DriverSettings) -> io::Result<Rc<Self>> {
        let child = Command::new(std::env::current_exe()?.with_file_name(PROGRAM_32_BIT_NAME))
            .arg(HELPER_FLAG)
            .args(settings.to_job_arguments(DRIVER_JOB_NAME))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        tracing::debug!(pid = child.id(), "started the 32-bit driver");
        Ok(Rc::new(Self(RefCell::new(child))))
    }

    pub fn has_exited(&self) -> bool {
        !matches!(self.0.borrow_mut().try_wait(), Ok(None))
    }

    pub fn read_tree(
        self: &Rc<Self>,
        window: WindowHandle,
        context: &mut ReadContext<'_>,
    ) -> DriverResult<Vec<Node>> {
        let query = TreeQuery { windows: vec![to_window_id(window)], ..context.query.clone() };
        let tree: DriverResult<Vec<Node>> =
            self.request_single(&DriverRequest::ReadTrees(query), context.deadline)?;
        let nodes = tree?;
        for node in &nodes {
            context.register_control(
                node,
                RemoteControl { process: Rc::clone(self), node_id: node.id },
            );
        }
        Ok(nodes)
    }

    /// Sends a batch `request` that has one element, and returns the result for that element.
    fn request_single<T: DeserializeOwned>(
        &self,
        request: &DriverRequest,
        deadline: Instant,
    ) -> DriverResult<T> {
        let mut results: Vec<T> = self.send_request(request, deadline)?;
        results.pop().ok_or(DriverError::NotFound)
    }

    fn send_request<T: DeserializeOwned>(
        &self,
        request: &DriverRequest,
        deadline: Instant,
    ) -> DriverResult<T> {
        let Child { stdin: Some(stdin), stdout: Some(stdout), .. } = &mut *self.0.borrow_mut()
        else {
            return Err(io::Error::from(ErrorKind::BrokenPipe).into());
        };
        stdin.write_all(&encode_frame(&(time_until(deadline), request))?)?;
        let mut header = [0; FRAME_HEADER_BYTES];
        stdout.read_exact(&mut header)?;
        let mut payload = Vec::new();
        stdout.take(u32::from_le_bytes(header).into()).read_to_end(&mut payload)?;
        postcard::from_bytes(&payload).map_err(|error| {
            DriverError::failed(format!(
                "{PROGRAM_32_BIT_NAME} has another version than belljar.exe: {error}"
            ))
        })?
    }
}

impl Control for RemoteControl {
    fn read_bounds(&self, deadline: Instant) -> DriverResult<Option<Rect>> {
        self.process.request_single(&DriverRequest::ReadBounds(vec![self.node_id]), deadline)
    }

    fn read_text(&self, deadline: Instant) -> DriverResult<Option<String>> {
        self.process.request_single(&DriverRequest::ReadTexts(vec![self.node_id]), deadline)
    }

    fn read_range(&self, deadline: Instant) -> DriverResult<Option<Range>> {
        self.process.request_single(&DriverRequest::ReadRanges(vec![self.node_id]), deadline)
    }

    fn perform_node_action(&self, action: &NodeAction, deadline: Instant) -> DriverResult<bool> {
        self.process
            .send_request(&DriverRequest::PerformNodeAction(self.node_id, action.clone()), deadline)
    }
}
