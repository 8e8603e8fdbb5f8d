//! Tests of the engine against an in-process fake driver.
//!
//! The fake responds synchronously, and its script advances with each tree read, so no result
//! depends on the speed of the machine.

mod actionability;
mod actions;
mod driver_failures;
mod fake_driver;
mod fixture;
mod scrolling;
mod waiting;
