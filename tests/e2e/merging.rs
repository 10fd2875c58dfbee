//! The merge stage preserves valid field values from every source.

use guru_schema::tables::{ITEMS, PROVENANCE, SYNOPSES};
use serde_json::{Value, json};

use crate::support::{Project, resolve_shared_path};

/// Merges `records` for a catalogue of items 1 to 4.
fn merge_records(records: &[Value], settings: &str) -> Project {
    let project = Project::new();
    let lines: Vec<String> = records.iter().map(Value::to_string).collect();
    project
        .write("items.csv", "item_id,title\n1,North\n2,South\n3,East\n4,West\n")
        .write("records.jsonl", lines.join("\n"))
        .write(
            "pipelines.toml",
            "[pipelines.test]\nitems = \"items.csv\"\nrecords = [\"records.jsonl\"]\nsources = []\n",
        )
        .append("pipelines.toml", settings)
        .run();
    project
}

fn list_synopses(project: &Project, item_id: i32) -> Vec<String> {
    let rows = project.read_table(SYNOPSES).into_iter();
    rows.filter(|row| row.item_id.0 == item_id).map(|row| row.text).collect()
}

/// One record for each item, with `field` set to that item's list of `names`.
fn build_name_records(field: &str, names: &[[&str; 3]]) -> Vec<Value> {
    let build_record = |(id, names): (i32, &[&str; 3])| {
        let synopsis = format!("A keeper tends lighthouse number {id} through the winter.");
        json!({ "item_id": id, "synopsis": synopsis, field: names })
    };
    (1..).zip(names).map(build_record).collect()
}

const INPUT_NAMES: [[&str; 3]; 2] =
    [["Nguyễn Văn Hưng", "Lina", "Noel Coward"], ["Nguyễn Văn Hùng", "Li Na", "Noël Coward"]];
const EXPECTED_NAMES: [[&str; 3]; 2] =
    [["Nguyễn Văn Hưng", "Lina", "Noël Coward"], ["Nguyễn Văn Hùng", "Li Na", "Noël Coward"]];

#[test]
fn distinct_names_stay_distinct_and_dropped_accents_are_restored() {
    let provenance =
        merge_records(&build_name_records("stars", &INPUT_NAMES), "").read_table(PROVENANCE);
    assert_eq!(provenance[0].stars, EXPECTED_NAMES[0]);
    assert_eq!(provenance[1].stars, EXPECTED_NAMES[1]);
}

#[test]
fn distinct_names_stay_distinct_in_a_declared_field() {
    let settings = "declaration.fields.authors = { phrase = \"by {}\" }\n";
    let project = merge_records(&build_name_records("authors", &INPUT_NAMES), settings);
    let provenance = project.read_table(PROVENANCE);
    for (index, expected) in EXPECTED_NAMES.iter().enumerate() {
        let declared = provenance[index].declared.as_deref().unwrap();
        assert_eq!(serde_json::from_str::<Value>(declared).unwrap()["authors"], json!(expected));
    }
}

#[test]
fn a_synopsis_that_starts_like_a_placeholder_is_kept() {
    let synopses = [
        "No plot could be more cunning than the one that the duchess lays for her nephew.",
        "Not available for comment, a senator flees to the coast.",
        "A keeper tends a lighthouse through the winter.",
        "No plot summary is available for this title yet.",
    ];
    let records = (1..).zip(synopses).map(|(id, text)| json!({ "item_id": id, "synopsis": text }));
    let project = merge_records(&Vec::from_iter(records), "");
    let actual = Vec::from_iter(project.read_table(SYNOPSES).into_iter().map(|row| row.text));
    assert_eq!(actual, synopses[..3]);
}

#[test]
fn a_record_with_another_items_plot_keeps_its_director() {
    let shared_plot = "A lighthouse keeper finds a stranded violinist on the northern rocks.";
    let paraphrased_plot = "On northern rocks a violinist hides from a detective in a lighthouse.";
    let correct_plot = "Rival bakers in a desert town compete for the only working oven.";
    let records = [
        json!({ "item_id": 1, "source": "tmdb", "synopsis": shared_plot, "directors": ["Ida Marsh"] }),
        json!({ "item_id": 1, "source": "omdb", "synopsis": paraphrased_plot }),
        json!({ "item_id": 2, "source": "tmdb", "synopsis": shared_plot, "directors": ["Tom Quill"] }),
        json!({ "item_id": 2, "source": "omdb", "synopsis": correct_plot }),
    ];
    let project = merge_records(&records, "");
    assert_eq!(project.read_table(PROVENANCE)[1].directors, ["Tom Quill"]);
    assert_eq!(list_synopses(&project, 2), [correct_plot]);
    assert!(list_synopses(&project, 1).contains(&shared_plot.into()));
}

#[test]
#[ignore = "needs ../shared"]
fn real_title_collisions_lose_only_wrong_fields() {
    let project = Project::new();
    let items = "item_id,title,imdb_id\n1,Earnest 1952,tt0044744\n2,Earnest 2002,tt0278500\n\
        3,La Promesse,tt0117398\n4,Das Versprechen,tt0111613\n";
    let records = resolve_shared_path("films.jsonl.gz");
    let settings =
        format!("[pipelines.real]\nitems = \"items.csv\"\nrecords = [{records:?}]\nsources = []\n");
    project.write("items.csv", items).write("pipelines.toml", settings).run();
    assert_eq!(project.read_table(ITEMS).len(), 4);
    let provenance = project.read_table(PROVENANCE);
    assert_eq!(provenance[0].directors, ["Anthony Asquith"]);
    assert!(!list_synopses(&project, 1).concat().contains("pseudonym"));
    assert_eq!(provenance[2].directors, ["Jean-Pierre Dardenne", "Luc Dardenne"]);
}
