//! One run: claims a section, starts the guest agent, and executes the command.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::os::windows::ffi::OsStrExt;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Instant;

use belljar_agent::{Connection, ProgramSpec, SpawnError, StartError, build_command_line};
use belljar_common::escape::escape_for_display;
use belljar_common::{Context, Error, ErrorKind, LogError, Result, exit_code};
use belljar_policy::{HostEnvironment, Limit, Plan, Terminal};
use belljar_proxy::Proxy;

use super::guest_agent::{AgentProcess, find_agent_program};
use super::installation::Installation;
use super::overlay::SandboxieOverlay;
use super::overlay_layout::get_overlay_root;
use super::sections::{LockedSections, SectionClaim};
use super::streams::{self, ExitReason};
use super::terminal_window::{self, TerminalEmulator};
use super::{directory_locks, limits, network, redacted_copies};
use crate::baselines::Baselines;
use crate::box_lock;
use crate::login_sync::{LoginSync, SYNC_INTERVAL};
use crate::outcome::Outcome;
use crate::runtime::PreparedRun;
use crate::runtimes::sandboxie::settings::{BoxSettings, NetworkMode, SettingsInput};

/// The limit of `CreateProcessW`, without the terminating NUL.
const MAX_COMMAND_LINE_UTF16_UNITS: usize = 32_766;

/// A box that is ready for a command. If this is dropped, the command never starts.
pub struct SandboxieRun<'a> {
    // The fields are dropped in this order.
    connection: Connection,
    _agent_process: AgentProcess,
    emulator: Option<TerminalEmulator>,
    proxy: Option<Proxy>,
    login_sync: LoginSync<'a>,
    _directory_locks: Vec<File>,
    lease: BoxLease<'a>,
}

/// A run's shared lock on its box, and its claim on a section. Dropping this cleans up the box.
struct BoxLease<'a> {
    plan: &'a Plan,
    installation: Installation,
    claim: Option<SectionClaim>,
    _box_lock: File,
}

impl<'a> SandboxieRun<'a> {
    /// Configures the box, and starts the guest agent in it.
    pub fn prepare(host: &HostEnvironment, plan: &'a Plan) -> Result<Self> {
        check_command_length(&plan.command)?;
        let installation = Installation::require(host)?;
        let proxy = network::start_proxy(&plan.network, &installation)?;
        let emulator = match plan.terminal {
            Terminal::Inherited | Terminal::Pipes => None,
            Terminal::Console => Some(TerminalEmulator::DefaultConsole),
            Terminal::Window => Some(TerminalEmulator::find(host)?),
        };
        let agent_program = find_agent_program()?;

        let box_directory = &plan.box_directory;
        let box_lock = box_lock::lock_shared(box_directory)?;
        let mut lease = BoxLease { plan, installation, claim: None, _box_lock: box_lock };
        let overlay_root = get_overlay_root(box_directory);
        fs::create_dir_all(&overlay_root)
            .context(format_args!("create {}", escape_for_display(&overlay_root)))?;

        let sections = LockedSections::lock(box_directory, &lease.installation)?;
        let rules = redacted_copies::update_redacted_copies(plan, !sections.is_any_in_use())?;
        let allow_list = plan.network.access.allow_list();
        let network = match (&proxy, &allow_list) {
            (Some(proxy), Some(allow_list)) => {
                NetworkMode::Proxied { proxy_port: proxy.address().port(), allow_list }
            }
            _ if plan.network.access.is_open() => NetworkMode::Open,
            _ => NetworkMode::Blocked,
        };
        let settings = BoxSettings::new(&SettingsInput {
            overlay_root: &overlay_root,
            agent_program: &agent_program,
            rules: &rules,
            deny_patterns: &plan.deny_patterns,
            network,
        })?;
        let claim = sections.claim_section(&settings)?;
        drop(sections);
        let section_name = &lease.claim.insert(claim).section_name;

        let directory_locks = directory_locks::lock_directories(&rules, &plan.deny_patterns)?;
        let (agent_process, connection) =
            AgentProcess::start(&lease.installation, section_name, &agent_program, plan)?;
        let overlay = Box::new(SandboxieOverlay::new(box_directory));
        let login_sync = LoginSync::start(host, plan, overlay)?;
        Ok(Self {
            connection,
            _agent_process: agent_process,
            emulator,
            proxy,
            login_sync,
            _directory_locks: directory_locks,
            lease,
        })
    }

    /// Runs the command, and returns when it and all its descendants have exited.
    fn run_command(mut self) -> Result<Outcome> {
        let plan = self.lease.plan;
        let uses_console = plan.terminal == Terminal::Inherited && are_all_streams_terminals();
        let window = match &self.emulator {
            Some(emulator) => Some(emulator.open_window(&plan.box_directory)?),
            None => None,
        };
        let program = build_program_spec(plan, self.proxy.as_ref());

        let start_time = Instant::now();
        limits::send_limits(&mut self.connection, &plan.limits, uses_console || window.is_some())?;
        let result = run_with_login_sync(&mut self.login_sync, || match window {
            Some(window) => terminal_window::run_in_window(window, self.connection, &program),
            None if uses_console => streams::run_on_console(self.connection, program),
            None => streams::run_on_pipes(self.connection, program),
        });

        // `created_protected_paths` stays empty, because Sandboxie refuses to create such a path.
        let mut outcome = Outcome {
            login_sync_errors: self.login_sync.finish(),
            refused: self.proxy.map_or_default(Proxy::finish),
            ..Outcome::default()
        };
        // The guest agent enforces the timeout by exiting, which closes the connection.
        if let Err(StartError::Connection(_)) = result
            && let Some(timeout) = &plan.limits.timeout
            && start_time.elapsed() >= timeout.value
        {
            outcome.status = exit_code::TIMED_OUT.into();
            outcome.reached_limits.push(Limit::Time(timeout.value));
            return Ok(outcome);
        }
        let exit_reason = result.map_err(|error| convert_start_error(plan, error))?;
        tracing::debug!(?exit_reason, "the command has exited");
        outcome.status = exit_reason.exit_code();
        outcome.interrupted = exit_reason == ExitReason::Interrupted;
        Ok(outcome)
    }
}

impl PreparedRun for SandboxieRun<'_> {
    fn execute(self: Box<Self>) -> Result<Outcome> {
        self.run_command()
    }
}

impl Drop for BoxLease<'_> {
    fn drop(&mut self) {
        self.claim = None;
        let box_directory = &self.plan.box_directory;
        Baselines::update(&SandboxieOverlay::new(box_directory), || false);
        // A section that cannot be removed now is tried again after the next run.
        LockedSections::lock(box_directory, &self.installation)
            .and_then(|sections| sections.remove_unused(1))
            .log_error("remove the unused sections");
    }
}

/// Windows would report only that "the filename or extension is too long".
fn check_command_length(command: &[OsString]) -> Result<()> {
    let length = build_command_line(command).encode_wide().count();
    if length <= MAX_COMMAND_LINE_UTF16_UNITS {
        return Ok(());
    }
    let message = format!(
        "cannot run the command: its command line has {length} characters, and Windows allows at \
         most {MAX_COMMAND_LINE_UTF16_UNITS}"
    );
    Err(Error::new(ErrorKind::CommandNotExecutable, message)
        .with_hint("pass the data in a file or on standard input"))
}

fn are_all_streams_terminals() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal() && io::stderr().is_terminal()
}

fn build_program_spec(plan: &Plan, proxy: Option<&Proxy>) -> ProgramSpec {
    let mut environment = plan.environment.clone();
    if let Some(proxy) = proxy {
        network::set_proxy_variables(&mut environment, proxy);
    }
    ProgramSpec {
        command: plan.command.clone(),
        environment: environment.variables,
        working_directory: plan.project().into(),
    }
}

/// Calls `run_command`, while another thread synchronizes the login files periodically.
fn run_with_login_sync(
    login_sync: &mut LoginSync<'_>,
    run_command: impl FnOnce() -> Result<ExitReason, StartError>,
) -> Result<ExitReason, StartError> {
    let (stop_sender, stop_receiver) = mpsc::channel::<()>();
    thread::scope(|scope| {
        // Dropped at the end of this closure, which stops the thread.
        let _stop_sender = stop_sender;
        thread::Builder::new().spawn_scoped(scope, move || {
            while stop_receiver.recv_timeout(SYNC_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                login_sync.sync_files();
            }
        })?;
        run_command()
    })
}

fn convert_start_error(plan: &Plan, error: StartError) -> Error {
    let program = plan.command.first().map_or_default(|name| escape_for_display(name).to_string());
    let spawn_error = match error {
        StartError::Spawn(spawn_error) => spawn_error,
        StartError::Connection(error) => {
            return Error::io(format_args!("communicate with {program}"), error).with_hint(
                "look for a message in Sandboxie's window: it may have terminated the box's processes",
            );
        }
    };
    let message = format!("cannot run {program}: {spawn_error}");
    match spawn_error {
        SpawnError::NotFound => Error::new(ErrorKind::CommandNotFound, message)
            .with_hint("check the spelling, and PATH"),
        SpawnError::NotExecutable(_) => Error::new(ErrorKind::CommandNotExecutable, message),
        SpawnError::Failed(_) => {
            Error::new(ErrorKind::Io, message).with_hint("run `belljar doctor`")
        }
    }
}
