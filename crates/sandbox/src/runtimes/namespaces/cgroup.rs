//! The cgroup of one run, which limits the memory and the process count of its process tree.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};

use belljar_common::escape::escape_for_display;
use belljar_common::fs::list_readable_entries;
use belljar_common::{Context, Error, ErrorKind, IfFound, LogError, Result};
use belljar_policy::{Limit, Limits};
use bstr::ByteSlice;
use rustix::fs::Access;

/// The mount points of cgroup v2. The second is that of a host that also uses cgroup v1.
const HIERARCHY_ROOTS: &[&str] = &["/sys/fs/cgroup", "/sys/fs/cgroup/unified"];
/// A run's cgroup is named by this prefix and the supervisor's process ID.
const NAME_PREFIX: &str = "belljar-run-";
const MEMORY_CONTROLLER: &str = "memory";
const PIDS_CONTROLLER: &str = "pids";

/// A cgroup that is removed on drop, by which time it must be empty.
pub struct RunCgroup {
    directory: PathBuf,
    procs_file: File,
    limits: Vec<Limit>,
}

/// A limit in the terms of cgroup v2.
struct ControllerLimit {
    controller: &'static str,
    /// The value for the controller's `max` file.
    maximum: u64,
}

impl ControllerLimit {
    fn from_limit(limit: Limit) -> Option<Self> {
        match limit {
            Limit::Time(_) => None,
            Limit::Memory(bytes) => Some(Self { controller: MEMORY_CONTROLLER, maximum: bytes }),
            Limit::Processes(count) => {
                Some(Self { controller: PIDS_CONTROLLER, maximum: count.into() })
            }
        }
    }
}

impl RunCgroup {
    /// Creates a cgroup if any of `limits` requires one.
    ///
    /// This can move the calling process to another cgroup, so it must have no children yet.
    pub fn create_if_required(limits: &Limits) -> Result<Option<Self>> {
        let cgroup_limits: Vec<_> = limits
            .iter()
            .filter(|limit| ControllerLimit::from_limit(limit.value).is_some())
            .collect();
        if cgroup_limits.is_empty() {
            return Ok(None);
        }
        match Self::create(cgroup_limits.iter().map(|limit| limit.value).collect()) {
            Ok(cgroup) => Ok(Some(cgroup)),
            Err(error) => {
                let sources: Vec<_> = cgroup_limits.iter().map(|limit| limit.source()).collect();
                let message =
                    format!("cannot enforce {}: {}", sources.join(" and "), error.message);
                Err(Error { kind: ErrorKind::Unenforceable, message, hint: error.hint })
            }
        }
    }

    /// Creates a cgroup with `limits`, below the nearest cgroup that is delegated to the user.
    pub fn create(limits: Vec<Limit>) -> Result<Self> {
        let controller_limits: Vec<_> =
            limits.iter().copied().filter_map(ControllerLimit::from_limit).collect();
        let controllers: Vec<_> = controller_limits.iter().map(|limit| limit.controller).collect();
        let (hierarchy_root, current_cgroup) = locate_current_cgroup(&controllers)?;
        let parent = select_parent(hierarchy_root, &current_cgroup, &controllers)?;
        remove_abandoned_cgroups(parent);

        let directory = parent.join(format!("{NAME_PREFIX}{}", std::process::id()));
        let operation = format!("set up the cgroup {}", escape_for_display(&directory));
        fs::create_dir(&directory).context(&operation)?;
        let procs_path = directory.join("cgroup.procs");
        let procs_file = File::options().write(true).open(procs_path).context(&operation)?;
        let cgroup = Self { directory, procs_file, limits };

        let bypassed_cgroups: Vec<_> =
            current_cgroup.ancestors().take_while(|ancestor| *ancestor != parent).collect();
        cgroup.write_limits(&controller_limits, &bypassed_cgroups).context(operation)?;
        tracing::debug!(path = ?cgroup.directory, limits = ?cgroup.limits, "created the cgroup");
        Ok(cgroup)
    }

    /// Writes `limits`, or a lower limit of one of `bypassed_cgroups`. Those contain this process
    /// but not the new cgroup, and the command must not escape their limits.
    fn write_limits(
        &self,
        limits: &[ControllerLimit],
        bypassed_cgroups: &[&Path],
    ) -> io::Result<()> {
        let find_limit = |controller| limits.iter().find(|limit| limit.controller == controller);
        for controller in [MEMORY_CONTROLLER, PIDS_CONTROLLER] {
            let file_name = format!("{controller}.max");
            // A cgroup without a limit has the text `max`.
            let inherited = bypassed_cgroups
                .iter()
                .filter_map(|cgroup| read_control_file(cgroup, &file_name).trim().parse().ok());
            let requested = find_limit(controller).map(|limit| limit.maximum);
            if let Some(maximum) = inherited.chain(requested).min() {
                fs::write(self.directory.join(file_name), maximum.to_string())?;
            }
        }
        // With swap, the memory limit would only make the command slow.
        let swap_limit_path = self.directory.join("memory.swap.max");
        if find_limit(MEMORY_CONTROLLER).is_some() && swap_limit_path.exists() {
            fs::write(swap_limit_path, "0")?;
        }
        Ok(())
    }

    /// Returns the limits that killed a process or kept one from starting.
    pub fn list_reached_limits(&self) -> Vec<Limit> {
        let is_reached = |limit: &Limit| match limit {
            Limit::Memory(_) => self.has_event("memory.events", "oom_kill"),
            _ => self.has_event("pids.events", "max"),
        };
        self.limits.iter().copied().filter(is_reached).collect()
    }

    fn has_event(&self, file_name: &str, event: &str) -> bool {
        let counters = read_control_file(&self.directory, file_name);
        let mut entries = counters.lines().filter_map(|line| line.split_once(' '));
        entries.any(|(name, count)| name == event && count != "0")
    }

    /// The `cgroup.procs` file. A process joins the cgroup by writing `0` to this descriptor.
    pub fn procs_fd(&self) -> BorrowedFd<'_> {
        self.procs_file.as_fd()
    }
}

impl Drop for RunCgroup {
    fn drop(&mut self) {
        fs::remove_dir(&self.directory).log_error("remove the run's cgroup");
    }
}

/// Returns the contents of a cgroup's file, or an empty string if the file cannot be read.
fn read_control_file(cgroup: &Path, file_name: &str) -> String {
    let path = cgroup.join(file_name);
    let result = fs::read_to_string(&path).if_found();
    result.log_error(format_args!("read {}", path.display())).flatten().unwrap_or_default()
}

fn lists_controllers(cgroup: &Path, file_name: &str, controllers: &[&str]) -> bool {
    let contents = read_control_file(cgroup, file_name);
    controllers.iter().all(|controller| contents.split_whitespace().any(|name| name == *controller))
}

/// Returns the root of the hierarchy that has `controllers`, and the cgroup of this process.
fn locate_current_cgroup(controllers: &[&str]) -> Result<(&'static Path, PathBuf)> {
    let hierarchy_root = HIERARCHY_ROOTS
        .iter()
        .map(Path::new)
        .find(|root| lists_controllers(root, "cgroup.controllers", controllers));
    let memberships =
        fs::read("/proc/self/cgroup").log_error("read /proc/self/cgroup").unwrap_or_default();
    let relative_path =
        memberships.lines().find_map(|line| line.strip_prefix(b"0::/")?.to_path().ok());

    let (Some(hierarchy_root), Some(relative_path)) = (hierarchy_root, relative_path) else {
        let message = format!("cgroup v2 does not control {} here", controllers.join(" and "));
        return Err(Error::new(ErrorKind::Unsupported, message)
            .with_hint("boot with cgroup_no_v1=all; in a container, limit the container instead"));
    };
    Ok((hierarchy_root, hierarchy_root.join(relative_path).components().collect()))
}

/// Returns the nearest writable cgroup whose children have `controllers`. If there is none,
/// enables them in the nearest writable cgroup that allows it.
fn select_parent<'a>(
    hierarchy_root: &Path,
    current_cgroup: &'a Path,
    controllers: &[&str],
) -> Result<&'a Path> {
    let writable_cgroups = || {
        let ancestors =
            current_cgroup.ancestors().take_while(|cgroup| cgroup.starts_with(hierarchy_root));
        ancestors.filter(|cgroup| {
            rustix::fs::access(cgroup.join("cgroup.procs"), Access::WRITE_OK).is_ok()
        })
    };
    for cgroup in writable_cgroups() {
        if lists_controllers(cgroup, "cgroup.subtree_control", controllers) {
            return Ok(cgroup);
        }
    }
    for cgroup in writable_cgroups() {
        if try_enable_controllers(cgroup, current_cgroup, controllers) {
            return Ok(cgroup);
        }
    }
    let current_cgroup = escape_for_display(current_cgroup);
    let message = format!("no cgroup at or above {current_cgroup} is delegated to you");
    Err(Error::new(ErrorKind::PermissionDenied, message).with_hint(
        "start belljar with `systemd-run --user --scope` in front; in a container, limit the \
         container instead",
    ))
}

/// Enables `controllers` for the children of `cgroup`, and returns whether that succeeded.
fn try_enable_controllers(cgroup: &Path, current_cgroup: &Path, controllers: &[&str]) -> bool {
    if !lists_controllers(cgroup, "cgroup.controllers", controllers) {
        return false;
    }
    // A cgroup has either processes or children with controllers. The root cgroup, which has no
    // `cgroup.type`, is exempt.
    if cgroup == current_cgroup && cgroup.join("cgroup.type").exists() {
        let member_pids = read_control_file(cgroup, "cgroup.procs");
        if member_pids.trim() != std::process::id().to_string() {
            return false;
        }
        if move_to_child_cgroup(cgroup).log_error("move to a child cgroup").is_none() {
            return false;
        }
    }
    let request: String = controllers.iter().map(|controller| format!("+{controller} ")).collect();
    fs::write(cgroup.join("cgroup.subtree_control"), request)
        .log_error(format_args!("enable controllers in {}", cgroup.display()))
        .is_some()
}

fn move_to_child_cgroup(cgroup: &Path) -> io::Result<()> {
    let child = cgroup.join("belljar");
    fs::create_dir_all(&child)?;
    fs::write(child.join("cgroup.procs"), "0")
}

/// Removes the cgroups that killed supervisors have left. The kernel removes only empty cgroups.
fn remove_abandoned_cgroups(parent: &Path) {
    for entry in list_readable_entries(parent) {
        let name = entry.file_name();
        let Some(pid) = name.to_str().and_then(|name| name.strip_prefix(NAME_PREFIX)) else {
            continue;
        };
        if pid == std::process::id().to_string() || !Path::new("/proc").join(pid).exists() {
            fs::remove_dir(entry.path()).log_error("remove an abandoned cgroup");
        }
    }
}
