//! The signals as they were defined for the models of lake format 1, which have no dense weights.
//! With these, such a snapshot scores pairs as its `similar` table does.

use guru_schema::{
    Rationale::{Provenance, Ratings},
    item_schema::{ItemSchema, QuestionType, TermKind},
};

use super::{
    Comparator,
    rating_signals::{compare_shrunk_vectors, compute_unit_residuals},
    signals::{SignalContext, SignalSpec, compare_by_range, declare_set_field_signal},
};

const RESIDUALS_HALF_SATURATION: f32 = 0.05;

/// Returns the format 1 definition of `spec`.
pub(super) fn to_format_1<'a>(spec: SignalSpec<'a>, item_schema: &ItemSchema) -> SignalSpec<'a> {
    if spec.name == "residuals" && spec.rationale == Some(Ratings) {
        return SignalSpec::new(spec.name, spec.rationale, compare_residuals)
            .with_saturation(RESIDUALS_HALF_SATURATION);
    }
    let Some((term, field)) = item_schema.fields().find(|(_, field)| field.name == spec.name)
    else {
        return spec;
    };
    match (&term.kind, spec.rationale) {
        (TermKind::Number { .. }, None) => SignalSpec::new(spec.name, None, compare_by_range),
        (TermKind::Set, Some(Provenance)) if spec.name == item_schema.category => {
            declare_set_field_signal(spec.name, field.question_type == QuestionType::YesNo)
        }
        _ => spec,
    }
}

fn compare_residuals(context: &SignalContext) -> Comparator {
    compare_shrunk_vectors(context.features, compute_unit_residuals(context.features))
}
