//! Scoring a few items without reading the others.

use guru_recommend::{Condition, Filter, SimilarQuery, ranker::ItemScorer};
use guru_schema::tables::SKETCHES;

use super::*;

/// Asserts that a scorer of two items gives each of their signals its value in the whole catalogue.
#[track_caller]
pub(super) fn assert_pairs_score_alone(project: &Project) {
    let recommender = open_recommender(project);
    let catalogue_scorer = recommender.load_scorer(Method::Learned).unwrap();
    let rows = project.read_table(SIMILAR);
    for row in rows.iter().step_by(rows.len() / 25) {
        let items = [row.item_id, row.similar_id];
        let scorer = recommender.load_item_scorer(Method::Learned, &items).unwrap();
        assert!(matches!(scorer, ItemScorer::Subset(_)));
        let actual = scorer.explain_pairs(&[items.into()]).concat();
        let expected = catalogue_scorer.explain_pairs(&[items.into()]).concat();
        assert_eq!(actual.len(), expected.len());
        for (actual, expected) in actual.iter().zip(&expected) {
            let is_equal = actual.0 == expected.0 && (actual.1 - expected.1).abs() < 1e-5;
            assert!(is_equal, "{actual:?} instead of {expected:?} for {row:?}");
        }
        assert!((scorer.sum_contributions(&actual) - row.score).abs() < 1e-4, "{row:?}");
    }
}

#[test]
fn pair_has_its_stored_score_under_every_measure() {
    for measure in ["tfidf", "bm25f", "jaccard"] {
        let project = Project::with_sample();
        project.append("pipelines.toml", &format!("similar.measure = '{measure}'\n")).run();
        assert_pairs_score_alone(&project);
    }
}

#[test]
fn candidates_give_the_lists_of_the_whole_catalogue() {
    let exact_project = Project::with_published_sample();
    let exact_recommender = open_recommender(&exact_project);
    assert_eq!(exact_project.read_table(SKETCHES), []);
    let project = Project::with_sample();
    project.append("pipelines.toml", "neighbour_search = 'approximate'\n").run();
    let recommender = Recommender::open_lazily(project.open_lake().latest().unwrap()).unwrap();
    assert!(!recommender.ranks_whole_catalogue(Method::Learned));

    let filter = Filter { conditions: vec![Condition::from_years(1930..=1975)] };
    for query in [
        SimilarQuery { count: 60, ..SimilarQuery::default() },
        SimilarQuery { filter, count: 20, ..SimilarQuery::default() },
        SimilarQuery { with_items: vec![ItemId(TOY_STORY)], ..SimilarQuery::default() },
    ] {
        let expected = exact_recommender.find_similar(ItemId(ALIEN), &query).unwrap();
        let actual = recommender.find_similar(ItemId(ALIEN), &query).unwrap();
        assert!(!expected.is_empty() && actual.len() == expected.len(), "{query:?}");
        for (actual, expected) in actual.iter().zip(&expected) {
            assert!((actual.score - expected.score).abs() < 1e-3, "{actual:?} for {expected:?}");
        }
    }
}

#[test]
fn dialogue_without_preferences_gives_the_picks_of_a_full_one() {
    let project = Project::with_published_sample();
    let recommender = open_recommender(&project);
    for (seed, with_items) in [(1, &[][..]), (2, &[]), (3, &[ItemId(TOY_STORY)])] {
        let dialogues = [
            recommender.start_dialogue_without_preferences(ItemId(ALIEN), with_items).unwrap(),
            recommender.start_dialogue_with(ItemId(ALIEN), with_items).unwrap(),
        ];
        assert!(dialogues[0].prospect_count() < dialogues[1].prospect_count());
        let [actual, expected] =
            dialogues.map(|dialogue| recommender.select_picks(&dialogue, seed).unwrap());
        assert_eq!(actual, expected);
    }
}
