//! Starts an application on a desktop, and waits for its first window.

use std::ffi::OsString;
use std::time::Duration;

use belljar_agent::Job;
use belljar_common::LogError;

use super::application::{Application, find_application};
use super::job::{DesktopJob, JobControl, OutputHandler, to_launch_error};
use super::process::ApplicationProcess;
use super::scope::Scope;
use crate::deadline::{Deadline, retry_with_reason};
use crate::error::{Error, Result};
use crate::launch_options::LaunchOptions;
use crate::output_tail::OutputTail;
use crate::protocol::{ActivationRequest, ActivationResult, States, TreeQuery, WindowId};

/// A window can appear shortly before its accessibility tree, and some windows never have a tree.
const INITIAL_TREE_TIMEOUT: Duration = Duration::from_secs(1);

/// Starts the application. If it then shows no window, it is terminated.
pub fn launch_application(desktop_scope: &Scope, options: &LaunchOptions) -> Result<Application> {
    desktop_scope.driver().check_open()?;
    let process = start_process(desktop_scope, options)?;
    let launched = process.map(|process| Application::new(desktop_scope, process));
    if let Some(application) = &launched {
        tracing::info!(name = application.process.name, pid = application.pid(), "launched");
        application.register_for_cleanup();
    }

    let error = match wait_until_ready(desktop_scope, options, launched.as_ref()) {
        Ok(application) => return Ok(application),
        Err(error) => error,
    };
    let mut output = String::new();
    if let Some(application) = &launched {
        output = application.process.output_tail.to_string();
        application.close().log_error("terminate the application after a failed launch");
    }
    if !matches!(error, Error::Timeout(_)) {
        return Err(error);
    }
    let cause = format!(
        "{} showed no window in {:?}, and was terminated{output}",
        options.display_name(),
        options.window_timeout
    );
    Err(Error::launch(cause)
        .with_hint("increase the timeout, or set it to zero if the program has no window"))
}

/// Returns the application that owns the window, which `options.target` can make differ from
/// `launched`.
fn wait_until_ready(
    desktop_scope: &Scope,
    options: &LaunchOptions,
    launched: Option<&Application>,
) -> Result<Application> {
    let deadline = Deadline::after(options.window_timeout);
    if let Some(target) = &options.target {
        return find_application(desktop_scope, target, deadline);
    }
    let Some(application) = launched else {
        let cause = format!("{} was opened by an unknown process", options.display_name());
        return Err(Error::launch(cause).with_hint("set a target that identifies the program"));
    };
    if !options.window_timeout.is_zero() {
        let window = wait_for_first_window(desktop_scope, &application.process, deadline)?;
        wait_for_tree(desktop_scope, window, deadline).log_error("wait for the first tree");
    }
    Ok(application.clone())
}

/// Returns `None` if the operating system started the application without reporting its process.
fn start_process(
    desktop_scope: &Scope,
    options: &LaunchOptions,
) -> Result<Option<ApplicationProcess>> {
    let provider = &desktop_scope.session.provider;
    let name = options.display_name();
    let program = match &options.executable {
        Some(_) if options.uri.is_some() => {
            return Err(Error::Invalid("pass a URI to an executable as an argument".into()));
        }
        Some(executable) => {
            let mut command = vec![OsString::from(executable)];
            command.extend_from_slice(&options.args);
            provider.prepare_application(command, options)?
        }
        None => match activate_application(desktop_scope, options)? {
            ActivationResult::Command { arguments, working_directory } => {
                let cwd = options.cwd.clone().or(working_directory.map(Into::into));
                provider
                    .prepare_application(arguments, &LaunchOptions { cwd, ..options.clone() })?
            }
            ActivationResult::Process(pid) => {
                return Ok(pid.map(|pid| ApplicationProcess::external(name, pid)));
            }
        },
    };

    let output_tail = OutputTail::default();
    let job = DesktopJob::start(provider, Job::Application(program), output_tail.clone())?
        .map_err(|spawn_error| to_launch_error(&name, &spawn_error))?;
    job.input.close_stdin().log_error("close the application's standard input");
    Ok(Some(ApplicationProcess {
        name,
        pid: job.process_ids.program,
        root_pid: job.process_ids.root,
        job: Some(job),
        output_tail,
    }))
}

/// Records both streams of an application.
impl OutputHandler for OutputTail {
    fn on_stdout(&mut self, bytes: &[u8]) -> JobControl {
        self.push(bytes);
        JobControl::Continue
    }

    fn on_stderr(&mut self, bytes: &[u8]) -> JobControl {
        self.on_stdout(bytes)
    }
}

fn activate_application(
    desktop_scope: &Scope,
    options: &LaunchOptions,
) -> Result<ActivationResult> {
    desktop_scope.session.provider.check_activation(options)?;
    let request = ActivationRequest {
        app_id: options.app_id.clone(),
        uri: options.uri.clone(),
        arguments: options.args.clone(),
    };
    let deadline = desktop_scope.start_deadline();
    let result = desktop_scope.driver().activate_application(request, deadline);
    match deadline.without_retry(|| format!("to start {}", options.display_name()), result) {
        Err(Error::Backend { cause, hint }) => Err(Error::Launch { cause, fix: hint }),
        result => result,
    }
}

fn wait_for_first_window(
    desktop_scope: &Scope,
    process: &ApplicationProcess,
    deadline: Deadline,
) -> Result<WindowId> {
    deadline.retry(
        || format!("for a window of {}", process.name),
        || {
            // Read before the window list, so that an exit after the list was read causes a retry.
            let exit_description = process.exit_description();
            for window in desktop_scope.driver().list_windows(deadline)?.windows {
                if window.is_top_level() && process.owns_window(&window) {
                    return Ok(window.id);
                }
            }
            let Some(exit_description) = exit_description else {
                return retry_with_reason("there is no window");
            };
            let error = Error::launch(format!("no window was shown, and {exit_description}"))
                .with_hint("if the program delegates to a running instance, attach to that one");
            Err(error.into())
        },
    )
}

fn wait_for_tree(desktop_scope: &Scope, window: WindowId, launch_deadline: Deadline) -> Result<()> {
    let deadline = Deadline::after(INITIAL_TREE_TIMEOUT.min(launch_deadline.remaining()));
    let query =
        TreeQuery { windows: vec![window], max_rows: 0, max_depth: 0, ..TreeQuery::default() };
    deadline.retry(
        || "for the accessibility tree".into(),
        || {
            for tree in desktop_scope.driver().read_trees(query.clone(), deadline)? {
                if tree.is_ok_and(|nodes| nodes.iter().any(|node| node.is(States::OPAQUE))) {
                    return retry_with_reason("the window exposes no controls");
                }
            }
            Ok(())
        },
    )
}
