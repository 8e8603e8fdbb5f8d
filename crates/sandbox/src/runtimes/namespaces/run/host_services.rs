//! The work that a supervisor does on the host for its run, besides representing the command.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use belljar_common::Result;
use belljar_policy::{HostEnvironment, Plan};

use super::browser::BrowserLauncher;
use super::proxy::ProxyProcess;
use crate::login_sync::{LoginSync, SYNC_INTERVAL};
use crate::outcome::Outcome;
use crate::runtimes::namespaces::box_overlay::NamespaceOverlay;

pub struct HostServices<'a> {
    login_sync: LoginSync<'a>,
    last_sync_time: Instant,
    browser: BrowserLauncher<'a>,
    proxy: Option<ProxyProcess>,
    /// The paths that have come to match a deny pattern during the run.
    created_denied_paths: Vec<PathBuf>,
}

impl<'a> HostServices<'a> {
    pub fn start(
        host: &'a HostEnvironment,
        plan: &'a Plan,
        proxy: Option<ProxyProcess>,
    ) -> Result<Self> {
        let overlay = Box::new(NamespaceOverlay::new(&plan.box_directory));
        Ok(Self {
            login_sync: LoginSync::start(host, plan, overlay)?,
            last_sync_time: Instant::now(),
            browser: BrowserLauncher::new(host, &plan.network.access),
            proxy,
            created_denied_paths: Vec::new(),
        })
    }

    /// Runs the periodic tasks that are due, and returns the time until the next is due.
    pub fn run_due_tasks(&mut self) -> Duration {
        if self.last_sync_time.elapsed() >= SYNC_INTERVAL {
            self.login_sync.sync_files();
            self.last_sync_time = Instant::now();
        }
        SYNC_INTERVAL.saturating_sub(self.last_sync_time.elapsed())
    }

    pub fn open_url(&mut self, url: &str) {
        self.browser.open_url(url, self.proxy.as_ref());
    }

    pub fn record_denied_path(&mut self, path: PathBuf) {
        self.created_denied_paths.push(path);
    }

    /// Stops the services, and returns an outcome with the fields that they determine.
    pub fn finish(self) -> Outcome {
        Outcome {
            login_sync_errors: self.login_sync.finish(),
            refused: self.proxy.map_or_default(ProxyProcess::finish),
            created_protected_paths: self.created_denied_paths,
            ..Outcome::default()
        }
    }
}
