//! The aggregates that the lake page displays.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use guru_lake::Lake;
use guru_pipeline::operations::{
    health::Health,
    trends::{Trends, compute_trends},
};
use guru_recommend::Recommender;
use guru_schema::{
    Coverage, Rationale, TimestampMicros,
    tables::{FAMILIES, FETCHES, Outcome, RECORDS, RUNS, edges_table},
};

use crate::{
    charts::Histogram,
    http_error::{HttpError, Result},
};

const MIN_WEIGHT_BIN_WIDTH: f32 = 0.001;
const MIN_SIZE_BIN_WIDTH: f32 = 1.0;

/// Aggregates that need full table scans, and are therefore cached with their snapshot.
pub struct SnapshotStatistics {
    pub coverage: Vec<Coverage>,
    pub graphs: Vec<GraphStatistics>,
    pub trends: Trends,
    activity: Mutex<Option<(ActivityVersion, Arc<LakeActivity>)>>,
}

pub struct GraphStatistics {
    pub rationale: Rationale,
    pub edge_weights: Histogram,
    pub family_sizes: Histogram,
}

impl SnapshotStatistics {
    pub fn compute(lake: &Lake, recommender: &Recommender) -> guru_lake::Result<Self> {
        let snapshot = &recommender.snapshot;
        let families = snapshot.read(FAMILIES)?;
        let mut graphs = Vec::new();
        for &rationale in &recommender.rationales {
            let edges = snapshot.read(edges_table(rationale))?;
            let weights = edges.iter().map(|edge| edge.weight);
            let sizes = families
                .iter()
                .filter(|family| family.rationale == rationale)
                .map(|family| family.size as f32);
            graphs.push(GraphStatistics {
                rationale,
                edge_weights: Histogram::new(weights, MIN_WEIGHT_BIN_WIDTH),
                family_sizes: Histogram::new(sizes, MIN_SIZE_BIN_WIDTH),
            });
        }

        let records = snapshot.read(RECORDS)?;
        let mut coverage = Coverage::count_by_source(&records);
        if coverage.len() > 1 {
            coverage.push(Coverage::from_records("any", &records));
        }

        let item_ids: Vec<_> =
            recommender.titles.as_slice().iter().map(|row| row.item_id).collect();
        let trends = compute_trends(lake, &snapshot.manifest, &item_ids)?;
        Ok(Self { coverage, graphs, trends, activity: Mutex::new(None) })
    }

    /// Returns the current activity of `lake`, whose latest snapshot is `latest_number`. The logs are
    /// read only if they have grown.
    pub fn load_activity(
        &self,
        lake: &Lake,
        latest_number: Option<u64>,
    ) -> Result<Arc<LakeActivity>> {
        let version = ActivityVersion {
            latest_number,
            run_count: lake.list_log_files(&RUNS.schema)?.row_count,
            fetch_count: lake.list_log_files(&FETCHES.schema)?.row_count,
        };
        let mut cached = self.activity.lock().expect("the lock is not poisoned");
        if let Some((cached_version, activity)) = &*cached
            && *cached_version == version
        {
            return Ok(activity.clone());
        }
        let activity = Arc::new(LakeActivity {
            health: Health::read(lake).map_err(|error| HttpError::internal(&*error))?,
            fetch_summaries: summarize_fetches(lake)?,
        });
        *cached = Some((version, activity.clone()));
        Ok(activity)
    }
}

/// The runs and fetches of a lake, including those since the snapshot being served.
pub struct LakeActivity {
    pub health: Health,
    /// Keyed by source name.
    pub fetch_summaries: BTreeMap<String, FetchSummary>,
}

/// Identifies a [`LakeActivity`]. A log is append-only, so its row count identifies its content.
#[derive(PartialEq)]
struct ActivityVersion {
    latest_number: Option<u64>,
    run_count: u64,
    fetch_count: u64,
}

/// A summary of one source's rows in the fetch log.
#[derive(Default)]
pub struct FetchSummary {
    pub outcome_counts: BTreeMap<Outcome, usize>,
    pub last_fetched_at: TimestampMicros,
    /// When a response was last archived or confirmed as current.
    pub last_succeeded_at: Option<TimestampMicros>,
}

fn summarize_fetches(lake: &Lake) -> guru_lake::Result<BTreeMap<String, FetchSummary>> {
    let mut summaries = BTreeMap::<String, FetchSummary>::new();
    for fetch in lake.read_log(FETCHES)? {
        let summary = summaries.entry(fetch.source).or_default();
        *summary.outcome_counts.entry(fetch.outcome).or_default() += 1;
        summary.last_fetched_at = fetch.fetched_at;
        if matches!(fetch.outcome, Outcome::Fetched | Outcome::Unchanged | Outcome::Imported) {
            summary.last_succeeded_at = Some(fetch.fetched_at);
        }
    }
    Ok(summaries)
}
