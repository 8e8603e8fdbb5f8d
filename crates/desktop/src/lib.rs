//! Automates desktop programs through locators, on a private desktop.
//!
//! The engine (locators, waiting and errors) runs in the caller's process and is independent of
//! the platform. A provider supplies a desktop with a guest agent on it. Through that agent the
//! engine starts a driver process, which only reads accessibility trees, sends input and captures
//! screenshots.

// Imports run one way: `engine`, `providers`, `drivers`, `protocol`. The single-file modules hold
// the types that several of these layers use.
mod cancellation;
mod deadline;
mod driver_event;
mod drivers;
mod engine;
mod error;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod launch_options;
mod options;
mod output_tail;
mod protocol;
mod providers;
mod text_match;
mod transcript;

pub use cancellation::Cancellation;
pub use driver_event::{DriverEvent, DriverEventHandler};
pub use engine::{
    ActionOutput, Application, ClickOptions, Condition, Control, Desktop, Expectation, Filter,
    HelperJob, HelperLauncher, Keyboard, Locator, LocatorAction, LocatorSuggestion, Mouse, Output,
    Pen, PixelText, RunOptions, Selector, SelectorStep, Size, SurfaceAction, Touchscreen, Window,
    WindowAction, expect,
};
pub use error::{Error, Result, TimeoutDetails, UnavailableReason};
pub use launch_options::{LaunchOptions, Target};
pub use options::{AppControl, DesktopOptions, Runtime};
#[doc(hidden)]
pub use protocol::AGENT_VERSION;
pub use protocol::{
    Button, CaptureMode, DriverOptions, KeyboardMode, Modifier, Node, NodeId, Point, Range, Rect,
    Role, Screenshot, States, Tree, WindowId, WindowInfo, WindowKind,
};
#[doc(hidden)]
pub use providers::internal;
pub use providers::run_diagnostics;
pub use text_match::TextMatch;
pub use transcript::read_transcript;
