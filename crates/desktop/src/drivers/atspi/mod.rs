//! Accessibility trees, and actions on their controls, through AT-SPI.

mod accessible;
mod actions;
mod application;
mod cache;
mod client;
mod frames;
mod geometry;
mod labels;
mod large_containers;
mod layout;
mod nodes;
mod password_fields;
mod roles;
mod rows;
mod walk;
mod window_trees;

pub use self::client::AtspiClient;
