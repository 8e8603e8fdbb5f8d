//! Looks up and terminates the processes that own windows.

use std::collections::HashMap;
use std::io;

use belljar_agent::ApplicationRegistry;
use belljar_common::LogError;
use belljar_sys::windows::process::{ProcessEntry, ProcessHandle, list_processes};

/// Every process of the system, by process id.
type ProcessTable = HashMap<u32, ProcessEntry>;

pub struct CachedProcess {
    /// An open handle prevents reuse of the process id.
    _handle: Option<ProcessHandle>,
    pub creation_time: u64,
    pub executable_name: String,
    /// The ids of the process, of its ancestors, and of the root process of its application.
    pub lineage: Vec<u32>,
}

pub struct ProcessCache {
    applications: ApplicationRegistry,
    processes: HashMap<u32, CachedProcess>,
}

impl ProcessCache {
    pub fn new(agent_pid: u32) -> io::Result<Self> {
        Ok(Self { applications: ApplicationRegistry::open(agent_pid)?, processes: HashMap::new() })
    }

    /// Updates the cache to contain exactly the processes `pids`, and returns its contents.
    pub fn refresh(&mut self, pids: &[u32]) -> io::Result<&HashMap<u32, CachedProcess>> {
        self.processes.retain(|pid, _| pids.contains(pid));
        if pids.iter().any(|pid| !self.processes.contains_key(pid)) {
            let table = read_process_table()?;
            for &pid in pids {
                self.processes
                    .entry(pid)
                    .or_insert_with(|| read_process(pid, &table, &self.applications));
            }
        }
        Ok(&self.processes)
    }
}

/// Terminates the process `root_pid` and its descendants.
pub fn terminate_process_tree(root_pid: u32) -> io::Result<()> {
    let table = read_process_table()?;
    // All descendants are opened first, because the exit of one process breaks its children's lineage.
    let descendants: Vec<_> = table
        .keys()
        .filter(|&&pid| pid != root_pid && get_lineage(pid, &table).contains(&root_pid))
        .filter_map(|&pid| {
            ProcessHandle::open_for_terminate(pid).log_error(format_args!("open process {pid}"))
        })
        .collect();
    tracing::debug!(root_pid, descendant_count = descendants.len(), "terminating a process tree");
    if table.contains_key(&root_pid) {
        // This fails for a process that is already exiting. The caller waits for the windows to close.
        ProcessHandle::open_for_terminate(root_pid)?
            .terminate()
            .log_error("terminate the root process");
    }
    for process in descendants {
        process.terminate().log_error("terminate a descendant process");
    }
    Ok(())
}

fn read_process_table() -> io::Result<ProcessTable> {
    Ok(list_processes()?.into_iter().map(|entry| (entry.id, entry)).collect())
}

fn read_process(
    pid: u32,
    table: &ProcessTable,
    applications: &ApplicationRegistry,
) -> CachedProcess {
    let handle = ProcessHandle::open(pid).log_error(format_args!("open process {pid}"));
    let mut lineage = get_lineage(pid, table);
    if let Some(handle) = &handle
        && let Some(root_pid) = applications.find_root_pid(handle)
        && !lineage.contains(&root_pid)
    {
        lineage.push(root_pid);
    }
    CachedProcess {
        creation_time: handle.as_ref().map_or(0, ProcessHandle::creation_time),
        executable_name: table.get(&pid).map_or_default(|entry| entry.executable_name.clone()),
        lineage,
        _handle: handle,
    }
}

/// Returns `pid` and the ids of its running ancestors.
fn get_lineage(pid: u32, table: &ProcessTable) -> Vec<u32> {
    let ancestors = std::iter::successors(Some(pid), |&child_pid| find_parent(child_pid, table));
    ancestors.take(table.len().max(1)).collect()
}

/// Returns `None` if the parent has exited, or if either process cannot be opened.
fn find_parent(child_pid: u32, table: &ProcessTable) -> Option<u32> {
    let parent_pid = table.get(&table.get(&child_pid)?.parent_id)?.id;
    let parent = ProcessHandle::open(parent_pid).ok()?;
    let child = ProcessHandle::open(child_pid).ok()?;
    // A process that was created after the child has only reused the parent's id.
    (parent.creation_time() <= child.creation_time()).then_some(parent_pid)
}
