//! Tags, and the other ways to name a snapshot.

use std::{collections::BTreeMap, ops::RangeInclusive};

use jiff::{SignedDuration, Timestamp, civil, tz::TimeZone};
use serde::{Deserialize, Serialize};

use crate::{
    Error, Lake, Result, Snapshot,
    layout::{format_tag_path, is_tag_name},
};

/// The content of `tags/<name>.json`.
#[derive(Serialize, Deserialize)]
struct TagFile {
    snapshot: u64,
}

impl Lake {
    /// Opens the snapshot that `reference` names: `latest`, a number, a tag, or else a time. A
    /// time selects the snapshot that was the latest then, and a date means the end of that day.
    /// Both are in UTC unless they have an offset.
    pub fn find_snapshot(&self, reference: &str) -> Result<Snapshot> {
        if let Ok(number) = reference.parse() {
            return self.open_snapshot(number);
        }
        if reference == "latest" {
            return self.latest();
        }
        if let Some(number) = self.read_tag(reference)? {
            return self.open_snapshot(number);
        }
        let period = parse_period(reference).ok_or_else(|| Error::NoSuchTag(reference.into()))?;
        self.find_snapshot_by_time(reference, period)
    }

    /// Opens the last snapshot that was published by the end of `period`.
    fn find_snapshot_by_time(
        &self,
        reference: &str,
        period: RangeInclusive<Timestamp>,
    ) -> Result<Snapshot> {
        let mut successor: Option<Snapshot> = None;
        for number in self.list_snapshot_numbers()?.into_iter().rev() {
            let snapshot = self.open_snapshot(number)?;
            let created_at = Timestamp::from(snapshot.manifest.created_at);
            if created_at > *period.end() {
                successor = Some(snapshot);
                continue;
            }
            // A garbage-collected snapshot may have replaced this one before `period`.
            let precedes_gap = successor.is_some_and(|next| next.manifest.snapshot > number + 1);
            if precedes_gap && !period.contains(&created_at) {
                return Err(Error::Expired(number + 1));
            }
            return Ok(snapshot);
        }
        let oldest = successor.ok_or_else(|| Error::NoSnapshot(self.location().to_string()))?;
        Err(Error::NoSnapshotAtTime {
            time: reference.into(),
            number: oldest.manifest.snapshot,
            created_at: oldest.manifest.created_at.to_string(),
        })
    }

    /// Returns the snapshot number of every tag.
    pub fn list_tags(&self) -> Result<BTreeMap<String, u64>> {
        let mut tags = BTreeMap::new();
        for object in self.store.list("tags")? {
            if let Some(name) = object.file_name().strip_suffix(".json")
                && let Some(number) = self.read_tag(name)?
            {
                tags.insert(name.to_owned(), number);
            }
        }
        Ok(tags)
    }

    /// Tags `snapshot` as `name`, which exempts it from garbage collection. If another snapshot has
    /// that tag, this fails unless `overwrite` is set.
    pub fn set_tag(&self, name: &str, snapshot: u64, overwrite: bool) -> Result<()> {
        if !is_tag_name(name) {
            return Err(Error::InvalidTag(name.into()));
        }
        let _history_lock = self.lock_history()?;
        self.open_snapshot(snapshot)?;
        if let Some(number) = self.read_tag(name)?
            && number != snapshot
            && !overwrite
        {
            return Err(Error::TagExists { tag: name.into(), number });
        }
        self.store.put_json(&format_tag_path(name), &TagFile { snapshot })
    }

    /// Removes the tag `name`, and returns the number of its snapshot.
    pub fn remove_tag(&self, name: &str) -> Result<u64> {
        let number = self.require_tag(name)?;
        self.store.delete([format_tag_path(name)])?;
        Ok(number)
    }

    fn require_tag(&self, name: &str) -> Result<u64> {
        self.read_tag(name)?.ok_or_else(|| Error::NoSuchTag(name.into()))
    }

    fn read_tag(&self, name: &str) -> Result<Option<u64>> {
        if !is_tag_name(name) {
            return Ok(None);
        }
        let tag: Option<TagFile> = self.store.get_json(&format_tag_path(name))?;
        Ok(tag.map(|tag| tag.snapshot))
    }
}

/// Parses a date as that whole day. A time is the rest of its second, so that a publication time
/// that is printed without a fraction selects its own snapshot.
fn parse_period(text: &str) -> Option<RangeInclusive<Timestamp>> {
    let to_utc = |time: civil::DateTime| TimeZone::UTC.to_timestamp(time).ok();
    let start = text.parse::<Timestamp>().ok().or_else(|| to_utc(text.parse().ok()?))?;
    let length = if !text.contains(['T', 't', ' ']) {
        SignedDuration::from_hours(24)
    } else if start.subsec_nanosecond() == 0 {
        SignedDuration::from_secs(1)
    } else {
        return Some(start..=start);
    };
    Some(start..=start.checked_add(length - SignedDuration::from_nanos(1)).ok()?)
}
