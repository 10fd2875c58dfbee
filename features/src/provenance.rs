//! Provenance features: facts, grouped by the terms of the item schema.

use guru_schema::{
    Row,
    item_schema::{ItemSchema, TermKind},
    tables::{FactValue, ProvenanceFeature},
};

/// Returns each item's distinct values of each term. A value that occurs in several fields of one
/// term yields one feature. `facts` must be grouped by item.
pub fn compute_provenance_features(
    facts: &[FactValue],
    item_schema: &ItemSchema,
) -> impl Iterator<Item = ProvenanceFeature> {
    facts.chunk_by(|a, b| a.item_id == b.item_id).flat_map(|facts| {
        let mut features = Vec::with_capacity(facts.len());
        features.extend(facts.iter().filter_map(|fact| convert_fact(fact, item_schema)));
        features.sort_by(Row::compare);
        features.dedup();
        features
    })
}

/// Returns `None` if the field of `fact` belongs to no term. For a term with a scale, only the
/// field's first value is used, and only if it lies on that scale.
fn convert_fact(fact: &FactValue, item_schema: &ItemSchema) -> Option<ProvenanceFeature> {
    let (term, _) = item_schema.fields().find(|(_, field)| field.name == fact.field)?;
    let position = match term.kind {
        TermKind::Set => None,
        _ if fact.position != 0 => return None,
        _ => Some(term.kind.position(&fact.value)?),
    };
    Some(ProvenanceFeature {
        item_id: fact.item_id,
        term: term.name.as_str().into(),
        value: fact.value.clone(),
        position,
    })
}

#[cfg(test)]
mod tests {
    use guru_schema::ItemId;

    use super::*;

    #[test]
    fn merges_fields_of_one_term_and_maps_values_to_scale_positions() {
        let facts = [
            ("countries", "Peru"),
            ("directors", "Ann Lee"),
            ("mpaa", "PG-13"),
            ("writers", "Ann Lee"),
            ("year", "1990"),
        ]
        .map(|(field, value)| FactValue {
            item_id: ItemId(1),
            field: field.into(),
            position: 0,
            value: value.into(),
        });

        let features = Vec::from_iter(compute_provenance_features(&facts, &ItemSchema::films()));

        let actual: Vec<_> = features
            .iter()
            .map(|row| (row.term.as_str(), row.value.as_str(), row.position))
            .collect();
        let expected = [
            ("mpaa", "PG-13", Some(2.0)),
            ("people", "Ann Lee", None),
            ("year", "1990", Some(1990.0)),
        ];
        assert_eq!(actual, expected);
    }
}
