//! The learned ranker's behaviour with little evidence, on series, and for several liked items.

mod approximate;
mod custom_signals;
mod item_scorer;
mod quality;

use std::collections::HashMap;

use guru_recommend::{Recommender, ranker::Method};
use guru_schema::{ItemId, tables::SIMILAR};

use crate::support::Project;

const ALIEN: i32 = 12;
const TOY_STORY: i32 = 82;

fn open_recommender(project: &Project) -> Recommender {
    Recommender::open(project.open_lake().latest().unwrap()).unwrap()
}

fn list_neighbours(project: &Project, item_id: i32, count: usize) -> Vec<i32> {
    let rows = project.read_table(SIMILAR).into_iter().filter(|row| row.item_id.0 == item_id);
    rows.take(count).map(|row| row.similar_id.0).collect()
}

fn explain_pair(project: &Project, item_id: i32, other_id: i32) -> HashMap<String, f32> {
    let recommender = open_recommender(project);
    let scorer = recommender.load_scorer(Method::Learned).unwrap();
    let contributions = scorer.explain_pairs(&[(ItemId(item_id), ItemId(other_id))]).concat();
    contributions.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

/// Asserts that each stored score is that of the reverse pair, and the sum of its signals.
#[track_caller]
fn assert_scores_are_consistent(recommender: &Recommender) {
    let rows = recommender.snapshot.read(SIMILAR).unwrap();
    assert!(!rows.is_empty());
    let scorer = recommender.load_scorer(Method::Learned).unwrap();
    let reverse_pairs = Vec::from_iter(rows.iter().map(|row| (row.similar_id, row.item_id)));
    for (row, contributions) in rows.iter().zip(scorer.explain_pairs(&reverse_pairs)) {
        let actual = scorer.sum_contributions(&contributions);
        assert!((actual - row.score).abs() < 1e-4, "{actual} for the reverse of {row:?}");
    }
}

#[test]
fn scores_are_symmetric_sums_of_their_signals() {
    let project = Project::with_published_sample();
    assert_scores_are_consistent(&open_recommender(&project));
}

#[test]
fn model_of_format_1_reproduces_its_stored_scores() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lakes/format-1/lake");
    let lake = guru_lake::Lake::open(guru_lake::Location::Local(path.into())).unwrap();
    assert_scores_are_consistent(&Recommender::open(lake.latest().unwrap()).unwrap());
}

#[test]
fn two_shared_raters_do_not_relate_items() {
    let build_project = |rater_count: i32| {
        let project = Project::with_sample();
        project.append("sample/movies.csv", "900,Gale (1950),Western\n901,Pit (2001),Musical\n");
        for user_id in 9000..9000 + rater_count {
            let rating = 1 + 4 * (user_id % 2);
            let rows = [(900, rating), (901, rating), (1, 3)]
                .map(|(item_id, rating)| format!("{user_id},{item_id},{rating},0\n"));
            project.append("sample/ratings.csv", &rows.concat());
        }
        project.run();
        project
    };

    let project = build_project(2);
    let contributions = explain_pair(&project, 900, 901);
    assert_eq!([contributions["random_walk"], contributions["residuals"]], [0.0, 0.0]);
    assert!(!list_neighbours(&project, 900, 10).contains(&901));
    assert_eq!(list_neighbours(&build_project(40), 900, 1), [901]);
}

#[test]
fn unrated_item_is_ranked_by_its_content() {
    let project = Project::with_published_sample();
    let rated_neighbours = list_neighbours(&project, ALIEN, 10);
    let is_not_of_alien = |line: &&str| line.split(',').nth(1) != Some(&ALIEN.to_string());
    project
        .edit("sample/ratings.csv", |text| {
            text.split_inclusive('\n').filter(is_not_of_alien).collect()
        })
        .run();

    let neighbours = list_neighbours(&project, ALIEN, 10);
    let common_count = neighbours.iter().filter(|id| rated_neighbours.contains(id)).count();
    assert!(common_count >= 6, "{neighbours:?} without ratings, {rated_neighbours:?} with them");
    for &other_id in &neighbours[..3] {
        assert!(list_neighbours(&project, other_id, 10).contains(&ALIEN), "list of {other_id}");
    }
}

#[test]
fn series_is_found_from_the_title_alone() {
    let project = Project::with_sample();
    let films = "900,The Terminator: Last Light (2030),Action|Science Fiction\n\
                 901,Alien: A Life in Song (2030),Musical\n";
    project.append("sample/movies.csv", films).run();

    let mut neighbours = list_neighbours(&project, 900, 2);
    neighbours.sort_unstable();
    assert_eq!(neighbours, [24, 25]);
    assert!(list_neighbours(&project, 24, 5).contains(&900));
    assert_eq!(explain_pair(&project, 901, ALIEN)["title_series"], 0.0);
}

#[test]
fn books_of_one_series_are_related_without_text_or_ratings() {
    let project = Project::new();
    project.write("pipelines.toml", "[pipelines.p]\nitems = 'books.csv'\nsources = []\n");
    project.write(
        "books.csv",
        "item_id,title\n1,\"Ash (Ember, #1)\"\n2,\"Slow Tide (Ember, #2)\"\n3,\"Ash (Orchard, #1)\"\n\
         4,Ember Days\n",
    );
    project.run();
    let rows = project.read_table(SIMILAR);
    let series_rows = rows.iter().filter(|row| row.same_series);
    let actual = Vec::from_iter(series_rows.map(|row| (row.item_id.0, row.rank, row.similar_id.0)));
    assert_eq!(actual, [(1, 1, 2), (2, 1, 1)]);
}

#[test]
fn several_liked_items_are_scored_together() {
    let project = Project::with_published_sample();
    let recommender = open_recommender(&project);
    let scorer = recommender.load_scorer(Method::Learned).unwrap();
    let [alien, toy_story] = [ALIEN, TOY_STORY].map(ItemId);
    assert_eq!(scorer.rank_for_items(&[alien, alien]), scorer.rank_all(alien));

    let ranking = scorer.rank_for_items(&[alien, toy_story]);
    assert_eq!(ranking, scorer.rank_for_items(&[toy_story, alien, ItemId(9999)]));
    assert!(ranking.is_sorted_by(|a, b| a.score >= b.score && a.rank + 1 == b.rank));
    assert!(ranking.iter().all(|row| ![alien, toy_story].contains(&row.similar_id)));
    let top_pairs =
        Vec::from_iter(ranking[..10].iter().map(|row| (row.item_id.0, row.similar_id.0)));
    assert!(
        top_pairs.contains(&(ALIEN, 13)) && top_pairs.contains(&(TOY_STORY, 83)),
        "{top_pairs:?}"
    );
}
