//! The `plots` audit that detects one text, such as a sign-in notice, becoming the synopsis of many
//! items.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use guru_schema::{
    ItemId,
    tables::{Audit, AuditKind, AuditStatus, SYNOPSES, SYNOPSIS_DIGESTS, SynopsisDigest, Title},
};

use super::{Candidate, create_passed_audit, find_audit};
use crate::format_count;

/// Smaller groups of items with one text are ignored, since they can be remakes or editions.
const MIN_GROUP_SIZE: usize = 10;
/// The maximum fraction of the items with a synopsis that may switch to one text in one snapshot.
const MAX_SWITCHED_FRACTION: f64 = 0.01;
const MAX_EXAMPLES: usize = 3;
const SUBJECT: &str = "most shared text";

/// Two limits apply: on the items that switch to one text at once, and on the fraction of the
/// items that the most common text has gained since it was last accepted. The second covers a first
/// snapshot, and a crawl that refetches a few pages per run.
pub(super) fn audit_dominant_text(
    candidate: &Candidate,
    previous_audits: &[Audit],
    synopses: &[SynopsisDigest],
    titles: &[Title],
) -> Result<Audit> {
    let previous_synopses = candidate.read_parent_rows(SYNOPSIS_DIGESTS)?;
    let texts = TextGroups::new(synopses);
    let previous_texts = TextGroups::new(&previous_synopses);

    let baseline = match find_audit(previous_audits, AuditKind::Plots, SUBJECT) {
        Some(audit) if audit.status == AuditStatus::Accepted => audit.value,
        Some(audit) => audit.value.min(audit.baseline.unwrap_or(audit.value)),
        None => previous_texts.get_largest_group_fraction(),
    };
    let fraction = texts.get_largest_group_fraction();
    let failing_group = if fraction - baseline > candidate.rules.settings.max_drop {
        texts.groups.first()
    } else {
        texts.find_fast_growing_group(&previous_texts)
    };

    let detail = match failing_group.or(texts.groups.first()) {
        Some(group) => describe_group(group, texts.digests.len(), titles),
        None => format!("no text is the synopsis of {MIN_GROUP_SIZE} or more items"),
    };
    Ok(Audit {
        status: if failing_group.is_some() { AuditStatus::Failed } else { AuditStatus::Passed },
        baseline: Some(baseline),
        ..create_passed_audit(AuditKind::Plots, SYNOPSES.name(), SUBJECT, fraction, detail)
    })
}

/// The synopses of one snapshot, grouped by text.
struct TextGroups<'a> {
    /// The digests of each item's texts.
    digests: HashMap<ItemId, Vec<i64>>,
    /// The groups of at least [`MIN_GROUP_SIZE`] items, largest first, with one row per item.
    groups: Vec<Vec<&'a SynopsisDigest>>,
}

impl<'a> TextGroups<'a> {
    fn new(synopses: &'a [SynopsisDigest]) -> Self {
        let mut digests = HashMap::<ItemId, Vec<i64>>::new();
        for synopsis in synopses {
            digests.entry(synopsis.item_id).or_default().push(synopsis.digest);
        }
        let mut rows = Vec::from_iter(synopses);
        rows.sort_by_key(|row| (row.digest, row.item_id));
        rows.dedup_by_key(|row| (row.digest, row.item_id));
        let mut groups: Vec<_> = rows
            .chunk_by(|a, b| a.digest == b.digest)
            .filter(|group| group.len() >= MIN_GROUP_SIZE)
            .map(<[_]>::to_vec)
            .collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
        Self { digests, groups }
    }

    fn get_largest_group_fraction(&self) -> f64 {
        self.groups.first().map_or(0.0, |group| group.len() as f64 / self.digests.len() as f64)
    }

    /// Finds a group that too many items have joined since the `previous` snapshot.
    fn find_fast_growing_group(&self, previous: &TextGroups) -> Option<&Vec<&'a SynopsisDigest>> {
        if previous.digests.is_empty() {
            return None;
        }
        let limit = (MAX_SWITCHED_FRACTION * self.digests.len() as f64).max(MIN_GROUP_SIZE as f64);
        self.groups.iter().find(|group| previous.count_switches(group) as f64 >= limit)
    }

    /// Counts the members of a newer `group` that lack its text in `self`. Members with the same
    /// texts count once, so that editing a description that variants already share is one switch.
    fn count_switches(&self, group: &[&SynopsisDigest]) -> usize {
        let mut replaced_texts = HashSet::new();
        let mut new_item_count = 0;
        for row in group {
            match self.digests.get(&row.item_id) {
                Some(digests) if digests.contains(&row.digest) => {}
                Some(digests) => {
                    replaced_texts.insert(digests);
                }
                None => new_item_count += 1,
            }
        }
        replaced_texts.len() + new_item_count
    }
}

fn describe_group(group: &[&SynopsisDigest], item_count: usize, titles: &[Title]) -> String {
    let mut examples = Vec::new();
    for row in group.iter().take(MAX_EXAMPLES) {
        if let Some(title) = titles.iter().find(|title| title.item_id == row.item_id) {
            examples.push(format!("{} (id {}, from {})", title.title, row.item_id, row.source));
        }
    }
    format!(
        "{} of the {} items with a synopsis share one text, such as {}",
        format_count(group.len()),
        format_count(item_count),
        examples.join("; ")
    )
}
