//! The async runtime of a crawl, and the thread pool for its CPU-bound tasks.

use std::{
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::LazyLock,
};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result};

const MAX_POOL_THREADS: usize = 8;

/// Tokio's blocking pool would start one thread per pending task, each with an allocator heap.
static THREAD_POOL: LazyLock<ThreadPool> = LazyLock::new(|| {
    let thread_count = rayon::current_num_threads().min(MAX_POOL_THREADS);
    ThreadPoolBuilder::new().num_threads(thread_count).build().expect("cannot spawn threads")
});

/// Runs `future` on the current thread, so that a crawl's tasks can share state without locks.
pub fn block_on<T>(future: impl Future<Output = T>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| Error::Client(error.into()))?;
    Ok(runtime.block_on(future))
}

/// Runs `task` on the thread pool, so that it does not delay the rate limiters' timers.
pub async fn run_in_thread_pool<T: Send + 'static>(task: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    THREAD_POOL.spawn_fifo(move || {
        // Sending fails only if the caller was cancelled.
        let _ = sender.send(catch_unwind(AssertUnwindSafe(task)));
    });
    let result = receiver.await.expect("the thread pool runs every task");
    result.unwrap_or_else(|panic| resume_unwind(panic))
}
