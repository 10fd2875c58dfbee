//! A blocking wrapper around `object_store`, for a local directory or an object store.

use std::{ops::Range, sync::Arc};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use guru_schema::TimestampMicros;
use object_store::{
    ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, local::LocalFileSystem,
    path::Path as ObjectKey, prefix::PrefixStore,
};
use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Location, Result, lease::HeldLeases};

/// The maximum number of keys in one S3 delete request.
const DELETE_BATCH_SIZE: usize = 1000;

/// One entry of a listing.
#[derive(Clone, Debug)]
pub(crate) struct ObjectInfo {
    key: ObjectKey,
    pub(crate) size: u64,
    /// The modification time, by the store's clock.
    pub(crate) written_at: TimestampMicros,
}

impl ObjectInfo {
    /// The path relative to the lake.
    pub(crate) fn path(&self) -> &str {
        self.key.as_ref()
    }

    pub(crate) fn file_name(&self) -> &str {
        self.key.filename().unwrap_or_default()
    }
}

impl From<ObjectMeta> for ObjectInfo {
    fn from(metadata: ObjectMeta) -> Self {
        let written_at = TimestampMicros(metadata.last_modified.timestamp_micros());
        Self { key: metadata.location, size: metadata.size, written_at }
    }
}

/// The objects of one lake. Calls block, so async code must use `spawn_blocking`.
#[derive(Clone, Debug)]
pub(crate) struct Store {
    pub(crate) backend: Arc<dyn ObjectStore>,
    /// The same objects, but a local write returns before it is durable.
    pub(crate) buffered_backend: Arc<dyn ObjectStore>,
    pub(crate) location: Arc<Location>,
    pub(crate) leases: HeldLeases,
}

impl Store {
    /// Connects to `location`. A local directory must exist.
    pub(crate) fn open(location: Location) -> Result<Self> {
        let [backend, buffered_backend] = create_backends(&location)?;
        let leases = HeldLeases::default();
        Ok(Self { backend, buffered_backend, location: location.into(), leases })
    }

    /// Returns a handle for files that can be rewritten if a power failure loses them.
    pub(crate) fn without_fsync(&self) -> Self {
        Self { backend: self.buffered_backend.clone(), ..self.clone() }
    }

    /// Fails if this process has lost a lease, since another process may be modifying the lake.
    fn check_leases(&self) -> Result<()> {
        match self.leases.find_lost_claim() {
            Some(claim_path) => {
                Err(Error::LeaseLost { lake: self.location.to_string(), claim_path })
            }
            None => Ok(()),
        }
    }

    /// Blocks on `request`.
    fn execute<T>(&self, request: impl Future<Output = object_store::Result<T>>) -> Result<T> {
        match &*self.location {
            // Outside a Tokio runtime the local backend does its I/O on the calling thread, which
            // saves two context switches per read.
            Location::Local(root) => futures::executor::block_on(request)
                .map_err(|error| Error::from_local_store(root, &error)),
            Location::Remote(url) => url.block_on(request),
        }
    }

    /// Like [`Self::execute`], but returns `None` if the object does not exist.
    fn execute_optional<T>(
        &self,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> Result<Option<T>> {
        self.execute(async {
            match request.await {
                Err(object_store::Error::NotFound { .. }) => Ok(None),
                result => result.map(Some),
            }
        })
    }

    /// Reads the object at `path`, or returns `None` if it does not exist.
    pub(crate) fn get(&self, path: &str) -> Result<Option<Bytes>> {
        let key = ObjectKey::from(path);
        self.execute_optional(async { self.backend.get(&key).await?.bytes().await })
    }

    pub(crate) fn get_json<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        let Some(json) = self.get(path)? else { return Ok(None) };
        serde_json::from_slice(&json).map(Some).map_err(|error| Error::corrupt(path, error))
    }

    /// Reads exactly the bytes in `range`. A shorter object is reported as corrupt.
    pub(crate) fn get_range(&self, path: &str, range: Range<u64>) -> Result<Bytes> {
        // HTTP cannot express an empty range.
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        let key = ObjectKey::from(path);
        match self.execute_optional(self.backend.get_range(&key, range.clone())) {
            Ok(None) => Err(Error::MissingFile(path.into())),
            Ok(Some(bytes)) => {
                let end = range.start + bytes.len() as u64;
                if end < range.end {
                    return Err(build_truncation_error(path, &range, end));
                }
                Ok(bytes)
            }
            Err(error) if error.is_retryable() => Err(error),
            // A range that ends past the object's end is clamped, but one that starts there is
            // rejected (HTTP 416).
            Err(error) => match self.get_size(path) {
                Ok(Some(size)) if size < range.end => {
                    Err(build_truncation_error(path, &range, size))
                }
                _ => Err(error),
            },
        }
    }

    /// Like [`Self::get_range`] for each of `ranges`, in as few requests as the store needs.
    pub(crate) fn get_ranges(&self, path: &str, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        if ranges.len() > 1 {
            let expected_lengths = ranges.iter().map(|range| range.end - range.start);
            match self.execute(self.backend.get_ranges(&ObjectKey::from(path), ranges)) {
                Ok(parts) if expected_lengths.eq(parts.iter().map(|part| part.len() as u64)) => {
                    return Ok(parts);
                }
                Err(error) if error.is_retryable() => return Err(error),
                // Single requests tell a missing object from a truncated one.
                _ => {}
            }
        }
        ranges.iter().map(|range| self.get_range(path, range.clone())).collect()
    }

    fn get_size(&self, path: &str) -> Result<Option<u64>> {
        let metadata = self.execute_optional(self.backend.head(&ObjectKey::from(path)))?;
        Ok(metadata.map(|metadata| metadata.size))
    }

    pub(crate) fn exists(&self, path: &str) -> Result<bool> {
        Ok(self.get_size(path)?.is_some())
    }

    /// Writes an object atomically, replacing any at `path`.
    pub(crate) fn put(&self, path: &str, bytes: Bytes) -> Result<()> {
        self.put_with_mode(path, bytes, PutMode::Overwrite)
    }

    pub(crate) fn put_json(&self, path: &str, value: &impl Serialize) -> Result<()> {
        self.put(path, serde_json::to_vec(value).expect("the value serializes to JSON").into())
    }

    /// Writes an object atomically, and fails if `path` exists.
    pub(crate) fn create(&self, path: &str, bytes: Bytes) -> Result<()> {
        self.put_with_mode(path, bytes, PutMode::Create)
    }

    fn put_with_mode(&self, path: &str, bytes: Bytes, mode: PutMode) -> Result<()> {
        self.check_leases()?;
        self.execute(self.backend.put_opts(&ObjectKey::from(path), bytes.into(), mode.into()))?;
        Ok(())
    }

    /// Gives the object at `source` the second path `destination`, without downloading it. A missing
    /// `source` is ignored.
    pub(crate) fn copy(&self, source: &str, destination: &str) -> Result<()> {
        self.check_leases()?;
        self.execute_optional(self.backend.copy(&source.into(), &destination.into()))?;
        Ok(())
    }

    /// Deletes the objects at `paths`, ignoring those that do not exist.
    pub(crate) fn delete(&self, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
        let keys: Vec<_> = paths.into_iter().map(|path| ObjectKey::from(path.as_ref())).collect();
        keys.chunks(DELETE_BATCH_SIZE).try_for_each(|batch| self.delete_batch(batch))
    }

    fn delete_batch(&self, keys: &[ObjectKey]) -> Result<()> {
        self.check_leases()?;
        let keys: Vec<_> = keys.iter().cloned().map(Ok).collect();
        self.execute(async {
            let mut results = self.backend.delete_stream(futures::stream::iter(keys).boxed());
            while let Some(result) = results.next().await {
                match result {
                    Ok(_) | Err(object_store::Error::NotFound { .. }) => {}
                    Err(error) => return Err(error),
                }
            }
            Ok(())
        })
    }

    /// Lists every object under `prefix`, sorted by path.
    pub(crate) fn list(&self, prefix: &str) -> Result<Vec<ObjectInfo>> {
        self.collect_listing(self.backend.list(Some(&ObjectKey::from(prefix))))
    }

    /// Lists the objects under `prefix` whose paths sort after `offset`.
    pub(crate) fn list_after(&self, prefix: &str, offset: &str) -> Result<Vec<ObjectInfo>> {
        let listing = self.backend.list_with_offset(Some(&prefix.into()), &offset.into());
        let mut objects = self.collect_listing(listing)?;
        // Some servers ignore the offset.
        objects.retain(|object| object.path() > offset);
        Ok(objects)
    }

    fn collect_listing(
        &self,
        listing: BoxStream<'_, object_store::Result<ObjectMeta>>,
    ) -> Result<Vec<ObjectInfo>> {
        let mut objects: Vec<_> = self.execute(listing.map_ok(ObjectInfo::from).try_collect())?;
        objects.sort_unstable_by(|left, right| left.key.cmp(&right.key));
        Ok(objects)
    }

    /// Returns the path of an object under `prefix` that satisfies `predicate`, and stops listing.
    pub(crate) fn find_path(
        &self,
        prefix: &str,
        predicate: &dyn Fn(&ObjectInfo) -> bool,
    ) -> Result<Option<String>> {
        self.execute(async {
            let mut listing = self.backend.list(Some(&ObjectKey::from(prefix)));
            while let Some(metadata) = listing.try_next().await? {
                let object = ObjectInfo::from(metadata);
                if predicate(&object) {
                    return Ok(Some(object.key.into()));
                }
            }
            Ok(None)
        })
    }
}

/// Creates [`Store::backend`] and [`Store::buffered_backend`].
fn create_backends(location: &Location) -> Result<[Arc<dyn ObjectStore>; 2]> {
    match location {
        Location::Local(root) => match LocalFileSystem::new_with_prefix(root) {
            Ok(backend) => Ok([Arc::new(backend.clone().with_fsync(true)), Arc::new(backend)]),
            Err(error) => Err(Error::from_local_store(root, &error)),
        },
        Location::Remote(url) => {
            let prefix = ObjectKey::parse(&url.key);
            let prefix = prefix.map_err(|_| Error::InvalidLocation(url.to_string()))?;
            let backend = Arc::new(PrefixStore::new(url.open_bucket()?, prefix));
            Ok([backend.clone(), backend])
        }
    }
}

fn build_truncation_error(path: &str, range: &Range<u64>, size: u64) -> Error {
    let reason = format!(
        "it is truncated: requested bytes {range:?}, but the object has {size}; run `guru verify`"
    );
    Error::corrupt(path, reason)
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    #[test]
    fn range_past_end_is_corruption_and_empty_range_is_not() {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::open(Location::Local(directory.path().into())).unwrap();
        store.put("file", "abcd".into()).unwrap();
        assert_eq!(store.get_range("file", 1..3).unwrap(), "bc");
        assert_eq!(store.get_range("file", 4..4).unwrap(), "");
        for range in [2..9, 4..9, 7..9] {
            assert_matches!(store.get_range("file", range), Err(Error::Corrupt { .. }));
        }
    }
}
