//! The ranker's quality targets on real data, with the shipped weights.

use std::{
    collections::{BTreeMap, HashSet},
    fs,
};

use guru_schema::tables::{FACT_VALUES, ITEMS, RATING_VALUES, RatingValue};

use super::*;
use crate::support::{datasets, resolve_shared_path};

type Pair = (ItemId, ItemId);

/// Reads the pairs of catalogue items from the first two columns of a shared file.
fn read_pairs(project: &Project, path: &str) -> Vec<Pair> {
    let items: HashSet<ItemId> = project.read_table(ITEMS).iter().map(|row| row.item_id).collect();
    let text = fs::read_to_string(resolve_shared_path(path)).unwrap();
    let parse_pair = |line: &str| {
        let mut ids = line.split(['\t', ',']).map(|id| ItemId(id.parse().unwrap()));
        (ids.next().unwrap(), ids.next().unwrap())
    };
    let pairs = text.lines().skip(1).map(parse_pair);
    pairs.filter(|(a, b)| a != b && items.contains(a) && items.contains(b)).collect()
}

/// The share of `pairs` among the first `k` rows of a stored list that satisfy `is_counted`.
fn compute_recall(
    project: &Project,
    pairs: &[Pair],
    k: usize,
    is_counted: impl Fn(&Pair) -> bool,
) -> f64 {
    let rows = project.read_table(SIMILAR);
    let top_pairs: HashSet<Pair> = rows
        .chunk_by(|a, b| a.item_id == b.item_id)
        .flat_map(|list| {
            list.iter().map(|row| (row.item_id, row.similar_id)).filter(&is_counted).take(k)
        })
        .collect();
    pairs.iter().filter(|pair| top_pairs.contains(*pair)).count() as f64 / pairs.len() as f64
}

/// The AUC of `pairs` against ten negatives each, whose second item is drawn from `population`.
fn compute_auc(
    recommender: &Recommender,
    method: Method,
    pairs: &[Pair],
    population: &[ItemId],
) -> f64 {
    let mut rng = fastrand::Rng::with_seed(1);
    let known_pairs: HashSet<Pair> =
        pairs.iter().flat_map(|&(a, b)| [(a, b), (b, a), (a, a)]).collect();
    let negatives: Vec<Pair> = pairs
        .iter()
        .flat_map(|&(item, _)| [item; 10])
        .map(|item| (item, population[rng.usize(..population.len())]))
        .filter(|pair| !known_pairs.contains(pair))
        .collect();

    let scorer = recommender.load_scorer(method).unwrap();
    let contributions = scorer.explain_pairs(&[pairs, &negatives].concat());
    let mut scores = Vec::from_iter(contributions.iter().map(|row| scorer.sum_contributions(row)));
    let (positive_scores, negative_scores) = scores.split_at_mut(pairs.len());
    negative_scores.sort_by(f32::total_cmp);
    // A tie is counted by only one of the two searches.
    let count_half_wins = |score: &f32| {
        negative_scores.partition_point(|other| other < score)
            + negative_scores.partition_point(|other| other <= score)
    };
    let half_win_count: usize = positive_scores.iter().map(count_half_wins).sum();
    half_win_count as f64 / (2 * pairs.len() * negatives.len()) as f64
}

#[test]
#[ignore = "needs ../shared"]
fn redial_targets_are_met_on_sparse_ratings() {
    let project = datasets::get_ml_latest_small();
    let pairs = read_pairs(project, "labels/redial-pairs.tsv");
    let recall = compute_recall(project, &pairs, 20, |_| true);
    assert!(recall >= 0.115, "recall@20 is {recall}");

    let rated_items =
        Vec::from_iter(project.read_table(RATING_VALUES).iter().map(|row| row.item_id));
    let auc = compute_auc(&open_recommender(project), Method::Learned, &pairs, &rated_items);
    assert!(auc >= 0.76, "AUC is {auc}");
}

#[test]
#[ignore = "needs ../shared"]
fn redial_target_is_met_on_dense_ratings() {
    let project = datasets::get_ml_1m();
    let recall =
        compute_recall(project, &read_pairs(project, "labels/redial-pairs.tsv"), 20, |_| true);
    assert!(recall >= 0.3, "recall@20 is {recall}");
}

#[test]
#[ignore = "needs ../shared"]
fn goodreads_target_is_met_without_the_seeds_author() {
    let project = datasets::get_goodbooks();
    let facts = project.read_table(FACT_VALUES);
    let first_authors: HashMap<_, _> = facts
        .iter()
        .filter(|fact| fact.field == "authors" && fact.position == 0)
        .map(|fact| (fact.item_id, &fact.value))
        .collect();
    let pairs = read_pairs(project, "goodbooks/goodreads-similar.csv");
    let recall = compute_recall(project, &pairs, 10, |(a, b)| first_authors[a] != first_authors[b]);
    assert!(recall >= 0.4, "recall@10 is {recall}");
}

#[test]
#[ignore = "needs ../shared"]
fn five_liked_films_predict_a_held_out_users_likes_better_than_popularity() {
    let ratings = datasets::get_ml_latest_small().read_table(RATING_VALUES);
    let (held_out_ratings, training_ratings): (Vec<&RatingValue>, Vec<&RatingValue>) =
        ratings.iter().partition(|row| row.user_id.0 % 4 == 0);
    let project = Project::new();
    let movies = fs::read(resolve_shared_path("movielens/ml-latest-small/movies.csv")).unwrap();
    let rows = training_ratings
        .iter()
        .map(|row| format!("{},{},{},0\n", row.user_id.0, row.item_id, row.rating));
    project
        .write("films/movies.csv", movies)
        .write(
            "films/ratings.csv",
            format!("userId,movieId,rating,timestamp\n{}", String::from_iter(rows)),
        )
        .write("pipelines.toml", "[pipelines.p]\nmovielens = 'films'\nsources = []\n")
        .run();
    let recommender = open_recommender(&project);
    let scorer = recommender.load_scorer(Method::Learned).unwrap();
    let mut popular_items = Vec::from_iter(project.read_table(ITEMS).iter().map(|row| row.item_id));
    popular_items.sort_by_key(|&item| -recommender.titles.rating_count(item));

    let mut likes_by_user = BTreeMap::<_, Vec<ItemId>>::new();
    for row in held_out_ratings.iter().filter(|row| row.rating >= 4.0) {
        likes_by_user.entry(row.user_id).or_default().push(row.item_id);
    }
    let mut rng = fastrand::Rng::with_seed(1);
    let mut hit_count = 0;
    let mut popular_hit_count = 0;
    for mut likes in likes_by_user.into_values().filter(|likes| likes.len() >= 10) {
        rng.shuffle(likes.as_mut_slice());
        let (given, targets) = likes.split_at(5);
        let ranking = scorer.rank_for_items(given);
        hit_count += ranking[..10].iter().filter(|row| targets.contains(&row.similar_id)).count();
        let popular_list = popular_items.iter().filter(|item| !given.contains(item)).take(10);
        popular_hit_count += popular_list.filter(|item| targets.contains(item)).count();
    }
    assert!(4 * hit_count >= 5 * popular_hit_count, "{hit_count} hits against {popular_hit_count}");
}
