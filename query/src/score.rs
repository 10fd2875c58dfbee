//! Scoring the item pairs in a file.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    io::{self, Write},
    path::{Path, PathBuf},
};

use guru_ingest::pairs;
use guru_recommend::{ItemKeys, Recommender, ranker::Method};
use guru_schema::{ItemId, ItemIndex, control::strip_controls};
use serde::Serialize;

use crate::spreadsheet::escape_formula;

/// A failure to score a file.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its variant means")]
pub enum Error {
    #[error(
        "{path}, line {line}: item {key} is not in the catalogue, or not in its subset; correct or \
         remove the row"
    )]
    UnknownItem { path: PathBuf, line: i64, key: String },
    #[error(transparent)]
    Input(#[from] guru_ingest::Error),
    // Not transparent, so that the cause chain shows whether the error is retryable.
    #[error("cannot score the pairs")]
    Lake(#[from] guru_lake::Error),
}

/// The score of one row of the file.
#[derive(Serialize)]
pub struct ScoredPair<'a> {
    item_id: InputId<'a>,
    key: Cow<'a, str>,
    other_id: InputId<'a>,
    other_key: Cow<'a, str>,
    score: f32,
    /// The contribution of each signal, if they were requested.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    signals: BTreeMap<String, f32>,
}

/// An item as the user's files have it: its text key if it has one, and otherwise its id.
#[derive(Serialize)]
#[serde(untagged)]
enum InputId<'a> {
    Id(ItemId),
    Key(&'a str),
}

impl<'a> InputId<'a> {
    fn new(item_id: ItemId, keys: &'a ItemKeys) -> Self {
        keys.get_text_key(item_id).map_or(Self::Id(item_id), Self::Key)
    }
}

/// Scores the pairs in the file at `path`, in its order.
pub fn score_file<'a>(
    recommender: &'a Recommender,
    path: &Path,
    method: Method,
    with_signals: bool,
) -> Result<Vec<ScoredPair<'a>>, Error> {
    let keys = &recommender.keys;
    let rows = pairs::read_pairs(&path.into(), keys.load_all()?)?;
    let items: ItemIndex = rows.iter().flat_map(|row| [row.item_id, row.other_id]).collect();
    let scorer = recommender.load_item_scorer(method, items.ids())?;
    for row in &rows {
        if let Some(item) =
            [row.item_id, row.other_id].into_iter().find(|&item| !scorer.contains(item))
        {
            let key = keys.get_key(item).into();
            return Err(Error::UnknownItem { path: path.into(), line: row.line, key });
        }
    }

    let id_pairs: Vec<_> = rows.iter().map(|row| (row.item_id, row.other_id)).collect();
    let scored_pairs =
        rows.iter().zip(scorer.explain_pairs(&id_pairs)).map(|(row, contributions)| ScoredPair {
            item_id: InputId::new(row.item_id, keys),
            key: keys.get_key(row.item_id),
            other_id: InputId::new(row.other_id, keys),
            other_key: keys.get_key(row.other_id),
            score: scorer.sum_contributions(&contributions),
            signals: if with_signals {
                contributions.into_iter().map(|(name, value)| (name.into(), value)).collect()
            } else {
                BTreeMap::new()
            },
        });
    Ok(scored_pairs.collect())
}

/// Writes `scored_pairs` as CSV, with the keys under `item_id` and `other_id`.
pub fn write_csv(scored_pairs: &[ScoredPair], writer: impl Write) -> io::Result<()> {
    let mut header = vec!["item_id", "other_id", "score"];
    if let Some(first_pair) = scored_pairs.first() {
        header.extend(first_pair.signals.keys().map(String::as_str));
    }

    let mut csv_writer = csv::WriterBuilder::new().has_headers(false).from_writer(writer);
    csv_writer.write_record(header)?;
    for ScoredPair { key, other_key, score, signals, .. } in scored_pairs {
        let [key, other_key] = [key, other_key].map(|key| escape_formula(strip_controls(key)));
        csv_writer.serialize((key, other_key, score, Vec::from_iter(signals.values())))?;
    }
    csv_writer.flush()
}
