//! Item similarity graphs. Each rationale implements [`Similarity`], which finds the pairs that may be
//! edges; the driver, which prunes them, is shared.

mod driver;
mod edges;
mod merge;
mod neighbours;
mod plan;
mod provenance;
mod pruning;
mod ratings;
mod settings;
mod similarity;
#[cfg(test)]
mod tests;
mod threshold;
mod top_k;
mod top_k_scan;
mod vector;

pub use driver::{Candidates, GraphOutput, search_graph, update_graph};
pub use merge::ShardMerger;
pub use plan::SearchPlan;
pub use provenance::ProvenanceSimilarity;
pub use pruning::PruningConfig;
pub use ratings::RatingsSimilarity;
pub use settings::{Norms, ProvenanceSettings, RatingsSettings, Settings, TextSettings};
pub use similarity::{BlockScorer, Scope, Similarity};
pub use top_k::TopKCollector;
pub use vector::VectorSimilarity;
