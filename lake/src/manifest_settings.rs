//! Reading the settings of a manifest, which another version of guru may have written.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use serde_path_to_error::{Path, Segment};

use crate::{Error, Manifest, Result};

impl Manifest {
    /// Deserializes the settings at the JSON `pointer`, such as `/pipeline/gc`.
    ///
    /// Keys that `T` does not declare are ignored at any depth, even under `deny_unknown_fields`.
    /// An absent or null table reads as an empty one. An unsupported value of a known key is an
    /// error, since substituting the default would change results or delete retained snapshots.
    pub fn get_settings<T: DeserializeOwned>(&self, pointer: &str) -> Result<T> {
        let mut settings = match self.settings.pointer(pointer) {
            None | Some(Value::Null) => Value::Object(Map::new()),
            Some(settings) => settings.clone(),
        };
        loop {
            let error = match serde_path_to_error::deserialize::<_, T>(&settings) {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            // serde reports `de::Error::unknown_field` only through its message.
            let is_unknown_key = error.inner().to_string().starts_with("unknown field");
            if is_unknown_key && remove_key(&mut settings, error.path()).is_some() {
                continue;
            }
            let key = format!("{}.{}", pointer.replace('/', "."), error.path());
            return Err(Error::UnsupportedSetting {
                snapshot: self.snapshot,
                key: key.trim_matches('.').to_owned(),
                reason: error.inner().to_string(),
            });
        }
    }
}

/// Removes the object key at `path` and returns its value.
fn remove_key(settings: &mut Value, path: &Path) -> Option<Value> {
    let mut segments = path.iter();
    let Segment::Map { key: last_key } = segments.next_back()? else { return None };
    let mut parent = settings;
    for segment in segments {
        parent = match segment {
            Segment::Seq { index } => parent.get_mut(*index)?,
            Segment::Map { key } | Segment::Enum { variant: key } => {
                parent.get_mut(key.as_str())?
            }
            Segment::Unknown => return None,
        };
    }
    parent.as_object_mut()?.remove(last_key)
}
