//! Parallel iteration on threads that are joined before the call returns, so that the caller may
//! fork afterwards.

use std::sync::LazyLock;
use std::thread;

use belljar_common::LogError;
use rayon::prelude::*;

use crate::error::Result;

const MAX_THREADS: usize = 8;
/// Sufficient for a scan at the maximum depth, with stolen work on top of it.
const THREAD_STACK_BYTES: usize = 32 << 20;
/// Adjacent paths share a parent directory, so a batch of them shares one descriptor.
const ITEMS_PER_BATCH: usize = 64;

static CORE_COUNT: LazyLock<usize> = LazyLock::new(|| {
    thread::available_parallelism().log_error("count the CPU cores").map_or(1, usize::from)
});

/// Applies `operation` to `items`, and returns the results in order.
///
/// A thread pool that is already running is always used. A new pool is started only if
/// `may_spawn_threads` is set, because starting one takes longer than a small scan.
pub fn map_items<T: Sync, R: Send>(
    items: &[T],
    may_spawn_threads: bool,
    operation: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let map_in_parallel = || items.par_iter().map(&operation).collect();
    let map_serially = || items.iter().map(&operation).collect();
    if items.len() < 2 {
        map_serially()
    } else if rayon::current_thread_index().is_some() {
        map_in_parallel()
    } else if may_spawn_threads && *CORE_COUNT > 1 {
        run_in_new_pool(map_in_parallel).unwrap_or_else(map_serially)
    } else {
        map_serially()
    }
}

/// Like [`map_items`], with a new state `S` for each batch of adjacent items.
pub fn map_in_batches<T: Sync, S: Default, R: Send>(
    items: &[T],
    operation: impl Fn(&mut S, &T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let batches: Vec<_> = items.chunks(ITEMS_PER_BATCH).collect();
    let batch_results = map_items(&batches, true, |batch| {
        let mut state = S::default();
        batch.iter().map(|item| operation(&mut state, item)).collect::<Result<Vec<R>>>()
    })?;
    Ok(batch_results.into_iter().flatten().collect())
}

/// Returns `None` if the system refuses to create the threads.
fn run_in_new_pool<R: Send>(operation: impl FnOnce() -> R + Send) -> Option<R> {
    thread::scope(|scope| {
        let mut threads = Vec::new();
        let result = rayon::ThreadPoolBuilder::new()
            .num_threads(CORE_COUNT.min(MAX_THREADS))
            .spawn_handler(|worker| {
                let builder = thread::Builder::new().stack_size(THREAD_STACK_BYTES);
                threads.push(builder.spawn_scoped(scope, || worker.run())?);
                Ok(())
            })
            .build()
            .map(|pool| pool.install(operation));
        // The scope only waits for the closures to return, not for the threads to exit.
        for thread in threads {
            if let Err(panic) = thread.join() {
                std::panic::resume_unwind(panic);
            }
        }
        result.log_error("start a thread pool")
    })
}
