//! The thread pool that serves connections, and the limit on their number.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::net::TcpStream;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use belljar_common::LogError;
use belljar_common::poll::poll_until;
use parking_lot::{Condvar, Mutex};

/// Each connection takes two threads and two descriptors.
pub const MAX_CONNECTIONS: usize = 4096;
/// Enough for the C library's resolver.
const STACK_BYTES: usize = 256 << 10;
/// How long a worker waits for another task. Spawning a thread would be most of the cost of a short
/// connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(5);
/// How long the end of a run waits for the box's remaining data to be forwarded.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);
const DRAIN_POLL_INTERVAL: Duration = Duration::from_micros(200);

type Task = Box<dyn FnOnce() + Send>;
/// A clone of one of the pool's counters. The reference count is the counter's value.
pub type CountGuard = Arc<()>;

/// Spawns a thread with a small stack, in the network namespace of the calling thread.
pub fn spawn_thread(main: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    thread::Builder::new().stack_size(STACK_BYTES).spawn(main)
}

/// Runs tasks in the network namespace that started the pool, whichever thread submits them.
pub struct WorkerPool {
    /// Sends a task to the thread that spawns workers, which is in the pool's namespace.
    spawner: mpsc::Sender<Task>,
    idle_queue: Arc<IdleQueue>,
    connection_counter: Arc<()>,
    upload_counter: Arc<()>,
}

/// The resources of a connection that is being served.
pub struct ConnectionPermit {
    pub pool: Arc<WorkerPool>,
    /// Counts the connection toward `MAX_CONNECTIONS`.
    pub connection_guard: CountGuard,
    /// Held while the connection may have data from the box to forward.
    pub upload_guard: CountGuard,
}

#[derive(Default)]
struct IdleQueue {
    state: Mutex<IdleState>,
    task_available: Condvar,
}

#[derive(Default)]
struct IdleState {
    idle_worker_count: usize,
    /// The tasks for which idle workers have been woken.
    tasks: VecDeque<Task>,
}

impl WorkerPool {
    /// Starts a pool in the network namespace of the calling thread.
    pub fn start() -> io::Result<Arc<Self>> {
        let (spawner, tasks) = mpsc::channel::<Task>();
        let idle_queue = Arc::new(IdleQueue::default());
        let spawner_queue = Arc::clone(&idle_queue);
        spawn_thread(move || {
            for task in tasks {
                let idle_queue = Arc::clone(&spawner_queue);
                // On failure the task is dropped, which closes its connection.
                spawn_thread(move || idle_queue.run_worker(task)).log_error("spawn a worker");
            }
        })?;
        Ok(Arc::new(Self {
            spawner,
            idle_queue,
            connection_counter: Arc::default(),
            upload_counter: Arc::default(),
        }))
    }

    /// Passes `stream` to `handler` on a worker. At the connection limit, returns `stream` instead.
    pub fn submit_connection(
        self: &Arc<Self>,
        stream: TcpStream,
        handler: impl FnOnce(TcpStream, ConnectionPermit) + Send + 'static,
    ) -> Result<(), TcpStream> {
        if Arc::strong_count(&self.connection_counter) > MAX_CONNECTIONS {
            tracing::warn!(limit = MAX_CONNECTIONS, "rejected a connection at the limit");
            return Err(stream);
        }
        let permit = ConnectionPermit {
            pool: Arc::clone(self),
            connection_guard: Arc::clone(&self.connection_counter),
            upload_guard: Arc::clone(&self.upload_counter),
        };
        self.submit_task(move || handler(stream, permit));
        Ok(())
    }

    /// Runs `task` on an idle worker, or on a new one if all are busy.
    pub fn submit_task(&self, task: impl FnOnce() + Send + 'static) {
        let mut state = self.idle_queue.state.lock();
        if state.idle_worker_count > state.tasks.len() {
            state.tasks.push_back(Box::new(task));
            drop(state);
            self.idle_queue.task_available.notify_one();
        } else {
            drop(state);
            self.spawner.send(Box::new(task)).log_error("submit a task to a new worker");
        }
    }

    /// Waits up to `DRAIN_TIMEOUT` until all data from the box has been forwarded.
    pub fn drain_uploads(&self) {
        let count_uploads = || Arc::strong_count(&self.upload_counter) - 1;
        let Ok(drained) = poll_until(DRAIN_TIMEOUT, DRAIN_POLL_INTERVAL, || {
            Ok::<_, Infallible>((count_uploads() == 0).then_some(()))
        });
        if drained.is_none() {
            tracing::warn!(upload_count = count_uploads(), "timed out waiting for uploads");
        }
    }
}

impl IdleQueue {
    fn run_worker(&self, first_task: Task) {
        first_task();
        while let Some(task) = self.wait_for_task() {
            task();
        }
    }

    /// Returns `None` after `IDLE_TIMEOUT`.
    fn wait_for_task(&self) -> Option<Task> {
        let mut state = self.state.lock();
        state.idle_worker_count += 1;
        self.task_available.wait_while_for(
            &mut state,
            |state| state.tasks.is_empty(),
            IDLE_TIMEOUT,
        );
        state.idle_worker_count -= 1;
        state.tasks.pop_front()
    }
}
