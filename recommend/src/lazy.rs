//! Fallible lazy initialisation that is safe to call from the Rayon thread pool.

use std::sync::OnceLock;

use guru_lake::Result;

/// A value that is computed on first use.
pub(crate) struct Lazy<T>(OnceLock<T>);

impl<T> Default for Lazy<T> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl<T> Lazy<T> {
    /// Returns the value, computing it with `init` if it is unset.
    ///
    /// No lock is held while `init` runs, so concurrent callers may each run it. A lock could
    /// deadlock: `init` uses the thread pool, whose threads may be waiting for this same value.
    pub fn get_or_try_init(&self, init: impl FnOnce() -> Result<T>) -> Result<&T> {
        if let Some(value) = self.0.get() {
            return Ok(value);
        }
        let value = init()?;
        Ok(self.0.get_or_init(|| value))
    }
}
