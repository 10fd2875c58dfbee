//! The ranker's weights: the defaults, or a fit to the lake's labels.

use std::collections::BTreeMap;

use guru_schema::{item_schema::ItemSchema, tables::Weight};
use serde::{Deserialize, Serialize};

use super::{
    FeatureStore, LinearScorer, Measure, Signal,
    custom::{Calibration, Imputation, format_imputation_name},
    evidence::{Evidence, MixedWeight},
    legacy, presets,
    signals::{build_from_specs, declare_signals},
};

/// The `signal` value of the `model` row that holds the intercept.
const INTERCEPT_SIGNAL: &str = "intercept";

/// The parameters of the ranker. A pair's coefficients lie between `sparse` and `dense`, according
/// to how many ratings its items have.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Model {
    /// The number of labels that the model was fitted to.
    #[serde(rename = "labels")]
    pub label_count: usize,
    /// The coefficients of a pair in which an item has no rating.
    #[serde(flatten)]
    pub sparse: Coefficients,
    /// The coefficients of a pair whose items both have very many ratings. `None` in lake format 1.
    pub dense: Option<Coefficients>,
}

/// The coefficients of one linear model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Coefficients {
    /// The constant term of every score.
    pub intercept: f32,
    /// The weights, keyed by signal name.
    pub weights: BTreeMap<String, f32>,
}

impl Model {
    /// Returns the default model. A field of `item_schema` that it has no weight for takes the
    /// weight of a built-in field of the same kind.
    pub fn with_default_weights(item_schema: &ItemSchema) -> Self {
        let defaults: Self = serde_json::from_str(presets::DEFAULT_MODEL_JSON)
            .expect("weights.json is a valid model");
        let mut model = Self { label_count: 0, ..defaults.clone() };
        for (term, field) in item_schema.fields() {
            if !defaults.sparse.weights.contains_key(&field.name) {
                let fallback_signal = presets::select_fallback_signal(item_schema, term, field);
                model.set_weight(&field.name, defaults.get_weight(fallback_signal));
            }
        }
        model
    }

    /// Gives each custom rationale of `features` a weight, by its agreement with the other signals.
    /// `train` then receives the model, and returns the final one.
    pub fn calibrate_and_train(
        mut self,
        mut features: FeatureStore,
        measure: Measure,
        train: impl FnOnce(Self, &FeatureStore) -> Self,
    ) -> Self {
        let calibrations = Calibration::measure_all(&self, &mut features, measure);
        for calibration in &calibrations {
            calibration.set_default_weight(&mut self);
        }
        let mut model = train(self, &features);
        for calibration in &calibrations {
            calibration.set_imputation_weight(&mut model);
        }
        model
    }

    pub(super) fn get_intercept(&self) -> MixedWeight {
        let dense = self.dense.as_ref().unwrap_or(&self.sparse);
        MixedWeight { sparse: self.sparse.intercept, dense: dense.intercept }
    }

    pub(super) fn set_intercept(&mut self, intercept: MixedWeight) {
        self.sparse.intercept = intercept.sparse;
        self.dense.get_or_insert_default().intercept = intercept.dense;
    }

    /// Returns the weight of `signal_name`, or 0 if the model has none.
    pub(super) fn get_weight(&self, signal_name: &str) -> MixedWeight {
        let [sparse, dense] = [&self.sparse, self.dense.as_ref().unwrap_or(&self.sparse)]
            .map(|coefficients| coefficients.weights.get(signal_name).copied().unwrap_or_default());
        MixedWeight { sparse, dense }
    }

    pub(super) fn set_weight(&mut self, signal_name: &str, weight: MixedWeight) {
        self.sparse.weights.insert(signal_name.into(), weight.sparse);
        self.dense.get_or_insert_default().weights.insert(signal_name.into(), weight.dense);
    }

    fn has_weight(&self, signal_name: &str) -> bool {
        self.get_weight(signal_name) != MixedWeight::default()
    }

    /// Builds a scorer from the signals that have a weight.
    pub fn build_scorer(&self, features: &FeatureStore, measure: Measure) -> LinearScorer {
        let mut specs = declare_signals(features);
        specs.retain(|spec| self.has_weight(spec.name));
        if self.dense.is_none() {
            let to_format_1 = |spec| legacy::to_format_1(spec, &features.item_schema);
            specs = specs.into_iter().map(to_format_1).collect();
        }
        self.weight_signals(features, &build_from_specs(features, measure, specs))
    }

    /// Like [`Self::build_scorer`], with `signals` that are already built from `features`.
    pub(crate) fn weight_signals(
        &self,
        features: &FeatureStore,
        signals: &[Signal],
    ) -> LinearScorer {
        let mut scorer = LinearScorer::new(features, Vec::new());
        scorer.intercept = self.get_intercept();
        scorer.weighted_signals = signals
            .iter()
            .filter(|signal| self.has_weight(&signal.name))
            .map(|signal| (self.get_weight(&signal.name), signal.clone()))
            .collect();
        if self.dense.is_some() {
            scorer.evidence = Some(Evidence::new(&scorer.rating_counts, &features.statistics));
        }
        for vectors in &features.custom_vectors {
            let has_vector = vectors.compute_coverage(&features.items);
            if has_vector.contains(&false) {
                let signal_name = vectors.signal_name.clone();
                let weight = self.get_weight(&format_imputation_name(&signal_name));
                scorer.imputations.push(Imputation { signal_name, has_vector, weight });
            }
        }
        scorer
    }

    /// Converts the model to rows of the `model` table.
    pub fn to_rows(&self) -> Vec<Weight> {
        self.sparse
            .weights
            .keys()
            .map(|signal| (signal.as_str(), self.get_weight(signal)))
            .chain([(INTERCEPT_SIGNAL, self.get_intercept())])
            .map(|(signal, weight)| Weight {
                signal: signal.into(),
                weight: weight.sparse,
                labels: self.label_count as i32,
                dense_weight: self.dense.is_some().then_some(weight.dense),
            })
            .collect()
    }

    /// Builds a model from the rows of the `model` table.
    pub fn from_rows(rows: Vec<Weight>) -> Self {
        let collect_coefficients = |get_weight: fn(&Weight) -> Option<f32>| {
            let mut weights: BTreeMap<String, f32> = rows
                .iter()
                .map(|row| Some((row.signal.clone(), get_weight(row)?)))
                .collect::<Option<_>>()?;
            let intercept = weights.remove(INTERCEPT_SIGNAL).unwrap_or_default();
            Some(Coefficients { intercept, weights })
        };
        Self {
            label_count: rows.first().map_or(0, |row| row.labels as usize),
            sparse: collect_coefficients(|row| Some(row.weight)).unwrap_or_default(),
            dense: collect_coefficients(|row| row.dense_weight),
        }
    }
}
