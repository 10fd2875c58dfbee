//! Tests the search without previous families.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use guru_schema::Cancelled;

use super::*;

fn create_greedy_settings() -> Settings {
    Settings { swaps: false, max_shake: 0, anchored: false, ..Settings::default() }
}

fn get_weight(weights: &EdgeWeights, a: i32, b: i32) -> Option<f64> {
    weights.get(&(a.min(b), a.max(b))).map(|&weight| f64::from(weight))
}

/// Returns the mean weight of the existing edges from `item_id` to `other_ids`.
fn compute_mean_weight(weights: &EdgeWeights, item_id: i32, other_ids: &[i32]) -> f64 {
    let edge_weights: Vec<f64> =
        other_ids.iter().filter_map(|&other_id| get_weight(weights, item_id, other_id)).collect();
    compute_mean(&edge_weights)
}

/// Implements greedy addition directly from equations 5 and 6.
fn run_naive_greedy_search(weights: &EdgeWeights, item_ids: &[i32], seed_id: i32) -> Vec<i32> {
    let mut member_ids = vec![seed_id];
    loop {
        let outside_ids: Vec<i32> =
            item_ids.iter().copied().filter(|id| !member_ids.contains(id)).collect();
        // The first addition must be adjacent to the seed; later ones to all non-seed members.
        let required_ids = if member_ids.len() == 1 { &member_ids[..] } else { &member_ids[1..] };
        let compute_greedy_score = |id| {
            0.3 * get_weight(weights, id, seed_id).unwrap_or(0.0)
                + 0.6 * compute_mean_weight(weights, id, &member_ids[1..])
                + 0.1 * compute_mean_weight(weights, id, &outside_ids)
        };
        let best_id = outside_ids
            .iter()
            .copied()
            .filter(|&id| {
                required_ids.iter().all(|&other| get_weight(weights, id, other).is_some())
            })
            .max_by(|&a, &b| compute_greedy_score(a).total_cmp(&compute_greedy_score(b)));
        let Some(best_id) = best_id else { break };

        let previous_score = compute_naive_score(weights, &member_ids);
        member_ids.push(best_id);
        if compute_naive_score(weights, &member_ids) <= previous_score {
            member_ids.pop();
            break;
        }
    }
    member_ids.sort_unstable();
    member_ids
}

#[test]
fn greedy_search_matches_naive_implementation() {
    for (rng_seed, density) in [(1, 0.1), (2, 0.5), (3, 0.95)] {
        let weights = generate_graph(rng_seed, 40, density);
        let families = run_full_search(&weights, &create_greedy_settings());
        let item_ids: Vec<i32> = families.iter().map(|family| family.row.seed_id.0).collect();
        for family in families {
            let expected = run_naive_greedy_search(&weights, &item_ids, family.row.seed_id.0);
            assert_eq!(family.member_ids, expected);
        }
    }
}

#[test]
fn families_satisfy_constraints_and_have_correct_statistics() {
    for (weights, settings) in generate_test_cases() {
        assert_valid_families(&weights, &settings, &run_full_search(&weights, &settings));
    }
}

#[test]
fn swaps_and_shakes_each_increase_scores() {
    let weights = generate_graph(8, 80, 0.5);
    let variants = [
        create_greedy_settings(),
        Settings { swaps: true, ..create_greedy_settings() },
        Settings { swaps: true, max_shake: 4, ..create_greedy_settings() },
    ];
    let scores = variants.map(|settings| list_scores(&run_full_search(&weights, &settings)));
    for [baseline_scores, improved_scores] in scores.array_windows() {
        assert!(baseline_scores.iter().zip(improved_scores).all(|(before, after)| after >= before));
        assert!(compute_mean(improved_scores) > compute_mean(baseline_scores) + 0.005);
    }
}

#[test]
fn swap_replaces_one_member_with_two() {
    // The greedy step adds item 1, which is adjacent to neither 2 nor 3.
    let weights = EdgeWeights::from([((0, 1), 1.0), ((0, 2), 0.8), ((0, 3), 0.8), ((2, 3), 0.5)]);
    assert_eq!(run_full_search(&weights, &create_greedy_settings())[0].member_ids, [0, 1]);

    let settings = Settings { swaps: true, ..create_greedy_settings() };
    assert_eq!(run_full_search(&weights, &settings)[0].member_ids, [0, 2, 3]);
}

#[test]
fn empty_graph_has_no_families() {
    assert!(run_full_search(&EdgeWeights::new(), &Settings::default()).is_empty());
}

#[test]
fn cancellation_stops_search_after_current_batch() {
    let graph = Graph::new(&convert_to_edges(&generate_graph(10, 200, 0.1)));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let call_count = AtomicUsize::new(0);
    let on_progress = |_| {
        call_count.fetch_add(1, Relaxed);
        Err(Cancelled)
    };

    let result = pool.install(|| {
        let settings = Settings::default();
        let previous = PreviousFamilies::default();
        find_families(&graph, Rationale::Text, &settings, &previous, Shard::SINGLE, &on_progress)
    });

    assert_eq!(result, Err(Cancelled));
    assert_eq!(call_count.into_inner(), 1);
}
