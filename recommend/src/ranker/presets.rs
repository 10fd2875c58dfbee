//! The ranker's presets for films.
//!
//! Other modules find a field through the item schema, and never by its name.

use guru_schema::{
    item_schema::{Field, ItemSchema, QuestionType, Term, TermKind},
    text::fold_text,
};

use super::{
    Comparator,
    feature_store::extract_words,
    signals::{SERIES_SIGNAL, SignalContext, SignalSpec},
};

/// The default model as JSON. `guru fit` generates it, as `docs/methods.md` describes.
pub(super) const DEFAULT_MODEL_JSON: &str = include_str!("weights.json");

/// An L2 penalty under which a weight stays at its prior.
pub(super) const FIXED_WEIGHT_PENALTY: f64 = 100.0;

/// What a fit against sampled negatives assumes about a signal.
pub(super) struct SignalPrior {
    pub weight: f32,
    /// The multiple of the usual L2 penalty, or `None` if the weight is fixed.
    pub penalty_factor: Option<f64>,
}

/// Positive labels such as ReDial's are suggestions. Compared with judgements of similarity, they
/// follow the story less, and seldom name a sequel. The priors correct for that.
pub(super) fn get_signal_prior(signal_name: &str) -> SignalPrior {
    let (weight, penalty_factor) = match signal_name {
        SERIES_SIGNAL => (2.0, None),
        // These mostly repeat other signals or measure popularity, and cost time.
        "awards" | "fans" | "audience" => (0.0, None),
        "themes" | "keywords" => (0.0, Some(0.4)),
        "random_walk" => (0.0, Some(0.3)),
        _ => (0.0, Some(1.0)),
    };
    SignalPrior { weight, penalty_factor }
}

/// The credit fields of the paper's `cb-metadata` baseline, each with its fixed weight.
pub(super) const METADATA_BASELINE_CREDITS: [(&str, f32); 3] =
    [("stars", 0.2), ("writers", 0.15), ("directors", 0.1)];

/// Compares the words of two items' award descriptions.
pub(super) const AWARDS_SIGNAL: SignalSpec = SignalSpec::new("awards", None, compare_awards);

fn compare_awards(context: &SignalContext) -> Comparator {
    let words = context.features.awards.iter().flat_map(|row| {
        extract_words(row.item_id, &fold_text(row.awards.as_deref().unwrap_or_default()))
    });
    context.compare_term_counts(context.features.count_terms(words))
}

/// Returns the signal whose default weight `field` takes if the default model has none for it.
pub(super) fn select_fallback_signal(
    item_schema: &ItemSchema,
    term: &Term,
    field: &Field,
) -> &'static str {
    match term.kind {
        TermKind::Number { .. } => "year",
        TermKind::Ordered { .. } => "mpaa",
        TermKind::Set if field.question_type == QuestionType::YesNo => "directors",
        TermKind::Set if field.name == item_schema.category => "genres",
        TermKind::Set => "writers",
    }
}
