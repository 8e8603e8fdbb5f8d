//! Windows, input and screenshots, through the X protocol and the EWMH conventions.

mod capture;
mod display;
mod input;
pub mod inputtest;
mod keyboard;
mod ping;
pub mod private_session;
mod touch;
mod window_commands;
mod window_list;

pub use self::capture::ScreenCapturer;
pub use self::display::{XDisplay, to_x_window};
pub use self::input::send_input;
pub use self::window_commands::apply_window_command;
pub use self::window_list::WindowLister;
