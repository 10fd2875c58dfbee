//! Retraining the ranker on users' labels.

use std::fs;

use guru_schema::tables::{ITEMS, MODEL, SIMILAR, Weight};
use serde_json::{Value, json};

use crate::support::{Project, resolve_shared_path};

const LABELS_HEADER: &str = "item_id,other_id,label\n";

fn build_labelled_sample(settings: &str) -> Project {
    let project = Project::with_sample();
    project.run();
    project.append("pipelines.toml", "labels = [\"labels.csv\"]\n");
    project.append("pipelines.toml", settings);
    project
}

fn train_model(project: &Project, label_rows: &str) -> Vec<Weight> {
    project.write("labels.csv", format!("{LABELS_HEADER}{label_rows}")).run();
    project.read_table(MODEL)
}

/// One label for each item and its neighbour at `list_index`, the highest-scoring pair first.
fn build_label_rows(project: &Project, list_index: usize, label: &str) -> Vec<String> {
    let rows = project.read_table(SIMILAR);
    let lists = rows.chunk_by(|a, b| a.item_id == b.item_id);
    let mut pairs = Vec::from_iter(lists.filter_map(|list| list.get(list_index)));
    pairs.sort_by(|a, b| b.score.total_cmp(&a.score));
    pairs.iter().map(|row| format!("{},{},{label}\n", row.item_id, row.similar_id)).collect()
}

#[test]
fn one_contrary_label_changes_each_weight_by_a_bounded_amount() {
    for learner in ["logistic", "linear", "svm"] {
        let project = build_labelled_sample(&format!("similar.learner = \"{learner}\"\n"));
        let positives = build_label_rows(&project, 1, "yes");
        let negatives = build_label_rows(&project, 40, "no");
        let contrary_negative = build_label_rows(&project, 0, "no").remove(0);
        let contrary_positive = build_label_rows(&project, 45, "yes").pop().unwrap();
        for (label_rows, extra_row) in [
            (contrary_positive.clone(), &contrary_negative),
            (positives.concat(), &contrary_negative),
            (negatives.concat(), &contrary_positive),
        ] {
            let before = train_model(&project, &label_rows);
            let after = train_model(&project, &format!("{label_rows}{extra_row}"));
            assert_ne!(before, after);
            for (before, after) in before.iter().zip(&after) {
                let change = (after.weight - before.weight).abs();
                let signal = &before.signal;
                // The intercept offsets the total weight change, and does not affect ranks.
                let max_change = if signal == "intercept" { 0.5 } else { 0.15 };
                assert!(change < max_change, "{learner}: {extra_row} moved {signal} by {change}");
            }
        }
    }
}

/// Builds records from `source` that add awards, conflict on genres and MPAA ratings, spell a
/// director differently, and contain the other sources' synopses.
fn build_extra_records(project: &Project, source: &str) -> String {
    let text = fs::read_to_string(project.resolve_path("sample/records.jsonl")).unwrap();
    let mut lines = String::new();
    for (index, line) in text.lines().enumerate() {
        let record: Value = serde_json::from_str(line).unwrap();
        let synopsis = record["synopsis"].as_str().unwrap_or_default();
        let extra_record = json!({
            "imdb_id": record["imdb_id"],
            "source": source,
            "awards": (["Won a golden lion.", "Nominated for a silver bear."][index % 2]),
            "mpaa": (["G", "R", "PG"][index % 3]),
            "genres": [(["Western", "Comedy", "Horror"][index % 3])],
            "directors": ["Stéven Spielberg"],
            "synopsis": format!("{synopsis} Then a sheriff hunts a ghost."),
        });
        lines.push_str(&format!("{extra_record}\n"));
    }
    lines
}

#[test]
fn an_excluded_source_has_no_effect_on_the_model() {
    let project = build_labelled_sample("similar.train_without = [\"Archive\"]\n");
    let label_rows = build_label_rows(&project, 1, "yes").concat();
    let expected = train_model(&project, &label_rows);
    let excluded_records = build_extra_records(&project, "archive");
    let allowed_records = build_extra_records(&project, "notes");

    project.append("sample/records.jsonl", &excluded_records);
    assert_eq!(train_model(&project, &label_rows), expected);
    project.append("sample/records.jsonl", &allowed_records);
    assert_ne!(train_model(&project, &label_rows), expected);
}

#[test]
#[ignore = "needs ../shared"]
fn one_negative_label_keeps_redial_recall_on_ml_1m() {
    let project = Project::new();
    let movielens = resolve_shared_path("movielens/ml-1m");
    let records = resolve_shared_path("films.jsonl.gz");
    project.write(
        "pipelines.toml",
        format!(
            "[pipelines.real]\nmovielens = {movielens:?}\nrecords = [{records:?}]\nsources = []\n\
             labels = [\"labels.csv\"]\n"
        ),
    );
    let redial = fs::read_to_string(resolve_shared_path("labels/redial-pairs.tsv")).unwrap();
    let parse_pair = |line: &str| {
        let ids = Vec::from_iter(line.split('\t').map(|id| id.parse::<i32>().unwrap()));
        (ids[0], ids[1])
    };
    let mut pairs = Vec::from_iter(redial.lines().skip(1).map(parse_pair));
    let label_rows = String::from_iter(pairs.iter().map(|(a, b)| format!("{a},{b},yes\n")));
    train_model(&project, &format!("{label_rows}1,2355,no\n"));

    let item_ids = Vec::from_iter(project.read_table(ITEMS).iter().map(|item| item.item_id.0));
    pairs.retain(|(a, b)| item_ids.contains(a) && item_ids.contains(b));
    let rows = project.read_table(SIMILAR);
    let top_rows =
        rows.chunk_by(|a, b| a.item_id == b.item_id).flat_map(|list| list.iter().take(20));
    let hit_count =
        top_rows.filter(|row| pairs.contains(&(row.item_id.0, row.similar_id.0))).count();
    let recall = hit_count as f64 / pairs.len() as f64;
    assert!(recall >= 0.28, "recall@20 is {recall}");
}
