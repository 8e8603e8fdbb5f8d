//! `belljar studio`: a local web page that shows a desktop, suggests locators and records tests.

mod codegen;
mod frames;
mod http;
mod mouse_press;
mod parse;
mod recorded_action;
mod recorder;
mod requests;
mod server;
mod session;
mod state;

pub use server::Studio;
