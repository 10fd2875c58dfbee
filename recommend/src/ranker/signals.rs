//! The signals of the learned ranker.
//!
//! To add one, write a function from [`SignalContext`] to [`Comparator`], and declare it in
//! [`declare_signals`]. It has weight 0 until a fit gives it another.

use std::{collections::BTreeSet, sync::Arc};

use guru_schema::{
    Rationale::{self, Provenance, Text},
    item_schema::{ItemSchema, QuestionType, TermKind},
    tables::Factors,
};
use guru_vectors::build_factor_matrix;
use rayon::prelude::*;

use super::{
    Comparator, FeatureStore, ItemVectors, Measure, Signal, co_ratings::index_co_ratings, custom,
    item_vectors::is_index_worthwhile, presets, rating_signals, series::SeriesIndex,
    signal::RaterShrinkage, statistics::StatisticScope, weighting::TermMatrix,
};

/// The signal that compares the proper names in two items' synopses.
pub(super) const NAMES_SIGNAL: &str = "names";
/// The signal that two items' titles name the same series.
pub(super) const SERIES_SIGNAL: &str = "title_series";
/// The [`Signal::half_saturation`] of signals in which few pairs share any term.
const SPARSE_HALF_SATURATION: f32 = 0.1;

/// Lists every signal. Scores are summed in this order, so reordering changes their rounding.
pub(super) fn declare_signals(features: &FeatureStore) -> Vec<SignalSpec<'_>> {
    let mut specs = vec![
        SignalSpec::new("title", Some(Text), compare_titles),
        SignalSpec::new("plot", Some(Text), compare_tokens).with_saturation(SPARSE_HALF_SATURATION),
        SignalSpec::new("topics", Some(Text), compare_topics)
            .with_saturation(SPARSE_HALF_SATURATION),
        SignalSpec::new(NAMES_SIGNAL, Some(Text), compare_names)
            .with_saturation(SPARSE_HALF_SATURATION),
        SignalSpec::new("themes", Some(Text), compare_text_factors),
        SignalSpec::new(ItemSchema::KEYWORD_FIELD, Some(Text), compare_keywords)
            .with_saturation(SPARSE_HALF_SATURATION),
    ];
    specs.extend(declare_field_signals(features));
    specs.extend([
        SignalSpec::new("credits", Some(Provenance), compare_credits).with_saturation(0.01),
        presets::AWARDS_SIGNAL,
        SignalSpec::new(SERIES_SIGNAL, Some(Text), compare_series),
    ]);
    specs.extend(rating_signals::declare_rating_signals());
    specs.extend(features.custom_vectors.iter().map(|vectors| {
        SignalSpec::new(
            &vectors.signal_name,
            Some(vectors.rationale),
            custom::compare_custom_vectors,
        )
    }));
    specs
}

/// Declares one signal per field that is in the item schema or in `facts`, in order of name.
fn declare_field_signals(features: &FeatureStore) -> Vec<SignalSpec<'_>> {
    let item_schema = &features.item_schema;
    let mut field_names: BTreeSet<&str> = features.facts.keys().map(String::as_str).collect();
    field_names.extend(item_schema.fields().map(|(_, field)| field.name.as_str()));
    field_names.remove(ItemSchema::KEYWORD_FIELD);
    field_names.into_iter().map(|name| declare_field_signal(item_schema, name)).collect()
}

fn declare_field_signal<'a>(item_schema: &ItemSchema, name: &'a str) -> SignalSpec<'a> {
    let Some((term, field)) = item_schema.fields().find(|(_, field)| field.name == name) else {
        return SignalSpec::new(name, None, compare_set_field);
    };
    match term.kind {
        TermKind::Number { .. } => SignalSpec::new(name, None, compare_by_window),
        TermKind::Ordered { .. } => SignalSpec::new(name, None, compare_by_range),
        TermKind::Set if field.question_type == QuestionType::YesNo => {
            declare_set_field_signal(name, true)
        }
        TermKind::Set if name == item_schema.category => {
            SignalSpec::new(name, Some(Provenance), compare_categories)
        }
        TermKind::Set => declare_set_field_signal(name, false),
    }
}

pub(super) fn declare_set_field_signal(name: &str, is_credit: bool) -> SignalSpec<'_> {
    let spec = SignalSpec::new(name, Some(Provenance), compare_set_field);
    if is_credit { spec.with_saturation(SPARSE_HALF_SATURATION) } else { spec }
}

/// Builds, in parallel, the signals whose name satisfies `is_selected`, in declaration order.
pub(crate) fn build_signals(
    features: &FeatureStore,
    measure: Measure,
    is_selected: impl Fn(&str) -> bool,
) -> Vec<Signal> {
    let mut specs = declare_signals(features);
    specs.retain(|spec| is_selected(spec.name));
    build_from_specs(features, measure, specs)
}

pub(super) fn build_from_specs(
    features: &FeatureStore,
    measure: Measure,
    specs: Vec<SignalSpec>,
) -> Vec<Signal> {
    let build_comparator = |spec: &SignalSpec| {
        let statistics = features.statistics.select_scope(spec.name);
        (spec.build_comparator)(&SignalContext {
            features,
            measure,
            signal_name: spec.name,
            statistics,
        })
    };
    let has_shrinkage = specs.iter().any(|spec| spec.shrinkage_scale.is_some());
    let (shared_raters, comparators): (_, Vec<Comparator>) = rayon::join(
        || has_shrinkage.then(|| Arc::new(rating_signals::index_shared_raters(features))),
        || specs.par_iter().with_max_len(1).map(build_comparator).collect(),
    );
    let mut signals: Vec<Signal> = specs
        .into_iter()
        .zip(comparators)
        .map(|(spec, comparator)| Signal {
            half_saturation: spec.half_saturation,
            shrinkage: spec
                .shrinkage_scale
                .zip(shared_raters.clone())
                .map(|(scale, shared_raters)| RaterShrinkage { shared_raters, scale, index: None }),
            ..Signal::new(spec.name, spec.rationale, comparator)
        })
        .collect();
    if is_index_worthwhile(features.ranked_item_count, features.items.len()) {
        index_co_ratings(signals.iter_mut());
    }
    signals
}

/// A [`Signal`] whose comparator has not been built yet.
pub(super) struct SignalSpec<'a> {
    pub name: &'a str,
    pub rationale: Option<Rationale>,
    half_saturation: Option<f32>,
    /// The scale of the signal's [`RaterShrinkage`], if it has one.
    shrinkage_scale: Option<f32>,
    build_comparator: fn(&SignalContext) -> Comparator,
}

impl<'a> SignalSpec<'a> {
    pub const fn new(
        name: &'a str,
        rationale: Option<Rationale>,
        build_comparator: fn(&SignalContext) -> Comparator,
    ) -> Self {
        Self { name, rationale, half_saturation: None, shrinkage_scale: None, build_comparator }
    }

    pub fn with_saturation(self, half_saturation: f32) -> Self {
        Self { half_saturation: Some(half_saturation), ..self }
    }

    pub fn with_shrinkage(self, scale: f32) -> Self {
        Self { shrinkage_scale: Some(scale), ..self }
    }
}

/// The inputs from which a signal's comparator is built.
pub(super) struct SignalContext<'a> {
    pub features: &'a FeatureStore,
    measure: Measure,
    /// For a per-field signal, this is also the field's name.
    pub signal_name: &'a str,
    /// Anything that is computed from more than the two compared items must go through this.
    pub statistics: StatisticScope<'a>,
}

impl SignalContext<'_> {
    pub fn compare_term_counts(&self, counts: TermMatrix) -> Comparator {
        Comparator::from_term_counts(
            counts,
            self.measure,
            self.statistics,
            self.features.ranked_item_count,
        )
    }

    pub fn compare_factors(&self, factors: &[Factors]) -> Comparator {
        let matrix = build_factor_matrix(&self.features.items, factors, 1.0);
        Comparator::Dot(ItemVectors::Dense(matrix))
    }
}

fn compare_titles(context: &SignalContext) -> Comparator {
    context.compare_term_counts(context.features.count_title_words())
}

fn compare_series(context: &SignalContext) -> Comparator {
    Comparator::Series(SeriesIndex::new(context.features))
}

fn compare_tokens(context: &SignalContext) -> Comparator {
    context.compare_term_counts(context.features.count_tokens())
}

fn compare_topics(context: &SignalContext) -> Comparator {
    context.compare_term_counts(context.features.count_topics())
}

fn compare_names(context: &SignalContext) -> Comparator {
    context.compare_term_counts(context.features.count_names())
}

fn compare_text_factors(context: &SignalContext) -> Comparator {
    context.compare_factors(&context.features.text_factors)
}

fn compare_keywords(context: &SignalContext) -> Comparator {
    context.compare_term_counts(context.features.count_keywords(&[ItemSchema::KEYWORD_FIELD]))
}

fn compare_set_field(context: &SignalContext) -> Comparator {
    context.compare_term_counts(context.features.count_field_values(&[context.signal_name]))
}

/// Categories are few and each is common, so a shared rare one counts for more through centring
/// rather than through idf, and disjoint sets score below 0.
fn compare_categories(context: &SignalContext) -> Comparator {
    let features = context.features;
    Comparator::from_centred_rows(
        features.build_category_matrix(),
        context.statistics,
        features.ranked_item_count,
    )
}

/// The paper's eq. 3: distance relative to the field's range.
pub(super) fn compare_by_range(context: &SignalContext) -> Comparator {
    let coordinates = read_coordinates(context);
    let range = context.statistics.resolve_value("range", || {
        let max = coordinates.iter().copied().fold(f32::NAN, f32::max);
        let min = coordinates.iter().copied().fold(f32::NAN, f32::min);
        (max - min).max(1.0)
    });
    Comparator::Proximity { coordinates, range }
}

/// Distance relative to the field's declared window, which no outlier can stretch.
fn compare_by_window(context: &SignalContext) -> Comparator {
    let kind = context.features.item_schema.get_field_kind(context.signal_name);
    let half_distance = kind.and_then(TermKind::window).expect("a numeric field has a window");
    Comparator::Decay { coordinates: read_coordinates(context), half_distance }
}

/// Returns each item's position on a numeric or ordered field, or NaN if it has none.
fn read_coordinates(context: &SignalContext) -> Vec<f32> {
    let features = context.features;
    let field_name = context.signal_name;
    let kind = features.item_schema.get_field_kind(field_name).expect("a scalar field is declared");

    let mut coordinates = vec![f32::NAN; features.items.len()];
    for fact in features.iter_facts(&[field_name]) {
        if fact.position == 0
            && let Some(item_index) = features.items.position(fact.item_id)
            && let Some(coordinate) = kind.position(&fact.value)
        {
            coordinates[item_index] = coordinate;
        }
    }
    coordinates
}

/// Pools the credit fields (those asked as yes/no questions), so a shared person counts in any
/// role.
fn compare_credits(context: &SignalContext) -> Comparator {
    let field_names: Vec<&str> = context
        .features
        .item_schema
        .fields()
        .filter(|(_, field)| field.question_type == QuestionType::YesNo)
        .map(|(_, field)| field.name.as_str())
        .collect();
    context.compare_term_counts(context.features.count_field_values(&field_names))
}
