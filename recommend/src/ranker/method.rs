//! The ranking methods that can be selected by name.

use std::{fmt, str::FromStr};

use guru_lake::{Reader, Result};
use guru_schema::{
    Rationale, RationaleName,
    item_schema::ItemSchema,
    tables::{MODEL, edges_table},
};
use guru_vectors::SparseMatrix;

use super::{
    Comparator, FeatureStore, ItemVectors, LinearScorer, Measure, Model, Signal, presets,
    weighting::TermMatrix,
};

/// A ranking method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Method {
    /// The snapshot's model.
    Learned,
    /// The paper's collaborative-filtering baseline: the cosine of raw ratings.
    CfCosine,
    /// The paper's collaborative-filtering baseline: the Pearson correlation of ratings.
    CfPearson,
    /// The paper's content-based baseline: tf-idf of six fields, with fixed weights.
    CbMetadata,
    /// The paper's content-based baseline: tf-idf of categories, keywords and tags.
    CbKeywords,
    /// The edge weights of the text graph.
    Text,
    /// The edge weights of the provenance graph.
    Provenance,
    /// The edge weights of the ratings graph.
    Ratings,
    /// The edge weights of a custom rationale's graph.
    Custom(RationaleName),
}

impl Method {
    /// The built-in methods, in declaration order.
    pub const ALL: [Self; 8] = [
        Self::Learned,
        Self::CfCosine,
        Self::CfPearson,
        Self::CbMetadata,
        Self::CbKeywords,
        Self::Text,
        Self::Provenance,
        Self::Ratings,
    ];

    /// Lists the built-in methods, then one for each custom rationale among `rationales`.
    pub fn list_all(rationales: &[Rationale]) -> Vec<Self> {
        let custom_rationales =
            rationales.iter().copied().filter(|rationale| rationale.is_custom());
        Self::ALL.into_iter().chain(custom_rationales.map(Self::from)).collect()
    }

    /// Returns the element of [`Self::list_all`] that is called `name`, in any case.
    pub fn find_by_name(rationales: &[Rationale], name: &str) -> Result<Self, String> {
        let methods = Self::list_all(rationales);
        methods.iter().copied().find(|method| method.name().eq_ignore_ascii_case(name)).ok_or_else(
            || {
                let names: Vec<&str> = methods.iter().map(|method| method.name()).collect();
                format!("`{name}` is not a method; use one of {}", names.join(", "))
            },
        )
    }

    /// The name used on the command line, in settings and in the API.
    pub fn name(self) -> &'static str {
        match self {
            Self::Learned => "learned",
            Self::CfCosine => "cf-cosine",
            Self::CfPearson => "cf-pearson",
            Self::CbMetadata => "cb-metadata",
            Self::CbKeywords => "cb-keywords",
            Self::Text => "text",
            Self::Provenance => "provenance",
            Self::Ratings => "ratings",
            Self::Custom(name) => Rationale::Custom(name).name(),
        }
    }

    /// The rationale of the graph whose edge weights are this method's scores, if there is one.
    pub fn rationale(self) -> Option<Rationale> {
        match self {
            Self::Text => Some(Rationale::Text),
            Self::Provenance => Some(Rationale::Provenance),
            Self::Ratings => Some(Rationale::Ratings),
            Self::Custom(name) => Some(Rationale::Custom(name)),
            Self::Learned
            | Self::CfCosine
            | Self::CfPearson
            | Self::CbMetadata
            | Self::CbKeywords => None,
        }
    }

    /// Builds this method's scorer. `measure` applies to [`Self::Learned`] only.
    pub(crate) fn build_scorer(
        self,
        tables: &Reader,
        features: &FeatureStore,
        measure: Measure,
    ) -> Result<LinearScorer> {
        let signal = match self {
            Self::Learned => {
                let model = Model::from_rows(tables.read(MODEL)?);
                let mut scorer = model.build_scorer(features, measure);
                scorer.preferences = Some(features.compute_joint_preferences());
                return Ok(scorer);
            }
            Self::CbMetadata => {
                return Ok(LinearScorer::new(features, build_metadata_signals(features)));
            }
            Self::CfCosine => build_cosine_signal(features),
            Self::CfPearson => build_pearson_signal(features),
            Self::CbKeywords => build_keyword_signal(features),
            Self::Text => read_graph_signal(tables, features, Rationale::Text)?,
            Self::Provenance => read_graph_signal(tables, features, Rationale::Provenance)?,
            Self::Ratings => read_graph_signal(tables, features, Rationale::Ratings)?,
            Self::Custom(name) => read_graph_signal(tables, features, Rationale::Custom(name))?,
        };
        Ok(LinearScorer::new(features, vec![(1.0, signal)]))
    }
}

impl From<Rationale> for Method {
    fn from(rationale: Rationale) -> Self {
        match rationale {
            Rationale::Text => Self::Text,
            Rationale::Provenance => Self::Provenance,
            Rationale::Ratings => Self::Ratings,
            Rationale::Custom(name) => Self::Custom(name),
        }
    }
}

/// Parses the name of a built-in method.
impl FromStr for Method {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::find_by_name(&[], name)
    }
}

impl fmt::Display for Method {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

fn build_cosine_signal(features: &FeatureStore) -> Signal {
    let unit_vectors = features.ratings.ratings.clone().normalise_rows();
    let comparator =
        Comparator::Dot(ItemVectors::from_sparse(unit_vectors, features.ranked_item_count));
    Signal::new("cosine", Some(Rationale::Ratings), comparator)
}

fn build_pearson_signal(features: &FeatureStore) -> Signal {
    let ratings = features.ratings.ratings.clone();
    Signal::new("pearson", Some(Rationale::Ratings), Comparator::from_ratings(ratings))
}

fn build_metadata_signals(features: &FeatureStore) -> Vec<(f32, Signal)> {
    let title_signal =
        build_tf_idf_signal(features, "title", Rationale::Text, features.count_title_words());
    let mut weighted_signals = vec![(0.25, title_signal)];

    let category = (features.item_schema.category.as_str(), 0.2);
    for (field_name, weight) in [category].into_iter().chain(presets::METADATA_BASELINE_CREDITS) {
        let counts = features.count_field_values(&[field_name]);
        let signal = build_tf_idf_signal(features, field_name, Rationale::Provenance, counts);
        weighted_signals.push((weight, signal));
    }

    let plot_signal =
        build_tf_idf_signal(features, "plot", Rationale::Text, features.count_tokens());
    weighted_signals.push((0.1, plot_signal));
    weighted_signals
}

fn build_keyword_signal(features: &FeatureStore) -> Signal {
    let counts =
        features.count_keywords(&[&features.item_schema.category, ItemSchema::KEYWORD_FIELD]);
    build_tf_idf_signal(features, ItemSchema::KEYWORD_FIELD, Rationale::Provenance, counts)
}

fn build_tf_idf_signal(
    features: &FeatureStore,
    name: &str,
    rationale: Rationale,
    counts: TermMatrix,
) -> Signal {
    let statistics = features.statistics.select_scope(name);
    let comparator = Comparator::from_term_counts(
        counts,
        Measure::TfIdf,
        statistics,
        features.ranked_item_count,
    );
    Signal::new(name, Some(rationale), comparator)
}

/// Reads the edges of the `rationale` graph into a symmetric matrix.
fn read_graph_signal(
    tables: &Reader,
    features: &FeatureStore,
    rationale: Rationale,
) -> Result<Signal> {
    let edges = tables.read(edges_table(rationale))?;
    let items = &features.items;
    let iter_cells = || {
        edges
            .iter()
            .filter_map(|edge| {
                Some((items.position(edge.src)?, items.position(edge.dst)?, edge.weight))
            })
            .flat_map(|(src, dst, weight)| [(src, dst as u32, weight), (dst, src as u32, weight)])
    };
    let matrix = SparseMatrix::from_cells(items.len(), iter_cells);
    Ok(Signal::new(rationale.name(), Some(rationale), Comparator::Precomputed(matrix)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_parse_case_insensitively_and_errors_list_them() {
        assert_eq!("CF-Cosine".parse(), Ok(Method::CfCosine));
        assert_eq!(format!("{:>8}", Method::Text), "    text");
        assert_eq!(
            "best".parse::<Method>().unwrap_err(),
            "`best` is not a method; use one of learned, cf-cosine, cf-pearson, cb-metadata, \
             cb-keywords, text, provenance, ratings"
        );
    }
}
