//! Reasons, topics and premises, checked against the lake's tables.

use guru_recommend::{Recommender, SimilarQuery};
use guru_schema::{ItemId, tables::*};

use crate::support::{Project, datasets, reason_checker::ReasonChecker};

/// Checks the lists of about `query_count` items, alone and with another, and returns the reasons.
fn check_similar_reasons(project: &Project, query_count: usize, pair_count: usize) -> Vec<String> {
    let snapshot = project.open_lake().latest().unwrap();
    let checker = ReasonChecker::new(&snapshot);
    let recommender = Recommender::open(snapshot).unwrap().preload().unwrap();
    let titles = recommender.titles.as_slice();
    let items: Vec<ItemId> = titles
        .iter()
        .step_by(titles.len().div_ceil(query_count))
        .map(|title| title.item_id)
        .collect();

    let mut reasons = Vec::new();
    for liked_items in items.chunks(1).chain(items.chunks(2).take(pair_count)) {
        let query =
            SimilarQuery { with_items: liked_items[1..].to_vec(), ..SimilarQuery::default() };
        for suggestion in recommender.find_similar(liked_items[0], &query).unwrap() {
            checker.check(liked_items, suggestion.item_id, &suggestion.reason).unwrap();
            reasons.push(suggestion.reason);
        }
    }
    reasons
}

#[track_caller]
fn assert_clauses_occur(reasons: &[String], clauses: &[&str]) {
    for clause in clauses {
        assert!(reasons.iter().any(|reason| reason.contains(clause)), "no reason has {clause:?}");
    }
}

#[test]
fn every_clause_is_true_of_the_sample() {
    let reasons = check_similar_reasons(&Project::with_published_sample(), 200, 20);
    assert_clauses_occur(&reasons, &[" about ", "directed by ", "liked by fans of "]);
}

#[test]
fn checker_rejects_false_clauses() {
    let project = Project::new();
    project.write(
        "pipelines.toml",
        "[pipelines.p]\nsources = []\nitems = 'items.csv'\ninteractions = 'ratings.csv'\n",
    );
    project.write(
        "items.csv",
        "item_id,title,genres,synopsis\n1,Reef,Horror,A shark hunts divers.\n\
         2,Fin,Horror,Lifeguards chase a shark.\n3,Tea,Drama,An aunt pours slowly.\n",
    );
    let ratings = (1..=4)
        .map(|user| format!("{user},1,5\n{user},2,4\n{user},3,{}\n", if user < 3 { 5 } else { 1 }));
    project
        .write("ratings.csv", format!("user_id,item_id,rating\n{}", String::from_iter(ratings)))
        .run();

    let checker = ReasonChecker::new(&project.open_lake().latest().unwrap());
    let check = |item, reason| checker.check(&[ItemId(1)], ItemId(item), reason);
    check(2, "A horror film about sharks, liked by fans of Reef.").unwrap();
    for reason in [
        "A horror film.",
        "A film about sharks.",
        "A film directed by Ann Lee.",
        "A film liked by fans of Reef.",
        "A film liked by fans of Fin.",
        "A film with themes like those of Reef.",
        "A drama film, like Reef.",
    ] {
        assert!(check(3, reason).is_err(), "{reason}");
    }
}

#[test]
fn reasons_follow_ratings_in_an_incremental_build() {
    let project = Project::with_sample();
    project.append("pipelines.toml", "incremental.enabled = true\n").run();
    let find_reasons = || project.run_json(&["similar", "Jurassic Park", "-n", "30"]).to_string();
    assert!(find_reasons().contains("liked by fans"));

    // Nobody likes item 1 any more.
    project.edit("sample/ratings.csv", |text| {
        let lines = text.lines().map(|line| match line.split(',').collect::<Vec<_>>()[..] {
            [user, "1", _, timestamp] => format!("{user},1,1,{timestamp}\n"),
            _ => format!("{line}\n"),
        });
        lines.collect()
    });
    project.run();
    assert_eq!(project.read_table(BASIS)[0].mode, BuildMode::Incremental);
    assert!(!find_reasons().contains("liked by fans"));
    check_similar_reasons(&project, 50, 0);
}

#[test]
fn implicit_feedback_is_not_called_liking() {
    let project = Project::new();
    project.write(
        "pipelines.toml",
        "[pipelines.p]\nsources = []\nitems = 'items.csv'\n\
         interactions = { file = 'loans.csv', feedback = 'implicit' }\n\
         declaration = { noun = 'book', verb = 'borrowed', category = 'authors', fields.authors.phrase = 'by {}' }\n",
    );
    project.write(
        "items.csv",
        "item_id,title,authors\n1,Ash,J.R. Vale\n2,Elm,J.R. Vale\n3,Oak,Ida Orr\n4,Yew,Ida Orr\n",
    );
    let loans =
        (1..=8).map(|user| format!("{user},{}\n{user},{}\n", user % 2 * 2 + 1, user % 2 * 2 + 2));
    project.write("loans.csv", format!("user_id,item_id\n{}", String::from_iter(loans))).run();

    let reason = &project.run_json(&["similar", "Ash"])[0]["reason"];
    assert_eq!(reason, "A book by J.R. Vale, and borrowed by people who borrowed Ash.");
    check_similar_reasons(&project, 4, 2);
}

#[test]
fn custom_rationale_is_named_where_its_graph_has_the_edge() {
    let project = Project::new();
    project.write("items.csv", "item_id,title\n1,Ash\n2,Elm\n3,Oak\n4,Yew\n");
    let vectors = [(1, "1,0"), (2, "1,0.1"), (3, "0,1"), (4, "0.1,1")];
    let lines =
        vectors.map(|(id, vector)| format!("{{\"item_id\": {id}, \"vector\": [{vector}]}}\n"));
    project.write("vectors.jsonl", lines.concat());
    project.write(
        "pipelines.toml",
        "[pipelines.p]\nsources = []\nitems = 'items.csv'\nrationales.cover_art.vectors = 'vectors.jsonl'\n",
    );
    project.run();

    let reason = &project.run_json(&["similar", "Ash", "--rationale", "cover_art"])[0]["reason"];
    assert_eq!(reason, "A film close to Ash by cover art.");
    check_similar_reasons(&project, 4, 2);
}

#[test]
fn filter_accepts_a_synonym_of_a_topic() {
    let project = Project::with_published_sample();
    let recommend = |topic| {
        project.run_json(&["recommend", "alien", "--want", topic, "--no-questions", "--seed", "1"])
    };
    let expected = recommend("aliens");
    assert!(!expected.as_array().unwrap().is_empty());
    assert_eq!(recommend("extraterrestrials"), expected);
}

#[test]
#[ignore = "needs ../shared/data"]
fn every_clause_is_true_of_real_films_and_books() {
    let reasons = check_similar_reasons(datasets::get_ml_latest_small(), 400, 10);
    assert_clauses_occur(&reasons, &["liked by fans of ", "themes like", "little other evidence"]);
    let reasons = check_similar_reasons(datasets::get_goodbooks(), 100, 0);
    assert_clauses_occur(&reasons, &["A book by ", "A book about "]);
}

#[test]
#[ignore = "needs ../shared/data"]
fn real_topics_are_subjects_and_real_premises_have_no_ending() {
    let project = datasets::get_ml_latest_small();
    let topics = project.read_table(TOPICS);
    // The Matrix, and Saving Private Ryan.
    for (item, expected, unexpected) in
        [(2571, "hackers", "a ship"), (2028, "World War II", "a machine")]
    {
        let actual = &get_item_rows(&topics, ItemId(item))[0].topics;
        assert!(
            actual.contains(&expected.into()) && !actual.contains(&unexpected.into()),
            "{actual:?}"
        );
    }

    let recommender = Recommender::open(project.open_lake().latest().unwrap()).unwrap();
    // King Kong (1976), Bonnie and Clyde, and Alive.
    for (item, ending) in [(2367, "his death"), (1084, "killed"), (3250, "rescued")] {
        let premise = recommender.read_summary(ItemId(item)).unwrap().short.unwrap();
        assert!(premise.len() > 60 && !premise.contains(ending), "{premise}");
    }
}
