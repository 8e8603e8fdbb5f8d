//! Sends requests to a desktop's driver process, and restarts that process if it fails.

use std::mem;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use belljar_common::escape::escape_for_display;
use parking_lot::{Condvar, Mutex};
use serde::de::DeserializeOwned;

use super::driver_process::DriverProcess;
use crate::deadline::{Deadline, RetryError, RetryResult};
use crate::driver_event::{DriverEvent, DriverEventHandler};
use crate::error::{Error, Result, UnavailableReason};
use crate::output_tail::OutputTail;
use crate::protocol::{
    ActivationRequest, ActivationResult, DriverError, DriverRequest, DriverResult,
    FRAME_HEADER_BYTES, InputEvent, Node, NodeAction, NodeId, Point, Range, Rect, Screenshot,
    TreeQuery, WindowCommand, WindowId, WindowList, encode_frame,
};

/// The maximum number of restarts in `RESTART_WINDOW`.
const MAX_RESTARTS: usize = 3;
const RESTART_WINDOW: Duration = Duration::from_secs(5 * 60);
/// The timeout of a request that is sent shortly before or after its deadline.
const MIN_REQUEST_TIMEOUT: Duration = Duration::from_millis(100);
/// The time that a response gets for its transport, in addition to the request's timeout.
const TRANSPORT_ALLOWANCE: Duration = Duration::from_millis(100);
/// A driver whose response is overdue by this much is considered hung, and is replaced.
const HANG_THRESHOLD: Duration = Duration::from_secs(2);

/// Starts a new driver process.
pub type DriverLauncher = Box<dyn Fn() -> Result<Box<dyn DriverProcess>> + Send + Sync>;

/// The client side of the `Driver` trait. Requests from different threads are serialized.
pub struct DriverClient {
    launcher: DriverLauncher,
    event_handler: DriverEventHandler,
    state: Mutex<ConnectionState>,
    state_changed: Condvar,
}

enum ConnectionState {
    Idle(DriverConnection),
    /// A request is in flight. The calling thread owns the connection until the response arrives.
    Busy,
    Closed,
}

#[derive(Default)]
struct DriverConnection {
    process: Option<Box<dyn DriverProcess>>,
    /// The due time of an outstanding response whose caller has timed out.
    abandoned_response_due: Option<Instant>,
    has_started: bool,
    restart_times: Vec<Instant>,
    /// The standard error of the most recent process.
    stderr_tail: OutputTail,
}

/// These methods correspond to those of the `Driver` trait.
impl DriverClient {
    pub fn list_windows(&self, deadline: Deadline) -> RetryResult<WindowList> {
        self.send_request(DriverRequest::ListWindows, deadline)
    }

    pub fn apply_window_command(
        &self,
        window: WindowId,
        command: WindowCommand,
        deadline: Deadline,
    ) -> RetryResult<()> {
        self.send_request(DriverRequest::ApplyWindowCommand(window, command), deadline)
    }

    pub fn read_trees(
        &self,
        query: TreeQuery,
        deadline: Deadline,
    ) -> RetryResult<Vec<DriverResult<Vec<Node>>>> {
        self.send_request(DriverRequest::ReadTrees(query), deadline)
    }

    pub fn read_bounds(
        &self,
        nodes: Vec<NodeId>,
        deadline: Deadline,
    ) -> RetryResult<Vec<Option<Rect>>> {
        self.send_request(DriverRequest::ReadBounds(nodes), deadline)
    }

    /// Sends no request if `nodes` is empty.
    pub fn read_texts(
        &self,
        nodes: Vec<NodeId>,
        deadline: Deadline,
    ) -> RetryResult<Vec<Option<String>>> {
        if nodes.is_empty() {
            return Ok(Vec::new());
        }
        self.send_request(DriverRequest::ReadTexts(nodes), deadline)
    }

    /// Sends no request if `nodes` is empty.
    pub fn read_ranges(
        &self,
        nodes: Vec<NodeId>,
        deadline: Deadline,
    ) -> RetryResult<Vec<Option<Range>>> {
        if nodes.is_empty() {
            return Ok(Vec::new());
        }
        self.send_request(DriverRequest::ReadRanges(nodes), deadline)
    }

    pub fn read_range(&self, node: NodeId, deadline: Deadline) -> RetryResult<Option<Range>> {
        Ok(self.read_ranges(vec![node], deadline)?.first().copied().flatten())
    }

    pub fn hit_test(
        &self,
        nearby_node: NodeId,
        point: Point,
        deadline: Deadline,
    ) -> RetryResult<Option<NodeId>> {
        self.send_request(DriverRequest::HitTest(nearby_node, point), deadline)
    }

    pub fn perform_node_action(
        &self,
        node: NodeId,
        action: NodeAction,
        deadline: Deadline,
    ) -> RetryResult<bool> {
        self.send_request(DriverRequest::PerformNodeAction(node, action), deadline)
    }

    pub fn send_input(
        &self,
        window: Option<WindowId>,
        events: Vec<InputEvent>,
        deadline: Deadline,
    ) -> RetryResult<()> {
        self.send_request(DriverRequest::SendInput(window, events), deadline)
    }

    pub fn capture_screenshot(
        &self,
        area: Option<Rect>,
        deadline: Deadline,
    ) -> RetryResult<Screenshot> {
        self.send_request(DriverRequest::CaptureScreenshot(area), deadline)
    }

    pub fn take_damage(&self, deadline: Deadline) -> RetryResult<Option<Rect>> {
        self.send_request(DriverRequest::TakeDamage, deadline)
    }

    pub fn activate_application(
        &self,
        request: ActivationRequest,
        deadline: Deadline,
    ) -> RetryResult<ActivationResult> {
        self.send_request(DriverRequest::ActivateApplication(request), deadline)
    }

    pub fn terminate_process(&self, pid: u32, deadline: Deadline) -> RetryResult<()> {
        self.send_request(DriverRequest::TerminateProcess(pid), deadline)
    }
}

impl DriverClient {
    /// The driver process is started by the first request.
    pub fn new(launcher: DriverLauncher, event_handler: DriverEventHandler) -> Self {
        let state = Mutex::new(ConnectionState::Idle(DriverConnection::default()));
        Self { launcher, event_handler, state, state_changed: Condvar::new() }
    }

    /// Fails if [`Self::close`] has been called.
    pub fn check_open(&self) -> Result<()> {
        match *self.state.lock() {
            ConnectionState::Closed => Err(disposed_error()),
            _ => Ok(()),
        }
    }

    /// Terminates the driver process. Returns `false` if the client was closed already.
    pub fn close(&self) -> bool {
        let previous_state = mem::replace(&mut *self.state.lock(), ConnectionState::Closed);
        self.state_changed.notify_all();
        !matches!(previous_state, ConnectionState::Closed)
    }

    /// `T` must be the success type of the `Driver` method that `request` calls.
    fn send_request<T: DeserializeOwned>(
        &self,
        request: DriverRequest,
        deadline: Deadline,
    ) -> RetryResult<T> {
        let mut connection = self.acquire_connection(deadline)?;
        let exchange_result = self.exchange_frames(&mut connection, &request, deadline);
        self.release_connection(connection);

        let frame = exchange_result?;
        let response: DriverResult<T> = postcard::from_bytes(&frame[FRAME_HEADER_BYTES..])
            .map_err(|_| Error::backend("the desktop's driver sent a malformed response"))?;
        response.map_err(to_retry_error)
    }

    fn acquire_connection(&self, deadline: Deadline) -> RetryResult<DriverConnection> {
        let mut state = self.state.lock();
        self.state_changed.wait_while_for(
            &mut state,
            |state| matches!(state, ConnectionState::Busy),
            deadline.remaining().max(MIN_REQUEST_TIMEOUT),
        );
        match mem::replace(&mut *state, ConnectionState::Busy) {
            ConnectionState::Idle(connection) => Ok(connection),
            ConnectionState::Busy => {
                Err(RetryError::NoResponse("another call is using the desktop".into()))
            }
            ConnectionState::Closed => {
                *state = ConnectionState::Closed;
                Err(disposed_error().into())
            }
        }
    }

    /// Drops `connection` if the client was closed during the request.
    fn release_connection(&self, connection: DriverConnection) {
        let mut state = self.state.lock();
        if matches!(*state, ConnectionState::Busy) {
            *state = ConnectionState::Idle(connection);
            self.state_changed.notify_one();
        }
    }

    /// Returns the response frame. A process that is not put back into `connection` is terminated.
    fn exchange_frames(
        &self,
        connection: &mut DriverConnection,
        request: &DriverRequest,
        deadline: Deadline,
    ) -> RetryResult<Vec<u8>> {
        loop {
            let mut process = self.take_ready_process(connection, deadline)?;
            let timeout = deadline.remaining().max(MIN_REQUEST_TIMEOUT);
            let sent_at = Instant::now();
            (self.event_handler)(&DriverEvent::RequestSent(request.event_name()));
            let request_frame = encode_frame(&(timeout, request))
                .map_err(|error| Error::Invalid(format!("cannot encode the request: {error}")))?;
            process.send_frame(request_frame)?;

            match process.receive_frame(timeout + TRANSPORT_ALLOWANCE) {
                Ok(frame) => {
                    let elapsed = sent_at.elapsed();
                    let bytes = frame.len();
                    tracing::trace!(request = request.event_name(), ?elapsed, bytes, "response");
                    (self.event_handler)(&DriverEvent::ResponseReceived { elapsed, bytes });
                    connection.process = Some(process);
                    return Ok(frame);
                }
                Err(RecvTimeoutError::Timeout) => {
                    tracing::debug!(request = request.event_name(), ?timeout, "request timed out");
                    connection.process = Some(process);
                    connection.abandoned_response_due = Some(sent_at + timeout);
                    return Err(no_response_error());
                }
                Err(RecvTimeoutError::Disconnected) if request.is_idempotent() => {
                    tracing::debug!(request = request.event_name(), "resending to a new driver");
                }
                Err(RecvTimeoutError::Disconnected) => {
                    self.check_open()?;
                    let stderr_tail = &connection.stderr_tail;
                    let cause = format!("the desktop's driver exited during the call{stderr_tail}");
                    let hint = "check whether the call took effect, and repeat it if necessary";
                    return Err(Error::backend(cause).with_hint(hint).into());
                }
            }
        }
    }

    /// Returns a running process that has no outstanding response.
    fn take_ready_process(
        &self,
        connection: &mut DriverConnection,
        deadline: Deadline,
    ) -> RetryResult<Box<dyn DriverProcess>> {
        let abandoned_response_due = connection.abandoned_response_due.take();
        // A process that has exited is dropped only later, so that it can still report its exit.
        if let Some(mut process) = connection.process.take_if(|process| process.is_running()) {
            let Some(due_time) = abandoned_response_due else { return Ok(process) };
            let grace_period =
                (due_time + HANG_THRESHOLD).saturating_duration_since(Instant::now());
            match process.receive_frame(grace_period.min(deadline.remaining())) {
                Ok(_abandoned_response) => return Ok(process),
                Err(RecvTimeoutError::Timeout) if due_time.elapsed() < HANG_THRESHOLD => {
                    connection.process = Some(process);
                    connection.abandoned_response_due = Some(due_time);
                    return Err(no_response_error());
                }
                Err(error) => tracing::warn!(pid = process.pid(), %error, "replacing the driver"),
            }
        }
        Ok(self.start_process(connection)?)
    }

    fn start_process(&self, connection: &mut DriverConnection) -> Result<Box<dyn DriverProcess>> {
        self.check_open()?;
        connection.restart_times.retain(|restart_time| restart_time.elapsed() < RESTART_WINDOW);
        if connection.restart_times.len() >= MAX_RESTARTS {
            return Err(Error::backend(format!(
                "the desktop's driver has exited again, after {MAX_RESTARTS} restarts in five \
                 minutes{}",
                connection.stderr_tail
            )));
        }

        let process = (self.launcher)()?;
        tracing::debug!(pid = process.pid(), is_restart = connection.has_started, "started driver");
        if connection.has_started {
            connection.restart_times.push(Instant::now());
        }
        connection.has_started = true;
        connection.stderr_tail = process.stderr_tail();
        (self.event_handler)(&DriverEvent::Started(process.pid()));
        Ok(process)
    }
}

pub fn to_retry_error(error: DriverError) -> RetryError {
    match error {
        DriverError::NotFound => RetryError::NotReady(error.to_string()),
        DriverError::NoResponse => RetryError::NoResponse("the program does not respond".into()),
        DriverError::Failed { cause, hint } => {
            let escape = |text: String| escape_for_display(&text).to_string();
            RetryError::Fatal(Error::Backend { cause: escape(cause), hint: hint.map(escape) })
        }
    }
}

fn no_response_error() -> RetryError {
    RetryError::NoResponse("the desktop does not respond".into())
}

fn disposed_error() -> Error {
    Error::unavailable(UnavailableReason::Disposed, "the desktop has been disposed of")
}
