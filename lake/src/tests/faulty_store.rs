//! An `ObjectStore` wrapper that counts reads and injects one failure.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
};

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use object_store::{path::Path, *};

use crate::Lake;

/// Whether a write that is reported as failed takes effect.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailureMode {
    BeforeWrite,
    AfterWrite,
}

#[derive(Debug)]
pub struct FaultyStore {
    inner: Arc<dyn ObjectStore>,
    read_count: AtomicU64,
    call_count: AtomicU64,
    /// The zero-based index of the call that fails.
    failing_call: u64,
    failure_mode: FailureMode,
}

/// Returns a clone of `lake` whose store call number `failing_call` fails, and that store.
pub fn inject_failure(
    lake: &Lake,
    failing_call: u64,
    failure_mode: FailureMode,
) -> (Lake, Arc<FaultyStore>) {
    let store = Arc::new(FaultyStore {
        inner: lake.store.buffered_backend.clone(),
        read_count: 0.into(),
        call_count: 0.into(),
        failing_call,
        failure_mode,
    });
    let mut lake = lake.clone();
    lake.store.backend = store.clone();
    lake.store.buffered_backend = store.clone();
    (lake, store)
}

/// Returns a clone of `lake` whose store counts reads and never fails, and that store.
pub fn count_reads(lake: &Lake) -> (Lake, Arc<FaultyStore>) {
    inject_failure(lake, u64::MAX, FailureMode::BeforeWrite)
}

impl FaultyStore {
    pub fn read_count(&self) -> u64 {
        self.read_count.load(SeqCst)
    }

    pub fn has_failed(&self) -> bool {
        self.call_count.load(SeqCst) > self.failing_call
    }

    /// Counts a call, and fails if it is `failing_call`.
    fn record_call(&self) -> Result<()> {
        if self.call_count.fetch_add(1, SeqCst) == self.failing_call {
            return Err(Error::Generic { store: "test", source: "injected failure".into() });
        }
        Ok(())
    }
}

impl fmt::Display for FaultyStore {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(formatter)
    }
}

#[async_trait::async_trait]
impl ObjectStore for FaultyStore {
    async fn put_opts(
        &self,
        path: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        if self.failure_mode == FailureMode::BeforeWrite {
            self.record_call()?;
        }
        let result = self.inner.put_opts(path, payload, options).await;
        if self.failure_mode == FailureMode::AfterWrite {
            self.record_call()?;
        }
        result
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        self.record_call()?;
        self.read_count.fetch_add(1, SeqCst);
        self.inner.get_opts(path, options).await
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        match self.record_call() {
            Ok(()) => self.inner.list(prefix),
            Err(error) => stream::iter([Err(error)]).boxed(),
        }
    }

    /// A failing call deletes the first of `paths` only.
    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let paths = match self.record_call() {
            Ok(()) => paths,
            Err(error) => paths.take(1).chain(stream::iter([Err(error)])).boxed(),
        };
        self.inner.delete_stream(paths)
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.inner.put_multipart_opts(path, options).await
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.inner.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.inner.copy_opts(from, to, options).await
    }
}
