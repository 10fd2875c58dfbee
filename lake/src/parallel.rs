//! Synchronisation helpers that keep rayon's generic code out of calling crates.

use std::{
    collections::BTreeSet,
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
};

use rayon::{ThreadPool, ThreadPoolBuilder, prelude::*};

use crate::Result;

/// The number of concurrent small requests, whose latency is that of a round trip or an `fsync`.
const IO_THREAD_COUNT: usize = 16;

static IO_POOL: LazyLock<ThreadPool> = LazyLock::new(|| {
    let builder = ThreadPoolBuilder::new().num_threads(IO_THREAD_COUNT);
    builder.build().expect("cannot start the I/O threads")
});

/// Applies the I/O-bound `operation` to each of `names`, and returns the results in order.
pub(crate) fn map_concurrently<T: Send>(
    names: &BTreeSet<&str>,
    operation: &(dyn Fn(&str) -> Result<T> + Sync),
) -> Result<Vec<T>> {
    IO_POOL.install(|| names.par_iter().map(|name| operation(name)).collect())
}

/// Like [`rayon::join`], but compiled once instead of once per pair of closure types.
pub(crate) fn join(left: &mut (dyn FnMut() + Send), right: &mut (dyn FnMut() + Send)) {
    rayon::join(left, right);
}

/// Locks `mutex`, ignoring poisoning: the panic that caused it propagates from its own thread.
pub(crate) fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
