//! Runs long calls on worker threads, so that other Python threads keep running and Ctrl-C is handled.
//!
//! Rayon's global pool is never used, because a forked child would deadlock waiting for its threads.

use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::Raise;

const SIGNAL_INTERVAL: Duration = Duration::from_millis(20);
/// The stack size of the command's main thread.
const STACK_SIZE: usize = 8 << 20;
/// A larger thread count would only exhaust system resources.
const MAX_THREADS: usize = 256;

static THREAD_POOLS: Mutex<Pools> = Mutex::new(Pools { process_id: 0, threads: None, running: Vec::new() });

struct Pools {
    /// The ID of the process that owns the pools' threads.
    process_id: u32,
    threads: Option<NonZeroUsize>,
    running: Vec<Arc<ThreadPool>>,
}

impl Pools {
    /// Locks `THREAD_POOLS`. Requires the GIL, which `os.fork` also holds.
    fn lock(_: Python<'_>) -> MutexGuard<'static, Self> {
        let mut pools = THREAD_POOLS.lock().unwrap_or_else(PoisonError::into_inner);
        if std::mem::replace(&mut pools.process_id, std::process::id()) != pools.process_id {
            std::mem::forget(std::mem::take(&mut pools.running));
        }
        pools
    }

    /// Returns a pool for one call. A multi-threaded pool is shared; with one thread per call, each
    /// concurrent caller gets its own.
    fn acquire_pool(&mut self) -> PyResult<Arc<ThreadPool>> {
        let is_available =
            |pool: &&Arc<ThreadPool>| pool.current_num_threads() > 1 || Arc::strong_count(pool) == 1;
        if let Some(pool) = self.running.iter().find(is_available) {
            return Ok(pool.clone());
        }
        let threads = self.threads.map_or(0, |threads| threads.get().min(MAX_THREADS));
        let builder = ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_SIZE);
        let pool = Arc::new(builder.build().map_err(|error| PyOSError::new_err(error.to_string()))?);
        self.running.push(pool.clone());
        Ok(pool)
    }
}

/// Sets the number of threads that one call may use, and returns the previous value. `None` means one per
/// core.
#[pyfunction]
pub fn set_threads(py: Python<'_>, count: Option<NonZeroUsize>) -> Option<NonZeroUsize> {
    let mut pools = Pools::lock(py);
    if pools.threads != count {
        pools.running.clear();
    }
    std::mem::replace(&mut pools.threads, count)
}

pub trait Job<T>: FnOnce() -> dexsmith::Result<T> + Send + 'static {}
impl<T, F: FnOnce() -> dexsmith::Result<T> + Send + 'static> Job<T> for F {}

/// Runs a `job` without side effects. On Ctrl-C it continues in the background, and its result is dropped.
pub fn run_read_job<T: Send + 'static>(py: Python<'_>, job: impl Job<T>) -> PyResult<T> {
    run_job(py, false, job)
}

/// Runs a `job` that writes files. The first Ctrl-C waits for it, so that no file appears after the
/// exception.
pub fn run_write_job<T: Send + 'static>(py: Python<'_>, job: impl Job<T>) -> PyResult<T> {
    run_job(py, true, job)
}

fn run_job<T: Send + 'static>(py: Python<'_>, must_finish: bool, job: impl Job<T>) -> PyResult<T> {
    let pool = Pools::lock(py).acquire_pool()?;
    let (sender, mut receiver) = mpsc::channel();
    pool.spawn(move || _ = sender.send(catch_unwind(AssertUnwindSafe(job))));
    let mut interrupt = None;
    loop {
        let receiver = &mut receiver;
        if let Ok(outcome) = py.detach(move || receiver.recv_timeout(SIGNAL_INTERVAL)) {
            let result = outcome.unwrap_or_else(|panic| resume_unwind(panic));
            return interrupt.map_or_else(|| result.raise(), Err);
        }
        match py.check_signals() {
            Ok(()) => {}
            Err(error) if must_finish && interrupt.is_none() => interrupt = Some(error),
            Err(error) => {
                // The job may be blocked on a pipe, so remove its pool to keep later calls from queuing
                // behind it.
                Pools::lock(py).running.retain(|other| !Arc::ptr_eq(other, &pool));
                return Err(error);
            }
        }
    }
}
