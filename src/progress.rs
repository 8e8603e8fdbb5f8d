//! The progress line of a slow snapshot, checkpoint or restore.

use std::sync::Arc;
use std::time::{Duration, Instant};

use belljar_project::report::format_size;
use belljar_project::{Phase, Progress, ProgressReporter, ProjectContext};
use parking_lot::Mutex;

use crate::ui;

/// An operation that finishes sooner shows no progress.
const INITIAL_DELAY: Duration = Duration::from_millis(400);
const REDRAW_INTERVAL: Duration = Duration::from_millis(100);
const ERASE_TO_END_OF_LINE: &str = "\x1b[K";

/// Makes `context` show its progress, if standard error is a terminal.
pub fn enable_progress(mut context: ProjectContext) -> ProjectContext {
    if ui::is_stderr_terminal() {
        let state = LineState { next_draw: Instant::now(), is_visible: false };
        context.set_progress_reporter(Arc::new(ProgressLine(Mutex::new(state))));
    }
    context
}

struct ProgressLine(Mutex<LineState>);

struct LineState {
    next_draw: Instant,
    is_visible: bool,
}

impl ProgressReporter for ProgressLine {
    fn start(&self) {
        self.0.lock().next_draw = Instant::now() + INITIAL_DELAY;
    }

    fn update(&self, progress: Progress) {
        // If another thread is drawing, this update is redundant.
        let Some(mut state) = self.0.try_lock() else { return };
        if Instant::now() < state.next_draw {
            return;
        }
        let activity = match progress.phase {
            Phase::Saving => "saving",
            Phase::Checking => "checking",
            Phase::Restoring => "restoring",
        };
        let size = format_size(progress.byte_count);
        ui::write_stderr(&format!(
            "\rbelljar: {activity} {} files, {size}{ERASE_TO_END_OF_LINE}",
            progress.file_count
        ));
        *state = LineState { next_draw: Instant::now() + REDRAW_INTERVAL, is_visible: true };
    }

    fn finish(&self) {
        if std::mem::take(&mut self.0.lock().is_visible) {
            ui::write_stderr(&format!("\r{ERASE_TO_END_OF_LINE}"));
        }
    }
}
