//! `guru recommend`, `similar`, `score` and `evaluate`, on the sample.

mod dialogue;
mod filters;
mod real_dialogues;
mod titles;

use std::{fs, sync::LazyLock};

use guru_recommend::ranker::Method;
use guru_schema::tables::*;
use serde_json::Value;

use crate::support::{Project, assert_exit_code};

/// Publishes the sample with `settings` appended to its pipeline table.
fn publish_sample(settings: &str) -> Project {
    let project = Project::with_sample();
    project.append("pipelines.toml", settings).run();
    project
}

fn collect_column(rows: &Value, name: &str) -> Vec<String> {
    let format_cell =
        |row: &Value| row[name].as_str().map_or_else(|| row[name].to_string(), String::from);
    rows.as_array().unwrap().iter().map(format_cell).collect()
}

#[test]
fn recommendations_depend_only_on_the_seed_and_exclude_the_starter() {
    let project = publish_sample("");
    let get_picks = |seed: &str| {
        project.run_json(&["recommend", "jurasic park", "--no-questions", "--seed", seed])
    };
    let titles = collect_column(&get_picks("1"), "title");
    assert!(titles.len() == 6 && !titles.contains(&"Jurassic Park".into()));
    assert_eq!(get_picks("1"), get_picks("1"));
    assert_ne!(get_picks("1"), get_picks("2"));
    assert!(
        get_picks("1")[0]["synopsis"].is_string()
            && get_picks("1")[0].get("full_synopsis").is_none()
    );
    assert!(
        project
            .assert_success(&["recommend", "alien", "--spoilers", "--seed", "1"])
            .contains("Spoilers follow")
    );

    let dinosaurs =
        project.run_json(&["recommend", "jurassic park", "--want", "dinosaurs", "--seed", "1"]);
    assert!(
        collect_column(&dinosaurs, "reason")
            .iter()
            .all(|reason| reason.contains("about dinosaurs"))
    );
    assert!(collect_column(&dinosaurs, "title").contains(&"The Land Before Time".into()));
}

#[test]
fn answers_are_read_from_flags_or_a_file() {
    let project = publish_sample("");
    let base_args = ["recommend", "the matrix", "--seed", "3"];
    project.write("answers.txt", "# mine\rperhaps\r").assert_failure(
        &[&base_args[..], &["--answers", "answers.txt"]].concat(),
        &["answers.txt, line 2", "perhaps"],
    );
    project.write("answers.txt", "\u{feff}# mine\r\nany\r\n\r\nNo preference\r\n");
    assert_eq!(
        project.run_json(&[&base_args[..], &["--answers", "answers.txt"]].concat()),
        project.run_json(&[&base_args[..], &["--answer", "any"]].concat())
    );
    project.write("answers.txt", "any\nperhaps\n").assert_failure(
        &[&base_args[..], &["--answers", "answers.txt"]].concat(),
        &["answers.txt, line 2", "perhaps"],
    );
}

#[test]
fn ambiguous_or_missing_title_fails_without_a_terminal() {
    let project = publish_sample("");
    project.assert_failure(&["recommend", "king kong"], &["King Kong (1933)", "King Kong (2005)"]);
    project.assert_success(&["recommend", "king", "kong", "2005"]);
    project.assert_failure(&["similar", "zzzzzz"], &["zzzzzz"]);
    project.assert_failure(&["recommend"], &["give a title"]);
    project.assert_failure(&["similar", "alien", "--lake", "nowhere"], &["no snapshot in nowhere"]);
}

#[test]
fn similar_lists_apply_filters_and_match_pair_scores() {
    let project = publish_sample("");
    let list = project.run_json(&["similar", "jurassic park", "-n", "3"]);
    assert!(
        collect_column(&list, "title").iter().all(|title| title.contains("Jurassic")),
        "{list}"
    );
    let one_per_franchise = project.run_json(&["similar", "jurassic park", "--per-franchise", "1"]);
    assert_eq!(
        collect_column(&one_per_franchise, "title")
            .iter()
            .filter(|title| title.contains("Jurassic Park"))
            .count(),
        1
    );

    // Too few stored neighbours pass these filters, so the whole catalogue is ranked.
    let provenance = project.read_table(PROVENANCE);
    let filtered_list = project.run_json(&[
        "similar",
        "jurassic park",
        "--genre",
        "sci-fi,comedy",
        "--years",
        "-1999",
        "--mpaa",
        "pg,g",
        "-n",
        "60",
    ]);
    assert!(filtered_list.as_array().unwrap().len() > 3);
    for id in collect_column(&filtered_list, "item_id") {
        let film = provenance.iter().find(|film| film.item_id.to_string() == id).unwrap();
        assert!(film.year <= Some(1999) && matches!(film.mpaa.as_deref(), Some("G" | "PG")));
        assert!(film.genres.iter().any(|genre| genre == "Science Fiction" || genre == "Comedy"));
    }
    project.assert_failure(&["similar", "alien", "--genre", "polka"], &["polka", "Western"]);

    for method in Method::ALL.map(Method::name) {
        let list = project.run_json(&["similar", "#1", "--method", method, "-n", "4"]);
        let pairs: String =
            collect_column(&list, "item_id").iter().map(|other| format!("1,{other}\n")).collect();
        let scores = project.write("pairs.csv", format!("item_id,other_id\n{pairs}")).run_json(&[
            "score",
            "pairs.csv",
            "--method",
            method,
        ]);
        for index in 0..4 {
            assert!(
                (list[index]["score"].as_f64().unwrap() - scores[index]["score"].as_f64().unwrap())
                    .abs()
                    < 1e-4,
                "{method}"
            );
        }
    }
    project
        .write("pairs.csv", "item_id,other_id\n1,2\n1,777\n")
        .assert_failure(&["score", "pairs.csv"], &["line 3", "777"]);
}

#[test]
fn item_with_few_fields_is_matched_on_the_available_ones() {
    let project = Project::with_sample();
    project
        .append("sample/movies.csv", "900,Dust Road (1961),Western\n901,Blank,(no genres listed)\n")
        .run();
    let westerns = project.run_json(&["recommend", "dust road", "--seed", "1"]);
    assert!(
        collect_column(&westerns, "reason")
            .iter()
            .filter(|reason| reason.contains("western"))
            .count()
            >= 4,
        "{westerns}"
    );
    assert_eq!(
        [project.run_json(&["similar", "blank"]), project.run_json(&["recommend", "blank"])],
        [Value::Array(vec![]), Value::Array(vec![])]
    );
    let output = project.build_command(&["similar", "blank"]).output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(stderr.contains("Found 0 of the 10 asked for: by the learned method, nothing"));
}

#[test]
fn demo_lake_is_the_fallback_when_no_config_is_specified() {
    let project = Project::new();
    project.assert_success(&["demo"]);
    assert!(project.assert_success(&["similar", "alien"]).contains("Aliens"));
    let mut command = project.build_command(&["similar", "alien"]);
    assert_exit_code(command.env("GURU_CONFIG", "missing.toml"), 1, &["there is no missing.toml"]);
    project.assert_success(&["init", "--sample"]);
    project.assert_failure(&["similar", "alien"], &["no snapshot in lake"]);
}

#[test]
fn duplicate_listing_is_excluded_from_its_originals_results() {
    let project = Project::with_sample();
    project
        .append("sample/movies.csv", "900,Jurassic Park (1993),Action\n")
        .append("sample/links.csv", "900,0107290,\n")
        .run();
    assert!(
        project.read_table(SIMILAR).iter().all(|row| row.item_id.0 + row.similar_id.0 != 901
            || row.item_id.0.min(row.similar_id.0) != 1)
    );
    for command in ["similar", "recommend"] {
        assert!(
            !collect_column(&project.run_json(&[command, "#900"]), "title")
                .contains(&"Jurassic Park".into())
        );
    }
}

#[test]
fn catalogue_without_ratings_is_ranked_by_text_and_provenance() {
    let project = Project::with_sample();
    project.write("pipelines.toml", "[pipelines.p]\nitems = \"items.csv\"\nrecords = [\"sample/records.jsonl\"]\nsources = []\n");
    let films = [
        ("1", "Jurassic Park", "0107290"),
        ("2", "The Lost World", "0119567"),
        ("3", "Alien", "0078748"),
        ("4", "Pretty Woman", "0100405"),
    ];
    let rows: String =
        films.iter().map(|(id, title, imdb_id)| format!("{id},{title},tt{imdb_id}\n")).collect();
    project.write("items.csv", format!("item_id,title,imdb_id\n{rows}")).run();
    assert_eq!(
        collect_column(&project.run_json(&["similar", "jurassic park"]), "title")[0],
        "The Lost World"
    );
}

/// A labels file in which a pair is similar if and only if its release years differ by less than 8.
static YEAR_LABELS: LazyLock<String> = LazyLock::new(|| {
    let films = publish_sample("").read_table(ITEMS);
    let pairs =
        films.iter().take(40).flat_map(|a| films.iter().skip(40).step_by(7).map(move |b| (a, b)));
    let rows = pairs.map(|(a, b)| {
        format!("{},{},{}\n", a.item_id, b.item_id, a.year.unwrap().abs_diff(b.year.unwrap()) < 8)
    });
    format!("item_id,other_id,label\n{}", rows.collect::<String>())
});

fn read_signal_weight(project: &Project, signal: &str) -> f32 {
    project.read_table(MODEL).iter().find(|row| row.signal == signal).unwrap().weight
}

#[test]
fn labels_retrain_the_ranker_under_each_learner_and_measure() {
    let project = publish_sample("");
    let default_weight = read_signal_weight(&project, "year");
    let base_settings = fs::read_to_string(project.resolve_path("pipelines.toml")).unwrap();
    project.write("labels.csv", &*YEAR_LABELS);
    for (learner, measure) in [("logistic", "tfidf"), ("linear", "bm25f"), ("svm", "jaccard")] {
        let settings = format!(
            "{base_settings}labels = [\"labels.csv\"]\nsimilar = {{ learner = \"{learner}\", measure = \"{measure}\" }}\n"
        );
        assert!(project.write("pipelines.toml", settings).run().contains(&"similar".into()));
        assert!(
            read_signal_weight(&project, "year") > default_weight + 0.5
                && project.read_table(MODEL)[0].labels == 640
        );
    }
}

#[test]
fn tmdb_records_are_excluded_from_training() {
    let extra_record = r#"{"item_id": 1, "source": "tmdb", "stars": ["Tom Hanks"], "synopsis": "A boxer plans a heist at a wedding in the desert, and the sheriff hunts a ghost."}"#;
    let train_model = |extra_record: &str| {
        let project = Project::with_sample();
        project
            .write("labels.csv", &*YEAR_LABELS)
            .append("sample/records.jsonl", extra_record)
            .append("pipelines.toml", "labels = [\"labels.csv\"]\n")
            .run();
        project.read_table(MODEL)
    };
    assert_eq!(train_model(extra_record), train_model(""));
    assert_ne!(train_model(&extra_record.replace("tmdb", "mine")), train_model(""));
}

#[test]
fn evaluate_compares_ranking_methods() {
    let project = publish_sample("");
    let report = project.write("labels.csv", &*YEAR_LABELS).run_json(&["evaluate", "labels.csv"]);
    let methods = report["ranking"]["methods"].as_array().unwrap();
    let get_auc =
        |name: &str| methods.iter().find(|row| row["method"] == name).unwrap()["auc"].clone();
    assert!(
        get_auc("refit-logistic")["low"].as_f64() > Some(0.9)
            && get_auc("cf-cosine")["high"].as_f64() < Some(0.7),
        "{report}"
    );
    assert!(report["families"][0]["genre_overlap"].as_f64() > Some(0.2));
    assert!(
        report["dialogue"]["found"]["value"].as_f64()
            > report["dialogue"]["found_unasked"]["value"].as_f64()
    );
    assert!(project.assert_success(&["evaluate", "labels.csv"]).contains("Overlap"));
    assert!(methods.iter().all(|row| row["coverage"].as_f64() > Some(0.0)), "{report}");
}

#[test]
fn evaluate_omits_only_coverage_under_approximate_search() {
    let project = publish_sample("neighbour_search = 'approximate'\n");
    let report = project.write("labels.csv", &*YEAR_LABELS).run_json(&["evaluate", "labels.csv"]);
    let row = &report["ranking"]["methods"][0];
    assert!(row["coverage"].is_null() && row["auc"].is_object(), "{row}");
    assert!(row["overlap"]["popular"].is_number(), "{row}");
}
