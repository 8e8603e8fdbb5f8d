//! A `Desktop` that is connected to a [`FakeDriver`], through a transport that can inject faults.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fmt::Debug;
use std::sync::Arc;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use belljar_agent::{Connection, Job, ProgramSpec};
use parking_lot::{Mutex, MutexGuard};

use super::fake_driver::FakeDriver;
use crate::cancellation::Cancellation;
use crate::driver_event::DriverEvent;
use crate::engine::desktop::Desktop;
use crate::engine::driver_client::{DriverClient, DriverLauncher};
use crate::engine::driver_process::DriverProcess;
use crate::engine::locator::Locator;
use crate::error::{Error, Result};
use crate::launch_options::LaunchOptions;
use crate::options::DesktopOptions;
use crate::output_tail::OutputTail;
use crate::protocol::{DriverRequest, FRAME_HEADER_BYTES, Role, handle_request};
use crate::providers::provider::{DesktopInfo, DesktopProvider};

/// No passing test waits for this timeout.
const LONG_TIMEOUT: Duration = Duration::from_secs(60);

/// What the transport does with one request.
#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    /// The driver exits without responding.
    Crash,
    /// The driver never responds.
    Hang,
    /// The driver responds just after the engine has stopped waiting.
    RespondLate,
}

/// Pairs of a request's event name and a fault. Each applies once, to the next such request.
type FaultQueue = Arc<Mutex<VecDeque<(&'static str, Fault)>>>;

pub struct TestDesktop {
    pub desktop: Desktop,
    driver: Arc<Mutex<FakeDriver>>,
    faults: FaultQueue,
    events: Arc<Mutex<Vec<DriverEvent>>>,
}

impl TestDesktop {
    /// Creates a desktop with one window that has the controls of `outline`.
    pub fn new(outline: &str) -> Self {
        let driver = Arc::new(Mutex::new(FakeDriver::from_outline(outline)));
        let faults = FaultQueue::default();
        let events = Arc::new(Mutex::new(Vec::new()));

        let process_template = FakeDriverProcess {
            driver: Arc::clone(&driver),
            faults: Arc::clone(&faults),
            response: None,
            fault: None,
        };
        let launcher: DriverLauncher = Box::new(move || Ok(Box::new(process_template.clone())));
        let event_log = Arc::clone(&events);
        let event_handler = move |event: &DriverEvent| event_log.lock().push(event.clone());
        let client = DriverClient::new(launcher, Arc::new(event_handler));

        let info = DesktopInfo { backend_name: "fake", id: "fake".into(), is_owned: false };
        let options = DesktopOptions { timeout: LONG_TIMEOUT, ..DesktopOptions::default() };
        let desktop = Desktop::from_parts(Arc::new(FakeProvider(info)), client, options);
        Self { desktop, driver, faults, events }
    }

    pub fn lock_driver(&self) -> MutexGuard<'_, FakeDriver> {
        self.driver.lock()
    }

    pub fn get_button(&self, name: &str) -> Locator {
        self.desktop.get_by_role(Role::Button).named(name)
    }

    /// Appends a step to the driver's script. Each tree read first runs one step.
    pub fn add_step(&self, step: impl FnOnce(&mut FakeDriver) + Send + 'static) {
        self.lock_driver().script.push_back(Box::new(step));
    }

    /// Appends `count` steps that change nothing.
    pub fn add_idle_steps(&self, count: usize) {
        for _ in 0..count {
            self.add_step(|_| {});
        }
    }

    /// Runs `operation`, and cancels it in the first tree read after the end of the script.
    pub fn run_until_script_ends<T>(&self, operation: impl FnOnce() -> T) -> T {
        let cancellation = Cancellation::default();
        let script_cancellation = cancellation.clone();
        self.add_step(move |_| script_cancellation.cancel());
        cancellation.scope(operation)
    }

    pub fn inject_fault(&self, request_name: &'static str, fault: Fault) {
        self.faults.lock().push_back((request_name, fault));
    }

    pub fn count_events(&self, predicate: impl Fn(&DriverEvent) -> bool) -> usize {
        self.events.lock().iter().filter(|event| predicate(event)).count()
    }

    pub fn count_driver_starts(&self) -> usize {
        self.count_events(|event| matches!(event, DriverEvent::Started(_)))
    }
}

/// Asserts that `result` is a timeout, and returns its call log with the refs removed.
#[track_caller]
pub fn expect_timeout(result: Result<impl Debug>) -> Vec<String> {
    let Err(Error::Timeout(details)) = result else { panic!("expected a timeout: {result:?}") };
    let ref_pattern = regex_lite::Regex::new(r" \[ref=\w{6}\]").unwrap();
    details.call_log.iter().map(|entry| ref_pattern.replace_all(entry, "").into()).collect()
}

#[derive(Clone)]
struct FakeDriverProcess {
    driver: Arc<Mutex<FakeDriver>>,
    faults: FaultQueue,
    response: Option<Vec<u8>>,
    fault: Option<Fault>,
}

impl DriverProcess for FakeDriverProcess {
    fn pid(&self) -> u32 {
        1
    }

    fn is_running(&self) -> bool {
        self.fault != Some(Fault::Crash)
    }

    fn stderr_tail(&self) -> OutputTail {
        let stderr_tail = OutputTail::default();
        stderr_tail.push(b"fake driver output\n");
        stderr_tail
    }

    fn send_frame(&mut self, frame: Vec<u8>) -> Result<()> {
        assert!(self.response.is_none(), "the previous response has not been received");
        let payload = &frame[FRAME_HEADER_BYTES..];
        let (_, request): (Duration, DriverRequest) = postcard::from_bytes(payload).unwrap();
        let fault = self.faults.lock().pop_front_if(|(name, _)| *name == request.event_name());
        self.fault = fault.map(|(_, fault)| fault);
        self.response = Some(handle_request(&mut *self.driver.lock(), payload).unwrap());
        Ok(())
    }

    /// Reports a timeout without waiting for it.
    fn receive_frame(&mut self, _timeout: Duration) -> Result<Vec<u8>, RecvTimeoutError> {
        match self.fault {
            None => Ok(self.response.take().expect("a request has been sent")),
            Some(Fault::Crash) => Err(RecvTimeoutError::Disconnected),
            Some(Fault::Hang) => Err(RecvTimeoutError::Timeout),
            Some(Fault::RespondLate) => {
                self.fault = None;
                Err(RecvTimeoutError::Timeout)
            }
        }
    }
}

/// A provider without a guest agent.
struct FakeProvider(DesktopInfo);

impl DesktopProvider for FakeProvider {
    fn info(&self) -> &DesktopInfo {
        &self.0
    }

    fn connect(&self) -> Result<Connection> {
        unimplemented!("the fake runs no jobs")
    }

    fn driver_job(&self) -> Job {
        unimplemented!("the fake runs no jobs")
    }

    fn picker_job(&self) -> Job {
        unimplemented!("the fake runs no jobs")
    }

    fn build_program(&self, _command: Vec<OsString>) -> ProgramSpec {
        unimplemented!("the fake runs no jobs")
    }

    fn prepare_application(&self, _: Vec<OsString>, _: &LaunchOptions) -> Result<ProgramSpec> {
        unimplemented!("the fake runs no jobs")
    }

    fn stop(&self) -> Result<()> {
        Ok(())
    }
}
