//! Compares each [`Similarity`] with a naive implementation of its formula.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use guru_schema::{
    ItemId, ItemIndex, UserId,
    item_schema::ItemSchema,
    tables::{Edge, Factors, ItemBias, ProvenanceFeature, RatingScale, RatingValue, UserBias},
};
use guru_vectors::dense;

use super::{
    ITEM_COUNT, SparseVector, build_edges, convert_to_text_features, create_threshold_config,
    generate_vectors, ignore_progress, iter_cells,
};
use crate::{
    Norms, ProvenanceSimilarity, RatingsSettings, RatingsSimilarity, Similarity, VectorSimilarity,
    update_graph,
};

fn compute_dot(a: &SparseVector, b: &SparseVector) -> f64 {
    a.iter().filter_map(|(key, value)| Some(value * b.get(key)?)).sum()
}

fn compute_cosine(a: &SparseVector, b: &SparseVector) -> f64 {
    compute_dot(a, b) / (compute_dot(a, a) * compute_dot(b, b)).sqrt().max(1e-300)
}

/// Checks a full build, and incremental updates with few and with many dirty items.
#[track_caller]
fn assert_matches_reference<S: Similarity>(
    create_similarity: impl Fn(&ItemIndex) -> S,
    min_weight: f64,
    compute_expected: impl Fn(usize, usize) -> f64,
) {
    let config = create_threshold_config(min_weight);
    let edges = build_edges(&create_similarity(&ItemIndex::default()), config);
    assert!(edges.len() > 100);
    assert_edges(&edges, min_weight, &compute_expected, |_, _| true);

    for step in [70, 3] {
        let dirty_items: ItemIndex = (2..ITEM_COUNT).step_by(step).map(ItemId).collect();
        let similarity = create_similarity(&dirty_items);
        let update =
            update_graph(&similarity, config, &dirty_items, Vec::new(), &ignore_progress).unwrap();
        assert_edges(&update.edges, min_weight, &compute_expected, |a, b| {
            dirty_items.contains(a) || dirty_items.contains(b)
        });
    }
}

#[track_caller]
fn assert_edges(
    edges: &[Edge],
    min_weight: f64,
    compute_expected: impl Fn(usize, usize) -> f64,
    is_in_scope: impl Fn(ItemId, ItemId) -> bool,
) {
    assert!(edges.is_sorted_by(|a, b| (a.src, a.dst) < (b.src, b.dst)));
    assert!(edges.iter().all(|edge| edge.src < edge.dst && is_in_scope(edge.src, edge.dst)));
    assert!(edges.iter().all(|edge| f64::from(edge.weight) >= min_weight));

    let actual_weights: BTreeMap<_, _> =
        edges.iter().map(|edge| ((edge.src.0, edge.dst.0), f64::from(edge.weight))).collect();
    let pairs = (0..ITEM_COUNT).flat_map(|a| (a + 1..ITEM_COUNT).map(move |b| (a, b)));
    for (a, b) in pairs.filter(|&(a, b)| is_in_scope(ItemId(a), ItemId(b))) {
        let expected = compute_expected(a as usize, b as usize);
        if let Some(actual) = actual_weights.get(&(a, b)) {
            assert!((actual - expected).abs() < 1e-5, "({a}, {b}): {actual} != {expected}");
        } else {
            assert!(expected < min_weight + 1e-5, "({a}, {b}): missing edge of weight {expected}");
        }
    }
}

#[test]
fn text_similarity_is_weighted_sum_of_tf_idf_and_latent_scores() {
    let mut rng = Rng::with_seed(1);
    let vectors = generate_vectors(&mut rng, 400);
    let features = convert_to_text_features(&vectors);
    assert_matches_reference(
        |dirty_items| VectorSimilarity::new(&features, &[], 0.0, dirty_items),
        0.04,
        |a, b| compute_cosine(&vectors[a], &vectors[b]),
    );

    let factors: Vec<_> = (0..ITEM_COUNT)
        .map(|id| Factors { item_id: ItemId(id), vector: vec![rng.f32() - 0.5, rng.f32() / 2.0] })
        .collect();
    assert_matches_reference(
        |dirty_items| VectorSimilarity::new(&features, &factors, 0.25, dirty_items),
        0.1,
        |a, b| {
            let latent_score = f64::from(dense::dot(&factors[a].vector, &factors[b].vector));
            0.75 * compute_cosine(&vectors[a], &vectors[b]) + 0.25 * latent_score
        },
    );
}

#[test]
fn ratings_similarity_is_shrunk_cosine_of_residuals() {
    let mut rng = Rng::with_seed(2);
    let vectors = generate_vectors(&mut rng, 80);
    let mut ratings: Vec<_> = iter_cells(&vectors)
        .map(|(item_id, key, rating)| RatingValue { user_id: UserId(key as i32), item_id, rating })
        .collect();
    ratings.sort_by_key(|row| row.user_id);
    let mean = ratings.iter().map(|row| f64::from(row.rating)).sum::<f64>() / ratings.len() as f64;
    let scale = RatingScale { mean, deviation: 1.0, ..RatingScale::default() };
    let item_biases: Vec<_> = vectors
        .iter()
        .zip(0..)
        .map(|(vector, id)| ItemBias {
            item_id: ItemId(id),
            bias: 0.0,
            mean: mean + rng.f64() - 0.5,
            ratings: vector.len() as i32,
            top_ratings: 0,
        })
        .collect();
    let user_biases: Vec<_> = (0..80)
        .map(|id| UserBias { user_id: UserId(id), bias: rng.f64() - 0.5, ratings: 1 })
        .collect();

    // Returns the residuals of `item` for the users who also rated `other_item`.
    let compute_residuals = |item: usize, other_item: usize| -> SparseVector {
        vectors[item]
            .iter()
            .filter(|(user, _)| vectors[other_item].contains_key(user))
            .map(|(&user, rating)| {
                (user, rating - item_biases[item].mean - user_biases[user as usize].bias)
            })
            .collect()
    };

    for (norms, shrinkage) in [(Norms::Whole, 0.0), (Norms::Shared, 0.0), (Norms::Whole, 4.0)] {
        let settings = RatingsSettings {
            norms,
            shrinkage,
            latent: 0.0,
            min_shared_raters: 5,
            ..RatingsSettings::default()
        };
        let biases = (scale, item_biases.as_slice(), user_biases.as_slice());
        assert_matches_reference(
            |dirty_items| RatingsSimilarity::new(&ratings, biases, &[], &settings, dirty_items),
            0.0,
            |a, b| {
                let shared_count = compute_residuals(a, b).len() as f64;
                if shared_count < 5.0 {
                    return 0.0;
                }
                let cosine = match norms {
                    Norms::Whole => {
                        compute_cosine(&compute_residuals(a, a), &compute_residuals(b, b))
                    }
                    Norms::Shared => {
                        compute_cosine(&compute_residuals(a, b), &compute_residuals(b, a))
                    }
                };
                cosine * shared_count / (shared_count + f64::from(shrinkage))
            },
        );
    }
}

/// One item's values for the four terms of [`ItemSchema::films`].
struct TermFixture {
    genres: BTreeSet<u32>,
    people: BTreeSet<u32>,
    year: Option<i32>,
    mpaa: Option<i32>,
}

impl TermFixture {
    fn generate(rng: &mut Rng) -> Self {
        Self {
            genres: (0..rng.usize(0..4)).map(|_| rng.u32(0..6)).collect(),
            people: (0..rng.usize(0..9)).map(|_| rng.u32(0..200)).collect(),
            year: (rng.u8(..5) > 0).then(|| rng.i32(1980..2000)),
            mpaa: (rng.u8(..5) > 0).then(|| rng.i32(0..5)),
        }
    }

    fn to_features(&self, item_id: ItemId) -> Vec<ProvenanceFeature> {
        let mut features = Vec::new();
        for (term, keys) in [("genres", &self.genres), ("people", &self.people)] {
            features.extend(keys.iter().map(|key| ProvenanceFeature {
                item_id,
                term: term.into(),
                value: key.to_string().into(),
                position: None,
            }));
        }
        for (term, number) in [("year", self.year), ("mpaa", self.mpaa)] {
            features.extend(number.map(|number| ProvenanceFeature {
                item_id,
                term: term.into(),
                value: number.to_string().into(),
                position: Some(number as f32),
            }));
        }
        features
    }

    fn compute_similarity(&self, other: &Self) -> f64 {
        let sum = compute_jaccard(&self.genres, &other.genres)
            + compute_jaccard(&self.people, &other.people)
            + compute_proximity(self.year, other.year, 10)
            + compute_proximity(self.mpaa, other.mpaa, 2);
        sum / 4.0
    }
}

fn compute_jaccard(a: &BTreeSet<u32>, b: &BTreeSet<u32>) -> f64 {
    (a & b).len() as f64 / (a | b).len().max(1) as f64
}

fn compute_proximity(a: Option<i32>, b: Option<i32>, window: u32) -> f64 {
    let Some((a, b)) = a.zip(b) else { return 0.0 };
    f64::from(window.saturating_sub(a.abs_diff(b))) / f64::from(window)
}

#[test]
fn provenance_similarity_is_mean_of_terms() {
    let mut rng = Rng::with_seed(3);
    let items: Vec<_> = (0..ITEM_COUNT).map(|_| TermFixture::generate(&mut rng)).collect();
    let features: Vec<_> =
        items.iter().zip(0..).flat_map(|(item, id)| item.to_features(ItemId(id))).collect();
    let item_schema = ItemSchema::films();
    assert_matches_reference(
        |dirty_items| {
            ProvenanceSimilarity::new(&features, &item_schema, &BTreeMap::new(), dirty_items)
        },
        0.38,
        |a, b| items[a].compute_similarity(&items[b]),
    );
}
