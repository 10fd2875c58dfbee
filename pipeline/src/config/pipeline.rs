//! The settings of one pipeline.

use std::{collections::BTreeMap, path::PathBuf};

use guru_ingest::settings::{IngestSettings, InputFile};
use guru_schema::{Rationale, item_schema::ItemSchema, item_schema_config::ItemSchemaConfig};
use guru_vectors::search::NeighbourSearch;
use serde::{Deserialize, Serialize};

use super::{CronSchedule, GcConfig, Preset, RationaleConfig};
use crate::audit::AuditConfig;

/// One `[pipelines.NAME]` table.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PipelineConfig {
    /// The lake: a directory, or an `s3://`, `gs://` or `az://` URL.
    pub lake: String,
    /// A MovieLens directory or zip, or the name of a dataset to download.
    pub movielens: Option<String>,
    /// The catalogue file, as an alternative to `movielens`.
    pub items: Option<InputFile>,
    /// The ratings or unrated events for `items`.
    pub interactions: Option<InputFile>,
    /// The Wikipedia categories and articles whose films are added to the catalogue.
    pub discover: guru_crawler::DiscoverSettings,
    /// Local files of item records.
    pub records: Vec<InputFile>,
    /// A file of the ids of the items that may be recommended. By default, all may.
    pub available: Option<InputFile>,
    /// How input files are parsed.
    pub ingest: IngestSettings,
    /// Overrides of the item schema.
    pub declaration: ItemSchemaConfig,

    /// The names of the sources to crawl.
    pub sources: Vec<String>,

    /// A file of the ids of the items to build graphs on.
    pub subset: Option<InputFile>,
    /// Whether builds are incremental.
    pub incremental: IncrementalConfig,
    /// A graph that would need more memory than this is rejected before it is built.
    pub max_memory_gb: f64,
    /// The defaults of the settings that the file omits.
    pub preset: Preset,
    /// How features are computed.
    pub features: guru_features::Settings,
    /// Whether the graphs and `similar` find neighbours exactly or approximately.
    pub neighbour_search: NeighbourSearch,
    /// How the similarity graphs are built.
    pub graphs: guru_graphs::Settings,
    /// The custom rationales, each of which is defined by a file of embeddings.
    pub rationales: BTreeMap<Rationale, RationaleConfig>,
    /// How families are found.
    pub families: guru_families::Settings,
    /// How starter items are selected.
    pub starters: guru_features::StarterSettings,
    /// How the dialogue asks questions.
    pub dialogue: guru_recommend::dialogue::Settings,
    /// Files of labelled pairs, on which the ranker is retrained.
    pub labels: Vec<InputFile>,
    /// How the ranker is trained and applied.
    pub similar: guru_recommend::ranker::Settings,

    /// The thresholds of the audits.
    pub audits: AuditConfig,
    /// When `guru schedule` runs the pipeline.
    pub schedule: Option<CronSchedule>,
    /// What garbage collection retains.
    pub gc: GcConfig,
    /// The file to which Prometheus metrics are written after every run.
    pub metrics_file: Option<PathBuf>,
    /// The file to which every run appends its OpenLineage events.
    pub lineage_file: Option<PathBuf>,
    /// How pairs are sampled for labelling.
    pub labelling: guru_recommend::labelling::LabellingSettings,
    /// How the blind study is run.
    pub study: guru_recommend::study::Settings,
}

impl Default for PipelineConfig {
    fn default() -> Self {
        Self {
            lake: "lake".into(),
            movielens: None,
            items: None,
            interactions: None,
            discover: Default::default(),
            records: Vec::new(),
            available: None,
            ingest: IngestSettings::default(),
            declaration: ItemSchemaConfig::default(),

            sources: vec!["wikidata".into(), "wikipedia".into()],

            subset: None,
            incremental: IncrementalConfig::default(),
            max_memory_gb: 16.0,
            preset: Preset::default(),
            features: Default::default(),
            neighbour_search: NeighbourSearch::default(),
            graphs: Default::default(),
            rationales: BTreeMap::new(),
            families: Default::default(),
            starters: Default::default(),
            dialogue: Default::default(),
            labels: Vec::new(),
            similar: Default::default(),

            audits: Default::default(),
            schedule: None,
            gc: Default::default(),
            metrics_file: None,
            lineage_file: None,
            labelling: Default::default(),
            study: Default::default(),
        }
    }
}

impl PipelineConfig {
    /// Iterates over the built-in rationales, then the custom ones.
    pub fn list_rationales(&self) -> impl Iterator<Item = Rationale> {
        Rationale::ALL.into_iter().chain(self.rationales.keys().copied())
    }

    /// Returns an error that starts with the key of the first invalid setting.
    pub(super) fn validate(&self, item_schema: &ItemSchema) -> Result<(), String> {
        self.discover.validate().map_err(|error| format!("discover.{error}"))?;
        self.features.validate().map_err(|error| format!("features.{error}"))?;
        self.graphs.validate(item_schema).map_err(|error| format!("graphs.{error}"))?;
        for (&rationale, rationale_config) in &self.rationales {
            rationale_config.validate(rationale)?;
        }
        self.audits.validate().map_err(|error| format!("audits.{error}"))?;
        self.families.validate().map_err(|error| format!("families.{error}"))?;
        self.incremental.validate().map_err(|error| format!("incremental.{error}"))?;
        self.labelling.validate().map_err(|error| format!("labelling.{error}"))?;
        let rationales: Vec<_> = self.list_rationales().collect();
        self.study.validate(&rationales).map_err(|error| format!("study.{error}"))?;
        self.dialogue.validate().map_err(|error| format!("dialogue.{error}"))
    }
}

/// The `[pipelines.NAME.incremental]` table.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct IncrementalConfig {
    /// Whether a run may recompute only the items that changed.
    pub enabled: bool,
    /// The fraction of the last full build's items, ratings or records that may change before the
    /// next full build.
    pub max_drift: f64,
}

impl Default for IncrementalConfig {
    fn default() -> Self {
        Self { enabled: false, max_drift: 0.1 }
    }
}

impl IncrementalConfig {
    fn validate(&self) -> Result<(), String> {
        if !(0.0..=1.0).contains(&self.max_drift) {
            return Err(format!("max_drift must be from 0 to 1, got {}", self.max_drift));
        }
        Ok(())
    }
}
