//! Diagnostic logging through `tracing`, enabled by `BELLJAR_LOG`.

use std::fmt;
use std::panic::Location;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::layer::SubscriberExt;

use crate::escape::escape_for_display;
use crate::{Error, ErrorKind, Result};

/// The environment variable that holds the filter, such as `debug` or `info,belljar_proxy=trace`.
pub const FILTER_VARIABLE: &str = "BELLJAR_LOG";

/// Installs a subscriber that writes to standard error, if [`FILTER_VARIABLE`] is set.
///
/// The subscriber starts no thread and opens no file, so a forked process inherits it. Such a
/// process selects its log's destination by redirecting standard error.
pub fn init() -> Result<()> {
    let Some(value) = std::env::var_os(FILTER_VARIABLE).filter(|value| !value.is_empty()) else {
        return Ok(());
    };
    let filter: Targets = value.to_string_lossy().parse().map_err(|error| {
        let value = escape_for_display(&value);
        Error::new(ErrorKind::InvalidInput, format!("invalid {FILTER_VARIABLE} `{value}`: {error}"))
            .with_hint("use a level such as `debug`, or a list such as `info,belljar_proxy=trace`")
    })?;
    // Reporting a failed write would use `eprintln!`, which panics if that write fails too.
    let output =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
    // Dependencies log whole messages, which can hold commands and typed text.
    let own_events = filter_fn(|metadata| metadata.target().starts_with("belljar"));
    let subscriber = tracing_subscriber::registry().with(filter).with(own_events).with(output);
    tracing::subscriber::set_global_default(subscriber)
        .map_err(|error| Error::new(ErrorKind::Internal, format!("cannot enable logging: {error}")))
}

/// Returns whether this process has a subscriber that accepts any event.
pub fn is_enabled() -> bool {
    LevelFilter::current() != LevelFilter::OFF
}

/// Logs an error that the caller cannot act on.
pub trait LogError<T> {
    /// Returns the value, or logs `cannot {operation}: {error}` at the debug level.
    fn log_error(self, operation: impl fmt::Display) -> Option<T>;
}

impl<T, E: fmt::Display> LogError<T> for Result<T, E> {
    #[track_caller]
    fn log_error(self, operation: impl fmt::Display) -> Option<T> {
        match self {
            Ok(value) => Some(value),
            Err(error) => {
                log_ignored_error(&operation, &error, Location::caller());
                None
            }
        }
    }
}

/// Not generic, so that the program contains the logging code once.
#[cold]
#[inline(never)]
fn log_ignored_error(operation: &dyn fmt::Display, error: &dyn fmt::Display, location: &Location) {
    tracing::debug!(
        target: "belljar::ignored",
        %location,
        "{}",
        escape_for_display(&format!("cannot {operation}: {error}"))
    );
}
