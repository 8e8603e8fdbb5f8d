//! The Linux driver: X11 for windows, input and screenshots, and AT-SPI for accessibility trees.

mod desktop_entries;
mod driver;

pub use self::driver::LinuxDriver;
