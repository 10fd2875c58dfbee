//! Tests the update of previous families after a graph change.

use super::*;

/// Finds the families of `previous_weights`, and updates them for `weights`.
fn run_incremental_search(
    previous_weights: &EdgeWeights,
    weights: &EdgeWeights,
    settings: &Settings,
) -> OutputRows {
    let (families, members) = run_search(previous_weights, settings, &PreviousFamilies::default());
    let mut changed_weights = previous_weights.clone();
    changed_weights.extend(weights);
    changed_weights.retain(|pair, _| previous_weights.get(pair) != weights.get(pair));

    let changed_edges = convert_to_edges(&changed_weights);
    run_search(weights, settings, &PreviousFamilies::new(families, members, &changed_edges))
}

fn remove_items(weights: &EdgeWeights, item_ids: &[i32]) -> EdgeWeights {
    let mut weights = weights.clone();
    weights.retain(|(src, dst), _| !item_ids.contains(src) && !item_ids.contains(dst));
    weights
}

#[test]
fn unchanged_graph_keeps_its_families() {
    let weights = generate_graph(9, 40, 0.6);
    let settings = Settings::default();
    let expected_rows = run_search(&weights, &settings, &PreviousFamilies::default());

    // Without `Family` rows, the local search is warm-started from the previous members.
    let members_only = PreviousFamilies::new(Vec::new(), expected_rows.1.clone(), &[]);
    assert_eq!(run_search(&weights, &settings, &members_only), expected_rows);

    let actual = group_members(run_incremental_search(&weights, &weights, &settings));
    let expected = group_members(expected_rows);
    assert_eq!(actual.len(), expected.len());
    for (actual, expected) in actual.iter().zip(&expected) {
        assert_eq!(actual.member_ids, expected.member_ids);
    }
    assert_valid_families(&weights, &settings, &actual);
}

#[test]
fn update_drops_removed_items_and_adds_new_items() {
    let removed_id = 3;
    let new_id = 999;
    let previous_weights = generate_graph(9, 40, 0.6);
    let mut weights = previous_weights.clone();
    weights.extend((0..40).map(|node| ((3 * node, new_id), 0.9)));
    let weights = remove_items(&weights, &[removed_id]);

    let (families, members) =
        run_incremental_search(&previous_weights, &weights, &Settings::default());

    assert!(members.iter().all(|member| member.item_id.0 != removed_id));
    assert_eq!(members.iter().filter(|member| member.item_id.0 == new_id).count(), families.len());
}

#[test]
fn updated_families_are_valid_and_score_close_to_full_search() {
    for (all_weights, settings) in generate_test_cases() {
        let previous_weights = remove_items(&all_weights, &[0, 90]);
        let mut weights = remove_items(&all_weights, &[30, 177]);
        for weight in weights.values_mut().step_by(97) {
            *weight /= 2.0;
        }

        let updated_families =
            group_members(run_incremental_search(&previous_weights, &weights, &settings));
        let rebuilt_families = run_full_search(&weights, &settings);

        assert_valid_families(&weights, &settings, &updated_families);
        assert_eq!(updated_families.len(), rebuilt_families.len());
        let updated_score = compute_mean(&list_scores(&updated_families));
        assert!(updated_score > 0.98 * compute_mean(&list_scores(&rebuilt_families)));
    }
}
