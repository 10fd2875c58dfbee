//! Compares the searches that skip pairs with a scan of all pairs, on long-tailed inputs.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use guru_schema::{
    Cancelled, ItemId, ItemIndex, ProgressCallback, UserId,
    item_schema::ItemSchema,
    tables::{Edge, Factors, ItemBias, ProvenanceFeature, RatingScale, RatingValue},
};
use guru_vectors::{
    dense,
    search::{MIN_RECALL, NeighbourSearch},
};
use rayon::ThreadPoolBuilder;

use super::{
    build_edges, build_graph, build_sharded_edges, create_threshold_config, create_top_k_config,
    ignore_progress,
};
use crate::{
    BlockScorer, Norms, ProvenanceSimilarity, PruningConfig, RatingsSettings, RatingsSimilarity,
    Scope, SearchPlan, Similarity, TopKCollector, VectorSimilarity,
    provenance::indexed::IndexedProvenance, similarity::BlockScan, update_graph,
};

const ITEM_COUNT: i32 = 1500;

/// Finds the neighbours of another similarity by scoring all pairs.
struct Exhaustive<S>(S);

impl<S: Similarity> Similarity for Exhaustive<S> {
    fn items(&self) -> &ItemIndex {
        self.0.items()
    }

    fn create_block_scorer(&self, row_count: usize) -> BlockScorer<'_> {
        self.0.create_block_scorer(row_count)
    }

    fn collect_candidates(
        &self,
        scope: Scope,
        collector: &TopKCollector,
        on_progress: ProgressCallback,
    ) -> Result<(), Cancelled> {
        collector.push_blocks(&BlockScan::new(self, scope), on_progress)
    }
}

/// Checks that full, sharded and incremental builds have the same rows as with a scan of all pairs.
#[track_caller]
fn assert_matches_scan<S: Similarity>(create: impl Fn(&ItemIndex) -> S, config: PruningConfig) {
    let no_items = ItemIndex::default();
    let graph = build_graph(&create(&no_items), config, &ignore_progress).unwrap();
    let expected = build_graph(&Exhaustive(create(&no_items)), config, &ignore_progress).unwrap();
    assert!(expected.edges.len() > 1000);
    assert!(graph.edges == expected.edges);
    assert!(graph.neighbourhoods == expected.neighbourhoods);
    assert!(build_sharded_edges(&create(&no_items), config) == expected.edges);

    let dirty_items: ItemIndex = (3..ITEM_COUNT).step_by(8).map(ItemId).collect();
    let update = |similarity: &dyn Similarity| {
        let neighbourhoods = graph.neighbourhoods.clone();
        update_graph(similarity, config, &dirty_items, neighbourhoods, &ignore_progress).unwrap()
    };
    assert!(update(&create(&dirty_items)).edges == update(&Exhaustive(create(&dirty_items))).edges);
}

/// Returns a key below `key_count`. Low keys are frequent and high keys are rare.
fn sample_key(rng: &mut Rng, key_count: u32) -> u32 {
    (rng.f32().powi(4) * key_count as f32) as u32
}

/// Generates films with up to `genre_count` genres, `year_count` years, and some missing values.
fn generate_provenance(genre_count: u32, year_count: u32) -> Vec<ProvenanceFeature> {
    let mut rng = Rng::with_seed(1);
    let mut features = Vec::new();
    for item_id in (0..ITEM_COUNT).map(ItemId) {
        let terms = [
            ("genres", 0..4, genre_count, false),
            ("people", 0..6, 3000, false),
            ("year", 0..2, year_count, true),
            ("mpaa", 0..2, 5, true),
        ];
        for (term, sizes, key_count, is_position) in terms {
            let keys: BTreeSet<u32> =
                (0..rng.usize(sizes)).map(|_| sample_key(&mut rng, key_count)).collect();
            features.extend(keys.into_iter().map(|key| ProvenanceFeature {
                item_id,
                term: term.into(),
                value: key.to_string().into(),
                position: is_position.then_some(key as f32),
            }));
        }
    }
    features
}

#[test]
fn provenance_search_is_exact_with_few_or_many_ties() {
    let item_schema = ItemSchema::films();
    let without = |terms: &[&str]| terms.iter().map(|&term| (term.into(), 0.0)).collect();
    let cases: [(u32, u32, BTreeMap<String, f32>, PruningConfig); 5] = [
        (12, 60, without(&[]), create_top_k_config(10, 0.0)),
        (2, 2, without(&["people"]), create_top_k_config(20, 0.0)),
        (200, 5000, without(&[]), create_top_k_config(5, 1.0)),
        (12, 60, without(&["genres", "mpaa"]), create_top_k_config(10, 0.0)),
        (12, 60, without(&[]), PruningConfig { min_weight: 0.5, ..create_top_k_config(2000, 0.0) }),
    ];
    for (genre_count, year_count, weights, config) in cases {
        let features = generate_provenance(genre_count, year_count);
        let create = |dirty_items: &ItemIndex| {
            IndexedProvenance(ProvenanceSimilarity::new(
                &features,
                &item_schema,
                &weights,
                dirty_items,
            ))
        };
        assert_matches_scan(create, config);
    }
}

fn generate_factors(dimensions: usize) -> Vec<Factors> {
    let mut rng = Rng::with_seed(2);
    let mut generate_vector = || Vec::from_iter((0..dimensions).map(|_| rng.f32() - 0.5));
    let centres: Vec<Vec<f32>> = (0..20).map(|_| generate_vector()).collect();
    let factors = (0..ITEM_COUNT).map(|id| {
        let mut vector = generate_vector();
        dense::add_scaled(&mut vector, 0.7, &centres[id as usize % centres.len()]);
        dense::normalise(&mut vector);
        Factors { item_id: ItemId(id), vector }
    });
    factors.collect()
}

#[test]
fn ratings_search_scores_every_co_rated_pair() {
    // Popular items are scanned in lanes, and the others through posting lists.
    let mut rng = Rng::with_seed(3);
    let mut vectors = vec![BTreeMap::new(); ITEM_COUNT as usize];
    let mut ratings = Vec::new();
    for user_id in (0..600).map(UserId) {
        let item_ids: BTreeSet<u32> =
            (0..rng.usize(5..120)).map(|_| sample_key(&mut rng, ITEM_COUNT as u32)).collect();
        for id in item_ids {
            let rating = f32::from(rng.i8(-2..=2));
            vectors[id as usize].insert(user_id, rating);
            ratings.push(RatingValue { user_id, item_id: ItemId(id as i32), rating });
        }
    }
    let item_biases: Vec<ItemBias> = (0..ITEM_COUNT)
        .map(|id| ItemBias {
            item_id: ItemId(id),
            bias: 0.0,
            mean: 0.0,
            ratings: vectors[id as usize].len() as i32,
            top_ratings: 0,
        })
        .collect();
    let scale = RatingScale { deviation: 1.0, ..RatingScale::default() };
    let factors = generate_factors(20);

    for norms in [Norms::Whole, Norms::Shared] {
        let settings = RatingsSettings { norms, ..RatingsSettings::default() };
        let create = |dirty_items: &ItemIndex| {
            RatingsSimilarity::new(
                &ratings,
                (scale, &item_biases, &[]),
                &factors,
                &settings,
                dirty_items,
            )
        };
        assert_matches_scan(create, create_top_k_config(10, 1.0));

        let edges = build_edges(&create(&ItemIndex::default()), create_threshold_config(0.0));
        let weights: BTreeMap<_, _> =
            edges.iter().map(|edge| ((edge.src.0, edge.dst.0), edge.weight)).collect();
        for (a, b) in
            (0..ITEM_COUNT).step_by(37).flat_map(|a| (a + 1..ITEM_COUNT).map(move |b| (a, b)))
        {
            let [row, other_row] = [&vectors[a as usize], &vectors[b as usize]];
            let shared: Vec<(f32, f32)> = row
                .iter()
                .filter_map(|(user, &value)| Some((value, *other_row.get(user)?)))
                .collect();
            let squared_norms: [f32; 2] = match norms {
                Norms::Whole => {
                    [row, other_row].map(|row| row.values().map(|value| value * value).sum())
                }
                Norms::Shared => [
                    shared.iter().map(|pair| pair.0 * pair.0).sum(),
                    shared.iter().map(|pair| pair.1 * pair.1).sum(),
                ],
            };
            let product: f32 = shared.iter().map(|pair| pair.0 * pair.1).sum();
            let cosine = product / (squared_norms[0] * squared_norms[1]).sqrt().max(1e-9);
            let audience = dense::dot(&factors[a as usize].vector, &factors[b as usize].vector);
            let count = if shared.len() < 2 { 0.0 } else { shared.len() as f32 };
            let expected = ((0.9 * cosine + 0.1 * audience) * count / (count + 5.0)).max(0.0);
            let actual = weights.get(&(a, b)).copied().unwrap_or_default();
            assert!((actual - expected).abs() < 1e-5, "({a}, {b}): {actual} != {expected}");
        }
    }
}

fn create_approximate_similarity(factors: &[Factors], dirty_items: &ItemIndex) -> VectorSimilarity {
    VectorSimilarity::new(&[], factors, 1.0, dirty_items).with_search(NeighbourSearch::Approximate)
}

/// Returns the fraction of `expected_edges` that are among `edges`.
fn compute_recall(edges: &[Edge], expected_edges: &[Edge]) -> f64 {
    let pairs: BTreeSet<_> = edges.iter().map(|edge| (edge.src, edge.dst)).collect();
    let hits = expected_edges.iter().filter(|edge| pairs.contains(&(edge.src, edge.dst)));
    hits.count() as f64 / expected_edges.len() as f64
}

#[test]
fn approximate_graph_reaches_min_recall_with_exact_weights() {
    let factors = generate_factors(24);
    let no_items = ItemIndex::default();
    let similarity = create_approximate_similarity(&factors, &no_items);
    let config = create_top_k_config(10, 0.0);
    let report = SearchPlan::new(&similarity, config, &ignore_progress).unwrap().report().unwrap();
    assert!(report.recall >= MIN_RECALL && report.recall < 1.0, "{report:?}");

    let edges = build_edges(&similarity, config);
    let exact_edges = build_edges(&VectorSimilarity::new(&[], &factors, 1.0, &no_items), config);
    assert!(compute_recall(&edges, &exact_edges) >= MIN_RECALL);
    for Edge { src, dst, weight } in edges {
        assert_eq!(
            weight,
            dense::dot(&factors[src.0 as usize].vector, &factors[dst.0 as usize].vector)
        );
    }
}

#[test]
fn approximate_graph_does_not_depend_on_threads_or_shards() {
    let similarity = create_approximate_similarity(&generate_factors(24), &ItemIndex::default());
    let config = create_top_k_config(10, 1.0);
    let edges = build_sharded_edges(&similarity, config);
    for thread_count in [1, 5] {
        let pool = ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
        assert!(pool.install(|| build_edges(&similarity, config)) == edges);
    }
}

#[test]
fn approximate_update_finds_edges_of_exact_update() {
    let factors = generate_factors(24);
    let config = create_top_k_config(10, 1.0);
    let similarity = create_approximate_similarity(&factors, &ItemIndex::default());
    let graph = build_graph(&similarity, config, &ignore_progress).unwrap();

    let dirty_items: ItemIndex = (3..ITEM_COUNT).step_by(8).map(ItemId).collect();
    let update = |similarity: &dyn Similarity| {
        let neighbourhoods = graph.neighbourhoods.clone();
        update_graph(similarity, config, &dirty_items, neighbourhoods, &ignore_progress)
            .unwrap()
            .edges
    };
    let edges = update(&create_approximate_similarity(&factors, &dirty_items));
    let exact_edges = update(&VectorSimilarity::new(&[], &factors, 1.0, &dirty_items));
    assert!(compute_recall(&edges, &exact_edges) > 0.97);
    assert!(compute_recall(&exact_edges, &edges) > 0.97);
}
