//! Lists and downloads the files of an input in an object store.

use std::{io::Write, ops::Range, sync::Arc};

use anyhow::{Context, Result};
use futures::TryStreamExt;
use guru_lake::ObjectUrl;
use object_store::{
    Error::{NotFound, Precondition},
    GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt,
    path::Path as ObjectKey,
};
use tempfile::TempPath;

use super::{
    Content, ListedFile, build_changed_error, create_temp_file, get_last_segment, pattern::Pattern,
};

/// The number of bytes per request. The client's timeout applies to each request.
const CHUNK_SIZE: u64 = 16 << 20;

/// One version of an object.
#[derive(Clone)]
pub struct RemoteObject {
    store: Arc<dyn ObjectStore>,
    url: ObjectUrl,
    metadata: ObjectMeta,
}

/// Lists the object at `url`, or else the objects under that prefix or glob, sorted by name.
pub fn list_objects(url: &ObjectUrl) -> Result<Vec<ListedFile>> {
    let store = url.open_bucket()?;
    let pattern = Pattern::parse(&url.key)?;
    let root = ObjectKey::parse(pattern.root)?;
    let to_listed_file = |name: String, metadata: ObjectMeta| {
        let object_url = ObjectUrl { key: metadata.location.to_string(), ..url.clone() };
        let version = metadata.e_tag.clone().unwrap_or_else(|| metadata.last_modified.to_string());
        ListedFile {
            name,
            fingerprint: format!("{} {}", version.trim_matches('"'), metadata.size),
            size: metadata.size,
            input: url.to_string(),
            is_last: false,
            location: object_url.to_string(),
            content: Content::Object(RemoteObject {
                store: Arc::clone(&store),
                url: object_url,
                metadata,
            }),
        }
    };

    // Some stores report a directory as an empty object.
    if pattern.is_literal()
        && !url.key.is_empty()
        && let Some(metadata) = url.block_on(async { ignore_missing(store.head(&root).await) })?
        && metadata.size > 0
    {
        return Ok(vec![to_listed_file(get_last_segment(&url.key).into(), metadata)]);
    }

    let objects: Vec<ObjectMeta> = url.block_on(store.list(Some(&root)).try_collect())?;
    let mut files = Vec::new();
    for metadata in objects.into_iter().filter(|metadata| metadata.size > 0) {
        let key: &str = metadata.location.as_ref();
        let relative_path = key.trim_prefix(root.as_ref() as &str).trim_start_matches('/');
        if pattern.is_selected(relative_path)? {
            files.push(to_listed_file(pattern.format_name(relative_path), metadata));
        }
    }
    files.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    Ok(files)
}

impl RemoteObject {
    /// Copies the object to a temporary file. Fails if it has changed since it was listed.
    pub fn download(&self) -> Result<TempPath> {
        let mut temp_file = create_temp_file(get_last_segment(&self.url.key))?;
        let size = self.metadata.size;
        for start in (0..size).step_by(CHUNK_SIZE as usize) {
            let request = self.get_range(start..size.min(start + CHUNK_SIZE));
            let bytes = self.url.block_on(async { ignore_missing(request.await) })?;
            let bytes = bytes.ok_or_else(|| build_changed_error(&self.url))?;
            temp_file.write_all(bytes.as_ref()).with_context(|| {
                format!("cannot copy {} to a temporary file; check TMPDIR", self.url)
            })?;
        }
        Ok(temp_file.into_temp_path())
    }

    async fn get_range(&self, range: Range<u64>) -> object_store::Result<impl AsRef<[u8]>> {
        let if_match = self.metadata.e_tag.clone();
        let options = GetOptions { if_match, range: Some(range.into()), ..GetOptions::default() };
        self.store.get_opts(&self.metadata.location, options).await?.bytes().await
    }
}

/// Returns `None` if the object, or the requested version of it, does not exist.
fn ignore_missing<T>(result: object_store::Result<T>) -> object_store::Result<Option<T>> {
    match result {
        Err(NotFound { .. } | Precondition { .. }) => Ok(None),
        result => result.map(Some),
    }
}
