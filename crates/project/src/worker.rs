//! The process that executes one request of a [`Project`](crate::Project) or a
//! [`Command`](crate::Command).

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::{self, PipeWriter};
use std::process::ExitCode;

use belljar_common::escape::escape_for_display;
use belljar_common::serde_path::PathField;
use belljar_common::{Context, Error, ErrorKind, LogError, Result};
use belljar_sandbox::Outcome;
use belljar_sys::inherited_pipe::{PipePair, take_inherited_pipes};
use serde::Serialize;

pub use crate::protocol::WORKER_FLAG;
use crate::protocol::{
    Envelope, INSTALL_HINT, Request, RunRequest, VERSION, read_message, write_message,
};
use crate::report::{self, DiffStyle};
use crate::results::{BoxInfo, SnapshotDiff};
use crate::use_cases::ProjectContext;

/// Executes a run and prints its notices, as the command line does.
pub type RunHandler = fn(ProjectContext, RunRequest) -> Result<Outcome>;

/// Reads one request from the pipes that `pipes_argument` names, executes it, and replies.
///
/// An error that has reached the client is not returned, so that it is not printed as well.
pub fn serve_request(pipes_argument: &OsStr, run_handler: RunHandler) -> Result<ExitCode> {
    let PipePair { mut reader, writer } =
        take_inherited_pipes(pipes_argument).context("open the worker's pipes")?;
    let mut responder = Responder { writer };

    let client_version: String = read_message(&mut reader).context("read the client's version")?;
    if client_version != VERSION {
        let client_version = escape_for_display(&client_version);
        let message = format!("belljar {VERSION} was started by version {client_version}");
        let error = Error::new(ErrorKind::VersionMismatch, message).with_hint(INSTALL_HINT);
        return responder.respond::<()>(Err(error));
    }
    let Envelope { project, request } = read_message(&mut reader).context("read the request")?;
    drop(reader);

    match ProjectContext::open(Some(&project)) {
        Ok(context) => dispatch_request(context, request, run_handler, &mut responder),
        Err(error) => responder.respond::<()>(Err(error)),
    }
}

fn dispatch_request(
    context: ProjectContext,
    request: Request,
    run_handler: RunHandler,
    responder: &mut Responder,
) -> Result<ExitCode> {
    match request {
        Request::Run { run, parent_pid } => {
            let runtime = context.runtime();
            let result = match parent_pid {
                Some(pid) => exit_with_parent(pid).context("watch the calling process"),
                None => Ok(()),
            };
            let result = result.and_then(|()| run_handler(context, *run));
            let is_delivered = responder.send(&result);
            match result {
                Ok(outcome) => runtime.exit_with_outcome(&outcome),
                Err(error) if is_delivered && parent_pid.is_some() => Ok(error.exit_code().into()),
                // The client of a detached run may no longer be listening.
                Err(error) => Err(error),
            }
        }
        Request::ListRuns => responder.respond(context.list_runs()),
        Request::GetChanges(run) => responder.respond(context.get_changes(run)),
        Request::Undo(options) => {
            responder.respond(context.plan_undo(options).and_then(|plan| plan.execute()))
        }
        Request::CreateSnapshot { name } => responder.respond(context.create_snapshot(&name)),
        Request::ListSnapshots => responder.respond(context.list_snapshots()),
        Request::RestoreSnapshot { name, options } => {
            responder.respond(context.restore_snapshot(&name, options))
        }
        Request::DiffSnapshot { name } => responder.respond(collect_diff(&context, &name)),
        Request::DeleteSnapshot { name } => responder.respond(context.delete_snapshot(&name)),
        Request::Apply(options) => {
            responder.respond(context.plan_apply(options).and_then(|plan| plan.execute()))
        }
        Request::Reset => responder.respond(context.reset()),
        Request::ResetPaths(paths) => {
            responder.respond(context.reset_paths(&paths).map(|paths| paths.encode()))
        }
        Request::ListBoxes => responder.respond(context.list_boxes()),
        Request::PruneBoxes => responder.respond(collect_pruned_boxes(&context)),
    }
}

fn collect_diff(context: &ProjectContext, name: &str) -> Result<SnapshotDiff> {
    let changes = context.diff_snapshot(name)?;
    let mut patch = Vec::new();
    report::write_patch(&mut patch, &changes, DiffStyle::Raw).context("compare the files")?;
    Ok(SnapshotDiff { paths: changes.paths, patch })
}

fn collect_pruned_boxes(context: &ProjectContext) -> Result<Vec<BoxInfo>> {
    let mut boxes = context.list_boxes()?;
    let mut pruned_projects = HashSet::new();
    context.prune_boxes(|project| {
        pruned_projects.insert(project.to_owned());
        Ok(())
    })?;
    boxes.retain(|info| pruned_projects.contains(&info.project));
    Ok(boxes)
}

struct Responder {
    writer: PipeWriter,
}

impl Responder {
    /// Returns whether `result` was written to the pipe.
    fn send<T: Serialize>(&mut self, result: &Result<T>) -> bool {
        write_message(&mut self.writer, result).log_error("reply to the client").is_some()
    }

    fn respond<T: Serialize>(&mut self, result: Result<T>) -> Result<ExitCode> {
        let is_delivered = self.send(&result);
        match result {
            Ok(_) => Ok(ExitCode::SUCCESS),
            Err(error) if is_delivered => Ok(error.exit_code().into()),
            Err(error) => Err(error),
        }
    }
}

/// The signal is sent when the thread that spawned this process exits. The client keeps that thread.
#[cfg(target_os = "linux")]
fn exit_with_parent(parent_pid: u32) -> io::Result<()> {
    use rustix::process::{self, Pid, Signal};
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    // A different parent means that the client has exited already, or started a wrapper script.
    match Pid::from_raw(parent_pid.cast_signed()) {
        Some(pid) if process::getppid() != Some(pid) => Ok(process::test_kill_process(pid)?),
        _ => Ok(()),
    }
}

#[cfg(windows)]
fn exit_with_parent(parent_pid: u32) -> io::Result<()> {
    use std::os::windows::io::AsHandle;

    use belljar_sys::windows::process::{ProcessHandle, wait_for_exit_code};
    let parent = ProcessHandle::open_for_wait(parent_pid)?;
    std::thread::Builder::new().spawn(move || {
        if wait_for_exit_code(parent.as_handle()).log_error("wait for the client").is_some() {
            std::process::exit(belljar_common::exit_code::FAILED.into());
        }
    })?;
    Ok(())
}
