//! The platform-independent part: handles, locators, actions and waiting.
//!
//! The handles (`Desktop`, `Application`, `Window` and the input devices) import `locator`, which
//! imports the other modules.

mod action;
mod application;
mod capture;
mod desktop;
mod devices;
mod driver_client;
mod driver_process;
mod gestures;
mod helper_jobs;
mod job;
mod launch;
mod locator;
mod ocr;
mod outline;
mod process;
mod run;
mod scope;
pub mod search;
pub mod selector;
mod surface;
#[cfg(test)]
mod tests;
mod window;

pub use self::action::ActionOutput;
pub use self::application::Application;
pub use self::desktop::Desktop;
pub use self::devices::{Keyboard, Mouse, Pen, Touchscreen};
pub use self::gestures::ClickOptions;
pub use self::helper_jobs::{HelperJob, HelperLauncher};
pub use self::locator::{
    Condition, Expectation, Locator, LocatorAction, LocatorSuggestion, expect,
};
pub use self::ocr::PixelText;
pub use self::outline::Control;
pub use self::run::{Output, RunOptions};
pub use self::selector::{Filter, Selector, SelectorStep};
pub use self::surface::SurfaceAction;
pub use self::window::{Size, Window, WindowAction};
